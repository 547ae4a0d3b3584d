"""Runs that are judged by what the objective saw, not by what the result says of itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from metaopt.api.solve import solve
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats
from metaopt.core.parameters import Plugin, parameters
from metaopt.core.result import Result
from metaopt.errors import InputError
from metaopt.plugins import registry

Algo = str | Algorithm
BOX = [(-5.0, 5.0)] * 4
BUDGET = 600


def require(holds: object, fault: str) -> None:
    """Raise AssertionError unless it `holds`. Unlike `assert`, this is not removed by `python -O`."""
    if not holds:
        raise AssertionError(fault)


def only_if(applies: Callable[[Algo], bool]) -> Callable[[Callable[[Algo], None]], Callable[[Algo], None]]:
    """Limit a check to the algorithms to which it `applies`. Others pass it, and `metaopt check` does not list it."""

    def decorate(check: Callable[[Algo], None]) -> Callable[[Algo], None]:
        @wraps(check)
        def guarded(algo: Algo) -> None:
            if applies(algo):
                check(algo)

        vars(guarded)["applies"] = applies
        return guarded

    return decorate


def bowl(points: Floats) -> Floats:
    """The sphere function of each row, with its optimum where all coordinates are 1."""
    return np.sum((points - 1.0) ** 2, axis=-1)


def posed(algo: Algo) -> dict[str, Any]:
    """The keywords that pose a function of one value as a problem of the kind that the algorithm solves.

    The value may become a residual, or two equal objectives.
    """
    kind = registry.algorithm(algo).solves[0]
    if kind == "objectives":
        return {"objectives": 2}
    if kind == "residuals":
        return {"residuals": True}
    return {}


def as_posed(algo: Algo, values: Floats) -> Floats:
    """The values in the form that `posed` declares."""
    return np.column_stack([values] * posed(algo).get("objectives", 1))


@dataclass(frozen=True)
class RecordedRun:
    """A result, beside the points that the objective got and the values that it gave."""

    result: Result
    points: Floats
    values: Floats
    batches: list[int]  # how many points each call brought


def record(
    algo: Algo,
    fun: Callable[[Floats], Floats] = bowl,
    bounds: Sequence[tuple[float, float]] = BOX,
    sign: float = 1.0,
    **options: Any,
) -> RecordedRun:
    """Run on a batch objective, record its calls, and check what must hold of every run: bounds, budget and best."""
    seen: list[Floats] = []
    given: list[Floats] = []

    def recorded(points: Floats) -> Floats:
        seen.append(points.copy())
        given.append(fun(points))
        return as_posed(algo, given[-1])

    options = {"max_evals": BUDGET, "seed": 7} | options
    result = solve(recorded, bounds, algo, maximize=sign < 0, vectorized=True, **options, **posed(algo))
    if result.objectives:  # the front is one point, or none
        require(len(result.fun) <= 1, f"the front of two equal objectives has {len(result.fun)} points")
        best = result.fun[0, 0] if len(result.fun) else np.nan
        result = replace(result, x=result.row[:1], fun=best, history=np.array([[result.nfev, best]]))
    values = np.concatenate(given)
    if "residuals" in posed(algo):
        with np.errstate(over="ignore"):
            values = values**2
    run = RecordedRun(result, np.concatenate(seen), values, [len(points) for points in seen])
    low, high = np.transpose(bounds)
    where = f"with {options} in {bounds}"
    require(np.all((low <= run.points) & (run.points <= high)), f"a point lay outside the bounds, {where}")
    require(result.nfev == len(run.points), f"{len(run.points)} calls were counted as {result.nfev}, {where}")
    require(result.status != "budget" or result.nfev == options["max_evals"], f"{result.nfev} calls were made, {where}")
    if "constraints" not in options and result.fun_stderr is None:
        _require_best(run, sign, where)
    return run


def _require_best(run: RecordedRun, sign: float, where: str) -> None:
    result = run.result
    finite = np.isfinite(run.values)
    require(result.success == finite.any(), f"success was {result.success} with {finite.sum()} finite values, {where}")
    if finite.any():
        best = sign * np.min(sign * run.values[finite])
        require(result.fun == best, f"the best value was {best}, but the result has {result.fun}, {where}")
        require((run.points[run.values == best] == result.x).all(axis=1).any(), f"x is not the best point, {where}")
        curve = sign * result.history[:, 1]
        require((curve[1:] <= curve[:-1]).all() and curve[-1] == sign * best, f"the history is not the best, {where}")


def refusal(attempt: Callable[..., object], *args: object, **options: object) -> str:
    """The message with which the call is refused; empty if it is not."""
    try:
        attempt(*args, **options)
    except InputError as error:
        return str(error)
    return ""


def in_another_process(function: Callable[..., Floats], *args: object) -> Floats:
    """Call it in a fresh interpreter, not a fork. The checks share that process, so that each need not wait for one."""
    import loky

    return loky.get_reusable_executor(max_workers=1, timeout=60).submit(function, *args).result()


def require_described(plugin: Plugin) -> None:
    """Fail unless a plugin has a docstring, and its parameters have help and legal defaults and tuning ranges."""
    require(not (type(plugin).__doc__ or "").startswith(f"{type(plugin).__name__}("), "the class has no docstring")
    for each in parameters(type(plugin)).values():
        require(each.help, f"{each.name} has no help: declare it with metaopt.param")
        for value in (each.default, *(each.tune or ())):
            fault = refusal(each.convert, value)
            require(not fault, f"a default or a tuning range is not legal: {fault}")
