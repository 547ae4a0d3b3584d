"""SciPy's constraints, reduced to one number for each point: how far it lies outside them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.core.box import Box
from metaopt.core.values import Batch
from metaopt.errors import InputError

EQUALITY_TOLERANCE = 1e-6  # of a constraint's unit; inequalities get none
NEAR = 1e-3 * EQUALITY_TOLERANCE  # far inside the tolerance, so that a search gains nothing from its edge


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= values(points) <= upper`, where `values` maps `(n, d)` to `(n, m)`."""

    values: Callable[[Floats], Floats]
    lower: Floats
    upper: Floats
    matrix: Any = None  # if it is linear
    unit: Any = 1.0  # of each value
    keep_feasible: bool = False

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


def read_constraints(given: Any, box: Box) -> list[Constraint]:
    """From one or several `NonlinearConstraint`, `LinearConstraint`, `Bounds` or SciPy's older dictionaries."""
    constraints = []
    for k, each in enumerate(listed(given)):
        constraint = _read(each, f"constraint {k}", box.dim)
        unit = _unit(constraint, box) if constraint.narrow.any() else 1.0
        keep_feasible = bool(np.any(getattr(each, "keep_feasible", False)))
        constraints.append(replace(constraint, unit=unit, keep_feasible=keep_feasible))
    return constraints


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
    return Constraint(_pointwise(lambda point: matrix @ point, (), name), lower, upper, matrix)


def _pointwise(fun: Callable[..., Any], args: tuple[Any, ...], name: str) -> Callable[[Floats], Floats]:
    def values(points: Floats) -> Floats:
        found = np.array([np.array(fun(point, *args)) for point in points.copy()])  # it may reuse one array
        if found.dtype.kind not in "fiu":
            raise InputError(f"{name} must give real numbers to hold against its limits, not {found[0]!r}")
        return found.reshape(len(points), -1)

    return values


def _unit(constraint: Constraint, box: Box) -> Floats:
    """1, but less where a value or its limit is tiny, as in SI units, and more where rounding hides the limit."""
    shares = np.random.default_rng(0).random((9, box.dim))
    found = _checked_values(constraint, box.between_bounds(shares))
    limit = np.where(constraint.narrow, constraint.lower, 0.0)
    typical = np.median(np.nan_to_num(np.abs(found - limit), nan=1.0, posinf=1.0), axis=0)
    size = np.where(limit == 0, typical, np.abs(limit).clip(1e-8 * typical, typical))
    varies = (size > 0) & (found != found[0]).any(axis=0)
    return np.maximum(np.where(varies, size.clip(max=1.0), 1.0), 1e-7 * np.abs(limit))


def violation(constraints: list[Constraint], points: Floats) -> Floats:
    """The summed distance of each point's constraint values from their limits; infinite where one is NaN."""
    total = np.zeros(len(points))
    for constraint in constraints:
        found = _checked_values(constraint, points)
        slack = EQUALITY_TOLERANCE * constraint.unit * constraint.equal
        with np.errstate(invalid="ignore", over="ignore"):
            outside = np.fmax(np.fmax(constraint.lower - slack - found, found - constraint.upper - slack), 0.0)
            total += np.where(np.isnan(found), np.inf, outside).sum(axis=1)
    return total


def only_where_feasible(constraints: list[Constraint], objective: Batch, points: Floats) -> Floats:
    """The objective's values; NaN, and no call, at points that break one of these constraints."""
    values, feasible = np.full(len(points), np.nan), violation(constraints, points) == 0
    if feasible.any():
        values[feasible] = objective(points[feasible])
    return values


def values_and_aims(constraints: list[Constraint], points: Floats) -> Floats:
    """For each point, the values that have narrow limits, and the nearest ones safely within them: `(2, n, m)`."""
    columns = []
    for constraint in constraints:
        if constraint.narrow.any():
            found = _checked_values(constraint, points)
            margin = np.fmin(2 * NEAR * constraint.unit, constraint.width / 2)
            aims = found.clip(constraint.lower + margin, constraint.upper - margin)
            in_units = np.array([found, aims]) / constraint.unit
            columns.append(in_units[..., np.broadcast_to(constraint.narrow, found.shape[1])])
    return np.concatenate(columns, axis=2)


def _checked_values(constraint: Constraint, points: Floats) -> Floats:
    found = constraint.values(points)
    if len(constraint.lower) not in (1, found.shape[1]):
        raise InputError(f"a constraint gives {found.shape[1]} values, but has {len(constraint.lower)} limits")
    return found
