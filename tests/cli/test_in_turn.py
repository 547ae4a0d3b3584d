"""`de+sqp` through every command."""

import json
from pathlib import Path

import pandas as pd
import pytest

MINE = '''
from metaopt.algorithms.pso import ParticleSwarm

class Mine(ParticleSwarm):
    """A swarm."""

    def sample_size(self, task):
        return {size}
'''
MODEL = """
import os, signal

def cost(x):
    left = int(os.environ["CALLS_LEFT"])
    os.environ["CALLS_LEFT"] = str(left - 1)
    if left == 1:
        signal.raise_signal(signal.SIGINT)
    return float(((x - 1) ** 4).sum())
"""


def test_solve_names_its_folder_and_repeats_itself(cli):
    outcome = cli.solve("sphere --dim 3 --algo de:pop=1e+1+sqp --evals 200 --seed 1")
    (folder,) = Path("runs").iterdir()
    assert folder.name.endswith("-sphere-de-sqp")
    settings = json.loads((folder / "run.json").read_text())
    assert settings["algo"] == outcome["algo"] == "de:pop=10+sqp"
    assert settings["algo_settings"]["pop"] == 10
    assert cli.solve(settings["command"].removeprefix("metaopt solve"))["best"] == outcome["best"]
    assert (
        outcome["best_value"] < 1e-9 < cli.solve("sphere --dim 3 --algo de:pop=10 --evals 200 --seed 1")["best_value"]
    )
    assert "de+sqp is an algorithm" in cli.refusal("solve de+sqp")


@pytest.mark.parametrize("calls", [50, 250])
def test_solve_resumes_from_another_directory(cli, monkeypatch, calls):
    cli.write("model.py", MODEL)
    for path in "mine.py", "de+pso/mine.py":
        cli.write(path, MINE.format(size="self.pop"))
    job = "model.py:cost --bounds=-5:5 --dim 3 --evals 300 --seed 1 --algo de+pso/mine.py:Mine:pop=9+de+mine.py"
    monkeypatch.setenv("CALLS_LEFT", "0")
    unbroken = cli.solve(f"{job} --out unbroken")
    monkeypatch.setenv("CALLS_LEFT", str(calls))
    assert cli.solve(f"{job} --out job", status=130)["evals"] < 300
    monkeypatch.chdir("job")
    assert cli.solve("--resume .")["best"] == unbroken["best"]


def test_bench_carries_a_part_to_workers_and_notices_its_edits(cli):
    cli.write("mine.py", MINE.format(size="self.pop"))
    bench = "bench --problem sphere:dim=3 --runs 2 --evals 200 --out here --no-plots --json --algo de:pop=10"
    found = json.loads(cli(f"{bench} de+mine.py:Mine+sqp --control de+Mine+sqp --workers 1").stdout)
    assert [entry["algo"] for entry in found["ranking"]] == ["de+mine.py:Mine+sqp", "de:pop=10"]
    assert "The control is de+mine.py:Mine+sqp" in found["conclusion"]
    cli.write("mine.py", MINE.format(size="self.pop + 0"))
    assert "another source code of mine.py:Mine" in cli.refusal(f"{bench} sqp+mine.py --workers 1")


def test_a_sweep_has_a_column_for_each_part_and_confirms_its_winner(cli):
    cli(
        "sweep --algo de+pso --problem sphere:dim=3 --vary de.pop=5,9 pso.pop=6,8 --runs 2 --evals 100 --out here "
        "--workers 1 --no-plots"
    )
    rows = pd.read_csv("here/results.csv")
    assert rows["algo"].nunique() == 4
    assert list(rows["algo"]) == [f"de:pop={a}+pso:pop={b}" for a, b in rows[["de.pop", "pso.pop"]].to_numpy()]
    assert "de+pso" in set(pd.read_csv("here/confirmation.csv")["algo"])


def test_list_shows_each_part(cli):
    assert [each["name"] for each in json.loads(cli("list de:pop=9+sqp --json").stdout)["plugins"]] == ["de", "sqp"]


def test_check_names_the_line_in_the_part_that_fails(cli):
    cli.write("mine.py", MINE.format(size="1 / 0"))
    assert "mine.py, line 8: ZeroDivisionError" in cli.refusal("check de+mine.py")
