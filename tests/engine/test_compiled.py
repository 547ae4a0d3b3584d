"""`compile=True`, and all that stays in the compiled loop, on one thread or two."""

import math
import pickle
import subprocess
import sys
from fractions import Fraction
from functools import partial

import numba
import numpy as np
import pytest
from numba.core.event import install_recorder
from scipy import special
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt
from metaopt import Binary, Choice, InputError, Integer, Permutation, Problem, Real
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.pools.threads import Threads

BOX = [(-3, 3)] * 4
RUN = {"algo": "de", "max_evals": 3000, "seed": 1}
CENTRE = np.array([1.0, -1.0, 0.5, 2.0])
WEIGHTS, SETTINGS = [1, 2, 3, 4], {"floor": 5.0, "ripple": 0.1}


def ripple(z):
    return SETTINGS["ripple"] * (1 - np.cos(3 * z))


def wavy(x):
    x -= CENTRE
    return SETTINGS["floor"] + float(np.sum(WEIGHTS * x**2 + ripple(x)))


def farthest(x):
    """It has no rounding for compilers to differ in."""
    return np.abs(x - 1.0).max()


def corner(x):
    return np.array([x[0], -x[1]])


@pytest.fixture
def python_calls(monkeypatch):
    """How many points have gone through Python."""
    counted, call = [], Calls.__call__
    monkeypatch.setattr(Calls, "__call__", lambda self, rows: counted.append((r := call(self, rows)).size) or r)
    return counted


def test_a_function_compiles_with_its_helpers_lists_and_dicts(python_calls):
    result = metaopt.minimize(wavy, BOX, compile=True, **RUN)
    assert result.fun == pytest.approx(wavy(result.x.copy()), rel=1e-14)
    assert result.x == pytest.approx(CENTRE, abs=0.01)
    assert sum(python_calls) < 100
    assert not hasattr(ripple, "py_func")


def test_a_changed_global_is_seen_and_an_unchanged_one_compiles_nothing(monkeypatch):
    problem = Problem(wavy, BOX, compile=True)
    before = problem(np.zeros(4))
    with install_recorder("numba:compile") as recorder:
        assert Problem(wavy, BOX, compile=True)(np.zeros(4)) == before
    assert not recorder.buffer
    monkeypatch.setattr(sys.modules[__name__], "CENTRE", CENTRE.copy())
    CENTRE[:] = 0
    assert problem(np.zeros(4)) == 5.0 != before


