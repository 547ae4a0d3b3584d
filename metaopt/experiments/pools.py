"""Where batches run: in this process, in local worker processes, or on a Dask cluster."""

import os
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

from metaopt.core.errors import InputError
from metaopt.core.workers import count_workers
from metaopt.experiments.batch import Delivery, Run, perform

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Pool:
    """Takes `slots()` batches at a time. This one runs them here, where a debugger can follow."""

    batch_seconds = 0.2  # long enough to hide the hand-over, and short enough that a kill loses little
    crashes: tuple[type[BaseException], ...] = ()  # how a future says that its worker died

    def slots(self) -> int:
        return 1

    def submit(self, batch: Sequence[Run]) -> Future[Delivery]:
        import numpy
        from threadpoolctl import threadpool_limits

        future: Future[Delivery] = Future()
        python_state, numpy_state = random.getstate(), numpy.random.get_state()  # tasks may seed them
        try:
            with threadpool_limits(1):  # as in a worker: the number of threads can change BLAS's rounding
                future.set_result(perform(batch, self.batch_seconds))
        finally:
            random.setstate(python_state)
            numpy.random.set_state(numpy_state)
        return future

    def close(self) -> None:
        """Stop whatever still runs. Closing twice is harmless."""


class Processes(Pool):
    """Fresh processes, never forked. Each has an executor of its own, so that a crash loses one batch only."""

    crashes = (BrokenExecutor,)

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.latest: dict[Any, Future[Any]] = {}  # each executor's last batch

    def slots(self) -> int:
        return self.workers

    def submit(self, batch: Sequence[Run]) -> Future[Delivery]:
        return self.call(perform, batch, 2 * self.batch_seconds)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Run a function in an idle worker, or in a new one if none is idle."""
        idle = next((executor for executor, future in self.latest.items() if future.done()), None)
        executor = idle or _start_worker()
        try:
            with _interrupts_held():
                self.latest[executor] = executor.submit(function, *arguments)
        except BrokenExecutor:
            if idle is None:
                raise
            del self.latest[idle]
            return self.call(function, *arguments)
        return self.latest[executor]

    def close(self) -> None:
        with _interrupts_held():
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


def _start_worker() -> Executor:
    from multiprocessing import resource_tracker

    import loky

    if os.name == "posix":
        resource_tracker.ensure_running()  # now, since starting it would let held interrupts through
    return loky.ProcessPoolExecutor(1, initializer=_settle_in, initargs=(os.getpid(),), env=_ONE_THREAD)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C. A process started meanwhile never hears it, even while it is still starting up."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what an objective prints must stay out of the command's JSON
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)
