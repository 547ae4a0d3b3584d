"""Which finished rows a model can learn from, and in what order they came."""

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools
from metaopt.errors import InputError
from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.reading.columns import Column, rows_named
from metaopt_problems.effort.tables.reading.totals import group_totals
from metaopt_problems.effort.tables.roles.targets import amounts


def measured(effort: Column, size: Column, notes: list[str]) -> Bools:
    """The rows that have an effort and a size, and that these two do not show to be subtotals."""
    lacking = np.zeros(len(effort.rows), bool)
    for what, column in ("effort", effort), ("size", size):
        values = amounts(column, what)
        for absent, why in (np.isnan(values), "for want of"), (values == 0, "for a zero in"):
            if (absent & ~lacking).any():
                notes.append(f"Left out {why} {column.name}: {rows_named(column.rows[absent & ~lacking].tolist())}.")
            lacking |= absent
    if lacking.all():
        raise InputError(f"no row has both {effort.name!r} and {size.name!r} above zero")
    subtotals = group_totals(effort, size) & ~lacking
    if subtotals.any():
        notes.append(f"Skipped as subtotals of their groups: {rows_named(effort.rows[subtotals].tolist())}.")
    return ~lacking & ~subtotals


def time_order(
    columns: dict[str, Column], roles: dict[str, str], chosen: str | None, notes: list[str]
) -> pd.Series | None:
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
            stray = columns[name].rows[columns[name].filled & columns[name].dates.isna()].tolist()
            if stray:
                notes.append(f"Read as blank, since it is no date: {name} in {rows_named(stray)}.")
            return pd.Series(columns[name].dates, name=name)
    return None
