import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import rosen

import metaopt

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
DESIGNS = runpy.run_path(str(BENCHMARKS / "designs.py"))
QUALITY = runpy.run_path(str(BENCHMARKS / "quality.py"))
CENTRE = np.array([3.1, -2.2, 0.7, 4.4, -3.6, 1.9])


def run(fun, dim=6, **options):
    return metaopt.minimize(fun, [(-5, 5)] * dim, vectorized=True, **{"seed": 1} | options)


def bowl(x):
    return np.sum((x - CENTRE) ** 2, axis=1)


def ripples(x):
    return bowl(x) + np.sum(10 - 10 * np.cos(2 * np.pi * (x - CENTRE)), axis=1)


@pytest.mark.parametrize(("budget", "share"), [(10, 0.18), (100, 0.44), (1000, 0.69), (5000, 0.80)])
def test_bbob_targets_take_half_the_evaluations_of_the_best_peer(budget, share):
    runs = [QUALITY["shares"]("auto", f, 10, instance, [budget], 1) for f in range(1, 25) for instance in range(1, 6)]
    assert np.mean(runs) >= share


@pytest.mark.parametrize("name", DESIGNS["DESIGNS"])
def test_designs_reach_their_published_optima(name):
    assert len(DESIGNS["successes"](name, "auto", seeds=10)) >= 9


def test_a_tiny_feasible_region_is_found_and_searched():
    ball = {"type": "ineq", "fun": lambda x: 1e-6 - np.sum((x - CENTRE) ** 2)}
    result = run(lambda x: np.sum(x - CENTRE, axis=1), constraints=ball)
    assert result.feasible and result.fun == pytest.approx(-1e-3 * 6**0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("fun", "evals"),
    [
        pytest.param(bowl, 60, id="smooth"),
        pytest.param(ripples, 1500, id="separable"),
        pytest.param(lambda x: np.log1p(ripples(x)), 12_000, id="loosely coupled"),
        pytest.param(lambda x: np.abs(x - CENTRE).max(axis=1), 6000, id="kinked"),
        pytest.param(lambda x: np.floor(4 * bowl(x)), 1500, id="plateaus"),
        pytest.param(lambda x: np.where(x[:, 0] > CENTRE[0], np.nan, bowl(x)), 6000, id="at the edge of NaN"),
    ],
)
def test_each_kind_of_function_is_solved(fun, evals):
    assert sum(run(fun, max_evals=evals, target=1e-8, seed=seed).fun <= 1e-8 for seed in range(10)) >= 9


def test_noise_does_not_trap_it():
    noise = np.random.default_rng(0)
    result = run(lambda x: bowl(x) + noise.normal(0, 0.1, len(x)), max_evals=3000)
    assert bowl(result.x[None]) < 0.1


def test_a_good_start_is_used_on_a_rugged_function():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    result = run(lambda x: ripples((x - CENTRE) @ turn + CENTRE) ** 0.5, x0=CENTRE + 0.05, max_evals=1500)
    assert result.fun < 1e-4


@pytest.mark.parametrize("integrality", [True, [True, False] * 3])
def test_coupled_integers(integrality):
    mix, optimum = np.eye(6) + 0.5, np.rint(CENTRE)
    assert run(lambda x: np.sum(((x - optimum) @ mix) ** 2, axis=1), integrality=integrality, target=1e-8).fun <= 1e-8


def test_batches_of_eight_are_nearly_full():
    sizes = []
    metaopt.minimize(
        lambda x: sizes.append(len(x)) or rosen(x.T), [(-5, 5)] * 10, vectorized=True, max_evals=800, batch=8, seed=1
    )
    assert sum(sizes) / sum(-(-size // 8) for size in sizes) > 7


def test_a_short_run_finds_the_edge_of_a_small_valid_region():
    options = {"bounds": [(-5, 5)] * 2, "max_evals": 200}
    runs = [metaopt.minimize(lambda x: np.nan if x[0] > -3 else x @ x, seed=seed, **options) for seed in range(8)]
    assert max(run.fun for run in runs) < 10


def test_ten_thousand_dimensions_take_little_memory():
    run(bowl, max_evals=3000)  # compiles
    tracemalloc.start()
    result = metaopt.minimize("sphere:dim=10000", max_evals=100_000, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.fun < 1e-8 and peak < 400e6


def test_a_start_is_improved_in_a_box_that_stands_for_no_bounds():
    assert metaopt.minimize(rosen, [(-1e9, 1e9)] * 4, x0=[0] * 4, max_evals=2000, seed=1).fun < 1e-6


def test_a_few_evaluations_for_each_of_many_coordinates_solve_a_bowl():
    assert metaopt.minimize("sphere:dim=1000", max_evals=5000, seed=1).fun < 1e-6


def test_a_long_curved_valley_is_followed():
    errors = [metaopt.minimize("rosenbrock:dim=50", max_evals=50_000, seed=seed).fun for seed in range(5)]
    assert np.median(errors) < 1e-8


def test_bounds_that_stand_for_none_open_with_a_descent_from_zero():
    def far(x):
        return np.sum((x - 1e6) ** 2)

    assert max(metaopt.minimize(far, [(-1e20, 1e20)] * 5, max_evals=600, seed=seed).fun for seed in range(3)) < 1e-6
