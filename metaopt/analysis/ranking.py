"""Who ranks where. Runs are replicates within one case only: across cases each counts once, by its medians."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from metaopt.analysis.names import without
from metaopt.analysis.scores import score_runs, summarise
from metaopt.experiments.runs import RunTable

MAX_LEADERS = 30  # tables list this many, and their pairs are tested
_VARIANT_KEYS = {"dim", "instance", "seed", "shift"}  # cases that differ only in these are one problem


def ranking(results: RunTable) -> list[dict[str, Any]]:
    """The competitors, best first. Those that are level share a `rank`."""
    return Ranking(results).ranking


class Ranking:
    """An experiment's `runs`, their `cells` of one case and competitor, and the `order` of the competitors."""

    def __init__(self, results: RunTable, like: "Ranking | None" = None) -> None:
        """`like` lends its idea of a tie to more runs on the same cases."""
        self.results, self.design = results, results.design
        if any(not item.of_case for item in results.varied):
            self.design = replace(self.design, competitor=replace(self.design.competitor, noun="setting"))
        self.runs: pd.DataFrame = score_runs(results, like.runs.groupby("case")["unit"].first() if like else None)
        self.average = "mean" if self.design.parts else "median"
        self.cells = summarise(self.runs, self.average)
        self.cases: list[str] = list(self.cells["case"].unique())
        self.medians = self._shared_medians()  # or means, as `average` says
        self.order = self._order()
        self.leaders: list[str] = list(self.order.index[:MAX_LEADERS])

    def _shared_medians(self) -> pd.DataFrame:
        """Cases x competitors, without holes: the competitors of the fullest case, on the cases that have them all."""
        cells = self.cells
        fullest = cells.groupby("case", sort=False).size().idxmax()
        entered = cells.loc[cells["case"] == fullest, "competitor"]
        shared = cells[cells["competitor"].isin(entered)]
        shared = shared[shared.groupby("case")["case"].transform("size") == len(entered)]
        return shared.pivot(index="case", columns="competitor", values="tied").loc[shared["case"].unique(), entered]

    def _order(self) -> pd.DataFrame:
        medians = self.medians
        cells = self.cells[self.cells["case"].isin(medians.index)].groupby("competitor")
        order = pd.DataFrame({"mean_rank": medians.rank(axis=1).mean()})
        order.insert(0, "rank", order["mean_rank"].rank(method="min").astype(int))
        order["wins"] = (medians.eq(medians.min(axis=1), axis=0) & np.isfinite(medians)).sum()
        order = order.join(cells[["runs", "failed"]].sum()).join(cells[["place", "cpu_seconds"]].mean())
        # Among those whose medians are level, the one with the better other runs is listed first.
        return order.sort_values(["rank", "place"], kind="stable")

    @property
    def ranking(self) -> list[dict[str, Any]]:
        listed = self.order.drop(columns=["place", "cpu_seconds"])
        return listed.rename_axis(self.design.competitor.name).reset_index().to_dict("records")

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """The medians with a row for each distinct problem. Variants of one problem merge into their mean ranks."""
        rows = self.results.rows
        sampled = {item.column for item in self.results.varied if item.of_case and _is_fractional(rows[item.column])}
        keys = _VARIANT_KEYS | {column.rpartition(".")[2] for column in sampled}
        problems = self.medians.index.map(partial(without, keys=keys))
        variants = problems.duplicated(keep=False)
        merged = self.medians[variants].rank(axis=1).groupby(problems[variants]).mean()
        return pd.concat([self.medians[~variants], merged])


def _is_fractional(values: pd.Series) -> bool:
    return bool((pd.to_numeric(values, errors="coerce").dropna() % 1 != 0).any())
