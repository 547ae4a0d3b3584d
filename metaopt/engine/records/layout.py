"""Which cell of a record holds what, and so how records are scored."""

from itertools import accumulate, pairwise

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint, tolerance
from metaopt.core.outputs import Outputs
from metaopt.core.problem import Problem
from metaopt.engine.records.scoring import Scoring
from metaopt.errors import InputError

TYPICAL_POINTS = 9  # from which an equality's scale is judged


class RecordLayout:
    """A record is the objective's table, one for each nonlinear constraint, and the linear constraints' values.

    `counts` has each table's width. It is 0 until a call has shown it, and the least possible width stands in.
    """

    def __init__(self, problem: Problem, constraints: list[Constraint], counts: list[int] | None = None) -> None:
        self.problem, self.constraints = problem, constraints
        nonlinear = [each for each in constraints if each.fun is not None]
        linear = [each for each in constraints if each.fun is None]
        returns, own = problem.returns, problem.n_constraints
        self.names = ["the objective", *(each.name for each in nonlinear)]
        self.counts = counts or [returns.values and returns.values + own] + [0] * len(nonlinear)
        least = [1 + own, *(len(each.lower) for each in nonlinear)]
        widths = [count or fewest for count, fewest in zip(self.counts, least, strict=True)]
        self.cells = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        values = widths[0] - own
        signs = np.ones(values) if problem.residuals else problem.signs
        limits = [np.broadcast_to([[-np.inf], [0.0]], (2, own))] if own else []
        limits += [np.broadcast_to([c.lower, c.upper], (2, n)) for c, n in zip(nonlinear, widths[1:], strict=True)]
        limits += [np.array([each.lower, each.upper]) for each in linear]
        weights = np.full(returns.values, float(returns.values == 1))  # several are weighed only if a stage says how
        self.scoring = _with_limits(signs, weights, *np.hstack(limits)) if limits else _unconstrained(signs, weights)
        self.width = values + sum(each.shape[1] for each in limits)
        s = self.scoring
        self.linear = s.columns >= self.cells[-1].stop
        self.outputs = Outputs(
            returns.values, values - returns.values, s.equality[values:], s.tolerance[values:], self.linear[values:]
        )

    def learned(self, counts: list[int]) -> "RecordLayout":
        """With the widths that some tables have shown."""
        for name, before, now in zip(self.names, self.counts, counts, strict=True):
            if before and now and before != now:
                raise InputError(f"{name} must give as many values at every point, but gave {before} and {now}")
        merged = [max(pair) for pair in zip(self.counts, counts, strict=True)]
        return self if merged == self.counts else RecordLayout(self.problem, self.constraints, merged)

    def widened(self, records: Floats, old: "RecordLayout") -> Floats:
        """Records of an earlier layout in this one."""
        new = np.full((*records.shape[:-1], self.width), np.nan)
        for count, source, target in zip(old.counts, old.cells, self.cells, strict=True):
            if count:
                new[..., target] = records[..., source]
        new[..., self.cells[-1].stop :] = records[..., old.cells[-1].stop :]
        return new

    def scale_equalities(self, records: Floats, linear: bool) -> None:
        """Set the tolerances of the linear equalities or of the others, from records of random points."""
        s = self.scoring
        chosen = s.equality & (self.linear == linear)
        found = records[:, s.columns[chosen]]
        typical = np.median(np.nan_to_num(np.abs(found - s.offsets[chosen]), nan=1.0, posinf=1.0), axis=0)
        s.tolerance[chosen] = tolerance(s.offsets[chosen], np.where((found != found[0]).any(axis=0), typical, np.inf))


def _unconstrained(signs: Floats, weights: Floats) -> Scoring:
    count = len(signs)
    return Scoring(np.arange(count), signs, np.zeros(count), np.zeros(count, bool), np.zeros(count), weights, count)


def _with_limits(signs: Floats, weights: Floats, lower: Floats, upper: Floats) -> Scoring:
    """An output for each finite limit, and one for an equality's two."""
    values, equal = len(signs), lower == upper
    cell, is_upper = np.nonzero(np.column_stack([np.isfinite(lower) & ~equal, np.isfinite(upper)]))
    offsets = np.r_[np.zeros(values), np.where(is_upper, upper[cell], lower[cell])]
    equality = np.r_[np.zeros(values, bool), equal[cell]]
    columns, signs = np.r_[:values, values + cell], np.r_[signs, 2.0 * is_upper - 1]
    return Scoring(columns, signs, offsets, equality, equality * tolerance(offsets, np.inf), weights, values)
