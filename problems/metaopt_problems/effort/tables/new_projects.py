"""Projects to estimate, read in the terms of the table that a model was calibrated on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError, unknown
from metaopt.reports.words import listed
from metaopt_problems.effort.constants import DRIVERS
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.items import DROPPED, FINISHED, Items
from metaopt_problems.effort.tables.names import ACTUAL, SPENT
from metaopt_problems.effort.tables.ratings import Drivers, find_convention, find_drivers, in_family, read_rated
from metaopt_problems.effort.tables.reading.body import NO_FIGURES, skip
from metaopt_problems.effort.tables.reading.cells import Cell
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.sizes import from_letters, in_letters, three_points
from metaopt_problems.effort.tables.reading.sources import Source, opened
from metaopt_problems.effort.tables.roles import targets
from metaopt_problems.effort.tables.roles.inputs import INPUT_ROLES, labels_of, role_of
from metaopt_problems.effort.tables.settings import Reading, as_reading
from metaopt_problems.effort.tables.spellings import MODE, driver_of
from metaopt_problems.effort.tables.table import Table, missing_notes, record
from metaopt_problems.effort.tables.units import Units, factor, planned_in

NO_SIZE = "is empty, but every project needs a size: fill it in, or leave such rows out with --new-where 'COLUMN>0'"
UNSIZED = (NO_FIGURES, "Skipped as zero")  # how the notes on rows without a size begin
NOT_GIVEN = "Not given, and so taken as nominal or typical"


@dataclass(frozen=True)
class NewProjects:
    """Projects to estimate: `X` has the columns of the past projects' inputs. A task may have NaN for its size."""

    X: pd.DataFrame
    labels: list[str]
    notes: tuple[str, ...]
    spread: Floats | None = None  # of sizes with three points: the least and the most, as ratios to the likeliest
    own_estimate: Floats | None = None  # the team's, in the unit of the effort
    spent: Floats | None = None  # the effort that each has had so far, likewise
    finished: Floats | None = None  # the effort of each finished item that was listed with them, or 0 if none is logged


class Backlog(NamedTuple):
    """The items that need more work, with each piece of work counted once. Efforts are in the model's unit."""

    columns: list[Column]
    spent: pd.Series  # the effort so far, by row number
    finished: Floats  # the efforts of the finished items that were listed with them


