"""Which columns are the effort, the size, the team's own estimate and the time order, and which rows have them.

The units of size and effort are worked out from those columns' names and numbers.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.public import Facts
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.body import group_totals
from metaopt_problems.effort.tables.reading.columns import Column, rows_named
from metaopt_problems.effort.tables.reading.sizes import from_letters, has_letters, spread_of_sum
from metaopt_problems.effort.tables.settings import Reading
from metaopt_problems.effort.tables.units import Units, factor

COUNT = "tasks"

_ROLL_UP = re.compile(r"(?:σ|total(?= \w+ time$)) (.+)")
_OF_AZURE = "workitemtype", "completedwork"
_LEAST_AMOUNT = 1e-9
_MOST_AMOUNT = 1e12
_PLAIN = names.PART_OF_SIZE  # the ranks below it are of names that say nothing but "size"
_ESTIMATE = 99  # the rank of the team's own estimate as a size
_MOST_BIAS = 4  # an estimate that is typically further off is in another unit, or is of something else

# In the public tables, a typical project takes 1 to 10 person-months a KLOC, and 5 to 20 hours a function point.
_HOURS_FROM = {"kloc": 30.0, "loc": 0.03, "fp": 0.7}  # effort for each unit of size, above which it is hours
_MAYBE_DAYS = 0.5, 4.0  # around that, days and weeks are as likely
_STRAY = 50  # times the usual pace, or a part of it; lines among KLOC are 1,000 and hours among months 152
_MOST_KLOC = 3000  # for the median project
_FEWEST_LINES = 3  # in a person-month
_MINUTE = 60  # seconds
_QUARTER_HOUR = 15 * _MINUTE


class Targets(NamedTuple):
    effort: Column
    size: Column
    estimate: Column | None  # the team's own, which is the size too if there is no other


def find(columns: list[Column], reading: Reading, facts: Facts, are_tasks: bool, notes: list[str]) -> Targets:
    """The effort, the size and the team's own estimate: as the user named them, or else by their names and cells."""
    size_name = reading.size or facts.size
    size = named(size_name, columns, notes) if size_name else None
    unnamed = [column for column in columns if column is not size and not is_roll_up(column, columns)]
    if reading.effort:
        effort = named(reading.effort, columns, notes)
    else:
        effort = _choose_effort([each for each in unnamed if not _is_azures_size(each, columns)], are_tasks, notes)
    if size and effort.name == size.name:
        raise InputError(f"{effort.name!r} cannot be both the effort and the size")
    if facts.note:
        notes.append(facts.note)
    others = [column for column in columns if column is not effort and column.name not in effort.parts]
    if reading.own_estimate:
        candidates = [named(reading.own_estimate, others, notes)]
        amounts(candidates[0], "estimate")  # refuses a bad cell
        fitting = candidates
    else:
        candidates = estimates_among(others)
        unit = reading.effort_unit or evident_unit(effort)
        fitting = [column for column in candidates if _is_estimate_of(effort, unit, column)]
    if candidates and not fitting:
        notes.append(
            f"{candidates[0].name} does not seem to be in the unit of {effort.name}, so it is not scored as the "
            "team's own estimate; --own-estimate says otherwise."
        )
    if size is None:
        ranks = size_ranks(others)
        if are_tasks:
            ranks |= {
                each: names.OTHER_POINTS for each in others if _is_azures_size(each, columns) or _is_task_size(each)
            }
        if estimates := fitting or candidates:
            ranks[estimates[0]] = _ESTIMATE
        size = _choose_size(ranks, others, are_tasks, notes)
    estimate = size if size in fitting else next(iter(fitting), None)
    if has_letters(size):
        size = from_letters(size)
    return Targets(effort, size, estimate)


def is_roll_up(column: Column, columns: Sequence[Column]) -> bool:
    """Whether it is a tracker's sum of another column over an issue and its subtasks, as Jira and Redmine have."""
    summed = _ROLL_UP.fullmatch(names.words(column.name))
    return summed is not None and any(names.words(other.name) == summed[1] for other in columns)


