"""Levenberg and Marquardt's method for sums of squares, on finite differences, restarted.

Moré (1978), "The Levenberg-Marquardt algorithm: implementation and theory": each step minimises the linearised
residuals within a trust region, which grows or shrinks with the ratio of the gain to the foreseen gain.

Departures, and choices that the paper leaves open:
- The trust region is a ball in the unit cube, so the bounds and their scales stand for Moré's scaling. The step is a
  quadratic program's, which keeps it within the bounds.
- A step that falls short is solved again with the curvature that it met added to the residuals. Like the geodesic
  acceleration of Transtrum and Sethna (2012), that follows a curved valley, for one evaluation each time.
- Differences are forward until no step gains, and then central. A failed point there is taken for a bound.
- A descent also ends when it falls too slowly to beat the incumbent. `descent.py` says where the next one begins.
- With constraints, the descents are those of `sqp`, which then uses the same Gauss-Newton Hessian.
"""

import math

from metaopt.algorithms.descent import RestartedDescent
from metaopt.algorithms.lm_steps import LmState, tell
from metaopt.algorithms.operators.linearization import make_batch, make_linearization
from metaopt.algorithms.sqp import Sqp
from metaopt.core.algorithm import SearchTask, Stage, scalars
from metaopt.core.arrays import Floats
from metaopt.core.parameters import param


class LevenbergMarquardt(RestartedDescent):
    """Levenberg-Marquardt on finite differences (Moré 1978), restarted. For residuals, as in `least_squares`."""

    radius: float = param(
        0.1, "first trust region as a share of each range", low=1e-6, high=1, tune=(0.01, 1), log=True
    )

    solves = ("residuals",)

    tell = tell

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        return Sqp().next_stage(task, last) if task.constrained else super().next_stage(task, last)

    def begin(self, task: SearchTask, point: Floats, outputs: Floats | None = None) -> LmState:
        model = make_linearization(task, point, outputs)
        return LmState(
            *make_batch(model),
            model=model,
            best_point=point.copy(),
            best_outputs=model.values.copy(),
            shifted=model.values.copy(),
            now=scalars(
                incumbent=task.best_cost,
                radius=self.radius,
                gain=math.inf,  # of the last step, in the logarithm of the value
                value=0.0,  # at the model's point
                best=0.0,  # of this step and its corrections
                **dict.fromkeys(("foreseen", "length", "damping"), 0.0),
                **dict.fromkeys(("corrections", "rejected"), 0),
            ),
        )