@dataclass(frozen=True)
class Layout:
    """The inputs that a model takes, size first: each a "number" or a "category"."""

    kinds: dict[str, str]
    units: Units
    drivers: Drivers
    estimate: str | None = None  # the past projects' column of the team's own estimate
    effort: str | None = None  # and their column of effort, which release 0.2.0 did not store
    noun: str = "project"  # as in `Table`
    scale: str = "numbers"

    @classmethod
    def of(cls, table: Table) -> Self:
        kinds = {str(name): "category" if kind == "category" else "number" for name, kind in table.X.dtypes.items()}
        estimate = table.own_estimate_column
        return cls(kinds, table.units, find_drivers(table.X), estimate, table.effort, table.noun, table.scale)

    @classmethod
    def published(cls, form: str) -> Self:
        """The inputs of one of the forms in `DRIVERS`."""
        return cls({"kloc": "number"}, Units("kloc", "person-months"), Drivers()).with_drivers_of(form)

    def with_drivers_of(self, form: str) -> Self:
        """The same size, with all of a form's drivers: COCOMO takes them whether or not the past projects have them."""
        family = "cocomo81" if form == "basic" else form
        kinds = dict.fromkeys(DRIVERS[family], "number")  # a multiplier is kept as given
        # Only the mode, or the rating of sced, tells the schedule.
        if family == "cocomo81":
            kinds = {MODE: "category"} | kinds
        else:
            kinds["sced"] = "category"
        drivers = Drivers({name: name for name in kinds}, family, self.drivers.codes)
        return replace(self, kinds={self.size: "number"} | kinds, drivers=drivers)

    def to_json(self) -> dict[str, object]:
        return asdict(self) | {"kinds": list(self.kinds.items())}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        # A file of an early release lacks these.
        later = {name: stored[name] for name in ("estimate", "effort", "noun", "scale") if name in stored}
        return cls(dict(stored["kinds"]), Units(**stored["units"]), Drivers(**stored["drivers"]), **later)

    @property
    def size(self) -> str:
        return next(iter(self.kinds))

    @property
    def takes_unsized(self) -> bool:
        """Whether a new item may lack a size. Teams leave some tasks without points, but no project has no lines."""
        return self.units.size == "other"

    @property
    def size_parts(self) -> list[str]:
        """The columns that the size was added up from, if it was."""
        parts = self.size.split("+")
        return parts if len(parts) > 1 and all(parts) else []

    def project(self, values: Mapping[str, Cell], ratings: str | None = None) -> NewProjects:
        """One project from its values by name. An unknown name is refused."""
        notes: list[str] = []
        columns = three_points([Column.repeating(name, value, np.array([1])) for name, value in values.items()])
        size = self.size_among(columns, None, notes)
        matched, spare = self._match(columns, size)
        if spare:
            raise unknown("input", spare[0].name, list(self.kinds)[1:])
        inputs = self._fill(size, self.unit_of(size) or self.units.size, matched, ratings, notes)
        notes = [note.replace("in row 1, ", "") for note in notes]
        return NewProjects(inputs, [f"new {self.noun}"], tuple(notes), size.spread, self._own_estimate(columns))

    def backlog(self, items: Items, rows: Bools, reading: Reading, notes: list[str]) -> Backlog:
        """The backlog that some rows of a table make."""
        try:
            size = targets.in_all_rows(self.size_among(items.take(rows), reading.size, []), items.columns)
        except InputError:  # it may yet come from an option, or from three points
            size = None
        logged = self._logged(items, size)
        counted = items.count_once(rows, size, logged, notes)
        if not counted.rows.any():
            raise InputError("every open row is a parent whose children are finished, so there is nothing to estimate")
        under_way = counted.rows & ~np.isin(items.states.meanings, [FINISHED, DROPPED])
        effort = np.zeros(len(rows))
        if logged:
            if under_way.any():
                _check_spent(logged.take(under_way))
            effort = np.fmax(counted.effort, 0) * self._effort_factor(logged)
        spent = pd.Series(np.where(under_way, effort, 0.0), items.columns[0].rows)
        finished = effort[counted.others & (items.states.meanings == FINISHED)]
        return Backlog(three_points(items.take(counted.rows)), spent, finished)

    def _logged(self, items: Items, size: Column | None) -> Column | None:
        """The column of the effort so far, if there is one.

        In a table with no states, a column `Actual` is not that: it holds the answers that a user tests the model on.
        """
        columns = items.columns
        found = []
        if self.effort:
            with suppress(InputError):  # it may have another name here
                found.append(targets.named(self.effort, columns, []))
        others = [each for each in columns if each is not size and not targets.is_roll_up(each, columns)]
        plain = [each for each in others if names.effort_rank(each.name) in (names.Rank.LABOUR, names.Rank.ACTUAL)]
        if self.effort:  # where the effort's name is known, a bare `Hours` may be a plan
            plain = [each for each in plain if names.says(ACTUAL, each.name)]
        found += [*filter(_says_spent, others), *plain]
        return next((each for each in found if items.states.evidence or _says_spent(each)), None)

    def _effort_factor(self, logged: Column) -> float:
        """The factor from the unit of the effort so far to the model's unit.

        A column with the same name as in the past projects has the same unit, unless it states another.
        """
        is_same = names.key(logged.name) == names.key(self.effort or "")
        unit = targets.stated_effort_unit(logged) if is_same else targets.evident_unit(logged)
        if unit and unit != self.units.effort and not is_same and not self.units.months_per_effort:
            raise InputError(f"{logged.name!r} is in {unit}, but the unit of the past efforts is {self.units.effort}")
        return factor(unit, self.units.effort)

    def read(self, backlog: Backlog, reading: Reading, notes: list[str]) -> NewProjects:
        """The projects of a backlog, as the model's inputs."""
        columns = backlog.columns
        size = self.size_among(columns, reading.size, notes)
        if not self.takes_unsized:
            if (size.values > 0).any():
                columns = skip(columns, size.values == 0, f"zero in {size.name}", notes)
                size = self.size_among(columns, reading.size, [])
            _sizes_of(size)
        if reading.size_unit:
            unit = reading.size_unit
        elif self.is_size(size.name) and targets.fits_unit(size, self.units.size):
            unit = self.units.size
        else:
            unit = targets.size_unit(size, None, self.units.size, notes)
        matched, spare = self._match(columns, size)
        roles = {column.name: role_of(column) for column in spare}
        first = columns[0]
        is_unique = not first.is_numeric and first.levels == len(first.rows)
        if roles.get(first.name) not in (None, "person") and is_unique and not any(map(names.is_identifier, roles)):
            roles[first.name] = "identifier"  # whatever its name
        if unused := [name for name, role in roles.items() if role in (*INPUT_ROLES, "measured")]:
            notes.append(f"The model does not use {listed(unused, most=12)}.")
        if absent := [name for name in list(self.kinds)[1:] if name not in matched]:
            notes.append(f"{NOT_GIVEN}: {listed(absent, most=12)}.")
        inputs = self._fill(size, unit, matched, reading.ratings, notes)
        notes += missing_notes(list(matched.values()))
        labels = labels_of(columns, roles)
        own_estimate = self._own_estimate(columns)
        spent = backlog.spent[size.rows].to_numpy()
        return NewProjects(inputs, labels, tuple(notes), size.spread, own_estimate, spent, backlog.finished)

    def spelled(self, name: str, value: float, style: str = ".6g") -> str:
        """An input's number as people read it, which for the team's estimate is never in seconds."""
        if name == self.size and self.scale == "letters":
            return in_letters(value)
        if name == self.estimate:
            unit = self.units.estimate or self.units.effort
            if planned_in(unit) != unit:
                return f"{value * factor(unit, 'hours'):.4g} h"
        return f"{value:{style}}"

    def is_size(self, name: str) -> bool:
        return names.key(name) == names.key(self.size)

    def size_among(self, columns: list[Column], chosen: str | None, notes: list[str]) -> Column:
        """The column of size, in numbers. `chosen` is the one that the user named."""
        if self.scale == "count":
            return targets.count_of(columns[0].rows)
        size = self._size_column(columns, chosen, notes)
        return from_letters(size) if self.scale == "letters" else size

    def _size_column(self, columns: list[Column], chosen: str | None, notes: list[str]) -> Column:
        """The column that the user chose, or that has the past projects' name, or else the best named."""
        same = next((column.name for column in columns if self.is_size(column.name)), None)
        keys = {names.key(column.name) for column in columns}
        if chosen or same or (self.size_parts and not keys.isdisjoint(map(names.key, self.size_parts))):
            return targets.named(chosen or same or self.size, columns, notes)
        if not self._size_is_estimate:
            return targets.choose("size", targets.size_ranks(columns), columns, notes)
        estimates = targets.estimates_among(columns) or [each for each in columns if each.name == "size"]
        if estimates:
            return estimates[0]
        raise InputError(f"the model's size is the team's own estimate: give it as {self.size!r}")

    @property
    def _size_is_estimate(self) -> bool:
        return self.size == self.estimate or names.is_own_estimate(self.size)

    def _own_estimate(self, columns: list[Column]) -> Floats | None:
        same = [column for column in columns if names.key(column.name) == names.key(self.estimate or "")]
        found = same or targets.estimates_among(columns)
        return targets.as_effort(found[0], self.units) if self.estimate and found else None

    def unit_of(self, size: Column) -> str | None:
        """The unit of a column of size. A column with the same name as in the past projects has the same unit."""
        if self.is_size(size.name):
            return self.units.size
        return targets.stated_size_unit(size)

    def _match(self, columns: list[Column], size: Column) -> tuple[dict[str, Column], list[Column]]:
        """The column for each input, by name or as the same driver, and the columns that are left."""
        by_key = {names.key(name): name for name in list(self.kinds)[1:]}
        matched: dict[str, Column] = {}
        spare = []
        for column in sorted(columns, key=lambda column: names.key(column.name) not in by_key):
            if column.name == size.name:
                continue
            driver = driver_of(column.name)
            if driver and driver != MODE and self.drivers.family:
                driver = in_family(driver, self.drivers.family)
            name = by_key.get(names.key(column.name)) or self.drivers.columns.get(driver or "")
            if name and name not in matched:
                matched[name] = column
            elif names.key(column.name) not in map(names.key, [*self.size_parts, self.estimate or ""]):
                spare.append(column)
        return matched, spare

    def _fill(
        self, size: Column, unit: str, matched: dict[str, Column], convention: str | None, notes: list[str]
    ) -> pd.DataFrame:
        """The table of the model's inputs, with blanks for those that no column matched."""
        sizes = _sizes_or_blanks(size) if self.takes_unsized else _sizes_of(size)
        values = {self.size: sizes * self._size_factor(size, Units(unit), notes)}
        drivers = self.drivers.by_column
        family = str(self.drivers.family)
        rated = {driver: matched[name] for name, driver in self.drivers.rated_by_column.items() if name in matched}
        convention = convention or self._convention(rated, notes)
        blank = Column.repeating("", np.nan, size.rows)
        for name, kind in list(self.kinds.items())[1:]:
            column = matched.get(name, blank)
            if name in drivers:
                values[name] = read_rated(column, drivers[name], family, convention, notes, kind == "number")
            else:
                values[name] = column.as_input(kind)
        inputs = pd.DataFrame(values)
        record(inputs, self.units, self.drivers)
        return inputs

    def _convention(self, rated: dict[str, Column], notes: list[str]) -> str:
        """What the numbers in the drivers' columns are. Whole ones are the past projects' codes, if they had any."""
        numbers = np.concatenate([[], *(column.values for column in rated.values())])
        if self.drivers.codes and not (numbers % 1 > 0).any():
            return self.drivers.codes
        family = str(self.drivers.family)
        return find_convention(rated, [family], family, notes) if rated else ""

    def _size_factor(self, size: Column, given: Units, notes: list[str]) -> float:
        """The factor from the `given` unit of a column of size to the model's unit."""
        name = size.name
        if given.size == self.units.size:
            if not self._size_is_estimate:
                return 1.0
            wanted = names.effort_unit(self.size) or self.units.estimate or self.units.effort
            return factor(targets.stated_effort_unit(size), wanted)
        if not (given.kloc_per_size and self.units.kloc_per_size):
            wanted = f"{self.size!r} in {self.units.size_in_words}"
            raise InputError(f"{name!r} is in {given.size_in_words}, but the model takes {wanted}")
        notes.append(f"{name} was converted from {given.size_in_words} to {self.units.size_in_words}.")
        return given.kloc_per_size / self.units.kloc_per_size


