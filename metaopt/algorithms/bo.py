"""Bayesian optimisation: each trial maximises the gain that Gaussian processes expect of it.

It follows Jones, Schonlau and Welch (1998), "Efficient global optimization of expensive black-box functions": a Latin
hypercube, and then the expected improvement. With several objectives that is of the hypervolume (Emmerich, Giannakoglou
and Naujoks 2006). It is multiplied by the chance that the constraints hold (Schonlau, Welch and Jones 1998). A point
that is pending is believed to meet its prediction (Ginsbourger, Le Riche and Carraro 2010). Under noise the lowest
predicted mean takes the place of the lowest value (Picheny, Wagner and Ginsbourger 2013).

Departures:
- The first point is the centre of the box. Points from elsewhere take the places of the first ones.
- The kernel is Matérn's 5/2, with priors on its parameters and a term for noise (`numerics/gaussian_process.py`).
- An objective is modelled as ln(f - lowest + shift), with the likeliest of five shifts, since a few very bad values
  would otherwise swamp the rest. The prior's mean is worse than the mean value.
- For one objective the predicted deviation is doubled at first, since a process that was fitted to few points is too
  sure of itself. The factor falls to a half at the end of the budget, when there is no time left to use a discovery.
- The constraints share one kernel, and are modelled by their inverse hyperbolic sines. Not to fail is a further
  constraint, with a process of its own on the values 1 and -1.
- The gain in hypervolume is estimated from a sample of the undominated region (`numerics/acquisition.py`).
- The gain is maximised by hill climbs from good points, and not by branch and bound. While the trials for one
  objective fail, half of them are held near the best point, as in Eriksson et al. (2019). A model of few points
  expects too much of the corners.
- The model holds at most `points` points: the best and the latest. A budget of more than `rounds` evaluations is spent
  in batches, whose points are the ends of separate climbs. So the time grows only in step with the budget.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.numerics import acquisition
from metaopt.algorithms.numerics.gaussian_process import (
    GaussianProcess,
    Posterior,
    at_rest,
    believe,
    condition,
    factorise,
    improve_parameters,
    make_process,
    measure_gradient,
    misfits,
    predict,
)
from metaopt.algorithms.operators.genes import ORDERED, UNORDERED, Genes, active_together, centred, make_genes
from metaopt.core.algorithm import Algorithm, Observations, SearchTask, Stage
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.blas import one_blas_thread
from metaopt.core.outputs import INFEASIBLE, INVALID
from metaopt.core.parameters import param
from metaopt.core.random import Rng
from metaopt.core.spaces.space import LOG

SHIFTS = np.array([0.01, 0.04, 0.16, 0.64, 2.56])  # in units of the median's distance from the lowest value
PESSIMISM = 0.25  # the prior's mean lies this far from the mean target to the worst, which keeps trials off the edges
FIRST_DOUBT = 2.0  # the factor on the predicted deviation of a single objective, at the start of the budget
LAST_DOUBT = 0.5  # and at its end
FIT_WORK = 1_000_000  # a fit takes this many steps of Adam over the cube of the number of points
MOST_FIT_STEPS = 10
CLIMBS = 3
CLIMB_STEPS = 8
MOVES = 16  # that a climb tries at each step
MOVES_IN_A_BATCH = 2  # the same where each climb gives a point
RADII = 1.0, 1.0, 0.12, 0.12  # of the box around the best point in which the trials after a gain lie, in turn
ROUGHENING = 20.0  # see `numerics/gaussian_process.py`
SLIGHT_ROUGHENING = 3.0  # under noise and for a front, where the trend matters more than the detail
MARGIN = 0.5  # of the reference point beyond the front, as a share of its range
_STAGE = 10  # evaluations
_MOST_BELIEVED = 64  # pending points
_MOST_CELLS = 50_000  # of a batch
_MOST_BATCH = 1000
_KNOWN = 1e-10  # the squared distance within which a point is one of the data, rounding included


@dataclass(eq=False)
class Surrogate:
    """What all the stages of a run share."""

    design: Floats  # the first points
    genes: Genes
    steps: Floats  # see Space.steps
    logarithmic: Ints  # the whole numbers on a logarithmic scale
    log_edges: Floats  # of those: rows of the logarithm at 0, and its rise to 1
    objectives: list[GaussianProcess]
    constraints: GaussianProcess
    failures: GaussianProcess
    equality: Bools
    tolerance: Floats
    capacity: int
    noisy: bool

    def suits(self, task: SearchTask) -> bool:
        """Whether the run has shown neither noise nor constraints since it was made."""
        return self.noisy == task.noisy and len(self.equality) == len(task.outputs.equality)


class BoState(NamedTuple):
    trial: Floats
    outputs: Floats
    asked: Floats  # `trial` before the driver has moved it
    observed: Observations
    model: Surrogate
    batch: int  # how many points can be evaluated at a time
    doubt: float  # the factor on the predicted deviation


class Warp(NamedTuple):
    """The map from an objective's values to the targets of its process."""

    lowest: float
    width: float
    offset: float

    def of(self, values: Floats) -> Floats:
        """The targets. A value that is too low to have one gets a target that no prediction reaches."""
        return np.log1p(np.clip((values - self.lowest) / self.width, -1.0 + 1e-15, 1e100)) - self.offset

    def inverse(self, targets: Floats) -> Floats:
        """The values of some targets."""
        return self.lowest + self.width * np.expm1(np.minimum(targets + self.offset, 230.0))


