"""`minimize` and `maximize`, and the steps of theirs that commands use."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from metaopt.core.algorithm import Algorithm
from metaopt.core.findings import Findings
from metaopt.core.objective import CompiledObjective
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.seeds import derive_seed
from metaopt.engine.constraints.limits import listed
from metaopt.engine.evaluation import Watch, finish
from metaopt.engine.optimizer import Optimizer
from metaopt.errors import InputError
from metaopt.plugins import registry


def minimize(
    fun: Callable[..., Any] | Problem | str,
    bounds: Any = None,
    algo: str | Algorithm = "auto",
    *,
    max_evals: int | None = None,
    seed: Any = None,
    vectorized: bool = False,
    x0: ArrayLike | None = None,
    integrality: ArrayLike | None = None,
    constraints: Any = (),
    target: float | None = None,
    max_time: float | None = None,
    callback: Callable[[Result], Any] | None = None,
    workers: int | None = None,
) -> Result:
    """Find the lowest value of a function within bounds.

    Args:
        fun: A function of one point, a `Problem`, or a problem's spec. A `numba.njit` function is called from the
            compiled loop. NaN and infinite values rank last.
        bounds: A `(low, high)` pair for each coordinate, or a `scipy.optimize.Bounds`. A problem has its own.
        algo: An algorithm's spec, such as `"pso:pop=30"`.
        max_evals: The budget, spent exactly unless `target`, `max_time` or `callback` ends the run. By default
            2,000 for each coordinate, from 10,000 to 1,000,000.
        seed: The same seed gives the same run. Without one, the result says which was drawn.
        vectorized: `fun` takes an `(n, d)` array and returns `n` values.
        x0: A point, or several, evaluated first and exactly as given.
        integrality: True for each coordinate that takes whole numbers only.
        constraints: SciPy's constraint objects, whose functions take one point. Feasible beats infeasible.
            They add to those of a problem.
        target: Stop with the generation in which a feasible point is this good.
        max_time: Stop after this many seconds, compilation aside.
        callback: Gets the result so far after each generation. Returning true or raising StopIteration stops the run.
        workers: Evaluate on this many cores, or all of them for -1. The result is that of one worker.

    Ctrl-C and the errors of `fun` are raised as usual, with the best so far as the exception's `result`.
    """
    problem = _as_problem(fun, bounds, vectorized, integrality, constraints)
    if problem.maximize:
        raise InputError("this problem is one to maximise: pass it to maximize")
    options = {"x0": x0, "target": target, "max_time": max_time, "callback": callback}
    return finish(begin(problem, algo, max_evals=max_evals, seed=seed, **options), problem, workers)


def maximize(
    fun: Callable[..., Any] | Problem | str,
    bounds: Any = None,
    algo: str | Algorithm = "auto",
    *,
    vectorized: bool = False,
    integrality: ArrayLike | None = None,
    constraints: Any = (),
    workers: int | None = None,
    **options: Any,
) -> Result:
    """Find the highest value. The keywords are those of `minimize`; `target` and the result keep the sign of `fun`."""
    problem = _as_problem(fun, bounds, vectorized, integrality, constraints)
    if not problem.maximize:
        problem = replace(problem, maximize=True, optimum=None)
    return finish(begin(problem, algo, **options), problem, workers)


def begin(
    problem: Problem, algo: str | Algorithm, *, max_evals: int | None = None, x0: Any = None, **options: Any
) -> Optimizer:
    """An optimiser for a problem, in the problem's own direction, ready for `evaluation.finish`."""
    return Optimizer(
        problem.box,
        algo,
        max_evals=problem.max_evals if max_evals is None else max_evals,
        x0=problem.x0 if x0 is None else x0,
        constraints=problem.constraints,
        maximize=problem.maximize,
        **options,
    )


def findings(
    problem: Problem,
    result: Result,
    workers: int | None = None,
    watch: Watch | None = None,
    algo: Algorithm | None = None,
) -> Findings:
    """The problem's own report on a result. Its refits use the run's algorithm, budget and seed.

    `algo` stands in for an algorithm that is not registered, which the result cannot name.
    """
    if problem.report is None or not result.success:
        return Findings()

    def refit(other: Problem, number: int) -> Result:
        seed = derive_seed(result.seed, "refit", number)
        return finish(begin(other, algo or result.algo, max_evals=result.nfev, seed=seed), other, workers, watch)

    return problem.report(result, refit)


def _as_problem(fun: Any, bounds: Any, vectorized: bool, integrality: Any, constraints: Any) -> Problem:
    if isinstance(fun, str):
        fun = registry.problem(fun)
    if not isinstance(fun, Problem):
        return Problem(fun, bounds, vectorized=vectorized, integrality=integrality, constraints=constraints)
    both = listed(fun.constraints) + listed(constraints) if constraints else None
    given = {"bounds": bounds, "integrality": integrality, "constraints": both, "vectorized": vectorized or None}
    changes = {name: value for name, value in given.items() if value is not None}
    changed = replace(fun, **changes, optimum=None) if changes else fun
    if changed.dim != fun.dim:
        raise InputError(f"the problem has {fun.dim} coordinates, but the bounds given have {changed.dim}")
    if bounds is not None and isinstance(fun.fun, CompiledObjective):  # its kernel may rely on its own box
        fun.box.check_points([changed.lower, changed.upper], "the new box")
    return changed
