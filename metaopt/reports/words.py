"""Numbers and lists as a report writes them."""

import math
from collections.abc import Iterable, Sequence

_LISTED = 6


def number(value: float, digits: int = 4) -> str:
    """A figure for a table. Infinity stands for a failed run."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "failed"
    if 10**digits <= abs(value) < 1e7:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0.0:#.{digits}g}".partition("e")
    return "0" if value == 0 else mantissa.rstrip(".") + (f"e{int(exponent)}" if exponent else "")


def digits_to_tell(values: Iterable[float]) -> int:
    """The fewest digits, from four, at which unequal values look unequal."""
    distinct = set(values)
    return next((n for n in range(4, 10) if len({number(value, n) for value in distinct}) == len(distinct)), 10)


def p_value(p: float) -> str:
    return "< 0.0001" if p < 1e-4 else "1" if p == 1 else number(p, 3 if 0.045 < p < 0.055 else 2)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(names: Sequence[str]) -> str:
    """`a, b and c`, with the tail of a long list counted."""
    if len(names) > _LISTED:
        return f"{', '.join(names[: _LISTED - 2])} and {len(names) - _LISTED + 2:,} others"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
