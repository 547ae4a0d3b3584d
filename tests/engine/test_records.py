"""One call for each point, ask and tell in any order, and noise."""

import pickle
import signal
import time

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt
from metaopt import Algorithm, InputError, InputWarning

BOX = [(-5, 5)] * 4
RUN = {"algo": "de:pop=10", "max_evals": 305, "seed": 1}


def bowl(x):
    return float(((x - 1) ** 2).sum())


def limits(x):
    return [x[0] + 1, x @ x - 20]


def test_constraints_from_the_objective_give_the_run_of_separate_ones():
    apart = metaopt.minimize(bowl, BOX, constraints=NonlinearConstraint(limits, -np.inf, 0), **RUN)
    joint = metaopt.minimize(lambda x: (bowl(x), limits(x)), BOX, n_constraints=2, **RUN)
    batch = lambda points: (list(map(bowl, points)), list(map(limits, points)))  # noqa: E731
    assert np.array_equal(apart.history, joint.history)
    assert np.array_equal(apart.history, metaopt.minimize(batch, BOX, n_constraints=2, vectorized=True, **RUN).history)
    assert joint.feasible and joint.x[0] <= -1


@pytest.mark.parametrize("lowest", [-np.inf, 2])
def test_objective_and_constraint_are_called_in_turn_and_once_for_each_point(lowest):
    calls = []
    circle = NonlinearConstraint(lambda x: calls.append(x.tobytes()) or x @ x, lowest, 2)
    result = metaopt.minimize(lambda x: calls.append(x.tobytes()) or bowl(x), BOX, constraints=circle, **RUN)
    assert calls[::2] == calls[1::2]
    assert len(calls) == 2 * result.nfev == 610


class Spy(Algorithm):
    """Random points, whose outputs it notes."""

    pop: int = metaopt.param(3, "points")

    def start(self, task, points, costs):
        self.told.append(task.outputs)
        return type("Spied", (), {"trial": points, "outputs": np.zeros((len(points), task.outputs.width))})

    @staticmethod
    def ask(s, rng, progress):
        return len(s.trial)

    @staticmethod
    def tell(s, costs):
        Spy.told.append((10 * s.trial - 5, s.outputs.copy()))


def test_an_algorithm_that_asks_for_outputs_gets_them_signed(monkeypatch):
    monkeypatch.setattr(Spy, "told", [], raising=False)
    constraints = [LinearConstraint(np.ones(4), 1, 1), NonlinearConstraint(lambda x: x[:2], -1, np.inf)]
    metaopt.maximize(bowl, BOX, Spy(), constraints=constraints, max_evals=9, seed=1)
    layout, (x, outputs) = Spy.told
    assert layout.equality.tolist() == layout.linear.tolist() == [False, False, True]
    assert outputs == pytest.approx(np.column_stack([-((x - 1) ** 2).sum(axis=1), -1 - x[:, :2], x.sum(axis=1) - 1]))


def test_a_vector_constraint_that_fails_at_first_is_learned_late():
    calls = []
    late = NonlinearConstraint(lambda x: limits(x) if calls.append(1) or len(calls) > 25 else np.nan, -np.inf, 0)
    assert metaopt.minimize(bowl, BOX, constraints=late, **RUN).feasible


def test_residuals_are_squared_and_summed():
    problem = metaopt.Problem(lambda x: x - 1, BOX, residuals=True)
    result = metaopt.minimize(problem, **RUN)
    assert result.fun == pytest.approx(bowl(result.x)) and result.fun < 0.1


@given(st.randoms(use_true_random=False), st.sampled_from([BOX, metaopt.Integer(-5, 5, size=4)]))
def test_the_order_of_telling_changes_nothing(random, bounds):
    options = RUN | {"max_evals": 64, "constraints": NonlinearConstraint(limits, -np.inf, 0)}
    optimizer, out = metaopt.Optimizer(bounds, **options), []
    while not optimizer.done:
        out += list(optimizer.ask(random.randint(1, 4)))
        random.shuffle(out)
        some = [out.pop() for _ in range(random.randint(min(len(out), 1), len(out)))]
        optimizer.tell([bowl(x) for x in some], points=some)
        if random.random() < 0.05:
            optimizer = pickle.loads(pickle.dumps(optimizer))
    assert np.array_equal(optimizer.result.history, metaopt.minimize(bowl, bounds, **options).history)


