"""From columns to a table of past projects."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.public import facts_about, public_name
from metaopt_problems.effort.tables.ratings.drivers import read_rated, recognise
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.sources import Source, name_of, opened
from metaopt_problems.effort.tables.roles import inputs, rows, targets, units
from metaopt_problems.effort.tables.roles.inputs import INPUT_ROLES
from metaopt_problems.effort.tables.settings import Reading, as_reading
from metaopt_problems.effort.tables.spellings import MODE
from metaopt_problems.effort.tables.table import Table, record


def load(source: Source, *, known: Iterable[str] = (), **settings: Any) -> Table:
    """Read past projects from a public table's name, a file or a DataFrame.

    The settings are those of `Reading`: `effort` and `size` name the columns, `keep` and `drop` list columns, and
    `where` chooses rows. `known` names the columns that the projects to estimate have, which are then inputs too.
    """
    reading, notes = as_reading(settings), list[str]()
    with opened(source, reading, notes) as columns:
        return _understand(source, columns, reading, set(map(names.key, known)), notes)


def read_frame(source: Source, **settings: Any) -> pd.DataFrame:
    """Every column in its natural type, with no roles. What was skipped is in `attrs["notes"]`."""
    notes: list[str] = []
    with opened(source, as_reading(settings), notes) as columns:
        frame = pd.DataFrame({column.name: column.plain() for column in columns})
    frame.attrs["notes"] = notes
    return frame


def _understand(source: Source, columns: list[Column], reading: Reading, known: set[str], notes: list[str]) -> Table:
    every = [column.name for column in columns]
    facts = facts_about(public_name(source), map(names.key, every))
    keep, drop, coded = (names.several(text or "", every) for text in (reading.keep, reading.drop, reading.category))
    columns = rows.finished(columns, reading.where, notes)
    hidden = set(drop).difference(*(names.several(text or "", every) for text in (reading.size, reading.effort)))
    effort, size, estimate = targets.find([each for each in columns if each.name not in hidden], reading, facts, notes)
    if effort.name in keep + coded or size.name in coded:
        raise InputError("the effort cannot be an input too, nor the size a category: see --keep and --category")
    roles = dict.fromkeys(effort.parts, "derived") | dict.fromkeys(size.parts, "number")
    roles |= dict.fromkeys(drop, "dropped") | dict.fromkeys(coded, "category")
    roles |= ({estimate.name: "estimate"} if estimate else {}) | {effort.name: "effort", size.name: "size"}
    columns = list(dict.fromkeys([*columns, size, effort, estimate or size]))  # with any that are sums
    by_name = {column.name: column for column in rows.measured(columns, effort, size, notes)}
    effort, size, estimate = by_name[effort.name], by_name[size.name], estimate and by_name[estimate.name]

    free = [column for name, column in by_name.items() if name not in roles]
    # The team's estimate allows for the drivers already, so COCOMO's multipliers would count them twice.
    rated = [] if size is estimate or names.is_own_estimate(size.name) else free
    drivers, convention = recognise(rated, reading.ratings or facts.ratings, notes)
    values = {effort.name: effort.values, size.name: size.values}
    for driver, name in drivers.columns.items():
        roles[name] = "mode" if driver == MODE else "driver"
        values[name] = read_rated(by_name[name], driver, str(drivers.family), convention, notes)
    roles = {
        name: roles.get(name) or facts.role_of(name) or inputs.role_beside(column, effort.values, size.values)
        for name, column in by_name.items()
    }
    labels = inputs.labels_of(list(by_name.values()), roles)
    dates = rows.time_order(by_name, roles, reading.date, notes)
    roles |= inputs.admitted(by_name.values(), roles, keep, known, notes)
    for name, column in by_name.items():
        if name not in values:
            values[name] = column.as_input(roles[name]) if roles[name] in INPUT_ROLES else column.plain()

    unit = units.find(effort, size, estimate, free, bool(drivers.family), reading, facts, notes)
    notes += [] if public_name(source) else inputs.left_out_notes(free, roles)
    others = [column for name, column in by_name.items() if roles[name] in INPUT_ROLES and column is not size]
    X = pd.DataFrame({each.name: values[each.name] for each in [size, *others]})
    record(X, unit, drivers)
    y = pd.Series(effort.values, name=effort.name)
    y.attrs = X.attrs | {"effort": effort.name}  # in a scikit-learn pipeline only y reaches the model untouched
    return Table(
        name=name_of(source),
        X=X,
        y=y,
        frame=pd.DataFrame({name: values[name] for name in by_name}),
        effort=effort.name,
        size=size.name,
        units=unit,
        roles=roles,
        labels=labels,
        notes=(*notes, *missing_notes(others)),
        own_estimate=pd.Series(units.as_effort(estimate, unit), name=estimate.name) if estimate else None,
        dates=dates,
    )


def missing_notes(columns: Sequence[Column]) -> list[str]:
    gaps = {column.name: int((~column.filled | column.minus_ones).sum()) for column in columns}
    counts = listed([f"{name} ({count:,})" for name, count in gaps.items() if count], most=10)
    marked = listed([column.name for column in columns if column.minus_ones.any()])
    notes = [f"Some values are missing, and their projects are kept: {counts}."] if counts else []
    if marked:
        notes.append(f"-1 was read as missing in {marked}.")
    return notes
