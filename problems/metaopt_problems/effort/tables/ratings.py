"""COCOMO's drivers among the columns: which they are, of which model, and what their ratings and numbers mean.

A driver's cells are ratings in words, codes of ratings such as 1 to 6, or the multipliers of one model or another.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.constants import (
    DRIVERS,
    MODES,
    NOMINAL,
    RATING_WORDS,
    RATINGS,
    RENAMED_IN_II,
    SCALE_FACTORS,
    TITLES,
    Scale,
)
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.cells import Cell
from metaopt_problems.effort.tables.reading.columns import Column, rows_named
from metaopt_problems.effort.tables.spellings import MODE, driver_of, is_surely_driver, mode_of, rating_of

Places = NDArray[np.intp]  # in RATINGS, with -1 for none

CODES = {"1-6": 0, "0-5": 1}  # what to add to a code to get its place
_RATING_TYPE = pd.CategoricalDtype(list(RATINGS), ordered=True)

FAMILIES = ("cocomo2", "cocomo81", "early")
OTHER_NAME = RENAMED_IN_II | {new: old for old, new in RENAMED_IN_II.items()}

_BY_CHANCE = 2.5  # so many of one family's multipliers may happen to be on another's table

_MANY = 5  # so many drivers' names in one table are no accident


def _rating_places(distinct: Sequence[Cell]) -> Places:
    """The place in `RATINGS` that each cell spells, or -1."""
    ratings = (rating_of(cell) if isinstance(cell, str) else None for cell in distinct)
    return np.array([RATINGS.index(rating) if rating else -1 for rating in ratings], np.intp)


def _defined(scale: Scale, places: Places) -> Places:
    """The places, each moved to the nearest rating that the scale has. -1 stays."""
    defined = [RATINGS.index(rating) for rating in scale]
    return np.where(places < 0, -1, np.clip(places, defined[0], defined[-1]))


def values_at(scale: Scale, places: Places) -> Floats:
    """A scale's values at some places in `RATINGS`. A rating that it lacks counts as the nearest that it has."""
    values = [scale.get(rating, np.nan) for rating in RATINGS]
    values.append(np.nan)  # for the place -1
    return np.array(values)[_defined(scale, places)]


def nearest(scale: Scale, numbers: Floats) -> Places:
    """The rating whose value is nearest. Of those that share a value, nominal comes first."""
    ratings = sorted(scale, key=lambda rating: rating != NOMINAL)
    distances = np.abs(numbers[:, None] - [scale[rating] for rating in ratings])
    places = np.array([RATINGS.index(rating) for rating in ratings])
    return np.where(np.isnan(numbers), -1, places[distances.argmin(axis=1)])


def _on_table(scale: Scale, numbers: Floats) -> Bools:
    """Which numbers are a scale's published values, to three decimals."""
    return np.isin(np.round(np.clip(numbers, -9, 9), 3), list(scale.values()))


def _in_range(driver: str, numbers: Floats) -> Bools:
    """Which numbers are near enough to be a driver's values. Real tables have some between and beyond the published."""
    low, high = (0, 10) if driver in SCALE_FACTORS else (0.25, 4)
    return (numbers >= low) & (numbers <= high)


def _read_driver(
    column: Column, driver: str, scale: Scale, source: Scale | int, notes: list[str], as_numbers: bool | None = None
) -> Floats | pd.Categorical:
    """A driver's cells as ratings, or as multipliers on `scale` if there are any.

    `source` is the scale of the column's own multipliers or, if its numbers are codes, their offset in `CODES`.
    """
    places = _rating_places(column.distinct)[column.codes]
    numbers = column.lenient_numbers()
    given = ~np.isnan(numbers)
    words = listed([f"{RATING_WORDS[rating]} ({rating})" for rating in scale], "or", most=7)
    column.refuse(column.filled & ~column.minus_ones & ~given & (places < 0), f"is not a rating: use {words}")
    if isinstance(source, int):
        column.refuse(given & ~np.isin(numbers + source, range(1, 7)), "is not one of the numbered ratings")
        places = np.where(given, np.nan_to_num(numbers).astype(np.intp) + source, places)
        given[:] = False
    elif given.any():
        column.refuse(given & ~_in_range(driver, numbers), f"is too far from the published values of {driver}")
        if source != scale or as_numbers is False:
            between = given & ~_on_table(source, numbers)
            if between.any():
                where = rows_named(column.rows[between].tolist())
                notes.append(f"In {column.name}, {where}: a number between two ratings counts as the nearer one.")
            places = np.where(given, nearest(source, numbers), places)
            given[:] = False
    defined = _defined(scale, places)
    for place in np.unique(places[defined != places]):
        where = rows_named(column.rows[places == place].tolist())
        taken = RATINGS[defined[places == place][0]]
        notes.append(
            f"COCOMO has no {RATING_WORDS[RATINGS[place]]} {driver}: "
            f"in {where}, {column.name} counts as {RATING_WORDS[taken]}."
        )
    if as_numbers or given.any():
        return np.where(given, numbers, values_at(scale, defined))
    return pd.Categorical.from_codes(defined, dtype=_RATING_TYPE, validate=False)


