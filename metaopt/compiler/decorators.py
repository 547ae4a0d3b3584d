"""numba's options and our cache, as decorators. Nothing is compiled before its first call."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from numba.core.event import Listener, register

from metaopt.compiler.backend import Dispatcher
from metaopt.compiler.caching import Source
from metaopt.compiler.options import jit_is_disabled
from metaopt.package import is_ours

Function = TypeVar("Function", bound=Callable[..., Any])

# Not full fastmath, under which isnan and comparisons with NaN are no longer true to their word.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

# Callees are always inlined. That lets the loops around them be vectorised. It also keeps runs repeatable: a callee
# that stays a function is optimised anew in each caller, and the copy that a process loads first serves them all.
_ALWAYS = {"nopython": True, "error_model": "numpy", "nogil": True, "forceinline": True}


def decorator(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles a function with these `options.Options`, and keeps its machine code on disk."""

    def decorate(function: Function) -> Function:
        if isinstance(function, staticmethod):  # the decorators may come in either order
            return staticmethod(decorate(function.__func__))  # type: ignore[return-value]
        if jit_is_disabled() and not is_ours(function.__module__):  # the switch is for debugging one's own code
            return function
        return cast(Function, Dispatcher(function, _ALWAYS | options, Source(function)))

    return decorate


class _Stopwatch(Listener):
    """Adds up the time for which numba holds its compiler's lock. Its events may nest."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.depth = 0
        self._began = 0.0

    def on_start(self, event: Any) -> None:
        if not self.depth:
            self._began = perf_counter()
        self.depth += 1

    def on_end(self, event: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += perf_counter() - self._began


_compiling = _Stopwatch()
register("numba:compiler_lock", _compiling)


def clock() -> float:
    """Seconds on a clock that stands still while numba compiles or loads code."""
    return perf_counter() - _compiling.seconds


def is_compiling() -> bool:
    """Whether numba is compiling or loading code, on any thread."""
    return _compiling.depth > 0


def on_compiling(begins: Callable[[], None], ends: Callable[[], None]) -> None:
    """From now on, call these whenever numba begins and ends compiling or loading code. The calls may nest."""

    class Both(Listener):
        def on_start(self, event: Any) -> None:
            begins()

        def on_end(self, event: Any) -> None:
            ends()

    register("numba:compiler_lock", Both())


def allows_threads() -> bool:
    """False once a `parallel=True` function has chosen numba's workqueue, which aborts if two threads enter it."""
    try:
        return numba.threading_layer() != "workqueue"
    except ValueError:  # none has been compiled
        return True
