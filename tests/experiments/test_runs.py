"""What an experiment gives, and how its folder grows."""

import math
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt import InputError
from metaopt.algorithms.pso import ParticleSwarm
from metaopt.benchmarking import experiment, tabulate
from metaopt.evaluation.pools import processes
from metaopt.evaluation.pools.pool import Pool
from metaopt.experiments.benchmark import plan_benchmark
from metaopt.experiments.plan import Key, Outcome, Plan, Task
from metaopt.experiments.runner import perform
from metaopt.experiments.runs import Design, Role

SMALL = "--algo pso --problem sphere:dim=3 --evals 200"


def bench(problems="sphere:dim=3", **options):
    return metaopt.bench("pso", problems, **{"runs": 3, "max_evals": 200, "workers": 1, "progress": False} | options)


def test_a_row_is_the_run_that_minimize_gives_for_its_seed():
    rows = bench()
    assert list(rows.columns[:7]) == ["problem", "algo", "run", "seed", "evals", "best_value", "status"]
    again = [metaopt.minimize("sphere:dim=3", algo="pso", max_evals=200, seed=seed).fun for seed in rows["seed"]]
    assert list(rows["best_value"]) == again and len(set(again)) == 3
    assert not list(Path().iterdir())


def test_a_small_job_starts_no_process(monkeypatch):
    bench()  # compiling is no small job
    monkeypatch.setattr(processes, "_launch", None)
    assert len(bench(workers=None)) == 3


def test_one_worker_and_two_give_the_same_rows_after_threads_have_run(model, same_rows):
    @numba.njit
    def noisy(x):
        return x[0] ** 2 + np.random.random()

    problems = ["sphere:dim=3", model, metaopt.problem("sphere:dim=2"), metaopt.Problem(noisy, [(-1, 1)])]
    np.linalg.eigh(np.eye(200))  # starts BLAS's threads
    before = np.random.get_state()[1].copy()
    same_rows(bench(problems, runs=6), bench(problems, runs=6, workers=2))
    assert (np.random.get_state()[1] == before).all()


def test_the_same_command_resumes_and_more_adds_to_the_folder(cli, same_rows):
    folder = cli(f"bench {SMALL} --runs 2")["run_dir"]
    first = pd.read_csv(f"{folder}/results.csv")
    more = cli(f"bench {SMALL} --runs 4")
    assert more["run_dir"] == folder and "2 of 4 runs are already" in more["stderr"]
    assert pd.read_csv(f"{folder}/results.csv").head(2).equals(first)
    wider = cli(f"bench --algo pso:pop=10 --problem sphere:dim=3 --evals 200 --runs 4 --out {folder}")
    assert {entry["algo"] for entry in wider["ranking"]} == {"pso", "pso:pop=10"}
    same_rows(folder, metaopt.bench(["pso", "pso:pop=10"], "sphere:dim=3", runs=4, max_evals=200))
    assert cli(f"report {folder}")["ranking"] == wider["ranking"]


@pytest.mark.parametrize(("change", "term"), [("--evals 300", "budget"), ("--seed 1", "seed")])
def test_unlike_results_are_refused(cli, change, term):
    cli(f"bench {SMALL} --runs 2 --out here")
    before = Path("here/results.sqlite").read_bytes()
    assert f"another {term}" in cli(f"bench {SMALL} --out here {change}", fails=True)
    assert Path("here/results.sqlite").read_bytes() == before


def test_an_edited_helper_module_is_refused_unless_nothing_had_worked(no_report):
    Path("uses.py").write_text("from shape import cost")
    spec = "uses.py:cost:bounds=0:1,dim=2"
    Path("shape.py").write_text("cost = lambda x: float('nan')")
    with pytest.warns(RuntimeWarning):
        bench(spec, out="here")
    Path("shape.py").write_text("cost = lambda x: 1.0")
    assert list(bench(spec, out="here")["best_value"]) == [1, 1, 1]
    Path("shape.py").write_text("cost = lambda x: 2.0")
    with pytest.raises(InputError, match=r"another content of uses\.py"):
        bench(spec, out="here")


def test_another_function_of_the_same_name_is_refused(no_report):
    bench(metaopt.Problem(lambda x: x[0], [(0, 1)]), out="here")
    assert len(bench(metaopt.Problem(lambda x: x[0], [(0, 1)]), out="here", runs=4)) == 4
    with pytest.raises(InputError, match="another definition of lambda"):
        bench(metaopt.Problem(lambda x: -x[0], [(0, 1)]), out="here")


def test_a_problem_that_cannot_travel_is_refused_at_once():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"lock cannot be sent .* workers=1"):
        bench(metaopt.Problem(lambda x: lock.locked(), [(0, 1)]), workers=2)


