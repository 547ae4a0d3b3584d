"""A dense solver of small quadratic programs, for the steps of `sqp` and `lm`.

Goldfarb and Idnani (1983), "A numerically stable dual method for solving strictly convex quadratic programs".

It minimises `gradient @ d + d @ hessian @ d / 2` subject to `offsets + normals @ d <= 0`. One departure: each
multiplier has a range. One that reaches below zero makes its row an equality. A finite end makes the row elastic, as in
Fletcher's Sl1QP, so that rows which contradict each other still give a step: the one that violates them least.

A large program takes seconds. So after `begin`, each call of `advance` does at most a fixed amount of work.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Scalars, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import hypot
from metaopt.core.jit import kernel
from metaopt.core.limits import WORK_PER_CALL
from metaopt.core.population import dot

_SLOPE_ERROR = 1e-7  # of normals from finite differences: within it, a row repeats the others


class QuadraticProgram(NamedTuple):
    hessian: Floats
    gradient: Floats
    metric: Floats  # the damping of each variable is multiplied by this
    normals: Floats  # a row of length 1 or 0 for each constraint, then the upper bounds, then the lower bounds
    offsets: Floats
    lowest: Floats  # the range of each multiplier
    highest: Floats
    multipliers: Floats
    step: Floats
    basis: Floats  # the paper's J, transposed
    triangle: Floats  # its R, transposed
    active: Ints  # the first `now.active` are the rows that hold with equality
    rotated: Floats  # scratch: its d
    dual_step: Floats  # scratch: its r
    now: Scalars


def make_program(dim: int, constraints: int) -> QuadraticProgram:
    """A program of zeros, with rows for `constraints` inequalities and for the bounds of `dim` variables."""
    rows = constraints + 2 * dim
    return QuadraticProgram(
        hessian=np.zeros((dim, dim)),
        gradient=np.zeros(dim),
        metric=np.ones(dim),
        normals=np.vstack([np.zeros((constraints, dim)), np.eye(dim), -np.eye(dim)]),
        offsets=np.zeros(rows),
        lowest=np.zeros(rows),
        highest=np.full(rows, np.inf),
        multipliers=np.zeros(rows),
        step=np.zeros(dim),
        basis=np.zeros((dim, dim)),
        triangle=np.zeros((dim, dim)),
        active=np.zeros(dim, np.int64),
        rotated=np.zeros(dim),
        dual_step=np.zeros(dim),
        now=scalars(
            active=0,
            damping=0.0,
            factorised=0,  # rows of the basis
            pursued=0,  # rows that were violated
            solved=0,
            work=0,  # multiplications since the last pause
        ),
    )


@kernel
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    """`target += factor * source`."""
    for j in vrange(len(target)):
        target[j] += factor * source[j]


@kernel
def norm(vector: Floats) -> float:
    """The Euclidean length."""
    return math.sqrt(dot(vector, vector))


@kernel
def _factorise_row(qp: QuadraticProgram, j: int) -> bool:
    """Write row j of the inverse of the damped Hessian's Cholesky factor to the basis. False if there is none."""
    row = qp.basis[j]
    pivot = qp.hessian[j, j] + qp.now.damping * qp.metric[j]
    for k in vrange(len(row)):
        row[k] = 0.0
    row[j] = 1.0
    for k in range(j):
        factor = dot(qp.basis[k, : k + 1], qp.hessian[j])
        pivot -= factor * factor
        add_scaled(row[: k + 1], -factor, qp.basis[k])
    if not 0.0 < pivot < math.inf:
        return False
    for k in vrange(j + 1):
        row[k] /= math.sqrt(pivot)
    return True


@kernel
def _rotate(qp: QuadraticProgram, k: int, first: float, second: float, columns: Floats) -> float:
    """Givens' rotation of rows k and k + 1 of the basis, and of `columns`, that takes (first, second) to (r, 0)."""
    if second == 0.0:
        return first
    length = hypot(first, second)
    cos = first / length
    sin = second / length
    upper = qp.basis[k]
    lower = qp.basis[k + 1]
    for j in vrange(len(upper)):
        a = upper[j]
        b = lower[j]
        upper[j] = cos * a + sin * b
        lower[j] = cos * b - sin * a
    for i in range(len(columns)):
        a = columns[i, k]
        b = columns[i, k + 1]
        columns[i, k] = cos * a + sin * b
        columns[i, k + 1] = cos * b - sin * a
    return length


@kernel
def _activate(qp: QuadraticProgram, row: int) -> None:
    count = qp.now.active
    rotated = qp.rotated
    for k in range(len(rotated) - 2, count - 1, -1):
        rotated[k] = _rotate(qp, k, rotated[k], rotated[k + 1], qp.triangle[:0])
    for k in vrange(count + 1):
        qp.triangle[count, k] = rotated[k]
    qp.active[count] = row
    qp.now.active = count + 1


