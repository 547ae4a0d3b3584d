"""The strawberry algorithm.

Merrikh-Bayat (2014), "A numerical optimization algorithm inspired by the strawberry plant". Every mother plant sends
out a root nearby and a runner far away. Half of the next mothers are the best of these, and the other half are drawn
by roulette. The steps keep their lengths, which caps the precision at a fraction of `root`.

    root = x + d_root (U - 1/2)        runner = x + d_runner (U - 1/2)        fitness = 1 / f if f > 0, else |f|

We could read only the paper's abstract: the rule follows the common description of it, and the defaults are ours.
Steps are measured as a share of each range. The roulette reads the values themselves, so adding a constant to the
objective changes the run.
"""

from typing import NamedTuple

import numpy as np

from metaopt.compiler.operations import vrange
from metaopt.core.algorithm import Algorithm, SearchTask, population
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.parameters import param
from metaopt.core.population import argsort, copy_row, roulette
from metaopt.core.random import Rng, fill_uniform, uniforms


class StrawberryState(NamedTuple):
    trial: Floats  # each mother's root, then her runner
    mothers: Floats
    order: Ints
    wheel: Floats  # cumulative fitness
    wheel_draws: Floats
    root: float
    runner: float


@kernel
def ask(s: StrawberryState, rng: Rng, progress: float) -> int:
    for i in range(len(s.trial)):
        x = s.mothers[i // 2]
        y = s.trial[i]
        reach = s.runner if i % 2 else s.root
        u = uniforms(rng, len(x))
        for j in vrange(len(x)):
            y[j] = x[j] + reach * (u[j] - 0.5)
    fill_uniform(rng, s.wheel_draws)
    return len(s.trial)


@kernel
def tell(s: StrawberryState, costs: Floats) -> None:
    argsort(costs, s.order)
    total = 0.0
    for i in range(len(costs)):
        fitness = 1.0 / (1e-300 + costs[i]) if costs[i] > 0.0 else 1e-300 - costs[i]
        total += fitness
        s.wheel[i] = total
    elite = len(s.mothers) - len(s.wheel_draws)
    for i in range(len(s.mothers)):
        shoot = s.order[i] if i < elite else roulette(s.wheel, s.wheel_draws[i - elite])
        copy_row(s.mothers[i], s.trial[shoot])


class Strawberry(Algorithm):
    """The strawberry plant algorithm (Merrikh-Bayat 2014): roots nearby, runners far away."""

    pop: int = population(10, "mother plants; a generation evaluates twice as many points", low=1)
    root: float = param(
        0.02, "length of a root as a share of each range, d_root", low=0, high=2, tune=(0.001, 0.1), log=True
    )
    runner: float = param(1.0, "length of a runner as a share of each range, d_runner", low=0, high=2, tune=(0.1, 2))

    ask = ask
    tell = tell

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> StrawberryState:
        shoots = 2 * self.pop
        return StrawberryState(
            trial=np.empty((shoots, task.dim)),
            mothers=points,
            order=np.zeros(shoots, np.int64),
            wheel=np.zeros(shoots),
            wheel_draws=np.zeros(self.pop // 2),
            root=self.root,
            runner=self.runner,
        )
