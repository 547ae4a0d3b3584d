"""The manual's way from an empty folder to a paper's table, at a small size."""

import re
from pathlib import Path

import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")


def test_a_variant_in_one_short_file_meets_ten_rivals_on_cec2022_in_one_command(cli):
    pytest.importorskip("minionpy")
    variant = re.findall(r'```python title="mine.py"\n(.*?)```', PAGE, re.S)[-1]
    (command,) = re.findall(r"```shell\nmetaopt (.*?)```", PAGE.replace("\\\n", ""), re.S)
    assert len(variant.splitlines()) < 40 and "--runs 30" in command
    cli.write("mine.py", variant)
    cli(re.sub(r"--evals \d+", "--evals 300 --workers 1 --no-plots", command.replace("--runs 30", "--runs 2")))

    rows = pd.read_csv("paper/results.csv")
    assert (rows["status"] == "ok").all()
    assert rows[["algo", "problem", "run"]].nunique().tolist() == [11, 12, 2]
    assert rows["best_value"].min() > 300
    assert "±" in Path("paper/report.html").read_text(encoding="utf-8")
