"""One worker process. It is fresh, never forked; it leaves Ctrl-C to its parent, and never outlives it."""

import math
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

from metaopt.evaluation.pools.packing import NotPortable, read_answer
from metaopt.evaluation.pools.pool import Crashed, TimedOut
from metaopt.evaluation.pools.serving import GO_ON, PAUSE, serve

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_LOOK_SECONDS = 0.2  # between signs of life: a dead worker's pipe stays open if its children hold it
_EXIT_SECONDS = 2.0  # for an idle worker to close its files

_processes = threading.RLock()  # multiprocessing's books are not safe for threads


class Worker:
    """Calls a packed function in a process of its own, which starts at the first call and again after a failure."""

    def __init__(self, function: bytes, timeout: float | None = None, one_thread: bool = True) -> None:
        self.function, self.timeout, self.environment = function, timeout, _ONE_THREAD if one_thread else {}
        self.process: Any = None
        self.closed = False
        self.busy = threading.Lock()

    def call(self, arguments: bytes) -> bytes:
        """The answer to one call. The timeout leaves out starting the process, loading the call, and compiling."""
        with self.busy:
            if not self._alive():
                self._start()
            return self._exchange(arguments, self.timeout)

    def close(self) -> None:
        """End the process for good, at once if a call is under way. Any thread may do so."""
        self.closed = True
        if self.busy.locked():
            self._kill()
        with self.busy:
            if self._alive():
                self.pipe.close()
                multiprocessing.connection.wait([self.process.sentinel], _EXIT_SECONDS)
            self._kill()

    def _start(self) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        with _processes:
            self._kill()
            if self.closed:
                raise Crashed("the pool is closed")
            self.pipe, far_pipe = context.Pipe()
            far_line, self.lifeline = context.Pipe(duplex=False)
            ends = far_pipe, far_line, self.timeout is not None
            process = context.Process(target=serve, args=ends, env=self.environment, daemon=True)
            with far_pipe, far_line:
                _launch(process)
            self.process = process
        try:
            read_answer(self._exchange(self.function, None))
        except (Crashed, NotPortable) as error:
            self._kill()
            raise NotPortable(f"the workers cannot load the objective: {error.__cause__ or error}") from error

    def _exchange(self, request: bytes, timeout: float | None) -> bytes:
        deadline, pauses, paused_at = time.monotonic() + (timeout or math.inf), 0, 0.0
        with suppress(EOFError, ConnectionError):
            self.pipe.send_bytes(request)
            while True:
                alive, left = self._alive(), math.inf if pauses else deadline - time.monotonic()
                if not self.pipe.poll(min(_LOOK_SECONDS, left)):
                    if not alive:
                        break
                    if left <= 0:
                        self._kill()
                        raise TimedOut(f"the call took longer than the timeout of {timeout:g} s")
                elif (message := self.pipe.recv_bytes()) in (PAUSE, GO_ON):
                    now = time.monotonic()
                    deadline += now - paused_at if pauses else 0.0
                    pauses, paused_at = max(pauses + (1 if message == PAUSE else -1), 0), now
                else:
                    return message
        code = self._kill() or 0
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        raise Crashed(f"the worker process died with {cause}")

    def _alive(self) -> bool:
        with _processes:
            return self.process is not None and self.process.is_alive()

    def _kill(self) -> int | None:
        """End the process with all that it started, and return its exit code."""
        import psutil

        with _processes:
            process, self.process = self.process, None
            if process is None:
                return None
            with suppress(psutil.Error):  # a program may have left the group
                root = psutil.Process(process.pid)
                for each in [root, *root.children(recursive=True)] if process.is_alive() else ():
                    with suppress(psutil.Error):
                        each.kill()
            with suppress(AttributeError, OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join()
            return process.exitcode


def _launch(process: Any) -> None:
    """Start with Ctrl-C blocked, since the process hears the terminal until it has its own group."""
    multiprocessing.current_process().daemon = False  # Dask's workers are daemons, which may have no children
    if os.name != "posix":
        return process.start()
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as lokys_tracker

    resource_tracker.ensure_running()  # now, since starting these unblocks the signal
    lokys_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
