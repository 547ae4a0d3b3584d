import pickle
import warnings

import numpy as np
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from metaopt import Choice, InputError, Integer, Real
from metaopt.integrations import SearchCV

X, y = load_iris(return_X_y=True)


class Bowl(BaseEstimator):
    """Its score is highest at a=0.3, b=0.7. It cannot be fitted with a negative `a`."""

    def __init__(self, a=0.0, b=0.0, c=None):
        self.a = a
        self.b = b
        self.c = c

    def fit(self, X, y=None):
        if self.a < 0:
            raise ArithmeticError("a is negative")
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        return -((self.a - 0.3) ** 2) - (self.b - 0.7) ** 2


def tried(space, **keywords):
    return SearchCV(Bowl(), space, cv=2, random_state=1, **keywords).fit(X).cv_results_["params"]


def assert_same_rows(ours, theirs):
    assert list(ours) == list(theirs)
    for key in ours:
        if not key.endswith("_time"):
            np.testing.assert_array_equal(ours[key], theirs[key], key)


def grid_of(search, **keywords):
    """scikit-learn's own search of the same candidates, in their order."""
    grid = [{name: [value] for name, value in each.items()} for each in search.cv_results_["params"]]
    return GridSearchCV(search.estimator, grid, cv=search.cv, **keywords)


@pytest.mark.parametrize(("model", "failing"), [(Ridge(), ["check_supervised_y_2d"]), (RidgeClassifier(), [])])
def test_it_passes_the_estimator_checks(model, failing):
    """`RandomizedSearchCV` fails that one too, since it does not say that its estimator takes several outputs."""
    search = SearchCV(model, {"alpha": Real(0.1, 1)}, n_iter=2, cv=2, error_score="raise")
    with warnings.catch_warnings(action="ignore"):
        checks = check_estimator(search, on_fail=None)
    assert len(checks) > 45
    assert [each["check_name"] for each in checks if each["status"] == "failed"] == failing


def test_it_beats_random_search_with_five_times_the_candidates():
    space = {"a": stats.uniform(0, 1), "b": stats.uniform(0, 1)}
    ours = SearchCV(Bowl(), space, n_iter=25, cv=2, random_state=1).fit(X)
    theirs = RandomizedSearchCV(Bowl(), space, n_iter=125, cv=2, random_state=1).fit(X)
    assert len(ours.cv_results_["params"]) == 25
    assert ours.best_score_ > theirs.best_score_ / 10


def test_the_results_are_those_of_a_grid_of_the_same_candidates():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    models = {SVC(): {"model__C": Real(0.01, 100, log=True)}, GaussianNB(): {}}
    keywords = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "return_train_score": True}
    space = {"model": Choice(models), "scale__with_std": [True, False]}
    ours = SearchCV(pipeline, space, n_iter=5, cv=GroupKFold(2), random_state=1, **keywords)
    groups = np.arange(len(y)) % 7
    ours.fit(X, y, groups=groups)
    theirs = grid_of(ours, **keywords).fit(X, y, groups=groups)
    assert {len(each) for each in ours.cv_results_["params"]} == {2, 3}
    assert_same_rows(dict(sorted(ours.cv_results_.items())), dict(sorted(theirs.cv_results_.items())))
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("cv", [KFold(3, shuffle=True), KFold(3, shuffle=True).split(X)], ids=["splitter", "generator"])
def test_all_candidates_get_the_same_splits(cv):
    search = SearchCV(Bowl(), {"a": Real(0, 1)}, n_iter=4, cv=cv, scoring=lambda model, X: X.sum()).fit(X)
    assert len(set(search.cv_results_["split0_test_score"])) == 1


@pytest.mark.parametrize("error_score", [np.nan, -5])
@pytest.mark.parametrize("batch", [None, 3])
def test_a_failed_candidate_has_its_row(error_score, batch):
    keywords = {"error_score": error_score, "scoring": {"one": Bowl.score, "two": Bowl.score}, "refit": "two"}
    keywords["return_train_score"] = batch is not None
    ours = SearchCV(Bowl(), {"a": [-3, -2, -1, -0.5, 0.2, 1]}, cv=2, random_state=1, batch=batch, **keywords)
    with warnings.catch_warnings(action="ignore"):
        with pytest.warns(FitFailedWarning, match="a is negative"):
            ours.fit(X)
        theirs = grid_of(ours, **keywords).fit(X)
    assert len(ours.cv_results_["params"]) == 6
    assert_same_rows(ours.cv_results_, theirs.cv_results_)
    assert ours.best_params_ == {"a": 0.2}