def _sizes_of(size: Column) -> Floats:
    """The sizes, none of which may be blank or 0."""
    blank = ~size.filled & ~np.isin(size.rows, size.uncomputed)
    size.refuse(blank | size.minus_ones, NO_SIZE)
    size.refuse(size.values == 0, "cannot be the size of a project")
    return targets.amounts(size, "size")


def _sizes_or_blanks(size: Column) -> Floats:
    """The sizes, with NaN for a blank or for the 0 that some trackers write in its place."""
    numbers = size.numbers()
    if np.isnan(numbers).all():
        return numbers
    return np.where(numbers == 0, np.nan, targets.amounts(size, "size"))


def _says_spent(column: Column) -> bool:
    return names.says(SPENT, column.name) and names.mentions_effort(column.name)


def _check_spent(logged: Column) -> None:
    logged.refuse(logged.numbers() < 0, "cannot be the effort so far: give a positive number, or leave the cell empty")


def load_new(source: Source, layout: Layout, **settings: object) -> NewProjects:
    """Read projects to estimate. `X` has the layout's columns, types and unit of size, with NaN for what is absent."""
    reading = as_reading(settings)
    notes: list[str] = []
    with opened(source, reading, notes, past=False) as columns:
        items = Items.of(columns, reading)
        backlog = layout.backlog(items, items.backlog(notes), reading, notes)
        return layout.read(backlog, reading, notes)
