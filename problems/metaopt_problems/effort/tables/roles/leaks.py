"""Finding the columns that were computed from the effort, by their numbers alone."""

from collections.abc import Collection, Sequence

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names, vocabulary
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.roles.evidence import Evidence

_EXACT = 0.04  # the share of `Evidence` that a rounded formula may leave
_CLOSE = 0.25  # the same for a formula with a small term that is not in the table, such as a varying hourly rate
_LIKE_A_PART = 0.75  # the same for a column that may be a phase, although its name does not say so
_WHOLE = 1.001  # of the effort, with room for rounding
_LEVELS = 6  # a column with fewer values may be a rating that truly sets the pace
_MANY_LEVELS = 8
_BANDS = 10  # the most categories that are tried as bands of effort
_PARTNERS = 60  # the most columns that are tried in a formula with the effort


def find_leaks(
    columns: Sequence[Column], roles: dict[str, str], effort: Column, size: Column, notes: list[str]
) -> dict[str, str]:
    """Why each input that leaks does so. One that only may is named in the notes."""
    numbers = {}
    for column in columns:
        if column.is_numeric and roles[column.name] not in ("effort", "identifier", "date"):
            numbers[column.name] = column.lenient_numbers()
        elif roles[column.name] == "category" and len(column.distinct) <= min(_BANDS, len(column.rows) / 4):
            numbers[column.name] = _as_bands(column, effort.values)
    suspects = [name for name in numbers if roles[name] in ("number", "category")]
    derived = [name for name in numbers if roles[name] == "derived"]
    if not suspects:
        return {}
    categories = [name for name in suspects if roles[name] == "category"]
    trusted = [name for name in suspects if names.size_rank(name) is not None or name in categories]
    with np.errstate(all="ignore"):
        evidence = Evidence(effort.values, size.name, numbers)
        leaks = _alone_or_with_size(evidence, evidence.effort, suspects, trusted)
        leaks = _at_rates(evidence, categories[:_PARTNERS]) | leaks | _parts(evidence, [*suspects, *derived])
        likeness = evidence.alone(evidence.effort)
        for name in [name for name in [*derived, *leaks] if 0 < likeness[name] <= _CLOSE][:_PARTNERS]:
            others = [other for other in suspects if other != name]  # such as a pace from a normalised effort
            leaks = _alone_or_with_size(evidence, evidence.columns[name], others, others) | leaks
        for amount in evidence.effort, evidence.effort / evidence.columns[size.name]:
            partners = [name for name in numbers if name not in (size.name, *leaks, *derived)]
            leaks = _with_partners(evidence, amount, suspects, partners[:_PARTNERS]) | leaks
        phases, doubtful = _phases(evidence, [name for name in suspects if name not in (*trusted, *leaks)])
    leaks |= dict.fromkeys(phases, "a part of the effort, such as a phase")
    if doubtful:
        notes.append(
            f"Kept, although always below the effort and close to it in trend, as a phase is: {listed(doubtful)}. "
            "Use --drop for what is not known at the start."
        )
    return {name: reason for name, reason in leaks.items() if name in suspects}


def _as_bands(column: Column, effort: Floats) -> Floats:
    """Categories in the order of their mean effort, which is exact if they are bands of it."""
    means = np.bincount(column.codes, effort) / np.bincount(column.codes)
    return np.where(column.filled, means.argsort().argsort()[column.codes], np.nan)


def _alone_or_with_size(
    evidence: Evidence, effort: Floats, suspects: list[str], trusted: Collection[str]
) -> dict[str, str]:
    """A `trusted` column leaks only if it follows a formula exactly."""
    alone, power = evidence.alone(effort), evidence.as_power(effort)
    with_size = evidence.with_partner(effort, evidence.size)
    leaks = {}
    for name in suspects:
        limit = _CLOSE if evidence.levels[name] >= _MANY_LEVELS and name not in trusted else _EXACT
        if alone[name] <= limit:
            leaks[name] = "follows the effort so closely that it must come from it"
        elif _is_varied(evidence, name) and (with_size[name] <= limit or power[name] <= _EXACT):
            leaks[name] = f"computed from the effort and {evidence.size}, by its numbers"
    return leaks


def _is_varied(evidence: Evidence, name: str) -> bool:
    return evidence.levels[name] >= min(_LEVELS, len(evidence.effort))


def _with_partners(evidence: Evidence, effort: Floats, suspects: list[str], partners: list[str]) -> dict[str, str]:
    """If a = effort / b, then b = effort / a. A quotient has fractions and many values, so the finer is the leak."""
    fineness = {name: ((values % 1 > 0).any(), evidence.levels[name]) for name, values in evidence.columns.items()}
    shares = {partner: evidence.with_partner(effort, partner) for partner in partners}
    leaks: dict[str, str] = {}
    for name in suspects:
        for partner in partners if _is_varied(evidence, name) else ():
            if shares[partner][name] <= _EXACT:
                mutual = name in shares and shares[name][partner] <= _EXACT
                if not mutual or fineness[name] >= fineness[partner]:
                    leaks.setdefault(name, f"computed from the effort and {partner}, by its numbers")
    return leaks


def _at_rates(evidence: Evidence, categories: list[str]) -> dict[str, str]:
    return {
        name: f"computed from the effort and {category}, by its numbers"
        for category in categories
        for name, share in evidence.at_rate_of(category).items()
        if share <= _EXACT
    }


def _shares(evidence: Evidence, candidates: list[str]) -> dict[str, Floats]:
    """Each column as a share of the effort, if it is never more."""
    shares = {name: np.nan_to_num(evidence.columns[name]) / evidence.effort for name in candidates}
    return {name: share for name, share in shares.items() if share.min() >= 0 and share.max() <= _WHOLE}


def _phases(evidence: Evidence, candidates: list[str]) -> tuple[list[str], list[str]]:
    """The phases among columns that do not add up to the effort, and the columns in doubt.

    By its numbers, one phase is like an estimate in another unit. It takes a phase's name too, or other such columns
    with which it makes up most of the effort and never more.
    """
    likeness = evidence.as_part()
    shares = _shares(evidence, [name for name in candidates if likeness[name] < 1 and _is_varied(evidence, name)])
    together = np.sum(list(shares.values()), axis=0)
    if len(shares) > 1 and np.median(together) > 0.5 and together.max() <= _WHOLE:
        return list(shares), []
    named = [name for name in shares if names.is_phase(name)]
    if named:  # with no phase beside it, this is a count
        named += [name for name in shares if vocabulary.REQUIREMENTS.fullmatch(names.words(name))]
    return named, [name for name in shares if name not in named and likeness[name] < _LIKE_A_PART]


def _parts(evidence: Evidence, candidates: list[str]) -> dict[str, str]:
    """Columns that add up to the effort, as its phases do."""
    shares = _shares(evidence, candidates)
    largest = sorted((name for name in shares if shares[name].mean() < 0.98), key=lambda name: -shares[name].mean())
    tried = largest[: min(len(evidence.effort) // 2, _PARTNERS)]
    if len(tried) < 2:
        return {}
    matrix = np.column_stack([shares[name] for name in tried])
    parts = np.abs(np.linalg.lstsq(matrix, np.ones(len(matrix)), rcond=None)[0] - 1) < 0.2
    if np.quantile(np.abs(matrix[:, parts].sum(axis=1) - 1), 0.9) > 0.03:
        return {}
    return {name: "one of the parts that add up to the effort" for name, part in zip(tried, parts, strict=True) if part}
