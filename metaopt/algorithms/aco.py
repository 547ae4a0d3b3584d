"""Ant colony optimisation for continuous domains, ACO_R.

Socha and Dorigo (2008), "Ant colony optimization for continuous domains". Each ant picks one guide from a sorted
archive and samples around it, along each axis as widely as the archive lies from the guide. With `rotate`, each
axis points to an archive member, far ones preferred, and is orthogonal to the axes before it.

Departures from the paper:
- Ants of one generation that pick the same guide share its axes.
- The default archive grows with the dimension, and the default colony with the archive (the paper: 50 and 2).
- A stalled archive is replaced by a new one, of twice the size unless `archive` is set.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.idle import warn_if_idle
from metaopt.algorithms.operators.restarts import archive_size, has_stalled
from metaopt.core.algorithm import Algorithm, Task, population, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_POP, check_cells
from metaopt.core.parameters import param
from metaopt.core.population import Archive, copy_row, dot, make_archive, merge, roulette
from metaopt.core.random import Rng, normals, uniform
from metaopt.errors import InputError

ROTATES_UP_TO = 30  # dimensions; building the axes takes archive x dimension^2 steps


class AntColonyState(NamedTuple):
    trial: Floats
    archive: Archive
    wheel: Floats  # the guides' cumulative weights, by rank
    followers: Ints  # how many ants picked each rank
    offsets: Floats  # coordinate x member: the archive seen from a guide; empty without rotation
    squares: Floats  # of the offsets' lengths
    along: Floats  # the offsets' lengths along the axis
    axis: Floats
    now: Any


@kernel
def _sample_along_coordinates(s: AntColonyState, rng: Rng, guide: Floats, ants: Floats) -> None:
    members, distance = s.archive.points, s.axis
    for j in range(len(guide)):
        distance[j] = 0.0
    for e in range(len(members)):
        for j in range(len(guide)):
            distance[j] += abs(members[e, j] - guide[j])
    scale = s.now.spread / (len(members) - 1)  # equation 9
    for i in range(len(ants)):
        z = normals(rng, len(guide))
        for j in range(len(guide)):
            ants[i, j] = guide[j] + scale * distance[j] * z[j]


@kernel
def _pick_far(squares: Floats, u: float) -> int:
    """A member, by the fourth power of its distance; -1 if all lie on the guide."""
    total = dot(squares, squares)
    left = u * total
    for e in range(len(squares) if total > 1e-200 else 0):
        left -= squares[e] ** 2
        if left < 0.0:
            return e
    return -1


@kernel
def _take_axis(s: AntColonyState, member: int) -> float:
    """Point the axis at a member, and take it out of the offsets. Returns the members' summed distance along it."""
    offsets, axis, along, squares = s.offsets, s.axis, s.along, s.squares
    length, distance = math.sqrt(squares[member]), 0.0
    for e in range(len(along)):
        along[e] = squares[e] = 0.0
    for j in range(len(axis)):
        share = axis[j] = offsets[j, member] / length
        for e in range(len(along)):
            along[e] += share * offsets[j, e]
    for j in range(len(axis)):
        share, row = axis[j], offsets[j]
        for e in range(len(along)):
            rest = row[e] = row[e] - share * along[e]
            squares[e] += rest * rest
    for e in range(len(along)):
        distance += abs(along[e])
    return distance


@kernel
def _sample_along_archive(s: AntColonyState, rng: Rng, guide: Floats, ants: Floats) -> None:
    members = s.archive.points
    for e in range(len(members)):
        square = 0.0
        for j in range(len(guide)):
            offset = s.offsets[j, e] = members[e, j] - guide[j]
            square += offset * offset
        s.squares[e] = square
    for i in range(len(ants)):
        copy_row(ants[i], guide)
    for _ in range(len(guide)):
        member = _pick_far(s.squares, uniform(rng))
        if member < 0:
            return
        sigma = s.now.spread * _take_axis(s, member) / (len(members) - 1)
        for i in range(len(ants)):
            step = sigma * normals(rng, 1)[0]
            for j in range(len(guide)):
                ants[i, j] += step * s.axis[j]


@kernel
def ask(s: AntColonyState, rng: Rng, progress: float) -> int:
    if s.now.stalled:
        return 0
    for _ in range(len(s.trial)):
        s.followers[roulette(s.wheel, uniform(rng))] += 1  # equation 8
    sent = 0
    for rank in range(len(s.followers)):
        if s.followers[rank]:
            guide, ants = s.archive.points[s.archive.row[rank]], s.trial[sent : sent + s.followers[rank]]
            if len(s.offsets):
                _sample_along_archive(s, rng, guide, ants)
            else:
                _sample_along_coordinates(s, rng, guide, ants)
            sent, s.followers[rank] = sent + len(ants), 0
    return sent


@kernel
def tell(s: AntColonyState, costs: Floats) -> None:
    merge(s.archive, s.trial, costs)
    s.now.stalled = has_stalled(s.archive, s.now, len(costs))


class AntColony(Algorithm):
    """Ant colony optimisation for continuous domains, ACO_R (Socha and Dorigo 2008)."""

    pop: int | None = population(None, "ants in a generation, m; by default a twentieth of the archive", low=1)
    archive: int | None = param(
        None, "points kept, k; by default 8 for each coordinate", low=2, high=MAX_POP, tune=(20, 200), log=True
    )
    locality: float = param(
        1e-4, "how far down the ranks guides are drawn, q", low=1e-9, high=100, tune=(1e-4, 0.5), log=True
    )
    spread: float | None = param(
        None, "width of the samples, xi; by default 0.75 rotated and 0.85 not", low=0, high=10, tune=(0.5, 1)
    )
    rotate: bool | None = param(
        None, f"sample along the archive's own axes; by default up to {ROTATES_UP_TO} coordinates"
    )

    ask = ask
    tell = tell

    def check(self) -> None:
        warn_if_idle(self, self.spread == 0, "with spread=0", "rotate")

    def sample_size(self, task: Task) -> int:
        if self.rotate and self.archive and self.archive <= task.dim:
            raise InputError(f"aco: to rotate in {task.dim} coordinates, archive must be at least {task.dim + 1}")
        if self._rotates(task):
            return self.archive or archive_size(task, max(20, 8 * task.dim), 60, least=max(20, 3 * task.dim))
        return self.archive or archive_size(task, 50, 60, least=20)

    def start(self, task: Task, points: Floats, costs: Floats) -> AntColonyState:
        size, rotates = len(points), self._rotates(task)
        pop = self.pop or max(size // 20, 2)
        check_cells(pop, task.dim)
        weights = np.exp(-0.5 * (np.arange(size) / (self.locality * size)) ** 2)  # equation 7
        weights = weights[weights > 1e-17]
        spread = (0.75 if rotates else 0.85) if self.spread is None else self.spread
        return AntColonyState(
            trial=np.empty((pop, task.dim)),
            archive=make_archive(points, costs, pop),
            wheel=weights.cumsum(),
            followers=np.zeros(len(weights), np.int64),
            offsets=np.zeros((task.dim if rotates else 0, size)),
            squares=np.zeros(size),
            along=np.zeros(size),
            axis=np.zeros(task.dim),
            now=scalars(spread=spread, median=math.inf, idle=0, stalled=0),
        )

    def _rotates(self, task: Task) -> bool:
        pays = task.dim <= ROTATES_UP_TO and (self.archive is None or self.archive > 2 * task.dim)
        return pays if self.rotate is None else self.rotate
