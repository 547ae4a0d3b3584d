"""Sizes that are not one number: letters as on T-shirts, and three points such as 30:40:70.

Each letter counts as twice the one before. That only gives a model their order and a first guess: it learns what each
takes.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metaopt.core.arrays import Floats
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import Column

LETTERS = {"XXS": 0.5, "XS": 1.0, "S": 2.0, "M": 4.0, "L": 8.0, "XL": 16.0, "XXL": 32.0, "XXXL": 64.0}

_IN_WORDS = {"extra": "x", "small": "s", "medium": "m", "large": "l", "2x": "xx", "3x": "xxx"}

_TRIPLE = re.compile(r"[\d., ]+:[\d., ]+:[\d., ]+")


def has_letters(column: Column) -> bool:
    """Whether most of the filled cells are sizes in letters."""
    return bool(2 * column.where(lambda cell: _number(cell) > 0).sum() > column.filled.sum())


def from_letters(column: Column) -> Column:
    """The column with the letters' numbers. Any other cell is refused."""
    numbers = np.array([_number(cell) for cell in column.distinct])
    column.refuse(column.filled & np.isnan(numbers)[column.codes], f"is none of the sizes {', '.join(LETTERS)}")
    return replace(column, parsed={"point": numbers, "comma": numbers}, declared="letters")


def in_letters(size: float) -> str:
    """The letters that are nearest to a size."""
    return min(LETTERS, key=lambda letters: abs(np.log(LETTERS[letters] / size)))


def _number(cell: cells.Cell) -> float:
    """The size that `XL`, `x-large` or `Extra Large` stands for, and NaN for any other cell."""
    text = names.key(cells.to_text(cell))
    for word, short in _IN_WORDS.items():
        text = text.replace(word, short)
    return LETTERS.get(text.upper(), np.nan)


def three_points(columns: list[Column]) -> list[Column]:
    """The columns, with each three such as `Min KLOC`, `KLOC` and `Max KLOC` as one that has a `spread`.

    So is a column with cells such as `30:40:70`.
    """
    columns = [_from_cells(column) for column in columns]
    numeric = [column for column in columns if column.is_numeric]
    for least in [column for column in numeric if names.says(names.LEAST, column.name)]:
        stem = _stem(least)
        alike = [each for each in numeric if each is not least and _stem(each) == stem]
        most = [each for each in alike if names.says(names.MOST, each.name)]
        middle = [each for each in alike if each not in most] or [each for each in numeric if _is_size(each, stem)]
        if len(most) == len(middle) == 1:
            name = middle[0].name
            if names.says(names.LIKELIEST, name):
                name = stem or "size"
            whole = _with_spread(least, replace(middle[0], name=name), most[0])
            columns = [whole if each is middle[0] else each for each in columns if each not in (least, *most)]
    return columns


def spread_of_sum(parts: Sequence[Column], amounts: Floats) -> Floats | None:
    """The `spread` of a sum: the parts' least values add up, and so do their most.

    `amounts` has a row for each part, all in one unit.
    """
    if all(part.spread is None for part in parts):
        return None
    amounts = np.nan_to_num(amounts)[:, :, None]
    ends = np.zeros((amounts.shape[1], 2))
    for part, amount in zip(parts, amounts, strict=True):
        ends += amount if part.spread is None else amount * part.spread
    return ends / np.where(amounts.any(axis=0), amounts.sum(axis=0), 1.0)


def _stem(column: Column) -> str:
    """A column's name without the words for least, likeliest and most."""
    rest = names.words(column.name)
    for point in names.LEAST, names.LIKELIEST, names.MOST:
        rest = point.sub("", rest)
    return " ".join(rest.split())


def _is_size(column: Column, stem: str) -> bool:
    """Whether a column is the size beside a bare `Min` and `Max`, and so is the likeliest."""
    return not stem and (names.size_rank(column.name) is not None or names.is_own_estimate(column.name))


def _from_cells(column: Column) -> Column:
    """A column with cells such as `30:40:70` as one that has a `spread`. Any other is returned as it is."""
    if column.is_date or not column.where(lambda cell: _TRIPLE.fullmatch(str(cell))).any():
        return column
    triples = [str(cell).split(":") if _TRIPLE.fullmatch(str(cell)) else [cell] * 3 for cell in column.distinct]
    points = [Column.of(column.name, each[column.codes], column.rows) for each in np.array(triples, object).T]
    return _with_spread(*points) if all(each.is_numeric for each in points) else column


def _with_spread(least: Column, likeliest: Column, most: Column) -> Column:
    """The likeliest column, with the other two as its `spread`. Where an end is blank, the likeliest stands for it."""
    middle = likeliest.numbers()
    least.refuse((least.numbers() > middle) | (least.numbers() < 0), "must lie between 0 and the likeliest value")
    most.refuse(most.numbers() < middle, "is below the likeliest value")
    ratios = np.column_stack([least.numbers(), most.numbers()]) / np.where(middle > 0, middle, np.nan)[:, None]
    return replace(likeliest, spread=np.nan_to_num(ratios, nan=1.0))
