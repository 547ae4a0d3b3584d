"""Standard errors and correlations of a least-squares fit, from central differences at its best point.

The covariance is s^2 (J'J)^-1, where s^2 is the sum of squares over its degrees of freedom. A parameter on a bound is
held there, and an active constraint removes the direction across it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.outputs import Outputs
from metaopt.core.spaces.encoding import from_unit
from metaopt.core.spaces.space import LOG, Space

MOST_PARAMETERS = 1000
_STEP = 3e-5  # of a parameter's value, and at most of its range
_LEAST_STEP = 1e-9  # of the range; a parameter this near to a bound is on it
_RANK = 1e-7  # differences cannot tell a smaller singular value, relative to the largest, from 0
_INVOLVED = 1e-4  # a parameter's part in a direction that the data leave free


@dataclass(frozen=True)
class Uncertainty:
    """By coordinate of the space. NaN stands where a coordinate is not real, or is on a bound."""

    stderr: Floats
    correlation: Floats
    on_bound: Ints
    undetermined: Ints  # those whose standard error is wider than their bounds, or on a log scale than a decade

    def fields(self, space: Space) -> dict[str, Any]:
        """As a `Result` holds them."""
        on_bound, undetermined = (tuple(space.names[j] for j in each) for each in (self.on_bound, self.undetermined))
        stderr = space.form.numbers(self.stderr.copy())
        return {"stderr": stderr, "correlation": self.correlation, "on_bound": on_bound, "undetermined": undetermined}

    def remarks(self, space: Space) -> list[str]:
        """What the user must know before trusting the fit."""
        found = {"on a bound": self.on_bound, "not determined by the data": self.undetermined}
        return [f"{what}: {', '.join(space.names[j] for j in some)}" for what, some in found.items() if len(some)]


def parameters(space: Space) -> Ints:
    """The coordinates that have a standard error."""
    return np.flatnonzero(space.continuous)


def reserve(space: Space, max_evals: int) -> int:
    """How many evaluations the differences take; 0 if that would be over half of the budget."""
    count = len(parameters(space))
    return 2 * count if 4 * count <= max_evals and count <= MOST_PARAMETERS else 0


def probes(space: Space, trial: Floats, point: Floats) -> Floats:
    """Rows of the unit cube on both sides of the best point, along each parameter."""
    columns = parameters(space)
    along = np.eye(space.dim)[columns][:, space.free]
    moved = from_unit(space, trial[None] + np.where(trial < 0.5, _STEP, -_STEP))[0]
    with np.errstate(all="ignore"):
        steps = _STEP * np.fmin(_STEP * np.abs(point / (moved - point))[columns], 1.0)
    along *= np.maximum(steps, _LEAST_STEP)[:, None]
    return np.ascontiguousarray(np.concatenate([trial + along, trial - along]).clip(0.0, 1.0))


def estimate(space: Space, layout: Outputs, points: Floats, outputs: Floats) -> Uncertainty:
    """From the best point, followed by its `probes`, and their outputs."""
    columns = parameters(space)
    slopes = _slopes(points[:, columns], outputs)
    jacobian, residuals = slopes[: layout.residuals], outputs[0, : layout.residuals]
    active = layout.equality | (outputs[:, layout.constraints] >= 0).any(axis=0)  # nearer than the probes
    normals, shares = slopes[layout.constraints][active], space.to_unit(points[0])[columns]
    is_free = _inverse_factor(jacobian, normals)[1]  # also if it has drifted to a bound
    on_bound = np.minimum(shares, 1 - shares) < _LEAST_STEP
    held = on_bound & ~is_free
    factor, _, rank = _inverse_factor(jacobian, np.vstack([normals, np.eye(len(columns))[held]]))
    lengths, spare = np.linalg.norm(factor, axis=1), layout.residuals - rank
    stderr, correlation = np.where(space.lower < space.upper, np.nan, 0.0), np.full((space.dim, space.dim), np.nan)
    with np.errstate(all="ignore"):
        deviation = math.sqrt(residuals @ residuals / spare) if spare > 0 else math.nan
        stderr[columns] = np.select([is_free, held], [np.inf, np.nan], deviation * lengths)
        directions, known = factor / lengths[:, None], ~(is_free | held)
        correlation[np.ix_(columns[known], columns[known])] = (directions[known] @ directions[known].T).clip(-1, 1)
        widest = np.where(space.scale == LOG, math.log(10) * points[0], space.upper - space.lower)
        undetermined = np.flatnonzero((stderr > 0) & (stderr >= widest))
    return Uncertainty(stderr, correlation, columns[on_bound], undetermined)


def _slopes(points: Floats, outputs: Floats) -> Floats:
    """Of each output along each parameter: one-sided where a probe failed, and 0 where both did."""
    count = points.shape[1]
    rows = np.where(np.isfinite(outputs).all(axis=1), np.arange(len(outputs)), 0)[1:].reshape(2, count)
    widths = np.subtract(*points[rows, np.arange(count)])
    return np.subtract(*outputs[rows]).T / np.where(widths == 0, np.inf, widths)


def _inverse_factor(jacobian: Floats, normals: Floats) -> tuple[Floats, Bools, int]:
    """F, where F F' is the inverse of J'J along the constraints; the parameters that it leaves free; and its rank."""
    from scipy.linalg import null_space

    scales = np.linalg.norm(jacobian, axis=0)
    scales[scales == 0] = 1.0
    normals = (normals / scales)[normals.any(axis=1)]
    along = null_space(normals / np.linalg.norm(normals, axis=1, keepdims=True), _RANK)
    _, values, directions = np.linalg.svd(np.linalg.qr(jacobian / scales @ along, mode="r"))
    rank, directions = int(np.sum(values > _RANK)), along @ directions.T
    is_free = np.linalg.norm(directions[:, rank:], axis=1) > _INVOLVED
    return directions[:, :rank] / values[:rank] / scales[:, None], is_free, rank
