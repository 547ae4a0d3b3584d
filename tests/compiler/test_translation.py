"""`compile=True` takes functions as people write them, and gives what Python gives.

Each function here returns many values, since compiling one takes seconds.
"""

import math
import runpy
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.spatial.distance import cdist

import metaopt
from metaopt import InputError, InputWarning, Integer, Problem

BOX = [(0.2, 2)] * 3
POINTS = np.random.default_rng(0).uniform(0.2, 2, (12, 3))
TIMES = np.linspace(0.1, 5, 8)
MATRIX = np.random.default_rng(1).normal(size=(8, 3))
TABLE = pd.DataFrame({"t": TIMES, "the count": np.arange(8), "label": list("abababab")})
PRICES, BY_SIZE = {"steel": 2, "wood": 1.5}, {0: 1.5, 1: 2}
SCRATCH = np.zeros(3)


def decay(t, height, rate, floor=0.0):
    return height * np.exp(-rate * t) + floor


@dataclass
class Unit:
    fixed: float
    slope: float

    def cost(self, power, scale=1.0):
        return scale * (self.fixed + self.slope * power)

    @property
    def ratio(self):
        return self.fixed / self.slope


class Plant:
    LOSS = 0.1

    def __init__(self):
        self.units = [Unit(1, 2.5), Unit(2.5, 3), Unit(3, 4)]
        self.table, self.model, self.itself = TABLE, decay, self
        self.__site = SimpleNamespace(height=9.0)

    def mean(self, x):
        return self.LOSS * x[0]

    def __call__(self, x):
        return (
            sum(unit.cost(power, scale=2.0) + unit.ratio for unit, power in zip(self.units, x, strict=True)),
            self.mean(x) + self.__site.height,
            (self.model(self.table["t"].values, *x) - self.table["the count"]).abs().mean() / len(self.table),
            np.sum(TABLE.loc[TABLE.label == "a", ["t", "the count"]].to_numpy() @ x[:2]),
            sum(price * x[0] for price in PRICES.values()) + PRICES["steel" if x[0] > 1 else "wood"],
            BY_SIZE[int(x[1])],
        )


def with_idioms(x, *, weight=2):
    first, *rest = x
    scaled = MATRIX * x
    with np.errstate(divide="ignore"):
        inverse = 1 / first
    return (
        np.clip(first, 0.5, 1) + inverse * weight + rest[1],
        (scaled - scaled.mean(axis=1, keepdims=True))[2, 1],
        np.linalg.norm(scaled, axis=0)[1] + np.std(x, ddof=1),
        np.concatenate([[0], x, [1]])[2] + x[[0, 2]].sum() + x.astype(int)[0],
        np.einsum("ij,j->i", MATRIX, x)[3] + np.dot([1, 2, 3], x),
        any(value > 1 for value in x) + math.log(first, 2) + math.fsum([1e16, first, -1e16]),
    )


def with_scipy(x):
    return (
        special.jv(1, x[0]) + special.gammaln(x).sum() + special.logsumexp(x),
        stats.norm.logpdf(TIMES, loc=x[0], scale=x[1]).sum() + stats.norm.cdf(x[2]),
        cdist(MATRIX, x.reshape(1, 3)).sum(),
    )


def with_zeros(x):
    curve, loads = 0, [0] * 3
    for k in range(3):
        curve += x[k] * TIMES**k
        loads[k] = x[k]
    return curve[5], loads[1]


def with_overlaps(x):
    row, square = np.arange(6.0) * x[0], MATRIX[:3] * x
    row[1:] += row[:-1]
    row[::-1] = row
    square += square.T
    square -= square[0]
    return np.concatenate((row, square.ravel()))


def with_clocks(x):
    """A clock that a loop advances must round as it does in Python, although the loop's sum may be reordered."""
    time = ticks = 0.0
    for _ in range(400):
        time += 0.1
        ticks += np.floor(time)
    return ticks * x[0], 10**-3 * x[1]


