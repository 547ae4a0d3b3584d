"""What a user can say about a table, declared once for `load`, the command line and specs."""

from metaopt.core.parameters import Plugin, param
from metaopt_problems.effort.tables.units import EFFORT_UNITS, SIZE_UNITS

COLUMN_LISTS = ("keep", "drop")


class Reading(Plugin):
    """Each setting left at None is worked out from the table."""

    effort: str | None = param(None, "the column of actual effort")
    size: str | None = param(None, "the column of size")
    effort_unit: str | None = param(None, "the unit of effort", choices=EFFORT_UNITS)
    size_unit: str | None = param(None, "the unit of size", choices=SIZE_UNITS)
    keep: str | None = param(None, "columns to use as inputs although they would be left out")
    drop: str | None = param(None, "columns to leave out of the inputs")
    sheet: str | None = param(None, "the sheet of a workbook, by name or number")
    decimal: str | None = param(None, "the decimal mark", choices=("point", "comma"))
    ratings: str | None = param(
        None,
        "what numbers in COCOMO columns are: one model's multipliers, or codes from very low to extra high",
        choices=("cocomo81", "cocomo2", "1-6", "0-5"),
    )