def in_family(driver: str, family: str) -> str | None:
    """What a family calls a driver, if it has it."""
    return next((name for name in (driver, OTHER_NAME.get(driver)) if name in DRIVERS[family]), None)


def _scales(driver: str) -> list[dict[str, float]]:
    """A driver's scale in each family that has it."""
    own_names = {family: in_family(driver, family) for family in FAMILIES}
    return [DRIVERS[family][name] for family, name in own_names.items() if name]


def _numbers(column: Column) -> Floats:
    numbers = column.lenient_numbers()
    return numbers[~np.isnan(numbers)]


def are_codes(columns: Iterable[Column]) -> bool:
    """Whether the numbers in some columns are codes of ratings, which are whole, and not multipliers."""
    numbers = np.concatenate([[], *map(_numbers, columns)])
    if not (numbers > 1).any():
        return False
    whole = numbers % 1 == 0
    return bool(whole.mean() > 0.95 and whole[numbers != 1].mean() > 0.5)  # 1 is a multiplier too


def _are_multipliers(driver: str, column: Column) -> bool:
    """Whether most of a column's fractions are published values of a driver."""
    numbers = _numbers(column)
    fractions = numbers[numbers % 1 > 0]
    return any(_on_table(scale, fractions).sum() > max(2, 0.6 * len(fractions)) for scale in _scales(driver))


def _like_multipliers(driver: str, numbers: Floats) -> Bools:
    """Which numbers lie among a driver's published values."""
    published = [value for scale in _scales(driver) for value in scale.values()]
    return (numbers >= min(published)) & (numbers <= max(published))


def find_convention(rated: dict[str, Column], by_name: list[str], usual: str | None, notes: list[str]) -> str:
    """What the numbers in the drivers' columns are: one of `CODES` or `FAMILIES`, or "" if nothing tells.

    `by_name` are the families that the columns' names allow.
    """
    numbers = {driver: _numbers(column) for driver, column in rated.items()}
    numbers = {driver: values for driver, values in numbers.items() if len(values)}
    if not numbers:
        return by_name[0] if by_name[0] == "cocomo81" else ""
    if are_codes(rated.values()):
        codes = _best_codes(numbers)
        notes.append(f"Ratings are numbered {codes}, from very low to extra high; --ratings says otherwise.")
        return codes
    hits = {family: _published_count(numbers, family) for family in dict.fromkeys([*by_name, *FAMILIES])}
    named = max(by_name, key=lambda family: hits[family] + (_BY_CHANCE if family == usual else 0))
    other = max(hits, key=hits.__getitem__)
    if hits[other] > hits[named] + _BY_CHANCE:
        raise InputError(
            f"the columns are named as in {TITLES[named]}, but their numbers are multipliers of {TITLES[other]}: "
            "say whose they are with --ratings cocomo81 or --ratings cocomo2"
        )
    shown = listed([rated[driver].name for driver in numbers], most=4)
    notes.append(f"The numbers in {shown} are multipliers of {TITLES[named]}; --ratings says otherwise.")
    return named


def _best_codes(numbers: dict[str, Floats]) -> str:
    """The numbering under which the fewest of the drivers' numbers are ratings that COCOMO lacks."""
    if any((values == 0).any() for values in numbers.values()):
        return "0-5"

    def misfits(codes: str) -> int:
        return sum(_undefined(driver, values + CODES[codes]) for driver, values in numbers.items())

    return min(CODES, key=misfits)


def _published_count(numbers: dict[str, Floats], family: str) -> int:
    """How many of the drivers' numbers are a family's published values."""
    count = 0
    for driver, values in numbers.items():
        if own := in_family(driver, family):
            count += _on_table(DRIVERS[family][own], values).sum()
    return count


def _undefined(driver: str, places: Floats) -> int:
    """How many of these places in `RATINGS` no family defines for a driver."""
    defined = [RATINGS.index(rating) for scale in _scales(driver) for rating in scale]
    return int((~np.isin(places, defined)).sum())


@dataclass(frozen=True)
class Drivers:
    """The drivers that a table has. `columns` names the column of each one of `DRIVERS[family]`, and of the "mode"."""

    columns: dict[str, str] = field(default_factory=dict)
    family: str | None = None
    codes: str | None = None  # how the file numbered its ratings, if it did

    @property
    def by_column(self) -> dict[str, str]:
        """The driver, or "mode", in each of the columns."""
        return {column: driver for driver, column in self.columns.items()}

    @property
    def rated_by_column(self) -> dict[str, str]:
        """`by_column` without the mode, which has no ratings."""
        return {column: driver for column, driver in self.by_column.items() if driver != MODE}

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
    if column.dtype == "category":
        codes = column.array.codes
        found = column.array.categories
    else:
        codes, found = column.factorize()
    distinct = [*map(cells.clean, found.tolist()), None]
    return _rating_places(distinct)[codes], np.array([cells.to_number(cell, "point") for cell in distinct])[codes]


