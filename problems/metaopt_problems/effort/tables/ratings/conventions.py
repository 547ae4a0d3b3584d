"""Whether the numbers in COCOMO columns are codes of ratings, or multipliers of one model or another."""

from collections.abc import Iterable

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.constants import DRIVERS, RATINGS, RENAMED_IN_II, TITLES
from metaopt_problems.effort.tables.ratings.scales import CODES, on_table
from metaopt_problems.effort.tables.reading.columns import Column

FAMILIES = ("cocomo2", "cocomo81", "early")
OTHER_NAME = RENAMED_IN_II | {new: old for old, new in RENAMED_IN_II.items()}

_BY_CHANCE = 2.5  # so many of one family's multipliers may happen to be on another's table


def in_family(driver: str, family: str) -> str | None:
    """What a family calls a driver, if it has it."""
    return next((name for name in (driver, OTHER_NAME.get(driver)) if name in DRIVERS[family]), None)


def _scales(driver: str) -> list[dict[str, float]]:
    return [DRIVERS[family][own] for family in FAMILIES if (own := in_family(driver, family))]


def _numbers(column: Column) -> Floats:
    numbers = column.lenient_numbers()
    return numbers[~np.isnan(numbers)]


def are_codes(columns: Iterable[Column]) -> bool:
    numbers = np.concatenate([[], *map(_numbers, columns)])
    return bool(
        (numbers > 1).any() and (numbers % 1 == 0).mean() > 0.95 and (numbers[numbers != 1] % 1 == 0).mean() > 0.5
    )


def are_multipliers(driver: str, column: Column) -> bool:
    """Whether most of a column's fractions are published values of a driver."""
    numbers = _numbers(column)
    fractions = numbers[numbers % 1 > 0]
    return any(on_table(scale, fractions).sum() > max(2, 0.6 * len(fractions)) for scale in _scales(driver))


def like_multipliers(driver: str, numbers: Floats) -> Bools:
    """Which numbers lie among a driver's published values."""
    published = [value for scale in _scales(driver) for value in scale.values()]
    return (numbers >= min(published)) & (numbers <= max(published))


def find_convention(rated: dict[str, Column], by_name: list[str], usual: str | None, notes: list[str]) -> str:
    """One of `CODES` or `FAMILIES`, or "" if nothing tells. `by_name` are the families that the names allow."""
    numbers = {driver: values for driver, column in rated.items() if len(values := _numbers(column))}
    if not numbers:
        return by_name[0] if by_name[0] == "cocomo81" else ""
    if are_codes(rated.values()):
        misfits = {codes: sum(_undefined(d, values + CODES[codes]) for d, values in numbers.items()) for codes in CODES}
        has_zero = any((values == 0).any() for values in numbers.values())
        codes = "0-5" if has_zero else min(misfits, key=misfits.__getitem__)
        notes.append(f"Ratings are numbered {codes}, from very low to extra high; --ratings says otherwise.")
        return codes
    hits = {
        family: sum(on_table(DRIVERS[family][own], numbers[d]).sum() for d in numbers if (own := in_family(d, family)))
        for family in dict.fromkeys([*by_name, *FAMILIES])
    }
    named = max(by_name, key=lambda family: hits[family] + (_BY_CHANCE if family == usual else 0))
    if hits[other := max(hits, key=hits.__getitem__)] > hits[named] + _BY_CHANCE:
        raise InputError(
            f"the columns are named as in {TITLES[named]}, but their numbers are multipliers of {TITLES[other]}: "
            "say whose they are with --ratings cocomo81 or --ratings cocomo2"
        )
    shown = listed([rated[driver].name for driver in numbers], most=4)
    notes.append(f"The numbers in {shown} are multipliers of {TITLES[named]}; --ratings says otherwise.")
    return named


def _undefined(driver: str, places: Floats) -> int:
    defined = [RATINGS.index(rating) for scale in _scales(driver) for rating in scale]
    return int((~np.isin(places, defined)).sum())
