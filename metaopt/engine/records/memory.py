"""The records of the points that were evaluated, so that a repeat costs nothing.

A point is known by a 64-bit hash of its row. Two points that shared one would mislead the search, but not the result,
which is always a point that was evaluated.
"""

from typing import Any, NamedTuple

import numpy as np

from metaopt.compiler.intrinsics import to_bits
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import copy_row
from metaopt.core.spaces.space import Space

MOST_POINTS = 2**22
_MOST_CELLS = 2**25  # of their records
_STRIDE = 2_147_483_647  # a prime, so that counting through a space visits all its points, and far apart


class Memory(NamedTuple):
    """A hash table with open addressing."""

    size: Ints  # one cell: how many points it holds
    slots: Any  # an entry's number plus 1, or 0
    keys: Any
    records: Floats


def make_memory(capacity: int, width: int) -> Memory:
    slots = np.zeros(1 << (2 * capacity - 1).bit_length(), np.int32)
    return Memory(np.zeros(1, np.int64), slots, np.zeros(capacity, np.uint64), np.zeros((capacity, width)))


def with_room(memory: Memory, rows: int) -> Memory:
    """The same memory or a larger one, in which that many more points fit. At its cap it starts again, empty."""
    count, (capacity, width) = int(memory.size[0]), memory.records.shape
    if count + rows <= capacity:
        return memory
    cap = max(min(MOST_POINTS, _MOST_CELLS // width), rows)
    larger = make_memory(min(max(4 * capacity, count + rows), cap), width)
    if count + rows <= cap:
        larger.records[:count] = memory.records[:count]
        _enter_all(larger, memory.keys[:count])
    return larger


def next_unseen(memory: Memory, space: Space, counted: int, most: int) -> tuple[Floats, int]:
    """Count on through a small space to up to `most` new points. Return them, and how far the count has come."""
    size = int(space.size)
    while counted < size:
        numbers = np.arange(counted, min(counted + 32 * most, size))
        points, unknown = space.numbered(numbers * _STRIDE % size), np.empty(len(numbers), bool)
        _mark_unknown(memory, points, unknown)
        if len(chosen := np.flatnonzero(unknown)[:most]):
            return points[chosen], counted + int(chosen[-1]) + 1
        counted += len(numbers)
    return np.zeros((0, space.dim)), counted


@kernel
def _hash(point: Floats) -> Any:
    total = np.uint64(0)
    for j in range(len(point)):  # SplitMix64's mixer, summed so that the loop is vectorised
        z = to_bits(point[j]) + np.uint64(j + 1) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        total += z ^ (z >> np.uint64(31))
    return total


@kernel
def _slot(memory: Memory, key: Any) -> int:
    """The slot that holds a key, or the empty one in which it belongs."""
    last = len(memory.slots) - 1
    slot = np.int64(key >> np.uint64(32)) & last
    while memory.slots[slot] and memory.keys[memory.slots[slot] - 1] != key:
        slot = (slot + 1) & last
    return slot  # type: ignore[return-value]


@kernel
def _entry(memory: Memory, key: Any) -> int:
    """The number of a key's entry, which is made if there is none."""
    slot = _slot(memory, key)
    if not memory.slots[slot]:
        memory.keys[memory.size[0]] = key
        memory.size[0] += 1
        memory.slots[slot] = memory.size[0]
    return memory.slots[slot] - 1


@kernel
def _enter_all(memory: Memory, keys: Any) -> None:
    for key in keys:
        _entry(memory, key)


@kernel
def remember(memory: Memory, points: Floats, records: Floats) -> None:
    for i in range(len(points)):
        copy_row(memory.records[_entry(memory, _hash(points[i]))], records[i])


@kernel
def _mark_unknown(memory: Memory, points: Floats, unknown: Bools) -> None:
    for i in range(len(points)):
        unknown[i] = memory.slots[_slot(memory, _hash(points[i]))] == 0


@kernel
def sift(bound: tuple[Memory, Any], asked: int, most: int) -> int:
    """Move up to `most` new points of a generation to its head, and return how many."""
    memory, generation = bound
    queued = 0
    for row in range(asked):
        if queued == most:  # the budget ends with this generation
            break
        known = memory.size[0]
        generation.entries[row] = _entry(memory, _hash(generation.points[row]))
        if memory.size[0] > known:
            generation.rows[queued] = row
            if queued < row:
                copy_row(generation.points[queued], generation.points[row])
            queued += 1
    return queued


@kernel
def recall(bound: tuple[Memory, Any], asked: int, queued: int) -> None:
    """Store the new points' records, and put all the generation's in the order asked."""
    memory, generation = bound
    for k in range(queued):
        copy_row(memory.records[generation.entries[generation.rows[k]]], generation.records[k])
    for row in range(asked):
        copy_row(generation.records[row], memory.records[generation.entries[row]])
