"""Counting the points of a discrete space, and finding the point that has a number."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.spaces.variables import KEY, MEMBER, REAL

if TYPE_CHECKING:
    from metaopt.core.spaces.space import Space

_MOST = 2**53
_ALWAYS = (-1, -1)  # the condition of a variable that is in no option


class Numbering:
    """A point's number has a digit for each active variable. That of a nested choice counts its options' points."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.stops = {start: stop for start, stop, *_ in (*space.permutations, *space.subsets, *space.simplices)}
        self.conditions = {j: (parent, option) for j, parent, option in space.conditions.tolist()}
        self.parents = {parent for parent, _ in self.conditions.values()}

    def size(self, condition: tuple[int, int] = _ALWAYS) -> float:
        """How many points the variables with a condition have together; inf past 2^53."""
        size = 1.0
        for start, stop in self._variables(condition):
            size *= self._radix(start, stop)
            if size >= _MOST:
                return math.inf
        return size

    def points(self, numbers: Ints, condition: tuple[int, int] = _ALWAYS) -> Floats:
        """The rows with these numbers. The coordinates of all other variables are NaN."""
        rows = np.full((len(numbers), self.space.dim), np.nan)
        for start, stop in self._variables(condition):
            numbers, digits = np.divmod(numbers, int(self._radix(start, stop)))
            if start not in self.parents:
                rows[:, start:stop] = self._values(digits, start, stop)
                continue
            for option, size in enumerate(map(int, self._option_sizes(start))):
                chosen = (digits >= 0) & (digits < size)
                rows[chosen] = np.fmax(rows[chosen], self.points(digits[chosen], (start, option)))
                rows[chosen, start] = option
                digits = digits - size
        return rows

    def _variables(self, condition: tuple[int, int]) -> Iterator[tuple[int, int]]:
        start = 0
        while start < self.space.dim:
            stop = self.stops.get(start, start + 1)
            if self.conditions.get(start, _ALWAYS) == condition:
                yield start, stop
            start = stop

    def _option_sizes(self, parent: int) -> list[float]:
        return [self.size((parent, option)) for option in range(int(self.space.levels[parent]))]

    def _radix(self, start: int, stop: int) -> float:
        if start in self.parents:
            return sum(self._option_sizes(start))
        if start not in self.stops:
            return float(self.space.levels[start])
        count = stop - start
        if self.space.kind[start] == KEY:
            return float(math.factorial(min(count, 19)))  # 19! is past the most that is counted
        if self.space.kind[start] == MEMBER:
            items = int(self.space.levels[start])
            return float(min(math.comb(items, min(count, items - count, 64)), _MOST))
        return float(count)  # weights, of which one is 1

    def _values(self, digits: Ints, start: int, stop: int) -> Floats:
        space = self.space
        if start in space.grids:
            return space.grids[start].values(digits[:, None].astype(float))
        if start not in self.stops:
            return space.lower[start] + digits[:, None]
        if space.kind[start] == REAL:
            return (digits[:, None] == np.arange(stop - start)).astype(float)
        if space.kind[start] == KEY:
            return _permutations(digits, stop - start)
        return _subsets(digits, int(space.levels[start]), stop - start)


def _permutations(numbers: Ints, count: int) -> Floats:
    """From Lehmer's code."""
    radices = np.arange(count, 0, -1)
    items = numbers[:, None] // (radices.cumprod() // radices) % radices
    for j in range(count - 2, -1, -1):
        items[:, j + 1 :] += items[:, j + 1 :] >= items[:, j : j + 1]
    return items.astype(float)


def _subsets(numbers: Ints, items: int, count: int) -> Floats:
    """From the combinatorial number system, in which members c1 < c2 < ... have the number C(c1, 1) + C(c2, 2) + ..."""
    members = np.empty((len(numbers), count))
    for place in range(count, 0, -1):
        lowest = place - 1
        below = np.array([math.comb(item, place) for item in range(lowest, items - count + place)])
        found = below.searchsorted(numbers, side="right") - 1
        members[:, lowest] = lowest + found
        numbers = numbers - below[found]
    return members
