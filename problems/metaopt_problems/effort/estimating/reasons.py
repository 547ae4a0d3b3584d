"""Why a project gets its estimate: what each input adds, and which past projects are like it.

An input's effect is found by changing it alone, so that works for any model.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt_problems.effort.constants import DRIVERS, MEANINGS, MODES, NOMINAL, RATING_WORDS, RATINGS, USUAL_MODE
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.models.preprocessing import Features
from metaopt_problems.effort.tables import find_drivers
from metaopt_problems.effort.tables.reading.sizes import in_letters
from metaopt_problems.effort.tables.spellings import MODE
from metaopt_problems.effort.validation.remaining import Peers, find_peers, with_usual_size

_MOST_LEVELS = 10
_LEAST_SHARE = 0.005  # of the total; a smaller effect is not worth a line
_LEAST_SWING = 1.001  # of the most to the least effort; an input at its usual value is left out below that
_SIZE_STEPS = {"": 1.0, "-25%": 0.75, "+25%": 1.25}
_LETTER_STEPS = {"": 1.0, "a size less": 0.5, "a size more": 2.0}

_SIMILAR = 5
_SPANNING = np.array([0.5, 0.9, 0.1, 0.7, 0.3])  # the quantiles of effort at which peers are shown
_SIZE_WEIGHT = 4.0  # against all other inputs together


class Reason(TypedDict):
    """What one input does to one project's estimate."""

    input: str
    meaning: str
    value: str
    usual: str  # the value to compare with, or empty if there is none
    factor: float  # against the usual value
    adds: float
    low: float  # the least effort that any value gives
    low_at: str
    high: float
    high_at: str


class SharedReason(TypedDict):
    """What one value of an input, which some items share, does to their total."""

    input: str
    meaning: str
    usual: str
    value: str
    items: int
    adds: float


class Choices(NamedTuple):
    """The values that an input could have, by their names. The first is the one to compare with."""

    column: str
    meaning: str
    values: Mapping[str, float | str]
    is_driver: bool = False
    seen: Collection[str] = ()  # a category's levels in the past projects
    spell: Callable[[float], str] = "{:.6g}".format

    def knows(self, value: float | str) -> bool:
        """Whether the model has an effect for a value. It has none for a missing number, or for an unseen level."""
        if self.is_driver:
            return True
        if isinstance(value, str):
            return value in self.seen
        return not pd.isna(value)


def explain(basis: Basis, X: pd.DataFrame) -> list[list[Reason]]:
    """For each project, what each input adds and how far it could swing the effort, the widest swing first."""
    if basis.past.layout.scale == "letters":
        size = Choices(X.columns[0], "size", _LETTER_STEPS, spell=in_letters)
    else:
        size = Choices(X.columns[0], "size", _SIZE_STEPS)
    inputs = [size, *_choices(basis, X)]
    ends = np.cumsum([len(each.values) for each in inputs])
    efforts = basis.model.predict(_trials(X, inputs, ends)).reshape(-1, len(X))
    given = {each.column: X[each.column].tolist() for each in inputs}
    explained = []
    for row, of_row in enumerate(efforts.T):
        effort = of_row[0]  # the first trial changes nothing
        reasons = []
        for choices, tried in zip(inputs, np.split(of_row, ends[:-1]), strict=True):
            reason = _reason(choices, given[choices.column][row], effort, tried)
            if reason["high"] > _LEAST_SWING * reason["low"] or reason["value"] != reason["usual"]:
                reasons.append(reason)
        explained.append(sorted(reasons, key=lambda each: each["low"] - each["high"]))
    return explained


def explain_total(basis: Basis, X: pd.DataFrame, expected: Floats) -> list[SharedReason]:
    """What the items that share a value of an input add to the total, against its usual value. The largest is first."""
    effort = basis.model.predict(X)
    found = []
    for choices in _choices(basis, X):
        usual, value = next(iter(choices.values.items()))
        column = X[choices.column]
        alike = pd.Series(value, X.index).astype("category" if _is_category(column) else float)
        usual_effort = basis.model.predict(X.assign(**{choices.column: alike}))
        known = [choices.knows(each) for each in column.tolist()]
        adds = np.where(known, expected * (1 - usual_effort / effort), 0.0)
        words = pd.Series([_in_words(choices, each) for each in column.tolist()])
        for word, shares in pd.Series(adds).groupby(words):
            if abs(shares.sum()) > _LEAST_SHARE * expected.sum():
                found.append(
                    SharedReason(
                        input=choices.column,
                        meaning=choices.meaning,
                        usual=usual,
                        value=word,
                        items=len(shares),
                        adds=shares.sum(),
                    )
                )
    return sorted(found, key=lambda each: -abs(each["adds"]))


