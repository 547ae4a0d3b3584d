"""The steps of simulated annealing: choosing a kind of move, the Metropolis rule, and the temperature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.algorithms.operators.moves import (
    MOVE,
    Neighbourhood,
    is_rescaling,
    make_neighbourhood,
    recentre,
    review_move,
    usable_kinds,
)
from metaopt.core.algorithm import Scalars, SearchTask, scalars
from metaopt.core.arrays import Floats
from metaopt.core.elementary import exp, log
from metaopt.core.jit import kernel
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.population import roulette
from metaopt.core.random import Rng, uniform

COOLING = 0.2  # the logarithm of the temperature falls by this for each uphill move that is accepted
FIRST_TEMPERATURE = 0.05  # over the rise of the first uphill move
BOOST_UP = 1.01
BOOST_DOWN = 0.99  # so the two balance where half of the trials are repeats
MEMORY = 30.0  # successes after which the record of the kinds of move has faded to 1 / e
PRIOR_SUCCESSES = 0.4  # that each kind is credited with, at the rate of all the kinds together
LEAST_SHARE = 0.06  # of the moves, which are spread over the kinds whatever their success


class Chain(NamedTuple):
    """A Markov chain: its point, its temperature, and the record of each kind of move."""

    around: Neighbourhood
    moves: NDArray[np.void]  # the Move behind each trial
    prior: Floats  # each kind's share at first
    tries: Floats
    successes: Floats
    wheel: Floats
    now: Scalars


def make_chain(task: SearchTask, point: Floats, cost: float, rows: int, first: float, last: float) -> Chain:
    """A chain at `point` for `rows` moves at a time. It accepts a share of uphill ones from `first` to `last`."""
    around = make_neighbourhood(task.space, point)
    prior = usable_kinds(around.genes)
    prior /= prior.sum()
    return Chain(
        around=around,
        moves=np.zeros(rows, MOVE),
        prior=prior,
        tries=np.zeros(len(prior)),
        successes=np.zeros(len(prior)),
        wheel=prior.cumsum(),
        now=scalars(
            cost=float(cost),
            temperature=0.0,
            threshold=0.0,  # the largest rise that this step accepts
            first_rate=first,
            log_fall=log(last / first),
            rate=first,  # the share of uphill moves to accept
            boost=1.0,  # of that share, while trials are repeats
            began=0.0,  # how far along the schedule this stage began
            reached=0.0,
            progress=-1.0,  # of the stage, at the last step
            moves=0,
        ),
    )


def reheat(chain: Chain) -> None:
    """Go on in a new stage, warmer, from where the schedule was."""
    chain.now.began = chain.now.reached
    chain.now.temperature = min(1.5 * chain.now.temperature, 1e100)


@kernel
def follow_schedule(chain: Chain, progress: float) -> None:
    """The share of uphill moves to accept falls geometrically. It is raised while most trials are repeats."""
    now = chain.now
    repeated = progress == now.progress  # they cost no budget
    now.boost = min(now.boost * BOOST_UP, 1e9) if repeated else max(now.boost * BOOST_DOWN, 1.0)
    now.progress = progress
    now.reached = now.began + (1.0 - now.began) * progress
    now.rate = min(now.boost * now.first_rate * exp(now.reached * now.log_fall), 0.9)


@kernel
def draw_kind(chain: Chain, rng: Rng) -> int:
    return roulette(chain.wheel, uniform(rng))


@kernel
def draw_threshold(chain: Chain, rng: Rng) -> float:
    """Metropolis's rule: a rise is accepted with probability exp(-rise / T), so if it is under -T ln U."""
    return -chain.now.temperature * log(1.0 - uniform(rng))


@kernel
def steer_temperature(chain: Chain, rise: float) -> None:
    """After an uphill move: cool if its chance was above the scheduled share, and otherwise warm up."""
    now = chain.now
    if 0.0 < rise < INFEASIBLE and now.cost < INFEASIBLE:
        temperature = now.temperature if now.temperature > 0.0 else FIRST_TEMPERATURE * rise
        now.temperature = temperature * (1.0 + COOLING * (now.rate - exp(-rise / temperature)))


@kernel
def _credit(chain: Chain, kind: int, improved: bool) -> None:
    """Each kind of move is drawn in proportion to the square of its recent rate of success."""
    tries = chain.tries
    successes = chain.successes
    wheel = chain.wheel
    tries[kind] += 1.0
    successes[kind] += improved
    chain.now.moves += 1
    if not improved and chain.now.moves % 16:  # one failure changes little
        return
    all_tries = all_successes = total = below = 0.0
    for k in range(len(tries)):
        tries[k] *= 1.0 - improved / MEMORY
        successes[k] *= 1.0 - improved / MEMORY
        all_tries = all_tries + tries[k]
        all_successes = all_successes + successes[k]
    prior_tries = PRIOR_SUCCESSES * (all_tries + 1.0) / (all_successes + 1.0)
    for k in range(len(tries)):
        rate = (successes[k] + PRIOR_SUCCESSES) / (tries[k] + prior_tries)
        wheel[k] = chain.prior[k] * rate * rate
        total += wheel[k]
    for k in range(len(tries)):
        below += (1.0 - LEAST_SHARE) * wheel[k] / total + LEAST_SHARE * chain.prior[k]
        wheel[k] = below


@kernel
def step(chain: Chain, trial: Floats, costs: Floats) -> int:
    """Learn from the trials, and go to the best of them if it passes `now.threshold`. Returns its row, or -1."""
    now = chain.now
    best = 0
    for i in range(len(costs)):
        rise = costs[i] - now.cost
        _credit(chain, chain.moves[i].kind, rise < 0.0)
        review_move(chain.around, chain.moves[i], rise)
        if not is_rescaling(chain.moves[i]):
            steer_temperature(chain, rise)
        best = i if costs[i] < costs[best] else best
    if costs[best] - now.cost > now.threshold:
        return -1
    now.cost = costs[best]
    recentre(chain.around, trial[best])
    return best
