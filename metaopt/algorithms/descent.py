"""Where the descents of `sqp` and `lm` begin, and the hop from the incumbent that all descents share.

The first begins at the best point of a small sample or of `x0`, or at the incumbent of whatever ran before. Restarts
begin in turn at the best of a new sample, and after a hop from the incumbent, as in basin hopping (Wales and Doye
1997). In a fit, a hop spares the parameters in which the residuals are linear, and parameters that had no effect are
tried at smaller sizes.

Only restarts change integers, choices and permutations. In more than 1,000 dimensions a descent moves a random part of
the coordinates, and the next goes on from the incumbent.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt.algorithms.numerics.linearization import MOST_AXES, last_linearization
from metaopt.core.algorithm import Algorithm, SearchTask, SlopeRequest, Stage, StageReport
from metaopt.core.arrays import Bools, Floats
from metaopt.core.differences import EPSILON, JUMP, FiniteDifferences
from metaopt.core.limits import STRIDE
from metaopt.core.outputs import INVALID
from metaopt.core.spaces.encoding import from_unit
from metaopt.core.spaces.space import ASINH, LINEAR, Space

_WIDEST_STEP = 0.05  # of the range. A change that begins farther off is rather the edge of a plateau.
_SAME_FIT = 0.05  # standard errors, by which two fits may differ
_SHAKES = 0.1, 0.16  # of the range: the least and the greatest radius of a hop that moves every coordinate
_SAME_UNIT = 30.0  # if most sizes of x0 are within this factor of the largest, they are taken to differ by chance
_DECADES = 9  # by which a parameter may be too large


def _idle(task: SearchTask) -> Bools:
    """The coordinates on a linear scale along which the last stage, if it was a descent, found no slope at all."""
    idle = np.zeros(task.dim, bool)
    earlier = last_linearization(task)
    if earlier is not None and earlier.now["rounds"]:
        idle[earlier.axes] = ~earlier.local.slopes.any(axis=1)
    return idle & (task.space.scale == LINEAR)


def _sums_like(local: FiniteDifferences) -> tuple[float, float]:
    """The lowest and the highest sum of squares that count as the same as that at a descent's point."""
    residuals = local.values[: local.now["residuals"]]
    value = float(residuals @ residuals)
    slopes = local.slopes[:, : len(residuals)]
    rounding = EPSILON * (local.point[local.axes["index"]] + np.abs(local.axes["grain"]))
    lengths = np.sqrt(np.einsum("ij,ij->i", slopes, slopes))
    noise = 3 * local.noise[0] + 100 * rounding @ lengths
    margin = value * max(_SAME_FIT**2 / len(residuals), 1e-6) + noise * (2 * math.sqrt(value) + noise)
    return value - margin, value + margin


def long_steps(space: Space) -> Floats:
    """What stands in for each range: a share of the unit interval, or on a hyperbolic scale a length in its units."""
    is_hyperbolic = space.scale == ASINH
    if not is_hyperbolic.any():
        return space.reach
    low, high = np.where(is_hyperbolic, space.edges, 0.0)
    sizes = space.reach * (high - low) * (1.0 if space.unit is None else space.unit)
    if _SAME_UNIT * np.quantile(sizes[is_hyperbolic], 0.25, method="lower") > sizes.max():
        sizes[:] = sizes.max()
    return np.where(is_hyperbolic, sizes, space.reach)


def hop(task: SearchTask) -> Floats:
    """A point from which a descent may reach a minimum next to the best."""
    if task.outputs.residuals or not task.space.continuous.all():
        return _with_a_few_changed(task)
    least, most = _SHAKES
    radius = least + (most - least) * task.uniform(1)[0]
    space = task.space
    moves = radius * long_steps(space) * (2 * task.uniform(task.dim) - 1)
    point = task.best_point + moves
    if (is_hyperbolic := space.scale == ASINH).any():
        moved = from_unit(space, task.best_point[None])[0] + moves
        point = np.where(is_hyperbolic, space.to_unit(moved), point)
        point = point.clip(task.best_point - STRIDE * space.reach, task.best_point + STRIDE * space.reach)
    return 1 - np.abs(1 - np.abs(point))  # reflected, since coordinates that meet on a bound may stick together


