"""How a problem is to be solved: the budget, the start and the stopping rules, checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.limits import MAX_EVALS, MAX_POP
from metaopt.core.parameters import Parameter
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.seeds import choose_seed
from metaopt.errors import InputError

_MAX_EVALS = Parameter("max_evals", int, True, None, low=1, high=MAX_EVALS)
_MAX_TIME = Parameter("max_time", float, True, None, low=0)
_TARGET = Parameter("target", float, True, None)
_PATIENCE = Parameter("patience", int, True, None, low=1, high=MAX_EVALS)
_BATCH = Parameter("batch", int, True, None, low=1, high=MAX_POP)


def default_budget(dim: int) -> int:
    """The evaluations of a run that is given no budget."""
    return min(max(2_000 * dim, 10_000), 1_000_000)


@dataclass(frozen=True, eq=False)
class Settings:
    """With the problem and the algorithm, these decide a run's result."""

    max_evals: int
    seed: int
    x0: Floats  # rows of numbers
    target: float | None
    max_time: float | None
    patience: int | None
    batch: int
    noisy: bool | None
    callback: Callable[[Result], Any] | None


def read_settings(
    problem: Problem,
    *,
    max_evals: Any = None,
    seed: Any = None,
    x0: Any = None,
    target: Any = None,
    max_time: Any = None,
    patience: Any = None,
    batch: Any = None,
    callback: Any = None,
) -> Settings:
    """From the keywords of `minimize`. The problem supplies those that are None."""
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of the result so far, not {callback!r}")
    if target is not None and len(problem.signs) > 1:
        raise InputError("a target is one value, so it does not go with several objectives: use patience or a callback")
    x0 = problem.x0 if x0 is None else x0
    return Settings(
        max_evals=_MAX_EVALS.convert(problem.max_evals if max_evals is None else max_evals)
        or default_budget(problem.dim),
        seed=choose_seed(seed),
        x0=np.zeros((0, problem.dim)) if x0 is None else problem.space.encode(x0, "x0"),
        target=None if target == -math.inf * problem.signs[0] else _TARGET.convert(target),
        max_time=None if max_time == math.inf else _MAX_TIME.convert(max_time),
        patience=_PATIENCE.convert(patience),
        batch=_BATCH.convert(batch) or 1,
        noisy=problem.noisy,
        callback=callback,
    )
