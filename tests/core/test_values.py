"""Outputs are read by name where they have names, and otherwise by their container, never by their shape."""

from collections import namedtuple
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from metaopt import InputError, Problem
from metaopt.core.spaces.forms import Form
from metaopt.core.values import Returns
from metaopt.evaluation.calls import Calls

TWO = Returns(2, objectives=("cost", "gain"))
Backwards = namedtuple("Backwards", "gain cost")
SIZES = st.integers(1, 4)  # so that many tables are square


def table_of(count, width):
    return np.arange(1.0, 1 + count * width).reshape(count, width)


def named_batches(frame):
    """The ways to give a table whose columns have names."""
    point = namedtuple("Point", frame.columns)
    yield frame
    yield frame.T
    yield frame.to_dict("list")
    yield frame.to_dict("series")
    yield frame.to_dict("records")
    yield frame.to_records(index=False)
    yield [row for _, row in frame.iterrows()]
    yield tuple(row for _, row in frame.iterrows())
    yield [point(*row) for row in frame.to_numpy()]
    yield point(*frame.to_numpy().T)
    yield pd.Series(frame.to_dict("records"))


def plain_batches(table):
    yield table
    yield table.tolist()
    yield list(table)
    yield [tuple(row) for row in table]
    yield pd.DataFrame(table)
    yield tuple(table.T)
    yield tuple(table.T.tolist())


@given(SIZES, st.permutations(["a", "b", "c", "other"]), st.integers(2, 3))
def test_named_outputs_may_come_in_any_order(count, order, width):
    names = ("a", "b", "c")[:width]
    frame = pd.DataFrame(table_of(count, 4), columns=order)
    for batch in named_batches(frame):
        assert_array_equal(Returns(width, objectives=names).rows(batch, count), frame[list(names)])


@given(SIZES, st.permutations(["value", "g", "other"]))
def test_a_value_and_its_constraint_may_come_by_name(count, order):
    frame = pd.DataFrame(table_of(count, 3), columns=order)
    for batch in named_batches(frame):
        if type(batch) is not tuple and not isinstance(batch, pd.Series):
            assert_array_equal(Returns(1, 1).rows(batch, count), frame[["value", "g"]])
    for batch in named_batches(frame.drop(columns="g")):
        assert_array_equal(Returns().rows(batch, count), frame[["value"]])


@given(SIZES, SIZES, st.booleans())
def test_a_tuple_is_columns_and_a_list_or_an_array_is_rows(count, width, residuals):
    table = table_of(count, width)
    for batch in plain_batches(table):
        assert_array_equal(Returns(0 if residuals else width).rows(batch, count), table)


@given(SIZES, SIZES, SIZES, st.booleans())
def test_both_halves_of_a_pair_keep_that_rule(count, width, limits, residuals):
    table = table_of(count, width + limits)
    values, g = table[:, :width], table[:, width:]
    returns = Returns(0 if residuals else width, limits)
    for pair in zip(plain_batches(values), plain_batches(g), strict=True):
        assert_array_equal(returns.rows(pair, count), table)
    assert_array_equal(returns.rows(list(zip(values, g, strict=True)), count), table)


@given(st.integers(1, 6), st.integers(2, 4), st.integers(2, 4), st.booleans())
def test_a_first_batch_shows_outputs_that_are_the_wrong_way_round(rows, dim, width, residuals):
    def transposed(points):
        return np.ones((width, len(points)))

    calls = Calls(transposed, Form(), Returns(0 if residuals else width), [], vectorized=True)
    with pytest.raises(InputError, match="a tuple has a column for each output"):
        calls.evaluate(np.zeros((calls.unlike_dim(rows, dim), dim)))


@pytest.mark.parametrize(
    ("returns", "returned", "row"),
    [
        (Returns(), {"note": "text", "value": 3}, [3]),
        (Returns(0), {"residuals": [1, 2], "value": 5}, [1, 2]),
        (Returns(0, 1), {"g": 3, "residuals": [1, 2]}, [1, 2, 3]),
        (Returns(2), {"f2": 2, "f1": 1}, [1, 2]),
        (TWO, pd.Series({"note": "text", "gain": 2, "cost": 1}), [1, 2]),
        (TWO, pd.Series({"a": 1, "b": 2}), [1, 2]),
        (TWO, pd.Series({"Cost": 1, "profit": 2}), [1, 2]),
        (TWO, (Fraction(1, 2), np.array([2.0])), [0.5, 2]),
        (Returns(2, 1, TWO.names), (Backwards(2, 1), 3), [1, 2, 3]),
        (Returns(1, 1), namedtuple("Pair", "value limits")(1, 2), [1, 2]),
    ],
)
def test_one_point(returns, returned, row):
    assert_array_equal(returns.row(returned), row)


@pytest.mark.parametrize(
    ("returns", "returned", "count", "message"),
    [
        (Returns(), {"loss": 1}, None, "the name 'value', but their names are 'loss'"),
        (Returns(), {"value": 1, "g": [2]}, None, "say how many with n_constraints"),
        (Returns(1, 1), {"value": 1}, None, "the name 'g'"),
        (Returns(2, 1, ("f", "g")), {"f": 1, "g": 2}, None, "rename the objective g"),
        (TWO, pd.Series({"gian": 2, "cost": 1}), None, "the name 'gain'"),
        (TWO, pd.Series({"Gain": 2, "Cost": 1}), None, "the name 'cost'"),
        (TWO, (1, None), None, "must be real numbers"),
        (TWO, ((1, 2), (3, 4)), 2, "could be rows or columns"),
        (Returns(1, 1), ((1, 2), (3, 4)), 2, "could be rows or columns"),
        (TWO, ((1, 2), (3, 4), (5, 6)), 3, "a list or an array has a row for each point"),
        (TWO, [np.ones(3), np.ones(3)], 3, "a tuple has a column for each output"),
        (Returns(1, 1), [np.ones(3), np.ones(3)], 3, r"a tuple \(values, g\)"),
    ],
)
def test_what_could_be_misread_is_refused(returns, returned, count, message):
    with pytest.raises(InputError, match=message):
        returns.rows(returned, count)


@pytest.mark.parametrize("mark", [np.nan, np.inf, -np.inf, np.float32("inf")])
@pytest.mark.parametrize(
    ("options", "returned"),
    [
        ({"objectives": 2}, (1, 2)),
        ({"residuals": True}, [1, 2]),
        ({"n_constraints": 2}, (1, [2, 3])),
        ({"residuals": True, "n_constraints": 1}, ([1, 2], 3)),
    ],
)
def test_a_bare_nan_or_infinity_is_a_failed_point(options, returned, mark):
    problem = Problem(lambda x: mark if x[0] else returned, [(0, 1)], **options)
    outputs = problem.outputs(np.array([[1.0], [0.0]]))
    assert np.isnan(outputs[0]).all()
    assert_array_equal(outputs[1], np.hstack(returned))
    assert np.isnan(problem([1.0])).all()
    assert_array_equal(problem.returns.rows([mark, returned], 2), outputs)