def _is_azures_size(column: Column, columns: Sequence[Column]) -> bool:
    """Whether it is the column `Effort` of Azure DevOps, which is a size in points."""
    return names.key(column.name) == "effort" and any(names.key(each.name) in _OF_AZURE for each in columns)


def _is_task_size(column: Column) -> bool:
    return names.says(names.TASK_SIZE, column.name)


def _choose_effort(columns: list[Column], are_tasks: bool, notes: list[str]) -> Column:
    ranks = _ranks(columns, names.effort_rank)
    if are_tasks and not any(column.where(lambda cell: cells.to_number(cell, "point") != 0).any() for column in ranks):
        lack = f"{listed(repr(each.name) for each in ranks)} holds none" if ranks else "no column holds it"
        raise InputError(
            f"a forecast needs the time that was logged on finished tasks, and {lack}: "
            "export that time too, or name its column with --effort"
        )
    return choose("effort", ranks, columns, notes)


def _choose_size(ranks: dict[Column, int], columns: list[Column], are_tasks: bool, notes: list[str]) -> Column:
    """The column of size. One in numbers comes first, and then one in letters. Tasks that have neither are counted."""
    if not any(column.is_numeric and (column.values > 0).any() for column in ranks):
        for column in columns:
            if (column in ranks or names.is_own_estimate(column.name)) and has_letters(column):
                return column
        if are_tasks and not any(column.filled.any() and not column.is_numeric for column in ranks):
            notes.append("No column gives the finished tasks a size, so each counts as one; --size names a column.")
            return count_of(columns[0].rows)
    return choose("size", ranks, columns, notes)


def count_of(rows: Ints) -> Column:
    """The size of tasks that have none, by which each counts as one."""
    return replace(Column.repeating(COUNT, 1.0, rows), declared="count")


def size_ranks(columns: Sequence[Column]) -> dict[Column, int]:
    """The columns whose names suit the size, each with its `names.size_rank`."""
    return _ranks(columns, names.size_rank)


def _ranks(columns: Sequence[Column], rank_of: Callable[[str], int | None]) -> dict[Column, int]:
    ranks = {column: rank_of(column.title) for column in columns}
    return {column: rank for column, rank in ranks.items() if rank is not None}


def named(text: str, columns: Sequence[Column], notes: list[str]) -> Column:
    """The column of that name, or the sum of those in `Added+Changed`."""
    by_name = {column.name: column for column in columns}
    parts = [by_name[name] for name in names.several(text, list(by_name))]
    if len(parts) == 1:
        return parts[0]
    if len({names.size_unit(part.name) or stated_effort_unit(part) for part in parts} - {None}) > 1:
        raise InputError(f"{listed(part.name for part in parts)} are in different units, and cannot be added up")
    for part in parts:
        part.refuse(part.numbers() < 0, "cannot be part of a sum")
    values = np.array([part.numbers() for part in parts])
    blank = np.isnan(values)
    name = "+".join(part.name for part in parts)
    if (blank.any(axis=0) & ~blank.all(axis=0)).any():
        notes.append(f"In the sum {name}, a blank part counts as 0.")
    total = np.where(blank.all(axis=0), np.nan, np.nansum(values, axis=0))
    whole = Column.of(name, total, parts[0].rows, parts[0].hint)
    return replace(whole, parts=[part.name for part in parts], spread=spread_of_sum(parts, values))


def in_all_rows(column: Column, columns: Sequence[Column]) -> Column | None:
    """A column that was found among some rows, with all rows. None if the table has no such column."""
    if column.parts:
        return named(column.name, columns, [])
    return next((each for each in columns if each.name == column.name), None)


