"""Convergence: the runs' histories on one grid of evaluations, as quartiles and as shares of targets reached."""

from collections.abc import Sequence

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.reports.standings import Standings

TARGETS = np.logspace(-8, 2, 51)  # gaps to the optimum, as in the BBOB suite
_POINTS = 100


class Curves:
    """The best cost so far of the runs of some competitors. Where the optimum is known, costs are gaps to it."""

    def __init__(self, standings: Standings, names: Sequence[str]) -> None:
        assert standings.results.histories is not None
        runs = standings.runs
        self.budgets = runs.groupby("case")["evals"].max().fillna(1.0)
        ends = self.budgets.to_numpy()[:_POINTS]
        self.evals = np.unique(np.concatenate([np.geomspace(1, max(self.budgets.max(), 1), _POINTS).round(), ends]))
        wanted = runs["competitor"].isin(names).to_numpy()
        self.runs = runs[wanted].reset_index(drop=True)
        self.costs = np.full((len(self.runs), len(self.evals)), np.inf, dtype=np.float32)
        recorded = np.zeros(len(self.runs), dtype=bool)
        histories = (history for history, keep in zip(standings.results.histories(), wanted, strict=True) if keep)
        origins = self.runs["optimum"].fillna(0.0)
        with np.errstate(over="ignore"):
            for row, (history, sign, origin) in enumerate(zip(histories, self.runs["sign"], origins, strict=True)):
                if len(history):
                    latest = history[:, 0].searchsorted(self.evals, side="right") - 1
                    self.costs[row] = np.where(latest < 0, np.inf, sign * (history[latest, 1] - origin))
                    recorded[row] = True
        # Another library's results have no histories, which is not the same as getting nowhere.
        groups = self.runs.groupby(["case", "competitor"], sort=False).indices
        failed = self.runs["failed"].to_numpy()
        self.members = {key: rows for key, rows in groups.items() if (recorded[rows] | failed[rows]).all()}

    def quartiles(self, case: str, name: str) -> tuple[Floats, Floats]:
        """Evaluations, and three rows of costs. They are NaN until that share of the runs has a feasible value."""
        within = self.evals <= self.budgets[case]
        with np.errstate(invalid="ignore"):
            found = np.quantile(
                self.costs[self.members[case, name]][:, within].astype(float), [0.25, 0.5, 0.75], axis=0
            )
        return self.evals[within], np.where(np.isfinite(found), found, np.nan)

    def share_of_targets(self, name: str, cases: Sequence[str]) -> Floats:
        """The share of (run, target) pairs reached at each point of the grid. Every case weighs the same."""
        units = self.runs["unit"].to_numpy()
        shares = []
        for case in cases:
            rows = self.members[case, name]
            missed = np.searchsorted(TARGETS * units[rows[0]], self.costs[rows])
            shares.append(1 - missed.mean(axis=0) / len(TARGETS))
        return np.mean(shares, axis=0)
