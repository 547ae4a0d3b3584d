"""Which columns are the effort, the size and the team's own estimate."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.public import Facts
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.letters import from_letters, has_letters
from metaopt_problems.effort.tables.reading.three_points import spread_of_sum
from metaopt_problems.effort.tables.roles import units
from metaopt_problems.effort.tables.settings import Reading
from metaopt_problems.effort.tables.units import factor

COUNT = "tasks"

_ROLL_UP = re.compile(r"(?:σ|total(?= \w+ time$)) (.+)")
_OF_AZURE = "workitemtype", "completedwork"
_LIMITS = 1e-9, 1e12
_PLAIN = 5  # the ranks below it are of names that say nothing but "size"
_POINTS, _ESTIMATE = 4, 99  # the ranks of story points, and of the team's own estimate as a size
_MOST_BIAS = 4  # an estimate that is typically further off is in another unit, or is of something else


class Targets(NamedTuple):
    effort: Column
    size: Column
    estimate: Column | None  # the team's own, which is the size too if there is no other


def find(columns: list[Column], reading: Reading, facts: Facts, are_tasks: bool, notes: list[str]) -> Targets:
    size = named(text, columns, notes) if (text := reading.size or facts.size) else None
    unnamed = [column for column in columns if column is not size and not is_roll_up(column, columns)]
    if reading.effort:
        effort = named(reading.effort, columns, notes)
    else:
        effort = _choose_effort([each for each in unnamed if not _is_azures_size(each, columns)], are_tasks, notes)
    if size and effort.name == size.name:
        raise InputError(f"{effort.name!r} cannot be both the effort and the size")
    notes += [facts.note] if facts.note else []
    others = [column for column in columns if column is not effort and column.name not in effort.parts]
    if reading.own_estimate:
        candidates = fitting = [named(reading.own_estimate, others, notes)]
        amounts(fitting[0], "estimate")
    else:
        candidates, unit = estimates_among(others), reading.effort_unit or units.evident_unit(effort)
        fitting = [column for column in candidates if _is_estimate_of(effort, unit, column)]
    if candidates and not fitting:
        notes.append(
            f"{candidates[0].name} does not seem to be in the unit of {effort.name}, so it is not scored as the "
            "team's own estimate; --own-estimate says otherwise."
        )
    if size is None:
        ranks = size_ranks(others)
        if are_tasks:
            ranks |= {each: _POINTS for each in others if _is_azures_size(each, columns) or _is_task_size(each)}
        ranks |= dict.fromkeys((fitting or candidates)[:1], _ESTIMATE)
        size = _choose_size(ranks, others, are_tasks, notes)
    estimate = size if size in fitting else next(iter(fitting), None)
    return Targets(effort, from_letters(size) if has_letters(size) else size, estimate)


def is_roll_up(column: Column, columns: Sequence[Column]) -> bool:
    """Whether it is a tracker's sum of another column over an issue and its subtasks, as Jira and Redmine have."""
    summed = _ROLL_UP.fullmatch(names.words(column.name))
    return summed is not None and any(names.words(other.name) == summed[1] for other in columns)


def _is_azures_size(column: Column, columns: Sequence[Column]) -> bool:
    """In Azure DevOps, `Effort` is a size in points."""
    return names.key(column.name) == "effort" and any(names.key(each.name) in _OF_AZURE for each in columns)


def _is_task_size(column: Column) -> bool:
    return names.says(vocabulary.TASK_SIZE, column.name)


def _choose_effort(columns: list[Column], are_tasks: bool, notes: list[str]) -> Column:
    ranks = {column: rank for column in columns if (rank := names.effort_rank(column.title)) is not None}
    if are_tasks and not any(column.where(lambda cell: cells.to_number(cell, "point") != 0).any() for column in ranks):
        lack = f"{listed(repr(each.name) for each in ranks)} holds none" if ranks else "no column holds it"
        raise InputError(
            f"a forecast needs the time that was logged on finished tasks, and {lack}: "
            "export that time too, or name its column with --effort"
        )
    return choose("effort", ranks, columns, notes)


