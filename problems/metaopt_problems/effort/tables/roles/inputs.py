"""What each column is, and so whether a model may see it.

No list of suspicious names can be complete, so a column of numbers is an input only if it is known at the start.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.items import FINISHED, OPEN, Items, have_effort
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.reading.keys import is_link, key_columns

INPUT_ROLES = ("size", "driver", "mode", "number", "category")
REASONS = {
    "identifier": "names or numbers the rows",
    "date": "a date, kept for time order",
    "timebox": "a sprint or release, which new work does not share with past work",
    "estimate": "belongs to an earlier estimate, which a model should beat and not copy",
    "derived": "a part or another measure of the effort, or computed from it",
    "outcome": "not known until the work ends",
    "person": "names people, who are no input unless you keep them",
    "measured": "may not be known at the start",
    "text": "free text",
    "repeated": "has the name of an earlier column",
    "empty": "has no values",
    "dropped": "as you asked",
}

_ADDRESS = re.compile(r"(?:[^<>@]{0,80}<)?[\w.+-]{1,64}@[\w.-]{1,100}>?")
_IN_DOUBT = ("measured", "outcome", "derived")
_TOP_RATING = 5
_TOP_NAMED_RATING = 10
_FEWEST_ROWS = 8  # to tell names from categories, or a formula from chance
_FEWEST_PACES = 6  # a column with fewer values may be a rating that truly sets the pace
_FIRST_YEAR = 1950  # a smaller number is no date
_UNIQUE_SHARE = 0.9  # of the rows, which an identifier must tell apart


def role_of(column: Column) -> str:
    """A column's role, by its name and its own cells."""
    name = column.name
    if not column.filled.any():
        return "empty"
    if _holds_people(column):
        return "person"
    if column.is_date or (names.says(names.DATE, name) and not column.is_numeric) or _is_numbered_date(column):
        return "date"
    if names.says(names.TIMEBOX, name) and names.only(column.twin_of or name, names.TIMEBOX):
        return "timebox"
    if names.key(name).startswith("parent") and (is_link(column.title) or names.is_identifier(name)):
        return "identifier"
    if names.is_identifier(name) and column.named and not _is_shared(column):
        return "identifier"
    if names.is_estimate(name):
        return "estimate"
    if names.is_derived(name) or (
        names.mentions_effort(name) and (column.is_numeric or names.says(names.EFFORT, name))
    ):
        return "derived"
    if names.is_outcome(name):
        return "outcome"
    if column.twin_of:
        return "repeated"
    if input_role(column) == "number":
        return "number" if names.is_size_or_part(name) or _is_rating(column) else "measured"
    if names.says(names.TEXT, name):
        return "text"
    return "identifier" if _is_unique(column) else "category"


def input_role(column: Column) -> str:
    """How a model would see a column: as a "number" or as a "category"."""
    if column.is_date:
        return "number"
    if column.declared == "category" or not column.is_numeric:
        return "category"
    is_measure = (column.values % 1 > 0).any() and (column.numeric == column.filled).all()
    is_count = names.is_size_or_part(column.name) or names.says(names.COUNT, column.name) or _is_unique(column)
    return "category" if names.is_code(column.name) and not is_measure and not is_count else "number"


def _is_numbered_date(column: Column) -> bool:
    """Whether a column holds years, dates that a spreadsheet wrote as counts of days, or ones such as 20240131."""
    is_named = (
        names.says(names.DATE, column.name) or names.says(names.START, column.name) or "year" in names.key(column.name)
    )
    return is_named and not (column.values < _FIRST_YEAR).any() and column.dates is not None


def _holds_people(column: Column) -> bool:
    """Whether a column holds people: by its name, unless it counts them or says yes and no, or by its addresses."""
    if names.is_person(column.title):
        is_count = column.is_numeric and not names.is_identifier(column.name) and input_role(column) == "number"
        return not is_count and not column.where(lambda cell: names.key(str(cell)) in ("y", "n", "yes", "no")).any()
    return bool(2 * column.where(lambda cell: _ADDRESS.fullmatch(str(cell))).sum() > column.filled.sum())


def people_among(columns: Iterable[Column], roles: dict[str, str], kept: list[str]) -> list[str]:
    """The other columns that hold the same names as a column of people, such as a team's own field `QA`."""
    texts = [column for column in columns if not column.is_numeric]
    people = {cell for column in texts if roles[column.name] == "person" for cell in column.distinct}
    others = [
        column for column in texts if roles[column.name] in ("category", "identifier") and column.name not in kept
    ]
    return [each.name for each in others if 2 * each.where(people.__contains__).sum() > each.filled.sum()]


def set_at_closing(items: Items, roles: dict[str, str]) -> list[str]:
    """The inputs in which no open item has a value that a finished one has: states under another name, or verdicts."""
    is_open = items.states.meanings == OPEN
    is_finished = items.states.meanings == FINISHED
    if is_open.sum() < _FEWEST_ROWS:
        return []
    return [
        column.name
        for column in items.columns
        if roles.get(column.name) == "category"
        and not np.isin(column.codes[is_open & column.filled], column.codes[is_finished]).any()
    ]


