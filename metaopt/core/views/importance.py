"""The importance of a run's variables: their shares of the total effects on its value, over the whole space."""

import math
import warnings

import numpy as np
import pandas as pd
from scipy import linalg

from metaopt.core.arrays import Floats, Ints
from metaopt.core.evaluations import Evaluations
from metaopt.core.spaces.space import LINEAR, Space
from metaopt.core.spaces.variables import Permutation, Subset
from metaopt.core.views.variance import Input, total_effects
from metaopt.errors import InputError, InputWarning

MOST_VARIABLES = 1000

_LEAST_POINTS = 5
_POINTS = 250, 600  # that the model takes: three for each variable, within these limits
_MOST_CELLS = 2_000_000  # of the points among which those are chosen
_LEAST_GAP = 0.005  # in the unit cube, between two of them
_MOST_LEVELS = 100  # of a whole number, past which it counts as a real one
_MOST_NEIGHBOURS = 40  # items of a permutation whose pairs each get a feature
_WEIGHT_DEGREE = 3  # of the polynomials in a weight
_LEAST_SHARE = 1e-6  # less is rounding, and would have pandas print all the shares with exponents
_LEAST_EXPLAINED = 0.3
_LEAST_EXPLAINED_OF_FEW = 0.9  # a few outliers are easily explained by the wrong variables
_FEW_CARRIERS = 5


def importance(table: Evaluations, objectives: list[int]) -> pd.Series:
    """The mean of the shares for these objectives, by variable."""
    if table.gap and not table.whole:
        enough = "A short run is enough, such as one with algo='random' and max_evals=500"
        raise InputError(f"importance needs all the evaluations, but {table.shortfall}. {enough}")
    space = table.space
    variables = _variables(space)
    if len(variables) > MOST_VARIABLES:
        raise InputError(f"importance takes up to {MOST_VARIABLES:,} variables, not {len(variables):,}")
    searched = {name: cells for name, cells in variables.items() if (space.lower[cells] < space.upper[cells]).any()}
    most = int(np.clip(3 * len(searched), *_POINTS))
    rows = _spread_out(table, np.flatnonzero(np.isfinite(table.values).all(axis=1)), most)
    values = [column / np.abs(column).max() for column in table.values[rows][:, objectives].T if _varies(column)]
    if not values or len(rows) < min(_LEAST_POINTS, space.size):
        raise InputError(f"importance needs at least {_LEAST_POINTS} different points whose values are not all equal")

    shares = pd.Series(0.0, index=list(variables), name="importance")
    points = table.points[rows]
    places = np.where(space.active(points), _places(space, points), np.nan)
    inputs = [_input(space, points, places, cells) for cells in searched.values()]
    effects = [total_effects(inputs, column) for column in values]
    shares[list(searched)] = np.mean([each.variances / each.variances.sum() for each in effects], axis=0)
    needed = _LEAST_EXPLAINED if min(map(_carriers, values)) >= _FEW_CARRIERS else _LEAST_EXPLAINED_OF_FEW
    is_poor = min(each.explained for each in effects) < needed or len(rows) < 2 * len(searched)
    if is_poor and len(searched) > 1 and len(rows) < space.size:
        text = f"{len(rows):,} different points say little about how {len(searched):,} variables move this value"
        warnings.warn(f"{text}, so take their importance as a guess", InputWarning, stacklevel=3)
    shares[shares < _LEAST_SHARE] = 0.0
    return shares / shares.sum()


def _varies(values: Floats) -> bool:
    return bool((values != values[:1]).any())


def _carriers(values: Floats) -> float:
    """In effect, how many of the values make up their variance. A few penalties may dwarf all the others."""
    squares = np.square((values - np.median(values)) / values.std())
    return float(squares.sum() ** 2 / np.square(squares).sum())


def _variables(space: Space) -> dict[str, slice]:
    """The coordinates of each variable. An element of an array is one, and so is a whole permutation or subset."""
    variables = {}
    wholes = {cells.start: (name, cells) for name, each, cells in space.slots if isinstance(each, Permutation | Subset)}
    names = space.names
    j = 0
    while j < space.dim:
        name, cells = wholes.get(j, (names[j], slice(j, j + 1)))
        variables[name] = cells
        j = cells.stop
    return variables


