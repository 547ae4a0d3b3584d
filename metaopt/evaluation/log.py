"""The log of `minimize`: a CSV file that gets a row for each evaluation as it ends, and from which a run can go on.

Each row holds a fingerprint of the problem's functions, which tells whether its values may be out of date.
"""

import os
import stat
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from types import FunctionType
from typing import BinaryIO

from metaopt.compiler.fingerprint import Walk, fingerprint
from metaopt.core.arrays import Floats
from metaopt.core.columns import Cells, Columns, cell
from metaopt.core.problem import Problem
from metaopt.errors import InputError
from metaopt.evaluation.backend import Evaluated
from metaopt.evaluation.log_file import LogFile, log_path
from metaopt.evaluation.logged import read_log
from metaopt.files.lock import locked_log
from metaopt.files.messages import warn
from metaopt.files.storage import writing_in
from metaopt.package import is_ours

_SYNC_SECONDS = 0.1  # of evaluations that a power cut may lose
SLOW_SECONDS = 0.005  # of an evaluation that wakes a `SlowLog`
_QUICK_IN_A_ROW = 100  # evaluations, after which it sleeps again
_DIGITS = 8  # of each part of a fingerprint, which stands in every row of a log
_MOST_PARTS = 4  # for files; more than these share one part
_MOST_NAMES = 2000  # of the strings that are tried as the names of files


class Log:
    """Appends evaluations to a file, which it first locks and reads if it exists. Nothing is written before `begin`."""

    awake = True  # whether `write` keeps what it is given

    def __init__(self, path: object, problem: Problem, counts: Sequence[int], resume: bool) -> None:
        self.path = log_path(path, resume)
        self.fingerprint = fingerprint_of(problem, self.path)
        self.existed = self.path.exists()
        self._lock: ExitStack | None = None
        self._stream: BinaryIO | None = None
        try:
            if self.existed or self.awake:
                self._take_lock()
            self.file = LogFile(self.path, Columns(problem, counts))
            self.past = read_log(self.file)
        except BaseException:
            self.close()
            raise
        self.rows = len(self.past.points)
        self._unsynced = 0.0
        self._stamp: Cells = {}

    def wants(self, seconds: float) -> bool:
        """Whether it has to see evaluations that take this long."""
        return True

    def begin(self, seed: int, resumed_at: int) -> None:
        """Say which run writes from here on. A log that cannot be written fails now, before anything is paid for."""
        hashes = " ".join([self.file.columns.space, *self.fingerprint])
        self._stamp = {"seed": seed, "resumed_at": resumed_at, "space": hashes}
        if self.awake:
            self._opened()

    def write(self, evaluated: Evaluated, points: Floats, kind: str = "", cause: str = "") -> None:
        """Add the evaluations of these points. A failed call has its kind and cause."""
        further = evaluated.further or {}
        columns = self.file.columns.widened_for(evaluated.tables, further.values())
        if columns is not self.file.columns:  # a call has shown outputs that have no column yet
            self._close_stream()
            self.file.columns = columns
        stream = self._stream or self._opened()
        about: Cells = {"seconds": float(f"{evaluated.seconds:.6g}"), **self._stamp}
        if kind:
            about |= {"status": kind, "error": cell(cause)}
        rows = [
            {**columns.of_point(point), **columns.of_record(record), **about, "id": id}
            for id, point, *record in zip(evaluated.ids, points, *evaluated.tables, strict=True)
        ]
        for row, cells in further.items():
            rows[row] |= columns.of_further(cells)
        self._unsynced += evaluated.seconds * len(rows)
        with writing_in(self.path.parent):
            stream.write(self.file.as_bytes(rows))
            stream.flush()
            self.rows += len(rows)
            if self._unsynced >= _SYNC_SECONDS:
                os.fsync(stream.fileno())
                self._unsynced = 0.0

    def retract(self, ids: Collection[int]) -> None:
        """Remove the rows that this run has written for these ids."""
        if self._stream is None:
            return
        self._close_stream()
        place = self.file.header.index("id")
        texts = set(map(str, ids))
        lines = {cells[place]: line for line, cells in self.file.rows() if cells[place] in texts}  # the last of each
        self.file.mend(without=set(lines.values()))
        self.rows -= len(lines)

    def close(self) -> None:
        """Close and unlock the file, and remove a new one that got no row. A later `write` opens it again."""
        if self._stream is not None:
            self._close_stream()
            if not self.existed and not self.rows:
                self.path.unlink(missing_ok=True)
                self.file = LogFile(self.path, self.file.columns)
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    def _take_lock(self) -> None:
        if self._lock is None:
            lock = ExitStack()
            lock.enter_context(locked_log(self.path))
            self._lock = lock

    def _opened(self) -> BinaryIO:
        if self._stream is None:
            self._take_lock()
            if not self.file.can_append:
                self._mend()
            with writing_in(self.path.parent):
                self._stream = self.path.open("ab")
        return self._stream

    def _mend(self) -> None:
        """Make the file fit for further rows. Those of release 0.2.0 get the ids that they have in this run."""
        had_ids = "id" in self.file.header
        self.file.mend()
        if not had_ids:
            lines = read_log(self.file).lines.tolist()
            changes: dict[int, Cells] = {
                line: {"id": id} for line, id in zip(lines, self.past.ids.tolist(), strict=True)
            }
            self.file.update(self.file.lines_as_bytes(), changes)

    def _close_stream(self) -> None:
        if self._stream is not None:
            with suppress(OSError), self._stream:
                os.fsync(self._stream.fileno())
            self._stream = None


