"""Laying a state's arrays out in memory for vectorised loops.

Each array starts on a cache line, which makes wide loads up to twice as fast. Each also keeps its distance from the
next: a compiled loop whose arrays happen to lie close falls back on scalar code, which may round differently, and
the same seed must give the same run wherever the allocator puts things.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

State = TypeVar("State")

_LINE = 64
_GAP = 9 * _LINE


class _Block(np.ndarray):
    """Marks memory that is already laid out."""


def packed(state: State) -> State:
    """A tuple with its arrays, those of nested tuples too, copied into one block; itself if they already are."""
    arrays = list(_arrays(state))
    if all(type(array.base) is _Block for array in arrays):
        return state
    block = _Block(sum(array.nbytes for array in arrays) + (_GAP + _LINE) * (len(arrays) + 1), np.uint8)
    offset, moved = -block.ctypes.data % _LINE + _GAP, {}
    for array in arrays:
        moved[id(array)] = home = np.ndarray(array.shape, array.dtype, block, offset)
        home[...] = array
        offset += -(-array.nbytes // _LINE) * _LINE + _GAP
    return _with(state, moved)


def _arrays(state: Any) -> Iterator[Any]:
    for field in state:
        if type(field) is np.ndarray:
            yield field
        elif isinstance(field, tuple):
            yield from _arrays(field)


def _with(state: Any, moved: dict[int, Any]) -> Any:
    fields = [_with(field, moved) if isinstance(field, tuple) else moved.get(id(field), field) for field in state]
    return tuple.__new__(type(state), fields)
