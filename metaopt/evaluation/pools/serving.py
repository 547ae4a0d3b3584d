"""Inside a worker process. It leads a process group, so that the programs which a call starts end with it."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from functools import cache, partial
from typing import Any

from metaopt.evaluation.pools.packing import answer, load

PAUSE, GO_ON = b"(", b")"  # messages around work that the timeout leaves out


def serve(pipe: Any, lifeline: Any, timed: bool) -> None:
    """The life of a worker process: load the function, then answer calls until the pipe closes."""
    _detach()
    _end_with_parent(lifeline)
    multiprocessing.current_process().daemon = False  # the function may start processes, in the usual way
    multiprocessing.set_start_method(None, force=True)
    loaded: list[Any] = []
    call = partial(_call_timed, pipe) if timed else call_packed
    with suppress(EOFError, ConnectionError):
        packed = pipe.recv_bytes()
        pipe.send_bytes(answer(lambda: loaded.append(load(packed))))
        while loaded:
            pipe.send_bytes(answer(partial(call, loaded[0], pipe.recv_bytes())))
    gc.freeze()  # a quicker exit


def call_packed(function: Any, arguments: bytes) -> Any:
    """Call a function with a packed tuple of arguments."""
    return function(*load(arguments))


def _call_timed(pipe: Any, function: Any, packed: bytes) -> Any:
    pipe.send_bytes(PAUSE)
    arguments = load(packed)
    if "numba" in sys.modules:
        _report_compiling(pipe)
    pipe.send_bytes(GO_ON)
    return function(*arguments)


@cache
def _report_compiling(pipe: Any) -> None:
    from metaopt.compiler.decorators import on_compiling

    on_compiling(partial(pipe.send_bytes, PAUSE), partial(pipe.send_bytes, GO_ON))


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
