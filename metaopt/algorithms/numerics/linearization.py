"""A linear model of all the outputs around a point, by finite differences or from `jac`. Shared by `sqp` and `lm`."""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.numerics.quadratic_program import QuadraticProgram, make_program, norm
from metaopt.compiler.operations import flat
from metaopt.core import differences
from metaopt.core.algorithm import STILL_WORKING, Scalars, SearchTask, scalars
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.differences import NOISE_POINTS, FiniteDifferences, is_usable, make_differences, place_in_cube
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_CELLS, STRIDE, WORK_PER_CALL
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.spaces.space import LOG, Space

# The first guesses of the differences' steps, in the unit cube. They suit doubles, and bounds of a natural size.
FORWARD_STEP = 2e-8
_CENTRAL_STEP = 4e-6
MOST_AXES = 1000  # a step costs the cube of their number
SETTLED = 1e-14  # a relative gain that rounding could have made
_PRICE = 1e7  # of violating a linearised constraint, in units of the objective's slope
_STRAIGHT = 1e-8  # the most bend of a difference along which the outputs are linear
_BATCH_CELLS = 2_000_000  # of the points or the outputs that are asked for at a time
_MOST_MEASUREMENTS = 2  # of the noise, in one descent

START, DIFFERENCES, JAC, HESSIAN, PROGRAM, STEP, WALLS, OVER = range(8)  # what a descent waits for


class Linearization(NamedTuple):
    """A descent's point, the slopes of its outputs there, and the quadratic program for its next step."""

    local: FiniteDifferences
    axes: Ints  # the coordinates that move
    step: Floats  # along them, to the point that is being tried
    strides: Floats  # the longest step along each
    norms: Floats  # of each constraint's gradient
    equality: Bools  # a mask over the constraints
    tolerance: Floats
    straight: Bools  # of each coordinate: whether the outputs have been found linear in it
    slopes_ahead: Floats  # at the best end of a step; it has no rows unless a batch has room for their differences
    program: QuadraticProgram
    now: Scalars


def last_linearization(task: SearchTask) -> Linearization | None:
    """The linearisation with which the last stage ended, if it was a descent."""
    model = getattr(task.previous, "model", None)
    return model if isinstance(model, Linearization) else None


def _straight_coordinates(space: Space, earlier: Linearization | None) -> Bools:
    """The parameters in which the outputs are linear, as the latest central differences of a descent have shown."""
    if earlier is None:
        return np.zeros(space.dim, bool)
    straight = earlier.straight.copy()
    if not earlier.local.now["central"]:
        return straight
    axes = earlier.local.axes[earlier.local.axes["step"] > 0]
    low, high = space.edges[:, axes["index"]]
    is_log = space.scale[axes["index"]] == LOG
    bend_of_scale = np.where(is_log, (high / 2 - low / 2) * 2 * axes["step"], 0.0)
    straight[axes["index"]] = np.abs(axes["bend"] - bend_of_scale) < _STRAIGHT + 1e-3 * bend_of_scale
    return straight


