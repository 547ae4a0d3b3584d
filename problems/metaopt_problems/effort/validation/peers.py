"""For items that have no size, the past items that are most like them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metaopt.core.arrays import Floats, Ints

if TYPE_CHECKING:
    from pandas import DataFrame

_FEWEST_PEERS = 10


class Peers(NamedTuple):
    """Some unsized items, and the past items that stand for each of them."""

    items: Ints
    past: Ints
    efforts: Floats


def find_peers(past: DataFrame, efforts: Floats, new: DataFrame) -> list[Peers]:
    """Both tables have the size first, with NaN for none.

    The past items are narrowed by one category after another, the most telling first, as long as enough are left.
    To have no size is such a category too, since teams often leave out one kind of work.
    """
    unsized = np.flatnonzero(new.iloc[:, 0].isna())
    if not len(unsized):
        return []
    kinds = [name for name in new.columns[1:] if new[name].dtype == "category"]
    known = np.column_stack([past.iloc[:, 0].isna(), *(_texts(past, name) for name in kinds)]).astype(str)
    given = np.column_stack([new.iloc[:, 0].isna(), *(_texts(new, name) for name in kinds)]).astype(str)[unsized]
    gains = np.array([_explained(column, np.log(efforts)) for column in known.T])
    telling = np.argsort(-gains, kind="stable")[: (gains > 0).sum()]

    groups = [(unsized, np.arange(len(efforts)), given)]
    for column in telling:
        narrowed = []
        for items, rows, values in groups:
            unsplit = np.ones(len(items), bool)
            for value in np.unique(values[:, column]):
                alike = rows[known[rows, column] == value]
                if value and len(alike) >= _FEWEST_PEERS:
                    having = values[:, column] == value
                    narrowed.append((items[having], alike, values[having]))
                    unsplit &= ~having
            if unsplit.any():
                narrowed.append((items[unsplit], rows, values[unsplit]))
        groups = narrowed
    return [Peers(items, rows, efforts[rows]) for items, rows, _ in groups]


def with_usual_size(new: DataFrame, past: DataFrame) -> DataFrame:
    """The items with the median past size where they have none, so that any model can take them."""
    return new.fillna({new.columns[0]: past.iloc[:, 0].median()})


def _texts(frame: DataFrame, name: str) -> np.ndarray:
    return frame[name].to_numpy(object, na_value="")


def _explained(levels: np.ndarray, values: Floats) -> float:
    """The sum of squares that a category explains, less twice what it would by chance (as in Mallows's Cp)."""
    codes = np.unique(levels, return_inverse=True)[1]
    counts = np.bincount(codes)
    means = np.bincount(codes, values) / counts
    return float(counts @ (means - values.mean()) ** 2 - 2 * (len(counts) - 1) * values.var())
