"""Choosing rows by conditions, such as `Status=Done|Closed` and `Created>=2024-01-01`."""

import operator
import re
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools
from metaopt.errors import InputError, unknown
from metaopt.files.dates import read_dates
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.vocabulary import TIMEBOX

_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)")
_JOINT = re.compile(r"\n|[+,](?=[^+,=<>]+[=<>])")  # before another condition, unlike the signs in C++
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def conditions(text: str, columns: list[Column]) -> list[tuple[Column, str, str]]:
    """The column, the sign and the value of each."""
    by_name, found = {column.name: column for column in columns}, []
    for each in filter(None, _JOINT.split(text)):
        if not (parts := _CONDITION.fullmatch(each.strip())):
            raise InputError(f"--where takes a condition such as Status=Done or Points>0, not {each!r}")
        found.append((by_name[names.match(parts[1], list(by_name))], parts[2], parts[3].strip("'\"")))
    return found


def meets(column: Column, sign: str, value: str) -> Bools:
    if sign not in _ORDERS:
        equal = _equals(column, value)
        if not equal.any():
            equal = np.any([_rows_with(column, each.strip()) for each in re.split("[|,]", value)], axis=0)
        return ~equal if sign == "!=" else equal
    if (day := _day(column, value)) is not None:
        return _ORDERS[sign](column.dates, day)
    if column.is_date or np.isnan(number := cells.to_number(value, "point")):
        raise InputError(f"cannot tell whether {column.name} {sign} {value}: use numbers, or dates as 2024-12-31")
    return _ORDERS[sign](column.numbers(), number)


def _rows_with(column: Column, value: str) -> Bools:
    """A name that no cell has is refused, since a typo would go unseen in a list or after `!=`."""
    equal = _equals(column, value)
    if value and not equal.any() and (not column.is_numeric or np.isnan(cells.to_number(value, "point"))):
        raise unknown(column.name, value, column.texts().categories[:50])
    return equal


def _day(column: Column, value: str) -> Any:
    """The value as a day, if the column has dates. A bare year is no day."""
    days = read_dates([value]) if column.is_date and column.dates is not None and len(value) > 4 else None
    return None if days is None else days[0]


def _equals(column: Column, value: str) -> Bools:
    if (cell := cells.clean(value)) is None:
        return ~column.filled
    if (day := _day(column, value)) is not None:
        return column.dates == day
    same_text = column.where(lambda each: cells.to_text(each).casefold() == str(cell).casefold())
    is_version = names.says(TIMEBOX, column.name)  # 2.10 is not 2.1
    return (
        same_text if is_version and same_text.any() else same_text | (column.values == cells.to_number(cell, "point"))
    )
