"""Nested choices, steps, ordered choices, subsets and weights."""

import csv
import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, nnls

from metaopt import Binary, Choice, InputError, Integer, Optimizer, Permutation, Real, Subset, Weights, minimize
from metaopt.algorithms.numerics.gaussian_process import factorise, make_process
from metaopt.algorithms.operators.moves import (
    MOVE,
    apply_move,
    draw_move,
    make_neighbourhood,
    recentre,
    usable_kinds,
)
from metaopt.cli.solve.job import as_row
from metaopt.core.random import make_rng
from metaopt.core.spaces.bounds import read_space
from metaopt.core.spaces.encoding import from_unit
from metaopt.core.spaces.grammar import read_variable

MODELS = {
    "model": Choice(
        {
            "svc": {"C": Real(1e-3, 1e3, log=True), "kernel": Choice({"rbf": {}, "poly": {"degree": Integer(2, 4)}})},
            "logistic": {"C": Real(1, 2), "solver": "lbfgs"},
            "forest": {"depth": Choice([None, Integer(2, 9)])},
        }
    ),
    "scale": Binary(),
}
KEYS = {
    "svc": [{"C", "kernel"}, {"C", "kernel", "degree"}],
    "logistic": [{"C", "solver"}],
    "forest": [{"depth"}],
}


def loss(p):
    assert p.keys() - {"model", "scale"} in KEYS[p["model"]]
    if p["model"] == "svc":
        return np.log10(p["C"]) ** 2 + abs(p.get("degree", 0) - 3) + (not p["scale"])
    return 2.0 + p.get("C", 0) + (p.get("depth") or 0)


def visited(space, algo="auto", fun=lambda p: 0.0, **keywords):
    points = []
    result = minimize(lambda p: points.append(p) or fun(p), space, algo, seed=1, noisy=False, **keywords)
    return points, result


def random_variable(rng, depth=0):
    plain = [
        Real(-1, 3),
        Real(1e-3, 10, log=True),
        Real(0.1, 0.75, step=0.15),
        Real(2, 2, step=0.5),
        Integer(-8, 30, step=4, size=2),
        Integer(3, 3),
        Choice(["a", "b", "c"], ordered=bool(rng.integers(2))),
        Permutation(3),
        Subset(6, int(rng.integers(1, 7))),
        Weights(4, at_most=int(rng.integers(1, 5))),
        Weights(1),
    ]
    if depth > 1 or rng.random() < 0.6:
        return plain[rng.integers(len(plain))]
    options = [{"tag": k, "inner": random_variable(rng, depth + 1)} for k in range(rng.integers(1, 4))]
    return Choice(options, ordered=bool(rng.integers(2)))


@pytest.mark.parametrize("seed", range(40))
def test_any_space_decodes_to_legal_points_that_survive_a_round_trip(seed):
    rng = np.random.default_rng(seed)
    space = read_space({name: random_variable(rng) for name in "abc"}).shuffled(seed)
    rows = from_unit(space, rng.uniform(-0.3, 1.3, (20, space.searched.dim)))
    np.testing.assert_array_equal(space.encode(space.form.several(rows), "a point"), rows)
    np.testing.assert_allclose(from_unit(space, space.to_trial(rows)), rows, atol=1e-9)
    if space.size < 5000:
        every = space.numbered(np.arange(int(space.size)))
        assert len(np.unique(space.checked(every.copy(), "a point"), axis=0)) == space.size
        assert set(map(tuple, rows)) <= set(map(tuple, every))


def test_the_variables_of_an_option_are_searched():
    best = minimize(loss, MODELS, max_evals=100, seed=1)
    assert best.x == {"model": "svc", "scale": True, "C": pytest.approx(1, abs=0.3), "kernel": "poly", "degree": 3}


def test_points_that_differ_only_in_inactive_variables_are_one_point():
    space = {"a": Choice([None, Integer(2, 4)]), "b": Choice({"x": {"n": Subset(4, 2)}, "y": {"n": Binary()}})}
    points, result = visited(space, "sa", max_evals=500)
    inner = [("x", pair) for pair in itertools.combinations(range(4), 2)] + [("y", (False,)), ("y", (True,))]
    found = [(p["a"], (p["b"], tuple(np.ravel(p["n"]).tolist()))) for p in points]
    assert result.status == "exhausted"
    assert sorted(found, key=str) == sorted(itertools.product([None, 2, 3, 4], inner), key=str)
    assert visited(Choice([None, Real(0, 1)]), "random", max_evals=50)[0].count(None) == 1


