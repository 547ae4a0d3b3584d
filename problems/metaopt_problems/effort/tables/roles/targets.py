"""Which columns are the effort and the size, and in what units."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.sheet import rows_named
from metaopt_problems.effort.tables.units import Units

_RANKS: dict[str, Callable[[str], int | None]] = {"effort": names.effort_rank, "size": names.size_rank}
_UNITS: dict[str, Callable[[str], str | None]] = {"effort": names.effort_unit, "size": names.size_unit}
_TWIN = re.compile(r"(?: \(\d+\)|\.\d)$")  # the mark of a second column with the same name
_LIMITS = 1e-9, 1e12

# In the public tables, a typical project takes 1 to 10 person-months a KLOC, and 5 to 20 hours a function point.
_HOURS_FROM = {"kloc": 30.0, "loc": 0.03, "fp": 0.7}  # effort for each unit of size, above which it is hours
_MAYBE_DAYS = 0.5, 4.0  # around that, days and weeks are as likely
_STRAY = 50  # times the usual pace, or a part of it; lines among KLOC are 1,000 and hours among months 152
_MOST_KLOC = 3000  # for the median project
_FEWEST_LINES = 3  # in a person-month


def choose(what: str, columns: Sequence[Column], chosen: str | None, notes: list[str]) -> Column:
    """The column of the "effort" or the "size": the one that was named, or the one whose name suits best."""
    if chosen:
        by_name = {column.name: column for column in columns}
        return by_name[names.match(chosen, list(by_name))]
    ranked = [(rank, column) for column in columns if (rank := _RANKS[what](_TWIN.sub("", column.name))) is not None]
    ranked = [each for each in ranked if each[1].is_numeric] or [each for each in ranked if each[0] <= 1]
    if not ranked:
        numeric = listed([repr(column.name) for column in columns if column.is_numeric], most=12)
        hint = f"The columns of numbers are {numeric}" if numeric else "No column holds numbers"
        raise InputError(f"there is no {what} column: name it with --{what}. {hint}")
    best = [column for rank, column in ranked if rank == min(rank for rank, _ in ranked)]
    if not all(_proportional(best[0].lenient_numbers(), other.lenient_numbers()) for other in best[1:]):
        best = [column for column in best if names.says(vocabulary.WHOLE, column.name)] or best
        if len(best) > 1:
            choices = listed([repr(column.name) for column in best], "or")
            raise InputError(f"the {what} could be {choices}: choose with --{what}")
    if others := [column.name for _, column in ranked if column is not best[0]]:
        notes.append(f"The {what} is {best[0].name}, not {listed(others)}; --{what} says otherwise.")
    return best[0]


def _proportional(first: Floats, second: Floats) -> bool:
    """Whether two columns are one quantity in two units."""
    both = (first > 0) & (second > 0)
    ratios = np.log(first[both]) - np.log(second[both])
    return len(ratios) > 1 and bool(np.quantile(np.abs(ratios - np.median(ratios)), 0.9) < 0.02)


def amounts(column: Column, what: str) -> Floats:
    """Positive numbers, with NaN where one is missing."""
    column.refuse(column.filled & ~column.numeric, "is not a number")
    numbers = np.where(column.values == -1, np.nan, column.numbers())
    column.refuse(numbers <= 0, f"cannot be the {what} of a project: give a positive number, or leave the cell empty")
    column.refuse((numbers < _LIMITS[0]) | (numbers > _LIMITS[1]), f"is out of all range for the {what} of a project")
    if np.isnan(numbers).all():
        raise InputError(f"the {what} column {column.name!r} is empty")
    return numbers


def take_unit_column(what: str, target: Column, columns: Sequence[Column]) -> None:
    """A column such as `Unit` may give the unit of the "effort" or the "size". It must give all projects the same."""
    for column in columns:
        if "unit" in names.key(column.name) and not _UNITS[what](target.name):
            units = np.array([_UNITS[what](str(cell)) for cell in column.distinct])[column.codes]
            given = units[column.filled]
            if len(given) and all(given):
                column.refuse(
                    column.filled & (units != given[0]), f"is a second unit: give every {what} in the same one"
                )
                target.hint = str(column.cell(int(column.filled.argmax())))


def fits_unit(size: Column, unit: str) -> bool:
    """Whether the numbers allow a unit: lines are whole, and thousands of them are not in the thousands."""
    numbers = size.lenient_numbers()
    if unit == "kloc":
        return bool(np.nanmedian(numbers) < _MOST_KLOC)
    return unit != "loc" or not (np.nanmedian(numbers) < _MOST_KLOC / 3 and (numbers % 1 > 0).any())


def size_unit(size: Column, effort: Column | None, usual: str | None, notes: list[str]) -> str:
    """The unit that the header gives, unless the numbers rule it out. `usual` is for a header that gives none."""
    unit = names.size_unit(size.name) or names.size_unit(size.hint)
    if unit == "loc" and names.says(vocabulary.MILLIONS, f"{size.name} {size.hint}"):
        raise InputError(f"{size.name!r} is in millions of lines: give it in lines, or in thousands of them")
    if unit == "loc" and names.says(vocabulary.THOUSANDS, size.hint):
        unit = "kloc"
    typical = float(np.nanmedian(size.lenient_numbers()))
    fix = "say which with --size-unit loc or --size-unit kloc"
    if unit == "kloc" and not fits_unit(size, unit):
        raise InputError(
            f"{size.name!r} says thousands of lines, but its median of {typical:,.0f} suggests lines: {fix}"
        )
    if unit == "loc" and not fits_unit(size, unit):
        notes.append(f"{size.name} holds fractions, so it was read as thousands of lines; --size-unit says otherwise.")
        return "kloc"
    if unit == "loc" and typical < _MOST_KLOC / 10:
        months = effort and Units(unit, stated_effort_unit(effort) or "person-months").months_per_effort
        if not effort or typical < _FEWEST_LINES * (months or 1) * np.nanmedian(effort.lenient_numbers()):
            raise InputError(f"{size.name!r} says lines, but its median of {typical:g} suggests thousands: {fix}")
    if unit is None:
        unit = usual if usual and not names.has_own_unit(size.name) else "other"
        if unit in ("kloc", "loc"):
            unit = "kloc" if typical < _MOST_KLOC / 3 else "loc"
        read = "is taken as it is" if unit == "other" else f"was read as {Units(unit).size_in_words}"
        notes.append(f"{size.name} is not named as lines or function points, and {read}; --size-unit says otherwise.")
    return unit


def stated_effort_unit(effort: Column) -> str | None:
    return names.effort_unit(effort.name) or names.effort_unit(effort.hint)


def effort_unit(effort: Column, size: Column, size_in: str, notes: list[str]) -> str:
    """The unit that the header gives, or the one under which the projects' pace is usual."""
    stated = stated_effort_unit(effort)
    excess = float(np.median(effort.values / size.values)) / _HOURS_FROM.get(size_in, np.nan)
    pace_tells = (excess < _MAYBE_DAYS[0] or excess > _MAYBE_DAYS[1]) and not names.has_own_unit(effort.name)
    if not stated and not pace_tells:
        notes.append(
            f"The unit of {effort.name} is not known: estimates are in the same one, "
            "with no schedule, unless --effort-unit gives it."
        )
        return "unknown"
    likely = "hours" if excess > 1 else "person-months"
    if not stated:
        notes.append(
            f"{effort.name} names no unit: from the sizes, it was read as {likely}; --effort-unit says otherwise."
        )
    elif (stated == "person-months" and excess > 3) or (stated == "hours" and excess < 1 / 3):
        notes.append(
            f"{effort.name} was read as {stated}, as named, but the sizes suggest {likely}; see --effort-unit."
        )
    return stated or likely


def stray_notes(effort: Column, size: Column) -> list[str]:
    """A project in another unit than the rest shows in its pace."""
    paces = np.log(effort.values / size.values)
    rows = effort.rows[np.abs(paces - np.median(paces)) > np.log(_STRAY)].tolist()
    if not rows:
        return []
    return [f"Check the units in {rows_named(rows)}: effort for the size is over {_STRAY} times off the usual."]
