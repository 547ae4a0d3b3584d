"""How closely each column follows a formula of the effort, as a share of how closely it would without a leak.

Two measures serve, and the smaller counts. Rounding, logarithms and banding keep the order of projects, so one
counts the pairs of projects that a column and the formula put in opposite orders. A short table has too few pairs,
and a typo spoils many, so the other is the spread of the column's ratio to the formula, over most of the projects.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.core.arrays import Floats

_ROWS = 400  # sampled from a longer table
_PAIRS = 5000
_MOST = 0.8  # of the projects; the others may be typos, or corrected by hand
_CHANCE = 1e-3  # roughly, that an honest column spreads so little


class Evidence:
    """Each method gives a share for every column, in the order of `names`. Use it with NumPy's warnings off."""

    def __init__(self, effort: Floats, size: str, columns: dict[str, Floats]) -> None:
        random = np.random.default_rng(0)
        rows = random.permutation(len(effort))[:_ROWS]
        first, second = np.triu_indices(len(rows), 1)
        pairs = random.permutation(len(first))[:_PAIRS]
        self.effort, self.size, self.names = effort[rows], size, list(columns)
        self.columns = {name: values[rows] for name, values in columns.items()}
        self.levels = {name: len(np.unique(values[~np.isnan(values)])) for name, values in self.columns.items()}
        self._pairs = first[pairs], second[pairs]
        self._signs = np.array([self._order(values) for values in self.columns.values()])
        self._untied = np.abs(self._signs)
        self._logs = _log(np.array(list(self.columns.values())))

    def alone(self, effort: Floats) -> dict[str, float]:
        return self._least([effort], effort, self.size)

    def with_partner(self, effort: Floats, partner: str) -> dict[str, float]:
        other = self.columns[partner]
        positive = np.where(other > 0, other, np.nan)
        formulas = [effort / positive, effort * positive, effort - other, effort + other]
        return self._least(formulas, effort, partner) | {partner: np.inf}

    def as_power(self, effort: Floats) -> dict[str, float]:
        """For a product of any powers of the effort and the size."""
        size = _log(self.columns[self.size])
        rests = _rest(self._logs, size)
        shares = _spread(_rest(rests, _rest(_log(effort), size))) / _spread(rests)
        shares[_spread(rests) < 0.01] = np.inf
        return dict(zip(self.names, self._beyond_chance(shares, 3).tolist(), strict=True))

    def at_rate_of(self, category: str) -> dict[str, float]:
        """For the effort at a rate that differs with a category, as a cost does with the site."""
        effort = _log(self.effort)
        rates = pd.DataFrame((self._logs - effort).T)
        rests = rates - rates.groupby(self.columns[category], dropna=False).transform("median")
        shares = _spread(rests.to_numpy().T) / _spread(_rest(effort, _log(self.columns[self.size])))
        return dict(zip(self.names, self._beyond_chance(shares, 1 + self.levels[category]).tolist(), strict=True))

    def as_part(self) -> dict[str, float]:
        """For a varying part of the effort. Below 1, the effort tells more about a column than the size does."""
        ratios = self._logs - _log(self.effort)
        rests = _rest(self._logs, _log(self.columns[self.size]))
        shares = np.sqrt(_mean((ratios - _mean(ratios)) ** 2) / _mean(rests**2))
        return dict(zip(self.names, shares[:, 0].tolist(), strict=True))

    def _least(self, formulas: list[Floats], effort: Floats, partner: str) -> dict[str, float]:
        rivals = [self.columns[name] for name in {self.size, partner}]
        usual_rate = np.fmin.reduce([np.divide(*self._opposed(rival)) for rival in rivals])
        usual_spread = np.fmin.reduce([_spread(_rest(_log(effort), _log(rival))) for rival in rivals])
        shares = [np.full(len(self.names), np.inf)]
        for formula in formulas:
            opposed, compared = self._opposed(formula)
            shares.append((opposed + 1) / (usual_rate * compared))
        for logs in map(_log, formulas[:2]):
            if min(usual_spread, _spread(logs)) > 0.01:
                spread = np.fmin(_spread(self._logs - logs), _spread(self._logs + logs))
                shares.append(self._beyond_chance(spread / usual_spread, 2))
        return dict(zip(self.names, np.fmin.reduce(shares).tolist(), strict=True))

    def _beyond_chance(self, shares: Floats, fitted: int) -> Floats:
        """Repeated values are no further proof."""
        spare = _MOST * np.fmin(list(self.levels.values()), np.isfinite(self._logs).sum(axis=1)) - fitted
        return np.where((spare > 0) & (shares**spare < _CHANCE), shares, np.inf)

    def _order(self, values: Floats) -> NDArray[np.float32]:
        """Which of each pair is greater, and 0 if they tie or one is missing."""
        first, second = values[self._pairs[0]], values[self._pairs[1]]
        return (first > second).astype(np.float32) - (first < second)

    def _opposed(self, values: Floats) -> tuple[Floats, Floats]:
        """For each column, the pairs that go against its trend with the values, and the pairs compared."""
        signs = self._order(values)
        compared = self._untied @ np.abs(signs)
        return (compared - np.abs(self._signs @ signs)) / 2, compared


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _mean(values: Floats) -> Floats:
    return np.nansum(values, axis=-1, keepdims=True) / np.isfinite(values).sum(axis=-1, keepdims=True)


def _spread(values: Floats) -> Floats:
    """The narrowest range that holds most values along the last axis, or NaN if over half are missing."""
    ordered = np.sort(np.concatenate([values, np.nan * values[..., :1]], axis=-1))  # it ends in NaN
    known, length = np.isfinite(values).sum(axis=-1, keepdims=True), values.shape[-1]
    starts = np.arange(int((1 - _MOST) * length) + 2)
    ends = np.clip(starts + np.ceil(_MOST * known).astype(int) - 1, 0, length)
    spread = np.fmin.reduce(np.take_along_axis(ordered, ends, -1) - ordered[..., starts], axis=-1)
    return np.where(2 * known[..., 0] >= length, spread, np.nan)


def _rest(values: Floats, other: Floats) -> Floats:
    """What a straight line in `other` leaves unexplained."""
    values, other = values + 0 * other, other + 0 * values  # so that both lack the same rows
    values, other = values - _mean(values), other - _mean(other)
    return values - other * np.nan_to_num(_mean(values * other) / _mean(other**2))
