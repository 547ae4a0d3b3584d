"""HACO-BA, a hybrid of ant colony optimisation and the bat algorithm.

ul Hassan et al. (2022), "Optimizing Deep Learning Model for Software Cost Estimation Using Hybrid Meta-Heuristic
Algorithmic Approach", Algorithm 3, gives the outline: an ant archive, bats that fly or search locally by their pulse
rate, a loudness, and restarts. It does not say how the halves are coupled. **This coupling is ours**, and so are the
numbers of its equations.

S is a sorted archive of k points, whose best start as the bats. U is uniform, Z standard normal, and a, b, c, d are
random indices. In each generation a bat x flies with probability r, and otherwise searches locally:

    (1) loudness       A = exp(p_entry - entry_rate)
    (2) pulse rate     r = p_flight / (p_flight + p_search / 2), kept within [0.15, 0.94]
    (3) guide          g = the bats' centroid m, and f = 1, with probability `flocking`;
                       otherwise g = S[round(locality k |Z|)], as by ACO_R's rank weights, and f = 0.2 + 0.8 U
    (4) ant's sample   e = A (S_a - S_b + S_c - S_d) / 2, which is correlated as the archive is
    (5) flight         y = x + f (g - x) + 2 inertia U v + e, with midpoint repair
    (6) local search   y = x, but for one coordinate y_j = x_aj + Z (x_bj - x_cj), from three bats;
                       y_j = U with probability 0.08, or if it left its range
    (7) acceptance     x = y if y is better
    (8) velocity       v = v / 2 + the change in m
    (9) archive        S = the best k of S, the flights, and the local moves that were accepted
    (10) adaptation    p = p + 0.1 (share - p), where the share is of flights that beat the archive's worst (p_entry),
                       of flights that were accepted (p_flight), or of local moves that were (p_search)

A stalled archive is replaced by one of twice the size.

Each step is a public kernel, and `ask` and `tell` only call them in turn. So a variant is a subclass whose `ask` or
`tell` calls one step of its own: docs/plugins.md has an example.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.idle import warn_if_idle
from metaopt.algorithms.operators.restarts import archive_size, has_stalled
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, Members, Scalars, SearchTask, population, scalars
from metaopt.core.arrays import Bools, Floats
from metaopt.core.elementary import exp
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import Archive, copy_row, make_archive, merge, midpoint_repair
from metaopt.core.random import Rng, normal, uniforms

MIN_POP = 4
MIN_ARCHIVE = 20
ARCHIVE_PER_BAT = 3
ARCHIVE_PER_DIM = 6
SEARCH_WEIGHT = 0.5  # equation 2
MIN_PULSE_RATE = 0.15  # equation 2
MAX_PULSE_RATE = 0.94  # equation 2
MIN_FREQUENCY = 0.2  # equation 3
MAX_FREQUENCY = 1.0  # equation 3
RESET_CHANCE = 0.08  # equation 6
VELOCITY_DECAY = 0.5  # equation 8
LEARNING_RATE = 0.1  # equation 10
FIRST_SUCCESS_RATE = 0.2  # equation 10
DRAWS_PER_BAT = 8  # uniform ones: the first chooses the move, which gets the others


class HacoBaState(NamedTuple):
    trial: Floats  # y
    bats: Floats  # x
    bat_cost: Floats
    centroid: Floats  # m
    velocity: Floats  # v
    flew: Bools
    offered: Floats  # the trials' costs, as the archive sees them
    archive: Archive  # S
    now: Scalars


@kernel
def loudness(s: HacoBaState) -> float:
    """Equation 1."""
    return exp(s.now.entry_success - s.now.entry_rate)


@kernel
def pulse_rate(s: HacoBaState) -> float:
    """Equation 2. The small terms keep it defined when neither move succeeds."""
    flights = s.now.flight_success + 1e-9
    searches = SEARCH_WEIGHT * s.now.search_success + 1e-9
    return min(max(flights / (flights + searches), MIN_PULSE_RATE), MAX_PULSE_RATE)


@kernel
def fly(s: HacoBaState, i: int, u: Floats, z: float, loudness: float) -> None:
    """Equations 3 to 5: bat i's trial, from seven uniform draws and a normal one."""
    members = s.archive.points
    size = len(s.archive.points)
    flocks = u[0] < s.now.flocking
    frequency = MIN_FREQUENCY + (MAX_FREQUENCY - MIN_FREQUENCY) * u[1]
    a = int(u[2] * size)
    b = int(u[3] * size)
    c = int(u[4] * size)
    d = int(u[5] * size)
    inertia = 2.0 * s.now.inertia * u[6]
    rank = min(int(s.now.locality * size * abs(z) + 0.5), size - 1)
    guide = members[s.archive.row[rank]]  # equation 3
    if flocks:
        guide = s.centroid
        frequency = 1.0
    x = s.bats[i]
    y = s.trial[i]
    for j in vrange(len(y)):  # equation 4; one loop over all the rows would not be vectorised for short ones
        y[j] = 0.5 * loudness * (members[a, j] - members[b, j] + (members[c, j] - members[d, j]))
    for j in vrange(len(y)):
        attraction = frequency * (guide[j] - x[j])
        momentum = inertia * s.velocity[j]
        ants_sample = y[j]
        y[j] = midpoint_repair(x[j], x[j] + attraction + momentum + ants_sample)  # equation 5


