"""From columns to a table of past projects."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools
from metaopt.core.parameters import configure
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.public import Facts, facts_about, public_name
from metaopt_problems.effort.tables.ratings.drivers import read_rated, recognise
from metaopt_problems.effort.tables.reading.body import skip, without
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.sheet import rows_named
from metaopt_problems.effort.tables.reading.sources import Source, name_of, opened
from metaopt_problems.effort.tables.reading.totals import group_totals
from metaopt_problems.effort.tables.roles import targets
from metaopt_problems.effort.tables.roles.inputs import INPUT_ROLES, input_role, labels_of, role_of
from metaopt_problems.effort.tables.roles.leaks import find_leaks
from metaopt_problems.effort.tables.settings import COLUMN_LISTS, Reading
from metaopt_problems.effort.tables.spellings import MODE
from metaopt_problems.effort.tables.table import Table, record
from metaopt_problems.effort.tables.units import Units


def load(source: Source, **settings: Any) -> Table:
    """Read past projects from a public table's name, a file or a DataFrame.

    The settings are those of `Reading`: `effort` and `size` name the columns, `keep` and `drop` list columns.
    """
    reading, notes = as_reading(settings), list[str]()
    with opened(source, reading, notes) as columns:
        return _understand(source, columns, reading, notes)


def read_frame(source: Source, **settings: Any) -> pd.DataFrame:
    """Every column in its natural type, with no roles. What was skipped is in `attrs["notes"]`."""
    notes: list[str] = []
    with opened(source, as_reading(settings), notes) as columns:
        frame = pd.DataFrame({column.name: column.plain() for column in columns})
    frame.attrs["notes"] = notes
    return frame


def as_reading(settings: dict[str, Any]) -> Reading:
    lists = {
        key: "\n".join(value) for key in COLUMN_LISTS if isinstance(value := settings.get(key), list | tuple | set)
    }
    return configure(Reading, "load", settings | lists)


def _understand(source: Source, columns: list[Column], reading: Reading, notes: list[str]) -> Table:
    facts = facts_about(public_name(source), [names.key(column.name) for column in columns])
    every = [column.name for column in columns]
    keep, drop = _named(reading.keep, every), _named(reading.drop, every)
    effort, size = _choose_targets([c for c in columns if c.name not in drop], reading, facts, notes)
    if effort.name in keep:
        raise InputError(f"{effort.name!r} is the effort, and cannot be an input too")
    by_name = {column.name: column for column in _projects(columns, effort, size, notes)}
    effort, size = by_name[effort.name], by_name[size.name]

    roles = {effort.name: ("effort", ""), size.name: ("size", "")} | dict.fromkeys(drop, ("dropped", "as you asked"))
    free = [column for column in by_name.values() if column.name not in roles]
    drivers, convention = recognise(free, reading.ratings or facts.ratings, notes)
    values = {effort.name: effort.values, size.name: size.values}
    for driver, column_name in drivers.columns.items():
        roles[column_name] = "mode" if driver == MODE else "driver", ""
        values[column_name] = read_rated(by_name[column_name], driver, str(drivers.family), convention, notes)
    roles = {each: roles.get(each) or role_of(column, facts) for each, column in by_name.items()}
    leaks = find_leaks(list(by_name.values()), {each: role for each, (role, _) in roles.items()}, effort, size, notes)
    roles |= {each: ("derived", why) for each, why in leaks.items()}
    labels = labels_of(list(by_name.values()), roles)
    for each in keep:
        if roles[each][0] not in INPUT_ROLES:
            notes.append(f"{each} is an input as you asked, although it would be left out ({roles[each][1]}).")
            roles[each] = input_role(by_name[each], facts), ""
    for each, column in by_name.items():
        if each not in values:
            values[each] = column.as_input(roles[each][0]) if roles[each][0] in INPUT_ROLES else column.plain()

    units = _units(effort, size, free, bool(drivers.columns), reading, facts, notes)
    others = [each for each in every if roles[each][0] in INPUT_ROLES and each != size.name]
    notes += targets.stray_notes(effort, size) + missing_notes([by_name[each] for each in others])
    inputs = pd.DataFrame({each: values[each] for each in [size.name, *others]})
    record(inputs, units, drivers)
    return Table(
        name=name_of(source),
        X=inputs,
        y=pd.Series(effort.values, name=effort.name),
        frame=pd.DataFrame({each: values[each] for each in every}),
        effort=effort.name,
        size=size.name,
        units=units,
        roles={each: role for each, (role, _) in roles.items()},
        reasons={each: why for each, (_, why) in roles.items() if why},
        labels=labels,
        notes=tuple(notes),
    )


def _named(text: str | None, columns: list[str]) -> list[str]:
    """The columns in a list of names, which a spec joins with `+`."""
    known = set(map(names.key, columns))
    lines = [[line] if names.key(line) in known else re.split("[+,]", line) for line in (text or "").splitlines()]
    return [names.match(name.strip(), columns) for line in lines for name in line]


def _choose_targets(columns: list[Column], reading: Reading, facts: Facts, notes: list[str]) -> tuple[Column, Column]:
    size = targets.choose("size", columns, named, notes) if (named := reading.size or facts.size) else None
    effort = targets.choose("effort", [c for c in columns if c is not size or reading.effort], reading.effort, notes)
    if effort is size:
        raise InputError(f"{effort.name!r} cannot be both the effort and the size")
    if facts.note:
        notes.append(facts.note)
    return effort, size or targets.choose("size", [c for c in columns if c is not effort], None, notes)


def _projects(columns: list[Column], effort: Column, size: Column, notes: list[str]) -> list[Column]:
    """The columns without the rows that only the effort and the size show to be no projects."""
    lacking = _lacking(effort, size, notes)
    subtotals = group_totals(effort, size)
    return skip(without(columns, lacking), subtotals[~lacking], "subtotals of their groups", notes)


def _lacking(effort: Column, size: Column, notes: list[str]) -> Bools:
    """The projects that have no effort or no size."""
    lacking = np.zeros(len(effort.rows), bool)
    for what, column in ("effort", effort), ("size", size):
        if (absent := np.isnan(targets.amounts(column, what)) & ~lacking).any():
            notes.append(f"Left out for want of {column.name}: {rows_named(column.rows[absent].tolist())}.")
            lacking |= absent
    if lacking.all():
        raise InputError(f"no project has both {effort.name!r} and {size.name!r}")
    return lacking


def _units(
    effort: Column, size: Column, others: list[Column], is_rated: bool, reading: Reading, facts: Facts, notes: list[str]
) -> Units:
    """The user's word comes first, then what is known of a public table, then the table's own."""
    targets.take_unit_column("effort", effort, others)
    targets.take_unit_column("size", size, others)
    usual = "kloc" if is_rated else None
    size_in = reading.size_unit or facts.unit_of(size.name) or targets.size_unit(size, effort, usual, notes)
    effort_in = reading.effort_unit or facts.unit_of(effort.name) or targets.effort_unit(effort, size, size_in, notes)
    return Units(size_in, effort_in)


def missing_notes(columns: Sequence[Column]) -> list[str]:
    gaps = {column.name: int((~column.filled | column.minus_ones).sum()) for column in columns}
    counts = listed([f"{name} ({count:,})" for name, count in gaps.items() if count], most=10)
    marked = listed([column.name for column in columns if column.minus_ones.any()])
    notes = [f"Some values are missing, and their projects are kept: {counts}."] if counts else []
    if marked:
        notes.append(f"-1 was read as missing in {marked}.")
    return notes
