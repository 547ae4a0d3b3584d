"""The decorators that compile a function. Nothing is compiled before its first call."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from metaopt.compiler.kernels import Kernel
from metaopt.package import is_framework, is_ours

Function = TypeVar("Function", bound=Callable[..., Any])

# For plugins and objectives. Not full fastmath, under which isnan and comparisons with NaN lie.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

# Callees are always inlined. That lets the loops around them be vectorised. It also keeps fast math repeatable: a
# callee that stays a function is optimised anew in each caller, and the copy that is loaded first serves them all.
_ALWAYS = {"nopython": True, "error_model": "numpy", "nogil": True, "forceinline": True}


def decorator(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles a function with these `Options`, and keeps its machine code on disk.

    A function of the framework's own becomes a `Kernel`. Its arithmetic is strict, and it can run uncompiled too.
    """

    def decorate(function: Function) -> Function:
        if isinstance(function, staticmethod):  # the decorators may come in either order
            return staticmethod(decorate(function.__func__))  # type: ignore[return-value]
        if is_framework(function.__module__):
            return cast(Function, Kernel(cast(Any, function), _ALWAYS | options | {"fastmath": False}))
        from metaopt.compiler.backend import Dispatcher
        from metaopt.compiler.caching import Source
        from metaopt.compiler.options import jit_is_disabled

        if jit_is_disabled() and not is_ours(function.__module__):  # the switch is for debugging one's own code
            return function
        return cast(Function, Dispatcher(function, _ALWAYS | options, Source(function)))

    return decorate


def allows_threads() -> bool:
    """False once a `parallel=True` function has chosen numba's workqueue, which aborts if two threads enter it."""
    import numba

    try:
        return numba.threading_layer() != "workqueue"
    except ValueError:  # none has been compiled
        return True
