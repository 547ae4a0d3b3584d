import json

import pytest

from metaopt import testing
from metaopt.testing import repeatability, search

WALK = '''
from typing import NamedTuple
import numpy as np
from metaopt import Algorithm, param

class State(NamedTuple):
    trial: np.ndarray
    best: np.ndarray

class Walk(Algorithm):
    """A random walk around the best of each generation."""

    pop: int = param(20, "points in a generation", low=1)

    def start(self, task, points, costs):
        return State(np.empty_like(points), points[0].copy())

    @staticmethod
    def ask(s, rng, progress):
        s.trial[:] = s.best + 0.02 * rng.normal(size=s.trial.shape)
        return len(s.trial)

    @staticmethod
    def tell(s, costs):
        s.best[:] = s.trial[costs.argmin()]

def cost(x):
    return float(x @ x)
'''


@pytest.fixture(autouse=True)
def few_checks(monkeypatch):
    """All of them run on the manual's algorithms."""
    checks = search.is_described, search.keeps_or_refuses_a_tiny_population, repeatability.repeats_with_a_seed
    monkeypatch.setattr(testing, "ALGORITHM_CHECKS", (*checks, search.finds_a_front))  # which does not apply


def test_each_check_gets_a_line(cli):
    cli.write("walk.py", WALK)
    lines = cli("check walk.py --pop 10").stdout.splitlines()
    assert lines[0].split() == ["ok", "is", "described"] and lines[-1] == "walk.py:Walk:pop=10 passes all 3 checks."


def test_a_broken_rule_and_an_exception_each_fail_their_own_check(cli):
    cli.write("walk.py", WALK.replace("rng.normal", "np.random.normal").replace("points[0]", "points[1]"))
    document = json.loads(cli("check walk.py:Walk --json", status=1).stdout)
    described, tiny, repeats = (each["fault"] for each in document["checks"])
    assert described is None and not document["passed"]
    assert tiny.startswith("walk.py, line 16: IndexError") and "draw from `rng` alone" in repeats
    assert "fails 2 of the 3 checks" in cli("check walk.py:Walk", status=1).stdout


def test_what_cannot_run_at_all_gets_one_message(cli):
    cli.write("walk.py", WALK.replace("s.best +", "s.bets +"))
    assert "walk.py, line 20: AttributeError" in cli.refusal("check walk.py:Walk")
    assert "needs bounds" in cli.refusal("check walk.py:cost")
    assert "jade" in cli.refusal("check jadee")
    assert "name what to check" in cli.refusal("check", status=2)


def test_a_problem_gets_the_checks_of_problems(cli):
    cli.write("walk.py", WALK + "\ndef spoiling(x):\n    x *= np.random.random()\n    return x.sum()\n")
    assert "passes all" in cli("check walk.py:cost --bounds=-5:5 --dim 3").stdout
    assert "FAILED  values each point alone" in cli("check walk.py:spoiling:bounds=0:1,dim=2", status=1).stdout
