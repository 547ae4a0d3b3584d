"""A table of past projects, as models and commands see it, and how one is loaded."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.items import Items
from metaopt_problems.effort.tables.public import Facts, facts_about, public_name
from metaopt_problems.effort.tables.ratings import Drivers, read_rated, recognise
from metaopt_problems.effort.tables.reading.body import without
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.sources import Source, name_of, opened
from metaopt_problems.effort.tables.reading.where import chosen_rows
from metaopt_problems.effort.tables.roles import inputs, targets
from metaopt_problems.effort.tables.roles.inputs import INPUT_ROLES, REASONS
from metaopt_problems.effort.tables.settings import Reading, as_reading
from metaopt_problems.effort.tables.spellings import MODE
from metaopt_problems.effort.tables.units import Units


class PastWork(NamedTuple):
    """Some finished work."""

    X: pd.DataFrame
    y: Floats
    labels: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table of past projects.

    Columns keep the names and units of the file.

    In `X` the size comes first, and is positive. Other numbers are floats, categories and ratings have the `category`
    type, and a missing value is NaN. `units_of` and `find_drivers` work on any selection of its rows.
    """

    name: str
    X: pd.DataFrame  # the inputs alone
    y: pd.Series
    frame: pd.DataFrame  # every column, for groups and time order
    effort: str
    size: str
    units: Units
    roles: dict[str, str]
    labels: list[str]  # a name for each project
    notes: tuple[str, ...]  # what was assumed, converted or skipped
    own_estimate: pd.Series | None = None  # the team's, in the unit of the effort, and NaN where it has none
    dates: pd.Series | None = None  # for time order, and NaT where a project has none
    closed: pd.Series | None = None  # the dates of closing
    unsized: PastWork | None = None  # finished tasks with no size, which stand in for new ones that have none
    noun: str = "project"  # or "task"
    scale: str = "numbers"  # of the size: or "letters", or "count" if there is none and each task counts as one

    @property
    def reasons(self) -> dict[str, str]:
        """Why each column that is not an input was left out."""
        return {name: REASONS[role] for name, role in self.roles.items() if role in REASONS}

    @property
    def own_estimate_column(self) -> str | None:
        return None if self.own_estimate is None else str(self.own_estimate.name)

    @property
    def inputs(self) -> list[str]:
        return list(self.X.columns)

    def column(self, name: str) -> str:
        """The column with this name, whatever the letter case and punctuation."""
        return names.match(name, list(self.frame.columns))

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self.y)} {self.noun}s, effort {self.effort!r}, size {self.size!r}>"


def units_of(inputs: pd.DataFrame) -> Units:
    """The units that `load` recorded or, for another DataFrame, the one that its first column names."""
    size = str(inputs.columns[0])
    unit = names.size_unit(size) or "other"
    if inputs.attrs.get("size") == size:
        unit = inputs.attrs["size_unit"]
    return Units(unit, inputs.attrs.get("effort_unit", "unknown"))


def record(inputs: pd.DataFrame, units: Units, drivers: Drivers) -> None:
    """Store the size column, the units and the drivers in `attrs`, which every selection of rows inherits."""
    inputs.attrs["drivers"] = json.dumps(vars(drivers))  # as text, since pandas copies `attrs` in depth at every step
    inputs.attrs.update(size=inputs.columns[0], size_unit=units.size, effort_unit=units.effort)


def load(source: Source, *, known: Iterable[str] = (), **settings: object) -> Table:
    """Read past projects from a public table's name, a file or a DataFrame.

    The settings are the options of `metaopt data`: `effort` and `size` name the columns, `keep` and `drop` list
    columns, and `where` chooses rows. `known` names the columns that the projects to estimate have, which are then
    inputs too.

    The table's `X` holds the inputs, size first, `y` the efforts, and `frame` every column. `inputs` names the inputs,
    `reasons` says why each other column is left out, and `units` has the units of size and effort. `own_estimate`,
    `dates` and `closed` are a Series each, or None. Nothing is printed: what was assumed or skipped is in `notes`.
    """
    reading = as_reading(settings)
    notes: list[str] = []
    with opened(source, reading, notes) as columns:
        known_keys = set(map(names.key, known))
        return _understand(source, Items.of(columns, reading), reading, known_keys, notes)


