"""The user's derivatives: they replace differences, pass through every scale, and are checked once."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen, rosen_der

import metaopt
from metaopt import Choice, Integer, Problem, Real, Weights
from metaopt.api.driving import finish
from metaopt.api.solve import begin
from metaopt.compiler import tiers
from metaopt.core import losses
from metaopt.core.derivatives import Derivatives
from metaopt.core.options import Options
from metaopt.engine import checkpoint
from metaopt.engine.phases.slopes import slopes_in_cube, slopes_of_outputs
from metaopt.errors import InputError, InputWarning

BOX = [(-2, 2)] * 6
TIMES = np.linspace(0, 4, 30)
READINGS = 2.5 * np.exp(-1.3 * TIMES) + np.random.default_rng(0).normal(0, 0.05, 30)


@pytest.fixture(autouse=True)
def plain_python():
    """These runs are short, and would compile kernels that no other test needs."""
    with tiers.forced(tiers.PYTHON):
        yield


class Counted:
    def __init__(self, fun):
        self.fun = fun
        self.calls = 0

    def __call__(self, *arguments):
        self.calls += 1
        return self.fun(*arguments)


def both(x):
    return rosen(x), rosen_der(x)


def decay(t, a, k):
    return a * np.exp(-k * t)


def decay_slopes(t, a, k):
    return np.column_stack([np.exp(-k * t), -a * t * np.exp(-k * t)])


@pytest.mark.parametrize("algo", ["auto", "bfgs"])
def test_rosenbrock_takes_about_as_many_calls_as_lbfgsb(algo):
    start = np.tile([-1.2, 1.0], 10)
    peer = scipy.optimize.minimize(rosen, start, jac=rosen_der, method="L-BFGS-B")
    jac = Counted(rosen_der)
    result = metaopt.minimize(rosen, x0=start, algo=algo, jac=jac, max_evals=int(1.5 * peer.nfev), seed=1)
    assert result.fun <= peer.fun
    assert result.njev == jac.calls > 50


def test_hops_find_the_icosahedron_of_thirteen_atoms():
    def lennard_jones(x):
        gaps = x.reshape(-1, 1, 3) - x.reshape(-1, 3)
        squares = np.square(gaps).sum(axis=2) + np.diag(np.full(13, np.inf)) + 1e-12
        sixth = squares**-3
        pulls = 24 * sixth * (1 - 2 * sixth) / squares
        return 2 * (sixth * (sixth - 1)).sum(), (pulls[:, :, None] * gaps).sum(axis=1).ravel()

    result = metaopt.minimize(lennard_jones, [(-2, 2)] * 39, jac=True, max_evals=2000, target=-44.3268, seed=1)
    assert result.status == "target"  # the energy is that of Wales and Doye (1997)


def test_under_jac_true_every_call_is_an_evaluation():
    fun = Counted(both)
    result = metaopt.minimize(fun, BOX, jac=True, max_evals=300, seed=1)
    assert fun.calls == result.nfev == 300
    assert result.fun < 1e-12
    assert Problem(both, BOX, jac=True)(np.zeros(6)) == 5


@pytest.mark.parametrize("keywords", [{"workers": 2}, {"timeout": 60, "on_error": "skip"}])
def test_under_jac_true_the_gradients_come_back_from_other_processes(keywords):
    here = metaopt.minimize(both, BOX, jac=True, max_evals=100, seed=1, batch=2)
    there = metaopt.minimize(both, BOX, jac=True, max_evals=100, seed=1, batch=2, **keywords)
    assert there.njev == here.njev > 10
    assert np.array_equal(there.history, here.history)


def test_a_gradient_counts_only_once_its_record_has_entered():
    derivatives = Derivatives(Problem(both, BOX, jac=True), [])
    points = np.eye(6)[:2]
    derivatives.receive([8, 7], points, {point.tobytes(): np.ones((1, 6)) for point in points})
    derivatives.keep_until(8)
    assert [derivatives.needs_evaluation(point) for point in points] == [True, False]


def test_an_algorithm_that_needs_no_slopes_never_calls_jac():
    result = metaopt.minimize(rosen, BOX, "pso", jac=lambda x: 1 / 0, max_evals=80, seed=1)
    assert result.njev == 0
    assert result.fun == metaopt.minimize(rosen, BOX, "pso", max_evals=80, seed=1).fun


@pytest.mark.parametrize("seed", range(3))
def test_the_chain_rule_agrees_with_differences_in_the_cube(seed):
    variables = {
        "rate": Real(1e-3, 1e3, log=True),
        "fixed": Real(2, 2),
        "count": Integer(1, 5),
        "open": Real(None, None),
        "shares": Weights(3),
    }
    start = {"rate": 1.0, "fixed": 2.0, "count": 2, "open": 30.0, "shares": [0.2, 0.3, 0.5]}
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=7)
    problem = Problem(lambda x: 0.0, variables, jac=lambda x: factors, maximize=True)
    workspace = begin(problem, "bfgs", Options(x0=start, seed=1)).workspace
    point_of = workspace.cube.point_of
    trial = rng.uniform(0.42, 0.58, 6)
    point = point_of(trial)
    found = slopes_in_cube(workspace.space, slopes_of_outputs(workspace, point), trial, point)[0]
    expected = [-factors @ (point_of(trial + step) - point_of(trial - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    assert found == pytest.approx(expected, rel=1e-5)


def test_slopes_by_name_serve_a_nested_choice_and_maximize():
    def height(x):
        return -((x["a"] - 1) ** 2) - (np.log(x["b"] / 3) ** 2 if x["kind"] == "curved" else 1)

    def jac(x):
        return {"a": 2 - 2 * x["a"]} | ({"b": -2 * np.log(x["b"] / 3) / x["b"]} if "b" in x else {})

    variables = {"a": Real(-5, 5), "kind": Choice({"curved": {"b": Real(0.1, 99, log=True)}, "flat": {}})}
    result = metaopt.maximize(height, variables, "bfgs", jac=jac, max_evals=60, seed=1)
    assert result.fun > -1e-18
    assert result.njev


def test_a_vectorised_pair_is_read_by_row():
    def batch(x):
        return np.square(x["a"] - 1).sum(axis=1), {"a": 2 * (x["a"] - 1)}

    result = metaopt.minimize(batch, {"a": Real(-5, 5, size=30)}, jac=True, vectorized=True, max_evals=25, seed=1)
    assert result.fun < 1e-20


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: -rosen_der(x),
        lambda x: rosen_der(x) / 2,
        lambda x: rosen_der(x)[::-1],
        lambda x: np.zeros(6),
    ],
)
def test_a_wrong_gradient_is_refused(wrong):
    with pytest.raises(InputError, match="the jac of the objective does not match"):
        metaopt.minimize(rosen, BOX, x0=np.zeros(6), jac=wrong, max_evals=50, seed=1)


@pytest.mark.parametrize("seed", range(5))
def test_a_wrong_slope_of_a_straight_line_is_refused(seed):
    with pytest.raises(InputError, match="does not match"):
        metaopt.minimize(np.sum, x0=np.zeros(3), jac=lambda x: np.full(3, 2), max_evals=50, seed=seed)


def test_a_gradient_that_is_a_little_off_is_warned_of():
    with pytest.warns(InputWarning, match="does not match"):
        metaopt.minimize(rosen, BOX, jac=lambda x: 1.01 * rosen_der(x), max_evals=30, seed=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_right_gradient_passes_at_kinks_and_bounds_and_under_noise_and_rounding(seed):
    rng = np.random.default_rng(seed)
    cases = [
        (lambda x: np.abs(x).sum(), np.sign),
        (lambda x: np.sqrt(x).sum(), lambda x: 0.5 / np.sqrt(np.maximum(x, 1e-300))),
        (lambda x: rosen(x) + rng.normal(0, 10.0**-seed), rosen_der),
        (lambda x: float(np.float32(rosen(x.astype(np.float32)))), rosen_der),
        (lambda x: round(rosen(x), 2), rosen_der),
        (lambda x: 1e14 + rosen(x), rosen_der),
    ]
    for fun, jac in cases:
        assert metaopt.minimize(fun, [(0, 2)] * 6, "bfgs", x0=np.zeros(6), jac=jac, max_evals=15, seed=seed).njev


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_right_jacobian_passes_though_many_residuals_are_lost_in_rounding_or_noise(noise):
    times = np.linspace(0, 8, 5000)
    rng = np.random.default_rng(1)

    def residuals(p):
        return decay(times, *p) - 0.1 + rng.normal(0, noise, len(times))

    for seed in range(5):
        keywords = {"x0": [2, 7], "jac": lambda p: decay_slopes(times, *p), "max_evals": 25, "seed": seed}
        with warnings.catch_warnings(action="error", category=InputWarning):
            assert metaopt.least_squares(residuals, [(1, 9), (5, 8)], "lm", **keywords).njev


@pytest.mark.parametrize("with_jac", [True, False])
def test_hock_schittkowski_71_takes_few_evaluations(with_jac):
    def gradient(x):
        return [x[3] * (x[0] + x[:3].sum()), x[0] * x[3], x[0] * x[3] + 1, x[0] * x[:3].sum()]

    constraints = [
        {"type": "ineq", "fun": lambda x, least: x.prod() - least, "jac": lambda x, _: x.prod() / x, "args": (25,)},
        NonlinearConstraint(lambda x: x @ x, 40, 40, jac=(lambda x: 2 * x) if with_jac else "2-point"),
        LinearConstraint(np.ones(4), 0, 20),
    ]
    result = metaopt.minimize(
        lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        [(1, 5)] * 4,
        x0=[1, 5, 5, 1],
        jac=gradient,
        constraints=constraints,
        max_evals=60,
        seed=1,
    )
    assert result.feasible
    assert result.fun == pytest.approx(17.0140173, abs=1e-5)


def test_a_wrong_jac_of_a_constraint_is_named():
    constraint = NonlinearConstraint(lambda x: [x.sum(), x @ x], -np.inf, 1, jac=lambda x: [np.ones(6), x])
    with pytest.raises(InputError, match=r"the jac of constraint 0 \(row 1\)"):
        metaopt.minimize(rosen, BOX, jac=rosen_der, constraints=constraint, max_evals=50, seed=1)


def test_with_n_constraints_jac_gives_a_pair():
    result = metaopt.minimize(
        lambda x: (x.sum(), [x @ x - 6]), BOX, n_constraints=1, jac=lambda x: (np.ones(6), 2 * x), max_evals=50, seed=1
    )
    assert result.fun == pytest.approx(-6, abs=1e-6)


@pytest.mark.parametrize("loss", ["linear", "soft_l1"])
def test_a_fit_and_its_errors_are_scipys(loss):
    sigma = np.linspace(0.03, 0.08, 30)
    keywords = {"sigma": sigma, "loss": loss, "jac": decay_slopes}
    values, covariance = scipy.optimize.curve_fit(decay, TIMES, READINGS, [1, 1], method="trf", **keywords)
    model = Counted(decay)
    fit = metaopt.curve_fit(
        lambda t, a, k: model(t, a, k), TIMES, READINGS, x0=[1, 1], max_evals=30, **keywords, seed=1
    )
    assert list(fit.x.values()) == pytest.approx(values, rel=1e-4)
    assert list(fit.stderr.values()) == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)
    assert fit.njev > 3


@pytest.mark.parametrize("kind", range(1, len(losses.LOSSES)))
def test_the_slope_of_a_shrunk_residual_is_its_difference(kind):
    loss = losses.Loss(kind, 0.7)
    residuals = np.array([-5, -0.5, 1e-3, 0.2, 3])
    low, outputs, high = (np.array([losses.shrunk(loss, r + step) for r in residuals]) for step in (-1e-6, 0, 1e-6))
    assert losses.shrinking(loss, outputs) == pytest.approx((high - low) / 2e-6, rel=1e-5)


def test_where_jac_fails_a_fit_takes_differences():
    keywords = {"x0": [1, 1], "jac": lambda p: np.full((30, 2), np.nan), "max_evals": 100, "seed": 1}
    with pytest.warns(InputWarning, match="fails at the point"):
        fit = metaopt.least_squares(lambda p: decay(TIMES, *p) - READINGS, **keywords)
    assert fit.x == pytest.approx([2.5, 1.3], rel=0.05)
    assert np.isfinite(fit.stderr).all()


@pytest.mark.parametrize("jac", [rosen_der, True])
def test_scipy_passes_it_on(jac):
    fun = Counted(both if jac is True else rosen)
    options = {"maxfev": 100, "seed": 1}
    result = scipy.optimize.minimize(fun, np.zeros(6), jac=jac, method=metaopt.scipy_method, options=options)
    assert result.fun < 1e-12
    assert result.njev > 20
    assert fun.calls == 100


@pytest.mark.parametrize("jac", [rosen_der, True])
def test_a_resumed_run_pays_for_no_logged_point(jac, tmp_path):
    fun = Counted(both if jac is True else rosen)
    keywords = {"jac": jac, "max_evals": 120, "seed": 1, "log": tmp_path / "log.csv"}
    metaopt.minimize(fun, BOX, callback=lambda result: result.nfev >= 30, **keywords)
    resumed = metaopt.minimize(fun, BOX, resume=True, **keywords)
    assert resumed.fun < 1e-10
    assert fun.calls <= 121  # one checks that the function, whose count has changed, gives the same values


def test_a_checkpoint_goes_on_as_if_nothing_had_happened(tmp_path):
    def new_run(callback=None):
        return begin(Problem(rosen, BOX, jac=rosen_der), "auto", Options(max_evals=60, seed=1, callback=callback))

    def save(result):
        if result.nfev == 20:
            checkpoint.save(tmp_path / "run.npz", run, {})

    run = new_run(save)
    whole = finish(run)
    second = new_run()
    assert checkpoint.restore(tmp_path / "run.npz", second, {})[0]
    resumed = finish(second)
    assert (resumed.fun, resumed.njev) == (whole.fun, whole.njev)


def test_an_optimizer_calls_jac_itself():
    optimizer = metaopt.Optimizer(BOX, jac=rosen_der, x0=np.zeros(6), max_evals=90, seed=1)
    while not optimizer.done:
        optimizer.tell([rosen(x) for x in optimizer.ask()])
        if optimizer.result.nfev == 20:
            optimizer = pickle.loads(pickle.dumps(optimizer))
    assert optimizer.result.fun < 1e-12


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"jac": np.ones(6)}, "jac must be a function"),
        ({"jac": True}, "must return a pair"),
        ({"jac": lambda x: x[:5]}, "each of the 6 coordinates"),
        ({"jac": lambda x: None}, "must give real numbers"),
        ({"jac": lambda x: np.eye(6)}, "for each of 1 values"),
        ({"jac": True, "compile": True}, "function of its own"),
        ({"jac": rosen_der, "objectives": 2}, "several objectives"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        metaopt.minimize(rosen, BOX, max_evals=30, seed=1, **keywords)


def test_a_series_or_a_table_of_slopes_is_read_by_its_names():
    def slopes(p):
        return pd.DataFrame(decay_slopes(TIMES, **p), columns=["a", "k"])[["k", "a"]]

    def misfit(p):
        return decay(TIMES, **p) - READINGS

    space = {"a": (0, 5), "k": (0, 5)}
    peer = scipy.optimize.curve_fit(decay, TIMES, READINGS)[0]
    fit = metaopt.least_squares(misfit, space, "lm", jac=slopes, max_evals=60, seed=1)
    gradient = {"jac": lambda p: 2 * slopes(p).T @ misfit(p), "max_evals": 60, "seed": 1}
    descent = metaopt.minimize(lambda p: misfit(p) @ misfit(p), space, "bfgs", **gradient)
    for result in fit, descent:
        assert result.njev and list(result.x.values()) == pytest.approx(peer, rel=1e-4)


@pytest.mark.parametrize(("jac", "cause"), [(lambda x: x * np.nan, "not finite"), (lambda x: x.grad, "AttributeError")])
def test_a_jac_that_always_fails_is_warned_of_with_its_cause(jac, cause):
    with pytest.warns(InputWarning, match=f"the jac of the objective fails at .*{cause}"):
        metaopt.minimize(rosen, BOX, "bfgs", jac=jac, on_error="skip", max_evals=40, seed=1)


@pytest.mark.parametrize("algo", ["bfgs", "auto"])
def test_differences_take_the_place_of_a_jac_that_always_fails(algo):
    with pytest.warns(InputWarning, match="Differences take its place"):
        result = metaopt.minimize(rosen, BOX, algo, jac=lambda x: x * np.nan, max_evals=3000, seed=1)
    assert result.fun < 1e-8
    assert result.njev <= 5
