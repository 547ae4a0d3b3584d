"""Stopping, starting points, constraints and SciPy's interface, alone and together."""

import math
import pickle
import sys
import time
import types

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import metaopt

BOX = [(-5, 5)] * 4


def bowl(x):
    return float(((x - 1) ** 2).sum())


def run(fun=bowl, bounds=BOX, **options):
    return metaopt.minimize(fun, bounds, **{"algo": "haco-ba", "max_evals": 4000, "seed": 1} | options)


def test_a_target_ends_the_run_in_either_direction():
    low = run(target=1e-3)
    high = metaopt.maximize(lambda x: -bowl(x), BOX, "haco-ba", max_evals=4000, seed=1, target=-1e-3)
    assert low.fun == -high.fun <= 1e-3
    assert low.nfev == high.nfev < 2000
    assert "target" in low.message


def test_an_infeasible_point_does_not_meet_the_target():
    result = run(target=0.5, constraints=Bounds([2, -5, -5, -5], 5))
    assert result.fun == pytest.approx(1, abs=1e-3)
    assert "budget" in result.message


def test_a_time_limit_stops_within_a_slow_generation():
    result = run(lambda x: time.sleep(0.01) or bowl(x), algo="pso:pop=1000", max_time=0.05)
    assert 1 <= result.nfev < 20
    assert "time limit" in result.message


def test_a_time_limit_stops_a_compiled_run():
    result = metaopt.minimize("rastrigin", algo="pso", max_evals=10**13, max_time=0.05)
    assert result.success
    assert "time limit" in result.message


def raise_stop():
    raise StopIteration


@pytest.mark.parametrize("stop", [lambda: True, raise_stop])
def test_a_callback_sees_each_generation_and_can_stop(stop):
    seen = []
    result = run(algo="pso:pop=10", callback=lambda so_far: seen.append(so_far.nfev) or (so_far.nfev == 30 and stop()))
    assert seen == [10, 20, 30]
    assert "callback" in result.message


@pytest.mark.parametrize("count", [1, 5, 70])
def test_x0_comes_first_and_exactly(count):
    start, seen = np.random.default_rng(0).uniform(-5, 5, (count, 4)), []
    start[-1] = 1.0 + 1e-15
    result = run(lambda x: seen.append(x.copy()) or bowl(x), algo="pso:pop=20", max_evals=200, x0=start)
    assert np.array_equal(seen[:count], start)
    assert np.array_equal(result.x, start[-1])


def test_a_result_that_is_not_feasible_says_so_and_is_the_nearest():
    result = run(constraints=LinearConstraint(np.ones(4), 21, np.inf))
    assert not result.success
    assert not result.feasible
    assert result.violation == pytest.approx(1, abs=1e-3)
    assert "no feasible point" in result.message


def test_hock_and_schittkowskis_problem_71_with_its_equality():
    constraints = [NonlinearConstraint(np.prod, 25, np.inf), NonlinearConstraint(lambda x: x @ x, 40, 40)]
    result = run(lambda x: x[0] * x[3] * x[:3].sum() + x[2], [(1, 5)] * 4, algo="haco-ba+sqp", constraints=constraints)
    assert result.feasible
    assert result.fun == pytest.approx(17.0140173, rel=1e-3)


def test_integers_and_constraints_agree_with_scipys_exact_solver():
    gains, limit = np.array([5.0, 4, 3, 7]), LinearConstraint([[2, 3, 1, 4], [4, 1, 2, 3]], ub=[17, 19])
    exact = scipy.optimize.milp(-gains, integrality=1, bounds=Bounds(0, 9), constraints=limit)
    result = run(lambda x: -gains @ x, [(0, 9)] * 4, integrality=True, constraints=limit)
    assert result.fun == pytest.approx(exact.fun)


def test_everything_at_once_pickled_at_every_step_equals_minimize():
    options = {
        "algo": "haco-ba",
        "max_evals": 1500,
        "seed": 5,
        "x0": [3, 2, 0.1, 0.3],
        "integrality": [1, 1, 0, 0],
        "constraints": NonlinearConstraint(lambda x: x[0] + x[1], 4, np.inf),
        "target": 2.001,
    }
    optimizer = metaopt.Optimizer(BOX, **options)
    while not optimizer.done:
        points = optimizer.ask()
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell(bowl(x) for x in points)
    direct = run(**options)
    assert np.array_equal(optimizer.result.history, direct.history)
    assert direct.x[:2].tolist() == [2, 2]
    assert "target" in direct.message


