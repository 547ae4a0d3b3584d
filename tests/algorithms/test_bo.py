"""Bayesian optimisation, against scikit-learn's process, against integrals, and on problems with known answers."""

import numpy as np
import pytest
from moocore import hypervolume
from scipy.integrate import quad
from scipy.optimize import LinearConstraint
from scipy.spatial.distance import pdist
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import metaopt
from metaopt import Choice
from metaopt.algorithms import bo
from metaopt.algorithms.numerics import acquisition, gaussian_process


def fitted(space, fun):
    """The process after 25 evaluations, its posterior and its targets."""
    optimizer = metaopt.Optimizer(space, "bo", max_evals=35, seed=1, noisy=False)
    while optimizer.nfev < 25:
        optimizer.tell([fun(x) for x in optimizer.ask()])
    observed = optimizer.run.workspace.observations()
    gp = observed.model.objectives[0]
    values = observed.costs / np.abs(observed.costs).max()
    posterior, warp = bo.fit_objective(gp, observed.points, values)
    return gp, posterior, warp.of(values)


def test_the_gaussian_process_predicts_and_climbs_as_scikit_learns_does():
    gp, posterior, targets = fitted([(0, 1)] * 3, lambda x: np.sin(5 * x) @ [1, 2, 0.1])
    scale = np.sqrt(posterior.variances[0])
    kernel = Matern(np.exp(-0.5 * gp.theta[:3]), nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=np.exp(gp.theta[3]) + 1e-9, optimizer=None)
    theirs.fit(posterior.data.points, targets / scale)
    point = np.array([[0.3, 0.6, 0.9]])
    expected = np.ravel(theirs.predict(point, return_std=True)) * scale
    assert np.ravel(gaussian_process.predict(gp, posterior, point)[:2]) == pytest.approx(expected, rel=1e-5)
    slopes = theirs.log_marginal_likelihood(theirs.kernel_.theta, eval_gradient=True)[1]  # in ln(length) = -ln(w) / 2
    prior = (gp.theta - gaussian_process.prior_means(gp)) / gp.prior[1] ** 2
    assert (gp.adam[0] - prior)[:3] == pytest.approx(slopes / 2, rel=1e-4, abs=1e-6)


def test_the_gradient_of_the_gaussian_process_is_right_for_choices_and_bits():
    space = [Choice([0, 1, 2, 3]), (0, 1), Choice([0, 1]), Choice(list(range(40)))]
    gp, posterior, targets = fitted(space, lambda x: x[0] * x[1] + x[2] + x[3] / 40)

    def loss(theta):
        data = gaussian_process.factorise(gp._replace(theta=theta), posterior.data.points)
        prior = 0.5 * (((theta - gaussian_process.prior_means(gp)) / gp.prior[1]) ** 2).sum()
        return gaussian_process.misfits(data, targets[None])[0] - np.log(data.whitening.diagonal()).sum() + prior

    slopes = [(loss(gp.theta + step) - loss(gp.theta - step)) / 2e-3 for step in 1e-3 * np.eye(len(gp.theta))]
    assert gp.adam[0] == pytest.approx(slopes, abs=1e-4)


