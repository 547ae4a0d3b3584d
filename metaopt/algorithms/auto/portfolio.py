"""The default algorithm: a portfolio of the others. `rule.py` shares out the budget among the `METHODS` below."""

from metaopt.algorithms.auto import constrained, methods, pareto, rule
from metaopt.algorithms.auto.rule import Method, Portfolio
from metaopt.algorithms.bfgs import went_smoothly
from metaopt.algorithms.uh_cmaes import UhCmaes
from metaopt.core.algorithm import Algorithm, Stage, Task
from metaopt.core.outputs import INVALID


def _always(task: Task, portfolio: Portfolio) -> bool:
    return True


def _short(task: Task, portfolio: Portfolio) -> bool:
    return not portfolio["trust region"].runs and task.spent + task.budget <= 100 * task.dim and task.dim <= 40


def _descent_fits(task: Task, portfolio: Portfolio) -> bool:
    room_for_a_step = task.budget >= min(8 * task.dim, 2 * task.dim + 40)
    return room_for_a_step and (not portfolio["bfgs"].runs or task.best_cost >= INVALID)


def _untested(task: Task, portfolio: Portfolio) -> bool:
    fits = task.budget >= 8 * task.dim
    return fits and bool(portfolio["bfgs"].runs) and not portfolio["separability test"].runs


def _smooth(task: Task, portfolio: Portfolio) -> bool:
    descent = portfolio["bfgs restart"].state or portfolio["bfgs"].state
    return descent is not None and went_smoothly(descent) and not _mixed(task, portfolio)


def _multistart_fits(task: Task, portfolio: Portfolio) -> bool:
    return task.budget > 300 * task.dim and _smooth(task, portfolio)


def _rough(task: Task, portfolio: Portfolio) -> bool:
    return not _smooth(task, portfolio)


def _unpolished(task: Task, portfolio: Portfolio) -> bool:
    """A descent that nothing has beaten may have stopped short. Other incumbents lack their last digits."""
    unbeaten = portfolio.leader in ("bfgs", "bfgs restart") and portfolio["ipop"].runs
    separable = portfolio.leader == "separability test" and portfolio["separability test"].spent > task.dim + 1
    wanted = unbeaten or separable or portfolio.leader in _COARSE
    return bool(wanted) and not portfolio["polish"].fruitless


def _unrefined(task: Task, portfolio: Portfolio) -> bool:
    coarse = portfolio.leader in _COARSE or (task.has_x0 and not portfolio["refinement"].runs)
    return coarse and not portfolio["refinement"].fruitless and not task.space.steps.all()


def _unswept(task: Task, portfolio: Portfolio) -> bool:
    return not portfolio["sweep"].fruitless and task.budget > 100 * task.dim


def _swarm_fits(task: Task, portfolio: Portfolio) -> bool:
    return task.budget > 150 * task.dim


def _evolution_fits(task: Task, portfolio: Portfolio) -> bool:
    return task.budget > 300 * task.dim


def _mixed(task: Task, portfolio: Portfolio) -> bool:
    return bool(task.space.steps.any())


def _evolution_opens(task: Task, portfolio: Portfolio) -> bool:
    return _mixed(task, portfolio) and task.budget > 100 * task.dim


def _neighbours_left(task: Task, portfolio: Portfolio) -> bool:
    untried = portfolio["integer step"].fruitless < 2 * task.space.integer.sum()
    return bool(untried and task.spent and not task.space.steps.all())


_COARSE = "sweep", "haco-ba", "lshade", "early lshade"

METHODS = {
    method.name: method
    for method in (
        Method("trust region", methods.trust_region, _short),
        Method("bfgs", methods.first_descent, _descent_fits),
        Method("separability test", methods.separability_test, _untested, delay=3),
        Method("early lshade", methods.early_lshade, _evolution_opens, share=3),
        Method("ipop", methods.ipop, _always, delay=5),
        Method("polish", methods.polish, _unpolished, share=0.4, delay=4, local=True),
        Method("integer step", methods.integer_step, _neighbours_left, share=0.5, delay=2),
        Method("refinement", methods.refinement, _unrefined, share=0.35, delay=30, local=True),
        Method("haco-ba", methods.haco_ba, _swarm_fits, share=0.35, delay=50),
        Method("bfgs restart", methods.bfgs, _multistart_fits, share=0.4, delay=75),
        Method("cmaes restart", methods.cmaes_restart, _rough, share=0.1, delay=450),
        Method("sweep", methods.sweep, _unswept, share=0.07, delay=150),
        Method("lshade", methods.lshade, _evolution_fits, share=0.25, delay=1600),
    )
}


class Auto(Algorithm):
    """A portfolio of local and global methods, which gives most of the budget to those that are gaining."""

    solves = "value", "residuals", "objectives"
    detects_noise = meets_equalities = True

    def next_stage(self, task: Task, last: Stage | None) -> Stage:
        if task.outputs.objectives > 1:
            return pareto.next_stage(task, last, self._for_one_cost)
        return self._for_one_cost(task, last)

    def _for_one_cost(self, task: Task, last: Stage | None) -> Stage:
        if task.noisy and not task.constrained and task.max_evals > 20 * task.dim:
            return Stage(UhCmaes())
        return rule.next_stage(constrained.METHODS if constrained.takes(task) else METHODS, task, last)