def test_ask_hands_out_each_point_once_and_none_while_it_waits():
    optimizer = metaopt.Optimizer(BOX, "de:pop=5", seed=1)
    first, rest = optimizer.ask(3), optimizer.ask(3)
    assert (len(first), len(rest), len(optimizer.ask(3))) == (3, 2, 0)
    optimizer.tell([-7.0], points=rest[1:])
    assert (optimizer.nfev, optimizer.result.fun, optimizer.result.x.tolist()) == (1, -7, rest[1].tolist())
    assert np.array_equal(optimizer.ask(), [*first, rest[0]])


def test_points_from_elsewhere_count_and_seed_the_first_population():
    known = 1 + np.random.default_rng(0).normal(0, 1e-3, (12, 4))
    optimizer = metaopt.Optimizer(BOX, "de:pop=10", max_evals=50, seed=1)
    optimizer.tell([bowl(x) for x in known], points=known)
    assert np.abs(optimizer.ask() - 1).max() < 0.1
    assert optimizer.nfev == 12


@pytest.mark.parametrize("extra", [1, 3, 8])
def test_points_from_elsewhere_leave_the_budget_exact(extra):
    optimizer, others = metaopt.Optimizer(BOX, "de:pop=10", max_evals=10, noisy=False, seed=1), np.eye(8, 4) + 1
    points = optimizer.ask()
    optimizer.tell([bowl(x) for x in points[[0, 9]]], points=points[[0, 9]])
    optimizer.tell([bowl(x) for x in others[:extra]], points=others[:extra])
    while not optimizer.done:
        optimizer.tell([bowl(x) for x in optimizer.ask()])
    assert (optimizer.nfev, optimizer.result.status) == (10, "budget")


def test_patience_ends_a_run_that_gains_nothing():
    result = metaopt.minimize(lambda x: max(bowl(x), 3), BOX, "de:pop=10", patience=50, noisy=False, seed=1)
    assert result.status == "patience"
    assert 50 <= result.nfev - result.history[-2, 0] < 60


@pytest.mark.parametrize(("algo", "noisy"), [("auto", None), ("pso", True)])
def test_a_noisy_result_is_an_unbiased_mean_with_its_standard_error(algo, noisy):
    rng, errors = np.random.default_rng(0), []
    for seed in range(12):
        result = metaopt.minimize(lambda x: bowl(x) + rng.normal(), BOX, algo, max_evals=1000, noisy=noisy, seed=seed)
        assert result.nfev == 1000 and 0.05 < result.fun_stderr < 0.35
        errors.append(result.fun - bowl(result.x))
    assert abs(np.mean(errors)) < 0.2


def test_a_steady_objective_is_not_judged_and_a_noisy_discrete_one_is_repeated():
    assert metaopt.minimize(bowl, BOX, max_evals=200, seed=1).fun_stderr is None
    rng = np.random.default_rng(0)
    result = metaopt.minimize(
        lambda n: abs(n - 2) + rng.normal(0, 0.1), metaopt.Integer(0, 4), "ga", max_evals=400, seed=1
    )
    assert (result.x, result.nfev, result.status) == (2, 400, "budget")


def test_an_infinitely_good_value_is_pointed_out():
    with pytest.warns(InputWarning, match=r"gave inf at \(3\)"):
        metaopt.maximize(lambda x: 1 / abs(x[0] - 3) if x[0] != 3 else np.inf, [(0, 9)], integrality=True, seed=1)


def test_an_error_names_its_point_and_keeps_the_values_before_it():
    with pytest.raises(ZeroDivisionError) as raised:
        metaopt.minimize(lambda p: 1 / (p["n"] - 3), {"n": metaopt.Integer(0, 9)}, x0=[{"n": 2}, {"n": 3}])
    assert (raised.value.__notes__, raised.value.result.fun) == (["at the point (n=3)"], -1)


def test_a_numba_function_may_keep_its_points():
    @numba.njit
    def picky(x):
        if x[0] > 4:
            raise ValueError("bad point", x)
        return x[0]

    with pytest.raises(ValueError, match="bad point") as raised:
        metaopt.minimize(picky, BOX, "de", seed=1)
    metaopt.minimize(picky, [(0, 1)] * 4, "de", seed=1)  # which would reuse freed memory
    assert 4 < raised.value.args[1][0] <= 5


