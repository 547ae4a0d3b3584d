"""The covariance matrix adaptation evolution strategy, with negative weights and BIPOP restarts.

Hansen (2016), "The CMA evolution strategy: a tutorial", with the defaults of its table 1. Restarts: Hansen (2009),
"Benchmarking a BI-population CMA-ES on the BBOB-2009 function testbed". The diagonal form: Ros and Hansen (2008).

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
from typing import Any

import numpy as np

from metaopt.algorithms.cmaes_steps import MARGIN, MIN_STD, CmaesState, ask, fold, tell
from metaopt.core.algorithm import Algorithm, SearchTask, Stage, population, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.limits import MAX_CELLS, check_cells
from metaopt.core.parameters import param
from metaopt.errors import InputError

_MARGIN = 0.01  # of the box at each bound, where the fold bends
_MOST_FULL_DIM = 300


def default_pop(dim: int) -> int:
    return 4 + int(3 * math.log(dim))  # eq. 48


@lru_cache(maxsize=64)
def _strategy(dim: int, pop: int, diagonal: bool, learning: float) -> tuple[Floats, Any]:
    """The weights and rates of table 1, with the counters of a new run."""
    weights = math.log((pop + 1) / 2) - np.log(np.arange(1, pop + 1))  # eq. 49
    positive, negative = weights[: pop // 2], weights[pop // 2 :]
    mu_eff, mu_eff_minus = (float(part.sum() ** 2 / (part**2).sum()) for part in (positive, negative))
    speed_up = learning * ((dim + 2) / 3 if diagonal else 1.0)
    c_sigma = (mu_eff + 2) / (dim + mu_eff + 5)  # eq. 55
    c_1 = min(speed_up * 2 / ((dim + 1.3) ** 2 + mu_eff), 0.5)  # eq. 57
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
        **dict.fromkeys(("sigma", "incumbent", "best", "median"), math.inf),
        **dict.fromkeys(("generation", "flat_fitness", "stagnant", "stopped", "pairs"), 0),
    )


def _limits(steps: Floats) -> Floats:
    limits = np.empty((2, len(steps)))
    limits[MARGIN] = np.where(steps, -0.499 * steps, _MARGIN)
    limits[MIN_STD] = 0.5 * steps / math.sqrt(2.5 + 1.5 * math.log(np.count_nonzero(steps) or 1))
    return limits


def _unfold(point: Floats, margin: Floats) -> Floats:
    margin, inside = margin.clip(0), np.minimum(point, 1 - point)
    return point - np.copysign((np.sqrt(margin) - np.sqrt(np.minimum(inside, margin))) ** 2, 0.5 - point)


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
        weights = _strategy(task.dim, len(points), False, 1.0)[0].clip(0)
        mean = points[0] if task.has_x0 else np.einsum("i,ij", weights, points)
        return self.begin(task, mean, self.step, len(points))

    def begin(self, task: SearchTask, mean: Floats, step: float, pop: int, axes: Ints | None = None) -> CmaesState:
        """A run of `pop` points a generation, spread by `step` around `mean` in the unit cube, along `axes` or all."""
        axes = np.arange(task.dim, dtype=np.int64) if axes is None else axes
        dim, diagonal = len(axes), self.diagonal
        if diagonal is None:  # learning a full matrix takes several times dim^2 evaluations
            diagonal = dim > _MOST_FULL_DIM or (dim > 20 and task.max_evals < 5 * dim**2)
        check_cells(pop, task.dim)
        weights, fresh = _strategy(dim, pop, diagonal, self.learning)
        now, limits = fresh.copy(), _limits(task.space.steps[axes])
        now["sigma"], now["incumbent"] = step, task.best_cost if task.stage else math.inf
        now["pairs"] = pop // 2 if self.mirrored and pop > 3 else 0
        identity = np.ones((dim, 1)) if diagonal else np.eye(dim)
        return CmaesState(
            trial=mean[None].repeat(pop, axis=0),
            axes=axes,
            mean=_unfold(mean[axes], limits[MARGIN]),
            scaling=np.ones(dim),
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

    def candidates(self, stage: Stage) -> list[Floats]:
        search = getattr(stage.state, "search", stage.state)
        point = search.trial[0].copy()
        point[search.axes] = [fold(x, margin) for x, margin in zip(search.mean, search.limits[MARGIN], strict=True)]
        return [point]

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        """Restart with a doubled population or a small one, whichever kind has spent less."""
        if last is None:
            return Stage(self, notes={"kind": "small", "began": 0, "small": 0, "large": 0, "doublings": 0})
        notes: dict[str, Any] = last.notes | {"began": task.spent}
        notes[notes["kind"]] += task.spent - last.notes["began"]
        notes["kind"] = "large" if notes["large"] <= notes["small"] else "small"
        notes["doublings"] += notes["kind"] == "large"
        draws, first = task.uniform(task.dim + 2), self.sample_size(task)
        pop = max(task.affordable(first << min(notes["doublings"], 9), evals_each=50), first)
        step, evals = self.step, None
        if notes["kind"] == "small":
            pop = int(first * (pop / first) ** draws[-1] ** 2)
            step, evals = step * 0.01 ** draws[-2], notes["large"] // 2
        return Stage(
            self, self.begin(task, 0.1 + 0.8 * draws[:-2], step, self.pop or task.whole_batches(pop)), evals, notes
        )
