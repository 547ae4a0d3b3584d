"""A quasi-Newton descent on finite differences: limited-memory BFGS, projected into the box.

Nocedal (1980), "Updating quasi-Newton matrices with limited storage".

Choices that the paper leaves open:
- A descent begins with central differences. Their curvatures scale the coordinates, and set the steps of the forward
  differences that follow. Once a line brings no gain the differences are central again; the second time, it ends.
- When steps keep falling far short of those predicted, the curvatures are measured anew and the memory is cleared.
- The line search is nearly exact, since a gradient costs far more than a step.
- While every cost is a float32, the differences take the longer steps that its rounding needs.
- A coordinate that its slope presses against a bound is held there. Integers do not move.
- It also ends on noise, when it falls too slowly to beat an earlier descent, and on kinks once half its budget is
  spent. Each restart begins at the best of a new sample.
"""

from typing import Any

import numpy as np

from metaopt.algorithms.bfgs_steps import BEGIN, BfgsState, ask, tell
from metaopt.algorithms.operators.line_search import MOST_ROUNDS
from metaopt.core.algorithm import Algorithm, SearchTask, scalars
from metaopt.core.arrays import Floats
from metaopt.core.parameters import param

_MOST_CELLS = 2_000_000  # of an array
_COUNTERS = scalars(
    **dict.fromkeys(("cost", "incumbent", "slope", "recent_gain", "recent_length", "short_steps"), 0.0),
    **dict.fromkeys(("phase", "probed", "steps", "stored", "lines", "failures", "reset_at", "nonsmooth"), 0),
    **dict.fromkeys(("single", "sampled", "sample", "line_rows", "spare"), 0),
)


def went_smoothly(state: Any) -> bool:
    """Whether a descent's steps were about as long as it predicted."""
    return bool(state.now["lines"] > 1 and state.now["short_steps"] < 2 and not state.now["nonsmooth"])


class Bfgs(Algorithm):
    """Quasi-Newton descent on finite differences, L-BFGS (Nocedal 1980), restarted. For smooth functions."""

    memory: int = param(50, "steps that are remembered, m", low=1, high=1000, tune=(5, 100), log=True)
    restarts: bool = param(True, "restart without leaving the compiled loop; if not, each descent is a stage")

    ask = ask
    tell = tell

    def sample_size(self, task: SearchTask) -> int:
        return task.whole_batches(min(2 * task.dim, 20))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> BfgsState:
        state = self.begin(task, points[0], costs[0], sampled=bool(task.stage) or not task.has_x0)
        state.now["sample"] = self.restarts * min(self.sample_size(task), len(state.trial))
        return state

    def begin(self, task: SearchTask, point: Floats, cost: float, sampled: bool = False) -> BfgsState:
        """One descent from a point of the unit cube whose cost is known. `sampled` says that the point is random."""
        axes, fitting = np.flatnonzero(task.space.continuous).astype(np.int64), _MOST_CELLS // task.dim
        memory, line_rows = min(self.memory, fitting), max(task.batch, 2)
        now = _COUNTERS.copy()
        now["phase"], now["cost"], now["sampled"], now["incumbent"] = BEGIN, cost, sampled, task.best_cost
        now["line_rows"], now["spare"] = line_rows, -len(axes) % task.batch
        return BfgsState(
            trial=np.empty((task.whole_batches(2 * max(min(len(axes), 64, fitting // 2), 1)), task.dim)),
            point=point.copy(),
            axes=axes,
            local=np.ones((5, len(axes))),
            moves=np.zeros((memory, len(axes))),
            changes=np.zeros((memory, len(axes))),
            pairs=np.zeros((memory, 2)),
            tried=np.zeros((2, 1 + MOST_ROUNDS * line_rows)),
            now=now,
        )
