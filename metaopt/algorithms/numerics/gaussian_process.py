"""A Gaussian process on a mixed space, with Matérn's 5/2 kernel.

The squared distance of two points adds w_j (x_j - y_j)^2 over ordered coordinates. A bit or a choice that differs adds
w_j + (z_a - z_b)^2, where each option has a latent position z, so that options which act alike come to lie close
(Zhang et al. 2020). The weights, the positions and the noise climb the posterior density by Adam's rule, a few steps
for each new point.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.numerics import cholesky
from metaopt.algorithms.operators.genes import UNORDERED, Genes, level_of
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import SearchTask, scalars
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.elementary import exp, log
from metaopt.core.jit import kernel
from metaopt.core.population import dot

# The priors are normal: of ln w, of z, and of the logarithm of the noise's share of the variance.
# The medians of w, times the dimension.
ORDERED_WEIGHT = 15.0
UNORDERED_WEIGHT = 1.5
WEIGHT_SCALE = 1.2
LATENT_SCALE = 0.3
NOISE_MEAN = -8.0
NOISE_SCALE = 3.0
LEAST_NOISE = 1e-9
LEARNING_RATE = 0.1  # in units of the prior's scale
MOST_LATENT = 32  # options of a choice that has latent positions


class GaussianProcess(NamedTuple):
    """The data, the kernel's parameters, and the factors from which predictions are made."""

    inputs: Floats  # coordinate x point; a bit or a choice is its level
    targets: Floats  # of the first `now.count` points, with mean 0
    unordered: Bools
    levels: Floats
    latent_at: Ints  # where a choice's positions begin in `theta`, or 0
    theta: Floats  # each ln w, the noise's logarithm, and the positions
    prior: Floats  # rows of mean and scale
    adam: Floats  # rows of gradient, its mean, and its mean square
    weights: Floats
    positions: Floats  # like `inputs`: ordered coordinates times the root of their weight, and latent positions
    slopes: Floats  # of the kernel in the squared distance
    factor: Floats  # L, and then the inverse of K
    inverse: Floats  # of L, transposed
    alpha: Floats  # K^-1 targets
    row: Floats  # scratch
    now: Any


def make_process(task: SearchTask, genes: Genes, capacity: int) -> GaussianProcess:
    """A process with no data yet, and with room for `capacity` points."""
    dim = task.dim
    unordered = genes.kind == UNORDERED
    latents = np.where(unordered & (genes.levels > 2) & (genes.levels <= MOST_LATENT), genes.levels, 0).astype(np.int64)
    prior = np.zeros((2, dim + 1 + latents.sum()))
    prior[0, :dim] = np.where(unordered, log(UNORDERED_WEIGHT / dim), log(ORDERED_WEIGHT / dim))
    prior[1, :dim] = WEIGHT_SCALE
    prior[:, dim] = (NOISE_MEAN, NOISE_SCALE)
    prior[1, dim + 1 :] = LATENT_SCALE
    theta = prior[0].copy()
    theta[dim + 1 :] = 0.1 * (task.uniform(latents.sum()) - 0.5)
    return GaussianProcess(
        inputs=np.zeros((dim, capacity)),
        targets=np.zeros(capacity),
        unordered=unordered,
        levels=genes.levels.copy(),
        latent_at=np.where(latents, dim + 1 + latents.cumsum() - latents, 0),
        theta=theta,
        prior=prior,
        adam=np.zeros((3, len(theta))),
        weights=np.zeros(dim),
        positions=np.zeros((dim, capacity)),
        slopes=np.zeros((capacity, capacity)),
        factor=np.zeros((capacity, capacity)),
        inverse=np.zeros((capacity, capacity)),
        alpha=np.zeros(capacity),
        row=np.zeros((2, capacity)),
        now=scalars(count=0, steps=0, variance=1.0, nearest=0.0),
    )


@kernel
def input_of(gp: GaussianProcess, j: int, share: float) -> float:
    """Coordinate j of the unit cube as the process takes it: a bit or a choice by its level."""
    return level_of(share, gp.levels[j]) if gp.unordered[j] else share


@kernel
def _position(gp: GaussianProcess, j: int, value: float) -> float:
    if gp.unordered[j]:
        return gp.theta[gp.latent_at[j] + int(value)] if gp.latent_at[j] else 0.0
    return math.sqrt(gp.weights[j]) * value


@kernel
def _add_distances(gp: GaussianProcess, j: int, value: float, squares: Floats) -> None:
    """Coordinate j's part of the squared distances from a value to the first points."""
    position = _position(gp, j, value)
    weight = gp.weights[j] * gp.unordered[j]
    inputs = gp.inputs[j]
    positions = gp.positions[j]
    for b in vrange(len(squares)):
        squares[b] += (positions[b] - position) ** 2 + (weight if inputs[b] != value else 0.0)


@kernel
def _matern(square: float) -> tuple[float, float]:
    """The kernel at a squared distance, and its slope."""
    r = math.sqrt(5.0 * square)
    decay = exp(-r)
    return (1.0 + r + r * r / 3.0) * decay, -5.0 / 6.0 * (1.0 + r) * decay


