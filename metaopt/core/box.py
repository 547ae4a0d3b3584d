"""The search space: checked bounds, and which coordinates are whole numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.core.limits import MAX_DIM
from metaopt.errors import InputError


@dataclass(frozen=True, eq=False)
class Box:
    lower: Floats
    upper: Floats
    integer: Bools
    given_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, bounds: Any, integrality: Any = None, names: Sequence[str] | None = None) -> Box:
        """From `(low, high)` pairs or a `scipy.optimize.Bounds`."""
        lower, upper = _ends(bounds)
        names = None if names is None else tuple(map(str, names))
        if names is not None and not len(names) == len(set(names)) == len(lower):
            raise InputError(f"there are {len(lower)} coordinates, so as many different names are needed")
        box = cls(lower, upper, _integer_mask(integrality, len(lower)), names)
        box._refuse(~(np.isfinite(lower) & np.isfinite(upper)), "both must be finite numbers")
        box._refuse(lower > upper, "the lower one is above the upper one")
        if integrality is not None:
            box._refuse(box.integer & (np.ceil(lower) > upper), "no whole number lies between them")
            box._refuse(box.integer & (np.maximum(-lower, upper) > 2.0**51), "whole numbers go up to 2**51")
            lower[box.integer], upper[box.integer] = np.ceil(lower[box.integer]), np.floor(upper[box.integer])
        return box

    @property
    def dim(self) -> int:
        return len(self.lower)

    @property
    def names(self) -> tuple[str, ...]:
        return self.given_names or tuple(f"x{j}" for j in range(self.dim))

    @property
    def edges(self) -> tuple[Floats, Floats]:
        """What 0 and 1 in the unit cube map to. Half a step past an integer's bounds, so each value gets its share."""
        margin = 0.5 * self.integer
        return self.lower - margin, self.upper + margin

    @property
    def steps(self) -> Floats:
        """The share of the unit interval that each value of a coordinate takes: 0 if it is real, 1 if it is fixed."""
        steps = (self.lower == self.upper).astype(float)
        steps[self.integer] = 1 / (self.upper[self.integer] - self.lower[self.integer] + 1)
        return steps

    @property
    def free(self) -> Bools:
        """The coordinates that are searched: all that are not fixed, and at least one."""
        free = self.lower < self.upper
        free[0] |= not free.any()
        return free

    def without_fixed(self) -> Box:
        free = self.free
        return self if free.all() else Box(self.lower[free], self.upper[free], self.integer[free])

    def between_bounds(self, shares: Floats) -> Floats:
        """The points at these shares of the way from the lower bounds to the upper ones, with integers rounded."""
        points = np.clip((1 - shares) * self.lower + shares * self.upper, self.lower, self.upper)
        return np.where(self.integer, np.rint(points), points)

    def to_unit(self, points: Any) -> Floats:
        """Where points lie in the unit cube's coordinates; 0.5 along a coordinate that is fixed."""
        low, high = self.edges
        half_width = high / 2 - low / 2  # the whole width may overflow
        offset = np.asarray(points) / 2 - low / 2
        return np.divide(offset, half_width, out=np.full(offset.shape, 0.5), where=half_width > 0)

    def check_points(self, given: Any, what: str) -> Floats:
        """A point or several as an `(n, d)` array, refused unless all lie in the box."""
        try:
            points = np.array(given, dtype=float, ndmin=2, order="C")
        except (TypeError, ValueError):
            raise InputError(f"{what} must be a point, or a list of points of the same length") from None
        if points.ndim != 2 or points.shape[1] != self.dim or not len(points):
            raise InputError(f"{what} must have {self.dim} coordinates for each point, not shape {np.shape(given)}")
        outside = ~((points >= self.lower) & (points <= self.upper))
        for wrong, rule in (outside, "lie within"), (self.integer & (points != np.rint(points)), "be whole, within"):
            for row, j in np.argwhere(wrong)[:1]:
                bounds = f"({self.lower[j]:g}, {self.upper[j]:g})"
                raise InputError(f"{what} has {points[row, j]} for {self._label(j)}, which must {rule} {bounds}")
        return points

    def _label(self, j: int) -> str:
        return f"coordinate {j}" + (f" ({self.given_names[j]})" if self.given_names else "")

    def _refuse(self, wrong: Bools, why: str) -> None:
        if wrong.any():
            j = int(wrong.argmax())
            raise InputError(f"the bounds of {self._label(j)} are ({self.lower[j]}, {self.upper[j]}): {why}")


def _ends(bounds: Any) -> tuple[Floats, Floats]:
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        if np.shape(bounds.lb) != np.shape(bounds.ub):
            raise InputError(f"the bounds have {np.size(bounds.lb)} lower and {np.size(bounds.ub)} upper values")
        bounds = np.column_stack([bounds.lb, bounds.ub])
    elif hasattr(bounds, "__next__"):  # such as zip(lower, upper)
        bounds = list(bounds)
    if isinstance(bounds, str | dict | set) or not bool(np.iterable(bounds)) or not len(bounds):
        raise InputError(f"bounds must be a list of (low, high) pairs, one for each coordinate, not {bounds!r:.80}")
    if len(bounds) > MAX_DIM:
        raise InputError(f"{len(bounds):,} coordinates are past the limit of {MAX_DIM:,}")
    pairs = _numbers(bounds)
    if pairs is None or pairs.shape != (len(bounds), 2):
        j, pair = next((j, pair) for j, pair in enumerate(bounds) if np.shape(_numbers(pair)) != (2,))  # type: ignore[arg-type]
        raise InputError(
            f"the bounds of coordinate {j} are {pair!r:.80}, not a pair of numbers; "
            "give [(low, high), ...], one pair each, or zip(lower, upper)"
        )
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def _numbers(given: Any) -> Floats | None:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return None


def _integer_mask(integrality: Any, dim: int) -> Bools:
    if integrality is None:
        return np.zeros(dim, bool)
    flags = _numbers(integrality)
    if flags is None or flags.shape not in ((), (1,), (dim,)) or not np.isin(flags, (0, 1)).all():
        raise InputError(f"integrality must be True or False for each of the {dim} coordinates, not {integrality!r}")
    return np.broadcast_to(flags, dim).astype(bool)
