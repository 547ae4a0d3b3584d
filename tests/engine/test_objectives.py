"""Plain, vectorised and numba objectives give one and the same run."""

from decimal import Decimal
from fractions import Fraction

import numba
import numpy as np
import pytest
from numba.core.event import install_recorder

import metaopt

BOX = [(-5, 5)] * 4
RUN = {"algo": "pso:pop=20", "max_evals": 605, "seed": 3}


UNCONFIRMED = "the best value was not confirmed by evaluating it again"


def farthest(x):  # no sum, whose rounding would differ between NumPy and numba
    return np.abs(x - 1.0).max()


def with_default(x, centre=1.0):
    return np.abs(x - centre).max()


def overwrites(x):
    x -= 1.0
    return np.abs(x).max()


def batch(points):
    return np.array([np.abs(x - 1.0).max() for x in points])


@pytest.mark.parametrize(
    ("fun", "options"),
    [
        (lambda: batch, {"vectorized": True}),
        (lambda: lambda points: batch(points)[:, None].tolist(), {"vectorized": True}),
        (lambda: numba.njit(batch), {"vectorized": True}),
        (lambda: numba.njit(farthest), {}),
        (lambda: numba.njit("float64(float64[:])")(farthest), {}),
        (lambda: numba.njit(with_default), {}),
        (lambda: numba.njit(overwrites), {}),
        (lambda: numba.njit(farthest), {"workers": 2}),
        (lambda: numba.njit(farthest), {"callback": lambda result: None}),
        (lambda: overwrites, {}),
        (lambda: lambda x: np.array([farthest(x)]), {}),
        (lambda: lambda x: Fraction(farthest(x)), {}),
        (lambda: lambda x: Decimal(farthest(x)), {}),
        (lambda: lambda x: np.abs(x - 1.0).max(), {"workers": 2}),
    ],
)
def test_every_form_gives_the_plain_functions_run(fun, options):
    expected, found = metaopt.minimize(farthest, BOX, **RUN), metaopt.minimize(fun(), BOX, **RUN, **options)
    assert np.array_equal(found.x, expected.x)
    assert np.array_equal(found.history, expected.history)


def test_a_second_call_with_the_same_numba_function_compiles_nothing():
    fun = numba.njit(farthest)
    metaopt.minimize(fun, BOX, **RUN)
    with install_recorder("numba:compile") as recorder:
        metaopt.minimize(fun, [(0, 1)] * 9, algo="pso:pop=7", max_evals=99)
    assert recorder.buffer == []


@pytest.mark.parametrize("wrap", [lambda fun: fun, numba.njit])
def test_the_objectives_own_error_reaches_the_caller(wrap):
    def fails(x):
        if x[0] > 4:
            raise KeyError("mine")
        return -x[0]

    with pytest.raises(KeyError, match="mine"):
        metaopt.minimize(wrap(fails), BOX, **RUN)


def test_an_objective_may_keep_its_points():
    kept = []
    result = metaopt.minimize(lambda x: kept.append(x) or farthest(x), BOX, **RUN)
    assert min(map(farthest, kept)) == result.fun
    assert len(np.unique(kept, axis=0)) > 500


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1e30, 1e300])
def test_the_objectives_units_do_not_matter(scale):
    result = metaopt.minimize(lambda x: scale * farthest(x), BOX, "haco-ba", max_evals=3000, seed=1)
    assert result.x == pytest.approx(1, abs=1e-3)


def test_an_objective_may_itself_optimise():
    def inner_best(x):
        return metaopt.minimize(lambda y: abs(y[0] - x[0]) + abs(x[0] - 1), [(-5, 5)], **RUN).fun

    assert metaopt.minimize(inner_best, [(-5, 5)], "haco-ba", max_evals=200, seed=1).x == pytest.approx(1, abs=0.05)


def test_an_objective_may_reuse_the_array_that_it_returns():
    held = np.zeros(1)

    def cost(x):
        held[0] = x @ x
        return held

    result = metaopt.minimize(cost, [(-5, 5)] * 2, "pso", max_evals=200, seed=1)
    assert result.fun == result.x @ result.x


def test_an_error_carries_the_best_so_far():
    values = []

    def cost(x):
        values.append(x @ x if len(values) < 100 else {}["solver"])
        return values[-1]

    with pytest.raises(KeyError) as raised:
        metaopt.minimize(cost, [(-5, 5)] * 2, "pso:pop=20", seed=1)
    assert (raised.value.result.fun, raised.value.result.message) == (
        min(values),
        f"stopped by an error; {UNCONFIRMED}",
    )


@pytest.mark.parametrize("pop, workers", [(10, 1), (20, 2)])
def test_a_function_of_columns_is_refused_although_the_batches_are_square(pop, workers):
    options = {"max_evals": 200, "vectorized": True, "workers": workers}
    with pytest.raises(metaopt.InputError, match="a row of the array"):
        metaopt.minimize(lambda columns: (columns**2).sum(axis=0), [(-5, 5)] * 10, f"de:pop={pop}", **options)
