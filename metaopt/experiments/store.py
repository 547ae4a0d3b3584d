"""An experiment's folder: one SQLite file that takes runs as they finish."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.experiments.plan import MAIN, Key, Outcome, Plan, PlannedRun, Task
from metaopt.files.folder import Record
from metaopt.files.lock import locked
from metaopt.files.storage import check_format

FILE = "results.sqlite"
FORMAT = 1

_REPORT_FILES = ("results.csv", "report.html")
_PATIENCE_SECONDS = 600  # with another command that reads the file
_SCHEMA = f"""
BEGIN;
CREATE TABLE about (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE subjects (
    id INTEGER PRIMARY KEY, role TEXT, key TEXT, label TEXT, facts TEXT, settings TEXT, UNIQUE (role, key)
);
CREATE TABLE runs (
    stage TEXT, case_id INTEGER, competitor_id INTEGER, run INTEGER, seed INTEGER, figures TEXT, error TEXT,
    history BLOB, checksum INTEGER, PRIMARY KEY (stage, case_id, competitor_id, run)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ENTER = """
INSERT INTO subjects VALUES (NULL, ?, ?, ?, ?, ?)
ON CONFLICT (role, key) DO UPDATE
SET facts = coalesce(nullif(excluded.facts, '{}'), facts),
    settings = coalesce(nullif(excluded.settings, '{}'), settings)
WHERE excluded.facts NOT IN ('{}', facts) OR excluded.settings NOT IN ('{}', settings)
"""
_FINISHED = (
    "FROM runs WHERE stage = ? AND case_id = ? AND competitor_id = ? AND run BETWEEN ? AND ? AND figures != '{}'"
)
_ENDED_WELL = f"""
FROM runs JOIN subjects AS cases ON cases.id = case_id JOIN subjects AS competitors ON competitors.id = competitor_id
WHERE stage = '{MAIN}' AND error = '' AND cases.role = 'case' AND cases.key = ? AND competitors.role = 'competitor'
"""


class Store:
    """The open database of an experiment's folder."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self.database = database
        check_format(folder / FILE, database.execute("PRAGMA user_version").fetchone()[0], FORMAT)
        _check_soundness(database)  # now, rather than after hours of runs
        self.about = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM about")}
        self._ids: dict[tuple[str, str], int] = {}

    def has_results(self) -> bool:
        return self.database.execute("SELECT 1 FROM runs WHERE error = ''").fetchone() is not None

    def admit(self, plan: Plan, command: str, versions: dict[str, str]) -> None:
        """Enter a plan's terms, cases and competitors, once `runner.check_reuse` has let it pass."""
        with self.database:
            known = self.about.get("terms", {})
            if plan.changed_term(known):
                self._clear()  # nothing ever worked, so a mended file or budget may start again
                known = {}
            varied = {each["column"]: each for each in self.about.get("varied", [])}
            varied |= {each.column: asdict(each) for each in plan.varied}
            self.note(
                states=self.about.get("states", {}) | dict(plan.states),
                control=plan.control or self.about.get("control", ""),
                terms=known | plan.all_terms,
                varied=list(varied.values()),
                title=plan.title,
                design=asdict(plan.design),
                notes=plan.notes,
                command=command,
                labels=self.about.get("labels", {}) | dict(plan.labels),
                versions=versions,
                confirmation=[],  # the competitors of that stage, which `select` sets
            )
            for task in plan.tasks:
                self._place(task)

    def note(self, **values: object) -> None:
        """Keep facts about the whole experiment, within the caller's transaction."""
        self.about.update(values)
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self.database.executemany("INSERT OR REPLACE INTO about VALUES (?, ?)", rows)

    def select(self, stage: str, tasks: Sequence[Task]) -> None:
        """Say which competitors a later stage is now about. The runs of earlier choices are kept, but not shown."""
        with self.database:
            self.note(**{stage: list(dict.fromkeys(self._place(task)[1] for task in tasks))})

    def count_finished(self, stage: str, task: Task, runs: int) -> int:
        return self.database.execute(f"SELECT count(*) {_FINISHED}", (stage, *self._place(task), 1, runs)).fetchone()[0]

    def finished(self, stage: str, task: Task, numbers: range) -> set[int]:
        found = self.database.execute(f"SELECT run {_FINISHED}", (stage, *self._place(task), numbers[0], numbers[-1]))
        return {number for (number,) in found}

    def first_run(self, task: Task) -> tuple[PlannedRun, Outcome] | None:
        """A stored run of the task that ended well."""
        query = f"SELECT run, seed, figures, history {_ENDED_WELL} AND competitors.key = ? ORDER BY run"
        for number, seed, figures, history in self.database.execute(query, (task.case.id, task.competitor.id)):
            return PlannedRun(task, number, seed), Outcome(json.loads(figures), unpack_history(history))
        return None

    def competitors_on(self, case: Key) -> list[Key]:
        query = f"SELECT DISTINCT competitors.key, competitors.label {_ENDED_WELL}"
        return [Key(*row) for row in self.database.execute(query, (case.id,))]

    def competitors(self) -> list[Key]:
        rows = self.database.execute("SELECT key, label, facts FROM subjects WHERE role = 'competitor' ORDER BY id")
        return [Key(key, label, json.loads(facts)) for key, label, facts in rows]

    def add(self, stage: str, finished: Sequence[tuple[PlannedRun, Outcome]]) -> None:
        """Save runs: all of them or, after a kill, none."""
        rows = [(stage, *self._place(run.task), run.number, run.seed, *_pack(outcome)) for run, outcome in finished]
        labels = {name: words for _, outcome in finished for name, words in outcome.labels.items()}
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            if not labels.keys() <= self.about["labels"].keys():
                self.note(labels=self.about["labels"] | labels)

    def _place(self, task: Task) -> tuple[int, int]:
        return self._id("case", task.case), self._id("competitor", task.competitor)

    def _id(self, role: str, key: Key) -> int:
        name = role, key.id
        if name not in self._ids:
            row = *name, key.label, _to_json(key.facts), _to_json(key.settings)
            self.database.execute(_ENTER, row)
            found = self.database.execute("SELECT id FROM subjects WHERE role = ? AND key = ?", name)
            self._ids[name] = found.fetchone()[0]
        return self._ids[name]

    def _clear(self) -> None:
        self.about = {}
        for table in ("about", "subjects", "runs"):
            self.database.execute(f"DELETE FROM {table}")


_to_json = json.JSONEncoder(separators=(",", ":"), default=lambda value: value.item()).encode  # NumPy's scalars too


def _pack(outcome: Outcome) -> tuple[str, str, bytes, int]:
    history = b"" if outcome.history is None else outcome.history.astype("<f8", copy=False).tobytes()
    figures = _to_json(outcome.known_figures)  # JSON has no NaN
    return figures, outcome.error, history, zlib.crc32(figures.encode() + history)


def unpack_history(packed: bytes) -> Floats:
    """Rows of the evaluations and the best value so far, from their stored bytes."""
    return np.frombuffer(packed, "<f8").reshape(-1, 2)


def _check_soundness(database: sqlite3.Connection) -> None:
    """Raise if the file is damaged. SQLite checks its own structure only, so each run has a checksum too."""
    runs = database.execute("SELECT CAST(figures || history AS BLOB), checksum FROM runs")
    sound = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    unlabelled = database.execute("SELECT 1 FROM runs WHERE 'terms' NOT IN (SELECT name FROM about)").fetchone()
    if not sound or unlabelled or any(zlib.crc32(stored or b"") != checksum for stored, checksum in runs):
        raise sqlite3.DatabaseError("some of its contents have changed since they were written")


@contextmanager
def writing(folder: Path | None) -> Iterator[Store]:
    """The store of a folder, made if need be, or a temporary one. A second command waits its turn."""
    with _plain_errors(Path(folder or gettempdir(), FILE)), ExitStack() as stack:
        if folder is not None:
            _check_folder(folder)
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder))
            record = Record(folder)
            record.refuse_others(_REPORT_FILES)  # now, rather than after hours of runs
        place = folder / FILE if folder else ""
        database = stack.enter_context(closing(sqlite3.connect(place, timeout=_PATIENCE_SECONDS)))
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript(_SCHEMA)
        yield Store(folder or Path(), database)


def _check_folder(folder: Path) -> None:
    """Refuse a file, and a folder that has a report but not the store from which to write it again."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and results need a folder: choose another")
    at_risk = [name for name in _REPORT_FILES if (folder / name).exists()]
    if at_risk and not ((folder / FILE).is_file() and (folder / FILE).stat().st_size):
        raise InputError(f"{folder} has no {FILE} to go on from, and its {at_risk[0]} would be lost: choose another")


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """A copy of a folder's store as it is now, so that a running experiment is not held up."""
    path = folder / FILE
    if not path.is_file():
        problem = f"has no {FILE}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {problem}: name the folder of a bench, sweep or other experiment")
    with _plain_errors(path), closing(sqlite3.connect("")) as copy:  # a temporary file, which SQLite removes
        with closing(sqlite3.connect(path, timeout=_PATIENCE_SECONDS)) as database:
            database.backup(copy)
        yield Store(folder, copy)


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        cause = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if cause in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise InputError(
                f"cannot write {path}: {error}. Is the disk full? The runs saved so far are kept"
            ) from None
        if cause in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY):
            raise InputError(f"cannot write {path}: {error}. Is the folder read-only, or in use?") from None
        raise InputError(f"{path} is damaged: {error}") from None
