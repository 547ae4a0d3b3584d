"""A Gaussian process on a mixed space, with Matérn's 5/2 kernel.

The squared distance of two points adds w_j (x_j - y_j)^2 over ordered coordinates. A bit or a choice that differs adds
w_j + (z_a - z_b)^2, where each option has a latent position z, so that options which act alike come to lie close
(Zhang et al. 2020). The weights, the positions and the noise climb the posterior density by Adam's rule, a few steps
for each new point. A variable inside an option that is not chosen counts as lying in the middle of its range.

The prior expects a smooth function while the points are few, and a rougher one later. A smooth model finds a good
region sooner, but would then be too sure that there is no better one (Wabersich and Toussaint 2016).

It is written in NumPy, which is as quick in a first run as in any other. Call it under `one_blas_thread`.
"""

from typing import NamedTuple

import numpy as np

from metaopt.algorithms.operators.genes import UNORDERED, Genes, active_together
from metaopt.core.algorithm import Scalars, SearchTask, scalars
from metaopt.core.arrays import Floats, Ints

# The priors are normal: of ln w, of z, and of the logarithm of the noise's share of the variance.
# The medians of w, times the dimension.
ORDERED_WEIGHT = 1.5
UNORDERED_WEIGHT = 1.5
WEIGHT_SCALE = 0.7
FEW_POINTS = 1.5  # for each coordinate, past which those medians grow as the cube of the number of points
LATENT_SCALE = 0.3
NOISE_MEAN = -8.0
NOISE_SCALE = 3.0
LEAST_NOISE = 1e-9
LEARNING_RATE = 0.1  # in units of the prior's scale
MOST_LATENT = 32  # options of a choice that has latent positions
_LEAST_VARIANCE = 1e-12


class GaussianProcess(NamedTuple):
    """The kernel's parameters, and how a point is laid out as features, between which the distance is Euclidean.

    An ordered coordinate or a bit is one feature. A choice has one for each option, of which one is not 0.
    """

    levels: Ints  # of each choice with more than two options, and 0 for other coordinates
    owners: Ints  # the coordinate of each feature
    latent_at: Ints  # where a choice's positions begin in `theta`, or 0
    lengths: Floats  # of each coordinate's range, such that two values of a bit are 1 apart
    together: Floats  # how many coordinates are active when each one is
    roughening: float  # the factor by which the medians of the weights may grow
    genes: Genes
    theta: Floats  # each ln w, the noise's logarithm, and the positions
    prior: Floats  # rows of mean and scale
    adam: Floats  # rows of gradient, its mean, and its mean square
    now: Scalars


class Factorised(NamedTuple):
    """The kernel matrix K of some points, with its noise."""

    points: Floats
    features: Floats
    slopes: Floats  # of the kernel in the squared distance
    whitening: Floats  # the inverse of K's Cholesky factor


class Posterior(NamedTuple):
    """The process, given rows of targets that share its kernel. The prior's mean is 0."""

    data: Factorised
    alpha: Floats  # K^-1 targets, a row for each
    variances: Floats


def make_process(task: SearchTask, genes: Genes, roughening: float = 1.0) -> GaussianProcess:
    """A process with its parameters at their priors."""
    dim = task.dim
    unordered = genes.kind == UNORDERED
    levels = np.where(unordered & (genes.levels > 2), genes.levels, 0).astype(np.int64)
    latents = np.where(levels <= MOST_LATENT, levels, 0)
    prior = np.zeros((2, dim + 1 + latents.sum()))
    prior[0, :dim] = np.log(np.where(unordered, UNORDERED_WEIGHT, ORDERED_WEIGHT) / active_together(genes))
    prior[1, :dim] = WEIGHT_SCALE
    prior[:, dim] = (NOISE_MEAN, NOISE_SCALE)
    prior[1, dim + 1 :] = LATENT_SCALE
    theta = prior[0].copy()
    theta[dim + 1 :] = 0.1 * (task.uniform(latents.sum()) - 0.5)
    return GaussianProcess(
        levels=levels,
        owners=np.arange(dim).repeat(np.maximum(levels, 1)),
        latent_at=np.where(latents, dim + 1 + latents.cumsum() - latents, 0),
        lengths=np.where(unordered, 2.0, 1.0 / task.space.reach),
        together=active_together(genes),
        roughening=roughening,
        genes=genes,
        theta=theta,
        prior=prior,
        adam=np.zeros((3, len(theta))),
        now=scalars(steps=0, points=0),
    )


