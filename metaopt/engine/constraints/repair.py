"""Moving points onto equalities, and between narrow limits, before they are evaluated.

Ranking alone cannot serve an equality: almost no point meets one, so a search ends at whichever first does.
"""

from collections.abc import Callable

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.engine.constraints.limits import NEAR

_MOST_STEPS = 15
_NUDGE = 1e-7
_NUDGES_AT_ONCE = 32


def repair(trial: Floats, measure: Callable[[Floats], Floats], movable: Bools) -> None:
    """Move points of the unit cube, in place, until their values meet their first aims. `measure` gives both.

    Broyden's method with least-norm steps, from one Jacobian that all the points share.
    """
    with np.errstate(all="ignore"):
        found, aims = measure(trial)
        off = found - aims
        rows = np.flatnonzero(_unsettled(off))
        if not len(rows):
            return
        points, off = trial[rows], off[rows]
        least = np.abs(off).sum(axis=1)
        nearest = rows[least.argmin()]
        slopes = np.tile(_jacobian(trial[nearest], found[nearest], measure, movable), (len(rows), 1, 1))
        free = np.tile(movable, (len(rows), 1))
        for _ in range(_MOST_STEPS):
            inverse = np.linalg.pinv(np.nan_to_num(slopes * free[:, None, :], posinf=0.0, neginf=0.0), 1e-8)
            wanted = points - np.nan_to_num(np.einsum("ndm,nm->nd", inverse, off)) * free
            moved = wanted.clip(0.0, 1.0)
            free &= moved == wanted
            step, now_off = moved - points, measure(moved)[0] - aims[rows]
            length = np.einsum("nd,nd->n", step, step)
            surprise = now_off - off - np.einsum("nmd,nd->nm", slopes, step)
            slopes += surprise[:, :, None] * (step / np.maximum(length, 1e-300)[:, None])[:, None, :]
            distance = np.abs(now_off).sum(axis=1)
            nearer = distance < least
            trial[rows[nearer]], least[nearer] = moved[nearer], distance[nearer]
            going = _unsettled(now_off) & free.any(axis=1)
            if not going.any():
                return
            rows, points, off = rows[going], moved[going], now_off[going]
            least, slopes, free = least[going], slopes[going], free[going]


def _unsettled(off: Floats) -> Bools:
    farthest = np.abs(off).max(axis=1, initial=0.0)
    return (farthest > NEAR) & np.isfinite(farthest)


def _jacobian(point: Floats, found: Floats, measure: Callable[[Floats], Floats], movable: Bools) -> Floats:
    slopes, ends = np.zeros((len(found), len(point))), point + np.where(point < 0.5, _NUDGE, -_NUDGE)
    coordinates = np.flatnonzero(movable)
    for start in range(0, len(coordinates), _NUDGES_AT_ONCE):
        some = coordinates[start : start + _NUDGES_AT_ONCE]
        nudged = np.tile(point, (len(some), 1))
        nudged[np.arange(len(some)), some] = ends[some]
        slopes[:, some] = (measure(nudged)[0] - found).T / (ends - point)[some]
    return slopes
