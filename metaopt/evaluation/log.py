"""The log: a CSV file that gets a row for each evaluation as it ends, and from which a run can go on."""

import csv
import errno
import io
import os
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.problem import Problem
from metaopt.errors import InputError
from metaopt.evaluation.columns import LAST, Columns, cell
from metaopt.evaluation.identity import fingerprint_of
from metaopt.files.atomic import replacing, sync
from metaopt.files.storage import writing_in

_SYNC_SECONDS = 0.1  # of evaluations that a power cut may lose


@dataclass(frozen=True)
class Logged:
    """The evaluations in a log, in the order in which they ended."""

    points: Floats
    tables: list[Floats]
    failures: list[tuple[int, str, str]]  # the row, its status and its error
    seed: int | None  # of the run that wrote the last row
    resumed_at: int  # how many rows that run was given as points from elsewhere
    told: bool = False  # whether all came from `Optimizer.tell`, and so may be rounded
    added: list[int] = field(default_factory=list)  # the rows that somebody added by hand
    fingerprint: list[str] = field(default_factory=list)  # of the last run that wrote; release 0.2.0 kept none


class Log:
    """Making one reads and locks the file if there is one. Nothing is written before `begin`."""

    awake = True  # whether `write` keeps what it is given

    def __init__(self, path: Any, problem: Problem, counts: Sequence[int], resume: bool) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"log must be the path of a file, such as 'evals.csv', not {path!r:.80}")
        self.path = Path(os.path.expanduser(path)).absolute()
        self.columns = Columns(problem, counts)
        self.fingerprint = fingerprint_of(problem, self.path)
        self.file: BinaryIO | None = None
        self.mend: tuple[int, bytes] | None = None  # where the next write cuts a torn file, and what it adds there
        self.existed = os.path.lexists(self.path)
        if self.existed and not self.path.is_file():
            raise InputError(f"the log {path} must be a plain file")
        if self.existed and not resume and self.path.stat().st_size:
            raise InputError(f"the log {path} exists already: resume from it, or name another file")
        try:
            self.past = self._read(self._opened() if self.existed else io.BytesIO())
        except BaseException:
            self.close()
            raise
        self.rows = len(self.past.points)
        self.unsynced = 0.0
        self.stamp: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"file": None}

    def wants(self, seconds: float) -> bool:
        """Whether it has to see evaluations that take this long."""
        return True

    def begin(self, seed: int, resumed_at: int) -> None:
        """Say which run writes from here on. A log that cannot be written fails now, before anything is paid for."""
        hashes = " ".join([self.columns.space, *self.fingerprint])  # in one cell, so that older logs keep their columns
        self.stamp = {"seed": seed, "resumed_at": resumed_at, "space": hashes}
        if self.awake:
            self._append([])

    def write(
        self, points: Floats, tables: list[Floats], seconds: float | None, kind: str = "", cause: str = ""
    ) -> None:
        """Add evaluations that took `seconds` each. A failed call has its kind and cause."""
        counts = [old or table.shape[1] for old, table in zip(self.columns.counts, tables, strict=True)]
        if counts != self.columns.counts:
            self._widen(Columns(self.columns.problem, counts, self.columns.notes))
        about = {"seconds": seconds and float(f"{seconds:.6g}"), **self.stamp}
        about |= {"status": kind, "error": cell(cause)} if kind else {}
        self.unsynced += _SYNC_SECONDS if seconds is None else seconds * len(points)
        self._append(
            [self.columns.write(point, record) | about for point, *record in zip(points, *tables, strict=True)]
        )

    def close(self) -> None:
        """A new file that got no row is removed. Closing twice is harmless, and a later `write` opens it again."""
        if self.file is not None:
            with suppress(OSError), self.file:
                os.fsync(self.file.fileno())
            if not self.existed and not self.rows:
                self.path.unlink(missing_ok=True)
        self.file = None

    def _opened(self) -> BinaryIO:
        if self.file is None:
            with writing_in(self.path.parent):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                file = self.path.open("a+b")
            _lock(file)
            sync(self.path.parent)
            file.seek(0)
            self.file = file
        return self.file

    def _append(self, rows: list[dict[str, Any]]) -> None:
        file = self._opened()
        with writing_in(self.path.parent):
            if self.mend is not None:
                file.truncate(self.mend[0])
                file.write(self.mend[1])
                self.mend = None
            file.write(self._as_lines(rows, header=not file.seek(0, os.SEEK_END)))
            file.flush()
            self.rows += len(rows)
            if self.unsynced >= _SYNC_SECONDS:
                os.fsync(file.fileno())
                self.unsynced = 0.0

    def _as_lines(self, rows: Iterable[Mapping[str, Any]], header: bool) -> bytes:
        text = io.StringIO()
        writer = csv.DictWriter(text, self.columns.header)
        if header:
            writer.writeheader()
        writer.writerows(rows)
        return text.getvalue().encode()

    def _widen(self, columns: Columns) -> None:
        """Write the file anew, once a call has shown how many residuals or constraint values there are."""
        self._append([])
        with writing_in(self.path.parent), replacing(self.path.resolve()) as scratch:
            rows = csv.DictReader(io.StringIO(self.path.read_bytes().decode("utf-8-sig"), newline=None))
            self.columns, self.existed = columns, True
            scratch.write_bytes(self._as_lines(rows, header=True))
            self.close()

    def _read(self, file: BinaryIO) -> Logged:
        """Read a line at a time, so that only the numbers take memory."""
        lines = _Lines(file)
        try:
            rows = (cells for cells in csv.reader(lines) if any(map(str.strip, cells)))
            header = next(rows, self.columns.header)
            self.columns = self.columns.fitted_to(header)
            if header != self.columns.header:
                raise self._other_columns(header)
            return self._past(chain(rows, self._last_row(lines)))
        except (UnicodeDecodeError, csv.Error):
            raise self._refusal("is no CSV file in UTF-8") from None

    def _last_row(self, lines: "_Lines") -> Iterator[list[str]]:
        """Yield a last line that lacks only its end. Any other is torn, and the next write cuts it off."""
        if not lines.tail:
            return
        tail = lines.tail.rstrip(b"\0")  # a power cut can leave zeros
        cells = next(csv.reader(io.StringIO(tail.decode("utf-8-sig", "replace"), newline=None)), [])
        if not lines.size and not self._as_lines([], header=True).startswith(tail):
            raise self._other_columns(cells)
        if lines.size and len(cells) == len(self.columns.header):
            self.mend = (lines.size + len(tail.rstrip(b"\r")), b"\r\n")
            yield cells
        else:
            self.mend = (lines.size, b"")

    def _past(self, rows: Iterable[list[str]]) -> Logged:
        """Turn the rows into numbers. One that somebody added by hand may leave the last columns empty."""
        columns = self.columns
        status, seconds, error, seed, resumed_at, space = map(columns.header.index, ("status", "seconds", *LAST))
        points = array("d")
        tables = [array("d") for _ in columns.counts]
        failures = []
        added = []
        hashes = ""
        last_seed = None
        adopted = 0
        told = True
        count = 0
        for count, cells in enumerate(rows, 1):
            if len(cells) == len(columns.header) and not hashes.startswith(cells[space]):  # it may be torn or empty
                hashes = cells[space]
                if not columns.space.startswith(hashes.partition(" ")[0]):
                    raise self._refusal(
                        "was written for another space: its bounds, kinds of variable or options differ"
                    )
            try:
                columns.read(cells, points, tables)
                if cells[seed]:
                    last_seed = _whole(cells[seed])
                    adopted = _whole(cells[resumed_at])
                else:
                    adopted = count
                    added.append(count - 1)
            except ValueError as damage:
                raise self._refusal(f"is damaged in row {count + 1}: {damage}") from None
            if cells[status] in ("error", "crash", "timeout"):
                failures.append((count - 1, cells[status], cells[error]))
            if cells[seconds]:
                told = False
        point_rows = np.frombuffer(points).reshape(count, len(columns.variables))
        if count:
            columns.problem.space.checked(point_rows, f"the log {self.path}")
        shaped = [np.frombuffer(each).reshape(count, width) for each, width in zip(tables, columns.counts, strict=True)]
        adopted = min(max(adopted, 0), count)
        return Logged(point_rows, shaped, failures, last_seed, adopted, told, added, hashes.split()[1:])

    def _other_columns(self, found: Sequence[str]) -> InputError:
        return self._refusal(f"has the columns {_some(found)}, but this problem's are {_some(self.columns.header)}")

    def _refusal(self, why: str) -> InputError:
        return InputError(f"the log {self.path} {why}. It is left as it was")


class _Lines:
    """The whole lines of a file, as text. Once they are read, `tail` is what follows the last of them."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = 0  # of the whole lines, in bytes
        self.tail = b""

    def __iter__(self) -> Iterator[str]:
        for line in self.file:
            if not line.endswith(b"\n"):
                self.tail = line
                return
            yield line.decode("utf-8" if self.size else "utf-8-sig")
            self.size += len(line)


def _whole(text: str) -> int:
    """pandas writes 1.0 once a column has an empty cell."""
    return int(text.removesuffix(".0"))


def _some(names: Sequence[str]) -> str:
    return f"({', '.join(names):.200})"


def _lock(file: BinaryIO) -> None:
    """The lock goes with the process, and not to its children. Some network disks have none."""
    if os.name == "posix":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                file.close()
                raise InputError(f"another run is writing the log {file.name}: wait for it to end") from None
