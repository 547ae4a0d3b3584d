"""An additive model of what a move does to the objective and to each constraint, learned from the moves made.

Each option of a choice and each value of a bit has a weight, and each ordered coordinate a slope. A share of a
portfolio also has a weight for being above 0. In a permutation, a swap has a weight for each item at each position,
and the other moves one for each pair of adjacent items. A move trades a few of these features for others, so predicting
its effect and learning from it take a few steps, however large the space is. The weights follow a Kalman filter that
keeps only the diagonal of their covariance.

The model is exact for a knapsack, an assignment or a round trip. Where variables interact, a weight holds only near
the point at which it was learned, so its variance grows as the chain moves on.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.algorithms.operators.genes import ORDERED, Genes, level_of
from metaopt.algorithms.operators.moves import KINDS, MOST_PARTS, REVERSE, SWAP, Move, Neighbourhood
from metaopt.core.algorithm import Scalars, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel

MOST_WEIGHTS = 2**22  # past that, features share weights
NOISE = 0.02  # the variance of an observation, where that of a weight that was never seen is 1
LEAST_VARIANCE = 0.01  # of a weight
DRIFT = 0.1  # the variance that a weight gains while the chain makes one move for each coordinate
FORGETTING = 0.02  # of the errors


class AdditiveModel(NamedTuple):
    weights: Floats  # feature x output
    variance: Floats  # of each feature's weights, in units of `error`
    drifted: Floats  # how much of `now.drift` each of those variances includes
    error: Floats  # kind of move x output: the mean squared error of a prediction, over its variance
    change: Floats  # the same for a prediction of no change
    seen: Floats  # moves of each kind
    offset: Ints  # of the features of each plain coordinate, or of the permutation that begins there
    features: Ints  # of the move that was last described
    amounts: Floats  # how much of each it adds
    now: Scalars


def make_model(genes: Genes, outputs: int) -> AdditiveModel:
    """A model that has seen no move."""
    has_one_weight = (genes.kind == ORDERED) | (genes.levels == 2)
    counts = np.where(has_one_weight, 1, genes.levels).astype(np.int64)  # of each coordinate's features
    counts[genes.sparse] = 2
    for start, stop in genes.permutations:
        items = stop - start
        counts[start] = items * (items + 1) // 2 + items * items  # pairs, and then items at positions
    for start, stop in genes.subsets:  # an item has one weight, whichever member it is
        counts[start : stop - 1] = 0
    size = min(int(counts.sum()), max(MOST_WEIGHTS // outputs, 1))
    most = 2 * MOST_PARTS
    return AdditiveModel(
        weights=np.zeros((size, outputs)),
        variance=np.ones(size),
        drifted=np.zeros(size),
        error=np.zeros((len(KINDS), outputs)),
        change=np.zeros((len(KINDS), outputs)),
        seen=np.zeros(len(KINDS)),
        offset=counts.cumsum() - counts,
        features=np.zeros(most, np.int64),
        amounts=np.zeros(most),
        now=scalars(count=0, variance=0.0, kind=0, drift=0.0),
    )


@kernel
def _add(model: AdditiveModel, feature: int, amount: float) -> None:
    now = model.now
    size = len(model.variance)
    feature = feature if feature < size else feature % size
    model.variance[feature] = min(model.variance[feature] + (now.drift - model.drifted[feature]), 1.0)
    model.drifted[feature] = now.drift
    model.features[now.count] = feature
    model.amounts[now.count] = amount
    now.count += 1
    now.variance += amount * amount * model.variance[feature]


@kernel
def _add_pair(model: AdditiveModel, offset: int, a: int, b: int, amount: float) -> None:
    _add(model, offset + max(a, b) * (max(a, b) + 1) // 2 + min(a, b), amount)


@kernel
def _describe_swap(model: AdditiveModel, offset: int, order: Ints, move: Move) -> None:
    items = len(order)
    after_pairs = offset + items * (items + 1) // 2
    for end in range(2):
        position = move.start if end else move.stop - 1
        opposite = move.start + move.stop - 1 - position
        _add(model, after_pairs + order[position] * items + position, -1.0)
        _add(model, after_pairs + order[position] * items + opposite, 1.0)


@kernel
def _describe_reordering(model: AdditiveModel, offset: int, order: Ints, move: Move) -> None:
    whole = move.stop - move.start == len(order)  # the last item counts as adjacent to the first
    before = order[move.last[move.parts - 1] if whole else move.start - 1]
    for part in range(move.parts):
        cut = min(move.first[part], move.last[part])
        _add_pair(model, offset, order[cut - 1], order[cut], -1.0)
        _add_pair(model, offset, before, order[move.first[part]], 1.0)
        before = order[move.last[part]]
    if not whole:
        after = order[move.stop if move.stop < len(order) else 0]
        _add_pair(model, offset, order[move.stop - 1], after, -1.0)
        _add_pair(model, offset, before, after, 1.0)


@kernel
def describe(model: AdditiveModel, around: Neighbourhood, move: Move) -> None:
    """List the features that a move adds and removes, for `predict` and `learn`."""
    model.now.count = 0
    model.now.variance = NOISE
    model.now.kind = move.kind
    if move.kind >= REVERSE:
        start = around.genes.permutations[move.permutation, 0]
        order = around.order[start : around.genes.permutations[move.permutation, 1]]
        if move.kind == SWAP:
            _describe_swap(model, model.offset[start], order, move)
        else:
            _describe_reordering(model, model.offset[start], order, move)
        return
    for part in range(move.parts):
        j = move.first[part]
        levels = around.genes.levels[j]
        old = around.point[j]
        new = move.value[part]
        if not levels:
            _add(model, model.offset[j], new - old)
            if around.genes.sparse[j] and (new > 0.0) != (old > 0.0):
                _add(model, model.offset[j] + 1, 1.0 if new > 0.0 else -1.0)
        elif levels == 2.0 or around.genes.kind[j] == ORDERED:
            _add(model, model.offset[j], level_of(new, levels) - level_of(old, levels))
        else:
            _add(model, model.offset[j] + level_of(old, levels), -1.0)
            _add(model, model.offset[j] + level_of(new, levels), 1.0)


@kernel
def predict(model: AdditiveModel, output: int) -> float:
    """The change in an output that the described move is expected to make."""
    change = 0.0
    for k in range(model.now.count):
        change += model.amounts[k] * model.weights[model.features[k], output]
    return change


@kernel
def deviation(model: AdditiveModel, output: int) -> float:
    """The standard deviation of that prediction."""
    return math.sqrt(model.error[model.now.kind, output] * model.now.variance)


@kernel
def skill(model: AdditiveModel, output: int) -> float:
    """For this kind of move, how many times smaller the model's squared errors are than the squared changes."""
    return model.change[model.now.kind, output] / (model.error[model.now.kind, output] + 1e-300)


@kernel
def drift(model: AdditiveModel) -> None:
    """Make all the weights less certain, since the chain has moved."""
    model.now.drift += DRIFT / len(model.offset)


@kernel
def learn(model: AdditiveModel, before: Floats, after: Floats) -> None:
    """Learn from the outputs before and after the described move. One that is not finite teaches nothing."""
    now = model.now
    variance = model.variance
    model.seen[now.kind] += 1.0
    for output in range(len(before)):
        change = after[output] - before[output]
        surprise = change - predict(model, output)
        if abs(surprise) < 1e100:
            share = max(1.0 / model.seen[now.kind], FORGETTING)
            errors = model.error[now.kind]
            changes = model.change[now.kind]
            errors[output] += share * (surprise * surprise / now.variance - errors[output])
            changes[output] += share * (change * change / now.variance - changes[output])
            for k in range(now.count):
                gain = model.amounts[k] * variance[model.features[k]] / now.variance
                model.weights[model.features[k], output] += gain * surprise
    for k in range(now.count):
        prior = variance[model.features[k]]
        posterior = prior * (1.0 - model.amounts[k] ** 2 * prior / now.variance)
        variance[model.features[k]] = max(posterior, LEAST_VARIANCE)
