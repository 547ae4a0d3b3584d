"""One generation of CMA-ES. Equation numbers are those of Hansen's tutorial; `cmaes.py` lists the departures.

A generation is stored with one column for each point, so that the inner loops are long even in two dimensions.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import argsort, dot
from metaopt.core.random import Rng, fill_normal

MARGIN, LEAST_DEVIATION, LEAST_MEAN = range(3)
_MOST_DEVIATION = 1 / 3
_RESOLUTION = 1e-15  # of the unit cube, and of a pivot against its variance
_SETTLED = 1e-12  # relative, so that the objective's units do not matter
_HOPELESS = 0.01  # of the way to the record, gained in a window of generations


class State(NamedTuple):
    trial: Floats
    mean: Floats  # before the fold into the cube
    stretch: Floats  # of each coordinate, to keep its deviation within limits
    limits: Floats  # rows MARGIN, LEAST_DEVIATION and LEAST_MEAN
    covariance: Floats  # the lower triangle; a single column if it is diagonal
    root: Floats  # its Cholesky factor
    paths: Floats  # p_sigma and p_c
    z: Floats
    y: Floats
    weights: Floats  # by rank
    by_point: Floats  # scratch: weights for the mean, weights for the covariance, and a product
    order: Ints
    recent: Floats  # the best cost of each of the last generations
    now: Any


@kernel
def _fold(x: float, margin: float) -> float:
    """Mirror at a margin outside the unit interval, and bend that margin in: a bound becomes a smooth minimum."""
    period = 2.0 + 4.0 * margin
    x = abs(x + margin - period * np.rint((x + margin) / period)) - margin
    below, above = max(margin - x, 0.0), max(x - 1.0 + margin, 0.0)
    return x + (below * below - above * above) / (4.0 * margin)


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    if s.now.over:
        return 0
    dim, pop = s.z.shape
    fill_normal(rng, s.z)
    diagonal, x = s.root.shape[1] == 1, s.by_point[2]
    for j in range(dim):
        y, z, factor = s.y[j], s.z[j], s.root[j, 0 if diagonal else j]
        for i in range(s.now.pairs):
            z[pop - 1 - i] = -z[i]
        for i in range(pop):
            y[i] = factor * z[i]
        for k in range(0 if diagonal else j):
            z, factor = s.z[k], s.root[j, k]
            for i in range(pop):
                y[i] += factor * z[i]
        mean, step, margin = s.mean[j], s.now.sigma * s.stretch[j], s.limits[MARGIN, j]
        for i in range(pop):
            x[i] = _fold(mean + step * y[i], margin)  # equation 40
        for i in range(pop):
            s.trial[i, j] = x[i]
    return pop


@kernel
def _weigh(s: State) -> None:
    """Give each point the weights of its rank. Equation 46 shrinks a negative one by the length of its step."""
    dim, pop = s.z.shape
    length = s.by_point[2]
    for i in range(pop):
        length[i] = 0.0
    for j in range(dim):
        for i in range(pop):
            length[i] += s.z[j, i] * s.z[j, i]
    for rank in range(pop):
        i, weight = s.order[rank], s.weights[rank]
        s.by_point[0, i] = max(weight, 0.0)
        s.by_point[1, i] = s.now.c_mu * (weight if weight > 0.0 else weight * dim / length[i])


@kernel
def _adapt(s: State) -> None:
    now, (dim, pop) = s.now, s.z.shape
    for_mean, for_covariance, weighted = s.by_point[0], s.by_point[1], s.by_point[2]
    p_sigma, p_c = s.paths[0], s.paths[1]
    push = math.sqrt(now.c_sigma * (2.0 - now.c_sigma) * now.mu_eff)
    for j in range(dim):
        p_sigma[j] = (1.0 - now.c_sigma) * p_sigma[j] + push * dot(for_mean, s.z[j])  # equation 43
    length = math.sqrt(dot(p_sigma, p_sigma)) / now.expected_length
    now.faded *= (1.0 - now.c_sigma) ** 2
    steady = length < (1.4 + 2.0 / (dim + 1)) * math.sqrt(1.0 - now.faded)  # h_sigma
    share = now.c_c * (2.0 - now.c_c)
    push = math.sqrt(share * now.mu_eff) if steady else 0.0
    kept = 1.0 + (0.0 if steady else now.c_1 * share) - now.c_1 - now.c_mu * now.weight_sum
    for j in range(dim):
        y, row = s.y[j], s.covariance[j]
        shift = dot(for_mean, y)
        s.mean[j] += now.sigma * s.stretch[j] * shift  # equation 42
        p_c[j] = (1.0 - now.c_c) * p_c[j] + push * shift  # equation 45
        for i in range(pop):
            weighted[i] = for_covariance[i] * y[i]
        first = j if len(row) == 1 else 0
        for k in range(first, j + 1):
            row[k - first] = kept * row[k - first] + now.c_1 * p_c[j] * p_c[k] + dot(weighted, s.y[k])  # equation 47
    now.sigma *= math.exp(min(now.c_sigma / now.damping * (length - 1.0), 1.0))  # equation 44


@kernel
def _factorise(s: State) -> bool:
    """Cholesky's method. False if rounding has used up a pivot."""
    for j in range(len(s.root)):
        row, last = s.root[j], min(j, s.root.shape[1] - 1)
        for k in range(last):
            row[k] = (s.covariance[j, k] - dot(row[:k], s.root[k])) / s.root[k, k]
        pivot = s.covariance[j, last] - dot(row[:last], row)
        if not pivot > _RESOLUTION * s.covariance[j, last]:
            return False
        row[last] = math.sqrt(pivot)
    return True


@kernel
def _limit_deviations(s: State) -> float:
    """Keep each coordinate's deviation within the box, and an integer's wide enough to move. Returns the widest."""
    widest = 0.0
    for j in range(len(s.mean)):
        deviation = s.now.sigma * s.stretch[j] * math.sqrt(s.covariance[j, min(j, s.root.shape[1] - 1)])
        s.stretch[j] *= min(max(deviation, s.limits[LEAST_DEVIATION, j]), _MOST_DEVIATION) / deviation
        s.mean[j] = min(max(s.mean[j], s.limits[LEAST_MEAN, j]), 1.0 - s.limits[LEAST_MEAN, j])
        widest = max(widest, deviation)
    return widest


@kernel
def _has_stalled(s: State, costs: Floats) -> bool:
    """Whether the costs have become one, stopped falling, or fall too slowly to reach the record."""
    now = s.now
    best, median, worst = costs[s.order[0]], costs[s.order[len(costs) // 2]], costs[s.order[-1]]
    now.flat = now.flat + 1 if worst - best <= _SETTLED * abs(best) else 0
    now.idle = 0 if best < now.best or median < now.median else now.idle + 1
    now.best, now.median = min(best, now.best), min(median, now.median)
    s.recent[now.generation % len(s.recent)] = highest = lowest = best
    for cost in s.recent:
        highest, lowest = max(highest, cost), min(lowest, cost)
    settled = highest - lowest <= _SETTLED * abs(best)
    hopeless = highest - lowest < _HOPELESS * (now.best - now.record)
    return settled or hopeless or now.flat > 2 or now.idle > now.patience


@kernel
def tell(s: State, costs: Floats) -> None:
    now = s.now
    argsort(costs, s.order)
    _weigh(s)
    _adapt(s)
    now.generation += 1
    sound = now.generation % now.lag != 0 or _factorise(s)
    now.over = not sound or not _limit_deviations(s) > _RESOLUTION or _has_stalled(s, costs)
