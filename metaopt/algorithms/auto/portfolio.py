"""The default algorithm. It picks the table of methods that suits the problem, and `rule.py` shares out the budget."""

from metaopt.algorithms.auto import beside, constrained, discrete, pareto, rule
from metaopt.algorithms.auto.continuous import METHODS
from metaopt.algorithms.uh_cmaes import UhCmaes
from metaopt.core.algorithm import Algorithm, SearchTask, Stage


class Auto(Algorithm):
    """A portfolio of local and global methods, which gives most of the budget to those that are gaining."""

    solves = "value", "residuals", "objectives"
    detects_noise = True
    meets_equalities = True
    races_options = True
    searches_side_by_side = True

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        if task.outputs.objectives > 1:
            return pareto.next_stage(task, last, self._for_one_cost)
        return self._for_one_cost(task, last)

    def side_stage(self, task: SearchTask, count: int) -> Stage:
        return beside.side_stage(task, count)

    def _for_one_cost(self, task: SearchTask, last: Stage | None) -> Stage:
        table = constrained.METHODS if constrained.takes(task) else METHODS
        if discrete.takes(task):
            return rule.next_stage(discrete.with_discrete_methods(table), task, last)
        if task.noisy and not task.constrained and task.max_evals > 20 * task.dim:
            return Stage(UhCmaes())
        return rule.next_stage(table, task, last)
