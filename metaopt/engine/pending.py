"""The points that wait for their records, each under an id that is unique in the run."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import ClassVar

import numpy as np

from metaopt.core.arrays import Floats, Tables
from metaopt.engine.records.layout import stacked


@dataclass(eq=False, kw_only=True)
class Work:
    """Something that needs evaluations, a generation at a time, such as a `Sample` or a `Search`."""

    is_generation: ClassVar[bool] = True  # and not only a part of one
    is_observed: ClassVar[bool] = True  # whether an algorithm may learn from its points

    waiting: int = 0  # how many of its points have no record yet
    first: int = 0  # the id of the first of those

    @property
    def source(self) -> "Work":
        """The work whose points these are."""
        return self

    @property
    def is_ready(self) -> bool:
        """Whether it can take the record of its first waiting point now."""
        return True

    def points(self, start: int, stop: int) -> Floats:
        """A view of some waiting points, counted from the first."""
        raise NotImplementedError

    def take(self, tables: Tables, count: int) -> None:
        """Take the records of the first `count` waiting points. After all, `waiting` is that of the next generation."""
        raise NotImplementedError

    def abandon(self) -> None:
        """End without the records of its waiting points."""
        self.waiting = 0


@dataclass(eq=False)
class Pending:
    """Hands out waiting points, and passes their records on to their work.

    A work takes its records in order. With `in_order` so does the whole run, and its result then never depends on which
    worker finished first.
    """

    in_order: bool = True
    queue: list[Work] = field(default_factory=list)  # all that has waiting points, in the order of their ids
    issued: int = 0  # the next id
    handed: int = 0  # the points with lower ids have been handed out
    early: dict[int, Tables] = field(default_factory=dict)  # records that wait for a lower id, as tables of one row
    completed: int = 0  # generations whose last record it has passed on
    entered: list[tuple[Floats, Tables]] | None = None  # evaluations that an observer has yet to read, if there is one

    @property
    def waiting(self) -> int:
        """How many points have an id, and a record that has not been passed on."""
        return sum(work.waiting for work in self.queue)

    @property
    def first(self) -> int:
        """The lowest id whose record has not been passed on."""
        return self.queue[0].first if self.queue else self.issued

    def add(self, work: Work) -> None:
        """Give consecutive ids to the waiting points of a work, if there are any."""
        if work.waiting:
            work.first = self.issued
            self.issued += work.waiting
            self.queue.append(work)

    def skip(self, count: int) -> None:
        """Leave out the ids of evaluations that were made elsewhere, so that an id is an evaluation's number."""
        self.issued += count

    def remove_last(self) -> Work:
        """Take back the last work, of which nothing is out, for the compiled loop to evaluate by itself."""
        work = self.queue.pop()
        self.issued = work.first
        return work

    def renew_only(self) -> range:
        """After the only work has taken a whole generation: hand out its next one, and return those ids."""
        work = self.queue[0]
        self.completed += 1
        work.first = self.issued
        self.issued += work.waiting
        self.handed = self.issued
        if not work.waiting:
            self.queue.clear()
        return range(work.first, self.issued)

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
            end = work.first + work.waiting
            return range(work.first, end if end < self.handed else self.handed)
        return [each for each in self.untold() if each < self.handed]

    def unhanded(self) -> int:
        """How many points are still to be handed out."""
        if len(self.queue) == 1 and not self.early:
            work = self.queue[0]
            if self.handed <= work.first:
                return work.waiting
            return max(work.first + work.waiting - self.handed, 0)
        return sum(1 for _ in self.untold(self.handed))

    def hand_out(self, most: int) -> tuple[Sequence[int], Floats]:
        """The ids of up to `most` points that were not handed out before, and a copy of those points."""
        if len(self.queue) == 1 and not self.early:  # the usual case, without a step for each point
            work = self.queue[0]
            first = work.first
            start = self.handed - first if self.handed > first else 0
            stop = start + most if start + most < work.waiting else work.waiting
            if start < stop:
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
            if type(ids) is range:
                return work.points(ids.start - work.first, ids.stop - work.first).copy()
            rows = np.subtract(ids, work.first)
            return work.points(0, rows.max() + 1)[rows]
        return np.array([self.point(each) for each in ids])

    def bytes_of(self, ids: Sequence[int]) -> bytes:
        """The bytes of `points(ids)`, as a rule without a copy in between."""
        if len(self.queue) == 1 and type(ids) is range:
            work = self.queue[0]
            return work.points(ids.start - work.first, ids.stop - work.first).tobytes()
        return self.points(ids).tobytes()

    def point(self, id: int) -> Floats:
        """A view of a waiting point."""
        work = self.queue[bisect_right(self.queue, id, key=_first_id) - 1]
        return work.points(id - work.first, id - work.first + 1)[0]

    def enter(self, ids: Sequence[int], tables: Tables, most: int) -> bool:
        """Take records in any order. If they are the next, and at most `most`, pass them on and return True."""
        work = self.queue[0]
        count = len(ids)
        are_next = ids.start == work.first if type(ids) is range else _counts_from(work.first, ids)
        if are_next and count <= work.waiting and count <= most:
            self._pass_on(work, tables, count)
            return True
        for row, id in enumerate(ids):
            self.early[id] = [table[row : row + 1].copy() for table in tables]
        return False

    def pass_on_early(self, most: int) -> bool:
        """Pass on up to `most` records of one work that no longer wait for others. False if there are none."""
        for work in self.queue[: 1 if self.in_order else None]:
            if work.first in self.early and work.is_ready:
                ids = takewhile(self.early.__contains__, range(work.first, work.first + min(work.waiting, most)))
                records = [self.early.pop(id) for id in ids]
                self._pass_on(work, stacked(records), len(records))
                return True
        return False

    def overtaken(self, work: Work) -> int:
        """How many points with later ids than a work's have got their records."""
        end = work.first + work.waiting
        return self.issued - end - sum(1 for _ in self.untold(end))

    def release(self, source: Work, loose: Callable[[Floats], Work]) -> None:
        """Abandon a work. Each of its waiting points keeps its id, as the work that `loose` makes of it."""
        queue = []
        for work in self.queue:
            if work.source is not source:
                queue.append(work)
                continue
            for id, point in enumerate(work.points(0, work.waiting).copy(), work.first):
                queue.append(loose(point))
                queue[-1].first = id
        self.queue = queue
        source.abandon()

    def withdraw(self, count: int, loose: Callable[[Floats], Work]) -> int:
        """Drop the last `count` points that have no record, and release their works. Return how many there were."""
        dropped = set(list(self.untold())[-count:])
        cut = min(dropped, default=self.issued)
        for source in dict.fromkeys(work.source for work in self.queue if work.first + work.waiting > cut):
            self.release(source, loose)
        self.queue = [work for work in self.queue if work.first not in dropped]
        return len(dropped)

    def note(self, points: Floats, tables: Tables) -> None:
        """Keep a copy of some evaluations for the observer, if there is one."""
        if self.entered is not None:
            self.entered.append((points.copy(), [table.copy() for table in tables]))

    def _pass_on(self, work: Work, tables: Tables, count: int) -> None:
        if self.entered is not None and work.is_observed:
            self.note(work.points(0, count), tables)
        if count < work.waiting:
            work.take(tables, count)
            work.first += count
            return
        self.queue.remove(work)
        if work.is_generation:
            self.completed += 1
        work.take(tables, count)
        self.add(work)


def _first_id(work: Work) -> int:
    return work.first


def _counts_from(first: int, ids: Sequence[int]) -> bool:
    return list(ids) == list(range(first, first + len(ids)))
