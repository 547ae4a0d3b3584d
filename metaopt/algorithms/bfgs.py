"""A quasi-Newton descent on finite differences: limited-memory BFGS, projected into the box.

Nocedal (1980), "Updating quasi-Newton matrices with limited storage".

Choices that the paper leaves open:
- A descent begins with central differences. Their curvatures scale the coordinates, and set the steps of the forward
  differences that follow. Once a line brings no gain the differences are central again; the second time, it ends.
- When steps keep falling far short of those predicted, the curvatures are measured anew and the memory is cleared.
- The line search is nearly exact, since a gradient costs far more than a step.
- With a batch of over half the dimension, the differences at a line's first step are taken together with that step. If
  the line proves a parabola, the descent moves to its vertex and interpolates the gradient there, as Schlegel (1982,
  "Optimization of equilibrium geometries and transition structures") does. A step then takes one round, and not three.
- The noise is measured at the start, and after a line without gain. If it is then far above what was assumed, that
  line does not count.
- A coordinate that its slope presses against a bound, or against failed points, is held there. Integers do not move.
- It also ends on noise, when it falls too slowly to beat an earlier descent, and on kinks once half its budget is
  spent. Each restart begins at the best of a new sample.
- Without `restarts`, a descent from a noisy `x0` in many dimensions ends after its first differences.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.armijo_bfgs import ArmijoBfgs, has_gradient
from metaopt.algorithms.numerics.line_search import MOST_ROUNDS, best_step, next_steps, vertex_by_slopes, write_round
from metaopt.compiler.operations import flat
from metaopt.core import differences
from metaopt.core.algorithm import Algorithm, Scalars, SearchTask, Stage, StageReport, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.differences import EPSILON, NOISE_POINTS, FiniteDifferences, make_differences, noise_of, place_in_cube
from metaopt.core.jit import kernel
from metaopt.core.limits import STRIDE
from metaopt.core.outputs import INFEASIBLE, Outputs
from metaopt.core.parameters import param
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng, fill_uniform

_MOST_CELLS = 2_000_000  # of an array
_COUNTERS = scalars(
    cost=0.0,
    incumbent=0.0,
    slope=0.0,  # along the present line
    recent_gain=0.0,
    short_steps=0.0,
    yields_to_noise=False,  # whether it leaves a noisy start to another method
    assumed_noise=0.0,  # before it was measured; 0 unless that is under way
    phase=0,
    steps=0,  # tried along the present line
    stored=0,  # pairs in the memory
    lines=0,
    failures=0,  # lines without a gain
    excuses=0,  # such lines that noise has explained
    reset_at=0,  # the line after which the memory was last cleared for short steps
    nonsmooth=0,
    sampled=0,  # whether the descent began at a random point
    wide=0,  # whether it began at the user's start, in bounds that may only stand in for none
    sample=0,  # points for each restart
    line_rows=0,
    looks_ahead=False,  # whether a line may begin together with the next differences
    interpolated=False,  # whether the point is a vertex, whose cost and gradient are those of a parabola
)
BEGIN, DIFFERENCES, AHEAD, LINE, STOPPED, SAMPLE = range(6)
_GRADIENT, _CURVATURE, _OLD_GRADIENT, _DIRECTION, _FREE = range(5)
_FIRST_STEP = 1e-4  # of the differences, in the unit cube. It is long, so that fine ripples do not hide the curvature.
_MOST_EXCUSES = 3
_LEAST_PROGRESS = 3e-3  # of the way to the incumbent, gained by a step
_ROUGH_NOISE = 1e-5  # of the cost. Under more, CMA-ES gains more than gradients of over _MANY_AXES coordinates do.
_MANY_AXES = 40
_MOST_STEPS_AHEAD = 6  # along a line, beside the differences
_MOST_SHORT_STEPS = 10.0  # steps far shorter than predicted, after which the model is reset


class BfgsState(NamedTuple):
    trial: Floats
    costs: Floats  # scratch: a column, with NaN for what is not feasible
    local: FiniteDifferences  # with the descent's point
    axes: Ints  # the coordinates that move; the next three fields have a column for each
    reach: Floats  # along each of the axes; see Space.reach
    vectors: Floats  # rows _GRADIENT to _FREE
    moves: Floats  # the last steps, s, in a ring
    changes: Floats  # what they did to the gradient, y
    pairs: Floats  # scratch: rho and alpha of each
    tried: Floats  # along the present line
    now: Scalars


@kernel
def _begin_differences(s: BfgsState, central: bool) -> None:
    """Begin the next gradient. Forward steps follow the noise, which is taken to fall with the cost."""
    local = s.local
    if abs(s.now.cost) < abs(local.values[0]):
        local.noise[0] *= abs(s.now.cost / local.values[0])
    local.values[0] = s.now.cost
    noise = noise_of(local, 0)
    for k in range(len(s.axes)):
        axis = local.axes[k]
        axis.forward = min(2.0 * math.sqrt(noise / s.vectors[_CURVATURE, k]), axis.central)
    from_given_start = s.now.lines == 0 and s.now.wide
    differences.begin(local, central, s.now.failures > 0 or from_given_start)
    s.now.phase = DIFFERENCES


@kernel
def _begin_descent(s: BfgsState) -> None:
    """Forget the last descent."""
    now = s.now
    for k in range(len(s.axes)):
        s.vectors[_CURVATURE, k] = 1.0
        s.local.axes[k].central = _FIRST_STEP * s.reach[k]
    now.recent_gain = 0.0
    now.short_steps = 0.0
    now.stored = 0
    now.lines = 0
    now.failures = 0
    now.excuses = 0
    now.reset_at = 0
    now.nonsmooth = False
    now.interpolated = False
    now.phase = STOPPED
    if len(s.axes) and now.cost < INFEASIBLE:
        _begin_differences(s, True)
        differences.measure_noise(s.local)


@kernel
def _move(s: BfgsState, step: float, point: Floats) -> None:
    for k in range(len(s.axes)):
        longest = STRIDE * s.reach[k]
        point[s.axes[k]] = clip(point[s.axes[k]] + min(max(step * s.vectors[_DIRECTION, k], -longest), longest))


@kernel
def _bring_within_reach(s: BfgsState) -> None:
    """Where a bound is missing, move a restart's sample to lie around the last descent's end."""
    for k in range(len(s.axes)):
        if s.reach[k] < 1.0:
            j = s.axes[k]
            for i in range(s.now.sample):
                s.trial[i, j] = s.local.point[j] + s.reach[k] * (s.trial[i, j] - 0.5)


@kernel
def _propose_ahead(s: BfgsState) -> int:
    """After the steps, write differences at the first, and the line's start if that is a vertex without a true cost."""
    rows = s.now.line_rows + len(s.axes)
    differences.propose_forward(s.local, s.trial[0], s.trial[s.now.line_rows :])
    copy_row(s.trial[rows], s.local.point)
    return rows + 1 if s.now.interpolated else rows


