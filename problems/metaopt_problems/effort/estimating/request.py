"""The projects to estimate, as the user gave them: in options, in a file, or both.

Their size may be given as new, reused and modified code, or in function points, and becomes one in the model's unit.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError, unknown
from metaopt_problems.effort.constants import LINES_PER_POINT, MEANINGS
from metaopt_problems.effort.estimating.reuse import Reuse
from metaopt_problems.effort.tables import Layout, NewProjects, Units, given_in, names, three_points
from metaopt_problems.effort.tables.items import Items
from metaopt_problems.effort.tables.new_projects import NO_SIZE
from metaopt_problems.effort.tables.ratings import are_codes, recognise
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.sizes import spread_of_sum
from metaopt_problems.effort.tables.reading.sources import opened
from metaopt_problems.effort.tables.settings import Reading
from metaopt_problems.effort.tables.spellings import MODE, driver_of, is_surely_driver

NEW = "new"

_PART = re.compile(r"\b(new|reused|modified)\b")

_NO_LANGUAGE = f"is none of {', '.join(LINES_PER_POINT)}: give the lines for each function point with --language"


@dataclass(frozen=True)
class Sizing:
    """What the user has said about the new projects' size."""

    language: str | None  # a name, or a number of lines for each function point
    reuse: Reuse
    column: str | None = None  # of the size, and its unit, where the user has said
    unit: str | None = None

    def settle(self, columns: list[Column], layout: Layout, notes: list[str]) -> list[Column] | None:
        """The columns with one size in the layout's unit, or None if there is nothing to add up or convert."""
        if layout.scale != "numbers" and not self.unit:
            return None
        parts = self._parts(columns, layout)
        usual = self.unit  # of a part that names no unit
        if not usual and NEW in parts:
            usual = layout.unit_of(parts[NEW])
        usual = usual or layout.units.size
        needs_language = (usual == "fp") != (layout.units.size == "fp")
        if parts.keys() <= {NEW} and not self.unit and not needs_language:
            return None
        counted = _PART.findall(" ".join(map(names.words, layout.size_parts)))  # in full, as in the past
        worths = []
        for part, column in parts.items():
            amounts = column.numbers()
            column.refuse(amounts < 0, "cannot be a size")
            unit = self.unit or layout.unit_of(column) or usual
            amounts = amounts * self._factor(unit, layout, columns, notes)
            if part == NEW:
                column.refuse(np.isnan(amounts), NO_SIZE)
            elif part not in counted:
                worth = getattr(self.reuse, part)
                notes.append(f"By the reuse model, {part} code counts as {worth:.1%} of new code.")
                amounts = amounts * worth
            worths.append(np.nan_to_num(amounts))
        if len(parts) > 1 and NEW in parts and not _part(parts[NEW]):
            notes.append(f"{parts[NEW].name} was read as the new code alone.")
        others = [each for each in columns if each not in parts.values() and not layout.is_size(each.name)]
        size = Column.of(layout.size, np.sum(worths, axis=0), columns[0].rows)
        return [replace(size, spread=spread_of_sum(list(parts.values()), np.array(worths))), *others]

    def _parts(self, columns: list[Column], layout: Layout) -> dict[str, Column]:
        """The columns of new, reused and modified code. One that the model takes as an input is no such part."""
        inputs = set(map(names.key, [*list(layout.kinds)[1:], *layout.size_parts]))
        parts = {}
        for column in columns:
            part = _part(column)
            if part and names.key(column.name) not in inputs:
                parts[part] = column
        if parts.keys() <= {NEW} or NEW not in parts:
            rest = [each for each in columns if _part(each) in (None, NEW)]
            with suppress(InputError):  # reading the columns will say that there is no size
                parts[NEW] = layout.size_among(rest, self.column, [])
        return parts

    def _factor(self, unit: str, layout: Layout, columns: list[Column], notes: list[str]) -> Floats | float:
        """The factor from `unit` to the layout's unit of size."""
        given = Units(unit)
        wanted = layout.units
        if given.size == wanted.size:
            return 1.0
        if "other" in (given.size, wanted.size):
            raise InputError(
                f"the size is in {given.size_in_words}, but the model takes {layout.size!r} in {wanted.size_in_words}: "
                f"give it as a column of that name or with --set '{layout.size}=N', or give the table's --size-unit"
            )
        if given.kloc_per_size and wanted.kloc_per_size:
            return given.kloc_per_size / wanted.kloc_per_size
        lines = self._lines_per_point(columns, given, layout)
        notes.append(f"A function point counts as {' or '.join(f'{each:g}' for each in np.unique(lines))} lines.")
        kloc_per_point = lines / 1000
        return (given.kloc_per_size or kloc_per_point) / (wanted.kloc_per_size or kloc_per_point)

    def _lines_per_point(self, columns: list[Column], given: Units, layout: Layout) -> Floats:
        """The lines in a function point: by --language, or for each project by its column of languages."""
        if self.language:
            return np.array([lines_per_point(self.language)])
        for column in columns:
            if names.key(column.name) in ("language", "lang", "programminglanguage"):
                column.refuse(~column.where(lambda cell: _spelled(cell) in LINES_PER_POINT), _NO_LANGUAGE)
                return np.array([LINES_PER_POINT.get(_spelled(cell), 0) for cell in column.distinct])[column.codes]
        fix = "say how they convert with --language, such as --language java"
        if alike := [name for name in layout.kinds if names.size_unit(name) == given.size]:
            fix += f", or make {alike[0]!r} the table's size with --size"
        raise InputError(f"the size is in {given.size_in_words}, the model's in {layout.units.size_in_words}: {fix}")


