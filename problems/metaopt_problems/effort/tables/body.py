"""From the rows below a header to columns of projects, without comments, footnotes and totals."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools
from metaopt.core.errors import InputError
from metaopt_problems.effort.tables import cells
from metaopt_problems.effort.tables.columns import Column
from metaopt_problems.effort.tables.decimals import settle_decimals
from metaopt_problems.effort.tables.sheet import Header, Row, Sheet, check_extent, quoted, rows_named
from metaopt_problems.effort.tables.totals import IS_STATISTIC, IS_TOTAL, summaries

_FOOTNOTE = re.compile(r"[*†(]|(?:notes?|sources?|exported|generated|printed|page)\b|[^:]{1,30}:(?: |$)", re.IGNORECASE)


def read_body(header: Header, sheet: Sheet, decimal: str | None) -> list[Column]:
    """The columns of a sheet's rows. What is skipped goes into the sheet's notes."""
    _skip_prose(header, sheet)
    width = _check_lengths(header, sheet)
    check_extent(len(sheet.rows), width)
    grid = np.empty((len(sheet.rows), width), object)
    grid[:] = [row if len(row) == width else (*row, *[""] * width)[:width] for row in sheet.rows]
    columns = make_columns(header, list(grid.T), sheet.numbers, sheet.notes)
    return tidy(columns, decimal, sheet.separator, sheet.notes)


def make_columns(header: Header, values: list[np.ndarray], numbers: list[int], notes: list[str]) -> list[Column]:
    """Columns with distinct names. One with neither name nor cells is not a column."""
    rows = np.array(numbers)
    columns: dict[str, Column] = {}
    for k, cells_below in enumerate(values):
        name, hint = (header.names[k], header.hints[k]) if k < len(header.names) else ("", "")
        column = Column.of(name or f"column {k + 1}", cells_below, rows, hint, header.declared.get(k, ""))
        column.named = bool(name)
        if not name and not column.filled.any():
            continue
        if twin := columns.get(column.name):
            if np.array_equal(twin.codes, column.codes) and twin.distinct == column.distinct:
                notes.append(f"The column {name} occurs twice with the same cells, and was read once.")
                continue
            while column.name in columns:
                column.name += f" ({k + 1})"
            notes.append(f"Two columns are named {name}; the later one is called {column.name!r} here.")
        columns[column.name] = column
    return list(columns.values())


def tidy(columns: list[Column], decimal: str | None, separator: str | None, notes: list[str]) -> list[Column]:
    """The columns without the rows that are not projects, and with their decimal marks settled."""
    if not any(column.filled.any() for column in columns):
        raise InputError("it has a header, but no rows of projects")
    columns = without(columns, ~np.any([column.filled for column in columns], axis=0))
    columns = _skip(columns, _repeated_headers(columns), "the header again", notes)
    settle_decimals(columns, decimal, separator, notes)
    columns = _skip(columns, summaries(columns), "totals or other summaries", notes)
    if max(len(column.distinct) for column in columns) < len(columns[0].rows):
        repeated = pd.DataFrame({column.name: column.codes for column in columns}).duplicated().to_numpy()
        if repeated.any():
            notes.append(
                f"Kept, although the same as an earlier row: {rows_named(columns[0].rows[repeated].tolist())}."
            )
    return columns


def _repeated_headers(columns: list[Column]) -> Bools:
    repeats = np.zeros(len(columns[0].rows), int)
    for column in columns:
        if column.name in column.distinct:
            repeats += column.codes == column.distinct.index(column.name)
    return repeats >= max(2, len(columns) / 2)


def without(columns: list[Column], rows: Bools) -> list[Column]:
    if rows.all():
        raise InputError("it has a header, but no rows of projects")
    return [column.take(~rows) for column in columns] if rows.any() else columns


def _skip(columns: list[Column], rows: Bools, what: str, notes: list[str]) -> list[Column]:
    if rows.any():
        notes.append(f"Skipped as {what}: {rows_named(columns[0].rows[rows].tolist())}.")
    return without(columns, rows)


def _skip_prose(header: Header, sheet: Sheet) -> None:
    """Remove comments, section titles and footnotes, which need not have the table's number of cells."""
    marked = [cells.is_comment(row[0].lstrip()) if isinstance(row[0], str) else False for row in sheet.rows]
    usual = Counter(map(len, sheet.rows)).most_common(1)
    whole = [mark for mark, row in zip(marked, sheet.rows, strict=True) if len(row) == usual[0][0] and all(row[:2])]
    hashes_are_labels = 2 * sum(whole) > len(whole)  # as in #101, #102, ...
    named = sum(map(bool, header.names))
    kept, skipped, trailing = [], [], True
    for k in reversed(range(len(sheet.rows))):
        row = sheet.rows[k]
        sparse = len(row) - row.count("") <= 1 or len(row) != usual[0][0]
        if marked[k] and (sparse or not all(row[:2]) or not hashes_are_labels):
            skipped.append(k)
        elif (trailing or sparse) and named > 1 and (prose := _is_prose(row, named, trailing)) is not False:
            skipped += [k] if prose else []
        else:
            kept.append(k)
            trailing = False
    if skipped:
        first = next(filter(None, map(cells.clean, sheet.rows[skipped[-1]])), "")
        where = rows_named([sheet.numbers[k] for k in reversed(skipped)])
        sheet.notes.append(f"Skipped as comments or notes: {where} ({quoted(first)}).")
    if not kept:
        raise InputError("it has a header, but no rows of projects")
    sheet.rows, sheet.numbers = [sheet.rows[k] for k in kept[::-1]], [sheet.numbers[k] for k in kept[::-1]]


def _is_prose(row: Row, named: int, trailing: bool) -> bool | None:
    """None for a row with nothing in it."""
    filled = [cell for cell in map(cells.clean, row) if cell is not None]
    if not filled:
        return None
    if cells.is_number(filled[0]):
        return False
    footnote = _FOOTNOTE.match(str(filled[0])) or IS_STATISTIC.fullmatch(str(filled[0]))
    if not any(map(cells.is_number, filled)):
        return len(filled) == 1 or bool(trailing and (footnote or len(row) < named))
    return bool(trailing and footnote and 2 * len(filled) <= named + 1 and len(filled) <= 3)


def _check_lengths(header: Header, sheet: Sheet) -> int:
    """The number of columns. A row of another length has lost a cell or gained a separator, and is refused."""
    usual = Counter(map(len, sheet.rows)).most_common(1)[0][0]
    expected = len(header.names)
    for row, number in zip(sheet.rows, sheet.numbers, strict=True):
        if len(row) == expected or (len(row) == usual and not any(map(cells.clean, row[expected:]))):
            continue
        if usual < len(row) < expected or (len(row) < expected and IS_TOTAL.match(str(row[0]))):
            continue
        if len(row) < expected and not any(header.names[len(row) :]):
            continue
        cause = (
            f"put quotes around a cell that holds {sheet.separator!r}" if len(row) > expected else "a cell is absent"
        )
        raise InputError(f"row {number} has {len(row)} cells, but the header has {expected}: {cause}")
    return expected
