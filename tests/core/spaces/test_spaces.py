"""Typed variables, from the bounds to the result."""

import itertools
import math
import pickle

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import LinearConstraint

import metaopt
from metaopt import Binary, Choice, InputError, InputWarning, Integer, Permutation, Real
from metaopt.core.spaces.bounds import read_space
from metaopt.core.spaces.encoding import from_unit
from metaopt.core.spaces.grammar import read_named

SPACE = {
    "rate": Real(1e-5, 1, log=True),
    "depth": Integer(2, 9),
    "kernel": Choice(["rbf", None, np.sin]),
    "weights": Real(-1, 1, size=3),
    "mask": Binary(4),
    "order": Permutation(4),
    "fixed": (2, 2),
    "offset": (-5, 5),
}
START = {
    "rate": 0.1,
    "depth": 3,
    "kernel": None,
    "weights": [0, 0.1, 0.2],
    "mask": [1, 0, 0, 1],
    "order": [3, 1, 0, 2],
    "fixed": 2,
    "offset": 0.3,
}
VARIABLES = st.one_of(
    st.builds(Real, st.floats(-9, 0), st.floats(0, 9), size=st.none() | st.integers(1, 3)),
    st.builds(Real, st.floats(1e-9, 1), st.floats(1, 1e9), log=st.just(True)),
    st.builds(Integer, st.integers(1, 3), st.integers(3, 40), log=st.booleans()),
    st.builds(Choice, st.lists(st.text(max_size=2), min_size=1, max_size=4, unique=True)),
    st.builds(Binary, st.none() | st.integers(1, 3)),
    st.builds(Permutation, st.integers(1, 5)),
)


def score(p, target=1e-3):
    discrete = (
        abs(p["depth"] - 7) + (p["kernel"] is not np.sin) + (~p["mask"]).sum() + (p["order"] != [2, 0, 3, 1]).sum()
    )
    return discrete + math.log10(p["rate"] / target) ** 2 + p["weights"] @ p["weights"] + (p["offset"] - 1) ** 2


def test_a_named_space_is_solved_in_its_own_types():
    x = metaopt.minimize(score, SPACE, "de", args=(1e-4,), max_evals=8000, seed=1).x
    assert (x["depth"], x["kernel"], x["order"].tolist(), x["fixed"]) == (7, np.sin, [2, 0, 3, 1], 2)
    assert (type(x["depth"]), type(x["rate"]), x["mask"].dtype, x["order"].dtype) == (int, float, bool, int)
    assert x["rate"] == pytest.approx(1e-4, rel=0.1)


def test_x0_constraints_and_callbacks_take_the_objectives_form():
    seen, shown = [], []
    shallow = {"type": "ineq", "fun": lambda p: 5 - p["depth"]}
    options = {"x0": START, "constraints": shallow, "callback": lambda so_far: shown.append(so_far.x["depth"])}
    result = metaopt.minimize(lambda p: seen.append(p) or score(p), SPACE, "de", max_evals=3000, seed=1, **options)
    assert all(np.array_equal(seen[0][name], value) for name, value in START.items())
    assert result.x["depth"] == shown[-1] == 5


def test_a_vectorised_function_gets_columns():
    space = {"a": Integer(0, 50), "b": Choice([0.5, 2.5]), "c": Real(0, 1, size=2)}
    run = {"algo": "de", "max_evals": 300, "seed": 1}
    each = metaopt.minimize(lambda p: p["a"] * p["b"] + p["c"][1], space, **run)
    batch = metaopt.minimize(lambda p: p["a"] * p["b"] + p["c"][:, 1], space, vectorized=True, **run)
    assert np.array_equal(each.history, batch.history)


def test_a_list_of_numbers_is_an_array_and_any_other_list_a_list():
    numbers = metaopt.minimize(np.sum, [Real(1e-6, 1e3, log=True), (0, 1), Integer(1, 4)], max_evals=500, seed=1)
    assert numbers.x.tolist() == pytest.approx([1e-6, 0, 1], abs=1e-4)
    mixed = metaopt.minimize(lambda x: len(x[0]) + x[1], [Choice(["long", "s"]), Integer(1, 4)], seed=1)
    assert mixed.x == ["s", 1]