def read_frame(source: Source, **settings: object) -> pd.DataFrame:
    """Read every column in its natural type, with no roles. What was skipped is in `attrs["notes"]`."""
    reading = as_reading(settings)
    notes: list[str] = []
    with opened(source, reading, notes) as columns:
        chosen = without(columns, ~chosen_rows(reading.where, columns))
        frame = pd.DataFrame({column.name: column.plain() for column in chosen})
    frame.attrs["notes"] = notes
    return frame


def _understand(source: Source, items: Items, reading: Reading, known: set[str], notes: list[str]) -> Table:
    """Choose the rows to learn from, give each column its role, and make the table."""
    every = [column.name for column in items.columns]
    facts = facts_about(public_name(source), map(names.key, every))
    keep = names.several(reading.keep, every)
    drop = names.several(reading.drop, every)
    coded = names.several(reading.category, every)
    finished, found = _finished(items, reading, facts, notes)
    effort, size, estimate = found
    if effort.name in keep + coded or size.name in coded:
        raise InputError("the effort cannot be an input too, nor the size a category: see --keep and --category")
    roles = _settled_roles(items.columns, found, drop, coded)
    by_name = {column.name: column for column in finished}
    usable = targets.measured_rows(by_name[effort.name], by_name[size.name], notes)
    by_name = {column.name: column for column in without(finished, ~usable)}
    effort = by_name[effort.name]
    size = by_name[size.name]
    if estimate:
        estimate = by_name[estimate.name]

    free = [column for name, column in by_name.items() if name not in roles]
    scale = size.declared if size.declared in ("letters", "count") else "numbers"
    # The team's estimate allows for the drivers already, so COCOMO's multipliers would count them twice.
    size_is_judged = size is estimate or names.is_own_estimate(size.name) or scale != "numbers"
    rated = [] if size_is_judged else free
    drivers, convention = recognise(rated, reading.ratings or facts.ratings, notes)
    values = {effort.name: effort.values, size.name: size.values}
    for driver, name in drivers.columns.items():
        roles[name] = "mode" if driver == MODE else "driver"
        values[name] = read_rated(by_name[name], driver, str(drivers.family), convention, notes)

    roles = _all_roles(by_name, roles, items, facts, coded, effort, size)
    labels = inputs.labels_of(list(by_name.values()), roles)
    dates = targets.time_order(by_name, roles, reading.date, notes)
    roles |= inputs.admitted(by_name.values(), roles, keep, known, notes)
    for name, column in by_name.items():
        if name not in values:
            values[name] = column.as_input(roles[name]) if roles[name] in INPUT_ROLES else column.plain()

    unit = targets.find_units(
        effort, size, estimate, free, bool(drivers.family), items.are_tasks, reading, facts, notes
    )
    if not public_name(source):
        notes += inputs.left_out_notes(free, roles)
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
        own_estimate=pd.Series(targets.as_effort(estimate, unit), name=estimate.name) if estimate else None,
        dates=dates,
        closed=_closing_dates(items, by_name),
        unsized=_unsized(finished, effort.name, size.name, X, roles),
        noun="task" if items.are_tasks else "project",
        scale=scale,
    )


def _settled_roles(columns: list[Column], found: targets.Targets, drop: list[str], coded: list[str]) -> dict[str, str]:
    """The roles that follow from the targets and from the user's options. Of two for one column, the later holds."""
    roll_ups = [column.name for column in columns if targets.is_roll_up(column, columns)]
    roles = dict.fromkeys([*roll_ups, *found.effort.parts], "derived")
    roles |= dict.fromkeys(found.size.parts, "number")
    roles |= dict.fromkeys(drop, "dropped")
    roles |= dict.fromkeys(coded, "category")
    if found.estimate:
        roles[found.estimate.name] = "estimate"
    roles[found.effort.name] = "effort"
    roles[found.size.name] = "size"
    return roles


