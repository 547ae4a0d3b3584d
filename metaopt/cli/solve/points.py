"""Points as a command line and result.json write them: a value for each coordinate, in order or by name."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.forms import Nested
from metaopt.core.spaces.grammar import as_value
from metaopt.core.spaces.space import Space
from metaopt.errors import InputError, unknown

_NAME = re.compile(r"(?:^|,)\s*([^,=]+?)\s*=")


def read_x0(text: str) -> list[float] | str:
    """As run.json holds it: numbers if that is all there is, and otherwise the text."""
    with suppress(ValueError):
        return [float(word) for word in _words(text.replace(" ", ","))]
    return text


def format_x0(point: Sequence[float] | str) -> str:
    return point if isinstance(point, str) else ",".join(map(repr, point))


def as_row(space: Space, point: Sequence[Any] | Mapping[str, Any] | str, what: str, clip: bool = False) -> Floats:
    """From values in order, or by name as in `rate=0.1,kernel=rbf,order=2,0,1`. `clip` moves them into the bounds."""
    if isinstance(point, str):
        before, *named = _NAME.split(point)
        pairs = zip(named[::2], map(_words, named[1::2]), strict=True)
        point = dict(pairs) if named and not before else _words(point)
    if isinstance(point, Mapping):
        point = _in_order(space, point, what)
    if len(point) != space.dim and all(isinstance(value, float) for value in point):
        raise InputError(f"{what} must have {space.dim} coordinates, not {len(point)}")
    try:
        row = [_number(space, j, value) for j, value in enumerate(point)]
    except (ValueError, TypeError) as error:
        rule = "a number or an option for each coordinate, as 1,-2.5,rbf or rate=0.1,kernel=rbf"
        raise InputError(f"{what} takes {rule}: {error}") from None
    return space.checked(np.clip([row], space.lower, space.upper) if clip else np.array([row]), what)[0]


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.strip("[]() ").split(",") if word.strip()]


def _in_order(space: Space, values: Mapping[str, Any], what: str) -> list[Any]:
    counts = dict.fromkeys(space.names, 1)
    if values.keys() != counts.keys() and space.given_names and space.form.variables:
        counts = {name: variable.count for name, variable in space.form.variables.items()}
    for name in values.keys() - counts.keys():
        raise unknown(f"variable in {what},", name, counts)
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    for name, variable, cells in space.form.slots if isinstance(space.form, Nested) else ():
        if cells.start in space.conditions[:, 0]:  # it may be inactive
            lists.setdefault(name, [None] * variable.count)
    for name, count in counts.items():
        if len(lists.get(name, ())) != count:
            raise InputError(f"{what} needs {'a value' if count == 1 else f'{count} values'} for {name}")
    return [value for name in counts for value in lists[name]]


def _number(space: Space, j: int, value: Any) -> float:
    if value is None and j in space.conditions[:, 0]:
        is_option = j in space.choices and "None" in space.choices[j].labels
        return space.choices[j].labels.index("None") if is_option else np.nan
    if j not in space.choices:
        return float({"true": 1, "false": 0}.get(str(value).lower(), value))
    choice = space.choices[j]
    if str(value) in choice.labels:
        return choice.labels.index(str(value))
    with suppress(ValueError, TypeError):
        return float(replace(choice, size=None).encode(as_value(str(value)))[0])
    raise ValueError(f"{space.names[j]} is one of {', '.join(choice.labels):.200}, not {value!r}")