def test_errors_are_raised_as_scikit_learn_raises_them():
    with pytest.raises(ArithmeticError):
        tried({"a": [-1, 1]}, error_score="raise")
    with pytest.raises(ValueError, match=r"All the \d+ fits failed"):
        tried({"a": [-1, -2]})
    with pytest.raises(ValueError, match="Invalid parameter 'd'"):
        tried({"d": [1, 2]})


@pytest.mark.parametrize(("refit", "best"), [("far", 1.0), ("near", 0.3), (False, 0.3)])
def test_it_raises_the_metric_that_refit_names_or_else_the_first(refit, best):
    def scoring(model, X):
        return {"near": model.score(X), "far": model.a}

    values = [each["a"] for each in tried({"a": Real(0, 1)}, n_iter=20, scoring=scoring, refit=refit)]
    assert sum(abs(value - best) < 0.02 for value in values) >= 3  # at random, fewer than one


def test_it_takes_distributions_in_their_own_types():
    class Pairs:
        def rvs(self, random_state):
            return tuple(random_state.randint(9, size=2))

    space = [
        {"a": stats.expon(2), "b": stats.randint(3, 6), "c": Pairs()},
        {"a": stats.poisson(4), "c": [None, Integer(7, 8), {0: 1}]},
    ]
    candidates = tried(space, n_iter=14)
    first = [each for each in candidates if "b" in each]
    second = [each for each in candidates if "b" not in each]
    assert first and second
    assert all(each["a"] > 2 and each["b"] in (3, 4, 5) and len(each["c"]) == 2 for each in first)
    assert all(type(each["a"]) is int and each["c"] in (None, 7, 8, {0: 1}) for each in second)


def test_a_small_space_is_tried_once_each():
    candidates = tried([{"a": [1, 1.0], "b": range(2)}, {"b": stats.randint(5, 7)}, {}], n_iter=50)
    assert len(candidates) == len(set(map(repr, candidates))) == 7
    assert tried({}) == [{}]


@pytest.mark.parametrize("space", [{"a": 1}, {"a": "text"}, {"a": []}, {"a": stats.uniform(0, -1)}, [], [1]])
def test_a_bad_space_is_refused(space):
    with pytest.raises(InputError):
        tried(space)


@pytest.mark.parametrize("other", [{}, {"c": Integer(0, 0)}])
@pytest.mark.parametrize(("given", "values"), [([1, 9], {1, 9}), (stats.randint(1, 3), {1, 2}), (9, {9})])
def test_lists_and_distributions_are_searched_under_an_option_too(given, values, other):
    candidates = tried({"a": Choice({1: {"b": given}, 2: other})})
    assert {each["b"] for each in candidates if each["a"] == 1} == values


def test_its_result_has_the_candidates_and_their_scores():
    space = {"a": stats.loguniform(0.01, 9), "b": stats.uniform(2, 3)}
    search = SearchCV(Bowl(), space, n_iter=5, cv=2, random_state=1).fit(X)
    table = pickle.loads(pickle.dumps(search)).result_.evaluations
    assert table[["a", "b"]].to_dict("records") == search.cv_results_["params"]
    assert table["value"].tolist() == search.cv_results_["mean_test_score"].tolist()


def test_it_can_be_cloned_pickled_and_nested():
    search = SearchCV(SVC(), {"C": stats.loguniform(0.1, 10), "degree": Choice([2, 3])}, n_iter=3, cv=2, random_state=1)
    fitted = pickle.loads(pickle.dumps(clone(search).fit(X, y)))
    assert fitted.cv_results_["params"] == search.fit(X, y).cv_results_["params"]
    assert cross_val_score(search, X, y, cv=2).min() > 0.8


def test_spare_jobs_fit_candidates_side_by_side(capsys):
    space = {"a": Real(0, 1)}
    with parallel_config("threading"):
        assert tried(space, n_jobs=3) == tried(space)
        assert len(tried(space, n_jobs=6, verbose=1)) == 10
    assert capsys.readouterr().out.count("each of 3 candidates") == 3
