"""From the rows below a header to columns of projects, without comments, footnotes, totals and averages."""

import re
from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.core.arrays import Bools, Floats
from metaopt.errors import InputError
from metaopt.files.sheet import Header, Row, Sheet, check_extent, quoted
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import UNCOMPUTED, Column, rows_named, settle_decimals
from metaopt_problems.effort.tables.reading.keys import keyed_rows

_FOOTNOTE = re.compile(
    r"[*†(]|(?:notes?|sources?|exported|generated|printed|page)\b|(?:count|n|rows)\W*$|[^:]{1,30}:(?: |$)",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"#\d")
NO_FIGURES = "Skipped as comments or notes, or for want of figures"
_NO_PROJECTS = "it has a header, but no rows of projects"

_TOTAL = r"(?:grand |sub[ -]?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|somme|suma|итого|合計|合计|σ"
_AVERAGE = r"average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio|ø"
_SPREAD = r"(?:std?|standard)[. _]*(?:dev(?:iation)?|error)|standardabweichung|variance|(?:\w+ )?(?:quart|percent)ile"
_STATISTIC = rf"{_AVERAGE}|{_SPREAD}|min(?:imum)?|max(?:imum)?|count|n|rows|std|sd|range|mode|all|overall"
_IS_TOTAL = re.compile(rf"(?:{_TOTAL})\W*", re.IGNORECASE)
_IS_AVERAGE = re.compile(rf"(?:{_AVERAGE}|{_SPREAD})\W*", re.IGNORECASE)
_IS_STATISTIC = re.compile(rf"(?:{_STATISTIC})\W*", re.IGNORECASE)
IS_SUMMARY = re.compile(rf"(?:{_TOTAL}|{_STATISTIC})\b", re.IGNORECASE)
_MENTION = re.compile(rf".*\b(?:{_TOTAL}|{_AVERAGE})\b.*", re.IGNORECASE)

_FOOT = 4  # the last rows, among which a total under any label is sought
_LONGEST_SECTION = 1000  # rows above a subtotal
_MOST_GROUPS = 100  # within a larger group
_ROUNDED_SUM = 2e-3  # how far a rounded total may be off, as a share
_ROUNDED_MEAN = 0.02  # likewise, a mean or another statistic


def read_body(header: Header, sheet: Sheet) -> list[Column]:
    """The columns of a sheet's rows. What is skipped goes into the sheet's notes."""
    as_saved = dict(zip(sheet.numbers, sheet.rows, strict=True)) if sheet.merged else {}
    _skip_prose(header, sheet)
    width = _check_lengths(header, sheet)
    check_extent(len(sheet.rows), width)
    grid = np.empty((len(sheet.rows), width), object)
    grid[:] = [row if len(row) == width else (*row, *[""] * width)[:width] for row in sheet.rows]
    _fill_merged_cells(grid, as_saved, header, sheet)
    return make_columns(header, list(grid.T), sheet)


def _fill_merged_cells(grid: NDArray[np.object_], as_saved: dict[int, Row], header: Header, sheet: Sheet) -> None:
    """Give a merged cell's value to every cell that it covers. `as_saved` has the sheet's rows by their numbers."""
    width = grid.shape[1]
    spanned = set()
    for rows, places in sheet.merged:
        within = slice(*np.searchsorted(sheet.numbers, [rows.start, rows.stop]))
        if rows.start in as_saved and 0 <= places.start < width and grid[within].size:
            grid[within, places.start : places.stop] = as_saved[rows.start][places.start]
            spanned.update(header.names[places.start : places.stop])
    if spanned:
        sheet.notes.append(f"In {listed(sorted(spanned))}, a merged cell gives its value to every cell that it covers.")


def make_columns(header: Header, values: list[NDArray[np.object_]], sheet: Sheet) -> list[Column]:
    """The columns that hold these values, under the header's names, which are made distinct."""
    rows = np.array(sheet.numbers)
    notes = sheet.notes
    every = []
    for k, cells_below in enumerate(values):
        name = header.names[k]
        column = Column.of(name or f"column {k + 1}", cells_below, rows, header.hints[k], header.declared.get(k, ""))
        column.named = bool(name)
        column.uncomputed = sheet.uncomputed.get(k, ())
        every.append(column)
    columns: dict[str, Column] = {}
    twins = set()
    for column in _of_the_table(every, notes):
        if twin := columns.get(column.name):
            twins.add(twin.name)
            if np.array_equal(twin.codes, column.codes) and twin.distinct == column.distinct:
                continue
            column.twin_of = twin.name
            while column.name in columns:
                column.name += f" ({every.index(column) + 1})"
        columns[column.name] = column
    if twins:
        notes.append(f"These names recur, so a later column has its number added: {listed(sorted(twins))}.")
    return list(columns.values())


