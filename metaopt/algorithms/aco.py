"""Ant colony optimisation for continuous domains, ACO_R.

Socha and Dorigo (2008), "Ant colony optimization for continuous domains". Each ant picks one guide from a sorted
archive and samples around it, along each axis as widely as the archive lies from the guide. With `rotate`, each
axis points to an archive member, far ones preferred, and is orthogonal to the axes before it.

Departures from the paper:
- One set of axes serves a tenth as many ants as the archive has members. The paper builds new ones for each ant.
- While the guide stays, the widths are measured anew only after a twentieth as many.
- The default archive grows with the dimension, and the default colony with the archive (the paper: 50 and 2).
- A stalled archive is replaced by a new one, of twice the size unless `archive` is set.
- Rotated samples have a spread of 0.75 by default, for the paper's 0.85. Past 30 coordinates the axes are not rotated.

On a space of permutations, `aco` is the MAX-MIN ant system of Stützle and Hoos (2000), "MAX-MIN Ant System". A trail
joins two adjacent items, as in the paper's round trips, or an item and a position, as in its assignments.

Departures from that paper:
- The objective is a black box, so no distances guide the ants, and no local search follows them.
- The first ant walks the best order backwards. Trails lead both ways if that costs the same, and otherwise one way.
- The deposit is 1 / f in the paper. Here it is fixed, which makes tau_max 1 and works for values of any sign and unit.
- A converged colony builds its best order with a chance of 0.5. The paper's 0.05 makes too many random steps without
  distances. It has evaporation of 0.02 or, with local search, 0.2, and more ants.
- The order that lays pheromone is the best since the last restart, and the colony restarts when that stops improving.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.ant_system import MaxMinAntSystem
from metaopt.algorithms.idle import warn_if_idle
from metaopt.algorithms.operators.restarts import archive_size, has_stalled
from metaopt.compiler.operations import sum_of_distances, sum_of_squared_gaps, vrange
from metaopt.core.algorithm import Algorithm, Members, Scalars, SearchTask, Stage, population, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import exp
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_POP, check_cells
from metaopt.core.parameters import param
from metaopt.core.population import Archive, copy_row, dot, make_archive, merge, newcomer_row, roulette
from metaopt.core.random import Rng, normals, uniform
from metaopt.errors import InputError

ROTATES_UP_TO = 30  # dimensions; building the axes takes archive x dimension^2 steps
AXES_LIFE = 0.1  # in ants for each member of the archive
MEMBERS_PER_ANT = 20  # of the default colony; a smaller colony measures sigma no more often than that one
_UNROLL = 4  # coordinates projected in one pass over the archive; the arrays are padded with zeros


class Axes(NamedTuple):
    """The rotated coordinate system. It is costly to build, so it serves many ants, and newcomers are projected."""

    origin: Floats
    directions: Floats  # one in each row; zero where the archive spans fewer dimensions
    transposed: Floats  # the same, one in each column
    coordinates: Floats  # axis x member
    offset: Floats  # scratch: a newcomer seen from the origin
    offsets: Floats  # scratch, coordinate x member: the archive seen from the origin
    squares: Floats  # scratch: each member's squared distance from the span of the axes so far


def make_axes(dim: int, members: int) -> Axes:
    padded = math.ceil(dim / _UNROLL) * _UNROLL
    return Axes(
        origin=np.zeros(dim),
        directions=np.zeros((dim, padded)),
        transposed=np.zeros((dim, dim)),
        coordinates=np.zeros((dim, members)),
        offset=np.zeros(dim),
        offsets=np.zeros((padded, members)),
        squares=np.zeros(members),
    )


@kernel
def _pick_far(squares: Floats, u: float) -> int:
    """Draw a member, by the fourth power of its distance; -1 if all lie on the guide."""
    total = dot(squares, squares)
    if total <= 1e-200:
        return -1
    left = u * total
    for e in range(len(squares)):
        left -= squares[e] ** 2
        if left < 0.0:
            return e
    return -1


@kernel
def _orthonormalise(directions: Floats, a: int) -> None:
    """Gram and Schmidt's step for row a. Rounding spoils it where nearly all cancels, so then it is taken again."""
    direction = directions[a]
    square = dot(direction, direction)
    for _ in range(3):
        for b in range(a):
            along = dot(direction, directions[b])
            for j in vrange(len(direction)):
                direction[j] -= along * directions[b, j]
        before = square
        square = dot(direction, direction)
        if square > 1e-8 * before:
            break
    scale = 1.0 / math.sqrt(square) if square > 1e-200 else 0.0
    for j in vrange(len(direction)):
        direction[j] *= scale


