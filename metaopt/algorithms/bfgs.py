"""A quasi-Newton descent on finite differences: limited-memory BFGS, projected into the box.

Nocedal (1980), "Updating quasi-Newton matrices with limited storage".

Choices that the paper leaves open:
- A descent begins with central differences. Their curvatures scale the coordinates, and set the steps of the forward
  differences that follow. Once a line brings no gain the differences are central again; the second time, it ends.
- When steps keep falling far short of those predicted, the curvatures are measured anew and the memory is cleared.
- The line search is nearly exact, since a gradient costs far more than a step.
- A coordinate that its slope presses against a bound is held there. Integers do not move.
- It also ends on noise, when it falls too slowly to beat an earlier descent, and on kinks once half its budget is
  spent. Each restart begins at the best of a new sample.
"""

from typing import Any

import numpy as np

from metaopt.algorithms.bfgs_steps import CENTRAL, MAX_DIFFERENCE_STEP, STOPPED, BfgsState, ask, tell
from metaopt.algorithms.operators.line_search import MOST_STEPS
from metaopt.core.algorithm import Algorithm, Task, scalars
from metaopt.core.arrays import Floats
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.parameters import param

_MOST_CELLS = 2_000_000  # of an array


def went_smoothly(state: Any) -> bool:
    """Whether a descent's steps were about as long as it predicted."""
    return bool(state.now["lines"] > 1 and state.now["short_steps"] < 2 and not state.now["nonsmooth"])


class Bfgs(Algorithm):
    """Quasi-Newton descent on finite differences, L-BFGS (Nocedal 1980), restarted. For smooth functions."""

    memory: int = param(50, "steps that are remembered, m", low=1, high=1000, tune=(5, 100), log=True)

    ask = ask
    tell = tell

    def sample_size(self, task: Task) -> int:
        return min(2 * task.dim, 20)

    def start(self, task: Task, points: Floats, costs: Floats) -> BfgsState:
        state = self.begin(task, points[0], costs[0])
        if task.stage or not task.has_x0:  # from a random point, only noise makes the first step as short as that
            state.now["least_move"] = 5 * MAX_DIFFERENCE_STEP
        return state

    def begin(self, task: Task, point: Floats, cost: float) -> BfgsState:
        """A descent from a point of the unit cube whose cost is known."""
        axes, fitting = np.flatnonzero(task.space.steps == 0).astype(np.int64), _MOST_CELLS // task.dim
        memory = min(self.memory, fitting)
        return BfgsState(
            trial=np.empty((2 * max(min(len(axes), 64, fitting // 2), 1), task.dim)),
            point=point.copy(),
            axes=axes,
            local=np.ones((5, len(axes))),
            moves=np.zeros((memory, len(axes))),
            changes=np.zeros((memory, len(axes))),
            pairs=np.zeros((memory, 2)),
            tried=np.zeros((2, MOST_STEPS)),
            now=scalars(
                cost=float(cost),
                incumbent=task.best_cost,
                recent_length=1.0,
                phase=CENTRAL if len(axes) and cost < INFEASIBLE else STOPPED,
                **dict.fromkeys(("slope", "recent_gain", "short_steps", "least_move"), 0.0),
                **dict.fromkeys(("probed", "steps", "stored", "lines", "failures", "reset_at", "nonsmooth"), 0),
            ),
        )
