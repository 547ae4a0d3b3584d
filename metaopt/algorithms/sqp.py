"""Sequential quadratic programming on finite differences, restarted.

Nocedal and Wright (2006), "Numerical optimization", algorithm 18.3: each step minimises a quadratic model of the
Lagrangian under the linearised constraints, and a line search on the l1 merit function decides how much of it to take.

Departures, and choices that the book leaves open:
- The linearised constraints are elastic. While they contradict each other, a step only lowers their violation.
- Each constraint has its own penalty in the merit function, so their units do not matter.
- A step that leaves its active constraints gets second-order corrections, which cost one evaluation each. They aim a
  little inside an inequality, so that feasible points are found on the way, and not only in the limit.
- The Hessian is a damped, self-scaling BFGS matrix. For residuals it is that of Gauss and Newton while steps gain a
  fifth of the sum of squares (Fletcher and Xu 1987).
- Differences are forward until a line brings no gain, and then central. A failed point there is taken for a bound.
  `core/differences.py` chooses their steps.
- Where a batch has room, the next differences are taken around the end of each step, in the same round.
- A descent also ends when it falls too slowly to beat the incumbent. `descent.py` says where the next one begins.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.descent import RestartedDescent
from metaopt.algorithms.numerics import linearization as linear
from metaopt.algorithms.numerics.linearization import (
    DIFFERENCES,
    FORWARD_STEP,
    HESSIAN,
    OVER,
    PROGRAM,
    SETTLED,
    STEP,
    Linearization,
    make_batch,
    make_linearization,
    violation,
)
from metaopt.algorithms.numerics.quadratic_program import advance, begin, correct, norm
from metaopt.algorithms.numerics.quasi_newton import damped_bfgs, set_identity
from metaopt.core.algorithm import STILL_WORKING, Scalars, SearchTask, scalars
from metaopt.core.arrays import Floats
from metaopt.core.differences import EPSILON, is_usable
from metaopt.core.jit import kernel
from metaopt.core.population import copy_row, dot
from metaopt.core.random import Rng

_FIRST_STEP = 0.5  # of the range
_ARMIJO = 0.1  # of the foreseen gain, which a step must bring
_HOPELESS = 1e-3  # of the way to the incumbent, gained by a step
_NEAR = 1e-9  # of the range: a violation this small may be rounding


class SqpState(NamedTuple):
    trial: Floats
    outputs: Floats
    model: Linearization
    best_point: Floats  # of this line, by merit
    best_outputs: Floats
    move: Floats  # the last step that was taken, s
    change: Floats  # of the Lagrangian's gradient over it, y
    multipliers: Floats  # in the constraints' own units
    penalties: Floats
    weights: Floats  # of the violations in this line's merit
    excess: Floats  # scratch, for a correction
    now: Scalars


@kernel
def _lagrangian_slope(model: Linearization, multipliers: Floats, k: int) -> float:
    return model.program.gradient[k] + dot(multipliers, model.local.slopes[k, model.local.now.first :])


@kernel
def _update_hessian(s: SqpState) -> None:
    now = s.now
    model = s.model
    qp = s.model.program
    if model.now.posed:  # that of Gauss and Newton
        for k in range(len(s.move)):
            qp.hessian[k, k] += 1e-3 * norm(qp.gradient) / now.reach
    elif model.local.now.blind or not now.lines:
        set_identity(qp.hessian, norm(qp.gradient) / _FIRST_STEP or 1.0)
    elif now.moved:
        for k in range(len(s.move)):
            s.change[k] += _lagrangian_slope(model, s.multipliers, k)
        damped_bfgs(qp.hessian, s.move, s.change, model.step)


@kernel
def _merit(s: SqpState, outputs: Floats) -> float:
    """The l1 penalty function; while the linearised constraints contradict each other, their violation alone."""
    if not is_usable(s.model.local, outputs, s.model.local.now.blind):
        return math.inf
    value = 0.0 if s.now.restoring else linear.objective(s.model, outputs)
    for i in range(len(s.weights)):
        value += s.weights[i] * violation(s.model, i, outputs[s.model.local.now.first + i])
    return value


@kernel
def _begin_line(s: SqpState) -> None:
    """Set the merit function from the program's multipliers, and its slope along the program's step."""
    now = s.now
    model = s.model
    qp = s.model.program
    for i in range(len(s.excess)):
        s.excess[i] = qp.offsets[i] + dot(qp.normals[i], qp.step)
    correct(qp, s.excess, qp.step)  # what rounding has left
    now.restoring = model.local.now.blind
    for i in range(len(s.weights)):
        now.restoring |= abs(qp.multipliers[i]) >= qp.highest[i]
    now.slope = 0.0 if now.restoring else dot(qp.gradient, qp.step)
    for i in range(len(s.weights)):
        if not now.restoring:
            s.multipliers[i] = qp.multipliers[i] / model.norms[i]
            least = 1.1 * abs(s.multipliers[i])
            s.penalties[i] = max(least, 0.5 * (s.penalties[i] + least))  # Powell's rule
        s.weights[i] = 1.0 / model.norms[i] if now.restoring else s.penalties[i]
        foreseen = violation(model, i, qp.offsets[i] + dot(qp.normals[i], qp.step))
        now.slope += s.weights[i] * model.norms[i] * (foreseen - violation(model, i, qp.offsets[i]))
    now.merit = _merit(s, model.local.values)
    now.best = now.merit
    model.now.phase = STEP
    now.trials = 0
    now.length = norm(qp.step)
    _try_share(s, min(1.0, 3.0 * now.reach / now.length))


@kernel
def _try_share(s: SqpState, share: float) -> None:
    now = s.now
    model = s.model
    now.share = share
    now.corrections = 0
    now.trials += 1
    now.lowest = math.inf
    for k in range(len(model.step)):
        model.step[k] = share * model.program.step[k]


@kernel
def _has_gained_enough(s: SqpState) -> bool:
    """Armijo's condition, for the best point of the line."""
    return s.now.best <= s.now.merit + _ARMIJO * (s.now.share * s.now.slope)


