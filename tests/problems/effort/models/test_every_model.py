"""What every registered model must do."""

import pickle

import numpy as np
import pandas as pd
import pytest

from metaopt.core import entry_points
from metaopt_problems import effort
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models import MODELS

pytestmark = [pytest.mark.parametrize("name", entry_points.registered(MODELS)), pytest.mark.filterwarnings("error")]


def usable(estimates):
    return bool(np.all((estimates > 0) & np.isfinite(estimates)))


def test_shuffled_efforts_fall_to_chance(name, made_up):
    """The median is the best constant, so a model that beats it on shuffled efforts has seen the answers."""
    X, y = made_up(1060)
    train, test = slice(60), slice(60, None)

    def gain_over_median(efforts):
        estimates = effort.model(name).fit(X[train], efforts[train]).predict(X[test])
        constant = np.full(len(estimates), np.median(efforts[train]))
        return metrics.score(efforts[test], estimates)["sa"] - metrics.score(efforts[test], constant)["sa"]

    assert gain_over_median(np.random.default_rng(1).permutation(y)) < 0.03
    assert name == "median" or gain_over_median(y) > 0.1


def test_odd_projects_get_usable_estimates_each_by_itself(name, made_up):
    X, y = made_up(20)
    X.loc[::3, "crew"], X.loc[::4, "language"], X["empty"], X["same"] = np.nan, None, np.nan, 1.0
    model = effort.model(name).fit(X, y)
    new = pd.DataFrame(
        {
            "size": [1e-3, 1e9, 100, 100],
            "crew": [0, 1e12, np.nan, -5],
            "floor": [np.nan, 1e6, -1, 0],
            "language": ["cobol", None, "c", ""],
            "empty": [1, np.nan, 3, 4],
            "same": [2, 0, np.nan, 1],
        }
    )
    estimates = model.predict(new)
    assert usable(estimates)
    assert pickle.loads(pickle.dumps(model)).predict(new[2:3]) == pytest.approx(estimates[2], rel=1e-4)


@pytest.mark.parametrize("sizes, efforts", [([10, 20, 40], [30, 70, 120]), ([10, 10, 10], [50, 50, 50])])
def test_three_projects_give_an_interval(name, sizes, efforts):
    model = effort.model(name).fit(pd.DataFrame({"kloc": sizes}), efforts)
    new = pd.DataFrame({"kloc": [sizes[1]]})
    low, high = model.predict_interval(new)
    assert usable(np.r_[low, high]) and low <= model.predict(new) <= high
    assert model.predict(new) == pytest.approx(efforts[1], rel=0.5)
