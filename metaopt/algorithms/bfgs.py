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

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.numerics.line_search import MOST_ROUNDS, best_step, next_steps, parabola, write_round
from metaopt.core.algorithm import Algorithm, SearchTask, StageReport, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.parameters import param
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng, fill_uniform

_MOST_CELLS = 2_000_000  # of an array
_COUNTERS = scalars(
    **dict.fromkeys(("cost", "incumbent", "slope", "recent_gain", "recent_length", "short_steps"), 0.0),
    **dict.fromkeys(("phase", "probed", "steps", "stored", "lines", "failures", "reset_at", "nonsmooth"), 0),
    **dict.fromkeys(("single", "sampled", "sample", "line_rows", "spare"), 0),
)
BEGIN, CENTRAL, FORWARD, LINE, STOPPED, SAMPLE = range(6)
_GRADIENT, _CURVATURE, _OLD_GRADIENT, _DIRECTION, _FREE = range(5)
_DOUBLE = 2e-16, 1e-14, 1e-6, 1e-4  # rounding; least and most step of a forward difference; most of a central one
_SINGLE = 1e-7, 1e-6, 1e-3, 3e-3  # the same, while every cost has been a float32
_LEAST_PROGRESS = 3e-3  # of the way to the incumbent, gained by a step
_MOST_SHORT_STEPS = 10.0  # steps far shorter than predicted, after which the model is reset


class BfgsState(NamedTuple):
    trial: Floats
    point: Floats
    axes: Ints  # the coordinates that move; the next three fields have a column for each
    local: Floats  # rows _GRADIENT to _FREE
    moves: Floats  # the last steps, s, in a ring
    changes: Floats  # what they did to the gradient, y
    pairs: Floats  # scratch: rho and alpha of each
    tried: Floats  # along the present line
    now: Any


@kernel
def _begin_descent(s: BfgsState) -> None:
    """Forget the last descent."""
    now = s.now
    for k in range(len(s.axes)):
        s.local[_CURVATURE, k] = 1.0
    now.single = np.float32(now.cost) == now.cost
    now.recent_length = 1.0
    now.recent_gain = 0.0
    now.short_steps = 0.0
    now.probed = now.stored = now.lines = now.failures = now.reset_at = now.nonsmooth = 0
    now.phase = CENTRAL if len(s.axes) and now.cost < INFEASIBLE else STOPPED


@kernel
def _difference_step(s: BfgsState, k: int, second: bool) -> float:
    """A finite-difference step, which balances rounding against curvature and stays in the cube."""
    now = s.now
    x = s.point[s.axes[k]]
    epsilon, least, most, most_central = _SINGLE if now.single else _DOUBLE
    size = min(max(2.0 * math.sqrt(epsilon * abs(now.cost) / s.local[_CURVATURE, k]), least), most)
    if now.phase == CENTRAL:
        size = min(max(0.01 * now.recent_length, 10.0 * size), most_central)
    inward = size if x < 0.5 else -size
    return inward if not second else -inward if size <= x <= 1.0 - size else 2.0 * inward


@kernel
def _move(s: BfgsState, step: float, point: Floats) -> None:
    for k in range(len(s.axes)):
        point[s.axes[k]] = clip(point[s.axes[k]] + step * s.local[_DIRECTION, k])


@kernel
def _rows_of(s: BfgsState, k: int) -> int:
    """Two for a central difference. Forward ones become central as far as that fills their last batch."""
    return 2 if s.now.phase == CENTRAL or k < s.now.spare else 1


@kernel
def ask(s: BfgsState, rng: Rng, progress: float) -> int:
    now = s.now
    if now.phase == BEGIN:
        _begin_descent(s)
    if now.phase == STOPPED or (progress > 0.5 and now.nonsmooth):
        now.phase = SAMPLE if now.sample else STOPPED
        now.incumbent = min(now.incumbent, now.cost)
        fill_uniform(rng, s.trial[: now.sample])
        return now.sample
    if now.phase == LINE:
        for i in range(now.line_rows):
            copy_row(s.trial[i], s.point)
            _move(s, s.tried[0, now.steps + i], s.trial[i])
        return now.line_rows
    rows = 0
    k = now.probed
    while k < len(s.axes) and rows + _rows_of(s, k) <= len(s.trial):
        for side in range(_rows_of(s, k)):
            copy_row(s.trial[rows + side], s.point)
            s.trial[rows + side, s.axes[k]] += _difference_step(s, k, side == 1)
        rows = rows + _rows_of(s, k)
        k = k + 1
    return rows


@kernel
def _take_differences(s: BfgsState, costs: Floats) -> None:
    now = s.now
    i = 0
    while i < len(costs):
        k = now.probed
        j = s.axes[now.probed]
        other = i + _rows_of(s, now.probed) - 1
        h = s.trial[i, j] - s.point[j]
        delta = costs[i] - now.cost
        slope = delta / h
        if max(costs[i], costs[other]) >= INFEASIBLE:  # a wall
            slope = 0.0
        elif other > i:
            slope, curvature = parabola(h, delta, s.trial[other, j] - s.point[j], costs[other] - now.cost)
            if now.phase == CENTRAL:
                s.local[_CURVATURE, k] = max(abs(curvature), abs(slope), 1e-200)
        s.local[_GRADIENT, k] = slope
        now.probed = k + 1
        i = other + 1


@kernel
def _add(target: Floats, factor: float, source: Floats, mask: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k] * mask[k]


