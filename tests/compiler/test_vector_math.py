"""The replacements for libm, against NumPy's long doubles."""

import numpy as np
import pytest

import metaopt

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan, 5e-324, 1e-308, 1.7e308, 709.7, -745.1, 1e22, -3.0]
WIDTH = 64


def of_everything(x):
    a, b = x[:WIDTH], x[WIDTH:]
    powers = a**b, 2.0**a, 10.0**a, a**6, a**-2
    return np.concatenate(
        (np.exp(a), np.expm1(a), np.log(a), np.log2(a), np.log1p(a), np.sin(a), np.cos(a), np.tanh(a), *powers)
    )


def one_at_a_time(x):
    """Each step waits for the last, so the loop cannot be vectorised."""
    out = np.zeros((8, WIDTH))
    k = 0
    while k < WIDTH:
        a = x[k]
        out[0, k], out[1, k], out[2, k], out[3, k] = np.exp(a), np.expm1(a), np.log(a), np.log2(a)
        out[4, k], out[5, k], out[6, k], out[7, k] = np.log1p(a), np.sin(a), np.cos(a), np.tanh(a)
        k += 1 + (out[7, k] > 2)
    return out.ravel()


def arguments():
    draw, count = np.random.default_rng(0), 50 * WIDTH
    signs = draw.choice([-1, 1], count)
    firsts = [
        draw.uniform(-4, 4, count),
        draw.uniform(-760, 760, count),
        signs * 10 ** draw.uniform(-12, 12, count),
        signs * 10 ** draw.uniform(-323, 308, count),
        np.pi / 2 * draw.integers(-(10**6), 10**6, count),  # where a sine or a cosine all but vanishes
        1 + signs * 10 ** draw.uniform(-16, -0.3, count),
    ]
    seconds = [draw.uniform(-70, 70, count), draw.integers(-70, 70, count), signs * 10 ** draw.uniform(-3, 4, count)]
    pairs = [(first, second) for first in firsts for second in seconds] + [np.meshgrid(SPECIAL, SPECIAL)]
    return np.vstack([np.hstack([np.reshape(each, (-1, WIDTH)) for each in pair]) for pair in pairs])


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 60, reason="needs a long double that is longer than a double")
@pytest.mark.parametrize("function", [of_everything, one_at_a_time])
def test_each_is_within_four_units_in_the_last_place_over_its_whole_range(function):
    rows = arguments()
    problem = metaopt.Problem(function, [(0, 1)] * 2 * WIDTH, residuals=True, compile=True)
    with np.errstate(all="ignore"):
        found = problem.outputs(rows)
        exact = np.array([of_everything(row) for row in rows.astype(np.longdouble)])[:, : found.shape[1]]
        rounded = exact.astype(float)
        same = (found == rounded) | (np.isnan(found) & np.isnan(rounded))
        errors = np.where(same, 0, np.abs(found - exact) / np.spacing(np.abs(rounded)))
    worst = errors.reshape(len(rows), -1, WIDTH).max(axis=(0, 2))
    assert (worst <= 4).all(), worst.round(1)


def test_exact_values_stay_exact():
    problem = metaopt.Problem(of_everything, [(0, 1)] * 2 * WIDTH, residuals=True, compile=True)
    with np.errstate(all="ignore"):
        for point in np.zeros(2 * WIDTH), np.r_[np.ones(WIDTH), np.zeros(WIDTH)]:
            expected = of_everything(point)
            whole = expected == np.rint(expected)
            assert np.array_equal(problem.outputs(point[None])[0, whole], expected[whole])
