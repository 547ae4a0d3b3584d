"""A linear model of all the outputs around a point, by finite differences. Shared by `sqp` and `lm`."""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.numerics.quadratic_program import QuadraticProgram, make_program, norm
from metaopt.core.algorithm import SearchTask, scalars
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng

# Steps in the unit cube, tried in turn when a descent is stuck. The first is for forward differences. The others are
# central: for the last digits, for values with few digits, and for bounds that are far too wide.
DIFFERENCE_STEPS = (2e-8, 4e-6, 1e-3, 1e-10)
SETTLED = 1e-14  # a relative gain that rounding could have made
_PRICE = 1e7  # of violating a linearised constraint, in units of the objective's slope
MOST_AXES = 1000  # a step costs the cube of their number
_MOST_CELLS = 20_000_000  # of the Jacobian

START, DIFFERENCES, PROGRAM, STEP, OVER = range(5)  # what a descent waits for


class Linearization(NamedTuple):
    """A descent's point, the slopes of its outputs there, and the quadratic program for its next step."""

    point: Floats
    values: Floats  # the outputs there
    axes: Ints  # the coordinates that move
    step: Floats  # along them, to the point that is being tried
    slopes: Floats  # a row of outputs for each axis
    norms: Floats  # of each constraint's gradient
    equality: Bools  # a mask over the constraints
    tolerance: Floats
    program: QuadraticProgram
    now: Any


