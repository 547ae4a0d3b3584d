"""An experiment's outcome as a table: a row for each run, and what its columns mean."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

    from metaopt.core.arrays import Floats

OK = "ok"  # the status of a run that ended well; any other status counts as a failure
FAILED = "failed"
VARIANT = "variant"  # the column of the names that the user gave to competitors
HELD_OUT = "held_out_"  # starts the name of each column of held-out metrics


@dataclass(frozen=True)
class Role:
    """A column of the rows, and the singular noun that the report uses for it."""

    name: str
    noun: str


@dataclass(frozen=True)
class Design:
    """Who competes on what. The defaults describe optimisers on problems."""

    competitor: Role = Role("algo", "algorithm")
    case: Role = Role("problem", "problem")
    run: Role = Role("run", "run")
    score: Role = Role("best_value", "best value")
    paired: bool = False  # runs of one case with the same `run` value faced the same data, such as one split
    # Test rows / training rows of a paired run, where runs resample one table: 1 / (folds - 1). It is infinite if each
    # run scores the whole table, and then no test is made within a case.
    overlap: float = 0.0
    directions: Mapping[str, str] = field(default_factory=dict)  # of held-out metrics: {"mae": "lower", "r2": "higher"}
    # Starts the names of the columns with a run's score on each of its folds, which tests within a case then use.
    # `overlap` is that of one fold, and competitors are ranked and shown by their means, not their medians.
    parts: str = ""


FRONTS = Design(score=Role("hypervolume", "hypervolume"))  # of problems with several objectives


@dataclass(frozen=True)
class Objectives:
    """The objectives of a problem that has several."""

    senses: Mapping[str, str]  # "min" or "max", by name
    reference: Sequence[float] | None = None  # from which hypervolumes are measured
    derived: bool = False  # the problem states no reference point, so it was taken from the runs

    @property
    def signs(self) -> list[float]:
        return [-1.0 if sense == "max" else 1.0 for sense in self.senses.values()]

    @property
    def labels(self) -> list[str]:
        """Each objective's name with its direction, as in `cost (min)`."""
        return [f"{name} ({sense})" for name, sense in self.senses.items()]


@dataclass(frozen=True)
class Varied:
    """A parameter that a sweep varied."""

    column: str  # holds its value in each row, and is empty where the parameter does not apply
    of_case: bool = False  # it belongs to the problem, not to the algorithm


@dataclass(frozen=True, eq=False)
class RunTable:
    """An experiment's outcome.

    `rows` has one row for each run, in the order wanted in tables, and is written as `results.csv`. It needs the four
    columns that `design` names; competitor and case are full specs, such as `pso:pop=20`. These are used if present:

    - `status`: "ok", or another word for a failure, with its cause in `error`. Failed runs rank last.
    - `feasible`: false where the best point breaks a constraint. Such runs rank with the failed ones.
    - `maximize`: true where a higher score is better. Scores stay in the user's sign.
    - `optimum`: the case's best possible score, NaN where unknown.
    - `timed_out`: true where a time limit ended the run before its budget did.
    - `front`: with several objectives, an array with their values at each point of the run's Pareto front.
    - `variant`: the user's name for the competitor, by which the report calls it.
    - `source`: the file that another library's run came from.
    - `evals`, `dim`, `cpu_seconds`, `held_out_<metric>`, and a column for each of `varied`.

    `histories()` yields, for each row in turn, an `(n, 2)` array of (evaluations, best feasible value so far), empty
    for a failed run. It is read as a stream, so that 100,000 runs need little memory.
    """

    rows: DataFrame
    _: KW_ONLY
    design: Design = field(default_factory=Design)
    histories: Callable[[], Iterable[Floats]] | None = None
    varied: Sequence[Varied] = ()
    objectives: Mapping[str, Objectives] = field(default_factory=dict)  # of each case that has several
    inert: Sequence[str] = ()  # the columns of varied parameters that were found to change nothing
    labels: Mapping[str, str] = field(default_factory=dict)  # plain words for held-out metrics: {"mae": "MAE"}
    notes: Sequence[str] = ()  # caveats that the reader must see, shown under the conclusion
    # For cases with scores that were saved rounded: to how many significant digits, and at most how many decimals.
    rounding: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def variants(self) -> dict[str, str]:
        """The user's name for each competitor that has one."""
        if VARIANT not in self.rows:
            return {}
        named = self.rows.dropna(subset=VARIANT).drop_duplicates(self.design.competitor.name)
        return dict(zip(named[self.design.competitor.name], named[VARIANT].astype(str), strict=True))

    @property
    def is_sweep(self) -> bool:
        """Whether the competitors are settings that a sweep chose."""
        return any(not each.of_case for each in self.varied)
