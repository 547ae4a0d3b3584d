"""The total effort of a backlog: what to expect of each item, and the chances of the sum.

A model estimates a median. Overruns are larger than savings, so a sum of medians runs low, and each is scaled to a
mean by the ratio of actual to held-out effort in the past projects. The sum is then simulated, with three errors:
each item's own, that of the ratio, and one that all items share.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt_problems.effort.validation.backtest import FEWEST_ROWS, Backtest
from metaopt_problems.effort.validation.intervals import check_level

DRAWS = 20_000

_MOST_CELLS, _FEWEST_DRAWS = 4_000_000, 100  # a long backlog repeats fewer draws of its items' own errors
_SLOPE_SPREAD = 0.1  # the prior standard deviation of the ratio's power of the estimate
_FEWEST_NEIGHBOURS, _NEIGHBOUR_SHARE = 30, 0.2  # the past projects of a like estimate, whose errors an item draws
_COMMON_SPREAD, _COMMON_TRUST = 0.1, 1.0  # the prior of the shared error in logs, and how many periods it is worth
_EXTRAPOLATION_SPREAD = 0.5  # the error in logs for each factor of e by which an estimate lies outside the past ones
_SORTED = 0.8  # rows whose rank correlation with effort or estimate is stronger were sorted by that, and not by time


@dataclass(frozen=True, eq=False)
class Total:
    """The forecast of a sum. `effort` is its mean, and it lies from `low` to `high` with the chance `level`."""

    effort: float
    low: float
    high: float
    p50: float
    p80: float
    p90: float
    level: float
    expected: Floats = field(repr=False)  # of each item; they add up to `effort`
    draws: Floats = field(repr=False)  # simulated totals, sorted
    backtest: Backtest | None = field(repr=False)

    @classmethod
    def of(cls, expected: Floats, draws: Floats, level: float, backtest: Backtest | None) -> Self:
        check_level(level)
        low, high, p50, p80, p90 = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2, 0.5, 0.8, 0.9]).tolist()
        return cls(float(expected.sum()), low, high, p50, p80, p90, level, expected, np.sort(draws), backtest)

    def chance(self, budget: float) -> float:
        """The probability that the total is no more than `budget`."""
        return float(np.searchsorted(self.draws, budget, side="right") / len(self.draws))


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """Past projects in time order: the effort that each took, and its estimate by a fit that had not seen it."""

    actual: Floats
    median: Floats
    rows: Ints  # their places in the table

    @classmethod
    def of(cls, actual: Floats, held_out: Floats, order: Ints | None = None) -> Self:
        """`held_out` is laid out as `cross_predict` does it. `order` lists the rows by date; by default they are so."""
        rows = np.arange(len(actual)) if order is None else order
        rows = rows[~np.isnan(held_out).all(axis=0)[rows]]
        return cls(actual[rows], np.exp(np.nanmean(np.log(held_out[:, rows]), axis=0)), rows)

    def forecast(self, median: Floats, seed: int) -> tuple[Floats, Floats, Backtest | None]:
        """For new items with these estimates: the mean of each, `DRAWS` totals, and the backtest if there is one."""
        past, new = self._scaled(self.median), self._scaled(median)
        backtest = Backtest.run(self.actual, past, len(median), seed) if self._is_series else None
        weights = 0.5 ** (np.arange(len(past))[::-1] / (backtest.half_life if backtest else np.inf))
        expected = new * (weights @ self.actual) / (weights @ past)
        expected = np.maximum(expected, median * min(float(np.median(self.actual / self.median)), 1.0))

        random = np.random.default_rng(seed)
        ratios = (self.actual / past)[np.argsort(self.median, kind="stable")]
        count = min(max(int(_NEIGHBOUR_SHARE * len(past)), _FEWEST_NEIGHBOURS), len(past))
        means, squares = (np.convolve(each, np.full(count, 1 / count), "valid") for each in (ratios, ratios**2))
        first = self._first_neighbour(median, count, random)
        draws = int(np.clip(_MOST_CELLS // len(median), _FEWEST_DRAWS, DRAWS))
        own = ratios[first + random.integers(count, size=(draws, len(median)))] @ (expected / means[first])

        scatter = (squares / means**2 - 1)[self._first_neighbour(self.median, count, random)]
        of_ratio = _ratio_variance(weights * self.actual, weights * past, scatter.clip(0))
        beyond = np.average(np.abs(np.log(median / median.clip(self.median.min(), self.median.max()))), weights=expected)
        variance = of_ratio + (_EXTRAPOLATION_SPREAD * beyond) ** 2 + _common_variance(backtest)
        shared = np.sqrt(variance) * random.standard_t(max(len(past) - 1, 2), DRAWS)
        return expected, np.resize(own, DRAWS) * np.exp(shared), backtest

    def _first_neighbour(self, median: Floats, count: int, random: np.random.Generator) -> Ints:
        """Among the past projects by estimate, the first of the `count` around each. Ties are broken at random."""
        low, high = (np.searchsorted(np.sort(self.median), median, side) for side in ("left", "right"))
        return (random.integers(low, high + 1) - count // 2).clip(0, len(self.median) - count)

    def _scaled(self, median: Floats) -> Floats:
        """The mean up to one factor. Small projects often scatter more than large ones, so their mean is further off."""
        return median * np.exp(self._slope * self._centred(median))

    def _centred(self, median: Floats) -> Floats:
        logs = np.log(self.median)
        return np.log(median).clip(logs.min(), logs.max()) - np.average(logs, weights=self.median)

    @cached_property
    def _slope(self) -> float:
        """One Newton step of a quasi-Poisson regression of effort on the log of the estimate, shrunk toward 0."""
        x, mean = self._centred(self.median), self.median * self.actual.sum() / self.median.sum()
        score, information = x @ (self.actual - mean), mean @ x**2
        noise = np.sum((mean * x) ** 2) * np.mean((self.actual / mean - 1) ** 2)
        return float(score * information / (information**2 + noise / _SLOPE_SPREAD**2)) if noise else 0.0

    @property
    def _is_series(self) -> bool:
        places = np.arange(len(self.actual))
        return len(places) >= FEWEST_ROWS and not any(
            np.ptp(each) == 0 or abs(np.corrcoef(places, np.searchsorted(np.sort(each), each))[0, 1]) > _SORTED
            for each in (self.actual, self.median)
        )


def _ratio_variance(actual: Floats, expected: Floats, scatter: Floats) -> float:
    """Of the log of a ratio of sums: from the usual scatter, or by the jackknife where a few projects decide it."""
    usual = np.log1p(expected**2 @ scatter / expected.sum() ** 2)
    without_each = np.log((actual.sum() - actual) / (expected.sum() - expected))
    return float(max(usual, (len(actual) - 1) * without_each.var()))


def _common_variance(backtest: Backtest | None) -> float:
    periods, measured = (len(backtest.starts), backtest.common_variance) if backtest else (0, 0.0)
    return max(periods * measured + _COMMON_TRUST * _COMMON_SPREAD**2, 0.0) / (periods + _COMMON_TRUST)
