"""Equalities are met by the projection if they are linear, and otherwise by `auto`, or by a turn of `sqp`."""

import pickle

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt

BOX = [(-5, 5)] * 4
SPHERE = NonlinearConstraint(lambda x: x @ x, 1, 1)


def bowl(x):
    return np.sum((x - 1) ** 2, axis=-1)


@pytest.mark.parametrize("algo", ["de+sqp", "pso+sqp", "random+sqp", "cmaes+sqp", "auto"])
def test_any_algorithm_ends_on_a_nonlinear_equality_within_its_budget(algo):
    calls = []
    counted = NonlinearConstraint(lambda x: calls.append(1) or x @ x, 1, 1)
    result = metaopt.minimize(bowl, BOX, algo, constraints=counted, max_evals=400, seed=1)
    assert result.feasible and result.fun == pytest.approx(1, abs=1e-5) and len(calls) == result.nfev == 400


@pytest.mark.parametrize("stop", [{"max_time": 0.5}, {"patience": 200}])
def test_another_stopping_rule_leaves_sqp_its_turn(stop):
    result = metaopt.minimize(bowl, BOX, "de+sqp", constraints=SPHERE, max_evals=10**9, seed=1, **stop)
    assert result.status in ("time", "patience") and result.feasible and result.fun == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("algo", "only_de"), [("de:pop=20", True), ("de:pop=20+sqp", False)])
def test_only_the_algorithms_that_are_named_run(algo, only_de):
    optimizer, seen = metaopt.Optimizer(BOX, algo, constraints=SPHERE, max_evals=400, seed=1), set()
    while optimizer.nfev < 220:
        seen.add(len(points := optimizer.ask()))
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell(bowl(points))
    assert 20 in seen and (seen == {20}) == only_de


@pytest.mark.parametrize(
    ("algo", "limits", "advice"),
    [("random", (1, 1), "auto or random+sqp"), ("auto", (-2, -1), "constraints can all hold within the bounds")],
)
def test_a_run_that_ends_infeasible_says_what_to_try(algo, limits, advice):
    constraint = NonlinearConstraint(SPHERE.fun, *limits)
    result = metaopt.minimize(bowl, BOX, algo, constraints=constraint, max_evals=300, seed=1)
    assert not result.success and advice in result.message


def test_nearly_parallel_linear_equalities_hold_at_every_point():
    rows = np.array([[1, 1, 1, 1], [1, 1, 1, 1.001], [2, 2, 2, 2]])
    limits = LinearConstraint(rows, *[rows @ [0.5, 0, 0, 1]] * 2)
    points = metaopt.Optimizer(BOX, "de", constraints=limits, seed=1).ask()
    assert np.abs(points @ rows.T - limits.lb).max() < 1e-9


@pytest.mark.parametrize("algo", ["auto", "de+sqp"])
def test_many_linear_equalities_give_the_least_norm_solution(algo):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 200))
    totals = rows @ rng.uniform(-1, 1, 200)
    limits = LinearConstraint(rows, totals, totals)
    result = metaopt.minimize(bowl, BOX * 50, algo, constraints=limits, max_evals=2000, seed=1)
    nearest = 1 + np.linalg.lstsq(rows, totals - rows.sum(axis=1))[0]
    assert result.feasible and result.x == pytest.approx(nearest, abs=1e-3)
