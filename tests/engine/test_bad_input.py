"""Bad input is refused before any evaluation, or at the first bad value, in words that name the cause."""

import numba
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import metaopt
from metaopt import InputError

BOX = [(-5, 5)] * 2


def never(x):
    raise AssertionError("evaluated")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(0, 1), (5, -5)]}, "coordinate 1.*lower one is above"),
        ({"bounds": [(0, np.inf)]}, "coordinate 0.*finite"),
        ({"bounds": [(0, 1), (None, 1)]}, "coordinate 1.*finite"),
        ({"bounds": [(0, 1), (0, 1, 2)]}, "coordinate 1.*not a pair"),
        ({"bounds": (-5, 5)}, "one pair each"),
        ({"bounds": []}, "list of .low, high. pairs"),
        ({"bounds": None}, "list of .low, high. pairs"),
        ({"bounds": Bounds([0, 0], [1, np.nan])}, "coordinate 1"),
        ({"bounds": np.zeros((1_000_001, 2))}, "past the limit"),
        ({"bounds": [(0, 1)] * 1000, "algo": "pso:pop=1000000", "max_evals": 10**9}, "past the limit"),
        ({"bounds": [(0.2, 0.8)], "integrality": True}, "no whole number"),
        ({"integrality": [True] * 3}, "each of the 2"),
        ({"max_evals": 0}, "max_evals must be"),
        ({"max_evals": 10.5}, "max_evals must be"),
        ({"max_time": -1}, "max_time must be"),
        ({"target": np.nan}, "target must be"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"workers": 0}, "workers must be"),
        ({"callback": 3}, "callback must be"),
        ({"x0": [0, 9]}, "9.0 for coordinate 1"),
        ({"x0": [0, 0, 0]}, "2 coordinates"),
        ({"x0": [0, 0.5], "integrality": True}, "be whole"),
        ({"constraints": never}, "NonlinearConstraint"),
        ({"constraints": LinearConstraint(np.ones(3), 0, 1)}, "3 columns"),
        ({"constraints": NonlinearConstraint(never, 1, 0)}, "above its upper"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        metaopt.minimize(never, **{"bounds": BOX, "algo": "pso"} | options)


@pytest.mark.parametrize("value", [None, "1.5", 1j, [1.0, 2.0], (1.0, {}), {}])
def test_a_value_that_is_not_one_real_number(value):
    with pytest.raises(InputError, match="the objective must give one"):
        metaopt.minimize(lambda x: value, BOX, "pso", max_evals=100)


@pytest.mark.parametrize("wrap", [lambda fun: fun, numba.njit])
def test_a_vectorised_objective_that_sums_over_the_wrong_axis(wrap):
    with pytest.raises(InputError, match="one number for each point"):
        metaopt.minimize(wrap(lambda x: x.sum(axis=0)), BOX, "pso", max_evals=100, vectorized=True)


def test_tell_needs_an_ask_and_a_value_for_each_point_and_loses_nothing():
    optimizer = metaopt.Optimizer(BOX, "pso:pop=5", max_evals=5, noisy=False)
    with pytest.raises(InputError, match="call ask first"):
        optimizer.tell([1.0] * 5)
    points = optimizer.ask()
    with pytest.raises(InputError, match="for 5 points"):
        optimizer.tell([1.0] * 4)
    assert np.array_equal(optimizer.ask(), points)
    optimizer.tell(points.sum(axis=1))
    with pytest.raises(InputError, match="spent the budget"):
        optimizer.ask()