def test_a_cfunc_that_raises_does_not_return_zero():
    @numba.cfunc("f8(f8[::1])")
    def fails(x):
        if x[0] > 4:
            raise ValueError("no")
        return 1.0

    with pytest.raises(ValueError, match="no"):
        metaopt.minimize(fails, BOX, "de", seed=1)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_time_limit_holds_when_a_cheap_objective_turns_costly(compiled):
    def slows(x, calls):
        calls[0] += 1
        work = 0.0
        for _ in range((500_000 if compiled else 20_000) if calls[0] > 3000 else 0):
            work += np.sin(work + x[0])
        return x[0] + 1e-9 * work

    calls = np.zeros(1)
    fun = numba.njit(slows) if compiled else slows
    result = metaopt.minimize(fun, [(0, 1)], "de:pop=1000", args=calls, max_evals=10**7, max_time=0.3, seed=1)
    assert result.status == "time"
    assert result.nfev == calls[0] < 3300


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_bare_except_cannot_swallow_ctrl_c(vectorized):
    calls = []

    def stubborn(x):
        calls.append(1)
        try:
            if len(calls) == 3:
                signal.raise_signal(signal.SIGINT)
                time.sleep(1)
            return np.ones(len(x)) if vectorized else 1.0
        except BaseException:
            return np.zeros(len(x)) if vectorized else 0.0

    with pytest.raises(KeyboardInterrupt) as raised:
        metaopt.minimize(stubborn, BOX, vectorized=vectorized, **RUN)
    assert (len(calls), raised.value.result.fun) == (3, 1)


def test_several_values_get_a_message_that_names_the_keywords():
    with pytest.raises(InputError, match="objectives=, n_constraints="):
        metaopt.minimize(lambda x: (1.0, 2.0), BOX)


@pytest.mark.parametrize(("algo", "slowing"), [("auto", 1), ("de:pop=80", 1), ("de:pop=80", 8)])
def test_a_noisy_run_is_judged_within_its_time_limit(monkeypatch, tmp_path, algo, slowing):
    seconds, rng = [0], np.random.default_rng(0)
    monkeypatch.setattr("metaopt.engine.budget.clock", lambda: seconds[0])

    def takes_a_second(x):
        seconds[0] += slowing if seconds[0] > 182 else 1
        return bowl(x) + rng.normal()

    log = tmp_path / "evals.csv"  # so that the clock is read after each call
    result = metaopt.minimize(takes_a_second, BOX, algo, noisy=True, max_time=200, seed=1, log=log)
    assert result.status == "time" and "luck" not in result.message and 180 < seconds[0] <= 200 + slowing
    assert abs(result.fun - bowl(result.x)) < 2 and result.fun_stderr > 0


def test_a_target_that_only_a_lucky_draw_reached_is_not_claimed():
    rng = np.random.default_rng(0)
    result = metaopt.minimize(lambda x: rng.normal(), BOX, "de", noisy=True, target=-2, max_evals=2000, seed=1)
    assert result.fun > -1 and result.status == "budget"


@pytest.mark.parametrize("algo", ["auto", "cmaes"])
def test_points_that_are_told_as_they_were_rounded_keep_the_search_going(algo, tmp_path):
    options = {"max_evals": 300, "batch": 4, "seed": 1, "log": tmp_path / "lab.csv", "resume": True}
    optimizer = metaopt.Optimizer(BOX, algo, **options)
    while not optimizer.done:
        points = optimizer.ask(4).round(2)
        assert len(points)
        optimizer.tell([bowl(x) for x in points], points=points)
    result = optimizer.result
    assert result.fun == bowl(result.x) < 0.1 and (result.x == result.x.round(2)).all()


@pytest.mark.parametrize("objectives", [1, 2])
def test_a_short_run_of_auto_repeats_only_the_points_that_it_checks(objectives):
    calls = []

    def slope(x):  # whose best points lie in the corners, where many steps are clipped to the same point
        calls.append(tuple(x))
        return x.sum() if objectives == 1 else (x.sum(), x[0] - x[1])

    metaopt.minimize(slope, BOX, objectives=objectives, max_evals=300, seed=1)
    assert len(calls) == 300 <= len(set(calls)) + 3


@pytest.mark.parametrize(
    ("outputs", "value", "fun"),
    [
        ({"objectives": 2}, (1, 2), [1, 2]),
        ({"n_constraints": 2}, (3, [0, -1]), [3]),
        ({"residuals": True}, [1, 2], [5]),
    ],
)
def test_one_nan_tells_a_failure_whatever_the_outputs(outputs, value, fun, tmp_path):
    options = {"seed": 1, "batch": 4, "log": tmp_path / "evals.csv", "resume": True, **outputs}
    optimizer = metaopt.Optimizer(BOX, **options)
    optimizer.tell(np.nan, points=optimizer.ask(1)[0])
    optimizer.tell([np.nan, value], points=np.eye(4)[:2])
    for result in optimizer.result, metaopt.Optimizer(BOX, **options).result:
        assert result.nfev == 3 and np.ravel(result.fun).tolist() == fun
