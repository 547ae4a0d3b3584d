"""The rows of an experiment as comparable costs, and their summary for each case and competitor."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from metaopt.analysis.statistics import ROUNDING, merge_ties
from metaopt.core.views.hypervolume import hypervolume, reference_point
from metaopt.errors import InputError
from metaopt.experiments.runs import HELD_OUT, OK, Objectives, RunTable

SOLVED = 1e-8  # a gap to the optimum that counts as none, as in the BBOB and CEC suites
SOLVED_SHARE = 1e-4  # the same as a share of the best value found, where no optimum is known


def with_hypervolumes(table: RunTable, like: Mapping[str, Objectives] | None = None) -> RunTable:
    """The table with each front's `hypervolume`, and a `reference` point for every case. Those of `like` are kept."""
    if not table.objectives or "front" not in table.rows:
        return table
    rows = table.rows.copy()
    objectives = dict(like or table.objectives)
    for case, fronts in rows["front"].dropna().groupby(rows[table.design.case.name]):
        known = objectives[case]
        if known.reference is None:
            derived = reference_point(np.vstack(list(fronts)) * known.signs) * known.signs
            known = replace(known, reference=derived.tolist(), derived=True)
            objectives[case] = known
        corner = np.multiply(known.reference or (), known.signs)
        rows.loc[fronts.index, "hypervolume"] = [hypervolume(front * known.signs, corner) for front in fronts]
    stated = {case: " ".join(map(repr, each.reference or ())) for case, each in objectives.items()}
    rows.insert(len(rows.columns) - 1, "reference", rows[table.design.case.name].map(stated))
    return replace(table, rows=rows, objectives=objectives)


