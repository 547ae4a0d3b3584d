"""Metrics, splits and intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs
from sklearn.model_selection import RepeatedKFold

from metaopt_problems.effort.metrics import guessing_error, score
from metaopt_problems.effort.validation import splits
from metaopt_problems.effort.validation.intervals import Residuals

efforts = st.lists(st.floats(0.01, 1e6), min_size=2, max_size=30).map(np.array)


def test_metrics_worked_by_hand_and_by_scikit_learn():
    actual, estimate = [10, 20, 40], [12.5, 10, 80]
    by_hand = {"mmre": 1.75 / 3, "mdmre": 0.5, "mbre": 0.75, "mibre": 0.4, "pred25": 1 / 3, "sa": 0.125, "bias": 1.25}
    functions = {"mae": theirs.mean_absolute_error, "rmse": theirs.root_mean_squared_error, "r2": theirs.r2_score}
    assert score(actual, estimate) == pytest.approx(by_hand | {k: f(actual, estimate) for k, f in functions.items()})


@given(efforts)
def test_the_guessing_error_is_the_mean_over_all_pairs(y):
    assert guessing_error(y) == pytest.approx(np.abs(y[:, None] - y).sum() / (len(y) * (len(y) - 1)))


@given(st.integers(5, 40), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_scikit_learns(rows, folds, seed):
    expected = RepeatedKFold(n_splits=folds, n_repeats=2, random_state=seed).split(range(rows))
    ours = splits.repeated_folds(rows, folds, 2, seed)
    assert [list(split.test) for split in ours] == [list(test) for _, test in expected]


@given(st.lists(st.integers(0, 14), min_size=2, max_size=40).filter(lambda keys: len(set(keys)) > 1).map(np.array))
def test_no_group_is_on_both_sides_and_no_fit_sees_the_future(keys):
    assert all(not set(keys[split.train]) & set(keys[split.test]) for split in splits.by_group(keys))
    assert all(keys[split.train].max() < keys[split.test].min() for split in splits.in_time_order(keys))


@given(efforts, st.floats(0.01, 0.98))
def test_intervals_are_positive_hold_the_estimate_and_widen_with_the_level(y, level):
    misses = Residuals.of(y, np.ones(len(y)))
    (low, high), (lower, higher) = (misses.interval(np.ones(1), each) for each in (level, level + 0.01))
    assert 0 < lower <= low <= 1 <= high <= higher < np.inf


@pytest.mark.parametrize("projects", [4, 15, 200])
def test_an_interval_covers_its_level_however_few_the_projects(projects):
    draws = np.random.default_rng(0).lognormal(size=(1500, projects + 1))
    ends = np.array([Residuals.of(row[1:], np.ones(projects)).interval(1.0) for row in draws])
    assert 0.77 <= np.mean((ends[:, 0] <= draws[:, 0]) & (draws[:, 0] <= ends[:, 1])) <= 0.86