def test_the_surrogate_sees_only_active_variables():
    class Task:
        dim = 3
        space = read_space([(0, 1)] * 3)
        uniform = staticmethod(np.zeros)

    genes = make_neighbourhood(read_space(Choice([Real(0, 1), Real(2, 3)])).searched, np.zeros(3)).genes
    points = np.array([[0.25, 0.3, 0.0], [0.25, 0.3, 0.9], [0.25, 0.4, 0.9]])
    first, same, other = factorise(make_process(Task, genes), points).features.tolist()
    assert first == same != other


@pytest.mark.parametrize("bounds", [MODELS, Subset(9, 7), Weights(12, at_most=3)], ids=["nested", "subset", "weights"])
def test_moves_change_the_point(bounds):
    space = read_space(bounds).shuffled(3)
    around = make_neighbourhood(space.searched, np.random.default_rng(0).random(space.dim))
    rng = make_rng(1)
    move = np.zeros(1, MOVE)[0]
    trial = np.empty((2, space.dim))
    changed = []
    for kind in np.tile(np.flatnonzero(usable_kinds(around.genes)), 100):
        trial[0] = around.point
        draw_move(around, rng, kind, move)
        apply_move(around, move, trial[1])
        before, after = from_unit(space, trial)
        changed.append((before != after).any())
        recentre(around, trial[1])
    assert np.mean(changed) > 0.9


def test_options_without_variables_mean_what_they_did():
    options = [(0, 1), {"depth": (2, 9)}, ("svc", Real(0, 1))]
    assert sorted(map(options.index, visited(Choice(options), max_evals=20)[0])) == [0, 1, 2]
    assert sorted(visited(Choice({"a": {"n": 1}, "b": (0, 1)}), max_evals=20)[0]) == ["a", "b"]


def test_a_nested_run_is_logged_and_resumed(tmp_path):
    log = tmp_path / "log.csv"
    whole, _ = visited(MODELS, "sa", loss, max_evals=40)
    first = Optimizer(MODELS, "sa", max_evals=40, seed=1, noisy=False, log=log)
    for _ in range(15):
        points = first.ask()
        first.tell([loss(p) for p in points], points)
    del first  # which releases the log
    _check_of_the_log, *rest = visited(MODELS, "sa", loss, max_evals=40, log=log, resume=True)[0]
    assert rest == whole[15:]
    with log.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [bool(row["model.svc.C"]) for row in rows[:15]] == [p["model"] == "svc" for p in whole[:15]]


def test_a_nested_point_is_read_from_its_cells_and_from_a_command_line():
    space = read_space(MODELS)
    row = space.encode({"model": "forest", "depth": 4, "scale": False}, "x0")[0]
    words = "model=forest,model.forest.depth=Integer,model.forest.depth.Integer=4,scale=0"
    assert as_row(space, words, "--x0").tolist() == as_row(space, space.cells(row), "best").tolist() == row.tolist()


def test_steps_are_the_numbers_that_a_person_would_write():
    assert sorted(visited(Real(0, 1, step=0.05), max_evals=50)[0]) == [round(k * 0.05, 2) for k in range(21)]
    points = visited(Integer(16, 100, step=16), max_evals=50)[0]
    assert sorted(points) == list(range(16, 101, 16))
    assert {type(point) for point in points} == {int}


def test_ordered_choices_are_searched_as_whole_numbers_are():
    sizes = [2**k for k in range(12)]
    chosen = visited(Choice(sizes, size=3, ordered=True), "sa", lambda x: np.ptp(np.log2(x)), max_evals=60)[0]
    whole = visited(Integer(0, 11, size=3), "sa", np.ptp, max_evals=60)[0]
    assert np.array_equal(np.log2(chosen), whole)


def test_the_best_subset_is_found():
    places = np.random.default_rng(0).random((20, 2))
    distances = np.linalg.norm(places[:, None] - places, axis=2)

    def cost(sites):
        return distances[list(sites)].min(axis=0).sum()

    lowest = min(map(cost, itertools.combinations(range(20), 4)))  # several subsets may have it
    found = [minimize(cost, Subset(20, 4), max_evals=600, seed=seed).fun for seed in range(5)]
    assert np.count_nonzero(np.isclose(found, lowest)) >= 4, (found, lowest)


