"""SciPy's constraints, reduced to one number for each point: how far it lies outside them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.core.errors import InputError

EQUALITY_TOLERANCE = 1e-6  # inequalities get none
NEAR = 1e-3 * EQUALITY_TOLERANCE  # far inside the tolerance, so that a search gains nothing from its edge


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= values(points) <= upper`, where `values` maps `(n, d)` to `(n, m)`."""

    values: Callable[[Floats], Floats]
    lower: Floats
    upper: Floats

    @property
    def equal(self) -> Bools:
        return self.lower == self.upper

    @property
    def width(self) -> Floats:
        return self.upper - self.lower

    @cached_property
    def narrow(self) -> Bools:
        """The equalities, and the limits that are one with a tolerance of the user's own."""
        size = np.maximum(np.abs(self.lower), np.abs(self.upper))
        return np.isfinite(size) & ((self.width <= 0.01 * size) | (size <= 1e-3))


def read_constraints(given: Any, dim: int) -> list[Constraint]:
    """From one or several `NonlinearConstraint`, `LinearConstraint`, `Bounds` or SciPy's older dictionaries."""
    return [_read(each, f"constraint {k}", dim) for k, each in enumerate(listed(given))]


def listed(given: Any) -> list[Any]:
    """None, one constraint or several, as a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _read(given: Any, name: str, dim: int) -> Constraint:
    if isinstance(given, dict) and given.get("type") in ("eq", "ineq") and callable(given.get("fun")):
        values = _pointwise(given["fun"], given.get("args", ()), name)
        return Constraint(values, np.zeros(1), np.array([0.0 if given["type"] == "eq" else np.inf]))
    if not (hasattr(given, "lb") and hasattr(given, "ub")):
        raise InputError(
            f"{name} must be a NonlinearConstraint, LinearConstraint or Bounds of SciPy, "
            f"or {{'type': 'ineq', 'fun': g}} for g(x) >= 0, not {given!r}"
        )
    try:
        lower, upper = np.broadcast_arrays(np.array(given.lb, float, ndmin=1), np.array(given.ub, float, ndmin=1))
    except ValueError:
        raise InputError(f"{name} has limits that do not pair up: {given.lb!r} and {given.ub!r}") from None
    if not (lower <= upper).all():
        raise InputError(f"{name} has a lower limit that is NaN or above its upper limit: {lower} and {upper}")
    if hasattr(given, "fun"):
        return Constraint(_pointwise(given.fun, (), name), lower, upper)
    if not hasattr(given, "A"):
        return Constraint(lambda points: points, lower, upper)
    matrix = given.A
    if matrix.shape[1] != dim:
        raise InputError(f"{name} has a matrix of {matrix.shape[1]} columns, for {dim} coordinates")
    # Point by point: a product of matrices rounds differently with the size of the batch.
    return Constraint(_pointwise(lambda point: matrix @ point, (), name), lower, upper)


def _pointwise(fun: Callable[..., Any], args: tuple[Any, ...], name: str) -> Callable[[Floats], Floats]:
    def values(points: Floats) -> Floats:
        found = np.array([np.array(fun(point, *args)) for point in points.copy()])  # it may reuse one array
        if found.dtype.kind not in "fiu":
            raise InputError(f"{name} must give real numbers to hold against its limits, not {found[0]!r}")
        return found.reshape(len(points), -1)

    return values


def violation(constraints: list[Constraint], points: Floats) -> Floats:
    """The summed distance of each point's constraint values from their limits; infinite where one is NaN."""
    total = np.zeros(len(points))
    for constraint in constraints:
        found, slack = _checked_values(constraint, points), EQUALITY_TOLERANCE * constraint.equal
        with np.errstate(invalid="ignore", over="ignore"):
            outside = np.fmax(np.fmax(constraint.lower - slack - found, found - constraint.upper - slack), 0.0)
            total += np.where(np.isnan(found), np.inf, outside).sum(axis=1)
    return total


def values_and_aims(constraints: list[Constraint], points: Floats) -> Floats:
    """For each point, the values that have narrow limits, and the nearest ones safely within them: `(2, n, m)`."""
    columns = []
    for constraint in constraints:
        if constraint.narrow.any():
            found, margin = _checked_values(constraint, points), np.fmin(2 * NEAR, constraint.width / 2)
            aims = found.clip(constraint.lower + margin, constraint.upper - margin)
            columns.append(np.array([found, aims])[..., np.broadcast_to(constraint.narrow, found.shape[1])])
    return np.concatenate(columns, axis=2)


def _checked_values(constraint: Constraint, points: Floats) -> Floats:
    found = constraint.values(points)
    if len(constraint.lower) not in (1, found.shape[1]):
        raise InputError(f"a constraint gives {found.shape[1]} values, but has {len(constraint.lower)} limits")
    return found
