"""Noise: finding it by evaluating a point twice, and judging the answer on fresh evaluations.

The lowest of many noisy values is mostly luck. So a part of the budget is kept back. Half of it chooses among the best
point and the algorithm's own candidates, and the rest measures the chosen one, free of that choice.
"""

import math
from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.engine.records.scoring import Scoring, measure, rated

LEAST_BUDGET = 10  # for which the check is worth its evaluation
_ROUNDING = 1e-10  # a sum that threads add up in another order is not noisy


def differ(first: Floats, second: Floats) -> bool:
    """Whether records of the same points disagree. A failure is no evidence."""
    with np.errstate(invalid="ignore"):
        return bool((np.abs(first - second) > _ROUNDING * np.abs(first)).any())


def reserve(max_evals: int) -> int:
    """How many evaluations are kept back: a twentieth, from 10 to 100, and never over a quarter."""
    return min(max(max_evals // 20, 10), 100, max_evals // 4)


@dataclass(frozen=True)
class Judgement:
    """A point, with its cost, value and violation at the mean of its fresh records."""

    point: Floats
    record: Floats
    cost: float
    value: float
    violation: float
    stderr: float


def judge(scoring: Scoring, point: Floats, records: Floats) -> Judgement:
    values = np.array([measure(scoring, record)[0] for record in records])
    valid = np.isfinite(values) & ~np.isnan(records).any(axis=1)
    if not valid.any():
        return Judgement(point, records[0], math.inf, math.nan, 0.0, math.nan)
    mean, values = records[valid].mean(axis=0), values[valid]
    stderr = float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return Judgement(
        point, mean, float(rated(scoring, mean[None])[0][0]), float(values.mean()), measure(scoring, mean)[1], stderr
    )


def doubt(luckiest: Judgement) -> float:
    """By how much the luckiest point must beat an algorithm's candidate, which is the likelier to be the better."""
    return 3 * luckiest.stderr if luckiest.stderr > 0 else 0.0  # about two standard errors of their difference