@kernel
def ask(s: BfgsState, rng: Rng, progress: float) -> int:
    now = s.now
    if now.phase == BEGIN:
        _begin_descent(s)
    if now.phase == STOPPED or (progress > 0.5 and now.nonsmooth):
        now.phase = SAMPLE if now.sample else STOPPED
        now.incumbent = min(now.incumbent, now.cost)
        fill_uniform(rng, s.trial[: now.sample])
        _bring_within_reach(s)
        return now.sample
    if now.phase == LINE or now.phase == AHEAD:
        for i in range(now.line_rows):
            copy_row(s.trial[i], s.local.point)
            _move(s, s.tried[0, now.steps + i], s.trial[i])
        return _propose_ahead(s) if now.phase == AHEAD else now.line_rows
    return differences.propose(s.local, s.trial)


@kernel
def _take_slopes(s: BfgsState) -> None:
    now = s.now
    for k in range(len(s.axes)):
        slope = s.local.slopes[k, 0]
        curvature = s.local.axes[k].curvature
        s.vectors[_GRADIENT, k] = slope
        if math.isfinite(curvature):
            s.vectors[_CURVATURE, k] = max(abs(curvature), abs(slope), 1e-200)
    if 0.0 < 1e3 * now.assumed_noise < noise_of(s.local, 0) and now.excuses < _MOST_EXCUSES:
        now.excuses += 1
        now.failures -= 1
    now.assumed_noise = 0.0


@kernel
def _add(target: Floats, factor: float, source: Floats, mask: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k] * mask[k]


