"""A stage's report says what kind of problem it met."""

import numpy as np
import pytest

import metaopt
from metaopt.core.algorithm import Stage


def first_report(algo, fun, **options):
    reports = []

    class Reader(metaopt.Algorithm):
        def next_stage(self, task, last):
            if last is not None:
                reports.append(last.report)
            return Stage(metaopt.algorithm(algo), evals=1000)

    metaopt.minimize(fun, [(-5, 5)] * 3, Reader(), max_evals=1100, seed=1, **options)
    return reports[0]


def bowl(x):
    return (x - 1) ** 2 @ [1, 2, 3] + x[0] * x[1]


@pytest.mark.parametrize("algo", ["bfgs:restarts=false", "sqp"])
def test_a_bowl_is_smooth_and_a_plateau_is_not(algo):
    assert first_report(algo, bowl).smooth
    assert not first_report(algo, lambda x: 1.0).smooth


def test_a_plateau_counts_as_a_kink():
    assert first_report("sqp", lambda x: 1.0).kinked
    assert not first_report("sqp", bowl).kinked


def test_a_descent_is_stranded_outside_a_flat_constraint():
    assert first_report("sqp", bowl, constraints={"type": "ineq", "fun": lambda x: -1.0}).stranded
    assert not first_report("sqp", bowl, constraints={"type": "ineq", "fun": lambda x: -np.sum(x)}).stranded
