"""Splitting a spec such as `de:pop=1e+3+c++/mine.py:Mine` at the pluses that stand between algorithms."""

import re
from os.path import expanduser, isfile

from metaopt.core.entry_points import ALGORITHMS, registered
from metaopt.core.spec import QUOTED, names_a_file

_PLUS_OR_QUOTED_VALUE = re.compile(rf"\+|=\s*{QUOTED}")
_PATH = re.compile(r".+?\.py(?=\s*(?:[:+]|\Z))", re.DOTALL | re.IGNORECASE)
_HAS_SETTINGS = re.compile(r":.*=", re.DOTALL)


def split_turns(spec: str) -> list[str]:
    """The spec of each algorithm. A plus in a value or in a file's path stays where it is."""
    turns = []
    start = 0
    for found in _PLUS_OR_QUOTED_VALUE.finditer(spec):
        before = spec[start : found.start()].lstrip()
        if found[0] == "+" and _separates(before, spec[found.end() :]):
            turns.append(before.strip())
            start = found.end()
    return [*turns, spec[start:].strip()]


def _separates(before: str, after: str) -> bool:
    """Whether a plus ends the algorithm whose spec so far is `before`."""
    if _HAS_SETTINGS.search(before):  # as in `pop=1e+3` or `selection=mu+lambda`
        return _starts_with_name(after) or _starts_with_file(after)
    path = _path_at_start(f"{before}+{after}")
    if not path or names_a_file(before.strip()):
        return True
    if _exists(path):
        return False
    return _starts_with_name(before) or _exists(_path_at_start(after))


def _starts_with_name(text: str) -> bool:
    return re.split("[:+]", text)[0].strip().lower() in registered(ALGORITHMS)


def _starts_with_file(text: str) -> bool:
    path = _path_at_start(text)
    return bool(path) and ("+" not in path or _exists(path))


def _path_at_start(text: str) -> str:
    found = _PATH.match(text.lstrip())
    return found[0] if found else ""


def _exists(path: str) -> bool:
    return isfile(expanduser(path))
