"""CSV files that keep every digit of a number, and in which a spreadsheet runs no text as a formula."""

import csv
import re
from pathlib import Path
from typing import Any

from metaopt.files.record import updating

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(path: Path, columns: Any) -> None:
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
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _cells(values: Any) -> list[Any]:
    if hasattr(values, "notna"):  # pandas has missing values of its own
        values = values.astype(object).where(values.notna(), None)
    plain = values.tolist() if hasattr(values, "tolist") else values
    known = (value if value == value else None for value in plain)  # NaN is unequal to itself
    return [as_text(value) if isinstance(value, str) else value for value in known]
