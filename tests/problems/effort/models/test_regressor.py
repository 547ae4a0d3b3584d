import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from metaopt import InputError
from metaopt_problems import effort
from metaopt_problems.effort.models.cocomo import equation


@pytest.mark.filterwarnings("ignore:.*not used as the size", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("spec", ["auto:trees=20", "ridge", "power-law", "cocomo2:evals=100"])
def test_scikit_learns_estimator_checks(spec, monkeypatch):
    """The checks' first column holds zeros and NaN, which COCOMO rightly refuses as sizes."""
    monkeypatch.setattr(equation, "_sizes", lambda X: 1 + X.iloc[:, 0].abs().fillna(0).to_numpy())
    check_estimator(effort.model(spec))


def behind_a_transformer(model, X):
    steps = [("kept", "passthrough", list(X.columns[::-1][:3]))]
    return make_pipeline(ColumnTransformer(steps, remainder="passthrough").set_output(transform="pandas"), model)


@pytest.fixture(scope="module")
def in_hours():
    frame = effort.load("nasa93-dem").frame
    return effort.load(frame.assign(hours=152 * frame.pop("effort")), effort="hours")


@pytest.mark.parametrize("spec", ["cocomo2:fit=none", "ridge"])
@pytest.mark.parametrize("bare", [False, True])
def test_a_pipeline_gives_the_same_estimates(in_hours, spec, bare):
    X, y = in_hours.X, in_hours.y
    alone = effort.model(spec).fit(X, y).predict(X)
    assert 0.5 < np.median(alone / y) < 2
    piped = behind_a_transformer(effort.model(spec), X).fit(X, y.to_numpy() if bare else y)
    assert piped.predict(X) == pytest.approx(alone)


def test_an_unclear_unit_comes_from_the_name_of_y_or_is_refused():
    X, published = pd.DataFrame({"kloc": [8.0, 8.0]}), effort.model("cocomo2:fit=none")
    days = pd.Series([500, 600], name="effort (days)")
    assert published.fit(X, days).predict(X)[0] == pytest.approx(28.9385 * 19, rel=1e-5)
    with pytest.raises(InputError, match="unit of y"):
        published.fit(X, days.to_numpy())


def test_a_converted_y_is_in_the_unit_of_its_new_name():
    table, published = effort.load("nasa93-dem"), effort.model("cocomo2:fit=none")
    months = published.fit(table.X, table.y).predict(table.X)
    hours = published.fit(table.X, (152 * table.y).rename("effort (hours)")).predict(table.X)
    assert hours == pytest.approx(152 * months)


def test_text_that_looks_like_numbers_is_a_category():
    X = pd.DataFrame({"kloc": np.arange(10.0, 22), "years": ["2", "5"] * 6})
    model = effort.model("ridge").fit(X, X.kloc * ([6, 3] * 6))
    junior, senior, unknown = model.predict(pd.DataFrame({"kloc": [15] * 3, "years": ["2", "5", "<2"]}))
    assert senior < unknown < junior


def test_a_parameter_is_an_attribute():
    model = effort.model("ridge")
    model.select = 0
    assert model.select == clone(model).get_params()["select"] == 0
    assert model.fit([[1], [2], [4]], [3, 5, 9]).trained_.model.select == 0
    assert model.set_params(name="gp").get_params() == effort.model("gp").get_params()


@pytest.mark.parametrize("form", ["%d/%b/%y 9:15 AM", "%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d"])
def test_dates_in_text_put_the_rows_in_time_order(form):
    newest_first = pd.date_range("2023-01-14", periods=30, freq="17D")[::-1]
    X, y = pd.DataFrame({"points": np.arange(1.0, 31)}), np.arange(30.0, 0, -1)
    closed = newest_first + pd.to_timedelta(y, "D")
    model = effort.model("power-law").fit(X, y, dates=newest_first.strftime(form), closed=closed.strftime(form))
    assert model.trained_.y.tolist() == sorted(y)
    from_real_dates = effort.model("power-law").fit(X, y, dates=newest_first, closed=closed)
    assert (
        model.predict_total(X[:2], spent=[40, 0]).effort == from_real_dates.predict_total(X[:2], spent=[40, 0]).effort
    )


def test_unclear_dates_and_too_few_ends_are_refused():
    X, y = pd.DataFrame({"points": [1.0, 2.0, 4.0]}), [3, 5, 9]
    with pytest.raises(InputError, match="`dates` gives no time order"):
        effort.model("power-law").fit(X, y, dates=["1/2/2024", "2/1/2024", "3/4/2024"])
    with pytest.raises(InputError, match="`least` must have a size for each of the 3 rows"):
        effort.model("power-law").fit(X, y).predict_total(X, least=[1, 1])
