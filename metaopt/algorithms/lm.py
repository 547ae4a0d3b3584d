"""Levenberg and Marquardt's method for sums of squares, on finite differences, restarted.

Moré (1978), "The Levenberg-Marquardt algorithm: implementation and theory": each step minimises the linearised
residuals within a trust region, which grows or shrinks with the ratio of the gain to the foreseen gain.

Departures, and choices that the paper leaves open:
- The trust region is a ball in the unit cube, since bounds tell more than the slopes at a far start do. Moré's scaling
  narrows it only along an axis whose range is far too wide for its slope. The step is a quadratic program's, which
  keeps it within the bounds.
- A step that falls short is solved again with the curvature that it met added to the residuals. Like the geodesic
  acceleration of Transtrum and Sethna (2012), that follows a curved valley, for one evaluation each time.
- Differences are forward until no step gains, and then central. `core/differences.py` chooses their steps.
- When steps keep ending at failed points, each coordinate's move is tried alone. One that fails is taken for a bound.
- Where a batch has room, the next differences are taken around the end of each step, in the same round.
- A descent also ends when it falls too slowly to beat the incumbent. `descent.py` says where the next one begins.
- With constraints, the descents are those of `sqp`, which then uses the same Gauss-Newton Hessian.
"""

import math
from typing import NamedTuple

from metaopt.algorithms.descent import RestartedDescent
from metaopt.algorithms.numerics import linearization as linear
from metaopt.algorithms.numerics.linearization import (
    DIFFERENCES,
    HESSIAN,
    PROGRAM,
    STEP,
    WALLS,
    Linearization,
    make_batch,
    make_linearization,
)
from metaopt.algorithms.numerics.quadratic_program import QuadraticProgram, add_scaled, advance, begin
from metaopt.algorithms.sqp import Sqp
from metaopt.core.algorithm import STILL_WORKING, Scalars, SearchTask, Stage, scalars
from metaopt.core.arrays import Floats
from metaopt.core.elementary import log
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng

_GOOD = 0.6  # of the foreseen gain
_POOR = 0.25
_MOST_CORRECTIONS = 8
_MOST_REJECTED = 8
_MOST_BISECTIONS = 12
_HOPELESS = 0.1  # of the way to the incumbent, gained by a step; both on a logarithmic scale
_SAMPLE_CELLS = 2_000_000  # of the residuals of a sample
_WIDEST = 100.0  # how many times more than the others an axis's whole range may change the residuals
_TOWARD_WALL = 0.3  # of a move that has failed, which the next step may make


class LmState(NamedTuple):
    trial: Floats
    outputs: Floats
    model: Linearization
    best_point: Floats  # of this step and its corrections
    best_outputs: Floats
    shifted: Floats  # residuals at the model's point, with the curvature along the step added
    now: Scalars


@kernel
def _length(qp: QuadraticProgram, step: Floats) -> float:
    """The length of a step, as the trust region measures it."""
    squares = 0.0
    for k in range(len(step)):
        squares += qp.metric[k] * step[k] ** 2
    return math.sqrt(squares)


@kernel
def _shape_region(s: LmState) -> None:
    """Narrow the trust region along each axis whose range changes the residuals far more than is of use."""
    qp = s.model.program
    s.now.value = linear.objective(s.model, s.model.local.values)
    s.now.first_value = max(s.now.first_value, s.now.value)
    weakest = math.inf
    for k in range(len(qp.metric)):
        weakest = min(weakest, qp.hessian[k, k])
    useful = _WIDEST**2 * max(weakest, 2.0 * s.now.first_value)
    for k in range(len(qp.metric)):
        qp.metric[k] = qp.hessian[k, k] / useful if qp.hessian[k, k] > useful else 1.0


@kernel
def _seek_damping(s: LmState, least: float, most: float) -> None:
    """Begin to bisect the damping, lambda, until the step is about as long as the trust region's radius."""
    now = s.now
    now.least = least
    now.most = most
    now.bisections = 0
    now.found = False
    begin(s.model.program, least)
    s.model.now.phase = PROGRAM


