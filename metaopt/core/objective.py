"""Objectives that the compiled loop calls: a plugin's kernel over a batch of points."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from metaopt.compiler.closures import NOTHING, ROW, TABLE, Handle, Pinned, Signature
from metaopt.compiler.operations import call, flat
from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel

# evaluate(points, records) fills its cells of the first records, and returns how many. At 0, Python must step in.
EVALUATE = Signature(TABLE, TABLE, counts=True)
_KERNEL = Signature(TABLE, ROW, ROW)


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

    heeds_ticker = False  # whether a call on many points returns early when the ticker ticks

    def __init__(
        self, kernel: Callable[[Floats, Floats, Floats], None], data: ArrayLike = (), pure: bool = True, width: int = 1
    ) -> None:
        self.kernel = kernel
        self.data: Floats = np.require(data, float, ("C", "A", "W")).ravel() if np.size(data) else ROW
        self.pure = pure
        self.width = width

    def __call__(self, points: Floats) -> Floats:
        """The values of an `(n, d)` batch; a row for each point, if there are several."""
        values = self.table(points)
        while len(values) < len(points):  # the first rows may have failed before the width was known
            more = self.table(points[len(values) :])
            values = np.vstack([np.broadcast_to(each, (len(each), self.width or 1)) for each in (values, more)])
        return values[:, 0] if values.shape[1] == 1 else values

    def table(self, points: Floats) -> Floats:
        """A row of values for each of the first points, at least one. An error is that of the very first point."""
        values = np.empty((len(points), self.width))
        self.kernel(points, self.data, values.reshape(-1))
        return values

    def plain_table(self, rows: Floats) -> Floats | None:
        """The outputs of the plain Python function that this was compiled from. None if there is no such function."""
        return None

    def refuse_difference(self, row: Floats, plain: Floats, compiled: Floats) -> None:
        """Raise an `InputError` if a point's compiled outputs differ from those of `plain_table` beyond rounding."""

    def bound(self, first: int = 0, own_thread: bool = False) -> tuple[Handle, object]:
        """An `EVALUATE` closure for the compiled loop, or NOTHING; and what must be kept alive with it.

        It writes to the cells of a record from `first` on, and may be for another thread than the run's.
        """
        from metaopt.compiler.layouts import address_for

        address = address_for(self.kernel, _KERNEL)
        pinned = Pinned((address, self.data, self.width))
        return pinned.bind(_call_kernel, EVALUATE) if address else NOTHING, pinned


@kernel
def _call_kernel(objective: tuple[int, Floats, int], points: Floats, records: Floats) -> int:
    address, data, width = objective
    cells = flat(records)
    stride = records.shape[1]
    call(address, points, data, cells[: len(points) * width])
    for i in range(len(points) - 1 if stride > width else 0, 0, -1):  # make room for the constraints' columns
        for k in range(width - 1, -1, -1):
            cells[i * stride + k] = cells[i * width + k]
    return len(points)
