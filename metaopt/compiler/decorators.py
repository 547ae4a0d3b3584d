"""numba's options and our cache, as decorators. Nothing is compiled before its first call."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar

import numba
from numba.core.event import Listener, TimingListener, register

from metaopt.compiler.dispatchers import Dispatcher
from metaopt.package import is_ours

Function = TypeVar("Function", bound=Callable[..., Any])

# Not full fastmath, under which isnan and comparisons with NaN are no longer true to their word.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

# Callees are always inlined. That lets the loops around them be vectorised. It also keeps runs repeatable: a callee
# that stays a function is optimised anew in each caller, and the copy that a process loads first serves them all.
_ALWAYS = {"nopython": True, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True, "forceinline": True}


def jit_is_disabled() -> bool:
    return bool(numba.config.DISABLE_JIT)


def decorator(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        if isinstance(function, staticmethod):  # the decorators may come in either order
            return staticmethod(decorate(function.__func__))  # type: ignore[return-value]
        if jit_is_disabled() and not is_ours(function.__module__):  # the switch is for debugging one's own code
            return function
        return Dispatcher(function, targetoptions=_ALWAYS | options)

    return decorate


_compiling = TimingListener()
register("numba:compiler_lock", _compiling)


def clock() -> float:
    """Seconds on a clock that stands still while numba compiles or loads code."""
    return perf_counter() - (_compiling.duration if _compiling.done else 0.0)


def is_compiling() -> bool:
    return _compiling._depth > 0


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
