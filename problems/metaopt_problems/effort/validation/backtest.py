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
_SHUFFLES = 20


@dataclass(frozen=True, eq=False)
class Backtest:
    """The past in periods of equal length. The first period has none before it, and so has no forecast."""

    starts: Ints  # the first row of each period that was forecast
    length: int
    actual: Floats
    forecast: Floats
    half_life: float  # the age, in rows, at which a project counts half
    common_variance: float  # of log(actual / forecast), beyond what independent errors explain; it can be negative

    @classmethod
    def run(cls, actual: Floats, expected: Floats, items: int, seed: int) -> Self:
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
        random = np.random.default_rng(seed)
        independent = np.mean([replay(random.permutation(rows), half_life)[2] for _ in range(_SHUFFLES)])
        return cls(starts, length, spent, forecast, half_life, error - float(independent))
