"""The search for initial weights, as a problem for any algorithm.

`all` is the search of ul Hassan et al. (2022): a coordinate for each weight, scored by the training loss. `compact`
keeps one He sample for the hidden layers, and searches a scale for each of them and the weights of the last layer.
Its score adds a charge for the squares of all the weights, which keeps the start from fitting noise.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.errors import InputError
from metaopt.core.problem import Problem
from metaopt_problems.effort.network.objectives import by_moments, by_passes, expand
from metaopt_problems.effort.network.shape import Shape
from metaopt_problems.effort.network.training import ACTIVATIONS, Network

MAX_SEARCHED_WEIGHTS = 200_000

_EVALS_BY_MOMENTS, _EVALS_BY_PASSES = 20_000, 1_500
_ROWS_BY_MOMENTS, _ROWS_BY_PASSES = 20_000, 1_024  # a larger table is sampled
# Adam's steps have a fixed size, so a small first layer learns the fastest.
_LOG2_FIRST_SCALE, _LOG2_OTHER_SCALES = (-3.5, -2.5), (-0.5, 0.5)
_LAST_LIMIT = 3.5  # over the root of the last layer's inputs
_BIAS_LIMIT = 0.1
_DECAY = 0.03  # for each squared weight, against the sum of squared errors of a standardised target


class Search(NamedTuple):
    problem: Problem
    weights_of: Callable[[Floats], Floats]  # from a point to all the network's weights


def make_search(kind: str, shape: Shape, x: Floats, y: Floats, seed: int) -> Search:
    """The search on these rows. The seed draws the He sample, and the rows that stand for a large table."""
    most = _ROWS_BY_MOMENTS if kind == "compact" and shape.activation == "relu" else _ROWS_BY_PASSES
    if len(x) > most:
        rows = np.random.default_rng(seed).choice(len(x), most, replace=False)
        x, y = x[rows], y[rows]
    return _search_all(shape, x, y) if kind == "all" else _search_compact(shape, x, y, seed)


def _search_all(shape: Shape, x: Floats, y: Floats) -> Search:
    """The box is that of He's uniform rule, so an algorithm's first points are standard starts."""
    if shape.weights > MAX_SEARCHED_WEIGHTS:
        raise InputError(
            f"a search over all weights takes up to {MAX_SEARCHED_WEIGHTS:,}, and this network has {shape.weights:,}: "
            "use smaller layers, or the compact search"
        )
    limits = np.full(shape.weights, _BIAS_LIMIT)
    for matrix in shape.split(limits):
        matrix[:-1] = math.sqrt(6 / (len(matrix) - 1))
    objective = by_passes(shape, x, y, np.empty(0), 0.0)
    return Search(Problem(objective, np.c_[-limits, limits], names=_names(shape), max_evals=_EVALS_BY_PASSES), np.array)


@lru_cache(maxsize=1)
def _names(shape: Shape) -> list[str]:
    return [
        f"w{layer}_{source}_{unit + 1}"
        for layer in range(1, len(shape.sizes))
        for source in (*range(1, shape.sizes[layer - 1] + 1), "bias")
        for unit in range(shape.sizes[layer])
    ]


def _search_compact(shape: Shape, x: Floats, y: Floats, seed: int) -> Search:
    hidden, units = len(shape.sizes) - 2, shape.sizes[-2]
    centre, spread = y.mean(), y.std() or 1.0
    standard, decay = (y - centre) / spread, _DECAY / len(y)
    sample = shape.draw("he", seed)
    values = Network(shape, sample).last_hidden(x)
    sample[-units - 1 : -1] = means = values.mean(axis=0)
    if shape.activation == "relu":
        objective, evals = by_moments(shape, values - means, standard, sample, decay), _EVALS_BY_MOMENTS
    else:
        objective, evals = by_passes(shape, x, standard, sample, decay), _EVALS_BY_PASSES

    def weights_of(point: Floats) -> Floats:
        weights = np.empty(shape.weights)
        expand(np.array(point, float), np.array(shape.sizes, np.int64), ACTIVATIONS[shape.activation], sample, weights)
        weights[-units - 1 :] *= spread
        weights[-1] += centre
        return weights

    limit = _LAST_LIMIT / math.sqrt(units)
    bounds = np.array([_LOG2_FIRST_SCALE, *[_LOG2_OTHER_SCALES] * (hidden - 1), *[(-limit, limit)] * (units + 1)])
    names = [*(f"log2_scale{k + 1}" for k in range(hidden)), *(f"last{k + 1}" for k in range(units)), "mean"]
    return Search(Problem(objective, bounds, names=names, x0=bounds.mean(axis=1), max_evals=evals), weights_of)
