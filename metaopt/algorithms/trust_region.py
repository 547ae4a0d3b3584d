"""A derivative-free trust region on a quadratic model, for budgets of a few evaluations for each coordinate.

It follows the outline of Powell (2009), "The BOBYQA algorithm for bound constrained optimization without derivatives":
points along the axes, and then steps to the model's minimum within a radius that follows how well the model predicts.

Departures:
- The first points are a compass search, so that they already descend. The first run starts at the centre of the box.
- The model is a regression on the nearest points (`operators/quadratic_model.py`), and is fitted anew for each step.
- The region is an ellipsoid along the axes, which is narrower where the curvature is higher.
- After two failed steps, a point in a random direction improves the geometry. Such points also fill a batch.
- A failed or infeasible point counts as the worst of the others. Each restart begins at a random point.
"""

import numpy as np

from metaopt.algorithms.trust_region_steps import TrustRegionState, ask, tell
from metaopt.core.algorithm import Algorithm, SearchTask, scalars
from metaopt.core.arrays import Floats
from metaopt.core.parameters import param
from metaopt.errors import InputError

MAX_DIM = 300


class TrustRegion(Algorithm):
    """Derivative-free trust region on a quadratic model, after BOBYQA (Powell 2009). For short budgets."""

    radius: float = param(0.2, "initial radius as a share of the box", low=1e-9, high=0.5, tune=(0.05, 0.4))
    points_per_dim: float = param(3.5, "points in the model for each coordinate", low=1, high=10, tune=(1.5, 6))
    centre: bool = param(True, "without x0, start at the centre of the box and not at a random point")

    ask = ask
    tell = tell

    def sample_size(self, task: SearchTask) -> int:
        if task.dim > MAX_DIM:
            raise InputError(f"trust-region: {task.dim:,} coordinates are past the limit of {MAX_DIM}; try bfgs")
        return task.batch

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> TrustRegionState:
        dim, centred = task.dim, self.centre and not task.stage and not task.has_x0
        rows = task.whole_batches(1 + dim**2 // 400)  # a fit takes dim^3 operations, so it must serve more points
        size, given = max(int(self.points_per_dim * dim) + 1, dim + 2) + rows - 1, min(len(points), dim + 2)
        state = TrustRegionState(
            trial=np.empty((rows, dim)),
            centre=np.full(dim, 0.5) if centred else points[0].copy(),
            points=np.zeros((size, dim)),
            cost=np.zeros(size),
            hessian=np.zeros((dim, dim)),
            scale=np.ones(dim),
            steps=task.space.steps.copy(),
            now=scalars(
                radius=self.radius, predicted=0.0, length=0.0, stored=given, best=0, failures=0, compass=-int(centred)
            ),
        )
        state.points[:given], state.cost[:given] = points[:given], costs[:given]
        return state
