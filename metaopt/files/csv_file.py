"""Reads numbers as people write them, and writes CSV in which a spreadsheet runs no text as a formula.

Thousands may be grouped by spaces, apostrophes or the mark that is not decimal. A number is written with every digit.
"""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metaopt.files.folder import updating

_FORM = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
_TO_PYTHON = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}
_TO_ASCII = str.maketrans("\u2212\u00a0\u202f", "-  ")  # a minus sign, and spaces that do not break

NUMBER = {
    "point": re.compile(_FORM.format(mark=".", group=","), re.ASCII),
    "comma": re.compile(_FORM.format(mark=",", group="."), re.ASCII),
}

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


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


def write_csv(path: Path, columns: Mapping[str, Any]) -> None:
    """Write a DataFrame, or a mapping of names to equally long columns, as `storage.write_bytes` writes a file.

    Missing values are left empty.
    """
    named = list(columns.items())
    with (
        updating(path.parent) as scratch,
        (scratch / path.name).open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(as_text(str(name)) for name, _ in named)
        writer.writerows(zip(*(_cells(values) for _, values in named), strict=True))


def as_text(text: str) -> str:
    """Text as a spreadsheet must get it: with an apostrophe in front if it would be taken for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _cells(values: Any) -> list[object]:
    if hasattr(values, "notna"):  # pandas has missing values of its own
        values = values.astype(object).where(values.notna(), None)
    plain = values.tolist() if hasattr(values, "tolist") else values
    known = (value if value == value else None for value in plain)  # NaN is unequal to itself
    return [as_text(value) if isinstance(value, str) else value for value in known]
