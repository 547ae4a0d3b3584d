"""Whole runs against figures that others published or that a peer gives."""

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import metaopt


def median_of(field, problem, algo, seeds=11, **options):
    return np.median([getattr(metaopt.minimize(problem, algo=algo, seed=s, **options), field) for s in range(seeds)])


def test_gwo_reaches_its_papers_6e_28_at_the_origin_and_only_there():
    assert 1e-30 < median_of("fun", "sphere:dim=30,shift=false", "gwo", max_evals=15_000) < 1e-25
    assert median_of("fun", "sphere:dim=30", "gwo", max_evals=15_000) > 10


def test_aco_needs_about_its_papers_1507_evaluations_on_the_sphere():
    options = {"bounds": [(-3, 7)] * 10, "target": 1e-10}
    evals = median_of("nfev", "sphere:shift=false", "aco:pop=2,archive=50,spread=0.85,rotate=false", **options)
    assert evals == pytest.approx(1507, rel=0.35)


def test_de_converges_at_the_pace_of_scipys():
    problem = metaopt.problem("sphere:dim=5")
    matched = {"strategy": "rand1bin", "mutation": 0.5, "recombination": 0.9, "popsize": 10, "init": "random"}
    whole = {"maxiter": 99, "tol": 0, "polish": False, "updating": "deferred", "vectorized": True}
    theirs = [
        differential_evolution(lambda x: problem(x.T), problem.bounds, rng=seed, **matched, **whole).fun
        for seed in range(7)
    ]
    ours = median_of("fun", problem, "de:pop=50", max_evals=5000)
    assert np.log10(ours) == pytest.approx(np.log10(np.median(theirs)), abs=0.7)


@pytest.mark.parametrize("algo", ["woa", "hho"])
def test_whales_and_hawks_reach_their_papers_zero_on_rastrigin_at_the_origin_and_only_there(algo):
    assert median_of("fun", "rastrigin:dim=30,shift=false", algo, max_evals=15_000) < 1e-12
    assert median_of("fun", "rastrigin:dim=30", algo, max_evals=15_000) > 50


def test_jso_converges_at_the_pace_of_minionpys():
    minionpy, problem = pytest.importorskip("minionpy"), metaopt.problem("sphere:dim=10")
    whole = {"algo": "jSO", "maxevals": 8000, "options": {"x_tol": -1.0}}
    runs = (minionpy.Minimizer(lambda x: problem(x).tolist(), [(-100, 100)] * 10, seed=s, **whole) for s in range(7))
    theirs = np.median([run.optimize().fun for run in runs])
    assert np.log10(median_of("fun", problem, "jso", max_evals=8000)) == pytest.approx(np.log10(theirs), abs=1)
