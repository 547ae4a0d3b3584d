"""The log: a CSV file that gets a row for each evaluation as it ends, and from which a run can go on."""

import csv
import errno
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.problem import Problem
from metaopt.errors import InputError
from metaopt.evaluation.columns import Columns, cell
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


class Log:
    """Making one reads and locks the file if there is one. Nothing is written before `begin`."""

    awake = True  # whether `write` keeps what it is given

    def __init__(self, path: Any, problem: Problem, counts: Sequence[int], resume: bool) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"log must be the path of a file, such as 'evals.csv', not {path!r:.80}")
        self.path, self.columns = Path(os.path.expanduser(path)).absolute(), Columns(problem, counts)
        self.file: BinaryIO | None = None
        self.mend: tuple[int, bytes] | None = None  # where the next write cuts a torn file, and what it adds there
        self.existed = os.path.lexists(self.path)
        if self.existed and not self.path.is_file():
            raise InputError(f"the log {path} must be a plain file")
        if self.existed and not resume and self.path.stat().st_size:
            raise InputError(f"the log {path} exists already: resume from it, or name another file")
        try:
            self.past = self._read(self._opened().read() if self.existed else b"")
        except BaseException:
            self.close()
            raise
        self.rows, self.unsynced = len(self.past.points), 0.0
        self.stamp: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"file": None}

    def begin(self, seed: int, resumed_at: int) -> None:
        """Say which run writes from here on. A log that cannot be written fails now, before anything is paid for."""
        self.stamp = {"seed": seed, "resumed_at": resumed_at, "space": self.columns.space}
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

    def _read(self, content: bytes) -> Logged:
        whole, newline, tail = content.rpartition(b"\n")
        try:
            header, *rows = [row for row in _parse(whole) if any(map(str.strip, row))] or [self.columns.header]
            last = next(_parse(tail.rstrip(b"\0"), "replace"), [])
        except (UnicodeDecodeError, csv.Error):
            raise self._refusal("is no CSV file in UTF-8") from None
        self.columns = columns = self.columns.fitted_to(header)
        if header != columns.header or not (newline or self._as_lines([], header=True).startswith(tail.rstrip(b"\0"))):
            found = header if newline else last
            raise self._refusal(f"has the columns {_some(found)}, but this problem's are {_some(columns.header)}")
        self.mend = (len(whole + newline), b"") if tail else None
        if newline and len(last) == len(header):  # only the end of the line is missing
            rows, self.mend = [*rows, last], (len(content.rstrip(b"\0\r")), b"\r\n")
        return self._past(rows)

    def _past(self, rows: list[list[str]]) -> Logged:
        """A row that somebody added by hand may leave the last columns empty."""
        columns, failures, seed, resumed_at = self.columns, [], None, 0
        at = columns.header.index("space")
        if not all(columns.space.startswith(cells[at]) for cells in rows if len(cells) == len(columns.header)):
            raise self._refusal("was written for another space: its bounds, kinds of variable or options differ")
        points, *tables = (np.empty((len(rows), width)) for width in (len(columns.variables), *columns.counts))
        for k, cells in enumerate(rows):
            try:
                if len(cells) != len(columns.header):
                    raise ValueError(f"it has {len(cells)} cells for {len(columns.header)} columns")
                row = dict(zip(columns.header, cells, strict=True))
                points[k], record = columns.read(row)
                for table, values in zip(tables, record, strict=True):
                    table[k] = values
                seed, resumed_at = (_whole(row["seed"]), _whole(row["resumed_at"])) if row["seed"] else (seed, k + 1)
            except ValueError as error:
                raise self._refusal(f"is damaged in row {k + 2}: {error}") from None
            if row["status"] in ("error", "crash", "timeout"):
                failures.append((k, row["status"], row["error"]))
        if rows:
            columns.problem.space.checked(points, f"the log {self.path}")
        told = not any(cells[columns.header.index("seconds")] for cells in rows)
        return Logged(points, tables, failures, seed, min(max(resumed_at, 0), len(rows)), told)

    def _refusal(self, why: str) -> InputError:
        return InputError(f"the log {self.path} {why}. It is left as it was")


def _parse(content: bytes, errors: str = "strict") -> Iterator[list[str]]:
    return csv.reader(io.StringIO(content.decode("utf-8-sig", errors), newline=None))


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
