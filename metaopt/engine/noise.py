"""Noise: what repeated evaluations of the same points have shown.

A difference between two evaluations has one of three sizes. *Rounding* leaves the answer true, and only sets the steps
of finite differences. Anything larger is *found*: no single value is trusted again, and the answer is judged on fresh
evaluations. It *matters* to the search once the search is resolving differences that are not much larger.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.outputs import Outputs

_ROUNDING = 2e-8  # of an output, as when threads add in another order or a log is saved to ten digits
_CANCELLING = 1e-14  # of an objective's typical values: the rounding that is left where it is near 0
_SLIGHT = 1e-5  # of an output; noise that is smaller never changes the search, even where that has stalled
_RESOLVED = 1e-3  # of the gain since the last check; noise that is larger misleads the search


class Confirmed(NamedTuple):
    """The incumbent at the latest check, and the mean of its fresh records."""

    at: int  # the evaluation that brought it, or that last changed the front
    point: Floats
    record: Floats
    value: float


@dataclass(eq=False)
class Noise:
    """What the run knows of its noise."""

    is_checked: bool = False  # whether the run evaluates its best points again
    found: bool = False
    matters: bool = False
    sizes: Floats | None = None  # the standard deviation of each output, at the latest check
    gap: float = math.nan  # by how much the latest value that did not repeat was off
    confirmed: Confirmed | None = None
    first_records: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # a few, which show what is typical

    @property
    def is_possible(self) -> bool:
        """Whether the run has noise, or may find some."""
        return self.is_checked or self.found


class Scales(NamedTuple):
    """How large each output usually is, and how widely it varies over the space."""

    typical: Floats
    spread: Floats  # inf if too few points show it


def scales_of(outputs: Floats, layout: Outputs) -> Scales:
    """From the outputs of a few points anywhere in the space. All residuals share one scale."""
    known = np.ma.masked_invalid(outputs)
    typical = 2 * np.ma.median(np.abs(known) * 0.5, axis=0).filled(0.0)  # the sum of two whole ones may overflow
    if layout.residuals:
        typical[: layout.residuals] = typical[: layout.residuals].max()
    with np.errstate(over="ignore"):
        spread = np.ma.ptp(known, axis=0).filled(0.0)
    return Scales(typical, np.where(spread > 0, spread, np.inf))


def rounding(outputs: Floats, scales: Scales, layout: Outputs) -> Floats:
    """The largest difference from these outputs that is only rounding.

    An objective goes by its own size, unless a large constant hides how little it varies. Residuals and constraint
    values are near 0 at the answer, so they go by their typical sizes.
    """
    limits = _ROUNDING * np.fmax(np.abs(outputs), scales.typical)
    own = slice(layout.objectives)
    by_size = np.fmin(_ROUNDING * np.abs(outputs[..., own]), _SLIGHT * scales.spread[own])
    limits[..., own] = by_size + _CANCELLING * scales.typical[own]
    return limits


def matters(sizes: Floats, outputs: Floats, scales: Scales, layout: Outputs, size_to_gain: float) -> bool:
    """Whether noise of these sizes, at a point with these outputs, misleads the search.

    `size_to_gain` is the noise of the value, as a share of what the search has gained of late.
    """
    own = slice(layout.objectives)
    scale = scales.typical.copy()
    scale[own] = np.fmin(np.abs(outputs[own]), scales.spread[own])
    is_large = sizes > _SLIGHT * scale
    in_value = is_large[: layout.constraints.start].any() and size_to_gain > _RESOLVED
    return bool(in_value or is_large[layout.constraints].any())
