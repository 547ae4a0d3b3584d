"""Forecasts of totals, replayed over the past: each period's total as the periods before it would have put it.

It shows how far back the past is a guide, and how much the errors of one period move together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metaopt.core.arrays import Floats, Ints

FEWEST_ROWS = 40

_FEWEST_PERIODS, _MOST_PERIODS = 5, 200
_HALF_LIVES = (np.inf, 2000.0, 500.0)  # in rows
_CLEAR_GAIN = 0.9  # a shorter memory must cut the squared error to this share
_SHUFFLES = 40
_FREEDOM = 3  # of the shared error's Student's t, since the next period can be unlike any so far
_USUAL_SPREAD, _GRID = 0.07, 500  # the prior of the shared error, and the points at which it is weighed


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
        """Both arrays are in time order. A period is as long as a backlog of `items`, if the past has room for that."""
        rows = len(actual)
        length = int(np.clip(items, -(-rows // _MOST_PERIODS), rows // _FEWEST_PERIODS))
        starts = np.arange(rows % length + length, rows, length)

        def replay(order: Ints, half_life: float) -> tuple[Floats, Floats, float]:
            spent, planned = (np.add.reduceat(each[order], np.r_[0, starts]) for each in (actual, expected))
            age = np.subtract.outer(np.arange(len(starts)), np.arange(len(starts) + 1))
            memory = np.where(age >= 0, 0.5 ** (np.abs(age) * length / half_life), 0.0)
            forecast = planned[1:] * (memory @ spent) / (memory @ planned)
            # The earliest forecasts rest on far less than the next one will, so they count for less.
            return spent[1:], forecast, float(np.average(np.log(spent[1:] / forecast) ** 2, weights=starts))

        in_order, half_life = np.arange(rows), np.inf
        for shorter in _HALF_LIVES[1:]:
            if replay(in_order, shorter)[2] < _CLEAR_GAIN * replay(in_order, half_life)[2]:
                half_life = shorter
        spent, forecast, error = replay(in_order, half_life)
        random = np.random.default_rng(0)
        shuffled = np.mean([replay(random.permutation(rows), half_life)[2] for _ in range(_SHUFFLES)])
        return cls(starts, length, spent, forecast, half_life, error, float(shuffled))


def shared_errors(backtest: Backtest | None, count: int, random: np.random.Generator) -> Floats:
    """Draws of the error, in logs, that all items of a period share. Its scale is itself uncertain.

    Beforehand it is as likely as not that there is none, and otherwise it is exponential. A backtest weighs these.
    """
    spreads = np.r_[np.zeros(_GRID), -_USUAL_SPREAD * np.log((np.arange(_GRID) + 0.5) / _GRID)]
    weights = np.ones(len(spreads))
    if backtest:
        variances = backtest.shuffled_error + spreads**2 + 1e-12
        likelihood = -len(backtest.starts) / 2 * (np.log(variances) + backtest.error / variances)
        weights = np.exp(likelihood - likelihood.max())
    return random.choice(spreads, count, p=weights / weights.sum()) * random.standard_t(_FREEDOM, count)