@kernel
def _bisect_damping(s: LmState) -> bool:
    """Take the solution for one damping, and begin that for the next. True if there is no need for another."""
    now = s.now
    qp = s.model.program
    length = _length(qp, qp.step)
    only_choice = now.least == now.most
    if qp.now.solved and (length <= 1.1 * now.radius or only_choice):
        copy_row(s.model.step, qp.step)
        now.found = True
        now.most = qp.now.damping
        if now.bisections == 0 or length > 0.85 * now.radius:
            return True
    else:
        now.least = qp.now.damping
    now.bisections += 1
    begin(qp, math.sqrt(now.least) * math.sqrt(now.most))
    return only_choice or now.bisections == _MOST_BISECTIONS


@kernel
def _begin_step(s: LmState) -> None:
    qp = s.model.program
    linear.pose_gradient(s.model, s.model.local.values)
    squares = 0.0
    for k in range(len(qp.gradient)):
        squares += qp.gradient[k] ** 2 / qp.metric[k]
    most = math.sqrt(squares) / s.now.radius
    s.now.best = math.inf
    s.now.corrections = 0
    _seek_damping(s, 1e-14 * most, most)


@kernel
def _weigh_step(s: LmState) -> None:
    """Try the step that was found. If none can gain, the descent has converged, or else it needs other differences."""
    now = s.now
    model = s.model
    qp = model.program
    now.foreseen = 0.0
    for k in range(len(model.step)):
        now.foreseen -= model.step[k] * (qp.gradient[k] + 0.5 * dot(qp.hessian[k], model.step))
    now.length = _length(qp, model.step)
    model.now.phase = STEP
    if not now.found or now.foreseen <= linear.least_gain(model, now.value) or now.rejected > _MOST_REJECTED:
        linear.refine(model, now.rejected > 0 or now.most == 0.0)
        now.rejected = 0
        now.radius = max(now.radius, 1e-3)


@kernel
def _is_near_best(s: LmState) -> bool:
    """Whether a corrected step ends so near the best point that the shifted residuals can be trusted there."""
    model = s.model
    squares = 0.0
    for k in range(len(model.step)):
        j = model.axes[k]
        squares += model.program.metric[k] * (model.local.point[j] + model.step[k] - s.best_point[j]) ** 2
    return math.sqrt(squares) < 0.5 * s.now.length


@kernel
def _judge(s: LmState, value: float) -> bool:
    """Take the point that was tried. True if the step fell short, and a correction for curvature may mend it."""
    now = s.now
    if not value < now.best:
        return False
    now.best = value
    copy_row(s.best_point, s.trial[0])
    copy_row(s.best_outputs, s.outputs[0])
    now.corrections += 1
    enough = _POOR if s.model.now.is_ahead else _GOOD  # with the slopes in hand, a new step costs no more
    return now.value - value < enough * now.foreseen and now.corrections <= _MOST_CORRECTIONS


@kernel
def _begin_correction(s: LmState) -> None:
    """Solve again with the same damping, for residuals that include the curvature that the step has met."""
    model = s.model
    copy_row(s.shifted, s.best_outputs)
    for k in range(len(model.step)):
        add_scaled(s.shifted, -model.step[k], model.local.slopes[k])
    linear.pose_gradient(model, s.shifted)
    _seek_damping(s, s.now.most, s.now.most)


@kernel
def _conclude(s: LmState) -> None:
    """Resize the trust region, and move if the step has gained."""
    now = s.now
    model = s.model
    gain = now.value - now.best
    if gain > _GOOD * now.foreseen:
        now.radius = max(now.radius, 2.0 * now.length)
    elif gain < _POOR * now.foreseen:
        now.radius = now.length * (0.5 if gain > 0.0 else 0.3)
    if not gain > 0.0:
        now.rejected += 1
        if not model.now.central:
            model.now.retreats += 1
        model.now.phase = HESSIAN
        return
    copy_row(model.local.point, s.best_point)
    copy_row(model.local.values, s.best_outputs)
    now.rejected = 0
    last_gain = now.gain
    now.gain = log(now.value / now.best)
    hopeless = max(last_gain, now.gain) < _HOPELESS * (log(now.best / now.incumbent) + 1e-7)
    model.now.phase = DIFFERENCES
    if hopeless or now.best == 0.0:
        linear.stop(model)


@kernel
def _propose_single_moves(s: LmState) -> int:
    """Write points that each make one coordinate's part of the step that failed."""
    model = s.model
    rows = min(len(s.trial), len(model.axes) - s.now.moves_tried)
    for i in range(rows):
        k = s.now.moves_tried + i
        copy_row(s.trial[i], model.local.point)
        s.trial[i, model.axes[k]] = clip(s.trial[i, model.axes[k]] + model.step[k])
    return rows


