"""`metaopt data`: how a table of projects is understood, and an empty one to fill in."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metaopt.cli import output
from metaopt.errors import InputError
from metaopt.files.atomic import replacing
from metaopt.reports.words import counted, listed
from metaopt_problems.effort import tables
from metaopt_problems.effort.commands import table_options
from metaopt_problems.effort.constants import DRIVERS, MEANINGS, RATING_WORDS, TITLES
from metaopt_problems.effort.tables.public import CREDITS, public_name
from metaopt_problems.effort.tables.settings import ReadingOptions
from metaopt_problems.effort.tables.units import factor, planned_in

if TYPE_CHECKING:
    import pandas as pd

    from metaopt_problems.effort.tables import Table

_MOST_EMPTY = 3  # more empty columns than this share one line
_LONGEST_LEVELS = 40  # characters; longer lists of a category's levels are only counted

_DRIVERS = DRIVERS["cocomo2"]
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ROWS_WITH_LISTS = 1000

# What goes in each column.
_GUIDE = {
    "project": "a name, optional",
    "kloc": "size in thousands of lines; or rename it to 'loc' or 'function points'",
    "effort (person-months)": "actual effort; or rename it to 'effort (hours)'",
} | {driver: f"{MEANINGS[driver]}, optional: {', '.join(scale)}" for driver, scale in _DRIVERS.items()}


@click.command()
@click.argument("source", metavar="[TABLE]", required=False)
@click.option("--template", metavar="FILE", type=Path, help="Write an empty table to fill in, as .csv, .tsv or .xlsx.")
@table_options
@output.json_option
def data(source: str | None, template: Path | None, reading: ReadingOptions, as_json: bool) -> None:
    """Show how a table of projects is understood.

    TABLE is a CSV, TSV, xlsx or ARFF file, or the name of a public table. Without it, those names are listed.
    """
    if template and source:
        raise InputError("give a table to read or --template, not both")
    if template:
        _offer_template(template, as_json)
    elif source is None:
        _list_public(as_json)
    elif as_json:
        output.print_json(_document(tables.load(source, **reading)))
    else:
        _show(tables.load(source, **reading), CREDITS.get(public_name(source) or ""))


def _offer_template(path: Path, as_json: bool) -> None:
    _write_template(path)
    if as_json:
        output.print_json({"template": str(path)})
    else:
        output.print_table(["column", "what goes in it"], _GUIDE.items())
        output.say("\nRatings run from very low (vl) through nominal (n) to extra high (xh), in letters or in words.")
        output.say(f"Wrote {path}. Add a row for each past project, then check it with metaopt data.")


def _list_public(as_json: bool) -> None:
    rows = [(name, "bundled" if name in tables.BUNDLED else "downloaded", credit) for name, credit in CREDITS.items()]
    if as_json:
        output.print_json({"tables": [dict(zip(("name", "kept", "credit"), row, strict=True)) for row in rows]})
    else:
        output.print_table(["table", "kept", "credit"], rows)


def _document(table: Table) -> dict[str, object]:
    drivers = tables.find_drivers(table.X)
    return {
        "data": table.name,
        "rows": len(table.y),
        "effort": table.effort,
        "size": table.size,
        "effort_total": _total(table.y),
        "size_total": _total(table.X[table.size]),
        "units": {"effort": table.units.effort, "size": table.units.size},
        "own_estimate": table.own_estimate_column,
        "date": getattr(table.dates, "name", None),
        "roles": table.roles,
        "inputs": table.inputs,
        "left_out": table.reasons,
        "missing": {name: int(count) for name, count in table.X.isna().sum().items() if count},
        "cocomo": {"family": drivers.family, "drivers": drivers.columns},
        "notes": list(table.notes),
    }


def _total(column: pd.Series) -> float:
    return float(f"{column.sum():.14g}")  # without the sum's rounding error


def _show(table: Table, credit: str | None) -> None:
    _show_summary(table, credit)
    output.say()
    _show_inputs(table)
    if table.reasons:
        output.say()
        _show_left_out(table)
    if table.notes:
        output.say()
        output.say("\n".join(f"Note: {note}" for note in table.notes))


def _show_summary(table: Table, credit: str | None) -> None:
    origin = f", from {credit}" if credit else ""
    output.say(f"{table.name}: {counted(len(table.y), table.noun)}{origin}")
    unit = "an unnamed unit" if table.units.effort == "unknown" else table.units.effort
    total = _total(table.y)
    in_hours = f" ({total * factor(unit, 'hours'):,.0f} hours)" if planned_in(unit) != unit else ""
    output.say(f"Effort: {table.effort}, in {unit}, {total:,.10g} in all{in_hours}")
    estimate = table.own_estimate_column
    if estimate == table.size:
        output.say(f"Size: {table.size}, the team's own estimate")
    else:
        output.say(f"Size: {_size_in_words(table)}")
        if table.own_estimate is not None:
            output.say(f"The team's own estimate: {estimate}, for {counted(table.own_estimate.count(), table.noun)}")
    if table.dates is not None:
        output.say(f"Time order: {table.dates.name}, {table.dates.min():%Y-%m-%d} to {table.dates.max():%Y-%m-%d}")
    family = tables.find_drivers(table.X).family
    if family:
        output.say(f"Drivers: {list(table.roles.values()).count('driver')} of {TITLES[family]}")


def _show_inputs(table: Table) -> None:
    from metaopt_problems.effort.tables.reading.sizes import in_letters

    drivers = tables.find_drivers(table.X)
    meanings = {name: f" ({MEANINGS[driver]})" for driver, name in drivers.columns.items()}
    extents = {name: _extent(table.frame[name]) for name in [table.effort, *table.inputs]}
    if table.scale == "letters":
        extents[table.size] = listed(map(in_letters, sorted(set(table.X[table.size]))), most=8)
    rows = [(name, table.roles[name] + meanings.get(name, ""), extent) for name, extent in extents.items()]
    output.print_table(["column", "role", "values"], rows)


def _show_left_out(table: Table) -> None:
    rows = [(name, table.roles[name], reason) for name, reason in table.reasons.items()]
    empty = [name for name in table.reasons if table.roles[name] == "empty"]
    if len(empty) > _MOST_EMPTY:  # as in a tracker's export of all its fields
        rows = [row for row in rows if row[0] not in empty]
        rows.append((counted(len(empty), "column"), "empty", "no values"))
    output.print_table(["left out", "role", "why (--keep NAME puts one back)"], rows)


def _size_in_words(table: Table) -> str:
    if table.scale == "count":
        return "none, so each task counts as one"
    if table.scale == "letters":
        return f"{table.size}, in letters"
    return f"{table.size}, in {table.units.size_in_words}"


def _extent(column: pd.Series) -> str:
    """What a column holds, in a few words: its levels or its range, and how many cells are missing."""
    known = column.dropna()
    if column.dtype == "category":
        levels = known.cat.remove_unused_categories().cat.categories.tolist()
        if sum(map(len, levels)) <= _LONGEST_LEVELS:
            text = listed(levels, most=7)
        else:
            text = f"{len(levels):,} kinds, such as {levels[0][:20]}"
    else:
        text = _span(known.min(), known.max())
    if len(known) < len(column):
        text += f"; {len(column) - len(known):,} missing"
    return text


def _span(low: float, high: float) -> str:
    """A range as text, or one number if its ends look the same."""
    are_years = low > 1900 and high < 2100
    comma = "" if are_years else ","
    digits = 8 if high > 9999 else 6
    return " to ".join(dict.fromkeys(f"{end:{comma}.{digits}g}" for end in (low, high)))


def _write_template(path: Path) -> None:
    """Write an empty table of past projects, in the format that the name's ending asks for."""
    suffix = path.suffix.lower()
    if suffix not in (*_SEPARATORS, ".xlsx"):
        raise InputError(f"the template's name must end in .csv, .tsv or .xlsx, unlike {path.name!r}")
    if path.exists():
        raise InputError(f"{path} exists already, and was left as it is: choose another name")
    try:
        if suffix == ".xlsx":
            _write_workbook(path)
        else:
            with replacing(path) as scratch:
                scratch.write_bytes(f"{_SEPARATORS[suffix].join(_GUIDE)}\n".encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _write_workbook(path: Path) -> None:
    """Write a sheet with a list of ratings in each driver's cells, and a sheet that explains the columns."""
    from openpyxl import Workbook
    from openpyxl.styles import Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    projects = book.worksheets[0]
    projects.title = "Projects"
    projects.freeze_panes = "B2"
    projects.append(list(_GUIDE))
    for name, cell in zip(_GUIDE, projects[1], strict=True):
        letter = cell.column_letter
        cell.font = Font(bold=True)
        projects.column_dimensions[letter].width = 24 if cell.column in (1, 3) else 11
        if name in _DRIVERS:
            choices = ",".join(RATING_WORDS[rating] for rating in _DRIVERS[name])
            ratings = DataValidation("list", f'"{choices}"', showInputMessage=True, prompt=MEANINGS[name])
            ratings.add(f"{letter}2:{letter}{_ROWS_WITH_LISTS}")
            projects.add_data_validation(ratings)
    guide = book.create_sheet("Guide")
    for row in [("column", "what goes in it"), *_GUIDE.items()]:
        guide.append(row)
    guide.column_dimensions["A"].width = 24
    guide.column_dimensions["B"].width = 70
    with replacing(path) as scratch:
        book.save(scratch)