@kernel
def _project_all(direction: Floats, offsets: Floats, along: Floats) -> None:
    for e in vrange(len(along)):
        along[e] = 0.0
    for j in range(0, len(offsets), _UNROLL):
        w = direction[j]
        x = direction[j + 1]
        y = direction[j + 2]
        z = direction[j + 3]
        for e in vrange(len(along)):
            along[e] += w * offsets[j, e] + x * offsets[j + 1, e] + y * offsets[j + 2, e] + z * offsets[j + 3, e]


@kernel
def build_axes(axes: Axes, rng: Rng, members: Floats, guide: Floats) -> None:
    """Build new axes around the guide."""
    offsets = axes.offsets
    squares = axes.squares
    dim = len(guide)
    copy_row(axes.origin, guide)
    for e in range(len(members)):
        for j in vrange(dim):
            offsets[j, e] = members[e, j] - guide[j]
        squares[e] = sum_of_squared_gaps(guide, members[e])
    for a in range(dim):
        member = _pick_far(squares, uniform(rng))
        direction = axes.directions[a]
        along = axes.coordinates[a]
        for j in vrange(dim):
            direction[j] = offsets[j, member] if member >= 0 else 0.0
        _orthonormalise(axes.directions, a)
        _project_all(direction, offsets, along)
        for j in vrange(dim):
            axes.transposed[j, a] = direction[j]
        for e in vrange(len(along)):
            squares[e] = max(squares[e] - along[e] ** 2, 1e-15 * squares[e])  # what is left may be lost in rounding


@kernel
def project(axes: Axes, members: Floats, member: int) -> None:
    """Enter the coordinates of a member that is new since the axes were built."""
    offset = axes.offset
    for j in vrange(len(offset)):
        offset[j] = members[member, j] - axes.origin[j]
    for a in range(len(axes.directions)):
        axes.coordinates[a, member] = dot(offset, axes.directions[a])


class AntColonyState(NamedTuple):
    trial: Floats
    archive: Archive
    wheel: Floats  # the guides' cumulative weights, by rank
    followers: Ints  # how many ants picked each rank
    sigma: Floats  # along each axis, around the archive's row `now.guide`
    axes: Axes  # empty without rotation
    now: Scalars


@kernel
def _measure_sigma(s: AntColonyState, guide: int) -> None:
    """Equation 9: `spread` times the mean distance of the other members from the guide, along each axis."""
    members = s.archive.points
    sigma = s.sigma
    for j in vrange(len(sigma)):
        sigma[j] = 0.0
    if s.now.rotates:
        for a in range(len(sigma)):
            along = s.axes.coordinates[a]
            sigma[a] = sum_of_distances(along, along[guide])
    else:
        for e in range(len(members)):
            for j in vrange(len(sigma)):
                sigma[j] += abs(members[e, j] - members[guide, j])
    scale = s.now.spread / (len(members) - 1)
    for j in vrange(len(sigma)):
        sigma[j] *= scale


@kernel
def _sample(s: AntColonyState, rng: Rng, guide: Floats, ant: Floats) -> None:
    z = normals(rng, len(guide))
    sigma = s.sigma
    if s.now.rotates:
        for a in vrange(len(z)):
            z[a] *= sigma[a]
        for j in range(len(ant)):
            ant[j] = guide[j] + dot(z, s.axes.transposed[j])
    else:
        for j in vrange(len(ant)):
            ant[j] = guide[j] + sigma[j] * z[j]


