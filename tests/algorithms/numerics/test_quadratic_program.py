import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, nnls

from metaopt.algorithms.numerics.quadratic_program import advance, begin, correct, make_program


def solve(program, damping):
    begin(program, damping)
    while not advance(program):
        pass
    return program.now["solved"]


def program(rng, dim, rows, price=np.inf):
    """A random one in [-1, 1]^dim, whose first row is an equality."""
    qp, root = make_program(dim, rows), rng.normal(size=(dim, dim))
    qp.hessian[:], qp.gradient[:] = root @ root.T + 0.01 * np.eye(dim), 3 * rng.normal(size=dim)
    normals = rng.normal(size=(rows, dim))
    qp.normals[:rows] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    qp.offsets[rows:], qp.lowest[0], qp.highest[:rows] = -1, -price, price
    return qp


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 12))
def test_a_solution_meets_the_kkt_conditions(seed, dim, rows):
    rng = np.random.default_rng(seed)
    qp = program(rng, dim, rows)
    qp.offsets[:rows] = -qp.normals[:rows] @ rng.uniform(-1, 1, dim) - rng.random(rows) * (np.arange(rows) > 0)
    assert solve(qp, 0.5)
    values = qp.offsets + qp.normals @ qp.step
    stationary = qp.hessian @ qp.step + 0.5 * qp.step + qp.gradient + qp.multipliers @ qp.normals
    assert np.abs(stationary).max() < 1e-8 and values.max() < 1e-6 and abs(values[0]) < 1e-6
    assert qp.multipliers[1:].min() >= 0 and np.abs(qp.multipliers * values).max() < 1e-8


def test_bounds_alone_give_scipys_non_negative_least_squares():
    rng = np.random.default_rng(1)
    matrix, target, qp = rng.normal(size=(30, 12)), rng.normal(size=30), make_program(12, 0)
    qp.hessian[:], qp.gradient[:], qp.offsets[:12] = matrix.T @ matrix, -target @ matrix, -100
    assert solve(qp, 0.0) and qp.step == pytest.approx(nnls(matrix, target)[0], abs=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_rows_that_contradict_each_other_are_violated_least(seed):
    rng = np.random.default_rng(seed)
    qp = program(rng, 3, 8, price=1e7)
    qp.lowest[0], qp.offsets[:8] = 0, rng.uniform(0.5, 2, 8)
    slacks = np.hstack([qp.normals[:8], -np.eye(8)])
    least = linprog([0] * 3 + [1] * 8, slacks, -qp.offsets[:8], bounds=[(-1, 1)] * 3 + [(0, None)] * 8).fun
    assert solve(qp, 0.0) and least > 0
    assert (qp.offsets + qp.normals @ qp.step).clip(0).sum() == pytest.approx(least, rel=1e-5)


def test_a_correction_moves_each_active_row_by_its_excess():
    qp = program(np.random.default_rng(2), 6, 4)
    assert solve(qp, 0.0)
    active, excess, step = qp.active[: qp.now["active"]], np.linspace(1, 2, 16), np.zeros(6)
    correct(qp, excess, step)
    assert len(active) > 1 and qp.normals[active] @ step == pytest.approx(-excess[active])


def test_a_hessian_that_is_not_positive_definite_is_refused():
    qp = make_program(2, 0)
    qp.hessian[:] = [[1, 2], [2, 1]]
    assert not solve(qp, 0.0)
