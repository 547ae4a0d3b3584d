"""Reading what a Python function returns. No numba here, so that worker processes start quickly.

Outputs that carry their names are read by name. In a batch a tuple is columns, and a list or an array is rows. The
shape never decides between the two, since a square batch fits both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.labels import by_name, has_names
from metaopt.errors import InputError

Row = Floats | tuple[float]  # the outputs of one point

# What a record holds for a masked residual. It survives a log, and where it is not left out its square overflows.
MASKED = 1e308

_ROWS_OR_COLUMNS = "a list or an array has a row for each point, and a tuple has a column for each output"
_PLAIN_NUMBERS = {float, int, np.float64}
_SEVERAL = "; for several values use objectives=, n_constraints= or least_squares"


@dataclass(frozen=True)
class Returns:
    """What an objective is declared to return: `values` numbers, and with `n_constraints` a pair of those and g."""

    values: int = 1  # 0 for residuals, of which there may be any number
    n_constraints: int = 0
    objectives: tuple[str, ...] = ()  # their names, if there are several

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The keys under which a dict holds the values. The constraint values are under "g"."""
        if self.values > 1:
            return self.objectives or tuple(f"f{k + 1}" for k in range(self.values))
        return ("value",) if self.values else ("residuals",)

    @cached_property
    def is_one_number(self) -> bool:
        return self.values == 1 and not self.n_constraints

    @property
    def width(self) -> int:
        """How many numbers a point has. It is 0 for residuals, whose number only a call shows."""
        return self.values and self.values + self.n_constraints

    def number(self, returned: object) -> float:
        """Read the only value of one point."""
        if isinstance(returned, float):
            return returned
        named = self._named(returned)
        return as_number(named[0] if named else returned)

    def row(self, returned: Any) -> Floats:
        """Read the outputs of one point. If it has failed, and the `width` is not known, they are a single NaN."""
        if not self.n_constraints:
            return returned.copy() if _is_row(returned, self.values) else self._values_of_point(returned)
        if _marks_failure(returned):
            return np.full(self.width or 1, np.nan)
        values, g = self._pair(returned)
        row = self._values_of_point(values)
        limits = as_row(g, self.n_constraints, "constraint values")
        if not self.values and _is_failure(row):
            return np.array([np.nan])
        return np.concatenate([row, limits])

    def rows(self, returned: Any, count: int | None) -> Floats:
        """Read the outputs of a batch of `count` points, or for None of one point, as a row for each."""
        if count is None:
            return self.row(returned)[None]
        if self.is_one_number and _is_column(returned, count):  # the usual case, which needs no reading
            return returned[:, None]
        if not self.n_constraints:
            return self._values_of_batch(returned, count)
        if isinstance(returned, list) and len(returned) == count:
            return self.table([self.row(each) for each in returned])
        if isinstance(returned, list):
            raise InputError(
                f"with n_constraints the outputs of {count} points must be a tuple (values, g), "
                f"or a list of {count} pairs, not a list of {len(returned)}"
            )
        _refuse_square_tuples(returned, count)
        values, g = self._pair(returned)
        table = self._values_of_batch(values, count)
        limits = as_table(g, count, self.n_constraints, "constraint values")
        if not self.values and table.shape[1] <= 1 and np.isnan(table).all():  # of any number of residuals
            return table
        return np.hstack([table, limits])

    def table(self, rows: Sequence[Row | None]) -> Floats:
        """Stack the results of `row`, with None for a point that was not evaluated."""
        if not self.values:
            rows = [None if row is None or _is_failure(row) else row for row in rows]
        return stack(rows, "the objective")

    def _pair(self, returned: object) -> tuple[object, object]:
        """Part the values from the constraint values."""
        in_order = (self.names[0] if len(self.names) == 1 else "", "g")
        if named := by_name(returned, (*self.names, "g"), in_order):
            if "g" in self.names:
                raise InputError("with n_constraints, 'g' names the constraint values: rename the objective g")
            return dict(zip(self.names, named, strict=False)), named[-1]
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise InputError(f"with n_constraints the objective must return a pair (value, g), not {returned!r:.200}")
        return returned[0], returned[1]

    def _named(self, returned: object) -> list[object] | None:
        """The output of each of `names`, if they are given by name."""
        named = by_name(returned, self.names, self.names)
        if named and isinstance(returned, Mapping) and "g" in returned and "g" not in self.names:
            raise InputError("the outputs have constraint values under 'g': say how many with n_constraints=")
        return named

    def _values_of_point(self, returned: object) -> Floats:
        if self.values == 1:
            return np.array([self.number(returned)])
        named = self._named(returned)
        if not self.values:
            return as_row(_with_marked_gaps(named[0] if named else returned), 0, "residuals")
        return as_row(named or returned, self.values, "objectives")

    def _values_of_batch(self, returned: Any, count: int) -> Floats:
        named = self._named(returned)
        if named and self.values > 1:
            return np.column_stack([as_column(each, count) for each in named])
        if named:
            returned = named[0]
        if self._is_point_by_point(returned) and len(returned) == count:
            return self.table([self._values_of_point(each) for each in returned])
        if self.values == 1:
            return as_column(returned, count)[:, None]
        if self.values:
            return as_table(returned, count, self.values, "objectives")
        return as_table(_with_marked_gaps(returned), count, 0, "residuals")

    def _is_point_by_point(self, returned: Any) -> bool:
        """Whether a batch holds what each point returned, which may have names or mark a failure."""
        if isinstance(returned, tuple):
            return any(has_names(each, self.names) for each in returned)
        if isinstance(returned, list):
            return self.values != 1 or not set(map(type, returned)) <= _PLAIN_NUMBERS
        return getattr(returned, "ndim", 0) == 1 and returned.dtype == object