@kernel
def _correct(s: SqpState, outputs: Floats) -> bool:
    """A second-order correction: move the step back onto its active constraints. False if that is of no use."""
    now = s.now
    model = s.model
    qp = s.model.program
    worst = 0.0
    for i in qp.active[: qp.now.active]:
        s.excess[i] = 0.0
        if i < len(s.weights):
            s.excess[i] = outputs[model.local.now.first + i] / model.norms[i] - (1.0 - now.share) * qp.offsets[i]
            if violation(model, i, s.excess[i]) * model.norms[i] > 1e-3 * model.tolerance[i]:
                worst = max(worst, abs(s.excess[i]))
    converging = worst < (0.5 * now.worst if now.corrections else 0.2 * now.share * now.length)
    can_go_on = model.now.is_ahead and _has_gained_enough(s)  # with the slopes in hand, a new step costs no more
    most_corrections = 2 if converging and not can_go_on else 0
    if worst < _NEAR:
        most_corrections = 5
    if worst == 0.0 or now.corrections >= most_corrections:
        return False
    margin = max(0.03 * worst, EPSILON) * (1 << 2 * now.corrections)  # inequalities have no tolerance: aim inside
    for i in range(len(s.weights)):
        s.excess[i] += 0.0 if model.equality[i] else margin
    correct(qp, s.excess, model.step)
    now.corrections += 1
    now.worst = worst
    return True


@kernel
def _end_line(s: SqpState) -> None:
    now = s.now
    model = s.model
    gain = s.now.merit - s.now.best
    if gain > 0.0:
        for k in range(len(s.move)):
            s.move[k] = s.best_point[model.axes[k]] - model.local.point[model.axes[k]]
            s.change[k] = -_lagrangian_slope(model, s.multipliers, k)
        copy_row(model.local.point, s.best_point)
        copy_row(model.local.values, s.best_outputs)
        now.reach = max(norm(s.move), 0.5 * now.reach)
    pace = max(gain, now.gain)
    least = SETTLED * now.merit if now.restoring else linear.least_gain(model, now.merit)
    stuck = gain <= least or (not model.now.central and now.share * now.length < FORWARD_STEP)
    now.gain = math.inf if now.restoring else gain
    now.moved = not (stuck or now.restoring)
    now.slow = now.slow + 1 if now.restoring and gain < 0.05 * now.merit else 0
    if not model.local.now.blind:
        now.lines += 1
    hopeless = not now.restoring and pace < _HOPELESS * (now.best - now.incumbent + 1e-7 * abs(now.best))
    settled = -now.slope <= least and norm(model.program.gradient) > 0.0
    model.now.phase = DIFFERENCES
    if now.slow > 3:
        model.now.phase = OVER
    elif hopeless:
        linear.stop(model)
    elif stuck or (settled and model.now.central):
        linear.refine(model, not settled)


