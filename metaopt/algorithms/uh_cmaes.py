"""CMA-ES for a noisy objective: a large population, uncertainty handling, and an average of its means as the answer.

Hansen, Niederberger, Guzzella and Koumoutsakos (2009), "A method for handling uncertainty in evolutionary optimization
with an application to feedback control of combustion": a few points are evaluated twice, and the step size grows while
the noise changes their ranks too much. Steps then stay long enough for the costs to differ by more than the noise.

Departures:
- The handling begins only when the search stagnates, and never early. Noise that fades near the optimum needs none.
- The noise level is the mean change of rank, as a share of the population. It alone then sets the size of the
  distribution, whose shape is learned more slowly. No point is evaluated more than twice. A repeated point
  is not perturbed, and each of its values is ranked on its own, where the paper averages the two ranks.
- The step size is damped 2.5 times as much as in the tutorial, and the covariance first learns 1.2 times as fast.
- From then on the means are averaged (Polyak and Juditsky 1992). That average is a candidate for the answer, and
  so is the same point with the coordinates that are near a bound put on it.
- The population is as large as the budget lets converge, up to ten times the tutorial's.
- Mirrored pairs shorten the step size's path even where ranks are random, which would shrink the steps under noise.
  So the path's expected length allows for them.
- All else is as in `cmaes`, with its departures.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms import cmaes
from metaopt.algorithms.cmaes import Cmaes, CmaesState, default_pop, has_stalled, learn
from metaopt.core.algorithm import Algorithm, Scalars, SearchTask, Stage, population, scalars
from metaopt.core.arrays import Floats
from metaopt.core.elementary import exp, log
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import copy_row
from metaopt.core.random import Rng

_CMAES = Cmaes(learning=1.2)
_DAMPING = 2.5  # times the tutorial's, as noisy ranks make the step size jitter
_EARLIEST = 0.4  # of the budget
_STAGNATION = 14  # generations without a better best or median cost
_SMOOTHING = 0.2  # of the noise level
_RESPONSE = 2.0  # of the logarithm of the distribution's size to that level
_SLOWING = 0.4  # of the covariance's learning, once ranks are mostly noise
_AVERAGING = 2.0  # in the average, the weight of generation k grows as k^(_AVERAGING - 1)


class UhCmaesState(NamedTuple):
    trial: Floats
    search: CmaesState
    average: Floats  # of the means
    now: Scalars


@kernel
def ask(s: UhCmaesState, rng: Rng, progress: float) -> int:
    now = s.now
    search = s.search
    rows = cmaes.ask(search, rng, progress)
    late = progress > _EARLIEST or search.now.generation > 10 * len(s.average) + 100  # the budget may be a time
    now.handling |= late and search.now.stagnant >= _STAGNATION
    for i in range(rows):
        copy_row(s.trial[i], search.trial[i])
    if now.handling:  # the first points come again, in the places of the next
        for first in range(now.repeats):
            again = first + now.repeats
            copy_row(s.trial[again], search.trial[first])
            for j in range(len(s.average)):
                search.z[j, again] = search.z[j, first]
                search.y[j, again] = search.y[j, first]
    return rows


@kernel
def _rank_change(costs: Floats, repeats: int) -> float:
    """The share of the costs that lie between the two values of a repeated point; 1/3 if all is noise."""
    between = 0
    for i in range(repeats):
        low = min(costs[i], costs[i + repeats])
        high = max(costs[i], costs[i + repeats])
        for cost in costs:
            between += low < cost <= high
    return between / (repeats * len(costs))


@kernel
def _log_size(search: CmaesState) -> float:
    """The logarithm of the distribution's size, which is the geometric mean of its axes."""
    total = 0.0
    dim, columns = search.cholesky.shape
    for j in range(dim):
        total += log(search.cholesky[j, min(j, columns - 1)])
    return log(search.now.sigma) + total / dim


@kernel
def tell(s: UhCmaesState, costs: Floats) -> None:
    now = s.now
    search = s.search
    size = _log_size(s.search)
    sound = learn(search, costs)
    stalled = has_stalled(search, costs)
    if now.handling and sound:
        now.noise += _SMOOTHING * (_rank_change(costs, now.repeats) - now.noise)
        search.now.sigma *= exp(size + _RESPONSE * (now.noise - now.tolerance) - _log_size(search))
        now.averaged += 1.0
        if now.averaged == 1.0:
            search.now.c_mu *= _SLOWING
            search.now.c_1 *= _SLOWING
    search.now.stopped = not sound or (stalled and search.now.flat_fitness > 2)
    for j in range(len(s.average)):
        mean = 0.0  # in the cube: near a bound the search's own mean is drawn to the mirror
        for i in range(len(costs)):
            mean += search.mean_weights[i] * s.trial[i, j]
        s.average[j] += (mean - s.average[j]) / (1.0 + now.averaged / _AVERAGING)


class UhCmaes(Algorithm):
    """CMA-ES with uncertainty handling (Hansen and others 2009) and an averaged mean. For noisy objectives."""

    pop: int | None = population(None, "points in a generation; by default as many as the budget can evolve", low=4)
    step: float = param(0.15, "initial step size as a share of the box, sigma", low=1e-12, high=1, tune=(0.05, 0.3))
    tolerance: float = param(
        0.24, "change of rank, as a share of the population, above which the steps grow", low=0, high=1, tune=(0.1, 0.3)
    )

    detects_noise = True

    ask = ask
    tell = tell

    def sample_size(self, task: SearchTask) -> int:
        affordable = task.affordable(10 * default_pop(task.dim), int(75 * math.sqrt(task.dim)))
        return self.pop or task.whole_batches(max(affordable, default_pop(task.dim) + 4))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> UhCmaesState:
        pop = self.sample_size(task)
        mean = points[0] if task.has_x0 else points[: len(points) // 2 + 1].mean(axis=0)
        search = _CMAES.begin(task, mean, self.step, pop)
        search.now["chi_n"] *= math.sqrt(1 - search.now["mu_eff"] / pop)
        search.now["d_sigma"] *= _DAMPING
        now = scalars(
            tolerance=self.tolerance, noise=self.tolerance, averaged=0.0, repeats=max(pop // 12, 1), handling=0
        )
        return UhCmaesState(np.empty_like(search.trial), search, mean.copy(), now)

    def candidates(self, stage: Stage) -> list[Floats]:
        average = stage.state.average
        search = stage.state.search
        deviations = search.trial.std(axis=0)
        near_bound = np.minimum(average, 1 - average) < np.maximum(2 * deviations, 0.01)
        if not near_bound.any():
            return [average]
        return [average, np.where(near_bound, average.round(), average)]
