"""Evenly spaced values, as `step=` gives them."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats

_LARGEST_DENOMINATOR = 10**12
_ROUNDING = 1e-6  # of a step: a number this near to a value of the grid stands for it


class Grid(NamedTuple):
    """Value k is (first + k stride) / denominator. Whole numerators make three steps of 0.05 exactly 0.15."""

    first: float
    stride: float
    denominator: float
    last: float  # the highest k

    @classmethod
    def of(cls, low: float, high: float, step: float) -> "Grid":
        """The values from `low` in steps, as far as they stay within `high`."""
        fractions = [Fraction(number).limit_denominator(_LARGEST_DENOMINATOR) for number in (low, step)]
        denominator = math.lcm(*(each.denominator for each in fractions))
        first, stride = (each * denominator for each in fractions)
        last = float(math.floor((high - low) / step + _ROUNDING))
        is_exact = list(map(float, fractions)) == [low, step] and max(abs(first) + last * stride, denominator) < 2**53
        if is_exact:
            return cls(float(first), float(stride), float(denominator), last)
        return cls(low, step, 1.0, last)

    @property
    def step(self) -> float:
        return self.stride / self.denominator

    @property
    def ends(self) -> tuple[float, float]:
        return self.first / self.denominator, (self.first + self.last * self.stride) / self.denominator

    @property
    def is_whole(self) -> bool:
        return self.ends[0].is_integer() and self.step.is_integer()

    def values(self, indices: Floats) -> Floats:
        return (self.first + indices * self.stride) / self.denominator

    def indices(self, numbers: Floats) -> Floats:
        """Of the nearest values."""
        return np.rint((numbers - self.ends[0]) / self.step)

    def snapped(self, numbers: Floats) -> Floats:
        """The same numbers, but exactly on the grid where only rounding kept them off it."""
        nearest = self.values(self.indices(numbers))
        return np.where(np.abs(nearest - numbers) <= _ROUNDING * self.step, nearest, numbers)
