"""Loads the runs of a store as a `RunTable`."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.experiments.plan import MAIN
from metaopt.experiments.runs import FAILED, FRONTS, OK, VARIANT, Design, Objectives, Role, RunTable, Varied
from metaopt.experiments.store import Store, unpack_history

_CHUNK = 1000  # rows held as Python objects at a time


def load_runs(store: Store, stage: str) -> RunTable | None:
    """The runs of one stage, if it has any. Their `histories` can be read while the store is open."""
    about = store.about
    chosen = ""
    if stage != MAIN:
        chosen = f"AND competitor_id IN ({','.join(str(int(each)) for each in about[stage])})"
    source = f"FROM runs WHERE stage = '{stage}' {chosen} ORDER BY case_id, competitor_id, run"
    runs = _runs(store, source)
    if runs is None:
        return None
    roles = {role: Role(**about["design"][role]) for role in ("competitor", "case", "run", "score")}
    design = Design(**about["design"] | roles)
    varied = [Varied(each["column"], each["of_case"]) for each in about["varied"]]
    return RunTable(
        _rows(store, runs, design, varied),
        design=design,
        histories=partial(_histories, store, source) if _has_histories(store) else None,
        varied=varied,
        objectives=_objectives(store),
        inert=about.get("inert", ()),
        labels=about["labels"],
        notes=about["notes"],
    )


def _runs(store: Store, source: str) -> pd.DataFrame | None:
    names = ["case_id", "competitor_id", "run", "seed", "error"]
    cursor = store.database.execute(f"SELECT {', '.join(names)}, figures {source}")
    chunks = []
    while rows := cursor.fetchmany(_CHUNK):
        figures = pd.DataFrame(json.loads("[" + ",".join(row[-1] for row in rows) + "]"))
        if "front" in figures:
            figures["front"] = figures["front"].map(np.array, na_action="ignore")
        chunks.append(pd.concat([pd.DataFrame([row[:-1] for row in rows], columns=names), figures], axis=1))
    return pd.concat(chunks, ignore_index=True) if chunks else None


def _rows(store: Store, runs: pd.DataFrame, design: Design, varied: Sequence[Varied]) -> pd.DataFrame:
    """Runs with the labels, facts and varied parameters of their case and competitor, the main columns first."""
    runs = runs.rename(columns={"run": design.run.name})
    for role, column in ("case", design.case), ("competitor", design.competitor):
        wanted = [each.column for each in varied if each.of_case == (role == "case")]
        ids = runs.pop(f"{role}_id")
        keys = _keys(store, role, set(ids.unique().tolist()), column.name, wanted)
        runs = pd.concat([runs, keys.loc[ids].set_axis(runs.index)], axis=1)
    runs["status"] = np.where(runs["error"] == "", OK, FAILED)
    first = [design.case.name, design.competitor.name, design.run.name, "seed"]
    if VARIANT in runs:
        first.insert(2, VARIANT)
    if "evals" in runs or design in (Design(), FRONTS):
        first.append("evals")
    first += [design.score.name, "status", *(each.column for each in varied)]
    rows = runs.reindex(columns=[*first, *(name for name in runs if name not in (*first, "error")), "error"])
    if "evals" in rows and rows["evals"].hasnans:  # a run that raised has spent none that count
        rows["evals"] = rows["evals"].fillna(0).astype(int)
    return rows.reset_index(drop=True)


def _keys(store: Store, role: str, ids: set[int], name: str, varied: list[str]) -> pd.DataFrame:
    def describe(label: str, facts: str, settings: str) -> dict[str, object]:
        values = json.loads(settings)
        known = json.loads(facts)
        known.pop("objectives", None)
        return {name: label, **known, **{column: values[column] for column in varied if column in values}}

    found = store.database.execute("SELECT id, label, facts, settings FROM subjects WHERE role = ?", (role,))
    described = {number: describe(*rest) for number, *rest in found if number in ids}
    return pd.DataFrame(described.values(), index=list(described))


def _objectives(store: Store) -> dict[str, Objectives]:
    found = store.database.execute("SELECT label, facts FROM subjects WHERE role = 'case'")
    return {label: Objectives(**given) for label, facts in found if (given := json.loads(facts).get("objectives"))}


def _has_histories(store: Store) -> bool:
    return store.database.execute("SELECT 1 FROM runs WHERE length(history) > 0").fetchone() is not None


def _histories(store: Store, source: str) -> Iterator[Floats]:
    for (history,) in store.database.execute(f"SELECT history {source}"):
        yield unpack_history(history)
