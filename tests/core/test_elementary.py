import numpy as np
import pytest
from scipy import stats

from metaopt.core import elementary

DRAWS = np.random.default_rng(0).uniform(-1, 1, 4000)
SPECIAL = np.array(
    [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-310, 1e308, -1e308, 1023.9, 1024, -1074, -1076, np.inf, -np.inf, np.nan]
)


@pytest.mark.parametrize(
    ("name", "libm", "inputs", "relative", "absolute"),
    [
        ("exp2_bounded", np.exp2, 1020 * DRAWS, 2e-15, 0),
        ("exp2", np.exp2, np.r_[1200 * DRAWS, SPECIAL], 2e-15, 1e-323),
        ("exp", np.exp, np.r_[800 * DRAWS, SPECIAL], 2e-13, 1e-323),
        ("log2_positive", np.log2, np.r_[2.0 ** (1021 * DRAWS), 1 + 1e-9 * DRAWS], 1e-15, 0),
        ("log2", np.log2, np.r_[2.0 ** (1048 * DRAWS - 26), SPECIAL], 1e-15, 0),
        ("log", np.log, np.r_[2.0 ** (1048 * DRAWS - 26), SPECIAL], 1e-15, 0),
        ("log1p", np.log1p, np.r_[DRAWS, 1e-12 * DRAWS, 2.0 ** (1000 * DRAWS), SPECIAL], 2e-15, 0),
        ("sinh", np.sinh, np.r_[DRAWS, 720 * DRAWS, SPECIAL], 2e-13, 4e-16),
        ("asinh", np.arcsinh, np.r_[9 * DRAWS, -(2.0 ** (1020 * DRAWS)), SPECIAL], 2e-15, 0),
        ("atan", np.arctan, np.r_[9 * DRAWS, 2.0 ** (1020 * DRAWS)], 2e-15, 0),
        ("normal_excess", lambda z: z * stats.norm.cdf(z) + stats.norm.pdf(z), 9 * DRAWS, 1e-7, 0),
        ("rough_log2", np.log2, np.r_[2.0 ** (1021 * DRAWS), 1 + 1e-9 * DRAWS], 1e-9, 0),
        ("cos_turns", lambda x: np.cos(2 * np.pi * np.fmod(x, 1)), np.r_[DRAWS, 1e9 * DRAWS, SPECIAL], 0, 2e-15),
        ("sin_turns", lambda x: np.sin(2 * np.pi * np.fmod(x, 1)), np.r_[DRAWS, 1e9 * DRAWS, SPECIAL], 0, 2e-15),
        ("sin_pi_squared", lambda x: np.sin(np.pi * np.fmod(x, 1)) ** 2, np.r_[9 * DRAWS, SPECIAL], 0, 2e-15),
    ],
)
def test_agrees_with_libm_over_its_whole_range(name, libm, inputs, relative, absolute):
    with np.errstate(all="ignore"):
        expected = libm(inputs)
    found = [getattr(elementary, name)(x) for x in inputs]
    np.testing.assert_allclose(found, expected, rtol=relative, atol=absolute)


def test_power_agrees_with_libm():
    bases, exponents = 10.0 ** (30 * DRAWS), 3 * DRAWS[::-1]
    np.testing.assert_allclose(list(map(elementary.power_bounded, bases, exponents)), bases**exponents, rtol=1e-13)
    np.testing.assert_allclose(list(map(elementary.power, bases, exponents)), bases**exponents, rtol=1e-13)
    np.testing.assert_allclose(list(map(elementary.rough_power, bases, exponents)), bases**exponents, rtol=1e-7)
    assert [elementary.power(0.0, 0.0), elementary.power(0.0, 0.5)] == [1.0, 0.0]


def test_hypot_survives_squares_that_overflow_or_underflow():
    a = 2.0 ** (1020 * DRAWS)
    b = a * DRAWS[::-1]
    np.testing.assert_allclose(list(map(elementary.hypot, a, b)), np.hypot(a, b), rtol=1e-15)


def test_the_rough_circle_is_near_the_true_one():
    angles = 2 * np.pi * DRAWS
    np.testing.assert_allclose(
        list(map(elementary.rough_circle, DRAWS)), np.c_[np.cos(angles), np.sin(angles)], atol=2e-6
    )