def _choose_size(ranks: dict[Column, int], columns: list[Column], are_tasks: bool, notes: list[str]) -> Column:
    """A size in numbers comes first, and then one in letters. Tasks that have neither are counted."""
    if not any(column.is_numeric and (column.values > 0).any() for column in ranks):
        for column in columns:
            if (column in ranks or names.is_own_estimate(column.name)) and has_letters(column):
                return column
        if are_tasks and not any(column.filled.any() and not column.is_numeric for column in ranks):
            notes.append("No column gives the finished tasks a size, so each counts as one; --size names a column.")
            return count_of(columns[0].rows)
    return choose("size", ranks, columns, notes)


def count_of(rows: Ints) -> Column:
    """The size of tasks that have none."""
    return replace(Column.repeating(COUNT, 1.0, rows), declared="count")


def size_ranks(columns: Sequence[Column]) -> dict[Column, int]:
    return {column: rank for column in columns if (rank := names.size_rank(column.title)) is not None}


def named(text: str, columns: Sequence[Column], notes: list[str]) -> Column:
    """The column of that name, or the sum of those in `Added+Changed`."""
    by_name = {column.name: column for column in columns}
    parts = [by_name[name] for name in names.several(text, list(by_name))]
    if len(parts) == 1:
        return parts[0]
    if len({names.size_unit(part.name) or units.stated_effort_unit(part) for part in parts} - {None}) > 1:
        raise InputError(f"{listed(part.name for part in parts)} are in different units, and cannot be added up")
    for part in parts:
        part.refuse(part.numbers() < 0, "cannot be part of a sum")
    values = np.array([part.numbers() for part in parts])
    blank, name = np.isnan(values), "+".join(part.name for part in parts)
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
    best = [column for column in usable if ranks[column] == min(map(ranks.__getitem__, usable))]
    any_will_do = what == "size" and ranks[best[0]] < _PLAIN and not any(column.twin_of for column in best)
    if not all(_proportional(best[0].values, other.values) for other in best[1:]):
        best = [column for column in best if names.says(vocabulary.WHOLE, column.name)] or best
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
    """`Hours` is the whole, of which `Developer hours` is a part."""
    own, others = (set(names.words(each.name).split()) for each in (column, other))
    return own <= others and not any(map(str.isdigit, others - own))


def _proportional(first: Floats, second: Floats) -> bool:
    """Whether two columns are one quantity in two units."""
    both = (first > 0) & (second > 0)
    ratios = np.log(first[both]) - np.log(second[both])
    return len(ratios) > 1 and bool(np.quantile(np.abs(ratios - np.median(ratios)), 0.9) < 0.02)


def amounts(column: Column, what: str) -> Floats:
    """Numbers that are not negative, with NaN where one is missing."""
    numbers = np.where(column.values == -1, np.nan, column.numbers())
    column.refuse(numbers < 0, f"cannot be the {what} of a project: give a positive number, or leave the cell empty")
    beyond = (numbers > 0) & ((numbers < _LIMITS[0]) | (numbers > _LIMITS[1]))
    column.refuse(beyond, f"is out of all range for the {what} of a project")
    if np.isnan(numbers).all():
        raise InputError(f"the {what} column {column.name!r} is empty")
    return numbers


def estimates_among(columns: Sequence[Column]) -> list[Column]:
    found = [each for each in columns if names.is_own_estimate(each.name) and (each.values > 0).any()]
    return [each for each in found if not is_roll_up(each, columns)]


def _is_estimate_of(effort: Column, unit: str | None, column: Column) -> bool:
    both, own_unit = (column.values > 0) & (effort.values > 0), units.evident_unit(column)
    if not both.any() or units.is_money(column) > units.is_money(effort):
        return False
    bias = np.median(column.values[both] / effort.values[both]) * factor(own_unit, unit)
    return bool((unit and own_unit == unit) or 1 / _MOST_BIAS < bias < _MOST_BIAS)