@pytest.mark.parametrize("fun", [Plant(), with_idioms, with_scipy, with_zeros, with_overlaps, with_clocks])
def test_the_machine_code_gives_the_plain_functions_values(fun):
    compiled = Problem(fun, BOX, residuals=True, compile=True).compiled()
    compiled(POINTS)  # the first points are checked one by one
    found = compiled.table(POINTS)  # which stops at a point that is left to Python
    assert found == pytest.approx(np.array([fun(point) for point in POINTS], float), rel=1e-12, abs=1e-14)


def of_whole_numbers(p):
    a, b = p["a"], p["b"]
    product = 1
    for _ in range(3):
        product *= a
    return a**b, 10**-b, product, a**4, a << abs(b), int(a * 1e14) % 7, math.floor(a / 49)


@pytest.fixture(scope="module")
def compiled_whole_numbers():
    space = {"a": Integer(1, 10**7), "b": Integer(-5, 40)}
    compiled = Problem(of_whole_numbers, space, residuals=True, compile=True).compiled()
    compiled(np.full((4, 2), 3.0))
    return compiled


@given(st.integers(1, 10**7) | st.integers(1, 100), st.integers(-5, 40) | st.integers(0, 3))
def test_whole_numbers_neither_overflow_nor_lose_a_negative_power(compiled_whole_numbers, a, b):
    found = compiled_whole_numbers(np.array([[a, b]], float))[0]
    assert found == pytest.approx([float(each) for each in of_whole_numbers({"a": a, "b": b})], rel=1e-14, abs=0)


def logarithm(value):
    return math.log(value)


def test_what_an_except_catches_is_left_to_python():
    def guarded(x):
        try:
            return max(0.0, logarithm(x[0])) + 1 / math.floor(x[1])
        except (ValueError, ZeroDivisionError) as error:
            return len(str(error)) * 1e10

    points = np.array([[2, 2], [-1, 2], [3, 1], [2, 0.5]] * 3, float)
    problem = Problem(guarded, [(-1, 9)] * 2, compile=True)
    assert problem(points) == pytest.approx([*map(guarded, points)], rel=1e-14)
    assert len(problem.compiled().table(points[::2])) == 6


def test_a_function_that_is_always_left_to_python_is_right_and_says_so():
    def overflows(x):
        return x[0] + 3 ** (20 * len(x)) / 1e28

    with pytest.warns(InputWarning, match="may gain nothing"):
        assert Problem(overflows, BOX, compile=True)(POINTS).tolist() == [*map(overflows, POINTS)]


def test_a_function_that_compiles_to_another_is_refused():
    with pytest.raises(InputError, match="where the plain function gives"):
        Problem(lambda x: (TABLE["t"] * x[0]).std(), BOX, compile=True)(POINTS)


ALIAS = "def cost(x):\n    y = SCRATCH\n    y *= 0\n    return x[0]\n"


def through_alias(x):
    y = SCRATCH
    y *= 0
    return x[0]


def test_writing_through_an_alias_of_a_global_is_refused_with_or_without_source():
    typed = {"SCRATCH": SCRATCH, "__name__": "__main__"}
    exec(ALIAS, typed)
    for fun, place in (through_alias, r"`y \*= 0`"), (typed["cost"], "cost"):
        with pytest.raises(InputError, match=f"{place}: globals are read-only"):
            Problem(fun, BOX, compile=True)(POINTS)


def test_a_file_that_was_edited_after_its_import_is_not_compiled_in_its_place(tmp_path):
    (file := tmp_path / "edited.py").write_text("def cost(x, scale):\n    return scale * x[0] + 1\n")
    cost = runpy.run_path(str(file))["cost"]
    file.write_text("def cost(x, scale):\n    return scale * x[0] + 200\n")
    assert Problem(partial(cost, scale=2), BOX, compile=True)([1, 1, 1]) == 3


def test_numba_itself_is_left_as_it_was():
    metaopt.Problem(with_idioms, BOX, residuals=True, compile=True)(POINTS)
    assert numba.njit(lambda k: 10**-k)(3) == 0
    with pytest.raises(numba.TypingError):
        numba.njit(lambda a: np.linalg.norm(a, axis=0))(MATRIX)
