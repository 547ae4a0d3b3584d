"""Which columns are COCOMO's drivers, and whether their numbers are multipliers of one model or codes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.core.errors import InputError
from metaopt_problems.effort.cocomo.constants import DRIVERS, MODES, RATINGS, RENAMED_IN_II, SCALE_FACTORS, TITLES
from metaopt_problems.effort.tables import cells
from metaopt_problems.effort.tables.columns import Column
from metaopt_problems.effort.tables.ratings import MODE, driver_of, is_surely_driver, mode_of
from metaopt_problems.effort.tables.scales import (
    CODES,
    Places,
    in_range,
    nearest,
    on_table,
    rating_places,
    read_driver,
    values_at,
)
from metaopt_problems.effort.tables.sheet import listed

_FAMILIES = ("cocomo2", "cocomo81", "early")
_BY_CHANCE = 2.5  # so many of one family's multipliers may happen to be on another's table
_TWINS = RENAMED_IN_II | {new: old for old, new in RENAMED_IN_II.items()}


@dataclass(frozen=True)
class Drivers:
    """`columns` names the column of each driver of `DRIVERS[family]` that a table has, and that of the "mode"."""

    columns: dict[str, str] = field(default_factory=dict)
    family: str | None = None

    def values(self, inputs: pd.DataFrame, driver: str) -> Floats:
        """The family's multiplier or scale factor for each row, and NaN where it is missing."""
        places, numbers = _split(inputs[self.columns[driver]])
        return np.where(places >= 0, values_at(DRIVERS[str(self.family)][driver], places), numbers)

    def ratings(self, inputs: pd.DataFrame, driver: str) -> Places:
        """Each row's place in `RATINGS`, or -1. A multiplier counts as its nearest rating."""
        places, numbers = _split(inputs[self.columns[driver]])
        return np.where(places >= 0, places, nearest(DRIVERS[str(self.family)][driver], numbers))


def _split(column: pd.Series) -> tuple[Places, Floats]:
    """The ratings and the numbers in a column."""
    if column.dtype.kind in "fiu":
        return np.full(len(column), -1), column.to_numpy(float, na_value=np.nan)
    array: Any = column.array
    codes, found = (array.codes, array.categories) if column.dtype == "category" else pd.factorize(array)
    distinct = [*map(cells.clean, found.tolist()), None]
    return rating_places(distinct)[codes], np.array([cells.to_number(cell, "point") for cell in distinct])[codes]


def find_drivers(inputs: pd.DataFrame) -> Drivers:
    """The drivers that `load` recorded or, for another DataFrame, those that its names and cells show."""
    present = set(inputs.columns.tolist())
    if "drivers" in inputs.attrs and inputs.attrs["size"] in present:
        columns = {driver: name for driver, name in inputs.attrs["drivers"].items() if name in present}
        return Drivers(columns, inputs.attrs["family"] if columns.keys() - {MODE} else None)
    rows = np.arange(1, len(inputs) + 1)
    named = [name for name in inputs.columns[1:] if driver_of(str(name))]
    drivers, convention = recognise([Column.of(name, inputs[name], rows, "", "") for name in named], None, [])
    if convention in CODES:
        raise InputError("the COCOMO columns of X hold rating codes, not multipliers: read it with effort.load(X)")
    return drivers


def recognise(
    columns: Sequence[Column], convention: str | None, notes: list[str], usual: str | None = None
) -> tuple[Drivers, str]:
    """The drivers among the columns, and what their numbers are: one of `CODES`, or a family's multipliers."""
    found = _candidates(columns, convention, notes)
    rated = {driver: column for driver, column in found.items() if driver != MODE}
    if not rated:
        return Drivers({driver: column.name for driver, column in found.items()}), ""
    by_name = _best_named(found)
    convention = convention or _convention(rated, by_name, usual, notes)
    family = next(each for each in (convention, usual, *by_name) if each in by_name)
    if convention == "cocomo2" and family == "early":
        convention = family
    kept = {}
    for driver, column in found.items():
        if (own := MODE if driver == MODE else in_family(driver, family)) and own not in kept:
            kept[own] = column.name
        else:
            notes.append(f"{column.name} is no driver of {TITLES[family]}, as the others are: it is a plain input.")
    return Drivers(kept, family), convention or family


def in_family(driver: str, family: str) -> str | None:
    """What a family calls a driver, if it has it."""
    return next((name for name in (driver, _TWINS.get(driver)) if name in DRIVERS[family]), None)


def _scales(driver: str) -> list[dict[str, float]]:
    return [DRIVERS[family][own] for family in _FAMILIES if (own := in_family(driver, family))]


