"""Several objectives: the archive, and what a result makes of it."""

import pickle

import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

import metaopt
from metaopt import InputError
from metaopt.engine.records import front

BOX = [(0, 1)] * 3
RUN = {"algo": "nsga2:pop=20", "max_evals": 400, "seed": 1}


def trade(x):
    return x[0] + x[2], (1 - x[0]) ** 2 + x[1]


@given(st.integers(2, 6), st.sampled_from([4, 30, 10**6]), st.integers(0, 999))
def test_the_archive_holds_moocores_non_dominated_points(objectives, levels, seed):
    values = np.random.default_rng(seed).integers(0, levels, (600, objectives)).astype(float)
    values[:300, -1] = levels * objectives - values[:300, :-1].sum(axis=1)  # a front that later points eat into
    archive = front.make_front(objectives, objectives, np.ones(objectives), 600)
    front.gather(archive, values, values, np.zeros(600), 0)
    points, kept = front.members(archive)
    assert np.array_equal(points, kept)
    assert sorted(kept.tolist()) == np.unique(moocore.filter_dominated(values), axis=0).tolist()


def test_the_result_is_the_feasible_front_of_all_that_was_evaluated():
    seen = []
    limit = {"type": "ineq", "fun": lambda x: x[0] - 0.3}
    result = metaopt.minimize(lambda x: seen.append(x.copy()) or trade(x), BOX, objectives=2, constraints=limit, **RUN)
    expected = moocore.filter_dominated(np.array([trade(x) for x in seen if x[0] >= 0.3]))
    assert result.fun.tolist() == sorted(expected.tolist()) == [list(trade(x)) for x in result.x]


def test_directions_and_units_change_nothing_but_the_values():
    plain = metaopt.minimize(trade, BOX, objectives=2, **RUN)
    senses = {"cost": "min", "strength": "max"}
    turned = metaopt.minimize(lambda x: np.multiply(trade(x), [2.0**40, -(2.0**-40)]), BOX, objectives=senses, **RUN)
    assert np.array_equal(turned.x, plain.x)
    assert np.array_equal(metaopt.maximize(lambda x: -np.array(trade(x)), BOX, objectives=2, **RUN).fun, -plain.fun)
    assert turned.pick([0.7, 0.3]) == turned.pick({"cost": 7, "strength": 3}) == plain.pick([0.7, 0.3]) < plain.pick()
    assert (turned.pick([1, 0]), turned.pick([0, 1])) == (turned.fun[:, 0].argmin(), turned.fun[:, 1].argmax())


def test_a_large_front_is_thinned_evenly_in_flat_memory_with_its_extremes(monkeypatch):
    monkeypatch.setattr(front, "_MOST_KEPT", 1200)
    optimizer, seen = metaopt.Optimizer([(0, 1)], "nsga2", objectives=2, max_evals=8000, seed=1), []
    while not optimizer.done:
        seen += list(x := optimizer.ask()[:, 0])
        optimizer.tell(np.column_stack([x, 1 - x]))
    found = optimizer.result.fun[:, 0]
    assert len(optimizer.run.workspace.archive.front.rows) < 2000
    assert (len(found), found[0], found[-1]) == (front.MOST_RETURNED, min(seen), max(seen))
    assert np.diff(found).max() < 3 / len(found)


def test_named_variables_and_pickling():
    space = {"n": metaopt.Integer(0, 5), "kind": metaopt.Choice(["a", "bb"])}
    optimizer = metaopt.Optimizer(space, "smsemoa:pop=4", objectives=2, seed=1)
    while not optimizer.done:
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell([(p["n"] + len(p["kind"]), -p["n"]) for p in optimizer.ask()])
    assert (optimizer.result.x, optimizer.result.status) == ([{"n": n, "kind": "a"} for n in range(6)], "exhausted")


def test_without_a_feasible_point_the_nearest_stands_for_the_front():
    result = metaopt.minimize(lambda x: (trade(x), [2 - x[0]]), BOX, objectives=2, n_constraints=1, **RUN)
    assert (result.success, result.x.shape, result.x[0, 0], result.violation) == (False, (1, 3), 1, 1)
    assert metaopt.minimize(lambda x: np.nan, BOX, objectives=2, **RUN).fun.shape == (0, 2)


def test_patience_counts_from_the_last_new_point_of_the_front():
    assert metaopt.minimize(trade, BOX, objectives=2, patience=60, **RUN).status == "budget"
    assert metaopt.minimize(lambda x: np.round(trade(x)), BOX, objectives=2, patience=60, **RUN).status == "patience"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"algo": "pso"}, "cannot minimise several objectives: use one of .*nsga2"),
        ({"objectives": 1}, "cannot minimise a single value: use one of .*pso"),
        ({"objectives": 11}, "from 1 to 10"),
        ({"objectives": 3}, "must be 3 objectives, not 2"),
        ({"objectives": {"a": "min", "b": "up"}}, "b must be 'min' or 'max'"),
        ({"target": 1}, "does not go with several objectives"),
    ],
)
def test_what_does_not_fit_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        metaopt.minimize(trade, BOX, **RUN | {"objectives": 2} | options)


@pytest.mark.parametrize("algo", ["nsga2", "auto"])
def test_shares_that_sum_to_one_give_markowitzs_frontier(algo):
    variances, returns = np.array([1.0, 2, 4]), np.array([1.0, 2, 3])
    options = {"objectives": ["min", "max"], "constraints": LinearConstraint(np.ones(3), 1, 1), "max_evals": 3000}
    runs = [metaopt.minimize(lambda w: (variances @ w**2, returns @ w), BOX, algo, seed=s, **options) for s in range(5)]
    assert np.median([run.fun[[0, -1]].ravel() for run in runs], axis=0) == pytest.approx(
        [4 / 7, 11 / 7, 4, 3], rel=0.03
    )


@pytest.mark.parametrize("count", [700, 870, 1000, 1300])
def test_points_from_elsewhere_leave_room_for_those_that_are_out(count):
    optimizer = metaopt.Optimizer([(0, 1)] * 2, "nsga2", objectives=2, seed=1)

    def tell(points):
        optimizer.tell(np.column_stack([points[:, 0], 1 - points[:, 0]]), points=points)

    for _ in range(3):
        tell(optimizer.ask())
    asked = optimizer.ask()
    tell(np.random.default_rng(0).random((count, 2)))
    tell(asked)
    assert len(optimizer.result.fun) == front.MOST_RETURNED
