"""What a replication is given, and what it finds.

A `Study` has the user's choices, the tables and a way to spread the work. A `Replication` has tables with the same
three columns, figures, and the reasons why the columns differ.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from pandas import DataFrame

from metaopt.core.arrays import Floats
from metaopt.core.views.charts import save_plot
from metaopt.errors import InputError, unknown
from metaopt.evaluation.pools.processes import Processes
from metaopt.files.csv_file import write_csv
from metaopt.files.storage import to_json, write_text
from metaopt_problems.effort.models import create
from metaopt_problems.effort.models.base import one_thread
from metaopt_problems.effort.tables import Table, load
from metaopt_problems.effort.validation.splits import Split

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Answer = TypeVar("Answer")
Name = TypeVar("Name")

FORMAT = 1
COLUMNS = {"printed": "printed", "as_described": "as described", "leak_free": "leak-free"}
OURS = ("our_defaults",)  # the usual `Exhibit.more`

Draw = Callable[["Axes"], None]  # draws a figure

_MOST_LABELLED = 9  # bars of a panel that have room for their figures
_LETTERS_UNDER_BARS = 70  # that fit across a figure


class ModelJob(NamedTuple):
    """A model to validate, and the projects and splits to validate it on."""

    spec: str
    X: DataFrame
    y: Floats
    splits: Sequence[Split]


@dataclass(frozen=True)
class Study:
    """How to run a replication."""

    data: Sequence[str] = ()  # some of the paper's tables, or the user's file; empty for all of the paper's
    seed: int = 0
    repeats: int | None = None  # of each cross-validation or run; None leaves it to the paper's module
    workers: int = 1
    show: Callable[..., None] = lambda done, note="", total=None: None  # as `output.progress` yields it
    reading: Mapping[str, str | None] = field(default_factory=dict)  # of the user's file: its sheet or decimal mark
    notes: list[str] = field(default_factory=list)  # caveats, shown with the results

    def tables(self, names: Sequence[str]) -> dict[str, Table]:
        """Load those of a paper's tables that were asked for, or all of them.

        A table that cannot be had is left out with a note, unless it was asked for by name.
        """
        asked = [name.strip().lower() for name in self.data]
        if strays := set(asked) - set(names):
            raise unknown("table of this paper", min(strays), names)
        tables = {}
        missed = []
        for name in names:
            if asked and name not in asked:
                continue
            try:
                tables[name] = load(name)
            except InputError as error:
                if asked:
                    raise
                missed.append(str(error))
        if not tables:
            raise InputError(missed[0])
        self.notes.extend(f"A table is left out: {cause}." for cause in missed)
        return tables

    def held_out(self, jobs: Mapping[Name, ModelJob]) -> dict[Name, Floats]:
        """The estimates of `Model.held_out` for each job, by its name."""
        return self.map(_held_out, {name: (job, self.seed) for name, job in jobs.items()})

    def map(self, function: Callable[..., Answer], jobs: Mapping[Name, tuple[object, ...]]) -> dict[Name, Answer]:
        """`function(*job)` for each job, by its name, with progress. Put long jobs first; all must be picklable."""
        answers = {}
        self.show(0, total=len(jobs))
        for name, answer in self._as_completed(function, jobs):
            answers[name] = answer
            self.show(len(answers), total=len(jobs))
        return {name: answers[name] for name in jobs}

    def _as_completed(
        self, function: Callable[..., Answer], jobs: Mapping[Name, tuple[object, ...]]
    ) -> Iterator[tuple[Name, Answer]]:
        """Yield each job's name and answer as it ends. No more jobs are under way than there are workers."""
        if self.workers == 1 or len(jobs) == 1:
            with one_thread():  # as in a worker: the number of threads can change BLAS's rounding
                for name, job in jobs.items():
                    yield name, function(*job)
            return
        waiting = iter(jobs.items())
        under_way: dict[Future[Answer], Name] = {}
        with closing(Processes(function, self.workers)) as pool:
            while True:
                for name, job in islice(waiting, self.workers - len(under_way)):
                    under_way[pool.submit(*job)] = name
                if not under_way:
                    return
                for future in wait(under_way, return_when=FIRST_COMPLETED).done:
                    yield under_way.pop(future), future.result()


def _held_out(job: ModelJob, seed: int) -> Floats:
    return create(job.spec).held_out(job.X, job.y, job.splits, seed)


class Row(NamedTuple):
    """One figure as printed, as described and leak-free. NaN stands where there is none."""

    keys: tuple[str, ...]  # what the figure is, such as ("china", "MMRE")
    printed: float
    as_described: float
    leak_free: float
    more: tuple[float, ...] = ()

    @property
    def figures(self) -> tuple[float, ...]:
        return self.printed, self.as_described, self.leak_free, *self.more

    def under(self, *keys: str) -> Row:
        """The same figures under other keys."""
        return self._replace(keys=keys)


