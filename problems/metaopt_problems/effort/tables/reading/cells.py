"""What one cell holds: nothing, a number or text."""

import math
import re
import unicodedata
from numbers import Real

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.files.csv_file import NUMBER, plain_number

_MISSING = {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "nat"}
_MISSING |= {"tbd", "tbc", "unknown", r"\n"}  # the last is how databases export a null
_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\ufeff]")
_USUAL = re.compile(r"\d{1,20}(?:([.,])(?:\d{4,}|\d\d?))?", re.ASCII)
_RAISED = re.compile("[²³¹⁰-⁹]")  # a footnote mark, not a digit
_LARGEST = 1e100  # so that sums and squares stay finite
_COMMENT = re.compile(r"#|%|//|```")
_TICKET = re.compile(r"[A-Z][A-Z\d_]*-\d+")

Cell = str | float | None


def clean(cell: object) -> Cell:
    """What a cell holds.

    Text without stray spaces, a float if the source stored a number, or None if the cell is missing.
    """
    # Asking for the usual types first is quicker than asking for `Real`.
    if type(cell) is float or (not isinstance(cell, str | bool) and isinstance(cell, Real)):
        number = float(cell)
        return None if math.isnan(number) else number
    text = "" if cell is None else str(cell)
    if not (text.isascii() and text.isprintable()):
        text = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())
        digits = unicodedata.normalize("NFKC", text).replace("−", "-")
        if is_number(digits) and not _RAISED.search(text):
            text = digits
    text = text.strip()
    return None if text.lower() in _MISSING else text


def as_level(cell: object) -> str | None:
    """The text of a declared category, in which only a blank or `?` is missing."""
    return cell.strip() if isinstance(cell, str) and cell.strip() not in ("", "?") else None


def gist(text: str) -> str:
    """A category in lower case and without a closing full stop, by which its spellings compare equal."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def to_number(cell: Cell, decimal: str) -> float:
    """The number under one decimal mark, or NaN."""
    if isinstance(cell, str):
        cell = float(plain_number(cell, decimal) or "nan")
    return cell if cell is not None and abs(cell) < _LARGEST else math.nan


def read_all(raw: list[object]) -> tuple[list[Cell], dict[str, Floats]]:
    """The clean cells, and their numbers under each decimal mark."""
    distinct: list[Cell] = []
    point = []
    comma = []
    for given in raw:
        if type(given) is str and (usual := _USUAL.fullmatch(given)):  # a short cut for most cells of a long table
            distinct.append(given)
            number = float(given.replace(",", "."))
            mark = usual[1]
            point.append(math.nan if mark == "," else number)
            comma.append(math.nan if mark == "." else number)
        else:
            cell = clean(given)
            distinct.append(cell)
            point.append(to_number(cell, "point"))
            comma.append(to_number(cell, "comma"))
    return distinct, {"point": np.array(point), "comma": np.array(comma)}


def is_number(cell: Cell) -> bool:
    if isinstance(cell, str):
        return any(form.fullmatch(cell) for form in NUMBER.values())
    return isinstance(cell, float)


def to_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell or ""


def is_ticket(cell: Cell) -> bool:
    """Whether it is a tracker's key, such as `WEB-12`."""
    return isinstance(cell, str) and bool(_TICKET.fullmatch(cell))


def is_comment(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_COMMENT.match(cell))
