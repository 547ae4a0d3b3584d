import numpy as np
import pytest

import metaopt
from metaopt.core.spaces.encoding import from_unit

pymoo = pytest.importorskip("pymoo.problems")


def agree(ours, theirs):
    points = from_unit(ours.space, np.random.default_rng(0).random((30, ours.dim)))
    assert (ours.lower.tolist(), ours.upper.tolist()) == (theirs.xl.tolist(), theirs.xu.tolist())
    assert ours.outputs(points) == pytest.approx(theirs.evaluate(points), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("function", range(1, 7))
def test_zdt_is_pymoos(function):
    theirs = pymoo.get_problem(f"zdt{function}", **({"normalize": False} if function == 5 else {}))
    agree(metaopt.problem("zdt", function=function), theirs)


@pytest.mark.parametrize("objectives", [2, 3, 6])
@pytest.mark.parametrize("function", range(1, 8))
def test_dtlz_is_pymoos(function, objectives):
    ours = metaopt.problem("dtlz", function=function, objectives=objectives)
    agree(ours, pymoo.get_problem(f"dtlz{function}", n_var=ours.dim, n_obj=objectives))
