"""Numbers as people write them. Thousands may be grouped by spaces, apostrophes or the mark that is not decimal."""

import re

_FORM = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
_TO_PYTHON = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}
_TO_ASCII = str.maketrans("\u2212\u00a0\u202f", "-  ")  # a minus sign, and spaces that do not break

NUMBER = {
    "point": re.compile(_FORM.format(mark=".", group=","), re.ASCII),
    "comma": re.compile(_FORM.format(mark=",", group="."), re.ASCII),
}


def plain_number(text: str, mark: str) -> str | None:
    """The number as Python writes it, or None if the text is no number under the decimal "point" or "comma"."""
    return text.translate(_TO_PYTHON[mark]) if NUMBER[mark].fullmatch(text) else None


def read_number(text: str, mark: str) -> float:
    """Read one cell of a file whose decimal `mark` is "point" or "comma". An empty cell is NaN.

    A cell may use the other mark, unless that could as well group thousands. Then, and for text, it raises ValueError.
    """
    if mark == "point" or "." not in text:
        try:
            return float(text or "nan")
        except ValueError:
            pass
    plain = text.strip().lstrip("'").translate(_TO_ASCII)
    readings = {each: float(found) for each in NUMBER if (found := plain_number(plain, each))}
    if not plain:
        return float("nan")
    if not readings:
        raise ValueError(f"{text!r:.40} is not a number")
    if len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if ("," in plain) != (mark == "comma"):
        raise ValueError(f"the mark in {plain} may stand for decimals or thousands: write it with a decimal {mark}")
    return readings[mark]