@kernel
def _search_direction(s: BfgsState) -> None:
    """The two-loop recursion, over the coordinates that are free to move."""
    now = s.now
    memory = len(s.moves)
    gradient = s.vectors[_GRADIENT]
    curvature = s.vectors[_CURVATURE]
    direction = s.vectors[_DIRECTION]
    free = s.vectors[_FREE]
    for k in range(len(s.axes)):
        axis = s.local.axes[k]
        free[k] = (axis.down > 0.0 and gradient[k] > 0.0) or (axis.up > 0.0 and gradient[k] < 0.0)
        direction[k] = -gradient[k] * free[k]
        s.changes[(now.stored - 1) % memory, k] = gradient[k] - s.vectors[_OLD_GRADIENT, k]
        s.vectors[_OLD_GRADIENT, k] = gradient[k]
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
            s_y += free[k] * move[k] * change[k]
            s_h_s += free[k] * move[k] ** 2 * curvature[k]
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
    for k in range(len(direction)):
        longest = max(longest, abs(direction[k]) / s.reach[k])
    now.slope = dot(gradient, direction)
    now.steps = 1
    now.phase = AHEAD if now.looks_ahead and not now.failures else LINE
    if not 0.0 < longest < math.inf:
        now.phase = STOPPED
    first = min(1.0, 0.5 / longest)
    s.tried[1, 0] = now.cost
    write_round(s.tried[0, 1 : 1 + now.line_rows], first, 2.5 * first)


@kernel
def _end_line(s: BfgsState) -> None:
    now = s.now
    best = best_step(s.tried, s.now.steps)
    move = s.moves[s.now.stored % len(s.moves)]
    for k in range(len(s.axes)):
        move[k] = -s.local.point[s.axes[k]]
    _move(s, s.tried[0, best], s.local.point)
    for k in range(len(s.axes)):
        move[k] += s.local.point[s.axes[k]]
    gain = now.cost - s.tried[1, best]
    length = math.sqrt(dot(move, move))
    now.cost = s.tried[1, best]
    now.stored += 1
    now.lines += 1
    now.recent_gain = max(gain, 0.7 * now.recent_gain)
    now.short_steps = max(now.short_steps + (1.0 if s.tried[0, best] < 0.1 else -0.5), 0.0)
    failed = gain <= 10.0 * EPSILON * abs(now.cost) and not now.interpolated
    if failed:
        now.failures += 1
        now.stored = 0
    reset = now.short_steps > _MOST_SHORT_STEPS
    if reset:
        now.nonsmooth = now.lines - now.reset_at < 2 * _MOST_SHORT_STEPS  # the last reset did not help
        now.short_steps = 0.0
        now.stored = 0
        now.reset_at = now.lines
    noisy = now.sampled and now.lines == 1 and length < 5e-4 * s.reach[0]  # only noise makes so short a first step
    stop = noisy or now.failures > 1 or now.recent_gain < _LEAST_PROGRESS * (now.cost - now.incumbent)
    if stop:
        now.phase = STOPPED
        return
    _begin_differences(s, now.failures > 0 or reset)
    if failed:
        now.assumed_noise = noise_of(s.local, 0)
        differences.measure_noise(s.local)


@kernel
def _take_ahead(s: BfgsState, costs: Floats) -> float:
    """Take the points of `_propose_ahead`. Return the line's vertex as a share of its first step; 0 if it has none."""
    now = s.now
    if now.interpolated:
        now.cost = s.tried[1, 0] = costs[-1]
    first = now.line_rows
    differences.forward_slopes(s.local, s.trial[0], s.costs[0], s.trial[first:], s.costs[first:], s.local.slopes)
    step = s.tried[0, 1]
    slope_ahead = dot(flat(s.local.slopes), s.vectors[_DIRECTION])
    return vertex_by_slopes(step * now.slope, step * slope_ahead, costs[0] - now.cost)


@kernel
def _search_line(s: BfgsState, costs: Floats, vertex: float) -> bool:
    """Take a round of steps, or in their place the vertex. True if the line needs no more."""
    now = s.now
    if vertex:
        s.tried[0, 1] *= vertex
        s.tried[1, 1] = now.cost + 0.5 * now.slope * s.tried[0, 1]
        now.steps = 2
        return True
    copy_row(s.tried[1, now.steps : now.steps + len(costs)], costs)
    now.steps += len(costs)
    now.phase = LINE
    first, second = next_steps(s.tried, now.steps, now.slope)
    if first > 0.0:
        write_round(s.tried[0, now.steps : now.steps + len(costs)], first, second)
    return not first > 0.0


