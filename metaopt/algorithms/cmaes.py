"""The covariance matrix adaptation evolution strategy, with negative weights and BIPOP restarts.

Hansen (2016), "The CMA evolution strategy: a tutorial", with the defaults of its table 1. Restarts: Hansen (2009),
"Benchmarking a BI-population CMA-ES on the BBOB-2009 function testbed". The diagonal form: Ros and Hansen (2008).
Equation numbers are those of the tutorial.

Departures, and choices that the papers leave open:
- Points come in opposite pairs (Brockhoff and others 2010), and the default population counts pairs. That does better
  on rugged functions; `mirrored=false` gives the tutorial's sampling.
- A Cholesky factor stands for the symmetric root (Krause, Arbonès and Igel 2016), so no eigenvectors are needed.
- The first mean is the weighted best half of a uniform sample, or the best point if `x0` is given.
- The search is unbounded, and its points are folded into the box, so no bound distorts what is learned.
- An integer's deviation has a floor, so that it can always reach a neighbouring value. It is mirrored at the
  middle of its first and last value, so that the mean cannot drift out of their neighbours' reach.
- Tolerances are relative, and a run that falls too slowly to beat an earlier one ends early.
- A given `pop` holds for every restart, and the default grows no further than the budget can evolve.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.numerics.cholesky import factorise
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, Scalars, SearchTask, Stage, population, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import exp, log, power
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_CELLS, check_cells
from metaopt.core.parameters import param
from metaopt.core.population import argsort, dot
from metaopt.core.random import Rng, fill_normal
from metaopt.errors import InputError

_FOLD_WIDTH = 0.01  # of the box at each bound, where the fold bends
_MOST_FULL_DIM = 300
MARGIN, MIN_STD = range(2)
_MAX_STD = 1 / 3
_TOL_X = 1e-15  # of the unit cube
_TOL_FUN = 1e-12  # relative, so that the objective's units do not matter
_LEAST_PROGRESS = 0.01  # of the way to the incumbent, gained in a window of generations


class CmaesState(NamedTuple):
    """A generation has one column for each point, so that the inner loops are long even in two dimensions."""

    trial: Floats
    axes: Ints  # the coordinates that are searched; the others keep their values in `trial`
    mean: Floats  # before the fold into the cube
    scaling: Floats  # of each coordinate, to keep its deviation within limits
    limits: Floats  # rows MARGIN and MIN_STD
    covariance: Floats  # the lower triangle; a single column if it is diagonal
    cholesky: Floats  # its Cholesky factor
    p_sigma: Floats  # the evolution path of the step size
    p_c: Floats  # and that of the covariance
    z: Floats  # standard normal draws
    y: Floats  # the same, with the covariance
    weights: Floats  # by rank
    mean_weights: Floats  # of each point, in the recombination
    rank_mu_weights: Floats  # of each point, in the rank-mu update
    scratch: Floats  # a number for each point
    order: Ints
    recent: Floats  # the best cost of each of the last generations
    now: Scalars


@kernel
def fold(x: float, margin: float) -> float:
    """Mirror at a margin outside the unit interval, and bend that margin in: a bound becomes a smooth minimum.

    A negative margin is a plain mirror inside the interval.
    """
    period = 2.0 + 4.0 * margin
    x = abs(x + margin - period * np.rint((x + margin) / period)) - margin
    below = max(margin - x, 0.0)
    above = max(x - 1.0 + margin, 0.0)
    return x + (below * below - above * above) / (4.0 * margin)


@kernel
def ask(s: CmaesState, rng: Rng, progress: float) -> int:
    if s.now.stopped:
        return 0
    pop = len(s.trial)
    fill_normal(rng, s.z)  # eq. 38
    diagonal = s.cholesky.shape[1] == 1
    x = s.scratch
    for j, axis in enumerate(s.axes):
        y = s.y[j]
        z = s.z[j]
        factor = s.cholesky[j, 0 if diagonal else j]
        for i in range(s.now.pairs):
            z[pop - 1 - i] = -z[i]
        for i in vrange(pop):
            y[i] = factor * z[i]
        for k in range(0 if diagonal else j):
            z = s.z[k]
            factor = s.cholesky[j, k]
            for i in vrange(pop):
                y[i] += factor * z[i]  # eq. 39
        mean = s.mean[j]
        step = s.now.sigma * s.scaling[j]
        margin = s.limits[MARGIN, j]
        for i in vrange(pop):
            x[i] = fold(mean + step * y[i], margin)  # eq. 40
        for i in vrange(pop):
            s.trial[i, axis] = x[i]
    return pop


@kernel
def _weigh(s: CmaesState) -> None:
    """Give each point the weights of its rank. Equation 46 shrinks a negative one by the length of its step."""
    dim, pop = s.z.shape
    squared_norm = s.scratch
    for i in vrange(pop):
        squared_norm[i] = 0.0
    for j in range(dim):
        for i in vrange(pop):
            squared_norm[i] += s.z[j, i] * s.z[j, i]
    for rank in range(pop):
        i = s.order[rank]
        weight = s.weights[rank]
        s.mean_weights[i] = max(weight, 0.0)
        s.rank_mu_weights[i] = s.now.c_mu * (weight if weight > 0.0 else weight * dim / squared_norm[i])


@kernel
def _adapt(s: CmaesState) -> None:
    """Move the mean, and update the evolution paths, the covariance and the step size."""
    now = s.now
    dim, pop = s.z.shape
    p_sigma = s.p_sigma
    p_c = s.p_c
    weighted_y = s.scratch
    normaliser = math.sqrt(now.c_sigma * (2.0 - now.c_sigma) * now.mu_eff)
    for j in range(dim):
        p_sigma[j] = (1.0 - now.c_sigma) * p_sigma[j] + normaliser * dot(s.mean_weights, s.z[j])  # eq. 43
    path_length = math.sqrt(dot(p_sigma, p_sigma)) / now.chi_n
    now.path_decay *= (1.0 - now.c_sigma) ** 2
    h_sigma = path_length < (1.4 + 2.0 / (dim + 1)) * math.sqrt(1.0 - now.path_decay)
    path_variance = now.c_c * (2.0 - now.c_c)
    normaliser = math.sqrt(path_variance * now.mu_eff) if h_sigma else 0.0
    decay = 1.0 + (0.0 if h_sigma else now.c_1 * path_variance) - now.c_1 - now.c_mu * now.weight_sum
    for j in range(dim):
        y = s.y[j]
        row = s.covariance[j]
        y_w = dot(s.mean_weights, y)  # eq. 41
        s.mean[j] += now.sigma * s.scaling[j] * y_w  # eq. 42
        p_c[j] = (1.0 - now.c_c) * p_c[j] + normaliser * y_w  # eq. 45
        for i in vrange(pop):
            weighted_y[i] = s.rank_mu_weights[i] * y[i]
        first = j if len(row) == 1 else 0
        for k in range(first, j + 1):
            rank_one = now.c_1 * p_c[j] * p_c[k]
            rank_mu = dot(weighted_y, s.y[k])
            row[k - first] = decay * row[k - first] + rank_one + rank_mu  # eq. 47
    now.sigma *= exp(min(now.c_sigma / now.d_sigma * (path_length - 1.0), 1.0))  # eq. 44


@kernel
def _limit_deviations(s: CmaesState) -> float:
    """Keep each coordinate's deviation within the box, and an integer's wide enough to move. Returns the widest."""
    widest = 0.0
    for j in range(len(s.mean)):
        deviation = s.now.sigma * s.scaling[j] * math.sqrt(s.covariance[j, min(j, s.cholesky.shape[1] - 1)])
        s.scaling[j] *= min(max(deviation, s.limits[MIN_STD, j]), _MAX_STD) / deviation
        widest = max(widest, deviation)
    return widest


@kernel
def has_stalled(s: CmaesState, costs: Floats) -> bool:
    """The termination criteria of appendix B.3, and one of ours: too slow to reach the incumbent."""
    now = s.now
    best = costs[s.order[0]]
    median = costs[s.order[len(costs) // 2]]
    worst = costs[s.order[-1]]
    now.flat_fitness = now.flat_fitness + 1 if worst - best <= _TOL_FUN * abs(best) else 0
    now.stagnant = 0 if best < now.best or median < now.median else now.stagnant + 1
    now.best = min(best, now.best)
    now.median = min(median, now.median)
    s.recent[now.generation % len(s.recent)] = highest = lowest = best
    for cost in s.recent:
        highest = max(highest, cost)
        lowest = min(lowest, cost)
    tol_fun = highest - lowest <= _TOL_FUN * abs(best)
    too_slow = highest - lowest < _LEAST_PROGRESS * (now.best - now.incumbent)
    return tol_fun or too_slow or now.flat_fitness > 2 or now.stagnant > now.patience


@kernel
def learn(s: CmaesState, costs: Floats) -> bool:
    """Update the distribution from a generation's costs. False if it has collapsed."""
    argsort(costs, s.order)
    _weigh(s)
    _adapt(s)
    s.now.generation += 1
    return (s.now.generation % s.now.lag != 0 or factorise(s.covariance, s.cholesky)) and _limit_deviations(s) > _TOL_X


