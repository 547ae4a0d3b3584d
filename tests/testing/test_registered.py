"""Every registered algorithm and problem keeps the contract."""

import pytest

from metaopt import testing
from metaopt.core import entry_points


@pytest.mark.parametrize("check", testing.ALGORITHM_CHECKS)
@pytest.mark.parametrize("algo", entry_points.registered(entry_points.ALGORITHMS))
def test_algorithm(algo, check):
    check(algo)


@pytest.mark.parametrize("check", testing.PROBLEM_CHECKS)
@pytest.mark.parametrize("problem", entry_points.registered(entry_points.PROBLEMS))
def test_problem(problem, check):
    check(problem)
