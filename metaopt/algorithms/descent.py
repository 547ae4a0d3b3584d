"""Where the descents of `sqp` and `lm` begin.

The first begins at the best point of a small sample or of `x0`, or at the incumbent of whatever ran before. Restarts
begin in turn at the best of a new sample, and at the incumbent with a few coordinates changed, as in basin hopping.
Only restarts change integers, choices and permutations. In more than 1,000 dimensions a descent moves a random part of
the coordinates, and the next goes on from the incumbent.
"""

import math
from typing import Any

import numpy as np

from metaopt.algorithms.numerics.linearization import MOST_AXES, ask
from metaopt.core.algorithm import Algorithm, SearchTask, Stage, StageReport
from metaopt.core.arrays import Floats
from metaopt.core.outputs import INVALID


class RestartedDescent(Algorithm):
    """A subclass gives `begin` and `tell`."""

    meets_equalities = True

    ask = ask

    def begin(self, task: SearchTask, point: Floats, outputs: Floats | None = None) -> Any:
        """A descent from a point of the unit cube. Its outputs are evaluated first, unless they are given."""
        raise NotImplementedError

    def sample_size(self, task: SearchTask) -> int:
        return min(task.dim + 1, 10)

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> Any:
        return self.begin(task, points[0], task.sample_outputs[0])

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        if last is None and task.best_cost < INVALID:
            return self.from_incumbent(task)
        return self.restart(task, task.stage)

    def restart(self, task: SearchTask, count: int) -> Stage:
        """The descent that follows `count` others."""
        if task.dim > MOST_AXES and task.best_cost < INVALID:
            return self.from_incumbent(task)
        if count > 0 and count % 2 == 0 and task.best_cost < INVALID:
            return self.from_neighbour(task)
        return Stage(self)

    def from_incumbent(self, task: SearchTask) -> Stage:
        """A descent from the best point so far."""
        return Stage(self, self.begin(task, task.best_point, task.best_outputs))

    def from_neighbour(self, task: SearchTask) -> Stage:
        """A descent from the best point, after one coordinate is changed, or with half the chance two, and so on."""
        order, shares, reaches = task.uniform(3 * task.dim).reshape(3, -1)
        order[task.space.steps > 0] *= 0.2  # a descent will move the reals anyway
        changed = order.argsort()[: 1 - int(math.log2(1 - task.uniform(1)[0]))]
        point = task.best_point.copy()
        steps = task.space.steps
        counts = np.floor(np.maximum(steps, 1e-300) ** -(reaches**3))  # an integer mostly goes to a near value
        moves = np.copysign(steps * counts, shares - 0.5)
        stepped = np.where(np.abs(point + moves - 0.5) < 0.5, point + moves, point - moves).clip(0, 1)
        point[changed] = np.where(task.space.integer, stepped, shares)[changed]
        return Stage(self, self.begin(task, point))

    def report(self, state: Any) -> StageReport:
        model = state.model
        first = model.now["first"]
        flat = ~model.slopes.any(axis=0)
        kinked = bool(model.now["kinked"] or flat[:first].all())
        few_retreats = bool(model.now["retreats"] <= 4 + 0.4 * model.now["rounds"])  # among ripples there are many
        violated = model.values[first:] > 0
        return StageReport(
            smooth=few_retreats and not kinked, kinked=kinked, stranded=bool(any(flat[first:] & violated))
        )

    def set_incumbent(self, state: Any, cost: float) -> None:
        state.now["incumbent"] = cost
