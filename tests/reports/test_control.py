"""The table against a control, beside SciPy's tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metaopt import InputError
from metaopt.reports.report import write_report

LEVELS = {"a": 0.0, "mine": 1.0, "b": 1.0, "c": 1.75, "d": 3.0}


@pytest.fixture(scope="module")
def values():
    random = np.random.default_rng(1)
    return {f"p{n}": {name: 10 + random.normal(level, 1, 30) for name, level in LEVELS.items()} for n in range(8)}


@pytest.mark.parametrize("maximize", [False, True])
def test_the_signs_are_the_rank_sum_tests_with_holm_over_the_controls_pairs(experiment, values, tmp_path, maximize):
    write_report(experiment(values, {"maximize": maximize}, control="MINE"), tmp_path, plots=False)
    table = pd.read_csv(tmp_path / "tables/control.csv").set_index(["problem", "algo"])
    signs = dict.fromkeys(LEVELS, "")
    for problem, runs in values.items():
        p = {name: stats.mannwhitneyu(runs[name], runs["mine"]).pvalue for name in "abcd"}
        order = sorted(p, key=p.get)
        adjusted = np.minimum(np.maximum.accumulate([p[name] * (4 - k) for k, name in enumerate(order)]), 1)
        for name, expected in zip(order, adjusted, strict=True):
            row = table.loc[problem, name]
            signs[name] += "=" if expected >= 0.05 else "+" if (row["mean"] > runs["mine"].mean()) == maximize else "−"
            assert [row["mean"], row["sd"], row["p_holm"]] == pytest.approx(
                [runs[name].mean(), runs[name].std(ddof=1), expected]
            )
            assert row["sign"].lstrip("'") == signs[name][-1]
    lines = [line.strip("| ").split(" | ") for line in (tmp_path / "tables/control.md").read_text().splitlines()]
    totals = next(line for line in lines if line[0] == "+/=/−")
    expected = {name: "/".join(str(signs[name].count(sign)) for sign in "+=−") for name in "abcd"}
    assert dict(zip(lines[2][2:], totals[2:], strict=True)) == expected and len(set(expected.values())) > 2
    assert f"{values['p0']['mine'].mean():.2e} ± {values['p0']['mine'].std(ddof=1):.2e}" in lines[4][1]


def test_gaps_that_count_as_none_are_zero_and_equal(experiment, tmp_path):
    runs = {"mine": [300 + 9e-10] * 10, "rival": [300.0] * 10, "broken": [np.nan] * 10}
    write_report(experiment({"p": runs}, {"optimum": 300.0}, control="mine"), tmp_path, plots=False)
    zero = "0.00e+00 ± 0.00e+00"
    assert f"| p | **{zero}** | **{zero} =** | failed − |" in (tmp_path / "tables/control.md").read_text()


def test_a_control_that_did_not_run_is_refused(experiment, values, tmp_path):
    with pytest.raises(InputError, match="Did you mean mine"):
        write_report(experiment(values, control="nine"), tmp_path)
