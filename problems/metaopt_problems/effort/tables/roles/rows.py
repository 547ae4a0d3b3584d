"""Which rows are finished projects, which are still to do, and in what order they came."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.reading.body import skip, without
from metaopt_problems.effort.tables.reading.columns import Column, rows_named
from metaopt_problems.effort.tables.reading.totals import group_totals
from metaopt_problems.effort.tables.reading.where import conditions
from metaopt_problems.effort.tables.roles.targets import amounts


def finished(columns: list[Column], where: str | None, notes: list[str]) -> list[Column]:
    """Without the rows whose status shows that their effort is not yet whole, unless `where` chose by it."""
    return _by_status(columns, where, partial(names.says, vocabulary.UNFINISHED), "unfinished", "--where", notes)


def still_to_do(columns: list[Column], where: str | None, notes: list[str]) -> list[Column]:
    """Without the rows of a backlog whose status shows that they need no more work, unless `where` chose by it."""
    return _by_status(columns, where, names.is_over, "needing no more work", "--new-where", notes)


def _by_status(
    columns: list[Column], where: str | None, is_out: Callable[[str], bool], why: str, option: str, notes: list[str]
) -> list[Column]:
    statuses = [column for column in columns if names.says(vocabulary.STATUS, column.name)]
    for status in statuses if not any(each[0] in statuses for each in conditions(where or "", columns)) else ():
        out = status.where(lambda cell: is_out(str(cell)))
        if out.any() and not out.all():
            kinds, rows = listed(status.take(out).texts().categories), rows_named(status.rows[out].tolist())
            notes.append(f"Left out as {why} ({kinds}): {rows}; {option} on {status.name} overrides.")
            return without(columns, out)
    return columns


def measured(columns: list[Column], effort: Column, size: Column, notes: list[str]) -> list[Column]:
    """Without the rows that lack an effort or a size, or that only these two show to be subtotals."""
    lacking = np.zeros(len(effort.rows), bool)
    for what, column in ("effort", effort), ("size", size):
        values = amounts(column, what)
        for absent, why in (np.isnan(values), "for want of"), (values == 0, "for a zero in"):
            if (absent & ~lacking).any():
                notes.append(f"Left out {why} {column.name}: {rows_named(column.rows[absent & ~lacking].tolist())}.")
            lacking |= absent
    if lacking.all():
        raise InputError(f"no project has both {effort.name!r} and {size.name!r} above zero")
    return skip(without(columns, lacking), group_totals(effort, size)[~lacking], "subtotals of their groups", notes)


def time_order(columns: dict[str, Column], roles: dict[str, str], chosen: str | None, notes: list[str]) -> Any:
    """Each project's date, or None: of its start, or else any other that is not just planned."""
    unfit = vocabulary.NOT_WHEN_DONE, vocabulary.ESTIMATE
    dated = [name for name in columns if roles[name] == "date" and not any(names.says(each, name) for each in unfit)]
    dated = sorted(dated, key=lambda name: not names.says(vocabulary.START, name))
    for name in [names.match(chosen, list(columns))] if chosen else dated:
        if columns[name].dates is None:
            complaint = f"{name} gives no time order: write every date in it as 2024-12-31"
            if chosen:
                raise InputError(complaint)
            notes.append(f"{complaint}.")
        elif chosen or columns[name].filled.mean() > 0.5:
            return pd.Series(columns[name].dates, name=name)
    return None
