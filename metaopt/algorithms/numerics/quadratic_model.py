"""A quadratic model of the cost around the best point, and its minimum within a trust region.

There are fewer points than coefficients. So, as in Powell's NEWUOA, the Hessian changes as little as the points allow,
in the Frobenius norm. That is a kernel regression, with the kernel (a . b)^2 for offsets a and b. Further terms make
changes to the diagonal and to the trace cheaper, and a ridge lets the model miss the points that are far or high.
"""

import math

import numpy as np

from metaopt.algorithms.numerics.cholesky import factorise, solve_lower, solve_upper
from metaopt.compiler.operations import vrange
from metaopt.core.arrays import Floats
from metaopt.core.jit import jit, kernel
from metaopt.core.population import argsort, dot

# The kernel's weights, beside 1 for the whole Hessian.
_LINEAR = 1e4
_DIAGONAL = 2.0
_TRACE = 8.0
# The ridge's weights.
_FAR = 0.05
_HIGH = 0.01
_MEMORY = 0.8  # the most that is kept of the last Hessian


@jit
def ranked(values: Floats, rank: int) -> float:
    """The value that has `rank` others below it."""
    order = np.empty(len(values), np.int64)
    argsort(values, order)
    return values[order[min(rank, len(values) - 1)]]


@jit
def fit(offsets: Floats, deltas: Floats, gradient: Floats, hessian: Floats) -> bool:
    """Fit g . d + d . H d / 2 to the `deltas` of the cost at `offsets` of about unit length. False if it cannot."""
    count, dim = offsets.shape
    gram = np.empty((count, count))
    squares = np.empty((count, dim))
    norms = np.empty(count)
    weights = np.empty(count)
    predicted = np.zeros(count)
    typical = ranked(deltas, count // 2)
    for i in range(count):
        offset = offsets[i]
        norms[i] = dot(offset, offset)
        weights[i] = deltas[i]
        for j in range(dim):
            squares[i, j] = offset[j] * offset[j]
            predicted[i] += 0.5 * offset[j] * dot(hessian[j], offset)
        for k in range(i + 1):
            inner = dot(offset, offsets[k])
            diagonal = dot(squares[i], squares[k])
            gram[i, k] = (_LINEAR + inner) * inner + _DIAGONAL * diagonal + _TRACE * norms[i] * norms[k]
        height = min(deltas[i] / typical, 1e50) if typical > 0.0 else 0.0
        gram[i, i] += _FAR * norms[i] ** 4 + _HIGH * height * height + 1e-12 * (1.0 + gram[i, i])
    if not factorise(gram, gram):
        return False
    solve_lower(gram, weights)
    solve_lower(gram, predicted)
    kept = dot(predicted, weights) / dot(predicted, predicted)  # how much of the last Hessian the points bear out
    kept = _MEMORY * min(kept, 1.0) if kept > 0.0 else 0.0
    for i in vrange(count):
        weights[i] -= kept * predicted[i]
    solve_upper(gram, weights)
    for j in range(dim):
        row = hessian[j]
        gradient[j] = 0.0
        for k in vrange(dim):
            row[k] *= kept
        for i in range(count):
            term = weights[i] * offsets[i, j]
            gradient[j] += _LINEAR * term
            row[j] += 2.0 * (_DIAGONAL * term * offsets[i, j] + _TRACE * weights[i] * norms[i])
            for k in vrange(dim):
                row[k] += 2.0 * term * offsets[i, k]
    return math.isfinite(dot(gradient, gradient))


@kernel
def change(gradient: Floats, hessian: Floats, step: Floats) -> float:
    """What the model predicts for a step."""
    total = 0.0
    for j in range(len(step)):
        total += step[j] * (gradient[j] + 0.5 * dot(hessian[j], step))
    return total


@jit
def minimise(gradient: Floats, hessian: Floats, radius: float, lower: Floats, upper: Floats, step: Floats) -> None:
    """Truncated conjugate gradients (Steihaug 1983) from a `step` of zero. A coordinate stays at a bound it meets."""
    dim = len(step)
    slope = gradient.copy()
    direction = np.zeros(dim)
    free = np.ones(dim)
    curving = np.empty(dim)
    last = math.inf
    for _ in range(3 * dim):
        squared = 0.0
        for j in range(dim):
            squared += free[j] * slope[j] * slope[j]
        if not squared > 1e-24 * dot(gradient, gradient):
            return
        for j in vrange(dim):
            direction[j] = free[j] * (squared / last * direction[j] - slope[j])
        for j in range(dim):
            curving[j] = dot(hessian[j], direction)
        along = dot(step, direction)
        norm = dot(direction, direction)
        curvature = dot(direction, curving)
        to_edge = (math.sqrt(along * along + norm * max(radius * radius - dot(step, step), 0.0)) - along) / norm
        length = min(squared / curvature, to_edge) if curvature > 0.0 else to_edge
        blocked = -1
        for j in range(dim):
            to_bound = ((upper[j] if direction[j] > 0.0 else lower[j]) - step[j]) / direction[j]
            if direction[j] and to_bound < length:
                length = to_bound
                blocked = j
        for j in vrange(dim):
            step[j] += length * direction[j]
            slope[j] += length * curving[j]
        last = squared
        if blocked >= 0:
            free[blocked] = 0.0
            last = math.inf
        elif length == to_edge:
            return