@kernel
def tell(s: CmaesState, costs: Floats) -> None:
    s.now.stopped = not learn(s, costs) or has_stalled(s, costs)


def default_pop(dim: int) -> int:
    return 4 + int(3 * math.log(dim))  # eq. 48


def _effective_number(weights: Floats) -> float:
    """The variance effective selection mass: how many equal weights these are worth."""
    return float(np.square(weights.sum()) / (weights**2).sum())


@lru_cache(maxsize=64)
def _strategy(dim: int, pop: int, *, diagonal: bool, learning: float) -> tuple[Floats, Scalars]:
    """The weights and rates of table 1, with the counters of a new run."""
    weights = np.array([log((pop + 1) / 2 / rank) for rank in range(1, pop + 1)])  # eq. 49
    positive = weights[: pop // 2]
    negative = weights[pop // 2 :]
    mu_eff = _effective_number(positive)
    mu_eff_minus = _effective_number(negative)
    speed_up = learning * ((dim + 2) / 3 if diagonal else 1.0)
    c_sigma = (mu_eff + 2) / (dim + mu_eff + 5)  # eq. 55
    c_1 = min(speed_up * 2 / ((dim + 1.3) * (dim + 1.3) + mu_eff), 0.5)  # eq. 57
    c_mu = min(1 - c_1, speed_up * 2 * (0.25 + mu_eff + 1 / mu_eff - 2) / ((dim + 2) ** 2 + mu_eff))  # eq. 58
    positive /= positive.sum()
    alpha_mu = 1 + c_1 / c_mu  # eq. 50
    alpha_mu_eff = 1 + 2 * mu_eff_minus / (mu_eff + 2)  # eq. 51
    alpha_posdef = (1 - c_1 - c_mu) / (dim * c_mu)  # eq. 52
    negative *= min(alpha_mu, alpha_mu_eff, alpha_posdef) / -negative.sum()  # eq. 53
    return weights, scalars(
        mu_eff=mu_eff,
        weight_sum=float(weights.sum()),
        c_sigma=c_sigma,
        d_sigma=1 + 2 * max(0.0, math.sqrt((mu_eff - 1) / (dim + 1)) - 1) + c_sigma,  # eq. 55
        c_c=(4 + mu_eff / dim) / (dim + 4 + 2 * mu_eff / dim),  # eq. 56
        c_1=c_1,
        c_mu=c_mu,
        chi_n=math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim**2)),  # E|N(0, I)|
        lag=1 if diagonal else 1 + dim // (2 * pop),  # generations between factorisations
        patience=50 + 30 * dim // pop,
        path_decay=1.0,
        sigma=math.inf,
        incumbent=math.inf,  # the best cost of the earlier runs
        best=math.inf,
        median=math.inf,  # the lowest of any generation
        generation=0,
        flat_fitness=0,  # generations in a row whose costs were all equal
        stagnant=0,  # generations since `best` or `median` fell
        stopped=0,
        pairs=0,  # of mirrored points
    )


