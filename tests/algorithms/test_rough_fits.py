"""Knowing the residuals must not make a search worse where slopes mislead: at steps, beside NaN, in wide bounds."""

import numpy as np
import pytest

import metaopt

X = np.linspace(0, 10, 81)
NOISE = np.random.default_rng(3).normal(0, 0.1, len(X))


def pulse(p):
    return np.where((p[0] < X) & (p[1] > X), p[2], 0.0) + p[3]


def rise(p):
    with np.errstate(over="ignore"):
        return p[0] * (1 - np.exp(-p[1] * X)) + p[2]


def rise_with_a_wall(p):
    return rise(p) * (np.nan if p[0] > 3.3 else 1)


CASES = {
    "step": (lambda p: np.where(p[0] < X, p[1], p[2]), [3.71, -2, 1], [(0, 10), (-5, 5), (-5, 5)], 500),
    "pulse": (pulse, [2.3, 7.1, 2, 1], [(0, 5), (5, 10), (-5, 5), (-5, 5)], 1000),
    "kink": (lambda p: p[1] * np.abs(X - p[0]), [4.4, 0.5], [(0, 10), (-5, 5)], 200),
    "wall": (rise_with_a_wall, [3, 0.7, 1], [(-10, 10), (0.1, 5), (-10, 10)], 200),
    "wide rate": (rise, [3, 0.7, 1], [(0, 10), (0, 1e7), (-5, 5)], 1000),
    "single precision": (lambda p: rise(p).astype(np.float32), [3, 0.7, 1], [(0, 10), (0.1, 5), (-5, 5)], 200),
}


@pytest.mark.parametrize("name", CASES)
def test_the_fit_is_as_good_as_the_true_parameters(name):
    model, truth, bounds, evals = CASES[name]
    y = model(np.array(truth, float)) + NOISE
    sums = [metaopt.least_squares(lambda p: model(p) - y, bounds, max_evals=evals, seed=s).fun for s in range(10)]
    assert sum(value <= NOISE @ NOISE for value in sums) >= 9


@pytest.mark.parametrize("width", [1e6, 1e9, 1e12])
def test_a_start_is_followed_in_bounds_that_stand_in_for_none(width):
    y = rise([3, 0.7, 1]) + NOISE
    fit = metaopt.least_squares(lambda p: rise(p) - y, [(0, width)] * 3, "lm", x0=[1, 1, 2], max_evals=150, seed=1)
    assert fit.fun <= NOISE @ NOISE


def test_an_optimum_at_the_edge_of_a_region_of_failure():
    def residuals(x):
        return np.array([x[0] - 1, x[1] - 1, x[0] + x[1] - 2]) * (np.nan if x[0] > 0.5 else 1)

    sums = [metaopt.least_squares(residuals, [(-5, 5)] * 2, max_evals=300, seed=s).fun for s in range(5)]
    assert sums == pytest.approx([0.375] * 5, rel=1e-3)
