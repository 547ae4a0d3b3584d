"""Finding the columns that were computed from the effort, by their numbers alone.

Rounding, scaling, logarithms and banding all keep the order of projects. So a column is compared with the effort,
and with the effort over, times and less each other column, by counting the pairs of projects that the two put in
opposite orders. It is a leak if there are far fewer such pairs than it has with the size.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from metaopt.core.arrays import Floats

_ROWS = 400  # sampled from a longer table
_PAIRS = 5000
_PARTNERS = 100
_EXACT = 0.04  # the share of the size's opposite pairs that a formula may leave
_CLOSE = 0.2  # the same for a formula with a small term that is not in the table, such as a varying hourly rate
_LEVELS = 6  # fewer values than this may be a rating that truly sets the pace
_MANY_LEVELS = 11


class _Evidence:
    def __init__(self, effort: Floats, size: str, columns: dict[str, Floats]) -> None:
        random = np.random.default_rng(0)
        rows = random.permutation(len(effort))[:_ROWS]
        first, second = np.triu_indices(len(rows), 1)
        pairs = random.choice(len(first), min(len(first), _PAIRS), replace=False)
        self.first, self.second = first[pairs], second[pairs]
        self.effort, self.size = effort[rows], size
        self.columns = {name: values[rows] for name, values in columns.items()}
        self.places = {name: k for k, name in enumerate(columns)}
        self.levels = {name: len(np.unique(values[~np.isnan(values)])) for name, values in self.columns.items()}

    def _signs(self, values: Floats) -> Floats:
        """Which of each pair is greater, and 0 if they tie or one is missing."""
        first, second = values[self.first], values[self.second]
        return (first > second).astype(np.float32) - (first < second)

    @cached_property
    def _orders(self) -> tuple[Floats, Floats]:
        signs = np.array([self._signs(values) for values in self.columns.values()])
        return signs, np.abs(signs)

    def _opposed(self, values: Floats) -> tuple[Floats, Floats]:
        """For each column, the pairs that go against its trend with the values, and the pairs compared."""
        signs = self._signs(values)
        compared = self._orders[1] @ np.abs(signs)
        return (compared - np.abs(self._orders[0] @ signs)) / 2, compared

    def surprise(self, formula: Floats, partner: str | None) -> dict[str, float]:
        """Each column's opposite pairs with a formula, as a share of those with the size or the formula's partner."""
        opposed, compared = self._opposed(formula)
        usual = [np.divide(*self._opposed(self.columns[name])) for name in {self.size, partner or self.size}]
        expected = np.fmin.reduce(usual) * compared
        shares = np.where(expected > 0, (opposed + 1) / expected, np.inf)
        return dict(zip(self.columns, shares.tolist(), strict=True))

    def formulas(self, effort: Floats, partner: str) -> Iterator[Floats]:
        other = self.columns[partner]
        other_or_nan = np.where(other > 0, other, np.nan)
        yield from (effort / other_or_nan, effort * other_or_nan, effort - other)

    def with_partner(self, effort: Floats, partner: str) -> dict[str, float]:
        each = [self.surprise(formula, partner) for formula in self.formulas(effort, partner)]
        return {name: min(shares[name] for shares in each) for name in self.columns if name != partner}

    def is_multiple(self, name: str, formula: Floats) -> bool:
        """Whether a column is a fixed multiple of a formula, which even a few projects can show."""
        values = self.columns[name]
        ratios = (values / formula)[values > 0]
        alike = np.abs(ratios / np.median(ratios) - 1) < 0.005 if len(ratios) else np.array([], bool)
        varied = len(np.unique(values[values > 0][alike]))
        return varied >= 3 and (alike.all() or (alike.mean() > 0.5 and varied >= _LEVELS))

    def fineness(self, name: str) -> tuple[bool, int]:
        """A quotient has fractions and many values, where what was counted or chosen has fewer."""
        return bool((self.columns[name] % 1 > 0).any()), self.levels[name]


def find_leaks(
    effort: Floats,
    size: str,
    columns: dict[str, Floats],
    suspects: Collection[str],
    derived: Collection[str],
    sizes: Collection[str],
) -> dict[str, str]:
    """Why each of the suspects that leaks does so. `derived` are known to, and `sizes` are named as sizes."""
    if not suspects:
        return {}
    with np.errstate(all="ignore"):
        evidence = _Evidence(effort, size, columns)
        leaks = _parts(evidence, [*suspects, *derived])
        leaks |= _alone_or_with_size(evidence, evidence.effort, suspects, sizes)
        for name in [*derived, *leaks][:_PARTNERS]:  # such as productivity from a normalised effort
            if evidence.surprise(evidence.effort, None)[name] <= 2 * _CLOSE:
                plain = [other for other in suspects if other not in sizes and other != name]
                leaks = _alone_or_with_size(evidence, evidence.columns[name], plain, plain) | leaks
        partners = [name for name in columns if name != size and name not in leaks and name not in derived]
        leaks = _with_partners(evidence, [name for name in suspects if name not in leaks], partners) | leaks
    return {name: reason for name, reason in leaks.items() if name in suspects}


def _alone_or_with_size(
    evidence: _Evidence, effort: Floats, suspects: Collection[str], trusted: Collection[str]
) -> dict[str, str]:
    size = evidence.columns[evidence.size]
    alone, with_size = evidence.surprise(effort, None), evidence.with_partner(effort, evidence.size)
    leaks = {}
    for name in suspects:
        levels = evidence.levels[name]
        limit = _CLOSE if levels >= _MANY_LEVELS and name not in trusted else _EXACT
        if evidence.is_multiple(name, size):
            continue
        if alone[name] <= limit or evidence.is_multiple(name, effort):
            leaks[name] = "follows the effort so closely that it must come from it"
        elif (
            (levels >= _LEVELS and with_size[name] <= limit)
            or evidence.is_multiple(name, effort / size)
            or evidence.is_multiple(name, size / effort)
        ):
            leaks[name] = f"computed from the effort and {evidence.size}, by its numbers"
    return leaks


def _with_partners(evidence: _Evidence, suspects: list[str], partners: list[str]) -> dict[str, str]:
    """If a = effort / b, then b = effort / a: the finer of the two is the one that was computed."""
    shares = {partner: evidence.with_partner(evidence.effort, partner) for partner in partners[:_PARTNERS]}
    leaks: dict[str, str] = {}
    for name in suspects:
        for partner in shares:
            if evidence.levels[name] >= _LEVELS and shares[partner].get(name, np.inf) <= _EXACT:
                mutual = name in shares and shares[name][partner] <= _EXACT
                if not mutual or evidence.fineness(name) >= evidence.fineness(partner):
                    leaks.setdefault(name, f"computed from the effort and {partner}, by its numbers")
    return leaks


def _parts(evidence: _Evidence, names: list[str]) -> dict[str, str]:
    """Columns that add up to the effort, as its phases do."""
    shares = {name: np.nan_to_num(evidence.columns[name]) / evidence.effort for name in names[:_PARTNERS]}
    shares = {name: share for name, share in shares.items() if 0 <= share.min() <= share.max() <= 1.001}
    shares = {name: share for name, share in shares.items() if share.mean() < 0.98}
    if not 2 <= len(shares) <= len(evidence.effort) - 3:
        return {}
    matrix = np.column_stack(list(shares.values()))
    parts = np.abs(np.linalg.lstsq(matrix, np.ones(len(matrix)))[0] - 1) < 0.2
    if np.quantile(np.abs(matrix[:, parts].sum(axis=1) - 1), 0.9) > 0.03:
        return {}
    return {
        name: "one of the parts that add up to the effort" for name, part in zip(shares, parts, strict=True) if part
    }
