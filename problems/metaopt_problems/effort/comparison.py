"""The comparison of effort models on several tables: a plan for the experiment runner, and what its results say."""

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from metaopt.core import entry_points
from metaopt.core.arrays import Floats
from metaopt.core.seeds import choose_seed
from metaopt.errors import InputError
from metaopt.experiments.plan import Key, Outcome, Plan, Task, digest
from metaopt.experiments.runs import HELD_OUT, OK, Design, Role
from metaopt.reports.words import counted, listed
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models import MODELS, create
from metaopt_problems.effort.models.base import Model
from metaopt_problems.effort.models.naive import BASELINES
from metaopt_problems.effort.tables import Table, find_drivers, load
from metaopt_problems.effort.tables.public import public_name
from metaopt_problems.effort.tables.reading.sources import Source
from metaopt_problems.effort.tables.settings import ReadingOptions
from metaopt_problems.effort.validation.splits import HOLDOUT_OPTIONS, Holdout, Split, Splits

USUAL_MODELS = ("auto", "ridge", "forest")
OWN_ESTIMATE = "own-estimate"  # the team's, which takes part like a model

_PART = "sa_fold_"
_MOST_PARTS = 10  # more folds than this are merged for the tests


class ModelResult(TypedDict):
    """How one model did on one table."""

    data: str
    model: str
    held_out: dict[str, float] | None  # each metric's mean over the repeats, or None if a repeat failed
    error: NotRequired[str]  # why it failed


@dataclass(frozen=True, eq=False)
class Validation(Task):
    """The cross-validation of one model on one table.

    One run is one repeat of the folds, and its metrics are those of all its held-out estimates together.
    """

    model: Model
    X: pd.DataFrame
    y: Floats
    splits: Sequence[Split]
    given: Floats | None = None  # estimates that stand in place of the model's, where they are not NaN

    def seed(self, base: int, stage: str, run: int) -> int:
        return base  # so that `effort.model(spec, seed)` gives the same estimates

    def perform(self, run: int, seed: int) -> Outcome:
        """Validate on one repeat's folds. Each fold's SA is kept too, for the statistical tests."""
        began = time.process_time()
        splits = [split._replace(repeat=0) for split in self.splits if split.repeat == run - 1]
        estimates = self.model.held_out(self.X, self.y, splits, seed)
        if self.given is not None:
            estimates = np.where((self.given > 0) & ~np.isnan(estimates), self.given, estimates)
        scores = metrics.score_repeats(self.y, estimates)
        errors = np.abs(estimates[0] - self.y)
        guessing = metrics.guessing_errors(self.y)
        figures = {"sa": scores["sa"], **{HELD_OUT + name: value for name, value in scores.items()}}
        for part in range(min(len(splits), _MOST_PARTS)):
            tested = np.concatenate([split.test for split in splits[part::_MOST_PARTS]])
            figures[f"{_PART}{part + 1}"] = 1.0 - float(errors[tested].sum() / guessing[tested].sum())
        figures["worst_row"], figures["worst_share"] = metrics.largest_share(errors[None] ** 2)
        return Outcome(figures | {"cpu_seconds": time.process_time() - began})


