"""How `auto` sets up a run of each of its methods. The tables say when each applies."""

import math

import numpy as np

from metaopt.algorithms.armijo_bfgs import ArmijoBfgs
from metaopt.algorithms.auto.rule import Portfolio
from metaopt.algorithms.bfgs import Bfgs
from metaopt.algorithms.cmaes import Cmaes, default_pop
from metaopt.algorithms.coordinate import CoordinateSearch
from metaopt.algorithms.descent import hop
from metaopt.algorithms.haco_ba import HacoBa
from metaopt.algorithms.trust_region import TrustRegion
from metaopt.core.algorithm import SearchTask, Stage
from metaopt.core.arrays import Floats
from metaopt.core.outputs import INVALID
from metaopt.core.spaces.space import ASINH

_BFGS = Bfgs(restarts=False)
_HOPPING = ArmijoBfgs()
_TRUST_REGION = TrustRegion()
_LOCAL_CMAES = Cmaes(mirrored=False)
_FIRST_CMAES = Cmaes(learning=1.6)
_WIDE_CMAES = Cmaes()
_SWEEP = CoordinateSearch()
_SEPARABILITY_TEST = CoordinateSearch(coupling=1e-3)
_PAST_TRAVELLED = 3.0  # a step size without bounds, over the distance from x0 to the incumbent
_FEW_DIM = 20  # up to which every other descent starts from a new sample
_STRIDE = 0.025  # of the range: the longest step after a hop, so that the descent stays in the basin where it began


def trust_region(task: SearchTask, portfolio: Portfolio) -> Stage:
    """The trust region from the centre, for as long as it is ahead of BFGS, or to the end if that has no room."""
    evals = task.whole_batches(12 * task.dim)
    return Stage(_TRUST_REGION, evals=evals if task.budget > 1.5 * evals else task.budget)


def first_descent(task: SearchTask, portfolio: Portfolio) -> Stage:
    """BFGS from where the trust region ended, if that has run. Bounds that stand for none suggest a start at 0."""
    if portfolio["trust region"].runs and task.best_cost < INVALID:
        return polish(task, portfolio)
    space = task.space
    is_hyperbolic = space.scale == ASINH
    if is_hyperbolic.any() and not task.has_x0 and not task.spent:
        return Stage(_HOPPING, _HOPPING.begin(task, np.where(is_hyperbolic, space.nearest_zero, 0.5)))
    return bfgs(task, portfolio)


def bfgs(task: SearchTask, portfolio: Portfolio) -> Stage:
    """BFGS from the best of a new sample."""
    return Stage(_BFGS.suited_to(task))


def basin_hopping(task: SearchTask, portfolio: Portfolio) -> Stage:
    """BFGS after a hop from the incumbent, or now and then from a new sample, which seldom wins in many dimensions."""
    period = 2 if task.dim <= _FEW_DIM else task.dim // 3
    if portfolio["basin hopping"].runs % period == period - 1:
        return Stage(_HOPPING)
    return Stage(_HOPPING, _HOPPING.begin(task, hop(task), stride=_STRIDE))


def polish(task: SearchTask, portfolio: Portfolio) -> Stage:
    """BFGS from the incumbent."""
    descent = _BFGS.suited_to(task)
    return Stage(descent, descent.begin(task, task.best_point, task.best_cost))


def separability_test(task: SearchTask, portfolio: Portfolio) -> Stage:
    """A sweep along the axes that ends after one round unless the function is a sum over its coordinates."""
    state = _SEPARABILITY_TEST.begin(task, task.best_point, task.best_cost, radius=_radius(task))
    return Stage(_SEPARABILITY_TEST, state, task.budget * 4 // 5)


def sweep(task: SearchTask, portfolio: Portfolio) -> Stage:
    """A whole sweep, which also helps where the coordinates are loosely coupled."""
    return Stage(_SWEEP, _SWEEP.begin(task, task.best_point, task.best_cost, radius=_radius(task)), task.budget)


def ipop(task: SearchTask, portfolio: Portfolio) -> Stage:
    """CMA-ES over the whole box, with a larger population each time if the budget lets that converge."""
    runs = portfolio["ipop"].runs
    pop = _cmaes_pop(task, 3 * 2.3 ** min(runs, 20))
    if not task.spent:
        return Stage(Cmaes(pop=pop))
    mean = task.best_point if task.budget < 100 * task.dim else around_centre(task, 0.1)
    cmaes = _WIDE_CMAES if runs else _FIRST_CMAES
    step = 0.16 if runs else 0.135
    if runs % 2 == 0 and _radius(task) < step:
        mean = task.best_point
        step = _radius(task)
    return Stage(cmaes, cmaes.begin(task, mean, step, pop))


def near_start(task: SearchTask, portfolio: Portfolio) -> Stage:
    """CMA-ES from the incumbent at the scale of `x0`, with twice the population each time if the budget allows."""
    pop = _cmaes_pop(task, 2 * 2 ** min(portfolio["near x0"].runs, 9))
    state = _FIRST_CMAES.begin(task, task.best_point, 0.15, pop)
    state.scaling[:] = task.space.start_spans
    return Stage(_FIRST_CMAES, state)


def refinement(task: SearchTask, portfolio: Portfolio) -> Stage:
    """A narrow CMA-ES around the incumbent, along the coordinates that have no steps."""
    reals = np.flatnonzero(task.space.steps == 0)
    pop = default_pop(len(reals)) * (2 if task.constrained else 1)  # a small one stalls along a constraint's edge
    return Stage(_LOCAL_CMAES, _LOCAL_CMAES.begin(task, task.best_point, 0.005, task.whole_batches(pop), reals))


def haco_ba(task: SearchTask, portfolio: Portfolio) -> Stage:
    """HACO-BA, with twice the archive each time if the budget lets that converge."""
    wanted = 4 * task.dim * 2 ** min(portfolio["haco-ba"].runs, 6)
    size = max(task.affordable(wanted, evals_each=150), 20)
    return Stage(HacoBa(pop=task.whole_batches(size // 3), archive_per_dim=max(size / task.dim, 1)))


def _cmaes_pop(task: SearchTask, multiple: float) -> int:
    """A multiple of CMA-ES's default population, or as much of that as the budget lets converge."""
    least = default_pop(task.dim)
    affordable = task.affordable(int(multiple * least), evals_each=int(60 * math.sqrt(task.dim)))
    return task.whole_batches(max(affordable, least))


def _radius(task: SearchTask) -> float:
    """How far to look where a bound is missing, as a share of the reach.

    The size of `x0` may be mostly an offset. How far the search has come is then a better guess of the scale.
    """
    if task.space.start is None:
        return 1.0
    travelled = float(np.abs((task.best_point - task.space.start) / task.space.reach).mean())
    return min(_PAST_TRAVELLED * travelled, 1.0) or 1.0


def around_centre(task: SearchTask, reach: float) -> Floats:
    """A random point within `reach` of the centre of the box, along each axis."""
    return task.space.within_reach(0.5 + reach * (2 * task.uniform(task.dim) - 1), task.best_point)
