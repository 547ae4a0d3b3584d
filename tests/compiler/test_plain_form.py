"""The two forms of a kernel give the same bits, on any processor."""

import ast
import importlib
import inspect
import math
import pkgutil
import textwrap

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import metaopt
from metaopt.compiler import operations
from metaopt.compiler.forms import with_attributes
from metaopt.compiler.kernels import Kernel
from metaopt.compiler.operations import vrange
from metaopt.core import elementary
from metaopt.core.algorithm import scalars
from metaopt.core.population import dot

ODD = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e308, -1e308, math.inf, -math.inf, math.nan]
NUMBERS = st.floats(-1e3, 1e3) | st.sampled_from(ODD)
ROWS = arrays(float, st.integers(0, 40), elements=NUMBERS)


def two_forms(function):
    return Kernel(function, {"nopython": True, "error_model": "numpy", "fastmath": False})


def plain(kernel, *args):
    with np.errstate(all="ignore"):
        return kernel.plain(*with_attributes(args))


def bits(values):
    """The sign of a NaN is not defined."""
    values = np.asarray(values, float)
    return np.where(np.isnan(values), np.nan, values).tobytes()


@two_forms
def raising_in_python(a, b):
    share = a
    share /= b
    return a / b, share, math.sqrt(a), a**2, a**5


@given(NUMBERS, NUMBERS)
def test_what_python_would_raise_or_round_otherwise_is_as_in_machine_code(a, b):
    assert bits(plain(raising_in_python, a, b)) == bits(raising_in_python.compiled(a, b))


@two_forms
def gathering(row, out):
    positive = 0
    has_zero = False
    highest = -math.inf
    for j in vrange(len(row)):
        bounded = min(max(row[j], -0.0), 2.0)
        out[j] = elementary.exp(bounded) if row[j] > 1.0 else bounded
        positive += row[j] > 0.0
        has_zero |= row[j] == 0.0
        highest = max(highest, row[j])
    return positive, has_zero, highest


@given(ROWS)
def test_a_loop_over_vrange_is_the_same_all_at_once(row):
    ours, theirs = np.zeros((2, len(row)))
    assert bits(plain(gathering, row, ours)) == bits(gathering.compiled(row, theirs))
    assert bits(ours) == bits(theirs)


@two_forms
def adding_floats(row):
    total = 0.0
    for j in vrange(len(row)):
        total += row[j]
    return total


def test_a_loop_over_vrange_may_not_add_up_floats():
    with pytest.raises(TypeError, match="order"):
        plain(adding_floats, np.ones(20))


@two_forms
def counting(now):
    now.size += 1
    now.mean = now.size / 2


def test_the_fields_of_a_record_are_attributes_even_where_numpy_has_others():
    now = scalars(size=4, mean=0.0)
    plain(counting, now)
    assert now.item() == (5, 2.5)


@two_forms
def sums(first, second):
    distances = operations.sum_of_distances(first, 0.3)
    return dot(first, second), operations.sum_of_squared_gaps(first, second), distances


@pytest.mark.parametrize("form", [np.copy, lambda row: np.repeat(row, 2)[::2], np.float32])
def test_sums_have_one_order_for_every_length_and_layout(form):
    rng = np.random.default_rng(0)
    for length in [*range(35), 1000]:
        first, second = form(rng.normal(size=length)), form(rng.normal(size=length + 3))
        assert plain(sums, first, second) == sums.compiled(first, second)
        a, b = first.astype(float), second[:length].astype(float)
        expected = a @ b, ((a - b) ** 2).sum(), np.abs(a - 0.3).sum()
        assert sums.compiled(first, second) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "sinh", "asinh", "sin_turns", "cos_turns"])
def test_an_elementary_function_is_the_same_in_all_forms(name):
    function = getattr(elementary, name)
    inputs = np.r_[np.random.default_rng(0).normal(size=300) * np.geomspace(1e-9, 1e3, 300), ODD]
    with np.errstate(all="ignore"):
        forms = list(map(function.plain, inputs)), function.on_arrays(inputs), list(map(function.compiled, inputs))
    assert len(set(map(bits, forms))) == 1


def test_a_strict_helper_stays_strict_inside_a_users_fast_code():
    fast = numba.njit(fastmath=True)(lambda a, b: (dot(a, b), elementary.exp(a[0])))
    for a, b in np.random.default_rng(0).normal(size=(50, 2, 21)):
        assert fast(a, b) == (plain(dot, a, b), plain(elementary.exp, a[0]))


def kernels():
    names = (each.name for each in pkgutil.walk_packages(metaopt.__path__, "metaopt."))
    homes = (name for name in names if name.split(".")[1] in ("algorithms", "core", "engine"))
    values = (value for home in homes for value in vars(importlib.import_module(home)).values())
    return {value for value in values if isinstance(value, Kernel)}


def test_no_kernel_calls_what_rounds_differently_on_another_machine():
    """Such a kernel should use `core.elementary`."""
    exact = {"sqrt", "copysign", "isfinite", "isnan", "isinf", "floor", "ceil", "rint"}
    not_arithmetic = {"empty", "zeros", "ones", "full", "int64", "uint64", "float32"}
    found = []
    for kernel in kernels():
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kernel.py_func)))):
            match node:
                case ast.Call(ast.Attribute(ast.Name("math" | "np"), name)) if name not in exact | not_arithmetic:
                    found.append(f"{kernel}: {name}")
                case ast.Call(ast.Name("multiply_add" | "sum") | ast.Attribute(attr="sum" | "mean" | "dot")):
                    found.append(f"{kernel}: {ast.unparse(node)}")
                case ast.BinOp(op=ast.Pow() | ast.MatMult()) if type(getattr(node.right, "value", None)) is not int:
                    found.append(f"{kernel}: {ast.unparse(node)}")
    assert len(kernels()) > 200
    assert not found
