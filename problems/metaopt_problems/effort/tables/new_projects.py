"""Projects to estimate, read in the terms of the table that a model was calibrated on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError, unknown
from metaopt_problems.effort.cocomo.constants import DRIVERS
from metaopt_problems.effort.tables import names, targets
from metaopt_problems.effort.tables.catalog import Facts
from metaopt_problems.effort.tables.columns import Column
from metaopt_problems.effort.tables.conventions import find_convention, in_family
from metaopt_problems.effort.tables.drivers import Drivers, find_drivers, read_rated, recognise
from metaopt_problems.effort.tables.loading import as_reading, missing_notes
from metaopt_problems.effort.tables.ratings import MODE, driver_of
from metaopt_problems.effort.tables.reading import Reading
from metaopt_problems.effort.tables.roles import labels_of, role_of
from metaopt_problems.effort.tables.sheet import listed
from metaopt_problems.effort.tables.sources import Source, opened
from metaopt_problems.effort.tables.table import Table, record
from metaopt_problems.effort.tables.units import Units


@dataclass(frozen=True)
class NewProjects:
    X: pd.DataFrame
    labels: list[str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """The inputs that a model takes, size first: each a "number", a "category" or, if published, "either"."""

    kinds: dict[str, str]
    units: Units
    drivers: Drivers

    @classmethod
    def of(cls, table: Table) -> Self:
        kinds = {str(name): "category" if kind == "category" else "number" for name, kind in table.X.dtypes.items()}
        return cls(kinds, table.units, find_drivers(table.X))

    @classmethod
    def published(cls, form: str) -> Self:
        """The inputs of one of the forms in `DRIVERS`."""
        family = "cocomo81" if form == "basic" else form
        drivers = [*[MODE] * (family == "cocomo81"), *DRIVERS[family]]
        kinds = {"kloc": "number"} | dict.fromkeys(drivers, "either")
        return cls(kinds, Units("kloc", "person-months"), Drivers({name: name for name in drivers}, family))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"kinds": list(self.kinds.items())}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(dict(stored["kinds"]), Units(**stored["units"]), Drivers(**stored["drivers"]))

    @property
    def size(self) -> str:
        return next(iter(self.kinds))

    def project(self, values: Mapping[str, Any]) -> NewProjects:
        """One project from its values by name. An unknown name is refused."""
        notes: list[str] = []
        rows = np.array([1])
        columns = [Column.of(name, np.array([value], object), rows, "", "") for name, value in values.items()]
        try:
            size = self._size_among(columns, None, notes)
            matched, spare = self._match([column for column in columns if column is not size])
            if spare:
                raise unknown("input", spare[0].name, list(self.kinds)[1:])
            unit = self.units.size if size.name == self.size else names.size_unit(size.name)
            inputs = self._fill(size, unit or self.units.size, matched, None, notes)
        except InputError as error:
            raise InputError(str(error).removeprefix("row 1, column ")) from None
        return NewProjects(inputs, ["new project"], tuple(note.replace("in row 1, ", "") for note in notes))

    def read(self, columns: list[Column], reading: Reading, notes: list[str]) -> NewProjects:
        size = self._size_among(columns, reading.size, notes)
        others = [column for column in columns if column is not size]
        unit = reading.size_unit
        if not unit and names.key(size.name) == names.key(self.size) and names.size_unit(size.name) != "loc":
            unit = None if names.size_unit(size.name) == "kloc" else self.units.size
        if not unit:
            size.refuse(np.isnan(targets.amounts(size, "size")), "is empty, but every project needs a size")
            unit = targets.size_unit(size, None, self.units.size, notes)
        layout = self
        if "either" in self.kinds.values():  # a published model converts the ratings of any other
            family = recognise(others, reading.ratings, [], str(self.drivers.family))[0].family
            layout = self.published(family or str(self.drivers.family))
        matched, spare = layout._match(others)
        roles = {column.name: role_of(column, Facts()) for column in spare}
        if unused := [name for name, (role, _) in roles.items() if role not in ("identifier", "empty")]:
            notes.append(f"The model does not use {listed(unused, 12)}.")
        if absent := [name for name in list(layout.kinds)[1:] if name not in matched]:
            notes.append(f"Not given, and so taken as nominal or typical: {listed(absent, 12)}.")
        inputs = layout._fill(size, unit, matched, reading.ratings, notes)
        return NewProjects(inputs, labels_of(columns, roles), (*notes, *missing_notes(list(matched.values()))))

    def _size_among(self, columns: list[Column], chosen: str | None, notes: list[str]) -> Column:
        same = [column.name for column in columns if names.key(column.name) == names.key(self.size)]
        return targets.choose("size", columns, chosen or next(iter(same), None), notes)

    def _match(self, columns: list[Column]) -> tuple[dict[str, Column], list[Column]]:
        """The column for each input, by name or as the same driver, and the columns that are left."""
        by_key = {names.key(name): name for name in list(self.kinds)[1:]}
        matched: dict[str, Column] = {}
        spare = []
        for column in sorted(columns, key=lambda column: names.key(column.name) not in by_key):
            driver = driver_of(column.name)
            if driver and driver != MODE and self.drivers.family:
                driver = in_family(driver, self.drivers.family)
            name = by_key.get(names.key(column.name)) or self.drivers.columns.get(driver or "")
            if name and name not in matched:
                matched[name] = column
            else:
                spare.append(column)
        return matched, spare

    def _fill(
        self, size: Column, unit: str, matched: dict[str, Column], convention: str | None, notes: list[str]
    ) -> pd.DataFrame:
        sizes = targets.amounts(size, "size")
        size.refuse(np.isnan(sizes), "is empty, but every project needs a size")
        values = {self.size: sizes * self._size_factor(size.name, Units(unit), notes)}
        drivers = {name: driver for driver, name in self.drivers.columns.items()}
        family = str(self.drivers.family)
        convention = convention or self._convention(
            {d: matched[name] for name, d in drivers.items() if name in matched and d != MODE}, notes
        )
        blank = Column.of("", np.full(len(sizes), np.nan), size.rows, "", "")
        for name, kind in list(self.kinds.items())[1:]:
            column = matched.get(name, blank)
            if name in drivers:
                as_numbers = None if kind == "either" else kind == "number"
                values[name] = read_rated(column, drivers[name], family, convention, notes, as_numbers)
            else:
                values[name] = column.as_input(kind)
        inputs = pd.DataFrame(values)
        record(inputs, self.units, self.drivers)
        return inputs

    def _convention(self, rated: dict[str, Column], notes: list[str]) -> str:
        """Whole numbers are codes as in the past projects, if those had codes."""
        numbers = np.concatenate([[], *(column.values for column in rated.values())])
        if self.drivers.codes and not (numbers % 1 > 0).any():
            return self.drivers.codes
        family = str(self.drivers.family)
        return find_convention(rated, [family], family, notes) if rated else ""

    def _size_factor(self, name: str, given: Units, notes: list[str]) -> float:
        if given.size == self.units.size:
            return 1.0
        if not (given.kloc_per_size and self.units.kloc_per_size):
            wanted = f"{self.size!r} in {self.units.size_in_words}"
            raise InputError(f"{name!r} is in {given.size_in_words}, but the model takes {wanted}")
        notes.append(f"{name} was converted from {given.size_in_words} to {self.units.size_in_words}.")
        return given.kloc_per_size / self.units.kloc_per_size


def load_new(source: Source, layout: Layout, **settings: Any) -> NewProjects:
    """Read projects to estimate. `X` has the layout's columns, types and unit of size, with NaN for what is absent."""
    reading, notes = as_reading(settings), list[str]()
    with opened(source, reading, notes, past=False) as columns:
        return layout.read(columns, reading, notes)