def lines_per_point(language: str) -> float:
    """The lines in a function point, from a language's name or from the number itself."""
    if _spelled(language) in LINES_PER_POINT:
        return LINES_PER_POINT[_spelled(language)]
    if re.fullmatch(r"[1-9]\d{0,3}(\.\d+)?", language):
        return float(language)
    raise InputError(f"{unknown('language', language, LINES_PER_POINT)}, or give the lines for each function point")


def _spelled(language: object) -> str:
    """A language's name as `LINES_PER_POINT` spells it."""
    return re.sub(r" (?=\d)", "", str(language).lower()).replace(" ", "-")


def _part(column: Column) -> str | None:
    """Which part of the size a column holds, if its name is such as `reused` or `Modified KLOC`."""
    words = names.words(column.name)
    found = _PART.search(words)
    if not found or not column.is_numeric or "%" in column.name + column.hint:
        return None
    rest = _PART.sub("", words).strip()
    is_size = rest in ("", "code", "size") or (names.size_unit(rest) and names.size_rank(rest) is not None)
    return found[1] if is_size else None


@dataclass(frozen=True)
class Request:
    """The projects to estimate.

    They are read in two steps, because their ratings choose the model, and the model chooses the columns that count.
    """

    path: str | None
    items: Items | None  # of the file
    rows: Bools  # those of the items that need more work
    values: Mapping[str, str | float]  # from options; they hold for every project of a file
    reading: Reading
    sizing: Sizing
    notes: list[str]

    @classmethod
    def of(cls, path: str | None, values: Mapping[str, str | float], reading: Reading, sizing: Sizing) -> Self:
        """Open the file, if there is one, and find its rows that need more work."""
        notes: list[str] = []
        meanings = [_meaning(name) for name in values]
        for meaning in meanings:
            if meanings.count(meaning) > 1:
                raise InputError(f"{meaning} is given twice")
        if path is None:
            return cls(None, None, np.ones(1, bool), values, reading, sizing, notes)
        with opened(path, reading, notes, past=False) as columns:
            items = Items.of(columns, reading)
            return cls(path, items, items.backlog(notes), values, reading, sizing, notes)

    @cached_property
    def columns(self) -> list[Column]:
        """All columns that are given. Which parent tasks count is settled later, by the model's size."""
        with _about(self.path):
            of_file = three_points(self.items.take(self.rows)) if self.items else []
            return self._with_values(of_file)

    @property
    def known(self) -> list[str]:
        """The names of the inputs that are known at the start.

        In a tracker's export only the team's own estimate counts, since a tracker fills in every field of an open task,
        such as its age or its comments so far.
        """
        given = given_in(self.columns)
        if self.items and self.items.are_tasks and self.items.states.evidence:
            given = list(filter(names.is_own_estimate, given))
        return [*given, *self.values]

    def _with_values(self, columns: list[Column]) -> list[Column]:
        """A file's columns, with the values from options in the place of those that mean the same."""
        rows = columns[0].rows if columns else np.array([1])
        meanings = set(map(_meaning, self.values))
        fixed = [Column.repeating(name, value, rows) for name, value in self.values.items()]
        return [each for each in columns if _meaning(each.name) not in meanings] + three_points(fixed)

    def family(self, usual: str = "") -> str:
        """The form of COCOMO that the ratings belong to, or `usual` where they leave it open.

        Without `usual`, the form that fits better is taken, however slightly it does.
        """
        with _about(self.path):
            drivers, _ = recognise(self.columns, self.reading.ratings, [], usual)
        if drivers.family:
            return drivers.family
        return "cocomo81" if MODE in drivers.columns else usual

    def read(self, layout: Layout) -> NewProjects:
        """The projects with the inputs and the units of a model's `layout`."""
        notes = list(self.notes)
        if self.items is None:
            with _about(None):
                return self._read_options(layout, notes)
        with _about(self.path):
            backlog = layout.backlog(self.items, self.rows, self.reading, notes)
            columns = self._with_values(backlog.columns)
            sized = self.sizing.settle(columns, layout, notes)
            columns = self._without_namesakes(sized or columns, layout, notes)
        with _about(None):  # an option with a name that the model does not know is refused, unlike a column
            any_size = "M" if layout.scale == "letters" else 1.0
            layout.project({layout.size: any_size, **self.values}, self.reading.ratings)
        reading = self.reading
        if sized:
            reading = replace(reading, size=layout.size, size_unit=layout.units.size)
        with _about(self.path):
            return layout.read(backlog._replace(columns=columns), reading, notes)

    def _read_options(self, layout: Layout, notes: list[str]) -> NewProjects:
        sized = self.sizing.settle(self.columns, layout, notes)
        columns = self._without_namesakes(sized or self.columns, layout, notes)
        if layout.scale != "count" and not any(_gives_size(each.name, layout) for each in columns):
            raise InputError(f"the {layout.noun} needs a size: give --kloc, --fp or --set '{layout.size}=N'")
        project = layout.project({column.name: column.cell(0) for column in columns}, self.reading.ratings)
        spread = layout.size_among(columns, None, []).spread
        return replace(project, notes=(*notes, *project.notes), spread=spread)

    def _without_namesakes(self, columns: list[Column], layout: Layout, notes: list[str]) -> list[Column]:
        """The columns without those that only share a driver's name, such as a `team` of five people."""
        drivers, _ = recognise(columns, self.reading.ratings, [])
        rated = drivers.columns.values()
        kept = []
        for column in columns:
            name = column.name
            driver = driver_of(column.name)
            is_namesake = driver in layout.drivers.columns and name not in rated and not is_surely_driver(name)
            if is_namesake and name not in self.values and column.filled.any():
                notes.append(f"{name} holds no ratings, so it was not read as a cost driver.")
            elif is_namesake and are_codes([column]) and not layout.drivers.codes:
                raise InputError(
                    f"{name} is COCOMO's {MEANINGS[str(driver)]}: rate it in words, or add --ratings 1-6 for numbers"
                )
            else:
                kept.append(column)
        return kept


def _gives_size(name: str, layout: Layout) -> bool:
    is_part = names.key(name) in map(names.key, layout.size_parts)
    return layout.is_size(name) or is_part or names.size_rank(name) is not None or names.is_own_estimate(name)


@contextmanager
def _about(path: str | None) -> Iterator[None]:
    """Put the file's name before any complaint in the block. For options, which have no file, drop the row."""
    try:
        yield
    except InputError as error:
        if path:
            raise InputError(f"{path}: {error}") from None
        raise InputError(str(error).removeprefix("row 1, column ")) from None


def _meaning(name: str) -> str:
    """What a name stands for, so that two spellings of one input compare equal."""
    is_size = name == NEW or (names.size_rank(name) == 0 and names.is_unit(name))
    return "the size" if is_size else driver_of(name) or names.key(name)
