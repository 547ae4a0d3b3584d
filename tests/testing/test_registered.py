"""Every registered algorithm and problem keeps the contract."""

import pytest

from metaopt import testing
from metaopt.core import entry_points
from metaopt.testing.repeatability import SETTINGS

CHEAPER = {"bo": "bo:rounds=10"}  # its 300 fits in each run would take minutes
# In plain Python, each step of the trust region in many variables takes tens of milliseconds.
SHORTER_IN_BOTH_TIERS = {
    "trust-region": {"many variables": 80, "a constraint": 120, "a permutation": 80},
    "auto": {"many variables": 120},
}


@pytest.mark.parametrize("check", testing.ALGORITHM_CHECKS)
@pytest.mark.parametrize("algo", entry_points.registered(entry_points.ALGORITHMS))
def test_algorithm(algo, check, monkeypatch):
    for setting, evals in SHORTER_IN_BOTH_TIERS.get(algo, {}).items():
        monkeypatch.setitem(SETTINGS[setting], "max_evals", evals)
    check(CHEAPER.get(algo, algo))


@pytest.mark.parametrize("check", testing.PROBLEM_CHECKS)
@pytest.mark.parametrize("problem", entry_points.registered(entry_points.PROBLEMS))
def test_problem(problem, check):
    check(problem)
