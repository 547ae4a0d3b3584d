"""From a store to the `RunTable`."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.experiments.plan import CONFIRMATION, MAIN
from metaopt.experiments.runs import FAILED, OK, Design, Role, RunTable, Varied
from metaopt.experiments.store import Store

_CHUNK = 5000  # rows held as Python objects at a time
_IN_ORDER = "FROM runs WHERE stage = ? ORDER BY case_id, competitor_id, run"


def load_runs(store: Store) -> RunTable:
    """Every run in the store. Its `histories` can be read while the store is open."""
    if not store.database.execute("SELECT 1 FROM runs").fetchone():
        raise InputError(f"{store.folder} holds no finished run yet")
    about = store.about
    columns = {role: Role(**about["design"][role]) for role in ("competitor", "case", "run", "score")}
    design = Design(**about["design"] | columns)
    varied = [Varied(**each) for each in about["varied"]]
    return RunTable(
        _rows(store, _runs(store, MAIN), design, varied),
        design=design,
        histories=partial(_histories, store) if _has_histories(store) else None,
        varied=varied,
        labels=about["labels"],
        notes=about["notes"],
    )


def load_confirmation(store: Store, main: RunTable) -> pd.DataFrame | None:
    """The rows of a sweep's best settings on fresh seeds, if there are any."""
    runs = _runs(store, CONFIRMATION)
    runs = runs[runs["competitor_id"].isin(store.about[CONFIRMATION])]
    return _rows(store, runs, main.design, main.varied) if len(runs) else None


def _runs(store: Store, stage: str) -> pd.DataFrame:
    names = ["case_id", "competitor_id", "run", "seed", "error"]
    cursor = store.database.execute(f"SELECT {', '.join(names)}, figures {_IN_ORDER}", (stage,))
    chunks = []
    while rows := cursor.fetchmany(_CHUNK):
        figures = pd.DataFrame(json.loads("[" + ",".join(row[-1] for row in rows) + "]"))
        chunks.append(pd.concat([pd.DataFrame([row[:-1] for row in rows], columns=names), figures], axis=1))
    return pd.concat(chunks, ignore_index=True) if chunks else pd.DataFrame(columns=names)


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
    if "evals" in runs or design == Design():
        first.append("evals")
    first += [design.score.name, "status", *(each.column for each in varied)]
    rows = runs.reindex(columns=[*first, *(name for name in runs if name not in (*first, "error")), "error"])
    if "evals" in rows and rows["evals"].hasnans:  # a run that raised has spent none that count
        rows["evals"] = rows["evals"].fillna(0).astype(int)
    return rows.reset_index(drop=True)


def _keys(store: Store, role: str, ids: set[int], name: str, varied: list[str]) -> pd.DataFrame:
    def describe(label: str, facts: str, settings: str) -> dict[str, Any]:
        values = json.loads(settings)
        return {name: label, **json.loads(facts), **{column: values[column] for column in varied if column in values}}

    found = store.database.execute("SELECT id, label, facts, settings FROM subjects WHERE role = ?", (role,))
    described = {number: describe(*rest) for number, *rest in found if number in ids}
    return pd.DataFrame(described.values(), index=list(described))


def _has_histories(store: Store) -> bool:
    return store.database.execute("SELECT 1 FROM runs WHERE length(history) > 0").fetchone() is not None


def _histories(store: Store) -> Iterator[Floats]:
    for (history,) in store.database.execute(f"SELECT history {_IN_ORDER}", (MAIN,)):
        yield np.frombuffer(history, "<f8").reshape(-1, 2)