def choose(what: str, ranks: dict[Column, int], columns: Sequence[Column], notes: list[str]) -> Column:
    """The column of the lowest rank as the "effort" or the "size", among those that are mostly filled."""
    counts = {column: (column.values > 0).sum() for column in ranks if column.is_numeric}
    usable = [column for column, count in counts.items() if 2 * count > max(counts.values())]
    usable = usable or [column for column, rank in ranks.items() if rank < _PLAIN]  # to be refused by its cells
    if not usable:
        numeric = listed([repr(column.name) for column in columns if column.is_numeric], most=12)
        hint = f"The columns of numbers are {numeric}" if numeric else "No column holds numbers"
        raise InputError(f"there is no {what} column: name it with --{what}. {hint}")
    lowest = min(ranks[column] for column in usable)
    best = [column for column in usable if ranks[column] == lowest]
    any_will_do = what == "size" and ranks[best[0]] < _PLAIN and not any(column.twin_of for column in best)
    if not all(_proportional(best[0].values, other.values) for other in best[1:]):
        best = [column for column in best if names.says(names.WHOLE, column.name)] or best
        best = [each for each in best if all(_is_plainer(each, other) for other in best)] or best
        if len(best) > 1 and not any_will_do:
            choices = listed([repr(column.name) for column in best], "or")
            raise InputError(f"the {what} could be {choices}: choose with --{what}, or add some up, as in A+B")
    if ranks[best[0]] == _ESTIMATE:
        notes.append(f"The size is the team's own estimate, {best[0].name}; --size says otherwise.")
    elif others := [column.name for column in counts if column is not best[0] and ranks[column] != _ESTIMATE]:
        notes.append(f"The {what} is {best[0].name}, not {listed(others)}; --{what} says otherwise.")
    return best[0]


def _is_plainer(column: Column, other: Column) -> bool:
    """Whether a column's name is within another's, as `Hours` is the whole of which `Developer hours` is a part."""
    own = set(names.words(column.name).split())
    others = set(names.words(other.name).split())
    return own <= others and not any(map(str.isdigit, others - own))


def _proportional(first: Floats, second: Floats) -> bool:
    """Whether two columns are one quantity in two units."""
    both = (first > 0) & (second > 0)
    ratios = np.log(first[both]) - np.log(second[both])
    return len(ratios) > 1 and bool(np.quantile(np.abs(ratios - np.median(ratios)), 0.9) < 0.02)


def amounts(column: Column, what: str) -> Floats:
    """A column's efforts or sizes, with NaN where one is missing. One that is negative or absurd is refused."""
    numbers = np.where(column.values == -1, np.nan, column.numbers())
    column.refuse(numbers < 0, f"cannot be the {what} of a project: give a positive number, or leave the cell empty")
    beyond = (numbers > 0) & ((numbers < _LEAST_AMOUNT) | (numbers > _MOST_AMOUNT))
    column.refuse(beyond, f"is out of all range for the {what} of a project")
    if np.isnan(numbers).all():
        raise InputError(f"the {what} column {column.name!r} is empty")
    return numbers


def estimates_among(columns: Sequence[Column]) -> list[Column]:
    """The columns that could be the team's own estimate."""
    found = [each for each in columns if names.is_own_estimate(each.name) and (each.values > 0).any()]
    return [each for each in found if not is_roll_up(each, columns)]


def _is_estimate_of(effort: Column, unit: str | None, column: Column) -> bool:
    """Whether a column can be an estimate of the effort, which is in `unit`: by its own unit, or by its size."""
    both = (column.values > 0) & (effort.values > 0)
    own_unit = evident_unit(column)
    if not both.any() or (is_money(column) and not is_money(effort)):
        return False
    bias = np.median(column.values[both] / effort.values[both]) * factor(own_unit, unit)
    return bool((unit and own_unit == unit) or 1 / _MOST_BIAS < bias < _MOST_BIAS)


def measured_rows(effort: Column, size: Column, notes: list[str]) -> Bools:
    """The rows that have an effort and a size, other than subtotals."""
    lacking = np.zeros(len(effort.rows), bool)
    for what, column in ("effort", effort), ("size", size):
        values = amounts(column, what)
        for absent, why in (np.isnan(values), "for want of"), (values == 0, "for a zero in"):
            if (absent & ~lacking).any():
                notes.append(f"Left out {why} {column.name}: {rows_named(column.rows[absent & ~lacking].tolist())}.")
            lacking |= absent
    if lacking.all():
        raise InputError(f"no row has both {effort.name!r} and {size.name!r} above zero")
    subtotals = group_totals(effort, size) & ~lacking
    if subtotals.any():
        notes.append(f"Skipped as subtotals of their groups: {rows_named(effort.rows[subtotals].tolist())}.")
    return ~lacking & ~subtotals


