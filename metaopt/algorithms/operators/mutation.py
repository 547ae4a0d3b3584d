"""Mutation: small random changes to points of the unit cube, in place."""

import math

import numpy as np

from metaopt.compiler.intrinsics import flat
from metaopt.core.arrays import Floats
from metaopt.core.elementary import log2_positive, power_bounded
from metaopt.core.jit import kernel
from metaopt.core.random import Rng, uniforms

_MUTATIONS_AT_ONCE = 32


@kernel
def polynomial_step(u: float, index: float) -> float:
    """Polynomial mutation's delta for a uniform draw (Deb and Goyal 1996)."""
    return math.copysign(1.0 - power_bounded(max(2.0 * min(u, 1.0 - u), 1e-300), 1.0 / (index + 1.0)), u - 0.5)


@kernel
def mutate(rng: Rng, points: Floats, rate: float, index: float) -> None:
    """Polynomial mutation of each coordinate with probability `rate`."""
    # The gaps between mutated genes are geometric, which spares a draw for every gene.
    gap_scale = math.log(2.0) / math.log1p(-max(rate, 1e-100)) if rate < 1.0 else 0.0
    genes, at = flat(points), -1.0
    while rate > 0.0 and at < len(genes):
        u = uniforms(rng, 2 * _MUTATIONS_AT_ONCE)
        gaps, steps = u[:_MUTATIONS_AT_ONCE], u[_MUTATIONS_AT_ONCE:]
        for k in range(len(gaps)):
            gaps[k] = 1.0 + np.floor(gap_scale * log2_positive(1.0 - gaps[k]))
            steps[k] = polynomial_step(steps[k], index)
        for k in range(len(gaps)):
            at += gaps[k]
            if at < len(genes):
                genes[int(at)] += steps[k]
