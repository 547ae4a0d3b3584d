"""One worker process. It is fresh, never forked; it leaves Ctrl-C to its parent, and never outlives it.

It leads a process group, so that the programs which a call starts end with it.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from metaopt.parallel.packing import NotPortable, answer, load, read_answer
from metaopt.parallel.pool import Crashed, TimedOut

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_LOOK_SECONDS = 0.2  # between signs of life: a dead worker's pipe stays open if its children hold it
_EXIT_SECONDS = 2.0  # for an idle worker to close its files

_processes = threading.RLock()  # multiprocessing's books are not safe for threads


class Worker:
    """Calls a packed function in a process of its own, which starts at the first call and again after a failure."""

    def __init__(self, function: bytes, one_thread: bool = True) -> None:
        self.function, self.environment = function, _ONE_THREAD if one_thread else {}
        self.process: Any = None
        self.closed = False
        self.busy = threading.Lock()

    def call(self, arguments: bytes, timeout: float | None = None) -> bytes:
        """The answer to one call. The timeout leaves out the start of the process."""
        with self.busy:
            if not self._alive():
                self._start()
            return self._exchange(arguments, timeout)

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
            process = context.Process(target=_serve, args=(far_pipe, far_line), env=self.environment, daemon=True)
            with far_pipe, far_line:
                _launch(process)
            self.process = process
        try:
            read_answer(self._exchange(self.function, None))
        except (Crashed, NotPortable) as error:
            self._kill()
            raise NotPortable(f"the workers cannot load the objective: {error.__cause__ or error}") from error

    def _exchange(self, request: bytes, timeout: float | None) -> bytes:
        deadline = time.monotonic() + (timeout or float("inf"))
        with suppress(EOFError, ConnectionError):
            self.pipe.send_bytes(request)
            while (alive := self._alive()) | (ready := self.pipe.poll(min(_LOOK_SECONDS, deadline - time.monotonic()))):
                if ready:
                    return self.pipe.recv_bytes()
                if alive and time.monotonic() >= deadline:
                    self._kill()
                    raise TimedOut(f"the call took longer than the timeout of {timeout:g} s")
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


def _serve(pipe: Any, lifeline: Any) -> None:
    """The life of a worker process: load the function, then answer calls until the pipe closes."""
    _detach()
    _end_with_parent(lifeline)
    multiprocessing.current_process().daemon = False  # the function may start processes, in the usual way
    multiprocessing.set_start_method(None, force=True)
    loaded: list[Any] = []
    with suppress(EOFError, ConnectionError):
        packed = pipe.recv_bytes()
        pipe.send_bytes(answer(lambda: loaded.append(load(packed))))
        while loaded:
            pipe.send_bytes(answer(partial(call_packed, loaded[0], pipe.recv_bytes())))
    gc.freeze()  # a quicker exit


def call_packed(function: Any, arguments: bytes) -> Any:
    return function(*load(arguments))


def _detach() -> None:
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.signal(signal.SIGINT, before)  # or the function's programs would inherit its deafness


def _end_with_parent(lifeline: Any) -> None:
    """The parent never writes to the lifeline, so it stirs only when the parent dies."""
    if sys.platform == "linux":  # the kernel kills the group, even while a call holds the interpreter's lock
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        return

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
