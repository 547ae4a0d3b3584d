"""Calling a Python objective and checking what it gives. No numba here, so that worker processes start quickly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError

Batch = Callable[[Floats], Floats]


def call_each(fun: Callable[..., Any], points: Floats) -> Floats:
    """Each value is read at once, since the next call may reuse the array that held it."""
    return np.array([value if isinstance(value := fun(point), float) else _as_number(value) for point in points])


def call_once(fun: Callable[..., Any], points: Floats) -> Floats:
    return as_values(fun(points), len(points))


def as_values(returned: Any, count: int) -> Floats:
    """What an objective returned for `count` points, refused unless it is one real number for each."""
    if type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype.kind == "f":
        return returned
    try:
        values = _as_array(returned)
    except ValueError:  # of unlike shapes
        values = np.fromiter(returned, object)
    if values.size != count or (values.ndim > 1 and count not in values.shape):
        raise InputError(
            f"the objective must give one number for each point, a row of the array, "
            f"but for {count} points the shape was {values.shape}"
        )
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False).reshape(count)
    return np.array([_as_number(value) for value in values.ravel().tolist()])


def _as_array(returned: Any) -> np.ndarray:
    is_masked = hasattr(returned, "mask") and hasattr(returned, "filled")
    return returned.astype(float).filled(np.nan) if is_masked else np.asarray(returned)


def _as_number(value: Any) -> float:
    if not isinstance(value, str | bytes):
        try:
            return float(_as_array(value).item())
        except OverflowError:
            return np.inf
        except (TypeError, ValueError):
            pass
    raise InputError(f"the objective must give one real number for each point, or NaN, not {value!r:.200}")
