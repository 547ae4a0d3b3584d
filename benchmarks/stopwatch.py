"""The clock that the timing scripts share."""

import time


def cpu_seconds(job, *args, **options):
    """The processor time of one call."""
    began = time.process_time()
    job(*args, **options)
    return time.process_time() - began
