"""Which columns are the effort, the size and the team's own estimate."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.public import Facts
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.three_points import spread_of_sum
from metaopt_problems.effort.tables.roles import units
from metaopt_problems.effort.tables.settings import Reading
from metaopt_problems.effort.tables.units import factor

_LIMITS = 1e-9, 1e12
_PLAIN = 5  # the ranks below it are of names that say nothing but "size"
_MOST_BIAS = 4  # an estimate that is typically further off is in another unit, or is of something else


def find(
    columns: list[Column], reading: Reading, facts: Facts, notes: list[str]
) -> tuple[Column, Column, Column | None]:
    """The effort, the size and the team's own estimate, which is the size too if there is no other."""
    size = named(text, columns, notes) if (text := reading.size or facts.size) else None
    others = [column for column in columns if column is not size]
    effort = named(reading.effort, columns, notes) if reading.effort else choose("effort", others, notes)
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
    size = size or choose("size", others, notes, next(iter(fitting or candidates), None))
    return effort, size, size if size in fitting else next(iter(fitting), None)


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


def choose(what: str, columns: Sequence[Column], notes: list[str], estimate: Column | None = None) -> Column:
    """The column whose name best suits the "effort" or the "size". The last choice is the team's `estimate`."""
    rank_of = names.effort_rank if what == "effort" else names.size_rank
    titles = {column: column.twin_of or re.sub(r"\.\d$", "", column.name) for column in columns}
    ranks = {column: rank for column, title in titles.items() if (rank := rank_of(title)) is not None}
    ranks |= {estimate: 99} if estimate else {}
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
    if best[0] is estimate:
        notes.append(f"The size is the team's own estimate, {best[0].name}; --size says otherwise.")
    elif others := [column.name for column in counts if column not in (best[0], estimate)]:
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
    return [each for each in columns if names.is_own_estimate(each.name) and (each.values > 0).any()]


def _is_estimate_of(effort: Column, unit: str | None, column: Column) -> bool:
    both, own_unit = (column.values > 0) & (effort.values > 0), units.evident_unit(column)
    if not both.any() or units.is_money(column) > units.is_money(effort):
        return False
    bias = np.median(column.values[both] / effort.values[both]) * factor(own_unit, unit)
    return bool((unit and own_unit == unit) or 1 / _MOST_BIAS < bias < _MOST_BIAS)
