"""`auto`'s methods where a point has more outputs than its value: constraints, or the residuals of a fit.

Descents on the slopes of those outputs open the search, and restart for as long as they lead. Populations follow, for
what is rough or has many optima, and a descent polishes each incumbent that they find.
"""

import numpy as np

from metaopt.algorithms.al_cmaes import LagrangianCmaes
from metaopt.algorithms.auto import methods
from metaopt.algorithms.auto.rule import Method, Portfolio
from metaopt.algorithms.cmaes import Cmaes, default_pop
from metaopt.algorithms.descent import RestartedDescent
from metaopt.algorithms.lm import LevenbergMarquardt
from metaopt.algorithms.sqp import Sqp
from metaopt.core.algorithm import Stage, Task
from metaopt.core.outputs import INFEASIBLE

_DESCENTS = "first descent", "multistart", "descent", "neighbour"
_SQP, _LM, _LAGRANGIAN, _CMAES = Sqp(), LevenbergMarquardt(), LagrangianCmaes(), Cmaes()


def takes(task: Task) -> bool:
    """Whether these methods are the ones for a problem."""
    return task.constrained or task.outputs.residuals > 0


def _descent(task: Task) -> RestartedDescent:
    return _SQP if task.constrained else _LM


def descent(task: Task, portfolio: Portfolio) -> Stage:
    """SQP or Levenberg-Marquardt, in turn from the best of a new sample and from near the incumbent."""
    return _descent(task).restart(task, sum(portfolio[name].runs for name in _DESCENTS))


def polish(task: Task, portfolio: Portfolio) -> Stage:
    """The same from the incumbent."""
    return _descent(task).from_incumbent(task)


def neighbour(task: Task, portfolio: Portfolio) -> Stage:
    """The same after a change of a few coordinates, mostly integers."""
    return _descent(task).from_neighbour(task)


def ipop(task: Task, portfolio: Portfolio) -> Stage:
    """CMA-ES, on an augmented Lagrangian if there are constraints, with twice the population each time."""
    least, cmaes = default_pop(task.dim), _LAGRANGIAN if task.constrained else _CMAES
    runs = portfolio["ipop"].runs + portfolio["early ipop"].runs
    pop = max(task.affordable(3 * least // 2 << min(runs, 9), evals_each=150), least)
    mean = task.best_point if task.budget < 100 * task.dim else 0.3 + 0.4 * task.uniform(task.dim)
    return Stage(cmaes, cmaes.begin(task, mean, 0.2, task.whole_batches(pop)))


def lshade(task: Task, portfolio: Portfolio) -> Stage:
    """L-SHADE, for longer each time. Its population is small, as ranking by feasibility slows it."""
    return methods.evolve(task, max(1200 * task.dim, 2 * portfolio["lshade"].spent), evals_each=170, for_polish=0.06)


def _has_slopes(task: Task) -> bool:
    return not (task.space.steps.all() or task.noisy)


def _opens(task: Task, portfolio: Portfolio) -> bool:
    return _has_slopes(task) and not portfolio["first descent"].runs


def _smooth(task: Task, portfolio: Portfolio) -> bool:
    """Whether the first descent ended within its turn, and without a search for differences that work."""
    first = portfolio["first descent"]
    return first.state is not None and not first.paused and first.state.model.now["level"] <= 2


def _rough(task: Task, portfolio: Portfolio) -> bool:
    return not _smooth(task, portfolio)


def _may_join(task: Task, portfolio: Portfolio) -> bool:
    """On a rough function, the other global searches wait for a whole run of CMA-ES."""
    return _smooth(task, portfolio) or portfolio["early ipop"].runs > 1


def _descent_fits(task: Task, portfolio: Portfolio) -> bool:
    return _has_slopes(task) and _may_join(task, portfolio)


def _ranking_fits(task: Task, portfolio: Portfolio) -> bool:
    """Ranking alone cannot follow an equality, and seldom finds a feasible point that slopes have missed."""
    hopeless = (task.outputs.equality & ~task.outputs.linear).any() or task.best_cost >= INFEASIBLE
    return task.budget > 300 * task.dim and not hopeless and _may_join(task, portfolio)


def _multistart_fits(task: Task, portfolio: Portfolio) -> bool:
    """On a smooth function, descents have the first evaluations to themselves: fewer, if L-SHADE has room to follow."""
    each = 60 if _ranking_fits(task, portfolio) else 250
    return task.spent < each * task.dim and _smooth(task, portfolio)


def _unpolished(task: Task, portfolio: Portfolio) -> bool:
    return portfolio.leader not in ("", *_DESCENTS) and not portfolio["polish"].fruitless and _has_slopes(task)


def _neighbours_left(task: Task, portfolio: Portfolio) -> bool:
    return portfolio["neighbour"].fruitless < 8 * np.count_nonzero(task.space.steps) and _descent_fits(task, portfolio)


def _unrefined(task: Task, portfolio: Portfolio) -> bool:
    return not portfolio["refinement"].fruitless and _has_slopes(task) and _rough(task, portfolio)


METHODS = {
    method.name: method
    for method in (
        Method("first descent", descent, _opens, share=0.3, local=True),
        Method("multistart", descent, _multistart_fits, share=100),
        Method("polish", polish, _unpolished, share=0.5, delay=1, local=True),
        Method("neighbour", neighbour, _neighbours_left, share=6, delay=2),
        Method("early ipop", ipop, _rough, share=1, delay=4),
        Method("descent", descent, _descent_fits, share=0.5, delay=10),
        Method("lshade", lshade, _ranking_fits, share=0.5, delay=15),
        Method("ipop", ipop, _smooth, share=0.5, delay=30),
        Method("refinement", methods.refinement, _unrefined, share=0.3, delay=100, local=True),
        Method("haco-ba", methods.haco_ba, _ranking_fits, share=0.2, delay=200),
    )
}
