import json

import pandas as pd
import pytest
from click.testing import CliRunner

from metaopt.cli.main import main

SHORT = "--evals 300 --runs 3 --seed 1 --workers 1 --no-plots"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command):
        done = CliRunner().invoke(main, [*command.split(), "--out", "out", "--json"])
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return invoke


def test_solve(run, snapshot):
    found = run("solve cocomo2:fit=ab --algo haco-ba --evals 400 --seed 1 --no-plots")
    held_out = found["metrics"]["held_out"]
    snapshot("solve", {"best": [found["best_value"], *found["best"].values()], "held out": [held_out["mbre"]]})


@pytest.mark.parametrize(
    "command",
    [
        f"bench --algo pso de --problem rastrigin:dim=4 bbob:function=8,dim=3 {SHORT}",
        f"sweep --algo pso --problem ackley:dim=3 --vary pop=10,20 {SHORT}",
    ],
    ids=lambda command: command.split()[0],
)
def test_an_experiment(command, run, snapshot):
    run(command)
    snapshot(command.split()[0], {"best values": pd.read_csv("out/results.csv").best_value})


def test_compare(run, snapshot):
    run("compare --data nasa93 --model power-law ridge --repeats 1 --seed 1 --workers 1 --no-plots")
    snapshot("compare", {"mmre": pd.read_csv("out/results.csv").filter(like="mmre").iloc[:, 0]})


def test_estimate(run, snapshot):
    (found,) = run("estimate --data kemerer --kloc 40 --model power-law --seed 1 --no-plots")["estimates"]
    snapshot("estimate", {"effort and interval": [found[key] for key in ("effort", "low", "high")]})
