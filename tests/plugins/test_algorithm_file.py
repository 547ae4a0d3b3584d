"""An algorithm in a file of the user's, named as `mine.py:Mine`."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import metaopt
from metaopt import InputError

MINE = '''
from typing import NamedTuple
import numpy as np
from metaopt import Algorithm, param
from steps import SIZE

class State(NamedTuple):
    trial: np.ndarray
    best: np.ndarray

class Mine(Algorithm):
    """A (1, lambda) strategy."""
    pop: int = param(10, "offspring", low=1)

    def start(self, task, points, costs):
        return State(points, points[0].copy())

    @staticmethod
    def ask(s, rng, progress):
        s.trial[:] = rng.normal(s.best, SIZE * (1 - progress), size=s.trial.shape)
        return len(s.trial)

    @staticmethod
    def tell(s, costs):
        s.best[:] = s.trial[costs.argmin()]
'''


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own").mkdir()
    Path("own/mine.py").write_text(MINE)
    Path("own/steps.py").write_text("SIZE = 0.05")
    Path("model.py").write_text("def cost(x): return x @ x")


def best(algo):
    return metaopt.minimize("model.py:cost:bounds=-5:5,dim=3", algo=algo, max_evals=600, seed=1).fun


def test_its_spec_repeats_it():
    algorithm = metaopt.algorithm("own/mine.py", pop=30)
    assert algorithm.spec == "own/mine.py:Mine:pop=30"
    assert metaopt.algorithm(algorithm.spec) == algorithm
    assert best(algorithm.spec) < 0.1


def test_an_edit_beside_it_is_seen():
    before = best("own/mine.py:Mine")
    Path("own/steps.py").write_text("SIZE = 0.07")
    assert best("own/mine.py:Mine") != before


def test_a_run_goes_on_from_a_pickle_in_a_process_without_its_files():
    optimizer = metaopt.Optimizer([(-5, 5)] * 3, algo="own/mine.py:Mine:pop=7", max_evals=100, seed=1)
    metaopt.problem("model.py:cost:bounds=-5:5,dim=3")  # whose file must not displace the algorithm's
    for _ in range(3):
        optimizer.tell(optimizer.ask().sum(axis=1))
    stored = pickle.dumps(optimizer)
    shutil.rmtree("own")
    steps = "o.tell(o.ask().sum(axis=1)); print(o.ask().tolist())"
    script = f"import pickle, sys; o = pickle.load(sys.stdin.buffer); {steps}"
    optimizer.tell(optimizer.ask().sum(axis=1))
    assert json.loads(subprocess.check_output([sys.executable, "-c", script], input=stored)) == optimizer.ask().tolist()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("own/mine.py:Mien", "Did you mean Mine"),
        ("own/mine.py:Mine:pop=0", "pop must be"),
        ("model.py:cost", "defines no algorithm"),
        ("gone.py:Mine", "there is no file gone.py"),
        ("broken.py:Mine", "broken.py, line 2: NameError"),
        ("two.py", "two.py:A or two.py:B"),
    ],
)
def test_what_is_wrong_is_named(spec, words):
    Path("broken.py").write_text("\nclass Mine(Algorithm): pass")
    Path("two.py").write_text("from metaopt import Algorithm\nclass A(Algorithm): pass\nclass B(A): pass")
    for _ in range(2):
        with pytest.raises(InputError, match=words):
            metaopt.algorithm(spec)
