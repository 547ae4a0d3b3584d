"""SciPy's constraints, as limits on the values of a function or of a matrix. No numba here: workers read these too."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.core.values import as_row
from metaopt.errors import InputError

EQUALITY_TOLERANCE = 1e-6  # of a constraint's unit; inequalities get none


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= fun(x, *args) <= upper`, or if it is linear `lower <= matrix @ row <= upper`."""

    name: str
    lower: Floats
    upper: Floats
    kept: Bools  # for each limit, whether the objective must not be called where it is broken
    fun: Callable[..., Any] | None = None
    args: tuple[object, ...] = ()
    matrix: Any = None
    jac: Callable[..., Any] | None = None

    @cached_property
    def keep_feasible(self) -> bool:
        """Whether there are points at which it forbids a call of the objective."""
        return bool(np.any(self.kept))

    def values(self, x: object) -> Floats:
        """Call the function at a point. A single NaN, for any number of limits, marks a failure."""
        assert self.fun is not None
        returned = self.fun(x, *self.args)
        if isinstance(returned, float):
            found = np.array([returned])
        elif isinstance(returned, list | tuple | np.ndarray) and np.iterable(returned) and not len(returned):
            found = np.clip(0.0, self.lower, self.upper)  # nothing to meet, so values that hold stand in
        else:
            found = as_row(returned, 0, f"values of {self.name}")
        if len(self.lower) in (1, len(found)):
            return found
        if len(found) == 1 and np.isnan(found[0]):
            return np.full(len(self.lower), np.nan)
        raise InputError(f"{self.name} gives {len(found)} values, but has {len(self.lower)} limits")

    def admits(self, values: Floats) -> bool:
        """Whether the objective may be called: all the values that are `kept` lie within their limits."""
        inside = (values >= self.lower) & (values <= self.upper)
        return bool((inside | ~self.kept).all())


def tolerance(limit: Floats, typical: Floats | float) -> Floats:
    """The tolerance of equalities whose values are typically that far from their limits.

    Its unit is 1, but less where a value or its limit is tiny, as in SI units, and more where rounding hides the limit.
    """
    size = np.where(limit == 0, typical, np.minimum(np.maximum(np.abs(limit), 1e-8 * typical), typical))
    return EQUALITY_TOLERANCE * np.maximum(np.where(size > 0, np.minimum(size, 1.0), 1.0), 1e-7 * np.abs(limit))


def read_constraints(given: object, dim: int) -> list[Constraint]:
    """Read one or several `NonlinearConstraint`, `LinearConstraint`, `Bounds` or SciPy's older dictionaries."""
    constraints = [_read(each, f"constraint {k}", dim) for k, each in enumerate(as_list(given))]
    return [each for each in constraints if len(each.lower)]  # a matrix may have no rows


def as_list(given: object) -> list[object]:
    """None, one constraint or several, as a list."""
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, Mapping | str):
        return list(given)
    return [given]


def _read(given: Any, name: str, dim: int) -> Constraint:
    if isinstance(given, Mapping):
        return _read_dictionary(given, name)
    if not (hasattr(given, "lb") and hasattr(given, "ub")):
        raise InputError(
            f"{name} must be a NonlinearConstraint, LinearConstraint or Bounds of SciPy, "
            f"or {{'type': 'ineq', 'fun': g}} for g(x) >= 0, not {given!r}"
        )
    lower, upper, kept = _read_limits(given, name)
    if hasattr(given, "fun"):
        return Constraint(name, lower, upper, kept, _function(given.fun, name), jac=_jac(getattr(given, "jac", None)))
    from scipy import sparse

    matrix = sparse.csr_array(given.A if hasattr(given, "A") else sparse.eye_array(dim), dtype=float)
    rows, columns = matrix.shape
    if columns != dim:
        raise InputError(f"{name} has a matrix of {columns} columns, for {dim} coordinates")
    if len(lower) not in (1, rows):
        raise InputError(f"{name} gives {rows} values, but has {len(lower)} limits")
    lower = np.broadcast_to(lower, rows)
    upper = np.broadcast_to(upper, rows)
    kept = np.broadcast_to(kept, rows)
    return Constraint(name, lower, upper, kept, matrix=matrix)


def _read_dictionary(given: Mapping[str, Any], name: str) -> Constraint:
    kind = str(given.get("type")).lower()
    if kind not in ("eq", "ineq"):
        raise InputError(
            f"the 'type' of {name} must be 'ineq' for g(x) >= 0, or 'eq' for g(x) = 0, not {given.get('type')!r}"
        )
    upper = np.array([0.0 if kind == "eq" else np.inf])
    args = given.get("args", ())
    args = tuple(args) if np.iterable(args) else (args,)
    fun = _function(given.get("fun"), name)
    return Constraint(name, np.zeros(1), upper, np.zeros(1, bool), fun, args, jac=_jac(given.get("jac")))


def _jac(given: object) -> Callable[..., Any] | None:
    """A constraint's `jac` if it is a function. SciPy also has words for none, such as "2-point"."""
    return given if callable(given) else None


def _function(fun: object, name: str) -> Callable[..., Any]:
    if not callable(fun):
        raise InputError(f"the 'fun' of {name} must be a function, not {fun!r:.80}")
    return fun


def _read_limits(given: Any, name: str) -> tuple[Floats, Floats, Bools]:
    """The lower and upper limits, and which of them are kept feasible. As in SciPy, an equality never is."""
    try:
        lower, upper = np.broadcast_arrays(np.array(given.lb, float).ravel(), np.array(given.ub, float).ravel())
    except (TypeError, ValueError):
        raise InputError(f"{name} has limits that do not pair up: {given.lb!r} and {given.ub!r}") from None
    if not (lower <= upper).all():
        raise InputError(
            f"{name} has a lower limit that is NaN or above its upper limit: {given.lb} and {given.ub}; "
            "a side without a limit is -np.inf or np.inf"
        )
    wanted = np.array(getattr(given, "keep_feasible", False), bool).ravel()
    try:
        lower, upper, wanted = np.broadcast_arrays(lower, upper, wanted)
    except ValueError:
        raise InputError(f"{name} has {len(lower)} limits, but {len(wanted)} values of keep_feasible") from None
    return lower, upper, wanted & (lower != upper)
