"""What a user can say about a table, declared once for `load`, the command line and specs."""

from collections.abc import Mapping, Sequence

from metaopt.core.parameters import Plugin, configure, param
from metaopt_problems.effort.tables.units import EFFORT_UNITS, SIZE_UNITS

REPEATABLE = ("keep", "drop", "category", "where", "state")

ReadingOptions = Mapping[str, str | Sequence[str]]  # the settings of `Reading` that the user gave, by name


class Reading(Plugin):
    """How to read a table. Each setting that is left at None is worked out from the table."""

    effort: str | None = param(None, "the column of actual effort")
    size: str | None = param(None, "the column of size, or a sum such as Added+Changed")
    own_estimate: str | None = param(None, "the column of the team's own estimate of the effort")
    date: str | None = param(None, "the column of dates that puts the projects in time order")
    effort_unit: str | None = param(None, "the unit of effort", choices=EFFORT_UNITS)
    size_unit: str | None = param(None, "the unit of size", choices=SIZE_UNITS)
    keep: str | None = param(None, "columns to use as inputs although they would be left out")
    drop: str | None = param(None, "columns to leave out of the inputs")
    category: str | None = param(None, "columns to use as categories, although they hold numbers or many names")
    where: str | None = param(None, "read only the rows that meet a condition, such as Status=Done or Points>0")
    state: str | None = param(None, "what one of the tracker's states means: QA=open, Live=finished or Parked=dropped")
    sheet: str | None = param(None, "the sheet of a workbook, by name or number")
    decimal: str | None = param(None, "the decimal mark", choices=("point", "comma"))
    ratings: str | None = param(
        None,
        "what numbers in COCOMO columns are: one model's multipliers, or codes from very low to extra high",
        choices=("cocomo81", "cocomo2", "1-6", "0-5"),
    )


def as_reading(settings: Mapping[str, object]) -> Reading:
    """A `Reading` from keywords, in which a repeatable setting may be a list."""
    joined = dict(settings)
    for name in REPEATABLE:
        given = settings.get(name)
        if isinstance(given, list | tuple | set):
            joined[name] = "\n".join(given)
    return configure(Reading, "load", joined)
