"""Ties at rounding level, and what mean ranks over several cases show (Demšar 2006, JMLR 7).

`scipy.stats` is not used in this package: importing it takes longer than a whole report. The tests compare the two.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from metaopt.core.arrays import Floats

ALPHA = 0.05
RELATIVE_TIE = 1e-9  # of the distance from the optimum, or from zero if that is unknown
ROUNDING = 16 * np.finfo(float).eps


def merge_ties(costs: Floats, floor: float, origin: float = 0.0) -> Floats:
    """The costs, with those that differ only at rounding level made equal.

    Each tie is measured from its lowest member, so a dense crowd of costs does not chain into one.
    """
    distinct, place = np.unique(costs, return_inverse=True)
    reach = distinct + floor + RELATIVE_TIE * np.abs(distinct - origin) + ROUNDING * np.abs(distinct)
    merged, lowest = distinct.copy(), 0
    for index in (np.flatnonzero(distinct[1:] <= reach[:-1]) + 1).tolist():
        if merged[index - 1] != distinct[lowest]:
            lowest = index - 1
        if distinct[index] <= reach[lowest]:
            merged[index] = distinct[lowest]
    return merged[place]


def rank_rows(values: Floats) -> Floats:
    """Ranks from 1 within each row. Equal values share their mean rank, and NaN gets none."""
    return pd.DataFrame(values).rank(axis=1).to_numpy()


class Friedman(NamedTuple):
    """The result of Friedman's test."""

    statistic: float
    p: float


def friedman(costs: Floats) -> Friedman:
    """Friedman's test, corrected for ties, on a row for each case and a column for each of three or more rivals."""
    rivals = costs.shape[1]
    centred = rank_rows(costs) - (rivals + 1) / 2
    if not centred.any():
        return Friedman(0.0, 1.0)
    statistic = (rivals - 1) * np.sum(centred.sum(axis=0) ** 2) / np.sum(centred**2)
    return Friedman(float(statistic), float(special.chdtrc(rivals - 1, statistic)))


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