def _of_the_table(columns: list[Column], notes: list[str]) -> list[Column]:
    """The columns without the blank ones, and without any legend or side calculation.

    That is a block beyond a blank column, in which most columns lack a name.
    """
    runs = groupby(columns, lambda column: column.named or column.filled.any())
    kept: list[Column] = []
    for in_use, run in runs:
        if not in_use:
            continue
        block = list(run)
        titles = [column.name for column in block if column.named]
        if kept and 2 * len(titles) <= len(block) and not any(map(names.is_target, titles)):
            aside = listed(column.name for column in block)
            notes.append(f"Skipped as notes beside the table, past a blank column: {aside}.")
        else:
            kept += block
    return kept


def tidy(
    columns: list[Column], decimal: str | None, separator: str | None, past: bool, notes: list[str]
) -> list[Column]:
    """The columns without the rows that are not projects, and with their decimal marks settled."""
    if not columns:
        raise InputError(_NO_PROJECTS)
    columns = without(columns, ~np.any([column.filled for column in columns], axis=0))
    columns = skip(columns, _repeated_headers(columns), "the header again", notes)
    settle_decimals(columns, decimal, separator, notes)
    columns = skip(columns, summaries(columns, past) & ~keyed_rows(columns), "totals or other summaries", notes)
    if formulas := [column.name for column in columns if np.isin(column.rows, column.uncomputed).any()]:
        notes.append(f"Some cells of {listed(formulas)} were read as empty: each {UNCOMPUTED}.")
    return columns


def _repeated_headers(columns: list[Column]) -> Bools:
    """The rows that repeat the header. One that renames a column of numbers begins another table, and is refused."""
    repeats = np.zeros(len(columns[0].rows), int)
    for column in columns:
        if column.name in column.distinct:
            repeats += column.codes == column.distinct.index(column.name)
    headers = repeats >= max(2, len(columns) / 2)
    if not headers.any():
        return headers
    for column in columns:
        if column.is_numeric:
            own = names.key(column.name)
            renamed = np.array([key not in own for key in column.each(names.key, object)])
            column.refuse(headers & renamed, "heads another table: keep one table to a sheet or file")
    return headers


def without(columns: list[Column], rows: Bools) -> list[Column]:
    """The columns without some rows. It is an error if none is left."""
    if rows.all():
        raise InputError(_NO_PROJECTS)
    return [column.take(~rows) for column in columns] if rows.any() else columns


def skip(columns: list[Column], rows: Bools, what: str, notes: list[str]) -> list[Column]:
    """The columns without some rows, and a note that those were skipped as `what`."""
    if rows.any():
        notes.append(f"Skipped as {what}: {rows_named(columns[0].rows[rows].tolist())}.")
    return without(columns, rows)


def _skip_prose(header: Header, sheet: Sheet) -> None:
    """Remove comments, section titles and footnotes, which need not have the table's number of cells."""
    usual = _usual_length(sheet)
    comments = _comments(sheet.rows, usual)
    named = sum(map(bool, header.names))
    kept = []
    skipped = []
    trailing = True
    for k in reversed(range(len(sheet.rows))):
        row = sheet.rows[k]
        sparse = len(row) - row.count("") <= 1 or len(row) != usual
        is_comment = k in comments
        if not is_comment and (trailing or sparse) and named > 1:
            filled = [cell for cell in map(cells.clean, row) if cell is not None]
            if not filled:
                continue
            is_comment = _is_prose(filled, len(row), named, trailing)
        if is_comment:
            skipped.append(k)
        else:
            kept.append(k)
            trailing = False
    if skipped:
        first = next(filter(None, map(cells.clean, sheet.rows[skipped[-1]])), "")
        where = rows_named([sheet.numbers[k] for k in reversed(skipped)])
        sheet.notes.append(f"{NO_FIGURES}: {where} ({quoted(first)}).")
    if not kept:
        raise InputError(f"{_NO_PROJECTS}: each figure {UNCOMPUTED}" if sheet.uncomputed else _NO_PROJECTS)
    sheet.rows = [sheet.rows[k] for k in kept[::-1]]
    sheet.numbers = [sheet.numbers[k] for k in kept[::-1]]


def _comments(rows: list[Row], usual: int) -> set[int]:
    """The rows that begin with a comment's mark, unless it is part of a project's label."""
    marked = {k for k, row in enumerate(rows) if isinstance(row[0], str) and cells.is_comment(row[0].lstrip())}
    if not marked:
        return marked
    whole = {k for k, row in enumerate(rows) if len(row) == usual > 1 and all(row[:2])}
    if 2 * len(marked & whole) > len(whole):  # as in #101, #102, ...
        return marked - whole
    if all(cells.is_number(cells.clean(rows[k][0])) for k in whole - marked):
        return marked  # among 1 and 3, #2 is commented out
    return marked - {k for k in marked & whole if _NUMBERED.match(rows[k][0])}


