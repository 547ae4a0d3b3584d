"""One step that breeds children on any space: selection of parents, crossover and mutation.

breeder = make_breeder(task, children=len(trial))        # in `start`; keep it in the state
breed(breeder, rng, parents, ranked_rows, s.trial)       # in `ask`
"""

from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms.operators.crossover import draw_spread_factors, simulated_binary_crossover
from metaopt.algorithms.operators.mutation import mutate
from metaopt.algorithms.operators.selection import binary_tournament
from metaopt.core.algorithm import Task, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import copy_row
from metaopt.core.random import Rng, uniforms


class Breeder(NamedTuple):
    """The settings and the scratch space of `breed`."""

    spread: Floats  # beta for each pair and coordinate
    now: Any


def make_breeder(
    task: Task,
    children: int,
    crossover: float = 0.9,
    crossover_index: float = 15.0,
    mutation: float | None = None,
    mutation_index: float = 20.0,
    tournament: bool = True,
) -> Breeder:
    """A breeder for the task's space.

    Args:
        children: the most that one call of `breed` makes.
        crossover: the chance that a pair is crossed.
        crossover_index: eta_c; higher keeps children nearer their parents.
        mutation: the chance that a coordinate mutates; by default 1 / dimension.
        mutation_index: eta_m; higher makes mutations smaller.
        tournament: whether parents are chosen by binary tournament, or uniformly.
    """
    now = scalars(
        crossover=float(crossover),
        crossover_index=float(crossover_index),
        mutation=1.0 / task.dim if mutation is None else float(mutation),
        mutation_index=float(mutation_index),
        tournament=tournament,
    )
    return Breeder(np.empty(((children + 1) // 2, task.dim)), now)


@kernel
def breed(breeder: Breeder, rng: Rng, parents: Floats, pool: Ints, children: Floats) -> None:
    """Fill all rows of `children`. `pool` lists the rows of `parents` that may mate, best first."""
    now, spread = breeder.now, breeder.spread[: (len(children) + 1) // 2]
    draw_spread_factors(rng, now.crossover_index, spread)
    for pair in range(len(spread)):
        u = uniforms(rng, 5)
        mother = parents[pool[binary_tournament(u[0], u[1] if now.tournament else 1.0, len(pool))]]
        father = parents[pool[binary_tournament(u[2], u[3] if now.tournament else 1.0, len(pool))]]
        first, second = children[2 * pair], children[min(2 * pair + 1, len(children) - 1)]  # an odd child has no twin
        if u[4] < now.crossover:
            simulated_binary_crossover(mother, father, spread[pair], first, second)
        else:
            copy_row(second, father)
            copy_row(first, mother)
    mutate(rng, children, now.mutation, now.mutation_index)