@kernel
def _search_line(s: SqpState, rows: int) -> None:
    now = s.now
    merit = _merit(s, s.outputs[0])
    now.lowest = min(now.lowest, merit)
    if merit < now.best:
        now.best = merit
        copy_row(s.best_point, s.trial[0])
        copy_row(s.best_outputs, s.outputs[0])
        linear.keep_slopes(s.model, s.trial, s.outputs[:rows])
    if is_usable(s.model.local, s.outputs[0], True) and _correct(s, s.outputs[0]):
        return
    foreseen = now.share * now.slope
    if _has_gained_enough(s) or -foreseen <= EPSILON * abs(now.merit) or now.trials > 10:
        _end_line(s)
    else:  # to the lowest point of a parabola
        if not s.model.now.central:
            s.model.now.retreats += 1
        _try_share(s, now.share * min(max(0.5 * foreseen / (foreseen + now.merit - now.lowest), 0.1), 0.5))


@kernel
def tell(s: SqpState, costs: Floats) -> None:
    model = s.model
    if model.now.phase == STEP:
        _search_line(s, len(costs))
    elif linear.learn(model, s.trial, s.outputs[: len(costs)]):
        linear.pose_gradient(model, model.local.values)
        model.now.phase = HESSIAN


@kernel
def ask(s: SqpState, rng: Rng, progress: float) -> int:
    model = s.model
    if linear.learn_from_jac(model):
        linear.pose_gradient(model, model.local.values)
        model.now.phase = HESSIAN
    if model.now.phase == HESSIAN:
        fits = model.local.now.residuals and not model.local.now.blind
        gains_fast = s.now.gain > 0.2 * s.now.merit  # the test of Fletcher and Xu
        if fits and gains_fast and not linear.pose_gauss_newton(model):
            return STILL_WORKING
        _update_hessian(s)
        linear.pose_constraints(model)
        begin(model.program, 1e-7 * norm(model.program.gradient))  # the damping keeps a flat model's step finite
        model.now.phase = PROGRAM
    if model.now.phase == PROGRAM:
        if not advance(model.program):
            return STILL_WORKING
        model.now.phase = OVER
        if model.program.now.solved:
            _begin_line(s)
    return linear.propose(model, s.trial)


class Sqp(RestartedDescent):
    """Sequential quadratic programming on finite differences, restarted. For smooth functions with constraints."""

    ask = ask
    tell = tell

    def begin(self, task: SearchTask, point: Floats, outputs: Floats | None = None) -> SqpState:
        model = make_linearization(task, point, outputs)
        dim = len(model.axes)
        count = len(model.norms)
        trial, trial_outputs = make_batch(model)
        return SqpState(
            trial=trial,
            outputs=trial_outputs,
            model=model,
            best_point=point.copy(),
            best_outputs=model.local.values.copy(),
            move=np.zeros(dim),
            change=np.zeros(dim),
            multipliers=np.zeros(count),
            penalties=np.zeros(count),
            weights=np.zeros(count),
            excess=np.zeros(count + 2 * dim),
            now=scalars(
                incumbent=task.best_cost,
                gain=math.inf,  # of the last line, in merit
                reach=task.space.reach.min(),  # about how long the last steps were
                merit=0.0,  # at the start of this line
                best=0.0,  # on it
                lowest=0.0,  # at the present share of the step, with its corrections
                slope=0.0,  # of the merit, along the program's step
                length=0.0,  # of that step
                share=0.0,  # of it that is being tried
                worst=0.0,  # the largest excess of an active constraint, before the last correction
                moved=0,  # whether the last line gave a step for the Hessian to learn from
                restoring=0,  # whether this line only lowers the violation
                trials=0,  # shares tried on this line
                corrections=0,  # at the present share
                lines=0,
                slow=0,  # restoring lines in a row that gained little
            ),
        )
