"""The calls of the user's code that make one record for each point. No numba here, so that workers start quickly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metaopt.core import interrupts, ticker
from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint
from metaopt.core.spaces.forms import Form
from metaopt.core.values import Returns, as_number
from metaopt.errors import InputError

_ONE_VALUE = Returns()


class Records(NamedTuple):
    """What the user's functions returned for some points, and the error at the next point, if one ended the calls."""

    # A table for the objective and one for each nonlinear constraint, with a row for each point. NaN marks a failure,
    # and a table of failures alone may have no columns.
    tables: list[Floats]
    error: BaseException | None = None

    @property
    def size(self) -> int:
        return len(self.tables[0])


@dataclass(frozen=True, eq=False)
class Calls:
    """From rows of numbers to their `Records`. It makes at least one, and may stop early when the ticker ticks."""

    fun: Any
    form: Form
    returns: Returns
    constraints: list[Constraint]
    args: tuple[Any, ...] = ()
    vectorized: bool = False
    compiled: bool = False  # `fun` is a `CompiledObjective`
    prepare: Callable[[Any], Any] = iter  # goes through the points, and may act before each call

    @cached_property
    def nonlinear(self) -> list[Constraint]:
        return [each for each in self.constraints if each.fun is not None]

    @cached_property
    def direct(self) -> bool:
        return not any(each.fun is not None or each.keep_feasible for each in self.constraints)

    @staticmethod
    def unlike_dim(rows: int, dim: int) -> int:
        """The size of a first batch. On a square one, a function of columns would pass for one of rows."""
        return 1 if rows == dim else rows

    def __call__(self, rows: Floats) -> Records:
        """The rows are the caller's to lose: the user's function may change them."""
        if not self.direct:
            return self._with_constraints(rows)
        if self.vectorized or self.compiled:
            return Records([self._batch(rows)])
        fun, args, each = self.fun, self.args, self.form.each(rows)
        if self.returns == _ONE_VALUE:
            values, error = self._until_tick((lambda x: fun(x, *args)) if args else fun, each, as_number)
            return Records([np.array(values)[:, None]], error)
        found, error = self._until_tick(lambda x: self.returns.row(fun(x, *args)), each)
        return Records([_table(found, "the objective")], error)

    def failed(self, count: int) -> Records:
        """The records of points whose evaluation gave nothing."""
        return Records([np.empty((count, 0))] * (1 + len(self.nonlinear)))

    def beside(self, values: Floats, rows: Floats) -> Records:
        """The records of points whose objective somebody else has evaluated."""
        found = [[each.values(self.form.decode(row.copy())) for row in rows] for each in self.nonlinear]
        return Records([values, *(_table(table, each.name) for table, each in zip(found, self.nonlinear, strict=True))])

    def _batch(self, rows: Floats) -> Floats:
        if self.compiled:
            return self.fun.table(rows)
        return self.returns.rows(self.fun(self.form.batch(rows), *self.args), len(rows))

    def _with_constraints(self, rows: Floats) -> Records:
        """Point by point, so that one simulation can serve them all. Only a vectorised objective comes afterwards."""
        points, error = self._until_tick(self._one_point, rows)
        objective = [found[0] for found in points]
        if self.vectorized and (admitted := [k for k, found in enumerate(objective) if found is not None]):
            for k, found in zip(admitted, self._batch(rows[admitted]), strict=True):
                objective[k] = found
        limited = (_table([found[k] for found in points], each.name) for k, each in enumerate(self.nonlinear, 1))
        return Records([_table(objective, "the objective"), *limited], error)

    def _one_point(self, row: Floats) -> list[Any]:
        found, admitted = [], True
        for each in self.constraints:
            if each.fun is not None:
                found.append(each.values(self.form.decode(row.copy())))
            if each.keep_feasible:
                admitted &= each.admits(each.matrix @ row if each.fun is None else found[-1])
        if not admitted or self.vectorized:
            return [row if admitted else None, *found]
        if self.compiled:
            return [self._batch(row[None])[0], *found]
        value = self.fun(self.form.decode(row), *self.args)
        return [
            (value,) if isinstance(value, float) and self.returns == _ONE_VALUE else self.returns.row(value),
            *found,
        ]

    def _until_tick(
        self, function: Callable[[Any], Any], points: Any, read: Callable[[Any], float] | None = None
    ) -> tuple[list[Any], BaseException | None]:
        """Each value is read at once, since the next call may reuse the array that held it."""
        found: list[Any] = []
        seen = ticker.count
        try:
            for point in self.prepare(points):
                value = function(point)
                if ticker.count != seen:
                    interrupts.check()  # a bare `except:` may have swallowed Ctrl-C, and made this value up
                    found.append(value if read is None else read(value))
                    break
                found.append(value if isinstance(value, float) or read is None else read(value))
        except BaseException as error:
            return found, error
        return found, None


def told_table(returns: Returns, values: Any, count: int) -> Floats:
    """From a list of what a function gave for each of `count` points, or from what a vectorised one gave for all."""
    by_point = returns != _ONE_VALUE and isinstance(values, list | tuple) and len(values) == count
    if by_point and not (returns.n_constraints and isinstance(values[0], np.ndarray)):
        return _table([returns.row(each) for each in values], "the objective")
    return returns.rows(values, count)


def _table(rows: list[Any], name: str) -> Floats:
    """A point has None if it was not evaluated, and may have a single NaN if it failed."""
    widths = {0 if row is None else len(row) for row in rows}
    if len(widths) == 1 and widths != {0} and (widths != {1} or any(row[0] == row[0] for row in rows)):
        return np.array(rows)
    given = [k for k, row in enumerate(rows) if row is not None and (len(row) > 1 or row[0] == row[0])]
    if len(widths := {len(rows[k]) for k in given}) > 1:
        raise InputError(f"{name} must give as many values at every point, but gave {min(widths)} and {max(widths)}")
    table = np.full((len(rows), max(widths, default=0)), np.nan)
    for k in given:
        table[k] = rows[k]
    return table
