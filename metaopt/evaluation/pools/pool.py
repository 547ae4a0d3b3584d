"""What every pool is: one function, sent once, and a future for each call of it."""

from collections.abc import Callable
from concurrent.futures import Future
from numbers import Integral
from typing import Any

from metaopt.core.blas import one_blas_thread
from metaopt.errors import InputError

MAX_WORKERS = 1024


class Crashed(RuntimeError):
    """A call ended its process: by a fault in compiled code, an exit, or a lack of memory."""


class TimedOut(TimeoutError):
    """A call was ended because it took too long."""


class Pool:
    """Calls a function for its owner, who keeps at most `slots()` calls under way and closes it at the end.

    This one calls it in this thread, where a debugger can follow, and with one BLAS thread, as a worker would.
    """

    call_seconds = 0.25  # of work in one call: enough to hide the hand-over, and little to lose in a kill
    start_seconds = 0.0  # that the next call may wait for a process to start
    here = True  # whether `submit` makes the call itself
    workers = 1  # how many calls it makes at a time

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def slots(self) -> int:
        """How many calls its owner may keep under way."""
        return self.workers

    def submit(self, *arguments: object) -> Future[Any]:
        """The future of `function(*arguments)`. It fails with the function's own error, `Crashed` or `TimedOut`."""
        future: Future[Any] = Future()
        try:
            with one_blas_thread():
                future.set_result(self.function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        """Stop whatever still runs. Closing twice is harmless."""


def cores() -> int:
    """How many cores this process may use, within a container's quota."""
    from loky import cpu_count

    return cpu_count()


def count_workers(workers: object) -> int:
    """Check a number of workers and return it, with -1 as every core."""
    if isinstance(workers, Integral) and not isinstance(workers, bool):
        if workers == -1:
            return cores()
        if 1 <= int(workers) <= MAX_WORKERS:
            return int(workers)
    raise InputError(f"workers must be a whole number from 1 to {MAX_WORKERS}, or -1 for every core, not {workers!r}")
