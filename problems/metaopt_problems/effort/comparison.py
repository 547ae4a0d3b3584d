"""Effort models x tables on the same splits, as a plan for the experiment runner."""

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core import entry_points
from metaopt.core.arrays import Floats
from metaopt.core.seeds import choose_seed
from metaopt.errors import InputError
from metaopt.experiments.plan import Key, Outcome, Plan, Task, digest
from metaopt.experiments.runs import HELD_OUT, OK, Design, Role
from metaopt.reports.words import counted
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models import MODELS, create
from metaopt_problems.effort.models.base import Model
from metaopt_problems.effort.models.naive import BASELINES
from metaopt_problems.effort.tables import Table, find_drivers, load
from metaopt_problems.effort.tables.public import public_name
from metaopt_problems.effort.tables.reading.sources import Source
from metaopt_problems.effort.validation.holdout import HOLDOUT_OPTIONS, Holdout, Splits
from metaopt_problems.effort.validation.splits import Split

USUAL_MODELS = ("auto", "ridge", "forest")
OWN_ESTIMATE = "own-estimate"  # the team's, which takes part like a model

_PART = "sa_fold_"
_MOST_PARTS = 10  # more folds than this are merged for the tests


@dataclass(frozen=True, eq=False)
class Validation(Task):
    """One run is one repeat of the folds, and its metrics are those of all its held-out estimates together."""

    model: Model
    X: pd.DataFrame
    y: Floats
    splits: Sequence[Split]
    given: Floats | None = None  # estimates that stand in place of the model's, where they are not NaN

    def seed(self, base: int, stage: str, run: int) -> int:
        return base  # so that `effort.model(spec, seed)` gives the same estimates

    def perform(self, run: int, seed: int) -> Outcome:
        began = time.process_time()
        splits = [split._replace(repeat=0) for split in self.splits if split.repeat == run - 1]
        estimates = self.model.held_out(self.X, self.y, splits, seed)
        if self.given is not None:
            estimates = np.where((self.given > 0) & ~np.isnan(estimates), self.given, estimates)
        scores = metrics.score_repeats(self.y, estimates)
        errors, guessing = np.abs(estimates[0] - self.y), metrics.guessing_errors(self.y)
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


def load_tables(sources: Sequence[Source | Table], reading: Mapping[str, Any]) -> dict[str, Table]:
    """By public name, path, or place in the list. Beside the user's own, a public table ignores `reading`."""
    named: dict[str, tuple[str, Source | Table]] = {}
    for place, source in enumerate(sources, 1):
        name = (public_name(source) or os.fspath(source)) if isinstance(source, str | os.PathLike) else f"table {place}"
        named[_key(name)] = name, source
    mixed = not all(map(public_name, named))

    def read(name: str, source: Source | Table) -> Table:
        if isinstance(source, Table):
            return source
        return load(source) if mixed and public_name(name) else load(source, **reading)

    return {name: read(name, source) for name, source in named.values()}


def plan_comparison(tables: Mapping[str, Table], specs: Sequence[str], holdout: Holdout, seed: int) -> Plan:
    """The models and the naive baselines on each table. The spec `all` stands for every registered model."""
    if not tables:
        raise InputError("name at least one table to compare the models on")
    models = _models(specs or _usual_models(tables))
    planned = {name: _split(name, table, holdout) for name, table in tables.items()}
    splits = {name: each.splits for name, each in planned.items()}
    way = min((each.words for each in planned.values()), key=len)
    cases = {name: Key(_key(name), name, {"maximize": True}) for name in tables}
    tasks = [
        Validation(cases[name], Key(spec, spec), model, table.X, table.y.to_numpy(float), splits[name])
        for name, table in tables.items()
        for spec, model in models.items()
    ]
    own, fallback = Key(OWN_ESTIMATE, OWN_ESTIMATE), create("power-law")
    tasks += [
        Validation(cases[name], own, fallback, table.X, table.y.to_numpy(float), splits[name], estimate.to_numpy(float))
        for name, table in tables.items()
        if (estimate := table.own_estimate) is not None
    ]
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
        notes=[f"Held out: {way}. Every model met the same splits.", *_own_estimates(tables), *_twins(tables)],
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
    parts = min(_MOST_PARTS, *(sum(split.repeat == 0 for split in each) for each in splits))
    overlap = math.inf if holdout.validate == "time" else 1 / (parts - 1)  # later periods are no resamples
    directions = {name: "higher" if name in metrics.HIGHER_IS_BETTER else "lower" for name in metrics.LABELS}
    del directions["bias"]  # best at 1
    columns = Role("model", "model"), Role("data", "table"), Role("repeat", "repeat"), Role("sa", "SA")
    return Design(*columns, paired=True, overlap=overlap, directions=directions, parts=_PART)


def held_out_results(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """For each table and model, best first: each metric's mean over the repeats, or why a repeat failed."""
    results = []
    for data, of_table in rows.groupby("data", sort=False):
        found = []
        for model, runs in of_table.groupby("model", sort=False):
            failed = runs[runs["status"] != OK]
            means = runs.reindex(columns=[HELD_OUT + name for name in metrics.LABELS]).astype(float).mean(skipna=False)
            held_out = None if len(failed) else dict(zip(metrics.LABELS, means, strict=True))
            cause = {"error": failed["error"].iloc[0]} if len(failed) else {}
            found.append({"data": data, "model": model, "held_out": held_out, **cause})
        results += sorted(found, key=lambda each: each["held_out"]["mae"] if each["held_out"] else math.inf)
    return results


def _own_estimates(tables: Mapping[str, Table]) -> list[str]:
    notes = []
    for name, table in tables.items():
        if (own := table.own_estimate) is not None:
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
    named = [each for spec in specs for each in (entry_points.registered(MODELS) if spec.lower() == "all" else [spec])]
    return {model.spec: model for model in map(create, [*named, *BASELINES])}


def _key(source: str) -> str:
    return public_name(source) or os.path.realpath(os.path.expanduser(source))


def _content(table: Table) -> str:
    """Of all that was read, and of how it was understood."""
    cells = pd.util.hash_pandas_object(table.frame, index=False).to_numpy().tobytes()
    return digest(cells + repr((table.effort, table.inputs, table.X.attrs)).encode())


def _twins(tables: Mapping[str, Table]) -> list[str]:
    return [
        f"{one} and {other} hold the same efforts, so tests across tables count those projects twice."
        for one, other in combinations(tables, 2)
        if np.array_equal(np.sort(tables[one].y), np.sort(tables[other].y))
    ]