def _is_prose(filled: list[str | float], length: int, named: int, trailing: bool) -> bool:
    """Whether these cells, of a row of some length in a table of `named` columns, are a note and no project."""
    if cells.is_number(filled[0]) or cells.is_ticket(filled[0]):
        return False
    is_footnote = trailing and bool(_FOOTNOTE.match(str(filled[0])))
    if any(map(cells.is_number, filled)):
        return is_footnote and len(filled) <= min(3, (named + 1) / 2)
    return len(filled) == 1 or is_footnote or (trailing and length < named)


def _usual_length(sheet: Sheet) -> int:
    return Counter(map(len, sheet.rows)).most_common(1)[0][0] if sheet.rows else 0


def _check_lengths(header: Header, sheet: Sheet) -> int:
    """The number of columns. A row of another length has lost a cell or gained a separator, and is refused."""
    usual = _usual_length(sheet)
    expected = len(header.names)
    for row, number in zip(sheet.rows, sheet.numbers, strict=True):
        if len(row) == expected or (len(row) == usual and not any(map(cells.clean, row[expected:]))):
            continue
        if usual < len(row) < expected or (len(row) < expected and IS_SUMMARY.match(str(row[0]))):
            continue
        if len(row) < expected and not any(header.names[len(row) :]):
            continue
        cause = "a cell is absent"
        if len(row) > expected:
            cause = f"put quotes around a cell that holds {sheet.separator!r}"
        raise InputError(f"row {number} has {len(row)} cells, but the header has {expected}: {cause}")
    return expected


class _Labels(NamedTuple):
    """What each row's first text says."""

    total: Bools
    average: Bools  # or a spread
    statistic: Bools  # an average, or a word that may also name a project, such as Max
    mention: Bools  # such as "2023 total"


def summaries(columns: list[Column], past: bool) -> Bools:
    """The rows of totals and statistics. Among new projects, `Min`, `Average` and `Max` are cases to estimate."""
    filled = np.sum([column.filled for column in columns], axis=0)
    gappy = filled < np.median(filled)
    labels = _read_labels(columns, gappy)
    numeric = [column.values for column in columns if column.is_numeric]
    if not numeric:
        return labels.total
    values = np.array(numeric).T
    summary = labels.total
    if past:
        summary = summary | _statistics(labels, values)
    if summary.all():
        return summary
    values = np.nan_to_num(values)
    summary = _with_subtotals(summary | _at_the_foot(values), values, labels.mention, gappy)
    return _with_grand_total(summary, values, labels.mention, gappy)


def group_totals(effort: Column, size: Column) -> Bools:
    """Subtotals under any label, below their groups or, as in a pivot table, above them."""
    amounts = np.nan_to_num(np.column_stack([effort.values, size.values]))
    below = _closing_groups(amounts)
    return below if below.any() else _closing_groups(amounts[::-1])[::-1]


def _closing_groups(amounts: Floats) -> Bools:
    """The rows whose two amounts are the sums of the rows just above them.

    A row may be that by chance, so none is returned unless such groups fill most of the table.
    """
    found = np.zeros(len(amounts), bool)
    running = np.zeros(2)
    openings = [running]  # the running sums where each group began
    start = 0
    proofs = 0
    for row, amount in enumerate(amounts):
        if row - start > _LONGEST_SECTION:
            break
        # Straight after a subtotal may come one of several groups.
        sums = running - (openings[-_MOST_GROUPS:] if row == start else openings[-1:])
        if amount.all() and _agree(amount, sums).all(axis=1).any():
            found[row] = True
            if row - start > 1:  # one row and its copy prove nothing
                proofs += 1
            start = row + 1
            openings.append(running)
        else:
            running = running + amount
    if proofs > 1 and start > len(amounts) / 2:
        return found
    return np.zeros(len(amounts), bool)


def _read_labels(columns: list[Column], gappy: Bools) -> _Labels:
    """What the first text of each row says. The `gappy` rows have fewer filled cells than is usual."""
    count = len(gappy)
    total, average, statistic, mention, has_text = np.zeros((5, count), bool)
    at_an_end = np.isin(np.arange(count), (0, count - 1))
    for k, column in enumerate(columns):
        leads = column.filled & ~column.numeric & ~has_text
        if not leads.any():
            continue
        has_text |= leads
        unique = np.bincount(column.codes)[column.codes] == 1
        is_label = column.is_numeric or len(column.distinct) > count / 2
        apart = is_label | (unique & (gappy | at_an_end))  # among categories, Total may be a client
        titled = leads & unique & (gappy | (is_label and (k == 0 or names.is_identifier(column.name))))
        total |= leads & apart & _matching(column, _IS_TOTAL)
        average |= titled & _matching(column, _IS_AVERAGE)
        statistic |= titled & _matching(column, _IS_STATISTIC)
        mention |= leads & _matching(column, _MENTION)
    return _Labels(total, average, statistic, mention)