def _trials(X: pd.DataFrame, inputs: list[Choices], ends: Ints) -> pd.DataFrame:
    """A copy of all projects for each value of each input. The first input is the size, whose values are factors."""
    trials = X.iloc[np.tile(np.arange(len(X)), ends[-1])].reset_index(drop=True)
    for each, end in zip(inputs, ends, strict=True):
        cells = trials[each.column].to_numpy(object, copy=True).reshape(-1, len(X))
        copies = slice(end - len(each.values), end)
        values = np.array(list(each.values.values()), object)[:, None]
        if each is inputs[0]:
            cells[copies] *= values
        else:
            cells[copies] = values
        trials[each.column] = pd.Series(cells.ravel()).astype("category" if _is_category(X[each.column]) else float)
    return trials


def _in_words(choices: Choices, value: float | str) -> str:
    if pd.isna(value):
        return next(iter(choices.values)) if choices.is_driver else "unknown"
    if choices.is_driver:
        for rating, multiplier in choices.values.items():
            if multiplier == value:
                return rating
    return choices.spell(value) if isinstance(value, float) else value


def _reason(choices: Choices, value: float | str, effort: float, tried: Floats) -> Reason:
    """The effect of one input on one project, from the effort that was `tried` at each of its values."""
    labels = list(choices.values)
    if choices.knows(value):
        usual = labels[0]
        usual_effort = tried[0]
    else:
        usual = ""
        usual_effort = effort
    return {
        "input": choices.column,
        "meaning": choices.meaning,
        "value": _in_words(choices, value),
        "usual": usual,
        "factor": effort / usual_effort,
        "adds": effort - usual_effort,
        "low": tried.min(),
        "low_at": labels[tried.argmin()],
        "high": tried.max(),
        "high_at": labels[tried.argmax()],
    }


def _choices(basis: Basis, X: pd.DataFrame) -> Iterator[Choices]:
    """The values to try for each input other than the size."""
    drivers = find_drivers(X)
    driver_in = drivers.by_column
    for column in X.columns[1:]:
        driver = driver_in.get(column)
        if driver == MODE:
            yield Choices(column, MEANINGS[MODE], {mode: mode for mode in (USUAL_MODE, *MODES)}, is_driver=True)
        elif driver:
            scale = DRIVERS[str(drivers.family)][driver]
            rated = _is_category(X[column])
            values = {RATING_WORDS[each]: each if rated else scale[each] for each in (NOMINAL, *scale)}
            yield Choices(column, MEANINGS[driver], values, is_driver=True)
        elif basis.past.X[column].notna().any():
            past = basis.past.X[column].dropna()
            if _is_category(past):
                levels = past.astype(str).value_counts().index
                yield Choices(column, "", {level: level for level in levels[:_MOST_LEVELS]}, seen=levels)
            else:
                spell = partial(basis.past.layout.spelled, column)
                usual = past.quantile([0.5, 0.1, 0.9], "nearest")
                yield Choices(column, "", {spell(x): x for x in usual.tolist()}, spell=spell)


def _is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


class SimilarProject(TypedDict):
    project: str
    size: float
    effort: float


class _Outside(NamedTuple):
    """The new projects that lie outside the past ones' range in one input."""

    name: str
    rows: Bools
    values: Sequence[float | str]  # of all new projects
    past: str  # the range, in words