def _spread_out(table: Evaluations, rows: Ints, most: int) -> Ints:
    """Up to `most` of these rows, each as far as can be from those before it, so that a crowd counts as few points."""
    room = max(_MOST_CELLS // table.space.dim, most)
    if len(rows) > room:  # a search is widest at its start
        shares = np.linspace(0, 1, room) ** 2
        rows = rows[np.unique((shares * (len(rows) - 1)).astype(int))]
    places = _places(table.space, table.points[rows])
    gaps = np.full(len(rows), np.inf)
    chosen: list[int] = []
    while len(chosen) < most and gaps.max(initial=0) > _LEAST_GAP**2:
        chosen.append(int(gaps.argmax()))
        offsets = places - places[chosen[-1]]
        gaps = np.minimum(gaps, np.einsum("ij,ij->i", offsets, offsets))
    return rows[chosen]


def _places(space: Space, points: Floats) -> Floats:
    """The points in the unit cube. A coordinate without a bound has the range that its points span."""
    is_open = ~np.isfinite(space.lower) | ~np.isfinite(space.upper)
    with np.errstate(invalid="ignore"):
        places = space.to_unit(points)
    if not len(points):
        return places
    for j in np.flatnonzero(is_open):
        places[:, j] = (points[:, j] - points[:, j].min()) / (np.ptp(points[:, j]) or 1.0)
    for start, stop, _ in space.simplices:
        places[:, start:stop] = points[:, start:stop]
    return places


def _input(space: Space, points: Floats, in_cube: Floats, cells: slice) -> Input:
    """One variable as the model takes it: its places in the unit interval, or a table of its features."""
    j = cells.start
    weights = [(stop - start, most) for start, stop, most in space.simplices.tolist() if start <= j < stop]
    if weights:
        places = _weight_features(points[:, j], *weights[0])
    elif cells.stop - j > 1 and j in space.subsets[:, 0]:
        places = _standard_flags(points[:, cells], (cells.stop - j) / space.levels[j])
    elif cells.stop - j > 1:
        places = _order_features(points[:, cells])
    else:
        places = in_cube[:, j]
    places[np.isnan(in_cube[:, j])] = np.nan
    is_counted = space.binned[j] and space.scale[j] == LINEAR and (space.choice[j] or space.levels[j] <= _MOST_LEVELS)
    return Input(places, int(space.levels[j]) if is_counted else 0, not space.choice[j], _presence(space, j))


def _weight_features(weights: Floats, size: int, most: int) -> Floats:
    """Polynomials in one of `size` weights, which are orthonormal if `most` of them are drawn evenly from a simplex."""
    degree = _WEIGHT_DEGREE if most > 1 else 1  # a lone weight is 0 or 1
    # The weight is 0, or else has the distribution Beta(1, most - 1).
    moments = np.array([most / size / math.comb(most - 1 + power, power) for power in range(2 * degree + 1)])
    moments[0] = 1.0
    gram = linalg.hankel(moments[: degree + 1], moments[degree:])
    powers = np.vander(weights, degree + 1, increasing=True)
    return linalg.solve_triangular(linalg.cholesky(gram, lower=True), powers.T, lower=True)[1:].T


def _order_features(orders: Floats) -> Floats:
    """The features of permutations: the place of each item and, if there are few, which are neighbours."""
    count = orders.shape[1]
    places = (orders.argsort(axis=1) - (count - 1) / 2) / np.sqrt((count**2 - 1) / 12)
    if not 3 < count <= _MOST_NEIGHBOURS:
        return places
    following = np.roll(orders, -1, axis=1)
    pairs = count * np.minimum(orders, following) + np.maximum(orders, following)
    return np.hstack([places, _standard_flags(pairs, 2 / (count - 1))])


def _standard_flags(members: Floats, chance: float) -> Floats:
    """Whether each row has each of the numbers that occur, scaled to a mean of 0 and a variance of 1."""
    flags = np.array([(members == item).any(axis=1) for item in np.unique(members)]).T
    return (flags - chance) / (np.sqrt(chance * (1 - chance)) or 1.0)


def _presence(space: Space, j: int) -> float:
    """The chance that the options in which a coordinate lies are chosen."""
    parents = space.conditions[space.conditions[:, 0] == j, 1]
    return _presence(space, parents[0]) / space.levels[parents[0]] if len(parents) else 1.0