def test_a_numba_function_gets_a_permutation_of_integers_and_its_args():
    def length(order, cities):
        return sum([abs(cities[order[k]] - cities[order[k - 1]]) for k in range(len(order))])

    run = {"algo": "ga", "args": (np.arange(9.0) ** 2,), "max_evals": 2000, "seed": 1}
    plain, compiled = (metaopt.minimize(fun, Permutation(9), **run) for fun in (length, numba.njit(length)))
    assert np.array_equal(plain.history, compiled.history)
    assert plain.fun == 128
    assert metaopt.Problem(numba.njit(length), Permutation(9), args=run["args"]).compiled() is not None


def test_a_log_scale_gives_each_decade_its_share_and_reaches_both_bounds():
    space = read_space(Real(1e-6, 1e3, log=True))
    points = from_unit(space, np.r_[0, 1, np.random.default_rng(0).random(2000)][:, None])[:, 0]
    assert points[:2].tolist() == [1e-6, 1e3]
    assert stats.kstest(points, stats.loguniform(1e-6, 1e3).cdf).pvalue > 0.01


def test_the_order_of_a_choices_options_favours_none():
    """A local step from the best option is as likely to reach any other."""
    space = read_space(Choice(list("abcde")))
    neighbours = [tuple(from_unit(space.shuffled(seed), np.array([[0.1], [0.3]]))[:, 0]) for seed in range(400)]
    assert len(set(neighbours)) == 20


@given(st.dictionaries(st.text("abc", min_size=1), VARIABLES, min_size=1, max_size=4), st.integers(0, 99))
def test_any_space_decodes_to_its_own_points_and_back(variables, seed):
    space = read_space(variables).shuffled(seed)
    points = from_unit(space, np.random.default_rng(seed).uniform(-0.2, 1.2, (7, space.searched.dim)))
    assert np.array_equal(space.encode(space.form.several(points), "points"), points)
    assert from_unit(space, space.to_unit(points)[:, space.free]) == pytest.approx(points, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("algo", ["auto", "pso", "cmaes", "bfgs", "random"])
@pytest.mark.parametrize(
    ("space", "size"),
    [([Integer(0, 4)] * 3, 125), (Permutation(5), 120), ({"a": Choice(["x", "y", "z"]), "b": Binary(5)}, 96)],
)
def test_a_small_space_is_searched_whole_with_few_repeats_to_check_for_noise(algo, space, size):
    values, calls = {}, []

    def look_up(x):
        calls.append(repr(x))
        return values.setdefault(calls[-1], math.sin(len(values) ** 2))

    result = metaopt.minimize(look_up, space, algo, max_evals=1000, seed=1)
    assert (result.status, result.nfev, len(values)) == ("exhausted", len(calls), size) and len(calls) <= size + 10
    assert result.fun == min(values.values())


def test_a_large_discrete_space_gets_the_whole_budget_in_new_points():
    calls = []
    fun = lambda x: calls.append(x.tobytes()) or float(x.sum())  # noqa: E731
    result = metaopt.minimize(fun, Binary(40), "pso", max_evals=6000, seed=1, noisy=False)
    assert (result.nfev, len(calls), len(set(calls))) == (6000, 6000, 6000)


def test_memory_starts_again_at_its_cap(monkeypatch):
    monkeypatch.setattr("metaopt.engine.records.memory.MOST_POINTS", 2000)
    optimizer = metaopt.Optimizer(Binary(40), "ga", max_evals=9000, seed=1)
    while not optimizer.done:
        optimizer.tell(optimizer.ask().sum(axis=1))
    assert (len(optimizer.run.workspace.archive.memory.keys), optimizer.nfev, optimizer.result.fun) == (2000, 9000, 0)


def test_the_numbered_points_of_a_space_are_all_its_points():
    space = read_space([Integer(1, 2), Permutation(4)])
    expected = {(k, *order) for k in (1, 2) for order in itertools.permutations(range(4))}
    assert set(map(tuple, space.numbered(np.arange(48)))) == expected


def test_an_optimizer_on_any_objects_survives_pickling():
    optimizer = metaopt.Optimizer({"f": Choice([lambda x: x + 1, lambda x: x * x]), "x": Integer(-20, 20)}, seed=1)
    while not optimizer.done:
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell([p["f"](p["x"]) for p in optimizer.ask()])
    assert (optimizer.result.fun, optimizer.result.status) == (-19, "exhausted")


@pytest.mark.parametrize("bounds", [(-1e20, 1e20), (0, 1e30), (-1e15, 1e15), (-1e300, 1e300)])
def test_bounds_that_stand_for_no_bounds_are_solved(bounds):
    with np.errstate(over="ignore"):
        assert metaopt.minimize(lambda x: ((x - 1) ** 2).sum(), [bounds] * 2, seed=1).fun < 1e-9


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ([(1e-6, 1e3)], "log=True"),
        ({"n": Integer(1, 10**6)}, r"Integer\(1, 1e\+06, log=True"),
        ((np.array([-5, 0]), np.array([5, 9])), r"zip\(lower, upper\)"),
        ([(0, 0), (1, 1)], r"zip\(lower, upper\)"),
    ],
)
def test_doubtful_bounds_get_a_hint(bounds, words):
    with pytest.warns(InputWarning, match=words):
        metaopt.Optimizer(bounds)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "bounds", [Real(1e-6, 1e3, log=False), [(0, 1e6)], [(0, 1), (2, 3)], np.array([[0, 1], [2, 3]])]
)
def test_plain_bounds_get_none(bounds):
    assert not metaopt.Optimizer(bounds).run.problem.space.hints


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Real(0, 1, log=True), "start above 0"),
        (lambda: Real(2, 1), "lower one first"),
        (lambda: Real([0, 0], [1, 1]), "size="),
        (lambda: Choice("abc"), "list of options"),
        (lambda: Choice([]), "at least one"),
        (lambda: Permutation(0), "whole number from 1"),
        (lambda: Binary(10**7), "limit"),
        (lambda: metaopt.Optimizer({"k": ["rbf", "poly"]}), "Choice"),
        (lambda: metaopt.Optimizer(SPACE, x0=START | {"kernel": "poly"}), "'poly' for kernel"),
        (lambda: metaopt.Optimizer(SPACE, x0=START | {"order": [0, 0, 1, 2]}), "repeats an item"),
        (lambda: metaopt.Optimizer(SPACE, x0=START | {"dept": 3}), "Did you mean depth"),
        (lambda: metaopt.Optimizer(SPACE, x0={"rate": 0.1}), "no value for depth"),
        (lambda: metaopt.Optimizer(SPACE, x0=START | {"depth": 30}), r"\(depth\), which must lie within"),
    ],
)
def test_bad_variables_and_points_are_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