def find_drivers(inputs: pd.DataFrame) -> Drivers:
    """The drivers that `load` recorded or, for another DataFrame, those that its names and cells show."""
    present = set(inputs.columns.tolist())
    if "drivers" in inputs.attrs and inputs.attrs["size"] in present:
        recorded = Drivers(**json.loads(inputs.attrs["drivers"]))
        columns = {driver: name for driver, name in recorded.columns.items() if name in present}
        return Drivers(columns, recorded.family if columns.keys() - {MODE} else None, recorded.codes)
    rows = np.arange(1, len(inputs) + 1)
    named = [name for name in inputs.columns[1:] if driver_of(str(name))]
    drivers, _ = recognise([Column.of(name, inputs[name], rows) for name in named], None, [])
    if drivers.codes:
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
    convention = convention or find_convention(rated, by_name, usual, notes)
    family = next(each for each in (convention, usual, *by_name) if each in by_name)
    if convention == "cocomo2" and family == "early":
        convention = family
    kept = {}
    for driver, column in found.items():
        own = MODE if driver == MODE else in_family(driver, family)
        if own and own not in kept:
            kept[own] = column.name
        else:
            notes.append(f"{column.name} is no driver of {TITLES[family]}, as the others are: it is a plain input.")
    return Drivers(kept, family, convention if convention in CODES else None), convention or family


def _candidates(columns: Sequence[Column], convention: str | None, notes: list[str]) -> dict[str, Column]:
    """The columns that are drivers, by their names and their cells.

    A name such as `time`, `team` or `complexity` needs more proof from its cells than `cplx` does.
    """
    suggested = [(driver_of(column.name), column) for column in columns]
    named = [(driver, column) for driver, column in suggested if driver]
    sure = [column for driver, column in named if is_surely_driver(column.name) or _are_multipliers(driver, column)]
    is_cocomo = bool(sure or convention) or len(named) >= _MANY
    coded = convention in CODES or are_codes(sure or [column for driver, column in named if driver != MODE])
    found: dict[str, Column] = {}
    for driver, column in sorted(named, key=lambda each: not is_surely_driver(each[1].name)):
        if driver == MODE:
            fits = column.where(lambda cell: mode_of(str(cell)))
        else:
            fits = _rating_places(column.distinct)[column.codes] >= 0
            if is_cocomo and not coded:
                fits |= _rows_of_multipliers(driver, column, is_declared=bool(convention))
            elif is_cocomo and (column in sure or len(sure) > 1 or len(named) >= _MANY or convention):
                # Codes need this much proof, since small whole numbers could as well count people or months.
                fits |= np.isin(column.lenient_numbers(), range(7))
        filled = (column.filled & ~column.minus_ones).sum()
        enough = filled / 2 if is_cocomo else filled
        if filled and fits.sum() >= enough and driver not in found:
            found[driver] = column
        elif filled and (is_surely_driver(column.name) or 2 * fits.sum() > filled):
            why = "it holds no ratings or multipliers"
            if driver in found:
                why = f"{found[driver].name} is that driver"
            elif fits.any():
                why = f"it has no rating in {rows_named(column.rows[column.filled & ~fits].tolist())}"
            notes.append(f"{column.name} was not read as COCOMO's {driver}, because {why}.")
    return {driver: column for driver, column in named if found.get(driver) is column}


def _rows_of_multipliers(driver: str, column: Column, is_declared: bool) -> Bools:
    """The rows whose number can be a driver's multiplier or scale factor.

    The test is stricter under an everyday name, since `Reuse` may be a share and `Time` years. `is_declared` says that
    the user has said what the drivers' numbers are.
    """
    numbers = column.lenient_numbers()
    if is_surely_driver(column.name):
        return _in_range(driver, numbers)
    if driver in SCALE_FACTORS:
        return _on_table(SCALE_FACTORS[driver], numbers)
    if are_codes([column]):
        return np.zeros(len(numbers), bool)
    return _in_range(driver, numbers) if is_declared else _like_multipliers(driver, numbers)


def _best_named(found: dict[str, Column]) -> list[str]:
    """The families that have most of the drivers that were found.

    COCOMO 81 comes first if there is a mode. Tables of COCOMO II often keep the older name `aexp`.
    """
    scores = {family: len(found.keys() & DRIVERS[family]) for family in FAMILIES}
    if "aexp" in found:
        scores["cocomo2"] += 1
    best = [family for family in FAMILIES if scores[family] == max(scores.values())]
    return sorted(best, key=lambda family: MODE in found and family != "cocomo81")


def read_rated(
    column: Column, driver: str, family: str, convention: str, notes: list[str], as_numbers: bool | None = None
) -> Floats | pd.Categorical:
    """The cells of a driver or the mode in a family's terms, with numbers read by `convention`."""
    if driver == MODE:
        bad = column.where(lambda cell: not mode_of(str(cell))) & ~column.minus_ones
        column.refuse(bad, f"is none of the modes {listed(MODES)}")
        return column.texts(mode_of)
    scale = DRIVERS[family][driver]
    if convention in CODES:
        return _read_driver(column, driver, scale, CODES[convention], notes, as_numbers)
    own = in_family(driver, convention) if convention else None
    return _read_driver(column, driver, scale, DRIVERS[convention][own] if own else scale, notes, as_numbers)
