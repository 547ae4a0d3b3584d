"""The user's `jac`: the slopes of each cell of a record along each coordinate of a point, in the user's units.

They are no part of a record. The run's own process asks for them, one point at a time, where a descent needs them.
Under jac=True they come with each evaluation instead, from wherever that was made.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint
from metaopt.core.labels import as_dict, has_names
from metaopt.core.problem import Problem
from metaopt.core.spaces.space import Space
from metaopt.errors import InputError

_KEPT = 32  # gradients of the latest evaluations, which is more than a descent's first sample has
_STEP = 1.5e-8  # of the forward differences of a constraint without a `jac`, as in SciPy

Gradients = dict[bytes, Floats | None]  # by the bytes of a point; None marks a failure


@dataclass(frozen=True, eq=False)
class PairedObjective:
    """Under jac=True this is the objective. It calls `fun`, returns the value, and notes the gradient."""

    fun: Callable[..., object]
    space: Space
    vectorized: bool
    n_constraints: int
    gradients: Gradients = field(default_factory=dict)

    def __call__(self, x: Any, *args: object) -> object:
        form = self.space.form
        rows = form.encode(form.unbatched(x) if self.vectorized else [x], "the point")  # before `fun` changes it
        returned = self.fun(x, *args)
        if isinstance(returned, float) and not np.isfinite(returned):
            return returned
        value, gradient = _pair(returned, "with jac=True the objective must return a pair (value, gradient)")
        tables = _read_objective(gradient, len(rows), self.space, self.n_constraints)
        for k, row in enumerate(rows):
            self.gradients[row.tobytes()] = None if tables is None else tables[k]
        return value


class Derivatives:
    """Calls the `jac` of a problem and those of its constraints.

    Under jac=True it keeps the latest gradients. They count from when their records enter the run, which is in the
    order of their ids, so what it keeps never depends on which worker finished first.
    """

    def __init__(self, problem: Problem, constraints: list[Constraint], batch: int = 1) -> None:
        self.problem = problem
        self.constraints = constraints
        self.arrived: dict[int, tuple[bytes, Floats | None]] = {}  # by id, those that do not count yet
        self.kept: Gradients = {}  # oldest first
        self.most_kept = _KEPT + batch
        self.skipped = ""  # the latest error that on_error="skip" has passed over

    def receive(self, ids: Sequence[int], points: Floats, gradients: Gradients) -> None:
        """Take the gradients that came with the evaluations of these points."""
        for id, point in zip(ids, map(np.ndarray.tobytes, points), strict=True):
            if point in gradients:
                self.arrived[id] = point, gradients[point]

    def keep_until(self, stop: int) -> None:
        """Let the gradients count whose ids are below `stop`, and forget the oldest."""
        for id in sorted(id for id in self.arrived if id < stop):
            point, gradient = self.arrived.pop(id)
            self.kept.pop(point, None)
            self.kept[point] = gradient
        while len(self.kept) > self.most_kept:
            del self.kept[next(iter(self.kept))]

    def needs_evaluation(self, point: Floats) -> bool:
        """Whether only a further call of `fun` can give the gradient at a point."""
        return self.problem.jac is True and point.tobytes() not in self.kept

    def at(self, point: Floats, counts: list[int], sizes: Floats, has_value: bool = True) -> Floats:
        """A row of slopes for each cell of a point's record. They are NaN where a function has failed.

        Args:
            counts: How many values the objective and each nonlinear constraint give.
            sizes: How far each coordinate typically moves.
            has_value: If not, the objective's `jac` is not called, and its slopes are 0.
        """
        nonlinear = [each for each in self.constraints if each.fun is not None]
        tables = [np.full((count, len(point)), np.nan) for count in counts]
        try:
            if has_value or self.problem.n_constraints:
                _fill(tables[0], self._of_objective(point), "jac")
            else:
                tables[0][:] = 0.0
            for table, each in zip(tables[1:], nonlinear, strict=True):
                _fill(table, self._of_constraint(each, point, sizes), f"the jac of {each.name}")
        except Exception as error:
            if self.problem.on_error == "raise" or isinstance(error, InputError):
                error.add_note(f"for the slopes at the point {self.problem.space.in_words(point)}")
                raise
            self.skipped = f"{type(error).__name__}: {error}"
        tables += [each.matrix.toarray() for each in self.constraints if each.fun is None]
        return np.concatenate(tables)

    def _of_objective(self, point: Floats) -> Floats | None:
        problem = self.problem
        if not callable(problem.jac):
            return self.kept.get(point.tobytes())
        form = problem.space.form
        x = form.batch(point[None].copy()) if problem.vectorized else form.decode(point.copy())
        tables = _read_objective(problem.jac(x, *problem.args), 1, problem.space, problem.n_constraints)
        return None if tables is None else tables[0]

    def _of_constraint(self, constraint: Constraint, point: Floats, sizes: Floats) -> Floats | None:
        space = self.problem.space
        if constraint.jac is None:
            return _by_differences(constraint, space, point, sizes)
        returned = constraint.jac(space.form.decode(point.copy()), *constraint.args)
        tables = _read(returned, 1, space, f"the jac of {constraint.name}")
        return None if tables is None else tables[0]


def _pair(returned: object, rule: str) -> tuple[object, object]:
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise InputError(f"{rule}, not {returned!r:.200}")
    return returned[0], returned[1]


def _fill(table: Floats, slopes: Floats | None, name: str) -> None:
    if slopes is None:
        return
    if slopes.shape != table.shape:
        raise InputError(f"{name} must give a row of slopes for each of {len(table)} values, but gave {len(slopes)}")
    table[:] = slopes


def _read_objective(returned: object, count: int, space: Space, n_constraints: int) -> Floats | None:
    """As `_read`. With `n_constraints`, the slopes are a pair, as the outputs are."""
    if not n_constraints:
        return _read(returned, count, space, "jac")
    pair = _pair(returned, "with n_constraints, jac must give a pair (gradient, Jacobian of g)")
    parts = [_read(each, count, space, "jac") for each in pair]
    found = [part for part in parts if part is not None]
    return np.concatenate(found, axis=1) if len(found) == 2 else None


def _read(returned: Any, count: int, space: Space, name: str) -> Floats | None:
    """A new table of slopes for each of `count` points. It is None for a single NaN, which marks a failure."""
    if space.form.variables and has_names(returned, list(space.form.variables)):
        return _read_by_name(as_dict(returned), count, space, name)
    slopes = _as_floats(returned.toarray() if hasattr(returned, "toarray") else returned, name)
    if slopes.size <= 1 and np.isnan(slopes).all():
        return None
    is_column = slopes.shape == (space.dim, 1) and count == 1
    has_rows = space.dim == 1 or slopes.shape[-1:] == (space.dim,) or is_column
    if not has_rows or (count > 1 and slopes.shape[:1] != (count,)):
        raise InputError(
            f"{name} must give a slope along each of the {space.dim} coordinates, in a row for each value, "
            f"but its shape was {slopes.shape}"
        )
    return slopes.reshape(count, -1, space.dim)


def _read_by_name(returned: Mapping[str, object], count: int, space: Space, name: str) -> Floats:
    """A dict has the slopes along each real variable. One that is missing from a nested choice counts as NaN."""
    columns: list[Floats] = []
    for path, variable in space.form.variables.items():
        first = sum(each.shape[2] for each in columns)
        key = path if path in returned else path.rpartition(".")[2]
        if key in returned and space.continuous[first]:
            slopes = _as_floats(returned[key], name)
            if slopes.size % (count * variable.count):
                raise InputError(f"{name} must give {variable.count} slopes for {key}, not {slopes.size}")
            columns.append(slopes.reshape(count, -1, variable.count))
        elif space.continuous[first] and first not in space.conditions[:, 0]:
            raise InputError(f"{name} gives no slope for {key}")
        else:
            columns.append(np.full((count, 1, variable.count), np.nan))
    lengths = {each.shape[1] for each in columns} - {1}
    if len(lengths) > 1:
        raise InputError(f"{name} must give as many slopes for each variable, but gave {sorted(lengths)}")
    shape = count, max(lengths, default=1)
    return np.concatenate([np.broadcast_to(each, (*shape, each.shape[2])) for each in columns], axis=2)


def _as_floats(returned: object, name: str) -> Floats:
    with suppress(TypeError, ValueError):
        if returned is not None and not np.iscomplexobj(returned):  # type: ignore[arg-type]
            return np.array(returned, float)
    raise InputError(f"{name} must give real numbers, not {returned!r:.200}")


def _by_differences(constraint: Constraint, space: Space, point: Floats, sizes: Floats) -> Floats:
    """Forward differences of one constraint, within the bounds. They call no objective, and so cost no evaluation."""
    values = constraint.values(space.form.decode(point.copy()))
    slopes = np.zeros((len(values), len(point)))
    up = space.upper - point
    down = point - space.lower
    steps = _STEP * np.maximum(np.abs(point), np.minimum(sizes, 1.0))
    ends = np.where(up >= down, point + steps, point - steps).clip(space.lower, space.upper)
    for j in np.flatnonzero(space.continuous):
        moved = point.copy()
        moved[j] = ends[j]
        with np.errstate(all="ignore"):
            slopes[:, j] = (constraint.values(space.form.decode(moved)) - values) / (ends[j] - point[j])
    return slopes
