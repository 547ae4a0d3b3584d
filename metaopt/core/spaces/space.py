"""A space: the bounds, kind and scale of each coordinate, and the form in which the user sees a point."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metaopt.compiler.operations import vrange
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.elementary import asinh, log
from metaopt.core.jit import kernel
from metaopt.core.spaces.counting import Numbering
from metaopt.core.spaces.forms import Form
from metaopt.core.spaces.variables import CHOICE, INTEGER, MEMBER, REAL, Choice, Grid, Variable
from metaopt.errors import InputError

# ASINH is linear near an origin and logarithmic far from it. NORMALISED shares are divided by their sum.
LINEAR, LOG, ASINH, NORMALISED = range(4)

_NEAR_A_BOUND = 1e-6
_ROUNDING = 1e-8  # of a bound, by which a spreadsheet may have moved a number that lay on it
_OVERSHOOT = 0.05  # of a range, or on a log scale of its bound, by which a point that somebody has set may miss it
_SUM_TOLERANCE = 1e-6  # of weights that a user gives
_NO_PAIRS = np.zeros((0, 2), np.int64)
_NO_TRIPLES = np.zeros((0, 3), np.int64)
_NO_NUMBERS = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Space:
    """Algorithms search the unit cube, and the space says what a row of it stands for.

    A number lies at its share of the way between its bounds, on its scale. Whole numbers and choices divide the unit
    interval into bins. A permutation has a random key for each item, and is the items in the order of their keys.
    A subset has a coordinate for each member, with a bin for each item. Weights are shares, divided by their sum.
    A variable inside an option that is not chosen is inactive, and has its resting value whatever its share is.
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
    subsets: Ints = field(default_factory=lambda: _NO_PAIRS)  # like `permutations`
    simplices: Ints = field(default_factory=lambda: _NO_TRIPLES)  # the same for weights, and how many may be above 0
    grids: Mapping[int, Grid] = field(default_factory=dict)  # of the coordinates that have a step
    conditions: Ints = field(default_factory=lambda: _NO_TRIPLES)  # rows of a coordinate, its choice and its option
    resting: Floats = field(default_factory=lambda: _NO_NUMBERS)  # for each of those, its value while it is inactive
    given_domains: Ints | None = None  # `domains`, where the variables are not at hand
    # `anchored` sets the rest from a run's x0.
    origin: Floats | None = None  # on the ASINH scale, t stands for origin + unit sinh(t); by default they are 0 and 1
    unit: Floats | None = None
    start: Floats | None = None  # x0 in the cube of the searched coordinates, if some lack a bound
    start_spans: Floats | None = None  # the share of each unit interval that is at the scale of x0
    open_spans: Floats | None = None  # the same if some coordinates lack a bound, with 1 for the others

    @cached_property
    def dim(self) -> int:
        return len(self.lower)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coordinate."""
        return self.given_names or tuple(f"x{j}" for j in range(self.dim))

    @cached_property
    def integer(self) -> Bools:
        """The whole numbers, the bits, the ordered choices and the numbers with a step."""
        return self.kind == INTEGER

    @cached_property
    def choice(self) -> Bools:
        return self.kind == CHOICE

    @cached_property
    def binned(self) -> Bools:
        return self.integer | self.choice | (self.kind == MEMBER)

    @cached_property
    def stepped(self) -> Bools:
        stepped = np.zeros(self.dim, bool)
        stepped[list(self.grids)] = True
        return stepped

    @cached_property
    def levels(self) -> Floats:
        """How many values each binned coordinate takes; 1 for the others."""
        levels = np.ones(self.dim)
        levels[self.binned] = self.upper[self.binned] - self.lower[self.binned] + 1
        levels[list(self.grids)] = [grid.last + 1 for grid in self.grids.values()]
        return levels

    @cached_property
    def domains(self) -> Ints:
        """A number that choices with the same options share, as do whole numbers with the same range; else -1."""
        if self.given_domains is not None:
            return self.given_domains
        domains = np.full(self.dim, -1, np.int64)
        first_with: dict[object, int] = {}
        for j in np.flatnonzero(self.choice).tolist():
            domains[j] = first_with.setdefault(frozenset(self.choices[j].labels), j)
        for j in np.flatnonzero(self.integer & (self.scale == LINEAR)).tolist():
            domains[j] = first_with.setdefault((self.lower[j], self.upper[j], self.levels[j]), j)
        return domains

    @cached_property
    def has_sparse_weights(self) -> bool:
        """Whether some weights have a limit on how many are above 0."""
        return any(most < stop - start for start, stop, most in self.simplices)

    @cached_property
    def continuous(self) -> Bools:
        """The reals that are not fixed. Only along these is there a slope."""
        continuous = (self.kind == REAL) & (self.lower < self.upper)
        for start, stop, most in self.simplices:
            continuous[start:stop] = most > 1
        return continuous

    @cached_property
    def is_box(self) -> bool:
        """Whether all its coordinates are reals on a linear scale."""
        return not (np.count_nonzero(self.scale) or np.count_nonzero(self.kind != REAL) or len(self.simplices))

    @cached_property
    def discrete(self) -> bool:
        """Whether its points can be counted."""
        return not np.count_nonzero(self.continuous)

    @property
    def has_repeats(self) -> bool:
        """Whether many rows of the unit cube stand for one point, so that a run should remember its points."""
        return self.discrete or len(self.conditions) > 0 or self.has_sparse_weights

    @cached_property
    def edges(self) -> Floats:
        """What 0 and 1 map to, on each scale. Half a step past a whole number's bounds, so its bins are equal."""
        if self.is_box:
            return np.array([self.lower, self.upper])
        margins = 0.5 * self.binned
        margins[list(self.grids)] = [grid.step / 2 for grid in self.grids.values()]
        return self._scaled(np.array([self.lower - margins, self.upper + margins]))

    @cached_property
    def steps(self) -> Floats:
        """The share of the unit interval that each value takes: 0 for a real or a key, 1 if it is fixed."""
        steps = (self.lower == self.upper).astype(float)
        steps[self.binned] = 1 / self.levels[self.binned]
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
        """All that an algorithm knows of the space: the coordinates that are not fixed. Steps are counted."""
        free = self.free
        if self.is_box and np.count_nonzero(free) == self.dim:
            return Space(self.lower, self.upper, self.kind, self.scale, self.permutations, start_spans=self.start_spans)
        before = np.concatenate([[0], free.cumsum()])
        bins = {int(before[j]): options for j, options in self.bins.items() if free[j]}
        counted = self.stepped & (self.lower < self.upper)
        conditions = self.conditions[free[self.conditions[:, 0]]]
        return Space(
            lower=np.where(counted, 0.0, self.lower)[free],
            upper=np.where(counted, self.levels - 1, self.upper)[free],
            kind=self.kind[free],
            scale=np.where(self.scale == NORMALISED, LINEAR, self.scale)[free],
            permutations=before[self.permutations],
            bins=bins,
            subsets=before[self.subsets],
            simplices=np.column_stack([before[self.simplices[:, :2]], self.simplices[:, 2]]),
            conditions=np.column_stack([before[conditions[:, :2]], conditions[:, 2]]),
            given_domains=self.domains[free],
            origin=_part(self.origin, free),
            unit=_part(self.unit, free),
            start=self.start,
            start_spans=_part(self.start_spans, free),
            open_spans=_part(self.open_spans, free),
        )

    @property
    def is_open(self) -> bool:
        """Whether some coordinate lacks a bound."""
        return self.open_spans is not None

    @cached_property
    def reach(self) -> Floats:
        """The share of each unit interval that stands in for the box: 1 between bounds, and else the scale of x0."""
        return np.ones(self.dim) if self.open_spans is None else self.open_spans

    @cached_property
    def nearest_zero(self) -> Floats:
        """The row of the unit cube whose point is nearest to 0."""
        return self.to_unit(np.clip(0.0, self.lower, self.upper))

    def within_reach(self, shares: Floats, centre: Floats) -> Floats:
        """The rows of the unit cube for shares of the box. Where a bound is missing, that box lies around `centre`."""
        if self.open_spans is None:
            return shares
        corner = (centre - self.open_spans / 2).clip(0.0, 1 - self.open_spans)
        return corner + self.open_spans * shares

    @cached_property
    def size(self) -> float:
        """How many points it has; inf past 2^53."""
        return Numbering(self).size() if self.discrete else math.inf

    def numbered(self, numbers: Ints) -> Floats:
        """The points of a discrete space that have these numbers, from 0 to `size` - 1."""
        points = Numbering(self).points(numbers)
        self._put_to_rest(points)
        return points

    def shuffled(self, seed: int) -> Space:
        """Return a copy with each choice's options dealt to its bins at random, so that their order favours none.

        Choices with the same options get the same deal, so that an exchange of their shares exchanges their options.
        """
        if self.is_box or not self.choice.any():
            return self
        rng = np.random.default_rng(seed)
        bins: dict[int, Ints] = {}
        for j in np.flatnonzero(self.choice).tolist():
            labels = self.choices[j].labels
            first = int(self.domains[j])
            if first == j:
                bins[j] = rng.permutation(len(labels))
            else:
                option_of = {label: option for option, label in enumerate(labels)}
                bins[j] = np.array([option_of[label] for label in self.choices[first].labels])[bins[first]]
        return replace(self, bins=bins)

    def to_unit(self, points: ArrayLike) -> Floats:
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
        for start, stop, _ in self.simplices:  # in the middle, the largest weight is free to rise or fall
            largest = shares[..., start:stop].max(axis=-1, keepdims=True)
            shares[..., start:stop] /= np.where(largest > 0, 2 * largest, 1.0)  # some algorithms ask for the origin
        return shares

    def to_trial(self, points: ArrayLike) -> Floats:
        """Where rows of numbers lie in the cube of the searched coordinates, which is the one that algorithms see."""
        return self.to_unit(points)[..., self.free]

    def _scaled(self, points: Floats) -> Floats:
        if not self.scale.any():
            return points
        scaled = np.array(points, float, order="C")
        if self.origin is not None and self.unit is not None:
            scaled = (scaled - self.origin) / self.unit
        _put_on_scales(scaled.reshape(-1, self.dim), self.scale)
        return scaled

    def encode(self, given: object, what: str) -> Floats:
        """A point or several, in the user's form, as rows of numbers. They are refused unless all lie in the space."""
        return self.checked(self.form.encode(given, what), what)

    def onto_bounds(self, points: Floats, was_set: Bools | bool) -> None:
        """Move reals that lie just past a bound onto it, in place. A row that somebody `was_set` may be further out."""
        for row, j in np.argwhere(((points < self.lower) | (points > self.upper)) & (self.kind == REAL)).tolist():
            bound = min(max(points[row, j], self.lower[j]), self.upper[j])
            slack = _ROUNDING * abs(bound)
            if was_set if isinstance(was_set, bool) else was_set[row]:
                slack += _OVERSHOOT * (abs(bound) if self.scale[j] else self.upper[j] - self.lower[j])
            if abs(points[row, j] - bound) <= slack:
                points[row, j] = bound

    def checked(self, points: Floats, what: str) -> Floats:
        """Rows of numbers, refused unless all lie in the space. Inactive variables are put to rest, in place."""
        if points.ndim != 2 or points.shape[1] != self.dim or not len(points):
            raise InputError(f"{what} must have {self.dim} coordinates for each point, not shape {points.shape}")
        self._put_to_rest(points)
        for j, grid in self.grids.items():
            points[:, j] = grid.snapped(points[:, j])
            for number in points[grid.values(grid.indices(points[:, j])) != points[:, j], j][:1]:
                steps = f"goes from {self.lower[j]:g} in steps of {grid.step:g}"
                raise InputError(f"{what} has {number} for {self.label(j)}, which {steps}")
        outside = ~((points >= self.lower) & (points <= self.upper) & np.isfinite(points))
        broken = (self.kind != REAL) & ~self.stepped & (points != np.rint(points))
        for wrong, rule in (outside, "lie within"), (broken, "be whole, within"):
            for row, j in np.argwhere(wrong)[:1]:
                bounds = f"({self.lower[j]:g}, {self.upper[j]:g})"
                raise InputError(f"{what} has {points[row, j]} for {self.label(j)}, which must {rule} {bounds}")
        for start, stop in self.permutations:
            if (np.sort(points[:, start:stop]) != np.arange(stop - start)).any():
                raise InputError(f"{what} repeats an item in the permutation that begins at {self.label(start)}")
        for start, stop in self.subsets:
            points[:, start:stop].sort()
            if not np.diff(points[:, start:stop]).all():
                raise InputError(f"{what} repeats an item in the subset that begins at {self.label(start)}")
        for start, stop, most in self.simplices:
            self._check_weights(points[:, start:stop], most, f"in {what}, the weights from {self.label(start)} on")
        return points

    @staticmethod
    def _check_weights(weights: Floats, most: int, what: str) -> None:
        sums = weights.sum(axis=1)
        for total in sums[np.abs(sums - 1) > _SUM_TOLERANCE][:1]:
            raise InputError(f"{what} have a sum of {total:.9g}, and not 1")
        if (held := np.count_nonzero(weights, axis=1).max()) > most:
            raise InputError(f"{what} have {held} above 0, and at most {most} may be")

    def active(self, points: Floats) -> Bools:
        """For each number of some rows, whether its variable is in no option or in a chosen one."""
        active = np.ones(points.shape, bool)
        for j, parent, option in self.conditions.tolist():
            active[..., j] = active[..., parent] & (points[..., parent] == option)
        return active

    def _put_to_rest(self, points: Floats) -> None:
        if len(self.conditions):
            inner = self.conditions[:, 0]
            points[:, inner] = np.where(self.active(points)[:, inner], points[:, inner], self.resting)

    def cells(self, row: Floats) -> list[Any]:
        """A point as a file holds it: for each of `names` a float, an int, a choice's label, or None if inactive."""
        cells: list[Any] = row.tolist()
        if not np.isfinite(row).all():
            return cells
        for j in self._whole_coordinates:
            cells[j] = int(cells[j])
        for j, choice in self.choices.items():
            cells[j] = choice.labels[cells[j]]
        if len(self.conditions):
            for j in np.flatnonzero(~self.active(row)).tolist():
                cells[j] = None
        return cells

    @cached_property
    def _whole_coordinates(self) -> list[int]:
        return [j for j in self.kind.nonzero()[0].tolist() if j not in self.grids or self.grids[j].is_whole]

    @cached_property
    def choices(self) -> dict[int, Choice]:
        """The variable of each coordinate that is a choice."""
        owners = [variable for variable in self.form.variables.values() for _ in range(variable.count)]
        return {j: variable for j, variable in enumerate(owners) if isinstance(variable, Choice)}

    @property
    def slots(self) -> list[tuple[str, Variable, slice]]:
        """Each variable with its name and its coordinates. Plain bounds have none."""
        return getattr(self.form, "slots", [])

    def name(self, j: int) -> str:
        return self.given_names[j] if self.given_names else f"x{j}"

    def on_bound(self, point: Floats) -> list[int]:
        """The numbers of a point that lie on a bound, or so near that only a search's last digits keep them off it.

        A whole number with two values always does, and so is left out. So are weights, and inactive variables.
        """
        gaps = np.minimum(point / 2 - self.lower / 2, self.upper / 2 - point / 2)
        near = (gaps <= _NEAR_A_BOUND * np.maximum(np.abs(point), 1.0)).nonzero()[0]  # seldom any
        if len(near):
            near = near[(self.active(point) & (self.scale != NORMALISED))[near]]
        return [j for j in near.tolist() if self._is_on_bound(j, 2 * gaps[j], abs(point[j]))]

    def _is_on_bound(self, j: int, gap: float, size: float) -> bool:
        width = float(self.upper[j]) - float(self.lower[j])
        if self.kind[j] != REAL:
            return self.kind[j] == INTEGER and gap == 0 and self.levels[j] > 2
        scale = size if self.scale[j] == LOG else max(size, 1.0)
        return width > 0 and gap <= _NEAR_A_BOUND * min(scale, width)

    def in_words(self, row: Floats, most: int = 50) -> str:
        """A point, as a message shows it."""
        cells = self.cells(row)
        shown = list(map(str, cells))
        if self.given_names:
            shown = [f"{name}={cell}" for name, cell in zip(self.given_names, cells, strict=True) if cell is not None]
        return f"({', '.join(shown[:most])}{', ...' if len(shown) > most else ''})"

    def label(self, j: int) -> str:
        """A coordinate, as a message names it."""
        return f"coordinate {j}" + (f" ({self.given_names[j]})" if self.given_names else "")


def _part(numbers: Floats | None, mask: Bools) -> Floats | None:
    return None if numbers is None else numbers[mask]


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