def as_number(value: object) -> float:
    """One point's value, which is refused unless it is one real number."""
    if not isinstance(value, str | bytes):
        try:
            return float(value if type(value) is int else _as_array(value).item())
        except OverflowError:
            return np.inf
        except (TypeError, ValueError):
            pass
    hint = _SEVERAL if isinstance(value, tuple | list | np.ndarray) else ""
    raise InputError(f"the objective must give one real number for each point, or NaN, not {value!r:.200}{hint}")


def as_row(returned: object, width: int, what: str) -> Floats:
    """A new array of one point's `width` numbers, or for 0 of any number. `what` names them in a message."""
    row = _as_floats(returned, what).ravel()
    if not width or len(row) == width:
        return row
    if _is_failure(row):
        return np.full(width, np.nan)
    raise InputError(f"there must be {width} {what}, not {len(row)}")


def as_column(returned: object, count: int) -> Floats:
    """One value for each of `count` points."""
    values = _as_array(returned)
    if values.size != count or (values.ndim > 1 and count not in values.shape):
        hint = _SEVERAL if values.ndim == 2 and count in values.shape else ""
        raise InputError(
            f"the objective must give one number for each point, a row of the array, "
            f"but for {count} points the shape was {values.shape}{hint}"
        )
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False).reshape(count)
    return np.array([as_number(value) for value in values.ravel().tolist()])


def as_table(returned: object, count: int, width: int, what: str) -> Floats:
    """A new array with a row of `width` numbers, or for 0 of any number, for each of `count` points."""
    if isinstance(returned, tuple) and any(map(np.iterable, returned)):
        return _from_columns(returned, count, width, what)
    table = _as_floats(returned, what)
    if table.shape[:1] != (count,) or (width and table.size != count * width):
        raise InputError(
            f"the {what} must have a row of {width or 'numbers'} for each of {count} points, "
            f"not shape {table.shape}: {_ROWS_OR_COLUMNS}"
        )
    return table.reshape(count, -1)


