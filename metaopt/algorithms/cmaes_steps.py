"""One generation of CMA-ES. Equation numbers are those of Hansen's tutorial; `cmaes.py` lists the departures.

A generation is stored with one column for each point, so that the inner loops are long even in two dimensions.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.cholesky import factorise
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import argsort, dot
from metaopt.core.random import Rng, fill_normal

MARGIN, MIN_STD = range(2)
_MAX_STD = 1 / 3
_TOL_X = 1e-15  # of the unit cube
_TOL_FUN = 1e-12  # relative, so that the objective's units do not matter
_LEAST_PROGRESS = 0.01  # of the way to the incumbent, gained in a window of generations


class CmaesState(NamedTuple):
    trial: Floats
    axes: Ints  # the coordinates that are searched; the others keep their values in `trial`
    mean: Floats  # before the fold into the cube
    scaling: Floats  # of each coordinate, to keep its deviation within limits
    limits: Floats  # rows MARGIN and MIN_STD
    covariance: Floats  # the lower triangle; a single column if it is diagonal
    cholesky: Floats  # its Cholesky factor
    p_sigma: Floats  # the evolution path of the step size
    p_c: Floats  # and that of the covariance
    z: Floats  # standard normal draws
    y: Floats  # the same, with the covariance
    weights: Floats  # by rank
    mean_weights: Floats  # of each point, in the recombination
    rank_mu_weights: Floats  # of each point, in the rank-mu update
    scratch: Floats  # a number for each point
    order: Ints
    recent: Floats  # the best cost of each of the last generations
    now: Any


@kernel
def fold(x: float, margin: float) -> float:
    """Mirror at a margin outside the unit interval, and bend that margin in: a bound becomes a smooth minimum.

    A negative margin is a plain mirror inside the interval.
    """
    period = 2.0 + 4.0 * margin
    x = abs(x + margin - period * np.rint((x + margin) / period)) - margin
    below, above = max(margin - x, 0.0), max(x - 1.0 + margin, 0.0)
    return x + (below * below - above * above) / (4.0 * margin)


@kernel
def ask(s: CmaesState, rng: Rng, progress: float) -> int:
    if s.now.stopped:
        return 0
    pop = len(s.trial)
    fill_normal(rng, s.z)  # eq. 38
    diagonal, x = s.cholesky.shape[1] == 1, s.scratch
    for j, axis in enumerate(s.axes):
        y, z, factor = s.y[j], s.z[j], s.cholesky[j, 0 if diagonal else j]
        for i in range(s.now.pairs):
            z[pop - 1 - i] = -z[i]
        for i in range(pop):
            y[i] = factor * z[i]
        for k in range(0 if diagonal else j):
            z, factor = s.z[k], s.cholesky[j, k]
            for i in range(pop):
                y[i] += factor * z[i]  # eq. 39
        mean, step, margin = s.mean[j], s.now.sigma * s.scaling[j], s.limits[MARGIN, j]
        for i in range(pop):
            x[i] = fold(mean + step * y[i], margin)  # eq. 40
        for i in range(pop):
            s.trial[i, axis] = x[i]
    return pop


@kernel
def _weigh(s: CmaesState) -> None:
    """Give each point the weights of its rank. Equation 46 shrinks a negative one by the length of its step."""
    dim, pop = s.z.shape
    squared_norm = s.scratch
    for i in range(pop):
        squared_norm[i] = 0.0
    for j in range(dim):
        for i in range(pop):
            squared_norm[i] += s.z[j, i] * s.z[j, i]
    for rank in range(pop):
        i, weight = s.order[rank], s.weights[rank]
        s.mean_weights[i] = max(weight, 0.0)
        s.rank_mu_weights[i] = s.now.c_mu * (weight if weight > 0.0 else weight * dim / squared_norm[i])


@kernel
def _adapt(s: CmaesState) -> None:
    """Move the mean, and update the evolution paths, the covariance and the step size."""
    now, (dim, pop) = s.now, s.z.shape
    p_sigma, p_c, weighted_y = s.p_sigma, s.p_c, s.scratch
    normaliser = math.sqrt(now.c_sigma * (2.0 - now.c_sigma) * now.mu_eff)
    for j in range(dim):
        p_sigma[j] = (1.0 - now.c_sigma) * p_sigma[j] + normaliser * dot(s.mean_weights, s.z[j])  # eq. 43
    path_length = math.sqrt(dot(p_sigma, p_sigma)) / now.chi_n
    now.path_decay *= (1.0 - now.c_sigma) ** 2
    h_sigma = path_length < (1.4 + 2.0 / (dim + 1)) * math.sqrt(1.0 - now.path_decay)
    path_variance = now.c_c * (2.0 - now.c_c)
    normaliser = math.sqrt(path_variance * now.mu_eff) if h_sigma else 0.0
    decay = 1.0 + (0.0 if h_sigma else now.c_1 * path_variance) - now.c_1 - now.c_mu * now.weight_sum
    for j in range(dim):
        y, row = s.y[j], s.covariance[j]
        y_w = dot(s.mean_weights, y)  # eq. 41
        s.mean[j] += now.sigma * s.scaling[j] * y_w  # eq. 42
        p_c[j] = (1.0 - now.c_c) * p_c[j] + normaliser * y_w  # eq. 45
        for i in range(pop):
            weighted_y[i] = s.rank_mu_weights[i] * y[i]
        first = j if len(row) == 1 else 0
        for k in range(first, j + 1):
            rank_one, rank_mu = now.c_1 * p_c[j] * p_c[k], dot(weighted_y, s.y[k])
            row[k - first] = decay * row[k - first] + rank_one + rank_mu  # eq. 47
    now.sigma *= math.exp(min(now.c_sigma / now.d_sigma * (path_length - 1.0), 1.0))  # eq. 44


@kernel
def _limit_deviations(s: CmaesState) -> float:
    """Keep each coordinate's deviation within the box, and an integer's wide enough to move. Returns the widest."""
    widest = 0.0
    for j in range(len(s.mean)):
        deviation = s.now.sigma * s.scaling[j] * math.sqrt(s.covariance[j, min(j, s.cholesky.shape[1] - 1)])
        s.scaling[j] *= min(max(deviation, s.limits[MIN_STD, j]), _MAX_STD) / deviation
        widest = max(widest, deviation)
    return widest


@kernel
def has_stalled(s: CmaesState, costs: Floats) -> bool:
    """The termination criteria of appendix B.3, and one of ours: too slow to reach the incumbent."""
    now = s.now
    best, median, worst = costs[s.order[0]], costs[s.order[len(costs) // 2]], costs[s.order[-1]]
    now.flat_fitness = now.flat_fitness + 1 if worst - best <= _TOL_FUN * abs(best) else 0
    now.stagnant = 0 if best < now.best or median < now.median else now.stagnant + 1
    now.best, now.median = min(best, now.best), min(median, now.median)
    s.recent[now.generation % len(s.recent)] = highest = lowest = best
    for cost in s.recent:
        highest, lowest = max(highest, cost), min(lowest, cost)
    tol_fun = highest - lowest <= _TOL_FUN * abs(best)
    too_slow = highest - lowest < _LEAST_PROGRESS * (now.best - now.incumbent)
    return tol_fun or too_slow or now.flat_fitness > 2 or now.stagnant > now.patience


@kernel
def learn(s: CmaesState, costs: Floats) -> bool:
    """Update the distribution from a generation's costs. False if it has collapsed."""
    argsort(costs, s.order)
    _weigh(s)
    _adapt(s)
    s.now.generation += 1
    return (s.now.generation % s.now.lag != 0 or factorise(s.covariance, s.cholesky)) and _limit_deviations(s) > _TOL_X


@kernel
def tell(s: CmaesState, costs: Floats) -> None:
    s.now.stopped = not learn(s, costs) or has_stalled(s, costs)
