"""Acquisition functions: what a trial is expected to gain, given normal predictions of its outputs.

Each returns a logarithm, which still tells points apart where the gain itself would underflow (Ament et al. 2023).
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats

RAYS = 96  # along which the region that a front leaves undominated is sampled
LEAST_DEPTH = 1e-3
MOST_DEPTH = 0.5

_Z = np.linspace(-8.0, 8.0, 257)
_BELOW = np.array([0.5 * math.erfc(-z / math.sqrt(2.0)) for z in _Z])
_LOG_BELOW = np.log(_BELOW)
_LOG_EXCESS = np.log(_Z * _BELOW + np.exp(-0.5 * _Z**2) / math.sqrt(2.0 * math.pi))


class Undominated(NamedTuple):
    """A weighted sample of the places in the space of objectives that no point of a front dominates."""

    places: Floats  # a row for each objective
    volumes: Floats  # that each stands for


def _from_table(table: Floats, z: Floats) -> Floats:
    """Interpolate in a table. Below its range, the value falls as the logarithm of the normal density does."""
    return np.interp(z, _Z, table) - 0.5 * (np.minimum(z, _Z[0]) ** 2 - _Z[0] ** 2)


def log_expected_improvement(lowest: float, means: Floats, deviations: Floats) -> Floats:
    """The logarithm of the expected improvement, which is the mean of max(lowest - value, 0)."""
    z = (lowest - means) / deviations
    return np.log(deviations * np.maximum(z / _Z[-1], 1.0)) + _from_table(_LOG_EXCESS, z)


def log_chance_below(limits: Floats, means: Floats, deviations: Floats) -> Floats:
    """The logarithm of the chance that all outputs are below their limits. Each output has a row."""
    return _from_table(_LOG_BELOW, (limits[:, None] - means) / deviations).sum(axis=0)


def sample_undominated(front: Floats, reference: Floats, generator: np.random.Generator) -> Undominated:
    """Follow random rays from the reference point to where they leave the dominated region, and a little farther.

    Most places lie just past the front, since that is where most gains are. The front has a row for each point.
    """
    objectives = len(reference)
    spans = reference - front.min(axis=0)
    rays = np.abs(generator.standard_normal((RAYS, objectives))) + 1e-12
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    dominated = ((reference - front) / spans / rays[:, None]).min(axis=2).max(axis=1)
    depths = LEAST_DEPTH * (MOST_DEPTH / LEAST_DEPTH) ** np.linspace(0.0, 1.0, RAYS)
    radii = dominated + depths
    places = reference - radii[:, None] * rays * spans
    return Undominated(places.T, depths * (radii / radii.max()) ** (objectives - 1))


def log_expected_volume(region: Undominated, means: Floats, deviations: Floats) -> Floats:
    """The logarithm of the hypervolume that a point is expected to add, up to a constant factor.

    It is the sum over the places of their volumes, each times the point's chance of dominating that place.
    """
    z = np.clip((region.places[:, None] - means[..., None]) / deviations[..., None], -12.0, 12.0)
    odds_against = np.exp(-z * (1.5976 + 0.070566 * z * z))  # Bowling et al. 2009, within 1.4e-4 of the normal
    return np.log((1.0 / (1.0 + odds_against).prod(axis=0)) @ region.volumes + 1e-300)
