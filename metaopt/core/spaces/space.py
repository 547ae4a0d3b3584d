"""A space: the bounds, kind and scale of each coordinate, and the form in which the user sees a point."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.compiler.operations import vrange
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.elementary import asinh, log
from metaopt.core.jit import kernel
from metaopt.core.spaces.forms import Form
from metaopt.core.spaces.variables import CHOICE, INTEGER, REAL, Choice
from metaopt.errors import InputError

# ASINH is linear near 0 and logarithmic far from it.
LINEAR, LOG, ASINH = range(3)

_NEAR_A_BOUND = 1e-6


@dataclass(frozen=True, eq=False)
class Space:
    """Algorithms search the unit cube, and the space says what a row of it stands for.

    A number lies at its share of the way between its bounds, on its scale. Whole numbers and choices divide the unit
    interval into bins. A permutation has a random key for each item, and is the items in the order of their keys.
    """

    lower: Floats
    upper: Floats
    kind: Ints
    scale: Ints
    permutations: Ints  # a row for each: its first coordinate, and the one after its last
    form: Form = field(default_factory=Form)
    given_names: tuple[str, ...] | None = None
    bins: Mapping[int, Ints] = field(default_factory=dict)  # of a choice's coordinate: the option in each bin
    hints: tuple[str, ...] = ()  # what a run warns of

    @cached_property
    def dim(self) -> int:
        return len(self.lower)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the coordinates."""
        return self.given_names or tuple(f"x{j}" for j in range(self.dim))

    @cached_property
    def integer(self) -> Bools:
        """The whole numbers and the bits."""
        return self.kind == INTEGER

    @cached_property
    def choice(self) -> Bools:
        return self.kind == CHOICE

    @cached_property
    def binned(self) -> Bools:
        return self.integer | self.choice

    @cached_property
    def continuous(self) -> Bools:
        """The reals that are not fixed. Only along these is there a slope."""
        return (self.kind == REAL) & (self.lower < self.upper)

    @cached_property
    def is_box(self) -> bool:
        """Whether all its coordinates are reals on a linear scale."""
        return not (np.count_nonzero(self.scale) or np.count_nonzero(self.kind != REAL))

    @cached_property
    def discrete(self) -> bool:
        """Whether its points can be counted."""
        return not np.count_nonzero(self.continuous)

    @cached_property
    def edges(self) -> Floats:
        """What 0 and 1 map to, on each scale. Half a step past a whole number's bounds, so its bins are equal."""
        if self.is_box:
            return np.array([self.lower, self.upper])
        return self._scaled(np.array([self.lower - 0.5 * self.binned, self.upper + 0.5 * self.binned]))

    @cached_property
    def steps(self) -> Floats:
        """The share of the unit interval that each value takes: 0 for a real or a key, 1 if it is fixed."""
        steps = (self.lower == self.upper).astype(float)
        steps[self.binned] = 1 / (self.upper[self.binned] - self.lower[self.binned] + 1)
        return steps

    @cached_property
    def has_steps(self) -> bool:
        """Whether some coordinate is a whole number or a choice, or is fixed."""
        return bool(self.steps.any())

    @cached_property
    def free(self) -> Bools:
        """The coordinates that are searched: all that are not fixed, and at least one."""
        free = self.lower < self.upper
        if not np.count_nonzero(free):
            free[0] = True
        return free

    @cached_property
    def searched(self) -> Space:
        """All that an algorithm knows of the space: the coordinates that are not fixed."""
        free = self.free
        if self.is_box and np.count_nonzero(free) == self.dim:
            return Space(self.lower, self.upper, self.kind, self.scale, self.permutations)
        before = np.concatenate([[0], free.cumsum()])
        bins = {int(before[j]): options for j, options in self.bins.items() if free[j]}
        columns = self.lower[free], self.upper[free], self.kind[free], self.scale[free]
        return Space(*columns, before[self.permutations], bins=bins)

    @cached_property
    def radices(self) -> Floats:
        """Of a discrete space: how many values each coordinate can take, given those before it."""
        radices = self.upper - self.lower + 1
        for start, stop in self.permutations:
            radices[start:stop] = np.arange(stop - start, 0, -1)
        return radices

    @cached_property
    def size(self) -> float:
        """How many points it has; inf past 2^53."""
        return math.prod(self.radices.tolist()) if self.discrete and np.log2(self.radices).sum() < 53 else math.inf

    def numbered(self, numbers: Ints) -> Floats:
        """The points of a discrete space that have these numbers, from 0 to `size` - 1."""
        radices = self.radices.astype(np.int64)
        digits = numbers[:, None] // (radices.cumprod() // radices) % radices
        for start, stop in self.permutations:  # from Lehmer's code
            for j in range(stop - 2, start - 1, -1):
                digits[:, j + 1 : stop] += digits[:, j + 1 : stop] >= digits[:, j : j + 1]
        return self.lower + digits

    def shuffled(self, seed: int) -> Space:
        """With each choice's options dealt to its bins at random, so that the order of the list favours none."""
        if self.is_box or not self.choice.any():
            return self
        rng = np.random.default_rng(seed)
        return replace(self, bins={int(j): rng.permutation(int(self.upper[j]) + 1) for j in self.choice.nonzero()[0]})

    def to_unit(self, points: Any) -> Floats:
        """Where rows of numbers lie in the unit cube; 0.5 along a coordinate that is fixed."""
        points = np.array(points, float)
        for j, options in self.bins.items():
            points[..., j] = options.argsort()[points[..., j].astype(int)]
        low, high = self.edges
        half_width = high / 2 - low / 2  # the whole width may overflow
        offset = self._scaled(points) / 2 - low / 2
        shares = np.divide(offset, half_width, out=np.full(offset.shape, 0.5), where=half_width > 0)
        for start, stop in self.permutations:
            shares[..., start:stop] = (points[..., start:stop].argsort(kind="stable") + 0.5) / (stop - start)
        return shares

    def to_trial(self, points: Any) -> Floats:
        """The same in the cube of the searched coordinates, which is the one that algorithms see."""
        return self.to_unit(points)[..., self.free]

    def _scaled(self, points: Floats) -> Floats:
        if not self.scale.any():
            return points
        scaled = np.array(points, float, order="C")
        _put_on_scales(scaled.reshape(-1, self.dim), self.scale)
        return scaled

    def encode(self, given: Any, what: str) -> Floats:
        """A point or several, in the user's form, as rows of numbers. They are refused unless all lie in the space."""
        return self.checked(self.form.encode(given, what), what)

    def checked(self, points: Floats, what: str) -> Floats:
        """Rows of numbers, refused unless all lie in the space."""
        if points.ndim != 2 or points.shape[1] != self.dim or not len(points):
            raise InputError(f"{what} must have {self.dim} coordinates for each point, not shape {points.shape}")
        outside = ~((points >= self.lower) & (points <= self.upper))
        broken = (self.kind != REAL) & (points != np.rint(points))
        for wrong, rule in (outside, "lie within"), (broken, "be whole, within"):
            for row, j in np.argwhere(wrong)[:1]:
                bounds = f"({self.lower[j]:g}, {self.upper[j]:g})"
                raise InputError(f"{what} has {points[row, j]} for {self.label(j)}, which must {rule} {bounds}")
        for start, stop in self.permutations:
            if (np.sort(points[:, start:stop]) != np.arange(stop - start)).any():
                raise InputError(f"{what} repeats an item in the permutation that begins at {self.label(start)}")
        return points

    def cells(self, row: Floats) -> list[Any]:
        """A point as a file holds it: for each of `names` a float, an int or a choice's label."""
        cells: list[Any] = row.tolist()
        if np.isfinite(row).all():
            for j in self.kind.nonzero()[0].tolist():
                cells[j] = self.choices[j].labels[int(cells[j])] if j in self.choices else int(cells[j])
        return cells

    @cached_property
    def choices(self) -> dict[int, Choice]:
        """The variable of each coordinate that is a choice."""
        owners = [variable for variable in self.form.variables.values() for _ in range(variable.count)]
        return {j: variable for j, variable in enumerate(owners) if isinstance(variable, Choice)}

    def name(self, j: int) -> str:
        return self.given_names[j] if self.given_names else f"x{j}"

    def on_bound(self, point: Floats) -> list[int]:
        """The numbers of a point that lie on a bound, or so near that only a search's last digits keep them off it.

        A whole number with two values always does, and so is left out.
        """
        gaps = np.minimum(point / 2 - self.lower / 2, self.upper / 2 - point / 2)
        near = (gaps <= _NEAR_A_BOUND * np.maximum(np.abs(point), 1.0)).nonzero()[0]  # seldom any
        return [j for j in near.tolist() if self._is_on_bound(j, 2 * gaps[j], abs(point[j]))]

    def _is_on_bound(self, j: int, gap: float, size: float) -> bool:
        width = float(self.upper[j]) - float(self.lower[j])
        if self.kind[j] != REAL:
            return self.kind[j] == INTEGER and gap == 0 and width > 1
        scale = size if self.scale[j] == LOG else max(size, 1.0)
        return width > 0 and gap <= _NEAR_A_BOUND * min(scale, width)

    def in_words(self, row: Floats, most: int = 50) -> str:
        """A point, as a message shows it."""
        shown = list(map(str, self.cells(row)))
        if self.given_names:
            shown = [f"{name}={cell}" for name, cell in zip(self.given_names, shown, strict=True)]
        return f"({', '.join(shown[:most])}{', ...' if len(shown) > most else ''})"

    def label(self, j: int) -> str:
        """A coordinate, as a message names it."""
        return f"coordinate {j}" + (f" ({self.given_names[j]})" if self.given_names else "")


@kernel
def _put_on_scales(points: Floats, scale: Ints) -> None:
    for j in range(len(scale)):
        column = points[:, j]
        if scale[j] == LOG:
            for i in vrange(len(column)):
                column[i] = log(max(column[i], 5e-324))
        elif scale[j] == ASINH:
            for i in vrange(len(column)):
                column[i] = asinh(column[i])
