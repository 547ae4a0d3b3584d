"""Feeding a run with records, in slices short enough for Ctrl-C, a time limit and a progress bar."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from metaopt.compiler.decorators import clock, is_compiling
from metaopt.core import ticker
from metaopt.core.result import Result
from metaopt.engine import interrupts
from metaopt.engine.calls import Calls, Records
from metaopt.engine.compiled import CompiledCalls
from metaopt.engine.outcome import point_in_words, warn_if_unbounded
from metaopt.engine.run import Run
from metaopt.errors import why_stopped
from metaopt.parallel import workers as parallel

Watch = Callable[[Run], None]

_SLICE_SECONDS = 0.02


def calls_of(run: Run) -> Calls:
    problem = run.problem
    compiled = problem.compiled()
    about = problem.space.form, problem.returns, run.constraints, problem.args
    return Calls(compiled or problem.fun, *about, problem.vectorized and not compiled, compiled is not None)


def finish(run: Run, workers: int | None = None, watch: Watch | None = None) -> Result:
    """Run to the end. `watch` is called between slices, when the run can be saved.

    With `workers=None`, only a costly objective that is compiled and pure is spread over the cores.
    An exception carries the best so far as its `result`.
    """
    count = None if workers is None else parallel.count_workers(workers)
    try:
        with ticker.ticking(), interrupts.guarded(lambda: run.stepping and not is_compiling()), ExitStack() as pools:
            run.start()
            run.take_back()
            _Evaluator(run, watch, pools).to_end(count)
            interrupts.check()
    except BaseException as error:
        if not hasattr(error, "result") or isinstance(error.result, Result):  # the latter is an inner run's
            vars(error)["result"] = replace(run.result, message=why_stopped(error))
        raise
    warn_if_unbounded(run.problem, run.driver.best)
    return run.result


class _Evaluator:
    def __init__(self, run: Run, watch: Watch | None, pools: ExitStack) -> None:
        self.run, self.watch, self.pools = run, watch, pools
        self.calls = calls_of(run)
        self.rows = 1  # how many evaluations fit in a slice
        self.spent = 0
        self.began, self.tick = clock(), ticker.count

    def to_end(self, workers: int | None) -> None:
        run, calls = self.run, self.calls
        if CompiledCalls.can_make(calls):
            self._compiled(self.pools.enter_context(closing(CompiledCalls(run, calls, workers))))
        if calls.vectorized and not run.nfev and 1 < run.problem.dim == -(-run.waiting // (workers or 1)):
            self._here(1)  # on square batches, a function that takes a point in each column would pass unnoticed
        if workers not in (None, 1) and not run.done:
            spread = self.pools.enter_context(parallel.processes(calls.for_all, workers))  # type: ignore[arg-type]
            while not run.done:
                self._spread(spread, run.waiting if calls.vectorized else self.rows)
        while not run.done:
            self._here(None if calls.vectorized or not calls.compiled else self.rows)

    def _here(self, most: int | None) -> None:
        ids, rows = self.run.ask(most)
        self._tell(ids, self.calls(rows))
        self.run.take_back()

    def _spread(self, spread: Callable[..., Iterable[Any]], most: int) -> None:
        ids, rows = self.run.ask()
        for records in spread(rows, most):
            self._tell(ids, records)
            ids = ids[records.size :]
            if self.run.done:
                break

    def _tell(self, ids: Sequence[int], records: Records) -> None:
        """The records are those of the first ids."""
        tables, error = records
        count = len(tables[0])
        if error is None and (self.calls.vectorized or self.calls.compiled):
            interrupts.check()  # a bare `except:` may have swallowed Ctrl-C, and made these values up
        if isinstance(error, Exception):
            error.add_note(
                f"at the point {point_in_words(self.run.problem, self.run.driver.generation.points[ids[count]])}"
            )
        if count:
            self.run.tell(ids[:count], tables)
        if error is not None:
            raise error
        self._count(count)

    def _compiled(self, compiled: CompiledCalls) -> None:
        run = self.run
        while not run.done:
            before = run.nfev
            if compiled.advance(self.rows - self.spent):
                self._count(run.nfev - before)
            else:
                self._here(self.rows)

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
