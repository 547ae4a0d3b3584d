"""The evaluations that a result keeps: as arrays for its views, and as a DataFrame for its user."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.spaces.forms import Form, Named
from metaopt.core.spaces.space import Space
from metaopt.core.spaces.variables import REAL, Choice, Variable, holds_variable

if TYPE_CHECKING:
    from pandas import DataFrame, Series

NO_ID = -1  # of a point on the front whose evaluation was not kept

_NULLABLE = {float: "float64", int: "Int64", bool: "boolean"}  # pandas' types that can hold a missing value


@dataclass(frozen=True, eq=False)
class Evaluations:
    """A row for each of the first `whole` evaluations, by id, and then one for each later improvement."""

    space: Space
    variables: list[str]  # the name of each coordinate's column
    points: Floats
    values: Floats  # a column for each objective, in the user's sign; NaN where the point has failed
    feasible: Bools
    others: dict[str, object]  # the columns after the variables: an array, or one value for all rows
    residuals: Floats | None  # of a fit, at its best point
    signs: Floats  # -1 for each objective that is maximised
    optimum: float | None
    reference: Floats | None  # of the hypervolume, if the problem states one
    whole: int
    nfev: int
    gap: str  # why it lacks some evaluations, if it does

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"space": replace(self.space, form=picklable(self.space.form))}

    @property
    def ids(self) -> Ints:
        return np.asarray(self.others["id"])

    @property
    def shortfall(self) -> str:
        """Which evaluations it holds and why, if it lacks some."""
        if not self.gap:
            return ""
        best = "the front" if len(self.signs) > 1 else "the improvements"
        held = f"{self.whole:,} and then only {best}" if self.whole else f"only {best}"
        return f"of {self.nfev:,} evaluations the result holds {held}: {self.gap}"

    def frame(self) -> "DataFrame":
        """A new table, with each variable in its own type."""
        import pandas as pd

        others = pd.DataFrame(self.others, index=range(len(self.points)))
        mixed = [name for name, kind in others.dtypes.items() if kind == np.dtype(object)]
        others[mixed] = others[mixed].infer_objects()
        if (self.ids == NO_ID).any():
            others["id"] = others["id"].astype("Int64").mask(self.ids == NO_ID)
        frame = pd.concat([self._variables(), others], axis=1)
        frame.columns = [_unescaped(name) for name in frame.columns]
        frame.attrs["note"] = self.shortfall
        return frame

    def _variables(self) -> "DataFrame":
        """Make the columns of the variables. A variable is missing where its option is not chosen."""
        import pandas as pd

        space = self.space
        if space.is_box:
            return pd.DataFrame(self.points, columns=self.variables, copy=True)
        types = [each.dtype for each in space.form.variables.values() for _ in range(each.count)]
        types = types or [float if kind == REAL else int for kind in space.kind]
        active = space.active(self.points)
        columns = {}
        for j, name in enumerate(self.variables):
            numbers = self.points[:, j]
            if j in space.choices:
                columns[name] = _choice_column(space.choices[j], numbers.astype(int), active[:, j])
            elif active[:, j].all():
                columns[name] = numbers.astype(types[j])
            else:
                columns[name] = pd.Series(np.where(active[:, j], numbers, np.nan)).astype(_NULLABLE[types[j]])
        return pd.DataFrame(columns)


class Deferred:
    """Evaluations that are tabulated when they are first wanted. A pickle holds the table, and nothing of the run."""

    def __init__(self, tabulate: Callable[[], Evaluations]) -> None:
        self._tabulate = tabulate

    @cached_property
    def evaluations(self) -> Evaluations:
        return self._tabulate()

    def __getstate__(self) -> dict[str, object]:
        return {"evaluations": self.evaluations}

    def __deepcopy__(self, memo: object) -> "Deferred":
        return self  # it never changes


def picklable(form: Form) -> Form:
    """The form itself, or if it has options that cannot be pickled, such as lambdas, one with their labels."""
    try:
        pickle.dumps(form)
    except Exception:  # an object may refuse in any way
        return Named({name: _labelled(each) for name, each in form.variables.items()})
    return form


def _choice_column(choice: Choice, indices: Ints, active: Bools) -> "Series":
    """The chosen options, in their own type if they share one. One that holds variables appears as its label."""
    import pandas as pd

    pairs = zip(choice.options, choice.labels, strict=True)
    options = np.fromiter((label if holds_variable(option) else option for option, label in pairs), object)
    cells = options[indices]
    cells[~active] = None
    column = pd.Series(cells, dtype=object)
    types = set(map(type, options))
    if len(types) > 1:
        return column
    kind = types.pop()
    if kind in _NULLABLE and not active.all():
        return column.astype(_NULLABLE[kind])
    return column.infer_objects()


def _labelled(variable: Variable) -> Variable:
    if not isinstance(variable, Choice):
        return variable
    return Choice(variable.labels, size=variable.size, ordered=variable.ordered)


def _unescaped(column: str) -> str:
    """Remove the apostrophe that a log puts before a name which a spreadsheet would take for a formula."""
    return column[1:] if column.startswith("'") and column[1:2] in "=+-@" else column
