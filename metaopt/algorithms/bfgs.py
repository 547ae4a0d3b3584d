"""A quasi-Newton descent on finite differences: limited-memory BFGS, projected into the box.

Nocedal (1980), "Updating quasi-Newton matrices with limited storage".

Choices that the paper leaves open:
- A descent begins with central differences. Their curvatures scale the coordinates, and set the steps of the forward
  differences that follow. When a line brings no gain they are measured once more; after that the descent is over.
- The line search is nearly exact, since a gradient costs far more than a step.
- A coordinate that its slope presses against a bound is held there. Integers do not move.
- Each restart begins at the best of a new sample.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.line_search import MOST_STEPS, best_step, next_steps, parabola
from metaopt.core.algorithm import Algorithm, Task, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import inline, kernel
from metaopt.core.loop import INFEASIBLE
from metaopt.core.parameters import param
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng

_CENTRAL, _FORWARD, _LINE, _OVER = range(4)
_SLOPE, _CURVATURE, _OLD_SLOPE, _DIRECTION, _FREE = range(5)
_MOST_ROWS = 128
_ROUNDING = 2e-16
_FIRST_NUDGE = 1e-4
_HOPELESS = 1e-3
_FADE = 0.7
_GAMMA = 3
_FLOOR = 1e-3
_SECOND = 2.5
_SHORT = 0.1
_ROUGH = 1e9


class State(NamedTuple):
    trial: Floats
    point: Floats
    axes: Ints  # the coordinates that move; what follows has a column for each
    local: Floats  # rows _SLOPE to _FREE
    moves: Floats  # the last steps, s, in a ring
    changes: Floats  # and what they did to the slope, y
    pairs: Floats  # scratch: rho and alpha of each
    tried: Floats  # along the present line
    now: Any


@inline
def _nudge(s: State, k: int, second: bool) -> float:
    """A finite difference's step, which balances rounding against curvature and stays in the cube."""
    now, x = s.now, s.point[s.axes[k]]
    size = min(max(2.0 * math.sqrt(_ROUNDING * abs(now.cost) / s.local[_CURVATURE, k]), 1e-12), 1e-6)
    if now.phase == _CENTRAL:
        size = 100.0 * size if now.iterations else _FIRST_NUDGE
    inward = size if x < 0.5 else -size
    return inward if not second else -inward if size <= x <= 1.0 - size else 2.0 * inward


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    now = s.now
    if now.phase == _OVER:
        return 0
    each = 2 if now.phase == _CENTRAL else 1
    rows = 2 if now.phase == _LINE else min(len(s.trial), each * (len(s.axes) - now.probed))
    for i in range(rows):
        copy_row(s.trial[i], s.point)
        if now.phase == _LINE:
            _move(s, s.tried[0, now.steps + i], s.trial[i])
        else:
            k = now.probed + i // each
            s.trial[i, s.axes[k]] += _nudge(s, k, i % each == 1)
    return rows


@inline
def _move(s: State, step: float, point: Floats) -> None:
    for k in range(len(s.axes)):
        point[s.axes[k]] = clip(point[s.axes[k]] + step * s.local[_DIRECTION, k])


@inline
def _take_differences(s: State, costs: Floats) -> None:
    now = s.now
    each = 2 if now.phase == _CENTRAL else 1
    for i in range(0, len(costs), each):
        j, other = s.axes[now.probed], i + each - 1
        nudge, rise = s.trial[i, j] - s.point[j], costs[i] - now.cost
        slope, curvature = rise / nudge, s.local[_CURVATURE, now.probed]
        if each == 2:
            slope, curvature = parabola(nudge, rise, s.trial[other, j] - s.point[j], costs[other] - now.cost)
        if max(costs[i], costs[other]) >= INFEASIBLE:  # a wall
            slope = curvature = 0.0
        s.local[_SLOPE, now.probed] = slope
        s.local[_CURVATURE, now.probed] = max(abs(curvature), abs(slope), 1e-200) if each == 2 else max(curvature, 1e-200)
        now.probed += 1


@inline
def _add(target: Floats, factor: float, source: Floats, mask: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k] * mask[k]


