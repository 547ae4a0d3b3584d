"""Benchmarks and sweeps with several objectives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt.analysis.curves import attainment
from metaopt.analysis.scores import with_hypervolumes
from metaopt.experiments.runs import FRONTS, Objectives, RunTable


def area(front, reference):
    """Of two costs, as a sum of strips."""
    x, y = front[front[:, 0].argsort()].clip(max=reference).T
    return np.diff([*x, reference[0]]) @ (reference[1] - y)


def test_fronts_are_stored_and_ranked_by_hypervolume(cli):
    line = "bench --algo nsga2:pop=300 nsga2:pop=20 --problem zdt:function=1,dim=3 --evals 600 --out here"
    cli(f"{line} --runs 2")
    found = cli(f"{line} --runs 5")
    rows, points = pd.read_csv("here/results.csv"), pd.read_csv("here/fronts.csv")
    assert set(rows["reference"]) == {"1.1 1.1"} and found["ranking"][0]["algo"] == "nsga2:pop=20"
    fronts = [each.iloc[:, 3:].to_numpy() for _, each in points.groupby(["algo", "run"], sort=False)]
    assert list(rows["hypervolume"]) == pytest.approx([area(front, [1.1, 1.1]) for front in fronts])
    again = metaopt.minimize(
        "zdt:function=1,dim=3", algo="nsga2:pop=20", max_evals=600, seed=int(rows["seed"].iloc[-1])
    )
    assert fronts[-1] == pytest.approx(again.fun)


def test_a_sweep_without_a_reference_point_takes_one_from_its_runs():
    senses = {"cost": "min", "strength": "max"}
    problem = metaopt.Problem(lambda x: 1e-9 * np.array([x[0] + x[1], x[0] ** 0.5]), [(0, 1)] * 2, objectives=senses)
    for _ in range(2):
        rows = metaopt.sweep("nsga2", problem, {"pop": [10, 200]}, runs=5, max_evals=400, workers=1, out="here")
    (reference,) = {row["reference"] for row in [*rows.to_dict("records"), *rows.attrs["confirmation"]]}
    point = np.array(reference.split(), float)
    assert point == pytest.approx([1.1e-9, -0.1e-9], abs=0.1e-9)
    assert rows["hypervolume"][0] / area(rows["front"][0] * [1, -1], point * [1, -1]) == pytest.approx(1)
    assert pd.read_csv("here/tables/ranking.csv")["rank"].tolist() == [1, 2]
    assert "strength (max)" in Path("here/figures/attainment.svg").read_text()
    assert "taken from these runs" in Path("here/report.html").read_text()


@pytest.mark.parametrize(
    ("algo", "problems", "why"),
    [("pso", "zdt", "use one of .*nsga2"), ("nsga2", ["zdt", "sphere"], "no score in common")],
)
def test_what_does_not_fit_is_refused_before_any_run(algo, problems, why):
    with pytest.raises(metaopt.InputError, match=why):
        metaopt.bench(algo, problems, out="here")
    assert not Path("here").exists()


def test_the_estimate_for_many_objectives_holds_in_any_units():
    units = 10.0 ** np.arange(-3, 4)
    front = np.array([[0, 0.5, 0, 0, 0, 0, 0], [0.5, 0, 0, 0, 0, 0, 0]]) * units
    objectives = {"p": Objectives(dict.fromkeys("abcdefg", "min"), list(units))}
    table = RunTable(pd.DataFrame({"problem": ["p"], "front": [front]}), design=FRONTS, objectives=objectives)
    assert with_hypervolumes(table).rows["hypervolume"][0] == pytest.approx(0.75, rel=0.01)


def test_an_attainment_curve_counts_failed_runs():
    fronts = [np.array([[1.0, 3], [3, 1]]), np.array([[2.0, 2]]), np.array([[0.0, 5]])]
    assert attainment(fronts, 4, 0.5).tolist() == [[1, 5], [2, 3], [3, 2]]
    assert attainment(fronts, 4, 0.75).tolist() == [[2, 5]] and not len(attainment(fronts, 5, 0.75))
