"""Samples, whose points are chosen in advance and evaluated outside the compiled loop, and loose points."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from metaopt.core.arrays import Floats, Ints, Tables
from metaopt.engine.pending import Work
from metaopt.engine.records.layout import stacked
from metaopt.engine.workspace import Workspace

_NO_POINTS = np.zeros((0, 0))


@dataclass(eq=False)
class Sample(Work):
    """Rows of the unit cube and their points. Those that the memory knows are not evaluated again."""

    workspace: Workspace
    trial: Floats
    queue: Floats  # the points to evaluate
    decoded: int  # how many of those are ready
    rows: Ints | None = None  # if repeats were skipped: the row of `trial` of each queued point,
    entries: Ints | None = None  # and each row's entry in the memory
    told: list[Tables] = field(default_factory=list)
    scored: int = 0
    is_cut: bool = False  # whether the budget ended before its last row

    @classmethod
    def of(cls, workspace: Workspace, trial: Floats, exact: Floats = _NO_POINTS, fresh: bool = False) -> "Sample":
        """Queue rows of the unit cube, as far as the budget goes.

        Args:
            exact: The points of the first rows, if they are given and not to be decoded.
            fresh: Evaluate even the points that are in the memory.
        """
        sample = cls(workspace, trial, np.empty((len(trial), workspace.space.dim)), len(exact))
        if len(exact):
            sample.queue[: len(exact)] = exact
        left = max(workspace.budget.left, 0)
        if fresh or workspace.archive.memory is None:
            sample.waiting = min(len(trial), left)
            sample.is_cut = left < len(trial)
        else:
            sample._decode_until(len(trial))
            sample.rows, sample.entries = workspace.archive.sift(sample.queue, left)
            sample.waiting = len(sample.rows)
            sample.is_cut = sample.waiting == left and (not left or sample.rows[-1] < len(trial) - 1)
        workspace.budget.promise(sample.waiting)
        if not sample.waiting:
            sample._close()
        return sample

    @classmethod
    def uniform(cls, workspace: Workspace, count: int, first: Floats = _NO_POINTS) -> "Sample":
        """Queue `count` random points, of which the points `first` take the first places."""
        if workspace.archive.memory is None:
            count = min(count, workspace.budget.left)
        trial = workspace.random_rows(count)
        if len(first):
            trial[: len(first)] = workspace.space.to_trial(first)
        return cls.of(workspace, trial, first)

    @property
    def is_whole(self) -> bool:
        """Whether every row has its record."""
        return not self.waiting and not self.is_cut

    def points(self, start: int, stop: int) -> Floats:
        self._decode_until(self.scored + stop)
        return self.queue[self.scored + start : self.scored + stop]

    def take(self, tables: Tables, count: int) -> None:
        places = slice(self.scored, self.scored + count)
        trial = self.trial[places if self.rows is None else self.rows[places]]
        budget = self.workspace.budget
        self.workspace.archive.add(self.queue[places], tables, budget.spent, trial, budget.out)
        budget.spend(count)
        self.told.append([table.copy() for table in tables])
        self.scored += count
        self.waiting -= count
        if not self.waiting:
            self._close()

    def abandon(self) -> None:
        if self.rows is not None and self.entries is not None:
            self.workspace.archive.withdraw(self.entries[self.rows[self.scored :]])
        self.waiting = 0
        self.is_cut = True
        self._close()

    def new_records(self) -> Floats:
        """The records of the points that it has evaluated so far."""
        if not self.told:
            return np.empty((0, self.workspace.archive.layout.width))
        return self.workspace.archive.records_of(self.queue[: self.scored], stacked(self.told))

    def evaluated(self) -> tuple[Floats, Floats]:
        """The rows of the unit cube that have a record, and those records. A repeat has its record from the memory."""
        memory = self.workspace.archive.memory
        if self.rows is None or self.entries is None:
            return self.trial[: self.scored], self.new_records()
        if memory is None or not self.is_whole:
            return self.trial[self.rows[: self.scored]], self.new_records()
        return self.trial, memory.records[self.entries]

    def _decode_until(self, stop: int) -> None:
        cube = self.workspace.cube
        if self.decoded < stop:
            stop = min(max(stop, self.decoded + cube.at_once), len(self.trial))
            cube.to_points(self.trial[self.decoded : stop], self.queue[self.decoded : stop])
            self.decoded = stop

    def _close(self) -> None:
        if self.rows is not None and self.entries is not None:
            self.workspace.archive.store(self.entries[self.rows[: self.scored]], self.new_records())
        self.workspace.budget.count_generation()


@dataclass(eq=False)
class Loose(Work):
    """A point whose work was abandoned while it was out. Its record is kept like that of a point from elsewhere."""

    is_generation: ClassVar[bool] = False

    workspace: Workspace
    point: Floats

    def points(self, start: int, stop: int) -> Floats:
        return self.point[None][start:stop]

    def take(self, tables: Tables, count: int) -> None:
        workspace = self.workspace
        records = workspace.keep_unasked(self.point[None], tables)
        workspace.starts.add(workspace.space.to_trial(self.point[None]), records)
        self.waiting = 0
