"""Every kind of objective as one thing: a function from an `(n, d)` batch to `n` floats."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from metaopt.compiler.intrinsics import address_of
from metaopt.core.arrays import Floats
from metaopt.core.values import Batch, call_each, call_once
from metaopt.errors import InputError

_KERNEL_ARGUMENTS = (numba.float64[:, ::1], numba.float64[::1], numba.float64[::1])


class CompiledObjective:
    """A compiled `kernel(points, data, out)`, and the flat array of all the numbers that it needs.

    A row's value must not depend on the other rows. If the kernel is `pure`, writing to nothing but `out` and its
    own scratch, a costly run calls it from several threads without being asked.
    """

    def __init__(self, kernel: Callable[[Floats, Floats, Floats], None], data: Any = (), pure: bool = True) -> None:
        self.kernel = kernel
        self.data: Floats = np.require(data, float, ("C", "A", "W")).ravel()
        self.pure = pure

    def __call__(self, points: Floats) -> Floats:
        values = np.empty(len(points))
        self.kernel(points, self.data, values)
        return values

    @property
    def address(self) -> int:
        return _kernel_address(self.kernel) if self.pure else address_of(self.kernel, _KERNEL_ARGUMENTS, numba.none)


@cache
def _kernel_address(kernel: Any) -> int:
    return address_of(kernel, _KERNEL_ARGUMENTS, numba.none)


def batch_objective(fun: Callable[..., Any], vectorized: bool) -> Batch:
    """The batch form of an objective: a `CompiledObjective` wherever that is possible."""
    if isinstance(fun, CompiledObjective):
        return fun
    compiled = _adapt(fun, vectorized) if is_jitted(fun) or isinstance(fun, CFunc) else None
    return compiled or partial(call_once if vectorized else call_each, fun)


def _adapt(fun: Any, vectorized: bool) -> CompiledObjective | None:
    """A user's numba function in a batch kernel, compiled once for as long as the function is not recompiled."""
    adapters = vars(fun).setdefault("_metaopt_adapters", {})
    compiled_for, adapter = adapters.get(vectorized, ([None], None))
    overloads = getattr(fun, "overloads", {}).values()  # a live view; a cfunc has none
    if not all(any(old is current for current in overloads) for old in compiled_for):
        adapter = _compile_adapter(fun, vectorized)
        adapters[vectorized] = list(overloads), adapter
    return adapter


def _compile_adapter(fun: Any, vectorized: bool) -> CompiledObjective | None:
    def each(points: Floats, data: Floats, out: Floats) -> None:
        for i in range(len(points)):
            out[i] = fun(points[i])

    def whole(points: Floats, data: Floats, out: Floats) -> None:
        values = fun(points)
        if len(values) != len(out):
            raise InputError("the objective must give one number for each point")
        for i in range(len(out)):
            out[i] = values[i]

    try:
        compile_now = numba.njit([_KERNEL_ARGUMENTS], nogil=True, no_cfunc_wrapper=True)
        return CompiledObjective(compile_now(whole if vectorized else each), pure=False)
    except NumbaError:  # called from Python instead, it works or fails in its own words
        return None
