"""`minimize` and `maximize`, and the steps of theirs that commands use."""

import warnings
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from metaopt.api.driving import Watch, finish, showing_progress
from metaopt.api.keywords import OF_MINIMIZE, Objective, read_keywords, refuse_unknown, takes
from metaopt.core import entry_points
from metaopt.core.algorithm import Algorithm
from metaopt.core.findings import Findings
from metaopt.core.options import Options
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.seeds import derive_seed
from metaopt.engine.run import Run
from metaopt.engine.window import rounds_out
from metaopt.errors import InputError, InputWarning
from metaopt.evaluation.pools import places
from metaopt.plugins import registry

if TYPE_CHECKING:
    from metaopt.evaluation.log import Log

_KINDS = {"value": "a single value", "residuals": "residuals", "objectives": "several objectives"}


@takes(OF_MINIMIZE)
def minimize(fun: Objective, bounds: Any = None, algo: str | Algorithm = "auto", **keywords: Any) -> Result:
    """Find the lowest value of a function, within bounds or from a start `x0`.

    Args:
        fun: A function of one point, a `Problem`, or a problem's spec. A `numba.njit` function is called from the
            compiled loop. NaN and infinite values rank last.
        bounds: A `(low, high)` pair for each coordinate, a `scipy.optimize.Bounds`, or variables (`Real`, `Integer`,
            `Choice`, `Binary`, `Permutation`, `Subset`, `Weights`): one, a list, or a dict by name. A problem has its
            own. Given an `x0`, any bound may be None or infinite, and `bounds` may be left out.
        algo: An algorithm's spec, such as `"pso:pop=30"`, or several that run in turn, such as `"de+sqp"`.
        {keywords}

    Ctrl-C and the errors of `fun` are raised as usual, with the best so far as the exception's `result`.
    """
    refuse_unknown("minimize", keywords, OF_MINIMIZE)
    return solve(fun, bounds, algo, **keywords)


@takes(OF_MINIMIZE)
def maximize(fun: Objective, bounds: Any = None, algo: str | Algorithm = "auto", **keywords: Any) -> Result:
    """Find the highest value. The keywords are those of `minimize`; `target` and the result keep the sign of `fun`."""
    refuse_unknown("maximize", keywords, OF_MINIMIZE)
    return solve(fun, bounds, algo, maximize=True, **keywords)


def solve(fun: Objective, bounds: object, algo: str | Algorithm, **keywords: object) -> Result:
    """Run to the end. It takes every keyword of a problem and of a run."""
    problem, options = read_keywords(fun, bounds, keywords)
    run, log = begin_logged(problem, algo, options)
    if log is None and not options.progress:
        return finish(run, options.workers)
    with ExitStack() as stack:
        if log is not None:
            stack.enter_context(closing(log))
        watch = stack.enter_context(showing_progress()) if options.progress else None
        return finish(run, options.workers, watch, log)


def begin_logged(problem: Problem, algo: str | Algorithm, options: Options) -> tuple[Run, "Log | None"]:
    """As `begin`, with the log to which the run writes, and from which it goes on if it should resume."""
    has_seed = options.seed is not None
    run = begin(problem, algo, options)
    if options.log is None:
        return run, None
    from metaopt.api.resuming import resumed
    from metaopt.evaluation.log import Log

    log = Log(options.log, problem, run.layout.counts, options.resume)
    if not has_seed and log.past.seed is not None:
        run.options.seed = log.past.seed
    try:
        return resumed(run, log), log
    except BaseException:
        log.close()
        raise


def begin(problem: Problem, algo: str | Algorithm, options: Options) -> Run:
    """A run of a problem, in the problem's own direction, ready for `finish`."""
    algorithm = registry.algorithm(algo)
    if options.batch is None and options.workers is not None:
        options.batch = default_batch(problem, algorithm, options.workers)
    run = Run(problem, algorithm, options)
    check_fit(run.algorithm, run.layout.outputs.kind)
    for hint in problem.space.hints:
        warnings.warn(hint, InputWarning, stacklevel=5)
    return run


def default_batch(problem: Problem, algorithm: Algorithm, workers: object) -> int:
    """A point for each worker in each round that is out."""
    count = places(workers)
    return count * rounds_out(problem, algorithm) if count > 1 else 1


def check_fit(algorithm: Algorithm, kind: str) -> None:
    """Refuse an algorithm that cannot minimise this `Outputs.kind`, and name those that can."""
    if misfits := [turn for turn in algorithm.turns if kind not in turn.solves]:
        names = entry_points.registered(entry_points.ALGORITHMS)
        fitting = ", ".join(name for name in names if kind in registry.load(entry_points.ALGORITHMS, name).solves)
        raise InputError(f"{misfits[0].spec} cannot minimise {_KINDS[kind]}: use one of {fitting}")


def findings(
    problem: Problem, result: Result, workers: object = None, watch: Watch | None = None, algo: Algorithm | None = None
) -> Findings:
    """The problem's own report on a result. Its refits use the run's algorithm, budget and seed.

    `algo` stands in for an algorithm that is not registered, which the result cannot name.
    """
    if problem.report is None or not result.success:
        return Findings()

    def refit(other: Problem, number: int) -> Result:
        options = Options(max_evals=result.nfev, seed=derive_seed(result.seed, "refit", number))
        return finish(begin(other, algo or result.algo, options), workers, watch)

    return problem.report(result, refit)
