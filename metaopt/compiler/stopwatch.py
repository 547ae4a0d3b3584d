"""Watching numba compile: a clock that leaves that time out, and a line that tells the user why they wait."""

from collections.abc import Callable
from functools import cache
from time import perf_counter
from typing import Any

from metaopt.files.messages import inform, is_watched
from metaopt.package import is_ours


class _Stopwatch:
    """Adds up the time for which numba holds its compiler's lock. Its events may nest."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.depth = 0
        self._began = 0.0

    def start(self) -> None:
        if not self.depth:
            self._began = perf_counter()
        self.depth += 1

    def stop(self) -> None:
        if not self.depth:  # it began to listen while numba held its lock
            return
        self.depth -= 1
        if not self.depth:
            self.seconds += perf_counter() - self._began


_compiling = _Stopwatch()


@cache
def watch_numba() -> None:
    """From now on, stop the `clock` while numba works, and say so when it first compiles one of our functions."""
    on_compiling(_compiling.start, _compiling.stop)
    _listen("numba:compile", _announce, lambda event: None)


def _announce(event: Any) -> None:
    if is_ours(event.data["dispatcher"].py_func.__module__):
        _announce_once()


@cache
def _announce_once() -> None:
    if is_watched():
        inform("metaopt is compiling for this machine, which takes some seconds. Later runs load the code.")


def clock() -> float:
    """Seconds on a clock that stands still while numba compiles or loads code."""
    return perf_counter() - _compiling.seconds


def is_compiling() -> bool:
    """Whether numba is compiling or loading code, on any thread."""
    return _compiling.depth > 0


def on_compiling(begins: Callable[[], None], ends: Callable[[], None]) -> None:
    """From now on, call these whenever numba begins and ends compiling or loading code. The calls may nest."""
    _listen("numba:compiler_lock", lambda event: begins(), lambda event: ends())


def _listen(kind: str, begins: Callable[[Any], None], ends: Callable[[Any], None]) -> None:
    from numba.core.event import Listener, register

    class Both(Listener):
        on_start = staticmethod(begins)
        on_end = staticmethod(ends)

    register(kind, Both())
