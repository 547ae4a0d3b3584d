"""Fitting a space to a run's `x0`, which gives the search a scale where the bounds give none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.space import ASINH, LOG, NORMALISED, Space
from metaopt.core.spaces.variables import Real
from metaopt.errors import InputError

_LINEAR_SIZES = 4.0  # of x0: the hyperbolic scale is nearly linear this far from it
_FARTHEST = 1e15  # times the size of x0, which stands for no bound
_LARGEST = 1e300


def open_bounds(x0: Any) -> Any:
    """Bounds that limit nothing, for points of the same form as `x0`."""
    if x0 is None:
        raise InputError("give bounds, such as a list of (low, high) pairs, or a start x0 to search without any")
    first = x0[0] if isinstance(x0, list | tuple) and x0 and isinstance(x0[0], Mapping) else x0
    try:
        if isinstance(first, Mapping):
            return {name: _open_variable(np.asarray(value, float)) for name, value in first.items()}
        start = np.asarray(x0, float)
    except (TypeError, ValueError):
        raise InputError(f"without bounds, x0 must be numbers or a dict of numbers, not {x0!r:.80}") from None
    if not start.size:
        raise InputError("x0 is empty")
    return [(None, None)] * start.shape[-1] if start.ndim else _open_variable(start)


def _open_variable(start: Floats) -> Real:
    return Real(None, None, size=start.size if start.ndim else None)


def anchored(space: Space, x0: Floats) -> Space:
    """The space as a run from these rows searches it. A coordinate's size is its largest among them, or 1 at zero.

    A side without a bound gets a distant one, and the hyperbolic scale of that coordinate is centred on the first row.
    """
    is_open = np.isinf(space.lower) | np.isinf(space.upper)
    if not len(x0):
        for j in is_open.nonzero()[0][:1]:
            raise InputError(f"{space.label(j)} has no finite bounds: give it both, or give a start x0")
        return space
    start = x0[0]
    sizes = np.abs(x0).max(axis=0)
    sizes[sizes == 0] = 1.0
    sizes = sizes.clip(1 / _LARGEST, _LARGEST)
    if is_open.any():
        far = np.minimum(sizes, _LARGEST / _FARTHEST) * _FARTHEST
        is_centred = is_open & (space.scale == ASINH)
        space = replace(
            space,
            lower=np.where(np.isinf(space.lower), start - far, space.lower),
            upper=np.where(np.isinf(space.upper), start + far, space.upper),
            origin=np.where(is_centred, start, 0.0),
            unit=np.where(is_centred, _LINEAR_SIZES * sizes, 1.0),
        )
    spans = _spans(space, start, sizes)
    if not is_open.any():
        return replace(space, start_spans=spans)
    return replace(space, start=space.to_trial(start), start_spans=spans, open_spans=np.where(is_open, spans, 1.0))


def _spans(space: Space, start: Floats, sizes: Floats) -> Floats:
    """The share of the unit interval that lies within one size of the start; 1 for all but plain reals."""
    is_plain = space.continuous & (space.scale != NORMALISED)
    sizes = np.where(is_plain, sizes, 0.0)
    lowest = start - np.where(space.scale == LOG, 0.9 * sizes, sizes)
    low, high = space.to_unit(np.array([lowest, start + sizes]).clip(space.lower, space.upper))
    return np.where(is_plain & (high > low), high - low, 1.0)
