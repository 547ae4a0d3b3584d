"""A column of cells, and its reading as numbers with one decimal mark, as text or as dates.

Each distinct cell is examined once, so the work in Python grows with the variety of a table and not its length.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike, NDArray

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError
from metaopt.files import dates
from metaopt.files.sheet import quoted
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.reading import cells

_AFFIXED = re.compile(r"([$€£¥]?) ?([-+]?\d(?:[\d.,' ]*\d)?) ?([%$€£¥]|[A-Za-z][A-Za-z -]{0,20})?")
_CLOCKED = re.compile(r"(?:(\d{1,6}) days?,? )?(\d{1,7}):([0-5]\d)(?::[0-5]\d(?:\.\d+)?)?")  # as time sheets add hours
_SPAN = re.compile(r"(?:(\d+(?:\.\d\d?)?)w ?)?(?:(\d+(?:\.\d\d?)?)d ?)?(?:(\d+(?:\.\d\d?)?)h ?)?(?:(\d+)m)?")

_HOURS_IN_SPAN = (40, 8, 1, 1 / 60)  # of a tracker's week, day, hour and minute
_DATES_TRIED = 200  # distinct cells, which show whether a column holds dates
UNCOMPUTED = "is a formula with no stored value: open the workbook in a spreadsheet program, and save it again"


@dataclass(eq=False)
class Column:
    """One column of a table, stored as its distinct cells and each row's place among them."""

    name: str
    distinct: list[cells.Cell]
    codes: NDArray[np.intp]  # each row's place in `distinct`
    rows: NDArray[np.intp]  # each row's number, as a spreadsheet shows it
    hint: str = ""
    declared: str = ""
    named: bool = True
    parsed: dict[str, Floats] = field(default_factory=dict)  # `distinct` as numbers, under each decimal mark
    decimal: str = "point"
    twin_of: str = ""  # the name in the file, if an earlier column has it too
    parts: Sequence[str] = ()  # the columns that it is the sum of
    uncomputed: Sequence[int] = ()  # the rows whose formula has no stored value
    spread: Floats | None = None  # of three points: each row's least and most, as ratios to the likeliest

    @classmethod
    def of(cls, name: str, values: ArrayLike, rows: NDArray[np.intp], hint: str = "", declared: str = "") -> Self:
        """A column of these values. `hint` is a unit or a group's name, and `declared` the type that a file gives."""
        codes, found = pd.factorize(values, use_na_sentinel=False)
        raw, unit = _without_unit(found.tolist(), may_be_time=names.size_rank(name) is None)
        distinct, parsed = cells.read_all(raw)
        if declared == "category":  # a declared level such as NA is no missing value
            distinct = [cells.as_level(raw[k]) if cell is None else cell for k, cell in enumerate(distinct)]
        return cls(name, distinct, codes, rows, unit or hint, declared, parsed=parsed)

    @classmethod
    def repeating(cls, name: str, value: cells.Cell, rows: NDArray[np.intp]) -> Self:
        """A column with one value in every row."""
        return cls.of(name, np.full(len(rows), value, object), rows)

    @property
    def title(self) -> str:
        """The name in the file, without the number that we or pandas add to one that recurs."""
        return self.twin_of or re.sub(r"\.\d\d?$", "", self.name)

    def with_values(self, values: Floats) -> Self:
        """The same column with other numbers in its rows."""
        made = self.of(self.name, values, self.rows)
        return replace(self, distinct=made.distinct, codes=made.codes, parsed=made.parsed)

    def take(self, kept: Bools) -> Self:
        """The column with only some of its rows."""
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        parsed = {mark: numbers[used] for mark, numbers in self.parsed.items()}
        distinct = [self.distinct[k] for k in used]
        spread = None if self.spread is None else self.spread[kept]
        return replace(self, distinct=distinct, codes=codes, rows=self.rows[kept], parsed=parsed, spread=spread)

    def where(self, test: Callable[[str | float], object]) -> Bools:
        """The rows whose cell is filled and passes a test."""
        return np.array([cell is not None and bool(test(cell)) for cell in self.distinct], bool)[self.codes]

    def each(self, read: Callable[[str], object], dtype: DTypeLike) -> np.ndarray:
        """What a function makes of each row's text, which is empty for a blank."""
        return np.array([read(cells.to_text(cell)) for cell in self.distinct], dtype)[self.codes]

    def labels(self) -> NDArray[np.object_]:
        """Each row's cell as text, which is empty for a blank. A whole number has no decimals."""
        return self.each(lambda text: re.sub(r"^(\d+)\.0$", r"\1", text), object)

    def cell(self, position: int) -> cells.Cell:
        return self.distinct[self.codes[position]]

    @cached_property
    def filled(self) -> Bools:
        return np.array([cell is not None for cell in self.distinct], bool)[self.codes]

    @cached_property
    def numeric(self) -> Bools:
        """The rows that hold a number under either decimal mark."""
        return (~np.isnan(self.parsed["point"]) | ~np.isnan(self.parsed["comma"]))[self.codes]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is declared as numbers, or at least half of its filled cells are numbers."""
        return self.declared == "number" or bool(2 * self.numeric.sum() >= max(self.filled.sum(), 1))

    @cached_property
    def is_date(self) -> bool:
        return not self.is_numeric and dates.are_dates(self.distinct[:_DATES_TRIED])

    @cached_property
    def levels(self) -> int:
        """How many different cells it has."""
        return len(set(self.distinct) - {None})

    @property
    def values(self) -> Floats:
        """The numbers, with NaN for every other cell."""
        return self.parsed[self.decimal][self.codes]

    @property
    def minus_ones(self) -> Bools:
        """The rows where -1 stands for a missing value, as it does where no other number is negative."""
        values = self.values
        is_minus_one = values == -1
        if is_minus_one.sum() < (values < 0).sum():
            return np.zeros(len(values), bool)
        return is_minus_one

    def lenient_numbers(self) -> Floats:
        """The numbers, with NaN where one is missing or a cell holds none."""
        return np.where(self.minus_ones, np.nan, self.values)

    def numbers(self) -> Floats:
        """The numbers, with NaN where one is missing. Any other cell is refused."""
        bad = self.filled & np.isnan(self.values)
        self.refuse(np.isin(self.rows, self.uncomputed), UNCOMPUTED)
        self.refuse(bad & ~self.numeric, "is not a number")
        self.refuse(bad, f"is not a number with a decimal {self.decimal}, as the others are")
        return self.lenient_numbers()

    def texts(self, spell: Callable[[str], str | None] = str) -> pd.Categorical:
        """The cells as categories. Unless a file declares them, those that differ only in letter case are one."""
        spellings: dict[str, str] = {}
        labels: list[str | None] = []
        for cell, number in zip(self.distinct, self.parsed[self.decimal].tolist(), strict=True):
            text = cells.to_text(number if abs(number) < 1e15 else cell)
            if self.declared != "category":
                text = "" if number == -1 else spellings.setdefault(cells.gist(text), text)
            labels.append(spell(text) if text else None)
        places = {label: k for k, label in enumerate(sorted({label for label in labels if label is not None}))}
        codes = np.array([-1 if label is None else places[label] for label in labels], int)
        return pd.Categorical.from_codes(codes[self.codes], list(places), validate=False)

    @cached_property
    def dates(self) -> pd.DatetimeIndex | None:
        """The cells as dates, with NaT for a stray one, or None if `read_dates` cannot read them."""
        days = dates.read_dates([cells.to_text(cell).removesuffix(".0") for cell in self.distinct])
        return None if days is None else days[self.codes]

    def plain(self) -> np.ndarray | pd.DatetimeIndex:
        """The column in its natural type, whatever its role."""
        if self.is_date and self.dates is not None:
            return self.dates
        if (self.filled & np.isnan(self.values)).any():
            return np.asarray(self.texts(), object)
        values = self.lenient_numbers()
        are_whole = (np.abs(values) < 2**53).all() and (values % 1 == 0).all()
        return values.astype(np.int64) if are_whole else values

    def as_input(self, role: str) -> Floats | pd.Categorical:
        """The column as a model sees a "category" or a "number". A date becomes a number of years."""
        if role == "category":
            return self.texts()
        if self.is_date and self.dates is not None:
            return np.asarray(self.dates.year + (self.dates.day_of_year - 1) / 366, float)
        return self.numbers()

    def refuse(self, bad: Bools, complaint: str) -> None:
        """Raise an error that names the first of the bad cells, if there are any."""
        if bad.any():
            first, *others = np.flatnonzero(bad)
            more = f" (see also {rows_named(self.rows[others].tolist(), 4)})" if others else ""
            cell = quoted(self.cell(int(first))) if self.filled[first] else "the cell"
            raise InputError(f"row {self.rows[first]}, column {self.name!r}: {cell} {complaint}{more}")


def rows_named(numbers: Sequence[int], most: int = 6) -> str:
    noun = "rows" if len(numbers) > 1 else "row"
    return f"{noun} {listed(numbers, most=most)}"


def _without_unit(distinct: list[object], may_be_time: bool) -> tuple[list[object], str]:
    """The cells without a unit or currency that all the numbers carry, as in `120 h` or `$5,000`, and that unit."""
    bare: list[object] = []
    units = set()
    if not any(re.search("[wdh:]", str(cell)) for cell in distinct[:50]):  # alone, 12m may be months
        may_be_time = False
    for cell in map(cells.clean, distinct):
        number, unit = _split_unit(cell, may_be_time)
        if unit:
            bare.append(number)
            units.add(unit)
        elif (cells.is_number(cell) and cells.to_number(cell, "point") != 0) or (len(bare) > 20 and not units):
            return distinct, ""
        else:
            bare.append(cell)
    if len(units) != 1:
        return distinct, ""
    return bare, units.pop()


def _split_unit(cell: cells.Cell, may_be_time: bool) -> tuple[cells.Cell, str]:
    """A cell's number and its unit, or the cell and an empty text if it has no known unit."""
    if not isinstance(cell, str):
        return cell, ""
    hours = _hours(cell) if may_be_time else None
    if hours is not None:
        return hours, "h"
    parts = _AFFIXED.fullmatch(cell)
    if parts is None:
        return cell, ""
    currency, number, suffix = parts.groups()
    if currency and suffix:
        return cell, ""
    unit = (currency or suffix or "").lower()
    if unit in (*"%$€£¥", "h") or (len(unit) > 1 and names.is_unit(unit)):
        return number, unit
    return cell, ""


