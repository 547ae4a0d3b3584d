"""The rows of an experiment as comparable costs, and their summary for each case and competitor."""

import numpy as np
import pandas as pd

from metaopt.analysis.ranks import merge_ties
from metaopt.errors import InputError
from metaopt.experiments.runs import HELD_OUT, OK, RunTable

SOLVED = 1e-8  # a gap to a known optimum that counts as none, as in the BBOB and CEC suites
ZERO = 1e-12  # the same for values near zero, where no optimum is known


def score_runs(results: RunTable, units: pd.Series | None = None) -> pd.DataFrame:
    """The runs under fixed column names.

    `cost` is the score with lower as better, and infinite for a failure. `tied` is the cost with rounding-level
    differences removed, `gap` its distance from a known optimum, and `place` the share of the case's runs that beat it.
    `recorded` runs have a history, and so do some of a `traced` competitor's, which another library's never do.
    """
    rows, design = results.rows.reset_index(drop=True), results.design
    if rows.empty:
        raise InputError(f"there is nothing to report: no {design.run.noun} has finished")
    given = rows.reindex(columns=["status", "feasible", "maximize", "optimum", "evals", "cpu_seconds"])
    runs = given[["optimum", "evals", "cpu_seconds"]].join(rows.filter(regex=f"^{HELD_OUT}")).astype(float)
    runs["case"] = rows[design.case.name].astype(str)
    runs["competitor"] = rows[design.competitor.name].astype(str)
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
    runs["traced"] = runs.groupby("competitor")["recorded"].transform("any")
    runs["unit"] = _unit(runs, first) if units is None else runs["case"].map(units).fillna(1.0)
    runs["floor"] = np.where(runs["optimum"].isna(), ZERO, SOLVED) * runs["unit"]
    runs["tied"] = _merge_in_each_case(runs, "cost")
    for case, (digits, decimals) in results.rounding.items():
        _tie_with_rounded(runs, runs["case"] == case, digits, decimals)
    tied = runs.groupby("case", sort=False)["tied"]
    runs["place"] = (tied.rank() - 0.5) / tied.transform("size")
    return runs


def _tie_with_rounded(runs: pd.DataFrame, chosen: pd.Series, digits: int, decimals: int) -> None:
    """A cost that rounds to one of another library's saved costs ties with it."""
    rounded = runs.loc[chosen, "cost"].map(lambda cost: round(float(f"{cost:.{digits}g}"), decimals))
    met = rounded[rounded.isin(rounded[~runs.loc[chosen, "traced"]])]
    runs.loc[met.index, "tied"] = runs.loc[met.index, "tied"].groupby(met).transform("min")


def _unit(runs: pd.DataFrame, first: np.ndarray) -> pd.Series:
    """1, or less for a case whose runs start nearer than that to the optimum: tiny units must not make all ties."""
    start = (first - runs["optimum"].fillna(0.0)).abs()
    return start.where(start > 0).groupby(runs["case"]).transform("median").clip(upper=1.0).fillna(1.0)


def _merge_in_each_case(frame: pd.DataFrame, column: str) -> np.ndarray:
    costs, floor = frame[column].to_numpy(copy=True), frame["floor"].to_numpy()
    origin = (frame["sign"] * frame["optimum"]).fillna(0.0).to_numpy()
    for members in frame.groupby("case", sort=False).indices.values():
        costs[members] = merge_ties(costs[members], floor[members[0]], origin[members[0]])
    return costs


def score_parts(results: RunTable, runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each fold of each run, numbered alike for all competitors. Without folds, the runs themselves."""
    prefix = results.design.parts
    if not (columns := [name for name in results.rows if prefix and name.startswith(prefix)]):
        return runs
    costs = results.rows[columns].to_numpy(dtype=float) * runs[["sign"]].to_numpy()
    costs[runs["failed"].to_numpy()[:, None] | np.isinf(costs)] = np.inf
    parts = runs.loc[runs.index.repeat(len(columns))].assign(cost=costs.ravel())
    parts["run"] = pd.factorize(parts["run"])[0] * len(columns) + np.tile(range(len(columns)), len(runs))
    parts = parts.dropna(subset="cost").reset_index(drop=True)
    return parts.assign(tied=_merge_in_each_case(parts, "cost"))


def summarise(runs: pd.DataFrame, average: str) -> pd.DataFrame:
    """A row for each case and competitor. Its figures are costs, and count a failure as the worst run.

    `tied` is the `average` cost, "mean" or "median". Evaluations, times and held-out metrics are that of the runs that
    ended well.
    """
    keys = [runs["case"], runs["competitor"]]
    groups = runs.groupby(keys, sort=False)
    cells = groups[["sign", "optimum", "floor"]].first()
    cells["runs"], cells["failed"] = groups.size(), groups["failed"].sum()
    for name, share in {"best": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "worst": 1.0}.items():
        cells[name] = groups["cost"].quantile(share).fillna(np.inf)
    cells["mean"], cells["sd"] = groups["cost"].mean().mask(cells["failed"] > 0, np.inf), groups["cost"].std()
    cells["place"], cells["tied"] = groups["place"].mean(), groups["tied"].agg(average).fillna(np.inf)
    finished = runs[["evals", "cpu_seconds", *held_out_columns(runs)]].mask(runs["failed"], axis=0)
    cells = cells.join(finished.groupby(keys).agg(average))
    cells["budget"] = finished["evals"].groupby(keys).max()
    cells = cells.reset_index()
    cells["tied"] = _merge_in_each_case(cells, "tied")
    cells["gap"] = cells["median"] - cells["sign"] * cells["optimum"]
    return cells


def held_out_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name.startswith(HELD_OUT) and frame[name].notna().any()]
