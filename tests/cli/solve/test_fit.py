"""A fit that is given no budget ends when it has converged, also when it is repeated or extended."""

import json
from pathlib import Path

from click.testing import CliRunner

from metaopt.cli.main import main


def solve(words):
    result = CliRunner().invoke(main, ["solve", *words.split(), "--no-plots", "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_converged_fit_is_stored_without_a_budget_and_can_be_given_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.py").write_text("def residuals(p):\n    return [p['a'] - 1, p['a'] - 2, p['a'] - 4]\n")
    first = solve("line.py:residuals --residuals --var a=0:10 --seed 1 --out run")
    assert first["status"] == "converged" and first["evals"] < 300
    assert "--evals" not in json.loads(Path("run/run.json").read_text())["command"]
    longer = solve("--resume run --evals 400")
    assert longer["status"] == "budget" and longer["evals"] == 400
