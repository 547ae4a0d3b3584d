"""Random draws for kernels: xoshiro256++ (Blackman and Vigna 2021), in lanes that the processor runs side by side.

Each lane starts one jump, 2^128 draws, after the last, so they cannot overlap. The last lane serves single draws,
and the others fill pools from which kernels take a row at a time.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.compiler.alignment import packed
from metaopt.compiler.intrinsics import flat, from_bits
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import LN_2, cos_turns, log2_positive, sin_turns
from metaopt.core.jit import kernel, view
from metaopt.core.population import copy_row

LANES = 64
_STRIDE = LANES + 8  # word w of lane k is words[w * _STRIDE + k]
_BLOCK = 2 * LANES  # draws from one step of all lanes
_REFILL = 512  # few enough to stay in the first-level cache
_JUMP = np.array([0x180EC6D33CFD0ABA, 0xD5A61266F0C9392C, 0xA9582618E03FC9AA, 0x39ABDC4529B1661C], np.uint64)
_ONE_BITS = np.float64(1.0).view(np.uint64)

Words = NDArray[np.uint64]


class Rng(NamedTuple):
    words: Words
    uniform_pool: Floats
    normal_pool: Floats
    cursor: Ints  # next and end of the uniform pool, then of the normal pool


def make_rng(seed: int, longest: int = 0) -> Rng:
    """A generator from which `uniforms` and `normals` can take up to `longest` draws at once, and at least 2,048."""
    size = max(longest, 2048) + _BLOCK
    rng = Rng(np.zeros(4 * _STRIDE, np.uint64), np.zeros(size), np.zeros(size), np.zeros(4, np.int64))
    _seed_lanes(rng.words, np.uint64(seed))
    return packed(rng)


@kernel
def _rotate(word: Any, bits: int) -> Any:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@kernel
def next_word(words: Words, lane: int) -> Any:
    """Step one lane, and return its 64 bits."""
    a, b, c, d = words[lane], words[_STRIDE + lane], words[2 * _STRIDE + lane], words[3 * _STRIDE + lane]
    words[lane] = a ^ d ^ b
    words[_STRIDE + lane] = b ^ c ^ a
    words[2 * _STRIDE + lane] = c ^ a ^ (b << np.uint64(17))
    words[3 * _STRIDE + lane] = _rotate(d ^ b, 45)
    return _rotate(a + d, 23) + a


@kernel
def _seed_lanes(words: Words, seed: Any) -> None:
    for w in range(4):  # SplitMix64, as the authors advise
        seed += np.uint64(0x9E3779B97F4A7C15)
        z = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[w * _STRIDE + LANES] = z ^ (z >> np.uint64(31))
    for lane in range(LANES):
        jump(words, lane)


@kernel
def jump(words: Words, lane: int) -> None:
    """Give `lane` the last lane's state, and move the last lane on by 2^128 draws."""
    for w in range(4):
        words[w * _STRIDE + lane] = words[w * _STRIDE + LANES]
    a = b = c = d = np.uint64(0)
    for step in range(256):
        if (_JUMP[step >> 6] >> np.uint64(step & 63)) & np.uint64(1):
            a, b = a ^ words[LANES], b ^ words[_STRIDE + LANES]
            c, d = c ^ words[2 * _STRIDE + LANES], d ^ words[3 * _STRIDE + LANES]
        next_word(words, LANES)
    words[LANES], words[_STRIDE + LANES], words[2 * _STRIDE + LANES], words[3 * _STRIDE + LANES] = a, b, c, d


@kernel
def _fraction(word: Any) -> float:
    return from_bits((word >> np.uint64(12)) | _ONE_BITS) - 1.0


@kernel
def uniform(rng: Rng) -> float:
    """One draw from [0, 1)."""
    return _fraction(next_word(rng.words, LANES))


@kernel
def below(rng: Rng, count: int) -> int:
    """One of 0, 1, ..., count - 1."""
    return int(uniform(rng) * count)


@kernel
def _refill_uniform(words: Words, pool: Floats, count: int) -> int:
    """Put at least `count` draws at the head of the pool. A word gives two, whose first 32 bits are independent."""
    blocks = (max(count, _REFILL) + _BLOCK - 1) // _BLOCK
    if blocks * _BLOCK > len(pool):
        raise ValueError("more draws were asked for at once than the generator's pool holds; use fill_uniform")
    for block in range(blocks):
        out = pool[block * _BLOCK :]
        for lane in range(LANES):
            word = next_word(words, lane)
            out[lane] = _fraction(word)
            out[LANES + lane] = _fraction(_rotate(word, 32))
    return blocks * _BLOCK


@kernel
def _refill_normal(words: Words, pool: Floats, count: int) -> int:
    filled = _refill_uniform(words, pool, count)
    first, second = pool[: filled // 2], pool[filled // 2 : filled]
    for k in range(len(first)):  # Box and Muller
        radius = math.sqrt(abs(2.0 * LN_2 * log2_positive(1.0 - first[k])))
        first[k], second[k] = radius * cos_turns(second[k]), radius * sin_turns(second[k])
    return filled


@kernel
def _take_uniform(rng: Rng, count: int) -> int:
    if rng.cursor[0] + count > rng.cursor[1]:
        rng.cursor[0], rng.cursor[1] = 0, _refill_uniform(rng.words, rng.uniform_pool, count)
    rng.cursor[0] += count
    return rng.cursor[0] - count


@kernel
def _take_normal(rng: Rng, count: int) -> int:
    if rng.cursor[2] + count > rng.cursor[3]:
        rng.cursor[2], rng.cursor[3] = 0, _refill_normal(rng.words, rng.normal_pool, count)
    rng.cursor[2] += count
    return rng.cursor[2] - count


@view
def uniforms(rng: Rng, count: int) -> Floats:
    """`count` draws from [0, 1). The next call may overwrite them, so take all that a loop needs at once."""
    start = _take_uniform(rng, count)
    return rng.uniform_pool[start : start + count]


@view
def normals(rng: Rng, count: int) -> Floats:
    """`count` standard normal draws, valid until the next call of `normals` or `normal`."""
    start = _take_normal(rng, count)
    return rng.normal_pool[start : start + count]


@kernel
def normal(rng: Rng) -> float:
    """One standard normal draw."""
    return rng.normal_pool[_take_normal(rng, 1)]


@kernel
def fill_uniform(rng: Rng, out: Floats) -> None:
    """Fill a contiguous array of any size with draws from [0, 1)."""
    cells = flat(out)
    direct = _refill_uniform(rng.words, cells, len(cells) - len(cells) % _BLOCK) if len(cells) >= _REFILL else 0
    copy_row(cells[direct:], uniforms(rng, len(cells) - direct))


@kernel
def fill_normal(rng: Rng, out: Floats) -> None:
    """Fill a contiguous array of any size with standard normal draws."""
    cells = flat(out)
    for start in range(0, len(cells), _REFILL):
        part = cells[start : start + _REFILL]
        copy_row(part, normals(rng, len(part)))


@kernel
def shuffle(rng: Rng, items: Ints) -> None:
    """Put the items in random order (Fisher and Yates)."""
    for k in range(len(items) - 1, 0, -1):
        other = below(rng, k + 1)
        items[k], items[other] = items[other], items[k]