def _with_a_few_changed(task: SearchTask) -> Floats:
    """The best point, after one coordinate is changed, or with half the chance two, and so on."""
    order, shares, reaches = task.uniform(3 * task.dim).reshape(3, -1)
    order[task.space.steps > 0] *= 0.2  # a descent will move the reals anyway
    earlier = last_linearization(task)
    if earlier is not None and task.outputs.residuals:
        order[earlier.straight & (task.space.steps == 0)] += 1.0  # a descent would only undo their change
    changed = order.argsort()[: 1 - int(math.log2(1 - task.uniform(1)[0]))]
    point = task.best_point.copy()
    steps = task.space.steps
    counts = np.floor(np.maximum(steps, 1e-300) ** -(reaches**3))  # an integer mostly goes to a near value
    moves = np.copysign(steps * counts, shares - 0.5)
    stepped = np.where(np.abs(point + moves - 0.5) < 0.5, point + moves, point - moves).clip(0, 1)
    point[changed] = np.where(task.space.integer, stepped, task.space.within_reach(shares, point))[changed]
    return point


class RestartedDescent(Algorithm):
    """A subclass gives `begin`, `ask` and `tell`."""

    meets_equalities = True
    keeps_within_reach = True

    def begin(self, task: SearchTask, point: Floats, outputs: Floats | None = None) -> Any:
        """A descent from a point of the unit cube. Its outputs are evaluated first, unless they are given."""
        raise NotImplementedError

    def sample_size(self, task: SearchTask) -> int:
        return min(task.dim + 1, 5)

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> Any:
        state = self.begin(task, points[0], task.sample_outputs[0])
        state.model.now["independent"] = True
        return state

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        if last is None and task.best_cost < INVALID:
            return self.from_incumbent(task)
        return self.restart(task, task.stage)

    def restart(self, task: SearchTask, count: int) -> Stage:
        """The descent that follows `count` others."""
        if task.dim > MOST_AXES and task.best_cost < INVALID:
            return self.from_incumbent(task)
        if count % 4 == 1 and task.outputs.residuals and task.best_cost < INVALID and _idle(task).any():
            return self.from_smaller(task)
        if count > 0 and count % 2 == 0 and task.best_cost < INVALID:
            return self.from_neighbour(task)
        return Stage(self)

    def from_incumbent(self, task: SearchTask) -> Stage:
        """A descent from the best point so far."""
        return Stage(self, self.begin(task, task.best_point, task.best_outputs))

    def from_neighbour(self, task: SearchTask) -> Stage:
        """A descent from near the best point."""
        return Stage(self, self.begin(task, hop(task)))

    def from_smaller(self, task: SearchTask) -> Stage:
        """A descent from the best point, after the parameters that had no effect are made smaller by some decades.

        A rate that is far too high has no effect, and in wide bounds nearly every random one is.
        """
        origin = task.space.nearest_zero
        factors = 10.0 ** (-_DECADES * task.uniform(task.dim))
        smaller = origin + factors * (task.best_point - origin)
        return Stage(self, self.begin(task, np.where(_idle(task), smaller, task.best_point)))

    def wanted_slopes(self, state: Any) -> SlopeRequest:
        model = state.model
        return SlopeRequest(model.local.point, model.local.values, model.axes, model.local.slopes, model.now)

    def report(self, state: Any) -> StageReport:
        model = state.model
        local = model.local
        first = local.now["first"]
        flat_outputs = ~local.slopes.any(axis=0)
        kinked = bool(model.now["kinked"] or flat_outputs[:first].all())
        stranded = bool((flat_outputs[first:] & (local.values[first:] > 0)).any())
        blurs = local.axes["blur"][local.axes["bend"] > JUMP]
        stepped = bool(((blurs > 0) & (blurs < _WIDEST_STEP)).any())
        few_retreats = bool(model.now["retreats"] <= 4 + 0.4 * model.now["rounds"])  # among ripples there are many
        report = StageReport(smooth=few_retreats and not kinked, kinked=kinked, stepped=stepped, stranded=stranded)
        has_all_slopes = local.slopes.any(axis=1).all() and not (kinked or stepped)
        if local.now["residuals"] and model.now["independent"] and model.now["at_rest"] and has_all_slopes:
            return replace(report, minimum=_sums_like(local))
        return report

    def set_incumbent(self, state: Any, cost: float) -> None:
        state.now["incumbent"] = cost
