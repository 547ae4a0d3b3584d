"""The outcome of a run."""

from dataclasses import dataclass, field
from typing import Any, Literal

from metaopt.core.arrays import Floats

Status = Literal["budget", "target", "time", "callback", "patience", "exhausted", "running"]


@dataclass(frozen=True, eq=False)
class Result:
    """The best point that was evaluated, in the user's form, units and sign."""

    x: Any  # NaN in each variable if no point had a finite value
    fun: float
    nfev: int
    success: bool  # x is feasible and its value finite
    status: Status  # why the run stopped; "running" also after an interruption or an error
    message: str  # the same in words, followed by the `failure`
    seed: int
    algo: str
    feasible: bool
    violation: float  # how far x lies outside the constraints, summed
    history: Floats = field(repr=False)  # rows of (evaluations, best feasible value so far)
    row: Floats = field(repr=False)  # x as a row of numbers, with a choice's index
    failure: str = field(default="", repr=False)  # why it is no success
    fun_stderr: float | None = None  # with noise, `fun` is a mean of fresh evaluations, and this its standard error
    # Of a least-squares fit, if the run could spare two evaluations for each parameter at its end:
    stderr: Any = None  # shaped like x; inf where the data leave a parameter free, and NaN on a bound
    correlation: Floats | None = field(default=None, repr=False)  # a row and a column for each coordinate
    on_bound: tuple[str, ...] = field(default=(), repr=False)  # parameters by name, which the message also gives
    undetermined: tuple[str, ...] = field(default=(), repr=False)
