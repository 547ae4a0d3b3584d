"""Telling rows of totals and averages from projects."""

import re

import numpy as np

from metaopt.core.arrays import Bools
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.columns import Column

_TOTAL = r"(?:grand |sub[ -]?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|somme|suma|итого|合計|合计|σ"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|n|rows|std|st\.? ?dev|sd|mittelwert"
IS_TOTAL = re.compile(rf"(?:{_TOTAL})\W*", re.IGNORECASE)
IS_STATISTIC = re.compile(rf"(?:{_STATISTIC}|all|overall)\W*", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b(?:{_TOTAL}|average|mean)\b", re.IGNORECASE)


def summaries(columns: list[Column]) -> Bools:
    """The rows of totals and averages, known by their label or by their sums."""
    filled = np.array([column.filled for column in columns])
    count = filled.shape[1]
    gappy = filled.sum(axis=0) < np.median(filled.sum(axis=0))
    total, statistic, mention = (np.zeros(count, bool) for _ in range(3))
    for k, column in enumerate(columns):
        if column.numeric.all():
            continue
        leads = ~np.any([other.filled & ~other.numeric for other in columns[:k]], axis=0) if k else True
        leads &= ~column.numeric
        words = column.where(lambda cell: IS_STATISTIC.fullmatch(str(cell)))
        is_label = column.is_numeric or len(column.distinct) > count / 2
        unique = np.bincount(column.codes)[column.codes] == 1
        apart = is_label | (unique & (gappy | _ends(count)))  # among categories, Total may be a client
        total |= leads & column.where(lambda cell: IS_TOTAL.fullmatch(str(cell))) & apart
        statistic |= leads & words & unique & ((is_label and (k == 0 or names.is_identifier(column.name))) | gappy)
        mention |= leads & column.where(lambda cell: _MENTIONS_TOTAL.search(str(cell)))

    labelled = total | statistic
    summary = total | np.logical_and.accumulate(labelled[::-1])[::-1] | np.logical_and.accumulate(labelled)
    numeric = [column.values for column in columns if column.is_numeric]
    if not numeric or summary.all():
        return summary
    values = np.nan_to_num(np.array(numeric).T)
    start = 0
    for row in np.flatnonzero(mention | summary).tolist():  # subtotals, such as "2023 total"
        summary[row] |= _sums(values[row], values[start:row]) >= 2 - gappy[row] and row - start >= 1 + (not gappy[row])
        start = row + 1 if summary[row] else max(start, row - 1000)
    for row in np.flatnonzero(~summary)[[-1, 0]]:
        others = np.delete(values, [row, *np.flatnonzero(summary)], axis=0)
        matches = max(_sums(values[row], others), _sums(values[row] * len(others), others) - 1 if gappy[row] else 0)
        signs = matches + int(gappy[row]) + int(mention[row])
        summary[row] |= signs >= 2 + (len(others) < 4) and matches > 0 and len(others) > 1
    return summary


def _ends(count: int) -> Bools:
    return np.isin(np.arange(count), (0, count - 1))


def _sums(row: np.ndarray, others: np.ndarray) -> int:
    """In how many columns a row is the sum of the others, give or take its rounding."""
    sums = others.sum(axis=0)
    several = (others != 0).sum(axis=0) >= min(len(others), 3)
    return int((several & (sums != 0) & (np.abs(row - sums) <= 2e-3 * np.abs(sums))).sum())
