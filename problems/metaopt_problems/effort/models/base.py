"""What an effort model is, and the steps that all models share. Nothing here imports scikit-learn."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core import entry_points
from metaopt.core.arrays import Floats
from metaopt.core.parameters import Plugin
from metaopt.errors import InputError
from metaopt_problems.effort.metrics import is_amount
from metaopt_problems.effort.validation.splits import Split, cross_predict, repeated_folds
from metaopt_problems.effort.validation.totals import TrackRecord

if TYPE_CHECKING:
    from pandas import DataFrame
    from threadpoolctl import ThreadpoolController

MODELS = "metaopt_problems.models"

_INTERVAL_FOLDS = 5
_FOLDS_IF_LARGE = 3
_LARGE = 2000  # rows
_BLOCKS = 50  # of neighbouring rows, which are dealt into the folds
_STEADY_RESIDUALS = 60  # a smaller table is cross-validated more than once
_MOST_REPEATS = 3


class Fitted:
    """What a model has learned. It can be pickled."""

    def predict(self, X: DataFrame) -> Floats:
        """Effort in the training table's unit, as the method gives it: even negative or NaN."""
        raise NotImplementedError

    def describe(self) -> str:
        """What was learned, for a person: a formula, or the weights of a blend."""
        return ""


class Model(Plugin):
    """A registered effort model: its parameters, and how to learn from past projects."""

    def learn(self, X: DataFrame, y: Floats, seed: int) -> Fitted:
        """Learn the efforts `y` from the inputs `X`, and change neither.

        `X` has the size first, then numbers and categories, with NaN where missing. `y` is positive, and `seed` is
        below 2**32.
        """
        raise NotImplementedError

    @property
    def spec(self) -> str:
        return entry_points.spec_of(MODELS, self)

    def train(self, X: DataFrame, y: Floats, seed: int) -> Trained:
        """Learn, and keep the past projects beside what was learned."""
        seed %= 2**32
        return Trained(self, self.learn(X, y, seed), X, y, seed)

    def held_out(self, X: DataFrame, y: Floats, splits: Sequence[Split], seed: int) -> Floats:
        """Estimates from a fresh fit on each split, as `cross_predict` lays them out."""

        def estimate(_: int, split: Split) -> Floats:
            return self.train(X.iloc[split.train], y[split.train], seed).predict(X.iloc[split.test])

        return cross_predict(splits, len(y), estimate)


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted model with its past projects. It is cross-validated when an interval is first asked for."""

    model: Model
    fitted: Fitted
    X: DataFrame
    y: Floats
    seed: int

    def predict(self, X: DataFrame) -> Floats:
        """Each project's estimate, which is always positive and finite.

        Where the method's own is not, the nearest past effort stands in, and for NaN the median.
        """
        raw = np.asarray(self.fitted.predict(X), float)
        usable = is_amount(raw)
        if usable.all():
            return raw
        stand_in = np.nan_to_num(raw, nan=np.median(self.y)).clip(self.y.min(), self.y.max())
        return np.where(usable, raw, stand_in)

    @cached_property
    def held_out(self) -> Floats:
        """Cross-validated estimates of the past projects, a row for each repeat.

        Neighbouring rows of a long table are held out together. Work of one period shares its people and its troubles,
        which a forecast of the next period cannot know.
        """
        rows = len(self.y)
        if rows < 2:
            raise InputError("an interval needs two past projects or more")
        repeats = 1
        if rows > _INTERVAL_FOLDS:  # with fewer, each row is a fold, and a repeat would be the same
            repeats = min(math.ceil(_STEADY_RESIDUALS / rows), _MOST_REPEATS)
        folds = min(_INTERVAL_FOLDS if rows <= _LARGE else _FOLDS_IF_LARGE, rows)
        splits = repeated_folds(rows, folds, repeats, self.seed, block=max(rows // _BLOCKS, 1))
        return self.model.held_out(self.X, self.y, splits, self.seed)

    @cached_property
    def record(self) -> TrackRecord:
        return TrackRecord.of(self.y, self.held_out)


def one_thread() -> AbstractContextManager[object]:
    """Hold BLAS to one thread. Tables of projects are small, and on a busy machine threads slow a fit many times."""
    return _thread_pools().limit(limits=1)


@cache  # finding them takes longer than a small fit
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