@kernel
def _search_direction(s: BfgsState) -> None:
    """The two-loop recursion, over the coordinates that are free to move."""
    now = s.now
    memory = len(s.moves)
    gradient = s.local[_GRADIENT]
    curvature = s.local[_CURVATURE]
    direction = s.local[_DIRECTION]
    free = s.local[_FREE]
    for k in range(len(s.axes)):
        x = s.point[s.axes[k]]
        free[k] = (x > 0.0 and gradient[k] > 0.0) or (x < 1.0 and gradient[k] < 0.0)
        direction[k] = -gradient[k] * free[k]
        s.changes[(now.stored - 1) % memory, k] = gradient[k] - s.local[_OLD_GRADIENT, k]
        s.local[_OLD_GRADIENT, k] = gradient[k]
    oldest = max(now.stored - memory, 0)
    scale = 0.0
    longest = 0.0
    trust = 1.0
    fading = 0.0 if now.reset_at else 0.8  # where the curvature changes, older steps mislead
    for age in range(now.stored - 1, oldest - 1, -1):
        move = s.moves[age % memory]
        change = s.changes[age % memory]
        pair = s.pairs[age % memory]
        s_y = s_h_s = 0.0  # the curvature along the step: as measured, and as the diagonal predicts
        for k in range(len(free)):
            s_y = s_y + free[k] * move[k] * change[k]
            s_h_s = s_h_s + free[k] * move[k] ** 2 * curvature[k]
        pair[0] = 1.0 / s_y if s_y > 0.0 else 0.0
        pair[1] = pair[0] * dot(move, direction)
        _add(direction, -pair[1], change, free)
        scale = max(scale, trust * s_h_s * pair[0])  # a line corrects too long a step, but not too short a one
        trust *= fading
    for k in range(len(direction)):
        direction[k] *= (scale or 1.0) / curvature[k]
    for age in range(oldest, now.stored):
        pair = s.pairs[age % memory]
        _add(direction, pair[1] - pair[0] * dot(s.changes[age % memory], direction), s.moves[age % memory], free)
    for length in direction:
        longest = max(longest, abs(length))
    now.slope = dot(gradient, direction)
    now.steps = 1
    now.phase = LINE if 0.0 < longest < math.inf else STOPPED
    first = min(1.0, 0.5 / longest)
    s.tried[1, 0] = now.cost
    write_round(s.tried[0, 1 : 1 + now.line_rows], first, 2.5 * first)


@kernel
def _end_line(s: BfgsState) -> None:
    now = s.now
    best = best_step(s.tried, s.now.steps)
    move = s.moves[s.now.stored % len(s.moves)]
    for k in range(len(s.axes)):
        move[k] = -s.point[s.axes[k]]
    _move(s, s.tried[0, best], s.point)
    for k in range(len(s.axes)):
        move[k] += s.point[s.axes[k]]
    gain = now.cost - s.tried[1, best]
    length = math.sqrt(dot(move, move))
    now.cost = s.tried[1, best]
    now.stored = now.stored + 1
    now.probed = 0
    now.lines = now.lines + 1
    now.recent_gain = max(gain, 0.7 * now.recent_gain)
    now.recent_length = max(length, 0.3 * now.recent_length)
    now.short_steps = max(now.short_steps + (1.0 if s.tried[0, best] < 0.1 else -0.5), 0.0)
    if gain <= 10.0 * (_SINGLE if now.single else _DOUBLE)[0] * abs(now.cost):
        now.failures = now.failures + 1
        now.stored = 0
        if now.lines == 1:  # failing at once may mean that the box, and so the difference step, is far too wide
            now.recent_length = 0.0
    reset = now.short_steps > _MOST_SHORT_STEPS
    if reset:
        now.nonsmooth = now.lines - now.reset_at < 2 * _MOST_SHORT_STEPS  # the last reset did not help
        now.short_steps = 0.0
        now.stored = 0
        now.reset_at = now.lines
    noisy = now.sampled and now.lines == 1 and length < 5e-4  # from a random point, only noise makes so short a step
    stop = noisy or now.failures > 1 or now.recent_gain < _LEAST_PROGRESS * (now.cost - now.incumbent)
    now.phase = STOPPED if stop else CENTRAL if now.failures or reset else FORWARD


@kernel
def _search_line(s: BfgsState, costs: Floats) -> None:
    now = s.now
    copy_row(s.tried[1, now.steps : now.steps + len(costs)], costs)
    now.steps += len(costs)
    first, second = next_steps(s.tried, now.steps, now.slope)
    if first > 0.0:
        write_round(s.tried[0, now.steps : now.steps + len(costs)], first, second)
    else:
        _end_line(s)


@kernel
def tell(s: BfgsState, costs: Floats) -> None:
    now = s.now
    best = 0
    for i in range(len(costs)):
        now.single &= np.float32(costs[i]) == costs[i] or costs[i] >= INFEASIBLE
        best = i if costs[i] < costs[best] else best
    if now.phase == SAMPLE:
        copy_row(s.point, s.trial[best])
        now.cost = costs[best]
        now.sampled = True
        now.phase = BEGIN
    elif now.phase == LINE:
        _search_line(s, costs)
    else:
        _take_differences(s, costs)
        if now.probed == len(s.axes):
            _search_direction(s)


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
        axes = np.flatnonzero(task.space.continuous).astype(np.int64)
        fitting = _MOST_CELLS // task.dim
        memory = min(self.memory, fitting)
        line_rows = max(task.batch, 2)
        now = _COUNTERS.copy()
        now["phase"] = BEGIN
        now["cost"] = cost
        now["sampled"] = sampled
        now["incumbent"] = task.best_cost
        now["line_rows"] = line_rows
        now["spare"] = -len(axes) % task.batch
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

    def report(self, state: BfgsState) -> StageReport:
        now = state.now
        return StageReport(smooth=bool(now["lines"] > 1 and now["short_steps"] < 2 and not now["nonsmooth"]))

    def set_incumbent(self, state: BfgsState, cost: float) -> None:
        state.now["incumbent"] = cost