@kernel
def _learn_walls(s: LmState, rows: int) -> None:
    """Bound each coordinate whose move failed alone. If there is none, the step was just too long."""
    now = s.now
    model = s.model
    for i in range(rows):
        k = now.moves_tried + i
        if linear.objective(model, s.outputs[i]) == math.inf:
            now.walled = True
            if model.step[k] > 0.0:
                model.local.axes[k].up = _TOWARD_WALL * model.step[k]
            else:
                model.local.axes[k].down = -_TOWARD_WALL * model.step[k]
    now.moves_tried += rows
    if now.moves_tried < len(model.axes):
        return
    if now.walled:
        linear.pose_bounds(model)
        model.now.retreats += 1
        model.now.phase = HESSIAN
    else:
        _conclude(s)


@kernel
def _take_solution(s: LmState) -> None:
    """Go on from the damping that was found, for a new step or for a correction."""
    if s.now.corrections == 0:
        _weigh_step(s)
    elif s.now.found and _is_near_best(s):
        s.model.now.phase = STEP
    else:
        _conclude(s)


@kernel
def ask(s: LmState, rng: Rng, progress: float) -> int:
    model = s.model
    if linear.learn_from_jac(model):
        model.now.phase = HESSIAN
    while model.now.phase == HESSIAN or model.now.phase == PROGRAM:
        if model.now.phase == HESSIAN:
            if not linear.pose_gauss_newton(model):
                return STILL_WORKING
            _shape_region(s)
            _begin_step(s)
        if not advance(model.program):
            return STILL_WORKING
        if _bisect_damping(s):
            _take_solution(s)
    if model.now.phase == WALLS:
        return _propose_single_moves(s)
    return linear.propose(model, s.trial)


@kernel
def _take_step(s: LmState, rows: int) -> None:
    now = s.now
    value = linear.objective(s.model, s.outputs[0])
    failed = value == math.inf and now.corrections == 0
    if value < now.best:
        linear.keep_slopes(s.model, s.trial, s.outputs[:rows])
    if failed:
        now.failures += 1
    if failed and now.failures > 1:  # a single one is mostly an overflow
        now.moves_tried = 0
        now.walled = False
        s.model.now.phase = WALLS
    elif _judge(s, value):
        _begin_correction(s)
    else:
        _conclude(s)


@kernel
def tell(s: LmState, costs: Floats) -> None:
    model = s.model
    if model.now.phase == STEP:
        _take_step(s, len(costs))
    elif model.now.phase == WALLS:
        _learn_walls(s, len(costs))
    elif linear.learn(model, s.trial, s.outputs[: len(costs)]):
        model.now.phase = HESSIAN


class LevenbergMarquardt(RestartedDescent):
    """Levenberg-Marquardt on finite differences (Moré 1978), restarted. For residuals, as in `least_squares`."""

    radius: float = param(
        0.1, "first trust region as a share of each range", low=1e-6, high=1, tune=(0.01, 1), log=True
    )

    solves = ("residuals",)

    ask = ask
    tell = tell

    def sample_size(self, task: SearchTask) -> int:
        affordable = max(_SAMPLE_CELLS // task.outputs.width, 2)
        return min(3 * task.dim, 30, affordable)

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        return Sqp().next_stage(task, last) if task.constrained else super().next_stage(task, last)

    def begin(self, task: SearchTask, point: Floats, outputs: Floats | None = None) -> LmState:
        model = make_linearization(task, point, outputs)
        trial, trial_outputs = make_batch(model)
        return LmState(
            trial=trial,
            outputs=trial_outputs,
            model=model,
            best_point=point.copy(),
            best_outputs=model.local.values.copy(),
            shifted=model.local.values.copy(),
            now=scalars(
                incumbent=task.best_cost,
                radius=self.radius * task.space.reach.min(),
                gain=math.inf,  # of the last step, in the logarithm of the value
                value=0.0,  # at the model's point
                first_value=0.0,
                best=0.0,  # of this step and its corrections
                foreseen=0.0,
                length=0.0,
                least=0.0,  # the bracket of the damping; once a step is `found`, `most` is its damping
                most=0.0,
                found=0,
                bisections=0,
                corrections=0,
                rejected=0,  # steps in a row
                failures=0,  # steps that ended at a failed point
                moves_tried=0,  # alone, after such a step
                walled=0,  # whether one of those failed
            ),
        )
