"""Moves from a point to a neighbour, on any space, for searches that follow a single point.

A move is drawn as a few numbers, and only `apply_move` touches a whole row. So a search can look at many moves and
make one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.genes import ORDERED, Genes, centred, key_of, level_of, make_genes, read_order
from metaopt.algorithms.operators.mutation import other_level
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import exp2_bounded
from metaopt.core.jit import kernel
from metaopt.core.population import clip, copy_row
from metaopt.core.random import Rng, below, normal, uniform
from metaopt.core.spaces.space import Space

# Of plain coordinates: change one, a few, or a run of adjacent ones, or let two exchange their values.
# Of a permutation: reverse a stretch (2-opt), insert an item or a short block elsewhere (Or-opt), or swap two items.
KINDS = ONE, FEW, RUN, EXCHANGE, REVERSE, INSERT, INSERT_BLOCK, SWAP = tuple(range(8))
MOST_PARTS = 8
FIRST_STEP = 0.2  # of an ordered coordinate, as a share of its range
GROWTH, SHRINKAGE = 1.5, 1 / math.sqrt(math.sqrt(1.5))  # of a step after a success and a failure: the 1/5 rule
LONG_STEP_CHANCE = 0.1
NEARBY_CHANCE = 0.1  # that a reordering spans at most four positions
TOURNAMENT = 3  # of coordinates
MORE_OF_FEW, MORE_OF_RUN = 0.4, 0.7  # the chance of one more coordinate

# A move sets `parts` coordinates `first` to `value`. Or it fills a permutation's positions from `start` on with
# `parts` stretches of its present order, each read from position `first` to position `last`, which may be backward.
_PARTS = (MOST_PARTS,)
_HEAD = [(name, np.int64) for name in ("kind", "parts", "permutation", "start", "stop")]
MOVE = np.dtype([*_HEAD, ("first", np.int64, _PARTS), ("last", np.int64, _PARTS), ("value", float, _PARTS)])


class Neighbourhood(NamedTuple):
    """A point, and what is needed to draw moves from it."""

    point: Floats
    order: Ints  # at each position of a permutation, its item
    step: Floats  # of each ordered coordinate
    tried_at: Ints  # when a change of each coordinate alone last made a difference; the last cell is the clock
    genes: Genes


def make_neighbourhood(space: Space, point: Floats) -> Neighbourhood:
    order, tried_at = np.zeros(space.dim, np.int64), np.zeros(space.dim + 1, np.int64)
    around = Neighbourhood(point.copy(), order, np.full(space.dim, FIRST_STEP), tried_at, make_genes(space))
    place(around, point)
    return around


def place(around: Neighbourhood, point: Floats) -> None:
    """`recentre` for plain Python. It also moves whole numbers to the middles of their bins."""
    around.point[:] = centred(around.genes, point)
    for start, stop in around.genes.permutations:
        around.order[start:stop] = point[start:stop].argsort(kind="stable")
        around.point[start + around.order[start:stop]] = (np.arange(stop - start) + 0.5) / (stop - start)


def usable_kinds(genes: Genes) -> Floats:
    """For each kind of move, how many coordinates it can act on."""
    plain, keys = len(genes.plain), len(genes.kind) - len(genes.plain)
    levels = genes.levels[genes.levels > 0]
    alike = len(levels) - len(set(levels.tolist()))
    return np.array([plain, plain * (plain > 1), plain * (plain > 2), alike, keys, keys, keys, keys], float)


@kernel
def recentre(around: Neighbourhood, point: Floats) -> None:
    """Make `point` the one that moves start from."""
    copy_row(around.point, point)
    for k in range(len(around.genes.permutations)):
        start, stop = around.genes.permutations[k, 0], around.genes.permutations[k, 1]
        read_order(around.point[start:stop], around.order[start:stop])


@kernel
def _new_value(around: Neighbourhood, rng: Rng, j: int) -> float:
    share, levels, u = around.point[j], around.genes.levels[j], uniform(rng)
    if around.genes.kind[j] != ORDERED:
        return other_level(share, levels, u)
    step = normal(rng) * (exp2_bounded(-6.0 * uniform(rng)) if u < LONG_STEP_CHANCE else around.step[j])
    if levels:
        step = np.copysign(max(np.rint(abs(step) * levels), 1.0), step) / levels
    return clip(share + step if 0.0 <= share + step <= 1.0 or (not levels and 0.0 < share < 1.0) else share - step)


@kernel
def _draw_coordinate(around: Neighbourhood, rng: Rng) -> int:
    """Of a few random ones, that which has waited longest: a move that just failed will probably fail again."""
    plain, tried_at = around.genes.plain, around.tried_at
    j = plain[below(rng, len(plain))]
    for _ in range(TOURNAMENT - 1):
        other = plain[below(rng, len(plain))]
        j = other if tried_at[other] < tried_at[j] else j
    return j


@kernel
def _draw_change(around: Neighbourhood, rng: Rng, move: Any) -> None:
    plain, parts = around.genes.plain, 1 if move.kind == ONE else 2
    more = MORE_OF_FEW if move.kind == FEW else MORE_OF_RUN
    while 1 < parts < min(MOST_PARTS, len(plain)) and uniform(rng) < more:
        parts += 1
    at = below(rng, len(plain) - parts + 1)
    for part in range(parts):
        j, earlier = plain[at + part] if move.kind == RUN else _draw_coordinate(around, rng), 0
        while earlier < part:
            j, earlier = (plain[below(rng, len(plain))], 0) if move.first[earlier] == j else (j, earlier + 1)
        move.first[part], move.value[part] = j, _new_value(around, rng, j)
    move.parts = parts


@kernel
def _draw_exchange(around: Neighbourhood, rng: Rng, move: Any) -> bool:
    plain, levels, point = around.genes.plain, around.genes.levels, around.point
    for _ in range(64):
        a, b = plain[below(rng, len(plain))], plain[below(rng, len(plain))]
        if levels[a] == levels[b] and level_of(point[a], levels[a]) != level_of(point[b], levels[b]):
            move.parts, move.first[0], move.first[1], move.value[0], move.value[1] = 2, a, b, point[b], point[a]
            return True
    return False


@kernel
def _add_stretch(move: Any, first: int, last: int) -> None:
    move.first[move.parts], move.last[move.parts] = first, last
    move.parts += 1


@kernel
def _draw_reordering(around: Neighbourhood, rng: Rng, move: Any) -> None:
    permutations = around.genes.permutations
    move.permutation = k = below(rng, len(permutations))
    count = permutations[k, 1] - permutations[k, 0]
    a, b = below(rng, count), below(rng, count - 1)
    a, b = (a, b + 1) if b >= a else (b, a)
    if uniform(rng) < NEARBY_CHANCE:
        b = min(b, a + 1 + below(rng, 3))
    move.start, move.stop, move.parts = a, b + 1, 0
    if move.kind == REVERSE:
        _add_stretch(move, b, a)
    elif move.kind == SWAP:
        _add_stretch(move, b, b)
        if b > a + 1:
            _add_stretch(move, a + 1, b - 1)
        _add_stretch(move, a, a)
    else:
        form = below(rng, 4)
        forward, turned = form & 1, form >> 1
        more = 0 if move.kind == INSERT else min(1 + int(8.0 * uniform(rng) ** 3), b - a - 1)  # items after the first
        if forward:
            _add_stretch(move, a + more + 1, b)
            _add_stretch(move, a + more * turned, a + more - more * turned)
        else:
            _add_stretch(move, b - more + more * turned, b - more * turned)
            _add_stretch(move, a, b - more - 1)


@kernel
def draw_move(around: Neighbourhood, rng: Rng, kind: int, move: Any) -> None:
    """Fill `move`, a record of type MOVE, with a random move of that kind."""
    move.kind = kind
    if kind >= REVERSE:
        _draw_reordering(around, rng, move)
    elif kind != EXCHANGE or not _draw_exchange(around, rng, move):
        move.kind = ONE if kind == EXCHANGE else kind
        _draw_change(around, rng, move)


@kernel
def apply_move(around: Neighbourhood, move: Any, out: Floats) -> None:
    """Write the neighbour to `out`."""
    copy_row(out, around.point)
    if move.kind < REVERSE:
        for part in range(move.parts):
            out[move.first[part]] = move.value[part]
        return
    start, stop = around.genes.permutations[move.permutation, 0], around.genes.permutations[move.permutation, 1]
    keys, order, position = out[start:stop], around.order[start:stop], move.start
    for part in range(move.parts):
        first, last = move.first[part], move.last[part]
        direction = 1 if last >= first else -1
        for k in range(abs(last - first) + 1):
            keys[np.uint64(order[np.uint64(first + direction * k)])] = key_of(position + k, len(keys))
        position += abs(last - first) + 1


@kernel
def review_move(around: Neighbourhood, move: Any, rise: float) -> None:
    """Learn from the rise in cost that a move brought: shorten its steps if there was one, and else lengthen them."""
    for part in range(move.parts if move.kind < EXCHANGE else 0):
        j = move.first[part]
        around.step[j] = min(max(around.step[j] * (SHRINKAGE if rise > 0.0 else GROWTH), 1e-16), 0.5)
    if move.kind == ONE and rise != 0.0:
        around.tried_at[-1] += 1
        around.tried_at[move.first[0]] = around.tried_at[-1]
