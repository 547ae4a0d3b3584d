"""`curve_fit`, against SciPy and against simulated data whose truth is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import metaopt
from metaopt import InputError, Real

T = np.linspace(0, 4, 30)
SIGMA = np.linspace(0.01, 0.05, 30)
BOUNDS = {"height": (0, 10), "rate": Real(0.01, 100, log=True), "floor": (-5, 5)}


def decay(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


TRUTH = decay(T, 2.5, 1.3, 0.5)
Y = TRUTH + np.random.default_rng(0).normal(0, SIGMA)


def fit(model=decay, x=T, y=Y, bounds=BOUNDS, **options):
    return metaopt.curve_fit(model, x, y, bounds, **{"seed": 1} | options)


def assert_agrees(found, values, covariance):
    stderr = np.sqrt(covariance.diagonal())
    assert np.abs((list(found.x.values()) - values) / stderr).max() < 0.01
    assert list(found.stderr.values()) == pytest.approx(stderr, rel=0.01)


@pytest.mark.parametrize("absolute_sigma", [False, True])
@pytest.mark.parametrize("sigma", [None, 0.3, SIGMA, np.outer(SIGMA, SIGMA) * 0.5 ** np.abs(T - T[:, None])])
def test_values_and_errors_are_scipys(sigma, absolute_sigma):
    found = fit(sigma=sigma, absolute_sigma=absolute_sigma)
    assert list(found.x) == ["height", "rate", "floor"] and found.status == "converged" and found.nfev < 500
    sigma = np.full(30, sigma) if np.isscalar(sigma) else sigma
    assert_agrees(found, *optimize.curve_fit(decay, T, Y, [2, 1, 0], sigma, absolute_sigma))


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan"])
def test_each_loss_is_scipys(loss):
    y = Y + np.where(np.arange(30) % 9 == 4, 0.8, 0)
    options = {"sigma": SIGMA, "loss": loss, "f_scale": 2.0}
    found = fit(y=y, **options)
    values, covariance = optimize.curve_fit(decay, T, y, [2.5, 1.3, 0.5], method="trf", ftol=1e-14, **options)
    assert_agrees(found, values, covariance)
    cost = optimize.least_squares(lambda p: (decay(T, *p) - y) / SIGMA, values, loss=loss, f_scale=2.0).cost
    assert found.fun == pytest.approx(2 * cost)


def test_the_band_of_a_line_is_the_textbooks_also_against_unix_time():
    seconds = np.linspace(0, 600, 20)
    y = 3 + 0.01 * seconds + np.random.default_rng(1).normal(0, 0.1, 20)
    found = fit(lambda t, slope, offset: slope * t + offset, 1.7e9 + seconds, y, [(-1, 1), (-1e9, 1e9)])
    new = np.array([-100.0, 300, 900])
    line = stats.linregress(seconds, y)
    reach = stats.t.ppf(0.95, 18) * line.stderr * np.sqrt(seconds.var() + (new - seconds.mean()) ** 2)
    value, low, high = found.predict(1.7e9 + new, level=0.9)
    assert value == pytest.approx(line.intercept + line.slope * new, abs=1e-3)
    assert high - value == pytest.approx(reach, rel=1e-3) and value - low == pytest.approx(reach, rel=1e-3)


def test_the_band_holds_the_true_curve_as_often_as_it_says():
    held = []
    for seed in range(100):
        y = TRUTH + np.random.default_rng(seed).normal(0, SIGMA)
        _, low, high = fit(y=y, sigma=SIGMA, x0=[2, 1, 0], max_evals=80).predict(T, level=0.8)
        held.append((low <= TRUTH) & (high >= TRUTH))
    assert 0.73 < np.mean(held) < 0.87


def test_the_band_is_endless_where_a_parameter_is_free_and_stays_within_a_bound():
    free = fit(lambda t, a, b: a * b * np.exp(-t), bounds=[(0.1, 10)] * 2)
    assert free.predict(1.0)[1:] == (-np.inf, np.inf)
    held = fit(lambda t, a, b: a * np.exp(-t) - np.sqrt(b), bounds=[(0, 10), (0, 1)])
    assert held.on_bound == ("b",) and np.isfinite(held.predict(T)).all()


def test_complex_readings_are_their_two_parts():
    def impedance(w, resistance, delay):
        return resistance / (1 + 1j * w * delay)

    def parts(w, *parameters):
        return impedance(w, *parameters).view(float)

    y = impedance(T, 3, 0.7) + np.random.default_rng(2).normal(0, 0.02, 60).view(complex)
    found = fit(impedance, y=y, bounds=[(0, 10), (0, 10)])
    assert_agrees(found, *optimize.curve_fit(parts, T, y.view(float), [3, 1]))
    value, low, high = found.predict(T[1:])
    assert (low.real < value.real).all() and (value.imag < high.imag).all()


GAP = np.arange(30) == 17


@pytest.mark.parametrize(
    "data",
    [
        {"y": np.where(GAP, np.nan, Y)},
        {"y": np.ma.array(Y + 9 * GAP, mask=GAP)},
        {"y": pd.Series(Y).mask(GAP).tolist(), "x": pd.Series(T)},
        {"x": np.where(GAP, np.nan, T)},
        {"sigma": np.where(GAP, np.nan, 1.0)},
    ],
)
def test_a_missing_reading_is_left_out_with_a_note(data):
    found = fit(**data)
    assert "left out 1 of 30 readings" in found.message and found.degrees_of_freedom == 26
    assert_agrees(found, *optimize.curve_fit(decay, T[~GAP], Y[~GAP], [2, 1, 0]))


@pytest.mark.parametrize(
    ("model", "bounds", "names"),
    [
        (decay, dict(reversed(BOUNDS.items())), "height rate floor"),
        (decay, optimize.Bounds(0, 10), "height rate floor"),
        (lambda t, *p: decay(t, *p), BOUNDS.values(), "p0 p1 p2"),
        (lambda t, *p: decay(t, *p), BOUNDS, "height rate floor"),
        (lambda t, **p: decay(t, **p), BOUNDS, "height rate floor"),
        (lambda t, height, unit=1, *, rate, floor: unit * decay(t, height, rate, floor), BOUNDS, "height rate floor"),
    ],
)
def test_parameters_are_named_after_the_model(model, bounds, names):
    found = fit(model, bounds=bounds)
    assert list(found.x) == names.split() and list(found.x.values()) == pytest.approx([2.5, 1.3, 0.5], rel=0.03)


def test_several_predictors():
    x = np.array([T, np.cos(3 * T)])
    y = 2 * x[0] - x[1] + Y - TRUTH
    assert_agrees(
        fit(lambda x, a, b: a * x[0] + b * x[1], tuple(x), y, [(-5, 5)] * 2),
        *optimize.curve_fit(lambda x, a, b: a * x[0] + b * x[1], x, y),
    )


def test_printing_gives_a_table_and_pickling_keeps_the_curve():
    found = pickle.loads(pickle.dumps(fit(sigma=SIGMA)))
    values, covariance = optimize.curve_fit(decay, T, Y, [2, 1, 0], SIGMA)
    chi_square = np.sum(((decay(T, *values) - Y) / SIGMA) ** 2)
    lines = str(found).splitlines()
    assert lines[2].split() == ["rate", f"{values[1]:.3f}", f"{covariance[1, 1] ** 0.5:.3f}"]
    assert f"reduced chi-square {chi_square / 27:.4g}, with 27 degrees of freedom" in lines
    correlation = covariance[1, 2] / np.sqrt(covariance[1, 1] * covariance[2, 2])
    assert f"strong correlations: rate and floor {correlation:+.3f}" in lines
    assert found.predict(T)[0] == pytest.approx(decay(T, *values))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bounds": None}, r"a \(low, high\) pair for each parameter \(height, rate, floor\)"),
        ({"bounds": ([0, 0, 0], [9, 9, 9])}, "zip"),
        ({"bounds": {"height": (0, 1), "rate": (0, 1)}}, "no .* for floor"),
        ({"bounds": BOUNDS | {"flor": (0, 1)}}, "Did you mean floor"),
        ({"y": Y[:-1]}, r"returns the shape \(30,\), but y has the shape \(29,\)"),
        ({"y": Y * np.nan}, "no reading"),
        ({"y": np.where(GAP, np.inf, Y)}, "infinite at index 17"),
        ({"y": ["a"] * 30}, "y must be an array of numbers"),
        ({"sigma": np.where(GAP, 0, 1)}, "above 0, but is 0 at index 17"),
        ({"sigma": SIGMA[:3]}, "sigma must be a number"),
        ({"sigma": -np.eye(30)}, "positive definite"),
        ({"loss": "l1"}, "soft_l1"),
        ({"x0": [1, 1]}, "a value for each of height, rate, floor"),
        ({"model": lambda t, height, rate, floor: 1j * t}, "complex"),
        ({"p0": [1, 1, 1]}, "curve_fit: unknown keyword 'p0'"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(InputError, match=words):
        fit(**options)


@pytest.mark.parametrize("container", [pd.DataFrame, dict])
def test_slopes_that_have_the_parameters_names_are_read_by_them(container):
    def slopes(t, height, rate, floor):
        return container({"floor": 1.0, "rate": -height * t * np.exp(-rate * t), "height": np.exp(-rate * t)})

    found = fit(jac=slopes)
    assert found.njev
    assert_agrees(found, *optimize.curve_fit(decay, T, Y))


def test_series_in_different_orders_get_a_warning():
    with pytest.warns(metaopt.InputWarning, match="x and y have the same index in different orders"):
        fit(x=pd.Series(T), y=pd.Series(Y).sort_values(), max_evals=20)


def test_the_figure_names_its_axes_after_the_columns():
    table = pd.DataFrame({"time (s)": [0.0, 1, 2, 3], "signal (V)": [0.1, 1.9, 4.1, 6.0]})
    fit = metaopt.curve_fit(lambda t, slope: slope * t, table["time (s)"], table["signal (V)"], [(0, 5)], seed=1)
    curve, residual = fit.plot().axes
    assert (residual.get_xlabel(), curve.get_ylabel()) == ("time (s)", "signal (V)")
