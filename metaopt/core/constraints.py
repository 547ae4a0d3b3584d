"""SciPy's constraints, as limits on the values of a function or of a matrix. No numba here: workers read these too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.values import as_table
from metaopt.errors import InputError

EQUALITY_TOLERANCE = 1e-6  # of a constraint's unit; inequalities get none


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= fun(x, *args) <= upper`, or if it is linear `lower <= matrix @ row <= upper`."""

    name: str
    lower: Floats
    upper: Floats
    keep_feasible: bool
    fun: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()
    matrix: Any = None

    @property
    def thin(self) -> bool:
        """Whether it has an equality, or two limits so close that they are one with a tolerance."""
        size = np.maximum(np.abs(self.lower), np.abs(self.upper))
        with np.errstate(invalid="ignore"):
            return bool((np.isfinite(size) & ((self.upper - self.lower <= 0.01 * size) | (size <= 1e-3))).any())

    def values(self, x: Any) -> Floats:
        assert self.fun is not None
        found = self.fun(x, *self.args)
        found = np.array([found]) if isinstance(found, float) else as_table(found, None, 0, f"values of {self.name}")[0]
        if len(self.lower) not in (1, len(found)):
            raise InputError(f"{self.name} gives {len(found)} values, but has {len(self.lower)} limits")
        return found

    def admits(self, values: Floats) -> bool:
        """For `keep_feasible`: whether the objective may be called."""
        slack = np.where(self.lower == self.upper, tolerance(self.lower, np.inf), 0.0)
        return bool(((values >= self.lower - slack) & (values <= self.upper + slack)).all())


def tolerance(limit: Floats, typical: Any) -> Floats:
    """Of equalities whose values are typically that far from their limits.

    Its unit is 1, but less where a value or its limit is tiny, as in SI units, and more where rounding hides the limit.
    """
    size = np.where(limit == 0, typical, np.minimum(np.maximum(np.abs(limit), 1e-8 * typical), typical))
    return EQUALITY_TOLERANCE * np.maximum(np.where(size > 0, np.minimum(size, 1.0), 1.0), 1e-7 * np.abs(limit))


def read_constraints(given: Any, dim: int) -> list[Constraint]:
    """From one or several `NonlinearConstraint`, `LinearConstraint`, `Bounds` or SciPy's older dictionaries."""
    return [_read(each, f"constraint {k}", dim) for k, each in enumerate(as_list(given))]


def as_list(given: Any) -> list[Any]:
    """None, one constraint or several, as a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _read(given: Any, name: str, dim: int) -> Constraint:
    if isinstance(given, dict) and given.get("type") in ("eq", "ineq") and callable(given.get("fun")):
        upper = np.array([0.0 if given["type"] == "eq" else np.inf])
        return Constraint(name, np.zeros(1), upper, False, given["fun"], tuple(given.get("args", ())))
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
    keep_feasible = bool(np.any(getattr(given, "keep_feasible", False)))
    if hasattr(given, "fun"):
        return Constraint(name, lower, upper, keep_feasible, given.fun)
    from scipy import sparse

    matrix = sparse.csr_array(given.A if hasattr(given, "A") else sparse.eye_array(dim), dtype=float)
    if matrix.shape[1] != dim:
        raise InputError(f"{name} has a matrix of {matrix.shape[1]} columns, for {dim} coordinates")
    if len(lower) not in (1, matrix.shape[0]):
        raise InputError(f"{name} gives {matrix.shape[0]} values, but has {len(lower)} limits")
    lower, upper = np.broadcast_to(lower, matrix.shape[0]), np.broadcast_to(upper, matrix.shape[0])
    return Constraint(name, lower, upper, keep_feasible, matrix=matrix)
