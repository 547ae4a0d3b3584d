"""From a table of projects to the numbers that a learner takes, and from its answers back to effort.

`learn_encoding` puts the parts together. All of them learn from the training rows alone.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas import DataFrame

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError
from metaopt_problems.effort.models.cocomo.equation import Equation
from metaopt_problems.effort.tables import Drivers, find_drivers, units_of

_SHRINKAGE = 1.0  # of both powers, toward effort in proportion to the anchor

Scale = Literal["standard", "minmax", "none"]

MAX_LEVELS = 200  # of all categories together; the rarest are left out
_REACH = 1.0  # how far a standardised input may lie outside the training range, in standard deviations
_OVERSHOOT = 3.0  # how far a learner's log estimate may lie outside the training range
_LEAST_SHARE = 0.01  # of the smallest training effort: the floor under a learner that works without logs


@dataclass(frozen=True)
class Anchor:
    """A first guess of effort that needs no past efforts: published COCOMO where there are ratings, else the size."""

    usual_size: float | None  # None if the first column can be no size, as after a scaler has centred it
    drivers: Drivers
    cocomo: Equation | None

    @classmethod
    def learn(cls, X: pd.DataFrame) -> Self:
        known = _first_column(X)
        known = known[~np.isnan(known)]
        if not len(known):
            raise InputError(f"the first column of X must be the size, but {X.columns[0]} is empty")
        drivers = find_drivers(X)
        if known.min() <= 0:
            return cls(None, drivers, None)
        cocomo = Equation.published(drivers.family, units_of(X)) if drivers.family else None
        return cls(float(np.median(known)), drivers, cocomo)

    def size(self, X: pd.DataFrame) -> Floats:
        """Each project's size, which is positive. The training median stands in where it is missing."""
        if self.usual_size is None:
            return np.ones(len(X))
        sizes = _first_column(X)
        illegal = sizes[sizes <= 0]
        if len(illegal):
            raise InputError(f"every size must be a positive number, but {X.columns[0]} holds {illegal[0]:g}")
        return np.where(np.isnan(sizes), self.usual_size, sizes)

    def log_effort(self, X: pd.DataFrame, largest: float = np.inf) -> Floats:
        """The log of the guess, up to a constant. Past the `largest` size, the guess grows in proportion to size."""
        sizes = self.size(X)
        if self.cocomo is None:
            return np.log(sizes)
        capped = np.minimum(sizes, largest)
        if not np.array_equal(capped, _first_column(X)):
            X = X.assign(**{X.columns[0]: capped})
        return np.log(self.cocomo.predict(X) * sizes / capped)


def _first_column(X: pd.DataFrame) -> Floats:
    return X.iloc[:, 0].to_numpy(float, na_value=np.nan)


@dataclass(frozen=True)
class Trend:
    """The power law to which models learn corrections.

    log effort = a constant + anchor_power · anchor + size_power · log size, where the anchor is `Anchor.log_effort`.
    """

    anchor_power: float
    size_power: float

    @classmethod
    def learn(cls, anchor: Floats, size: Floats, y: Floats) -> Self:
        logs = np.c_[anchor, np.log(size)]
        logs -= logs.mean(axis=0)
        powers = np.linalg.solve(logs.T @ logs + _SHRINKAGE * np.eye(2), logs.T @ (np.log(y) - anchor))
        return cls(1.0 + float(powers[0]), float(powers[1]))

    def log_effort(self, anchor: Floats, size: Floats) -> Floats:
        """The trend's log of effort, without the constant."""
        return self.anchor_power * anchor + self.size_power * np.log(size)


