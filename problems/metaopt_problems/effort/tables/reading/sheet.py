"""Rows of cells, as a file holds them, and the limits on how many."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from metaopt.errors import InputError
from metaopt.reports.words import listed

MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_CELLS = 15_000_000

Row = Sequence[Any]


@dataclass
class Sheet:
    rows: list[Row] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # of the rows, as an editor or a spreadsheet shows them
    separator: str | None = None  # of a text file
    notes: list[str] = field(default_factory=list)


@dataclass
class Header:
    names: list[str]  # empty where a column has none
    hints: list[str]  # other text about each column, which may give its unit
    declared: dict[int, str] = field(default_factory=dict)  # "number" or "category", where the source has types


def check_extent(rows: int, columns: int = 1) -> None:
    """Refuse a table past the limits."""
    for count, limit, what in (
        (rows, MAX_ROWS + 100, f"{MAX_ROWS:,} rows"),  # with room for a title and a header
        (columns, MAX_COLUMNS, f"{MAX_COLUMNS:,} columns"),
        (rows * columns, MAX_CELLS, f"{MAX_CELLS:,} cells"),
    ):
        if count > limit:
            raise InputError(f"the table is past the limit of {what}")


def rows_named(numbers: Sequence[int], most: int = 6) -> str:
    noun = "rows" if len(numbers) > 1 else "row"
    return f"{noun} {listed(numbers, most=most)}"


def quoted(cell: object) -> str:
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")
