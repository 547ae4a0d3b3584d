"""Telling rows of totals and averages from projects."""

import re

import numpy as np

from metaopt.core.arrays import Bools
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.columns import Column

_TOTAL = r"(?:grand |sub[ -]?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|somme|suma|итого|合計|合计|σ"
_AVERAGE = r"average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio"
_STATISTIC = rf"{_AVERAGE}|min(?:imum)?|max(?:imum)?|count|n|rows|std|st\.? ?dev|sd"
IS_TOTAL = re.compile(rf"(?:{_TOTAL})\W*", re.IGNORECASE)
IS_STATISTIC = re.compile(rf"(?:{_STATISTIC}|all|overall)\W*", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b(?:{_TOTAL}|{_AVERAGE})\b", re.IGNORECASE)
_FOOT = 4  # the last rows, among which a total under any label is sought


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
    if summary.sum() == 1 and (summary & ~(total | mention | gappy)).any():  # a project may be called Max, or N
        summary &= _is_statistic(values[summary][0], values[~summary])
    for cut in range(max(count - _FOOT, _FOOT), count - 1):
        sums = np.array([_sums(row, values[:cut]) > 1 for row in values[cut:]])
        summary[cut:] |= sums | (sums.any() & np.array([_sums(row * cut, values[:cut]) > 1 for row in values[cut:]]))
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


def _is_statistic(row: np.ndarray, others: np.ndarray) -> bool:
    """Whether a row is, in most columns, one and the same statistic of the others."""
    known = [others.min(axis=0), others.max(axis=0), others.sum(axis=0), (others != 0).sum(axis=0)]
    deviation = others.std(axis=0, ddof=len(others) > 1)
    return bool(
        (np.isclose(row, [*known, deviation], rtol=2e-3) & (np.ptp(others, axis=0) > 0)).mean(axis=1).max() > 0.5
    )


def _sums(row: np.ndarray, others: np.ndarray) -> int:
    """In how many columns a row is the sum of the others, give or take its rounding."""
    sums = others.sum(axis=0)
    several = (others != 0).sum(axis=0) >= min(len(others), 3)
    return int((several & (sums != 0) & (np.abs(row - sums) <= 2e-3 * np.abs(sums))).sum())
