"""Random draws for kernels: xoshiro256++ (Blackman and Vigna 2021), in lanes that the processor runs side by side.

Each lane starts one jump, 2^128 draws, after the last, so they cannot overlap. The last lane serves single draws,
and the others fill pools from which kernels take a row at a time. A pool has two halves, which are filled in turn,
so that the rows that were taken last are not overwritten.
"""

import math
import threading
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.compiler.alignment import aligned
from metaopt.compiler.forms import as_written
from metaopt.compiler.operations import owned, vrange
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import LN_2, rough_circle, rough_log2
from metaopt.core.jit import flat, from_bits, kernel, view
from metaopt.core.population import copy_row

LANES = 64
_STRIDE = LANES + 8  # word w of lane k is words[w * _STRIDE + k]
_BLOCK = 2 * LANES  # draws from one step of all lanes
_REFILL = 512  # few enough to stay in the first-level cache
ROWS_KEPT = 4  # in a kernel, how many of the latest results of `uniforms`, and of `normals`, stay valid
_NEXT, _END, _ROWS = range(3)  # a pool's cursor: its unused draws, and the rows taken from its present half

# Polynomials over GF(2), as bits: that of the generator's step, and the remainder of x^(2^128) by it.
_CHARACTERISTIC = 0x10003C03C3F3ECB1904B4EDCF26259F850280002BCEFD1A5E9D116F2BB0F0F001
_JUMP = 0x39ABDC4529B1661CA9582618E03FC9AAD5A61266F0C9392C180EC6D33CFD0ABA

_ONE_BITS = np.float64(1.0).view(np.uint64)
_NUMPY_METHODS = {name for name in dir(np.random.Generator) if name[0] != "_"} - {"bit_generator", "spawn"}
_thread = threading.local()

Words = NDArray[np.uint64]


class Rng(NamedTuple):
    """A run's generator. In plain Python it has every method of NumPy's, as in `rng.normal(size=(n, dim))`.

    Each such call is seeded from the run's own stream, so the run stays repeatable and can be resumed.
    """

    words: Words
    uniform_pool: Floats
    normal_pool: Floats
    cursors: Ints  # of the uniform pool, and of the normal pool

    def generator(self) -> np.random.Generator:
        """A new `numpy.random.Generator`, seeded from this one, for a library that asks for one."""
        return np.random.default_rng(_seed_words(self.words))

    def __getattr__(self, name: str) -> Any:
        if name not in _NUMPY_METHODS:
            raise AttributeError(f"the generator has no {name!r}; it has the methods of numpy.random.Generator")
        return partial(_draw, self, name)


def _draw(rng: Rng, method: str, *args: Any, **options: Any) -> Any:
    """Call a method of NumPy's generator, seeded from `rng`. Seeding one anew is five times quicker than making one."""
    if not hasattr(_thread, "generator"):
        _thread.generator = np.random.Generator(np.random.SFC64())
    state = {"state": _seed_words(rng.words)}
    _thread.generator.bit_generator.state = {"bit_generator": "SFC64", "state": state, "has_uint32": 0, "uinteger": 0}
    return getattr(_thread.generator, method)(*args, **options)


def _seed_words(words: Words) -> Words:
    seed = np.empty(4, np.uint64)
    _fill_words(words, seed)
    return seed


def make_rng(seed: int, longest: int = 0) -> Rng:
    """A generator from which `uniforms` and `normals` can take up to `longest` draws at once, and at least 2,048."""
    size = 2 * as_written(_whole_blocks)(max(longest, 2048) + ROWS_KEPT * _REFILL)
    rng = Rng(aligned((4 * _STRIDE,), np.uint64), aligned((size,)), aligned((size,)), aligned((2, 3), np.int64))
    for array in rng:
        array.fill(0)
    _seed_lanes(rng.words, np.uint64(seed), _jumps())
    return rng


@kernel
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@kernel
def next_word(words: Words, lane: int) -> np.uint64:
    """Step one lane, and return its 64 bits."""
    a = words[lane]
    b = words[_STRIDE + lane]
    c = words[2 * _STRIDE + lane]
    d = words[3 * _STRIDE + lane]
    words[lane] = a ^ d ^ b
    words[_STRIDE + lane] = b ^ c ^ a
    words[2 * _STRIDE + lane] = c ^ a ^ (b << np.uint64(17))
    words[3 * _STRIDE + lane] = _rotate(d ^ b, 45)
    return _rotate(a + d, 23) + a


@kernel
def _fill_words(words: Words, out: Words) -> None:
    for k in range(len(out)):
        out[k] = next_word(words, LANES)


@cache
def _jumps() -> Words:
    """For each lane k, a column of four words: x^(k 2^128), modulo the characteristic polynomial."""
    polynomials = [1]
    for _ in range(LANES):
        product = 0
        shifted = polynomials[-1]
        for bit in reversed(f"{_JUMP:b}"):
            if bit == "1":
                product ^= shifted
            shifted <<= 1
            if shifted >> 256:
                shifted ^= _CHARACTERISTIC
        polynomials.append(product)
    return np.array([[(whole >> 64 * w) % 2**64 for whole in polynomials] for w in range(4)], np.uint64)


