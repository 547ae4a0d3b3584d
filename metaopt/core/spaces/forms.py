"""The form in which the user sees a point: an array, one variable's value, a dict or a list.

Inside, a point is always a row of numbers: reals, whole numbers, a choice's index and a permutation's items.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.nesting import VariableTree, has_branches, unnamed_branches
from metaopt.core.spaces.variables import Variable
from metaopt.errors import InputError, unknown


class Form:
    """A float array, which is the row itself."""

    dtype: type = float  # of the array that a compiled function gets
    variables: Mapping[str, Variable] = {}

    def decode(self, row: Floats) -> Any:
        """One point. It may share memory with the row."""
        return row

    def missing(self, row: Floats) -> Any:
        """What stands for a point where there is none, from a row of NaN."""
        return row.copy()

    def numbers(self, row: Floats) -> Any:
        """A number for each coordinate, such as a standard error, shaped like a point."""
        return row

    def each(self, rows: Floats) -> Iterable[Any]:
        return islice(rows, len(rows))  # an array's own iterator ends by an error, which costs as much as a cheap call

    def batch(self, rows: Floats) -> Any:
        """What a vectorised function takes."""
        return rows

    def unbatched(self, batch: Any) -> Any:
        """The points of a batch, one after another."""
        return batch

    def several(self, rows: Floats) -> Any:
        """Points one after another, as `ask` gives them."""
        return rows

    def is_one(self, given: Any) -> bool:
        """Whether this is one point, and not a list of them."""
        return np.ndim(given) < 2

    def encode(self, given: Any, what: str) -> Floats:
        """The rows of one point or of several."""
        try:
            return np.array(given, dtype=float, ndmin=2, order="C")
        except (TypeError, ValueError):
            raise InputError(f"{what} must be a point, or a list of points of the same length") from None


class _Typed(Form):
    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self.variables = variables

    @cached_property
    def slots(self) -> list[tuple[str, Variable, slice]]:
        """Each variable with its name and its coordinates."""
        stops = accumulate(variable.count for variable in self.variables.values())
        return [
            (name, v, slice(stop - v.count, stop))
            for (name, v), stop in zip(self.variables.items(), stops, strict=True)
        ]

    def _numbers(self, row: Floats) -> dict[str, Any]:
        return {name: row[cells] if v.size else float(row[cells][0]) for name, v, cells in self.slots}

    def each(self, rows: Floats) -> Iterable[Any]:
        return map(self.decode, super().each(rows))

    def several(self, rows: Floats) -> Any:
        return list(self.each(rows))

    def is_one(self, given: Any) -> bool:
        if not isinstance(given, list | tuple | np.ndarray) or not np.iterable(given) or not len(given):
            return True
        try:
            self._row(given, "")
        except InputError:
            return not self._could_be_point(given[0])
        return True

    def encode(self, given: Any, what: str) -> Floats:
        return np.array([self._row(point, what) for point in ([given] if self.is_one(given) else given)])

    def _row(self, point: object, what: str) -> Floats:
        cells = []
        for (name, variable), value in zip(self.variables.items(), self._values(point, what), strict=True):
            try:
                cells.append(variable.encode(value))
            except (TypeError, ValueError):
                raise InputError(f"{what} has {value!r:.80} for {name}, which is a {variable!r:.200}") from None
        return np.concatenate(cells)

    def _values(self, point: object, what: str) -> list[object]:
        raise NotImplementedError

    def _could_be_point(self, given: object) -> bool:
        return isinstance(given, list | tuple | np.ndarray | Mapping)


class Alone(_Typed):
    """The value of the only variable."""

    def __init__(self, variable: Variable) -> None:
        super().__init__({"x": variable})
        self.variable = variable
        self.dtype = float if variable.dtype is object else variable.dtype

    def decode(self, row: Floats) -> Any:
        return self.variable.decode(row)

    def numbers(self, row: Floats) -> Any:
        return self._numbers(row)["x"]

    def batch(self, rows: Floats) -> Any:
        return self.variable.decode_rows(rows)

    def several(self, rows: Floats) -> Any:
        return super().several(rows) if self.variable.dtype is object else self.batch(rows)

    def _values(self, point: object, what: str) -> list[object]:
        return [point]

    def _could_be_point(self, given: object) -> bool:
        return self.variable.size is None or super()._could_be_point(given)


class Named(_Typed):
    """A dict of the variables' values. A batch is a dict of columns."""

    def decode(self, row: Floats) -> Any:
        return {name: variable.decode(row[cells]) for name, variable, cells in self.slots}

    def missing(self, row: Floats) -> Any:
        return dict.fromkeys(self.variables, np.nan)

    def numbers(self, row: Floats) -> Any:
        return self._numbers(row)

    def batch(self, rows: Floats) -> Any:
        return {name: variable.decode_rows(rows[:, cells]) for name, variable, cells in self.slots}

    def unbatched(self, batch: Any) -> Any:
        return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]

    def _values(self, point: object, what: str) -> list[object]:
        if not isinstance(point, Mapping):
            raise InputError(f"{what} must be a dict with {', '.join(self.variables):.200}, or a list of such dicts")
        for name in point.keys() - self.variables.keys():
            raise unknown(f"variable in {what},", str(name), self.variables)
        if missing := [name for name in self.variables if name not in point]:
            raise InputError(f"{what} has no value for {', '.join(missing):.200}")
        return [point[name] for name in self.variables]


