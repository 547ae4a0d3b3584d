"""`sqp` and `al-cmaes`, against published optima and SciPy's exact solvers."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, linprog, rosen

import metaopt

BOX = [(-5, 5)] * 4
SPHERE = NonlinearConstraint(lambda x: x @ x, 1, 1)


def bowl(x):
    return np.sum((x - 1) ** 2)


def sqp(fun, bounds=BOX, seed=1, **options):
    return metaopt.minimize(fun, bounds, "sqp", seed=seed, **options)


def hs71(x):
    return x[0] * x[3] * x[:3].sum() + x[2]


def hs106(x):
    """A heat exchanger, whose constraints differ in size by a million."""
    linear = [0.0025 * (x[3] + x[5]) - 1, 0.0025 * (x[4] + x[6] - x[3]) - 1, 0.01 * (x[7] - x[4]) - 1]
    products = [
        833.33252 * x[3] + 100 * x[0] - x[0] * x[5] - 83333.333,
        1250 * (x[4] - x[3]) + x[1] * (x[3] - x[6]),
        1250000 + x[2] * (x[4] - x[7]) - 2500 * x[4],
    ]
    return x[:3].sum(), linear + products


@pytest.mark.parametrize("seed", range(3))
def test_hock_and_schittkowskis_problems_take_a_few_hundred_evaluations(seed):
    limits = [NonlinearConstraint(np.prod, 25, np.inf), NonlinearConstraint(lambda x: x @ x, 40, 40)]
    assert sqp(hs71, [(1, 5)] * 4, seed, constraints=limits, max_evals=600).fun == pytest.approx(17.0140173, rel=1e-7)
    result = sqp(hs106, [(100, 1e4), *[(1e3, 1e4)] * 2, *[(10, 1e3)] * 5], seed, n_constraints=6, max_evals=400)
    assert result.feasible and result.fun == pytest.approx(7049.24802, rel=1e-8)


def test_it_needs_no_constraints():
    assert sqp(rosen, BOX[:2], max_evals=600).fun < 1e-12


def test_a_band_that_is_written_as_one_inequality_is_followed():
    band = {"type": "ineq", "fun": lambda x: 1e-4 - abs(x @ x - 1)}
    assert sqp(bowl, constraints=band, max_evals=300).fun == pytest.approx((2 - 1.0001**0.5) ** 2)


def test_a_start_where_the_linearised_constraints_contradict_the_bounds():
    result = sqp(bowl, constraints=SPHERE, x0=np.tile([1e-3, 0, 0, 0], (5, 1)), max_evals=150)
    assert result.feasible and result.x == pytest.approx(0.5, abs=1e-4)


def test_a_transport_problem_with_a_redundant_equality_is_scipys():
    costs, totals = np.random.default_rng(1).random(30), [6] * 5 + [5] * 6
    sums = np.vstack([np.kron(np.eye(5), np.ones(6)), np.kron(np.ones(5), np.eye(6))])
    result = sqp(costs.dot, [(0, 10)] * 30, constraints=LinearConstraint(sums, totals, totals), max_evals=1000)
    assert result.feasible and result.fun == pytest.approx(linprog(costs, A_eq=sums, b_eq=totals).fun)


def test_a_region_of_failure_is_a_wall():
    assert sqp(lambda x: np.nan if x[0] > -3 else x @ x, BOX[:2], max_evals=200).fun == pytest.approx(9, abs=1e-3)


@pytest.mark.parametrize("lower", [-np.inf, 0.01])
def test_it_starts_where_the_objective_may_not_be_called(lower):
    small = NonlinearConstraint(lambda x: x @ x, lower, 0.01, keep_feasible=True)
    assert sqp(bowl, constraints=small, max_evals=1000).fun == pytest.approx(1.9**2, rel=1e-5)


def test_values_in_single_precision():
    ball = NonlinearConstraint(lambda x: np.float32(x @ x), -np.inf, 1)
    assert sqp(lambda x: np.float32(bowl(x)), constraints=ball, max_evals=1000).fun == pytest.approx(1, abs=1e-5)


def test_restarts_change_the_integers():
    ring = NonlinearConstraint(lambda x: x @ x, 3.5, 3.5)
    result = sqp(bowl, constraints=ring, integrality=[1, 1, 0, 0], max_evals=3000)
    assert result.x == pytest.approx([1, 1, 0.75**0.5, 0.75**0.5], abs=1e-3)


def test_the_lagrangian_reaches_a_corner_of_kinks_sooner_than_ranking():
    centre = np.linspace(1, 3, 8)

    def evaluations(algo):
        def cost(x):
            return np.abs(x - centre).sum(), [np.abs(x[:4]).max() - 0.5, x[4:] @ x[4:] - 4]

        target = centre.sum() - 2 - 4 + 1e-3
        runs = (metaopt.minimize(cost, BOX * 2, algo, n_constraints=2, target=target, seed=s) for s in range(3))
        return np.median([run.nfev for run in runs])

    assert evaluations("al-cmaes") < min(0.8 * evaluations("cmaes:mirrored=false"), 5000)


def test_the_multiplier_converges_to_that_of_the_kkt_conditions():
    """At (0.5, ..., 0.5) the bowl's gradient is -1 in each coordinate, and that of the ball +1."""
    optimizer = metaopt.Optimizer(BOX, "al-cmaes", constraints=NonlinearConstraint(SPHERE.fun, -np.inf, 1), seed=1)
    while optimizer.nfev < 600:
        optimizer.tell([bowl(x) for x in optimizer.ask()])
    assert optimizer.run.workspace.schedule.stage.state.gamma == pytest.approx([1], rel=0.02)


@pytest.mark.parametrize(
    ("fun", "limit", "rough"),
    [
        pytest.param(bowl, SPHERE.fun, False, id="smooth"),
        pytest.param(lambda x: np.floor(4 * np.abs(x - 1)).sum(), SPHERE.fun, True, id="plateaus"),
        pytest.param(bowl, lambda x: 4 * np.abs(x).max(), True, id="kinks"),
    ],
)
def test_auto_turns_to_cmaes_early_only_where_its_first_descent_struggles(fun, limit, rough):
    constraint, used = NonlinearConstraint(limit, -np.inf, 2), set()
    optimizer = metaopt.Optimizer(BOX * 2, constraints=constraint, max_evals=1500, seed=1)
    while not optimizer.done:
        optimizer.tell([fun(x) for x in optimizer.ask()])
        if stage := optimizer.run.workspace.schedule.stage:
            used.add(stage.algorithm.spec)
    assert used == ({"sqp", "al-cmaes"} if rough else {"sqp"}) and optimizer.result.feasible