def _matching(column: Column, pattern: re.Pattern[str]) -> Bools:
    return column.where(lambda cell: pattern.fullmatch(str(cell)))


def _statistics(labels: _Labels, values: Floats) -> Bools:
    """The rows of statistics above or below all projects.

    Their labels decide. But a lone `Max` may be a project's name, so its numbers must be such a statistic too.
    """
    labelled = labels.total | labels.statistic | labels.mention
    outer = np.logical_and.accumulate(labelled) | np.logical_and.accumulate(labelled[::-1])[::-1]
    several = (outer & labels.statistic).sum() > 1
    found = outer & (labels.statistic if several else labels.average)
    for row in np.flatnonzero(outer & ~found & ~labels.total)[-_FOOT:]:
        found[row] = _is_statistic(values[row], values[~outer])
    return found


def _is_statistic(row: Floats, others: Floats) -> bool:
    """Whether most numbers of a row are one and the same statistic of the others."""
    known = pd.DataFrame(others).agg(["min", "max", "sum", "count", "mean", "std"])
    telling = ~np.isnan(row) & (known.loc["std"] > 0).to_numpy()
    agreeing = np.isclose(row, known, rtol=_ROUNDED_MEAN) & telling
    return bool(2 * agreeing.sum(axis=1).max() > telling.sum())


def _at_the_foot(values: Floats) -> Bools:
    """A total among the last rows, under any label, and the averages beside it."""
    count = len(values)
    found = np.zeros(count, bool)
    for cut in range(max(count - _FOOT, _FOOT), count - 1):
        body = values[:cut]
        foot = values[cut:]
        is_sum = np.array([_sums(row, body) > 1 for row in foot])
        if is_sum.any():
            found[cut:] |= is_sum | [_sums(row * cut, body) > 1 for row in foot]
    return found


def _with_subtotals(summary: Bools, values: Floats, mention: Bools, gappy: Bools) -> Bools:
    """The `summary` rows, and each row that mentions a total and is the sum or the mean of the section above it.

    The sum must hold in two columns, or in one if the row has gaps.
    """
    summary = summary.copy()
    start = 0
    for row in np.flatnonzero(mention | summary).tolist():
        enough = 1 if gappy[row] else 2
        section = values[start:row]
        if len(section) >= enough and (_sums(values[row], section) >= enough or _is_mean(values[row], section)):
            summary[row] = True
        start = row + 1 if summary[row] else max(start, row - _LONGEST_SECTION)
    return summary


def _with_grand_total(summary: Bools, values: Floats, mention: Bools, gappy: Bools) -> Bools:
    """The `summary` rows, and a last or first row that is the total of all the others.

    That takes two signs, or three in a short table. Each column that adds up is a sign, and so are gaps in the row and
    the mention of a total.
    """
    if summary.all():
        return summary
    summary = summary.copy()
    for row in np.flatnonzero(~summary)[[-1, 0]]:
        others = np.delete(values, [row, *np.flatnonzero(summary)], axis=0)
        matches = _sums(values[row], others)
        if gappy[row]:  # an average, on one more column's proof
            varies = (others != others[:1]).any(axis=0)  # any row is the mean of a constant
            matches = max(matches, _sums(values[row] * len(others) * varies, others) - 1)
        signs = matches
        if gappy[row]:
            signs += 1
        if mention[row]:
            signs += 1
        enough = 3 if len(others) < 4 else 2
        if matches > 0 and len(others) > 1 and signs >= enough:
            summary[row] = True
    return summary


def _sums(row: Floats, others: Floats) -> int:
    """In how many columns a row is the sum of the others."""
    sums = others.sum(axis=0)
    several = (others != 0).sum(axis=0) >= min(len(others), 3)
    return int((several & (sums != 0) & _agree(row, sums)).sum())


def _is_mean(row: Floats, others: Floats) -> bool:
    """Whether a row is the mean of the others in every column that varies.

    It takes two such columns, since one may hold years, where any project is near the mean.
    """
    telling = (row != 0) & (np.ptp(others, axis=0) > 0)
    return bool(telling.sum() > 1 and np.allclose(row[telling], others.mean(axis=0)[telling], rtol=_ROUNDED_MEAN))


def _agree(row: Floats, sums: Floats) -> Bools:
    """Whether each number is its sum, give or take the rounding of a total."""
    return np.abs(row - sums) <= _ROUNDED_SUM * np.abs(sums)