class Precedents:
    """New projects beside the past ones: which are most alike, and where a new one is like none."""

    def __init__(self, basis: Basis, X: pd.DataFrame) -> None:
        self.basis = basis
        self.past = basis.comparable(basis.past.X)
        self.new = basis.comparable(with_usual_size(X, basis.past.X))
        self.finished = basis.past.with_unsized
        shared = X.columns.intersection(self.finished.X.columns)
        self.peers = find_peers(self.finished.X, self.finished.y, X[shared])

    @cached_property
    def _features(self) -> tuple[Features, Floats]:
        """The standardisation of the inputs, and the past projects' inputs other than size."""
        features = Features.learn(self.past)
        return features, features.transform(self.past)[:, 1:]

    def similar(self, rows: Sequence[int]) -> list[list[SimilarProject]]:
        """For some of the new projects, the nearest past ones by standardised inputs. Of equals, the latest."""
        features, others = self._features
        past = self.basis.past
        new = self.new.iloc[list(rows)]
        sizes = np.log(self.past.iloc[:, 0].to_numpy())
        lengths = (others**2).sum(axis=1)
        spread = max(others.var(axis=0).sum(), 1.0)
        latest_first = past.order[::-1]
        found: list[list[SimilarProject]] = []
        for size, row in zip(new.iloc[:, 0], features.transform(new)[:, 1:], strict=True):
            apart = (lengths - 2 * (others @ row)) / spread  # the squared distance, up to a constant
            apart += _SIZE_WEIGHT * (sizes - np.log(size)) ** 2 / (sizes.var() or 1.0)
            nearest = latest_first[np.argsort(apart.round(9)[latest_first], kind="stable")[:_SIMILAR]]
            found.append([{"project": past.labels[k], "size": past.X.iat[k, 0], "effort": past.y[k]} for k in nearest])
        for group in self.peers:
            for place in np.flatnonzero(np.isin(rows, group.items)):
                found[place] = self._spanning(group)
        return found

    def _spanning(self, group: Peers) -> list[SimilarProject]:
        """A few of an unsized item's peers that show their spread: the median one, and then some on either side."""
        by_effort = group.past[np.argsort(group.efforts, kind="stable")]
        shown = dict.fromkeys(by_effort[(_SPANNING * len(by_effort)).astype(int)].tolist())
        X, y, labels = self.finished
        return [{"project": labels[k], "size": X.iat[k, 0], "effort": y[k]} for k in shown]

    def outside(self) -> list[list[str]]:
        """For each new project, the inputs that lie outside the past projects' range."""
        found: list[list[str]] = [[] for _ in range(len(self.new))]
        for name, rows, values, past in self._ranges():
            for row in np.flatnonzero(rows).tolist():
                found[row].append(f"{name} is {self._spelled(name, values[row])} ({past})")
        return found

    def _spelled(self, name: str, value: float | str) -> str:
        return self.basis.past.layout.spelled(name, value, ",.6g") if isinstance(value, float) else str(value)

    def _ranges(self) -> Iterator[_Outside]:
        """For each input, the new projects whose value lies outside the past projects' range."""
        noun = self.basis.past.layout.noun
        drivers = find_drivers(self.past)
        words = np.array([RATING_WORDS[rating] for rating in RATINGS], object)
        driver_in = drivers.rated_by_column
        names = self.past.columns
        if not self.basis.is_calibrated:  # a published model's ratings do not depend on the bundled projects
            names = names[:1]
        for name in names:
            past = self.past[name].dropna()
            new = self.new[name]
            if past.empty:
                continue
            if name in driver_in:
                seen = drivers.ratings(self.past, driver_in[name])
                places = drivers.ratings(self.new, driver_in[name])
                low = seen[seen >= 0].min()
                high = seen.max()
                beyond = (places >= 0) & ((places < low) | (places > high))
                if low < high or not self.basis.equation:  # COCOMO keeps a constant driver as published
                    yield _Outside(name, beyond, words[places].tolist(), _span(noun, words[low], words[high]))
            elif past.dtype == float:
                low = past.min()
                high = past.max()
                span = _span(noun, self._spelled(name, low), self._spelled(name, high))
                beyond = (new < low) | (new > high)
                yield _Outside(name, beyond.to_numpy(), new.tolist(), span)
            else:
                unseen = new.notna() & ~new.isin(past.unique())
                yield _Outside(name, unseen.to_numpy(), new.tolist(), f"no past {noun} was")


def _span(noun: str, low: str, high: str) -> str:
    return f"past {noun}s: {low}" if low == high else f"past {noun}s: {low} to {high}"
