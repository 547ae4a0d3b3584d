"""A variable as one word, for `solve --var` and `sweep --vary`."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from metaopt.core.limits import MAX_DIM
from metaopt.core.spaces.variables import Binary, Choice, Integer, Permutation, Real, Subset, Variable, Weights
from metaopt.errors import InputError

GRAMMAR = "LOW:HIGH, LOW:HIGH:log, 2..9, a list such as rbf,poly, binary:30, permutation:8, subset:80:8 or weights:30"

_SCALE = r"(?::\s*(log|linear))?"
_WHOLE = re.compile(rf"([-+]?\d{{1,18}})\s*\.\.\s*([-+]?\d{{1,18}})\s*{_SCALE}", re.IGNORECASE)
_RANGE = re.compile(rf"([^:,]+):([^:,]+){_SCALE}", re.IGNORECASE)
_SIZED = re.compile(r"(binary|permutation)\s*:\s*(\d{1,18})", re.IGNORECASE)
_GROUP = re.compile(r"(subset|weights)\s*:\s*(\d{1,18})(?:\s*:\s*(\d{1,18}))?", re.IGNORECASE)
_STEPPED = re.compile(r"(.+):\s*step\s*=([^:]+)", re.IGNORECASE)
_ORDERED = re.compile(r"([^:]+):\s*ordered", re.IGNORECASE)
_NAME = re.compile(r"(.+?)\s*(?:\[(\d{1,18})\])?", re.DOTALL)
_CONSTANTS = {"True": True, "true": True, "False": False, "false": False, "None": None}  # "none" is often a name


def read_named(word: str) -> tuple[str, Variable]:
    """From `rate=1e-5:1:log`, or for an array of values `weights[10]=-1:1`."""
    left, _, text = word.partition("=")
    named = _NAME.fullmatch(left.strip())
    if not named or not text.strip():
        raise InputError(f"cannot read {word!r}: write a variable as NAME=VALUES, where VALUES is {GRAMMAR}")
    return named[1], read_variable(text, named[1], None if named[2] is None else int(named[2]))


def read_variable(text: str, name: str, size: int | None = None) -> Variable:
    """The variable that a text in `GRAMMAR` describes. The items of a list are numbers where they can be."""
    try:
        return _read(text.strip(), size)
    except InputError as error:
        raise InputError(f"cannot read {name}={text}: {error}") from None


def _read(text: str, size: int | None) -> Variable:
    if found := _SIZED.fullmatch(text):
        if size is not None:
            raise InputError("it has two sizes")
        return (Binary if found[1].lower() == "binary" else Permutation)(int(found[2]))
    if found := _GROUP.fullmatch(text):
        if size is not None:
            raise InputError("it has two sizes")
        return _group(found[1].lower(), int(found[2]), None if found[3] is None else int(found[3]))
    if found := _STEPPED.fullmatch(text):
        numbers = _read(found[1].strip(), size)
        if not isinstance(numbers, Real | Integer):
            raise InputError("a step goes with a range, as in 0:1:step=0.05 or 16..512:step=16")
        return replace(numbers, step=_as_number(found[2]))
    if found := _ORDERED.fullmatch(text):
        return Choice([as_value(item) for item in list_items(found[1])], size=size, ordered=True)
    if text.lower() == "binary":
        return Binary(size)
    if found := _WHOLE.fullmatch(text):
        return Integer(int(found[1]), int(found[2]), log=_is_log(found[3]), size=size)
    if found := _RANGE.fullmatch(text):
        low = _as_number(found[1])
        high = _as_number(found[2])
        if not isinstance(low, str) and not isinstance(high, str):
            return Real(low, high, log=_is_log(found[3]), size=size)
    if ":" in text:
        raise InputError(f"write {GRAMMAR}")
    return Choice([as_value(item) for item in list_items(text)], size=size)


def _group(word: str, count: int, chosen: int | None) -> Variable:
    if word == "weights":
        return Weights(count, at_most=chosen)
    if chosen is None:
        raise InputError("write subset:80:8 for 8 of 80 items")
    return Subset(count, chosen)


def list_items(text: str) -> list[str]:
    """Each item of a list such as `20,40,80` or `1..5,8`, as text."""
    items: list[str] = []
    for item in filter(None, map(str.strip, text.split(","))):
        span = _WHOLE.fullmatch(item)
        if ".." not in item:
            items.append(item)
        elif not span or span[3] or int(span[1]) > int(span[2]):
            raise InputError("a..b takes whole numbers, the lower first, as in 1..24")
        elif len(items) + int(span[2]) - int(span[1]) >= MAX_DIM:
            raise InputError(f"the list is past the limit of {MAX_DIM:,} values")
        else:
            items += map(str, range(int(span[1]), int(span[2]) + 1))
    return items


def _is_log(word: str | None) -> bool | None:
    return None if word is None else word.lower() == "log"


def as_value(item: str) -> str | float | None:
    """A number, a truth value or None where the item spells one. A code such as 007 stays text."""
    return item if re.match(r"0\d", item) else _CONSTANTS.get(item, _as_number(item))


def _as_number(item: str) -> Any:
    for kind in int, float:
        with suppress(ValueError):
            return kind(item)
    return item