def stack(rows: Sequence[Row | None], name: str) -> Floats:
    """A table of the rows that a function gave. None and a single NaN become a row of NaN, as wide as the others."""
    lengths = {0 if row is None else len(row) for row in rows}
    if len(lengths) == 1 and 0 not in lengths:  # the usual case
        table = np.array(rows)
        if table.shape[1] > 1 or not np.isnan(table).all():
            return table
    given = {k: row for k, row in enumerate(rows) if row is not None and (len(row) > 1 or not np.isnan(row[0]))}
    widths = set(map(len, given.values()))
    if len(widths) > 1:
        raise InputError(f"{name} must give as many values at every point, but gave {min(widths)} and {max(widths)}")
    table = np.full((len(rows), max(widths, default=0)), np.nan)
    for k, row in given.items():
        table[k] = row
    return table


def _from_columns(columns: tuple[object, ...], count: int, width: int, what: str) -> Floats:
    _refuse_square_tuples(columns, count)
    arrays = [_as_floats(column, what) for column in columns]
    if (width and len(arrays) != width) or any(each.shape not in ((count,), (count, 1)) for each in arrays):
        shapes = " or ".join(dict.fromkeys(str(each.shape) for each in arrays))
        raise InputError(
            f"the {what} of {count} points came as a tuple of {len(arrays)}, with shape {shapes:.80}, "
            f"which is not {width or 'a set of'} columns of {count}: {_ROWS_OR_COLUMNS}"
        )
    return np.column_stack(arrays)


def _refuse_square_tuples(returned: object, count: int) -> None:
    """A function of one point returns a tuple of numbers, so a tuple of those may well be meant as rows."""
    if type(returned) is not tuple or count == 1 or len(returned) != count:
        return
    if all(isinstance(each, tuple) and len(each) == count and not any(map(np.iterable, each)) for each in returned):
        raise InputError(
            f"a tuple of {count} tuples of {count} numbers could be rows or columns: "
            "give a list with a tuple for each point, or a tuple with an array for each output"
        )


def _is_row(returned: object, width: int) -> bool:
    """Whether it is an array that needs no reading: `width` floats, or for 0 any number of them."""
    if type(returned) is not np.ndarray or returned.ndim != 1 or returned.dtype != np.float64:
        return False
    return len(returned) == width if width else len(returned) > 0


def _is_column(returned: object, count: int) -> bool:
    return type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype.kind == "f"


def _marks_failure(returned: object) -> bool:
    """Whether a bare NaN or infinity stands for all of a point's outputs."""
    return isinstance(returned, float | np.floating) and not np.isfinite(returned)


def _is_failure(row: Row) -> bool:
    return len(row) == 1 and _marks_failure(row[0])


def _with_marked_gaps(residuals: Any) -> object:
    """Put MASKED in the masked cells of a masked array. A single masked number marks a failed point."""
    if type(residuals) is not np.ndarray and np.ma.isMaskedArray(residuals) and residuals.ndim:
        return np.ma.filled(residuals.astype(float), MASKED) if residuals.dtype.kind in "fiu" else residuals.data
    return residuals


def _as_floats(returned: object, what: str) -> Floats:
    """A new array of at least one number."""
    array = _as_array(returned)
    if array.dtype.kind in "fiu" and array.size:
        return array.astype(float)
    if array.dtype == object and array.size:  # such as fractions, or a Series that also held text
        try:
            return np.array([as_number(each) for each in array.flat]).reshape(array.shape)
        except InputError:
            pass
    raise InputError(f"the {what} must be real numbers, not {returned!r:.200}")


def _as_array(returned: Any) -> np.ndarray:
    if hasattr(returned, "mask") and hasattr(returned, "filled"):
        return returned.astype(float).filled(np.nan)
    try:
        return np.asarray(returned)
    except ValueError:  # of unlike shapes
        return np.fromiter(returned, object)