def test_a_belief_is_a_fit_with_the_believed_values():
    gp, posterior, targets = fitted([(0, 1)] * 3, lambda x: np.sin(5 * x) @ [1, 2, 0.1])
    pending, elsewhere = np.random.default_rng(0).random((2, 4, 3))
    means = gaussian_process.predict(gp, posterior, pending)[0][0]
    least = np.median(means)
    data = gaussian_process.factorise(gp, np.vstack([posterior.data.points, pending]))
    refitted = gaussian_process.condition(data, np.append(targets, np.maximum(means, least))[None])
    expected = gaussian_process.predict(gp, refitted._replace(variances=posterior.variances), elsewhere)
    found = gaussian_process.predict(gp, gaussian_process.believe(gp, posterior, pending, least), elsewhere)
    assert np.vstack(found) == pytest.approx(np.vstack(expected), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("mean", [-30.0, -2.0, 0.3, 4.0, 13.0])
def test_the_expected_improvement_and_the_chance_are_those_of_the_normal_distribution(mean):
    improvement = quad(lambda value: (1 - value) * norm.pdf(value, mean, 2), -60, 1, epsabs=0, points=[-30])[0]
    means = np.array([mean])
    assert acquisition.log_expected_improvement(1.0, means, np.array([2.0])) == pytest.approx(
        np.log(improvement), abs=1e-3
    )
    chance = acquisition.log_chance_below(np.ones(1), means[None], np.array([[2.0]]))
    assert chance == pytest.approx(norm.logcdf(1, mean, 2), abs=1e-3)


def test_the_expected_volumes_of_sure_points_are_in_the_ratio_of_what_they_add():
    front = np.array([[0.0, 1.0], [0.3, 0.6], [1.0, 0.0]])
    points = np.array([[0.1, 0.4], [0.6, 0.3], [-0.1, 1.2]])
    reference = np.full(2, 2.0)
    added = [hypervolume([*front, point], ref=reference) - hypervolume(front, ref=reference) for point in points]
    generator = np.random.default_rng(0)
    regions = (acquisition.sample_undominated(front, reference, generator) for _ in range(400))
    found = sum(np.exp(acquisition.log_expected_volume(each, points.T, np.full((2, 3), 1e-6))) for each in regions)
    assert found / found.sum() == pytest.approx(np.array(added) / sum(added), rel=0.1)


def branin(x):
    return (x[1] - 5.1 * (x[0] / (2 * np.pi)) ** 2 + 5 * x[0] / np.pi - 6) ** 2 + 9.602113 * np.cos(x[0]) + 10


def test_it_finds_branins_published_minimum_in_forty_evaluations():
    assert metaopt.minimize(branin, [(-5, 10), (0, 15)], "bo", max_evals=40, seed=1).fun == pytest.approx(
        0.397887, 1e-3
    )


def test_it_finds_an_optimum_on_the_edge_of_a_constraint():
    disc = {"type": "ineq", "fun": lambda x: 2 - (x - 2) @ (x - 2)}
    result = metaopt.minimize(np.sum, [(-5, 5)] * 2, "bo", constraints=disc, max_evals=30, seed=1)
    assert result.feasible and result.fun < 2.02


def test_it_is_not_stuck_behind_a_linear_constraint():
    plane = LinearConstraint(np.ones(3), 1, 1)
    result = metaopt.minimize(lambda x: x @ x, [(-3, 7)] * 3, "bo", constraints=plane, max_evals=40, seed=1)
    assert result.fun < 1 / 3 + 0.02


def test_a_short_run_of_auto_finds_most_of_a_front():
    def bowls(x):
        return np.mean((x - 0.2) ** 2) / 0.16, np.mean((x - 0.6) ** 2) / 0.16

    result = metaopt.minimize(bowls, [(0, 1)] * 4, objectives=2, max_evals=30, seed=1)
    assert hypervolume(result.fun, ref=[1, 1]) > 0.85 * 5 / 6


def off_centre(x):
    return np.abs(x - [0.85, 0.1, 0.7]).sum()


def test_a_short_noisy_run_of_auto_ends_near_the_optimum():
    noise = np.random.default_rng(0)
    result = metaopt.minimize(lambda x: off_centre(x) + 0.02 * noise.normal(), [(0, 1)] * 3, max_evals=60, seed=1)
    assert off_centre(result.x) < 0.06


@pytest.mark.parametrize("algo", ["bo", "auto"])
def test_points_that_are_asked_while_others_wait_build_on_adopted_ones_and_keep_apart(algo):
    adopted = np.random.default_rng(0).random((40, 3))
    optimizer = metaopt.Optimizer([(0, 1)] * 3, algo, max_evals=60, seed=1, noisy=False)
    optimizer.tell([off_centre(x) for x in adopted], adopted)
    asked = np.vstack([optimizer.ask(1) for _ in range(6)])
    assert np.median([off_centre(x) for x in asked]) < 0.4  # a random point has 1.07
    assert pdist(asked).min() > 0.003  # at most 0.001 if the model ignores the pending points


def test_a_long_run_keeps_its_model_small_and_its_fits_few(monkeypatch):
    sizes = []
    fit = bo.fit_objective
    monkeypatch.setattr(bo, "fit_objective", lambda gp, x, values: sizes.append(len(x)) or fit(gp, x, values))
    result = metaopt.minimize(off_centre, [(0, 1)] * 3, "bo:points=30,rounds=40", max_evals=2000, seed=1)
    assert len(sizes) <= 40 and max(sizes) == 30 and result.fun < 0.01


@pytest.mark.parametrize(("max_evals", "most"), [(200, 70), (201, 0)])
def test_a_smooth_function_of_reals_loses_little_time_to_the_model(monkeypatch, max_evals, most):
    fits = []
    fit = bo.fit_objective
    monkeypatch.setattr(bo, "fit_objective", lambda *arguments: fits.append(1) or fit(*arguments))
    result = metaopt.minimize(lambda x: ((x - 1.5) ** 2).sum(), [(-5, 5)] * 10, max_evals=max_evals, seed=1)
    assert len(fits) <= most and result.fun < 1e-12


def test_few_whole_numbers_near_the_best_point_do_not_stall_the_model(monkeypatch):
    fits = []
    propose = bo._propose
    monkeypatch.setattr(bo, "_propose", lambda *args: fits.append(1) or propose(*args))
    space = {"a": metaopt.Integer(0, 20), "b": Choice([1, 2, 3])}
    result = metaopt.minimize(lambda p: (p["a"] - 2) ** 2 + p["b"], space, max_evals=40, seed=1)
    assert result.fun == 1 and len(fits) < 80
