"""The files in 0.2.0/ were written by that release, and the figures are those that it gave from them."""

import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import metaopt
from metaopt.cli.main import main

STORED = Path(__file__).with_name("0.2.0")
SPACE = {"x": (-5, 5), "n": metaopt.Integer(0, 9), "kind": metaopt.Choice(["a", "b"])}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # restores the path, to which a user's file adds its folder


def invoke(line):
    return CliRunner().invoke(main, [*line.split(), "--json", "--no-plots"], catch_exceptions=False)


def command(line):
    result = invoke(line)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def assert_went_on_from(log, best):
    """The 24 stored rows are kept, and only the other 36 evaluations and at most one check are made."""
    stored = pd.read_csv(STORED / log)
    assert pd.read_csv(log)[stored.columns].head(24).equals(stored) and best <= stored["value"].min() + 1e-12
    assert len(Path("calls").read_text().split()) in (36, 37)


def test_a_calibration_gives_the_same_estimate():
    (estimate,) = command("estimate --kloc 40 --set cplx=high --from calibration")["estimates"]
    assert [estimate[key] for key in ("effort", "low", "high")] == pytest.approx([51.5022183, 19.7081889, 129.375585])


def test_a_calibration_can_be_extended():
    before = json.loads(Path("calibration/result.json").read_text())
    after = command("solve --resume calibration --evals 400")
    assert after["evals"] == 400 and after["best_value"] <= before["best_value"] * (1 + 1e-12)


def test_an_experiment_is_reported_with_the_same_rows():
    assert [each["algo"] for each in command("report bench")["ranking"]] == ["pso", "random"]
    assert Path("bench/results.csv").read_bytes() == (STORED / "bench/results.csv").read_bytes()


def test_an_experiment_takes_no_runs_of_other_code_and_is_left_whole():
    said = invoke("bench --algo pso random --problem sphere:dim=2 --runs 3 --evals 40 --out bench").stderr
    assert "bench holds results with another" in said and "choose another folder" in said
    assert Path("bench/results.sqlite").read_bytes() == (STORED / "bench/results.sqlite").read_bytes()


@pytest.mark.parametrize("lost", [[], ["result.json"], ["result.json", "checkpoint.npz"]])
def test_an_unfinished_solve_goes_on(lost):
    for name in lost:  # as after a kill
        Path("solve", name).unlink()
    found = command("solve --resume solve")
    assert found["evals"] == 60
    assert_went_on_from("solve/evals.csv", found["best_value"])


def test_a_checkpoint_alone_gives_its_best_point_and_the_rest_of_the_budget():
    for name in "result.json", "evals.csv":
        Path("solve", name).unlink()
    found = command("solve --resume solve")
    assert found["evals"] == 60 and found["best_value"] < 1.1353
    assert len(Path("calls").read_text().split()) in (36, 37)


def test_a_log_is_resumed():
    cost = runpy.run_path("model.py")["cost"]
    result = metaopt.minimize(cost, SPACE, "de", max_evals=60, log="evals.csv", resume=True)
    assert (result.nfev, result.seed) == (60, 1)
    assert_went_on_from("evals.csv", result.fun)
