"""Curves over many runs: quartiles of their histories, shares of targets reached, and attainment of Pareto fronts."""

from collections.abc import Sequence

import numpy as np

from metaopt.analysis.ranking import Ranking
from metaopt.core.arrays import Floats

TARGETS = np.logspace(-8, 2, 51)  # gaps to the optimum, as in the BBOB suite
_POINTS = 100


class Curves:
    """The best cost so far of the runs of some competitors. It is infinite until a run has a feasible value."""

    def __init__(self, ranked: Ranking, names: Sequence[str]) -> None:
        assert ranked.results.histories is not None
        wanted = ranked.runs["competitor"].isin(names).to_numpy()
        histories = (history for history, keep in zip(ranked.results.histories(), wanted, strict=True) if keep)
        runs = ranked.runs[wanted].reset_index(drop=True)
        self.runs = runs
        self.budgets = runs["evals"].where(runs["recorded"]).groupby(runs["case"]).max().fillna(1.0)
        grid = np.geomspace(1, max(self.budgets.max(), 1), _POINTS).round()
        self.evals = np.unique(np.concatenate([grid, self.budgets.unique()[:_POINTS]]))
        self.costs = np.full((len(runs), len(self.evals)), np.inf)
        for costs, history, sign, failed in zip(self.costs, histories, runs["sign"], runs["failed"], strict=True):
            if len(history) and not failed:
                latest = history[:, 0].searchsorted(self.evals, side="right") - 1
                costs[latest >= 0] = sign * history[latest[latest >= 0], 1]
        groups = runs.groupby(["case", "competitor"], sort=False).indices
        usable = runs["traced"].to_numpy()
        self.members = {key: rows for key, rows in groups.items() if usable[rows[0]]}

    def quartiles(self, case: str, name: str) -> Floats:
        """The lower quartile, the median and the upper quartile of the costs, each as a row along the grid."""
        ordered = np.sort(self.costs[self.members[case, name]], axis=0)
        places = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
        # Not `np.quantile`, which gives NaN beside an infinite cost.
        return (ordered[np.floor(places).astype(int)] + ordered[np.ceil(places).astype(int)]) / 2

    def share_of_targets(self, name: str, cases: Sequence[str]) -> Floats:
        """The share of (run, target) pairs reached at each point of the grid. Every case weighs the same."""
        origins = (self.runs["sign"] * self.runs["optimum"]).to_numpy()
        units = self.runs["unit"].to_numpy()
        shares = []
        for rows in (self.members[case, name] for case in cases):
            missed = np.searchsorted(TARGETS * units[rows[0]], self.costs[rows] - origins[rows[0]])
            shares.append(1 - missed.mean(axis=0) / len(TARGETS))
        return np.mean(shares, axis=0)


def attainment(fronts: Sequence[Floats], runs: int, share: float) -> Floats:
    """The corners of the region of two costs that this share of the runs dominates (Fonseca and Fleming 1996).

    A failed run counts among the `runs`, and has no front.
    """
    import moocore

    needed = max(int(np.ceil(share * runs)), 1)
    if needed > len(fronts):
        return np.empty((0, 2))
    sets = np.repeat(np.arange(len(fronts)) + 1, [len(front) for front in fronts])
    corners = moocore.eaf(np.vstack(fronts), sets=sets, percentiles=[100 * (needed - 0.5) / len(fronts)])[:, :2]
    return corners[corners[:, 0].argsort()]
