import numpy as np
import pytest
from scipy.optimize import rosen

import metaopt
from metaopt.plugins import registry

TEXTBOOK = {
    "sphere": lambda x: x @ x,
    "rastrigin": lambda x: 10 * len(x) + (x**2 - 10 * np.cos(2 * np.pi * x)).sum(),
    "rosenbrock": rosen,
    "ackley": lambda x: 20 + np.e - 20 * np.exp(-0.2 * np.mean(x**2) ** 0.5) - np.exp(np.cos(2 * np.pi * x).mean()),
    "griewank": lambda x: 1 + x @ x / 4000 - np.cos(x / np.arange(1, len(x) + 1) ** 0.5).prod(),
}


@pytest.mark.parametrize("dim", [2, 37])
@pytest.mark.parametrize("name", TEXTBOOK)
def test_unshifted_it_is_the_textbooks_function(name, dim):
    problem = metaopt.problem(name, dim=dim, shift=False)
    points = np.random.default_rng(0).uniform(problem.lower, problem.upper, (20, dim))
    assert problem(points) == pytest.approx([TEXTBOOK[name](x) for x in points], rel=1e-12)


@pytest.mark.parametrize("name", TEXTBOOK)
def test_by_default_the_optimum_is_inside_the_box_and_off_the_origin(name):
    problem, solution = metaopt.problem(name), registry.recipe(name).solution()
    assert problem(solution) == problem.optimum == 0
    assert problem(np.zeros(problem.dim)) > 1
    assert (abs(solution) < problem.upper).all()
