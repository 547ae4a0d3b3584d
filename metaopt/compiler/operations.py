"""The few operations that kernels need and numba does not offer, in their Python form.

Compiled code gets the intrinsic of the same name. These are all the logic that is written twice.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.compiler.forms import SUM_LANES
from metaopt.compiler.kernels import operation

Row = NDArray[Any]

vrange = range
"""`range`, for a loop whose passes do not depend on each other, so that plain Python can make them all at once.

No pass may read a cell that another writes. The body, with the kernels that it calls, may choose by `a if c else b`,
`min`, `max`, `&` and `|`, and may branch only on what is the same in every pass. It may gather the passes in a variable
by `|=`, `&=`, `low = min(low, ...)` and the same with `max`, and whole numbers by `+=`. A sum of floats needs `dot`.
"""


@operation("intrinsics")
def to_bits(value: Any) -> Any:
    """The bits of a float64, as a uint64."""
    return np.float64(value).view(np.uint64)


@operation("intrinsics")
def from_bits(bits: Any) -> Any:
    """The float64 that has these bits."""
    return np.uint64(bits).view(np.float64)


@operation("intrinsics")
def multiply_add(a: float, b: float, c: float) -> float:
    """`a * b + c`, in one instruction where the processor has it. Its rounding varies, so it is for objectives."""
    return a * b + c


@operation("intrinsics")
def flat(array: Row) -> Row:
    """A contiguous array seen as one row. Unlike `ravel` it costs nothing, and works inside a `kernel`."""
    return array.reshape(-1)


@operation("intrinsics")
def owned(array: Row) -> Row:
    """A copy of an array, except in a compiled `kernel`, which cannot make one and gets the array itself."""
    return array.copy()


@operation("intrinsics")
def move_cells(row: Row, target: int, source: int, count: int) -> None:
    """Copy cells within a contiguous row. The two stretches may overlap."""
    row[target : target + count] = row[source : source + count]


@operation("intrinsics")
def load(cells: Row, index: int) -> int:
    """Read a cell anew, even inside a loop, and so see all that another thread wrote before it."""
    return cells[index]


@operation("layouts")
def invoke(handle: tuple[Callable[..., int], ...], *args: object) -> int:
    """Call a closure from a kernel."""
    return handle[0](*args)


@operation("layouts")
def call(address: int, *args: object) -> int:
    """Call a function that was compiled for these arguments, by its address. Only machine code can."""
    raise NotImplementedError


@operation("intrinsics")
def sum_of_products(first: Row, second: Row) -> float:
    """Add up `first * second` over the length of `first`, in the order of `_sum_in_lanes`."""
    return _sum_in_lanes(np.multiply(first, second[: len(first)], dtype=float))


@operation("intrinsics")
def sum_of_squared_gaps(first: Row, second: Row) -> float:
    """Add up `(first - second) ** 2` over the length of `first`, in the order of `_sum_in_lanes`."""
    gaps = np.subtract(first, second[: len(first)], dtype=float)
    return _sum_in_lanes(gaps * gaps)


@operation("intrinsics")
def sum_of_distances(row: Row, centre: float) -> float:
    """Add up `abs(row - centre)`, in the order of `_sum_in_lanes`."""
    return _sum_in_lanes(np.abs(np.subtract(row, centre, dtype=float)))


def _sum_in_lanes(terms: Row) -> float:
    """Add up in one order that any processor can vectorise: whole blocks by lane, the lanes by halves, and the rest."""
    whole = len(terms) - len(terms) % SUM_LANES
    total = 0.0
    if whole:
        lanes = terms[:whole] if whole == SUM_LANES else np.add.accumulate(terms[:whole].reshape(-1, SUM_LANES))[-1]
        a, b, c, d, e, f, g, h = lanes.tolist()
        total += ((a + e) + (c + g)) + ((b + f) + (d + h))
    for term in terms[whole:].tolist():
        total += term
    return total
