"""Objectives that the compiled loop calls: a plugin's kernel, or a user's numba function."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from metaopt.compiler.closures import NOTHING, Handle, Pinned, Signature, as_dispatcher
from metaopt.compiler.counter import read_counter
from metaopt.compiler.intrinsics import address_of, call, flat
from metaopt.core import ticker
from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.errors import InputError

_TABLE, _ROW = numba.float64[:, ::1], numba.float64[::1]

# evaluate(points, records) fills the first cells of each record, and returns for how many points it did.
EVALUATE = Signature(_TABLE, _TABLE, counts=True)


class CompiledObjective:
    """A compiled `kernel(points, data, out)`, and the flat array of all the numbers that it needs.

    Args:
        kernel: Writes the value of each row of `points` to `out`, and leaves the points unchanged. A row's value must
            not depend on the other rows.
        data: Passed to the kernel.
        pure: The kernel writes to nothing but `out` and its own scratch, so a costly run may call it from several
            threads without being asked.
        width: How many numbers it gives for each point: objectives or residuals, and then `n_constraints`. Those of
            row i begin at `out[i * width]`.
    """

    def __init__(
        self, kernel: Callable[[Floats, Floats, Floats], None], data: Any = (), pure: bool = True, width: int = 1
    ) -> None:
        self.kernel = kernel
        self.data: Floats = np.require(data, float, ("C", "A", "W")).ravel()
        self.pure = pure
        self.width = width

    def __call__(self, points: Floats) -> Floats:
        """The values of an `(n, d)` batch; a row for each point, if there are several."""
        records, done = np.empty((len(points), self.width)), 0
        while done < len(points):
            done += self.evaluate(points[done:], records[done:])
        return records[:, 0] if self.width == 1 else records

    def evaluate(self, points: Floats, records: Floats) -> int:
        """Fill the records of the first points, and return how many."""
        self.kernel(points, self.data, records.reshape(-1))
        return len(points)

    def bound(self) -> tuple[Handle, Any]:
        """`evaluate` as a closure for the compiled loop, or NOTHING; and what must be kept alive with it."""
        address = address_of(self.kernel, (_TABLE, _ROW, _ROW), numba.none)
        pinned = Pinned((address, self.data, self.width))
        return pinned.bind(_call_kernel, EVALUATE) if address else NOTHING, pinned


@kernel
def _call_kernel(objective: tuple[int, Floats, int], points: Floats, records: Floats) -> int:
    address, data, width = objective
    cells, stride = flat(records), records.shape[1]
    call(address, points, data, cells[: len(points) * width])
    for i in range(len(points) - 1 if stride > width else 0, 0, -1):  # make room for the constraints' columns
        for k in range(width - 1, -1, -1):
            cells[i * stride + k] = cells[i * width + k]
    return len(points)


class NumbaFunction(CompiledObjective):
    """A user's numba function of one point or of a batch, with its further arguments."""

    def __init__(self, adapter: Any, args: tuple[Any, ...]) -> None:
        super().__init__(adapter, pure=False)
        self.args = args

    def evaluate(self, points: Floats, records: Floats) -> int:
        return self.kernel((ticker.counter, self.args), points, records)  # type: ignore[arg-type,return-value]

    def bound(self) -> tuple[Handle, Any]:
        pinned = Pinned((ticker.counter, self.args))
        return pinned.bind(self.kernel, EVALUATE), pinned


def as_compiled(fun: Any, vectorized: bool, dtype: type, args: tuple[Any, ...]) -> CompiledObjective | None:
    """The objective in the form that the compiled loop calls, where there is one. It takes arrays of `dtype`."""
    if isinstance(fun, CompiledObjective):
        return fun
    fun = as_dispatcher(fun)
    if fun is None or not all(type(each) in (np.ndarray, float, int, bool) or np.isreal(each) is True for each in args):
        return None
    adapters = vars(fun).setdefault("_metaopt_adapters", {})
    try:
        key = vectorized, dtype, numba.typeof((ticker.counter, args))
    except (ValueError, NumbaError):
        return None
    compiled_for, adapter = adapters.get(key, ([None], None))
    if not all(any(old is current for current in fun.overloads.values()) for old in compiled_for):  # recompiled
        adapter = _compile_adapter(fun, *key)
        adapters[key] = list(fun.overloads.values()), adapter
    return adapter and NumbaFunction(adapter, args)


def _compile_adapter(fun: Any, vectorized: bool, dtype: type, bound_type: Any) -> Any:
    """The function gets copies that it may keep or change. Between its calls the ticker is watched."""
    cell = np.dtype(dtype)

    def each(bound: Any, points: Floats, records: Floats) -> int:
        counter, args = bound
        seen, own = read_counter(counter), np.empty(points.shape, cell)
        _copy(own, points)
        for i in range(len(points)):
            records[i, 0] = fun(own[i], *args)
            if read_counter(counter) != seen:
                return i + 1
        return len(points)

    def whole(bound: Any, points: Floats, records: Floats) -> int:
        own = np.empty(points.shape, cell)
        _copy(own, points)
        values = fun(own, *bound[1])
        if len(values) != len(points):
            raise InputError("the objective must give one number for each point")
        for i in range(len(points)):
            records[i, 0] = values[i]
        return len(points)

    try:
        compile_now = numba.njit([(bound_type, _TABLE, _TABLE)], nogil=True, no_cfunc_wrapper=True)
        return compile_now(whole if vectorized else each)
    except NumbaError:  # called from Python instead, it works or fails in its own words
        return None


@kernel
def _copy(target: Any, source: Floats) -> None:
    cells, values = flat(target), flat(source)
    for k in range(len(values)):
        cells[k] = values[k]