@kernel
def invert_kernel(gp: GaussianProcess) -> None:
    """Invert K, the kernel matrix with its noise, by Cholesky's method."""
    n = gp.now.count
    dim = len(gp.inputs)
    factor = gp.factor
    inverse = gp.inverse
    for j in range(dim):
        gp.weights[j] = exp(gp.theta[j])
        for b in range(n):
            gp.positions[j, b] = _position(gp, j, gp.inputs[j, b])
    noise = LEAST_NOISE + exp(gp.theta[dim])
    for a in range(n):
        row = factor[a, :a]
        for b in vrange(a):
            row[b] = 0.0
        for j in range(dim):
            _add_distances(gp, j, gp.inputs[j, a], row)
        for b in range(a):
            row[b], gp.slopes[a, b] = _matern(row[b])
        factor[a, a] = 1.0 + noise
    cholesky.factorise(factor[:n], factor[:n])  # the noise keeps every pivot far above rounding
    for a in range(n):
        inverse[a, a] = 1.0 / factor[a, a]
        for b in range(a):
            inverse[b, a] = -dot(factor[a, b:a], inverse[b, b:]) * inverse[a, a]
    for a in range(n):
        for b in range(a + 1):
            factor[a, b] = factor[b, a] = dot(inverse[a, a:n], inverse[b, a:])


@kernel
def condition(gp: GaussianProcess) -> float:
    """Fit the targets. Returns their negative log likelihood, but for the terms that do not depend on them."""
    targets = gp.targets[: gp.now.count]
    for a in range(len(targets)):
        gp.alpha[a] = dot(targets, gp.factor[a])
    gp.now.variance = max(dot(targets, gp.alpha) / len(targets), 1e-12)
    return 0.5 * len(targets) * log(gp.now.variance)


@kernel
def measure_gradient(gp: GaussianProcess) -> None:
    """Of the negative log posterior: half the trace of (K^-1 - alpha alpha' / variance) dK, and the prior's part."""
    gp.now.steps += 1
    n = gp.now.count
    dim = len(gp.inputs)
    gradient = gp.adam[0]
    alpha = gp.alpha
    for k in vrange(len(gradient)):
        gradient[k] = (gp.theta[k] - gp.prior[0, k]) / gp.prior[1, k] ** 2
    noise = exp(gp.theta[dim])
    for a in range(n):
        pull = gp.row[0, :a]
        scaled = alpha[a] / gp.now.variance
        gradient[dim] += 0.5 * noise * (gp.factor[a, a] - scaled * alpha[a])
        for b in vrange(a):
            pull[b] = (gp.factor[a, b] - scaled * alpha[b]) * gp.slopes[a, b]
        for j in range(dim):
            inputs = gp.inputs[j]
            positions = gp.positions[j]
            total = 0.0
            for b in range(a):
                total += pull[b] * ((inputs[b] != inputs[a]) if gp.unordered[j] else (inputs[b] - inputs[a]) ** 2)
            gradient[j] += gp.weights[j] * total
            for b in range(a if gp.latent_at[j] else 0):
                force = 2.0 * pull[b] * (positions[a] - positions[b])
                gradient[gp.latent_at[j] + int(inputs[a])] += force
                gradient[gp.latent_at[j] + int(inputs[b])] -= force


@kernel
def improve_parameters(gp: GaussianProcess) -> None:
    """One step of Adam, with the last gradient that was measured."""
    gradient = gp.adam[0]
    mean = gp.adam[1]
    square = gp.adam[2]
    for k in vrange(len(gradient) if gp.now.steps else 0):
        mean[k] += 0.3 * (gradient[k] - mean[k])
        square[k] += max(0.05, 1.0 / gp.now.steps) * (gradient[k] ** 2 - square[k])
        moved = gp.theta[k] - LEARNING_RATE * gp.prior[1, k] * mean[k] / (math.sqrt(square[k]) + 1e-12)
        gp.theta[k] = min(max(moved, gp.prior[0, k] - 6.0 * gp.prior[1, k]), gp.prior[0, k] + 6.0 * gp.prior[1, k])


@kernel
def predict(gp: GaussianProcess, point: Floats) -> tuple[float, float]:
    """The mean and the standard deviation at a point. `now.nearest` gets its squared distance from the data."""
    n = gp.now.count
    k = gp.row[0, :n]
    whitened = gp.row[1, :n]
    for b in vrange(n):
        k[b] = whitened[b] = 0.0
    for j in range(len(point)):
        _add_distances(gp, j, input_of(gp, j, point[j]), k)
    nearest = np.inf
    for b in range(n):
        nearest = min(nearest, k[b])
    gp.now.nearest = nearest
    for b in range(n):
        k[b] = _matern(k[b])[0]
    for b in range(n):
        row = gp.inverse[b, b:n]
        rest = whitened[b:]
        for a in vrange(len(row)):
            rest[a] += k[b] * row[a]
    return dot(k, gp.alpha), math.sqrt(gp.now.variance * max(1.0 - dot(whitened, whitened), 1e-14))
