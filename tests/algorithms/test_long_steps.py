"""A step that takes long returns to the loop again and again, so that a run hears its time limit and Ctrl-C."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import metaopt
from metaopt.algorithms.lm import LevenbergMarquardt
from metaopt.algorithms.sqp import Sqp
from metaopt.core.algorithm import STILL_WORKING


def pauses(kind):
    """The same algorithm, asked from Python, and a list that gets an item each time that it is still working."""
    heard = []

    def ask(state, rng, progress):
        rows = kind.ask(state, rng, progress)
        if rows == STILL_WORKING:
            heard.append(rows)
        return rows

    return type("Watched", (kind,), {"ask": staticmethod(ask)})(), heard


def test_a_large_program_is_solved_in_pieces():
    dim = 300
    options = {"constraints": LinearConstraint(np.eye(dim) + np.eye(dim, k=1), ub=0), "max_evals": 3000, "seed": 1}
    watched, heard = pauses(Sqp)
    results = [
        metaopt.minimize(lambda x: (x - 1) @ (x - 1), [(-5, 5)] * dim, algo, **options) for algo in (watched, "sqp")
    ]
    assert len(heard) > 3
    assert results[0].fun == results[1].fun == pytest.approx(dim, rel=0.02)


def test_the_hessian_of_a_large_fit_is_summed_in_pieces():
    design = np.random.default_rng(0).normal(size=(30_000, 60))
    watched, heard = pauses(LevenbergMarquardt)
    result = metaopt.least_squares(lambda p: design @ (p - 1), [(-5, 5)] * 60, watched, x0=[1.01] * 60, target=1e-9)
    assert result.status == "target" and len(heard) >= 2


def test_a_small_fit_never_pauses():
    watched, heard = pauses(LevenbergMarquardt)
    metaopt.least_squares(lambda p: np.sin(p) - [0.1, 0.5], [(-1, 1)] * 2, watched, max_evals=200, seed=1)
    assert not heard
