"""Survival by hypervolume: the point of a front that alone dominates the least is dropped, again and again.

A point's contribution lies in a box that its neighbours bound, so only the few points inside that box matter. It is
exact for two and three objectives, and estimated from a fixed sample for more, where the exact one takes too long.
"""

from typing import NamedTuple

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
    """Room for a front of up to `size` points. `reference` is the reference point's value in each scaled objective."""
    root = 2.0
    for _ in range(30):  # the generalised golden ratio, whose powers give an even sequence (Roberts 2018)
        root = power(1 + root, 1 / (objectives + 1))
    steps = np.full(objectives, 1 / root).cumprod()
    return Volumes(
        members=np.zeros(size, np.int64),
        points=np.zeros((size, objectives)),
        contribution=np.zeros(size),
        links=np.zeros((3, size), np.int64),
        corner=np.zeros(objectives),
        inside=np.zeros(size, np.int64),
        samples=(0.5 + np.outer(steps, np.arange(_SAMPLES))) % 1,
        covered=np.zeros((2, _SAMPLES), np.int64),
        reference=reference,
    )


@kernel
def _bound(v: Volumes, size: int, own: int) -> int:
    """Find a member's box, list the members that reach into it, and return how many those are."""
    point = v.points[own]
    corner = v.corner
    count = 0
    for k in range(len(corner)):
        corner[k] = v.reference
    for other in range(size):
        worse = 0
        last = 0
        for k in range(len(corner)):
            if v.points[other, k] > point[k]:
                worse += 1
                last = k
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
    volume = 0.0
    floor = point[2]
    while floor < v.corner[2]:
        area = 0.0
        left = point[0]
        height = v.corner[1]
        ceiling = v.corner[2]
        for other in v.inside[:count]:  # by their first value
            x = max(v.points[other, 0], point[0])
            y = max(v.points[other, 1], point[1])
            z = v.points[other, 2]
            if z > floor:
                ceiling = min(ceiling, z)
            elif y < height:
                area += (x - left) * (height - point[1])
                left = x
                height = y
        volume += (ceiling - floor) * (area + (v.corner[0] - left) * (height - point[1]))
        floor = ceiling
    return volume


@kernel
def _sampled(v: Volumes, point: Floats, count: int) -> float:
    """For more objectives: the box times the share of the samples that no point inside it dominates."""
    covered = v.covered[0]
    by_this = v.covered[1]
    volume = 1.0
    for k in range(len(point)):
        volume *= v.corner[k] - point[k]
    for sample in range(_SAMPLES):
        covered[sample] = 0
    if not volume > 0.0:
        return volume
    for other in v.inside[:count]:
        for sample in range(_SAMPLES):
            by_this[sample] = 1
        for k in range(len(point)):
            share = (v.points[other, k] - point[k]) / (v.corner[k] - point[k])
            if share > 0.0:
                for sample in range(_SAMPLES):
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
        before = v.links[0, own]
        after = v.links[1, own]
        width = (v.points[after, 0] if after < size else v.reference) - point[0]
        return width * ((v.points[before, 1] if before >= 0 else v.reference) - point[1])
    count = _bound(v, size, own)
    return _sliced(v, point, count) if len(point) == 3 else _sampled(v, point, count)


@kernel
def drop_least_contributors(v: Volumes, c: Contest, size: int, wanted: int) -> None:
    """Add to the keys of a front's members, so that only `wanted` survive, and the largest contributors rank first."""
    for k in range(len(c.values)):
        lowest = np.inf
        highest = -np.inf
        for i in v.members[:size]:
            lowest = min(lowest, c.values[k, i] / 2)
            highest = max(highest, c.values[k, i] / 2)
        for own in range(size):
            v.points[own, k] = (c.values[k, v.members[own]] / 2 - lowest) / max(highest - lowest, 1e-300)
    for own in range(size):
        v.links[0, own] = own - 1
        v.links[1, own] = own + 1
        v.links[2, own] = 0
        v.contribution[own] = 0.0
    for own in range(size):
        v.contribution[own] = contribution(v, size, own)
    dropped = 0
    while size - dropped > wanted:
        own = 0
        least = np.inf
        for other in range(size):
            if v.contribution[other] < least:
                own = other
                least = v.contribution[other]
        if v.links[2, own] < dropped:  # a contribution only grows, so only the least need be found anew
            v.contribution[own] = contribution(v, size, own)
            v.links[2, own] = dropped
            if v.contribution[own] > least:
                continue
        before = v.links[0, own]
        after = v.links[1, own]
        if before >= 0:
            v.links[1, before] = after
        if after < size:
            v.links[0, after] = before
        v.contribution[own] = np.inf
        dropped += 1
    for own in range(size):
        c.key[v.members[own]] += 0.5 / (1.0 + v.contribution[own]) if v.contribution[own] < np.inf else 0.75
