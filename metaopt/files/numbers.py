"""Numbers as people write them. Thousands may be grouped by spaces, apostrophes or the mark that is not decimal."""

import re

_FORM = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
_TO_PYTHON = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}

NUMBER = {
    "point": re.compile(_FORM.format(mark=".", group=","), re.ASCII),
    "comma": re.compile(_FORM.format(mark=",", group="."), re.ASCII),
}


def plain_number(text: str, mark: str) -> str | None:
    """The number as Python writes it, or None if the text is no number under the decimal "point" or "comma"."""
    return text.translate(_TO_PYTHON[mark]) if NUMBER[mark].fullmatch(text) else None
