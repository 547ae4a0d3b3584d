import numpy as np
import pytest

import metaopt
from metaopt_problems.functions.bbob import Bbob


@pytest.mark.parametrize("function", range(1, 25))
def test_values_and_optimum_are_those_of_ioh(function):
    ioh = pytest.importorskip("ioh")
    rng = np.random.default_rng(function)
    for dim, instance in (2, 1), (3, 15), (10, 2), (21, 113), (70, 4):
        theirs, recipe = ioh.get_problem(function, instance, dim), Bbob(function=function, dim=dim, instance=instance)
        ours = recipe.build()
        near = recipe.solution() + np.logspace(-5, 0, 6)[:, None] * rng.normal(size=(6, dim))
        points = np.vstack([rng.uniform(-5, 5, (20, dim)), rng.uniform(-7, 7, (3, dim)), near])
        assert ours.optimum == theirs.optimum.y
        assert ours(recipe.solution()) == pytest.approx(ours.optimum, abs=1e-10)
        errors = np.array([theirs(point) for point in points]) - ours.optimum
        np.testing.assert_allclose(ours(points) - ours.optimum, errors, rtol=1e-8, atol=1e-10)


def test_only_rotated_functions_are_limited_in_dimension():
    assert metaopt.problem("bbob:function=3,dim=10000").dim == 10_000
    with pytest.raises(metaopt.InputError, match="up to 2,000"):
        metaopt.problem("bbob:function=10,dim=10000")