def _hours(text: str) -> float | None:
    """The hours in `120:30`, or in a tracker's `1w 2d 4h`. None for any other text."""
    if clock := _CLOCKED.fullmatch(text):
        days, hours, minutes = (int(part or 0) for part in clock.groups())
        return 24 * days + hours + minutes / 60
    if span := _SPAN.fullmatch(text):
        return float(np.dot([float(part or 0) for part in span.groups()], _HOURS_IN_SPAN))
    return None


def settle_decimals(columns: Sequence[Column], chosen: str | None, separator: str | None, notes: list[str]) -> None:
    """Give each column its decimal mark: the one that its cells prove, or else the one that the other columns do."""
    numeric = [column for column in columns if column.is_numeric]
    proven = {column.name: _proven_mark(column) for column in numeric}
    marks = set(filter(None, proven.values()))
    common = min(marks) if len(marks) == 1 else ""
    for column in numeric:
        column.decimal = chosen or proven[column.name] or common
        if not column.decimal:
            column.decimal = "point"
            _check_unproven(column, separator, bool(marks), notes)
    if commas := [column.name for column in numeric if proven[column.name] == column.decimal == "comma"]:
        notes.append(f"The comma is the decimal mark in {listed(commas)}.")


def _proven_mark(column: Column) -> str | None:
    """The decimal mark under which more of a column's cells are numbers, if any cell tells."""
    point = np.isnan(column.parsed["point"])
    comma = np.isnan(column.parsed["comma"])
    only_point = (comma & ~point)[column.codes].sum()
    only_comma = (point & ~comma)[column.codes].sum()
    if only_comma > only_point:
        return "comma"
    return "point" if only_point else None


def _check_unproven(column: Column, separator: str | None, mixed: bool, notes: list[str]) -> None:
    """Refuse or note the cells such as `1,234` and `1.234`, which can each be two numbers.

    Only a file that is separated by commas is sure to mean the point.
    """
    unsure = column.numeric & (column.parsed["point"] != column.parsed["comma"])[column.codes]
    if not unsure.any():
        return
    with_comma = unsure & column.where(lambda cell: "," in str(cell))
    if mixed or separator != ",":
        column.refuse(
            with_comma if names.size_unit(column.name) == "kloc" else unsure,  # 1.234 KLOC are 1,234 lines
            "may have a decimal mark or a thousands separator: give the decimal mark, --decimal point or comma",
        )
    elif with_comma.any():
        example = quoted(column.cell(int(with_comma.argmax())))
        notes.append(f"In {column.name}, the comma in {example} separates thousands; --decimal comma says otherwise.")