def test_a_file_that_changes_directory_does_not_move_the_results(no_report):
    Path("sub").mkdir()
    Path("sub/moves.py").write_text("import os\nos.chdir(os.path.dirname(__file__))\ncost = lambda x: 1.0")
    assert len(bench("sub/moves.py:cost:bounds=0:1,dim=2,3", out="here")) == 6
    assert Path("here/results.sqlite").exists() and Path("sub").exists()


def test_a_maximised_problem_keeps_its_sign():
    rows = bench(metaopt.Problem(lambda x: 10 - x[0] ** 2, [(-1, 1)], maximize=True))
    assert rows["best_value"].between(9.99, 10).all() and rows["maximize"].all()


def test_failed_runs_are_recorded_and_the_rest_go_on(cli):
    Path("bad.py").write_text(
        "import os, sys\ndef raises(x):\n    return 1 / 0\nnan = lambda x: float('nan')\n"
        "exits = lambda x: sys.exit(3)\ndies = lambda x: os._exit(3)\n"
    )
    causes = {"raises": "line 3: ZeroDivision", "nan": "no finite value", "exits": "SystemExit", "dies": "process died"}
    specs = " ".join(f"bad.py:{name}:bounds=0:1,dim=2" for name in causes)
    found = cli(f"bench --problem {specs} {SMALL} --runs 1 --workers 1 --out here")
    assert (found["runs"], found["failed"]) == (5, 4) and "4 of 5 runs failed" in found["stderr"]
    rows = pd.read_csv("here/results.csv")
    assert list(rows["status"]) == ["failed"] * 4 + ["ok"]
    assert all(cause in error for cause, error in zip(causes.values(), rows["error"], strict=False))


def test_a_command_in_which_every_run_fails_fails(cli, in_this_process):
    Path("bad.py").write_text("def cost(x): return float('inf')")
    assert "2 of 2 runs failed" in cli("bench --algo pso --problem bad.py --bounds -1:1 --dim 2 --runs 2", fails=True)


def test_a_sweep_confirms_its_winner_on_fresh_seeds_kept_apart(cli):
    found = cli(f"sweep {SMALL} --vary pop=5,10,150,190 --runs 4 --confirm 6 --out here")
    rows, confirmed = pd.read_csv("here/results.csv"), pd.read_csv("here/confirmation.csv")
    assert len(rows) == 16 and set(rows["pop"]) == {5, 10, 150, 190}
    winner = rows.groupby("algo")["best_value"].median().idxmin()
    assert found["ranking"][0]["algo"] == winner
    assert confirmed["algo"].value_counts().to_dict() == {winner: 6, found["ranking"][1]["algo"]: 6, "pso": 6}
    assert not set(confirmed["seed"]) & set(rows["seed"])
    cli(f"sweep {SMALL} --vary pop=7 --runs 4 --out here")
    assert not Path("here/confirmation.csv").exists()  # it was about another field of rivals


def test_a_sweep_in_python_returns_its_parameters_as_columns():
    rows = metaopt.sweep("pso", "sphere", {"pop": np.array([10, 20]), "dim": range(2, 4)}, runs=2, max_evals=100)
    assert rows.groupby(["pop", "dim"]).size().to_dict() == {(pop, dim): 2 for pop in (10, 20) for dim in (2, 3)}
    assert {row["run"] for row in rows.attrs["confirmation"]} == {1, 2}


class Variant(ParticleSwarm):
    """Not registered."""


def test_the_flagship_problem_brings_its_held_out_metrics():
    rows = metaopt.bench(["pso", Variant(pop=10)], "cocomo2:data=kemerer", runs=1, max_evals=200, workers=1)
    assert list(rows["algo"]) == ["pso", "Variant:pop=10"] and rows["held_out_sa"].notna().all()
    row = rows.iloc[0]
    result = metaopt.minimize("cocomo2:data=kemerer", algo="pso", max_evals=200, seed=row["seed"])
    found = metaopt.api.solve.findings(metaopt.problem("cocomo2:data=kemerer"), result)
    assert row["held_out_mmre"] == found.metrics["held_out"]["mmre"] > 0


@dataclass(frozen=True, eq=False)
class Flaky(Task):
    def perform(self, run, seed):
        if run == 2 and not os.path.exists("mended"):
            raise OSError("the licence server is down")
        return Outcome({"score": np.float32(run), "undefined": math.nan, "mended": os.path.exists("mended")})


