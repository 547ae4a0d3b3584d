"""A derivative-free trust region on a quadratic model, for budgets of a few evaluations for each coordinate.

It follows the outline of Powell (2009), "The BOBYQA algorithm for bound constrained optimization without derivatives":
points along the axes, and then steps to the model's minimum within a radius that follows how well the model predicts.

Departures:
- The first points are a compass search, so that they already descend. The first run starts at the centre of the box.
- The model is a regression on the nearest points (`numerics/quadratic_model.py`), and is fitted anew for each step.
- The region is an ellipsoid along the axes, which is narrower where the curvature is higher.
- After two failed steps, a point in a random direction improves the geometry. Such points also fill a batch.
- A failed or infeasible point counts as the worst of the others. Each restart begins at a random point.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.numerics import quadratic_model
from metaopt.algorithms.numerics.line_search import snap
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, Scalars, SearchTask, scalars
from metaopt.core.arrays import Floats
from metaopt.core.elementary import exp, log
from metaopt.core.jit import jit, kernel
from metaopt.core.outputs import INFEASIBLE, INVALID
from metaopt.core.parameters import param
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng, fill_normal
from metaopt.errors import InputError

MAX_DIM = 300
# Ratios of the actual to the predicted gain.
_POOR = 0.1
_GOOD = 0.7
_SHRINK = 0.85
_GROW = 1.5
_MIN_RADIUS = 1e-13
_MAX_RADIUS = 0.5
_GEOMETRY = 0.7  # the length of a geometry step, in radii


class TrustRegionState(NamedTuple):
    trial: Floats
    centre: Floats  # of the region
    points: Floats  # those of the model
    cost: Floats
    hessian: Floats  # in the unit cube
    scale: Floats  # the region's relative width along each axis
    steps: Floats  # see Space.steps
    now: Scalars


@kernel
def _ask_compass(s: TrustRegionState) -> int:
    """Move 2j is up along axis j, and move 2j + 1 is down. Move -1 is the centre itself."""
    now = s.now
    rows = min(len(s.trial), 2 * len(s.centre) - now.compass)
    for i in range(rows):
        move = now.compass + i
        j = max(now.compass + i, 0) // 2
        copy_row(s.trial[i], s.centre)
        if move >= 0:
            step = max(now.radius, s.steps[j]) * (-1.0 if move % 2 else 1.0)
            s.trial[i, j] += step if 0.0 <= s.centre[j] + step <= 1.0 else -2.0 * step
    return rows


@kernel
def _distance(s: TrustRegionState, point: Floats) -> float:
    squared = 0.0
    for j in range(len(point)):
        squared += ((point[j] - s.centre[j]) / s.scale[j]) ** 2
    return math.sqrt(squared)


@kernel
def _fill_deltas(s: TrustRegionState, deltas: Floats) -> float:
    """Write each point's cost above the best as a share of the largest such difference, and return that."""
    best = s.cost[s.now.best]
    unit = 1e-300
    incomparable = INFEASIBLE if best < INFEASIBLE else INVALID
    for i in range(len(deltas)):
        unit = max(unit, s.cost[i] - best if s.cost[i] < incomparable else 0.0)
    for i in vrange(len(deltas)):
        deltas[i] = min(s.cost[i] - best, unit) / unit
    return unit


@jit
def _model_step(s: TrustRegionState, gradient: Floats, step: Floats) -> None:
    """Fit the model, and write its gradient and best step, both along the region's scaled axes."""
    now = s.now
    dim = len(s.centre)
    count = s.now.stored
    offsets = np.empty((count, dim))
    deltas = np.empty(count)
    distances = np.empty(count)
    hessian = np.empty((dim, dim))
    lower = np.empty(dim)
    upper = np.empty(dim)
    for i in range(count):
        distances[i] = _distance(s, s.points[i])
    length = max(quadratic_model.ranked(distances, dim), _MIN_RADIUS)
    unit = _fill_deltas(s, deltas)
    for j in range(dim):
        width = length * s.scale[j]
        lower[j] = -s.centre[j] / width
        upper[j] = (1.0 - s.centre[j]) / width
        for i in vrange(count):
            offsets[i, j] = (s.points[i, j] - s.centre[j]) / width
        for k in vrange(dim):
            hessian[j, k] = min(max(s.hessian[j, k] * width * length * s.scale[k] / unit, -1e50), 1e50)
    if not quadratic_model.fit(offsets, deltas, gradient, hessian):
        now.radius = 0.0
        return
    quadratic_model.minimise(gradient, hessian, now.radius / length, lower, upper, step)
    now.predicted = -unit * quadratic_model.change(gradient, hessian, step)
    for j in range(dim):
        step[j] *= length
        for k in vrange(dim):
            s.hessian[j, k] = hessian[j, k] * unit / (length * length * s.scale[j] * s.scale[k])


