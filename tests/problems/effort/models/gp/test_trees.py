from operator import add, mul, sub, truediv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaopt.core.random import make_rng
from metaopt_problems.effort.models.gp.evolution import (
    CONSTANT,
    INPUT,
    NODE,
    GpSettings,
    assess,
    evolve,
    grow,
    make_cases,
    reach,
    subtree_start,
)
from metaopt_problems.effort.models.gp.formula import column, constant, simplify

X = np.random.default_rng(0).uniform([1, -2, 5], [3, 2, 50], (100, 3))
A, B, C = map(column, range(3))


def in_numpy(tree, x):
    stack = []
    for code, number in tree.tolist():
        if code >= CONSTANT:
            stack.append(x[:, code - INPUT] if code >= INPUT else np.full(len(x), number))
        else:
            stack[-2:] = [(add, sub, mul, truediv)[code](*stack[-2:])]
    (values,) = stack
    return values


@given(st.integers(0, 2**32), st.integers(1, 10))
def test_a_safe_tree_has_one_value_whether_compiled_simplified_or_printed(seed, leaves):
    rng, tree, cases = make_rng(seed), np.zeros(2 * leaves - 1, NODE), make_cases(X, np.ones(len(X)), None, 0.0, 25)
    bound = np.inf
    while bound == np.inf:
        assert grow(rng, tree, leaves, 3) == len(tree)
        bound = reach(tree, cases.low, cases.high, cases.intervals)
    expected, simple = in_numpy(tree, X), simplify(tree)
    assert np.abs(expected).max() <= bound * (1 + 1e-9)
    assess(cases, tree)
    printed = eval(simple.text("abc"), dict(zip("abc", X.T, strict=True)))
    for values in (cases.outputs[: len(X)], simple.evaluate(X), printed):
        np.testing.assert_allclose(values, expected, rtol=1e-3, atol=1e-5 * bound)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (A + A - B + B, "2 * a"),
        (A * B / A * B, "b**2"),
        ((A + B) * C / (B + A + A + B), "0.5 * c"),
        (constant(2) * constant(3) - A / C, "-a / c + 6"),
        ((A - A) * B, "0"),
        (constant(1) / (A + constant(1)), "1 / (a + 1)"),
    ],
)
def test_simplification(expression, text):
    assert expression.text("abc") == text


def test_a_divisor_that_can_be_zero_between_the_rows_is_unfit():
    cases = make_cases(X, np.ones(len(X)), None, 0.0, 25)
    by_b, by_c = (np.array([(INPUT, 0), (INPUT + divisor, 0), (3, 0)], NODE) for divisor in (1, 2))
    assert assess(cases, by_c)[0] < assess(cases, by_b)[0] == np.inf


@pytest.mark.parametrize("max_length", [1, 2, 7, 40])
@pytest.mark.parametrize("pop", [2, 31])
def test_trees_stay_whole_and_short_and_the_best_survives(pop, max_length):
    cases = make_cases(X, X[:, 2] ** 1.5 + X[:, 0], None, 0.0, max_length)
    trees = [evolve(cases, GpSettings(pop, generations, max_length, 0.5, 0.4, 3), 0) for generations in (0, 1, 5, 40)]
    costs = [assess(cases, tree)[0] for tree in trees]
    assert costs == sorted(costs, reverse=True)
    assert all(len(tree) <= max_length and subtree_start(tree, len(tree) - 1) == 0 for tree in trees)


def test_parsimony_controls_bloat():
    noise = np.random.default_rng(1).normal(size=len(X))
    settings = GpSettings(300, 100, 63, 0.5, 0.5, 3)
    short, long = (evolve(make_cases(X, noise, X[:, 0], charge, 63), settings, 0) for charge in (1.0, 0.0))
    assert len(short) < 15 and len(long) > 40
