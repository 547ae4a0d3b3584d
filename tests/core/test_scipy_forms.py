"""What users of SciPy write is taken, by SciPy's rules, or refused in their own words."""

import pickle
from types import MappingProxyType

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import metaopt
from metaopt import Binary, Choice, InputError, Integer, Permutation, Problem, Real

BOX = [(-5, 5)] * 2


def bowl(x):
    return float(((x - 2) ** 2).sum())


def below(x, limit=1.0):
    return limit - x[0]


def by_scipy(method, **given):
    options = {"algo": "sqp", "maxfev": 200, "seed": 1} if callable(method) else {}
    options["ftol"] = 1e-9
    return scipy.optimize.minimize(bowl, [0, 0], method=method, options=options, **{"bounds": BOX} | given)


FORMS = {
    "capitals": lambda: [{"type": "INEQ", "fun": below}, {"type": "Eq", "fun": lambda x: x[1] - 3}],
    "a generator": lambda: ({"type": "ineq", "fun": lambda x, k=k: 1 - x[k]} for k in range(2)),
    "an array of them": lambda: np.array([{"type": "ineq", "fun": below}]),
    "a dict's values": lambda: {"first": {"type": "ineq", "fun": below}}.values(),
    "a set": lambda: {NonlinearConstraint(below, 0, np.inf)},
    "args in an array": lambda: [{"type": "ineq", "fun": below, "args": np.array([0.5]), "jac": None}],
    "no values": lambda: [{"type": "ineq", "fun": lambda x: []}, {"type": "ineq", "fun": below}],
    "an infinite value": lambda: [{"type": "ineq", "fun": lambda x: np.inf if x[0] < -4 else below(x)}],
}


@pytest.mark.parametrize("form", FORMS)
def test_constraints_mean_what_they_mean_to_slsqp(form):
    ours = by_scipy(metaopt.scipy_method, constraints=FORMS[form]())
    assert ours.success
    assert ours.x == pytest.approx(by_scipy("SLSQP", constraints=FORMS[form]()).x, abs=1e-4)


def test_a_problem_keeps_constraints_that_came_from_a_generator():
    problem = Problem(bowl, BOX, constraints=(MappingProxyType({"type": "ineq", "fun": below}) for _ in range(1)))
    for seed in range(2):
        assert metaopt.minimize(problem, algo="sqp", max_evals=100, seed=seed).x == pytest.approx([1, 2], abs=1e-4)


@pytest.mark.parametrize(
    "constraint",
    [
        NonlinearConstraint(lambda x: x, 0, np.inf, keep_feasible=[True, False]),
        NonlinearConstraint(lambda x: x, [0, 1], [np.inf, 1], keep_feasible=True),
        Bounds([0, 6], np.inf, keep_feasible=[True, False]),
        LinearConstraint(np.eye(2), [0, 6], [np.inf, 6], keep_feasible=True),
    ],
)
def test_keep_feasible_holds_for_each_component_and_for_no_equality(constraint):
    seen = []

    def recorded(x):
        seen.append(x.copy())
        return bowl(x)

    metaopt.minimize(recorded, BOX, "sqp", constraints=constraint, x0=[[1, -1], [-1, 1]], max_evals=60, seed=1)
    first, second = np.transpose(seen)
    assert first.min() >= 0
    assert (second < np.max(constraint.lb) - 1e-3).any()


def test_the_result_prints_and_pickles():
    found = by_scipy(metaopt.scipy_method)
    assert "success: True" in str(found)
    assert pickle.loads(pickle.dumps(found)).failures == {}


def test_minimize_scalar():
    def valley(x, centre):
        assert isinstance(x, float)
        return np.cosh(x - centre)

    given = {"bounds": (-3, 4), "args": (1.5,)}
    ours = scipy.optimize.minimize_scalar(valley, method=metaopt.scipy_method, options={"maxfev": 100}, **given)
    assert ours.x == pytest.approx(scipy.optimize.minimize_scalar(valley, **given).x, abs=1e-4)
    with pytest.raises(InputError, match="minimize_scalar finite bounds"):
        scipy.optimize.minimize_scalar(np.cosh, bracket=(0, 1), method=metaopt.scipy_method)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bounds": [(0, 1), (0, np.nan)]}, r"coordinate 1 are \(0.0, nan\)"),
        ({"bounds": [(0, 1)] * 3}, "one for each of x0's 2 values"),
        ({"constraints": {"type": "le", "fun": below}}, "'type' of constraint 0 must be .* not 'le'"),
        ({"constraints": {"type": "eq"}}, "'fun' of constraint 0 must be a function"),
        ({"constraints": NonlinearConstraint(below, None, 1)}, "None and 1; a side without a limit is -np.inf"),
        ({"constraints": NonlinearConstraint(below, [0, 0], 1, keep_feasible=[1, 0, 1])}, "3 values of keep_feasible"),
    ],
)
def test_a_message_shows_what_was_written(given, message):
    with pytest.raises(InputError, match=message):
        by_scipy(metaopt.scipy_method, **given)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Real(0, 1, prior="log-uniform"), "unknown Real keyword 'prior'"),
        (lambda: Integer(0, 1, sizes=2), "unknown Integer keyword 'sizes'. Did you mean size"),
        (lambda: Real(0, 1, True), r"it is written Real\(low, high, log=, size=, step=\)"),
        (lambda: Real(1, 9, log="uniform"), "log of a Real must be True or False"),
        (lambda: Integer(5), "Integer: missing a required argument: 'high'"),
        (lambda: Choice("a", "b"), r"it is written Choice\(options, size=, ordered=\)"),
        (lambda: Binary(n=3), "unknown Binary keyword 'n'"),
        (lambda: Permutation(), "Permutation: missing a required argument: 'size'"),
        (lambda: Problem(bowl, BOX, constraint=()), "unknown Problem keyword 'constraint'. Did you mean constraints"),
    ],
)
def test_a_call_that_does_not_fit_names_the_class(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