def make_linearization(task: SearchTask, point: Floats, outputs: Floats | None) -> Linearization:
    """Along the real coordinates, or a random subset of them if they are too many. `outputs` saves an evaluation."""
    layout = task.outputs
    axes = np.flatnonzero(task.space.continuous).astype(np.int64)
    if len(axes) > (most := max(min(MOST_AXES, _MOST_CELLS // layout.width), 1)):
        axes = np.sort(axes[task.uniform(len(axes)).argsort()[:most]])
    count = len(layout.equality)
    phase = START if outputs is None else DIFFERENCES
    return Linearization(
        point=point.copy(),
        values=np.zeros(layout.width) if outputs is None else outputs.copy(),
        axes=axes,
        step=np.zeros(len(axes)),
        slopes=np.zeros((len(axes), layout.width)),
        norms=np.zeros(count),
        equality=layout.equality.copy(),
        tolerance=layout.tolerance.copy(),
        program=make_program(len(axes), count),
        now=scalars(
            phase=phase,
            residuals=layout.residuals,
            first=layout.width - count,  # of the constraints among the outputs
            level=0,  # in DIFFERENCE_STEPS
            probed=0,  # axes, in this round of differences
            rounds=0,
            retreats=0,  # steps that had to be shortened
            kinked=0,
            blind=0,
        ),
    )


def make_batch(model: Linearization) -> tuple[Floats, Floats]:
    """A state's `trial` and `outputs`, with room for the differences."""
    dim = len(model.point)
    width = len(model.values)
    rows = 2 * max(min(len(model.axes), 64, _MOST_CELLS // (10 * max(dim, width))), 1)
    return np.zeros((rows, dim)), np.zeros((rows, width))


@kernel
def objective(model: Linearization, outputs: Floats) -> float:
    """The objective of a row of outputs; infinite where there is none."""
    residuals = outputs[: model.now.residuals]
    value = dot(residuals, residuals) if len(residuals) else outputs[0]
    return value if math.isfinite(value) else math.inf


@kernel
def violation(model: Linearization, i: int, value: float) -> float:
    """How far constraint i is from holding, if it has this value."""
    return abs(value) if model.equality[i] else max(value, 0.0)


@kernel
def is_usable(model: Linearization, outputs: Floats, blind: bool) -> bool:
    """Whether a point has values of all the constraints, and of the objective unless the descent is `blind` to it."""
    usable = blind or objective(model, outputs) < math.inf
    for value in outputs[model.now.first :]:
        usable &= math.isfinite(value)
    return usable


@kernel
def _can_descend(model: Linearization) -> bool:
    """The objective may have no value outside the constraints. From there, a descent goes blind until it is inside."""
    now = model.now
    outside = False
    for i in range(len(model.norms)):
        outside |= violation(model, i, model.values[now.first + i]) > 0.0
    now.blind = objective(model, model.values) == math.inf
    now.kinked = now.retreats > 10 + 0.6 * now.rounds  # steps keep failing, as they do along a kink
    crawling = now.rounds > (30 + 3 * len(model.axes)) * (1 if now.kinked else 4)
    return len(model.axes) > 0 and not crawling and is_usable(model, model.values, outside)


@kernel
def ask(s: Any, rng: Rng, progress: float) -> int:
    """For a state with a `model`: the next points of its differences, or else the end of its step."""
    model = s.model
    now = s.model.now
    if now.phase == OVER or (now.phase == DIFFERENCES and not _can_descend(model)):
        return 0
    if now.phase != DIFFERENCES:
        copy_row(s.trial[0], model.point)
        for k in range(len(model.axes)):
            s.trial[0, model.axes[k]] = clip(model.point[model.axes[k]] + model.step[k])
        return 1
    each = 2 if now.level else 1
    size = DIFFERENCE_STEPS[now.level]
    rows = min(len(s.trial), each * (len(model.axes) - now.probed))
    for i in range(rows):
        j = model.axes[now.probed + i // each]
        x = model.point[j]
        inward = size if x < 0.5 else -size
        copy_row(s.trial[i], model.point)
        s.trial[i, j] += inward if i % each == 0 else -inward if size <= x <= 1.0 - size else 2.0 * inward
    return rows


@kernel
def learn(model: Linearization, trial: Floats, outputs: Floats) -> bool:
    """Take the first point, or slopes and the bounds of a step, for which a failed point is a wall. True when done."""
    now = model.now
    qp = model.program
    if now.phase == START:
        copy_row(model.values, outputs[0])
        now.phase = DIFFERENCES
        return False
    each = 2 if now.level else 1
    upper = len(model.norms)
    lower = upper + len(model.axes)
    for i in range(0, len(outputs), each):
        k = now.probed
        j = model.axes[now.probed]
        other = i + each - 1
        a = trial[i, j] - model.point[j]
        b = trial[other, j] - model.point[j]
        a_holds = is_usable(model, outputs[i], now.blind)
        b_holds = is_usable(model, outputs[other], now.blind)
        weight_a = a_holds / a
        weight_b = b_holds / b
        if a_holds and b_holds:  # the slope of the parabola through three points
            weight_a, weight_b = (b / (a * (b - a)), a / (b * (a - b))) if each == 2 else (weight_a, 0.0)
        for o in range(len(model.values)):
            from_a = weight_a * (outputs[i, o] - model.values[o]) if a_holds else 0.0
            model.slopes[k, o] = from_a + (weight_b * (outputs[other, o] - model.values[o]) if b_holds else 0.0)
        qp.offsets[upper + k] = model.point[j] - 1.0
        qp.offsets[lower + k] = -model.point[j]
        if not a_holds:
            qp.offsets[(upper if a > 0.0 else lower) + k] = 0.0
        if not b_holds:
            qp.offsets[(upper if b > 0.0 else lower) + k] = 0.0
        now.probed = (k + 1) % len(model.axes)
    now.rounds += now.probed == 0
    return now.probed == 0


@kernel
def pose_gradient(model: Linearization, outputs: Floats) -> None:
    """Write the objective's gradient into the program; that of a sum of squares where the residuals are `outputs`."""
    residuals = outputs[: model.now.residuals]
    for k in range(len(model.axes)):
        slope = 2.0 * dot(residuals, model.slopes[k]) if len(residuals) else model.slopes[k, 0]
        model.program.gradient[k] = 0.0 if model.now.blind else slope


@kernel
def pose_gauss_newton(model: Linearization) -> None:
    """Write the Hessian that a sum of squares would have if its residuals were linear."""
    hessian = model.program.hessian
    for k in range(len(hessian)):
        for j in range(k + 1):
            hessian[k, j] = hessian[j, k] = 2.0 * dot(model.slopes[k, : model.now.residuals], model.slopes[j])


@kernel
def pose_constraints(model: Linearization) -> None:
    """Write the linearised constraints into the program, as elastic rows."""
    first = model.now.first
    qp = model.program
    price = _PRICE * (norm(qp.gradient) + qp.hessian[0, 0])
    for i in range(len(model.norms)):
        normal = qp.normals[i]
        for k in range(len(normal)):
            normal[k] = model.slopes[k, first + i]
        model.norms[i] = norm(normal) or 1.0
        for k in range(len(normal)):
            normal[k] /= model.norms[i]
        qp.offsets[i] = model.values[first + i] / model.norms[i]
        qp.lowest[i] = -price if model.equality[i] else 0.0
        qp.highest[i] = price
