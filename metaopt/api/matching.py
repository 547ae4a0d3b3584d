"""Which waiting point a told point is. A laboratory sets a point only as exactly as it can, and tells what it set."""

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.variables import REAL
from metaopt.engine.run import Run

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_MOST_GAP = 0.01  # of a variable's range


class Matcher:
    """An index of the points that wait now. Each can be claimed once, and none that has got its record meanwhile."""

    def __init__(self, run: Run) -> None:
        self.pending = run.pending
        self.space = run.problem.space
        self.issued = run.pending.issued  # once more ids are issued, it is out of date
        self.ids = list(run.pending.untold())
        self.points = run.pending.points(self.ids)
        self.claimed: set[int] = set()
        self._by_bytes: dict[bytes, list[int]] = defaultdict(list)  # the lowest id last
        for id, point in zip(reversed(self.ids), self.points[::-1] + 0.0, strict=True):
            self._by_bytes[point.tobytes()].append(id)

    def equal(self, told: Floats) -> int | None:
        """Claim the id of a waiting point that equals this one."""
        ids = self._by_bytes.get((told + 0.0).tobytes(), [])
        while ids:
            if self._claim(id := ids.pop()):
                return id
        return None

    def near(self, told: Floats, below: int) -> int | None:
        """Claim the id of the nearest waiting point with an id below that, if one is near. `told` takes its place."""
        if not self.ids:
            return None
        place = self._place(told)
        count = 1
        while True:
            gaps, rows = self._tree.query(place, range(1, count + 1), p=np.inf, distance_upper_bound=_MOST_GAP)
            for row in rows[np.isfinite(gaps)]:
                if self.ids[row] < below and self._claim(self.ids[row]):
                    self.pending.point(self.ids[row])[:] = told
                    return self.ids[row]
            if not np.isfinite(gaps[-1]):
                return None
            count *= 4

    def _claim(self, id: int) -> bool:
        if id in self.claimed or not self.pending.is_untold(id):
            return False
        self.claimed.add(id)
        return True

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self._place(self.points))

    def _place(self, points: Floats) -> Floats:
        """Reals as shares of their ranges. Other values stay as they are, and so are a whole step apart."""
        return np.where(self.space.kind == REAL, self.space.to_unit(points), points)
