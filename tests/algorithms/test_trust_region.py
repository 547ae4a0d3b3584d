import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import metaopt
from metaopt.algorithms.numerics import quadratic_model

SEEDS = st.integers(0, 10**6)


def step_for(gradient, hessian, radius, lower, upper):
    step = np.zeros(len(gradient))
    quadratic_model.minimise(gradient, hessian, radius, lower, upper, step)
    return step


@given(st.integers(1, 8), SEEDS)
def test_with_room_the_step_is_newtons(dim, seed):
    rng, wide = np.random.default_rng(seed), np.full(dim, 1e6)
    gradient, root = rng.normal(size=dim), rng.normal(size=(dim + 3, dim))
    step = step_for(gradient, root.T @ root, 1e6, -wide, wide)
    np.testing.assert_allclose(step, np.linalg.solve(root.T @ root, -gradient), atol=1e-8)


@given(st.integers(1, 8), SEEDS, st.floats(0.01, 3))
def test_any_step_descends_within_the_region_and_the_box(dim, seed, radius):
    rng = np.random.default_rng(seed)
    gradient, half, lower, upper = rng.normal(size=dim), rng.normal(size=(dim, dim)), -rng.random(dim), rng.random(dim)
    step = step_for(gradient, half + half.T, radius, lower, upper)
    assert np.linalg.norm(step) <= radius + 1e-9 and (step >= lower - 1e-9).all() and (step <= upper + 1e-9).all()
    assert gradient @ step + step @ half @ step < 0


@given(st.integers(1, 4), SEEDS)
def test_enough_points_give_back_a_quadratic(dim, seed):
    rng = np.random.default_rng(seed)
    slope, root, offsets = 0.1 * rng.normal(size=dim), rng.normal(size=(dim + 3, dim)), rng.normal(size=(200, dim))
    offsets /= np.linalg.norm(offsets, axis=1).max()
    gradient, hessian = np.zeros(dim), np.zeros((dim, dim))
    assert quadratic_model.fit(offsets, offsets @ slope + ((offsets @ root.T) ** 2).sum(axis=1) / 2, gradient, hessian)
    np.testing.assert_allclose(hessian, root.T @ root, atol=0.15 * np.abs(root.T @ root).max())
    np.testing.assert_allclose(gradient, slope, atol=0.05)


def test_it_keeps_up_with_scipys_cobyla_and_powell_on_a_short_budget():
    problem = metaopt.problem("bbob:function=14,dim=6")
    ours = metaopt.minimize(problem, algo="trust-region", max_evals=80, seed=1).fun
    for method, limit in ("COBYLA", "maxiter"), ("Powell", "maxfev"):
        assert ours < minimize(lambda x: problem.fun(x[None])[0], np.zeros(6), method=method, options={limit: 80}).fun


@pytest.mark.parametrize(("algo", "central"), [("trust-region", True), ("trust-region:centre=false", False)])
def test_it_starts_at_the_centre_unless_told_not_to(algo, central):
    result = metaopt.minimize(lambda x: float(x.any()), [(-1, 1)] * 5, algo, max_evals=5, seed=1)
    assert (result.fun == 0) == central


def test_too_many_coordinates_are_refused():
    with pytest.raises(metaopt.InputError, match="past the limit of 300"):
        metaopt.minimize("sphere:dim=301", algo="trust-region")