@kernel
def search_locally(s: HacoBaState, i: int, u: Floats, z: float) -> None:
    """Equation 6: bat i's trial, from six uniform draws and a normal one."""
    pop, dim = s.bats.shape
    j = int(u[0] * dim)
    a = int(u[1] * pop)
    b = int(u[2] * pop)
    c = int(u[3] * pop)
    resets = u[4] < RESET_CHANCE
    anywhere = u[5]
    near = s.bats[a, j] + z * (s.bats[b, j] - s.bats[c, j])
    copy_row(s.trial[i], s.bats[i])
    s.trial[i, j] = anywhere if resets | (near < 0.0) | (near > 1.0) else near


@kernel
def _moving_average(rate: float, successes: int, tries: int) -> float:
    return rate + LEARNING_RATE * (successes / tries - rate) if tries else rate


@kernel
def adapt(s: HacoBaState, costs: Floats) -> None:
    """Equation 10. It comes before the bats and the archive change."""
    now = s.now
    worst = s.archive.cost[-1]
    flights = entries = better_flights = better_searches = 0
    for i in range(len(costs)):
        better = costs[i] < s.bat_cost[i]
        flew = s.flew[i]
        flights += flew
        entries += flew & (costs[i] < worst)
        better_flights += flew & better
        better_searches += better & (not flew)
    now.entry_success = _moving_average(now.entry_success, entries, flights)
    now.flight_success = _moving_average(now.flight_success, better_flights, flights)
    now.search_success = _moving_average(now.search_success, better_searches, len(costs) - flights)


@kernel
def update_archive(s: HacoBaState, costs: Floats) -> None:
    """Equation 9, and the test for a restart. It comes before the bats change."""
    worst = s.archive.cost[-1]
    for i in vrange(len(costs)):
        s.offered[i] = costs[i] if s.flew[i] | (costs[i] < s.bat_cost[i]) else worst
    merge(s.archive, s.trial, s.offered)
    s.now.stalled = has_stalled(s.archive, s.now, len(costs))


@kernel
def move_bats(s: HacoBaState, costs: Floats) -> None:
    """Equations 7 and 8."""
    centroid = s.centroid
    velocity = s.velocity
    for j in vrange(len(centroid)):
        velocity[j] = VELOCITY_DECAY * velocity[j] - centroid[j]
        centroid[j] = 0.0
    for i in range(len(costs)):
        better = costs[i] < s.bat_cost[i]
        x = s.bats[i]
        y = s.trial[i]
        s.bat_cost[i] = min(costs[i], s.bat_cost[i])
        for j in vrange(len(x)):
            x[j] = y[j] if better else x[j]
            centroid[j] += x[j]
    for j in range(len(centroid)):
        centroid[j] /= len(costs)
        velocity[j] += centroid[j]


