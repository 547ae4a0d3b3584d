"""The problem `dnn-init`."""

from __future__ import annotations

from functools import partial

from metaopt.core.parameters import param
from metaopt.core.problem import Problem
from metaopt_problems.effort.holdout import Holdout
from metaopt_problems.effort.network.settings import SEARCHES, NetworkSettings
from metaopt_problems.effort.tables.recipe import TableRecipe


class DnnInit(Holdout, TableRecipe, NetworkSettings):
    """Choose the initial weights of a deep network that estimates software effort.

    The value is the loss before any training. The report then trains by Adam, from those weights and from He's.
    """

    search: str = param(
        "compact", "compact: a scale for each hidden layer, and the last layer; all: every weight", choices=SEARCHES
    )
    sample: int = param(0, "the seed of the He weights that are scaled, and that are compared with", low=0)

    def check(self) -> None:
        Holdout.check(self)
        NetworkSettings.check(self)

    def build(self) -> Problem:
        from metaopt_problems.effort.models.encoding import learn_encoding
        from metaopt_problems.effort.network.report import report
        from metaopt_problems.effort.network.search import make_search
        from metaopt_problems.effort.network.stopping import inner_splits

        table = self.table()
        plan = self.plan(table)
        _, x, y = learn_encoding(table.X, table.y.to_numpy(float), self.scaling)
        search = make_search(self.search, self.shape(x.shape[1]), x, y, self.sample)
        fits = [len(y), *(len(split.train) for split in plan.splits)]
        search.problem.report = partial(report, self, table, plan, search)
        search.problem.refits = len(plan.splits) + sum(len(inner_splits(self, rows, 0)) for rows in fits)
        return search.problem
