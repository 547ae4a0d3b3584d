"""L-SHADE: differential evolution that learns F and CR from its successes, while its population shrinks.

Tanabe and Fukunaga (2014), "Improving the search performance of SHADE using linear population size reduction".
The defaults are those of the authors' corrected code, 1.0.1: five memory slots, an archive of 1.4 times the
population, and a CR of zero that a later success can overwrite. The paper has six, 2.6, and zero for good.

Departure: the default first population, 18 for each coordinate, shrinks to what the budget can evolve.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.crossover import binomial_crossover, force_crossing
from metaopt.algorithms.operators.selection import other_than
from metaopt.core.algorithm import Algorithm, Task, population, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import cos_turns, sin_turns
from metaopt.core.jit import kernel
from metaopt.core.limits import check_cells
from metaopt.core.parameters import param
from metaopt.core.population import argsort, clip, copy_row
from metaopt.core.random import Rng, normals, uniform, uniforms

LAST_POP = 4
SCATTER = 0.1  # the scale of the draws of F and CR around a memory slot
_WEIGHT, _RATE, _EVICTION = range(3)


class LShadeState(NamedTuple):
    trial: Floats
    members: Floats
    cost: Floats
    order: Ints
    replaced: Floats  # the archive of parents that lost
    drawn: Floats  # each trial's F, CR, and the draw for the place of its parent in a full archive
    memory: Floats  # each slot's F and CR; a negative CR is the terminal mark
    now: Any


@kernel
def _shrink(s: LShadeState, progress: float) -> None:
    """Equation 10: drop the worst members, and leave the others ranked in `order`."""
    now = s.now
    pop = min(int(len(s.members) + (LAST_POP - len(s.members)) * progress + 0.5), now.pop)
    argsort(s.cost[: now.pop], s.order)
    dropped = pop
    for rank in range(pop):
        if s.order[rank] >= pop:  # a survivor past the new end takes the row of a dropped member
            while s.order[dropped] >= pop:
                dropped += 1
            copy_row(s.members[s.order[dropped]], s.members[s.order[rank]])
            s.cost[s.order[dropped]] = s.cost[s.order[rank]]
            s.order[rank] = s.order[dropped]
            dropped += 1
    now.pop, now.capacity = pop, int(now.archive * pop)
    now.stored = min(now.stored, now.capacity)


@kernel
def _draw_weight(rng: Rng, centre: float) -> float:
    while True:
        turns = 0.5 * uniform(rng)
        weight = centre + SCATTER * cos_turns(turns) / sin_turns(turns)  # Cauchy
        if weight > 0.0:
            return min(weight, 1.0)


@kernel
def ask(s: LShadeState, rng: Rng, progress: float) -> int:
    _shrink(s, progress)
    pop, dim = s.now.pop, s.members.shape[1]
    elite = max(int(s.now.greed * pop + 0.5), 2)
    for i in range(pop):
        u = uniforms(rng, dim + 6)
        slot = s.memory[int(u[dim + 1] * len(s.memory))]
        weight = _draw_weight(rng, slot[_WEIGHT])  # equation 2
        rate = 0.0 if slot[_RATE] < 0.0 else clip(slot[_RATE] + SCATTER * normals(rng, 1)[0])  # equation 1
        s.drawn[i, _WEIGHT], s.drawn[i, _RATE], s.drawn[i, _EVICTION] = weight, rate, u[dim + 2]
        a = other_than(u[dim + 3], pop, i, -1, -1)
        b = other_than(u[dim + 4], pop + s.now.stored, i, a, -1)
        x, y, pbest, plus = s.members[i], s.trial[i], s.members[s.order[int(u[dim + 5] * elite)]], s.members[a]
        minus = s.members[b] if b < pop else s.replaced[b - pop]
        force_crossing(u, dim)
        for j in range(dim):
            mutant = x[j] + weight * (pbest[j] - x[j] + plus[j] - minus[j])  # equation 3, current-to-pbest/1
            y[j] = binomial_crossover(x[j], mutant, u[j], rate)  # equations 4 and 5
    return pop


@kernel
def tell(s: LShadeState, costs: Floats) -> None:
    now = s.now
    weights = weights_squared = rates = rates_squared = 0.0
    for i in range(len(costs)):
        gain, weight, rate = s.cost[i] - costs[i], s.drawn[i, _WEIGHT], s.drawn[i, _RATE]
        if gain > 0.0:
            weights, weights_squared = weights + gain * weight, weights_squared + gain * weight * weight
            rates, rates_squared = rates + gain * rate, rates_squared + gain * rate * rate
            if now.capacity:
                place = now.stored if now.stored < now.capacity else int(s.drawn[i, _EVICTION] * now.capacity)
                copy_row(s.replaced[place], s.members[i])
                now.stored = max(now.stored, place + 1)
        if gain >= 0.0:  # equation 6
            s.cost[i] = costs[i]
            copy_row(s.members[i], s.trial[i])
    if weights > 0.0 and math.isfinite(weights_squared / weights):  # equations 7 to 9, the weighted Lehmer mean
        s.memory[now.slot, _WEIGHT] = weights_squared / weights
        s.memory[now.slot, _RATE] = clip(rates_squared / rates) if rates > 0.0 else -1.0
        now.slot = (now.slot + 1) % len(s.memory)


class LShade(Algorithm):
    """Success-history adaptive differential evolution, L-SHADE (Tanabe and Fukunaga 2014)."""

    pop: int | None = population(
        None, "first population; by default 18 for each coordinate, within the budget", low=LAST_POP
    )
    memory: int = param(5, "slots for successful F and CR, H", low=1, high=1000, tune=(2, 20))
    archive: float = param(1.4, "size of the archive over that of the population", low=0, high=10, tune=(0, 3))
    greed: float = param(
        0.11, "share of the population that leaders are drawn from, p", low=0, high=1, tune=(0.05, 0.3)
    )

    ask = ask
    tell = tell

    def sample_size(self, task: Task) -> int:
        return self.pop or max(task.affordable(18 * task.dim, evals_each=100), 20)

    def start(self, task: Task, points: Floats, costs: Floats) -> LShadeState:
        pop, capacity = len(points), int(self.archive * len(points))
        check_cells(capacity, task.dim)
        return LShadeState(
            trial=np.empty_like(points),
            members=points,
            cost=costs,
            order=np.zeros(pop, np.int64),
            replaced=np.zeros((capacity, task.dim)),
            drawn=np.zeros((pop, 3)),
            memory=np.full((self.memory, 2), 0.5),
            now=scalars(archive=self.archive, greed=self.greed, pop=pop, capacity=capacity, stored=0, slot=0),
        )
