"""Uniform random search: the floor that every other algorithm must beat."""

from typing import NamedTuple

import numpy as np

from metaopt.core.algorithm import Algorithm, SearchTask, population
from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.random import Rng, fill_uniform


class RandomSearchState(NamedTuple):
    trial: Floats


@kernel
def ask(s: RandomSearchState, rng: Rng, progress: float) -> int:
    fill_uniform(rng, s.trial)
    return len(s.trial)


@kernel
def tell(s: RandomSearchState, costs: Floats) -> None:
    """Nothing is learned."""


class RandomSearch(Algorithm):
    """Uniform random search, the floor that any method must beat."""

    pop: int = population(50, "points drawn at a time", low=1)

    ask = ask
    tell = tell

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> RandomSearchState:
        return RandomSearchState(np.empty_like(points))
