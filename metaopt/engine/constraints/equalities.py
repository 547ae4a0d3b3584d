"""Equalities, for an algorithm that only ranks its points.

Almost no point meets an equality, so such a search ends wherever it first comes near one. The run therefore gives the
second half of its budget, or of its time, to `sqp`, which begins at the best point.
"""

from metaopt.core.algorithm import Algorithm
from metaopt.engine.driver import Driver

FINISHER = "sqp"
FIRST_SHARE = 0.5


def needs_finisher(algorithm: Algorithm, driver: Driver) -> bool:
    """Whether there is an equality, or a band as thin as one, that neither the algorithm nor the projection meets."""
    if algorithm.meets_equalities or driver.space.discrete or driver.kept.layout.outputs.kind == "objectives":
        return False
    return any(each.thin and not (each.fun is None and driver.meets_linear) for each in driver.kept.layout.constraints)
