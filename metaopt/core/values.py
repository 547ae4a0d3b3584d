"""Checking what a Python function returns. No numba here, so that worker processes start quickly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError


@dataclass(frozen=True)
class Returns:
    """What an objective is declared to return: `values` numbers, and with `n_constraints` a pair of those and g."""

    values: int = 1  # 0 for residuals, of which there may be any number
    n_constraints: int = 0

    def row(self, returned: Any) -> Floats:
        """From a call on one point."""
        return self.rows(returned, None)[0]

    def rows(self, returned: Any, count: int | None) -> Floats:
        """From a call on `count` points, or for None on one: a row for each."""
        if not self.n_constraints:
            return self._values(returned, count)
        if count is None and isinstance(returned, float) and np.isnan(returned):  # a failed point
            return np.array([[returned]])
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise InputError(f"with n_constraints the objective must return a pair (value, g), not {returned!r:.200}")
        limits = as_table(returned[1], count, self.n_constraints, "constraint values")
        values = self._values(returned[0], count)
        is_failure = not self.values and values.shape[1] == 1 and np.isnan(values).all()  # of any number of residuals
        return values if is_failure else np.hstack([values, limits])

    def _values(self, returned: Any, count: int | None) -> Floats:
        if self.values != 1:
            return as_table(returned, count, self.values, "objectives" if self.values else "residuals")
        return np.array([[as_number(returned)]]) if count is None else as_values(returned, count)[:, None]


def as_values(returned: Any, count: int) -> Floats:
    """What an objective returned for `count` points, refused unless it is one real number for each."""
    if type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype.kind == "f":
        return returned
    values = _as_array(returned)
    if values.size != count or (values.ndim > 1 and count not in values.shape):
        raise InputError(
            f"the objective must give one number for each point, a row of the array, "
            f"but for {count} points the shape was {values.shape}{_several(values.ndim == 2 and len(values) == count)}"
        )
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False).reshape(count)
    return np.array([as_number(value) for value in values.ravel().tolist()])


def as_table(returned: Any, count: int | None, width: int, what: str) -> Floats:
    """A new array of `width` numbers, or for 0 of any number, for each of `count` points; for None, of one point."""
    table = _as_array(returned)
    if table.dtype.kind not in "fiu" or not table.size:
        raise InputError(f"the {what} must be real numbers, not {returned!r:.200}")
    if count is not None and (table.shape[:1] != (count,) or (width and table.size != count * width)):
        raise InputError(
            f"the {what} must have a row of {width or 'numbers'} for each of {count} points, not shape {table.shape}"
        )
    if count is None and width and table.size != width:
        if table.size == 1 and np.isnan(table).all():  # the usual way to mark a failed point
            return np.full((1, width), np.nan)
        raise InputError(f"there must be {width} {what}, not {table.size}")
    return table.astype(float).reshape(count or 1, -1)


def as_number(value: Any) -> float:
    """What an objective returned for one point, refused unless it is one real number."""
    if not isinstance(value, str | bytes):
        try:
            return float(_as_array(value).item())
        except OverflowError:
            return np.inf
        except (TypeError, ValueError):
            pass
    several = isinstance(value, tuple | list | np.ndarray)
    raise InputError(
        f"the objective must give one real number for each point, or NaN, not {value!r:.200}{_several(several)}"
    )


def _several(given: bool) -> str:
    return "; for several values use objectives=, n_constraints= or least_squares" if given else ""


def _as_array(returned: Any) -> np.ndarray:
    if hasattr(returned, "mask") and hasattr(returned, "filled"):
        return returned.astype(float).filled(np.nan)
    try:
        return np.asarray(returned)
    except ValueError:  # of unlike shapes
        return np.fromiter(returned, object)
