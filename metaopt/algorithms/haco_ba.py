"""HACO-BA, a hybrid of ant colony optimisation and the bat algorithm.

ul Hassan et al. (2022), "Optimizing Deep Learning Model for Software Cost Estimation Using Hybrid Meta-Heuristic
Algorithmic Approach", Algorithm 3, gives the outline: an ant archive, bats that fly or search locally by their pulse
rate, a loudness, and restarts. It does not say how the halves are coupled. **This coupling is ours:**

- The best of a sorted archive start as the bats, and every point that a bat tries is offered to the archive.
- A bat flies toward a guide that is drawn by ACO_R's rank weights. To that it adds an ant's sample: a sum of
  differences between archive members, which is correlated as the archive is.
- Otherwise it searches locally, redrawing one coordinate from the other bats.
- Loudness scales the ant's sample, and follows the share of flights that enter the archive. The pulse rate follows
  which of the two moves has been improving its bat.
- A stalled archive is replaced by one of twice the size.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.restarts import archive_size, has_stalled
from metaopt.core.algorithm import Algorithm, Task, population, scalars
from metaopt.core.arrays import Bools, Floats
from metaopt.core.jit import inline, kernel
from metaopt.core.parameters import param
from metaopt.core.population import Archive, copy_row, make_archive, merge
from metaopt.core.random import Rng, normals, uniforms

_PAIRS = 6  # of archive members in an ant's sample
_MEMORY = 0.2  # how far a success rate moves toward the last generation's


class State(NamedTuple):
    trial: Floats
    bats: Floats
    bat_cost: Floats
    velocity: Floats
    flew: Bools
    archive: Archive
    now: Any


@inline
def _fly(s: State, i: int, guide: Floats, u: Floats, loudness: float) -> None:
    x, v, y, members = s.bats[i], s.velocity[i], s.trial[i], s.archive.points
    frequency, inertia, scale = 0.2 + 0.8 * u[1], s.now.inertia, loudness / math.sqrt(2 * _PAIRS)
    for j in range(len(y)):
        y[j] = x[j] + frequency * (guide[j] - x[j]) + inertia * v[j]
    for k in range(2, 2 + 2 * _PAIRS, 4):
        a, b = members[int(u[k] * len(members))], members[int(u[k + 1] * len(members))]
        c, d = members[int(u[k + 2] * len(members))], members[int(u[k + 3] * len(members))]
        for j in range(len(y)):
            y[j] += scale * (a[j] - b[j] + c[j] - d[j])


@inline
def _search_locally(s: State, i: int, u: Floats, z: float) -> None:
    pop, dim = s.bats.shape
    j, a, b, c = int(u[1] * dim), int(u[2] * pop), int(u[3] * pop), int(u[4] * pop)
    copy_row(s.trial[i], s.bats[i])
    s.trial[i, j] = s.bats[a, j] + z * (s.bats[b, j] - s.bats[c, j])


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    now, size = s.now, len(s.archive.cost)
    if now.stalled:
        return 0
    loudness = math.exp(2.0 * (now.entering - now.entry_rate))
    pulse_rate = min(max((now.flying + 1e-9) / (now.flying + 0.5 * now.searching + 2e-9), 0.2), 0.95)
    for i in range(len(s.bats)):
        u, z = uniforms(rng, 2 + 2 * _PAIRS), normals(rng, 1)[0]
        s.flew[i] = u[0] < pulse_rate
        if s.flew[i]:
            rank = min(int(now.locality * size * abs(z) + 0.5), size - 1)
            _fly(s, i, s.archive.points[s.archive.row[rank]], u, loudness)
        else:
            _search_locally(s, i, u, z)
    return len(s.bats)


@inline
def _toward(rate: float, successes: int, tries: int) -> float:
    return rate + _MEMORY * (successes / tries - rate) if tries else rate


@kernel
def tell(s: State, costs: Floats) -> None:
    now, worst = s.now, s.archive.cost[-1]
    flights = entered = better_flights = better_searches = 0
    for i in range(len(costs)):
        better, flew = costs[i] < s.bat_cost[i], s.flew[i]
        flights += flew
        entered += flew & (costs[i] < worst)
        better_flights += flew & better
        better_searches += better & (not flew)
        s.bat_cost[i] = min(costs[i], s.bat_cost[i])
        x, v, y = s.bats[i], s.velocity[i], s.trial[i]
        for j in range(len(x)):
            moved = y[j] if better else x[j]
            x[j], v[j] = moved, moved - x[j]
    merge(s.archive, s.trial, costs)
    now.entering = _toward(now.entering, entered, flights)
    now.flying = _toward(now.flying, better_flights, flights)
    now.searching = _toward(now.searching, better_searches, len(costs) - flights)
    now.stalled = has_stalled(s.archive, now, len(costs))


class HacoBa(Algorithm):
    """Hybrid of ant colony and bat algorithm (ul Hassan et al. 2022), with our coupling of the two."""

    pop: int | None = population(None, "bats; by default a third of the archive", low=4)
    archive_per_dim: float = param(6.0, "first archive's size for each coordinate", low=1, high=200, tune=(3, 12))
    locality: float = param(
        0.02, "how far down the ranks guides are drawn, q", low=0, high=1, tune=(0.005, 0.2), log=True
    )
    inertia: float = param(0.4, "share of its last improving step that a bat repeats", low=0, high=1, tune=(0, 0.8))
    entry_rate: float = param(
        0.45, "share of flights entering the archive at which loudness is 1", low=0, high=1, tune=(0.3, 0.6)
    )

    ask = ask
    tell = tell

    def sample_size(self, task: Task) -> int:
        first = 3 * self.pop if self.pop else max(20, round(self.archive_per_dim * task.dim))
        return archive_size(task, first, evals_per_member=60, least=self.pop or 20)

    def start(self, task: Task, points: Floats, costs: Floats) -> State:
        pop = self.pop or len(points) // 3
        bats = points[:pop].copy()
        now = scalars(
            locality=self.locality,
            inertia=self.inertia,
            entry_rate=self.entry_rate,
            entering=self.entry_rate,
            flying=0.2,
            searching=0.2,
            median=math.inf,
            idle=0,
            stalled=0,
        )
        archive = make_archive(points, costs, pop)
        return State(bats.copy(), bats, costs[:pop].copy(), np.zeros_like(bats), np.zeros(pop, bool), archive, now)