@kernel
def ask(s: AntColonyState, rng: Rng, progress: float) -> int:
    now = s.now
    members = s.archive.points
    if now.stalled:
        return 0
    for _ in range(len(s.trial)):
        s.followers[roulette(s.wheel, uniform(rng))] += 1  # equation 8
    if now.rotates and now.sent >= now.new_axes_at:
        build_axes(s.axes, rng, members, members[s.archive.row[roulette(s.wheel, uniform(rng))]])
        now.new_axes_at = now.sent + int(AXES_LIFE * len(members))
        now.guide = -1
    first = 0
    for rank in range(len(s.followers)):
        guide = s.archive.row[rank]
        ants = s.followers[rank]
        if ants and (guide != now.guide or now.sent >= now.new_sigma_at):
            _measure_sigma(s, guide)
            now.guide = guide
            now.new_sigma_at = now.sent + len(members) // MEMBERS_PER_ANT
        for i in range(first, first + ants):
            _sample(s, rng, members[guide], s.trial[i])
        first += ants
        s.followers[rank] = 0
    now.sent += len(s.trial)
    return len(s.trial)


@kernel
def tell(s: AntColonyState, costs: Floats) -> None:
    entered = merge(s.archive, s.trial, costs)
    if s.now.rotates and s.now.sent < s.now.new_axes_at:  # the axes will serve again
        for k in range(entered):
            project(s.axes, s.archive.points, newcomer_row(s.archive, k))
    s.now.stalled = has_stalled(s.archive, s.now, len(costs))


@lru_cache(maxsize=16)
def _rank_weights(size: int, locality: float) -> Floats:
    """Equation 7: the weight of each rank as a guide."""
    squares = (np.arange(size) / (locality * size)) ** 2
    return np.array([exp(-0.5 * square) for square in squares])


class AntColony(Algorithm):
    """Ant colony optimisation: ACO_R (Socha and Dorigo 2008), or on permutations the MAX-MIN ant system."""

    pop: int | None = population(
        None, "ants in a generation, m; by default a twentieth of the archive, or 5 on permutations", low=1
    )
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

    evaporation: float = param(0.2, "on permutations, the share of pheromone lost in a generation", low=1e-6, high=1)
    trails: str = param(
        "adjacency", "on permutations, what pheromone joins an item to", choices=("adjacency", "position")
    )

    ask = ask
    tell = tell

    def check(self) -> None:
        warn_if_idle(self, self.spread == 0, "with spread=0", "rotate")

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        all_keys = np.diff(task.space.permutations).sum() == task.dim
        if last is None:
            warn_if_idle(self, all_keys, "on permutations", "archive", "locality", "spread", "rotate")
            warn_if_idle(self, not all_keys, "unless all variables are permutations", "evaporation", "trails")
        if all_keys:
            ants = self.pop or task.whole_batches(5)
            return Stage(MaxMinAntSystem(pop=ants, evaporation=self.evaporation, trails=self.trails))
        return super().next_stage(task, last)

    def sample_size(self, task: SearchTask) -> int:
        if self.rotate and self.archive and self.archive <= task.dim:
            raise InputError(f"aco: to rotate in {task.dim} coordinates, archive must be at least {task.dim + 1}")
        if self._rotates(task):
            return self.archive or archive_size(task, max(20, 8 * task.dim), 60, least=max(20, 3 * task.dim))
        return self.archive or archive_size(task, 50, 60, least=20)

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> AntColonyState:
        size = len(points)
        rotates = self._rotates(task)
        pop = self.pop or task.whole_batches(max(size // MEMBERS_PER_ANT, 2))
        check_cells(pop, task.dim)
        weights = _rank_weights(size, self.locality)
        weights = weights[weights > 1e-17]
        spread = self.spread
        if spread is None:
            spread = 0.75 if rotates else 0.85
        return AntColonyState(
            trial=np.empty((pop, task.dim)),
            archive=make_archive(points, costs, pop),
            wheel=weights.cumsum(),
            followers=np.zeros(len(weights), np.int64),
            sigma=np.zeros(task.dim),
            axes=make_axes(task.dim if rotates else 0, size),
            now=scalars(
                spread=spread,
                rotates=rotates,
                median=math.inf,
                idle=0,
                stalled=0,
                sent=0,
                new_axes_at=0,
                new_sigma_at=0,
                guide=-1,
            ),
        )

    def _rotates(self, task: SearchTask) -> bool:
        if self.rotate is not None:
            return self.rotate
        return task.dim <= ROTATES_UP_TO and (self.archive is None or self.archive > 2 * task.dim)

    def last_population(self, state: AntColonyState) -> Members:
        return Members(state.archive.points[state.archive.row], state.archive.cost)
