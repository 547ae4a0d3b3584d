"""Conformal prediction intervals, from a model's errors on projects that it had not seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt_problems.effort.metrics import score

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_RESIDUALS = 5000
_LEAST_SIZE = 0.01  # as a share of the likeliest, since a size of zero has no estimate
_Z_95 = 1.645
_WIDEST = 50.0  # as a natural logarithm, so that both ends stay positive and finite


def midpoints(count: int) -> Floats:
    """The middles of `count` equal parts of the range from 0 to 1."""
    return (np.arange(count) + 0.5) / count


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.8 for an 80% interval, not {level!r}")


@dataclass(frozen=True, eq=False)
class Residuals:
    """The log(actual / estimate) of held-out projects, sorted."""

    values: Floats
    projects: int  # how many they come from: repeats of a validation give more residuals, but no more evidence

    @classmethod
    def of(cls, actual: Floats, estimates: Floats) -> Residuals:
        """From held-out `estimates`, which have a row for each repeat, and NaN where a project was not held out."""
        ratios = np.atleast_2d(np.log(actual) - np.log(estimates))
        tested = ~np.isnan(ratios)
        residuals = np.sort(ratios[tested])
        if len(residuals) > _MOST_RESIDUALS:
            residuals = residuals[np.linspace(0, len(residuals) - 1, _MOST_RESIDUALS).round().astype(int)]
        return cls(residuals, int(tested.any(axis=0).sum()))

    @property
    def accuracy(self) -> dict[str, float]:
        """The metrics that need only the ratios of estimate to actual effort."""
        scores = score(np.ones(len(self.values)), np.exp(-self.values))
        return {name: scores[name] for name in ("mmre", "mdmre", "mbre", "pred25", "bias")}

    def interval(self, estimate: Floats, level: float = 0.8, spread: Floats | None = None) -> tuple[Floats, Floats]:
        """The range that holds the actual effort for a share `level` of projects. It always holds the estimate.

        `spread` is a further error of each project: its standard deviation in logs below and above the estimate.
        """
        check_level(level)
        below, above = self._reach(np.array([(1.0 - level) / 2.0]), spread)
        return estimate * np.exp(-below), estimate * np.exp(above)

    def quantiles(self, estimate: float, count: int, spread: Floats | None = None) -> Floats:
        """One project's effort at `count` evenly spaced probabilities: the ends of its intervals, around itself."""
        below, above = self._reach(midpoints(count)[: count // 2], spread)
        below[-1] = 0.0  # the two in the middle are the estimate itself
        above[-1] = 0.0
        return estimate * np.exp(np.r_[-below, above[::-1]])

    def _reach(self, tail: Floats, spread: Floats | None) -> tuple[Floats, Floats]:
        """How far below and above the estimate, in logs, the effort lies with the chance `tail`."""
        low, high = self._tails(tail)
        below = np.maximum(-low, 0.0)
        above = np.maximum(high, 0.0)
        if spread is not None:
            from scipy.special import ndtri

            below = np.hypot(below, ndtri(tail) * spread[:, 0])
            above = np.hypot(above, ndtri(tail) * spread[:, 1])
        return np.minimum(below, _WIDEST), np.minimum(above, _WIDEST)

    def _tails(self, tail: Floats) -> tuple[Floats, Floats]:
        """The residuals that a new one falls below, and above, with the chance `tail`."""
        count = self.projects
        if count < 2:
            raise InputError("an interval needs two held-out projects or more")
        # A new residual falls below the k-th smallest of n with probability k / (n + 1).
        rank = tail * (count + 1)
        share = np.maximum(rank - 0.5, 0.0) / count
        places = midpoints(len(self.values))
        low = np.interp(share, places, self.values)
        high = np.interp(1.0 - share, places, self.values)
        far = rank < 1.0
        if far.any():
            from scipy.special import stdtrit  # too few projects to reach that far: go on by Student's t

            reach = -stdtrit(count - 1, tail[far]) * self.values.std() * np.sqrt((count + 1) / (count - 1))
            low[far] = np.minimum(low[far], self.values.mean() - reach)
            high[far] = np.maximum(high[far], self.values.mean() + reach)
        return low, high


def size_spread(predict: Callable[[DataFrame], Floats], X: DataFrame, ends: Floats | None) -> Floats | None:
    """The `spread` of an interval, from each project's least and most size as ratios to the size in `X`.

    People's ranges are too narrow, so the two are taken as the 5th and 95th percentile.
    """
    if ends is None:
        return None
    size = X.columns[0]

    def log_effort(ratios: Floats) -> Floats:
        return np.log(predict(X.assign(**{size: X[size] * ratios.clip(_LEAST_SIZE)})))

    least = log_effort(ends[:, 0])
    most = log_effort(ends[:, 1])
    likeliest = np.log(predict(X))
    return np.column_stack([likeliest - least, most - likeliest]).clip(0) / _Z_95
