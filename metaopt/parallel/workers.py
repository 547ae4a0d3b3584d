"""Evaluating a generation on several cores. The values come back in order, so the run is that of one worker."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from metaopt.core.arrays import Floats
from metaopt.core.values import Batch
from metaopt.parallel.pool import cores as cores
from metaopt.parallel.pool import count_workers as count_workers
from metaopt.parallel.processes import Processes

# From a generation's points, and the most rows that one part should have, to the values of its parts.
Spread = Callable[[Floats, int], Iterable[Floats]]


def _parts(points: Floats, workers: int, most_rows: int) -> list[Floats]:
    rows = min(-(-len(points) // workers), most_rows)
    return [points[start : start + rows] for start in range(0, len(points), rows)]


@contextmanager
def processes(objective: Batch, workers: int) -> Iterator[Spread]:
    """For a Python objective. None of the processes outlives the run."""

    def spread(points: Floats, most_rows: int) -> Iterator[Floats]:
        futures = [pool.submit(part) for part in _parts(points, workers, most_rows)]
        return (future.result() for future in futures)

    with closing(Processes(objective, workers)) as pool:
        yield spread
