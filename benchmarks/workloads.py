"""The three objectives on which speed is measured, in each form that some library is fastest with."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

POP = 50


class Workload(NamedTuple):
    spec: str  # metaopt's own problem of the same kind and size
    budget: int
    lower: np.ndarray
    upper: np.ndarray
    plain: Callable  # of one point, as a user writes it
    scalar: Callable  # compiled, of one point
    batch: Callable  # compiled, of an (n, d) array
    arrays: Callable  # of an array module and an (n, d) array, for JAX

    @property
    def bounds(self):
        return list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))


def _workload(spec, budget, bounds, value, arrays):
    scalar = numba.njit(fastmath=True)(value)

    @numba.njit(fastmath=True)
    def batch(points):
        return np.array([scalar(x) for x in points])

    return Workload(spec, budget, *np.array(bounds, float).T.copy(), value, scalar, batch, arrays)


def cocomo():
    """MMRE of A and B over 93 made-up projects, with all that is constant folded in: one exp a project."""
    draw = np.random.default_rng(1)
    log_size = draw.normal(3.5, 1.3, 93)
    ratio = draw.lognormal(0, 0.35, 93) / (2.94 * np.exp(0.91 * log_size))

    def value(x):
        total = 0.0
        for k in range(93):
            total += abs(1.0 - x[0] * ratio[k] * math.exp(x[1] * log_size[k]))
        return total / 93

    def arrays(xp, x):
        return xp.abs(1.0 - x[:, :1] * ratio * xp.exp(x[:, 1:] * log_size)).mean(axis=1)

    return _workload("cocomo2:fit=ab,loss=mmre", 10_000, [(0.1, 10), (0.1, 2)], value, arrays)


def rastrigin():
    centre = np.random.default_rng(2).uniform(-2, 2, 30)

    def value(x):
        total = 0.0
        for j in range(30):
            total += (x[j] - centre[j]) ** 2 + 10.0 * (1.0 - math.cos(math.tau * (x[j] - centre[j])))
        return total

    def arrays(xp, x):
        return ((x - centre) ** 2 + 10.0 * (1.0 - xp.cos(math.tau * (x - centre)))).sum(axis=1)

    return _workload("rastrigin:dim=30", 100_000, [(-5.12, 5.12)] * 30, value, arrays)


def sphere():
    centre = np.random.default_rng(3).uniform(-2, 2, 1000)

    def value(x):
        total = 0.0
        for j in range(1000):
            total += (x[j] - centre[j]) ** 2
        return total

    return _workload("sphere:dim=1000", 50_000, [(-5, 5)] * 1000, value, lambda xp, x: ((x - centre) ** 2).sum(axis=1))


WORKLOADS = {"cocomo": cocomo, "rastrigin": rastrigin, "sphere": sphere}
