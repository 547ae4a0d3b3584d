"""Problems: a box, an objective over it, and what else is known."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metaopt.core import entry_points
from metaopt.core.arrays import Floats
from metaopt.core.box import Box
from metaopt.core.findings import Findings
from metaopt.core.objective import batch_objective
from metaopt.core.parameters import Plugin
from metaopt.core.result import Result
from metaopt.errors import InputError

# Solves a related problem with the run's algorithm and budget. The number tells the refits' seeds apart.
Refit = Callable[["Problem", int], Result]


@dataclass(eq=False)
class Problem:
    """What to optimise.

    `fun` is a function of one point, of an `(n, d)` batch if `vectorized`, or a `CompiledObjective`.
    `bounds`, `integrality` and `constraints` are as in `minimize`.
    """

    fun: Callable[..., Any]
    bounds: Any
    _: KW_ONLY
    names: Sequence[str] | None = None  # of the coordinates
    vectorized: bool = False
    maximize: bool = False
    integrality: ArrayLike | None = None
    constraints: Any = ()
    x0: ArrayLike | None = None  # where runs start, unless they are given another start
    optimum: float | None = None  # the best value, if it is known
    max_evals: int | None = None  # the budget of a run that is given none
    report: Callable[[Result, Refit], Findings] | None = None
    refits: int = 0  # how many the report makes, for a progress bar
    spec: str = ""
    box: Box = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.fun):
            raise InputError(f"the objective must be a function, not {self.fun!r}")
        self.box = Box.of(self.bounds, self.integrality, self.names)
        self.bounds = np.column_stack([self.lower, self.upper])  # they may have come from an iterator

    @property
    def dim(self) -> int:
        return self.box.dim

    @property
    def lower(self) -> Floats:
        return self.box.lower

    @property
    def upper(self) -> Floats:
        return self.box.upper

    def __call__(self, x: ArrayLike) -> Any:
        """The value of one point, or the values of an `(n, d)` batch."""
        points = np.array(x, dtype=float, order="C", ndmin=2)
        if points.ndim != 2 or points.shape[1] != self.dim:
            raise InputError(f"a point has {self.dim} coordinates, but the array given has shape {np.shape(x)}")
        values = batch_objective(self.fun, self.vectorized)(points)
        return values if np.ndim(x) == 2 else float(values[0])


class Recipe(Plugin):
    """A registered problem: its parameters, and how to build it from them."""

    def build(self) -> Problem:
        raise NotImplementedError

    def files(self) -> Iterable[str]:
        """The parameters that now name a local file. Experiments hash those files and carry them to workers."""
        return ()

    def for_workers(self) -> Recipe:
        """The same problem, with what another machine could not fetch for itself named as one of its `files`."""
        return self

    @property
    def spec(self) -> str:
        return entry_points.spec_of(entry_points.PROBLEMS, self)
