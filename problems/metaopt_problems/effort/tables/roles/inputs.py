"""What each column is, and so whether a model may see it."""

from collections.abc import Sequence

import numpy as np

from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.public import Facts
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import Column

INPUT_ROLES = ("size", "driver", "mode", "number", "category")

Role = tuple[str, str]  # and the reason, if it is not an input


def role_of(column: Column, facts: Facts) -> Role:
    """By a column's name and its own cells. `leaks` then compares it with the effort."""
    name = column.name
    if not column.filled.any():
        return "empty", "has no values"
    if names.key(name) in facts.numbers + facts.codes:
        return input_role(column, facts), ""
    if column.is_date or (names.says(vocabulary.DATE, name) and not column.is_numeric) or _is_serial_date(column):
        return "date", "a date, kept for time order"
    if names.is_identifier(name) and column.named:
        return "identifier", "names or numbers the projects"
    if names.is_estimate(name):
        return "estimate", "belongs to an earlier estimate, which a model should beat and not copy"
    if names.is_derived(name):
        return "derived", "computed from the effort, by its name"
    if names.mentions_effort(name) and (column.is_numeric or names.says(vocabulary.EFFORT, name)):
        return "derived", "another measure or a part of the effort"
    if names.is_outcome(name):
        return "outcome", "not known until the project ends"
    if names.says(vocabulary.TEXT, name) and not column.is_numeric:
        return "text", "free text"
    if _counts_rows(column):
        return "identifier", "numbers the rows"
    if not column.is_numeric and _is_unique(column):
        return "identifier", "different for nearly every project"
    return input_role(column, facts), ""


def input_role(column: Column, facts: Facts) -> str:
    if column.is_date:
        return "number"
    if column.declared == "category" or not column.is_numeric or names.key(column.name) in facts.codes:
        return "category"
    is_measure = (column.values % 1 > 0).any() and (column.numeric == column.filled).all()
    return "category" if not is_measure and names.is_code(column.name) else "number"


def _is_serial_date(column: Column) -> bool:
    """A date that a spreadsheet wrote as a count of days, or one such as 20240131."""
    return names.says(vocabulary.MOMENT, column.name) and bool(
        (column.values > 20_000).any() and not (column.values < 20_000).any()
    )


def _counts_rows(column: Column) -> bool:
    """Whole numbers that nearly always step by one, in any order. Years may do that too."""
    numbers = np.sort(column.values)
    if len(numbers) < 5 or (numbers % 1 != 0).any() or (1950 < numbers[0] < numbers[-1] < 2100 and len(numbers) < 60):
        return False
    in_order = (np.diff(column.values) == 1).mean() > 0.8
    return bool((np.diff(numbers) == 1).mean() > (0.8 if in_order else 0.95) and (in_order or len(numbers) >= 12))


def _is_unique(column: Column) -> bool:
    filled = int(column.filled.sum())
    return filled >= 8 and len(column.distinct) > 0.9 * filled


def labels_of(columns: Sequence[Column], roles: dict[str, Role]) -> list[str]:
    """A name for each project: from the identifier that tells most of them apart, or else its row."""
    identifiers = [column for column in columns if roles.get(column.name, ("",))[0] == "identifier"]
    rows = columns[0].rows.tolist()
    telling = [column for column in identifiers if len(column.distinct) > 0.9 * len(rows)]
    if not telling:
        return [f"row {row}" for row in rows]
    best = min(telling, key=lambda column: column.is_numeric)
    texts = [cells.to_text(cell).removesuffix(".0" if best.is_numeric else "") for cell in best.distinct]
    return [texts[code] or f"row {row}" for code, row in zip(best.codes.tolist(), rows, strict=True)]
