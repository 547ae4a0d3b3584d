"""The ranking of an experiment's competitors: by their medians on each case, and by their mean ranks over the cases."""

from collections import Counter
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from metaopt.analysis.names import short_labels, without
from metaopt.analysis.scores import score_runs, summarise
from metaopt.experiments.runs import RunTable

MAX_LEADERS = 30  # tables list this many, and their pairs are tested
_VARIANT_KEYS = {"dim", "instance", "seed", "shift"}  # cases that differ only in these are one problem


class Ranking:
    """An experiment's `runs`, their `cells` of one case and competitor, and the `order` of the competitors.

    Competitors go by their short labels, of which `specs` has the full names.
    """

    def __init__(self, results: RunTable, like: "Ranking | None" = None) -> None:
        """Rank the results. `like` is an earlier ranking on the same cases, whose labels and tolerances are kept."""
        self.results = results
        self.design = results.design
        if results.is_sweep:
            self.design = replace(self.design, competitor=replace(self.design.competitor, noun="setting"))
        runs = score_runs(results, like.runs if like else None)
        names = list(runs["competitor"].unique())
        self.labels: dict[str, str] = short_labels(names, results.variants)
        if like:
            self.labels = short_labels([*like.labels, *names], like.results.variants | results.variants) | like.labels
        self.specs = {label: spec for spec, label in self.labels.items()}
        self.runs: pd.DataFrame = runs.assign(spec=runs["competitor"], competitor=runs["competitor"].map(self.labels))
        self.average = "mean" if self.design.parts else "median"
        self.cells = summarise(self.runs, self.average)
        self.cases: list[str] = list(self.cells["case"].unique())
        self.medians = self.shared("tied")  # or means, as `average` says
        self.merits = self.shared("merit")
        self.order = self._order()
        self.leaders: list[str] = list(self.order.index[:MAX_LEADERS])

    def shared(self, column: str) -> pd.DataFrame:
        """Cases x competitors: the largest block in which every competitor has run on every case."""
        cells = self.cells
        fields = Counter(map(frozenset, cells.groupby("case", sort=False)["competitor"].agg(list)))

        def preference(field: frozenset[str]) -> tuple[bool, int, int]:
            """A field is the set of competitors on a case. One with rivals comes first, then the largest block."""
            cases = sum(count for other, count in fields.items() if field <= other)
            return len(field) > 1, len(field) * cases, len(field)

        best = max(fields, key=preference)
        entered = [name for name in cells["competitor"].unique() if name in best]
        shared = cells[cells["competitor"].isin(entered)]
        shared = shared[shared.groupby("case")["case"].transform("size") == len(entered)]
        return shared.pivot(index="case", columns="competitor", values=column).loc[shared["case"].unique(), entered]

    def _order(self) -> pd.DataFrame:
        merits = self.merits
        cells = self.cells[self.cells["case"].isin(merits.index)].groupby("competitor")
        order = pd.DataFrame({"mean_rank": merits.rank(axis=1).mean()})
        order.insert(0, "rank", order["mean_rank"].rank(method="min").astype(int))
        first = merits.eq(merits.min(axis=1), axis=0) & np.isfinite(merits)
        alone = first.sum(axis=1) == 1
        order["wins"] = first[alone].sum()
        order["ties"] = first[~alone].sum()
        order = order.join(cells[["runs", "failed"]].sum()).join(cells[["beaten", "cpu_seconds"]].mean())
        # Among those whose medians are level, the one with the better other runs is listed first.
        return order.sort_values(["rank", "beaten"], ascending=[True, False], kind="stable")

    @property
    def ranking(self) -> list[dict[str, str | float]]:
        """A record for each competitor, best first. Those that are level share a `rank`."""
        entries = self.order.drop(columns=["beaten", "cpu_seconds"]).to_dict("index").items()
        return [{self.design.competitor.name: self.specs[name], **entry, "label": name} for name, entry in entries]

    @cached_property
    def solved(self) -> pd.DataFrame:
        """Cases x competitors: who solved each of the cases that several solved. It needs histories or optima."""
        known = self.results.histories is not None or self.cells["optimum"].notna().any()
        solved = self.shared("solved").astype(bool) & known
        return solved[solved.sum(axis=1) > 1]

    def blocks(self, costs: pd.DataFrame) -> pd.DataFrame:
        """Cases x competitors, with a row for each distinct problem. Variants of one merge into their mean ranks."""
        variants = self.problems.duplicated(keep=False)
        return pd.concat([costs[~variants], costs[variants].rank(axis=1).groupby(self.problems[variants]).mean()])

    @cached_property
    def problems(self) -> pd.Index:
        """For each shared case, the problem of which it is an instance or a size."""
        rows = self.results.rows
        sampled = {item.column for item in self.results.varied if item.of_case and _is_fractional(rows[item.column])}
        keys = _VARIANT_KEYS | {column.rpartition(".")[2] for column in sampled}
        return self.medians.index.map(partial(without, keys=keys))


def setting_to_use(ranked: Ranking, confirmed: Ranking | None) -> str:
    """The label of a sweep's best setting: on the fresh seeds if there are any, where a tie goes to the first winner.

    It is empty if the experiment is no sweep, or if each setting failed in most of its runs.
    """
    if not ranked.results.is_sweep:
        return ""
    judge = confirmed or ranked
    is_imported = judge.results.rows.reindex(columns=["source"])["source"].notna().to_numpy()
    order = judge.order.drop(judge.runs.loc[is_imported, "competitor"].unique(), errors="ignore")
    has_worked = np.isfinite(judge.medians).any()
    order = order[has_worked[order.index]]
    if order.empty:
        return ""
    best = order.index[order["rank"] == order["rank"].min()]
    return next((name for name in ranked.order.index if name in best), best[0])


def spec_to_use(ranked: Ranking, confirmed: Ranking | None) -> str:
    """The full spec of `setting_to_use`."""
    return (confirmed or ranked).specs.get(setting_to_use(ranked, confirmed), "")


def _is_fractional(values: pd.Series) -> bool:
    return bool((pd.to_numeric(values, errors="coerce").dropna() % 1 != 0).any())
