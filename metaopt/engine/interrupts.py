"""Ctrl-C at a moment when the run is whole, so that it can be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from metaopt.core import ticker

_received = 0
_guards: list[Callable[[], bool]] = []  # of the main thread's runs, innermost last


@contextmanager
def guarded(must_wait: Callable[[], bool] = bool, terminate: bool = False) -> Iterator[None]:
    """Inside, Ctrl-C is raised at once unless `must_wait()`, and in any case again by `check`. A second never waits.

    With `terminate`, SIGTERM counts as Ctrl-C. A handler that the program has set for Ctrl-C is left alone.
    """
    global _received
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGTERM] if terminate else []
    if terminate or (not _guards and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        numbers.append(signal.SIGINT)
    before = {number: signal.signal(number, _receive) for number in numbers}
    _guards.append(must_wait)
    try:
        yield
    finally:
        _guards.pop()
        for number, handler in before.items():
            signal.signal(number, handler)
        _received *= bool(_guards)


def check() -> None:
    """Raise KeyboardInterrupt if Ctrl-C was pressed, whatever has caught it since."""
    if _received:
        raise KeyboardInterrupt


def _receive(number: int, frame: FrameType | None) -> None:
    global _received
    _received += 1
    ticker.tick()
    if _received > 1 or not (_guards and _guards[-1]()):
        raise KeyboardInterrupt