@dataclass(frozen=True)
class Exhibit:
    """One of the paper's tables."""

    name: str  # of its file, such as "table-4"
    title: str
    keys: tuple[str, ...]  # the headings of `Row.keys`, such as ("data", "metric")
    rows: Sequence[Row]
    more: tuple[str, ...] = ()  # the headings of `Row.more`: further readings of the paper, in snake case
    brief: bool = True  # printed in the terminal too; a long table is only written

    @property
    def headings(self) -> list[str]:
        return [*self.keys, *COLUMNS, *self.more]

    @property
    def cells(self) -> list[list[str | float]]:
        return [[*row.keys, *row.figures] for row in self.rows]


class Claim(NamedTuple):
    """One of the paper's claims, judged by this run's leak-free figures."""

    claim: str
    held: bool
    evidence: str


@dataclass(frozen=True)
class Replication:
    """All that the replication of one paper found."""

    citation: str
    why: str  # one neutral sentence on why the columns differ
    exhibits: Sequence[Exhibit]
    figures: Mapping[str, Draw] = field(default_factory=dict)  # NAME.png
    notes: Sequence[str] = ()  # what each column means here, and what had to be assumed
    claims: Sequence[Claim] = ()

    def document(self) -> dict[str, object]:
        """All but the figures, for JSON."""
        tables = {}
        for exhibit in self.exhibits:
            rows = [dict(zip(exhibit.headings, row, strict=True)) for row in exhibit.cells]
            tables[exhibit.name] = {"title": exhibit.title, "rows": rows}
        claims = [each._asdict() for each in self.claims]
        return {
            "citation": self.citation,
            "claims": claims,
            "why": self.why,
            "notes": list(self.notes),
            "tables": tables,
        }

    def write(self, folder: Path, record: Mapping[str, object], plots: bool = True) -> None:
        """Write replication.json, which starts with `record`, a CSV file for each table and a PNG for each figure."""
        write_text(folder / "replication.json", to_json({"format": FORMAT, **record, **self.document()}))
        for each in self.exhibits:
            columns = zip(*each.cells, strict=True)
            write_csv(folder / f"{each.name}.csv", dict(zip(each.headings, columns, strict=False)))
        if plots:
            for name, draw in self.figures.items():
                save_plot(folder / f"{name}.png", draw)


def bars(rows: Sequence[Row], title: str, measure: str, more: Sequence[str] = (), printed_as: str = "") -> Draw:
    """A figure with the three columns, and those that `more` names, side by side for each row.

    If the printed figures are on another scale than ours, `printed_as` names it, and they get a panel of their own.
    """
    labels = [*COLUMNS.values(), *(name.replace("_", " ") for name in more)]
    columns = list(enumerate(labels))

    def draw(axes: Axes) -> None:
        figure = axes.figure
        if printed_as:
            axes.remove()
            theirs, ours = figure.subplots(1, 2)
            _draw_bars(theirs, rows, columns[:1], printed_as, room=_LETTERS_UNDER_BARS // 2)
            _draw_bars(ours, rows, columns[1:], measure, room=_LETTERS_UNDER_BARS // 2)
        else:
            _draw_bars(axes, rows, columns, measure, room=_LETTERS_UNDER_BARS)
        figure.suptitle(title)
        figure.legend(loc="outside lower center", ncols=4)

    return draw


def _draw_bars(axes: Axes, rows: Sequence[Row], columns: list[tuple[int, str]], measure: str, room: int) -> None:
    """Draw some columns, given by place and label. Names of more letters in all than `room` are slanted."""
    rows = [row for row in rows if not all(math.isnan(row.figures[column]) for column, _ in columns)]
    places = np.arange(len(rows))
    width = 0.8 / len(columns)
    for place, (column, label) in enumerate(columns):
        heights = [row.figures[column] for row in rows]
        if not all(map(math.isnan, heights)):
            centres = places - 0.4 + width * (place + 0.5)
            drawn = axes.bar(centres, heights, 0.92 * width, label=label, color=f"C{column}")
            if len(rows) * len(columns) <= _MOST_LABELLED:
                axes.bar_label(drawn, fmt="{:.3g}", fontsize=8)
    names = [" ".join(row.keys) for row in rows]
    if len(rows) * max(map(len, names), default=0) > room:
        axes.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(places, names)
    axes.set_ylabel(measure)
    axes.grid(False, axis="x")
