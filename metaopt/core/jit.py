"""The decorators that hold numba's options and the cache policy. Nothing is compiled before its first call."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar

import numba
from numba.core.event import TimingListener, register

from metaopt.core.cache import DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Not full fastmath, under which isnan and comparisons with NaN are no longer true to their word.
_FAST = {"contract", "reassoc", "arcp", "nsz"}

# Callees are always inlined. That lets the loops around them be vectorised. It also keeps runs repeatable: a callee
# that stays a function is optimised anew in each caller, and the copy that a process loads first serves them all.
_ALWAYS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True, "forceinline": True}


def _decorator(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(function, **_ALWAYS, **options)
        dispatcher._cache = DiskCache(function)
        return dispatcher

    return decorate


jit = _decorator(fastmath=_FAST, _nrt=True)
"""Compile a function, and keep its machine code on disk."""

kernel = _decorator(fastmath=_FAST, _nrt=False)
"""`jit` for a function that neither creates nor returns an array. It counts no references, so it is faster."""

exact = _decorator(fastmath=False, _nrt=False)
"""A small `kernel` whose arithmetic is done in the order written, wherever it is inlined."""

view = _decorator(inline="always")
"""For a helper that returns a view of its argument to a `kernel`."""

_compiling = TimingListener()
register("numba:compiler_lock", _compiling)


def clock() -> float:
    """Seconds on a clock that stands still while numba compiles or loads code."""
    return perf_counter() - (_compiling.duration if _compiling.done else 0.0)