@dataclass(frozen=True)
class Features:
    """The inputs as a matrix: size, other numbers, COCOMO drivers as multipliers, then one column a category level.

    A missing number becomes the training median. A level that is missing, rare or unseen is 0 in every column.
    Inputs that are constant in training are left out, except size.
    """

    first_guess: Anchor
    numbers: tuple[str, ...]
    levels: dict[str, pd.Index]
    is_driver: Bools
    median: Floats
    logarithm: "Logarithm | None"
    centre: Floats
    spread: Floats
    limits: tuple[Floats, Floats] | None

    @classmethod
    def learn(cls, X: pd.DataFrame, log: bool = True, scale: Scale = "standard") -> Self:
        """Learn from training rows. `standard` centres the levels but leaves them on a scale of 1."""
        first_guess = Anchor.learn(X)
        columns = _as_numbers(X, first_guess.drivers)
        numbers = tuple(name for place, name in enumerate(columns) if place == 0 or _varies(columns[name]))
        values = np.column_stack([columns[name] for name in numbers])
        has_gaps = np.isnan(values).any()
        median = np.nanmedian(values, axis=0) if has_gaps else np.median(values, axis=0)  # the second is quicker
        values = np.where(np.isnan(values), median, values)
        logarithm = None
        if log:
            logarithm = Logarithm.learn(values)
            values = logarithm.apply(values)
        levels, shares = _common_levels(X, [name for name in X.columns if name not in columns])
        centre, spread = _scaling(values, scale)
        values = (values - centre) / spread
        if scale == "standard":
            limits = values.min(axis=0) - _REACH, values.max(axis=0) + _REACH
            centre = np.r_[centre, shares]
        else:
            limits = None
            centre = np.r_[centre, np.zeros(len(shares))]
        is_driver = np.array([name in first_guess.drivers.columns.values() for name in numbers])
        return cls(first_guess, numbers, levels, is_driver, median, logarithm, centre, spread, limits)

    @property
    def names(self) -> list[str]:
        """What each column of the matrix holds."""
        return [*map(str, self.numbers), *(f"{name}={level}" for name, kept in self.levels.items() for level in kept)]

    def transform(self, X: pd.DataFrame) -> Floats:
        """The matrix of any rows with the training columns; every value in it is finite."""
        columns = _as_numbers(X, self.first_guess.drivers)
        width = len(self.numbers)
        values = np.column_stack([columns.get(name, np.full(len(X), np.nan)) for name in self.numbers])
        values = np.where(np.isnan(values), self.median, values)
        if self.logarithm:
            values = self.logarithm.apply(values)
        values = (values - self.centre[:width]) / self.spread
        if self.limits:
            values = np.clip(values, *self.limits)
        matrix = np.zeros((len(X), len(self.centre)))
        matrix[:, :width] = values
        first = width
        for name, kept in self.levels.items():
            codes, seen = pd.factorize(X[name])
            places = np.append(kept.get_indexer(seen.astype(str)), -1)[codes]
            rows = np.flatnonzero(places >= 0)
            matrix[rows, first + places[rows]] = 1.0
            first += len(kept)
        matrix[:, width:] -= self.centre[width:]
        return matrix

    def size(self, X: pd.DataFrame) -> Floats:
        return self.first_guess.size(X)


@dataclass(frozen=True)
class Logarithm:
    """Logs that suit each column: shifted where it holds zeros, and none where it holds negative numbers."""

    shift: Floats
    floor: Floats
    taken: Bools

    @classmethod
    def learn(cls, values: Floats) -> Self:
        least = values.min(axis=0)
        least_positive = np.where(values > 0, values, np.inf).min(axis=0)
        taken = (least >= 0) & np.isfinite(least_positive)
        shift = np.where(taken & (least == 0), least_positive, 0.0)
        return cls(shift, np.where(taken, least + shift, 1.0), taken)

    def apply(self, values: Floats) -> Floats:
        """The logs of the columns that take them. A value that has no logarithm counts as the smallest one seen."""
        shifted = values + self.shift
        return np.where(self.taken, np.log(np.where(shifted > 0, shifted, self.floor)), values)


@dataclass(frozen=True)
class Target:
    """Effort on the scale that a learner fits: log(effort) less the anchor, or plain effort, then rescaled."""

    log: bool
    centre: float
    spread: float
    limits: tuple[float, float]

    @classmethod
    def learn(cls, y: Floats, anchor: Floats | None = None, log: bool = True, scale: Scale = "standard") -> Self:
        """Learn from training rows. Only logs use the anchor."""
        values = _unscaled(y, anchor, log)
        least = float(values.min())
        most = float(values.max())
        low = least - _OVERSHOOT if log else least * _LEAST_SHARE
        high = most + _OVERSHOOT if log else most / _LEAST_SHARE
        centre, spread = _scaling(values[:, None], scale)
        return cls(log, float(centre[0]), float(spread[0]), (low, high))

    def encode(self, y: Floats, anchor: Floats | None = None) -> Floats:
        return (_unscaled(y, anchor, self.log) - self.centre) / self.spread

    def decode(self, answers: Floats, anchor: Floats | None = None) -> Floats:
        """Efforts, finite and positive whatever the learner answered."""
        values = np.nan_to_num(np.asarray(answers, float) * self.spread + self.centre, nan=self.centre)
        values = np.clip(values, *self.limits)
        if not self.log:
            return values
        return np.exp(values if anchor is None else values + anchor)


