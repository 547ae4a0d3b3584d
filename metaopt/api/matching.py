"""Which point that is out a told point is, where no id says so. A laboratory tells a point as it has set it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.space import Space

if TYPE_CHECKING:
    from scipy.spatial import KDTree


class Matcher:
    """An index of some points by their ids. Each can be claimed once."""

    def __init__(self, space: Space, ids: Sequence[int], points: Floats) -> None:
        self.space = space
        self.ids = list(ids)
        self.points = points
        self.free = set(self.ids)
        self._by_bytes: dict[bytes, list[int]] = defaultdict(list)  # the lowest id last
        for id, point in zip(reversed(self.ids), self.points[::-1] + 0.0, strict=True):
            self._by_bytes[point.tobytes()].append(id)

    def equal(self, told: Floats) -> int | None:
        """Claim the id of a point that equals this one."""
        ids = self._by_bytes.get((told + 0.0).tobytes(), [])
        while ids:
            if (id := ids.pop()) in self.free:
                self.free.remove(id)
                return id
        return None

    def nearest(self, told: Floats, limits: Floats) -> dict[int, int]:
        """Pair rows one to one with free points, the nearest pair first, and return the id that each has claimed.

        A row stays alone once no free point is within its limit, which is a `gap`.
        """
        if not self.free or not len(told):
            return {}
        neighbours = [self._neighbours(place) for place in self.space.to_unit(told)]
        heap = [(*next(each), row) for row, each in enumerate(neighbours)]
        heapq.heapify(heap)
        pairs = {}
        while heap and self.free:
            distance, id, row = heapq.heappop(heap)
            if distance > limits[row]:
                continue
            if id in self.free:
                self.free.remove(id)
                pairs[row] = id
            else:
                heapq.heappush(heap, (*next(neighbours[row]), row))
        return pairs

    def _neighbours(self, place: Floats) -> Iterator[tuple[float, int]]:
        """Yield the gap and the id of each free point, the nearest first."""
        count = 1
        while self.free:
            distances, rows = self._tree.query(place, range(1, min(count, len(self.ids)) + 1))
            for distance, row in zip(distances.tolist(), rows.tolist(), strict=True):
                if self.ids[row] in self.free:
                    yield distance, self.ids[row]
            count *= 4
        yield math.inf, -1

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.space.to_unit(self.points))


def gap(space: Space, first: Floats, second: Floats) -> float:
    """Return the largest distance in the unit cube between a row of the first points and that row of the second."""
    return float(np.linalg.norm(space.to_unit(first) - space.to_unit(second), axis=1).max())