@pytest.mark.parametrize(
    ("word", "variable"),
    [
        ("a=1e-5:1:log", Real(1e-5, 1, log=True)),
        ("a = 2..9", Integer(2, 9)),
        ("a[3]=-1:1", Real(-1, 1, size=3)),
        ("a=Binary:30", Binary(30)),
        ("a=permutation:8", Permutation(8)),
    ],
)
def test_a_variable_as_a_word(word, variable):
    assert read_named(word) == ("a", variable)


@given(st.text("a=:.,[]19e-log "))
def test_any_word_is_read_or_refused_plainly(word):
    try:
        name, variable = read_named(word)
    except InputError:
        return
    assert name and variable.ends[0] <= variable.ends[1]


def test_a_linear_constraint_does_not_take_the_place_of_an_option_for_its_value():
    space = {"share": (0, 1), "size": Choice([10, 1, 3])}
    with pytest.raises(InputError, match=r"\(size\), a Choice"):
        metaopt.Optimizer(space, constraints=LinearConstraint([1, 1], ub=3.5))
    half = LinearConstraint([1, 0], ub=0.5)
    assert metaopt.maximize(lambda p: p["share"], space, "de", constraints=half, max_evals=99).fun <= 0.5


def test_files_can_tell_coordinates_and_options_apart_in_any_process():
    assert Choice([set("bca"), frozenset({10, 9})]).labels == ("{a, b, c}", "{10, 9}")
    with pytest.raises(InputError, match=r"both called a\[1\]"):
        read_space({"a": Real(0, 1, size=2), "a[1]": (0, 1)})