def compare(
    data: Source | Table | Sequence[Source | Table],
    models: str | Sequence[str] = (),
    *,
    seed: int = 0,
    workers: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """`metaopt compare` from Python: a row for each table and model, with its held-out metrics.

    `data` takes names, paths, DataFrames and loaded tables. `options` are the command's others, such as `folds=5` or
    `effort="Hours"`. Only `out` leaves a folder and a report.
    """
    from metaopt.benchmarking import tabulate

    sources = [data] if isinstance(data, str | os.PathLike | pd.DataFrame | Table) else data
    specs = [models] if isinstance(models, str) else models
    holdout = Holdout(shuffle=seed, **{name: options.pop(name) for name in HOLDOUT_OPTIONS if name in options})
    plan = plan_comparison(load_tables(sources, options), specs, holdout, seed)
    results = held_out_results(tabulate(plan, workers, None, out, progress).rows)
    figures = pd.DataFrame([each["held_out"] or {} for each in results], columns=list(metrics.LABELS))
    return figures.set_axis(pd.MultiIndex.from_frame(pd.DataFrame(results)[["data", "model"]]))


def load_tables(sources: Sequence[Source | Table], reading: ReadingOptions) -> dict[str, Table]:
    """Load the tables, each under its public name, its path, or its place in the list.

    Where the user's own tables are among them, `reading` is about those, and the public ones ignore it.
    """
    named: dict[str, tuple[str, Source | Table]] = {}
    for place, source in enumerate(sources, 1):
        name = f"table {place}"
        if isinstance(source, str | os.PathLike):
            name = public_name(source) or os.fspath(source)
        named[_key(name)] = name, source
    mixed = not all(map(public_name, named))

    def read(name: str, source: Source | Table) -> Table:
        if isinstance(source, Table):
            return source
        return load(source) if mixed and public_name(name) else load(source, **reading)

    return {name: read(name, source) for name, source in named.values()}


def plan_comparison(tables: Mapping[str, Table], specs: Sequence[str], holdout: Holdout, seed: int) -> Plan:
    """The plan that validates the models and the naive baselines on each table. The spec `all` means every model."""
    if not tables:
        raise InputError("name at least one table to compare the models on")
    models = _models(specs or _usual_models(tables))
    planned = {name: _split(name, table, holdout) for name, table in tables.items()}
    splits = {name: each.splits for name, each in planned.items()}
    way = min((each.words for each in planned.values()), key=len)
    cases = {name: Key(_key(name), name, {"maximize": True}) for name in tables}
    tasks = []
    for name, table in tables.items():
        y = table.y.to_numpy(float)
        for spec, model in models.items():
            tasks.append(Validation(cases[name], Key(spec, spec), model, table.X, y, splits[name]))
    for name, table in tables.items():
        if table.own_estimate is not None:
            y = table.y.to_numpy(float)
            given = table.own_estimate.to_numpy(float)
            key = Key(OWN_ESTIMATE, OWN_ESTIMATE)
            tasks.append(Validation(cases[name], key, create("power-law"), table.X, y, splits[name], given))
    scheme = holdout.settings | {"validate": holdout.validate or "folds", "repeats": None}
    terms = {"way of validating": " ".join(f"{key}={value}" for key, value in scheme.items() if value is not None)}
    terms |= {f"content of {cases[name].id}": _content(table) for name, table in tables.items()}
    return Plan(
        name="compare",
        title="Comparison of effort models",
        tasks=tasks,
        runs=min(each[-1].repeat for each in splits.values()) + 1,
        seed=choose_seed(seed),
        terms=terms,
        design=_design(holdout, splits.values()),
        labels=metrics.SHORT_LABELS,
        notes=[
            f"Held out: {way}. Every model met the same splits.",
            *_own_estimate_notes(tables),
            *_twin_notes(tables),
        ],
    )


def _split(name: str, table: Table, holdout: Holdout) -> Splits:
    try:
        splits = holdout.plan(table)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if table.y.nunique() == 1:
        raise InputError(f"{name}: every project has the same {table.effort}, so no model can beat guessing")
    return splits


def _design(holdout: Holdout, splits: Iterable[Sequence[Split]]) -> Design:
    """What the statistical tests need to know of the runs."""
    folds = [sum(split.repeat == 0 for split in of_table) for of_table in splits]
    parts = min(_MOST_PARTS, *folds)
    overlap = math.inf if holdout.validate == "time" else 1 / (parts - 1)  # later periods are no resamples
    directions = {name: "higher" if name in metrics.HIGHER_IS_BETTER else "lower" for name in metrics.LABELS}
    del directions["bias"]  # best at 1
    return Design(
        competitor=Role("model", "model"),
        case=Role("data", "table"),
        run=Role("repeat", "repeat"),
        score=Role("sa", "SA"),
        paired=True,
        overlap=overlap,
        directions=directions,
        parts=_PART,
    )


def held_out_results(rows: pd.DataFrame) -> list[ModelResult]:
    """The result of each model on each table, from the runner's rows. Within a table the best comes first."""
    results = []
    for data, of_table in rows.groupby("data", sort=False):
        found = [_result(data, model, runs) for model, runs in of_table.groupby("model", sort=False)]
        results += sorted(found, key=lambda each: each["held_out"]["mae"] if each["held_out"] else math.inf)
    return results


def _result(data: str, model: str, runs: pd.DataFrame) -> ModelResult:
    failed = runs[runs["status"] != OK]
    if len(failed):
        return ModelResult(data=data, model=model, held_out=None, error=failed["error"].iloc[0])
    means = runs.reindex(columns=[HELD_OUT + name for name in metrics.LABELS]).astype(float).mean(skipna=False)
    return ModelResult(data=data, model=model, held_out=dict(zip(metrics.LABELS, means, strict=True)))


def on_own_estimates(results: Sequence[ModelResult]) -> list[str]:
    """For each table with the team's own estimate, a sentence on whether the best model beat it."""
    sentences = []
    for data in dict.fromkeys(each["data"] for each in results):
        scores = {each["model"]: each["held_out"] for each in results if each["data"] == data and each["held_out"]}
        theirs = scores.pop(OWN_ESTIMATE, None)
        if not theirs or not scores:
            continue
        best, ours = next(iter(scores.items()))
        if metrics.beats(ours["mae"], theirs["mae"]):
            outcome = f"{best} beats the team's own estimate"
        elif ours["mae"] < theirs["mae"]:
            outcome = "no model beats the team's own estimate clearly"
        else:
            outcome = "no model beats the team's own estimate"
        sentences.append(f"On {data}, {outcome}: its SA is {theirs['sa']:.3f}, and that of {best} {ours['sa']:.3f}.")
    return sentences


def on_deciding_projects(rows: pd.DataFrame, tables: Mapping[str, Table]) -> list[str]:
    """Where one project is most of a model's squared error in every repeat, a sentence that names it."""
    runs = rows[rows["status"] == OK].reindex(columns=["data", "model", "worst_row", "worst_share"])
    by_model = runs.groupby(["data", "model"], sort=False)
    worst = by_model.agg(row=("worst_row", "first"), rows=("worst_row", "nunique"), share=("worst_share", "mean"))
    worst = worst[(worst["rows"] == 1) & (worst["share"] > metrics.DECIDING_SHARE)].reset_index()
    sentences = []
    for (data, row), decided in worst.groupby(["data", "row"], sort=False):
        if data in tables:
            shares = listed(f"{each.share:.0%} for {each.model}" for each in decided.itertuples())
            sentences.append(
                f"On {data}, project {tables[data].labels[int(row)]} alone decides RMSE and R2: "
                f"its share of the squared error is {shares}."
            )
    return sentences


def _own_estimate_notes(tables: Mapping[str, Table]) -> list[str]:
    notes = []
    for name, table in tables.items():
        own = table.own_estimate
        if own is not None:
            blank = int((~(own > 0)).sum())
            gaps = f", and a power law for the {counted(blank, 'project')} without one" if blank else ""
            notes.append(f"On {name}, {OWN_ESTIMATE} is the column {own.name}{gaps}.")
    return notes


def _usual_models(tables: Mapping[str, Table]) -> list[str]:
    families = {find_drivers(table.X).family for table in tables.values()}
    if None in families:
        return list(USUAL_MODELS)
    return [*USUAL_MODELS, "cocomo81" if families == {"cocomo81"} else "cocomo2"]


def _models(specs: Sequence[str]) -> dict[str, Model]:
    """The models that some specs name, and the baselines, each once."""
    named: list[str] = []
    for spec in specs:
        named += entry_points.registered(MODELS) if spec.lower() == "all" else [spec]
    return {model.spec: model for model in map(create, [*named, *BASELINES])}


def _key(source: str) -> str:
    """A table's public name or real path, by which two spellings of it compare equal."""
    return public_name(source) or os.path.realpath(os.path.expanduser(source))


def _content(table: Table) -> str:
    """A digest of all that was read from a table, and of how it was understood."""
    cells = pd.util.hash_pandas_object(table.frame, index=False).to_numpy().tobytes()
    return digest(cells + repr((table.effort, table.inputs, table.X.attrs)).encode())


def _twin_notes(tables: Mapping[str, Table]) -> list[str]:
    return [
        f"{one} and {other} hold the same efforts, so tests across tables count those projects twice."
        for one, other in combinations(tables, 2)
        if np.array_equal(np.sort(tables[one].y), np.sort(tables[other].y))
    ]
