"""The backend for functions that are all compiled: they are called in a row, on one thread or several.

Every run imports this module, so what needs numba is imported where it is used.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import inf
from time import thread_time

import numpy as np

from metaopt.compiler.closures import NOTHING, Caller, Handle, Pinned
from metaopt.compiler.operations import invoke
from metaopt.compiler.stopwatch import clock
from metaopt.core.arrays import Floats, Ints
from metaopt.core.constraints import Constraint
from metaopt.core.derivatives import PairedObjective
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_POP
from metaopt.core.objective import EVALUATE, CompiledObjective
from metaopt.core.problem import Problem
from metaopt.core.spaces.forms import Form
from metaopt.core.values import Returns
from metaopt.evaluation.backend import LocalBackend
from metaopt.evaluation.calls import Calls, Records
from metaopt.evaluation.pools.pool import cores

# A compiled loop. It takes an `EVALUATE` closure, how many evaluations it may make, and whether the closure wants whole
# generations. It returns how many it made.
Loop = Callable[[Handle, int, bool], int]

_UNASKED_AFTER_SECONDS = 0.1  # a shorter run starts no threads of its own accord
_WORTH_THREADS_SECONDS = 4e-5  # for a generation
_SURELY_WORTH_SECONDS = 1e-3  # for a point
_BLOCK_SECONDS = 5e-6  # of the work that a thread claims at a time
_SLICES_BETWEEN_TRIALS = 12


@dataclass(frozen=True)
class _OfPoint:
    """A compiled constraint as the function of a point that `Calls` takes."""

    compiled: CompiledObjective
    form: Form

    def __call__(self, x: object) -> Floats:
        return self.compiled.table(self.form.encode([x], "the point"))[0]


def calls_of(problem: Problem, constraints: list[Constraint]) -> Calls:
    """The calls of a problem. Where its objective is compiled, so is each constraint that can be."""
    form = problem.space.form
    if problem.jac is True:
        fun = PairedObjective(problem.fun, problem.space, problem.vectorized, problem.n_constraints)
        return Calls(fun, form, problem.returns, constraints, problem.args, problem.vectorized, paired=True)
    compiled = problem.compiled()
    if compiled is None:
        return Calls(problem.fun, form, problem.returns, constraints, problem.args, problem.vectorized)
    constraints = [_compiled_constraint(each, problem) for each in constraints]
    return Calls(compiled, form, problem.returns, constraints, problem.args, compiled=True)


def _compiled_constraint(constraint: Constraint, problem: Problem) -> Constraint:
    """In compiled form on every path, so that a point has the same values on all of them."""
    if constraint.fun is None:
        return constraint
    from metaopt.core.compiled_function import Usage, as_compiled

    usage = Usage(problem.space.form, problem.dim, Returns(0), constraint.args)
    function = as_compiled(constraint.fun, usage, problem.compile)
    return constraint if function is None else replace(constraint, fun=_OfPoint(function, usage.form), args=())


def compiled_constraints(calls: Calls) -> list[CompiledObjective]:
    """The functions of the nonlinear constraints that are compiled."""
    return [each.fun.compiled for each in calls.nonlinear if isinstance(each.fun, _OfPoint)]


def compiled_functions(calls: Calls) -> list[CompiledObjective]:
    """The objective and the nonlinear constraints, if compiled code can call them all; and otherwise none."""
    constraints = compiled_constraints(calls)
    spares_objective = any(np.any(each.keep_feasible) for each in calls.constraints)
    if not calls.compiled or spares_objective or len(constraints) < len(calls.nonlinear):
        return []
    return [calls.fun, *constraints]


class CompiledBackend(LocalBackend):
    """Beside evaluating what is submitted, it can `lend` its functions to a compiled loop.

    The values do not depend on the threads. With `workers=None`, only costly functions that are pure get any.
    """

    def __init__(self, calls: Calls, workers: int | None, timed: bool = False) -> None:
        super().__init__(calls, timed)
        self.workers = workers
        self._functions = compiled_functions(calls)
        self._heeds_ticker = all(each.heeds_ticker for each in self._functions)
        self._alone: Handle = NOTHING  # all the functions on this thread, once they have shown their widths
        self._pins: list[object] = []
        self._sharing: _Sharing | None = None
        self._time_at = inf if workers == 1 else clock() + (_UNASKED_AFTER_SECONDS if workers is None else 0.0)

    @property
    def free(self) -> int:
        if self._sharing is None or self._ids:
            return super().free
        return self._sharing.count if self.singly else sys.maxsize

    def lend(self, loop: Loop) -> bool:
        """Let a compiled loop call the functions for a slice. False means that the next points must be submitted."""
        began = clock()
        if self._ids or began > self._time_at or not self._is_bound():
            return False
        if self._sharing is None:
            count = loop(self._alone, self._fitting, False)
        else:
            count = self._sharing.run_slice(loop, self._alone, self._fitting)
        if count:
            self.pace = (clock() - began) / count + 1e-9
        return count > 0

    def close(self) -> None:
        if self._sharing is not None:
            self._sharing.threads.close()

    def _evaluate_batch(self, points: Floats) -> Records:
        if self._sharing is None and not self._heeds_ticker:
            points = points[: self._fitting]
        is_timed = clock() > self._time_at and not self._is_first
        self._is_first = False
        if not (is_timed or self._sharing or self.calls.nonlinear) or not self._is_bound():
            return super()._evaluate_batch(points)
        closure = self._alone if self._sharing is None else self._sharing.threads.shared
        pinned = Pinned(np.array([closure]))
        evaluate: Caller = pinned.caller(_in_a_row, EVALUATE)
        cells = list(pairwise(self._starts()))
        records = np.empty((len(points), cells[-1][1]))
        timer = clock if self.workers else thread_time  # a busy machine is no reason to start threads unasked
        began = timer()
        count = evaluate((points, records))
        if not count:  # a function leaves this point to Python
            return super()._evaluate_batch(points[:1])
        if is_timed:
            self._consider_threads(timer() - began, count)
        return Records([records[:count, start:stop] for start, stop in cells])

    def _consider_threads(self, seconds: float, points: int) -> None:
        """Start the threads if so long a call, on points of one generation, can gain by them."""
        cost = seconds / points
        if seconds < _WORTH_THREADS_SECONDS or (points == 1 and cost < _SURELY_WORTH_SECONDS):
            self._time_at = clock() + _UNASKED_AFTER_SECONDS
            return
        self._time_at = inf
        count = self.workers or (cores() if all(each.pure for each in self._functions) else 1)
        if count > 1:
            closures = [self._alone, *(self._bind(own_thread=True) for _ in range(count - 1))]
            self._sharing = _Sharing(closures, cost, points)

    def _is_bound(self) -> bool:
        if self._alone is NOTHING and all(each.width for each in self._functions):
            self._alone = self._bind(own_thread=False)
        return self._alone is not NOTHING

    def _starts(self) -> list[int]:
        """The first cell of each function in a record, and the one after the last."""
        return list(accumulate((each.width for each in self._functions), initial=0))

    def _bind(self, own_thread: bool) -> Handle:
        """One closure for all the functions, or NOTHING if one of them is not ready."""
        from metaopt.core.compiled_function import NumbaFunction

        handles = []
        for function, start in zip(self._functions, self._starts(), strict=False):
            handle, pinned = function.bound(start, own_thread)
            if handle == NOTHING:
                return NOTHING
            handles.append(handle)
            self._pins.append(pinned)
        if len(handles) == 1:
            return handles[0]
        if isinstance(self._functions[0], NumbaFunction):  # so that it gets no point that a constraint left unfinished
            handles.append(handles.pop(0))
        in_a_row = Pinned(np.array(handles))
        self._pins.append(in_a_row)
        return in_a_row.bind(_in_a_row, EVALUATE)


class _Sharing:
    """Threads that share each generation. On a busy machine they can lose, so now and then both ways have a trial."""

    def __init__(self, closures: list[Handle], cost: float, generation: int) -> None:
        from metaopt.evaluation.pools.threads import Threads

        self.threads = Threads(closures)
        self.threads.set_block(max(int(_BLOCK_SECONDS / cost), 1))
        self.count = len(closures)
        self._cost = cost  # the seconds of a point on one thread
        self._generation = generation
        self._paces = {False: 0.0, True: 0.0}  # the seconds of a point in the whole loop, by whether it had threads
        self._slices = 0

    def run_slice(self, loop: Loop, alone: Handle, allowance: int) -> int:
        """Run the loop in the way that was faster, and return how many evaluations it made."""
        if self._cost > _SURELY_WORTH_SECONDS:
            return loop(self.threads.shared, MAX_POP, True)  # until the next tick
        trial = self._slices % _SLICES_BETWEEN_TRIALS
        self._slices += 1
        shares = self._paces[True] < self._paces[False]
        if trial < 2:
            shares = trial == 1
            allowance //= 8
        began = clock()
        count = loop(self.threads.shared if shares else alone, max(allowance, self._generation), shares)
        self._paces[shares] = (clock() - began) / max(count, 1)
        return count


@kernel
def _in_a_row(closures: Ints, points: Floats, records: Floats) -> int:
    count = len(points)
    for k in range(len(closures)):
        if count:
            count = invoke((closures[k, 0], closures[k, 1], closures[k, 2]), points[:count], records[:count])
    return count
