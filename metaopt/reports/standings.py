"""Who ranks where, and which differences the runs support.

Runs are replicates within one case only. Across cases each counts once, by its medians.
"""

from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.core.spec import format_spec, parse_spec
from metaopt.reports.results import Results
from metaopt.reports.scores import score_runs, summarise
from metaopt.stats import pairs, ranks
from metaopt.stats.ranks import ALPHA

MAX_TESTED = 30  # pairs are tested among this many leaders; the correction still counts every pair
_VARIANT_KEYS = {"dim", "instance", "seed", "shift"}  # cases that differ only in these are one problem

BETTER, WORSE, TIE, MIXED, UNCLEAR = "better", "worse", "tie", "mixed", "unclear"


def ranking(results: Results) -> list[dict[str, Any]]:
    """The competitors, best first. Those that are level share a `rank`."""
    return Standings(results).ranking


class Standings:
    """An experiment's ranks and tests, each worked out on first use."""

    def __init__(self, results: Results, like: "Standings | None" = None) -> None:
        """`like` lends its idea of a tie to more runs on the same cases."""
        self.results, self.design = results, results.design
        self.runs = score_runs(results, like.runs.groupby("case")["unit"].first() if like else None)
        self.cells = summarise(self.runs)
        self.cases: list[str] = list(self.cells["case"].unique())
        self.medians = self._shared_medians()
        self.order = self._order()
        self.tested: list[str] = list(self.order.index[:MAX_TESTED])
        self.family = len(self.order) * (len(self.order) - 1) // 2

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
        costs = self.medians.copy()
        variants = problems.duplicated(keep=False)
        costs.loc[variants] = costs.loc[variants].rank(axis=1)
        merged = costs[variants].groupby(problems[variants]).mean()
        return pd.concat([costs[~variants], merged])

    @cached_property
    def friedman(self) -> ranks.Friedman | None:
        cases, competitors = self.blocks.shape
        return ranks.friedman(self.blocks.to_numpy()) if cases >= 2 and competitors >= 3 else None

    @cached_property
    def cases_needed(self) -> int:
        return pairs.needed(pairs.signed_rank, len(self.blocks), self.family)

    @property
    def generalises(self) -> bool:
        """Whether there are enough cases for a test across them to find anything."""
        return self.cases_needed <= len(self.blocks)

    @cached_property
    def test(self) -> pairs.Test:
        """The test between two competitors' runs on one case."""
        if self.design.overlap:
            return partial(pairs.corrected_t, overlap=self.design.overlap)
        return pairs.signed_rank if self.design.paired else pairs.rank_sum

    @property
    def tests_runs(self) -> bool:
        return bool(np.isfinite(self.design.overlap))

    @cached_property
    def usual_runs(self) -> int:
        return int(self.cells["runs"].median())

    @cached_property
    def runs_needed(self) -> int:
        """How many runs it takes for a verdict from runs alone, if more than there are."""
        return pairs.needed(self.test, self.usual_runs, self.family * (1 if self.generalises else len(self.medians)))

    @cached_property
    def within(self) -> pd.DataFrame:
        """The tests between each pair on each case, corrected for the pairs of that case."""
        costs, numbers = self.runs["tied"].to_numpy(), self.runs["run"].to_numpy()
        members = self.runs.groupby(["case", "competitor"], sort=False).indices
        keys, samples = [], []
        for case in self.cases:
            for first, second in combinations([name for name in self.tested if (case, name) in members], 2):
                ours, theirs = members[case, first], members[case, second]
                if self.design.paired:
                    _, in_ours, in_theirs = np.intersect1d(numbers[ours], numbers[theirs], return_indices=True)
                    ours, theirs = ours[in_ours], theirs[in_theirs]
                keys.append((case, first, second))
                samples.append((costs[ours], costs[theirs]))
        tests = pd.DataFrame(keys, columns=["case", "first", "second"])
        p, tests["effect"] = self.test(samples)
        adjusted = np.ones(len(p))
        for places in tests.groupby("case").indices.values():
            adjusted[places] = pairs.holm(p[places], self.family)
        tests["p"], tests["p_holm"] = p, adjusted
        level = self.cells.set_index(["case", "competitor"])["tied"].to_dict()
        equal = np.array([level[case, first] == level[case, second] for case, first, second in keys], dtype=bool)
        tests["verdict"] = _verdicts(adjusted < ALPHA, tests["effect"].to_numpy(), equal)
        return tests

    @cached_property
    def overall(self) -> pd.DataFrame:
        """A verdict for each pair, the higher ranked first: across cases if they are enough, else on these cases."""
        index = pd.MultiIndex.from_tuples(list(combinations(self.tested, 2)), names=["first", "second"])
        ours, theirs = (self.medians[index.get_level_values(side)].to_numpy() for side in (0, 1))
        counts = {"wins": ours < theirs, "ties": ours == theirs, "losses": ours > theirs}
        table = pd.DataFrame({name: found.sum(axis=0) for name, found in counts.items()}, index=index)
        within = self.within[self.within["case"].isin(self.medians.index)]
        table["effect"] = within.groupby(["first", "second"])["effect"].mean()
        blocks = {name: self.blocks[name].to_numpy() for name in self.tested}
        p, share = pairs.signed_rank([(blocks[first], blocks[second]) for first, second in index])
        table["p"], table["p_holm"] = p, pairs.holm(p, self.family)
        equal = (table["ties"] == len(self.medians)).to_numpy()
        if self.generalises:
            table["verdict"] = _verdicts(table["p_holm"].to_numpy() < ALPHA, share, equal)
        else:
            table["verdict"] = self._dominance(within, index, equal)
        return table.reset_index()

    def _dominance(self, within: pd.DataFrame, index: pd.MultiIndex, equal: np.ndarray) -> np.ndarray:
        """Better means better on some case, at a level that allows for having tried every case, and worse on none."""
        won, lost = within["verdict"] == BETTER, within["verdict"] == WORSE
        firm = within["p_holm"] * len(self.medians) < ALPHA
        flags = pd.DataFrame({"won": won, "lost": lost, "firm": firm})
        won, lost, firm = flags.groupby([within["first"], within["second"]]).any().loc[index].to_numpy().T
        return np.select([won & lost, won & firm, lost & firm, equal], [MIXED, BETTER, WORSE, TIE], UNCLEAR)


def _verdicts(significant: np.ndarray, chance: np.ndarray, equal: np.ndarray) -> np.ndarray:
    return np.select([significant & (chance > 0.5), significant, equal], [BETTER, WORSE, TIE], UNCLEAR)


def seen_by(name: str, tests: pd.DataFrame) -> pd.DataFrame:
    """The tests that involve one competitor, turned so that it comes first."""
    turned = tests[tests["second"] == name].rename(
        columns={"first": "second", "second": "first", "wins": "losses", "losses": "wins"}
    )
    turned = turned.assign(
        effect=1 - turned["effect"], verdict=turned["verdict"].replace({BETTER: WORSE, WORSE: BETTER})
    )
    return pd.concat([turned, tests[tests["first"] == name]])


def without(spec: str, keys: set[str]) -> str:
    """A spec less some of its settings. A name that is no spec stays as it is."""
    try:
        name, settings = parse_spec(spec)
    except InputError:
        return spec
    return format_spec(name, {key: value for key, value in settings.items() if key not in keys})


def _is_fractional(values: pd.Series) -> bool:
    return bool((pd.to_numeric(values, errors="coerce").dropna() % 1 != 0).any())
