"""Every registered algorithm and problem keeps the contract."""

import pytest

from metaopt import testing
from metaopt.core import registry


@pytest.mark.parametrize("check", testing.ALGORITHM_CHECKS)
@pytest.mark.parametrize("algo", registry.registered(registry.ALGORITHMS))
def test_algorithm(algo, check):
    check(algo)


@pytest.mark.parametrize("check", testing.PROBLEM_CHECKS)
@pytest.mark.parametrize("problem", registry.registered(registry.PROBLEMS))
def test_problem(problem, check):
    check(problem)
