"""Feeding a run with records, in slices short enough for Ctrl-C, a time limit and a progress bar."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

from metaopt.compiler.decorators import allows_threads, clock, is_compiling
from metaopt.core import interrupts, ticker
from metaopt.core.result import Result
from metaopt.engine.compiled import CompiledCalls, compiled_constraints
from metaopt.engine.costly.dispatch import Dispatch
from metaopt.engine.costly.intake import Intake
from metaopt.engine.outcome import best_in_words, warn_if_unbounded
from metaopt.engine.run import Run
from metaopt.errors import why_stopped
from metaopt.evaluation.attempt import Attempt
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.log import Log
from metaopt.evaluation.pools.choice import open_pool
from metaopt.evaluation.pools.packing import can_travel
from metaopt.evaluation.pools.pool import Pool, count_workers, one_blas_thread
from metaopt.files.messages import inform

Watch = Callable[[Run], None]

_SLICE_SECONDS = 0.02
_SLOW_ROWS = 10  # in a slice; so few are worth timing one by one


def calls_of(run: Run) -> Calls:
    problem = run.problem
    compiled = problem.compiled()
    constraints = compiled_constraints(problem, run.constraints) if compiled else run.constraints
    about = problem.space.form, problem.returns, constraints, problem.args
    return Calls(compiled or problem.fun, *about, problem.vectorized and not compiled, compiled is not None)


def finish(run: Run, workers: Any = None, watch: Watch | None = None, log: Log | None = None) -> Result:
    """Run to the end. `watch` is called between slices, when the run can be saved.

    With `workers=None`, only a costly objective that is compiled and pure is spread over the cores.
    An exception carries the best so far as its `result`.
    """
    guard = interrupts.guarded(lambda: run.stepping and not is_compiling(), rescue=partial(_say_best, run))
    try:
        with ticker.ticking(), guard, nullcontext() if workers is None else one_blas_thread():
            run.start()
            run.take_back()
            _Evaluator(run, watch, log).to_end(workers)
            interrupts.check()
    except BaseException as error:
        if not hasattr(error, "result") or isinstance(error.result, Result):  # the latter is an inner run's
            vars(error)["result"] = replace(run.result, message=why_stopped(error))
        raise
    warn_if_unbounded(run.problem, run.incumbent)
    return run.result


def _say_best(run: Run) -> None:
    inform(f"The call under way does not return. {best_in_words(run.problem, run.result)}")


class _Evaluator:
    def __init__(self, run: Run, watch: Watch | None, log: Log | None) -> None:
        self.run, self.watch = run, watch
        self.calls = calls_of(run)
        self.intake = Intake(run, self.calls, log)
        self.rows = 1  # how many evaluations fit in a slice
        self.spent = 0
        self.began, self.tick = clock(), ticker.count

    def to_end(self, workers: Any) -> None:
        run, calls, problem = self.run, self.calls, self.run.problem
        workers = count_workers(workers) if isinstance(workers, Integral) else workers
        alone, local = workers in (None, 1), workers is None or isinstance(workers, int)
        fragile = problem.timeout is not None or problem.on_error == "skip"  # its calls need a process of their own
        if local and not fragile and CompiledCalls.can_make(calls) and (alone or allows_threads()):
            with closing(CompiledCalls(run, calls, workers)) as compiled:
                self._compiled(compiled, alone)
        if not run.done and (fragile or not alone):
            with closing(self._pool(workers)) as pool:
                Dispatch(self.intake, pool).to_end(self._look)
            self.intake.refuse_hopeless()
        if calls.vectorized and not run.nfev and not run.done:
            self._here(calls.unlike_dim(run.waiting, problem.dim))
        while not run.done:
            self._here(self.rows if calls.compiled else None)

    def _pool(self, workers: Any) -> Pool:
        problem, attempt = self.run.problem, Attempt(self.calls, self.run.settings.seed)
        if workers in (None, 1) and problem.timeout is None and not can_travel(attempt):
            return Pool(attempt)  # its errors can still be skipped
        return open_pool(attempt, workers, problem.timeout, contained=problem.on_error == "skip")

    def _here(self, most: int | None) -> None:
        run, calls, intake = self.run, self.calls, self.intake
        ids, rows = run.ask(1 if intake.singly else most)
        began = intake.log and clock()
        records = calls(rows)
        if records.error is None and (calls.vectorized or calls.compiled):
            interrupts.check()  # a bare `except:` may have swallowed Ctrl-C, and made these values up
        count = intake.take(ids, records, clock() - began if began else 0.0)
        run.take_back()
        run.check_time()
        self._count(count)

    def _compiled(self, compiled: CompiledCalls, alone: bool) -> None:
        """To the end, unless several workers have to report each evaluation to the log."""
        run, log = self.run, self.intake.log
        while not run.done and (alone or not self.intake.singly):
            before = run.nfev
            for_log = log is not None and (log.awake or self.rows < _SLOW_ROWS)  # which sees only what `_here` does
            if not for_log and compiled.advance(self.rows - self.spent):
                self._count(run.nfev - before)
            else:
                self._here(self.rows)

    def _look(self) -> None:
        if self.watch is not None and ticker.count != self.tick:
            self.tick = ticker.count
            self.watch(self.run)

    def _count(self, evaluations: int) -> None:
        """At the end of a slice, size the next one from the pace of this one, and call the watcher."""
        self.spent += evaluations
        if self.spent >= self.rows or ticker.count != self.tick:
            interrupts.check()
            fitting = self.spent * _SLICE_SECONDS / max(clock() - self.began, 1e-9)
            self.rows = max(int(min(fitting, 32 * max(self.spent, self.rows))), 1)
            if self.watch is not None:
                self.watch(self.run)
            self.spent, self.began, self.tick = 0, clock(), ticker.count
