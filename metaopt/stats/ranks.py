"""Ties at rounding level, and what mean ranks over several cases show (Demšar 2006, JMLR 7)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from metaopt.core.arrays import Floats

ALPHA = 0.05
RELATIVE_TIE = 1e-9  # of the distance from the optimum, or from zero if that is unknown
_ROUNDING = 16 * np.finfo(float).eps


def merge_ties(costs: Floats, floor: float, origin: float = 0.0) -> Floats:
    """The costs, with those that differ only at rounding level made equal.

    Each tie is measured from its lowest member, so a dense crowd of costs does not chain into one.
    """
    distinct, place = np.unique(costs, return_inverse=True)
    with np.errstate(invalid="ignore"):
        reach = distinct + floor + RELATIVE_TIE * np.abs(distinct - origin) + _ROUNDING * np.abs(distinct)
    lowest = 0
    for index in np.flatnonzero(distinct[1:] <= reach[:-1]) + 1:
        if distinct[lowest] != distinct[index - 1]:
            lowest = index - 1
        if distinct[index] <= reach[lowest]:
            distinct[index] = distinct[lowest]
    return distinct[place]


class Friedman(NamedTuple):
    statistic: float
    p: float


def friedman(costs: Floats) -> Friedman:
    """Friedman's test, corrected for ties, on a row for each case and a column for each of three or more rivals."""
    ranks = stats.rankdata(costs, axis=1)
    if (ranks == ranks[:, :1]).all():
        return Friedman(0.0, 1.0)
    # SciPy's own function takes one argument a rival, and is slow for the thousands of a sweep.
    centred = ranks - (ranks.shape[1] + 1) / 2
    freedom = ranks.shape[1] - 1
    statistic = freedom * np.sum(centred.sum(axis=0) ** 2) / np.sum(centred**2)
    return Friedman(float(statistic), float(stats.chi2.sf(statistic, freedom)))


def critical_difference(rivals: int, cases: int) -> float:
    """The gap between two mean ranks that Nemenyi's test calls significant."""
    quantile = stats.studentized_range.ppf(1 - ALPHA, rivals, np.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(rivals * (rivals + 1) / (6 * cases)))


def cliques(apart: np.ndarray) -> list[tuple[int, int]]:
    """The longest stretches (first, last) of rivals, in order of rank, within which no pair is told apart."""
    found: list[tuple[int, int]] = []
    for first in range(len(apart)):
        last = first
        while last + 1 < len(apart) and not apart[first : last + 1, last + 1].any():
            last += 1
        if last > first and (not found or last > found[-1][1]):
            found.append((first, last))
    return found
