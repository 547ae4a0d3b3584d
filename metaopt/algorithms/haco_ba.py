"""HACO-BA, a hybrid of ant colony optimisation and the bat algorithm.

ul Hassan et al. (2022), "Optimizing Deep Learning Model for Software Cost Estimation Using Hybrid Meta-Heuristic
Algorithmic Approach", Algorithm 3, gives the outline: an ant archive, bats that fly or search locally by their pulse
rate, a loudness, and restarts. It does not say how the halves are coupled. **This coupling is ours:**

- The best of a sorted archive start as the bats. Every flight, and every local move that helps, is offered to it.
- A bat flies toward a guide that is drawn by ACO_R's rank weights, or to the middle of the swarm. To that it adds the
  swarm's velocity and an ant's sample: differences between archive members, which are correlated as the archive is.
- Otherwise it searches locally, redrawing one coordinate from the other bats, or now and then from the whole box.
- Loudness scales the ant's sample, and follows the share of flights that enter the archive. The pulse rate follows
  which of the two moves has been improving its bat.
- A stalled archive is replaced by one of twice the size.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.restarts import archive_size, has_stalled
from metaopt.core.algorithm import Algorithm, Task, population, scalars
from metaopt.core.arrays import Bools, Floats
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import Archive, copy_row, make_archive, merge, midpoint_repair
from metaopt.core.random import Rng, normal, uniforms

_MEMORY = 0.1  # how far a success rate moves toward the last generation's
_REDRAW = 0.08  # chance that a local move draws its coordinate from the whole box


class State(NamedTuple):
    trial: Floats
    bats: Floats
    bat_cost: Floats
    middle: Floats  # the bats' mean
    velocity: Floats  # of that mean
    flew: Bools
    offered: Floats  # the trials' costs, as the archive sees them
    archive: Archive
    now: Any


@kernel
def _fly(s: State, i: int, u: Floats, z: float, loudness: float) -> None:
    members, size, flocks = s.archive.points, len(s.archive.points), u[1] < s.now.flocking
    ranked = members[s.archive.row[min(int(s.now.locality * size * abs(z) + 0.5), size - 1)]]
    guide, frequency = (s.middle, 1.0) if flocks else (ranked, 0.2 + 0.8 * u[2])
    a, b = members[int(u[3] * size)], members[int(u[4] * size)]
    c, d = members[int(u[5] * size)], members[int(u[6] * size)]
    x, y, inertia = s.bats[i], s.trial[i], 2.0 * s.now.inertia * u[7]
    for j in range(len(y)):  # the ant's sample; one loop over all the rows would not be vectorised for short ones
        y[j] = 0.5 * loudness * (a[j] - b[j] + (c[j] - d[j]))
    for j in range(len(y)):
        y[j] = midpoint_repair(x[j], x[j] + frequency * (guide[j] - x[j]) + inertia * s.velocity[j] + y[j])


@kernel
def _search_locally(s: State, i: int, u: Floats, z: float) -> None:
    pop, dim = s.bats.shape
    j, a, b, c = int(u[1] * dim), int(u[2] * pop), int(u[3] * pop), int(u[4] * pop)
    near = s.bats[a, j] + z * (s.bats[b, j] - s.bats[c, j])
    copy_row(s.trial[i], s.bats[i])
    s.trial[i, j] = near if (u[5] >= _REDRAW) & (near >= 0.0) & (near <= 1.0) else u[6]


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    now = s.now
    if now.stalled:
        return 0
    loudness = math.exp(now.entering - now.entry_rate)
    pulse_rate = min(max((now.flying + 1e-9) / (now.flying + 0.5 * now.searching + 2e-9), 0.15), 0.94)
    for i in range(len(s.bats)):
        u, z = uniforms(rng, 8), normal(rng)
        s.flew[i] = u[0] < pulse_rate
        if s.flew[i]:
            _fly(s, i, u, z, loudness)
        else:
            _search_locally(s, i, u, z)
    return len(s.bats)


@kernel
def _toward(rate: float, successes: int, tries: int) -> float:
    return rate + _MEMORY * (successes / tries - rate) if tries else rate


@kernel
def tell(s: State, costs: Floats) -> None:
    now, worst, middle, velocity = s.now, s.archive.cost[-1], s.middle, s.velocity
    flights = entered = better_flights = better_searches = 0
    for j in range(len(middle)):
        velocity[j], middle[j] = 0.5 * velocity[j] - middle[j], 0.0
    for i in range(len(costs)):
        better, flew = costs[i] < s.bat_cost[i], s.flew[i]
        flights += flew
        entered += flew & (costs[i] < worst)
        better_flights += flew & better
        better_searches += better & (not flew)
        s.offered[i], s.bat_cost[i] = costs[i] if flew | better else worst, min(costs[i], s.bat_cost[i])
        x, y = s.bats[i], s.trial[i]
        for j in range(len(x)):
            x[j] = y[j] if better else x[j]
            middle[j] += x[j]
    for j in range(len(middle)):
        middle[j] /= len(costs)
        velocity[j] += middle[j]
    merge(s.archive, s.trial, s.offered)
    now.entering = _toward(now.entering, entered, flights)
    now.flying = _toward(now.flying, better_flights, flights)
    now.searching = _toward(now.searching, better_searches, len(costs) - flights)
    now.stalled = has_stalled(s.archive, now, len(costs))


class HacoBa(Algorithm):
    """Hybrid of ant colony and bat algorithm (ul Hassan et al. 2022), with our coupling of the two."""

    pop: int | None = population(None, "bats; by default a third of the first archive", low=4)
    archive_per_dim: float = param(6.0, "first archive's size for each coordinate", low=1, high=200, tune=(3, 12))
    locality: float = param(
        0.035, "how far down the ranks guides are drawn, q", low=0, high=1, tune=(0.005, 0.2), log=True
    )
    flocking: float = param(0.5, "chance that a flight goes to the middle of the swarm", low=0, high=1, tune=(0, 0.8))
    inertia: float = param(1.3, "mean weight of the swarm's velocity in a flight", low=0, high=10, tune=(0, 3))
    entry_rate: float = param(
        0.55, "share of flights entering the archive at which loudness is 1", low=0, high=1, tune=(0.4, 0.8)
    )

    ask = ask
    tell = tell

    def sample_size(self, task: Task) -> int:
        return archive_size(task, self._first_archive(task), evals_per_member=150, least=self.pop or 20)

    def start(self, task: Task, points: Floats, costs: Floats) -> State:
        size = len(points)
        pop = self.pop or math.isqrt(size * min(size, self._first_archive(task))) // 3  # grows as the archive's root
        bats = points[:pop].copy()
        rates = {"entering": self.entry_rate, "flying": 0.2, "searching": 0.2}
        return State(
            trial=np.empty_like(bats),
            bats=bats,
            bat_cost=costs[:pop].copy(),
            middle=bats.mean(axis=0),
            velocity=np.zeros(task.dim),
            flew=np.zeros(pop, bool),
            offered=np.zeros(pop),
            archive=make_archive(points, costs, pop),
            now=scalars(**self.settings | {"pop": pop}, **rates, median=math.inf, idle=0, stalled=0),
        )

    def _first_archive(self, task: Task) -> int:
        return 3 * self.pop if self.pop else max(20, round(self.archive_per_dim * task.dim))
