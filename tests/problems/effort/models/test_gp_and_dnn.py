import pickle
import re

import numpy as np
import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems import effort
from metaopt_problems.effort import metrics
from metaopt_problems.effort.tables import find_drivers

GPS = ["gp:parsimony=0.1", "gp:scaling=none,parsimony=0"]
NETWORKS = [
    "dnn:evals=500",
    "dnn:init=he,epochs=20,rate=1",
    "dnn:init=all,scaling=minmax,evals=50,epochs=5",
    "dnn:activation=morlet,layers=6,algo=pso,evals=50",
]


def made_up(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "kloc": rng.lognormal(3, 1, rows),
            "team size": rng.uniform(2, 20, rows),
            "log": rng.integers(0, 9, rows).astype(float),
            "slack": rng.normal(size=rows),
            "kind": pd.Categorical(rng.choice(["web", "it's new", "batch"], rows)),
        }
    )
    return X, 3 * X.kloc * np.exp(0.4 * X.slack * np.log(X["team size"]) + 0.7 * (X.kind == "it's new"))


def evaluate(formula, X):
    columns = {name: np.asarray(X[name]) for name in X}
    code = re.sub("`(.*?)`", r"columns['\1']", formula)
    return eval(code, columns | {"columns": columns, "log": np.log, "exp": np.exp, "clip": np.clip})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spec", GPS)
def test_the_printed_formula_gives_the_estimates_of_unseen_projects(spec, seed):
    model, (new, _) = effort.model(spec, seed=seed).fit(*made_up(40)), made_up(200, seed=1)
    np.testing.assert_allclose(evaluate(model.describe().removeprefix("effort = "), new), model.predict(new), rtol=1e-9)


@pytest.mark.parametrize("spec", GPS)
def test_a_rating_in_a_formula_stands_for_its_published_value(spec):
    table = effort.load("nasa93-dem")
    model, drivers = effort.model(spec).fit(table.X, table.y), find_drivers(table.X)
    numbers = table.X.assign(**{name: drivers.values(table.X, driver) for driver, name in drivers.columns.items()})
    np.testing.assert_allclose(evaluate(model.fitted_.formula, numbers), model.predict(table.X), rtol=1e-9)


@pytest.mark.parametrize("spec", ["gp", "dnn"])
def test_an_interaction_is_learned(spec):
    new, actual = made_up(200, seed=1)
    assert metrics.score(actual, effort.model(spec).fit(*made_up(300)).predict(new))["mdmre"] < 0.1


def test_the_papers_gp_recovers_a_formula():
    X, _ = made_up(100)
    model = effort.model("gp:scaling=none").fit(X, X.kloc * X["team size"] + X.kloc)
    assert model.fitted_.tree.text("ab") in ("a * (b + 1)", "a + a * b", "a * b + a")


def test_noise_gets_no_correction():
    X, _ = made_up(100)
    model = effort.model("gp").fit(X, X.kloc * np.random.default_rng(5).lognormal(0, 0.5, 100))
    assert re.fullmatch(r"effort = [\d.]+ \* kloc\*\*[\d.]+", model.describe())


@pytest.mark.parametrize("rows", [1, 2, 3, 30])
@pytest.mark.parametrize("spec", GPS + NETWORKS)
def test_estimates_are_positive_and_finite_on_wild_rows(spec, rows):
    fitted, (new, _) = effort.model(spec).fit(*made_up(rows)), made_up(8, seed=1)
    for name in ("team size", "log", "slack"):
        new[name] = [0, 1, -1, 1e-300, 1e300, -1e300, np.nan, 5]
    estimates = fitted.predict_raw(new.assign(kloc=np.logspace(-6, 9, 8), kind="unheard of"))
    assert np.all((estimates > 0) & np.isfinite(estimates))


@pytest.mark.parametrize("spec", ["gp:scaling=none,generations=5", "dnn:evals=500"])
def test_a_seed_repeats_and_a_model_can_be_pickled(spec):
    X, y = made_up(50)
    first, again, other = (effort.model(spec, seed=seed).fit(X, y) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.predict(X), pickle.loads(pickle.dumps(again)).predict(X))
    assert not np.array_equal(first.predict(X), other.predict(X))


def test_given_epochs_run_in_full():
    assert "Epochs: 400." in effort.model("dnn:init=he,layers=4,epochs=400").fit(*made_up(10)).describe()


@pytest.mark.parametrize(("spec", "cause"), [("gp:crossover=0.8", "add up to 1"), ("dnn:algo=cukoo", "cuckoo")])
def test_bad_settings_are_refused(spec, cause):
    with pytest.raises(InputError, match=cause):
        effort.model(spec)
