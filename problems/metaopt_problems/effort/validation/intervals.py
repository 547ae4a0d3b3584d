"""Prediction intervals, from how far a model missed projects that it had not seen."""

from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt_problems.effort.metrics import score

MOST_RESIDUALS = 5000
_WIDEST = 50.0  # as a natural logarithm, so that both ends stay positive and finite


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.8 for an 80% interval, not {level!r}")


@dataclass(frozen=True, eq=False)
class Residuals:
    """The log(actual / estimate) of held-out projects, sorted."""

    values: Floats
    projects: int  # how many they come from: repeats of a validation give more residuals, but no more evidence

    @classmethod
    def of(cls, actual: Floats, estimates: Floats) -> "Residuals":
        """`estimates` has a row for each repeat, and NaN where a project was not held out."""
        ratios = np.atleast_2d(np.log(actual) - np.log(estimates))
        tested = ~np.isnan(ratios)
        residuals = np.sort(ratios[tested])
        if len(residuals) > MOST_RESIDUALS:
            residuals = residuals[np.linspace(0, len(residuals) - 1, MOST_RESIDUALS).round().astype(int)]
        return cls(residuals, int(tested.any(axis=0).sum()))

    @property
    def accuracy(self) -> dict[str, float]:
        """The metrics that ratios alone can tell."""
        scores = score(np.ones(len(self.values)), np.exp(-self.values))
        return {name: scores[name] for name in ("mmre", "mdmre", "mbre", "pred25", "bias")}

    def interval(self, estimate: Floats, level: float = 0.8) -> tuple[Floats, Floats]:
        """The range that holds the actual effort for a share `level` of projects. It always holds the estimate."""
        check_level(level)
        low, high = self._tails((1.0 - level) / 2.0)
        return estimate * np.exp(np.clip(low, -_WIDEST, 0.0)), estimate * np.exp(np.clip(high, 0.0, _WIDEST))

    def _tails(self, tail: float) -> tuple[float, float]:
        count = self.projects
        if count < 2:
            raise InputError("an interval needs two held-out projects or more")
        # A new residual falls below the k-th smallest of n with probability k / (n + 1).
        rank = tail * (count + 1)
        share = max(rank - 0.5, 0.0) / count
        low, high = np.quantile(self.values, [share, 1.0 - share], method="hazen")
        if rank >= 1.0:
            return low, high
        from scipy.special import stdtrit  # too few projects to reach that far: go on by Student's t

        reach = -stdtrit(count - 1, tail) * self.values.std() * np.sqrt((count + 1) / (count - 1))
        return min(low, self.values.mean() - reach), max(high, self.values.mean() + reach)
