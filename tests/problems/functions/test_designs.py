import numpy as np
import pytest

import metaopt

# The best designs in the literature, rounded, with their values and the constraints that are active there.
PUBLISHED = {
    "pressure-vessel": ([13, 7, 42.0984456, 176.6365958], 6059.714335, [0, 2]),
    "spring": ([0.051689061, 0.356717736, 11.288966], 0.012665233, [0, 1]),
    "welded-beam": ([0.20572964, 3.47048867, 9.03662391, 0.20572964], 1.7248523, [0, 1, 2, 3]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_design_has_its_value_and_active_constraints(name):
    point, value, active = PUBLISHED[name]
    found, *limits = metaopt.problem(name).outputs(np.array([point], float))[0]
    assert found == pytest.approx(value, rel=1e-6)
    assert max(limits) < 1e-6 and np.flatnonzero(np.abs(limits) < 1e-6).tolist() == active


@pytest.mark.parametrize("name", PUBLISHED)
def test_sqp_finds_the_published_design_and_none_better(name):
    result = metaopt.minimize(name, algo="sqp", max_evals=20_000, seed=1)
    assert result.feasible and result.fun == pytest.approx(metaopt.problem(name).optimum, rel=1e-6)


def test_the_beam_with_two_objectives_is_pymoos():
    theirs = pytest.importorskip("pymoo.problems").get_problem("welded_beam")
    ours = metaopt.problem("welded-beam:objectives=2")
    points = np.random.default_rng(0).uniform(theirs.xl, theirs.xu, (200, 4))
    values, limits = theirs.evaluate(points)
    found = ours.outputs(points)
    assert (ours.lower == theirs.xl).all() and (ours.upper == theirs.xu).all()
    assert found[:, :2] == pytest.approx(values) and np.array_equal(found[:, 2:] > 0, limits > 0)
    assert found[:, [2, 3, 5]] == pytest.approx(limits[:, [0, 1, 3]], rel=1e-4)
