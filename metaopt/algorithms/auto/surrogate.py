"""Bayesian optimisation for short runs on mixed spaces: each trial maximises the expected improvement.

The Gaussian process is fitted to ln(f - lowest + shift), with the shift that makes the data likeliest, since a few
very bad values would otherwise swamp the rest. The improvement is maximised by hill climbing with the moves of
simulated annealing. The points of a batch are chosen in turn, each as if the earlier ones had met their prediction.
"""

from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.numerics.gaussian_process import (
    GaussianProcess,
    condition,
    improve_parameters,
    input_of,
    invert_kernel,
    make_process,
    measure_gradient,
    predict,
)
from metaopt.algorithms.operators.genes import centred
from metaopt.algorithms.operators.moves import (
    FEW,
    MOVE,
    ONE,
    Neighbourhood,
    apply_move,
    draw_move,
    make_neighbourhood,
    review_move,
)
from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, SearchTask, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import log, log1p, normal_excess
from metaopt.core.jit import kernel
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.population import argsort, copy_row
from metaopt.core.random import Rng, uniform

FIRST_SAMPLE = 10  # points
CAPACITY = 120  # points in the model
SHIFTS = (0.01, 0.04, 0.16, 0.64, 2.56)
PESSIMISM = 0.5  # the prior's mean lies this far from the mean target to the worst, which keeps trials off the edges
FIT_WORK = 1_000_000  # a fit takes this many steps of Adam over the cube of the number of points
CLIMBS = 3
CLIMB_MOVES = 70


class SurrogateState(NamedTuple):
    trial: Floats
    points: Floats  # the first `now.count` have been evaluated
    costs: Floats
    order: Ints
    gp: GaussianProcess
    around: Neighbourhood
    move: Any
    candidate: Floats
    now: Any


@kernel
def _set_targets(s: SurrogateState, shift: float) -> float:
    """Warp the costs, with a shift in units of the median's lead over the lowest. Returns -ln of the Jacobian."""
    n = s.now.count
    costs = s.costs
    order = s.order
    targets = s.gp.targets
    valid = 0
    for a in range(n):
        valid += costs[a] < INFEASIBLE
    lowest = costs[order[0]]
    unit = 0.0
    for rank in range(valid - 1, valid // 2 - 1 if valid else -1, -1):
        unit = costs[order[rank]] - lowest if costs[order[rank]] > lowest else unit
    total = jacobian = last = 0.0
    for rank in range(n):
        if rank < valid:
            last = log1p(min((costs[order[rank]] - lowest) / max(shift * unit, 1e-300), 1e100))
            jacobian += last + log(shift)
        elif rank and costs[order[rank]] > costs[order[rank - 1]]:  # infeasible and failed points follow by rank
            last += (last if last > 0.0 else 1.0) / n
        targets[order[rank]] = last
        total += last
    mean = total / n + PESSIMISM * (last - total / n)
    for a in vrange(n):
        targets[a] -= mean
    return jacobian


@kernel
def _fit(s: SurrogateState) -> None:
    gp = s.gp
    n = s.now.count
    argsort(s.costs[:n], s.order)
    gp.now.count = n
    for a in range(n):
        for j in range(s.points.shape[1]):
            gp.inputs[j, a] = input_of(gp, j, s.points[a, j])
    for _ in range(min(max(FIT_WORK // n**3, 1), 10)):
        improve_parameters(gp)
        invert_kernel(gp)
        lowest = np.inf
        shift = 0.0
        for k in range(len(SHIFTS) + 1):  # the last round repeats the best
            tried = SHIFTS[k] if k < len(SHIFTS) else shift
            misfit = _set_targets(s, tried) + condition(gp)
            if misfit < lowest or k == 0:
                lowest = misfit
                shift = tried
        measure_gradient(gp)


@kernel
def _expected_improvement(s: SurrogateState, point: Floats) -> float:
    mean, deviation = predict(s.gp, point)
    z = (s.gp.targets[s.order[0]] - mean) / deviation
    if s.gp.now.nearest <= 1e-24:
        return -np.inf
    if z < -5.0:  # it would underflow, so it is continued by a negative number that keeps the order
        return z
    return deviation * normal_excess(z)


@kernel
def _choose(s: SurrogateState, rng: Rng, trial: Floats) -> None:
    """Climb from the best point and from other good ones, and write the highest point found to `trial`."""
    around = s.around
    move = s.move[0]
    highest = -np.inf
    n = s.now.count
    copy_row(trial, s.points[s.order[0]])
    for climb in range(CLIMBS):
        copy_row(around.point, s.points[s.order[int(n * uniform(rng) ** 3) if climb else 0]])
        for j in range(len(trial)):
            far = 1e-9
            for rank in range(min(n, 8)):
                far = max(far, abs(s.points[s.order[rank], j] - around.point[j]))
            around.step[j] = 0.5 * far
        height = -np.inf
        for _ in range(CLIMB_MOVES):
            draw_move(around, rng, FEW if len(trial) > 1 and uniform(rng) < 0.5 else ONE, move)
            apply_move(around, move, s.candidate)
            improvement = _expected_improvement(s, s.candidate)
            review_move(around, move, -1.0 if improvement > height else 1.0)
            if improvement > height:
                height = improvement
                copy_row(around.point, s.candidate)
        if height > highest:
            highest = height
            copy_row(trial, around.point)


@kernel
def ask(s: SurrogateState, rng: Rng, progress: float) -> int:
    gp = s.gp
    _fit(s)
    for i in range(len(s.trial)):
        if i:
            gp.targets[gp.now.count] = max(predict(gp, s.trial[i - 1])[0], gp.targets[s.order[0]])
            for j in range(s.trial.shape[1]):
                gp.inputs[j, gp.now.count] = input_of(gp, j, s.trial[i - 1, j])
            gp.now.count += 1
            invert_kernel(gp)
            condition(gp)
        _choose(s, rng, s.trial[i])
    return len(s.trial)


@kernel
def tell(s: SurrogateState, costs: Floats) -> None:
    """When there is no room, a new point takes the place of the worst."""
    n = s.now.count
    for i in range(len(costs)):
        row = s.now.count
        if row == len(s.points):
            n -= 1
            row = s.order[n]
        else:
            s.now.count += 1
        s.costs[row] = costs[i]
        copy_row(s.points[row], s.trial[i])


class Surrogate(Algorithm):
    """Bayesian optimisation with a Gaussian process, for spaces without permutations."""

    ask = ask
    tell = tell

    def sample_size(self, task: SearchTask) -> int:
        return max(FIRST_SAMPLE, min(task.batch, task.budget))

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> SurrogateState:
        around = make_neighbourhood(task.space, points[0])
        count = len(points)
        rows = min(task.batch, task.budget)
        capacity = CAPACITY + rows
        known = np.zeros((capacity, task.dim))
        known_costs = np.zeros(capacity)
        known[:count] = centred(around.genes, points)
        known_costs[:count] = costs
        return SurrogateState(
            trial=np.empty((rows, task.dim)),
            points=known,
            costs=known_costs,
            order=np.zeros(capacity, np.int64),
            gp=make_process(task, around.genes, capacity + rows),
            around=around,
            move=np.zeros(1, MOVE),
            candidate=np.zeros(task.dim),
            now=scalars(count=count),
        )