def _limits(steps: Floats, reach: Floats) -> Floats:
    """Each coordinate's margin for `fold`, and its least deviation, which is 0 unless it has steps."""
    stepped = max(int(np.count_nonzero(steps)), 1)
    limits = np.empty((2, len(steps)))
    limits[MARGIN] = np.where(steps, -0.499 * steps, _FOLD_WIDTH * reach)
    limits[MIN_STD] = 0.5 * steps / math.sqrt(2.5 + 1.5 * log(float(stepped)))
    return limits


def _unfold(point: Floats, margin: Floats) -> Floats:
    """The inverse of `fold`: the mean that is folded onto a point of the cube."""
    margin = margin.clip(0)
    inside = np.minimum(point, 1 - point)
    outward = (np.sqrt(margin) - np.sqrt(np.minimum(inside, margin))) ** 2
    return point - np.copysign(outward, 0.5 - point)


class Cmaes(Algorithm):
    """Covariance matrix adaptation, CMA-ES: active, with BIPOP restarts (Hansen 2009, 2016)."""

    pop: int | None = population(None, "points in a generation; by default 4 + 3 ln(dim) pairs, then varied", low=2)
    step: float = param(0.2, "initial step size as a share of the box, sigma", low=1e-12, high=1, tune=(0.05, 0.3))
    learning: float = param(1.0, "factor on the covariance's learning rates", low=0.01, high=3, tune=(0.5, 2))
    mirrored: bool = param(True, "draw the points in opposite pairs")
    diagonal: bool | None = param(None, "learn no correlations; by default where they would not pay or fit")

    ask = ask
    tell = tell

    def sample_size(self, task: SearchTask) -> int:
        if self.diagonal is False and task.dim**2 > MAX_CELLS:
            raise InputError(f"cmaes: a full matrix is past the limit of {math.isqrt(MAX_CELLS):,} coordinates")
        return self.pop or task.whole_batches(default_pop(task.dim) * (2 if self.mirrored else 1))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> CmaesState:
        weights, _ = _strategy(task.dim, len(points), diagonal=False, learning=1.0)
        mean = points[0] if task.has_x0 else (weights.clip(0)[:, None] * points).sum(axis=0)
        return self.begin(task, mean, self.step, len(points))

    def begin(self, task: SearchTask, mean: Floats, step: float, pop: int, axes: Ints | None = None) -> CmaesState:
        """A run of `pop` points a generation, spread by `step` around `mean` in the unit cube, along `axes` or all."""
        axes = np.arange(task.dim, dtype=np.int64) if axes is None else axes
        dim = len(axes)
        diagonal = self.diagonal
        if diagonal is None:  # learning a full matrix takes several times dim^2 evaluations
            diagonal = dim > _MOST_FULL_DIM or (dim > 20 and task.max_evals < 5 * dim**2)
        check_cells(pop, task.dim)
        weights, fresh = _strategy(dim, pop, diagonal=diagonal, learning=self.learning)
        now = fresh.copy()
        reach = task.space.reach[axes]
        limits = _limits(task.space.steps[axes], reach)
        now["sigma"] = step
        now["incumbent"] = task.best_cost if task.stage else math.inf
        now["pairs"] = pop // 2 if self.mirrored and pop > 3 else 0
        identity = np.ones((dim, 1)) if diagonal else np.eye(dim)
        return CmaesState(
            trial=mean[None].repeat(pop, axis=0),
            axes=axes,
            mean=_unfold(mean[axes], limits[MARGIN]),
            scaling=reach,
            limits=limits,
            covariance=identity,
            cholesky=identity.copy(),
            p_sigma=np.zeros(dim),
            p_c=np.zeros(dim),
            z=np.zeros((dim, pop)),
            y=np.zeros((dim, pop)),
            weights=weights.copy(),
            mean_weights=np.zeros(pop),
            rank_mu_weights=np.zeros(pop),
            scratch=np.zeros(pop),
            order=np.zeros(pop, np.int64),
            recent=np.full(10 + 30 * dim // pop, np.inf),
            now=now,
        )

    def set_incumbent(self, state: CmaesState, cost: float) -> None:
        state.now["incumbent"] = cost

    def candidates(self, stage: Stage) -> list[Floats]:
        search = getattr(stage.state, "search", stage.state)  # `al-cmaes` wraps this state in its own
        point = search.trial[0].copy()
        point[search.axes] = [fold(x, margin) for x, margin in zip(search.mean, search.limits[MARGIN], strict=True)]
        return [point]

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        """Restart with a doubled population or a small one, whichever kind has spent less."""
        if last is None:
            return Stage(self, notes={"kind": "small", "began": 0, "small": 0, "large": 0, "doublings": 0})
        notes = dict(last.notes)
        notes["began"] = task.spent
        notes[notes["kind"]] += task.spent - last.notes["began"]
        notes["kind"] = "large" if notes["large"] <= notes["small"] else "small"
        if notes["kind"] == "large":
            notes["doublings"] += 1
        draws = task.uniform(task.dim + 2)
        first = self.sample_size(task)
        pop = max(task.affordable(first << min(notes["doublings"], 9), evals_each=50), first)
        mean = task.space.within_reach(0.1 + 0.8 * draws[:-2], task.best_point)
        step = self.step
        evals = None
        if notes["kind"] == "small":
            pop = int(first * (pop / first) ** draws[-1] ** 2)
            step = step * power(0.01, draws[-2])
            evals = notes["large"] // 2
        return Stage(self, self.begin(task, mean, step, self.pop or task.whole_batches(pop)), evals, notes)
