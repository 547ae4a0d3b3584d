"""A real-coded genetic algorithm.

Binary tournaments, simulated binary crossover (Deb and Agrawal 1995), polynomial mutation (Deb and Goyal 1996), and
survival of the best among parents and children. As in Deb's code, half the coordinates are crossed, and half of
those swap children.

Departure: children are clipped to the box, where Deb's code truncates the two distributions.
"""

from typing import NamedTuple

import numpy as np

from metaopt.algorithms.idle import warn_if_idle
from metaopt.algorithms.operators.breeding import Breeder, breed, make_breeder
from metaopt.core.algorithm import Algorithm, Task, population
from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import Archive, make_archive, merge
from metaopt.core.random import Rng


class GeneticState(NamedTuple):
    trial: Floats  # a whole number of pairs
    parents: Archive
    breeder: Breeder


@kernel
def ask(s: GeneticState, rng: Rng, progress: float) -> int:
    breed(s.breeder, rng, s.parents.points, s.parents.row, s.trial)
    return len(s.parents.row)


@kernel
def tell(s: GeneticState, costs: Floats) -> None:
    merge(s.parents, s.trial, costs)


class Genetic(Algorithm):
    """Real-coded genetic algorithm with simulated binary crossover and polynomial mutation."""

    pop: int = population(50, "parents, and children in a generation", low=2)
    crossover: float = param(0.9, "chance that a pair is crossed", low=0, high=1, tune=(0.5, 1))
    crossover_index: float = param(
        15.0, "higher keeps children nearer their parents, eta_c", low=0, high=1000, tune=(1, 30), log=True
    )
    mutation: float | None = param(
        None, "chance that a coordinate mutates; by default 1 / dimension", low=0, high=1, tune=(0.01, 0.5), log=True
    )
    mutation_index: float = param(
        20.0, "higher makes mutations smaller, eta_m", low=0, high=1000, tune=(5, 100), log=True
    )

    ask = ask
    tell = tell

    def check(self) -> None:
        warn_if_idle(self, self.crossover == 0, "with crossover=0", "crossover_index")
        warn_if_idle(self, self.mutation == 0, "with mutation=0", "mutation_index")

    def start(self, task: Task, points: Floats, costs: Floats) -> GeneticState:
        trial = np.empty((self.pop + self.pop % 2, task.dim))
        breeder = make_breeder(
            task, len(trial), self.crossover, self.crossover_index, self.mutation, self.mutation_index
        )
        return GeneticState(trial, make_archive(points, costs, self.pop), breeder)
