"""Laying a state's arrays out in memory for vectorised loops.

Each array starts on a cache line, which makes wide loads up to twice as fast. Each also keeps its distance from the
next: a compiled loop whose arrays happen to lie close falls back on scalar code, which may round differently, and
the same seed must give the same run wherever the allocator puts things.
"""

import ctypes
import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from metaopt.errors import InputError

State = TypeVar("State")

_PLAIN = int, float, complex, str, np.generic, np.ndarray, type(None)
_LINE = 64
_GAP = 9 * _LINE


class _Block(np.ndarray):
    """Marks memory that is already laid out."""


def aligned(shape: tuple[int, ...], dtype: type = float) -> np.ndarray:
    """An empty array of 64-bit numbers that is laid out as `packed` would."""
    block, offset = _new_block(8 * math.prod(shape) + _GAP)
    return np.ndarray(shape, dtype, block, offset)


def _new_block(size: int) -> tuple[_Block, int]:
    """Memory for that many bytes, and the place at which they begin."""
    block = _Block(size + _GAP + _LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(block.data))  # quicker than `block.ctypes`
    return block, -address % _LINE + _GAP


def packed(state: State) -> State:
    """A tuple with its arrays, those of nested tuples too, moved into one block. Views stay views of each other."""
    if not isinstance(state, tuple):
        name = type(state).__name__
        raise InputError(f"a compiled ask and tell need a NamedTuple for a state: write `class {name}(NamedTuple):`")
    loose = {id(array): array for array in _arrays(state) if type(array.base) is not _Block}
    if any(array.base is not None for array in loose.values()):
        groups = _sharing_memory(array for array in loose.values() if type(_owner(array)) is not _Block)
    else:
        groups = [[array] for array in loose.values()]
    if not groups:
        return state
    spans = [_span(group) if len(group) > 1 else (0, group[0].nbytes) for group in groups]
    block, offset = _new_block(sum(high - low for low, high in spans) + (_GAP + _LINE) * len(groups))
    moved = {}
    for group, (low, high) in zip(groups, spans, strict=True):
        shared = np.ndarray(high - low, np.uint8, block, offset) if len(group) > 1 else None  # their base, when stored
        for array in group:
            place = (block, offset) if shared is None else (shared, array.ctypes.data - low, array.strides)
            moved[id(array)] = home = np.ndarray(array.shape, array.dtype, *place)
            home[...] = array
        offset += -((low - high) // _LINE) * _LINE + _GAP
    return _with(state, moved)


def _sharing_memory(arrays: Iterable[np.ndarray]) -> list[list[np.ndarray]]:
    """The distinct arrays in groups, such that an array overlaps only those of its own group."""
    families: dict[int, dict[int, np.ndarray]] = {}
    for array in arrays:
        families.setdefault(id(_owner(array)), {})[id(array)] = array
    groups: list[list[np.ndarray]] = []
    for family in families.values():
        first, *others = sorted(family.values(), key=byte_bounds) if len(family) > 1 else family.values()
        groups.append([first])
        for array in others:
            if byte_bounds(array)[0] >= _span(groups[-1])[1]:
                groups.append([])
            groups[-1].append(array)
    return groups


def _span(arrays: Iterable[np.ndarray]) -> tuple[int, int]:
    """The first address that the arrays cover, and the one after their last."""
    lows, highs = zip(*map(byte_bounds, arrays), strict=True)
    return min(lows), max(highs)


def _owner(array: Any) -> object:
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _arrays(state: tuple) -> Iterator[np.ndarray]:
    for field in state:
        if type(field) is np.ndarray:
            yield field
        elif isinstance(field, tuple):
            yield from _arrays(field)
        elif not isinstance(field, _PLAIN):
            held = f"{type(state).__name__} holds a {type(field).__name__}"
            raise InputError(f"a compiled ask and tell need a state of arrays, numbers and NamedTuples, but {held}")


def _with(state: Any, moved: dict[int, np.ndarray]) -> Any:
    fields = [_with(field, moved) if isinstance(field, tuple) else moved.get(id(field), field) for field in state]
    return tuple.__new__(type(state), fields)
