"""Cuckoo search.

Yang and Deb (2010), "Engineering optimisation by cuckoo search", as in the authors' code. Two greedy phases take
turns: a Levy flight from every nest, scaled by its distance from the best one, and a move by the difference of two
other nests, along the coordinates that the host has not discovered.

The paper's pseudo-code differs from that code: it challenges a random nest, and abandons the worst ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.compiler.intrinsics import flat
from metaopt.core.algorithm import Algorithm, Task, population, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import power_bounded
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import copy_row
from metaopt.core.random import Rng, normals, shuffle, uniform, uniforms

_STEPS_AT_ONCE = 256


class State(NamedTuple):
    trial: Floats
    nests: Floats
    cost: Floats
    partners: Ints  # two permutations of the nests
    now: Any


def mantegna_sigma(beta: float) -> float:
    """The scale of the numerator in Mantegna's Levy steps."""
    above = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
    return (above / (math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2))) ** (1 / beta)


@kernel
def _levy_flights(s: State, rng: Rng) -> None:
    cells, scale, exponent = flat(s.trial), s.now.scale, -1.0 / s.now.levy
    for start in range(0, len(cells), _STEPS_AT_ONCE):
        steps = cells[start : start + _STEPS_AT_ONCE]
        z = normals(rng, 3 * len(steps))
        below, jitter = z[len(steps) :], z[2 * len(steps) :]
        for k in range(len(steps)):
            steps[k] = scale * z[k] * power_bounded(max(abs(below[k]), 1e-30), exponent) * jitter[k]
    best = s.nests[s.now.best]
    for i in range(len(s.nests)):
        x, y = s.nests[i], s.trial[i]
        for j in range(len(x)):
            y[j] = x[j] + y[j] * (x[j] - best[j])


@kernel
def _rebuild_nests(s: State, rng: Rng) -> None:
    shuffle(rng, s.partners[0])
    shuffle(rng, s.partners[1])
    step, discovery = uniform(rng), s.now.discovery
    for i in range(len(s.nests)):
        x, y, a, b = s.nests[i], s.trial[i], s.nests[s.partners[0, i]], s.nests[s.partners[1, i]]
        u = uniforms(rng, len(x))
        for j in range(len(x)):
            y[j] = x[j] + (step if u[j] > discovery else 0.0) * (a[j] - b[j])


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    if s.now.phase % 2 == 0:
        _levy_flights(s, rng)
    else:
        _rebuild_nests(s, rng)
    return len(s.nests)


@kernel
def tell(s: State, costs: Floats) -> None:
    s.now.phase += 1
    for i in range(len(costs)):
        if costs[i] <= s.cost[i]:
            s.cost[i] = costs[i]
            copy_row(s.nests[i], s.trial[i])
            if costs[i] < s.cost[s.now.best]:
                s.now.best = i


class Cuckoo(Algorithm):
    """Cuckoo search with Levy flights (Yang and Deb 2010)."""

    pop: int = population(25, "nests", low=2)
    discovery: float = param(
        0.25, "chance that a coordinate stays in the second phase, pa", low=0, high=1, tune=(0.05, 0.9)
    )
    step: float = param(0.01, "scale of a flight, alpha", low=0, high=100, tune=(0.001, 1), log=True)
    levy: float = param(1.5, "exponent of the Levy distribution, beta", low=0.3, high=1.99, tune=(1, 1.9))

    ask = ask
    tell = tell

    def start(self, task: Task, points: Floats, costs: Floats) -> State:
        partners = np.tile(np.arange(self.pop, dtype=np.int64), (2, 1))
        scale = self.step * mantegna_sigma(self.levy)
        now = scalars(scale=scale, levy=self.levy, discovery=self.discovery, best=0, phase=0)
        return State(np.empty_like(points), points, costs, partners, now)
