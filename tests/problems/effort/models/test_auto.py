import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import Matern

from metaopt import InputError
from metaopt_problems import effort
from metaopt_problems.effort.comparison import compare
from metaopt_problems.effort.models.auto import learners

pytestmark = pytest.mark.filterwarnings("error")


def log_error(model, X, y):
    return np.abs(np.log(model.predict(X) / y)).mean()


def test_it_beats_the_baselines_on_the_bundled_tables():
    found = compare(["nasa93", "cocomo81"], "auto", repeats=1, workers=1, progress=False)
    assert [model for _, model in found.groupby("data")["sa"].idxmax()] == ["auto", "auto"]
    assert found.xs("auto", level="model")["bias"].between(0.85, 1.15).all()


@pytest.mark.parametrize("rows, room", [(60, 1.25), (5000, 1.03)])
def test_it_comes_near_the_noise(made_up, rows, room):
    model = effort.model("auto:trees=20").fit(*made_up(rows))
    assert log_error(model, *made_up(3000, seed=1)) < room * 0.2 * np.sqrt(2 / np.pi)


def test_efforts_in_the_wrong_unit_do_little_harm(made_up):
    X, y = made_up(100)
    clean = log_error(effort.model().fit(X, y), *made_up(1000, seed=1))
    y[:3] *= 152
    assert log_error(effort.model().fit(X, y), *made_up(1000, seed=1)) < 1.2 * clean


def test_intervals_cover_new_projects(made_up):
    X, y = made_up(2000, seed=1)
    low, high = effort.model("auto:trees=20").fit(*made_up(300)).predict_interval(X)
    assert 0.75 < np.mean((low <= y) & (y <= high)) < 0.9


def test_far_from_the_past_projects_effort_follows_a_power_of_size(made_up):
    X, y = made_up(40)
    new = X.iloc[[0, 0, 0, 0]].assign(size=[1e-2, 1e-1, 1e5, 1e6])
    estimates = effort.model().fit(X, y).predict(new)
    assert estimates[1::2] / estimates[::2] == pytest.approx(10**0.9, rel=0.1)


def test_ratings_count_even_if_the_past_projects_all_had_the_same():
    table = effort.load("nasa93")
    past = table.X.assign(cplx="n")
    easy, hard = effort.model().fit(past, table.y).predict(past.iloc[[0, 0]].assign(cplx=["vl", "xh"]))
    assert hard > 1.3 * easy


@settings(max_examples=4)
@given(st.floats(1e-3, 1e6), st.floats(1e-3, 1e6))
def test_units_do_not_matter(made_up, size_unit, effort_unit):
    X, y = made_up(30)
    scaled = X.assign(size=X["size"] * size_unit)
    ours = effort.model().fit(scaled, y * effort_unit).predict(scaled) / effort_unit
    assert ours == pytest.approx(effort.model().fit(X, y).predict(X), rel=0.05)


def test_another_measure_of_size_joins_the_guess_if_it_helps_and_may_be_missing(made_up):
    X, y = made_up(80)
    size, random = X["size"], np.random.default_rng(1)
    for name, error in ("size", 0.4), ("function points", 0.4), ("estimated days", 3.0):
        X[name] = size * random.lognormal(0, error, 80)
    model = effort.model().fit(X, y)
    assert model.describe().endswith("size and function points")
    assert log_error(model, X.assign(**{"function points": np.nan}), y) < 0.4


def test_a_first_column_that_is_no_size(made_up):
    X, y = made_up(60)
    with pytest.raises(InputError, match="a column of numbers for the size"):
        effort.model().fit(X[["language"]], y)
    with pytest.raises(InputError, match="size holds -1"):
        effort.model().fit(X, y).predict(X.assign(size=-1.0))
    centred = pd.DataFrame({"x": np.log(X["size"]) - 5})
    with pytest.warns(UserWarning, match="not used as the size"):
        model = effort.model().fit(centred, y)
    assert log_error(model, centred, y) < 0.7 and "anchored" not in model.describe()


def test_the_basis_gives_scikit_learns_kernel():
    points = np.random.default_rng(0).normal(size=(30, 4))
    ((_, basis),) = learners.Nystrom.learn(points, 0).chunks(np.empty((30, 0)), points)
    assert basis @ basis.T == pytest.approx(Matern(3.0, nu=0.5)(points), abs=1e-8)


@pytest.mark.parametrize("power", [0.55, 1.25])
def test_beyond_the_past_sizes_it_follows_their_power_law(power):
    sizes = np.geomspace(1, 60, 40)
    efforts = 6 * sizes**power * np.random.default_rng(0).lognormal(0, 0.05, 40)
    assert effort.model().fit(sizes[:, None], efforts).predict([[600]]) == pytest.approx(6 * 600**power, rel=0.1)


def test_it_keeps_up_with_a_power_law_where_effort_is_far_from_proportional(shared):
    found = compare(shared / "data" / "more" / "sdr.csv", "auto", workers=1, progress=False)["sa"].droplevel("data")
    assert found["auto"] > found["power-law"] - 0.05


def test_a_category_of_many_levels_is_learned_without_a_column_for_each():
    random = np.random.default_rng(0)
    level, pace = random.integers(300, size=3000), random.lognormal(0, 0.5, 300)
    X = pd.DataFrame({"points": random.integers(1, 9, 3000), "component": [f"c{each}" for each in level]})
    truth = X.points * pace[level]
    model = effort.model("auto:trees=20").fit(X[:2500], (truth * random.lognormal(0, 0.3, 3000))[:2500])
    assert np.log(model.predict(X[2500:]) / truth[2500:]).std() < 0.15
    assert model.fitted_.viewer.features.names == ["points"]
