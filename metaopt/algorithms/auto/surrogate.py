"""Bayesian optimisation for short runs on mixed spaces: each trial maximises the expected improvement.

The Gaussian process is fitted to ln(f - lowest + shift), with the shift that makes the data likeliest, since a few
very bad values would otherwise swamp the rest. The improvement is maximised by several hill climbs side by side. The
points of a batch are chosen in turn, each as if the earlier ones had met their prediction.
"""

from typing import NamedTuple

import numpy as np

from metaopt.algorithms.numerics.gaussian_process import (
    GaussianProcess,
    Posterior,
    condition,
    factorise,
    improve_parameters,
    make_process,
    measure_gradient,
    misfits,
    predict,
)
from metaopt.algorithms.operators.genes import UNORDERED, Genes, active_together, centred, make_genes
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, Scalars, SearchTask, scalars
from metaopt.core.arrays import Floats
from metaopt.core.blas import one_blas_thread
from metaopt.core.elementary import normal_excess
from metaopt.core.jit import kernel
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.random import Rng

FIRST_SAMPLE = 10  # points
CAPACITY = 120  # points in the model
SHIFTS = np.array([0.01, 0.04, 0.16, 0.64, 2.56])
PESSIMISM = 0.5  # the prior's mean lies this far from the mean target to the worst, which keeps trials off the edges
FIT_WORK = 1_000_000  # a fit takes this many steps of Adam over the cube of the number of points
CLIMBS = 3
CLIMB_STEPS = 8
MOVES = 16  # that a climb tries at each step
_KNOWN = 1e-10  # the squared distance within which a point is one of the data, rounding included


class SurrogateState(NamedTuple):
    trial: Floats
    points: Floats  # the first `now.count` have been evaluated
    costs: Floats
    gp: GaussianProcess
    genes: Genes
    now: Scalars


