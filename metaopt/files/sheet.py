"""Rows of cells, as a file holds them, and the limits on how many."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from metaopt.errors import InputError
from metaopt.files.text import decode, read_rows, split_lines

MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_CELLS = 15_000_000

_MARKUP = re.compile(r'\s*(?:\[?\s*\{\s*"|<(?:[?!]|html|table))', re.IGNORECASE)
_LINE_BREAK = re.compile(r"\r\n?|\n")

Row = Sequence[Any]


@dataclass
class Sheet:
    """The rows of a file or a worksheet, before any of them is taken for the header."""

    rows: list[Row] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # of the rows, as a spreadsheet shows them
    separator: str | None = None  # of a text file
    notes: list[str] = field(default_factory=list)
    merged: list[tuple[range, range]] = field(default_factory=list)  # rows by their numbers, and columns by place
    uncomputed: dict[int, list[int]] = field(default_factory=dict)  # in each column, the formulas with no stored value


@dataclass
class Header:
    """What a file says about each of its columns."""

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


def read_lines(content: bytes, notes: list[str]) -> list[str]:
    """The lines of a text file. An encoding other than Unicode is named in `notes`."""
    text, encoding = decode(content)
    if _MARKUP.match(text[:1000]):
        raise InputError("the file holds JSON, HTML or XML: save it as CSV or xlsx")
    if not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"The text is not UTF-8, and was read as {encoding}.")
    end = len(text.rstrip(",;\t \r\n"))  # a spreadsheet may save a million empty rows below the table
    text = text[:end] + re.split("[\r\n]", text[end:], maxsplit=1)[0] + "\n"
    check_extent(max(text.count("\n"), text.count("\r")))
    return split_lines(text)


def read_delimited(lines: list[str], separator: str) -> Sheet:
    """The rows of CSV with a known separator, refused past the limits on a table's size.

    They are numbered as in a spreadsheet, where a row with line breaks in its cells is still one row.
    """
    sheet = Sheet(separator=separator)
    breaks_in_cells = 0
    for line, row in read_rows(lines, separator):
        check_extent(len(sheet.rows), len(row))
        sheet.rows.append(tuple(map(sys.intern, row)))  # repeated cells share their memory
        sheet.numbers.append(line - breaks_in_cells)
        breaks_in_cells += len(_LINE_BREAK.findall(",".join(row)))
    return sheet


def quoted(cell: object) -> str:
    """A cell as a message shows it: in quotes, and cut short."""
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")
