"""`auto`'s methods for one value of real variables, with or without integers among them."""

from dataclasses import replace

from metaopt.algorithms.auto import methods
from metaopt.algorithms.auto.rule import Method, Portfolio
from metaopt.core.algorithm import SearchTask
from metaopt.core.outputs import INVALID

_DESCENTS = "bfgs", "basin hopping", "separability test"
_COARSE = "sweep", "haco-ba"  # whose best points lack their last digits
_TRIAL_HOPS = 0.01  # of the evaluations
_MOST_FRUITLESS_HOPS = 15  # for each coordinate, unless a gradient makes them cheap
_WIDE = 0.03  # the share of the box that is at the scale of x0, below which the box counts as wide


def _short(task: SearchTask, portfolio: Portfolio) -> bool:
    rounds = (task.spent + task.budget) / task.batch
    return rounds <= 100 * task.dim and task.dim <= 40 and not task.has_jac


def _undescended(task: SearchTask, portfolio: Portfolio) -> bool:
    room_for_a_step = task.has_jac or task.budget >= min(8 * task.dim, 2 * task.dim + 40)
    return room_for_a_step and (not portfolio["bfgs"].runs or task.best_cost >= INVALID)


def _valid(task: SearchTask, portfolio: Portfolio) -> bool:
    return task.best_cost < INVALID


def _wide_for_start(task: SearchTask, portfolio: Portfolio) -> bool:
    """Whether most bounds are so much wider than the scale of `x0` that a search of the whole box would lose it."""
    spans = task.space.start_spans
    if spans is None or not _valid(task, portfolio):
        return False
    return 2 * int((spans < _WIDE * task.space.reach).sum()) >= task.dim


def _smooth(task: SearchTask, portfolio: Portfolio) -> bool:
    """Whether the last descent found the function smooth."""
    report = portfolio["basin hopping"].report or portfolio["bfgs"].report
    return report is not None and report.smooth and not task.space.has_steps


def _can_hop(task: SearchTask, portfolio: Portfolio) -> bool:
    """Where the function seems rough a few hops are still tried, since one steep start is enough to make it seem so."""
    hopping = portfolio["basin hopping"]
    if hopping.fruitless >= _MOST_FRUITLESS_HOPS * task.dim and not task.has_jac:
        return False
    has_had_few = hopping.spent <= _TRIAL_HOPS * task.spent
    return _valid(task, portfolio) and bool(task.space.continuous.all()) and (has_had_few or _smooth(task, portfolio))


def _many_optima(task: SearchTask, portfolio: Portfolio) -> bool:
    """Whether another method has beaten the descents, or a whole run of CMA-ES has failed to."""
    ipop = portfolio["ipop"]
    finished_runs = ipop.runs - 1 if ipop.paused else ipop.runs
    return portfolio.leader not in _DESCENTS or finished_runs > 0


def _unpolished(task: SearchTask, portfolio: Portfolio) -> bool:
    """Whether the incumbent may lack digits: it is from a coarse search, or from a descent that nothing has beaten."""
    unbeaten = portfolio.leader in ("bfgs", "basin hopping") and portfolio["ipop"].runs > 0
    separable = portfolio.leader == "separability test" and portfolio["separability test"].spent > task.dim + 1
    return unbeaten or separable or portfolio.leader in _COARSE


METHODS = {
    method.name: method
    for method in (
        Method("trust region", methods.trust_region, _short, once="run"),
        Method("bfgs", methods.first_descent, _undescended),
        Method("separability test", methods.separability_test, _valid, delay=3, needs=8, once="run"),
        Method("polish", methods.polish, _unpolished, share=0.4, delay=4, once="incumbent", local=True),
        Method("near x0", methods.near_start, _wide_for_start, share=2, delay=2),
        Method("ipop", methods.ipop, delay=5, companion=True),
        Method("haco-ba", methods.haco_ba, _many_optima, share=0.35, delay=20, needs=150),
        Method("basin hopping", methods.basin_hopping, _can_hop, share=2, delay=15, needs=50),
        Method("sweep", methods.sweep, _valid, share=0.07, delay=50, needs=100, once="incumbent"),
    )
}

# With the user's gradient, a descent takes about a D-th of the evaluations.
WITH_JAC = METHODS | {"basin hopping": replace(METHODS["basin hopping"], share=30, delay=1, needs=0)}