class Requirement(NamedTuple):
    """The process of outputs that must lie below their limits."""

    gp: GaussianProcess
    posterior: Posterior
    limits: Floats


def canonical(model: Surrogate, points: Floats) -> Floats:
    """The same points, each in the one place of the cube that stands for it in the model."""
    points = centred(model.genes, points)
    if len(model.logarithmic):
        low, rise = model.log_edges
        shares = np.clip(points[:, model.logarithmic], 1e-9, 1.0 - 1e-9)
        points[:, model.logarithmic] = (np.log(np.rint(np.exp(low + rise * shares))) - low) / rise
    for start, stop in model.genes.permutations:
        points[:, start:stop] = (points[:, start:stop].argsort(kind="stable").argsort() + 0.5) / (stop - start)
    return points


def _scaled(outputs: Floats) -> Floats:
    """Each column divided by its largest size, so that no difference overflows. What is not finite becomes NaN."""
    outputs = np.where(np.isfinite(outputs), outputs, np.nan)
    return outputs / np.fmax.reduce(np.abs(outputs), axis=0, initial=5e-324)


def _values(model: Surrogate, observed: Observations) -> Floats:
    """A column for each objective, with NaN where a point has failed."""
    own = observed.outputs[:, : observed.outputs.shape[1] - len(model.equality)]
    if own.shape[1] > len(model.objectives):  # residuals
        own = np.where(observed.costs < INFEASIBLE, observed.costs, (own * own).sum(axis=1))[:, None]
    return _scaled(np.where((observed.costs < INVALID)[:, None], own, np.nan))


def _dominators(values: Floats) -> Ints:
    """How many rows dominate each row."""
    is_no_worse = np.ones((len(values), len(values)), bool)
    for column in values.T:
        is_no_worse &= column[:, None] <= column
    return (is_no_worse & ~is_no_worse.T).sum(axis=0)


def _best_first(values: Floats, costs: Floats, generator: np.random.Generator) -> Ints:
    """The rows by their costs. Feasible points with several objectives go by how many dominate them, and by chance."""
    if values.shape[1] == 1:
        return costs.argsort(kind="stable")
    ranks = costs.copy()
    is_feasible = costs < INFEASIBLE
    ranks[is_feasible] = _dominators(values[is_feasible]) + generator.random(is_feasible.sum())
    return ranks.argsort(kind="stable")


def _make_room(model: Surrogate, observed: Observations, generator: np.random.Generator) -> None:
    """Keep the best points, and give a quarter of the places to the latest of the others."""
    if len(observed.costs) > model.capacity:
        order = _best_first(_values(model, observed), observed.costs, generator)
        best = model.capacity - model.capacity // 4
        latest = np.sort(order[best:])[best - model.capacity :]
        observed.keep(np.sort(np.append(order[:best], latest)))


