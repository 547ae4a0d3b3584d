"""The projects to estimate, as the user gave them: in options, in a file, or both."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from metaopt.core.errors import InputError
from metaopt_problems.effort.estimating.size import NEW, Sizing
from metaopt_problems.effort.tables import Layout, NewProjects, names
from metaopt_problems.effort.tables.columns import Column
from metaopt_problems.effort.tables.drivers import recognise
from metaopt_problems.effort.tables.ratings import MODE, driver_of, is_surely_driver
from metaopt_problems.effort.tables.reading import Reading
from metaopt_problems.effort.tables.sources import opened


@dataclass(frozen=True)
class Request:
    """It is read in two steps, because its ratings choose the model, and the model the columns that count."""

    path: str | None
    columns: list[Column]
    values: Mapping[str, Any]  # from options; they hold for every project of a file
    reading: Reading
    sizing: Sizing
    notes: list[str]

    @classmethod
    def of(cls, path: str | None, values: Mapping[str, Any], reading: Reading, sizing: Sizing) -> Self:
        notes: list[str] = []
        kept, rows = [], np.array([1])
        meanings = [_meaning(name) for name in values]
        for meaning in meanings:
            if meanings.count(meaning) > 1:
                raise InputError(f"{meaning} is given twice")
        if path is not None:
            with opened(path, reading, notes, past=False) as columns:
                kept, rows = [each for each in columns if _meaning(each.name) not in meanings], columns[0].rows
        fixed = [Column.of(name, np.full(len(rows), value, object), rows, "", "") for name, value in values.items()]
        return cls(path, kept + fixed, values, reading, sizing, notes)

    def family(self, usual: str) -> str:
        """The form of COCOMO that the ratings belong to, or `usual` where their names leave it open."""
        with self._named():
            drivers = recognise(self.columns, self.reading.ratings, [], usual)[0]
        return drivers.family or ("cocomo81" if MODE in drivers.columns else usual)

    def read(self, layout: Layout) -> NewProjects:
        notes = list(self.notes)
        with self._named():
            sized = self.sizing.settle(self.columns, layout, notes)
            if not self.path:
                if not sized and not any(_could_be_size(name, layout) for name in self.values):
                    raise InputError(f"the project needs a size: give --kloc, --fp or --set '{layout.size}=N'")
                project = layout.project({column.name: column.cell(0) for column in sized or self.columns})
                return replace(project, notes=(*notes, *project.notes))
        if self.values:
            layout.project({layout.size: 1.0, **self.values})  # refuses a name that the model does not know
        reading = replace(self.reading, size=layout.size, size_unit=layout.units.size) if sized else self.reading
        with self._named():
            return layout.read(self._without_namesakes(sized or self.columns, layout, notes), reading, notes)

    def _without_namesakes(self, columns: list[Column], layout: Layout, notes: list[str]) -> list[Column]:
        """A `team` of five people is not the scale factor of that name."""
        rated = {*recognise(columns, self.reading.ratings, [])[0].columns.values(), *self.values}
        meant = [each.name for each in columns if driver_of(each.name) in layout.drivers.columns and each.filled.any()]
        namesakes = [name for name in meant if name not in rated and not is_surely_driver(name)]
        notes += [f"{name} holds no ratings, so it was not read as a cost driver." for name in namesakes]
        return [column for column in columns if column.name not in namesakes]

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(
                f"{self.path}: {error}" if self.path else str(error).removeprefix("row 1, column ")
            ) from None


def _could_be_size(name: str, layout: Layout) -> bool:
    return names.key(name) == names.key(layout.size) or names.size_rank(name) is not None


def _meaning(name: str) -> str:
    is_size = name == NEW or (names.size_rank(name) == 0 and names.is_unit(name))
    return "the size" if is_size else driver_of(name) or names.key(name)
