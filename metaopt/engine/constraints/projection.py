"""Moving points inside linear constraints before they are evaluated. Their slopes are known, so it costs little.

Optima often lie where many such limits meet, and there ranking alone wastes nearly all points.
"""

from typing import NamedTuple, Self

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.box import Box
from metaopt.core.jit import kernel
from metaopt.core.population import clip, dot
from metaopt.engine.constraints.limits import Constraint

_MOST_WORK = 1_000_000  # for a point: sweeps x the cells of the matrix
_MOST_SWEEPS, _PLAIN_SWEEPS = 100, 3
_OVERSHOOT = 1.5  # of later sweeps, which makes them converge much sooner
_MARGIN = 2e-15  # of a value's range over the box, so that rounding leaves a point inside


class LinearLimits(NamedTuple):
    """`lower <= matrix @ x <= upper`, with a row for each limit."""

    matrix: Floats
    slopes: Floats  # the same in the unit cube; 0 along integers, which are not moved
    lower: Floats
    upper: Floats
    slack: Floats  # a gap this small is rounding

    @classmethod
    def of(cls, constraints: list[Constraint], box: Box) -> Self | None:
        linear = [each for each in constraints if each.matrix is not None]
        if not 0 < sum(each.matrix.shape[0] for each in linear) * box.dim <= _MOST_WORK:
            return None
        dense = [each.matrix.toarray() if hasattr(each.matrix, "toarray") else each.matrix for each in linear]
        matrix = np.array(np.vstack(dense), float)
        lower, upper = np.hstack([np.array([each.lower, each.upper]) for each in linear])
        with np.errstate(all="ignore"):
            slopes = np.ascontiguousarray((matrix * (box.upper - box.lower) * ~box.integer)[:, box.free])
            if not np.isfinite(np.sum(slopes**2)):
                return None
        slack = _MARGIN * np.abs(slopes).sum(axis=1)
        margin = np.minimum(2 * slack, (upper - lower) / 2)
        return cls(matrix, slopes, lower + margin, upper - margin, slack)

    def project(self, trial: Floats, points: Floats) -> None:
        """Move `trial`, which is `points` in the unit cube, in place."""
        _relax(self, trial, points, np.empty(len(self.matrix)))


@kernel
def _relax(limits: LinearLimits, trial: Floats, points: Floats, offsets: Floats) -> None:
    """Motzkin's relaxation: step onto each broken limit in turn, until none is left."""
    for i in range(len(trial)):
        for k in range(len(offsets)):
            offsets[k] = dot(limits.matrix[k], points[i]) - dot(limits.slopes[k], trial[i])
        for sweep in range(min(_PLAIN_SWEEPS + _MOST_WORK // limits.slopes.size, _MOST_SWEEPS)):
            moved = False
            for k in range(len(offsets)):
                value, lower, upper = offsets[k] + dot(limits.slopes[k], trial[i]), limits.lower[k], limits.upper[k]
                gap = min(max(value, lower), upper) - value
                if abs(gap) > limits.slack[k]:
                    overshoots = sweep >= _PLAIN_SWEEPS and upper - lower > abs(gap)
                    moved |= _step(trial[i], limits.slopes[k], gap * _OVERSHOOT if overshoots else gap)
            if not moved:
                break


@kernel
def _step(point: Floats, slope: Floats, gap: float) -> bool:
    """Change a value by `gap`, along the coordinates that no bound stops. False if there are none."""
    squares = 0.0
    for j in range(len(point)):
        free = point[j] < 1.0 if gap * slope[j] > 0.0 else point[j] > 0.0
        squares += slope[j] * slope[j] * free
    for j in range(len(point) if squares else 0):
        point[j] = clip(point[j] + gap / squares * slope[j])
    return squares > 0.0
