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
from metaopt_problems.effort.validation.backtest import FEWEST_ROWS, Backtest, shared_errors
from metaopt_problems.effort.validation.intervals import Residuals, check_level

DRAWS = 20_000

_MOST_CELLS, _FEWEST_DRAWS = 4_000_000, 100  # a long backlog repeats fewer draws of its items' own errors
_SLOPE_SPREAD = 0.1  # the prior standard deviation of the ratio's power of the estimate
_FEWEST_NEIGHBOURS, _NEIGHBOUR_SHARE = 30, 0.2  # the past projects of a like estimate, whose errors an item draws
_EXTRAPOLATION_SPREAD = 0.5  # the error in logs for each factor of e by which an estimate lies outside the past ones
_SIZE_CORRELATION = 0.5  # assumed between the errors of two sizes, since one team judged both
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

    def chance(self, budget: float) -> float:
        """The probability that the total is no more than `budget`."""
        return float(np.searchsorted(self.draws, budget, side="right") / len(self.draws))


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """Past projects in time order: the effort that each took, and its estimate by a fit that had not seen it."""

    actual: Floats
    median: Floats
    rows: Ints  # their places in the table
    residuals: Residuals  # of all repeats of the validation

    @classmethod
    def of(cls, actual: Floats, held_out: Floats, order: Ints | None = None) -> Self:
        """`held_out` is laid out as `cross_predict` does it. `order` lists the rows by date, if they are not so."""
        rows = np.arange(len(actual)) if order is None else order
        rows = rows[np.isfinite(held_out[:, rows]).any(axis=0)]
        median = np.exp(np.nanmean(np.log(held_out[:, rows]), axis=0))
        return cls(actual[rows], median, rows, Residuals.of(actual, held_out))

    def total(self, median: Floats, level: float = 0.8, spread: Floats | None = None) -> Total:
        """Of new items with these estimates. `spread` is that of uncertain sizes, as for an interval."""
        check_level(level)
        past, new = self._scaled(self.median), self._scaled(median)
        backtest = Backtest.run(self.actual, past, len(median)) if len(median) > 1 and self._is_series else None
        weights = 0.5 ** (np.arange(len(past))[::-1] / (backtest.half_life if backtest else np.inf))
        expected = new * (weights @ self.actual) / (weights @ past)
        # One huge project that was overestimated must not put every mean below its median.
        expected = np.maximum(expected, median * min(float(np.median(self.actual / self.median)), 1.0))
        if len(median) == 1:  # its own interval holds all three errors, as they were measured
            draws = self.residuals.quantiles(median[0], DRAWS, spread)
        else:
            draws = np.sort(self._simulate(median, expected, spread, weights, backtest))
        if spread is not None:
            expected = expected * _mean_size_error(spread)
        chances = [(1 - level) / 2, (1 + level) / 2, 0.5, 0.8, 0.9]
        low, high, p50, p80, p90 = np.quantile(draws, chances, method="hazen").tolist()
        return Total(float(expected.sum()), low, high, p50, p80, p90, level, expected, draws, backtest)

    def _simulate(
        self, median: Floats, expected: Floats, spread: Floats | None, weights: Floats, backtest: Backtest | None
    ) -> Floats:
        """Each item draws the error of a past project with a like estimate, and then all share one more error."""
        random, past = np.random.default_rng(0), self._scaled(self.median)
        ratios = (self.actual / past)[np.argsort(self.median, kind="stable")]
        count = min(max(int(_NEIGHBOUR_SHARE * len(past)), _FEWEST_NEIGHBOURS), len(past))
        means, squares = (np.convolve(each, np.full(count, 1 / count), "valid") for each in (ratios, ratios**2))
        first = self._first_neighbour(median, count, random)
        shape = int(np.clip(_MOST_CELLS // len(median), _FEWEST_DRAWS, DRAWS)), len(median)
        own = ratios[first + random.integers(count, size=shape)]

        scatter = (squares / means**2 - 1)[self._first_neighbour(self.median, count, random)]
        of_ratio = _ratio_variance(weights * self.actual, weights * past, scatter.clip(0))
        outside = np.abs(np.log(median / median.clip(self.median.min(), self.median.max())))
        of_fit = of_ratio + (_EXTRAPOLATION_SPREAD * np.average(outside, weights=expected)) ** 2
        shared = np.sqrt(of_fit) * random.standard_t(max(len(past) - 1, 2), DRAWS)
        shared += shared_errors(backtest, DRAWS, random)
        if spread is not None:
            own *= _size_errors(spread, shape, random)
        return np.resize(own @ (expected / means[first]), DRAWS) * np.exp(shared.clip(-50, 50))

    def _first_neighbour(self, median: Floats, count: int, random: np.random.Generator) -> Ints:
        """Among the past projects by estimate, the first of the `count` around each. Ties are broken at random."""
        low, high = (np.searchsorted(np.sort(self.median), median, side) for side in ("left", "right"))
        return (random.integers(low, high + 1) - count // 2).clip(0, len(self.median) - count)

    def _scaled(self, median: Floats) -> Floats:
        """The mean up to one factor. Small projects often scatter more than large ones, which raises their mean."""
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


def _size_errors(spread: Floats, shape: tuple[int, int], random: np.random.Generator) -> Floats:
    """Two-piece lognormal factors, whose median is 1."""
    z = random.normal(0, np.sqrt(1 - _SIZE_CORRELATION), shape)
    z += random.normal(0, np.sqrt(_SIZE_CORRELATION), (shape[0], 1))
    return np.exp(z * np.where(z < 0, spread[:, 0], spread[:, 1]))


def _mean_size_error(spread: Floats) -> Floats:
    from scipy.special import ndtr

    return (np.exp(spread**2 / 2) * ndtr(spread * [-1, 1])).sum(axis=1)
