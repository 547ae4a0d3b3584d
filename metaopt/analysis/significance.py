"""Which differences in the ranking the runs support."""

import math
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from metaopt.analysis import statistics
from metaopt.analysis.names import find
from metaopt.analysis.ranking import Ranking
from metaopt.analysis.scores import score_parts
from metaopt.analysis.statistics import ALPHA
from metaopt.errors import InputError
from metaopt.experiments.runs import RunTable

BETTER = "better"
WORSE = "worse"
TIE = "tie"
MIXED = "mixed"
UNCLEAR = "unclear"
FASTER = "faster"  # both solve it, and one needs significantly fewer evaluations
SLOWER = "slower"
AHEAD = [BETTER, FASTER]
BEHIND = [WORSE, SLOWER]


class Significance(Ranking):
    """A ranking with its tests, each made on first use.

    With a `control`, only its pairs are tested, and on the final values alone, as papers do.
    """

    def __init__(self, results: RunTable, like: Ranking | None = None, control: str = "") -> None:
        super().__init__(results, like)
        self.control = ""
        if control:
            self.control = self.labels[find(control, self.labels, "control")]
            if self.control not in self.order.index:
                cases = f"{self.design.case.noun}s"
                raise InputError(f"the control {control} did not run on the same {cases} as the others")
            if self.control not in self.leaders:
                self.leaders[-1] = self.control
        self.tested = sorted(self.leaders, key=lambda name: name != self.control)
        self.measure = "tied" if control else "merit"

    @property
    def family(self) -> int:
        """How many pairs the correction counts: all, or all with the control, although only the leaders' are tested."""
        if self.control:
            return len(self.order) - 1
        return math.comb(len(self.order), 2)

    @cached_property
    def friedman(self) -> statistics.Friedman | None:
        if self.problems.nunique() < 2 or len(self.order) < 3:
            return None
        return statistics.friedman(self.blocks(self.merits).to_numpy())

    @cached_property
    def cases_needed(self) -> int:
        return statistics.needed(statistics.signed_rank, self.problems.nunique(), self.family)

    @property
    def generalises(self) -> bool:
        """Whether there are enough cases for a test across them to find anything."""
        return self.cases_needed <= self.problems.nunique()

    @property
    def tests_runs(self) -> bool:
        """Whether the runs on one case can be tested at all, which they cannot if each scores the same rows."""
        return bool(np.isfinite(self.design.overlap))

    @property
    def test(self) -> statistics.Test:
        """The test between two competitors' runs on one case."""
        if self.design.overlap:
            return partial(statistics.corrected_t, overlap=self.design.overlap)
        return statistics.signed_rank if self.design.paired else statistics.rank_sum

    @property
    def test_name(self) -> str:
        if self.design.overlap:
            return "Nadeau and Bengio's corrected t-test"
        return f"Wilcoxon's {'signed-rank' if self.design.paired else 'rank-sum'} test"

    @cached_property
    def parts(self) -> pd.DataFrame:
        """What the tests within a case compare: its runs, or their folds."""
        return score_parts(self.results, self.runs)

    @cached_property
    def usual_runs(self) -> int:
        """The median number of `parts` that a competitor has on a case."""
        return int(self.parts.groupby(["case", "competitor"]).size().median()) if len(self.parts) else 1

    @cached_property
    def runs_needed(self) -> int:
        """The fewest runs at which a test within the cases could be significant. It is at least `usual_runs`."""
        return statistics.needed(self.test, self.usual_runs, self.family * len(self.medians))

    @cached_property
    def runs_suffice(self) -> bool:
        """Whether there are enough runs for a test within one case to find anything."""
        return self.tests_runs and statistics.needed(self.test, self.usual_runs, self.family) == self.usual_runs

    @property
    def too_few(self) -> str:
        """A sentence for a caption, if the tests could not have found anything."""
        if self.generalises or not self.tests_runs or self.runs_needed == self.usual_runs:
            return ""
        return f" There are too few {self.design.run.noun}s for any pair to differ: it takes {self.runs_needed} each."

    @cached_property
    def within(self) -> pd.DataFrame:
        """The tests between each pair on each case, corrected for the pairs of that case."""
        costs, cells = self._samples()
        first = cells.add_prefix("first_")
        second = cells.add_prefix("second_")
        met = first.merge(second, left_on="first_case", right_on="second_case")
        met = met[met["first_competitor"] < met["second_competitor"]]
        if self.control:  # which has the first place in `tested`
            met = met[met["first_competitor"] == 0]
        met = met.reset_index(drop=True)
        p = np.ones(len(met))
        effect = np.ones(len(met))
        adjusted = np.ones(len(met))
        starts = met[["first_start", "second_start"]].to_numpy()
        for (n, m), rows in met.groupby(["first_size", "second_size"]).indices.items():
            ours = costs[starts[rows, :1] + np.arange(n)]
            theirs = costs[starts[rows, 1:] + np.arange(m)]
            p[rows], effect[rows] = self.test(ours, theirs)
        for rows in met.groupby("first_case").indices.values():
            adjusted[rows] = statistics.holm(p[rows], self.family)
        names = np.array(self.tested, dtype=object)
        columns = {side: names[met[f"{side}_competitor"]] for side in ("first", "second")}
        raced = met["first_solved"] & met["second_solved"] & (not self.control)
        verdicts = _verdicts(adjusted < ALPHA, effect, met["first_cost"] == met["second_cost"], raced)
        found = {"effect": effect, "p": p, "p_holm": adjusted, "verdict": verdicts}
        return pd.DataFrame({"case": np.array(self.cases, dtype=object)[met["first_case"]], **columns, **found})

    def _samples(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The leaders' costs, and where those of each cell lie. Cases and competitors are given by their places."""
        runs = self.parts.assign(cost=self.parts[self.measure], solved=self.parts["needed"] < np.inf)
        runs = runs.loc[runs["competitor"].isin(self.leaders), ["case", "competitor", "run", "cost", "solved"]]
        runs["case"] = pd.Index(self.cases).get_indexer(runs["case"])
        runs["competitor"] = pd.Index(self.tested).get_indexer(runs["competitor"])
        if self.design.paired:  # an unfinished experiment has runs without their partners
            present = runs.groupby(["case", "run"])["competitor"].transform("size")
            runs = runs[present == runs.groupby("case")["competitor"].transform("nunique")].sort_values("run")
        runs = runs.sort_values(["case", "competitor"], kind="stable")
        groups = runs.groupby(["case", "competitor"])
        cells = groups["cost"].agg(size="size", cost="median")
        cells["solved"] = groups["solved"].mean() > 0.5
        cells["start"] = cells["size"].cumsum() - cells["size"]
        return runs["cost"].to_numpy(), cells.reset_index()

    @cached_property
    def overall(self) -> pd.DataFrame:
        """A verdict for each pair: across cases if they are enough, else on these cases."""
        met = [pair for pair in combinations(self.tested, 2) if self.control in ("", pair[0])]
        table = pd.DataFrame(met, columns=["first", "second"])
        costs = self.shared(self.measure)
        ours, theirs = _of_pairs(costs, table)
        table["wins"] = (ours < theirs).sum(axis=0)
        table["ties"] = (ours == theirs).sum(axis=0)
        table["losses"] = (ours > theirs).sum(axis=0)
        table = table.join(self._case_by_case(), on=["first", "second"])
        table = table.fillna({"effect": 0.5, "significant_wins": 0, "significant_losses": 0, "p_these": 1.0})
        by_value = table.pop("by_value").fillna(0) > 0
        table["p"], table["p_holm"], share = self._across(costs, table)
        equal = table["ties"] == len(costs)
        if self.generalises:
            _, p_by_value, _ = self._across(self.medians, table)
            counts_evaluations = (ours != self.medians[table["first"]]).any().to_numpy()
            raced = counts_evaluations & (p_by_value >= ALPHA)
            return table.assign(verdict=_verdicts(table["p_holm"] < ALPHA, share, equal, raced))
        won = table["significant_wins"] > 0
        lost = table["significant_losses"] > 0
        verdicts = _verdicts(table["p_these"] < ALPHA, won, equal, ~by_value)
        return table.assign(verdict=np.where(won & lost & (table["p_these"] < ALPHA), MIXED, verdicts))

    def _across(self, costs: pd.DataFrame, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair of the table, the test across cases: p, p corrected, and the effect."""
        ours, theirs = _of_pairs(self.blocks(costs), table)
        p, share = statistics.signed_rank(ours.T, theirs.T)
        return p, statistics.holm(p, self.family), share

    def _case_by_case(self) -> pd.DataFrame:
        """Each pair's tests within the cases, summed up. `p_these` is the least, corrected for trying every case."""
        within = self.within[self.within["case"].isin(self.medians.index)]
        kinds = {"won": AHEAD, "lost": BEHIND, "by_value": [BETTER, WORSE]}
        within = within.assign(**{name: within["verdict"].isin(verdicts) for name, verdicts in kinds.items()})
        found = within.groupby(["first", "second"]).agg(
            effect=("effect", "mean"),
            significant_wins=("won", "sum"),
            significant_losses=("lost", "sum"),
            by_value=("by_value", "sum"),
            p_these=("p_holm", "min"),
        )
        return found.assign(p_these=np.minimum(found["p_these"] * len(self.medians), 1.0))


def _of_pairs(costs: pd.DataFrame, pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The costs of each pair's first and second competitor, both as cases x pairs."""
    return costs[pairs["first"]].to_numpy(), costs[pairs["second"]].to_numpy()


def _verdicts(significant: np.ndarray, effect: np.ndarray, equal: np.ndarray, raced: np.ndarray) -> np.ndarray:
    """The word for each pair. `raced` marks those that differ in the evaluations needed, and not in their values."""
    ahead = np.where(raced, FASTER, BETTER)
    behind = np.where(raced, SLOWER, WORSE)
    decided = np.where(effect > 0.5, ahead, behind)
    undecided = np.where(equal, TIE, UNCLEAR)
    return np.where(significant, decided, undecided)


def seen_by(name: str, tests: pd.DataFrame) -> pd.DataFrame:
    """The effects, p-values and verdicts of one competitor against each other one."""
    ahead = tests[tests["first"] == name].set_index("second")
    behind = tests[tests["second"] == name].set_index("first")
    opposite = dict(zip(AHEAD + BEHIND, BEHIND + AHEAD, strict=True))
    behind = behind.assign(effect=1 - behind["effect"], verdict=behind["verdict"].replace(opposite))
    return pd.concat([behind, ahead])[["effect", "p_holm", "verdict"]]
