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
from typing import Any, NamedTuple

from metaopt.algorithms.descent import RestartedDescent
from metaopt.algorithms.numerics import linearization as linear
from metaopt.algorithms.numerics.linearization import (
    DIFFERENCE_STEPS,
    DIFFERENCES,
    OVER,
    SETTLED,
    STEP,
    Linearization,
    make_batch,
    make_linearization,
)
from metaopt.algorithms.numerics.quadratic_program import add_scaled, norm, solve
from metaopt.algorithms.sqp import Sqp
from metaopt.core.algorithm import SearchTask, Stage, scalars
from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import copy_row, dot

# Of the foreseen gain.
_GOOD = 0.7
_POOR = 0.25
_MOST_CORRECTIONS = 4
_MOST_REJECTED = 8
_HOPELESS = 0.1  # of the way to the incumbent, gained by a step; both on a logarithmic scale


class LmState(NamedTuple):
    trial: Floats
    outputs: Floats
    model: Linearization
    best_point: Floats  # of this step and its corrections
    best_outputs: Floats
    shifted: Floats  # residuals at the model's point, with the curvature along the step added
    now: Any


@kernel
def _find_step(s: LmState, least: float, most: float) -> bool:
    """Bisect the damping, lambda, until the step is about as long as the trust region's radius."""
    now = s.now
    model = s.model
    qp = s.model.program
    damping = least
    found = False
    for _ in range(12):
        if solve(qp, damping) and (norm(qp.step) <= 1.1 * now.radius or least == most):
            copy_row(model.step, qp.step)
            now.damping = damping
            most = damping
            found = True
            if damping == least or norm(qp.step) > 0.85 * now.radius:
                break
        else:
            least = damping
        damping = math.sqrt(least) * math.sqrt(most)
    return found


@kernel
def _judge(s: LmState) -> bool:
    """Take the point that was tried. True if the step fell short, and a correction for curvature may mend it."""
    now = s.now
    model = s.model
    value = linear.objective(s.model, s.outputs[0])
    if not value < now.best:
        return False
    now.best = value
    copy_row(s.best_point, s.trial[0])
    copy_row(s.best_outputs, s.outputs[0])
    copy_row(s.shifted, s.outputs[0])
    for k in range(len(model.step)):
        add_scaled(s.shifted, -model.step[k], model.slopes[k])
    now.corrections += 1
    return now.value - value < _GOOD * now.foreseen and now.corrections <= _MOST_CORRECTIONS


@kernel
def _conclude(s: LmState) -> None:
    """Resize the trust region, and move if the step has gained."""
    now = s.now
    model = s.model
    gain = s.now.value - s.now.best
    if gain > _GOOD * now.foreseen:
        now.radius = max(now.radius, 2.0 * now.length)
    elif gain < _POOR * now.foreseen:
        now.radius = now.length * (0.5 if gain > 0.0 else 0.3)
    if gain > 0.0:
        copy_row(model.point, s.best_point)
        copy_row(model.values, s.best_outputs)
        pace = now.gain
        now.gain = math.log(now.value / now.best)
        hopeless = max(pace, now.gain) < _HOPELESS * (math.log(now.best / now.incumbent) + 1e-7)
        model.now.phase = OVER if hopeless or now.best == 0.0 else DIFFERENCES
    model.now.retreats += gain <= 0.0 and not model.now.level
    now.rejected = 0 if gain > 0.0 else now.rejected + 1


@kernel
def _begin_step(s: LmState) -> None:
    """If no step can gain, the descent has converged, or else it needs other differences."""
    now = s.now
    model = s.model
    qp = s.model.program
    now.value = linear.objective(model, model.values)
    now.foreseen = 0.0
    linear.pose_gradient(model, model.values)
    most = norm(qp.gradient) / now.radius
    found = _find_step(s, 1e-14 * most, most)
    for k in range(len(model.step)):
        now.foreseen -= model.step[k] * (qp.gradient[k] + 0.5 * dot(qp.hessian[k], model.step))
    now.best = math.inf
    now.corrections = 0
    now.length = norm(model.step)
    if not found or now.foreseen <= SETTLED * now.value or now.rejected > _MOST_REJECTED:
        converged = most > 0.0 and model.now.level > 0 and not now.rejected
        model.now.level = model.now.level + 1
        now.rejected = 0
        now.radius = max(now.radius, 1e-3)
        model.now.phase = OVER if converged or model.now.level == len(DIFFERENCE_STEPS) else DIFFERENCES


@kernel
def _correct(s: LmState) -> bool:
    """Solve again for the shifted residuals. False if the step changes so much that they cannot be trusted."""
    model = s.model
    linear.pose_gradient(model, s.shifted)
    if not _find_step(s, s.now.damping, s.now.damping):
        return False
    change = 0.0
    for k in range(len(model.step)):
        change += (model.point[model.axes[k]] + model.step[k] - s.best_point[model.axes[k]]) ** 2
    return math.sqrt(change) < 0.5 * s.now.length


@kernel
def tell(s: LmState, costs: Floats) -> None:
    model = s.model
    if model.now.phase == STEP:
        if _judge(s) and _correct(s):
            return
        _conclude(s)
    elif linear.learn(model, s.trial, s.outputs[: len(costs)]):
        linear.pose_gauss_newton(model)
        model.now.phase = STEP
    if model.now.phase == STEP:
        _begin_step(s)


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
