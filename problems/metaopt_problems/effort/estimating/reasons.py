"""Why a project gets its estimate, found by changing one input at a time. So it works for any model."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats, Ints
from metaopt_problems.effort.constants import DRIVERS, MEANINGS, MODES, NOMINAL, RATING_WORDS, USUAL_MODE
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.tables import find_drivers
from metaopt_problems.effort.tables.reading.letters import in_letters
from metaopt_problems.effort.tables.spellings import MODE

_MOST_LEVELS = 10
_LEAST_SHARE = 0.005  # of the total; a smaller effect is not worth a line


class Choices(NamedTuple):
    """The values that an input could have, by their names. The first is the one to compare with."""

    column: str
    meaning: str
    values: dict[str, Any]
    is_driver: bool = False
    seen: Collection[str] = ()  # a category's levels in the past projects
    spell: Callable[[float], str] = "{:.6g}".format

    def knows(self, value: Any) -> bool:
        """Nothing was learned of a missing value, or of a level that no past project had."""
        return self.is_driver or not (pd.isna(value) or (isinstance(value, str) and value not in self.seen))


def explain(basis: Basis, X: pd.DataFrame) -> list[list[dict[str, Any]]]:
    """For each project, what each input adds and how far it could swing the effort, the widest swing first."""
    layout = basis.past.layout
    steps = {"a size less": 0.5, "a size more": 2.0} if layout.scale == "letters" else {"-25%": 0.75, "+25%": 1.25}
    size = Choices(X.columns[0], "size", {"": 1.0, **steps})
    if layout.scale == "letters":
        size = size._replace(spell=in_letters)
    inputs = [size, *_choices(basis, X)]
    ends = np.cumsum([len(each.values) for each in inputs])
    efforts = basis.model.predict(_trials(X, inputs, ends)).reshape(-1, len(X))
    given = {each.column: X[each.column].tolist() for each in inputs}
    explained = []
    for row, of_row in enumerate(efforts.T):
        parts = zip(inputs, np.split(of_row, ends[:-1]), strict=True)
        reasons = [_reason(each, given[each.column][row], of_row[0], tried) for each, tried in parts]
        matter = [each for each in reasons if each["high"] > 1.001 * each["low"] or each["value"] != each["usual"]]
        explained.append(sorted(matter, key=lambda each: each["low"] - each["high"]))
    return explained


def explain_total(basis: Basis, X: pd.DataFrame, expected: Floats) -> list[dict[str, Any]]:
    """What the items that share a value of an input add to the total, against its usual value. The largest is first."""
    effort, found = basis.model.predict(X), []
    for choices in _choices(basis, X):
        (usual, value), column = next(iter(choices.values.items())), X[choices.column]
        alike = pd.Series(value, X.index).astype("category" if _is_rated(column) else float)
        adds = expected * (1 - basis.model.predict(X.assign(**{choices.column: alike})) / effort)
        adds *= [choices.knows(each) for each in column.tolist()]
        words = pd.Series([_in_words(choices, each) for each in column.tolist()])
        for word, shares in pd.Series(adds).groupby(words):
            if abs(shares.sum()) > _LEAST_SHARE * expected.sum():
                reason = {"input": choices.column, "meaning": choices.meaning, "usual": usual}
                found.append(reason | {"value": word, "items": len(shares), "adds": shares.sum()})
    return sorted(found, key=lambda each: -abs(each["adds"]))


def _trials(X: pd.DataFrame, inputs: list[Choices], ends: Ints) -> pd.DataFrame:
    """A copy of all projects for each value of each input. The first input is the size, whose values are factors."""
    trials = X.iloc[np.tile(np.arange(len(X)), ends[-1])].reset_index(drop=True)
    for each, end in zip(inputs, ends, strict=True):
        cells = trials[each.column].to_numpy(object, copy=True).reshape(-1, len(X))
        copies, values = slice(end - len(each.values), end), np.array(list(each.values.values()), object)[:, None]
        cells[copies] = cells[copies] * values if each is inputs[0] else values
        trials[each.column] = pd.Series(cells.ravel()).astype("category" if _is_rated(X[each.column]) else float)
    return trials


def _in_words(choices: Choices, value: Any) -> Any:
    if pd.isna(value):
        return next(iter(choices.values)) if choices.is_driver else "unknown"
    if choices.is_driver:
        for rating, multiplier in choices.values.items():
            if multiplier == value:
                return rating
    return choices.spell(value) if isinstance(value, float) else value


def _reason(choices: Choices, value: Any, effort: float, tried: np.ndarray) -> dict[str, Any]:
    labels = list(choices.values)
    usual, usual_effort = (labels[0], tried[0]) if choices.knows(value) else ("", effort)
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
    drivers = find_drivers(X)
    driver_in = {column: driver for driver, column in drivers.columns.items()}
    for column in X.columns[1:]:
        driver = driver_in.get(column)
        if driver == MODE:
            yield Choices(column, MEANINGS[MODE], {mode: mode for mode in (USUAL_MODE, *MODES)}, True)
        elif driver:
            scale, rated = DRIVERS[str(drivers.family)][driver], _is_rated(X[column])
            values = {RATING_WORDS[each]: each if rated else scale[each] for each in (NOMINAL, *scale)}
            yield Choices(column, MEANINGS[driver], values, True)
        elif basis.past.X[column].notna().any():
            past = basis.past.X[column].dropna()
            if _is_rated(past):
                levels = past.astype(str).value_counts().index
                yield Choices(column, "", {level: level for level in levels[:_MOST_LEVELS]}, seen=levels)
            else:
                spell, usual = partial(basis.past.layout.spelled, column), past.quantile([0.5, 0.1, 0.9], "nearest")
                yield Choices(column, "", {spell(x): x for x in usual.tolist()}, spell=spell)


def _is_rated(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
