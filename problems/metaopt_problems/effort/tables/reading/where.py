"""Choosing rows by conditions, such as `Status=Done|Closed` and `Created>=2024-01-01`."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools
from metaopt.errors import InputError, unknown
from metaopt.files.dates import read_dates
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.names import LISTS, TIMEBOX
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import Column

_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)")
_JOINT = re.compile(r"\n|[+,](?=[^+,=<>]+[=<>])")  # before another condition, unlike the signs in C++
_ORDERS: dict[str, Callable[..., Bools]] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    """One condition on the rows, such as `Points>0`."""

    columns: list[Column]  # all of one name: Jira gives each version or label of an issue a column of its own
    sign: str
    value: str

    def met(self) -> Bools:
        """The rows that meet it."""
        if self.sign in _ORDERS:
            return np.any([_in_order(column, self.sign, self.value) for column in self.columns], axis=0)
        equal = self._having(self.value)
        if not equal.any():
            equal = np.any([self._named(each.strip()) for each in re.split("[|,]", self.value)], axis=0)
        return ~equal if self.sign == "!=" else equal

    def _having(self, value: str) -> Bools:
        if cells.clean(value) is None:
            return ~np.any([column.filled for column in self.columns], axis=0)
        return np.any([_equals(column, value) for column in self.columns], axis=0)

    def _named(self, value: str) -> Bools:
        """The rows that have a value. A name that none has is refused, since a typo would go unseen after `!=`."""
        equal = self._having(value)
        first = self.columns[0]
        is_number = first.is_numeric and not np.isnan(cells.to_number(value, "point"))
        if value and not equal.any() and not is_number:
            raise unknown(first.name, value, first.texts().categories[:50])
        return equal


def conditions(text: str | None, columns: list[Column]) -> list[Condition]:
    """The conditions in a text of one to a line, or joined with `+` or a comma."""
    found = []
    for each in filter(None, _JOINT.split(text or "")):
        parts = _CONDITION.fullmatch(each.strip())
        if not parts:
            raise InputError(f"--where takes a condition such as Status=Done or Points>0, not {each!r}")
        name = names.match(parts[1], [column.name for column in columns])
        namesakes = [column for column in columns if name in (column.name, column.title)]
        found.append(Condition(namesakes, parts[2], parts[3].strip("'\"")))
    return found


def chosen_rows(text: str | None, columns: list[Column]) -> Bools:
    """The rows that meet every condition."""
    chosen = np.ones(len(columns[0].rows), bool)
    for condition in conditions(text, columns):
        chosen &= condition.met()
    if not chosen.any():
        raise InputError(f"no row meets --where {listed(str(text).splitlines())}")
    return chosen


def _in_order(column: Column, sign: str, value: str) -> Bools:
    day = _day(column, value)
    if day is not None:
        return _ORDERS[sign](column.dates, day)
    number = cells.to_number(value, "point")
    if column.is_date or np.isnan(number):
        raise InputError(f"cannot tell whether {column.name} {sign} {value}: use numbers, or dates as 2024-12-31")
    return _ORDERS[sign](column.numbers(), number)


def _day(column: Column, value: str) -> pd.Timestamp | None:
    """The value as a day, if the column has dates. A bare year is no day."""
    if not column.is_date or column.dates is None or len(value) <= 4:
        return None
    days = read_dates([value])
    return None if days is None else days[0]


def _equals(column: Column, value: str) -> Bools:
    """The rows whose cell is a value: as a day, as text, as one of a list, or as a number."""
    day = _day(column, value)
    if day is not None:
        return column.dates == day
    wanted = str(cells.clean(value)).casefold()
    is_timebox = names.says(TIMEBOX, column.name)
    is_list = is_timebox or names.says(LISTS, column.name)

    def has_it(cell: cells.Cell) -> bool:
        text = cells.to_text(cell).casefold()
        return text == wanted or (is_list and wanted in re.split(" *[,;] *", text))

    same_text = column.where(has_it)
    if is_timebox and same_text.any():  # version 2.10 is not 2.1
        return same_text
    return same_text | (column.values == cells.to_number(wanted, "point"))