def test_the_machine_code_is_kept_until_a_data_file_changes(tmp_path):
    (tmp_path / "model.py").write_text(
        "import logging, numpy, metaopt\nDATA = numpy.loadtxt('data.txt')\ndef cost(x): return DATA.sum() + x[0]\n"
        "logging.basicConfig(level='INFO')\nprint(metaopt.Problem(cost, [(0, 1)], compile=True)([0]))"
    )
    seen = []
    for data in "1 2", "1 2", "1 5":
        (tmp_path / "data.txt").write_text(data)
        done = subprocess.run([sys.executable, "model.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
        seen.append((float(done.stdout), "compiling cost" in done.stderr))
    assert seen == [(3, True), (3, False), (6, True)]


@pytest.mark.parametrize(
    "fun", [wavy, lambda x: math.exp(x[0] * x[1]) + x[2] / 3 * x[3] if x[0] > 0 else math.sin(x[1])]
)
def test_a_points_value_does_not_depend_on_its_batch(fun):
    problem, points = Problem(fun, BOX, compile=True), np.random.default_rng(0).uniform(-3, 3, (43, 4))
    together = problem(points)
    assert together.tolist() == [problem(point) for point in points]
    assert together == pytest.approx([fun(point) for point in points], rel=1e-13)


def test_temporary_arrays_that_are_alive_together_stay_apart():
    def steps(x):
        older = last = x
        for k in range(int(5 + x[0])):
            older, last = last, last + np.ones(k + 1).sum() * older
        return (last - older).sum() + np.arange(int(abs(x[1]) * 1000)).sum()  # too large for the stack, at times

    points = np.random.default_rng(0).uniform(-3, 3, (50, 4))
    assert Problem(steps, BOX, compile=True)(points) == pytest.approx([*map(steps, points)], rel=1e-12)


@pytest.mark.parametrize("compile", [False, True])
def test_typed_variables_and_args_reach_a_compiled_function(compile, python_calls):
    def cost(p, table, scale):
        picked = table[p["order"][0], p["depth"]] + p["mask"].sum() + (p["kernel"] == "rbf") + p["size"]
        return picked + scale * abs(p["the rate"] - 0.5)

    space = {"order": Permutation(3), "depth": Integer(0, 2), "mask": Binary(2), "the rate": Real(0.01, 1, log=True)}
    space |= {"kernel": Choice(["rbf", "poly"]), "size": Choice([8, 4, 16])}
    run = {"args": (np.arange(9.0).reshape(3, 3), 2), **RUN}
    found = metaopt.minimize(cost if compile else numba.njit(cost), space, compile=compile, **run)
    assert sum(python_calls) < 110  # the first sample of 100, and the checks
    assert found.history == pytest.approx(metaopt.minimize(cost, space, **run).history)


def pair(x):
    return np.abs(x - 1.0).max(), (x[0], -x[1])


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    ("fun", "options"),
    [
        (
            farthest,
            lambda wrap: {"constraints": [NonlinearConstraint(wrap(corner), -2, 0), LinearConstraint([1] * 4, 0)]},
        ),
        (pair, lambda wrap: {"n_constraints": 2}),
        (corner, lambda wrap: {"residuals": True}),
    ],
    ids=["constraints", "n_constraints", "residuals"],
)
def test_all_outputs_stay_in_the_compiled_loop_and_give_the_plain_run(fun, options, compile, python_calls):
    wrap = (lambda fun: fun) if compile else numba.njit
    found = metaopt.minimize(Problem(wrap(fun), BOX, compile=compile, **options(wrap)), **RUN)
    assert sum(python_calls) < 100
    assert np.array_equal(found.history, metaopt.minimize(Problem(fun, BOX, **options(lambda fun: fun)), **RUN).history)


@pytest.mark.parametrize("compile", [False, True])
def test_several_objectives_stay_in_the_compiled_loop(compile, python_calls):
    run = RUN | {"algo": "nsga2", "objectives": 2}
    found = metaopt.minimize(corner if compile else numba.njit(corner), BOX, compile=compile, **run)
    assert sum(python_calls) < 110  # the first sample of 100, and the checks
    assert np.array_equal(found.fun, metaopt.minimize(corner, BOX, **run).fun)


def test_a_vectorised_function_and_a_partial_compile():
    batch = partial(lambda points, centre: ((points - centre) ** 2).sum(axis=1), centre=CENTRE)
    assert metaopt.minimize(batch, BOX, vectorized=True, compile=True, **RUN).x == pytest.approx(CENTRE, abs=0.01)


def test_an_index_error_late_in_a_run_is_the_plain_functions_own():
    def careless(x):
        return x[4] if abs(x[0]) < 0.001 else abs(x[0])

    with pytest.raises(IndexError, match="index 4 is out of bounds") as raised:
        metaopt.minimize(careless, BOX, compile=True, **RUN)
    assert raised.traceback[-1].name == "careless" and raised.value.result.nfev > 50


def test_noise_is_no_difference():
    assert metaopt.minimize(lambda x: x @ x + 0.01 * np.random.normal(), BOX, compile=True, **RUN).fun < 0.5


MODEL, GENERATOR, SCRATCH = Fraction(1, 3), np.random.default_rng(0), np.zeros(1)


def with_object(x):
    return MODEL.limit_denominator(9) * x[0]


def with_scratch(x):
    SCRATCH[0] = x[0]
    return x[0]


@pytest.mark.parametrize(
    ("fun", "words"),
    [
        (lambda x: 1 + with_object(x), r"`return MODEL.*`: Fraction.limit_denominator cannot be"),
        (lambda x: special.lambertw(x[0]).real, "numba has no scipy.special.lambertw"),
        (lambda x: GENERATOR.normal(), "draw from np.random"),
        (with_scratch, r"`SCRATCH\[0\] = x\[0\]`: globals are read-only"),
        (lambda x: np.polyfit(x, x, 1)[0], "numba has no numpy.polyfit"),
    ],
)
def test_what_cannot_be_compiled_gets_one_line(fun, words):
    with pytest.raises(InputError, match=rf"^cannot compile test_compiled.py, line \d+.*{words}") as raised:
        metaopt.minimize(fun, BOX, compile=True, **RUN)
    assert "\n" not in str(raised.value)


def test_a_compiled_objective_can_be_pickled():
    compiled = Problem(wavy, BOX, compile=True).compiled()
    assert pickle.loads(pickle.dumps(compiled))(np.ones((1, 4))) == compiled(np.ones((1, 4)))


@numba.njit
def costly(x, scratch, limit):
    scratch[0] = 0.0
    for _ in range(1500):
        scratch[0] = math.sin(scratch[0] + x[0])
    if x.sum() > limit:
        raise ValueError("too far")
    return scratch[0] - x.sum()


@pytest.mark.parametrize("options", [{}, {"callback": lambda result: None}])
def test_two_threads_give_the_run_of_one(options, monkeypatch):
    started, start = [], Threads.__init__
    monkeypatch.setattr(Threads, "__init__", lambda self, closures: started.append(start(self, closures)))
    run = RUN | options | {"args": (np.zeros(1), 99.0), "batch": 2}
    one, two = (metaopt.minimize(costly, BOX, workers=count, **run) for count in (1, 2))
    assert np.array_equal(one.history, two.history) and len(started) == 1


def test_an_error_on_two_threads_comes_at_the_same_point():
    spent = []
    for workers in 1, 2:
        with pytest.raises(ValueError, match="too far") as raised:
            metaopt.minimize(costly, BOX, workers=workers, batch=2, args=(np.zeros(1), 11.8), **RUN)
        spent.append(raised.value.result.nfev)
    assert spent[0] == spent[1] > 300


def test_division_is_exact():
    problem = Problem(lambda p: math.floor(p["n"] / 49) + p["n"] / 49 * 49, {"n": Integer(0, 200)}, compile=True)
    points = [{"n": n} for n in range(201)]
    assert problem(points).tolist() == [*map(problem.fun, points)]


def test_a_difference_at_the_answer_is_refused_unless_it_is_rounding_or_noise():
    compiled, rows = Problem(wavy, BOX, compile=True).compiled(), np.random.default_rng(0).uniform(-3, 3, (5, 4))
    values = compiled(rows)
    plain = compiled.plain_table(rows)
    assert plain.tolist() == [[wavy(row.copy())] for row in rows]
    compiled.refuse_difference(rows[0], plain[0], values[:1] * (1 + 9e-6))
    compiled.refuse_difference(rows[0], np.zeros(1), np.array([1e-14]))
    for wrong in values[0] * (1 + 2e-5), np.nan, np.inf:
        with pytest.raises(InputError, match=f"wavy gives .* where the plain function gives {str(plain[0, 0])[:6]}"):
            compiled.refuse_difference(rows[0], plain[0], np.array([wrong]))
    noisy = Problem(lambda x: x[0] + np.random.normal(), BOX, compile=True).compiled()
    noisy.refuse_difference(rows[0], noisy.plain_table(rows[:1])[0], noisy(rows[:1]))
    assert not noisy.pure
    assert Problem(numba.njit(farthest), BOX).compiled().plain_table(rows) is None