@kernel
def _seed_lanes(words: Words, seed: np.uint64, jumps: Words) -> None:
    """Step a spare lane from the seed. Each lane adds up the states that the terms of its jump name."""
    spare = LANES + 1
    for w in range(4):  # SplitMix64, as the authors advise
        seed += np.uint64(0x9E3779B97F4A7C15)
        z = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[w * _STRIDE + spare] = z ^ (z >> np.uint64(31))
    first = words
    second = words[_STRIDE:]
    third = words[2 * _STRIDE :]
    fourth = words[3 * _STRIDE :]
    for step in range(256):
        terms = jumps[step >> 6]
        a = first[spare]
        b = second[spare]
        c = third[spare]
        d = fourth[spare]
        for lane in vrange(LANES + 1):
            named = np.uint64(0) - ((terms[lane] >> np.uint64(step & 63)) & np.uint64(1))
            first[lane] ^= a & named
            second[lane] ^= b & named
            third[lane] ^= c & named
            fourth[lane] ^= d & named
        next_word(words, spare)


@kernel
def _fraction(word: np.uint64) -> float:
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
def _whole_blocks(count: int) -> int:
    return (count + _BLOCK - 1) // _BLOCK * _BLOCK


@kernel
def _fill_blocks(words: Words, cells: Floats) -> None:
    """Fill whole blocks with uniform draws. A word gives two, whose first 32 bits are independent."""
    for block in range(len(cells) // _BLOCK):
        out = cells[block * _BLOCK :]
        for lane in vrange(LANES):
            word = next_word(words, lane)
            out[lane] = _fraction(word)
            out[LANES + lane] = _fraction(_rotate(word, 32))


@kernel
def _refill(words: Words, pool: Floats, cursor: Ints, count: int) -> None:
    """Put at least `count` uniform draws behind the last ones, or in the other half once this one has served enough."""
    half = len(pool) // 2
    size = _whole_blocks(count if count > _REFILL else _REFILL)
    start = cursor[_END]
    if size > half:
        raise ValueError("more draws were asked for at once than the generator's pool holds; use fill_uniform")
    in_second = start > half
    if cursor[_ROWS] >= ROWS_KEPT - 1 or start + size > half + half * in_second:
        start = 0 if in_second else half
        cursor[_ROWS] = 0
    cursor[_NEXT] = start
    cursor[_END] = start + size
    _fill_blocks(words, pool[start : start + size])


@kernel
def _to_normal(draws: Floats) -> None:
    first = draws[: len(draws) // 2]
    second = draws[len(draws) // 2 :]
    for k in vrange(len(first)):  # Box and Muller
        radius = math.sqrt(abs(2.0 * LN_2 * rough_log2(1.0 - first[k])))
        cosine, sine = rough_circle(second[k])
        first[k] = radius * cosine
        second[k] = radius * sine


@kernel
def _take_uniform(rng: Rng, count: int) -> int:
    cursor = rng.cursors[0]
    if cursor[_NEXT] + count > cursor[_END]:
        _refill(rng.words, rng.uniform_pool, cursor, count)
    cursor[_NEXT] += count
    cursor[_ROWS] += 1
    return cursor[_NEXT] - count


@kernel
def _take_normal(rng: Rng, count: int) -> int:
    cursor = rng.cursors[1]
    if cursor[_NEXT] + count > cursor[_END]:
        _refill(rng.words, rng.normal_pool, cursor, count)
        _to_normal(rng.normal_pool[cursor[_NEXT] : cursor[_END]])
    cursor[_NEXT] += count
    cursor[_ROWS] += 1
    return cursor[_NEXT] - count


@view
def uniforms(rng: Rng, count: int) -> Floats:
    """`count` draws from [0, 1), as a new array.

    A `kernel` cannot make an array, so there they are lent: the latest four rows stay valid, if a row has up to two
    draws a coordinate. Keep draws for longer with `fill_uniform`.
    """
    start = _take_uniform(rng, count)
    return owned(rng.uniform_pool[start : start + count])


@kernel
def _take_alone(rng: Rng, count: int) -> int:
    cursor = rng.cursors[0]
    if cursor[_NEXT] + count > cursor[_END]:
        cursor[_NEXT] = cursor[_END] = cursor[_ROWS] = 0
    return _take_uniform(rng, count)


@view
def only_uniforms(rng: Rng, count: int) -> Floats:
    """The same draws as `uniforms`, for a kernel that holds no earlier row. Long rows then stay in the cache."""
    start = _take_alone(rng, count)
    return owned(rng.uniform_pool[start : start + count])


@view
def normals(rng: Rng, count: int) -> Floats:
    """`count` standard normal draws, as a new array. A `kernel` borrows them, as it does `uniforms`."""
    start = _take_normal(rng, count)
    return owned(rng.normal_pool[start : start + count])


@kernel
def normal(rng: Rng) -> float:
    """One standard normal draw. It counts as a row of `normals`."""
    return rng.normal_pool[_take_normal(rng, 1)]


@kernel
def fill_uniform(rng: Rng, out: Floats) -> None:
    """Fill a contiguous array of any size with draws from [0, 1)."""
    cells = flat(out)
    direct = len(cells) - len(cells) % _BLOCK if len(cells) >= _REFILL else 0
    _fill_blocks(rng.words, cells[:direct])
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
