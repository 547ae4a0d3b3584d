"""The points that wait for their records, each under an id that is unique in the run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from metaopt.core.arrays import Floats, Tables
from metaopt.engine.records.layout import stacked


@dataclass(eq=False, kw_only=True)
class Work:
    """Something that needs evaluations, a generation at a time: a `Sample`, a `Search` or `Draws`."""

    waiting: int = 0  # how many points of its generation have no record yet
    first: int = 0  # the id of the first of those

    def points(self, start: int, stop: int) -> Floats:
        """A view of some waiting points, counted from the first."""
        raise NotImplementedError

    def take(self, tables: Tables, count: int) -> None:
        """Take the records of the first `count` waiting points. After all, `waiting` is that of the next generation."""
        raise NotImplementedError

    def shorten(self, waiting: int) -> None:
        """Withdraw all but the first `waiting` points, which then end its last generation."""
        raise NotImplementedError


@dataclass(eq=False)
class Pending:
    """Hands out waiting points, and passes their records on in the order of their ids.

    So a result never depends on which worker finished first. The ids of one generation are consecutive.
    """

    queue: list[Work] = field(default_factory=list)  # all that has waiting points, in the order of their ids
    issued: int = 0  # the next id
    handed: int = 0  # the points with lower ids have been handed out
    early: dict[int, Tables] = field(default_factory=dict)  # records that wait for a lower id, as tables of one row
    completed: int = 0  # generations whose last record it has passed on

    def add(self, work: Work) -> None:
        """Give ids to the waiting points of a new generation, if there are any."""
        if work.waiting:
            work.first = self.issued
            self.issued += work.waiting
            self.queue.append(work)

    def skip(self, count: int) -> None:
        """Leave out the ids of evaluations that were made elsewhere, so that an id is an evaluation's number."""
        self.issued += count

    def remove_last(self) -> Work:
        """Take back the last generation, of which nothing is out, for the compiled loop to evaluate by itself."""
        work = self.queue.pop()
        self.issued = work.first
        return work

    def untold(self, start: int = 0) -> Iterator[int]:
        """The ids from `start` on that have no record."""
        for work in self.queue:
            ids = range(max(start, work.first), work.first + work.waiting)
            yield from (each for each in ids if each not in self.early)

    def is_untold(self, id: int) -> bool:
        return id not in self.early and any(work.first <= id < work.first + work.waiting for work in self.queue)

    def out(self) -> Sequence[int]:
        """The ids that were handed out and have no record."""
        if len(self.queue) == 1 and not self.early:
            work = self.queue[0]
            return range(work.first, min(work.first + work.waiting, self.handed))
        return [each for each in self.untold() if each < self.handed]

    def hand_out(self, most: int) -> tuple[Sequence[int], Floats]:
        """The ids of up to `most` points that were not handed out before, and a copy of those points."""
        if len(self.queue) == 1 and not self.early:  # the usual case, without a step for each point
            work = self.queue[0]
            first = work.first
            start = self.handed - first if self.handed > first else 0
            stop = start + most if start + most < work.waiting else work.waiting
            self.handed = first + stop
            return range(first + start, first + stop), work.points(start, stop).copy()
        ids = list(islice(self.untold(self.handed), most))
        if ids:
            self.handed = ids[-1] + 1
        return ids, self.points(ids)

    def take_back(self) -> None:
        """Let the points that are out be handed out again."""
        self.handed = 0

    def points(self, ids: Sequence[int]) -> Floats:
        """A copy of some waiting points."""
        if len(self.queue) == 1 and len(ids):
            work = self.queue[0]
            rows = np.subtract(ids, work.first)
            return work.points(0, rows.max() + 1)[rows]
        return np.array([self.point(each) for each in ids])

    def point(self, id: int) -> Floats:
        """A view of a waiting point."""
        work = next(work for work in self.queue if id < work.first + work.waiting)
        return work.points(id - work.first, id - work.first + 1)[0]

    def enter(self, ids: Sequence[int], tables: Tables) -> None:
        """Take records in any order, and pass on all those that no longer wait for a lower id."""
        work = self.queue[0]
        count = len(ids)
        are_next = ids.start == work.first if type(ids) is range else _counts_from(work.first, ids)
        if are_next and count <= work.waiting:
            self._pass_on(work, tables, count)
        else:
            for row, id in enumerate(ids):
                self.early[id] = [table[row : row + 1].copy() for table in tables]
        while self.early and self.queue[0].first in self.early:
            work = self.queue[0]
            records = self._pop_early(work)
            self._pass_on(work, stacked(records), len(records))

    def withdraw(self, count: int) -> tuple[Floats, list[Tables]]:
        """Drop the last `count` points that have no record.

        Returns:
            The points that came after those and have a record already, and these records. They are dropped too.
        """
        cut = list(self.untold())[-count:][0]
        late = sorted(each for each in self.early if each > cut)
        points = self.points(late)
        records = [self.early.pop(each) for each in late]
        for work in self.queue:
            if work.first + work.waiting > cut:
                work.shorten(max(cut - work.first, 0))
        self.queue = [work for work in self.queue if work.waiting]
        self.handed = min(self.handed, cut)
        return points, records

    def _pop_early(self, work: Work) -> list[Tables]:
        records = []
        for id in range(work.first, work.first + work.waiting):
            if id not in self.early:
                break
            records.append(self.early.pop(id))
        return records

    def _pass_on(self, work: Work, tables: Tables, count: int) -> None:
        if count < work.waiting:
            work.take(tables, count)
            work.first += count
            return
        del self.queue[0]
        self.completed += 1
        work.take(tables, count)
        self.add(work)


def _counts_from(first: int, ids: Sequence[int]) -> bool:
    return list(ids) == list(range(first, first + len(ids)))
