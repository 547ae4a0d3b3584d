"""What a log holds, as numbers. It is read a row at a time, so that only the numbers take memory."""

import math
import warnings
from array import array
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints, Tables
from metaopt.core.columns import FAILURES, STATUSES, STEPS, as_typed, is_named, read_output
from metaopt.core.labels import Further
from metaopt.core.spaces.space import Space
from metaopt.errors import InputError, InputWarning
from metaopt.evaluation.log_file import LogFile
from metaopt.files.csv_file import read_number

NONE = -1  # for an id or a step that a row lacks


class Steps(NamedTuple):
    """What an `Optimizer` needs of a row to repeat its calls. Each call of `ask` or `tell` is a step."""

    asked_at: int
    told_at: int
    resumed_at: int
    seed: int
    asked_as: str  # the mark of the point that was handed out, which the row may no longer hold


@dataclass(frozen=True)
class Logged:
    """The rows of a log that fit the space, in the order of the file."""

    points: Floats
    tables: Tables
    ids: Ints
    lines: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    seconds: Floats | None = None
    further: dict[int, Further] = field(default_factory=dict)  # by row, the cells of the columns that are not ours
    failures: list[tuple[int, str, str]] = field(default_factory=list)  # the row, its kind and its cause
    seed: int | None = None  # of the run that wrote the last row
    resumed_at: int = 0  # how many rows that run was given as points from elsewhere
    added: list[int] = field(default_factory=list)  # the rows that somebody added by hand
    fingerprint: list[str] = field(default_factory=list)  # of the last run that wrote; release 0.2.0 kept none
    reserved: int = 0  # the id after the highest of the rows that are left out
    pending: list[int] = field(default_factory=list)  # the rows without a value, which only an `Optimizer` gets
    steps: dict[int, Steps] = field(default_factory=dict)  # of the rows that an `Optimizer` wrote, and only for one


def read_log(file: LogFile) -> Logged:
    """Read the rows that fit the space. Others are left out with a warning, if they were written for another space."""
    reader = _RowReader(file)
    for line, cells in file.rows():
        try:
            reader.take(line, cells)
        except ValueError as damage:
            if isinstance(damage, InputError):
                raise
            raise file.refusal(f"is damaged in row {line}: {damage}") from None
    for cells in file.torn.values():
        if len(cells) >= len(file.columns.needed) - 1:
            text = file.separator.join(cells)
            advice = f"If it is whole, add it again with a line end: {text}"
            _warn(f"the last line of the log {file.path} may be cut short, and is dropped. {advice}")
    return reader.result()


