"""Evaluating a generation on several cores. The values come back in order, so the run is that of one worker."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.values import Batch
from metaopt.errors import InputError
from metaopt.parallel.processes import interrupts_held, start_workers

MAX_WORKERS = 1024

# From a generation's points, and the most rows that one part should have, to the values of its parts.
Spread = Callable[[Floats, int], Iterable[Floats]]

_objective: Batch | Exception  # in a worker process


def cores() -> int:
    """How many cores this process may use, within a container's quota."""
    from loky import cpu_count

    return cpu_count()


def count_workers(workers: Any) -> int:
    """A number of workers, checked, with -1 as every core."""
    whole = isinstance(workers, int | np.integer) and not isinstance(workers, bool)
    if not whole or not (workers == -1 or 1 <= workers <= MAX_WORKERS):
        raise InputError(
            f"workers must be a whole number from 1 to {MAX_WORKERS}, or -1 for every core, not {workers!r}"
        )
    return cores() if workers == -1 else int(workers)


def _parts(points: Floats, workers: int, most_rows: int) -> list[Floats]:
    rows = min(-(-len(points) // workers), most_rows)
    return [points[start : start + rows] for start in range(0, len(points), rows)]


@contextmanager
def threads(objective: Batch, workers: int) -> Iterator[Spread]:
    """For a compiled objective, which releases the interpreter's lock. This thread is one of the workers."""

    def spread(points: Floats, most_rows: int) -> Iterator[Floats]:
        for start in range(0, len(points), workers * most_rows):
            own, *others = _parts(points[start : start + workers * most_rows], workers, most_rows)
            futures = [pool.submit(objective, part) for part in others]
            yield np.concatenate([objective(own), *(future.result() for future in futures)])

    with ThreadPoolExecutor(workers - 1) as pool:
        yield spread


@contextmanager
def processes(objective: Batch, workers: int) -> Iterator[Spread]:
    """For a Python objective. None of the processes outlives the run."""
    import cloudpickle

    try:
        packed = cloudpickle.dumps(objective)
    except Exception as error:
        raise InputError(f"workers need an objective that can be sent to another process: {error}") from error

    def spread(points: Floats, most_rows: int) -> Iterator[Floats]:
        with interrupts_held():
            futures = [pool.submit(_evaluate, part) for part in _parts(points, workers, most_rows)]
        return (future.result() for future in futures)

    pool = start_workers(workers, workers, _receive, packed)
    try:
        yield spread
    finally:
        with interrupts_held():
            pool.shutdown(kill_workers=True)


def _receive(packed: bytes) -> None:
    import pickle

    global _objective
    try:
        _objective = pickle.loads(packed)
    except Exception as error:  # raised here, it would only be seen as a dead worker
        _objective = InputError(f"the workers cannot load the objective: {error}")


def _evaluate(points: Floats) -> Floats:
    if isinstance(_objective, Exception):
        raise _objective
    return _objective(points)