@jit
def _ask_model(s: TrustRegionState, rng: Rng) -> int:
    """Propose the model's step, twice and half that, and geometry steps in the rows that are left."""
    now = s.now
    rows, dim = s.trial.shape
    gradient = np.zeros(dim)
    step = np.zeros(dim)
    aside = np.empty(dim)
    _model_step(s, gradient, step)
    now.length = math.sqrt(dot(step, step))
    converged = not now.length > 1e-3 * now.radius
    stepping = 0 if converged or (now.failures > 1 and rows == 1) else min((rows + 1) // 2, 3)
    for i in range(rows):
        fill_normal(rng, aside)
        along = (1.0, 2.0, 0.5)[i] if i < stepping else 0.5 * min(stepping, 1)
        across = math.copysign(_GEOMETRY * now.radius / math.sqrt(dot(aside, aside)), -dot(aside, gradient))
        for j in vrange(dim):
            s.trial[i, j] = s.centre[j] + s.scale[j] * (along * step[j] + (i >= stepping) * across * aside[j])
    if not stepping:
        now.failures = 0
        now.predicted = 0.0
        now.radius = now.radius * (0.3 if converged else 1.0)
    return rows if now.radius > _MIN_RADIUS else 0


@jit
def ask(s: TrustRegionState, rng: Rng, progress: float) -> int:
    if s.now.compass < 2 * len(s.centre):
        rows = _ask_compass(s)
    else:
        rows = _ask_model(s, rng) if s.cost[s.now.best] < INVALID else 0
    for i in range(rows):
        for j in range(len(s.centre)):
            s.trial[i, j] = snap(clip(s.trial[i, j]), s.steps[j])
    return rows


@kernel
def _store(s: TrustRegionState, point: Floats, cost: float) -> None:
    """Add a point to the model, in place of the farthest one once it is full."""
    now = s.now
    row = s.now.stored
    farthest = -1.0
    better = cost < s.cost[now.best]
    if better:
        copy_row(s.centre, point)
    for i in range(now.stored if now.stored == len(s.points) else 0):
        distance = _distance(s, s.points[i])
        if i != now.best and distance > farthest:
            row = i
            farthest = distance
    copy_row(s.points[row], point)
    s.cost[row] = cost
    now.stored = max(now.stored, row + 1)
    now.best = row if better else now.best


@kernel
def _resize(s: TrustRegionState, ratio: float) -> None:
    now = s.now
    highest = 1e-300
    logs = 0.0
    now.failures = 0 if ratio >= _POOR else now.failures + 1
    if now.failures:
        now.radius = max(_SHRINK * min(now.length, now.radius), 0.5 * now.radius)
    else:
        now.radius = min(max(now.length * (_GROW if ratio > _GOOD else 1.0), 0.93 * now.radius), _MAX_RADIUS)
    for j in range(len(s.scale)):
        highest = max(highest, abs(s.hessian[j, j]))
    for j in range(len(s.scale)):  # halfway to the widths that would even out the curvatures, in the logarithm
        s.scale[j] = -0.25 * log(max(abs(s.hessian[j, j]) / highest, 1e-6))
        logs += s.scale[j]
    for j in range(len(s.scale)):
        s.scale[j] = exp(s.scale[j] - logs / len(s.scale))


@kernel
def tell(s: TrustRegionState, costs: Floats) -> None:
    now = s.now
    before = s.cost[s.now.best]
    lowest = before
    for i in range(len(costs)):
        if costs[i] < lowest:
            lowest = costs[i]
            now.length = _distance(s, s.trial[i])
    for i in range(len(costs)):
        _store(s, s.trial[i], costs[i])
    copy_row(s.centre, s.points[now.best])
    if now.compass < 2 * len(s.centre):
        now.compass += len(costs)
        now.compass += now.compass % 2 and lowest < before  # the move down would only lead back
    elif now.predicted:
        _resize(s, (before - lowest) / now.predicted)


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
        given = task.dim + 2
        state = self._holding(task, points[:given], costs[:given])
        if self.centre and not task.stage and not task.has_x0:
            state.centre[:] = 0.5
            state.now["compass"] = -1
        return state

    def begin_among(self, task: SearchTask, points: Floats, costs: Floats) -> TrustRegionState:
        """A region around the best of some evaluated points. If they are many, they replace the compass search."""
        distances = np.sqrt(np.square(points - points[costs.argmin()]).sum(axis=1))
        nearest = np.lexsort([costs, distances])
        state = self._holding(task, points[nearest], costs[nearest])
        if len(points) >= 2 * task.dim:
            state.now["compass"] = 2 * task.dim
            state.now["radius"] = min(max(distances[nearest[:4]].max(), 1e-9), self.radius)
        return state

    def _holding(self, task: SearchTask, points: Floats, costs: Floats) -> TrustRegionState:
        """A state around the first of some points, with as many of them as its model holds."""
        dim = task.dim
        rows = task.whole_batches(1 + dim**2 // 400)  # a fit takes dim^3 operations, so it must serve more points
        size = max(int(self.points_per_dim * dim) + 1, dim + 2) + rows - 1
        given = min(len(points), size)
        state = TrustRegionState(
            trial=np.empty((rows, dim)),
            centre=points[0].copy(),
            points=np.zeros((size, dim)),
            cost=np.zeros(size),
            hessian=np.zeros((dim, dim)),
            scale=np.ones(dim),
            steps=task.space.steps.copy(),
            now=scalars(
                radius=self.radius * task.space.reach.min(),
                predicted=0.0,
                length=0.0,
                stored=given,
                best=0,
                failures=0,
                compass=0,
            ),
        )
        state.points[:given] = points[:given]
        state.cost[:given] = costs[:given]
        return state
