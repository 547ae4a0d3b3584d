"""The shape of a record: which of its cells holds what, and so how it is scored."""

from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints, Tables
from metaopt.core.constraints import Constraint, tolerance
from metaopt.core.losses import Loss
from metaopt.core.outputs import Outputs
from metaopt.core.values import MASKED, Returns
from metaopt.engine.records.scoring import Scoring
from metaopt.errors import InputError

TYPICAL_POINTS = 9  # from which an equality's scale is judged


class Declared(NamedTuple):
    """What a problem says of its records before any call."""

    returns: Returns
    signs: Floats  # of the objectives: -1 for one that is maximised
    names: list[str]  # of the objective and the nonlinear constraints, each of which gives a table
    nonlinear: list[Floats]  # each constraint's lower and upper limits, as two rows
    linear: list[Floats]
    loss: Loss = Loss()


@dataclass(frozen=True, eq=False)
class RecordLayout:
    """A record is a row of each table, followed by the values of the linear constraints.

    Only a call shows how many residuals or constraint values a function gives, and only several show the scale of an
    equality. Until then a layout is provisional, and the least possible widths stand in.
    """

    declared: Declared
    counts: list[int]  # the width of each table, or 0 until a call has shown it
    ends: list[int]  # the cell after each table's last
    width: int
    scoring: Scoring
    outputs: Outputs
    unscaled: bool  # whether a nonlinear equality lacks its tolerance
    may_have_gaps: bool = False  # whether some of the first residuals were masked or not finite; see `Opening`
    gaps: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the cells of residuals that are left out

    @property
    def is_known(self) -> bool:
        return not (self.unscaled or self.may_have_gaps) and 0 not in self.counts

    def fitted_to(self, tables: Tables) -> "RecordLayout":
        """This layout, or a new one with the widths that these tables show for the first time."""
        if [table.shape[1] for table in tables] == self.counts:
            return self
        counts = []
        for name, known, table in zip(self.declared.names, self.counts, tables, strict=True):
            shown = _shown_width(table)
            if known and shown and known != shown:
                raise InputError(f"{name} must give as many values at every point, but gave {known} and {shown}")
            counts.append(known or shown)
        if counts == self.counts:
            return self
        layout = _make_layout(self.declared, counts)
        shows_gaps = False
        if counts[0] and not self.counts[0]:
            shows_gaps = not (np.abs(tables[0][:, : layout.scoring.values]) < MASKED).all()
        return replace(layout, may_have_gaps=self.may_have_gaps or shows_gaps)

    def without(self, gaps: Ints) -> "RecordLayout":
        """This layout, in which the residuals of these cells do not count."""
        kept = np.delete(np.arange(len(self.scoring.columns)), gaps)
        scoring = self.scoring._replace(
            columns=self.scoring.columns[kept],
            signs=self.scoring.signs[kept],
            offsets=self.scoring.offsets[kept],
            equality=self.scoring.equality[kept],
            tolerance=self.scoring.tolerance[kept],
            values=self.scoring.values - len(gaps),
        )
        outputs = replace(self.outputs, residuals=scoring.values)
        return replace(self, scoring=scoring, outputs=outputs, may_have_gaps=False, gaps=gaps)

    def write(self, records: Floats, first: int, stop: int, tables: Tables) -> None:
        """Put what the user's functions returned in their cells of the records from `first` to `stop`."""
        if tables[0].shape[1] == self.width:  # the usual case, at half the cost
            records[first:stop] = tables[0]
            return
        start = 0
        for table, end in zip(tables, self.ends, strict=True):
            records[first:stop, start:end] = table if table.size else np.nan
            start = end

    def scaled_to(self, records: Floats, linear: bool) -> "RecordLayout":
        """With the tolerances of the linear equalities, or of the others, set from the records of random points."""
        scoring = self.scoring
        chosen = scoring.equality & ((scoring.columns >= self.ends[-1]) == linear)
        found = records[:, scoring.columns[chosen]]
        distances = np.nan_to_num(np.abs(found - scoring.offsets[chosen]), nan=1.0, posinf=1.0)
        varies = (found != found[0]).any(axis=0)
        tolerances = scoring.tolerance.copy()
        tolerances[chosen] = tolerance(scoring.offsets[chosen], np.where(varies, np.median(distances, axis=0), np.inf))
        return replace(
            self,
            scoring=scoring._replace(tolerance=tolerances),
            outputs=replace(self.outputs, tolerance=tolerances[scoring.values :]),
            unscaled=self.unscaled and linear,
        )


