"""The total effort of a backlog: what to expect of each item, and the chances of the sum.

A model estimates a median. Overruns are larger than savings, so a sum of medians runs low, and each is scaled to a
mean by the ratio of actual to held-out effort in the past projects. The sum is then simulated, with three errors:
each item's own, that of the ratio, and one that all items share. Of an item that has begun, only what is left is
simulated.

A `Backtest` forecasts each past period from those before it. It shows how far back the past is a guide, and how much
the errors of one period move together. `replay` shows how forecasts of work under way would have fared on past days.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt_problems.effort.validation.intervals import Residuals, check_level, midpoints
from metaopt_problems.effort.validation.remaining import OUTCOMES, Days, Peers, Remaining, as_outcomes, promptness

FEWEST_ROWS = 40

_FEWEST_PERIODS = 5
_MOST_PERIODS = 200
_HALF_LIVES = (2000.0, 500.0)  # in rows; they are tried after an endless memory
_CLEAR_GAIN = 0.9  # a shorter memory must cut the squared error to this share
_SHUFFLES = 40
_FREEDOM = 3  # of the shared error's Student's t, since the next period can be unlike any so far
_USUAL_SPREAD = 0.07  # the prior mean of the shared error's scale, if there is one
_GRID = 500  # the points at which that prior is weighed

DRAWS = 20_000

_MOST_CELLS = 4_000_000  # draws x items; a long backlog repeats fewer draws of its items' own errors
_FEWEST_DRAWS = 100
_SLOPE_SPREAD = 0.1  # the prior standard deviation of the ratio's power of the estimate
_NEIGHBOUR_SHARE = 0.2  # an item draws its errors from this share of the past projects, those nearest in estimate
_FEWEST_NEIGHBOURS = 30
_EXTRAPOLATION_SPREAD = 0.5  # the error in logs for each factor of e by which an estimate lies outside the past ones
_NEIGHBOURHOODS = 50  # begun items share so many sets of neighbours at most
_SIZE_CORRELATION = 0.5  # assumed between the errors of two sizes, since one team judged both
_SORTED = 0.8  # rows whose rank correlation with effort or estimate is stronger were sorted by that, and not by time
_WIDEST_ERROR = 50  # as a natural logarithm, so that totals stay finite

_DAYS = 16  # on which a forecast is replayed
_FEWEST_DAYS = 4
_REPLAY_DRAWS = 400


class _Replay(NamedTuple):
    actual: Floats  # of each period but the first
    forecast: Floats
    error: float


@dataclass(frozen=True, eq=False)
class Backtest:
    """The past in periods of equal length. The first period has none before it, and so has no forecast."""

    starts: Ints  # the first row of each period that was forecast
    length: int
    actual: Floats
    forecast: Floats
    half_life: float  # the age, in rows, at which a project counts half
    error: float  # the mean square of log(actual / forecast)
    shuffled_error: float  # the same with the rows in random order, where errors cannot move together

    @classmethod
    def run(cls, actual: Floats, expected: Floats, items: int) -> Self:
        """Forecast each period of the past, with the half-life that does that best.

        Both arrays are in time order. A period is as long as a backlog of `items`, if the past has room for that.
        """
        rows = len(actual)
        length = int(np.clip(items, math.ceil(rows / _MOST_PERIODS), rows // _FEWEST_PERIODS))
        starts = np.arange(rows % length + length, rows, length)

        def replay(order: Ints, half_life: float) -> _Replay:
            spent = np.add.reduceat(actual[order], np.r_[0, starts])
            planned = np.add.reduceat(expected[order], np.r_[0, starts])
            age = np.subtract.outer(np.arange(len(starts)), np.arange(len(starts) + 1))  # in periods
            memory = np.where(age >= 0, 0.5 ** (np.abs(age) * length / half_life), 0.0)
            forecast = planned[1:] * (memory @ spent) / (memory @ planned)
            # The earliest forecasts rest on far less than the next one will, so they count for less.
            error = np.average(np.log(spent[1:] / forecast) ** 2, weights=starts)
            return _Replay(spent[1:], forecast, float(error))

        in_order = np.arange(rows)
        half_life = np.inf
        best = replay(in_order, half_life)
        for shorter in _HALF_LIVES:
            tried = replay(in_order, shorter)
            if tried.error < _CLEAR_GAIN * best.error:
                half_life = shorter
                best = tried
        random = np.random.default_rng(0)
        shuffled = np.mean([replay(random.permutation(rows), half_life).error for _ in range(_SHUFFLES)])
        return cls(starts, length, best.actual, best.forecast, half_life, best.error, float(shuffled))


def shared_errors(backtest: Backtest | None, count: int, random: np.random.Generator) -> Floats:
    """Draws of the error, in logs, that all items of a period share. Its scale is itself uncertain.

    The prior of that scale is 0 half of the time, and otherwise exponential. A backtest gives its likelihood.
    """
    exponential = -_USUAL_SPREAD * np.log(midpoints(_GRID))
    spreads = np.r_[np.zeros(_GRID), exponential]
    weights = np.ones(len(spreads))
    if backtest:
        variances = backtest.shuffled_error + spreads**2 + 1e-12
        likelihood = -len(backtest.starts) / 2 * (np.log(variances) + backtest.error / variances)
        weights = np.exp(likelihood - likelihood.max())
    return random.choice(spreads, count, p=weights / weights.sum()) * random.standard_t(_FREEDOM, count)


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
    spent: float  # the part of `effort` that the items have had
    informed: Bools = field(repr=False)  # the items that have begun or have no size, so that no model's estimate holds
    left: Remaining = field(repr=False)  # of those items

    @property
    def remaining(self) -> float:
        return self.effort - self.spent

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
        """From `held_out` estimates as `cross_predict` lays them out. `order` sorts the rows by date."""
        rows = np.arange(len(actual)) if order is None else order
        rows = rows[np.isfinite(held_out[:, rows]).any(axis=0)]
        median = np.exp(np.nanmean(np.log(held_out[:, rows]), axis=0))
        return cls(actual[rows], median, rows, Residuals.of(actual, held_out))

    def total(
        self,
        median: Floats,
        level: float = 0.8,
        spread: Floats | None = None,
        spent: Floats | None = None,
        peers: Sequence[Peers] = (),
        prompt: float = 0.0,
        draws: int | None = None,
    ) -> Total:
        """Forecast the sum of new items with these estimates.

        `spread` is that of uncertain sizes, as for an interval. `spent` is the effort that each item has had,
        `peers` stand for the items that have no size, and `prompt` is the team's `promptness`.
        """
        check_level(level)
        draws = draws or DRAWS
        spent = np.zeros(len(median)) if spent is None else spent
        past = self._scaled(self.median)
        backtest = None
        if len(median) > 1 and self._is_series:
            backtest = Backtest.run(self.actual, past, len(median))
        age = np.arange(len(past))[::-1]
        weights = 0.5 ** (age / (backtest.half_life if backtest else np.inf))
        means = self._scaled(median) * (weights @ self.actual) / (weights @ past)
        # One huge project that was overestimated must not put every mean below its median.
        means = np.maximum(means, median * min(float(np.median(self.actual / self.median)), 1.0))

        informed = spent > 0
        for group in peers:
            informed[group.items] = True
        outcomes = self._outcomes(informed, median, means, spread, peers)
        left = Remaining.of(outcomes, spent[informed], prompt)
        # Short items finish first, so the finished ones make work look cheap. All that has begun is a fair sample.
        has_begun = spent[informed] > 0
        finished = weights @ self.actual
        foreseen = outcomes[has_begun].mean(axis=1).sum()
        means = means * (finished + spent.sum() + left.expected[has_begun].sum()) / (finished + foreseen)

        expected = means.copy()
        if spread is not None:
            expected *= _mean_size_error(spread)
        expected[informed] = spent[informed] + left.expected
        if len(median) == 1 and not informed.any():  # its own interval holds all three errors, as they were measured
            totals = self.residuals.quantiles(median[0], draws, spread)
        else:
            random = np.random.default_rng(0)  # the same items always get the same forecast
            own = self._own_errors(median, draws, random)
            shared = self._fit_errors(median, means, weights, _peers_variance(peers, expected), draws, random)
            shared += shared_errors(backtest, draws, random)
            if spread is not None:
                own *= _size_errors(spread, own.shape, random)
            to_come = own @ np.where(informed, 0.0, means) + left.simulate(len(own), random)
            totals = np.sort(
                spent.sum() + np.resize(to_come, draws) * np.exp(shared.clip(-_WIDEST_ERROR, _WIDEST_ERROR))
            )
        chances = [(1 - level) / 2, (1 + level) / 2, 0.5, 0.8, 0.9]
        low, high, p50, p80, p90 = np.quantile(totals, chances, method="hazen").tolist()
        return Total(
            effort=float(expected.sum()),
            low=low,
            high=high,
            p50=p50,
            p80=p80,
            p90=p90,
            level=level,
            expected=expected,
            draws=totals,
            backtest=backtest,
            spent=float(spent.sum()),
            informed=informed,
            left=left,
        )

    def _outcomes(
        self, informed: Bools, median: Floats, means: Floats, spread: Floats | None, peers: Sequence[Peers]
    ) -> Floats:
        """For each item that has begun or has no size, a sorted row of equally likely whole efforts."""
        random = np.random.default_rng(0)
        count = self._neighbours
        step = max(len(self.median) // _NEIGHBOURHOODS, 1)
        rounded = self._first_neighbour(median[informed], random) // step * step
        firsts, which = np.unique(rounded, return_inverse=True)
        errors = np.array([as_outcomes(self._ratios[first : first + count]) for first in firsts]).reshape(-1, OUTCOMES)
        outcomes = (errors / errors.mean(axis=1, keepdims=True))[which] * means[informed, None]
        if spread is not None:
            size_errors = _size_errors(spread[informed], (OUTCOMES, len(outcomes)), random)
            outcomes = np.sort(outcomes * size_errors.T)
        places = np.cumsum(informed) - 1
        for group in peers:
            outcomes[places[group.items]] = as_outcomes(group.efforts)
        return outcomes

    def _own_errors(self, median: Floats, draws: int, random: np.random.Generator) -> Floats:
        """Draws of each item's own error, from past projects with a similar estimate.

        Each item has a column of factors, whose mean is 1.
        """
        first = self._first_neighbour(median, random)
        count = int(np.clip(_MOST_CELLS // len(median), _FEWEST_DRAWS, draws))
        drawn = first + random.integers(self._neighbours, size=(count, len(median)))
        return self._ratios[drawn] / self._moving(self._ratios)[first]

    def _fit_errors(
        self, median: Floats, means: Floats, weights: Floats, of_peers: float, draws: int, random: np.random.Generator
    ) -> Floats:
        """Draws of the calibration's error, in logs."""
        past = self._scaled(self.median)
        scatter = self._moving(self._ratios**2) / self._moving(self._ratios) ** 2 - 1
        scatter = scatter[self._first_neighbour(self.median, random)]
        of_ratio = _ratio_variance(weights * self.actual, weights * past, scatter.clip(0))
        outside = np.abs(np.log(median / median.clip(self.median.min(), self.median.max())))
        variance = of_ratio + of_peers + (_EXTRAPOLATION_SPREAD * np.average(outside, weights=means)) ** 2
        return np.sqrt(variance) * random.standard_t(max(len(past) - 1, 2), draws)

    @cached_property
    def _ratios(self) -> Floats:
        """The past ratios of actual to expected effort, from the least estimate to the greatest."""
        return (self.actual / self._scaled(self.median))[np.argsort(self.median, kind="stable")]

    @property
    def _neighbours(self) -> int:
        """How many past projects count as having a similar estimate."""
        return min(max(int(_NEIGHBOUR_SHARE * len(self.median)), _FEWEST_NEIGHBOURS), len(self.median))

    def _moving(self, values: Floats) -> Floats:
        """The mean of each run of neighbours."""
        return np.convolve(values, np.full(self._neighbours, 1 / self._neighbours), "valid")

    def _first_neighbour(self, median: Floats, random: np.random.Generator) -> Ints:
        """Where each estimate's run of neighbours begins, among the sorted past estimates. Ties fall at random."""
        count = self._neighbours
        ordered = np.sort(self.median)
        low = np.searchsorted(ordered, median, "left")
        high = np.searchsorted(ordered, median, "right")
        return (random.integers(low, high + 1) - count // 2).clip(0, len(self.median) - count)

    def _scaled(self, median: Floats) -> Floats:
        """The mean effort that goes with each median, up to a common factor.

        Small projects often scatter more than large ones, which raises their mean.
        """
        return median * np.exp(self._slope * self._centred(median))

    def _centred(self, median: Floats) -> Floats:
        """The logs of estimates, held within the past ones' range and centred on those."""
        logs = np.log(self.median)
        return np.log(median).clip(logs.min(), logs.max()) - np.average(logs, weights=self.median)

    @cached_property
    def _slope(self) -> float:
        """The power of the estimate by which its mean exceeds it.

        It is one Newton step of a quasi-Poisson regression of effort on the log of the estimate, shrunk toward 0.
        """
        x = self._centred(self.median)
        mean = self.median * self.actual.sum() / self.median.sum()
        score = x @ (self.actual - mean)
        information = mean @ x**2
        noise = np.sum((mean * x) ** 2) * np.mean((self.actual / mean - 1) ** 2)
        if not noise:
            return 0.0
        return float(score * information / (information**2 + noise / _SLOPE_SPREAD**2))

    @property
    def _is_series(self) -> bool:
        """Whether the rows can be taken as a time series: there are enough, and they were not sorted by amount."""
        if len(self.actual) < FEWEST_ROWS:
            return False
        return not (_looks_sorted(self.actual) or _looks_sorted(self.median))


def _looks_sorted(values: Floats) -> bool:
    if np.ptp(values) == 0:
        return True
    ranks = np.searchsorted(np.sort(values), values)
    return abs(np.corrcoef(np.arange(len(values)), ranks)[0, 1]) > _SORTED


def _ratio_variance(actual: Floats, expected: Floats, scatter: Floats) -> float:
    """The variance of the log of a ratio of sums.

    It comes from the usual scatter, or from the jackknife where a few projects decide the ratio.
    """
    usual = np.log1p(expected**2 @ scatter / expected.sum() ** 2)
    without_each = np.log((actual.sum() - actual) / (expected.sum() - expected))
    return float(max(usual, (len(actual) - 1) * without_each.var()))


def _peers_variance(peers: Sequence[Peers], expected: Floats) -> float:
    """What the error of each group's mean adds to the variance of the total's log."""
    variance = 0.0
    for group in peers:
        share = expected[group.items].sum() / expected.sum()
        variance += share**2 * np.log1p(group.efforts.var() / group.efforts.mean() ** 2 / len(group.efforts))
    return float(variance)


def _size_errors(spread: Floats, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    """Draws of the error that uncertain sizes cause: two-piece lognormal factors, whose median is 1."""
    z = random.normal(0, np.sqrt(1 - _SIZE_CORRELATION), shape)
    z += random.normal(0, np.sqrt(_SIZE_CORRELATION), (shape[0], 1))
    return np.exp(z * np.where(z < 0, spread[:, 0], spread[:, 1]))


def _mean_size_error(spread: Floats) -> Floats:
    """The mean of `_size_errors` for each item."""
    from scipy.special import ndtr

    return (np.exp(spread**2 / 2) * ndtr(spread * [-1, 1])).sum(axis=1)


class PastDay(NamedTuple):
    """The total of some items, as it turned out and as it would have been forecast on one day."""

    day: np.datetime64
    actual: float
    forecast: float
    low: float
    high: float


def replay(record: TrackRecord, started: Days, closed: Days, begun: int, waiting: int, level: float) -> list[PastDay]:
    """Forecast, on each of some days, `begun` of the items that were open and the next `waiting` to start.

    The dates are those of the record's items. A forecast knows only the items that were closed before its day. An
    export has no daily log, so an open item is taken to have had its effort evenly from its start to its closing.
    """
    random = np.random.default_rng(0)
    known = np.sort(closed[~np.isnat(closed)])
    if len(known) <= FEWEST_ROWS:
        return []
    days = []
    places = np.linspace(FEWEST_ROWS, len(known) - 1, _DAYS, endpoint=False).astype(int)
    for day in np.unique(known[places]):
        history = closed < day
        under_way = random.permutation(np.flatnonzero((started < day) & (closed >= day)))[:begun]
        upcoming = np.flatnonzero(started >= day)[:waiting]
        if history.sum() < FEWEST_ROWS // 2 or not len(under_way) or 2 * len(upcoming) < waiting:
            continue
        share = (day - started[under_way]) / (closed[under_way] - started[under_way] + np.timedelta64(1, "D"))
        spent: Floats = np.r_[share * record.actual[under_way], np.zeros(len(upcoming))]
        items = np.r_[under_way, upcoming]
        then = TrackRecord.of(record.actual[history], record.median[None, history])
        prompt = promptness(started[history], closed[history], then.actual)
        total = then.total(record.median[items], level, spent=spent, prompt=prompt, draws=_REPLAY_DRAWS)
        days.append(PastDay(day, float(record.actual[items].sum()), total.effort, total.low, total.high))
    return days if len(days) >= _FEWEST_DAYS else []
