"""Survival by hypervolume: the point of a front that alone dominates the least is dropped, again and again.

A point's contribution lies in a box that its neighbours bound, so only the few points inside that box matter. It is
exact for two and three objectives, and estimated from a fixed sample for more, where the exact one takes too long.
"""

from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.dominance import Contest
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import power
from metaopt.core.jit import kernel

_SAMPLES = 128


class Volumes(NamedTuple):
    """The members of one front, in lexical order. Each objective is scaled from 0 to 1 over them."""

    members: Ints
    points: Floats
    contribution: Floats  # inf once dropped
    links: Ints  # the members before and after, and how many were dropped when the contribution was found
    corner: Floats  # of a box
    inside: Ints
    samples: Floats  # of the unit cube, with a row for each objective
    covered: Ints  # two rows: the samples that any point dominates, and that this one does
    reference: float


def make_volumes(size: int, objectives: int, reference: float) -> Volumes:
    root = 2.0
    for _ in range(30):  # the generalised golden ratio, whose powers give an even sequence (Roberts 2018)
        root = power(1 + root, 1 / (objectives + 1))
    samples: Any = (0.5 + np.outer(np.full(objectives, 1 / root).cumprod(), np.arange(_SAMPLES))) % 1
    members, inside, links = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros((3, size), np.int64)
    points, covered = np.zeros((size, objectives)), np.zeros((2, _SAMPLES), np.int64)
    return Volumes(members, points, np.zeros(size), links, np.zeros(objectives), inside, samples, covered, reference)


@kernel
def _bound(v: Volumes, size: int, own: int) -> int:
    """Find a member's box, list the members that reach into it, and return how many those are."""
    point, corner, count = v.points[own], v.corner, 0
    for k in range(len(corner)):
        corner[k] = v.reference
    for other in range(size):
        worse, last = 0, 0
        for k in range(len(corner)):
            worse, last = (worse + 1, k) if v.points[other, k] > point[k] else (worse, last)
        if worse <= 1 and other != own and v.contribution[other] < np.inf:
            corner[last] = min(corner[last], max(v.points[other, last], point[last]))
    for other in range(size):
        reaches = other != own and v.contribution[other] < np.inf
        for k in range(len(corner)):
            reaches &= v.points[other, k] < corner[k]
        v.inside[count] = other
        count += reaches
    return count


@kernel
def _sliced(v: Volumes, point: Floats, count: int) -> float:
    """For three objectives: the part of the box that is left, in slices between the third values of those inside."""
    volume, floor = 0.0, point[2]
    while floor < v.corner[2]:
        area, left, height, ceiling = 0.0, point[0], v.corner[1], v.corner[2]
        for other in v.inside[:count]:  # by their first value
            x, y, z = max(v.points[other, 0], point[0]), max(v.points[other, 1], point[1]), v.points[other, 2]
            if z > floor:
                ceiling = min(ceiling, z)
            elif y < height:
                area, left, height = area + (x - left) * (height - point[1]), x, y
        volume += (ceiling - floor) * (area + (v.corner[0] - left) * (height - point[1]))
        floor = ceiling
    return volume


@kernel
def _sampled(v: Volumes, point: Floats, count: int) -> float:
    covered, by_this, volume = v.covered[0], v.covered[1], 1.0
    for k in range(len(point)):
        volume *= v.corner[k] - point[k]
    for sample in range(_SAMPLES):
        covered[sample] = 0
    for other in v.inside[: count if volume > 0.0 else 0]:
        for sample in range(_SAMPLES):
            by_this[sample] = 1
        for k in range(len(point)):
            share = (v.points[other, k] - point[k]) / (v.corner[k] - point[k])
            for sample in range(_SAMPLES if share > 0.0 else 0):
                by_this[sample] &= v.samples[k, sample] >= share
        for sample in range(_SAMPLES):
            covered[sample] |= by_this[sample]
    free = 0.5  # so that boxes in which no sample is free still go by their size
    for sample in range(_SAMPLES):
        free += 1 - covered[sample]
    return volume * free / _SAMPLES


@kernel
def contribution(v: Volumes, size: int, own: int) -> float:
    """The volume that a member dominates, and no other that is left."""
    point = v.points[own]
    if len(point) == 2:  # Beume et al. (2007), for two objectives
        before, after = v.links[0, own], v.links[1, own]
        width = (v.points[after, 0] if after < size else v.reference) - point[0]
        return width * ((v.points[before, 1] if before >= 0 else v.reference) - point[1])
    count = _bound(v, size, own)
    return _sliced(v, point, count) if len(point) == 3 else _sampled(v, point, count)


@kernel
def drop_least_contributors(v: Volumes, c: Contest, size: int, wanted: int) -> None:
    """Add to the keys of a front's members, so that only `wanted` survive, and the largest contributors rank first."""
    for k in range(len(c.values)):
        lowest, highest = np.inf, -np.inf
        for i in v.members[:size]:
            lowest, highest = min(lowest, c.values[k, i] / 2), max(highest, c.values[k, i] / 2)
        for own in range(size):
            v.points[own, k] = (c.values[k, v.members[own]] / 2 - lowest) / max(highest - lowest, 1e-300)
    for own in range(size):
        v.links[0, own], v.links[1, own], v.links[2, own], v.contribution[own] = own - 1, own + 1, 0, 0.0
    for own in range(size):
        v.contribution[own] = contribution(v, size, own)
    dropped = 0
    while size - dropped > wanted:
        own, least = 0, np.inf
        for other in range(size):
            own, least = (other, v.contribution[other]) if v.contribution[other] < least else (own, least)
        if v.links[2, own] < dropped:  # a contribution only grows, so only the least need be found anew
            v.contribution[own], v.links[2, own] = contribution(v, size, own), dropped
            if v.contribution[own] > least:
                continue
        before, after = v.links[0, own], v.links[1, own]
        if before >= 0:
            v.links[1, before] = after
        if after < size:
            v.links[0, after] = before
        v.contribution[own], dropped = np.inf, dropped + 1
    for own in range(size):
        c.key[v.members[own]] += 0.5 / (1.0 + v.contribution[own]) if v.contribution[own] < np.inf else 0.75
