"""The steps of a trust region: a compass search, a model, and the radius. `trust_region.py` describes the method."""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators import quadratic_model
from metaopt.algorithms.operators.line_search import snap
from metaopt.core.arrays import Floats
from metaopt.core.jit import jit, kernel
from metaopt.core.outputs import INFEASIBLE, INVALID
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng, fill_normal

_POOR, _GOOD = 0.1, 0.7  # ratios of the actual to the predicted gain
_SHRINK, _GROW = 0.85, 1.5
_MIN_RADIUS, _MAX_RADIUS = 1e-13, 0.5
_GEOMETRY = 0.7  # the length of a geometry step, in radii


class TrustRegionState(NamedTuple):
    trial: Floats
    centre: Floats  # of the region
    points: Floats  # those of the model
    cost: Floats
    hessian: Floats  # in the unit cube
    scale: Floats  # the region's relative width along each axis
    steps: Floats  # see Space.steps
    now: Any


@kernel
def _ask_compass(s: TrustRegionState) -> int:
    """Move 2j is up along axis j, and move 2j + 1 is down. Move -1 is the centre itself."""
    now = s.now
    rows = min(len(s.trial), 2 * len(s.centre) - now.compass)
    for i in range(rows):
        move, j = now.compass + i, max(now.compass + i, 0) // 2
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
    """Each point's cost above the best, in a unit that is returned."""
    best, unit = s.cost[s.now.best], 1e-300
    incomparable = INFEASIBLE if best < INFEASIBLE else INVALID
    for i in range(len(deltas)):
        unit = max(unit, s.cost[i] - best if s.cost[i] < incomparable else 0.0)
    for i in range(len(deltas)):
        deltas[i] = min(s.cost[i] - best, unit) / unit
    return unit


@jit
def _model_step(s: TrustRegionState, gradient: Floats, step: Floats) -> None:
    """Fit the model, and write its gradient and best step, both along the region's scaled axes."""
    now, dim, count = s.now, len(s.centre), s.now.stored
    offsets, deltas, distances = np.empty((count, dim)), np.empty(count), np.empty(count)
    hessian, lower, upper = np.empty((dim, dim)), np.empty(dim), np.empty(dim)
    for i in range(count):
        distances[i] = _distance(s, s.points[i])
    length, unit = max(quadratic_model.ranked(distances, dim), _MIN_RADIUS), _fill_deltas(s, deltas)
    for j in range(dim):
        width = length * s.scale[j]
        lower[j], upper[j] = -s.centre[j] / width, (1.0 - s.centre[j]) / width
        for i in range(count):
            offsets[i, j] = (s.points[i, j] - s.centre[j]) / width
        for k in range(dim):
            hessian[j, k] = min(max(s.hessian[j, k] * width * length * s.scale[k] / unit, -1e50), 1e50)
    if not quadratic_model.fit(offsets, deltas, gradient, hessian):
        now.radius = 0.0
        return
    quadratic_model.minimise(gradient, hessian, now.radius / length, lower, upper, step)
    now.predicted = -unit * quadratic_model.change(gradient, hessian, step)
    for j in range(dim):
        step[j] *= length
        for k in range(dim):
            s.hessian[j, k] = hessian[j, k] * unit / (length * length * s.scale[j] * s.scale[k])


@jit
def _ask_model(s: TrustRegionState, rng: Rng) -> int:
    """The model's step, twice and half that, and geometry steps from its end."""
    now, (rows, dim) = s.now, s.trial.shape
    gradient, step, aside = np.zeros(dim), np.zeros(dim), np.empty(dim)
    _model_step(s, gradient, step)
    now.length = math.sqrt(dot(step, step))
    converged = not now.length > 1e-3 * now.radius
    stepping = 0 if converged or (now.failures > 1 and rows == 1) else min((rows + 1) // 2, 3)
    for i in range(rows):
        fill_normal(rng, aside)
        along = (1.0, 2.0, 0.5)[i] if i < stepping else 0.5 * min(stepping, 1)
        across = math.copysign(_GEOMETRY * now.radius / math.sqrt(dot(aside, aside)), -dot(aside, gradient))
        for j in range(dim):
            s.trial[i, j] = s.centre[j] + s.scale[j] * (along * step[j] + (i >= stepping) * across * aside[j])
    if not stepping:
        now.failures, now.predicted, now.radius = 0, 0.0, now.radius * (0.3 if converged else 1.0)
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
    now, row, farthest = s.now, s.now.stored, -1.0
    better = cost < s.cost[now.best]
    if better:
        copy_row(s.centre, point)
    for i in range(now.stored if now.stored == len(s.points) else 0):
        distance = _distance(s, s.points[i])
        if i != now.best and distance > farthest:
            row, farthest = i, distance
    copy_row(s.points[row], point)
    s.cost[row], now.stored, now.best = cost, max(now.stored, row + 1), row if better else now.best


@kernel
def _resize(s: TrustRegionState, ratio: float) -> None:
    now, highest, logs = s.now, 1e-300, 0.0
    now.failures = 0 if ratio >= _POOR else now.failures + 1
    if now.failures:
        now.radius = max(_SHRINK * min(now.length, now.radius), 0.5 * now.radius)
    else:
        now.radius = min(max(now.length * (_GROW if ratio > _GOOD else 1.0), 0.93 * now.radius), _MAX_RADIUS)
    for j in range(len(s.scale)):
        highest = max(highest, abs(s.hessian[j, j]))
    for j in range(len(s.scale)):  # halfway to the widths that would even out the curvatures, in the logarithm
        s.scale[j] = -0.25 * math.log(max(abs(s.hessian[j, j]) / highest, 1e-6))
        logs += s.scale[j]
    for j in range(len(s.scale)):
        s.scale[j] = math.exp(s.scale[j] - logs / len(s.scale))


@kernel
def tell(s: TrustRegionState, costs: Floats) -> None:
    now, before = s.now, s.cost[s.now.best]
    lowest = before
    for i in range(len(costs)):
        if costs[i] < lowest:
            lowest, now.length = costs[i], _distance(s, s.trial[i])
    for i in range(len(costs)):
        _store(s, s.trial[i], costs[i])
    copy_row(s.centre, s.points[now.best])
    if now.compass < 2 * len(s.centre):
        now.compass += len(costs)
        now.compass += now.compass % 2 and lowest < before  # the move down would only lead back
    elif now.predicted:
        _resize(s, (before - lowest) / now.predicted)
