"""What operators need to know of a space: the kind of each coordinate, and where its permutations are.

A choice or a whole number takes one bin of the unit interval for each of its values. A permutation takes a key for
each item, and its order is that of the keys. Operators write the key (position + 1/2) / n, which needs no sorting.
A subset's members are like choices of an item, and weights are like reals.
"""

from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import argsort
from metaopt.core.spaces.space import LINEAR, Space

ORDERED, UNORDERED, KEYED = range(3)  # reals and integers; bits and choices; items of a permutation


class Genes(NamedTuple):
    kind: Ints
    levels: Floats  # how many values a coordinate takes; 0 for a real, a key, or a logarithmic scale, whose bins differ
    domains: Ints  # coordinates with the same number, other than -1, can exchange their values
    unordered: Ints  # the coordinates of that kind
    reals: Ints
    plain: Ints  # all that are not keys
    permutations: Ints  # rows of start and stop
    subsets: Ints  # the same
    subset_of: Ints  # for each coordinate its row of `subsets`, or -1
    simplices: Ints  # of weights: rows of start, stop, and how many may be above 0
    sparse: Bools  # the coordinates of weights of which not all may be above 0
    conditions: Ints  # rows of a coordinate, the choice that it is in, and the bin of its option


def make_genes(space: Space) -> Genes:
    """Read from a space how operators may change each of its coordinates."""
    counted = space.binned & (space.scale == LINEAR)
    levels = np.zeros(space.dim)
    levels[counted] = space.levels[counted]
    subset_of = np.full(space.dim, -1, np.int64)
    for k, (start, stop) in enumerate(space.subsets):
        subset_of[start:stop] = k
    kind = np.where(space.choice | (levels == 2) | (subset_of >= 0), UNORDERED, ORDERED).astype(np.int64)
    for start, stop in space.permutations:
        kind[start:stop] = KEYED
    permutations = np.array(space.permutations, np.int64, order="C")
    subsets = np.array(space.subsets, np.int64, order="C")
    simplices = np.array(space.simplices, np.int64, order="C")
    sparse = np.zeros(space.dim, bool)
    for start, stop, most in simplices:
        sparse[start:stop] = most < stop - start
    conditions = np.array(space.conditions, np.int64, order="C")
    for k, (_, choice, option) in enumerate(space.conditions):
        if choice in space.bins:
            conditions[k, 2] = space.bins[choice].argsort()[option]
    return Genes(
        kind=kind,
        levels=levels,
        domains=space.domains.copy(),
        unordered=np.flatnonzero(kind == UNORDERED),
        reals=np.flatnonzero((kind == ORDERED) & (levels == 0)),
        plain=np.flatnonzero(kind != KEYED),
        permutations=permutations,
        subsets=subsets,
        subset_of=subset_of,
        simplices=simplices,
        sparse=sparse,
        conditions=conditions,
    )


def active_together(genes: Genes) -> Floats:
    """For each coordinate, about how many are active when it is: those outside all options, and those of its own."""
    counts = np.full(len(genes.kind), float(len(genes.kind) - len(genes.conditions)))
    for j, parent, option in genes.conditions:
        counts[j] = counts[parent] + np.count_nonzero((genes.conditions[:, 1:] == (parent, option)).all(axis=1))
    return counts


def centred(genes: Genes, points: Floats) -> Floats:
    """The same points, with whole numbers and choices in the middles of their bins."""
    levels = np.maximum(genes.levels, 1.0)
    bins = np.minimum(np.floor(points * levels), levels - 1)
    return np.where(genes.levels > 0, (bins + 0.5) / levels, points)


@kernel
def level_of(share: float, levels: float) -> int:
    """The bin in which a share of the unit interval lies."""
    return int(min(share * levels, levels - 1.0))


@kernel
def mark_active(genes: Genes, point: Floats, active: Bools) -> None:
    """Of the coordinates inside nested choices, mark those whose options are chosen. The others are left alone."""
    for k in range(len(genes.conditions)):
        parent = genes.conditions[k, 1]
        is_chosen = level_of(point[parent], genes.levels[parent]) == genes.conditions[k, 2]
        active[genes.conditions[k, 0]] = active[parent] and is_chosen


@kernel
def key_of(position: int, count: float) -> float:
    """The middle of a bin: an item's key at a position, or the share that stands for a level."""
    return (position + 0.5) / count


@kernel
def read_order(keys: Floats, order: Ints) -> None:
    """Write the items to `order`, first to last, and make their keys the middles of their bins."""
    count = len(keys)
    placed = True
    for item in range(count):
        order[item] = -1
    for item in range(count):
        order[np.uint64(level_of(keys[item], count))] = item
    for position in range(count):
        placed &= order[position] >= 0
    if not placed:
        argsort(keys, order)
        for position in range(count):
            keys[order[position]] = key_of(position, count)