def _fit(gp: GaussianProcess, points: Floats, choices: Floats, penalties: Floats) -> tuple[Posterior, int]:
    """Improve the kernel's parameters. Return the process on the likeliest of some tables of targets, and which."""
    chosen = 0
    for _ in range(min(max(FIT_WORK // len(points) ** 3, 1), MOST_FIT_STEPS)):
        improve_parameters(gp)
        data = factorise(gp, points)
        if len(choices) > 1:
            chosen = int(np.argmin(penalties + misfits(data, choices[:, 0])))
        posterior = condition(data, choices[chosen])
        measure_gradient(gp, posterior)
    return posterior, chosen


def fit_objective(gp: GaussianProcess, points: Floats, values: Floats) -> tuple[Posterior, Warp]:
    """The process of one objective, under the shift that makes its values likeliest."""
    lowest = values.min()
    upper = np.sort(values)[len(values) // 2 :] - lowest
    widths = SHIFTS * max(upper[upper > 0].min(initial=2.0), 1e-100)
    targets = np.log1p((values - lowest) / widths[:, None])
    jacobians = targets.sum(axis=1) + len(values) * np.log(SHIFTS)
    means = targets.mean(axis=1)
    offsets = means + PESSIMISM * (targets.max(axis=1) - means)
    posterior, chosen = _fit(gp, points, (targets - offsets[:, None])[:, None], jacobians)
    return posterior, Warp(lowest, widths[chosen], offsets[chosen])


def _excesses(model: Surrogate, outputs: Floats) -> Floats:
    """A row for each constraint, which is at most 0 where that holds. An equality is two inequalities."""
    own = outputs[:, -len(model.equality) :]
    excess = np.hstack([own, -own[:, model.equality]])
    excess -= np.append(np.where(model.equality, model.tolerance, 0.0), model.tolerance[model.equality])
    excess = np.nan_to_num(_scaled(excess).T, nan=1.0)
    sizes = np.sort(np.abs(excess))[:, len(outputs) // 2, None]
    return np.arcsinh(excess / np.where(sizes > 1e-100, sizes, 1.0))


def _fit_requirement(gp: GaussianProcess, points: Floats, excesses: Floats) -> Requirement:
    means = excesses.mean(axis=1)
    posterior, _ = _fit(gp, points, (excesses - means[:, None])[None], np.zeros(1))
    return Requirement(gp, posterior, -means)


class Outlook:
    """The processes of one round, and what they expect a trial to gain."""

    def __init__(self, s: BoState, generator: np.random.Generator, noisy: bool) -> None:
        self.model = model = s.model
        self.generator = generator
        self.doubt = s.doubt
        values = _values(model, s.observed)
        is_valid = ~np.isnan(values).any(axis=1)
        values = values[is_valid]
        points = s.observed.points[is_valid]
        costs = s.observed.costs[is_valid]
        fits = [fit_objective(gp, points, column) for gp, column in zip(model.objectives, values.T, strict=True)]
        self.objectives = [posterior for posterior, _ in fits]
        self.warps = [warp for _, warp in fits]
        self.requirements = []
        if len(model.equality):
            excesses = _excesses(model, s.observed.outputs[is_valid])
            self.requirements.append(_fit_requirement(model.constraints, points, excesses))
        is_feasible = costs < INFEASIBLE
        if noisy:
            values = self._predicted_values(points)
            costs = np.where(is_feasible, values[:, 0], costs)
        self.ranked = points[_best_first(values, costs, generator)]
        self.feasible = values[is_feasible]
        self._aim()
        if not is_valid.all():
            self._believe_values(s.observed.points[~is_valid])
            failures = np.where(is_valid, -1.0, 1.0)[None]
            self.requirements.append(_fit_requirement(model.failures, s.observed.points, failures))

    def _predicted_values(self, points: Floats) -> Floats:
        parts = zip(self.model.objectives, self.objectives, self.warps, strict=True)
        return np.column_stack([warp.inverse(predict(gp, posterior, points)[0][0]) for gp, posterior, warp in parts])

    def _aim(self) -> None:
        """Find what a trial has to beat: the lowest target of each objective, and for several the front."""
        lows = self.feasible.min(axis=0, initial=np.inf)
        self.lowest = [float(warp.of(low)) for warp, low in zip(self.warps, lows, strict=True)]
        if len(self.warps) == 1 or not len(self.feasible):
            return
        front = self.feasible[_dominators(self.feasible) == 0]
        spans = np.ptp(front, axis=0)
        spans = np.where(spans > 0, spans, [warp.width for warp in self.warps])
        region = acquisition.sample_undominated(front, front.max(axis=0) + MARGIN * spans, self.generator)
        places = [warp.of(row) for warp, row in zip(self.warps, region.places, strict=True)]
        self.region = region._replace(places=np.array(places))

    def _believe_values(self, points: Floats) -> None:
        """Add points to the objectives' processes at their predicted values.

        Without constraints, none is believed to beat the lowest value. With them, an infeasible one may well do so.
        """
        for k, gp in enumerate(self.model.objectives):
            least = -np.inf if len(self.model.equality) else self.lowest[k]
            self.objectives[k] = believe(gp, self.objectives[k], points, least)

    def believe(self, points: Floats) -> None:
        """Go on as if these points had met their predictions."""
        holds = np.ones(len(points), bool)
        for k, (gp, posterior, limits) in enumerate(self.requirements):
            holds &= (predict(gp, posterior, points)[0] <= limits[:, None]).all(axis=0)
            self.requirements[k] = Requirement(gp, believe(gp, posterior, points, -np.inf), limits)
        self._believe_values(points)
        self.feasible = np.vstack([self.feasible, self._predicted_values(points)[holds]])
        self._aim()

    def heights(self, points: Floats) -> Floats:
        """The logarithm of each point's expected gain. While no point is feasible, to be feasible is the gain."""
        pairs = zip(self.model.objectives, self.objectives, strict=True)
        means, deviations, nearest = zip(*(predict(gp, posterior, points) for gp, posterior in pairs), strict=True)
        heights = np.where(nearest[0] < _KNOWN, -np.inf, 0.0)
        for gp, posterior, limits in self.requirements:
            heights += acquisition.log_chance_below(limits, *predict(gp, posterior, points)[:2])
        if not len(self.feasible):
            return heights
        if len(means) == 1:
            deviation = self.doubt * deviations[0][0]
            return heights + acquisition.log_expected_improvement(self.lowest[0], means[0][0], deviation)
        return heights + acquisition.log_expected_volume(self.region, np.vstack(means), np.vstack(deviations))


def _draw_moves(genes: Genes, generator: np.random.Generator, reach: Floats, moves: int) -> Floats:
    """The offsets that each step of each climb tries. Half change one coordinate, and the others a few.

    Ordered coordinates move by normal steps, which mostly shrink as a climb goes on. Others move to any other option.
    """
    climbs, dim = reach.shape
    shape = CLIMB_STEPS, climbs, moves, 1
    changed = generator.integers(dim, size=shape) == np.arange(dim)
    changed[:, :, ::2] |= generator.random((CLIMB_STEPS, climbs, moves // 2, dim)) < 1.7 / dim
    if len(inner := genes.conditions[:, 0]):  # most of these are inactive, so more of them must move
        changed[..., inner] |= generator.random((*shape[:-1], len(inner))) < 1 / active_together(genes)[inner]
    step, climb, _, j = changed.nonzero()
    u, v = generator.random((2, len(j)))
    sizes = np.where(u < 0.1, 2.0 ** (-6.0 * v), reach[climb, j] * 2.0 ** (-0.4 * step - 2.0 * v))
    steps = sizes * generator.standard_normal(len(j))
    levels = np.maximum(genes.levels[j], 1.0)
    whole = np.copysign(np.maximum(np.rint(np.abs(steps) * levels), 1.0), steps) / levels
    other = (1.0 + np.floor(v * (levels - 1.0))) / levels
    offsets = np.zeros(changed.shape)
    offsets[changed] = np.where(genes.kind[j] == UNORDERED, other, np.where(genes.levels[j] > 0, whole, steps))
    return offsets


def _choose(outlook: Outlook, generator: np.random.Generator, count: int, radius: float) -> Floats:
    """Climb from good points, within a radius of the best, and return the highest ends of the climbs.

    A climb that meets only known points, as among few whole numbers, ends at a random point.
    """
    model = outlook.model
    known = outlook.ranked
    climbs = np.arange(max(count, CLIMBS))
    moves = max(CLIMBS * MOVES // len(climbs) // 2 * 2, MOVES_IN_A_BATCH)
    ranks = (len(known) * generator.random(len(climbs)) ** 3).astype(int)
    ranks[0] = 0
    centres = known[ranks]
    reach = np.maximum(np.abs(known[:8, None] - centres).max(axis=0), 1e-9)
    is_unordered = model.genes.kind == UNORDERED
    lower = np.maximum(known[0] - np.maximum(radius, model.steps), 0.0)
    upper = np.minimum(known[0] + np.maximum(radius, model.steps), 1.0)
    heights = np.full(len(climbs), -np.inf)
    for offsets in _draw_moves(model.genes, generator, reach, moves):
        moved = (centres[:, None] + offsets).reshape(len(climbs) * moves, -1)
        moved = canonical(model, np.where(is_unordered, moved % 1.0, np.minimum(np.maximum(moved, lower), upper)))
        tried = outlook.heights(moved)
        best = climbs * moves + tried.reshape(-1, moves).argmax(axis=1)
        centres = np.where((tried[best] > heights)[:, None], moved[best], centres)
        heights = np.fmax(heights, tried[best])
    is_stuck = heights == -np.inf
    centres[is_stuck] = generator.random(centres[is_stuck].shape)
    return centres[np.argsort(-heights, kind="stable")[:count]]


def _propose(s: BoState, generator: np.random.Generator, rows: int) -> Floats:
    """Choose points in turn, each as if the earlier ones were pending. Those of a long run go in groups."""
    _make_room(s.model, s.observed, generator)
    outlook = Outlook(s, generator, s.model.noisy)
    chosen: list[Floats] = []
    last_gain = max(int(s.observed.costs.argmin()), len(s.model.design) - 1)
    idle = len(s.observed.costs) - 1 - last_gain + len(s.observed.pending)
    if len(s.observed.pending):
        outlook.believe(s.observed.pending[-_MOST_BELIEVED:])
    believed_of_a_group = max(s.model.capacity // s.batch, 1)
    for group in np.array_split(np.arange(rows), min(s.batch, rows, _MOST_BELIEVED)):
        if chosen:
            outlook.believe(chosen[-1][:believed_of_a_group])
        radius = 1.0
        if len(s.model.objectives) == 1:
            radius = RADII[(idle + len(chosen)) % len(RADII)]
        chosen.append(_choose(outlook, generator, len(group), radius))
    return np.vstack(chosen)


def ask(s: BoState, rng: Rng, progress: float) -> int:
    """Propose the next points of the design, or else the model's. Until two points have values, draw random ones."""
    generator = rng.generator()
    observed = s.observed
    rows = len(s.trial)
    points = s.model.design[len(observed.costs) + len(observed.pending) :][:rows]
    with one_blas_thread(), np.errstate(all="ignore"):
        if not len(points) and np.count_nonzero(~np.isnan(_values(s.model, observed)).any(axis=1)) > 1:
            points = _propose(s, generator, rows)
        else:
            observed.keep(np.sort(observed.costs.argsort(kind="stable")[: s.model.capacity]))
            points = np.vstack([points, generator.random((rows - len(points), s.trial.shape[1]))])
    s.trial[:rows] = points
    s.asked[:rows] = points
    return rows


def tell(s: BoState, costs: Floats) -> None:
    """Add the rows that were evaluated elsewhere than they were asked, as when moved onto linear constraints.

    The run has observed only the moved points, so the model would go on expecting much of the places that it asked for.
    """
    gp = s.model.constraints
    asked = at_rest(gp, canonical(s.model, s.asked[: len(costs)]))
    known = at_rest(gp, s.observed.points[-2 * len(costs) - s.model.capacity :])
    direction = np.cos(np.arange(1.0, asked.shape[1] + 1))  # along which different points all but never coincide
    gaps = np.abs((asked * direction).sum(axis=1)[:, None] - (known * direction).sum(axis=1))
    is_new = gaps.min(axis=1, initial=np.inf) > 1e-10
    if is_new.any():
        s.observed.add(asked[is_new], costs[is_new], s.outputs[: len(costs)][is_new])


class BayesianOptimisation(Algorithm):
    """Bayesian optimisation with Gaussian processes (Jones, Schonlau and Welch 1998). For costly functions."""

    initial: int = param(3, "points that are evaluated before the first fit", low=2, high=1000, tune=(3, 20))
    points: int = param(120, "most points in the model", low=8, high=2000, tune=(60, 200))
    rounds: int = param(300, "most fits of the model; a longer budget is spent in batches", low=1, high=10**6)

    solves = "value", "residuals", "objectives"
    detects_noise = True
    searches_side_by_side = True
    ask = ask
    tell = tell

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        """Stages are short, so that the model soon hears of noise."""
        return Stage(self, self.begin(task), evals=_STAGE)

    def side_stage(self, task: SearchTask, count: int) -> Stage:
        return Stage(self, self.begin(task), evals=1)

    def sample_size(self, task: SearchTask) -> int:
        return self.initial

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> BoState:
        state = self.begin(task)
        if not len(state.observed.costs):
            state.observed.add(points, costs, task.sample_outputs)
        return state

    def begin(self, task: SearchTask) -> BoState:
        """A state that goes on from all that the run has evaluated."""
        observed = task.observations()
        model = observed.model
        if not (isinstance(model, Surrogate) and model.suits(task)):
            model = observed.model = self._make_model(task)
        wanted = min(math.ceil(task.max_evals / self.rounds), _MOST_BATCH, _MOST_CELLS // task.dim)
        rows = task.whole_batches(max(wanted, 1))
        return BoState(
            trial=np.empty((rows, task.dim)),
            outputs=np.zeros((rows, task.outputs.width)),
            asked=np.empty((rows, task.dim)),
            observed=observed,
            model=model,
            batch=task.batch,
            doubt=FIRST_DOUBT + (LAST_DOUBT - FIRST_DOUBT) * task.spent / task.max_evals,
        )

    def candidates(self, stage: Stage) -> list[Floats]:
        """The point with the lowest predicted mean, if any point has a value."""
        s: BoState = stage.state
        if np.isnan(_values(s.model, s.observed)).any(axis=1).all():
            return []
        generator = np.random.default_rng(0)
        with one_blas_thread(), np.errstate(all="ignore"):
            _make_room(s.model, s.observed, generator)
            return list(Outlook(s, generator, noisy=True).ranked[:1])

    def _make_model(self, task: SearchTask) -> Surrogate:
        space = task.space
        genes = make_genes(space)
        count = min(self.initial, self.points)
        keys, jitter = task.uniform(2 * count * task.dim).reshape(2, count, task.dim)
        design = (keys.argsort(axis=0) + jitter) / count
        design[0] = np.where(genes.kind == ORDERED, 0.5, design[0])
        logarithmic = np.flatnonzero(space.integer & (space.scale == LOG))
        roughening = SLIGHT_ROUGHENING if task.noisy or task.outputs.objectives > 1 else ROUGHENING
        low = np.log(space.lower[logarithmic] - 0.5)
        return Surrogate(
            design=design if space.start is None else space.within_reach(design, space.start),
            genes=genes,
            steps=space.steps,
            logarithmic=logarithmic,
            log_edges=np.array([low, np.log(space.upper[logarithmic] + 0.5) - low]),
            objectives=[make_process(task, genes, roughening) for _ in range(max(task.outputs.objectives, 1))],
            constraints=make_process(task, genes, roughening),
            failures=make_process(task, genes, roughening),
            equality=task.outputs.equality,
            tolerance=task.outputs.tolerance,
            capacity=self.points,
            noisy=task.noisy,
        )