def _unscaled(y: Floats, anchor: Floats | None, log: bool) -> Floats:
    efforts = np.asarray(y, float)
    if not log:
        return efforts
    return np.log(efforts) if anchor is None else np.log(efforts) - anchor


def _scaling(values: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """What to subtract from each column, and what to divide it by."""
    if scale == "none":
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    width = np.ptp(values, axis=0)
    if scale == "minmax":
        centre = values.min(axis=0)
        spread = width
    else:
        centre = values.mean(axis=0)
        spread = values.std(axis=0)
    return centre, np.where(width > 1e-12 * np.abs(centre), spread, 1.0)


def _as_numbers(X: pd.DataFrame, drivers: Drivers) -> dict[str, Floats]:
    """The columns that are numbers or stand for them, with NaN for what is not finite."""
    rated = drivers.rated_by_column
    numeric = [name for name, kind in X.dtypes.items() if name not in rated and pd.api.types.is_numeric_dtype(kind)]
    columns = {name: X[name].to_numpy(float, na_value=np.nan) for name in numeric}
    columns |= {name: drivers.values(X, driver) for name, driver in rated.items()}
    return {name: np.where(np.isinf(column), np.nan, column) for name, column in columns.items()}


def _varies(column: Floats) -> bool:
    return bool(np.fmin.reduce(column) < np.fmax.reduce(column))


class _Level(NamedTuple):
    place: int  # of its category
    name: str
    rows: int  # that have it


def _common_levels(X: pd.DataFrame, categories: list[str]) -> tuple[dict[str, pd.Index], Floats]:
    """The levels that some but not all rows share, by column, and the share of rows that each has."""
    counted = []
    for place, name in enumerate(categories):
        codes, seen = pd.factorize(X[name])
        counts = np.bincount(codes + 1, minlength=len(seen) + 1)[1:]
        shared = (counts > 1) & (counts < len(X))
        for level, rows in zip(seen[shared].astype(str), counts[shared], strict=True):
            counted.append(_Level(place, level, rows))
    commonest_first = sorted(counted, key=lambda level: (-level.rows, level))
    kept = sorted(commonest_first[:MAX_LEVELS])
    levels: dict[str, list[str]] = {}
    for each in kept:
        levels.setdefault(categories[each.place], []).append(each.name)
    shares = np.array([each.rows / len(X) for each in kept])
    return {name: pd.Index(names) for name, names in levels.items()}, shares


@dataclass(frozen=True)
class Encoding:
    """Turns projects into a learner's inputs and targets, and its outputs into efforts.

    With a trend, the learner fits the log of effort over that trend. Without one, it fits effort itself.
    """

    features: Features
    trend: Trend | None
    target: Target

    def encode(self, X: DataFrame, y: Floats) -> tuple[Floats, Floats]:
        return self.inputs(X), self.target.encode(y, self._log_trend(X))

    def inputs(self, X: DataFrame) -> Floats:
        return np.ascontiguousarray(self.features.transform(X))

    def efforts(self, outputs: Floats, X: DataFrame) -> Floats:
        return self.target.decode(outputs, self._log_trend(X))

    def _log_trend(self, X: DataFrame) -> Floats | None:
        if self.trend is None:
            return None
        return self.trend.log_effort(*_guess_and_size(self.features, X))


def learn_encoding(X: DataFrame, y: Floats, scaling: str) -> tuple[Encoding, Floats, Floats]:
    """The encoding that these training rows give, with their inputs and targets."""
    if scaling == "minmax":
        features = Features.learn(X, log=False, scale="minmax")
        trend = None
        log_trend = None
        target = Target.learn(y, log=False, scale="minmax")
    else:
        features = Features.learn(X)
        guess, size = _guess_and_size(features, X)
        trend = Trend.learn(guess, size, y)
        log_trend = trend.log_effort(guess, size)
        target = Target.learn(y, log_trend)
    encoding = Encoding(features, trend, target)
    return encoding, encoding.inputs(X), target.encode(y, log_trend)


def _guess_and_size(features: Features, X: DataFrame) -> tuple[Floats, Floats]:
    return features.first_guess.log_effort(X), features.size(X)
