"""Finite differences against derivatives that are known exactly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metaopt
from metaopt.core import differences
from metaopt.core.outputs import Outputs

T = np.linspace(0.1, 4, 30)
POINT = np.array([2.5, 1.3])
SLOPES = np.array([np.exp(-1.3 * T), -2.5 * T * np.exp(-1.3 * T)])


def decay(p):
    with np.errstate(over="ignore"):
        return p[0] * np.exp(-p[1] * T)


def differentiate(fun, step, measure=True, jitter=None):
    """Central differences at POINT within wide bounds, from a first guess of the step."""
    d = differences.make_differences(POINT, np.arange(2), Outputs(0, len(T)), jitter)
    d.values[:] = fun(POINT)
    d.axes["low"] = -1e6
    d.axes["high"] = 1e6
    d.axes["central"] = step
    differences.begin(d, True, True)
    if measure:
        differences.measure_noise(d)
    return finish(d, fun)


def finish(d, fun):
    trial = np.empty((4, 2))
    while True:
        rows = differences.propose(d, trial)
        if differences.learn(d, trial, np.array([fun(p) for p in trial[:rows]])):
            return d


def error(d):
    return max(np.linalg.norm(d.slopes - SLOPES, axis=1) / np.linalg.norm(SLOPES, axis=1))


@given(st.floats(-12, 4), st.sampled_from([None, 7, 6, 5]))
def test_the_slopes_are_right_from_any_first_step_and_at_any_precision(power, decimals):
    fun = decay if decimals is None else lambda p: decay(p).round(decimals)
    d = differentiate(fun, 10.0**power)
    assert error(d) < 0.1
    for _ in range(2):
        differences.repeat(d)
        finish(d, fun)
    assert error(d) < (1e-9 if decimals is None else 5e-3)


@pytest.mark.parametrize("deviation", [1e-12, 1e-9, 1e-6])
def test_jitter_is_measured(deviation):
    random = np.random.default_rng(0)
    d = differentiate(lambda p: decay(p) + random.normal(0, deviation, len(T)), 1e-5)
    assert d.noise[0] == pytest.approx(deviation * len(T) ** 0.5, rel=0.4)


def test_jitter_that_is_given_sets_the_steps():
    random = np.random.default_rng(0)
    d = differentiate(lambda p: decay(p) + random.normal(0, 1e-6, len(T)), 1e-8, False, np.full(len(T), 1e-6))
    assert error(d) < 2e-3


def test_rounding_that_a_smooth_term_hides_is_found_from_the_bends():
    d = differentiate(lambda p: decay([1.0, p[1]]).round(5) * p[0], 1e-5)
    assert d.noise[0] < 1e-12 and error(d) < 0.02


def test_beside_a_region_of_failure_both_points_lie_on_the_other_side():
    d = differentiate(lambda p: decay(p) * (np.nan if p[1] > 1.3 else 1), 1e-5)
    assert d.axes["up"][1] == 0 and error(d) < 1e-8


@pytest.mark.parametrize("algo", ["bfgs", "sqp"])
@pytest.mark.parametrize("blur", [lambda value, u: float(f"{value:g}"), lambda value, u: value * (1 + 1e-9 * u)])
def test_a_descent_reaches_the_minimum_of_a_function_with_few_digits(algo, blur):
    random = np.random.default_rng(0)

    def valley(x):
        return (x[0] - 1) ** 2 + 30 * np.sum((x[1:] - np.sin(x[:-1])) ** 2)

    def blurred(x):
        return blur(valley(x) + 0.01, random.normal())

    runs = [metaopt.minimize(blurred, [(-3, 3)] * 4, algo, max_evals=600, seed=s, noisy=False) for s in range(5)]
    assert np.median([valley(run.x) for run in runs]) < 1e-6