def _all_roles(
    columns: dict[str, Column],
    settled: dict[str, str],
    items: Items,
    facts: Facts,
    coded: list[str],
    effort: Column,
    size: Column,
) -> dict[str, str]:
    """The role of every column, in the file's order. One that is not `settled` gets it by its name and its cells."""
    roles = {
        name: settled.get(name) or facts.role_of(name) or inputs.role_beside(column, effort.values, size.values)
        for name, column in columns.items()
    }
    for name in inputs.people_among(list(columns.values()), roles, coded):
        roles[name] = "person"
    for name in [*items.states.evidence, *inputs.set_at_closing(items, roles)]:
        if roles[name] in INPUT_ROLES and name not in coded:
            roles[name] = "outcome"
    return roles


def _finished(items: Items, reading: Reading, facts: Facts, notes: list[str]) -> tuple[list[Column], targets.Targets]:
    """The columns of the finished work, with each piece counted once, and which of them are the targets."""
    every = [column.name for column in items.columns]
    hidden = set(names.several(reading.drop, every))
    hidden -= {*names.several(reading.size, every), *names.several(reading.effort, every)}
    history = items.history(notes)
    columns = items.take(history)
    visible = [column for column in columns if column.name not in hidden]
    found = targets.find(visible, reading, facts, items.are_tasks, notes)
    effort = targets.in_all_rows(found.effort, items.columns)
    size = targets.in_all_rows(found.size, items.columns)
    counted = items.count_once(history, size, effort, notes)

    by_name = {column.name: column for column in (*columns, found.size, found.effort, found.estimate) if column}
    if not np.array_equal(counted.effort[history], found.effort.lenient_numbers(), equal_nan=True):
        targets.amounts(found.effort, "effort")  # a bad cell is refused while it can still be named
        by_name[found.effort.name] = found.effort.with_values(counted.effort[history])
    if not counted.rows.any():
        raise InputError("every finished row is a parent or a part of an unfinished one, so none has a whole effort")
    return without(list(by_name.values()), ~counted.rows[history]), found


def _closing_dates(items: Items, columns: dict[str, Column]) -> pd.Series | None:
    if items.states.closing is None:
        return None
    closing = columns[items.states.closing.name]
    return None if closing.dates is None else pd.Series(closing.dates, name=closing.name)


def _unsized(finished: list[Column], effort: str, size: str, X: pd.DataFrame, roles: dict[str, str]) -> PastWork | None:
    """The finished work that has an effort but no size, with its categories."""
    by_name = {column.name: column for column in finished}
    lacking = (by_name[effort].values > 0) & ~(by_name[size].values > 0)
    if not lacking.any():
        return None
    by_name = {name: column.take(lacking) for name, column in by_name.items()}
    kinds = {name: by_name[name].texts() for name in X.columns if roles[name] == "category"}
    labels = inputs.labels_of(list(by_name.values()), roles)
    return PastWork(pd.DataFrame(kinds, range(len(labels))), by_name[effort].values, labels)


def missing_notes(columns: Sequence[Column]) -> list[str]:
    """Notes on how many values each column lacks, and on where -1 stood for one."""
    gaps = {column.name: int((~column.filled | column.minus_ones).sum()) for column in columns}
    counts = listed([f"{name} ({count:,})" for name, count in gaps.items() if count], most=10)
    marked = listed([column.name for column in columns if column.minus_ones.any()])
    notes = [f"Some values are missing, and their rows are kept: {counts}."] if counts else []
    if marked:
        notes.append(f"-1 was read as missing in {marked}.")
    return notes
