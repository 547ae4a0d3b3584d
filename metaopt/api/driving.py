"""Driving a run to its end: its points go to a backend, and what comes back goes through the log into the run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from metaopt.api.intake import Intake
from metaopt.compiler.stopwatch import clock, is_compiling, watch_numba
from metaopt.core import interrupts, ticker
from metaopt.core.blas import one_blas_thread
from metaopt.core.result import Result
from metaopt.engine.outcome import best_in_words, warn_if_unbounded
from metaopt.engine.run import Run
from metaopt.engine.transcript import COMPILED
from metaopt.evaluation.backend import Backend, Evaluated, LocalBackend
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.choice import open_backend
from metaopt.evaluation.compiled import CompiledBackend, calls_of, compiled_constraints
from metaopt.files.messages import inform, is_notebook, progress

if TYPE_CHECKING:
    from metaopt.evaluation.log import Log

Watch = Callable[[Run], None]

_SHOW_SECONDS = 0.1  # between two drawings of the progress bar
_RECOVERY = "import sys; result = sys.last_value.result"


def drive(run: Run, backend: Backend, intake: Intake, watch: Watch | None = None) -> None:
    """A whole run. `watch` is called at first and then at each tick, when the run can be saved."""
    tick = -1
    run.wait_for_points()
    while not run.done:
        if tick != ticker.count:  # Ctrl-C makes it tick too
            tick = ticker.count
            interrupts.check()
            if watch is not None and not intake.is_in_doubt:  # a checkpoint would charge the failures of an outage
                watch(run)
            run.look_ahead()
        for evaluated in _evaluate(run, backend, intake):
            intake.take(evaluated)
        run.proceed()
    intake.settle()
    for evaluated in backend.drain(wait=True):  # calls that were under way at the time limit are paid for
        intake.take(evaluated)
    intake.refuse_hopeless()
    interrupts.check()


def _evaluate(run: Run, backend: Backend, intake: Intake) -> list[Evaluated]:
    """Evaluate waiting points for about a tick, and return those that the run has still to be told.

    A search that runs alone has two shortcuts. Its compiled loop calls compiled functions by itself, and plain
    functions get one generation after another.
    """
    if isinstance(backend, CompiledBackend):
        if run.is_search_alone and not intake.must_see(backend.pace) and backend.lend(run.evaluate):
            return []
    elif isinstance(backend, LocalBackend) and intake.only_passes_on and run.can_exchange:
        backend.submit(*run.ask(sys.maxsize))
        return backend.collect_in_turn(run.exchange)
    ids, points = run.ask(backend.free)
    backend.submit(ids, points)
    return backend.collect()


def finish(run: Run, workers: object = None, watch: Watch | None = None, log: "Log | None" = None) -> Result:
    """Drive a run on these workers, under a guard for Ctrl-C. An exception carries the best so far as its `result`."""

    def must_wait() -> bool:
        return run.uninterrupted.is_open and not is_compiling()

    def say_best() -> None:
        inform(f"The call under way does not return. {best_in_words(run.problem, run.result)}")

    if "numba" in sys.modules:  # a plain objective may call the user's numba code
        watch_numba()
    blas = nullcontext() if workers is None else one_blas_thread()
    try:
        with blas, ticker.ticking(), interrupts.guarded(must_wait, on_hang=say_best):
            calls = calls_of(run.problem, run.workspace.cube.constraints)
            _drive_on(open_backend(run.problem, calls, workers, run.options), run, watch, log)
            result = _in_plain_python(run, calls)
    except BaseException as error:
        if not hasattr(error, "result") or isinstance(error.result, Result):  # the latter is an inner run's
            vars(error)["result"] = run.result_after(error)
            if is_notebook():
                error.add_note(f"{best_in_words(run.problem, run.result)} To keep the run: {_RECOVERY}")
        raise
    if watch is not None:
        watch(run)
    warn_if_unbounded(run.problem, run.workspace.archive.best)
    return result


def _drive_on(backend: Backend, run: Run, watch: Watch | None, log: "Log | None") -> None:
    intake = Intake(run, backend, log)
    if isinstance(backend, CompiledBackend) and run.options.log is None:
        run.transcript.close(COMPILED)
    try:
        drive(run, backend, intake, watch)
    except BaseException:
        if not run.uninterrupted.broken:
            with suppress(Exception):  # keep what has been evaluated by the time that the run is broken off
                for evaluated in backend.drain(wait=False):
                    intake.take(evaluated)
        raise
    finally:
        backend.close()


def _in_plain_python(run: Run, calls: Calls) -> Result:
    """The run's result, with the plain function's values under `compile=True`. An `InputError` if they differ.

    A search seeks out the places where compiled code differs from Python, so the answer is where the two are compared.
    """
    problem = run.problem
    result = run.result
    if not (problem.compile and calls.compiled and result.success) or run.workspace.noise.found:
        return result
    rows = result.row.reshape(-1, problem.dim)
    tables = []
    for function in calls.fun, *compiled_constraints(calls):
        plain = function.plain_table(rows)
        if plain is not None:
            for row, theirs, ours in zip(rows, plain, function(rows).reshape(len(rows), -1), strict=True):
                function.refuse_difference(row, theirs, ours)
        tables.append(plain)
    if tables[0] is None:
        return result
    values = tables[0][:, : tables[0].shape[1] - problem.n_constraints]
    if result.objectives:
        return replace(result, fun=values)
    value = float(problem.sum_of_squares(values)[0] if problem.residuals else values[0, 0])
    if value == result.fun:
        return result
    sign = problem.signs[0]
    worse = max(sign * value, sign * result.fun)
    history = result.history.copy()
    history[sign * history[:, 1] <= worse, 1] = value  # so that it ends at the value, and never turns back
    return replace(result, fun=value, history=history)


@contextmanager
def showing_progress(summary: bool = True) -> Iterator[Watch]:
    """Yield a watcher for `finish` that draws a bar on standard error. With `summary` it leaves a line."""
    show_at = 0.0
    watched: Run | None = None

    def watch(run: Run) -> None:
        nonlocal show_at, watched
        if (now := monotonic()) >= show_at:
            show_at = now + _SHOW_SECONDS
            watched = run
            timed = run.budget.elapsed / run.options.max_time if run.options.max_time else 0.0
            show(max(run.nfev / run.budget.total, timed), _progress_in_words(run))

    with progress("Searching", 1.0, clock) as show:
        yield watch
    if summary and watched is not None:
        inform(f"Searched: {_progress_in_words(watched)}")


def _progress_in_words(run: Run) -> str:
    result = run.result
    if not result.success:
        found = "nothing valid yet"
    else:
        found = f"{len(result.row):,} on the front" if np.ndim(result.fun) else f"best {result.fun:.6g}"
    failed = f", {run.state.failures.total:,} failed" if result.failures else ""
    return f"{run.nfev:,} of {run.budget.total:,} evaluations{failed}, {found}"
