"""Every registered algorithm and problem keeps the contract."""

import pytest

from metaopt import algorithm, testing
from metaopt.core import entry_points

FOR_VALUES = [name for name in entry_points.registered(entry_points.ALGORITHMS) if "value" in algorithm(name).solves]


@pytest.mark.parametrize("check", testing.ALGORITHM_CHECKS)
@pytest.mark.parametrize("algo", FOR_VALUES)
def test_algorithm(algo, check):
    check(algo)


@pytest.mark.parametrize("check", testing.PROBLEM_CHECKS)
@pytest.mark.parametrize("problem", entry_points.registered(entry_points.PROBLEMS))
def test_problem(problem, check):
    check(problem)