@pytest.mark.parametrize("at_most", [None, 4])
def test_weights_reach_the_exact_zeros_of_scipys_solution(at_most):
    rng = np.random.default_rng(2)
    matrix = rng.normal(size=(15, 10))
    target = matrix[:, :3].sum(axis=1) + rng.normal(size=15)
    theirs = nnls(np.vstack([matrix, np.full(10, 1e5)]), np.append(target, 1e5))[0]
    ours = minimize(lambda w: np.sum((matrix @ w - target) ** 2), Weights(10, at_most=at_most), max_evals=2000, seed=1)
    assert np.array_equal(ours.x == 0, theirs == 0)
    assert ours.x == pytest.approx(theirs, abs=1e-4)
    assert not ours.on_bound


def test_weights_keep_a_linear_constraint():
    limit = LinearConstraint([[1, 1, 0, 0]], ub=0.3)
    best = minimize(lambda w: w @ [1, 2, 3, 4], Weights(4), constraints=limit, max_evals=1000, seed=1)
    assert best.x == pytest.approx([0.3, 0, 0.7, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("text", "variable"),
    [
        ("0:1:step=0.05", Real(0, 1, step=0.05)),
        ("16..512:step=16", Integer(16, 512, step=16)),
        ("16,32,64:ordered", Choice([16, 32, 64], ordered=True)),
        ("subset:80:8", Subset(80, 8)),
        ("weights:30:5", Weights(30, at_most=5)),
    ],
)
def test_each_has_a_word_on_the_command_line(text, variable):
    assert repr(read_variable(text, "x")) == repr(variable)


def run(bounds, **keywords):
    return minimize(lambda p: 0.0, bounds, max_evals=5, **keywords)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: run(MODELS | {"C": Real(0, 1)}), "C is a name both inside the Choice model and outside"),
        (lambda: run(MODELS | {"other": MODELS["model"]}), "C is a name both inside the Choice other"),
        (lambda: run(MODELS["model"]), "needs a name of its own"),
        (lambda: run(MODELS, compile=True), "cannot take a Choice that holds variables"),
        (lambda: run(MODELS, x0={"model": "logistic", "scale": True}), "x0 has no value for C"),
        (lambda: run(MODELS, x0={"model": "logistic", "scale": True, "C": 5}), "5 for model.logistic.C"),
        (lambda: run(MODELS, x0={"model": "forest", "scale": True, "depth": 1}), "fits none of its options"),
        (lambda: run(MODELS, x0={"model": "forest", "scale": 1, "depth": 2, "C": 1}), "C, which belongs to an option"),
        (lambda: Choice({"a": Real(0, 1)}), "option 'a' of a Choice must have a dict"),
        (lambda: Choice([None, Real(0, 1)], size=2), "takes no size"),
        (lambda: Real(0, 1, step=0), "a number above 0"),
        (lambda: Real(0, 1, step=2), "longer than its range"),
        (lambda: Real(1, 9, step=1, log=True), "both a step and a log scale"),
        (lambda: Integer(0, 9, step=0.5), "needs whole numbers"),
        (lambda: run(Real(0, 1, step=0.25), x0=0.3), "in steps of 0.25"),
        (lambda: Subset(5, 6), "from 1 to its 5 items"),
        (lambda: run(Subset(5, 2), x0=[1, 1]), "repeats an item"),
        (lambda: Weights(5, at_most=0), "at_most of a Weights"),
        (lambda: run(Weights(2), x0=[0.5, 0.6]), "a sum of 1.1"),
        (lambda: run(Weights(3, at_most=1), x0=[0.5, 0.5, 0]), "2 above 0, and at most 1"),
    ],
)
def test_bad_input_names_its_cause(attempt, words):
    with pytest.raises(InputError, match=words):
        attempt()


def test_an_algorithm_that_is_drawn_to_the_origin_searches_weights():
    best = minimize(lambda w: np.sum((w - [0.7, 0.3, 0]) ** 2), Weights(3), "gwo", max_evals=600, seed=1)
    assert best.x == pytest.approx([0.7, 0.3, 0], abs=0.02)
