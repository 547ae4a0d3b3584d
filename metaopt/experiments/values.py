"""Lists of values as people type them: `20,40,80`, `1..24` or `1..5,8`."""

import re

from metaopt.core.errors import InputError
from metaopt.experiments.plan import check_size

_SPAN = re.compile(r"([-+]?\d{1,18})\s*\.\.\s*([-+]?\d{1,18})")


def listed_values(text: str, name: str) -> list[str]:
    """Each value of a list, as text. `a..b` stands for the whole numbers from a to b."""
    values: list[str] = []
    for item in split_list(text, name):
        span = _SPAN.fullmatch(item)
        if span and int(span[1]) <= int(span[2]):
            check_size(len(values) + int(span[2]) - int(span[1]) + 1)
            values += map(str, range(int(span[1]), int(span[2]) + 1))
        elif ".." in item:
            raise InputError(f"cannot read {name}={item}: a..b takes whole numbers, the lower first, as in 1..24")
        else:
            values.append(item)
    return values


def split_list(text: str, name: str) -> list[str]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise InputError(f"{name} has no values; write them like {name}=20,40,80")
    return items
