"""A column of cells, and its reading as numbers, text or dates.

Each distinct cell is examined once, so the work in Python grows with the variety of a table and not its length.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.sheet import quoted, rows_named

_AFFIXED = re.compile(r"([$€£¥]?) ?([-+]?\d(?:[\d.,' ]*\d)?) ?([%$€£¥]|[A-Za-z][A-Za-z -]{0,20})?")
_DATE = re.compile(
    r"(\d{1,4})([-/. ])(\d{1,2}|[A-Za-z]{3,9})\2\d{1,4}(?:[T ][\d:.+Z -]+)?|[A-Za-z]{3,9} \d\d?, \d{4}"
    r"|(?:19|20)\d\d-[01]\d"
    r"|(?:[01]?\d/|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[ -])(?:19|20)\d\d"
)
_CLOCKED = re.compile(r"(?:(\d{1,6}) days?,? )?(\d{1,7}):([0-5]\d)(?::[0-5]\d(?:\.\d+)?)?")  # as time sheets add hours


@dataclass(eq=False)
class Column:
    name: str
    distinct: list[cells.Cell]
    codes: NDArray[np.intp]  # each row's place in `distinct`
    rows: NDArray[np.intp]  # each row's number in the file
    hint: str = ""
    declared: str = ""
    named: bool = True
    parsed: dict[str, Floats] = field(default_factory=dict)  # `distinct` as numbers, under each decimal mark
    decimal: str = "point"

    @classmethod
    def of(cls, name: str, values: Any, rows: NDArray[np.intp], hint: str = "", declared: str = "") -> Self:
        codes, found = pd.factorize(values, use_na_sentinel=False)
        raw, unit = _without_unit(found.tolist())
        distinct, parsed = cells.read_all(raw)
        return cls(name, distinct, codes, rows, unit or hint, declared, parsed=parsed)

    @classmethod
    def repeating(cls, name: str, value: Any, rows: NDArray[np.intp]) -> Self:
        return cls.of(name, np.full(len(rows), value, object), rows)

    def take(self, kept: Bools) -> Self:
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        parsed = {mark: numbers[used] for mark, numbers in self.parsed.items()}
        distinct = [self.distinct[k] for k in used]
        return replace(self, distinct=distinct, codes=codes, rows=self.rows[kept], parsed=parsed)

    def where(self, test: Callable[[Any], object]) -> Bools:
        """The rows whose cell is filled and passes a test."""
        return np.array([cell is not None and bool(test(cell)) for cell in self.distinct], bool)[self.codes]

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
        return self.declared == "number" or bool(2 * self.numeric.sum() >= max(self.filled.sum(), 1))

    @cached_property
    def is_date(self) -> bool:
        dates = [cell for cell in self.distinct[:200] if isinstance(cell, str) and _DATE.fullmatch(cell)]
        return not self.is_numeric and 2 * len(dates) > sum(cell is not None for cell in self.distinct[:200])

    @property
    def values(self) -> Floats:
        """The numbers, with NaN for every other cell."""
        return self.parsed[self.decimal][self.codes]

    @property
    def minus_ones(self) -> Bools:
        """The rows where -1 stands for a missing value, as it does where no other number is negative."""
        values = self.values
        return (values == -1) & ((values < 0).sum() == (values == -1).sum())

    def lenient_numbers(self) -> Floats:
        return np.where(self.minus_ones, np.nan, self.values)

    def numbers(self) -> Floats:
        """The numbers, with NaN where one is missing. Any other cell is refused."""
        bad = self.filled & np.isnan(self.values)
        self.refuse(bad & ~self.numeric, "is not a number")
        self.refuse(bad, f"is not a number with a decimal {self.decimal}, as the others are")
        return self.lenient_numbers()

    def texts(self, spell: Callable[[str], str | None] = str) -> pd.Categorical:
        """The cells as categories. Those that differ only in letter case, a full stop or as 1 and 1.0, are one."""
        spellings: dict[str, str] = {}
        labels: list[str | None] = []
        for cell, number in zip(self.distinct, self.parsed[self.decimal].tolist(), strict=True):
            text = cells.to_text(number if abs(number) < 1e15 else cell)
            labels.append(
                spell(spellings.setdefault(normalize("NFKC", text).casefold().rstrip("."), text))
                if text and number != -1
                else None
            )
        places = {label: k for k, label in enumerate(sorted({label for label in labels if label is not None}))}
        codes = np.array([-1 if label is None else places[label] for label in labels], int)
        return pd.Categorical.from_codes(codes[self.codes], list(places), validate=False)

    def dates(self) -> Any:
        """The cells as dates, or None if some are not, or if nothing tells the day from the month."""
        texts = pd.Index([cells.to_text(cell) for cell in self.distinct])
        spelled = texts.str.replace(r"[/.](?=\d+[/.]\d)|(?<=\d)[/.](?=\d+(?:$| ))", "-", regex=True)
        numeric = spelled.str.match(r"\d\d?-\d\d?-\d")
        if numeric.any():
            spelled = spelled.str.replace(r" .*", "", regex=True)
            forms = [f"{order}-{year}" for order in ("%d-%m", "%m-%d") for year in ("%Y", "%y")]
        else:
            forms = ["ISO8601" if spelled.str.match(r"\d{4}-\d\d-\d\d|$").all() else "mixed"]
        readings = [pd.to_datetime(spelled, format=form, errors="coerce", utc=True) for form in forms]
        whole = [dates for dates in readings if (dates.isna() == (texts == "")).all()]
        return whole[0].tz_localize(None)[self.codes] if whole and whole[0].equals(whole[-1]) else None

    def plain(self) -> Any:
        """The column in its natural type, whatever its role."""
        if self.is_date and (dates := self.dates()) is not None:
            return dates
        if (self.filled & np.isnan(self.values)).any():
            return np.asarray(self.texts(), object)
        values = self.lenient_numbers()
        return values.astype(np.int64) if (np.abs(values) < 2**53).all() and (values % 1 == 0).all() else values

    def as_input(self, role: str) -> Any:
        """The column as a model sees a "category" or a "number". A date becomes a number of years."""
        if role == "category":
            return self.texts()
        if self.is_date and (dates := self.dates()) is not None:
            return np.asarray(dates.year + (dates.day_of_year - 1) / 366, float)
        return self.numbers()

    def refuse(self, bad: Bools, complaint: str) -> None:
        """Name the first of the bad cells, if there are any."""
        if bad.any():
            first, *others = np.flatnonzero(bad)
            more = f" (see also {rows_named(self.rows[others].tolist(), 4)})" if others else ""
            cell = quoted(self.cell(int(first))) if self.filled[first] else "the cell"
            raise InputError(f"row {self.rows[first]}, column {self.name!r}: {cell} {complaint}{more}")


def _without_unit(distinct: list[Any]) -> tuple[list[Any], str]:
    """Take off a unit or currency that all the numbers carry, as in `120 h` or `$5,000`."""
    bare: list[Any] = []
    units = set()
    for cell in map(cells.clean, distinct):
        if isinstance(cell, str) and (clock := _CLOCKED.fullmatch(cell)):
            bare.append(24 * int(clock[1] or 0) + int(clock[2]) + int(clock[3]) / 60)
            units.add("h")
            continue
        parts = _AFFIXED.fullmatch(cell) if isinstance(cell, str) else None
        unit = (parts[1] or parts[3] or "").lower() if parts and not (parts[1] and parts[3]) else ""
        if parts and (unit in (*"%$€£¥", "h") or (len(unit) > 1 and names.is_unit(unit))):
            bare.append(parts[2])
            units.add(unit)
        elif cells.is_number(cell) or (len(bare) > 20 and not units):
            return distinct, ""
        else:
            bare.append(cell)
    return (bare, units.pop()) if len(units) == 1 else (distinct, "")