def time_order(
    columns: dict[str, Column], roles: dict[str, str], chosen: str | None, notes: list[str]
) -> pd.Series | None:
    """The dates that order the projects, if any: those of their start, or else others that are not just planned."""
    unfit = names.NOT_WHEN_DONE, names.ESTIMATE
    if chosen:
        candidates = [names.match(chosen, list(columns))]
    else:
        dated = [name for name in columns if roles[name] == "date"]
        dated = [name for name in dated if not any(names.says(pattern, name) for pattern in unfit)]
        candidates = sorted(dated, key=lambda name: not names.says(names.START, name))
    for name in candidates:
        column = columns[name]
        if column.dates is None:
            complaint = f"{name} gives no time order: write every date in it as 2024-12-31"
            if chosen:
                raise InputError(complaint)
            notes.append(f"{complaint}.")
        elif chosen or column.filled.mean() > 0.5:
            stray = column.rows[column.filled & column.dates.isna()].tolist()
            if stray:
                notes.append(f"Read as blank, since it is no date: {name} in {rows_named(stray)}.")
            return pd.Series(column.dates, name=name)
    return None


def find_units(
    effort: Column,
    size: Column,
    estimate: Column | None,
    others: list[Column],
    is_rated: bool,
    are_tasks: bool,
    reading: Reading,
    facts: Facts,
    notes: list[str],
) -> Units:
    """The units of a table. The user's word comes first, then what is known of a public table, then the table's own."""
    _take_unit_column(names.effort_unit, effort, others)
    _take_unit_column(names.size_unit, size, others)
    usual = "kloc" if is_rated and names.size_rank(size.name) is not None else None
    size_in = reading.size_unit or facts.unit_of(size.name)
    if not size_in:
        is_teams_own = size.declared == "letters" or (are_tasks and not names.size_unit(size.name))
        size_in = "other" if is_teams_own else size_unit(size, effort, usual, notes)

    estimate_in = evident_unit(estimate) if estimate else None
    effort_in = reading.effort_unit
    if not effort_in and not stated_effort_unit(effort):
        effort_in = facts.unit_of(effort.name)
    if not effort_in:
        hinted = estimate_in
        if not hinted and are_tasks and _are_youtracks_minutes(effort):
            hinted = "minutes"
        effort_in = _effort_unit(effort, size, size_in, hinted, notes)

    paces = np.log(effort.values / size.values)
    rows = effort.rows[np.abs(paces - np.median(paces)) > np.log(_STRAY)].tolist()
    if rows and not are_tasks:  # a tracker has one unit, and some tasks take minutes
        notes.append(f"Check the units in {rows_named(rows)}: the pace is over {_STRAY} times off the usual.")
    return Units(size_in, effort_in, None if estimate_in == effort_in else estimate_in)


def as_effort(estimate: Column, units: Units) -> Floats:
    """The team's estimates in the unit of the effort, with NaN where there is none."""
    values = estimate.values * factor(stated_effort_unit(estimate) or units.estimate, units.effort)
    return np.where(values > 0, values, np.nan)


def _take_unit_column(unit_in: Callable[[str], str | None], target: Column, columns: Sequence[Column]) -> None:
    """Take the unit of the effort or the size from a column such as `Unit`, which must give all projects the same."""
    for column in columns:
        if "unit" in names.key(column.name) and not unit_in(target.name):
            units = np.array([unit_in(str(cell)) for cell in column.distinct])[column.codes]
            given = units[column.filled]
            if len(given) and all(given):
                column.refuse(column.filled & (units != given[0]), "is a second unit: give every project the same one")
                target.hint = str(column.cell(int(column.filled.argmax())))


def fits_unit(size: Column, unit: str) -> bool:
    """Whether the numbers allow a unit: lines are whole, and thousands of them are not in the thousands."""
    numbers = size.lenient_numbers()
    if unit == "kloc":
        return bool(np.nanmedian(numbers) < _MOST_KLOC)
    if unit == "loc":
        has_fractions = (numbers % 1 > 0).any()
        return not (has_fractions and np.nanmedian(numbers) < _MOST_KLOC / 3)
    return True


