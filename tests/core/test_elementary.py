import numpy as np
import pytest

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