@kernel
def _release(qp: QuadraticProgram, position: int) -> None:
    count = qp.now.active = qp.now.active - 1
    for k in range(position, count):
        _rotate(qp, k, qp.triangle[k + 1, k], qp.triangle[k + 1, k + 1], qp.triangle[k + 1 : count + 1])
        qp.active[k] = qp.active[k + 1]
        for j in range(k + 1):
            qp.triangle[k, j] = qp.triangle[k + 1, j]


@kernel
def _most_violated(qp: QuadraticProgram) -> int:
    """The row that is farthest from zero on a side to which its multiplier can move; -1 if there is none."""
    worst = _SLOPE_ERROR * norm(qp.step) + 1e-16
    chosen = -1
    for i in range(len(qp.offsets)):
        value = qp.offsets[i] + dot(qp.normals[i], qp.step)
        movable = qp.multipliers[i] < qp.highest[i] if value > 0.0 else qp.multipliers[i] > qp.lowest[i]
        if movable and abs(value) > worst:
            for k in range(qp.now.active):
                movable &= qp.active[k] != i
            if movable:
                worst = abs(value)
                chosen = i
    return chosen


@kernel
def _pursue(qp: QuadraticProgram, row: int) -> bool:
    """Step 2 of the paper: move one multiplier until its row holds. False if an active row had to go first."""
    count = qp.now.active
    rotated = qp.rotated
    dual = qp.dual_step
    multipliers = qp.multipliers
    value = qp.offsets[row] + dot(qp.normals[row], qp.step)
    sign, end = (1.0, qp.highest[row]) if value > 0.0 else (-1.0, qp.lowest[row])
    for k in range(len(rotated)):
        rotated[k] = dual[k] = dot(qp.basis[k], qp.normals[row])
    free = dot(rotated[count:], rotated[count:])
    independent = free > 1e-26 * dot(rotated, rotated)
    full = abs(value) / free if independent else math.inf
    length = min(full, abs(end - multipliers[row]))
    blocking = -1
    for k in range(count - 1, -1, -1):
        dual[k] /= qp.triangle[k, k]
        add_scaled(dual[:k], -dual[k], qp.triangle[k])
        i = qp.active[k]
        room = multipliers[i] - qp.lowest[i] if sign * dual[k] > 0.0 else qp.highest[i] - multipliers[i]
        if room < length * abs(dual[k]):
            length = room / abs(dual[k])
            blocking = k
    for k in range(count):
        multipliers[qp.active[k]] -= sign * length * dual[k]
    for k in range(count, len(rotated) if independent else 0):
        add_scaled(qp.step, -sign * length * rotated[k], qp.basis[k])
    multipliers[row] += sign * length
    if blocking >= 0:
        i = qp.active[blocking]
        multipliers[i] = qp.lowest[i] if sign * dual[blocking] > 0.0 else qp.highest[i]
        _release(qp, blocking)
    elif independent and length == full:
        _activate(qp, row)
    else:
        multipliers[row] = end
    return blocking < 0


@kernel
def _step_without_constraints(qp: QuadraticProgram) -> None:
    qp.now.active = 0
    for i in vrange(len(qp.multipliers)):
        qp.multipliers[i] = 0.0
    for j in vrange(len(qp.step)):
        qp.step[j] = 0.0
    for k in range(len(qp.step)):
        add_scaled(qp.step, -dot(qp.basis[k], qp.gradient), qp.basis[k])


@kernel
def begin(qp: QuadraticProgram, damping: float) -> None:
    """Begin to solve the program, with `damping` added to the Hessian's diagonal."""
    qp.now.damping = damping
    qp.now.factorised = 0
    qp.now.pursued = 0
    qp.now.solved = False


@kernel
def _must_pause(qp: QuadraticProgram) -> bool:
    """Whether a call has had its share of work. Small programs add up, as one step may solve many."""
    if qp.now.work <= WORK_PER_CALL:
        return False
    qp.now.work = 0
    return True


@kernel
def advance(qp: QuadraticProgram) -> bool:
    """Work on the solution. True once `step` and `multipliers` are set, or rounding has left `now.solved` false."""
    now = qp.now
    dim = len(qp.step)
    while now.factorised < dim:
        if _must_pause(qp):
            return False
        if not _factorise_row(qp, now.factorised):
            return True
        now.factorised += 1
        now.work += now.factorised**2
        if now.factorised == dim:
            _step_without_constraints(qp)
    while now.pursued < 10 * len(qp.offsets):  # degenerate rows can cycle
        if _must_pause(qp):
            return False
        row = _most_violated(qp)
        if row < 0:
            break
        while not _pursue(qp, row):
            now.work += 3 * dim * dim
        now.pursued += 1
        now.work += (len(qp.offsets) + 3 * dim) * dim
    now.solved = norm(qp.step) < math.inf
    return True


@kernel
def correct(qp: QuadraticProgram, excess: Floats, step: Floats) -> None:
    """Add to `step` the shortest move, by the Hessian, that lowers each active row by its `excess`."""
    shares = qp.dual_step
    for k in range(qp.now.active):
        shares[k] = (excess[qp.active[k]] - dot(shares[:k], qp.triangle[k])) / qp.triangle[k, k]
        add_scaled(step, -shares[k], qp.basis[k])