def size_unit(size: Column, effort: Column | None, usual: str | None, notes: list[str]) -> str:
    """The unit that the header gives, unless the numbers rule it out. `usual` is for a header that gives none."""
    unit = stated_size_unit(size)
    if unit == "loc" and names.says(names.MILLIONS, f"{size.name} {size.hint}"):
        raise InputError(f"{size.name!r} is in millions of lines: give it in lines, or in thousands of them")
    if unit == "loc" and names.says(names.THOUSANDS, size.hint):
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
    if unit == "loc" and _are_too_few_lines(typical, effort):
        raise InputError(f"{size.name!r} says lines, but its median of {typical:g} suggests thousands: {fix}")
    if unit is None and (names.is_estimate(size.name) or names.says(names.POINTS, size.name)):
        return "other"
    if unit is None:
        unit = usual if usual and not names.has_own_unit(size.name) else "other"
        if unit in ("kloc", "loc"):
            unit = "kloc" if typical < _MOST_KLOC / 3 else "loc"
        read = "is taken as it is" if unit == "other" else f"was read as {Units(unit).size_in_words}"
        notes.append(f"{size.name} is not named as lines or function points, and {read}; --size-unit says otherwise.")
    return unit


def _are_too_few_lines(typical: float, effort: Column | None) -> bool:
    """Whether a median size is too small to be in lines. It is not, if the efforts are as small."""
    if not typical < _MOST_KLOC / 10:
        return False
    if effort is None:
        return True
    months = factor(stated_effort_unit(effort), "person-months")
    return bool(typical < _FEWEST_LINES * months * np.nanmedian(effort.lenient_numbers()))


def stated_size_unit(size: Column) -> str | None:
    """The unit of size that a column's name or hint gives, if any."""
    return names.size_unit(size.name) or names.size_unit(size.hint)


def stated_effort_unit(effort: Column) -> str | None:
    """The unit of effort that a column's name or hint gives, if any."""
    return names.effort_unit(effort.name) or names.effort_unit(effort.hint)


def is_money(column: Column) -> bool:
    return names.says(names.MONEY, f"{column.name} {column.hint}")


def evident_unit(column: Column) -> str | None:
    """The unit that a column states, or seconds if its numbers show that.

    A tracker exports whole minutes as seconds. Under any other name, the numbers must be whole quarter-hours.
    """
    stated = stated_effort_unit(column)
    if stated or is_money(column):
        return stated
    values = column.values[column.values > 0]
    is_trackers = names.key(column.name).endswith(("timespent", "originalestimate", "timeestimate"))
    if not len(values) or (values % _MINUTE == 0).mean() < 0.9 or np.median(values) < 10 * _MINUTE:
        return None
    are_quarters = len(values) >= 10 and (values % _QUARTER_HOUR == 0).mean() > 0.5
    return "seconds" if is_trackers or are_quarters else None


def _are_youtracks_minutes(effort: Column) -> bool:
    """Whether it is YouTrack's `Spent time`, which is in whole minutes. People mostly log round ones."""
    values = effort.values
    are_round = (values % 1 == 0).all() and (values % 5 == 0).mean() > 0.5
    return names.key(effort.name) == "spenttime" and bool(are_round and np.median(values) >= 30)


def _effort_unit(effort: Column, size: Column, size_in: str, hinted: str | None, notes: list[str]) -> str:
    """The unit that the header gives, the one that other columns hint at, or the one under which the pace is usual."""
    stated = stated_effort_unit(effort)
    is_other = names.effort_rank(effort.name) is None or names.has_own_unit(effort.name) or is_money(effort)
    implied = None if stated or is_other else evident_unit(effort) or hinted
    if implied:
        notes.append(f"{effort.name} names no unit, and was read as {implied}; --effort-unit says otherwise.")
        return implied
    excess = float(np.median(effort.values / size.values)) / _HOURS_FROM.get(size_in, np.nan)
    is_clear = excess < _MAYBE_DAYS[0] or excess > _MAYBE_DAYS[1]
    if not stated and (is_other or not is_clear):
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
