"""Every kind of objective as one thing: a function from an `(n, d)` batch to `n` floats."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from metaopt.core.arrays import Floats
from metaopt.core.errors import InputError
from metaopt.core.intrinsics import address_of

Batch = Callable[[Floats], Floats]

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
    compiled = _adapt(fun, vectorized) if is_jitted(fun) else None
    return compiled or partial(_call_once if vectorized else _call_each, fun)


def _call_each(fun: Callable[..., Any], points: Floats) -> Floats:
    return as_values([fun(point) for point in points], len(points))


def _call_once(fun: Callable[..., Any], points: Floats) -> Floats:
    return as_values(fun(points), len(points))


def as_values(returned: Any, count: int) -> Floats:
    """What an objective returned for `count` points, refused unless it is one real number for each."""
    if type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype.kind == "f":
        return returned
    try:
        values = (
            returned.astype(float).filled(np.nan)
            if hasattr(returned, "mask") and hasattr(returned, "filled")
            else np.asarray(returned)
        )
    except ValueError:  # of unlike shapes
        values = np.fromiter(returned, object)
    if values.size != count or (values.ndim > 1 and count not in values.shape):
        raise InputError(
            f"the objective must give one number for each point, but for {count} points the shape was {values.shape}"
        )
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False).reshape(count)
    return np.array([_as_number(value) for value in values.ravel().tolist()])


def _as_number(value: Any) -> float:
    if not isinstance(value, str | bytes):
        try:
            return float(np.asarray(value).item())
        except OverflowError:
            return np.inf
        except (TypeError, ValueError):
            pass
    raise InputError(f"the objective must give one real number for each point, not {value!r}")


def _adapt(fun: Any, vectorized: bool) -> CompiledObjective | None:
    """A user's numba function in a batch kernel, compiled once for as long as the function is not recompiled."""
    adapters = vars(fun).setdefault("_metaopt_adapters", {})
    compiled_for, adapter = adapters.get(vectorized, ([None], None))
    if not all(any(old is current for current in fun.overloads.values()) for old in compiled_for):
        adapter = _compile_adapter(fun, vectorized)
        adapters[vectorized] = list(fun.overloads.values()), adapter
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
