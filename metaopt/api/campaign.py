"""A campaign: a run whose points somebody else evaluates, with what has been handed out and what has been told."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from hashlib import blake2b

import numpy as np

from metaopt.api.matching import Matcher, gap
from metaopt.core.arrays import Floats, Tables
from metaopt.core.labels import FurtherByRow
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.evaluation.calls import Records
from metaopt.evaluation.compiled import calls_of

_KEPT_BITS = 36  # of a number, about eleven digits, which a spreadsheet leaves as they are
_NOTHING = nullcontext()


class Campaign:
    """Hands out a run's points, and decides which of them the values that are told belong to.

    The run changes only in `hand_out`, `answer` and `add`, so the same calls of these give the same run.
    """

    def __init__(self, run: Run) -> None:
        self._begin(run)

    def _begin(self, run: Run) -> None:
        self.run = run
        self.coarseness = 0.0  # the largest gap between a point as it was asked and as it was set
        self.measured: Counter[int] = Counter()  # by a hash of a point and its value, how often they were told
        self.values: dict[int, int] = {}  # by id, a hash of each of those values
        self._matcher: Matcher | None = None

    def __getstate__(self) -> dict[str, object]:
        """Copy what changes, so that another thread may go on while this is pickled."""
        return vars(self) | {"measured": self.measured.copy(), "values": dict(self.values), "_matcher": None}

    def take_up(self, run: Run) -> None:
        """Go on with the run that was stored beside this campaign."""
        self.run = run

    def refresh(self) -> None:
        """Take in what others have done meanwhile."""

    def changing(self) -> AbstractContextManager[None]:
        """Inside, points may be asked and told."""
        return _NOTHING

    def pending_ids(self) -> Sequence[int]:
        """Return the ids of the points that were handed out and not yet told."""
        return self.run.pending.out()

    def points_of(self, ids: Sequence[int]) -> Floats:
        """Return a copy of some pending points."""
        return self.run.pending.points(ids).reshape(len(ids), self.run.problem.dim)

    def hand_out(self, count: int) -> tuple[Sequence[int], Floats]:
        """Return the ids and rows of up to `count` new points."""
        self._matcher = None
        self.run.offer(count)
        return self.run.pending.hand_out(count)

    def answer(self, ids: Sequence[int], points: Floats, tables: Tables) -> None:
        """Take the records of pending points, by rising id. Each of `points` takes the place of the one asked."""
        run = self.run
        points = self._inside(points)
        self._remember(ids, points, tables[0])
        waits = np.array([run.pending.is_untold(id) for id in ids])  # the budget may have dropped some
        if waits.any():
            waiting = [id for id, is_waiting in zip(ids, waits, strict=True) if is_waiting]
            asked = run.pending.points(waiting)
            if not np.array_equal(asked, points[waits]):
                self.coarseness = max(self.coarseness, gap(run.workspace.space, asked, points[waits]))
                for id, point in zip(waiting, points[waits], strict=True):
                    run.pending.point(id)[:] = point
            run.tell(waiting, [table[waits] for table in tables])
        if not waits.all():
            run.adopt(points[~waits], [table[~waits] for table in tables], np.array(ids)[~waits].tolist())
        self._go_on()

    def add(self, points: Floats, tables: Tables) -> range:
        """Take the records of points that were never asked, and return the ids that they get."""
        points = self._inside(points)
        ids = range(self.run.pending.issued, self.run.pending.issued + len(points))
        self._matcher = None
        self._remember(ids, points, tables[0])
        self.run.adopt(points, tables, ids)
        self._go_on()
        return ids

    def annotate(self, ids: Sequence[int], further: FurtherByRow) -> None:
        """Take the further outputs of points that have just been told."""
        self.run.transcript.add_further(ids, further)

    def tell_all(self, ids: Sequence[int], told: Records) -> None:
        """Take what the objective returned for all the pending points, which have these ids."""
        self._matcher = None
        if self.run.workspace.cube.constraints:
            self.run.tell(ids, self.completed(told.tables[0], self.points_of(ids)), further=told.further)
        else:
            self.run.tell(ids, told.tables, further=told.further)

    def tell(self, ids: Sequence[int | None] | None, points: Floats, told: Records) -> None:
        """Take what the objective returned for some points. What has been told before is passed over.

        Args:
            ids: The id of each point, or None for a new one. Without them, points pair with those that are pending.
        """
        table = told.tables[0]
        further = [told.further.get(row, {}) for row in range(len(table))]
        if ids is not None:
            rows = self._untold_among(ids, table)
            if not rows:
                return
            ids = [ids[row] for row in rows]
            points = points[rows]
            table = table[rows]
            further = [further[row] for row in rows]
        inside = self._inside(points)
        space = self.run.problem.space
        points = np.where(space.continuous & space.active(inside), points, inside)  # which may be past a bound
        tables = self.completed(table, inside)
        keys = _hashes(table, inside)
        pairs = {row: id for row, id in enumerate(ids or ()) if id is not None}
        if ids is None:
            pairs = self._pair(inside, keys)
        is_new = np.array([key not in self.measured for key in keys])
        is_new[list(pairs)] = False
        if rows := sorted(pairs, key=pairs.__getitem__):
            self.answer([pairs[row] for row in rows], points[rows], [each[rows] for each in tables])
        if is_new.any():
            added = self.add(points[is_new], [each[is_new] for each in tables])
            pairs |= zip(np.flatnonzero(is_new).tolist(), added, strict=True)
        if told.further:
            self.annotate(list(pairs.values()), dict(enumerate(further[row] for row in pairs)))

    def completed(self, table: Floats, points: Floats) -> Tables:
        """Add the values of the constraints to what was told, and refuse it if it does not fit earlier records."""
        constraints = self.run.workspace.cube.constraints
        tables = calls_of(self.run.problem, constraints).beside(table, points).tables if constraints else [table]
        self.run.workspace.fit_records_to(tables)
        return tables

    def _pair(self, points: Floats, keys: list[int]) -> dict[int, int]:
        """Return the id of the pending point that each row stands for, as far as they go.

        A row that repeats a point and its value pairs only with a point that could have been rounded to it, judged by
        how exactly the others were set. One that finds none shows that a sheet is told again. Its old rows then pair
        with nothing, not even with a point that has been handed out to confirm one of them.
        """
        limits = np.where([key in self.measured for key in keys], 2 * self.coarseness, np.inf)
        pairs = self._claim(points, limits, range(len(points)))
        if all(row in pairs for row, key in enumerate(keys) if key in self.measured):
            return pairs
        self._matcher = None
        seen: Counter[int] = Counter()
        fresh = []
        for row, key in enumerate(keys):
            seen[key] += 1
            if seen[key] > self.measured[key]:
                fresh.append(row)
        return self._claim(points, limits, fresh)

    def _claim(self, points: Floats, limits: Floats, rows: Sequence[int]) -> dict[int, int]:
        """Pair these rows with equal pending points, and then with the nearest within their limits."""
        if self._matcher is None:
            ids = self.pending_ids()
            self._matcher = Matcher(self.run.workspace.space, ids, self.points_of(ids))
        pairs = {row: id for row in rows if (id := self._matcher.equal(points[row])) is not None}
        rest = [row for row in rows if row not in pairs]
        return pairs | {rest[k]: id for k, id in self._matcher.nearest(points[rest], limits[rest]).items()}

    def _untold_among(self, ids: Sequence[int | None], table: Floats) -> list[int]:
        """Return the rows that are pending or new. Any other must have been told, and with the same value."""
        self._matcher = None
        pending = set(self.pending_ids())
        rows = []
        seen = set()
        for row, (id, value) in enumerate(zip(ids, _hashes(table), strict=True)):
            if id is None:
                rows.append(row)
                continue
            if id in seen:
                raise InputError(f"two rows have the id {id}: leave the id of a further measurement empty")
            seen.add(id)
            if id in pending:
                rows.append(row)
            elif id not in self.values:
                raise InputError(f"no point with the id {id} is pending: leave the id of a new point empty")
            elif self.values[id] != value:
                raise InputError(
                    f"the point with the id {id} has been told with another value. Correct that one in the log, or "
                    "leave the id of a further measurement empty"
                )
        return rows

    def _inside(self, points: Floats) -> Floats:
        """Return a copy of points as the run gets them: one that was set just past a bound lies on it."""
        space = self.run.problem.space
        points = points + 0.0
        if points.shape[1:] == (space.dim,):
            space.onto_bounds(points, was_set=True)
        return space.checked(points, "points")

    def _remember(self, ids: Sequence[int], points: Floats, table: Floats) -> None:
        self.measured.update(_hashes(table, points))
        self.values.update(zip(ids, _hashes(table), strict=True))

    def _go_on(self) -> None:
        if self.run.state.started:
            self.run.wait_for_points()


def _hashes(table: Floats, points: Floats | None = None) -> list[int]:
    """Hash each row's values, and its point if given, without their last digits. All failures are alike."""
    rows = np.where(np.isfinite(table).all(axis=1, keepdims=True), table, np.nan)
    if points is not None:
        rows = np.hstack([points, rows])
    fractions, exponents = np.frexp(rows)
    rounded = np.ldexp(np.rint(fractions * 2.0**_KEPT_BITS), exponents - _KEPT_BITS)
    rounded += 0.0  # which turns -0 into 0
    return [int.from_bytes(blake2b(row[row == row].tobytes(), digest_size=8).digest()) for row in rounded]
