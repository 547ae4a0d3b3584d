"""A pool of local worker processes, in which a crash or a timeout costs one call and one process.

`Processes` is the pool, `Worker` is the parent's handle on one process, and `serve` runs inside it. A process is fresh,
never forked. It leaves Ctrl-C to its parent and never outlives it. It leads a process group, so that the programs which
a call starts end with it.
"""

from __future__ import annotations

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from metaopt.evaluation.pools.packing import NotPortable, Shipment, Unpacked, answer, read_answer
from metaopt.evaluation.pools.pool import Crashed, Pool, TimedOut

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_LOOK_SECONDS = 0.2  # between signs of life: a dead worker's pipe stays open if its children hold it
_EXIT_SECONDS = 2.0  # for an idle worker to close its files
_FILES_PER_WORKER = 4
_PAUSE = b"("  # a worker's messages before and after work that the timeout leaves out
_GO_ON = b")"

_processes = threading.RLock()  # multiprocessing's list of children is not safe for threads


class Processes(Pool):
    """Local processes, which start as calls need them. A thread waits on each."""

    here = False
    start_seconds = 2.0  # about twice what it takes to start a worker that imports numba

    def __init__(
        self,
        function: Callable[..., object],
        workers: int,
        timeout: float | None = None,
        one_thread: bool = True,
        shared: Sequence[object] = (),
    ) -> None:
        super().__init__(function)
        self.workers = workers
        self.shipment = Shipment(function, shared)
        self.threads = ThreadPoolExecutor(workers)
        self.made = [Worker(self.shipment.function, timeout, one_thread) for _ in range(workers)]
        self.idle = list(self.made)  # a stack, so that no process starts while a started one is idle

    def submit(self, *arguments: object) -> Future[Any]:
        if self.start_seconds:
            _allow_files(_FILES_PER_WORKER * self.workers)
            self.start_seconds = 0.0
        return self.threads.submit(self._call, self.shipment.arguments(arguments))

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(self.workers) as together:
            list(together.map(Worker.close, self.made))

    def _call(self, arguments: bytes) -> object:
        worker = self.idle.pop()
        try:
            return read_answer(worker.call(arguments))
        finally:
            self.idle.append(worker)


def _allow_files(more: int) -> None:
    """Raise the limit on open files, which usually serves a few hundred workers."""
    if os.name == "posix":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, 256 + more), most))


class Worker:
    """Calls a packed function in a process of its own, which starts at the first call and again after a failure."""

    def __init__(self, function: bytes, timeout: float | None = None, one_thread: bool = True) -> None:
        self.function = function
        self.timeout = timeout
        self.environment = _ONE_THREAD if one_thread else {}
        self.process: BaseProcess | None = None
        self.closed = False
        self.busy = threading.Lock()

    def call(self, arguments: bytes) -> bytes:
        """Return the answer to one call. The timeout leaves out starting, loading the call, and compiling."""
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
            process = self.process
            if process is not None and self._alive():
                self.pipe.close()
                wait([process.sentinel], _EXIT_SECONDS)
            self._kill()

    def _start(self) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        with _processes:
            self._kill()
            if self.closed:
                raise Crashed("the pool is closed")
            self.pipe, far_pipe = context.Pipe()
            far_lifeline, self.lifeline = context.Pipe(duplex=False)
            arguments = far_pipe, far_lifeline, self.timeout is not None
            process = context.Process(target=serve, args=arguments, env=self.environment, daemon=True)
            with far_pipe, far_lifeline:
                _launch(process)
            self.process = process
        try:
            read_answer(self._exchange(self.function, None))
        except (Crashed, NotPortable) as error:
            self._kill()
            raise NotPortable(f"the workers cannot load the objective: {error.__cause__ or error}") from error

    def _exchange(self, request: bytes, timeout: float | None) -> bytes:
        """Send a request and return the reply, or raise `TimedOut` or `Crashed`."""
        countdown = _Countdown(timeout or math.inf)
        with suppress(EOFError, ConnectionError):
            self.pipe.send_bytes(request)
            while True:
                alive = self._alive()  # before the pipe is read, so that a last reply is not missed
                left = countdown.left()
                if self.pipe.poll(min(_LOOK_SECONDS, left)):
                    message = self.pipe.recv_bytes()
                    if message == _PAUSE:
                        countdown.pause()
                    elif message == _GO_ON:
                        countdown.go_on()
                    else:
                        return message
                elif not alive:
                    break
                elif left <= 0:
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
            process = self.process
            if process is None or process.pid is None:
                return None
            self.process = None
            if process.is_alive():
                with suppress(psutil.Error):  # a program may have left the group
                    root = psutil.Process(process.pid)
                    for each in [root, *root.children(recursive=True)]:
                        with suppress(psutil.Error):
                            each.kill()
            with suppress(AttributeError, OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join()
            return process.exitcode


class _Countdown:
    """The seconds that a call has left. Pauses may be nested."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.pauses: list[float] = []  # when each began

    def left(self) -> float:
        return math.inf if self.pauses else self.deadline - time.monotonic()

    def pause(self) -> None:
        self.pauses.append(time.monotonic())

    def go_on(self) -> None:
        if len(self.pauses) == 1:
            self.deadline += time.monotonic() - self.pauses[0]
        del self.pauses[-1:]


def _launch(process: BaseProcess) -> None:
    """Start a process with Ctrl-C blocked, since it hears the terminal until it has its own group."""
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


def serve(pipe: Connection, lifeline: Connection, timed: bool) -> None:
    """Run a worker process: load the function, then answer calls until the pipe closes."""
    _detach()
    _end_with_parent(lifeline)
    multiprocessing.current_process().daemon = False  # the function may start processes, in the usual way
    multiprocessing.set_start_method(None, force=True)

    def call(arguments: bytes) -> object:
        if not timed:
            return unpacked.prepare(arguments)()
        pipe.send_bytes(_PAUSE)
        prepared = unpacked.prepare(arguments)
        if "numba" in sys.modules:
            _pause_while_compiling(pipe)
        pipe.send_bytes(_GO_ON)
        return prepared()

    with suppress(EOFError, ConnectionError):
        unpacked = Unpacked(pipe.recv_bytes())
        with unpacked.importer.active():
            pipe.send_bytes(answer(unpacked.load))  # the parent ends a worker that cannot
            while True:
                pipe.send_bytes(answer(partial(call, pipe.recv_bytes())))
    gc.freeze()  # a quicker exit


@cache
def _pause_while_compiling(pipe: Connection) -> None:
    from metaopt.compiler.stopwatch import on_compiling

    on_compiling(partial(pipe.send_bytes, _PAUSE), partial(pipe.send_bytes, _GO_ON))


def _detach() -> None:
    """Leave the terminal's process group, and drop a Ctrl-C that came from it."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.signal(signal.SIGINT, before)  # or the programs that the function starts would ignore it too


def _end_with_parent(lifeline: Connection) -> None:
    """End this process when the parent dies. Nothing is written to the lifeline, so it is readable only then."""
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
