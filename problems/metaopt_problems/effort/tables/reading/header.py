"""Finding the row of column names among titles, comments, group names and units."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from metaopt.errors import InputError
from metaopt.files.sheet import Header, Row, Sheet, quoted
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import rows_named
from metaopt_problems.effort.tables.spellings import driver_of, rating_of

_SEARCHED_ROWS = 100
_EFFORT_IN = re.compile(r"\befforts? (?:\w+ ){0,3}?in ((?:\w+[ -])?(?:hours|days|weeks|months))", re.IGNORECASE)


class _Line:
    """One of the first rows of a sheet, and what it holds."""

    def __init__(self, row: Row) -> None:
        cleaned = [cells.clean(cell) for cell in row]
        self.length = len(row)
        self.texts = {k: cells.to_text(cell) for k, cell in enumerate(cleaned) if cell is not None}
        self.numbers = sum(cells.is_number(cell) or cells.is_ticket(cell) or _is_quantity(cell) for cell in cleaned)
        self.comment = cells.is_comment(next(iter(self.texts.values()), None))

    @cached_property
    def known(self) -> int:
        """How many cells could name the effort or the size."""
        return sum(map(_names_figure, self.distinct))

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.texts.values())

    @property
    def wordy(self) -> bool:
        """Whether it could hold names, a few of which may be numbers."""
        return not self.numbers or (self.numbers * 3 <= len(self.texts) and self.known >= 2)


def _names_figure(name: str) -> bool:
    """Whether a name could be that of the effort or the size. The team's own estimate may be a backlog's only size."""
    return names.is_target(name) or names.is_own_estimate(name)


def _is_quantity(cell: cells.Cell) -> bool:
    """Whether a cell is a number with a unit, such as `120 hours`. `1,000 lines` is a unit by itself."""
    number, _, unit = cells.to_text(cell).rpartition(" ")
    return cells.is_number(number) and names.is_unit(unit) and number.strip("10,.") != ""


def split_header(sheet: Sheet) -> tuple[Header, Sheet]:
    """The header, and the rows below it."""
    comments = len(list(takewhile(lambda row: cells.is_comment(row[0]), sheet.rows[: 10 * _SEARCHED_ROWS])))
    lines = [_Line(row) for row in sheet.rows[: comments + _SEARCHED_ROWS]]
    if not any(line.texts for line in lines):
        raise InputError("it is empty")
    at = _find(lines)
    if at is None:
        first = next(k for k, line in enumerate(lines) if line.numbers)
        raise InputError(
            f"there is no header: row {sheet.numbers[first]} holds numbers, and no row above it names the columns. "
            "Add a row of names, such as 'kloc' and 'effort'"
        )
    above = lines[at - 1] if at and lines[at - 1].wordy and not lines[at - 1].comment else None
    end = at + 1
    has_figures = any(line.numbers for line in lines)  # a list of tasks may have none, and then no units either
    while has_figures and end < min(at + 3, len(lines)) and _continues_header(lines[at], lines[end]):
        end += 1

    notes = list(sheet.notes)
    if at:
        skipped = rows_named(sheet.numbers[:at])
        notes.append(f"The header is row {sheet.numbers[at]}; above it, {skipped} gave no projects.")
    for k in range(at + 1, end):
        sample = listed(map(quoted, lines[k].texts.values()), most=3)
        notes.append(f"Row {sheet.numbers[k]} ({sample}) was read as part of the header.")
    header = _merge(lines[at], above, lines[at + 1 : end])
    if unit := _EFFORT_IN.search(" ".join(text for line in lines[:at] for text in line.texts.values())):
        header.hints = [
            f"{hint} {unit[1]}" if names.mentions_effort(name) else hint
            for name, hint in zip(header.names, header.hints, strict=True)
        ]
    return header, replace(sheet, rows=sheet.rows[end:], numbers=sheet.numbers[end:], notes=notes)


def _find(lines: list[_Line]) -> int | None:
    """The place of the header, which is the row of words that names most of the columns in use below it.

    None if there is no such row, or if projects stand above it.
    """
    data = [k for k, line in enumerate(lines) if not line.wordy]
    if not data:
        return max(range(len(lines)), key=lambda k: (lines[k].known > 1, len(lines[k].distinct)))
    widest = sorted(len(lines[k].texts) for k in data)[len(data) // 2]
    scores: dict[int, tuple[int, bool, int, int]] = {}
    for k, line in enumerate(lines[: data[-1]]):
        if not line.wordy:
            if line.numbers > 1 and len(line.texts) >= widest and not line.comment and scores:
                break
            continue
        below = [lines[j] for j in data if j > k][:20]
        used = set().union(*(each.texts for each in below))
        titles = [text for place, text in line.texts.items() if place in used]
        named = len(titles)
        if line.known <= 1:  # a title that is spread over its cells then counts once
            named = len(set(titles))
        if line.comment and line.length != below[0].length:
            continue
        if 2 * named > min(len(each.texts) for each in below[-3:]) or line.known >= 2:
            is_units = k > 0 and lines[k - 1].known > 0 and all(map(names.is_unit, line.distinct))
            count = named - 1 if is_units else named
            scores[k] = (count, not line.comment, line.known, k)
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    projects = [line for line in lines[:best] if line.numbers > 1 and not line.comment]
    as_wide = [line for line in projects if len(line.texts) >= len(lines[best].texts)]
    return None if len(as_wide) > 1 else best


def _continues_header(header: _Line, line: _Line) -> bool:
    """Whether a row holds units or descriptions, and is not a project that has no figures yet."""
    if line.distinct == {"%"}:  # the only unit that is given, and no comment's mark
        return True
    if line.numbers or line.comment or not (len(line.texts) > 1 or any(map(names.is_unit, line.distinct))):
        return False
    above = {k: header.texts.get(k, "") for k in line.texts}
    if any(driver_of(above[k]) and rating_of(text) for k, text in line.texts.items()):
        return False
    if not header.known or not all(above.values()):
        return True
    return any(_names_figure(above[k]) and _describes_target(text) for k, text in line.texts.items())


def _describes_target(text: str) -> bool:
    """Whether a text describes the effort or the size, unlike `large` or `ongoing`, which stand in for a figure."""
    has_unit = names.effort_unit(text) or names.size_unit(text) or names.says(names.THOUSANDS, text)
    is_description = len(text.split()) > 2 or text[0] in "(["
    return bool(has_unit) or names.is_target(text) or names.is_qualifier(text) or is_description


def _merge(line: _Line, above: _Line | None, below: list[_Line]) -> Header:
    """Names from the header's row, completed by the group names above it and the units below it."""
    groups = above.texts if above and len(above.texts) > 1 else {}
    repeats = Counter(line.texts.values())
    header = Header([], [])
    group = ""
    for k in range(line.length):
        group = groups.get(k, group)
        name = line.texts.get(k, "")
        if line.comment and k == min(line.texts):
            name = name.lstrip("#/ ") or name
        unit = " ".join(each.texts[k] for each in below if k in each.texts)
        if not name:
            name = groups.get(k) or unit
        elif group and group != name and (repeats[name] > 1 or names.is_qualifier(name)):
            name = f"{group} {name}"
        elif unit and (repeats[name] > 1 or names.is_qualifier(unit)):
            name = f"{name} {unit}"
        header.names.append(name)
        header.hints.append(unit or groups.get(k, ""))
    return header
