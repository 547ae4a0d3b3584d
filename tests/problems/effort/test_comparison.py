from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RepeatedKFold

from metaopt_problems import effort
from metaopt_problems.effort import metrics
from metaopt_problems.effort.comparison import compare


@pytest.fixture
def own_file(made_up, run):
    X, y = made_up(40)
    X.rename(columns={"size": "bulk"}).assign(toil=y, year=2000 + np.arange(40) // 5).to_csv("own.csv", index=False)
    return "--data own.csv --effort toil --size bulk --no-plots --out found"


def test_the_figures_are_those_of_scikit_learns_splits(experiment):
    document = experiment("compare --data kemerer --model ridge --repeats 2 --seed 7 --no-plots")
    table, estimates = effort.load("kemerer"), np.empty((2, 15))
    for number, (train, test) in enumerate(RepeatedKFold(n_splits=3, n_repeats=2, random_state=7).split(table.X)):
        model = effort.model("ridge", seed=7).fit(table.X.iloc[train], table.y.iloc[train])
        estimates[number // 3, test] = model.predict(table.X.iloc[test])
    found = {each["model"]: each["held_out"] for each in document["results"] if each["data"] == "kemerer"}
    assert set(found) == {"ridge", "median", "productivity", "power-law"}
    assert found["ridge"] == pytest.approx(metrics.score_repeats(table.y, estimates))
    assert Path(document["report"]).is_file()


def test_one_table_is_enough_for_a_test(experiment, own_file):
    document = experiment(f"compare {own_file} --model ridge --folds 5")
    assert document["ranking"][0]["model"] == document["results"][0]["model"] == "ridge"
    tests = pd.read_csv("found/tables/pairs-within.csv").set_index(["first", "second"])
    assert tests.loc[("ridge", "median"), "p_holm"] < 0.05


def test_a_folds_score_is_its_gain_over_guessing(experiment, own_file):
    experiment(f"compare {own_file} --model median --repeats 1")
    y = pd.read_csv("own.csv")["toil"].to_numpy()
    train, test = next(RepeatedKFold(n_splits=3, random_state=0).split(y))
    guessing = np.abs(y[test, None] - y).sum() / (len(y) - 1)
    expected = 1 - np.abs(y[test] - np.median(y[train])).sum() / guessing
    assert pd.read_csv("found/results.csv")["sa_fold_1"][0] == pytest.approx(expected)


def test_it_resumes_and_never_mixes(experiment, own_file):
    experiment(f"compare {own_file} --model median --repeats 1")
    first = pd.read_csv("found/results.csv")
    experiment(f"compare {own_file} --model ridge --repeats 2")
    rows = pd.read_csv("found/results.csv")
    assert len(rows) == 8 and len(rows.merge(first[["model", "repeat", "cpu_seconds"]])) == 3
    assert "another way of validating" in experiment(f"compare {own_file} --folds 4", fails=True)
    assert "another content" in experiment(f"compare {own_file} --drop language", fails=True)


@pytest.mark.parametrize("scheme", ["loo", "group --by language", "time --by year"])
def test_other_ways_to_hold_out(experiment, own_file, scheme):
    document = experiment(f"compare {own_file} --model median --validate {scheme}")
    found = {each["model"]: each["held_out"]["sa"] for each in document["results"]}
    assert document["runs"] == 3 and found["power-law"] > found["median"]


def test_column_names_are_for_the_users_file(experiment, own_file):
    document = experiment(f"compare {own_file} --data kemerer KEMERER ./own.csv --model median --repeats 1")
    assert len(document["results"]) == 6


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--data kemerer --model stak-rf", "stack-rf"),
        ("--data kemerer --folds 20", "kemerer: 15 projects"),
        ("--data kemerer --folds 1", "folds"),
        ("--data kemerer --validate group", "by"),
        ("--data same.csv", "the same effort"),
        ("--data absent.csv", "no file"),
    ],
)
def test_refusals_leave_nothing_behind(experiment, words, cause):
    Path("same.csv").write_text("kloc,effort\n1,5\n2,5\n3,5\n")
    assert cause in experiment(f"compare {words}", fails=True)
    assert not Path("runs").exists()


def test_python_takes_a_frame_or_a_loaded_table(made_up):
    X, y = made_up(20)
    frame = X.assign(effort=y)
    found = compare([frame, effort.load(frame)], "median", repeats=1, workers=1, progress=False)
    pd.testing.assert_frame_equal(found.loc["table 1"], found.loc["table 2"])


def test_workers_change_nothing():
    here, apart = (compare("kemerer", "median", repeats=2, workers=count, progress=False) for count in (1, 2))
    pd.testing.assert_frame_equal(here, apart)


def test_the_teams_own_estimate_takes_part(experiment, shared):
    table = shared / "data" / "kitchenham.arff"
    outcome = experiment(f"compare --data {table} --model ridge --validate time --by Actual.start.date --no-plots")
    assert outcome["results"][0]["model"] == "own-estimate"
    assert outcome["results"][0]["held_out"]["sa"] == pytest.approx(0.75, abs=0.005)
    assert "no model beats" in outcome["own_estimate"][0]


def test_an_own_estimate_in_one_table_leaves_the_others_in_the_ranking(experiment):
    Path("own.csv").write_text("estimate,actual\n" + "".join(f"{k},{k + k % 3}\n" for k in range(5, 17)))
    outcome = experiment("compare --data own.csv kemerer --model median --repeats 1 --no-plots")
    assert [each["data"] for each in outcome["results"] if each["model"] == "own-estimate"] == ["own.csv"]
    assert {each["runs"] for each in outcome["ranking"]} == {2}


def test_a_project_that_decides_the_squared_error_is_named(experiment):
    Path("giant.csv").write_text(
        "name,kloc,effort\nGiant,30,9000\n" + "".join(f"P{k},{k},{3 * k}\n" for k in range(5, 25))
    )
    (sentence,) = experiment("compare --data giant.csv --model median --no-plots")["deciding_projects"]
    assert "project Giant alone" in sentence
