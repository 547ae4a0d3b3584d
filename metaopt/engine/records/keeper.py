"""What a run keeps of its records: the incumbent, the Pareto front and the memory, all in one layout."""

from copy import deepcopy
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint
from metaopt.core.limits import MAX_EVALS
from metaopt.core.problem import Problem
from metaopt.core.spaces.encoding import from_unit
from metaopt.core.spaces.space import Space
from metaopt.engine.constraints.linear import Matrix, fill_linear
from metaopt.engine.records import front, memory, scoring
from metaopt.engine.records.layout import TYPICAL_POINTS, RecordLayout


class Keeper:
    """The loop updates its arrays in place. Its methods are for what happens outside the loop, and may replace them."""

    SAVED = "best", "front", "memory", "scales"

    def __init__(
        self, problem: Problem, space: Space, constraints: list[Constraint], matrix: Matrix | None, max_evals: int
    ) -> None:
        self.space, self.matrix = space, matrix
        self.layout = layout = RecordLayout(problem, constraints)
        self.best = scoring.make_incumbent(space.searched.dim, space.dim, layout.width, max_evals)
        self.front = front.make_front(space.dim, layout.width, problem.signs) if len(problem.signs) > 1 else None
        self.memory: memory.Memory | None = None
        self._scale_linear()

    @property
    def scales(self) -> tuple[list[int], Floats, Floats]:
        """All of the layout that a run learns or changes."""
        return self.layout.counts, self.layout.scoring.tolerance, self.layout.scoring.weights

    @scales.setter
    def scales(self, scales: tuple[list[int], Floats, Floats]) -> None:
        self.layout = self.layout.learned(scales[0])
        self.layout.scoring.tolerance[:], self.layout.scoring.weights[:] = scales[1:]

    @property
    def room(self) -> int:
        """For how many more points the memory and the front surely have space."""
        in_memory = MAX_EVALS if self.memory is None else len(self.memory.keys) - self.memory.size[0]
        return in_memory if self.front is None else min(in_memory, len(self.front.rows) - self.front.counts[0])

    def write(self, records: Floats, rows: Any, tables: list[Floats]) -> None:
        """Put what the user's functions returned in some rows of `records`."""
        if tables[0].shape[1] == records.shape[1]:  # the usual case, at half the cost
            records[rows] = tables[0]
            return
        for table, cells in zip(tables, self.layout.cells, strict=True):
            records[rows, cells] = table if table.size else np.nan

    def widen(self, new: RecordLayout) -> None:
        """Go over to a layout with the widths that a call has shown."""
        old, self.layout = self.layout, new
        self.best = self.best._replace(record=new.widened(self.best.record, old))
        self.memory = self.memory and self.memory._replace(records=new.widened(self.memory.records, old))
        self.front = self.front and self.front._replace(records=new.widened(self.front.records, old))
        self._scale_linear()

    def with_points(self, points: Floats, records: Floats, evals: int) -> tuple[scoring.Incumbent, front.Front | None]:
        """Copies of the incumbent and the front, with points that follow `evals` others and bypass the loop."""
        best, archive, costs = deepcopy(self.best), deepcopy(self.front), np.empty(len(points))
        if self.matrix is not None:
            fill_linear(self.matrix, points, records)
        if (found := scoring.keep(self.layout.scoring, best, points, records, costs, evals)) >= 0:
            best.trial[:] = self.space.to_trial(points[found])
        if archive is not None:
            archive = front.with_room(archive, len(points))
            front.gather(archive, points, records, costs, evals)
        return best, archive

    def weigh(self, weights: Floats) -> None:
        """Let a point's value be this weighted sum of its objectives, and the best of the front the incumbent."""
        self.layout.scoring.weights[:], best = weights, self.best
        if self.front is not None and self.front.counts[0]:
            points, records = front.members(self.front)
            costs = scoring.rated(self.layout.scoring, records)[0]
            best.now["cost"] = best.now["value"] = costs.min()
            best.point[:], best.record[:] = points[costs.argmin()], records[costs.argmin()]
            best.trial[:] = self.space.to_trial(best.point)

    def front_for_algorithms(self, most: int | None) -> tuple[Floats, Floats]:
        """Up to `most` Pareto points in the unit cube, and their outputs."""
        assert self.front is not None
        points, records = front.members(self.front, most)
        unweighted = self.layout.scoring._replace(weights=np.zeros(len(self.front.signs)))
        return np.ascontiguousarray(self.space.to_trial(points)), scoring.rated(unweighted, records)[1]

    def _scale_linear(self) -> None:
        if self.matrix is not None and self.layout.scoring.equality.any():
            points = from_unit(self.space, np.random.default_rng(0).random((TYPICAL_POINTS, self.space.searched.dim)))
            records = np.zeros((len(points), self.layout.width))
            fill_linear(self.matrix, points, records)
            self.layout.scale_equalities(records, linear=True)
