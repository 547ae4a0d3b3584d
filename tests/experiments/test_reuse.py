"""Stored rows are reused only while today's code would give them."""

import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import NonlinearConstraint

import metaopt
from metaopt import InputError
from metaopt.experiments.benchmark import plan_benchmark

OPENS_A_FILE = "def cost(x):\n    return float(open('floor.txt').read()) + x @ x"
MINE = """
from metaopt.algorithms.pso import ParticleSwarm
from metaopt.core.algorithm import Stage
from sizes import size

class Mine(ParticleSwarm):
    def next_stage(self, task, last):
        return Stage(ParticleSwarm(pop=size()))
"""


def bench(problems, algos="pso", **options):
    fixed = {"runs": 2, "max_evals": 100, "workers": 1, "progress": False, "out": "here"}
    with patch("metaopt.reports.report.write_report"):
        return metaopt.bench(algos, problems, **fixed | options)


@pytest.mark.parametrize("later", ["pso", "de"])
def test_an_edited_file_that_the_objective_opens_is_noticed(later):
    Path("model.py").write_text(OPENS_A_FILE)
    Path("floor.txt").write_text("100")
    spec = "model.py:cost:bounds=-5:5,dim=2"
    assert len(bench(spec)) == 2 and len(bench(spec, runs=3)) == 3
    Path("floor.txt").write_text("0")
    with pytest.raises(InputError, match=r"run 1 of pso on model\.py.* now ends differently"):
        bench(spec, later)
    Path("floor.txt").unlink()
    with pytest.raises(InputError, match=r"worked before, and now fails: .*floor\.txt"):
        bench(spec, later)


def test_without_out_the_runs_start_again_in_a_new_folder(cli, in_this_process):
    Path("model.py").write_text(OPENS_A_FILE)
    folders = []
    for floor in "100", "0", "0":
        Path("floor.txt").write_text(floor)
        folders.append(
            cli("bench --algo pso --problem model.py:cost:bounds=-5:5,dim=2 --runs 2 --evals 100")["run_dir"]
        )
    assert folders[1:] == [f"{folders[0]}-2"] * 2
    assert [pd.read_csv(f"{each}/results.csv")["best_value"].min() > 99 for each in folders] == [True, False, False]


@pytest.mark.parametrize(
    ("edit", "why"), [("SIZE = 9\nsize = lambda: SIZE", "differently"), ("size = lambda: 8", "code")]
)
def test_an_edit_to_what_an_algorithm_calls_is_noticed(edit, why):
    Path("mine.py").write_text(MINE)
    Path("sizes.py").write_text("SIZE = 8\nsize = lambda: SIZE")
    assert len(bench("sphere:dim=2", "mine.py:Mine")) == 2 and len(bench("sphere:dim=2", "mine.py", runs=3)) == 3
    Path("sizes.py").write_text(edit)
    with pytest.raises(InputError, match=why):
        bench("sphere:dim=2", "mine.py:Mine")
    with pytest.raises(InputError, match=r"mine\.py:Mine"):
        bench("ackley:dim=2", "mine.py:Mine")


def test_an_edit_to_what_a_built_in_calls_is_noticed(monkeypatch):
    bench("sphere:dim=2", "de")
    monkeypatch.setattr("metaopt.algorithms.de.other_than", lambda *given: 0)
    with pytest.raises(InputError, match="another source code of de"):
        bench("sphere:dim=2", "de")


def test_a_count_of_calls_is_no_change_and_nothing_infeasible_is_called():
    calls = []
    inside = NonlinearConstraint(lambda x: x.sum(), -np.inf, 0, keep_feasible=True)
    problem = metaopt.Problem(lambda x: calls.append(x.sum()) or x @ x, [(-5, 5)] * 2, constraints=inside)
    assert len(bench(problem)) == 2 and len(bench(problem, runs=3)) == 3
    assert calls and max(calls) <= 0


def test_noise_of_its_own_is_reused_with_a_warning_until_its_data_changes(capsys):
    def noisy(floor):
        return metaopt.Problem(lambda x: floor + generator.random(), [(0, 1)])

    generator = np.random.default_rng(0)
    bench(noisy(0))
    assert len(bench(noisy(0), runs=3)) == 3 and "differs each time" in capsys.readouterr().err
    with pytest.raises(InputError, match="from before a change to lambda"):
        bench(noisy(100))


def test_runs_that_a_time_limit_ended_are_compared_as_far_as_both_went():
    def problem(sign):
        return metaopt.Problem(lambda x: sign * x @ x, [(-5, 5)] * 9)

    limits = {"max_evals": 10**9, "max_time": 0.05}
    bench(problem(1), **limits)
    assert bench(problem(1), **limits, runs=3)["timed_out"].all()
    with pytest.raises(InputError, match="ends differently"):
        bench(problem(-1), **limits)


def test_a_process_that_has_compiled_and_run_things_plans_as_a_fresh_one_does():
    numba.njit(lambda x: x + 1)(1)
    bench("sphere:dim=2", out=None)
    given = "auto,haco-ba,de", ["sphere", "bbob:function=1", "cocomo2"]
    script = f"from metaopt.experiments.benchmark import plan_benchmark; print(plan_benchmark{given}.default_folder)"
    fresh = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert fresh.strip() == str(plan_benchmark(*given).default_folder)