def _candidates(columns: Sequence[Column], convention: str | None, notes: list[str]) -> dict[str, Column]:
    """A name such as `time`, `team` or `complexity` needs more proof from its cells than `cplx` does."""
    named = [(driver, column) for column in columns if (driver := driver_of(column.name))]
    sure = [column for _, column in named if is_surely_driver(column.name)]
    is_cocomo = bool(sure or convention) or len(named) >= 5
    coded = convention in CODES or _are_codes(sure or [column for driver, column in named if driver != MODE])
    found: dict[str, Column] = {}
    for driver, column in sorted(named, key=lambda each: not is_surely_driver(each[1].name)):
        numbers = column.lenient_numbers()
        if driver == MODE:
            fits = column.where(lambda cell: mode_of(str(cell)))
        else:
            fits = rating_places(column.distinct)[column.codes] >= 0
            if is_cocomo and coded:
                fits |= np.isin(numbers, range(7))
            elif is_cocomo and driver in SCALE_FACTORS and not is_surely_driver(column.name):
                fits |= on_table(SCALE_FACTORS[driver], numbers)
            elif is_cocomo and (is_surely_driver(column.name) or not _are_codes([column])):
                fits |= in_range(driver, numbers)
        filled = (column.filled & ~column.minus_ones).sum()
        if filled and fits.sum() >= (filled / 2 if is_cocomo else filled) and driver not in found:
            found[driver] = column
        elif filled and is_surely_driver(column.name):
            why = f"{found[driver].name} is that driver" if driver in found else "it holds no ratings or multipliers"
            notes.append(f"{column.name} was not read as COCOMO's {driver}, because {why}.")
    return {driver: column for driver, column in named if found.get(driver) is column}


def _numbers(column: Column) -> Floats:
    numbers = column.lenient_numbers()
    return numbers[~np.isnan(numbers)]


def _are_codes(columns: Iterable[Column]) -> bool:
    numbers = np.concatenate([[], *map(_numbers, columns)])
    return bool(
        (numbers > 1).any() and (numbers % 1 == 0).mean() > 0.95 and (numbers[numbers != 1] % 1 == 0).mean() > 0.5
    )


def _best_named(found: dict[str, Column]) -> list[str]:
    """The families that the names suit best. Only COCOMO 81 has a mode, and `aexp` is in use for both."""
    scores = {
        family: sum(driver in DRIVERS[family] or (driver, family) == ("aexp", "cocomo2") for driver in found)
        for family in _FAMILIES
    }
    best = [family for family in _FAMILIES if scores[family] == max(scores.values())]
    return sorted(best, key=lambda family: MODE in found and family != "cocomo81")


def _convention(rated: dict[str, Column], by_name: list[str], usual: str | None, notes: list[str]) -> str:
    numbers = {driver: values for driver, column in rated.items() if len(values := _numbers(column))}
    if not numbers:
        return by_name[0] if by_name[0] == "cocomo81" else ""
    if _are_codes(rated.values()):
        misfits = {codes: sum(_undefined(d, values + CODES[codes]) for d, values in numbers.items()) for codes in CODES}
        codes = (
            "0-5" if any((values == 0).any() for values in numbers.values()) else min(misfits, key=misfits.__getitem__)
        )
        notes.append(f"Ratings are numbered {codes}, from very low to extra high; --ratings says otherwise.")
        return codes
    hits = {
        family: sum(on_table(DRIVERS[family][own], numbers[d]).sum() for d in numbers if (own := in_family(d, family)))
        for family in dict.fromkeys([*by_name, *_FAMILIES])
    }
    named = max(by_name, key=lambda family: hits[family] + _BY_CHANCE * (family == usual))
    if hits[other := max(hits, key=hits.__getitem__)] > hits[named] + _BY_CHANCE:
        raise InputError(
            f"the columns are named as in {TITLES[named]}, but their numbers are multipliers of {TITLES[other]}: "
            "say whose they are with --ratings cocomo81 or --ratings cocomo2"
        )
    shown = listed([rated[driver].name for driver in numbers], 4)
    notes.append(f"The numbers in {shown} are multipliers of {TITLES[named]}; --ratings says otherwise.")
    return named


def _undefined(driver: str, places: Floats) -> int:
    defined = [RATINGS.index(rating) for scale in _scales(driver) for rating in scale]
    return int((~np.isin(places, defined)).sum())


def read_rated(
    column: Column, driver: str, family: str, convention: str, notes: list[str], as_numbers: bool | None = None
) -> Any:
    """The cells of a driver or the mode in a family's terms, with numbers read by `convention`."""
    if driver == MODE:
        bad = column.where(lambda cell: not mode_of(str(cell))) & ~column.minus_ones
        column.refuse(bad, f"is none of the modes {listed(MODES)}")
        return column.texts(mode_of)
    scale = DRIVERS[family][driver]
    if convention in CODES:
        return read_driver(column, driver, scale, CODES[convention], notes, as_numbers)
    own = in_family(driver, convention) if convention else None
    return read_driver(column, driver, scale, DRIVERS[convention][own] if own else scale, notes, as_numbers)