class _RowReader:
    """Gathers the numbers of rows in flat arrays."""

    def __init__(self, file: LogFile) -> None:
        self.file = file
        self.columns = columns = file.columns
        self.is_told = columns.problem.is_told
        self.place = {name: place for place, name in enumerate(file.header)}
        self.variables = [self.place[name] for name in columns.variables]
        self.outputs = [[self.place[name] for name in names] for names in columns.tables]
        self.needed = [self.place[name] for name in columns.needed]
        self.points = array("d")
        self.tables = [array("d") for _ in columns.tables]
        self.ids = array("q")
        self.lines = array("q")
        self.seconds = array("d")
        self.further: dict[int, Further] = {}
        self.is_foreign = array("b")  # whether a row was written for another space
        self.failures: list[tuple[int, str, str]] = []
        self.added: list[int] = []
        self.pending: list[int] = []
        self.steps: dict[int, Steps] = {}
        self.last: list[str] | None = None  # the last row that a run wrote
        self.hashes = ""
        ours = {*columns.header, *STEPS}
        self.others = {as_typed(name): at for name, at in self.place.items() if name not in ours and is_named(name)}
        first_output = min(self.needed[len(self.variables) :])
        self.maybe_variables = [name for name in file.header[:first_output] if name not in ours and is_named(name)]
        self.filled: Counter[str] = Counter()  # for each of those, how many rows of another space have a cell in it

    def take(self, line: int, cells: list[str]) -> None:
        """Add a row, or raise ValueError for a bad cell."""
        status = cells[self.place["status"]]
        if status != "ok":
            status = status.strip().lower()
            if self._is_remark(cells, status):
                return
            if status and status not in STATUSES:
                raise ValueError(f"its status is {status!r:.40}, and must be one of {', '.join(STATUSES)}")
        row = len(self.ids)
        hashes = self._text(cells, "space")
        is_foreign = not self.columns.space.startswith(hashes.partition(" ")[0].lower())  # it may be torn or empty
        if is_foreign:
            self.filled.update(name for name in self.maybe_variables if self._text(cells, name))
        self.points.extend(self._point(cells, is_foreign))
        self._take_record(row, cells, status)
        self.ids.append(self._whole(cells, "id"))
        self.lines.append(line)
        self.is_foreign.append(is_foreign)
        seconds = read_output(self._text(cells, "seconds"), self.file.mark)
        self.seconds.append(math.nan if isinstance(seconds, str) else seconds)
        if self.others:
            texts = ((name, cells[place]) for name, place in self.others.items())
            self.further[row] = {name: read_output(text, self.file.mark) for name, text in texts if text}
        if not hashes:
            self.added.append(row)
        elif "asked_at" not in self.place or not any(self._text(cells, name) for name in STEPS):
            self.last = cells
            if not self.hashes.startswith(hashes):
                self.hashes = hashes
        elif self.is_told:
            numbers = (self._whole(cells, name) for name in (*STEPS, "resumed_at", "seed"))
            asked_at, told_at, resumed_at, seed = numbers
            self.steps[row] = Steps(asked_at, told_at, resumed_at, seed, hashes.partition(" ")[2])

    def result(self) -> Logged:
        self._refuse_other_variables()
        count = len(self.ids)
        points = np.frombuffer(self.points).reshape(count, len(self.variables))
        tables = [
            np.frombuffer(flat).reshape(count, len(at)) for flat, at in zip(self.tables, self.outputs, strict=True)
        ]
        ids = np.frombuffer(self.ids, np.int64)
        lines = np.frombuffer(self.lines, np.int64)
        kept = self._fitting(points)
        if not self.is_told:
            kept[self.pending] = False
        reserved = int(ids[~kept].max(initial=NONE)) + 1
        rows = slice(None) if kept.all() else kept  # a slice copies nothing
        left_out = np.flatnonzero(~kept)

        def moved(row: int) -> int:
            return row - int(left_out.searchsorted(row))

        seed = resumed_at = NONE
        if self.last is not None:
            try:
                seed = self._whole(self.last, "seed")
                resumed_at = self._whole(self.last, "resumed_at")
            except ValueError as damage:
                raise self.file.refusal(f"is damaged in its last row: {damage}") from None
        return Logged(
            points=points[rows],
            tables=[table[rows] for table in tables],
            ids=ids[rows],
            lines=lines[rows],
            seconds=np.frombuffer(self.seconds)[rows],
            further={moved(row): cells for row, cells in self.further.items() if kept[row]},
            failures=[(moved(row), kind, cause) for row, kind, cause in self.failures if kept[row]],
            seed=None if seed == NONE else seed,
            resumed_at=min(max(resumed_at, 0), count - len(left_out)),
            added=[moved(row) for row in self.added if kept[row]],
            fingerprint=self.hashes.split()[1:],
            reserved=reserved,
            pending=[moved(row) for row in self.pending if kept[row]],
            steps={moved(row): steps for row, steps in self.steps.items() if kept[row]},
        )

    def _is_remark(self, cells: list[str], status: str) -> bool:
        """Whether a row is a comment, the header again, or has only cells of the user's."""
        if status == "status" or (cells[0].startswith("# ") and status not in STATUSES):
            return True
        return not any(cells[place].strip() for place in self.needed)

    def _point(self, cells: list[str], is_foreign: bool) -> list[float]:
        """An option that the space no longer has is infinite, and so lies outside."""
        if not self.columns.options:
            return self._numbers(cells, self.variables)
        point = []
        for j, place in enumerate(self.variables):
            if j not in self.columns.options:
                point += self._numbers(cells, [place])
            elif (index := self.columns.options[j].index(cells[place], self.file.mark)) is not None:
                point.append(index)
            elif not cells[place].strip():
                point.append(math.nan)
            elif is_foreign:
                point.append(math.inf)
            else:
                name = self.columns.variables[j]
                options = ", ".join(self.columns.options[j].written)
                raise ValueError(f"{cells[place]!r:.80} is no option of {name}, which has {options:.200}")
        return point

    def _take_record(self, row: int, cells: list[str], status: str) -> None:
        """The status decides: a row that is marked as failed has no values, whatever its cells hold."""
        if status in FAILURES:
            self.failures.append((row, FAILURES[status], self._text(cells, "error") or f"marked as {status}"))
            record = [[math.nan] * len(places) for places in self.outputs]
        else:
            try:
                record = [self._numbers(cells, places) for places in self.outputs]
            except ValueError as error:
                raise ValueError(f"{error}. If the row has no result, write failed as its status") from None
        if status == "invalid":
            if all(math.isfinite(number) for numbers in record for number in numbers):
                record[0] = [math.nan] * len(record[0])
        elif status not in FAILURES and not (record[0] and all(cells[place].strip() for place in self.outputs[0])):
            self.pending.append(row)
        for table, numbers in zip(self.tables, record, strict=True):
            table.extend(numbers)

    def _numbers(self, cells: list[str], places: list[int]) -> list[float]:
        numbers = []
        for place in places:
            try:
                numbers.append(read_number(cells[place], self.file.mark))
            except ValueError as error:
                raise ValueError(f"in the column {self.file.header[place]}, {error}") from None
        return numbers

    def _text(self, cells: list[str], name: str) -> str:
        return cells[self.place[name]].strip() if name in self.place else ""

    def _whole(self, cells: list[str], name: str) -> int:
        """pandas writes 1.0 once a column has an empty cell."""
        text = self._text(cells, name)
        if text.isdecimal() and (name == "seed" or len(text) < 19):
            return int(text)
        if not text:
            return NONE
        (number,) = self._numbers(cells, [self.place[name]])
        if not (number.is_integer() and number >= 0 and (name == "seed" or number < 1e18)):
            raise ValueError(f"its {name} is {text!r:.40}, which is not a whole number")
        return int(number)

    def _refuse_other_variables(self) -> None:
        """Refuse a column that may be a variable which this space lacks.

        A variable has a cell in every row of its space, unless it lies under a nested choice, whose name it then bears.
        """
        of_choices = tuple(f"{self.columns.variables[j]}." for j in self.columns.options)
        for name, count in self.filled.items():
            if count == sum(self.is_foreign) or name.startswith(of_choices):
                raise self.file.refusal(
                    f"was written for another space, and has the column {name}, which is no variable of this one. "
                    "If that holds your notes, move it to the right of status"
                )

    def _fitting(self, points: Floats) -> Bools:
        """Return which rows lie in the space. One that was written for this space has to."""
        space = self.columns.problem.space
        is_foreign = np.frombuffer(self.is_foreign, bool)
        space.onto_bounds(points, was_set=~is_foreign & ("told_at" in self.place))
        fits = np.ones(len(points), bool)
        if not len(points) or not _misfit(space, points):
            return fits
        fits = ~(is_foreign & ((points < space.lower) | (points > space.upper)).any(axis=1))
        by_hand = set(self.added) if is_foreign.any() else set()
        for row in np.flatnonzero(fits).tolist():
            if why := _misfit(space, points[row : row + 1]):
                if not is_foreign[row] and row not in by_hand:
                    raise self.file.refusal(f"is damaged in row {self.lines[row]}: {why}")
                fits[row] = False
        if not fits.any():
            raise self.file.refusal("was written for another space, and none of its rows lies in this one")
        count = np.count_nonzero(~fits)
        _warn(f"{count:,} of the rows of the log {self.file.path} lie outside this space. They stay, but do not count")
        return fits


def _misfit(space: Space, points: Floats) -> str:
    """Say why some of these points do not lie in the space, if so."""
    try:
        space.checked(points, "it")
    except InputError as error:
        return str(error)
    return ""


def _warn(text: str) -> None:
    warnings.warn(text, InputWarning, stacklevel=2)
