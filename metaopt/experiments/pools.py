"""Where batches of runs are made: in this process, or in local worker processes."""

import gc
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from metaopt.errors import InputError
from metaopt.experiments.plan import Outcome, Run
from metaopt.parallel.processes import interrupts_held, start_workers
from metaopt.parallel.workers import count_workers

_SMALL_JOB_SECONDS = 2.0  # about twice what it takes to start a worker


class Delivery(NamedTuple):
    outcomes: list[Outcome]  # of the batch's first runs; the others were not started
    pace: float  # seconds that a run took


def perform(batch: Sequence[Run], seconds: float) -> Delivery:
    """Stopping on time keeps finished runs from waiting behind ones that turn out to be slow."""
    began = time.perf_counter()
    outcomes = []
    for run in batch:
        outcomes.append(run.attempt())
        if time.perf_counter() - began > seconds:
            break
    return Delivery(outcomes, (time.perf_counter() - began) / len(outcomes))


class Pool:
    """Takes `slots()` batches at a time. This one makes them here, where a debugger can follow."""

    batch_seconds = 0.25  # long enough to hide the hand-over, and short enough that a kill loses little
    crashes: tuple[type[BaseException], ...] = ()  # how a future says that its worker died
    here = True  # whether `submit` makes the runs itself

    def expect(self, seconds: float) -> None:
        """Hear a guess at the work to come."""

    def slots(self) -> int:
        return 1

    def submit(self, batch: Sequence[Run]) -> Future[Delivery]:
        future: Future[Delivery] = Future()
        with _as_in_a_worker():
            future.set_result(perform(batch, 2 * self.batch_seconds))
        return future

    def close(self) -> None:
        """Stop whatever still runs. Closing twice is harmless."""


class Processes(Pool):
    """Fresh processes, never forked. Each has an executor of its own, so that a crash loses one batch only.

    A job that is expected to be small starts here, and moves to processes only if it turns out not to be.
    """

    crashes = (BrokenExecutor,)
    here = False

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.latest: dict[Any, Future[Any]] = {}  # each executor's last batch
        self.move_at = 0.0

    def expect(self, seconds: float) -> None:
        self.here = seconds < _SMALL_JOB_SECONDS and not self.latest
        self.move_at = time.monotonic() + _SMALL_JOB_SECONDS

    def slots(self) -> int:
        self.here = self.here and time.monotonic() < self.move_at
        return 1 if self.here else self.workers

    def submit(self, batch: Sequence[Run]) -> Future[Delivery]:
        return super().submit(batch) if self.here else self.call(_perform_in_worker, batch, 2 * self.batch_seconds)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Run a function in an idle worker, or in a new one if none is idle."""
        idle = next((executor for executor, future in self.latest.items() if future.done()), None)
        executor = idle or start_workers(1, self.workers, os.dup2, 2, 1)  # what runs print stays out of the JSON
        try:
            with interrupts_held():
                self.latest[executor] = executor.submit(function, *arguments)
        except BrokenExecutor:
            if idle is None:
                raise
            del self.latest[idle]
            return self.call(function, *arguments)
        return self.latest[executor]

    def close(self) -> None:
        with interrupts_held():
            while self.latest:
                self.latest.popitem()[0].shutdown(kill_workers=True)


def choose_pool(workers: int | None, scheduler: Any = None) -> Pool:
    """A Dask scheduler's workers, or this many local ones: by default one for each core."""
    if scheduler is None:
        return Processes(count_workers(-1 if workers is None else workers))
    if workers is not None:
        raise InputError("give workers or a scheduler, not both: a cluster brings its own workers")
    from metaopt.experiments.cluster import Cluster

    return Cluster(scheduler)


@contextmanager
def _as_in_a_worker() -> Iterator[None]:
    """One BLAS thread, since their number can change the rounding; and tasks may seed the global generators."""
    import numpy
    from threadpoolctl import threadpool_limits

    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    try:
        with threadpool_limits(1):
            yield
    finally:
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)


_freeze_once = cache(gc.freeze)


def _perform_in_worker(batch: Sequence[Run], seconds: float) -> Delivery:
    delivery = perform(batch, seconds)
    _freeze_once()  # loky collects garbage every second, and need not search numba's modules for it
    return delivery