@kernel
def _follow_line(s: BfgsState, costs: Floats) -> bool:
    """Take the costs of a round of the line. True if it has ended at a point whose gradient is known."""
    now = s.now
    vertex = _take_ahead(s, costs) if now.phase == AHEAD else 0.0
    if not _search_line(s, costs[: now.line_rows], vertex):
        return False
    _end_line(s)
    now.interpolated = vertex > 0.0 and now.phase == DIFFERENCES and not s.local.now.central
    if now.interpolated:
        gradient = s.vectors[_GRADIENT]
        for k in range(len(gradient)):
            gradient[k] += vertex * (s.local.slopes[k, 0] - gradient[k])
    return now.interpolated


@kernel
def _follow_differences(s: BfgsState, rows: int) -> bool:
    """Take the costs of a round of differences. True if the gradient is known, and the descent goes on."""
    now = s.now
    if not differences.learn(s.local, s.trial, s.costs[:rows]):
        return False
    _take_slopes(s)
    if now.yields_to_noise and now.lines == 0 and noise_of(s.local, 0) > _ROUGH_NOISE * abs(now.cost):
        now.phase = STOPPED
    return now.phase != STOPPED


@kernel
def tell(s: BfgsState, costs: Floats) -> None:
    now = s.now
    best = 0
    for i in range(len(costs)):
        s.costs[i, 0] = costs[i] if costs[i] < INFEASIBLE else math.nan
        if costs[i] < costs[best]:
            best = i
    if now.phase == SAMPLE:
        copy_row(s.local.point, s.trial[best])
        now.cost = costs[best]
        now.sampled = True
        now.wide = False
        now.phase = BEGIN
        return
    has_gradient = _follow_differences(s, len(costs)) if now.phase == DIFFERENCES else _follow_line(s, costs)
    if has_gradient:
        _search_direction(s)


class Bfgs(Algorithm):
    """Quasi-Newton descent on finite differences, L-BFGS (Nocedal 1980), restarted. For smooth functions."""

    memory: int = param(50, "steps that are remembered, m", low=1, high=1000, tune=(5, 100), log=True)
    restarts: bool = param(True, "restart without leaving the compiled loop; if not, each descent is a stage")

    keeps_within_reach = True

    ask = ask
    tell = tell

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        return Stage(self.suited_to(task))

    def suited_to(self, task: SearchTask) -> "Bfgs | ArmijoBfgs":
        """The descent to run: `ArmijoBfgs` if the user gives a gradient, and otherwise this one."""
        return ArmijoBfgs(memory=self.memory) if has_gradient(task) else self

    def sample_size(self, task: SearchTask) -> int:
        return task.whole_batches(min(2 * task.dim, 20))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> BfgsState:
        state = self.begin(task, points[0], costs[0], sampled=bool(task.stage) or not task.has_x0)
        state.now["yields_to_noise"] = state.now["wide"] and not self.restarts and task.dim > _MANY_AXES
        state.now["sample"] = min(self.sample_size(task), len(state.trial)) if self.restarts else 0
        return state

    def begin(self, task: SearchTask, point: Floats, cost: float, sampled: bool = False) -> BfgsState:
        """One descent from a point of the unit cube whose cost is known. `sampled` says that the point is random."""
        axes = np.flatnonzero(task.space.continuous).astype(np.int64)
        fitting = _MOST_CELLS // task.dim
        memory = min(self.memory, fitting)
        looks_ahead = task.batch > 2 and len(axes) + 3 <= min(2 * task.batch, fitting)
        line_rows = max(task.batch, 2)
        rows = max(2 * min(len(axes), 64, fitting // 2), NOISE_POINTS)
        if looks_ahead:
            line_rows = min(max(task.batch - 1 - len(axes), 2), _MOST_STEPS_AHEAD)
            rows = max(rows, line_rows + 1 + len(axes))
        now = _COUNTERS.copy()
        now["phase"] = BEGIN
        now["cost"] = cost
        now["sampled"] = sampled
        now["wide"] = task.has_x0 and not sampled
        now["incumbent"] = task.best_cost
        now["line_rows"] = line_rows
        now["looks_ahead"] = looks_ahead
        local = make_differences(point, axes, Outputs())
        place_in_cube(local, task.space, _FIRST_STEP, _FIRST_STEP)
        if task.batch > 1:
            differences.expect_batches(local)
        local.now["spare"] = 0 if looks_ahead else -len(axes) % task.batch
        rows = task.whole_batches(rows)
        return BfgsState(
            trial=np.empty((rows, task.dim)),
            costs=np.zeros((rows, 1)),
            local=local,
            axes=axes,
            reach=task.space.reach[axes],
            vectors=np.ones((5, len(axes))),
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
