"""Worker processes that are fresh, leave Ctrl-C to their parent, and never outlive it."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_FILES_PER_WORKER = 10


def start_workers(count: int, in_all: int, prepare: Callable[..., Any], *arguments: Any) -> Any:
    """A loky executor for `count` of a job's `in_all` workers. Submit to it with `interrupts_held`."""
    import loky

    if os.name == "posix":
        import resource
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # now, since starting it would let held interrupts through
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # the usual limit on open files serves a hundred workers
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, 256 + _FILES_PER_WORKER * in_all), most))
    settings = os.getpid(), prepare, arguments
    return loky.ProcessPoolExecutor(count, initializer=_settle_in, initargs=settings, env=_ONE_THREAD)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C. A process started meanwhile never hears it, even while it is still starting up."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _settle_in(parent: int, prepare: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()
    prepare(*arguments)


def _exit_after(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)