def test_as_a_method_of_scipy():
    steps = []
    found = scipy.optimize.minimize(
        lambda x, centre: bowl(x - centre),
        np.zeros(3),
        args=(1.0,),
        method=metaopt.scipy_method,
        bounds=Bounds(-5, 5),
        constraints={"type": "ineq", "fun": lambda x: 1.5 - x[0]},
        callback=lambda intermediate_result: steps.append(intermediate_result.fun),
        options={"algo": "haco-ba", "maxfev": 3000, "seed": 1},
    )
    assert isinstance(found, scipy.optimize.OptimizeResult)
    assert found.x == pytest.approx([1.5, 2, 2], abs=1e-3)
    assert (found.nfev, found.status, steps[-1]) == (3000, 0, found.fun)


@pytest.mark.parametrize("algo", ["auto", "pso+sqp"])
def test_a_narrow_band_is_searched_along_its_length(algo):
    ring = NonlinearConstraint(lambda x: x @ x, 1 - 1e-5, 1 + 1e-5)
    result = metaopt.minimize(np.sum, [(-5, 5)] * 4, algo, constraints=ring, max_evals=3000, seed=1)
    assert result.feasible and result.fun == pytest.approx(-2, abs=1e-3)


def test_constraints_add_to_those_of_a_problem():
    problem = metaopt.Problem(np.sum, [(-5, 5)] * 2, constraints={"type": "ineq", "fun": lambda x: x[0] - 1})
    result = metaopt.minimize(problem, constraints={"type": "ineq", "fun": lambda x: x[1] - 2}, max_evals=3000, seed=1)
    assert result.x == pytest.approx([1, 2], abs=1e-3)


@pytest.mark.parametrize("algo", ["auto", "gwo"])
def test_fixed_coordinates_cost_the_search_nothing(algo):
    alone = run(algo=algo, max_evals=300, x0=[2, 3, 4, 0])
    bounds = [(7, 7), *BOX, *[(-2, -2)] * 50]
    beside = run(lambda x: bowl(x[1:5]), bounds, algo=algo, max_evals=300, x0=[7, 2, 3, 4, 0, *[-2] * 50])
    assert beside.x.tolist() == [7, *alone.x, *[-2] * 50]


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e9])
def test_an_equality_holds_in_any_units(unit):
    area = NonlinearConstraint(np.prod, 0.09 * unit**2, 0.09 * unit**2)
    result = run(np.sum, [(0, unit)] * 2, algo="haco-ba+sqp", constraints=area, max_evals=1000)
    assert result.x / unit == pytest.approx(0.3, rel=1e-3)


@pytest.mark.parametrize("workers", [1, 2])
def test_keep_feasible_spares_the_objective(workers):
    ordered = LinearConstraint([1, -1, 0, 0], lb=0, keep_feasible=True)
    result = run(lambda x: sum((x - 1) ** 2) + math.sqrt(x[0] - x[1]), constraints=ordered, workers=workers)
    assert result.fun < 0.05


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_an_optimum_on_many_linear_limits_is_scipys_isotonic_fit(form):
    data = np.random.default_rng(0).uniform(-3, 3, 20) + np.linspace(-1, 1, 20)
    rising = LinearConstraint(form(np.diff(np.eye(20), axis=0)), lb=0)
    result = run(lambda x: np.sum((x - data) ** 2), [(-5, 5)] * 20, algo="lshade", constraints=rising, max_evals=8000)
    assert result.feasible and result.x == pytest.approx(scipy.optimize.isotonic_regression(data).x, abs=1e-3)


def test_a_module_that_has_no_file_reaches_the_workers(monkeypatch):
    module = types.ModuleType("only_here")
    exec("def cost(x): return 0.0", vars(module))
    monkeypatch.setitem(sys.modules, "only_here", module)
    assert run(module.cost, workers=2, max_evals=20).fun == 0


def by_scipy(**options):
    options = {"bounds": [(-5, 5)], "options": {"algo": "de:pop=10", "maxfev": 200, "seed": 1}} | options
    return scipy.optimize.minimize(bowl, [9.0, 0, 0], method=metaopt.scipy_method, **options)


def test_scipys_maxiter_nit_broadcast_bounds_and_x0_outside_them():
    found = by_scipy(options={"algo": "de:pop=10", "maxiter": 4, "seed": 1})
    assert (found.nit, found.nfev, found.success, found.message) == (4, 50, True, "reached maxiter, 4")


def test_scipys_maxcv_is_the_largest_violation():
    assert by_scipy(constraints=Bounds([6, 8, -5], 9)).maxcv == pytest.approx(3)


def test_a_callbacks_stop_has_scipys_status():
    found = by_scipy(callback=lambda x: raise_stop())
    assert (found.status, found.success, found.nit) == (99, False, 0)
