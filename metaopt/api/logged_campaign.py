"""A campaign that lives in its log, which other processes and people with spreadsheets change too.

Each call that hands out or takes points is a step, and a row holds the steps at which it was asked and told. Whenever
the file is not as this process left it, the run is made anew by repeating those steps. If that run asks for other
points, as with another budget, space or release, a new one is given all the rows, and begins at the next step.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from metaopt.api.campaign import Campaign
from metaopt.api.resuming import adopting, recall
from metaopt.core.arrays import Floats, Tables
from metaopt.core.columns import Cells, Columns
from metaopt.core.labels import FurtherByRow
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.evaluation.calls import Records
from metaopt.evaluation.log_file import LogFile, log_path
from metaopt.evaluation.logged import NONE, Logged, read_log
from metaopt.files.lock import locked_log

_WAIT_SECONDS = 60  # for another process to finish its call
_PLACES = 4  # of a point in the unit cube that count for its hash, so that a spreadsheet's rounding does not


@dataclass
class Timeline:
    """The rows of a log at each step. A value that somebody has filled in comes after all the steps of the file."""

    asked: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    answered: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    added: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # told, and never asked
    unstamped: dict[int, int] = field(default_factory=dict)  # the step of each told row whose cell does not have it
    resumed_at: int = 0  # the first step of the present run
    end: int = 0  # the next step
    seed: int | None = None

    @classmethod
    def of(cls, past: Logged) -> "Timeline":
        """Sort the rows into steps. A copy of a row is a further measurement, and loses its id in `past`."""
        timeline = cls(seed=past.seed)
        for steps in past.steps.values():
            timeline.resumed_at = max(timeline.resumed_at, steps.resumed_at)
            end = max(steps.asked_at + 1, steps.told_at + 1, steps.resumed_at)
            if end > timeline.end and steps.seed != NONE:
                timeline.seed = steps.seed
            timeline.end = max(timeline.end, end)
        if past.pending:
            timeline.end = max(timeline.end, 1)
        pending = set(past.pending)
        seen = {NONE}
        for row in past.ids.argsort(kind="stable").tolist():
            id = int(past.ids[row])
            asked_at = told_at = NONE
            if id in seen:
                past.ids[row] = NONE
            elif row in past.steps:
                asked_at = past.steps[row].asked_at
                told_at = past.steps[row].told_at
            if row in pending and id not in seen and asked_at == NONE:  # its step is lost, but it is still out
                asked_at = 0
            seen.add(id)
            if asked_at != NONE:
                timeline.asked[asked_at].append(row)
            if row in pending:
                continue
            if told_at <= asked_at or told_at == NONE:
                told_at = timeline.unstamped[row] = timeline.end + (asked_at == NONE)
            (timeline.added if asked_at == NONE else timeline.answered)[told_at].append(row)
        if timeline.unstamped:
            timeline.end += 2
        return timeline


class LoggedCampaign(Campaign):
    """It locks its log only inside `changing`, and at the end of that replaces the file with what has happened."""

    def __init__(self, blank: Run, has_seed: bool) -> None:
        super().__init__(blank)
        self.path = log_path(blank.options.log, blank.options.resume)
        self.has_seed = has_seed
        self.counts = blank.layout.counts
        self.has_file = False
        self.content: bytes | None = None  # of the file that the run agrees with; a size and a time miss a quick edit
        self.refresh()

    def __getstate__(self) -> dict[str, object]:
        """The file's columns hold the problem, which is stored with the run. So the log is read again."""
        return super().__getstate__() | {"file": None, "content": None, "file_lines": []}

    def refresh(self) -> None:
        content = self._read()
        if content != self.content:
            self.content = None
            self._load()
            self.content = content

    @contextmanager
    def changing(self) -> Iterator[None]:
        with locked_log(self.path, _WAIT_SECONDS):
            self.refresh()
            before = self.content
            self.content = None  # after any error, the log says what has happened
            yield
            if self._read() != before:
                raise InputError(f"the log {self.path} was saved during this call, which is undone: call again")
            self.content = self._save() if self.changes or self.additions else before

    def pending_ids(self) -> Sequence[int]:
        return list(self.out)

    def points_of(self, ids: Sequence[int]) -> Floats:
        return np.array([self.out[id] for id in ids]).reshape(len(ids), self.run.problem.dim)

    def hand_out(self, count: int) -> tuple[Sequence[int], Floats]:
        ids, points = super().hand_out(count)
        columns = self.file.columns
        for id, point, asked_as in zip(ids, points, self._marks(points, count), strict=True):
            self.out[id] = point.copy()
            about: Cells = {"status": "pending", "asked_at": self.step, "space": f"{columns.space} {asked_as}"}
            self.additions[id] = columns.of_point(point) | self._stamp(id) | about
        self.step += len(ids) > 0
        return ids, points

    def answer(self, ids: Sequence[int], points: Floats, tables: Tables) -> None:
        super().answer(ids, points, tables)
        columns = self.file.columns = self.file.columns.widened_for(tables)
        for id, point, *record in zip(ids, points, *tables, strict=True):
            cells = columns.of_record(record) | self._stamp(id) | {"told_at": self.step}
            if not np.array_equal(self.out.pop(id), point):
                cells |= columns.of_point(point) | {"space": f"{columns.space} {self.asked_as[id]}"}
            self.changes[self.lines.pop(id)] = self._told[id] = cells
        self.step += 1

    def add(self, points: Floats, tables: Tables) -> range:
        ids = super().add(points, tables)
        columns = self.file.columns = self.file.columns.widened_for(tables)
        for id, point, *record in zip(ids, points, *tables, strict=True):
            about: Cells = {"told_at": self.step, "space": columns.space}
            self.additions[id] = columns.of_point(point) | columns.of_record(record) | self._stamp(id) | about
            self._told[id] = self.additions[id]
        self.step += 1
        return ids

    def annotate(self, ids: Sequence[int], further: FurtherByRow) -> None:
        super().annotate(ids, further)
        columns = self.file.columns = self.file.columns.widened_for((), further.values())
        for row, outputs in further.items():
            self._told[ids[row]].update(columns.of_further(outputs))

    def tell_all(self, ids: Sequence[int], told: Records) -> None:
        self.tell(ids, self.points_of(ids), told)

    # From the file to the run

    def _load(self) -> None:
        before = self.run.budget
        elapsed = before.elapsed
        self.file = LogFile(self.path, Columns(self.run.problem, self.counts))
        past = read_log(self.file)
        timeline = Timeline.of(past)
        if not self.has_seed and timeline.seed is not None:
            self.run.options.seed = timeline.seed
        self._fill_in_constraints(past, list(timeline.unstamped))
        self.resumed_at = timeline.resumed_at
        ids = past.ids.copy()
        if not self._repeat(past, timeline):
            past.ids[:] = ids
            self.resumed_at = timeline.end
            self._repeat(past, timeline)
        self.run.budget.set_clock(elapsed)
        if before.halted:  # by the callback or the clock, of which the log knows nothing
            self.run.budget.halt(before.status)
        self.step = timeline.end
        pending = set(past.pending)
        asked = [row for rows in timeline.asked.values() for row in rows if row in pending]
        asked.sort(key=past.ids.__getitem__)
        self.out: dict[int, Floats] = {int(past.ids[row]): past.points[row].copy() for row in asked}
        self.lines = {int(past.ids[row]): int(past.lines[row]) for row in asked}  # of the pending rows, by id
        self.asked_as = {int(past.ids[row]): _asked_as(past, row) for row in asked}
        self.additions: dict[int, Cells] = {}  # by id
        self._told: dict[int, Cells] = {}  # by id, those of the additions and changes that have a value
        self.changes = self._stamps(past, timeline)  # by line
        self.file_lines: list[bytes] = []  # read when the file is first replaced

    def _fill_in_constraints(self, past: Logged, rows: list[int]) -> None:
        """Compute the values of the constraints for the rows that somebody has filled in."""
        if len(past.tables) > 1 and rows:
            tables = self.completed(past.tables[0][rows], past.points[rows])
            self.file.columns = self.file.columns.widened_for(tables)
            for k, table in enumerate(tables[1:], 1):
                if not past.tables[k].shape[1]:
                    past.tables[k] = np.full((len(past.points), table.shape[1]), np.nan)
                past.tables[k][rows] = table

    def _repeat(self, past: Logged, timeline: Timeline) -> bool:
        """Make the run that began at `resumed_at`, and repeat its steps. False if it does not ask what the log says."""
        self._begin_from(past, timeline)
        run = self.run
        with run.replaying():
            for step in sorted({*timeline.asked, *timeline.answered, *timeline.added}):
                if step < self.resumed_at:
                    continue
                if (rows := timeline.asked.get(step)) and not self._ask_again(past, rows):
                    return False
                if rows := timeline.answered.get(step):
                    super().answer(past.ids[rows].tolist(), past.points[rows], [each[rows] for each in past.tables])
                    recall(run, past, rows)
                if rows := timeline.added.get(step):
                    ids = np.array(super().add(past.points[rows], [each[rows] for each in past.tables]))
                    if ((past.ids[rows] != ids) & (past.ids[rows] != NONE)).any():
                        return False
                    past.ids[rows] = ids
                    recall(run, past, rows)
        return True

    def _begin_from(self, past: Logged, timeline: Timeline) -> None:
        """Begin a run that has the values which were told before `resumed_at`, and waits for the rest of its rows."""
        steps = sorted([*timeline.answered.items(), *timeline.added.items()])
        told = [row for step, rows in steps if step < self.resumed_at for row in rows]
        asked = {row for step, rows in timeline.asked.items() if step < self.resumed_at for row in rows}
        waiting = sorted(asked.difference(told), key=past.ids.__getitem__)
        self._begin(adopting(self.run, past, told, waiting=waiting))
        if told:
            self._remember(past.ids[told].tolist(), past.points[told], past.tables[0][told])
            self.coarseness = math.inf  # nothing says how those points were asked

    def _ask_again(self, past: Logged, rows: list[int]) -> bool:
        if not self.run.wait_for_points():
            return False
        marks = [_asked_as(past, row) for row in rows]
        wanted = marks[0].partition(" of")[2]
        count = int(wanted) if wanted.isdecimal() else len(rows)
        ids, points = super().hand_out(count)
        return list(ids) == past.ids[rows].tolist() and self._marks(points, count) == marks

    def _marks(self, points: Floats, count: int) -> list[str]:
        """Return a hash of each point. It is followed by `count` if fewer were found, since looking changes the run."""
        if not len(points):
            return []
        space = self.run.workspace.space if self.run.workspace.space.is_open else self.run.problem.space
        places = (space.to_unit(points) / space.reach).round(_PLACES) + 0.0
        of_space = zlib.crc32(f"{self.file.columns.space} {space.scale.tolist()} ".encode())
        wanted = f" of{count}" if len(points) < count else ""
        return [f"p{zlib.crc32(str(place).encode(), of_space):08x}{wanted}" for place in places.tolist()]

    # From the run to the file

    def _stamp(self, id: int) -> Cells:
        return {"seed": self.run.options.seed, "resumed_at": self.resumed_at, "id": id}

    def _stamps(self, past: Logged, timeline: Timeline) -> dict[int, Cells]:
        """Return, by line, the cells that complete the rows which somebody has filled in or added."""
        columns = self.file.columns
        asked = {row for rows in timeline.asked.values() for row in rows}
        failed = {row for row, _, _ in past.failures}
        changes = {}
        for row, step in timeline.unstamped.items():
            cells = self._stamp(int(past.ids[row])) | {"told_at": step}
            if row not in asked:
                cells |= {"asked_at": None, "space": columns.space}
            if row not in failed:
                record = columns.of_record([table[row] for table in past.tables])
                cells |= {name: x for name, x in record.items() if name not in columns.tables[0]}  # not as they typed
            changes[int(past.lines[row])] = cells
        return changes

    def _save(self) -> bytes:
        """Write the changes and the additions, and return what the file now holds."""
        file = self.file
        if not file.can_append:
            before = [line for line, _ in file.rows()]
            file.mend()
            moved = dict(zip(before, (line for line, _ in file.rows()), strict=True))
            self.changes = {moved[line]: cells for line, cells in self.changes.items()}
            self.lines = {id: moved[line] for id, line in self.lines.items()}
            self.file_lines = []
        if not self.file_lines:
            self.file_lines = file.lines_as_bytes()
        content = file.update(self.file_lines, self.changes, list(self.additions.values()))
        first = len(self.file_lines) - len(self.additions) + 1
        for line, (id, cells) in enumerate(self.additions.items(), first):
            if id in self.out:
                self.lines[id] = line
                self.asked_as[id] = str(cells["space"]).partition(" ")[2]
        self.changes = {}
        self.additions = {}
        self._told = {}
        self.has_file = True
        return content

    def _read(self) -> bytes:
        """Return what the file holds, which is nothing before it is first written."""
        try:
            content = self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            if not self.has_file:
                return b""
            raise InputError(
                f"the log {self.path} has gone: put it back, or make a new Optimizer to begin again"
            ) from None
        except OSError as error:
            raise InputError(f"cannot read the log {self.path}: {error.strerror}") from None
        self.has_file = True
        return content


def _asked_as(past: Logged, row: int) -> str:
    return past.steps[row].asked_as.lower() if row in past.steps else ""