class Listed(_Typed):
    """A list of the variables' values, where some are not numbers. A batch is a list of columns."""

    def decode(self, row: Floats) -> Any:
        return [variable.decode(row[cells]) for _, variable, cells in self.slots]

    def numbers(self, row: Floats) -> Any:
        return list(self._numbers(row).values())

    def batch(self, rows: Floats) -> Any:
        return [variable.decode_rows(rows[:, cells]) for _, variable, cells in self.slots]

    def unbatched(self, batch: Any) -> Any:
        return list(zip(*batch, strict=True))

    def _values(self, point: object, what: str) -> list[object]:
        if not isinstance(point, list | tuple | np.ndarray) or len(point) != len(self.variables):
            raise InputError(f"{what} must have a value for each of the {len(self.variables)} variables")
        return list(point)


class Nested(_Typed):
    """One of the other forms, where a choice has variables of its own. A batch is a list of points.

    Its `variables` are the leaves of the tree, by their paths, such as `model.svc.C`.
    """

    def __init__(self, outer: Alone | Named | Listed) -> None:
        if not isinstance(outer, Named) and any(map(has_branches, outer.variables.values())):
            raise unnamed_branches()
        self.outer = outer
        self.tree = VariableTree(outer.variables)
        super().__init__({leaf.path: leaf.variable for leaf in self.tree.leaves})
        if len(self.variables) < len(self.tree.leaves):
            path = Counter(leaf.path for leaf in self.tree.leaves).most_common(1)[0][0]
            raise InputError(f"a variable and one inside a Choice are both called {path}")

    def decode(self, row: Floats) -> Any:
        values = self.tree.root.read(row)
        if isinstance(self.outer, Named):
            return values
        return values["x"] if isinstance(self.outer, Alone) else list(values.values())

    def missing(self, row: Floats) -> Any:
        return self.outer.missing(row)

    def numbers(self, row: Floats) -> Any:
        return self._numbers(row)

    def batch(self, rows: Floats) -> Any:
        return self.several(rows)

    def _row(self, point: object, what: str) -> Floats:
        if not isinstance(self.outer, Named):
            point = dict(zip(self.outer.variables, self.outer._values(point, what), strict=True))
        return self.tree.row(point, what)

    def _could_be_point(self, given: object) -> bool:
        return self.outer._could_be_point(given)
