"""The elite: the best points of all that were evaluated, from which the next algorithm in turn starts."""

from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.outputs import INVALID
from metaopt.core.population import copy_row

_MOST_POINTS = 200
_MOST_CELLS = 2**22


class Elite(NamedTuple):
    """Points in no order. A place that is still empty costs as much as a failed point."""

    points: Floats
    records: Floats
    costs: Floats
    worst: Ints  # one cell: the place with the highest cost


def make_elite(dim: int, width: int) -> Elite:
    size = min(max(_MOST_CELLS // (dim + width), 1), _MOST_POINTS)
    return Elite(np.zeros((size, dim)), np.zeros((size, width)), np.full(size, INVALID), np.zeros(1, np.int64))


def members(elite: Elite) -> tuple[Floats, Floats]:
    """The points and their records."""
    filled = elite.costs < INVALID
    return elite.points[filled], elite.records[filled]


@kernel
def _holds(elite: Elite, point: Floats, cost: float) -> bool:
    for place in range(len(elite.costs)):
        if elite.costs[place] == cost:
            same = True
            for j in range(len(point)):
                same &= elite.points[place, j] == point[j]
            if same:
                return True
    return False


@kernel
def gather(elite: Elite, points: Floats, records: Floats, costs: Floats, evals: int) -> int:
    """Let each point that is better than the worst take its place. It returns 0, as no entry counts as a gain."""
    for i in range(len(points)):
        worst = elite.worst[0]
        if costs[i] < elite.costs[worst] and not _holds(elite, points[i], costs[i]):
            copy_row(elite.points[worst], points[i])
            copy_row(elite.records[worst], records[i])
            elite.costs[worst] = costs[i]
            for place in range(len(elite.costs)):
                if elite.costs[place] > elite.costs[elite.worst[0]]:
                    elite.worst[0] = place
    return 0
