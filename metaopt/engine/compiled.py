"""Evaluating without leaving compiled code: the objective and the constraints in a row, on one thread or several."""

from dataclasses import dataclass, replace
from math import inf
from time import thread_time
from typing import Any

import numpy as np

from metaopt.compiler.closures import NOTHING, Handle, Pinned, invoke
from metaopt.compiler.decorators import clock
from metaopt.core.arrays import Floats, Ints
from metaopt.core.compiled_function import NumbaFunction, Usage, as_compiled
from metaopt.core.constraints import Constraint
from metaopt.core.jit import kernel
from metaopt.core.objective import EVALUATE, CompiledObjective
from metaopt.core.problem import Problem
from metaopt.core.spaces.forms import Form
from metaopt.core.values import Returns
from metaopt.engine.run import Run
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.pools.pool import cores
from metaopt.evaluation.pools.threads import Threads

_UNASKED_AFTER_SECONDS = 0.1  # a shorter run starts no threads of its own accord
_TIMER_SECONDS = 2e-5  # a shorter time is mostly that of the call from Python
_WORTH_THREADS_SECONDS = 4e-5  # for a generation
_SURELY_WORTH_SECONDS = 1e-3  # for a point
_BLOCK_SECONDS = 5e-6  # of the work that a thread claims at a time
_SLICES_BETWEEN_TRIALS = 12


@dataclass(frozen=True)
class _OfPoint:
    """A compiled constraint as the function of a point that `Calls` takes."""

    compiled: CompiledObjective
    form: Form

    def __call__(self, x: Any) -> Floats:
        return self.compiled.table(self.form.encode([x], "the point"))[0]


def compiled_constraints(problem: Problem, constraints: list[Constraint]) -> list[Constraint]:
    """With each function that can be compiled in that form, so that a point has the same values on every path."""

    def compiled(each: Constraint) -> Constraint:
        usage = Usage(problem.space.form, problem.dim, Returns(0), each.args)
        function = each.fun and as_compiled(each.fun, usage, problem.compile)
        return replace(each, fun=_OfPoint(function, usage.form), args=()) if function else each

    return [compiled(each) for each in constraints]


class CompiledCalls:
    """A run's `Calls`, where all of them are compiled. The result does not depend on the threads.

    With `workers=None`, only costly functions that are pure are spread over the cores.
    """

    def __init__(self, run: Run, calls: Calls, workers: int | None) -> None:
        self.run, self.workers = run, workers
        self.functions: list[CompiledObjective] = [calls.fun, *(each.fun.compiled for each in calls.nonlinear)]  # type: ignore[union-attr]
        self._alone: Handle = NOTHING
        self._threads: Threads | None = None
        self._pins: list[Any] = []
        self._cost = 0.0  # seconds a point of the functions alone
        self._pace = {False: 0.0, True: 0.0}  # seconds a point of the whole loop, by whether it had threads
        self._slices = 0
        self._time_at = inf if workers == 1 else clock() + _UNASKED_AFTER_SECONDS * (workers is None)

    @staticmethod
    def can_make(calls: Calls) -> bool:
        compiled = calls.compiled and all(isinstance(each.fun, _OfPoint) for each in calls.nonlinear)
        return compiled and not any(each.keep_feasible for each in calls.constraints)

    def advance(self, allowance: int) -> bool:
        """Make up to `allowance` evaluations. False means that the next points have to go through `Calls` instead."""
        run, before = self.run, self.run.nfev
        if self._alone is NOTHING and 0 not in run.layout.counts:
            self._alone = self._bind(own_thread=False)
        if self._alone is NOTHING:
            return False
        if self._threads is not None:
            self._with_or_without(self._threads, allowance)
        elif clock() > self._time_at:
            self._time_the_functions(allowance)
        else:
            self._evaluate(self._alone, allowance)
        return run.nfev > before or run.done

    def close(self) -> None:
        """End the threads."""
        if self._threads is not None:
            self._threads.close()

    def _evaluate(self, closure: Handle, allowance: int) -> None:
        if self.run.can_evaluate:
            self.run.evaluate(closure, allowance)
        else:  # the run must see each generation, as for a callback
            self._through_python(closure, allowance)

    def _through_python(self, closure: Handle, allowance: int) -> float:
        """Returns the seconds that a point took."""
        run, layout, evaluate = self.run, self.run.layout, Pinned(np.array([closure]))
        ids, rows = run.ask(allowance)
        call, records = evaluate.caller(_in_a_row, EVALUATE), np.empty((len(rows), layout.width))
        timer = clock if self.workers else thread_time  # a busy machine is no reason to start threads unasked
        began = timer()
        done = call((rows, records))
        seconds = timer() - began
        if done:
            run.tell(ids[:done], [records[:done, cells] for cells in layout.cells])
        run.take_back()
        return seconds / done if done else 0.0

    def _time_the_functions(self, allowance: int) -> None:
        """On points that the run needs anyway, and start the threads if they can gain."""
        run = self.run
        generation, timed = run.scored + run.waiting, min(run.waiting, allowance)
        self._cost = self._through_python(self._alone, allowance)
        if self._cost * timed < _TIMER_SECONDS and timed < generation:
            return  # too short to tell
        self._time_at = clock() + _UNASKED_AFTER_SECONDS
        if generation > 1 and self._cost * generation > _WORTH_THREADS_SECONDS and not run.done:
            count = self.workers or (cores() if all(each.pure for each in self.functions) else 1)
            self._time_at = inf
            if count > 1:
                self._threads = Threads([self._alone, *(self._bind(own_thread=True) for _ in range(count - 1))])
                self._threads.set_block(max(int(_BLOCK_SECONDS / self._cost), 1))
                run.driver.evaluate_whole_generations()

    def _with_or_without(self, threads: Threads, allowance: int) -> None:
        """On a busy machine threads can lose. So now and then each way has a short trial, and the faster goes on."""
        run, turn = self.run, self._slices % _SLICES_BETWEEN_TRIALS
        self._slices += 1
        if self._cost > _SURELY_WORTH_SECONDS:
            shares = True
        elif turn < 2:
            shares, allowance = bool(turn), allowance // 8
        else:
            shares = self._pace[True] < self._pace[False]
        before, began = run.nfev, clock()
        self._evaluate(threads.shared if shares else self._alone, max(allowance, run.waiting))
        self._pace[shares] = (clock() - began) / max(run.nfev - before, 1)

    def _bind(self, own_thread: bool) -> Handle:
        """One closure for all the functions."""
        cells = self.run.layout.cells
        handles, pins = zip(
            *(f.bound(own.start, own_thread) for f, own in zip(self.functions, cells, strict=True)), strict=True
        )
        if NOTHING in handles:
            return NOTHING
        # A user's objective comes last, so that it is called for no point that a constraint has left unfinished.
        ordered = handles[1:] + handles[:1] if isinstance(self.functions[0], NumbaFunction) else handles
        self._pins += pins
        if len(handles) == 1:
            return handles[0]
        self._pins.append(Pinned(np.array(ordered)))
        return self._pins[-1].bind(_in_a_row, EVALUATE)


@kernel
def _in_a_row(closures: Ints, points: Floats, records: Floats) -> int:
    count = len(points)
    for k in range(len(closures)):
        if count:
            count = invoke((closures[k, 0], closures[k, 1], closures[k, 2]), points[:count], records[:count])
    return count
