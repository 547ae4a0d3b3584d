"""The clock that the timing scripts share. Importing it makes every run start compiled, as the manual's figures do."""

import os
import time

os.environ.setdefault("METAOPT_TIER", "compiled")


def cpu_seconds(job, *args, **options):
    """The processor time of one call."""
    began = time.process_time()
    job(*args, **options)
    return time.process_time() - began