def _warped(costs: Floats) -> tuple[Floats, Floats]:
    """The targets of sorted costs under each shift, in units of the median's lead, and -ln of each Jacobian."""
    valid = int((costs < INFEASIBLE).sum())
    leads = costs[:valid] - costs[0]
    upper = leads[valid // 2 :]
    unit = upper[upper > 0].min() if upper.any() else 0.0
    targets = np.zeros((len(SHIFTS), len(costs)))
    targets[:, :valid] = np.log1p(np.minimum(leads / np.maximum(SHIFTS * unit, 1e-300)[:, None], 1e100))
    jacobians = targets.sum(axis=1) + valid * np.log(SHIFTS)
    for rank in range(max(valid, 1), len(costs)):  # infeasible and failed points follow by rank
        last = targets[:, rank - 1]
        is_worse = costs[rank] > costs[rank - 1]
        targets[:, rank] = last + np.where(last > 0, last, 1.0) / len(costs) if is_worse else last
    means = targets.mean(axis=1)
    return targets - (means + PESSIMISM * (targets[:, -1] - means))[:, None], jacobians


def fit(s: SurrogateState) -> tuple[Posterior, Floats]:
    """Improve the kernel's parameters. Return the process on the points, best first, and their targets."""
    order = s.costs[: s.now["count"]].argsort(kind="stable")
    points = s.points[order]
    warped, jacobians = _warped(s.costs[order])
    for _ in range(min(max(FIT_WORK // len(order) ** 3, 1), 10)):
        improve_parameters(s.gp)
        data = factorise(s.gp, points)
        targets = warped[np.argmin(jacobians + misfits(data, warped))]
        posterior = condition(data, targets)
        measure_gradient(s.gp, posterior)
    return posterior, targets


@kernel
def _expected_improvements(lowest: float, means: Floats, deviations: Floats, out: Floats) -> None:
    """Where one would underflow, it is continued by a negative number that keeps the order."""
    for i in vrange(len(out)):
        z = (lowest - means[i]) / deviations[i]
        out[i] = z if z < -5.0 else deviations[i] * normal_excess(z)


def _heights(gp: GaussianProcess, posterior: Posterior, lowest: float, points: Floats) -> Floats:
    means, deviations, nearest = predict(gp, posterior, points)
    heights = np.empty(len(points))
    _expected_improvements(lowest, means, deviations, heights)
    heights[nearest < _KNOWN] = -np.inf
    return heights


def _draw_moves(genes: Genes, generator: np.random.Generator, reach: Floats) -> Floats:
    """The offsets that each step of each climb tries. Half change one coordinate, and the others a few.

    Ordered coordinates move by normal steps, which mostly shrink as a climb goes on. Others move to any other option.
    """
    dim = len(genes.kind)
    shape = CLIMB_STEPS, CLIMBS, MOVES, 1
    changed = generator.integers(dim, size=shape) == np.arange(dim)
    changed[:, :, ::2] |= generator.random((CLIMB_STEPS, CLIMBS, MOVES // 2, dim)) < 1.7 / dim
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


def _choose(s: SurrogateState, generator: np.random.Generator, posterior: Posterior, lowest: float) -> Floats:
    """Climb from the best point and from other good ones, and return the highest point found."""
    known = posterior.data.points[: s.now["count"]]
    ranks = (len(known) * generator.random(CLIMBS) ** 3).astype(int)
    ranks[0] = 0
    centres = known[ranks]
    reach = np.maximum(np.abs(known[:8, None] - centres).max(axis=0), 1e-9)
    is_unordered = s.genes.kind == UNORDERED
    edge = np.divide(0.5, s.genes.levels, out=np.zeros(len(is_unordered)), where=s.genes.levels > 0)
    climbs = np.arange(CLIMBS)
    heights = np.full(CLIMBS, -np.inf)
    for offsets in _draw_moves(s.genes, generator, reach):
        moved = centres[:, None] + offsets
        moved = np.where(is_unordered, moved % 1.0, np.minimum(np.maximum(moved, edge), 1.0 - edge))
        tried = _heights(s.gp, posterior, lowest, moved.reshape(CLIMBS * MOVES, -1)).reshape(CLIMBS, MOVES)
        best = tried.argmax(axis=1)
        centres = np.where((tried[climbs, best] > heights)[:, None], moved[climbs, best], centres)
        heights = np.maximum(heights, tried[climbs, best])
    return centred(s.genes, centres[heights.argmax()])


def ask(s: SurrogateState, rng: Rng, progress: float) -> int:
    generator = rng.generator()
    with one_blas_thread(), np.errstate(all="ignore"):
        posterior, targets = fit(s)
        for i in range(len(s.trial)):
            if i:
                last = s.trial[i - 1 : i]
                targets = np.append(targets, max(predict(s.gp, posterior, last)[0][0], targets[0]))
                posterior = condition(factorise(s.gp, np.vstack([posterior.data.points, last])), targets)
            s.trial[i] = _choose(s, generator, posterior, targets[0])
    return len(s.trial)


def tell(s: SurrogateState, costs: Floats) -> None:
    """When there is no room, a new point takes the place of one of the worst."""
    count = s.now["count"]
    worst_first = s.costs[:count].argsort(kind="stable")[::-1]
    rows = np.concatenate([np.arange(count, len(s.points)), worst_first])[: len(costs)]
    s.costs[rows] = costs
    s.points[rows] = centred(s.genes, s.trial[: len(costs)])
    s.now["count"] = min(count + len(costs), len(s.points))


class Surrogate(Algorithm):
    """Bayesian optimisation with a Gaussian process, for spaces without permutations."""

    ask = ask
    tell = tell

    learns_from_each_point = True

    def sample_size(self, task: SearchTask) -> int:
        return max(FIRST_SAMPLE, min(task.batch, task.budget))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> SurrogateState:
        genes = make_genes(task.space)
        count = len(points)
        rows = min(task.batch, task.budget)
        capacity = CAPACITY + rows
        known = np.zeros((capacity, task.dim))
        known_costs = np.zeros(capacity)
        known[:count] = centred(genes, points)
        known_costs[:count] = costs
        return SurrogateState(
            trial=np.empty((rows, task.dim)),
            points=known,
            costs=known_costs,
            gp=make_process(task, genes),
            genes=genes,
            now=scalars(count=count),
        )
