"""A real-coded genetic algorithm.

Binary tournaments, simulated binary crossover (Deb and Agrawal 1995), polynomial mutation (Deb and Goyal 1996), and
survival of the best among parents and children. As in Deb's code, half the coordinates are crossed, and half of
those swap children.

Departure: children are clipped to the box, where Deb's code truncates the two distributions.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.compiler.intrinsics import flat
from metaopt.core.algorithm import Algorithm, Task, population, scalars
from metaopt.core.arrays import Floats
from metaopt.core.elementary import log2_positive, power_bounded
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import Archive, make_archive, merge
from metaopt.core.random import Rng, fill_uniform, uniforms

_MUTATIONS_AT_ONCE = 32


class State(NamedTuple):
    trial: Floats  # a whole number of pairs
    parents: Archive
    spread: Floats  # beta for each pair and coordinate: 1 copies the parents, and a negative one swaps the children
    now: Any


@kernel
def spread_factor(u: float, index: float) -> float:
    """Simulated binary crossover's beta for a uniform draw."""
    exponent = 1.0 / (index + 1.0)
    return power_bounded(max(2.0 * min(u, 1.0 - u), 1e-16), exponent if u <= 0.5 else -exponent)


@kernel
def mutation_step(u: float, index: float) -> float:
    """Polynomial mutation's delta for a uniform draw."""
    return math.copysign(1.0 - power_bounded(max(2.0 * min(u, 1.0 - u), 1e-300), 1.0 / (index + 1.0)), u - 0.5)


@kernel
def _cross(s: State, rng: Rng) -> None:
    fill_uniform(rng, s.spread)
    spread, index, pop = flat(s.spread), s.now.crossover_index, s.now.pop
    for k in range(len(spread)):
        quarters = 4.0 * spread[k]  # one draw says whether to cross, whether to swap, and how far
        beta = spread_factor(quarters - np.floor(quarters), index)
        spread[k] = 1.0 if quarters >= 2.0 else beta if quarters >= 1.0 else -beta
    for pair in range(len(s.spread)):
        u = uniforms(rng, 5)  # the parents are sorted, so the lower rank wins a tournament
        mother = s.parents.points[s.parents.row[int(min(u[0], u[1]) * pop)]]
        father = s.parents.points[s.parents.row[int(min(u[2], u[3]) * pop)]]
        crosses, beta, first, second = u[4] < s.now.crossover, s.spread[pair], s.trial[2 * pair], s.trial[2 * pair + 1]
        for j in range(len(first)):
            outward = 0.5 * (beta[j] - 1.0) * (mother[j] - father[j]) if crosses else 0.0
            first[j], second[j] = mother[j] + outward, father[j] - outward


@kernel
def _mutate(s: State, rng: Rng) -> None:
    """The gaps between mutated genes are geometric, which spares a draw for every gene."""
    genes, index, gap_scale, at = flat(s.trial), s.now.mutation_index, s.now.gap_scale, -1.0
    while at < len(genes):
        u = uniforms(rng, 2 * _MUTATIONS_AT_ONCE)
        gaps, steps = u[:_MUTATIONS_AT_ONCE], u[_MUTATIONS_AT_ONCE:]
        for k in range(len(gaps)):
            gaps[k], steps[k] = 1.0 + np.floor(gap_scale * log2_positive(1.0 - gaps[k])), mutation_step(steps[k], index)
        for k in range(len(gaps)):
            at += gaps[k]
            if at < len(genes):
                genes[int(at)] += steps[k]


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    _cross(s, rng)
    if s.now.mutation > 0.0:
        _mutate(s, rng)
    return s.now.pop


@kernel
def tell(s: State, costs: Floats) -> None:
    merge(s.parents, s.trial, costs)


class Genetic(Algorithm):
    """Real-coded genetic algorithm with simulated binary crossover and polynomial mutation."""

    pop: int = population(50, "parents, and children in a generation", low=2)
    crossover: float = param(0.9, "chance that a pair is crossed", low=0, high=1, tune=(0.5, 1))
    crossover_index: float = param(
        15.0, "higher keeps children nearer their parents, eta_c", low=0, high=1000, tune=(1, 30), log=True
    )
    mutation: float | None = param(
        None, "chance that a coordinate mutates; by default 1 / dimension", low=0, high=1, tune=(0.01, 0.5), log=True
    )
    mutation_index: float = param(
        20.0, "higher makes mutations smaller, eta_m", low=0, high=1000, tune=(5, 100), log=True
    )

    ask = ask
    tell = tell

    def start(self, task: Task, points: Floats, costs: Floats) -> State:
        pairs, mutation = (self.pop + 1) // 2, 1.0 / task.dim if self.mutation is None else self.mutation
        gap_scale = math.log(2.0) / math.log1p(-max(mutation, 1e-100)) if mutation < 1.0 else 0.0
        now = scalars(**self.settings | {"mutation": mutation}, gap_scale=gap_scale)
        trial = np.empty((2 * pairs, task.dim))
        return State(trial, make_archive(points, costs, self.pop), np.empty((pairs, task.dim)), now)
