"""The calls of the user's code that make one record for each point. No numba here, so that workers start quickly."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from metaopt.core import interrupts, ticker
from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint
from metaopt.core.labels import Further, FurtherByRow, further_of_batch, further_of_point
from metaopt.core.spaces.forms import Form
from metaopt.core.values import Returns, Row, stack

if TYPE_CHECKING:
    from metaopt.core.derivatives import Gradients

Point = TypeVar("Point")


class Records(NamedTuple):
    """What the user's functions returned for some points, and the error at the next point, if one ended the calls."""

    # A table for the objective and one for each nonlinear constraint, with a row for each point. NaN marks a failure,
    # and a table of failures alone may have no columns.
    tables: list[Floats]
    error: BaseException | None = None
    further: FurtherByRow = {}  # noqa: RUF012
    gradients: "Gradients | None" = None  # under jac=True

    @property
    def size(self) -> int:
        return len(self.tables[0])


@dataclass(slots=True)
class _Evaluated:
    """What the functions gave at one point of a constrained problem."""

    limited: list[Floats]  # the values of each nonlinear constraint
    admitted: bool  # by `keep_feasible`, so that the objective may be called
    objective: Row | None  # None where it has not been called
    further: Further | None = None


@dataclass(frozen=True, eq=False)
class Calls:
    """Evaluates rows of numbers. It makes at least one record, and may stop early when the ticker ticks."""

    fun: Any
    form: Form
    returns: Returns
    constraints: list[Constraint]
    args: tuple[object, ...] = ()
    vectorized: bool = False
    compiled: bool = False  # `fun` is a `CompiledObjective`
    paired: bool = False  # `fun` is a `PairedObjective`
    prepare: Callable[[Iterable[Any]], Iterable[Any]] = iter  # goes through the points, and may act before each call

    @cached_property
    def nonlinear(self) -> list[Constraint]:
        return [each for each in self.constraints if each.fun is not None]

    @cached_property
    def direct(self) -> bool:
        """Whether the objective is all that has to be called."""
        return not self.nonlinear and not any(each.keep_feasible for each in self.constraints)

    def unlike_dim(self, rows: int, dim: int) -> int:
        """The size of a vectorised objective's first batch, for which neither its points nor its outputs are square.

        A function that takes or gives columns in the place of rows is then refused. On a square batch it would pass.
        """
        returns = self.returns
        sides = {dim, returns.values or rows}  # residuals may be as many as the rows
        if returns.n_constraints:
            sides |= {returns.n_constraints, 2}  # the 2 is that of the pair
        return 1 if rows in sides else rows

    def evaluate(self, rows: Floats) -> Records:
        """Evaluate the rows. The user's function may change them."""
        if self.paired:
            return self._with_gradients(rows)
        if not self.direct:
            return self._with_constraints(rows)
        if self.vectorized or self.compiled:
            return self._batch(rows)
        if self.returns.is_one_number:  # with the least work between two calls
            values, error, further = self._until_tick(self._objective, self.form.each(rows), self.returns.number, float)
            return Records([np.array(values, float)[:, None]], error, further)
        found, error, further = self._until_tick(self._objective, self.form.each(rows), self.returns.row, ())
        return Records([self.returns.table(found)], error, further)

    def failed(self, count: int) -> Records:
        """The records of points whose evaluation gave nothing."""
        return Records([np.empty((count, 0))] * (1 + len(self.nonlinear)))

    def beside(self, values: Floats, rows: Floats) -> Records:
        """The records of points whose objective somebody else has evaluated."""
        limited = [[self._limited(each, row) for each in self.nonlinear] for row in rows]
        return Records([values, *self._constraint_tables(limited)])

    @cached_property
    def _objective(self) -> Callable[[object], object]:
        """The objective as a function of the point alone."""
        fun = self.fun
        args = self.args
        return (lambda x: fun(x, *args)) if args else fun

    def _outputs(self, returned: object) -> Row:
        if isinstance(returned, float) and self.returns.is_one_number:
            return (returned,)  # which is quicker to make than an array
        return self.returns.row(returned)

    def _batch(self, rows: Floats) -> Records:
        if self.compiled:
            return Records([self.fun.table(rows)])
        return told_records(self.returns, self.fun(self.form.batch(rows), *self.args), len(rows))

    def _with_gradients(self, rows: Floats) -> Records:
        """Evaluate with an objective of its own, since other threads may be noting gradients too."""
        objective = replace(self.fun, gradients={})
        records = replace(self, fun=objective, paired=False).evaluate(rows)
        return records._replace(gradients=objective.gradients)

    def _with_constraints(self, rows: Floats) -> Records:
        """Evaluate point by point, so that one simulation can serve all functions. A vectorised one comes last."""
        points, error, _ = self._until_tick(self._one_point, islice(rows, len(rows)), self.returns.row, _Evaluated)
        objective = [point.objective for point in points]
        further = {k: point.further for k, point in enumerate(points) if point.further}
        if self.vectorized and (admitted := [k for k, point in enumerate(points) if point.admitted]):
            batch = self._batch(rows[admitted])
            further = {admitted[row]: cells for row, cells in batch.further.items()}
            for k, outputs in zip(admitted, batch.tables[0], strict=True):
                objective[k] = outputs
        limited = self._constraint_tables([point.limited for point in points])
        return Records([self.returns.table(objective), *limited], error, further)

    def _one_point(self, row: Floats) -> _Evaluated:
        limited = []
        admitted = True
        for each in self.constraints:
            if each.fun is not None:
                limited.append(self._limited(each, row))
            if each.keep_feasible:
                admitted &= each.admits(each.matrix @ row if each.fun is None else limited[-1])
        if not admitted or self.vectorized:
            return _Evaluated(limited, admitted, None)
        if self.compiled:
            return _Evaluated(limited, admitted, self.fun.table(row[None])[0])
        returned = self._objective(self.form.decode(row))
        if isinstance(returned, float):
            return _Evaluated(limited, admitted, self._outputs(returned))
        return _Evaluated(limited, admitted, self.returns.row(returned), further_of_point(returned, self.returns))

    def _limited(self, constraint: Constraint, row: Floats) -> Floats:
        """A nonlinear constraint's values. It gets a copy of the point, which the next function needs unchanged."""
        return constraint.values(self.form.decode(row.copy()))

    def _constraint_tables(self, by_point: list[list[Floats]]) -> list[Floats]:
        return [stack([limited[k] for limited in by_point], each.name) for k, each in enumerate(self.nonlinear)]

    def _until_tick(
        self,
        function: Callable[[Point], object],
        points: Iterable[Point],
        read: Callable[[object], object],
        ready: type | tuple[()],
    ) -> tuple[list[Any], BaseException | None, FurtherByRow]:
        """Call a function at each point, until the ticker ticks or the function raises.

        What is not of the type `ready` goes through `read` at once, since the next call may reuse its array.
        """
        found: list[object] = []
        further = {}
        seen = ticker.count
        try:
            for point in self.prepare(points):
                value = function(point)
                if not isinstance(value, ready):
                    returned = value
                    value = read(returned)
                    if cells := further_of_point(returned, self.returns):
                        further[len(found)] = cells
                if ticker.count != seen:
                    interrupts.check()  # a bare `except:` may have swallowed Ctrl-C, and made this value up
                    found.append(value)
                    break
                found.append(value)
        except BaseException as error:
            return found, error, {row: cells for row, cells in further.items() if row < len(found)}
        return found, None, further


def told_records(returns: Returns, values: object, count: int) -> Records:
    """Read the outputs of `count` points, as a vectorised function returns them or as `Optimizer.tell` gets them."""
    return Records([returns.rows(values, count)], None, further_of_batch(values, returns, count))
