import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, cross_val_score

from metaopt import InputError
from metaopt_problems import effort


@pytest.fixture(scope="module")
def table():
    return effort.load("nasa93")


@pytest.mark.parametrize("name", ["cocomo2", "cocomo81"])
def test_a_clone_and_a_pickle_give_the_same_estimates(table, name):
    model = effort.model(f"{name}:loss=log").fit(table.X, table.y)
    assert model.get_params()["loss"] == "log"
    for other in clone(model).fit(table.X, table.y), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(other.predict(table.X), model.predict(table.X))


def test_it_works_in_scikit_learns_searches(table):
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(effort.model("cocomo2"), {"fit": ["none", "ab"]}, cv=folds).fit(table.X, table.y)
    scores = cross_val_score(effort.model("cocomo2:fit=ab"), table.X, table.y, cv=folds)
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(scores.mean())


def test_the_order_of_columns_does_not_matter(table):
    model = effort.model("cocomo81").fit(table.X, table.y)
    backwards, expected = table.X[table.inputs[::-1]], model.predict(table.X)
    assert np.array_equal(model.predict(backwards), expected)
    assert np.array_equal(model.predict(table.X.to_numpy()), expected)
    assert clone(model).fit(backwards, table.y).predict(table.X) == pytest.approx(expected)


def test_a_frame_that_load_never_saw(table):
    plain = table.X.astype(object)[table.inputs[::-1]]
    plain.attrs = {}
    estimates = [effort.model("cocomo81").fit(X, table.y).predict(X) for X in (plain, table.X)]
    assert estimates[0] == pytest.approx(estimates[1])


def test_a_plain_array_has_the_size_first():
    sizes = np.geomspace(1, 500, 200)[:, None]
    model = effort.model("cocomo2:fit=ab").fit(sizes, 3 * sizes[:, 0] ** 1.2)
    assert model.predict([[10.0]]) == pytest.approx(3 * 10**1.2, rel=1e-4)


@pytest.mark.parametrize("size", [0.0, -3.0, np.nan])
def test_a_project_needs_a_size(table, size):
    model = effort.model("cocomo2:fit=none").fit(table.X, table.y)
    with pytest.raises(InputError, match="positive"):
        model.predict(table.X.assign(kloc=size))


@pytest.mark.parametrize(("name", "data"), [("cocomo2", "nasa93-dem"), ("cocomo81", "cocomo81")])
def test_intervals_cover_held_out_projects(name, data):
    table, covered = effort.load(data), []
    for train, test in RepeatedKFold(n_splits=5, n_repeats=1, random_state=0).split(table.X):
        low, high = effort.model(name).fit(table.X.iloc[train], table.y[train]).predict_interval(table.X.iloc[test])
        covered += list((low <= table.y[test]) & (table.y[test] <= high))
    assert 0.75 <= np.mean(covered) <= 0.9