def at_rest(gp: GaussianProcess, points: Floats) -> Floats:
    """The same points, with their inactive coordinates in the middle."""
    if not len(gp.genes.conditions):
        return points
    active = np.ones(points.shape, bool)
    for j, parent, level in gp.genes.conditions:
        active[:, j] = active[:, parent] & (np.floor(points[:, parent] * gp.genes.levels[parent]) == level)
    return np.where(active, points, 0.5)


def _options(gp: GaussianProcess, points: Floats) -> Ints:
    """The option of each choice, and 0 for other coordinates. Points are in the middles of their bins."""
    return (points * gp.levels).astype(np.int64)


def _latent_places(gp: GaussianProcess, points: Floats) -> Ints:
    """For each point and each choice that has latent positions, where its option's position is in `theta`."""
    return (gp.latent_at + _options(gp, at_rest(gp, points)))[:, gp.latent_at > 0]


def _features(gp: GaussianProcess, points: Floats) -> Floats:
    """The points' features: a column for each of `owners`, and then one for each choice's latent position."""
    dim = len(gp.levels)
    rested = at_rest(gp, points)
    values = np.where(gp.levels, np.sqrt(0.5), (rested - 0.5) * gp.lengths) * np.exp(0.5 * gp.theta[:dim])
    if len(gp.owners) == dim:
        return values
    features = np.zeros((len(points), len(gp.owners)))
    columns = gp.owners.searchsorted(np.arange(dim)) + _options(gp, rested)
    features[np.arange(len(points))[:, None], columns] = values
    return np.hstack([features, gp.theta[_latent_places(gp, points)]])


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares = (first * first).sum(axis=1)[:, None] + (second * second).sum(axis=1) - 2.0 * first @ second.T
    return np.maximum(squares, 0.0)


def _matern(squares: Floats) -> tuple[Floats, Floats]:
    """The kernel at squared distances, and its slope."""
    r = np.sqrt(5.0 * squares)
    decay = np.exp(-r)
    linear = (1.0 + r) * decay
    return linear + 5.0 / 3.0 * squares * decay, -5.0 / 6.0 * linear


def _noise(gp: GaussianProcess) -> float:
    return np.exp(gp.theta[len(gp.levels)])


def _whitening(matrix: Floats, noise: float) -> Floats:
    """The inverse of the Cholesky factor of a covariance matrix with its noise."""
    while True:
        try:
            return _inverse_of_lower(np.asarray(np.linalg.cholesky(matrix + noise * np.eye(len(matrix))), float))
        except np.linalg.LinAlgError:  # rounding has outweighed the noise
            noise *= 100.0