class SlowLog(Log):
    """A log that nobody asked for. It wakes at a slow evaluation, and sleeps again after many quick ones."""

    def __init__(self, path: Path, problem: Problem, counts: Sequence[int]) -> None:
        self.awake = False
        super().__init__(path, problem, counts, resume=True)
        self.broken = False
        self.slow = 0  # evaluations in all
        self.quick = 0  # in a row

    def wants(self, seconds: float) -> bool:
        return self.awake or seconds >= SLOW_SECONDS / 2

    def write(self, evaluated: Evaluated, points: Floats, kind: str = "", cause: str = "") -> None:
        was_awake = self.awake
        if evaluated.seconds >= SLOW_SECONDS:
            self.slow += 1
            self.quick = 0
            self.awake = not self.broken
        else:
            self.quick += len(points)
            self.awake = self.awake and self.quick < _QUICK_IN_A_ROW
        try:
            if self.awake:
                self._refuse_newcomer()
                super().write(evaluated, points, kind, cause)
            elif was_awake and self.slow == 1 and not self.existed:  # one slow call, such as a first that imports
                self.rows = self.slow = 0
                self.close()
        except InputError as error:  # a full disk is no reason to give up the search
            self.awake = False
            self.broken = True
            warn(f"the log of evaluations ends here: {error}")

    def _refuse_newcomer(self) -> None:
        if not self.existed and not self.rows and self.path.exists():
            raise InputError(f"{self.path} was not written by metaopt; name another file with --log")


def fingerprint_of(problem: Problem, log: Path) -> list[str]:
    """Return a hash of the functions with their arguments and options, and then one for each file that they name.

    Take it before the first call, since a function may change its own state.
    """
    options = [choice.options for choice in problem.space.choices.values()]
    roots = [problem.fun, problem.args, problem.constraints, options, problem.vectorized]
    walk = Walk(roots)
    if late := list(_state_imported_inside(walk)):
        walk = Walk([*roots, *late])
    files = sorted(set(_named_files(walk, log)))
    parts = [fingerprint(*files)] if len(files) > _MOST_PARTS else [fingerprint(each) for each in files]
    return [part[:_DIGITS] for part in (walk.digest, *parts)]


def still_holds(stored: list[str], present: list[str]) -> bool:
    """Whether nothing in a stored fingerprint has changed. A file that has appeared since is the function's output."""
    return bool(stored) and set(stored) <= set(present)


def _state_imported_inside(walk: Walk) -> Iterator[object]:
    """Yield the globals of loaded modules that a function imports in its body. A walk sees only their text."""
    from metaopt.evaluation.pools.modules import imports_in_code, is_users

    for _, value in walk.reached.values():
        if not isinstance(value, FunctionType) or is_ours(value.__module__):
            continue
        for statement in imports_in_code(value.__code__, value.__globals__.get("__package__")):
            for name in statement.modules:
                if name in sys.modules and is_users(sys.modules[name]):
                    yield from (each for key, each in vars(sys.modules[name]).items() if not key.startswith("__"))


def _named_files(walk: Walk, log: Path) -> Iterator[tuple[str, int, int]]:
    """Yield the name, size and time of each file that a string or a path names, from here or from beside the code."""
    folders = {"", *(os.path.dirname(file) for file, module in walk.files.items() if not is_ours(module))}
    paths = [str(value) for _, value in walk.reached.values() if isinstance(value, Path)]
    for name in islice([*paths, *walk.strings], _MOST_NAMES):
        for folder in folders:
            path = os.path.join(folder, name)
            with suppress(OSError, ValueError):
                about = os.stat(path)
                if stat.S_ISREG(about.st_mode) and os.path.realpath(path) != os.path.realpath(log):
                    yield os.path.basename(name), about.st_size, about.st_mtime_ns