def score_runs(results: RunTable, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """The runs under fixed column names. `like` holds scored runs on the same cases, whose tolerances are kept.

    - `cost` is the score with lower as better, and infinite for a failure; `gap` is its distance from a known optimum.
    - A run has `solved` its case if it is within `floor` of the `goal`: the optimum, or else the best cost found.
      `needed` is the evaluations that this took. It is infinite for the other runs, and NaN if histories are lacking.
    - `tied` is the cost with negligible differences removed, and `merit` the same with solved runs ordered by `needed`.
    - `beaten` is the share of the case's runs that have a worse merit.
    - `recorded` runs have a history, and so do some of a `traced` competitor's.
    """
    rows = results.rows.reset_index(drop=True)
    design = results.design
    if rows.empty:
        raise InputError(f"there is nothing to report: no {design.run.noun} has finished")
    given = rows.reindex(columns=["status", "feasible", "maximize", "optimum", "evals", "cpu_seconds", "timed_out"])
    runs = given[["optimum", "evals", "cpu_seconds"]].join(rows.filter(regex=f"^{HELD_OUT}")).astype(float)
    runs["case"] = rows[design.case.name].astype(str)
    runs["competitor"] = rows[design.competitor.name].astype(str)
    runs["timed_out"] = given["timed_out"].astype(float) == 1
    runs["run"] = rows[design.run.name]
    # A run that crashed may know nothing of its problem, so these come from the case's other runs.
    runs["maximize"] = given["maximize"].astype(float) == 1
    by_case = runs.groupby("case", sort=False)
    runs["optimum"] = by_case["optimum"].transform("first")
    runs["sign"] = np.where(by_case["maximize"].transform("any"), -1.0, 1.0)

    score = rows.reindex(columns=[design.score.name]).iloc[:, 0].astype(float)
    ended_well = given["status"].isna() | (given["status"] == OK)
    runs["failed"] = ~(ended_well & np.isfinite(score) & (given["feasible"].astype(float) != 0))
    runs["cost"] = (runs["sign"] * score).mask(runs["failed"], np.inf)
    runs["gap"] = runs["cost"] - runs["sign"] * runs["optimum"]
    first = np.full(len(runs), np.nan)
    if results.histories is not None:
        first[:] = [history[0, 1] if len(history) else np.nan for history in results.histories()]
    runs["recorded"] = ~np.isnan(first)
    if results.objectives:  # a hypervolume may have any scale, and no history shows it
        first = score.to_numpy()
    runs["traced"] = runs.groupby("competitor")["recorded"].transform("any")
    runs = runs.join(_tolerances(runs, first, like), on="case")
    runs["solved"] = runs["cost"] <= _target(runs)
    unsolved = runs.assign(cost=runs["cost"].mask(runs["solved"], np.inf))
    runs["tied"] = _merge_in_each_case(unsolved, "cost")
    runs["tied"] = runs["tied"].mask(runs["solved"], runs.groupby("case", sort=False)["cost"].transform("min"))
    for case, (digits, decimals) in results.rounding.items():
        _tie_with_rounded(runs, runs["case"] == case, rows["source"].notna(), digits, decimals)
    runs["needed"] = _evaluations_needed(results, runs)
    runs["merit"] = _merit(runs)
    merit = runs.groupby("case", sort=False)["merit"]
    runs["beaten"] = 1 - (merit.rank() - 0.5) / merit.transform("size")
    return runs


def _tolerances(runs: pd.DataFrame, first: np.ndarray, like: pd.DataFrame | None) -> pd.DataFrame:
    """Each case's `goal`, the `floor` within which a run has reached it, and the `unit` that scales that floor.

    The unit is 1, or less if the runs start nearer than that to the optimum, so that tiny costs do not all tie. Without
    a known optimum, the floor is a share of the best cost or of the runs' gain, whichever is less. So a large offset
    does not make them tie either.
    """
    cases = runs["case"]
    start = (first - runs["optimum"].fillna(0.0)).abs()
    unit = start.where(start > 0).groupby(cases).median().clip(upper=1.0).fillna(1.0)
    best = runs["cost"].mask(runs["failed"]).groupby(cases).min()
    optimum = (runs["sign"] * runs["optimum"]).groupby(cases).first()
    first_cost = (runs["sign"] * first).groupby(cases).median()
    scale = np.minimum(best.abs(), first_cost - best).where(optimum.isna())
    found = pd.DataFrame({"unit": unit, "floor": np.fmax(SOLVED * unit, SOLVED_SHARE * scale)})
    if like is not None:
        lent = like.groupby("case")[["unit", "floor", "goal"]].first().reindex(found.index)
        found = lent[["unit", "floor"]].fillna(found)
        best = np.fmin(best, lent["goal"])
    return found.assign(goal=optimum.where(optimum - found["floor"] <= best, best))


def _target(runs: pd.DataFrame) -> pd.Series:
    return runs["goal"] + runs["floor"] + ROUNDING * runs["goal"].abs()


def _tie_with_rounded(runs: pd.DataFrame, chosen: pd.Series, imported: pd.Series, digits: int, decimals: int) -> None:
    """Let a cost that rounds to one of another library's saved costs tie with it."""
    rounded = runs.loc[chosen, "cost"].map(lambda cost: round(float(f"{cost:.{digits}g}"), decimals))
    met = rounded[rounded.isin(rounded[imported[chosen]])]
    runs.loc[met.index, "tied"] = runs.loc[met.index, "tied"].groupby(met).transform("min")
    runs.loc[chosen, "solved"] = runs[chosen].groupby("tied")["solved"].transform("any")


def _evaluations_needed(results: RunTable, runs: pd.DataFrame) -> pd.Series:
    """The evaluations until each run had solved its case. If one is unknown, all of that case are NaN."""
    needed = np.where(runs["solved"], np.nan, np.inf)
    histories = results.histories() if results.histories else ()
    signs = runs["sign"].to_numpy()
    targets = _target(runs).to_numpy()
    for row, history in compress(enumerate(histories), runs["solved"]):
        reached = history[signs[row] * history[:, 1] <= targets[row], 0]
        if len(reached):
            needed[row] = reached[0]
    has_unknown = pd.Series(np.isnan(needed)).groupby(runs["case"]).transform("any")
    return pd.Series(needed).mask(has_unknown)


def _merit(frame: pd.DataFrame) -> pd.Series:
    """The costs by which to rank. Those that solved a case come first, in the order of the evaluations needed.

    They get values just under the case's goal, and the others keep their tied costs.
    """
    share = frame["needed"].where(frame["needed"] < np.inf).groupby(frame["case"]).rank(method="dense", pct=True)
    return (frame["goal"] - frame["floor"] * (2 - share)).fillna(frame["tied"])


def _merge_in_each_case(frame: pd.DataFrame, column: str) -> np.ndarray:
    costs = frame[column].to_numpy(copy=True)
    floor = SOLVED * frame["unit"].to_numpy()
    origin = (frame["sign"] * frame["optimum"]).fillna(0.0).to_numpy()
    for members in frame.groupby("case", sort=False).indices.values():
        costs[members] = merge_ties(costs[members], floor[members[0]], origin[members[0]])
    return costs


def score_parts(results: RunTable, runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each fold of each run, numbered alike for all competitors. Without folds, the runs themselves."""
    prefix = results.design.parts
    columns = [name for name in results.rows if prefix and name.startswith(prefix)]
    if not columns:
        return runs
    costs = results.rows[columns].to_numpy(dtype=float) * runs[["sign"]].to_numpy()
    costs[runs["failed"].to_numpy()[:, None] | np.isinf(costs)] = np.inf
    parts = runs.loc[runs.index.repeat(len(columns))].assign(cost=costs.ravel())
    parts["run"] = pd.factorize(parts["run"])[0] * len(columns) + np.tile(range(len(columns)), len(runs))
    parts = parts.dropna(subset="cost").reset_index(drop=True)
    tied = _merge_in_each_case(parts, "cost")
    return parts.assign(tied=tied, merit=tied)


def summarise(runs: pd.DataFrame, average: str) -> pd.DataFrame:
    """A row for each case and competitor. Its figures are costs, and count a failure as the worst run.

    `tied` is the `average` cost, "mean" or "median". A competitor has `solved` a case if most of its runs have, and
    `needed` is their median. Evaluations, times and held-out metrics are those of the runs that ended well.
    """
    keys = [runs["case"], runs["competitor"]]
    groups = runs.groupby(keys, sort=False)
    cells = groups[["sign", "optimum", "unit", "floor", "goal"]].first()
    cells["runs"] = groups.size()
    cells["failed"] = groups["failed"].sum()
    for name, share in {"best": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "worst": 1.0}.items():
        cells[name] = groups["cost"].quantile(share).fillna(np.inf)
    cells["mean"] = groups["cost"].mean().mask(cells["failed"] > 0, np.inf)
    cells["sd"] = groups["cost"].std()
    cells["beaten"] = groups["beaten"].mean()
    cells["tied"] = groups["tied"].agg(average).fillna(np.inf)
    cells["success_rate"] = groups["solved"].mean()
    cells["needed"] = groups["needed"].agg(average)
    cells["solved"] = cells["success_rate"] > 0.5
    finished = runs[["evals", "cpu_seconds", *held_out_columns(runs)]].mask(runs["failed"], axis=0)
    cells = cells.join(finished.groupby(keys).agg(average))
    cells["budget"] = finished["evals"].mask(runs["timed_out"]).groupby(keys).max()
    cells = cells.reset_index()
    cells["tied"] = _merge_in_each_case(cells, "tied")
    cells["merit"] = _merit(cells)
    cells["gap"] = cells["median"] - cells["sign"] * cells["optimum"]
    return cells


def held_out_columns(frame: pd.DataFrame) -> list[str]:
    """The columns of held-out metrics that have any value."""
    return [name for name in frame.columns if name.startswith(HELD_OUT) and frame[name].notna().any()]
