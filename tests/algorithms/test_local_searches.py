import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, rosen

import metaopt


@given(st.integers(1, 8), st.integers(0, 10**6))
def test_bfgs_agrees_with_bounded_least_squares(dim, seed):
    rng = np.random.default_rng(seed)
    matrix, wanted = rng.normal(size=(dim + 2, dim)), 3 * rng.normal(size=dim + 2)
    exact = 2 * lsq_linear(matrix, wanted, (-1, 1), method="bvls").cost
    found = metaopt.minimize(
        lambda x: np.sum((matrix @ x - wanted) ** 2), [(-1, 1)] * dim, "bfgs", max_evals=100 * dim, seed=seed
    )
    assert found.fun == pytest.approx(exact, rel=1e-8)


def test_bfgs_follows_rosenbrocks_valley_from_the_classic_start():
    result = metaopt.minimize(rosen, [(-50, 50)] * 2, "bfgs", x0=[-1.2, 1], max_evals=300, seed=1)
    np.testing.assert_allclose(result.x, 1, atol=1e-5)


def test_bfgs_is_blind_to_units():
    weights = np.logspace(-6, 6, 30)
    result = metaopt.minimize(lambda x: (x - 1) ** 2 @ weights, [(-5, 5)] * 30, "bfgs", max_evals=1000, seed=1)
    assert result.fun < 1e-8


def test_coordinate_search_finds_schwefels_far_minimum():
    result = metaopt.minimize(
        lambda x: -x @ np.sin(np.sqrt(abs(x))), [(-500, 500)] * 20, "coordinate", max_evals=1500, seed=1
    )
    np.testing.assert_allclose(result.x, 420.9687, atol=0.5)


def test_coordinate_search_tries_each_value_of_an_integer():
    table = np.random.default_rng(0).random((6, 12))
    options = {"integrality": True, "max_evals": 90, "seed": 1}
    result = metaopt.minimize(lambda x: table[range(6), x.astype(int)].sum(), [(0, 11)] * 6, "coordinate", **options)
    assert result.x.tolist() == table.argmin(axis=1).tolist()


@pytest.mark.parametrize("fun", [lambda x: np.float32(rosen(x) + 1), lambda x: rosen(x.astype(np.float32)) + 1])
def test_bfgs_descends_on_float32_values(fun):
    assert (
        np.median([metaopt.minimize(fun, [(-5, 5)] * 5, "bfgs", max_evals=1000, seed=s).fun for s in range(5)]) < 1.001
    )


@pytest.mark.parametrize("algo", ["bfgs", "coordinate"])
def test_restarts_stay_in_one_stage(algo):
    optimizer = metaopt.Optimizer([(-5, 5)] * 2, algo, max_evals=2000, seed=1)
    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell(np.sum((points - 1) ** 2, axis=1))
    assert optimizer.run.workspace.schedule.count == 1


def test_coordinate_search_goes_to_a_parabolas_vertex():
    result = metaopt.minimize(lambda x: (x - 1) ** 2 @ [1, 9, 99], [(-5, 5)] * 3, "coordinate", max_evals=30, seed=1)
    assert result.fun < 1e-20
