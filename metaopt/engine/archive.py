"""The archive: what a run keeps of its evaluations, and all its searches share."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from metaopt.compiler.closures import INT, INTS, NOTHING, ROW, TABLE, Binding, Caller, Handle, Signature
from metaopt.compiler.operations import invoke
from metaopt.compiler.tiers import Pin
from metaopt.core.algorithm import Scalars, scalars
from metaopt.core.arrays import Floats, Ints, Tables
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_EVALS
from metaopt.core.outputs import INVALID
from metaopt.core.spaces.encoding import from_unit
from metaopt.engine.cube import Cube
from metaopt.engine.linear import fill_linear
from metaopt.engine.records import elite, front, memory, scoring
from metaopt.engine.records.layout import TYPICAL_POINTS, RecordLayout
from metaopt.engine.records.scoring import Incumbent, Scoring

FILL = Signature(TABLE, TABLE)
GATHER = Signature(TABLE, TABLE, ROW, INT, counts=True)
SIFT = Signature(TABLE, INTS, INTS, INT, counts=True)
RATE = Signature(TABLE, ROW, TABLE)

# The cells of the records in memory. Real points seldom come twice, so a memory of those is kept small.
_DISCRETE_CELLS = 2**25
_REAL_CELLS = 2**21

_COUNTERS = scalars(room=MAX_EVALS)  # for how many more points the memory and the front surely have space


class Keeper(NamedTuple):
    """All that `enter` works on. A closure is NOTHING where a run has no use for it."""

    scoring: Scoring
    best: Incumbent
    fill_linear: Handle
    gather: Handle  # of the front, or of the elite


@kernel
def enter(keeper: Keeper, points: Floats, records: Floats, costs: Floats, evals: int) -> int:
    """Score and keep points that follow `evals` others. Return which of them is the new incumbent, or -1."""
    if keeper.fill_linear[0]:
        invoke(keeper.fill_linear, points, records)
    found = scoring.keep(keeper.scoring, keeper.best, points, records, costs, evals)
    if keeper.gather[0]:  # with several objectives, a gain is a new point on the front
        gained_at = invoke(keeper.gather, points, records, costs, evals)
        keeper.best.now.at = max(keeper.best.now.at, gained_at)
    return found


class Entry(NamedTuple):
    """Evaluations as they were added."""

    points: Floats
    tables: Tables
    evals: int
    trial: Floats | None


@dataclass(eq=False)
class Archive(Binding):
    """The incumbent, the Pareto front and the memory of repeats, in one layout that never changes.

    While that layout is provisional, no search is bound to the archive. It then keeps a journal, from which
    `with_layout` makes the archive that takes its place.
    """

    cube: Cube
    layout: RecordLayout
    scoring: Scoring  # the layout's, with the margins that the search keeps from noisy constraints
    best: Incumbent
    now: Scalars
    front: "front.Front | None" = None  # with several objectives
    elite: "elite.Elite | None" = None  # with one, if another algorithm is to take a turn or there may be noise
    memory: "memory.Memory | None" = None
    journal: list[Entry] = field(default_factory=list)

    @classmethod
    def of(cls, cube: Cube, layout: RecordLayout, max_evals: int, keeps_elite: bool = False) -> "Archive":
        """An empty archive."""
        space = cube.space
        signs = layout.declared.signs
        if cube.matrix is not None and layout.scoring.equality.any():
            layout = _with_linear_scales(layout, cube)
        best = scoring.make_incumbent(space.searched.dim, space.dim, layout.width, max_evals)
        archive = cls(cube, layout, layout.scoring, best, _COUNTERS.copy())
        if len(signs) > 1:
            archive.front = front.make_front(space.dim, layout.width, signs)
            archive.now["room"] = 0
        elif keeps_elite:
            archive.elite = elite.make_elite(space.dim, layout.width)
        return archive

    def with_layout(self, layout: RecordLayout, max_evals: int) -> "Archive":
        """A new archive of the same evaluations, in a layout that they have shown."""
        layout.scoring.weights[:] = self.layout.scoring.weights
        new = Archive.of(self.cube, layout, max_evals, self.elite is not None)
        for entry in self.journal:
            new.add(*entry)
        if self.memory is not None:
            new.memory = memory.with_width(self.memory, layout.width)
            new.now["room"] = 0
        return new

    def revised(self, points: Floats, records: Floats, margins: Floats | None = None) -> "Archive":
        """A new archive of only these points, for a run whose values do not repeat. It has an elite, and no memory.

        Args:
            margins: How far inside each constraint a feasible point must lie, or by how much an equality may miss.
        """
        new = Archive.of(self.cube, self.layout, 1, keeps_elite=True)
        new.scoring = self.scoring if margins is None else scoring.with_margins(self.layout.scoring, margins)
        if new.front is not None:
            new.front = front.with_room(new.front, len(points))
        new.best = new.best._replace(history=np.empty_like(self.best.history), trail=np.empty_like(self.best.trail))
        found = new._enter((np.ascontiguousarray(points), records.copy(), np.empty(len(points)), 0))
        new.best.trial[:] = self.cube.space.to_trial(points[found])
        scoring.inherit_history(new.best, self.best)
        new.best.trail[:] = self.best.trail
        return new

    def with_points(self, points: Floats, tables: Tables, evals: int) -> "Archive":
        """A copy of the incumbent and the front that has had these evaluations too."""
        copy = replace(self, best=deepcopy(self.best), front=deepcopy(self.front), elite=None, journal=[])
        copy.now = self.now.copy()
        copy.add(points, tables, evals)
        return copy

    @property
    def has_valid_point(self) -> bool:
        """Whether some point has not failed."""
        return bool(self.best.now["cost"] < INVALID)

    @property
    def unseen(self) -> int | None:
        """How many points of the space are not in the memory; None if they are not counted."""
        if self.memory is None or self.memory.size[1] < 0:
            return None
        return int(self.memory.size[1] - self.memory.size[0])

    def add(self, points: Floats, tables: Tables, evals: int, trial: Floats | None = None, out: int = 0) -> Floats:
        """Keep evaluations that follow `evals` others, and return their records.

        Args:
            trial: The points in the unit cube, if they were decoded from there.
            out: How many points wait for their records, for which room is kept.
        """
        if not self.layout.is_known:
            self.journal.append(Entry(points.copy(), [table.copy() for table in tables], evals, trial))
        if self.front is not None:
            self._make_room_in_front(len(points) + out)
        records = np.empty((len(points), self.layout.width))
        self.layout.write(records, 0, len(points), tables)
        found = self._enter((points, records, np.empty(len(points)), evals))
        if found >= 0:
            self.best.trial[:] = self.cube.space.to_trial(points[found]) if trial is None else trial[found]
        return records

    def records_of(self, points: Floats, tables: Tables) -> Floats:
        """The records of evaluations, without keeping them."""
        records = np.empty((len(points), self.layout.width))
        self.layout.write(records, 0, len(points), tables)
        if self.cube.matrix is not None:
            fill_linear(self.cube.matrix, points, records)
        return records

    def rated(self, records: Floats) -> tuple[Floats, Floats]:
        """The costs and the outputs of records."""
        costs = np.empty(len(records))
        outputs = np.empty((len(records), len(self.layout.scoring.columns)))
        self._pinned_scoring.caller(scoring.rate, RATE)((np.ascontiguousarray(records), costs, outputs))
        return costs, outputs

    def weigh(self, weights: Floats) -> None:
        """Let a point's value be this weighted sum of its objectives, and the best of the front the incumbent."""
        if self.front is None:
            return
        self.layout.scoring.weights[:] = weights
        if not self.front.counts[0]:
            return
        points, records = front.members(self.front)
        costs = self.rated(records)[0]
        chosen = costs.argmin()
        self.best.now["cost"] = self.best.now["value"] = costs[chosen]
        self.best.point[:] = points[chosen]
        self.best.record[:] = records[chosen]
        self.best.trial[:] = self.cube.space.to_trial(points[chosen])

    def pareto_points(self, most: int | None) -> tuple[Floats, Floats]:
        """Up to `most` points of the front, in the unit cube, and their outputs."""
        assert self.front is not None
        points, records = front.members(self.front, most)
        unweighted = self.scoring._replace(weights=np.zeros(len(self.front.signs)))
        return np.ascontiguousarray(self.cube.space.to_trial(points)), scoring.rated(unweighted, records)[1]

    def best_points(self) -> tuple[Floats, Floats]:
        """The front, the elite or the incumbent, with their records."""
        if self.front is not None:
            return front.members(self.front)
        if self.elite is None:
            return self.best.point[None], self.best.record[None]
        return elite.members(self.elite)

    # The memory of repeats.

    def use_memory(self) -> None:
        """From the next sample or search on, answer repeated points from memory."""
        if self.memory is None:
            self.memory = memory.make_memory(1, self.layout.width, self.cube.space.size)
            self._pinned_memory.replace(self.memory)
            self.now["room"] = 0

    def store(self, entries: Ints, records: Floats) -> None:
        """Give points that `sift` has entered their records."""
        if self.memory is not None:
            self.memory.records[entries] = records

    def withdraw(self, entries: Ints) -> None:
        """Forget points that `sift` has entered, and that will not be evaluated."""
        if self.memory is not None:
            memory.withdraw(self.memory, entries)

    def remember(self, points: Floats, records: Floats) -> None:
        """Put points from elsewhere in the memory, if there is one."""
        if self.memory is not None:
            self._make_room_in_memory(len(points))
            memory.remember(self.memory, points, records)

    def sift(self, points: Floats, most: int) -> tuple[Ints, Ints]:
        """Move up to `most` new points to the head of `points`. Return the rows they came from, and all entries."""
        self._make_room_in_memory(len(points))
        rows, entries = np.empty((2, len(points)), np.int64)
        queued = self._pinned_memory.caller(memory.sift, SIFT)((points, rows, entries, most))
        return rows[:queued], entries

    # For the compiled loop. A closure stays valid when its arrays grow, so every open search follows.

    def make_room(self, rows: int, out: int) -> None:
        """Let a generation of that many rows be queued, beside the points that are `out`."""
        room = MAX_EVALS
        if self.memory is not None:
            self._make_room_in_memory(rows)
            room = len(self.memory.keys) - self.memory.size[0]
        if self.front is not None:
            self._make_room_in_front(4 * rows + out)
            room = min(room, len(self.front.rows) - self.front.counts[0] - out)
        self.now["room"] = room

    def memory_closures(self) -> tuple[Handle, Handle]:
        """The closures of `memory.sift` and `memory.recall`."""
        if self.memory is None:
            return NOTHING, NOTHING
        return self._pinned_memory.bind(memory.sift, SIFT), self._pinned_memory.bind(memory.recall, SIFT)

    def rate_closure(self) -> Handle:
        """The closure of `scoring.rate`."""
        return self._pinned_scoring.bind(scoring.rate, RATE)

    @cached_property
    def keeper(self) -> Keeper:
        fill = gather = NOTHING
        if self.cube.matrix is not None:
            self._pinned_matrix = self.cube.tier.pin(self.cube.matrix, self)
            fill = self._pinned_matrix.bind(fill_linear, FILL)
        if self.front is not None:
            gather = self._pinned_front.bind(front.gather, GATHER)
        elif self.elite is not None:
            self._pinned_elite = self.cube.tier.pin(self.elite, self)
            gather = self._pinned_elite.bind(elite.gather, GATHER)
        return Keeper(self.scoring, self.best, fill, gather)

    @cached_property
    def _enter(self) -> Caller:
        self._pinned_keeper = self.cube.tier.pin(self.keeper, self)
        return self._pinned_keeper.caller(enter, GATHER)

    @cached_property
    def _pinned_scoring(self) -> Pin:
        return self.cube.tier.pin(self.scoring, self)

    @cached_property
    def _pinned_front(self) -> Pin:
        return self.cube.tier.pin(self.front, self)

    @cached_property
    def _pinned_memory(self) -> Pin:
        return self.cube.tier.pin(self.memory, self)

    def _make_room_in_memory(self, rows: int) -> None:
        assert self.memory is not None
        larger = memory.with_room(self.memory, rows, _DISCRETE_CELLS if self.cube.space.discrete else _REAL_CELLS)
        if larger is not self.memory:
            self.memory = larger
            self._pinned_memory.replace(larger)
        self.now["room"] = 0  # so that the loop asks again

    def _make_room_in_front(self, rows: int) -> None:
        assert self.front is not None
        larger = front.with_room(self.front, rows)
        if larger is not self.front:
            self.front = larger
            self._pinned_front.replace(larger)
        self.now["room"] = 0


def _with_linear_scales(layout: RecordLayout, cube: Cube) -> RecordLayout:
    """The values of linear constraints cost no evaluation, so their scales are known at once."""
    assert cube.matrix is not None
    space = cube.space
    trial = np.random.default_rng(0).random((TYPICAL_POINTS, space.searched.dim))
    points = from_unit(space, trial if space.start is None else space.searched.within_reach(trial, space.start))
    records = np.zeros((len(points), layout.width))
    fill_linear(cube.matrix, points, records)
    return layout.scaled_to(records, linear=True)
