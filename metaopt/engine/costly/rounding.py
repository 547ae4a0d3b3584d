"""A laboratory sets a point only as exactly as it can, and tells the point that it has set."""

from collections.abc import Sequence

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.variables import REAL
from metaopt.engine.run import Run

_MOST_GAP = 0.01  # of a variable's range


def stand_in(run: Run, told: Floats, ids: Sequence[int]) -> int | None:
    """Put `told` in the place of the nearest of these waiting points, and return its id. None if none is near."""
    if not len(ids):
        return None
    space, asked = run.problem.space, run.points(ids)
    gaps = np.where(space.kind == REAL, np.abs(space.to_unit(asked) - space.to_unit(told)), asked != told).max(axis=1)
    if gaps.min() > _MOST_GAP:
        return None
    run.driver.generation.points[ids[gaps.argmin()]] = told
    return ids[gaps.argmin()]
