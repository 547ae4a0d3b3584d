"""The MAX-MIN ant system, which `aco` runs on a space of permutations.

Stützle and Hoos (2000), "MAX-MIN Ant System". Each ant builds an order item by item, choosing among the items that
are left in proportion to their pheromone. After a generation all trails evaporate, only the best order lays new
pheromone, and the trails are kept between two limits. They start at the upper one.

    tau = max((1 - evaporation) tau + evaporation [the best order uses the trail], tau_min)
    tau_min = (1 - p) / ((n / 2 - 1) p), where p^n = 0.5 is the chance that a converged colony builds that order

The departures from the paper are listed in aco.py, whose notes `metaopt list aco` prints.
"""

from typing import NamedTuple

import numpy as np

from metaopt.algorithms.operators.genes import key_of, read_order
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, Scalars, SearchTask, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import power
from metaopt.core.jit import kernel
from metaopt.core.limits import check_cells
from metaopt.core.population import copy_row, dot
from metaopt.core.random import Rng, uniforms

P_BEST = 0.5
PATIENCE = 5  # a restart follows this many evaluations without a gain for each trail, and at least 50 generations
UNTESTED, ONE_WAY, BOTH_WAYS = range(3)  # where a trail leads
_ROUNDING = 1e-9  # relative, by which the sum of a round trip may differ when it is taken backwards


class AntSystemState(NamedTuple):
    trial: Floats
    pheromone: Floats  # a row for each coordinate: from that item, or at that position, to each item
    best: Floats
    permutations: Ints
    order: Ints  # scratch
    left: Floats  # scratch: 1 for each item that the ant has yet to place
    now: Scalars


@kernel
def _build(s: AntSystemState, pheromone: Floats, u: Floats, keys: Floats) -> None:
    """Write the keys of one ant's order, from a uniform draw for each position."""
    count = len(keys)
    left = s.left[:count]
    for item in vrange(count):
        left[item] = 1.0
    item = 0
    for position in range(count):
        trails = pheromone[item if s.now.by_adjacency else position]
        if position or not s.now.by_adjacency:
            rest = u[position] * dot(left, trails)
            for other in range(count):
                rest -= left[other] * trails[other]
                if left[other]:
                    item = other
                if rest < 0.0:
                    break
        else:
            item = int(u[0] * count)
        keys[item] = key_of(position, count)
        left[item] = 0.0


@kernel
def ask(s: AntSystemState, rng: Rng, progress: float) -> int:
    if s.now.idle > s.now.patience:
        return 0
    for i in range(len(s.trial)):
        for k in range(len(s.permutations)):
            start = s.permutations[k, 0]
            stop = s.permutations[k, 1]
            _build(s, s.pheromone[start:stop], uniforms(rng, stop - start), s.trial[i, start:stop])
    if s.now.direction == UNTESTED:
        for j in vrange(len(s.best)):
            s.trial[0, j] = 1.0 - s.best[j]  # the best order, backwards
    return len(s.trial)


@kernel
def _lay_pheromone(s: AntSystemState, pheromone: Floats, keys: Floats) -> None:
    count = len(keys)
    order = s.order[:count]
    evaporation = s.now.evaporation
    read_order(keys, order)
    p = power(P_BEST, 1.0 / count)
    tau_min = min((1.0 - p) / (max(count / 2 - 1.0, 1.0) * p), 0.5)
    for a in range(count):
        for b in vrange(count):
            pheromone[a, b] = max((1.0 - evaporation) * pheromone[a, b], tau_min)
    for position in range(count):
        a = order[position - 1] if s.now.by_adjacency else position
        b = order[position]
        pheromone[a, b] = min(pheromone[a, b] + evaporation, 1.0)
        if s.now.direction == BOTH_WAYS:
            pheromone[b, a] = pheromone[a, b]


@kernel
def tell(s: AntSystemState, costs: Floats) -> None:
    now = s.now
    if now.direction == UNTESTED:
        is_symmetric = abs(costs[0] - now.best_cost) <= _ROUNDING * abs(now.best_cost)
        now.direction = BOTH_WAYS if is_symmetric else ONE_WAY
    now.idle += len(costs)
    for i in range(len(costs)):
        if costs[i] < now.best_cost:
            now.idle = 0
        if costs[i] <= now.best_cost:
            now.best_cost = costs[i]
            copy_row(s.best, s.trial[i])
    for k in range(len(s.permutations)):
        start = s.permutations[k, 0]
        stop = s.permutations[k, 1]
        _lay_pheromone(s, s.pheromone[start:stop], s.best[start:stop])


class MaxMinAntSystem(Algorithm):
    """The MAX-MIN ant system (Stützle and Hoos 2000). `aco` declares its parameters."""

    pop: int = 5
    evaporation: float = 0.2
    trails: str = "adjacency"

    ask = ask
    tell = tell

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> AntSystemState:
        permutations = np.array(task.space.permutations, order="C")
        longest = int(np.diff(permutations).max())
        check_cells(task.dim, longest)
        now = scalars(
            evaporation=self.evaporation,
            by_adjacency=self.trails == "adjacency",
            direction=UNTESTED if self.trails == "adjacency" else ONE_WAY,
            best_cost=float(costs[0]),
            idle=0,
            patience=PATIENCE * max(task.dim * longest, 10 * len(points)),
        )
        return AntSystemState(
            trial=points,
            pheromone=np.ones((task.dim, longest)),
            best=points[0].copy(),
            permutations=permutations,
            order=np.zeros(longest, np.int64),
            left=np.zeros(longest),
            now=now,
        )
