"""What an evaluation gives an algorithm: one cost, or on request a whole row of outputs."""

from dataclasses import dataclass, field

import numpy as np

from metaopt.core.arrays import Bools, Floats

# Costs are finite and their squares are too. Feasible ones stay under INFEASIBLE, and a failed point costs INVALID.
INFEASIBLE = 1e105
INVALID = 1e153


@dataclass(frozen=True, eq=False)
class Outputs:
    """The layout of a row of outputs: objectives or residuals, and then constraint values.

    Objectives are signed so that lower is better. An inequality holds where its value is at most 0, and an equality
    where its value is within its tolerance of 0. Whatever failed or was not evaluated is NaN.

    Only a call of the user's code shows how many residuals and constraint values it gives. So these counts can be
    relied on from `start` on, and before that only whether there are any.
    """

    objectives: int = 1  # 0 where there are residuals
    residuals: int = 0
    equality: Bools = field(default_factory=lambda: np.zeros(0, bool))  # of each constraint value
    tolerance: Floats = field(default_factory=lambda: np.zeros(0))
    linear: Bools = field(default_factory=lambda: np.zeros(0, bool))

    @property
    def width(self) -> int:
        return self.objectives + self.residuals + len(self.equality)

    @property
    def constraints(self) -> slice:
        return slice(self.objectives + self.residuals, self.width)

    @property
    def has_nonlinear_equality(self) -> bool:
        return bool((self.equality & ~self.linear).any())

    @property
    def kind(self) -> str:
        """What `Algorithm.solves` lists: "value", "residuals" or "objectives"."""
        return "residuals" if self.residuals else "objectives" if self.objectives > 1 else "value"
