"""The outcome of a run."""

from dataclasses import dataclass, field

from metaopt.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Result:
    """The best point that was evaluated, in the user's units and sign."""

    x: Floats  # all NaN if no point had a finite value
    fun: float
    nfev: int
    success: bool  # x is feasible and its value finite
    message: str  # why the run stopped
    seed: int
    algo: str
    feasible: bool
    violation: float  # how far x lies outside the constraints, summed
    history: Floats = field(repr=False)  # rows of (evaluations, best feasible value so far)