@kernel
def ask(s: HacoBaState, rng: Rng, progress: float) -> int:
    if s.now.stalled:
        return 0
    loud = loudness(s)
    rate = pulse_rate(s)
    for i in range(len(s.bats)):
        u = uniforms(rng, DRAWS_PER_BAT)
        z = normal(rng)
        s.flew[i] = u[0] < rate
        if s.flew[i]:
            fly(s, i, u[1:], z, loud)
        else:
            search_locally(s, i, u[1:], z)
    return len(s.bats)


@kernel
def tell(s: HacoBaState, costs: Floats) -> None:
    adapt(s, costs)
    update_archive(s, costs)
    move_bats(s, costs)


class HacoBa(Algorithm):
    """Hybrid of ant colony and bat algorithm (ul Hassan et al. 2022), with our coupling of the two."""

    pop: int | None = population(None, "bats; by default a third of the first archive", low=MIN_POP)
    archive_per_dim: float | None = param(
        None,
        "first archive's size for each coordinate; by default 6, or three members for each bat if pop is set",
        low=1,
        high=200,
        tune=(3, 12),
    )
    locality: float = param(
        0.035, "how far down the ranks guides are drawn, q", low=0, high=1, tune=(0.005, 0.2), log=True
    )
    flocking: float = param(0.5, "chance that a flight goes to the centroid of the bats", low=0, high=1, tune=(0, 0.8))
    inertia: float = param(1.3, "mean weight of the swarm's velocity in a flight", low=0, high=10, tune=(0, 3))
    entry_rate: float = param(
        0.55, "share of flights entering the archive at which loudness is 1", low=0, high=1, tune=(0.4, 0.8)
    )

    ask = ask
    tell = tell

    def check(self) -> None:
        warn_if_idle(self, self.flocking == 1, "with flocking=1", "locality")

    def sample_size(self, task: SearchTask) -> int:
        return max(self._archive_size(task), self.pop or task.whole_batches(self._bats(task)))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> HacoBaState:
        size = self._archive_size(task)
        pop = self.pop or task.whole_batches(self._bats(task))
        bats = points[:pop].copy()
        return HacoBaState(
            trial=np.empty_like(bats),
            bats=bats,
            bat_cost=costs[:pop].copy(),
            centroid=bats.mean(axis=0),
            velocity=np.zeros(task.dim),
            flew=np.zeros(pop, bool),
            offered=np.zeros(pop),
            archive=make_archive(points[:size], costs[:size], pop),
            now=scalars(
                **self.settings | {"pop": pop, "archive_per_dim": size / task.dim},
                entry_success=self.entry_rate,
                flight_success=FIRST_SUCCESS_RATE,
                search_success=FIRST_SUCCESS_RATE,
                median=math.inf,
                idle=0,
                stalled=0,
            ),
        )

    def _bats(self, task: SearchTask) -> int:
        """The default number of bats. Over restarts, it grows as the square root of the archive."""
        size = self._archive_size(task)
        return max(math.isqrt(size * min(size, self._first_archive(task))) // ARCHIVE_PER_BAT, MIN_POP)

    def _first_archive(self, task: SearchTask) -> int:
        if self.archive_per_dim:
            return max(round(self.archive_per_dim * task.dim), 2)
        if self.pop:
            return ARCHIVE_PER_BAT * self.pop
        return max(MIN_ARCHIVE, ARCHIVE_PER_DIM * task.dim)

    def _archive_size(self, task: SearchTask) -> int:
        """The size of this stage's archive. Only a default is cut to what the budget can evolve."""
        first = self._first_archive(task)
        least = first if self.archive_per_dim else self.pop or MIN_ARCHIVE
        return archive_size(task, first, evals_per_member=150, least=least)

    def last_population(self, state: HacoBaState) -> Members:
        return Members(state.bats, state.bat_cost)
