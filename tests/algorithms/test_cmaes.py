import math

import numpy as np
import pytest

import metaopt


def run(fun, dim, algo="cmaes", **options):
    return metaopt.minimize(fun, [(-5, 5)] * dim, algo, vectorized=True, **{"seed": 1} | options)


def sphere(x):
    return np.sum(x**2, axis=1)


@pytest.mark.parametrize(("generation", "slope", "h_sigma"), [(12, 0.0, True), (6, 1e3, False)])
def test_a_generation_from_a_used_state_follows_the_tutorial(generation, slope, h_sigma):
    """Table 1 and equations 41 to 47 of Hansen (2016), with a Cholesky factor as the root of C."""
    n, pop = 3, 8
    optimizer = metaopt.Optimizer([(0, 1)] * n, f"cmaes:pop={pop},step=1e-3,mirrored=false", seed=1, x0=[0.5] * n)

    def step():
        points = optimizer.ask()
        costs = sphere((points - 0.5) @ [[1, 2, 0], [0, 5, 1], [0, 0, 20]]) + slope * points[:, 0]
        optimizer.tell(costs)
        return points[costs.argsort()]

    for _ in range(generation):  # the first is the sample
        step()
    state = optimizer.run.workspace.schedule.stage.state
    mean, sigma, p_s, p_c = state.mean.copy(), state.now["sigma"], state.p_sigma.copy(), state.p_c.copy()
    root = state.cholesky.copy()
    assert min(abs(root[1, 0]), abs(p_s).min(), abs(p_c).min()) > 1e-3
    y = (step() - mean) / sigma
    z = np.linalg.solve(root, y.T).T

    raw = math.log(4.5) - np.log(np.arange(1, 9))
    mu_eff, mu_minus = (part.sum() ** 2 / (part**2).sum() for part in (raw[:4], raw[4:]))
    c_s, c_c = (mu_eff + 2) / (n + mu_eff + 5), (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    c_1, c_mu = 2 / ((n + 1.3) ** 2 + mu_eff), 2 * (0.25 + mu_eff + 1 / mu_eff - 2) / ((n + 2) ** 2 + mu_eff)
    alpha = min(1 + c_1 / c_mu, 1 + 2 * mu_minus / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu))
    w = np.append(raw[:4] / raw[:4].sum(), alpha * raw[4:] / -raw[4:].sum())
    chi = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))
    p_s = (1 - c_s) * p_s + math.sqrt(c_s * (2 - c_s) * mu_eff) * w[:4] @ z[:4]
    h = np.linalg.norm(p_s) / math.sqrt(1 - (1 - c_s) ** (2 * generation)) < (1.4 + 2 / (n + 1)) * chi
    p_c = (1 - c_c) * p_c + h * math.sqrt(c_c * (2 - c_c) * mu_eff) * w[:4] @ y[:4]
    w_o = np.where(w > 0, w, w * n / sphere(z))
    decay = 1 + c_1 * (1 - h) * c_c * (2 - c_c) - c_1 - c_mu * w.sum()
    covariance = decay * root @ root.T + c_1 * np.outer(p_c, p_c) + c_mu * (w_o * y.T) @ y

    assert h == h_sigma
    np.testing.assert_allclose(state.mean, mean + sigma * w[:4] @ y[:4])
    np.testing.assert_allclose([state.p_sigma, state.p_c], [p_s, p_c])
    np.testing.assert_allclose(state.cholesky @ state.cholesky.T, covariance)
    assert state.now["sigma"] == pytest.approx(sigma * math.exp(c_s / (1 + c_s) * (np.linalg.norm(p_s) / chi - 1)))


def test_the_sphere_takes_as_long_as_with_pycma():
    """pycma 4.6 takes 1,640 to 1,710 evaluations from all 3 with a deviation of 2."""
    options = {"x0": [3.0] * 10, "target": 1e-10}
    evals = [run(sphere, 10, "cmaes:mirrored=false", seed=seed, **options).nfev for seed in range(9)]
    assert np.median(evals) == pytest.approx(1675, rel=0.15)


def test_only_the_full_matrix_learns_a_rotation():
    turned, straight = (metaopt.problem(f"bbob:function={function}") for function in (10, 2))
    errors = [
        metaopt.minimize(problem, algo=algo, seed=1, max_evals=10_000).fun - problem.optimum
        for problem, algo in ((turned, "cmaes"), (straight, "cmaes:diagonal=true"), (turned, "cmaes:diagonal=true"))
    ]
    assert max(errors[:2]) < 1e-8 and errors[2] > 1


def test_an_optimum_on_the_bounds_is_reached():
    optimum = np.array([5, -5, 4.999, 1, -5])
    result = run(lambda x: np.abs(x - optimum).sum(axis=1), 5, max_evals=10_000)
    assert result.fun < 1e-9


def test_integers_do_not_freeze_beside_steep_reals():
    weights = np.array([1e-3] * 5 + [1e3] * 5)
    options = {"integrality": weights < 1, "max_evals": 6000, "target": 1e-8}
    assert all(run(lambda x: (x - 3) ** 2 @ weights, 10, seed=seed, **options).fun <= 1e-8 for seed in range(5))


@pytest.mark.parametrize(("algo", "varies"), [("cmaes", True), ("cmaes:pop=12", False)])
def test_restarts_vary_the_population_unless_it_is_given(algo, varies):
    sizes = []
    run(lambda x: sizes.append(len(x)) or sphere(x) + 1, 2, algo, max_evals=20_000, noisy=False)
    assert ({12, 24, 48} <= set(sizes)) if varies else (set(sizes[:-1]) == {12})


def test_a_full_matrix_that_cannot_fit_is_refused():
    with pytest.raises(metaopt.InputError, match="past the limit"):
        run(sphere, 20_000, "cmaes:diagonal=false", max_evals=200)


def test_steep_binary_variables_do_not_stall_the_reals():
    weights = np.logspace(0, 6, 20)
    binary = weights > 1e3
    bounds, optimum = [(0, 1) if bit else (-5, 5) for bit in binary], np.where(binary, 0, 1.0)
    options = {"integrality": binary, "vectorized": True, "max_evals": 8000, "target": 1e-8}
    runs = [
        metaopt.minimize(lambda x: (x - optimum) ** 2 @ weights, bounds, "cmaes", seed=s, **options) for s in range(4)
    ]
    assert all(run.fun <= 1e-8 for run in runs)
