"""`minimize`, `maximize` and `least_squares`, and the steps of theirs that commands use."""

import warnings
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import fields, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metaopt.core import entry_points
from metaopt.core.algorithm import Algorithm
from metaopt.core.constraints import as_list
from metaopt.core.findings import Findings
from metaopt.core.objective import CompiledObjective
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.engine.costly.progress import showing_progress
from metaopt.engine.costly.replay import resumed
from metaopt.engine.evaluator import Watch, finish
from metaopt.engine.run import Run
from metaopt.engine.settings import read_settings
from metaopt.errors import InputError, InputWarning
from metaopt.evaluation.log import Log
from metaopt.evaluation.pools.choice import places
from metaopt.plugins import registry

_KINDS = {"value": "a single value", "residuals": "residuals", "objectives": "several objectives"}
_PROBLEM_KEYWORDS = {each.name for each in fields(Problem)} - {"x0", "max_evals"}


def minimize(
    fun: Callable[..., Any] | Problem | str,
    bounds: Any = None,
    algo: str | Algorithm = "auto",
    *,
    max_evals: int | None = None,
    seed: Any = None,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    compile: bool = False,
    x0: Any = None,
    integrality: ArrayLike | None = None,
    constraints: Any = (),
    n_constraints: int = 0,
    objectives: Any = 1,
    noisy: bool | None = None,
    target: float | None = None,
    max_time: float | None = None,
    patience: int | None = None,
    callback: Callable[[Result], Any] | None = None,
    workers: Any = None,
    batch: int | None = None,
    timeout: float | None = None,
    on_error: str = "raise",
    log: str | PathLike[str] | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Result:
    """Find the lowest value of a function within bounds.

    Args:
        fun: A function of one point, a `Problem`, or a problem's spec. A `numba.njit` function is called from the
            compiled loop. NaN and infinite values rank last.
        bounds: A `(low, high)` pair for each coordinate, a `scipy.optimize.Bounds`, or variables (`Real`, `Integer`,
            `Choice`, `Binary`, `Permutation`): one, a list, or a dict by name. A problem has its own.
        algo: An algorithm's spec, such as `"pso:pop=30"`.
        max_evals: The budget, spent exactly unless a stopping rule ends the run or the space has fewer points. By
            default 2,000 for each coordinate, from 10,000 to 1,000,000.
        seed: The same seed gives the same run. Without one, the result says which was drawn.
        args: Further arguments of `fun`.
        vectorized: `fun` takes a batch of points, such as an `(n, d)` array, and returns `n` values.
        compile: Compile a plain `fun`, with its helpers and the constraints. It runs many times faster, and its
            rounding changes.
        x0: A point, or several, evaluated first and exactly as given.
        integrality: True for each coordinate that takes whole numbers only.
        constraints: SciPy's constraint objects, whose functions take one point. Feasible beats infeasible.
            They add to those of a problem.
        n_constraints: `fun` returns `(value, g)`, where `g` is this many numbers, feasible if all are at most 0.
        objectives: `fun` returns this many values, from 2 to 10, and the result is the Pareto front. A dict such as
            `{"cost": "min", "strength": "max"}` gives each a name and a direction.
        noisy: Whether a point's value varies from call to call. By default `auto`, and any algorithm on a discrete
            space, finds out by evaluating one point twice. With noise, the result is a mean of fresh evaluations.
        target: Stop with the generation in which a feasible point is this good.
        max_time: Stop after this many seconds, compilation aside.
        patience: Stop with the generation in which this many evaluations have passed without a gain.
        callback: Gets the result so far after each generation. Returning true or raising StopIteration stops the run.
        workers: Evaluate on this many cores, or all of them for -1; or on a `concurrent.futures` executor, or a Dask
            client or scheduler's address.
        batch: How many points can be evaluated at a time; by default `workers`. The result depends on it, and never
            on `workers`.
        timeout: Seconds after which an evaluation is ended, with the programs that it started, and is a failed point.
        on_error: With `"skip"`, an exception or a crash is a failed point. The default, `"raise"`, names the point.
            Under `"skip"` or a `timeout`, `fun` runs in another process, so what it changes in memory stays there.
        log: A CSV file that gets a row for each evaluation as it ends. One that exists is refused without `resume`.
        resume: Go on from the log, if there is one. Its points count, and none is evaluated again.
        progress: Show the progress, the time left and the best value on standard error.

    Ctrl-C and the errors of `fun` are raised as usual, with the best so far as the exception's `result`.
    """
    return solve(**locals())


def maximize(fun: Callable[..., Any] | Problem | str, bounds: Any = None, algo: Any = "auto", **options: Any) -> Result:
    """Find the highest value. The keywords are those of `minimize`; `target` and the result keep the sign of `fun`."""
    return solve(fun, bounds, algo, maximize=True, **options)


def least_squares(
    residuals: Callable[..., Any] | Problem | str, bounds: Any = None, algo: Any = "auto", **options: Any
) -> Result:
    """Fit a model to data: find the lowest sum of squared residuals within bounds, with no need of a starting guess.

    Args:
        residuals: A function of the parameters that returns an array, such as `model(t, p) - y`. Divide each residual
            by its measurement's standard deviation if those differ.
        bounds: As in `minimize`. Give a parameter whose magnitude is unknown as `Real(low, high, log=True)`.
        algo: An algorithm's spec. `auto` and `lm` use the residuals, and most others only the sum of their squares.
        options: The other keywords of `minimize`.

    Returns:
        A result whose `fun` is the sum of squares. It has the parameters' standard errors in `stderr`, shaped like `x`,
        and their `correlation` matrix. Its `on_bound`, `undetermined` and `message` name the parameters that are on a
        bound, or that the data do not determine. The two evaluations a parameter that these take count as well.
    """
    return solve(residuals, bounds, algo, residuals=True, **options)


def solve(
    fun: Any, bounds: Any, algo: str | Algorithm, workers: Any = None, progress: bool = False, **options: Any
) -> Result:
    """Sort the keywords into a problem and a run's settings, and run to the end."""
    problem = _as_problem(
        fun, bounds=bounds, **{name: options.pop(name) for name in options.keys() & _PROBLEM_KEYWORDS}
    )
    if options.get("batch") is None and workers is not None:
        options["batch"] = places(workers)
    run, log = begin_logged(problem, algo, **options)
    with closing(log) if log else nullcontext(), showing_progress() if progress else nullcontext() as watch:
        return finish(run, workers, watch, log)


def begin_logged(
    problem: Problem, algo: str | Algorithm, log: Any = None, resume: bool = False, **options: Any
) -> tuple[Run, Log | None]:
    """As `begin`, with the log to which the run writes, and from which it goes on if it should `resume`."""
    run = begin(problem, algo, **options)
    if log is None:
        if resume:
            raise InputError("resume needs the log to go on from: add log='evals.csv'")
        return run, None
    opened = Log(log, problem, run.layout.counts, resume)
    if options.get("seed") is None and opened.past.seed is not None:
        run.settings = replace(run.settings, seed=choose_seed(opened.past.seed))
    return resumed(run, opened), opened


def begin(problem: Problem, algo: str | Algorithm, **options: Any) -> Run:
    """A run of a problem, in the problem's own direction, ready for `evaluator.finish`."""
    run = Run(problem, registry.algorithm(algo), read_settings(problem, **options))
    check_fit(run.algorithm, run.layout.outputs.kind)
    for hint in problem.space.hints:
        warnings.warn(hint, InputWarning, stacklevel=4)
    return run


def check_fit(algorithm: Algorithm, kind: str) -> None:
    """Refuse an algorithm that cannot minimise this `Outputs.kind`, and name those that can."""
    if kind not in algorithm.solves:
        names = entry_points.registered(entry_points.ALGORITHMS)
        fitting = ", ".join(name for name in names if kind in registry.load(entry_points.ALGORITHMS, name).solves)
        raise InputError(f"{algorithm.spec} cannot minimise {_KINDS[kind]}: use one of {fitting}")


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
        return finish(begin(other, algo or result.algo, max_evals=result.nfev, seed=seed), workers, watch)

    return problem.report(result, refit)


def _as_problem(fun: Any, **given: Any) -> Problem:
    """A `Problem` keeps all that the keywords leave at its default."""
    if isinstance(fun, str):
        fun = registry.problem(fun)
    if not isinstance(fun, Problem):
        return Problem(fun, **given)
    if given.pop("residuals", False) and not fun.residuals:
        raise InputError("this problem gives a value, not residuals: pass it to minimize, or set its residuals=True")
    if fun.maximize and not given.get("maximize"):
        raise InputError("this problem is one to maximise: pass it to maximize")
    defaults = {each.name: each.default for each in fields(Problem)} | {"bounds": None, "maximize": fun.maximize}
    changes = {name: value for name, value in given.items() if not _same(value, defaults[name])}
    if "constraints" in changes:
        changes["constraints"] = as_list(fun.constraints) + as_list(changes["constraints"])
    changed = replace(fun, **changes, optimum=None) if changes else fun
    if changed.dim != fun.dim:
        raise InputError(f"the problem has {fun.dim} coordinates, but the bounds given have {changed.dim}")
    if "bounds" in changes and isinstance(fun.fun, CompiledObjective):  # its kernel may rely on its own bounds
        fun.space.checked(np.array([changed.lower, changed.upper]), "a corner of the new bounds")
    return changed


def _same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default