def test_any_kind_of_task_runs_and_resuming_retries_only_what_raised(no_report):
    design = Design(Role("model", "model"), Role("data", "table"), score=Role("score", "score"), overlap=math.inf)
    plan = Plan(name="trial", tasks=[Flaky(Key("t", "t"), Key("m", "m"))], runs=3, seed=0, design=design)
    with pytest.warns(RuntimeWarning, match="m on t: OSError: the licence server is down"):
        tabulate(plan, workers=1, out="here")
    Path("mended").touch()
    results = tabulate(plan, workers=1, out="here")
    assert results.design == design
    assert results.rows[["score", "mended"]].to_numpy().tolist() == [[1, False], [2, True], [3, False]]
    with pytest.raises(InputError, match="another kind of experiment"):
        tabulate(replace(plan, design=Design()), workers=1, out="here")


def test_a_time_limit_ends_each_run_and_a_hung_one_is_named_and_ended(cli, monkeypatch):
    monkeypatch.setattr("metaopt.experiments.runner._SLOW_SECONDS", 1)
    monkeypatch.setattr("metaopt.files.messages._LOG_SECONDS", 1)
    monkeypatch.setattr("metaopt.experiments.benchmark._GRACE_SECONDS", 6)
    Path("slow.py").write_text("import time\nfine = lambda x: x @ x\nhangs = lambda x: time.sleep(1000)")
    specs = "slow.py:fine slow.py:hangs --bounds=0:1 --dim 2"
    found = cli(f"bench --algo pso --problem {specs} --runs 1 --evals 1e9 --max-time 0.05 --workers 1 --out here")
    fine, hung = pd.read_csv("here/results.csv").itertuples()
    assert fine.timed_out and fine.status == "ok" and 0 < fine.evals < 1e9 and "past the time limit" in hung.error
    assert "pso on slow.py:hangs:bounds=0:1,dim=2 has taken" in found["stderr"]
    assert "time limit ended 1 of 2" in " ".join(found["notes"])


def test_a_sweep_reports_nothing_on_a_parameter_without_effect(cli):
    found = cli(f"sweep {SMALL.replace('pso', 'ga:crossover=0')} --vary pop=5,150 crossover_index=1,9 --out here")
    assert found["notes"][0].startswith("crossover_index had no effect")
    assert "the parameter that matters is pop" in found["conclusion"]
    assert "crossover_index" not in Path("here/tables/effects.md").read_text()
    assert cli("report here")["notes"] == found["notes"]


def test_bench_and_sweep_take_named_and_typed_variables(same_rows):
    def cost(p, goal):
        sorted_out = np.abs(p["order"] - np.arange(3)).sum()
        return abs(np.log10(p["rate"]) - goal) + p["depth"] + p["kind"](0) + p["mask"].sum() + sorted_out

    space = {
        "rate": metaopt.Real(1e-5, 1, log=True),
        "depth": metaopt.Integer(2, 9),
        "kind": metaopt.Choice([math.cos, math.sin]),
        "mask": metaopt.Binary(3),
        "order": metaopt.Permutation(3),
    }
    problem = metaopt.Problem(cost, space, args=(-3,))
    rows = bench(problem, max_evals=2000, out="here")
    assert rows["best_value"].min() == pytest.approx(2, abs=0.01)
    same_rows(bench(problem, max_evals=2000, out="here", runs=4, workers=2), bench(problem, max_evals=2000, runs=4))
    swept = metaopt.sweep("ga", problem, {"pop": [10, 20]}, runs=2, max_evals=200, workers=1)
    assert (swept["status"] == "ok").all() and len(swept) == 4


def test_an_algorithm_in_a_file_is_swept_and_is_the_control_wherever_the_file_lies(cli):
    for folder in "a", "b":
        Path(folder).mkdir()
        Path(folder, "mine.py").write_text("from metaopt.algorithms.pso import ParticleSwarm as P\nclass Mine(P): pass")
    found = cli(f"bench {SMALL} --algo a/mine.py:Mine:pop=10 --control Mine --runs 5 --workers 1 --out here")
    assert "the control a/mine.py:Mine:pop=10" in found["conclusion"] == cli("report here")["conclusion"]
    swept = metaopt.sweep("b/mine.py:Mine", "sphere:dim=3", {"pop": [10, 20]}, runs=5, max_evals=200, workers=1)
    benched = pd.read_csv("here/results.csv").query("algo != 'pso'")["best_value"]
    assert list(swept["best_value"][:5]) == pytest.approx(list(benched))
    assert "unknown control 'de'" in cli(f"bench {SMALL} --control de --out new", fails=True)
    assert not Path("new").exists()


def test_a_small_job_of_built_in_code_gives_no_run_to_a_worker():
    class Unused(Pool):
        start_seconds = 1000.0
        here = False

        def submit(self, *given):
            raise AssertionError("a worker was asked")

    with experiment(plan_benchmark("pso", "sphere", runs=3, max_evals=100), None, Unused(perform), False) as results:
        assert (results.rows["status"] == "ok").all()