def _inverse_of_lower(lower: Floats) -> Floats:
    """Invert a lower triangle by halves, since NumPy's inverse does not know that a matrix is triangular."""
    half = len(lower) // 2
    if half < 16:
        return np.asarray(np.linalg.inv(lower), float)
    inverse = np.zeros(lower.shape)
    inverse[:half, :half] = _inverse_of_lower(lower[:half, :half])
    inverse[half:, half:] = _inverse_of_lower(lower[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ lower[half:, :half] @ inverse[:half, :half]
    return inverse


def factorise(gp: GaussianProcess, points: Floats) -> Factorised:
    """Factorise the kernel matrix under the present parameters."""
    features = _features(gp, points)
    matrix, slopes = _matern(_squared_distances(features, features))
    np.fill_diagonal(matrix, 1.0)
    return Factorised(points, features, slopes, _whitening(matrix, LEAST_NOISE + _noise(gp)))


def misfits(data: Factorised, targets: Floats) -> Floats:
    """The negative log likelihood of each row of targets, but for the terms that do not depend on them."""
    whitened = targets @ data.whitening.T
    return 0.5 * len(data.points) * np.log(np.maximum((whitened * whitened).mean(axis=1), _LEAST_VARIANCE))


def condition(data: Factorised, targets: Floats) -> Posterior:
    """Fit each row of targets."""
    whitened = targets @ data.whitening.T
    variances = np.maximum((whitened * whitened).mean(axis=1), _LEAST_VARIANCE)
    return Posterior(data, whitened @ data.whitening, variances)


def believe(gp: GaussianProcess, posterior: Posterior, points: Floats, least: float) -> Posterior:
    """The posterior if some points had met their predictions, or `least` where those are lower.

    The Cholesky factor gains a block of rows, and is not computed anew.
    """
    data = posterior.data
    features = _features(gp, points)
    covariances = _matern(_squared_distances(features, data.features))[0]
    explained = covariances @ data.whitening.T
    rest = _matern(_squared_distances(features, features))[0] - explained @ explained.T
    corner = _whitening(rest, LEAST_NOISE + _noise(gp))
    rows = np.hstack([-corner @ explained @ data.whitening, corner])
    whitening = np.zeros((rows.shape[1], rows.shape[1]))
    whitening[: len(data.points), : len(data.points)] = data.whitening
    whitening[len(data.points) :] = rows
    surprises = np.maximum(least - posterior.alpha @ covariances.T, 0.0)
    alpha = surprises @ corner.T @ rows
    alpha[:, : len(data.points)] += posterior.alpha
    more = Factorised(np.vstack([data.points, points]), np.vstack([data.features, features]), data.slopes, whitening)
    return Posterior(more, alpha, posterior.variances)


def prior_means(gp: GaussianProcess) -> Floats:
    """The prior's mean of each parameter in `theta`, for as many points as the last gradient saw."""
    dim = len(gp.levels)
    crowding = gp.now["points"] / (FEW_POINTS * gp.together)
    means = gp.prior[0].copy()
    means[:dim] += np.log(np.clip(crowding**3, 1.0, gp.roughening))
    return means


def measure_gradient(gp: GaussianProcess, posterior: Posterior) -> None:
    """Store the gradient of the negative log posterior, for `improve_parameters`.

    It is half the trace of (K^-1 - alpha alpha' / variance) dK, plus the prior's part.
    """
    data = posterior.data
    dim = len(gp.levels)
    weighted = len(gp.owners)
    scaled = posterior.alpha / np.sqrt(posterior.variances)[:, None]
    mismatch = len(scaled) * (data.whitening.T @ data.whitening) - scaled.T @ scaled
    pull = mismatch * data.slopes
    forces = pull.sum(axis=1)[:, None] * data.features - pull @ data.features  # half the slope in each feature
    gp.now["points"] = len(data.points)
    gradient = (gp.theta - prior_means(gp)) / gp.prior[1] ** 2
    gradient[:dim] += np.bincount(gp.owners, (forces * data.features).sum(axis=0)[:weighted])
    gradient[dim] += 0.5 * _noise(gp) * mismatch.trace()
    gradient += np.bincount(_latent_places(gp, data.points).ravel(), 2.0 * forces[:, weighted:].ravel(), len(gradient))
    gp.adam[0] = gradient
    gp.now["steps"] += 1


def improve_parameters(gp: GaussianProcess) -> None:
    """One step of Adam, with the last gradient that was measured."""
    if not gp.now["steps"]:
        return
    gradient, mean, square = gp.adam
    centre = prior_means(gp)
    scale = gp.prior[1]
    mean += 0.3 * (gradient - mean)
    square += max(0.05, 1.0 / gp.now["steps"]) * (gradient**2 - square)
    moved = gp.theta - LEARNING_RATE * scale * mean / (np.sqrt(square) + 1e-12)
    gp.theta[:] = np.minimum(np.maximum(moved, centre - 6.0 * scale), centre + 6.0 * scale)


def predict(gp: GaussianProcess, posterior: Posterior, points: Floats) -> tuple[Floats, Floats, Floats]:
    """For each row of targets the points' means and standard deviations, and their squared distances from the data."""
    squares = _squared_distances(_features(gp, points), posterior.data.features)
    covariances = _matern(squares)[0]
    whitened = covariances @ posterior.data.whitening.T
    unexplained = np.maximum(1.0 - (whitened * whitened).sum(axis=1), 1e-14)
    return posterior.alpha @ covariances.T, np.sqrt(posterior.variances[:, None] * unexplained), squares.min(axis=1)
