"""Moves from a point to a neighbour, on any space, for searches that follow a single point.

A move is drawn as a few numbers, and only `apply_move` touches a whole row. So a search can look at many moves and
make one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.genes import (
    ORDERED,
    Genes,
    centred,
    key_of,
    level_of,
    make_genes,
    mark_active,
    read_order,
)
from metaopt.algorithms.operators.mutation import other_level
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.elementary import exp2_bounded
from metaopt.core.jit import kernel
from metaopt.core.population import clip, copy_row
from metaopt.core.random import Rng, below, normal, uniform
from metaopt.core.spaces.encoding import keep_largest, separate
from metaopt.core.spaces.space import Space

# Of plain coordinates: change one, a few, or a run of adjacent ones, or let two exchange their values.
# Of weights: rescale one, or transfer all or a part of it to another. Weights with a limit have no other moves.
# Of a permutation: reverse a stretch (2-opt), insert an item or a short block elsewhere (Or-opt), or swap two items.
KINDS = ONE, FEW, RUN, EXCHANGE, TRANSFER, REVERSE, INSERT, INSERT_BLOCK, SWAP = tuple(range(9))
MOST_PARTS = 8
FIRST_STEP = 0.2  # of an ordered coordinate, as a share of its range
GROWTH, SHRINKAGE = 1.5, 1 / math.sqrt(math.sqrt(1.5))  # of a step after a success and a failure: the 1/5 rule
LONG_STEP_CHANCE = 0.1
NEARBY_CHANCE = 0.1  # that a reordering spans at most four positions
WHOLE_TRANSFER_CHANCE = 0.3
RESCALING_CHANCE = 0.15
RESCALING_STEP = 0.8  # the deviation of the power of 2 by which a weight is multiplied
TRANSFER_SPREAD = 0.5  # what a weight gets differs from what another gives by up to this power of 2
TOURNAMENT = 3  # of coordinates
MORE_OF_FEW = 0.4  # the chance of one more coordinate
MORE_OF_RUN = 0.7

# A move sets `parts` coordinates `first` to `value`. Or it fills a permutation's positions from `start` on with
# `parts` stretches of its present order, each read from position `first` to position `last`, which may be backward.
_PARTS = (MOST_PARTS,)
_HEAD = [(name, np.int64) for name in ("kind", "parts", "permutation", "start", "stop")]
MOVE = np.dtype([*_HEAD, ("first", np.int64, _PARTS), ("last", np.int64, _PARTS), ("value", float, _PARTS)])
Move = Any  # one record of that type, whose fields kernels read and write as attributes


class Neighbourhood(NamedTuple):
    """A point, and what is needed to draw moves from it."""

    point: Floats
    order: Ints  # at each position of a permutation, its item
    step: Floats  # of each ordered coordinate
    reach: Floats  # the scale of its long steps; see Space.reach
    tried_at: Ints  # when a change of each coordinate alone last made a difference; the last cell is the clock
    active: Bools  # whether each coordinate is in no option, or in a chosen one
    movable: Ints  # the plain coordinates that are active and not sparse; the last cell is their count
    genes: Genes


def make_neighbourhood(space: Space, point: Floats) -> Neighbourhood:
    """The neighbourhood of a point of the unit cube, with steps of the first length."""
    genes = make_genes(space)
    around = Neighbourhood(
        point=point.copy(),
        order=np.zeros(space.dim, np.int64),
        step=FIRST_STEP * space.reach,
        reach=space.reach.copy(),
        tried_at=np.zeros(space.dim + 1, np.int64),
        active=np.ones(space.dim, bool),
        movable=np.append(genes.plain, len(genes.plain)),
        genes=genes,
    )
    place(around, point)
    return around


def place(around: Neighbourhood, point: Floats) -> None:
    """`recentre` for plain Python. It also moves whole numbers to the middles of their bins."""
    around.point[:] = centred(around.genes, point)
    for start, stop in around.genes.permutations:
        around.order[start:stop] = point[start:stop].argsort(kind="stable")
        around.point[start + around.order[start:stop]] = (np.arange(stop - start) + 0.5) / (stop - start)
    if len(around.genes.subsets) or len(around.genes.simplices) or len(around.genes.conditions):
        _settle(around)


def usable_kinds(genes: Genes) -> Floats:
    """For each kind of move, how many coordinates it can act on."""
    plain = len(genes.plain) - np.count_nonzero(genes.sparse)
    keys = len(genes.kind) - len(genes.plain)
    domains = genes.domains[genes.domains >= 0]
    alike = len(domains) - len(set(domains.tolist()))
    weights = sum(stop - start for start, stop, _ in genes.simplices)
    joint = plain - np.count_nonzero(genes.subset_of >= 0)  # a subset seldom gains by two new members at once
    counts = np.zeros(len(KINDS))
    counts[ONE] = plain
    if plain > 1:
        counts[FEW] = joint
    if plain > 2:
        counts[RUN] = joint
    counts[EXCHANGE] = alike
    counts[TRANSFER] = weights
    counts[[REVERSE, INSERT, INSERT_BLOCK, SWAP]] = keys
    return counts


@kernel
def _settle(around: Neighbourhood) -> None:
    """Give subsets and weights the shares that they stand for, and list the coordinates that can move."""
    genes = around.genes
    point = around.point
    mark_active(genes, point, around.active)
    for k in range(len(genes.subsets)):
        cells = slice(genes.subsets[k, 0], genes.subsets[k, 1])
        members = point[cells]
        items = genes.levels[genes.subsets[k, 0]]
        for j in range(len(members)):
            members[j] = level_of(members[j], items)
        separate(members, items, around.order[cells])
        for j in range(len(members)):
            members[j] = key_of(int(members[j]), items)
    for k in range(len(genes.simplices)):
        cells = slice(genes.simplices[k, 0], genes.simplices[k, 1])
        weights = point[cells]
        keep_largest(weights, genes.simplices[k, 2], around.order[cells])
        largest = 0.0
        for weight in weights:
            largest = max(largest, weight)
        for j in range(len(weights)):  # so that they neither dwindle nor meet the edge of the cube
            weights[j] = 0.5 * weights[j] / largest
    count = 0
    for j in genes.plain:
        if around.active[j] and not genes.sparse[j]:
            around.movable[count] = j
            count += 1
    around.movable[-1] = count


@kernel
def recentre(around: Neighbourhood, point: Floats) -> None:
    """Make `point` the one that moves start from."""
    copy_row(around.point, point)
    for k in range(len(around.genes.permutations)):
        start = around.genes.permutations[k, 0]
        stop = around.genes.permutations[k, 1]
        read_order(around.point[start:stop], around.order[start:stop])
    if len(around.genes.subsets) or len(around.genes.simplices) or len(around.genes.conditions):
        _settle(around)


@kernel
def _outsider(around: Neighbourhood, j: int, u: float) -> float:
    """For a member of a subset: any item that is not in it, all with the same chance."""
    start = around.genes.subsets[around.genes.subset_of[j], 0]
    stop = around.genes.subsets[around.genes.subset_of[j], 1]
    items = around.genes.levels[j]
    item = int(u * (items - (stop - start)))
    for rank in range(start, stop):
        if level_of(around.point[start + around.order[rank]], items) <= item:
            item += 1
    return key_of(item, items) if item < items else around.point[j]


@kernel
def _new_value(around: Neighbourhood, rng: Rng, j: int) -> float:
    share = around.point[j]
    levels = around.genes.levels[j]
    u = uniform(rng)
    if around.genes.kind[j] != ORDERED:
        return other_level(share, levels, u) if around.genes.subset_of[j] < 0 else _outsider(around, j, u)
    step = normal(rng)
    step *= around.reach[j] * exp2_bounded(-6.0 * uniform(rng)) if u < LONG_STEP_CHANCE else around.step[j]
    if levels:
        step = np.copysign(max(np.rint(abs(step) * levels), 1.0), step) / levels
    return clip(share + step if 0.0 <= share + step <= 1.0 or (not levels and 0.0 < share < 1.0) else share - step)


@kernel
def _draw_coordinate(around: Neighbourhood, rng: Rng) -> int:
    """Draw a few coordinates and return the one tried longest ago, since a move that just failed may fail again."""
    plain = around.movable[: around.movable[-1]]
    tried_at = around.tried_at
    j = plain[below(rng, len(plain))]
    for _ in range(TOURNAMENT - 1):
        other = plain[below(rng, len(plain))]
        j = other if tried_at[other] < tried_at[j] else j
    return j


@kernel
def _draw_change(around: Neighbourhood, rng: Rng, move: Move) -> None:
    plain = around.movable[: around.movable[-1]]
    parts = 1 if move.kind == ONE else min(2, len(plain))
    more = MORE_OF_FEW if move.kind == FEW else MORE_OF_RUN
    while 1 < parts < min(MOST_PARTS, len(plain)) and uniform(rng) < more:
        parts += 1
    at = below(rng, len(plain) - parts + 1)
    for part in range(parts):
        j = plain[at + part] if move.kind == RUN else _draw_coordinate(around, rng)
        earlier = 0
        while earlier < part:
            j, earlier = (plain[below(rng, len(plain))], 0) if move.first[earlier] == j else (j, earlier + 1)
        move.first[part] = j
        move.value[part] = _new_value(around, rng, j)
    move.parts = parts


@kernel
def _draw_exchange(around: Neighbourhood, rng: Rng, move: Move) -> bool:
    """Look for two coordinates that have the same domain and different values. Returns whether it found them."""
    plain = around.movable[: around.movable[-1]]
    domains = around.genes.domains
    levels = around.genes.levels
    point = around.point
    for _ in range(64):
        a = plain[below(rng, len(plain))]
        b = plain[below(rng, len(plain))]
        if domains[a] == domains[b] >= 0 and level_of(point[a], levels[a]) != level_of(point[b], levels[b]):
            move.parts = 2
            move.first[0] = a
            move.first[1] = b
            move.value[0] = point[b]
            move.value[1] = point[a]
            return True
    return False


@kernel
def _draw_held(weights: Floats, rng: Rng, held: int) -> int:
    """Any one of the `held` weights that are above 0."""
    left = below(rng, held)
    for j in range(len(weights)):
        if weights[j] > 0.0:
            if left == 0:
                return j
            left -= 1
    return 0


@kernel
def _draw_transfer(around: Neighbourhood, rng: Rng, move: Move) -> None:
    """Rescale a weight, or move a part of a small one to another. All of it moves if no more weights may be above 0."""
    simplices = around.genes.simplices
    k = below(rng, len(simplices))
    start = simplices[k, 0]
    weights = around.point[start : simplices[k, 1]]
    held = 0
    for weight in weights:
        held += weight > 0.0
    giver = _draw_held(weights, rng, held)
    if held > 1 and uniform(rng) < RESCALING_CHANCE:
        step = RESCALING_STEP * exp2_bounded(-12.0 * max(uniform(rng) - 0.5, 0.0))  # half of them are finer
        move.parts = 1
        move.first[0] = start + giver
        move.value[0] = clip(weights[giver] * exp2_bounded(step * normal(rng)))
        return
    other = _draw_held(weights, rng, held)
    giver = other if weights[other] < weights[giver] else giver
    taker = (giver + 1 + below(rng, len(weights) - 1)) % len(weights)
    is_full = held == simplices[k, 2] and weights[taker] == 0.0
    part = 1.0 if is_full or uniform(rng) < WHOLE_TRANSFER_CHANCE else uniform(rng)
    given = part * weights[giver] * exp2_bounded(TRANSFER_SPREAD * (2.0 * uniform(rng) - 1.0))
    move.parts = 2
    move.first[0] = start + giver
    move.value[0] = (1.0 - part) * weights[giver]
    move.first[1] = start + taker
    move.value[1] = clip(weights[taker] + given)


@kernel
def is_rescaling(move: Move) -> bool:
    """Whether a move only changes the size of a weight. Its small rises say nothing of the barriers between optima."""
    return move.kind == TRANSFER and move.parts == 1


@kernel
def _add_stretch(move: Move, first: int, last: int) -> None:
    move.first[move.parts] = first
    move.last[move.parts] = last
    move.parts += 1


@kernel
def _draw_reordering(around: Neighbourhood, rng: Rng, move: Move) -> None:
    permutations = around.genes.permutations
    move.permutation = k = below(rng, len(permutations))
    count = permutations[k, 1] - permutations[k, 0]
    a = below(rng, count)
    b = below(rng, count - 1)
    a, b = (a, b + 1) if b >= a else (b, a)
    if uniform(rng) < NEARBY_CHANCE:
        b = min(b, a + 1 + below(rng, 3))
    move.start = a
    move.stop = b + 1
    move.parts = 0
    if move.kind == REVERSE:
        _add_stretch(move, b, a)
    elif move.kind == SWAP:
        _add_stretch(move, b, b)
        if b > a + 1:
            _add_stretch(move, a + 1, b - 1)
        _add_stretch(move, a, a)
    else:
        form = below(rng, 4)
        forward = form & 1
        turned = form >> 1
        more = 0 if move.kind == INSERT else min(1 + int(8.0 * uniform(rng) ** 3), b - a - 1)  # items after the first
        if forward:
            _add_stretch(move, a + more + 1, b)
            _add_stretch(move, a + more * turned, a + more - more * turned)
        else:
            _add_stretch(move, b - more + more * turned, b - more * turned)
            _add_stretch(move, a, b - more - 1)


@kernel
def draw_move(around: Neighbourhood, rng: Rng, kind: int, move: Move) -> None:
    """Fill `move` with a random move of that kind."""
    move.kind = kind
    if kind >= REVERSE:
        _draw_reordering(around, rng, move)
    elif kind == TRANSFER:
        _draw_transfer(around, rng, move)
    elif kind != EXCHANGE or not _draw_exchange(around, rng, move):
        move.kind = ONE if kind == EXCHANGE else kind
        _draw_change(around, rng, move)


@kernel
def apply_move(around: Neighbourhood, move: Move, out: Floats) -> None:
    """Write the neighbour to `out`."""
    copy_row(out, around.point)
    if move.kind < REVERSE:
        for part in range(move.parts):
            out[move.first[part]] = move.value[part]
        return
    start = around.genes.permutations[move.permutation, 0]
    stop = around.genes.permutations[move.permutation, 1]
    keys = out[start:stop]
    order = around.order[start:stop]
    position = move.start
    for part in range(move.parts):
        first = move.first[part]
        last = move.last[part]
        direction = 1 if last >= first else -1
        for k in range(abs(last - first) + 1):
            keys[np.uint64(order[np.uint64(first + direction * k)])] = key_of(position + k, len(keys))
        position += abs(last - first) + 1


@kernel
def review_move(around: Neighbourhood, move: Move, rise: float) -> None:
    """Learn from the rise in cost that a move brought: shorten its steps if there was one, and else lengthen them."""
    for part in range(move.parts if move.kind < EXCHANGE else 0):
        j = move.first[part]
        around.step[j] = min(max(around.step[j] * (SHRINKAGE if rise > 0.0 else GROWTH), 1e-16), 0.5)
    if move.kind == ONE and rise != 0.0:
        around.tried_at[-1] += 1
        around.tried_at[move.first[0]] = around.tried_at[-1]
