"""Fits and their standard errors, against NIST's certified values, SciPy and linear algebra."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, curve_fit

import metaopt
from metaopt import Choice, InputError, Integer, Real

T = np.linspace(0, 4, 30)
NOISE = np.random.default_rng(0).normal(0, 0.02, 30)
Y = 2.5 * np.exp(-1.3 * T) + 0.5 + NOISE
BOX = [(0, 10), (0.1, 10), (-5, 5)]


def decay(t, a, k, c):
    return a * np.exp(-k * t) + c


def misfit(p):
    return decay(T, *p) - Y


def fit(residuals=misfit, bounds=BOX, **options):
    return metaopt.least_squares(residuals, bounds, **{"max_evals": 300, "seed": 1} | options)


@pytest.fixture
def nist(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "fitting.py"))
    cases = script["read_all"](shared / "data" / "nist")
    assert len(cases) == 27
    return cases


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_standard_errors_are_nists(nist):
    for case in nist:
        result = fit(case, case.space, x0=case.certified, max_evals=60)
        assert result.stderr == pytest.approx(case.stderr, rel=0.01), case.name
        assert not result.on_bound and not result.undetermined, case.name


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_most_of_nists_fits_need_no_start(nist):
    solved = [fit(case, case.space, max_evals=1000).fun <= case.target for case in nist]
    assert np.mean(solved) >= 0.7


@pytest.mark.parametrize("algo", ["auto", "lm", "sqp"])
def test_a_named_fit_is_scipys_and_counts_every_call(algo):
    calls = []

    def residuals(p, t, y):
        calls.append(p)
        return decay(t, **p) - y

    result = fit(residuals, {"a": (0, 10), "k": Real(1e-3, 1e3, log=True), "c": (-5, 5)}, args=(T, Y), algo=algo)
    best, covariance = curve_fit(decay, T, Y, [2, 1, 0])
    stderr = np.sqrt(covariance.diagonal())
    assert result.x == pytest.approx(dict(zip("akc", best, strict=True)), rel=1e-6)
    assert result.stderr == pytest.approx(dict(zip("akc", stderr, strict=True)), rel=1e-4)
    assert result.correlation == pytest.approx(covariance / np.outer(stderr, stderr), abs=1e-4)
    assert len(calls) == result.nfev == 300 and result.fun == pytest.approx(np.sum(misfit(best) ** 2))


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(-8, 8))
def test_a_linear_fit_has_the_textbooks_errors_in_any_units(seed, count, power):
    rng, unit = np.random.default_rng(seed), 10.0**power
    design, y = rng.normal(size=(20, count)), unit * rng.normal(size=20)
    best, (squares,), *_ = np.linalg.lstsq(design, y)
    result = fit(lambda p: design @ p - y, [(-30 * unit, 40 * unit)] * count, algo="lm", max_evals=150)
    assert result.x / unit == pytest.approx(best / unit, abs=1e-6)
    variances = squares / (20 - count) * np.linalg.inv(design.T @ design).diagonal()
    assert result.stderr / np.sqrt(variances) == pytest.approx(1, rel=1e-4)


def test_a_parameter_on_a_bound_is_named_and_held():
    result = fit(bounds=[(0, 10), (0.1, 1), (-5, 5)])
    covariance = curve_fit(lambda t, a, c: decay(t, a, 1, c), T, Y)[1]
    assert result.on_bound == ("x1",) and "on a bound: x1" in result.message and np.isnan(result.stderr[1])
    assert result.stderr[::2] == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-4)


def test_parameters_that_the_data_leave_free_are_named():
    space = {"a": (0.1, 10), "b": (0.1, 10), "k": (0.1, 10), "c": (-5, 5), "idle": (0, 1)}
    result = fit(lambda p: misfit([p["a"] * p["b"], p["k"], p["c"]]), space, max_evals=600)
    assert result.undetermined == ("a", "b", "idle") and "not determined by the data: a, b, idle" in result.message
    assert result.stderr["a"] == np.inf and result.stderr["k"] == pytest.approx(fit().stderr[1], rel=1e-4)


def test_a_rate_whose_magnitude_the_data_leave_open_is_named():
    """The decay is so slow that the noise hides it."""
    result = fit(
        lambda p: p[0] * np.exp(-p[1] * T) - 2 + 0.003 * T + 0.1 * np.cos(np.arange(30) * 2),
        [(0, 10), Real(1e-6, 10, log=True)],
    )
    assert result.undetermined == ("x1",) and result.x[1] < result.stderr[1] < 1


@pytest.mark.parametrize("algo", ["auto", "lm"])
@pytest.mark.parametrize("lower", [2.8, -np.inf])
def test_an_active_constraint_is_a_parameter_less(algo, lower):
    result = fit(constraints=LinearConstraint([1, 0, 1], lower, 2.8), algo=algo)
    (a, k), covariance = curve_fit(lambda t, a, k: decay(t, a, k, 2.8 - a), T, Y)
    assert result.x == pytest.approx([a, k, 2.8 - a], rel=1e-4)
    assert result.stderr == pytest.approx(np.sqrt(covariance.diagonal())[[0, 1, 0]], rel=1e-3)


def test_fixed_and_discrete_variables_have_no_error_of_their_own():
    space = {"ac": Real(-5, 5, size=2), "k": (1.3, 1.3), "power": Integer(1, 3), "shape": Choice([np.cos, np.exp])}
    result = fit(lambda p: p["ac"][0] * p["shape"](-p["k"] * T ** p["power"]) + p["ac"][1] - Y, space, max_evals=1000)
    assert result.x["shape"] is np.exp and result.x["power"] == 1 and result.stderr["k"] == 0
    assert np.isnan(result.stderr["power"]) and result.stderr["ac"] == pytest.approx([0.012, 0.004], rel=0.2)


@pytest.mark.parametrize("stop", [{"target": 0.01}, {"patience": 100}, {"max_time": 0.3}])
def test_any_stopping_rule_leaves_room_for_the_errors(stop):
    assert fit(max_evals=10**9, **stop).stderr == pytest.approx(fit().stderr, rel=0.05)


def test_there_are_no_errors_without_a_budget_a_value_or_a_spare_residual():
    assert fit(max_evals=11).stderr is None
    failed = fit(lambda p: T * np.nan)
    assert failed.stderr is None and failed.nfev == 300 and not failed.success
    assert np.isnan(fit(lambda p: p - 1).stderr).all()


def test_ask_and_tell_pickled_at_every_step_is_the_same_fit():
    optimizer = metaopt.Optimizer(BOX, residuals=True, max_evals=60, seed=1)
    while not optimizer.done:
        points = optimizer.ask()
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell([misfit(p) for p in points])
    assert np.array_equal(optimizer.result.stderr, fit(max_evals=60).stderr)


def test_values_and_residuals_are_not_mixed_up():
    with pytest.raises(InputError, match="lm cannot minimise a single value"):
        metaopt.minimize(np.sum, BOX, "lm")
    with pytest.raises(InputError, match="not residuals"):
        metaopt.least_squares("sphere")