def _is_shared(column: Column) -> bool:
    """Whether an identifier is of something that projects share, such as a person or a product."""
    return 3 * column.levels <= 2 * column.filled.sum() and input_role(column) == "category"


def _is_unique(column: Column) -> bool:
    return len(column.rows) >= _FEWEST_ROWS and column.levels > max(1, _UNIQUE_SHARE * column.filled.sum())


def _is_rating(column: Column) -> bool:
    """Whether a column holds a few small whole numbers that count nothing, or is named like `Risk` or `Experience`."""
    name = column.name
    values = np.nan_to_num(column.lenient_numbers())
    is_scaled = names.says(names.MULTIPLIER, name) or (names.says(names.RATING, name) and not (values % 0.5).any())
    if names.says(names.EXPERIENCE, name) or (is_scaled and np.abs(values).max() <= _TOP_NAMED_RATING):
        return True
    counts = any(names.says(pattern, name) for pattern in (names.COUNT, names.PERIOD, names.RATIO))
    return not counts and set(values) <= set(range(_TOP_RATING + 1)) and 2 * column.levels <= len(values)


def role_beside(column: Column, effort: Floats, size: Floats) -> str:
    """A column's role among past projects, where it can be compared with the effort."""
    role = role_of(column)
    return "derived" if role in INPUT_ROLES and _is_computed(column, effort, size) else role


def _is_computed(column: Column, effort: Floats, size: Floats) -> bool:
    """Whether a rating or a category puts the projects in the exact order of their effort, or of their pace."""
    known = column.filled & ~column.minus_ones
    if known.sum() < 1.5 * _FEWEST_ROWS or column.levels < 2 or names.is_size_or_part(column.name):
        return False
    if not column.is_numeric and 4 * column.levels > known.sum():
        return False

    levels = column.values if column.is_numeric else column.codes

    def sorts(amounts: Floats) -> bool:
        groups = pd.Series(amounts[known]).groupby(levels[known])
        if 3 * groups.size().max() > 2 * known.sum():  # one level has most of the projects
            return False
        ends = groups.agg(["min", "max"]).to_numpy()
        if column.is_numeric:
            return _are_apart(ends) or _are_apart(ends[::-1])
        return _are_apart(ends[ends[:, 0].argsort()])

    by_pace = column.is_numeric and column.levels >= _FEWEST_PACES and sorts(effort / size)
    return by_pace or (sorts(effort) and not sorts(size))


def _are_apart(ends: Floats) -> bool:
    """Whether each range, a row of its least and its most, lies above the one before."""
    return bool((ends[1:, 0] > ends[:-1, 1]).all())


def admitted(
    columns: Iterable[Column], roles: dict[str, str], keep: list[str], known: set[str], notes: list[str]
) -> dict[str, str]:
    """The roles of the columns that would be left out, but that the user keeps or the new projects have too."""
    inputs = {}
    for column in columns:
        name = column.name
        role = roles[name]
        if name in keep and role in REASONS:
            inputs[name] = input_role(column)
            if role != "measured":
                notes.append(f"{name} is an input as you asked, although it would be left out ({REASONS[role]}).")
        elif names.key(name) in known and role == "person":
            inputs[name] = "category"
        elif names.key(name) in known and column.is_numeric and role in ("measured", "outcome", "estimate"):
            inputs[name] = input_role(column)
            notes.append(f"{name} is an input, since the new work has it too; --drop says otherwise.")
    return inputs


def left_out_notes(columns: Iterable[Column], roles: dict[str, str]) -> list[str]:
    """A note on the columns of numbers that were left out because they may leak the effort."""
    doubts = [each.name for each in columns if each.is_numeric and roles[each.name] in _IN_DOUBT]
    note = f"Left out, as they may not be known at the start: {listed(doubts, most=20)}; --keep NAME puts one back."
    return [note] if doubts else []


def given_in(columns: Sequence[Column]) -> list[str]:
    """The columns that new projects show to be known at the start: most have a number there, and not all have 0.

    Rows whose work has begun are not counted, except in the column of the team's estimate.
    """
    unbegun = ~have_effort(list(columns))
    given = []
    for column in columns:
        values = column.lenient_numbers()
        if not names.is_own_estimate(column.name):
            values = values[unbegun]
        is_filled = np.nan_to_num(values).any() and np.isfinite(values).mean() >= 0.5
        if column.named and is_filled and not _holds_people(column):
            given.append(column.name)
    return given


def labels_of(columns: Sequence[Column], roles: dict[str, str]) -> list[str]:
    """A name for each row: its ticket, or the identifier that tells most rows apart, or else its number."""
    rows = columns[0].rows.tolist()
    identifiers = [each for each in columns if roles.get(each.name) == "identifier" and not is_link(each.title)]
    distinct = [each for each in identifiers if each.levels > _UNIQUE_SHARE * len(rows)]
    if not distinct:
        return [f"row {row}" for row in rows]
    keys = key_columns(distinct)
    best = min(distinct, key=lambda column: (column.is_numeric, column not in keys))
    return [label or f"row {row}" for label, row in zip(best.labels(), rows, strict=True)]
