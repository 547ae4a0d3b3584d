"""A pool of local worker processes, in which a crash or a timeout costs one call and one process."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

from metaopt.evaluation.pools.packing import pack, read_answer
from metaopt.evaluation.pools.pool import Pool
from metaopt.evaluation.pools.worker import Worker

_SMALL_JOB_SECONDS = 2.0  # about twice what it takes to start a worker that imports numba
_FILES_PER_WORKER = 4


class Processes(Pool):
    """A thread waits on each process. A job that is expected to be small starts here, and moves if it is not."""

    here = False

    def __init__(
        self, function: Callable[..., Any], workers: int, timeout: float | None = None, one_thread: bool = True
    ) -> None:
        super().__init__(function)
        self.workers, self.timeout, self.one_thread = workers, timeout, one_thread
        self.threads = ThreadPoolExecutor(workers)
        self.made: list[Worker] = []
        self.move_at = 0.0

    def expect(self, seconds: float) -> None:
        self.here = seconds < _SMALL_JOB_SECONDS and not self.made
        self.move_at = time.monotonic() + _SMALL_JOB_SECONDS

    def slots(self) -> int:
        self.here = self.here and time.monotonic() < self.move_at
        return 1 if self.here else self.workers

    def submit(self, *arguments: Any) -> Future[Any]:
        if self.here:
            return super().submit(*arguments)
        return self.threads.submit(self._call, self._idle, pack(arguments))

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(self.workers) as together:
            list(together.map(lambda worker: worker.close(), self.made))

    @cached_property
    def _idle(self) -> list[Worker]:
        """A stack, so that no process starts while a started one is idle."""
        _allow_files(_FILES_PER_WORKER * self.workers)
        packed = pack(self.function)
        self.made = [Worker(packed, self.timeout, self.one_thread) for _ in range(self.workers)]
        return list(self.made)

    def _call(self, idle: list[Worker], arguments: bytes) -> Any:
        worker = idle.pop()
        try:
            return read_answer(worker.call(arguments))
        finally:
            idle.append(worker)


def _allow_files(more: int) -> None:
    """The usual limit on open files serves a few hundred workers."""
    if os.name == "posix":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, 256 + more), most))
