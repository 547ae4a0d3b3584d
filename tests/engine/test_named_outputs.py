"""On every way to the objective, the reported outputs are those that the function gives, each in its own column."""

from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import metaopt
from metaopt import InputError, Problem

BOX = [(0, 1)] * 3
SENSES = {"cost": "min", "gain": "max"}
Backwards = namedtuple("Backwards", "gain cost")
Limited = namedtuple("Limited", "g gain cost")
Misspelt = namedtuple("Misspelt", "gian cost")


def as_dict(x):
    return {"gain": 10 + x[0] - x[1], "other": 0.0, "cost": x[0]}


def as_mixed_dict(x):
    return {"g": (x[2] - 2, x[2] - 3), "gain": 10 + x[0] - x[1], "note": "text", "cost": x[0]}


def as_named_tuple(x):
    return Backwards(10 + x[0] - x[1], x[0])


def as_named_pair(x):
    return Backwards(10 + x[0] - x[1], x[0]), (x[2] - 2, x[2] - 3)


def as_columns(x):
    return x[:, 0], 10 + x[:, 0] - x[:, 1]


def as_named_columns(x):
    return Limited((x[:, 2] - 2, x[:, 2] - 3), 10 + x[:, 0] - x[:, 1], x[:, 0])


def expected(x):
    return np.column_stack([*as_columns(x), x[:, 2] - 2, x[:, 2] - 3])


@pytest.mark.parametrize("how", ["numba", "compile"])
@pytest.mark.parametrize(
    ("fun", "options"),
    [
        (as_dict, {}),
        (as_named_pair, {"n_constraints": 2}),
        (as_columns, {"vectorized": True}),
        (as_named_columns, {"vectorized": True, "n_constraints": 2}),
    ],
)
def test_compiled_code_reads_them_itself(how, fun, options):
    fun = numba.njit(fun) if how == "numba" else fun
    compiled = Problem(fun, BOX, objectives=SENSES, compile=how == "compile", **options).compiled()
    points = np.random.default_rng(0).random((6, 3))
    compiled(points)  # past the points that are checked
    square = points[:2]
    assert_allclose(compiled._from_kernel(square), expected(square)[:, : compiled.width])


def test_a_compiled_dict_may_hold_other_things():
    problem = Problem(as_mixed_dict, BOX, objectives=SENSES, n_constraints=2, compile=True)
    points = np.random.default_rng(0).random((6, 3))
    assert_allclose(problem.outputs(points), expected(points))


def test_a_numba_function_with_a_name_out_of_place_is_refused():
    with pytest.raises(InputError, match="the name 'gain'"):
        Problem(numba.njit(lambda x: Misspelt(x[0], x[1])), BOX, objectives=SENSES)([0, 0, 0])


@pytest.mark.parametrize(
    ("fun", "options"),
    [
        (lambda x: pd.Series(as_dict(x)), {}),
        (lambda x: {"g": [-1], "gain": 10 + x[0] - x[1], "cost": x[0]}, {"n_constraints": 1, "workers": 2}),
        (lambda x: pd.DataFrame(as_dict(x.T)), {"vectorized": True}),
        (as_named_tuple, {"constraints": {"type": "ineq", "fun": lambda x: x[0] - 0.1}}),
    ],
)
def test_the_front_of_a_run(fun, options):
    result = metaopt.minimize(fun, BOX, "nsga2:pop=8", objectives=SENSES, max_evals=40, seed=1, **options)
    assert_allclose(result.fun, expected(result.x)[:, :2])


def test_workers_whose_batches_are_all_square():
    options = {"objectives": SENSES, "vectorized": True, "max_evals": 40, "seed": 1}
    with ThreadPoolExecutor(4) as pool:
        result = metaopt.minimize(as_columns, BOX, "nsga2:pop=8", workers=pool, **options)
        with pytest.raises(InputError, match="a tuple has a column for each output"):
            metaopt.minimize(lambda x: np.array(as_columns(x)), BOX, "nsga2:pop=8", workers=pool, **options)
    assert_allclose(result.fun, expected(result.x)[:, :2])


def test_tell():
    optimizer = metaopt.Optimizer(BOX, "nsga2:pop=8", objectives=SENSES, max_evals=8, noisy=False, seed=1)
    optimizer.tell(as_columns(optimizer.ask(2)))
    optimizer.tell([as_dict(x) for x in optimizer.ask(2)])
    optimizer.tell(pd.DataFrame(as_dict(optimizer.ask(2).T)))
    for point, form in zip(optimizer.ask(2), (as_dict, as_named_tuple), strict=True):
        optimizer.tell(form(point), points=point)
    assert optimizer.done
    assert_allclose(optimizer.result.fun, expected(optimizer.result.x)[:, :2])
