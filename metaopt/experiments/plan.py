"""What the runner is given: tasks, each one competitor on one case, and how often to run them."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from metaopt.core.seeds import derive_seed
from metaopt.errors import InputError, was_interrupted
from metaopt.experiments.runs import Design, Varied
from metaopt.files.storage import our_version

if TYPE_CHECKING:
    from metaopt.core.arrays import Floats

MAX_TASKS = 1_000_000
MAX_RUNS = 10_000_000

MAIN = "main"
CONFIRMATION = "confirmation"

_MOST_ERROR_LETTERS = 1000


@dataclass(frozen=True)
class Key:
    """A case or a competitor. Spellings of one thing share an `id`, and a folder keeps the first `label` it met."""

    id: str
    label: str
    facts: Mapping[str, object] = field(default_factory=dict)  # columns that all its rows share, such as `maximize`
    settings: Mapping[str, object] = field(default_factory=dict)  # its parameters, by their columns in a sweep
    codes: tuple[str, ...] = ()  # name the user's own code behind it, whose stored runs are checked before reuse


@dataclass(frozen=True)
class Outcome:
    """One run's row. A run with an `error` has failed; if it has no figures either, resuming tries it again."""

    figures: Mapping[str, Any] = field(default_factory=dict)  # column -> number, truth value, text or a front's rows
    history: Floats | None = None  # rows of (evaluations, best so far)
    error: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)  # plain words for held-out metrics

    def repeats(self, other: Outcome) -> bool:
        """Whether two runs went the same way, as far as both went if a time limit ended either."""
        if self.figures.get("timed_out") or other.figures.get("timed_out"):
            end = 0.99 * min(each.figures.get("evals", 0) for each in (self, other))  # a history's end is thinned
            return self._steps(end) == other._steps(end)
        return self._results() == other._results() and self.error == other.error and self._steps() == other._steps()

    @property
    def known_figures(self) -> dict[str, object]:
        """The figures that are not NaN."""
        return {name: value for name, value in self.figures.items() if value == value}

    def _results(self) -> dict[str, object]:
        return {name: value for name, value in self.known_figures.items() if name != "cpu_seconds"}

    def _steps(self, end: float = math.inf) -> list[list[float]]:
        return [] if self.history is None else self.history[self.history[:, 0] < end].tolist()


@dataclass(frozen=True, eq=False)
class Task:
    """A competitor on a case. Subclasses add all that a run needs: they are pickled to workers that share no disk."""

    case: Key
    competitor: Key

    def seed(self, base: int, stage: str, run: int) -> int:
        return derive_seed(base, stage, self.case.id, self.competitor.id, run)

    def likely_seconds(self) -> float:
        """About how long one run takes. Code that may crash returns infinity, since a short job starts no worker."""
        return math.inf

    def users_objects(self) -> list[object]:
        """The user's own code in the task. Each worker gets it once, with the present state of its modules."""
        return []

    def against(self, competitor: Key) -> Task | None:
        """The same case with a competitor of an earlier command, if that can be made again from its key."""
        return None

    def perform(self, run: int, seed: int) -> Outcome:
        """Make the run of this number, counted from 1. An exception is recorded as its failure."""
        raise NotImplementedError


class PlannedRun(NamedTuple):
    """One of a task's runs, numbered from 1, with its seed."""

    task: Task
    number: int
    seed: int

    def attempt(self) -> Outcome:
        try:
            return self.task.perform(self.number, self.seed)
        except (Exception, SystemExit) as error:
            if was_interrupted(error):
                raise KeyboardInterrupt from error
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            cause = " ".join(f"{kind}{error}".split()).removesuffix(":") or "failed"
            return Outcome(error=cause[:_MOST_ERROR_LETTERS].encode(errors="replace").decode())


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """An experiment: its tasks, how often each is run, and what the report is to say of it.

    `terms` holds all that decides the rows besides the tasks, such as budgets, folds and hashes of files. A folder
    refuses a plan that has another value for one of them, with a message that reads "another <the term's name>".
    """

    name: str  # starts the name of the default folder
    tasks: Sequence[Task]
    runs: int
    seed: int
    terms: Mapping[str, object] = field(default_factory=dict)
    states: Mapping[str, str] = field(default_factory=dict)  # of each of `Key.codes`: its fingerprint, with its data
    timeout: float | None = None  # seconds after which a run is taken to hang, and its worker is ended
    # For each varied parameter's column, pairs of tasks that differ in it alone. They show whether it has an effect.
    probes: Mapping[str, Callable[[], Iterable[tuple[Task, Task]]]] = field(default_factory=dict)
    stage: str = MAIN
    sequel: Callable[[Sequence[str]], Plan | None] | None = None  # a further stage, from the competitors by rank
    title: str = "Benchmark"  # from here on, as in `Results`
    control: str = ""
    design: Design = field(default_factory=Design)
    varied: Sequence[Varied] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_size(len(self.tasks), self.runs)

    @property
    def all_terms(self) -> dict[str, object]:
        """The terms with the kind of experiment, the version and the seed, as they come back from JSON."""
        shared = {"kind of experiment": self.design.competitor.noun + "s", "version of metaopt": our_version()}
        return json.loads(json.dumps({**shared, "seed": self.seed, **self.terms}, default=str))

    def changed_term(self, stored: Mapping[str, object]) -> str | None:
        """The first of the plan's terms that has another value among those that a folder has stored."""
        return next((term for term, value in self.all_terms.items() if stored.get(term, value) != value), None)

    @property
    def default_folder(self) -> Path:
        """A folder that is named after all but the number of runs, so that the same command finds it again."""
        identity = sorted((task.case.id, task.competitor.id) for task in self.tasks), self.all_terms
        return Path("runs", f"{self.name}-{digest(json.dumps(identity, sort_keys=True).encode())[:10]}")


def check_size(tasks: int, runs: int = 1) -> None:
    """Refuse a plan past the limits. Call it before making the tasks."""
    if tasks > MAX_TASKS:
        raise InputError(f"the plan has {tasks:,} combinations of settings, past the limit of {MAX_TASKS:,}")
    if tasks * runs > MAX_RUNS:
        raise InputError(f"the plan has {tasks * runs:,} runs, past the limit of {MAX_RUNS:,}")


def digest(contents: bytes) -> str:
    """A short hash, for a plan's terms and the name of its folder."""
    return hashlib.sha256(contents).hexdigest()[:16]
