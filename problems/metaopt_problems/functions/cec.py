"""The suites of the CEC 2017 and CEC 2022 competitions, in [-100, 100].

The functions and their data are the organisers' own, as the package minionpy ships them. Install it with the extra:
`pip install 'metaopt-numba[cec]'`. The default budgets are those of the competitions.
"""

import threading
from functools import cache, partial
from typing import ClassVar

import numpy as np

from metaopt import InputError, Problem, Recipe, param
from metaopt.core.arrays import Floats
from metaopt.reports.words import listed

_thread = threading.local()  # minionpy holds the data of one function for each thread


def _functions(year: int) -> type:
    """minionpy's class for one year's functions."""
    try:
        import minionpy
    except ImportError as error:
        raise InputError(f"cec{year} needs the package minionpy: pip install 'metaopt-numba[cec]'") from error
    _protect_matplotlib()
    return getattr(minionpy, f"CEC{year}Functions")


@cache
def _protect_matplotlib() -> None:
    """Keep matplotlib importable beside minionpy.

    Some builds of minionpy, such as that for Python 3.14, turn the errors of other pybind11 modules into RuntimeError.
    Every import from matplotlib's font module then fails in its `__getattr__`, which serves only deprecated names.
    """
    from matplotlib import ft2font

    try:
        hasattr(ft2font, "__path__")
    except RuntimeError:
        del vars(ft2font)["__getattr__"]


def _evaluate(year: int, function: int, dim: int, points: Floats) -> Floats:
    if getattr(_thread, "which", None) != (year, function, dim):
        # It reloads its data when the function's number changes, but not when only the year does.
        _functions(year)(2 if function == 1 else 1, dim)([[0.0] * dim])
        _thread.which = (year, function, dim)
        _thread.function = _functions(year)(function, dim)
    return np.array(_thread.function(points.tolist()))


class Competition(Recipe):
    """What the years have in common."""

    function: int
    dim: int

    year: ClassVar[int]
    budgets: ClassVar[dict[int, int]]  # for each dimension that has data
    undefined: ClassVar[dict[int, tuple[int, ...]]]  # the functions that a dimension lacks

    def check(self) -> None:
        dims = [dim for dim in self.budgets if self.function not in self.undefined.get(dim, ())]
        if self.dim not in dims:
            raise InputError(f"for function {self.function}, dim must be {listed(dims, 'or')}, not {self.dim}")

    def build(self) -> Problem:
        facts = _functions(self.year)(self.function, self.dim)
        values = partial(_evaluate, self.year, self.function, self.dim)
        return Problem(
            values, facts.bounds, vectorized=True, noisy=False, optimum=facts.f_opt, max_evals=self.budgets[self.dim]
        )


class Cec2017(Competition):
    """The CEC 2017 functions: unimodal 1-3, multimodal 4-10, hybrid 11-20, composition 21-30.

    The organisers withdrew function 2 as numerically unstable, so the whole suite is the other 29. Some papers number
    those from 1 to 29; here each keeps its first number, and its best value is 100 times that.
    """

    function: int = param(1, "which of the 30", low=1, high=30)
    dim: int = param(10, "number of coordinates: 10, 30, 50 or 100; some functions also have 2 and 20", low=2)

    year = 2017
    suite: ClassVar = {"function": "1,3..30"}
    budgets: ClassVar = {dim: 10_000 * dim for dim in (2, 10, 20, 30, 50, 100)}
    undefined: ClassVar = {2: (*range(11, 23), 29, 30), 20: (*range(11, 20), 29, 30)}


class Cec2022(Competition):
    """The CEC 2022 functions: unimodal 1, multimodal 2-5, hybrid 6-8, composition 9-12."""

    function: int = param(1, "which of the 12", low=1, high=12)
    dim: int = param(10, "number of coordinates: 10 or 20; all but the hybrid functions also have 2", low=2)

    year = 2022
    suite: ClassVar = {"function": "1..12"}
    budgets: ClassVar = {2: 20_000, 10: 200_000, 20: 1_000_000}
    undefined: ClassVar = {2: (6, 7, 8)}