def declared_layout(
    returns: Returns, signs: Floats, constraints: list[Constraint], loss: Loss | None = None
) -> RecordLayout:
    """The layout of a problem's records, as far as it is known before any call."""
    if returns.values == 1 and not returns.n_constraints and not constraints:
        return _of_one_value(float(signs[0]))
    nonlinear = [each for each in constraints if each.fun is not None]
    declared = Declared(
        returns=returns,
        signs=signs,
        names=["the objective", *(each.name for each in nonlinear)],
        nonlinear=[np.array([each.lower, each.upper]) for each in nonlinear],
        linear=[np.array([each.lower, each.upper]) for each in constraints if each.fun is None],
        loss=loss or Loss(),
    )
    first = returns.values + returns.n_constraints if returns.values else 0
    return _make_layout(declared, [first] + [0] * len(nonlinear))


def stacked(parts: list[Tables]) -> Tables:
    """Join the tables of several lots of points. A table of failures alone may be narrower than the others."""
    if len(parts) == 1:
        return parts[0]
    joined = []
    for tables in zip(*parts, strict=True):
        width = max(table.shape[1] for table in tables)
        whole = [table if table.shape[1] == width else np.full((len(table), width), np.nan) for table in tables]
        joined.append(np.concatenate(whole))
    return joined


@cache
def _of_one_value(sign: float) -> RecordLayout:
    """The usual layout, which runs can share since nothing in it changes."""
    return _make_layout(Declared(Returns(), np.array([sign]), ["the objective"], [], []), [1])


def _shown_width(table: Floats) -> int:
    """A single NaN marks a failed point, whatever the function usually gives."""
    return 0 if table.shape[1] == 1 and np.isnan(table).all() else table.shape[1]


def _make_layout(declared: Declared, counts: list[int]) -> RecordLayout:
    returns = declared.returns
    widths = [counts[0] or 1 + returns.n_constraints]
    widths += [count or limits.shape[1] for count, limits in zip(counts[1:], declared.nonlinear, strict=True)]
    ends = list(accumulate(widths))
    values = widths[0] - returns.n_constraints
    signs = declared.signs if returns.values else np.ones(values)
    weights = np.full(returns.values, float(returns.values == 1))  # several are weighed only if a stage says how

    limits = [np.broadcast_to([[-np.inf], [0.0]], (2, returns.n_constraints))] if returns.n_constraints else []
    limits += [np.broadcast_to(each, (2, width)) for each, width in zip(declared.nonlinear, widths[1:], strict=True)]
    limits += declared.linear
    scoring = _with_limits(signs, weights, *np.hstack(limits)) if limits else _unconstrained(signs, weights)
    scoring = scoring._replace(loss=declared.loss)
    linear: Bools = scoring.columns[values:] >= ends[-1]
    outputs = Outputs(
        returns.values, values - returns.values, scoring.equality[values:], scoring.tolerance[values:], linear
    )
    width = values + sum(each.shape[1] for each in limits)
    unscaled = bool(declared.nonlinear) and outputs.has_nonlinear_equality
    return RecordLayout(declared, counts, ends, width, scoring, outputs, unscaled)


def _unconstrained(signs: Floats, weights: Floats) -> Scoring:
    count = len(signs)
    return Scoring(np.arange(count), signs, np.zeros(count), np.zeros(count, bool), np.zeros(count), weights, count)


def _with_limits(signs: Floats, weights: Floats, lower: Floats, upper: Floats) -> Scoring:
    """The scoring of the values, of each finite limit, and of an equality's two limits as one."""
    values = len(signs)
    equal = lower == upper
    cell, is_upper = np.nonzero(np.column_stack([np.isfinite(lower) & ~equal, np.isfinite(upper)]))
    columns = np.concatenate([np.arange(values), values + cell])
    signs = np.concatenate([signs, np.where(is_upper, 1.0, -1.0)])
    offsets = np.concatenate([np.zeros(values), np.where(is_upper, upper[cell], lower[cell])])
    equality = np.concatenate([np.zeros(values, bool), equal[cell]])
    tolerances = np.where(equality, tolerance(offsets, np.inf), 0.0)
    return Scoring(columns, signs, offsets, equality, tolerances, weights, values)
