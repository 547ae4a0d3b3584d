"""Numbers and lists as pages and the terminal write them."""

import math
import re
from collections.abc import Iterable

_MAGNITUDES = {"large": 0.71, "medium": 0.64, "small": 0.56}  # Vargha and Delaney's least effect for each word
_LONG_DECIMAL = re.compile(r"(?<==)-?\d*\.\d{6,}(e-?\d+)?")


def significant(value: float, digits: int, *, whole_below: float, grouped: bool = True, zeros: bool = True) -> str:
    """A number with that many significant digits, or with all its whole digits if it has more.

    Args:
        whole_below: The size from which an exponent takes the place of the whole digits.
        grouped: Whether commas part the thousands.
        zeros: Whether zeros at the end are kept, as in 1.500.
    """
    if 10 ** (digits - 1) <= abs(value) < whole_below:
        return f"{value:,.0f}" if grouped else f"{value:.0f}"
    if not zeros:
        return f"{value:.{digits}g}"
    if value == 0:
        return "0"
    return f"{value:#.{digits}g}".replace(".e", "e").rstrip(".")


def number(value: float, digits: int = 4) -> str:
    """A figure for a report's table. Infinity stands for a failed run."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "failed"
    mantissa, _, exponent = significant(value, digits, whole_below=1e7, grouped=False).partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def digits_to_distinguish(values: Iterable[float], least: int = 4) -> int:
    """The fewest digits at which unequal values look unequal."""
    distinct = set(values)
    for digits in range(least, 10):
        if len({number(value, digits) for value in distinct}) == len(distinct):
            return digits
    return 10


def p_value(p: float) -> str:
    """A p-value for a table."""
    if p < 1e-4:
        return "< 0.0001"
    digits = 3 if 0.045 < p < 0.055 else 2  # so that the side of 0.05 shows
    return "1" if p == 1 else number(p, digits)


def p_is(p: float) -> str:
    """A p-value for a sentence, as in `p = 0.012`."""
    return f"p {p_value(p)}" if p < 1e-4 else f"p = {p_value(p)}"


def effect_size(effect: float) -> str:
    """An A12 with the word for its size, as in `0.73 large`."""
    size = round(max(effect, 1 - effect), 2)
    word = next((word for word, least in _MAGNITUDES.items() if size >= least), "negligible")
    return f"{effect:.2f} {word}"


def shortened(name: str) -> str:
    """A spec with its sampled values rounded."""
    return _LONG_DECIMAL.sub(lambda found: f"{float(found[0]):.4g}", name)


def one_line(text: str) -> str:
    """Text with a space for each line break or control character."""
    if text.isprintable():
        return text
    return "".join(sign if sign.isprintable() else " " for sign in text)


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in `1 run` or `2,000 runs`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[object], joint: str = "and", most: int = 6) -> str:
    """The items as words, as in `a, b and c`. Of more than `most`, the last ones are only counted."""
    names = [str(item) for item in items]
    if len(names) > most:
        return f"{', '.join(names[: most - 2])} {joint} {len(names) - most + 2:,} others"
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else "".join(names)


def capital(text: str) -> str:
    """The text with its first letter in upper case, and the others as they are."""
    return text[:1].upper() + text[1:]
