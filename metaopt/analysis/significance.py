"""Which differences in the ranking the runs support."""

from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from metaopt.analysis import pairs, ranks
from metaopt.analysis.ranking import Ranking
from metaopt.analysis.ranks import ALPHA
from metaopt.analysis.scores import score_parts

BETTER, WORSE, TIE, MIXED, UNCLEAR = "better", "worse", "tie", "mixed", "unclear"


class Significance(Ranking):
    """Ranking with their tests, each made on first use."""

    @property
    def family(self) -> int:
        """How many pairs the correction counts: all, although only the leaders' are tested."""
        return len(self.order) * (len(self.order) - 1) // 2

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

    @property
    def tests_runs(self) -> bool:
        return bool(np.isfinite(self.design.overlap))

    @property
    def test(self) -> pairs.Test:
        """The test between two competitors' runs on one case."""
        if self.design.overlap:
            return partial(pairs.corrected_t, overlap=self.design.overlap)
        return pairs.signed_rank if self.design.paired else pairs.rank_sum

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
        return int(self.parts.groupby(["case", "competitor"]).size().median()) if len(self.parts) else 1

    @cached_property
    def runs_needed(self) -> int:
        """How many runs it takes for a verdict from runs alone, if more than there are."""
        return pairs.needed(self.test, self.usual_runs, self.family * len(self.medians))

    @cached_property
    def runs_suffice(self) -> bool:
        """Whether there are enough runs for a test within one case to find anything."""
        return self.tests_runs and pairs.needed(self.test, self.usual_runs, self.family) == self.usual_runs

    @property
    def too_few(self) -> str:
        """For the captions of tests that could not have found anything."""
        if self.generalises or not self.tests_runs or self.runs_needed == self.usual_runs:
            return ""
        return f" There are too few {self.design.run.noun}s for any pair to differ: it takes {self.runs_needed} each."

    @cached_property
    def within(self) -> pd.DataFrame:
        """The tests between each pair on each case, corrected for the pairs of that case."""
        costs, cells = self._samples()
        first, second = cells.add_prefix("first_"), cells.add_prefix("second_")
        met = first.merge(second, left_on="first_case", right_on="second_case")
        met = met[met["first_competitor"] < met["second_competitor"]].reset_index(drop=True)
        p, effect, adjusted = np.ones((3, len(met)))
        starts = met[["first_start", "second_start"]].to_numpy()
        for (n, m), rows in met.groupby(["first_size", "second_size"]).indices.items():
            ours, theirs = costs[starts[rows, :1] + np.arange(n)], costs[starts[rows, 1:] + np.arange(m)]
            p[rows], effect[rows] = self.test(ours, theirs)
        for rows in met.groupby("first_case").indices.values():
            adjusted[rows] = pairs.holm(p[rows], self.family)
        names = np.array(self.leaders, dtype=object)
        columns = {side: names[met[f"{side}_competitor"]] for side in ("first", "second")}
        verdicts = _verdicts(adjusted < ALPHA, effect, met["first_tied"] == met["second_tied"])
        found = {"effect": effect, "p": p, "p_holm": adjusted, "verdict": verdicts}
        return pd.DataFrame({"case": np.array(self.cases, dtype=object)[met["first_case"]], **columns, **found})

    def _samples(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The leaders' costs, and where those of each cell lie. Cases and competitors are given by their places."""
        runs = self.parts.loc[self.parts["competitor"].isin(self.leaders), ["case", "competitor", "run", "tied"]]
        runs["case"] = pd.Index(self.cases).get_indexer(runs["case"])
        runs["competitor"] = pd.Index(self.leaders).get_indexer(runs["competitor"])
        if self.design.paired:  # an unfinished experiment has runs without their partners
            present = runs.groupby(["case", "run"])["competitor"].transform("size")
            runs = runs[present == runs.groupby("case")["competitor"].transform("nunique")].sort_values("run")
        runs = runs.sort_values(["case", "competitor"], kind="stable")
        cells = runs.groupby(["case", "competitor"])["tied"].agg(size="size", tied="median").reset_index()
        return runs["tied"].to_numpy(), cells.assign(start=cells["size"].cumsum() - cells["size"])

    @cached_property
    def overall(self) -> pd.DataFrame:
        """A verdict for each pair, the higher ranked first: across cases if they are enough, else on these cases."""
        table = pd.DataFrame(combinations(self.leaders, 2), columns=["first", "second"])
        ours, theirs = (self.medians[table[side]].to_numpy() for side in ("first", "second"))
        for name, found in {"wins": ours < theirs, "ties": ours == theirs, "losses": ours > theirs}.items():
            table[name] = found.sum(axis=0)
        table = table.join(self._case_by_case(), on=["first", "second"])
        table = table.fillna({"effect": 0.5, "significant_wins": 0, "significant_losses": 0, "p_these": 1.0})
        p, share = pairs.signed_rank(*(self.blocks[table[side]].to_numpy().T for side in ("first", "second")))
        table["p"], table["p_holm"] = p, pairs.holm(p, self.family)
        equal = table["ties"] == len(self.medians)
        if self.generalises:
            return table.assign(verdict=_verdicts(table["p_holm"] < ALPHA, share, equal))
        won, lost = table["significant_wins"] > 0, table["significant_losses"] > 0
        return table.assign(verdict=np.where(won & lost, MIXED, _verdicts(table["p_these"] < ALPHA, won, equal)))

    def _case_by_case(self) -> pd.DataFrame:
        """Each pair's tests within the cases, summed up. `p_these` is the least, corrected for trying every case."""
        within = self.within[self.within["case"].isin(self.medians.index)]
        within = within.assign(won=within["verdict"] == BETTER, lost=within["verdict"] == WORSE)
        found = within.groupby(["first", "second"]).agg(
            effect=("effect", "mean"),
            significant_wins=("won", "sum"),
            significant_losses=("lost", "sum"),
            p_these=("p_holm", "min"),
        )
        return found.assign(p_these=np.minimum(found["p_these"] * len(self.medians), 1.0))


def _verdicts(significant: np.ndarray, effect: np.ndarray, equal: np.ndarray) -> np.ndarray:
    return np.select([significant & (effect > 0.5), significant, equal], [BETTER, WORSE, TIE], UNCLEAR)


def seen_by(name: str, tests: pd.DataFrame) -> pd.DataFrame:
    """The effects, p-values and verdicts of one competitor against each other one."""
    ahead, behind = tests[tests["first"] == name].set_index("second"), tests[tests["second"] == name].set_index("first")
    behind = behind.assign(
        effect=1 - behind["effect"], verdict=behind["verdict"].replace({BETTER: WORSE, WORSE: BETTER})
    )
    return pd.concat([behind, ahead])[["effect", "p_holm", "verdict"]]
