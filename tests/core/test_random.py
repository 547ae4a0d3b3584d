import pickle

import numpy as np
import pytest
from scipy import stats

from metaopt.core import random
from metaopt.core.jit import kernel
from metaopt.core.population import copy_row
from metaopt.core.random import LANES, fill_normal, fill_uniform, make_rng, next_word, shuffle, uniforms

# Of the authors' xoshiro256plusplus.c, from the state (1, 2, 3, 4).
REFERENCE = [41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205, 9973669472204895162]


def lanes_of(rng):
    return rng.words.reshape(4, -1)


def test_the_generator_gives_the_authors_reference_output():
    rng = make_rng(0)
    lanes_of(rng)[:, 3] = 1, 2, 3, 4
    assert [next_word(rng.words, 3) for _ in REFERENCE] == REFERENCE


def test_seeding_is_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert lanes_of(make_rng(1234567))[:, 0].tolist() == published


def test_lanes_are_two_to_the_128_steps_apart():
    def bits(state):
        return np.unpackbits(np.ascontiguousarray(state).view(np.uint8)).astype(float)

    rng, columns = make_rng(0), []
    for unit in np.eye(256, dtype=np.uint8):  # a step is linear over GF(2)
        lanes_of(rng)[:, 0] = np.packbits(unit).view(np.uint64)
        next_word(rng.words, 0)
        columns.append(bits(lanes_of(rng)[:, 0]))
    leap = np.transpose(columns)
    for _ in range(128):
        leap = leap @ leap % 2
    lanes = lanes_of(make_rng(9))
    for lane in range(LANES):
        assert np.array_equal(leap @ bits(lanes[:, lane]) % 2, bits(lanes[:, lane + 1]))


@pytest.mark.parametrize(("fill", "law"), [(fill_uniform, "uniform"), (fill_normal, "norm")])
def test_draws_follow_their_law_and_are_uncorrelated(fill, law):
    draws = np.empty((1, 200_003))
    fill(make_rng(1), draws)
    assert stats.kstest(draws[0], law).pvalue > 0.001
    for lag in (1, LANES, 2 * LANES, 256):  # the two halves of a word, and of a Box-Muller pair
        assert abs(np.corrcoef(draws[0, lag:], draws[0, :-lag])[0, 1]) < 0.01


def test_every_permutation_is_as_likely():
    rng, seen = make_rng(2), []
    for _ in range(3000):
        items = np.arange(3)
        shuffle(rng, items)
        seen.append(items)
    counts = np.unique(seen, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.001


def test_more_draws_than_the_pool_holds_are_refused():
    with pytest.raises(ValueError, match="fill_uniform"):
        random.uniforms(make_rng(0), 100_000)


@kernel
def four_rows_then_copies(rng, out):
    dim = out.shape[1]
    rows = uniforms(rng, dim), uniforms(rng, dim), uniforms(rng, dim), uniforms(rng, dim)
    for i in range(4):
        copy_row(out[i], rows[i])


@pytest.mark.parametrize("dim", [1, 30, 200, 300, 513, 3000])
def test_the_rows_that_a_kernel_holds_do_not_overwrite_each_other(dim):
    rng, twin, held = make_rng(3, 8 * dim), make_rng(3, 8 * dim), np.empty((4, dim))
    for _ in range(200):
        four_rows_then_copies(rng, held)
        assert np.array_equal(held, [uniforms(twin, dim).copy() for _ in range(4)])
        assert uniforms(rng, 1) == uniforms(twin, 1)  # so that the rows fall differently in the pool


@pytest.mark.parametrize("draw", [uniforms, random.normals])
def test_outside_a_kernel_the_draws_are_the_callers_own(draw):
    rng = make_rng(4)
    first = draw(rng, 300)
    before = first.copy()
    for _ in range(100):
        draw(rng, 300)
    assert np.array_equal(first, before)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(2.0, 3.0, size=(4, 5)),
        lambda rng: rng.integers(1000, size=9),
        lambda rng: rng.choice(50, 5, replace=False),
        lambda rng: rng.permutation(20),
        lambda rng: stats.levy.rvs(size=3, random_state=rng.generator()),
    ],
)
def test_numpys_methods_repeat_from_a_seed_and_go_on_from_a_pickle(draw):
    rng = make_rng(5)
    first, resumed = draw(rng), pickle.loads(pickle.dumps(rng))
    assert np.array_equal(first, draw(make_rng(5))) and not np.array_equal(first, draw(make_rng(6)))
    second = draw(rng)
    assert np.array_equal(second, draw(resumed)) and not np.array_equal(second, first)


def test_single_draws_through_numpys_methods_follow_their_law():
    normal = make_rng(7).normal
    assert stats.kstest([normal() for _ in range(5000)], "norm").pvalue > 0.001
