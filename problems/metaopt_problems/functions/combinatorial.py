"""Three classic problems over permutations and bits: the travelling salesman, the flow shop and the knapsack."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.findings import Findings
from metaopt.core.jit import jit, kernel
from metaopt.core.objective import CompiledObjective
from metaopt.core.parameters import param
from metaopt.core.problem import Problem, Recipe, Refit
from metaopt.core.result import Result
from metaopt.core.spaces.variables import Binary, Permutation
from metaopt.errors import InputError
from metaopt_problems.functions.classic import instance_draws
from metaopt_problems.functions.tsplib import MAX_CITIES, euclidean, read_tsplib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Taillard's generator
_MODULUS = 2**31 - 1
_MULTIPLIER = 16807


@kernel
def tour_length(points: Floats, distances: Floats, out: Floats) -> None:
    """The length of each closed tour. `distances` is the flattened matrix."""
    count = points.shape[1]
    for i in range(len(points)):
        total = 0.0
        last = int(points[i, count - 1])
        for position in range(count):
            city = int(points[i, position])
            total += distances[np.uint64(last * count + city)]
            last = city
        out[i] = total


@jit
def makespan(points: Floats, times: Floats, out: Floats) -> None:
    """The time at which the last job ends, for each order of the jobs. `times` has a row of machines for each job."""
    machines = len(times) // points.shape[1]
    free_at = np.empty(machines)
    for i in range(len(points)):
        for machine in range(machines):
            free_at[machine] = 0.0
        for position in range(points.shape[1]):
            needs = times[int(points[i, position]) * machines :]
            done = 0.0
            for machine in range(machines):
                done = max(done, free_at[machine]) + needs[machine]
                free_at[machine] = done
        out[i] = free_at[machines - 1]


@kernel
def value_and_overweight(points: Floats, data: Floats, out: Floats) -> None:
    """The value of each set of items, and its weight over the limit. `data` holds values, weights and the limit."""
    count = points.shape[1]
    values = data[:count]
    weights = data[count:]
    for i in range(len(points)):
        value = weight = 0.0
        for j in range(count):
            value += points[i, j] * values[j]
            weight += points[i, j] * weights[j]
        out[2 * i] = value
        out[2 * i + 1] = weight - data[2 * count]


class Tsp(Recipe):
    """The travelling salesman: the shortest round trip through random cities, or those of a TSPLIB file."""

    dim: int | None = param(None, "random cities in the unit square; by default 50", low=2, high=MAX_CITIES)
    instance: int = param(1, "which random cities", low=1)
    file: str = param("", "a TSPLIB file of type TSP or ATSP, in place of random cities")

    def check(self) -> None:
        if self.file and len(self.changed) > 1:
            raise InputError("a file brings its own cities, so it takes neither dim nor instance")

    def files(self) -> Iterable[str]:
        return ("file",) if self.file else ()

    def cities(self) -> tuple[Floats, Floats | None]:
        """The distances from each city to each other, and the cities' coordinates if they have any."""
        if self.file:
            return read_tsplib(Path(self.file).expanduser())
        places = instance_draws("tsp", self.instance, (self.dim or 50, 2))
        return euclidean(places), places

    def build(self) -> Problem:
        distances, places = self.cities()
        report = None if places is None else partial(_report_tour, places)
        return Problem(CompiledObjective(tour_length, distances), Permutation(len(distances)), report=report)


def _report_tour(places: Floats, result: Result, refit: Refit) -> Findings:
    def draw(axes: Axes) -> None:
        trip = places[np.append(result.x, result.x[0])]
        axes.plot(trip[:, 0], trip[:, 1], marker="o", markersize=3, linewidth=1)
        axes.set(aspect="equal", title=f"The best round trip, of length {result.fun:,.6g}")

    return Findings(labels={"best_value": "length"}, plots={"tour": draw})


class Flowshop(Recipe):
    """The permutation flow shop: the order of jobs with the least makespan, on times from Taillard's generator (1993).

    Taillard's instances are given by their sizes and time seeds. The default is his first, whose optimum is 1278.
    """

    dim: int = param(20, "jobs", low=2, high=10_000)
    machines: int = param(5, "machines, through which every job passes in turn", low=1, high=1000)
    time_seed: int = param(873654221, "seed of the processing times", low=1, high=_MODULUS - 1)

    def times(self) -> Ints:
        """The processing times, from 1 to 99, in a row of jobs for each machine."""
        states = np.empty(self.machines * self.dim, np.int64)
        state = self.time_seed
        for k in range(len(states)):
            state = state * _MULTIPLIER % _MODULUS
            states[k] = state
        return (1 + states * 99 // _MODULUS).reshape(self.machines, self.dim)

    def build(self) -> Problem:
        return Problem(CompiledObjective(makespan, self.times().T), Permutation(self.dim))


class Knapsack(Recipe):
    """The 0-1 knapsack: the most valuable set of items within a weight limit, which is a constraint."""

    dim: int = param(100, "items, with weights from 1 to 100", low=1, high=5000)
    capacity: float = param(0.25, "the weight limit, as a share of all the weight", low=0, high=1)
    correlated: bool = param(False, "a value is its weight plus 0 to 20, which is harder, and not from 1 to 100")
    instance: int = param(1, "which items", low=1)

    def items(self) -> tuple[Ints, Ints, int]:
        """The values, the weights and the weight limit."""
        u, v = instance_draws("knapsack", self.instance, (2, self.dim))
        weights = 1 + (100 * u).astype(np.int64)
        values = 1 + (100 * v).astype(np.int64)
        if self.correlated:
            values = weights + (21 * v).astype(np.int64)
        return values, weights, int(self.capacity * weights.sum())

    def build(self) -> Problem:
        values, weights, limit = self.items()
        best = np.zeros(limit + 1, np.int32)  # for each weight limit, by dynamic programming
        for value, weight in zip(values.tolist(), weights.tolist(), strict=True):
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
        objective = CompiledObjective(value_and_overweight, [*values, *weights, limit], width=2)
        return Problem(objective, Binary(self.dim), maximize=True, n_constraints=1, optimum=float(best[-1]))