def make_linearization(task: SearchTask, point: Floats, outputs: Floats | None) -> Linearization:
    """A model around `point`, along the real coordinates, or a random subset of them if they are too many.

    The point is evaluated first, unless its `outputs` are given.
    """
    layout = task.outputs
    axes = np.flatnonzero(task.space.continuous).astype(np.int64)
    most = max(min(MOST_AXES, MAX_CELLS // layout.width), 1)
    if len(axes) > most:
        axes = np.sort(axes[task.uniform(len(axes)).argsort()[:most]])
    local = make_differences(point, axes, layout)
    place_in_cube(local, task.space, FORWARD_STEP, _CENTRAL_STEP)
    if task.batch > 1:
        differences.expect_batches(local)
    if outputs is not None:
        local.values[:] = outputs
    count = len(layout.equality)
    earlier = last_linearization(task)
    precise = earlier is not None and bool(earlier.now["precise"]) and not task.jitter.any()
    looks_ahead = len(axes) < min(task.batch, _BATCH_CELLS // max(task.dim, layout.width)) and not task.has_jac
    return Linearization(
        local=local,
        axes=axes,
        step=np.zeros(len(axes)),
        strides=STRIDE * task.space.reach[axes],
        norms=np.zeros(count),
        equality=layout.equality.copy(),
        tolerance=layout.tolerance.copy(),
        straight=_straight_coordinates(task.space, earlier),
        slopes_ahead=np.zeros((len(axes) if looks_ahead else 0, layout.width)),
        program=make_program(len(axes), count),
        now=scalars(
            phase=START if outputs is None else DIFFERENCES,
            has_jac=task.has_jac,
            waits=0,  # for the slopes from `jac`
            lacks_slopes=0,  # whether `jac` has failed at this point
            is_ahead=0,  # whether `slopes_ahead` are those of the next point
            begun=0,  # whether the differences of this phase are under way
            precise=precise,  # whether the noise is known to be so low that the first guesses of the steps suit it
            probed=precise,  # whether the noise at the start is known
            wide=task.has_x0 and earlier is None,  # whether the bounds may only stand in for none
            central=0,  # from the time that forward differences led no further
            refined=0,  # whether that has just happened, so that their steps are yet to be checked
            measurements=0,  # of the noise
            posed=0,  # rows of the Hessian
            rounds=0,  # of differences
            retreats=0,  # steps that had to be shortened
            kinked=0,
            independent=0,  # whether it began at a new sample, and not near an earlier result
            at_rest=0,  # whether it ended because no step gained enough
        ),
    )


def make_batch(model: Linearization) -> tuple[Floats, Floats]:
    """A state's `trial` and `outputs`, with room for the differences."""
    dim = len(model.local.point)
    width = len(model.local.values)
    rows = max(2 * min(len(model.axes), 64, _BATCH_CELLS // max(dim, width)), NOISE_POINTS, 1 + len(model.slopes_ahead))
    return np.zeros((rows, dim)), np.zeros((rows, width))


@kernel
def objective(model: Linearization, outputs: Floats) -> float:
    """The objective of a row of outputs; infinite where there is none."""
    residuals = outputs[: model.local.now.residuals]
    value = dot(residuals, residuals) if len(residuals) else outputs[0]
    return value if math.isfinite(value) else math.inf


@kernel
def least_gain(model: Linearization, value: float) -> float:
    """The fall from this value of the objective that its noise could account for."""
    local = model.local
    noise = local.noise[0]
    if local.now.residuals:
        noise *= math.sqrt(abs(value) / local.now.residuals)
    return max(0.1 * noise, SETTLED * abs(value))


@kernel
def violation(model: Linearization, i: int, value: float) -> float:
    """How far constraint i is from holding, if it has this value."""
    return abs(value) if model.equality[i] else max(value, 0.0)


@kernel
def _can_descend(model: Linearization) -> bool:
    """Whether to go on. Where an infeasible point has no objective, a `blind` descent follows the constraints."""
    now = model.now
    local = model.local
    outside = False
    for i in range(len(model.norms)):
        outside |= violation(model, i, local.values[local.now.first + i]) > 0.0
    local.now.blind = objective(model, local.values) == math.inf
    now.kinked = now.retreats > 10 + 0.6 * now.rounds  # steps keep failing, as they do along a kink
    crawling = now.rounds > (30 + 3 * len(model.axes)) * (1 if now.kinked else 4)
    return len(model.axes) > 0 and not crawling and is_usable(local, local.values, outside)


@kernel
def stop(model: Linearization) -> None:
    """End the descent, since no step gains enough."""
    model.now.phase = OVER
    model.now.at_rest = True


@kernel
def refine(model: Linearization, failed: bool) -> None:
    """Turn to better differences once no step gains, or end the descent if there are none.

    `failed` says that the slopes have promised a gain that was not there, or that there were no slopes at all.
    """
    now = model.now
    now.phase = DIFFERENCES
    if failed and now.measurements < _MOST_MEASUREMENTS:
        now.measurements += 1
        differences.measure_noise(model.local)
    elif now.central:
        stop(model)
    now.central = True
    now.refined = True


@kernel
def _begin_differences(model: Linearization) -> None:
    """Begin to find the slopes. Differences are forward, except the last ones and first ones that choose the steps."""
    now = model.now
    if not _can_descend(model):
        now.phase = OVER
    elif now.has_jac and not now.lacks_slopes:
        now.phase = JAC
        now.waits = True
    elif now.is_ahead and not now.central:
        now.phase = JAC
        now.is_ahead = False
        copy_row(flat(model.local.slopes), flat(model.slopes_ahead))
    elif not now.probed:
        now.probed = True
        differences.measure_noise(model.local)
    else:
        if now.rounds == 0 and not now.precise:
            now.precise = differences.is_precise(model.local)
        explores = now.rounds == 0 and (now.wide or not now.precise)
        differences.begin(model.local, now.central or explores, not now.central or now.refined)
        now.refined = False
        now.begun = True


@kernel
def propose(model: Linearization, trial: Floats) -> int:
    """Write the next points of the differences, or else the end of the step, and return how many they are."""
    now = model.now
    local = model.local
    if now.phase == DIFFERENCES and not now.begun and not local.now.spacing:
        _begin_differences(model)
    if now.phase == OVER:
        return 0
    if now.phase == JAC:
        return STILL_WORKING
    if now.phase == DIFFERENCES:
        return differences.propose(local, trial)
    copy_row(trial[0], local.point)
    for k in range(len(model.axes)):
        trial[0, model.axes[k]] = clip(local.point[model.axes[k]] + model.step[k])
    if now.phase == START or now.central or not len(model.slopes_ahead):
        return 1
    differences.propose_forward(local, trial[0], trial[1:])
    return 1 + len(model.axes)


@kernel
def keep_slopes(model: Linearization, trial: Floats, outputs: Floats) -> None:
    """Keep the slopes at the end of a step, the best so far, if differences have been taken there."""
    model.now.is_ahead = len(outputs) > 1
    if model.now.is_ahead:
        differences.forward_slopes(model.local, trial[0], outputs[0], trial[1:], outputs[1:], model.slopes_ahead)


@kernel
def learn(model: Linearization, trial: Floats, outputs: Floats) -> bool:
    """Take the first point, or points of the differences. True once the slopes and the bounds of a step are known."""
    now = model.now
    if now.phase == START:
        copy_row(model.local.values, outputs[0])
        now.phase = DIFFERENCES
        return False
    if not differences.learn(model.local, trial, outputs):
        return False
    _end_round(model)
    return True


@kernel
def learn_from_jac(model: Linearization) -> bool:
    """Take slopes that have just come from `jac` or from ahead. If some are lacking, differences follow."""
    now = model.now
    if now.phase != JAC or now.waits:
        return False
    if not differences.take_given(model.local):
        now.lacks_slopes = True
        now.phase = DIFFERENCES
        return False
    _end_round(model)
    return True


@kernel
def _end_round(model: Linearization) -> None:
    now = model.now
    pose_bounds(model)
    now.begun = False
    now.lacks_slopes = False
    now.posed = 0
    now.rounds += 1


@kernel
def pose_bounds(model: Linearization) -> None:
    """Write the room on each side of the point into the program."""
    upper = len(model.norms)
    lower = upper + len(model.axes)
    for k in range(len(model.axes)):
        model.program.offsets[upper + k] = -min(model.local.axes[k].up, model.strides[k])
        model.program.offsets[lower + k] = -min(model.local.axes[k].down, model.strides[k])


@kernel
def pose_gradient(model: Linearization, outputs: Floats) -> None:
    """Write the objective's gradient into the program; that of a sum of squares where the residuals are `outputs`."""
    residuals = outputs[: model.local.now.residuals]
    for k in range(len(model.axes)):
        slope = 2.0 * dot(residuals, model.local.slopes[k]) if len(residuals) else model.local.slopes[k, 0]
        model.program.gradient[k] = 0.0 if model.local.now.blind else slope


@kernel
def pose_gauss_newton(model: Linearization) -> bool:
    """Work on the Hessian that a sum of squares would have if its residuals were linear. True once it is written."""
    hessian = model.program.hessian
    slopes = model.local.slopes
    residuals = model.local.now.residuals
    work = 0
    while model.now.posed < len(hessian) and work <= WORK_PER_CALL:
        k = model.now.posed
        for j in range(k + 1):
            hessian[k, j] = 2.0 * dot(slopes[k, :residuals], slopes[j])
            hessian[j, k] = hessian[k, j]
        model.now.posed += 1
        work += (k + 1) * residuals
    return model.now.posed == len(hessian)


@kernel
def pose_constraints(model: Linearization) -> None:
    """Write the linearised constraints into the program, as elastic rows."""
    first = model.local.now.first
    qp = model.program
    price = _PRICE * (norm(qp.gradient) + qp.hessian[0, 0])
    for i in range(len(model.norms)):
        normal = qp.normals[i]
        for k in range(len(normal)):
            normal[k] = model.local.slopes[k, first + i]
        model.norms[i] = norm(normal) or 1.0
        for k in range(len(normal)):
            normal[k] /= model.norms[i]
        qp.offsets[i] = model.local.values[first + i] / model.norms[i]
        qp.lowest[i] = -price if model.equality[i] else 0.0
        qp.highest[i] = price
