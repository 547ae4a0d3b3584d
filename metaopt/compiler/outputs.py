"""What the source of an adapter calls to read a function's outputs, by the rules that hold for a plain function.

Outputs that carry their names are read by name, and in a batch a tuple is columns. Each reader is written for the type
of what was returned, so outputs that come in order cost nothing. A type that is refused here is left to Python.
"""

from ast import literal_eval
from typing import Any

from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from metaopt.compiler.generic import written

__all__ = ["has_rows", "in_order", "only_row", "row_of"]


def in_order(returned: Any, declared: str) -> Any:
    """The values, or the pair `(values, g)`, by position.

    `declared` is the text of a tuple, which numba keeps as a constant: the values' names, whether there is a pair, and
    whether it is that of a batch.
    """
    raise TypeError("in_order is called from compiled code")


def has_rows(batch: Any, count: int) -> bool:
    """Whether a batch's outputs are those of `count` points."""
    raise TypeError("has_rows is called from compiled code")


def row_of(batch: Any, index: int) -> Any:
    """The outputs of one point in a batch."""
    raise TypeError("row_of is called from compiled code")


def only_row(batch: Any) -> Any:
    """The outputs of a batch of one point: a number from each column, and anything else as it is."""
    raise TypeError("only_row is called from compiled code")


@overload(in_order, prefer_literal=True, inline="always")
def _in_order(returned, declared):  # type: ignore[no-untyped-def]
    if not isinstance(declared, types.StringLiteral):
        return None
    names, is_pair, is_batch = literal_eval(declared.literal_value)
    if is_pair and is_batch and isinstance(returned, types.List | types.ListType):
        raise TypingError("a batch's list holds a pair for each point")
    expression = _pair(returned, names) if is_pair else _values("returned", returned, names)
    return written("returned, declared", expression)


@overload(has_rows)
def _has_rows(batch, count):  # type: ignore[no-untyped-def]
    return written("batch, count", " and ".join(f"len({each}) == count" for each in _columns(batch) or ["batch"]))


@overload(row_of)
def _row_of(batch, index):  # type: ignore[no-untyped-def]
    return written("batch, index", _cells(batch, "index") or "batch[index]")


@overload(only_row, inline="always")
def _only_row(batch):  # type: ignore[no-untyped-def]
    return written("batch", _cells(batch, "0") or "batch")


def _pair(kind: types.Type, names: tuple[str, ...]) -> str:
    first = names[0] if len(names) == 1 else ""
    if named := _by_name("returned", kind, (*names, "g"), (first, "g")):
        return f"({', '.join(named[:-1])}), {named[-1]}"
    if isinstance(kind, types.BaseTuple) and len(kind) == 2:
        return f"{_values('returned[0]', kind[0], names)}, returned[1]"
    return "returned"


def _values(outputs: str, kind: types.Type, names: tuple[str, ...]) -> str:
    named = _by_name(outputs, kind, names, names)
    return f"({', '.join(named)})" if named else outputs


def _by_name(outputs: str, kind: types.Type, names: tuple[str, ...], places: tuple[str, ...]) -> list[str]:
    """The expression for the output of each name, or none if the outputs are read by position, as `places` names."""
    if isinstance(kind, types.DictType | types.LiteralStrKeyDict):
        return [f"{outputs}[{name!r}]" for name in names]
    if not isinstance(kind, types.BaseNamedTuple):
        return []
    if set(names) <= set(kind.fields):
        return [f"{outputs}[{kind.fields.index(name)}]" for name in names]
    for place, label in enumerate(map(str.lower, kind.fields)):
        if label in map(str.lower, names) and label not in map(str.lower, places[place : place + 1]):
            raise TypingError(f"the output {label} stands in another's place")
    return []


def _columns(batch: types.Type) -> list[str]:
    """The expression for each column of a tuple of arrays or lists. A tuple of numbers is itself one column."""
    if isinstance(batch, types.BaseTuple) and not any(isinstance(each, types.Number) for each in batch):
        return [f"batch[{k}]" for k in range(len(batch))]
    return []


def _cells(batch: types.Type, index: str) -> str:
    """The expression for one row of a tuple of columns, or nothing if the batch is not that."""
    return "".join(f"{column}[{index}], " for column in _columns(batch))