@inline
def _aim(s: State) -> None:
    """The two-loop recursion, over the coordinates that are free to move."""
    now, memory = s.now, len(s.moves)
    slope, curvature, direction, free = s.local[_SLOPE], s.local[_CURVATURE], s.local[_DIRECTION], s.local[_FREE]
    for k in range(len(s.axes)):
        x = s.point[s.axes[k]]
        free[k] = not (slope[k] == 0.0 or (x == 0.0 and slope[k] > 0.0) or (x == 1.0 and slope[k] < 0.0))
        direction[k] = -slope[k] * free[k]
        s.changes[(now.stored - 1) % memory, k] = slope[k] - s.local[_OLD_SLOPE, k]
        s.local[_OLD_SLOPE, k] = slope[k]
    oldest, scale = max(now.stored - memory, 0), 0.0
    for age in range(now.stored - 1, oldest - 1, -1):
        move, change, pair = s.moves[age % memory], s.changes[age % memory], s.pairs[age % memory]
        both = size = size2 = 0.0
        for k in range(len(free)):
            both, size = both + free[k] * move[k] * change[k], size + free[k] * change[k] ** 2 / curvature[k]
            size2 += free[k] * move[k] ** 2 * curvature[k]
        pair[0] = 1.0 / both if both > 0.0 else 0.0
        pair[1] = pair[0] * dot(move, direction)
        _add(direction, -pair[1], change, free)
        if both > 0.0:
            if _GAMMA == 0:
                scale = scale or both / size
            elif _GAMMA == 1:
                scale = scale or size2 / both
            elif _GAMMA == 2:
                scale = max(scale, both / size)
            elif _GAMMA == 3:
                scale = max(scale, size2 / both)
            elif _GAMMA == 5:
                scale = scale or math.sqrt(size2 / size)
    for k in range(len(direction)):
        direction[k] *= (scale or 1.0) / curvature[k]
    for age in range(oldest, now.stored):
        pair = s.pairs[age % memory]
        _add(direction, pair[1] - pair[0] * dot(s.changes[age % memory], direction), s.moves[age % memory], free)
    longest = 0.0
    for k in range(len(direction)):
        longest = max(longest, abs(direction[k]))
    now.slope, now.steps, now.phase = dot(slope, direction), 1, _LINE if longest > 0.0 else _OVER
    first = min(1.0, 0.5 / longest)
    s.tried[1, 0], s.tried[0, 1], s.tried[0, 2] = now.cost, first, _SECOND * first


@inline
def _end_line(s: State) -> None:
    now, best = s.now, best_step(s.tried, s.now.steps)
    gain, move = now.cost - s.tried[1, best], s.moves[now.stored % len(s.moves)]
    for k in range(len(s.axes)):
        move[k] = -s.point[s.axes[k]]
    _move(s, s.tried[0, best], s.point)
    for k in range(len(s.axes)):
        move[k] += s.point[s.axes[k]]
    now.cost, now.stored, now.probed, now.iterations = s.tried[1, best], now.stored + 1, 0, now.iterations + 1
    now.pace = max(gain, _FADE * now.pace)
    now.phase = _FORWARD
    now.rough = max(now.rough + (1.0 if s.tried[0, best] < _SHORT else -0.5), 0.0)
    if gain <= 10.0 * _ROUNDING * abs(now.cost):
        now.failures, now.stored, now.phase = now.failures + 1, 0, _CENTRAL
    if now.failures > 1 or now.pace < _HOPELESS * (now.cost - now.record) or now.rough > _ROUGH:
        now.phase = _OVER


@kernel
def tell(s: State, costs: Floats) -> None:
    now = s.now
    if now.phase != _LINE:
        _take_differences(s, costs)
        if now.probed == len(s.axes):
            _aim(s)
        return
    s.tried[1, now.steps], s.tried[1, now.steps + 1] = costs[0], costs[1]
    now.steps += 2
    first, second = next_steps(s.tried, now.steps, now.slope)
    if first > 0.0 and now.steps < MOST_STEPS:
        s.tried[0, now.steps], s.tried[0, now.steps + 1] = first, second
    else:
        _end_line(s)


class Bfgs(Algorithm):
    """Quasi-Newton descent on finite differences, L-BFGS (Nocedal 1980), restarted. For smooth functions."""

    memory: int = param(50, "steps that are remembered, m", low=1, high=1000, tune=(5, 100), log=True)

    ask = ask
    tell = tell

    def sample_size(self, task: Task) -> int:
        return min(2 * task.dim, 20)

    def start(self, task: Task, points: Floats, costs: Floats) -> State:
        return self.begin(task, points[0], costs[0])

    def begin(self, task: Task, point: Floats, cost: float) -> State:
        """A descent from a point of the unit cube whose cost is known."""
        axes = np.flatnonzero(task.box.steps == 0).astype(np.int64)
        memory = max(min(self.memory, 2_000_000 // task.dim), 1)
        rows = 2 * max(min(len(axes), _MOST_ROWS // 2, 1_000_000 // task.dim), 1)
        return State(
            trial=np.empty((rows, task.dim)),
            point=point.copy(),
            axes=axes,
            local=np.ones((5, len(axes))),
            moves=np.zeros((memory, len(axes))),
            changes=np.zeros((memory, len(axes))),
            pairs=np.zeros((memory, 2)),
            tried=np.zeros((2, MOST_STEPS)),
            now=scalars(
                cost=float(cost),
                record=task.best_cost,
                slope=0.0,
                pace=0.0,
                rough=0.0,
                phase=_CENTRAL if len(axes) and cost < INFEASIBLE else _OVER,
                **dict.fromkeys(("probed", "steps", "stored", "iterations", "failures"), 0),
            ),
        )
