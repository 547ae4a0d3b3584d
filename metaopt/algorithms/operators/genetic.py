"""The parameters of crossover and mutation, for every algorithm that breeds."""

from metaopt.algorithms.idle import warn_if_idle
from metaopt.algorithms.operators.breeding import Breeder, make_breeder
from metaopt.algorithms.operators.genes import ORDERED, make_genes
from metaopt.core.algorithm import Algorithm, SearchTask
from metaopt.core.parameters import param


class GeneticAlgorithm(Algorithm):
    """An algorithm whose `ask` calls `breed`."""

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

    def check(self) -> None:
        warn_if_idle(self, self.crossover == 0, "with crossover=0", "crossover_index")
        warn_if_idle(self, self.mutation == 0, "with mutation=0", "mutation_index")

    def breeder(self, task: SearchTask, children: int, tournament: bool = True) -> Breeder:
        numbers = (make_genes(task.space).kind == ORDERED).any()
        warn_if_idle(self, not numbers, "on bits, choices and permutations", "crossover_index", "mutation_index")
        rates = self.crossover, self.crossover_index, self.mutation, self.mutation_index
        return make_breeder(task, children, *rates, tournament=tournament)
