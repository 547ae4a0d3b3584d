"""Feeding an optimiser with values, in slices short enough for Ctrl-C, a time limit and a progress bar."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from metaopt.compiler.decorators import clock
from metaopt.core.arrays import Floats
from metaopt.core.objective import CompiledObjective, batch_objective
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.values import Batch
from metaopt.engine.constraints.limits import only_where_feasible
from metaopt.engine.optimizer import Optimizer
from metaopt.errors import why_stopped
from metaopt.parallel import workers as parallel

Watch = Callable[[Optimizer], None]

_SLICE_SECONDS = 0.02
_WORTH_THREADS_SECONDS = 3e-4  # for a generation; handing half of it to a thread costs about a fifth of that


def finish(optimizer: Optimizer, problem: Problem, workers: int | None = None, watch: Watch | None = None) -> Result:
    """Run to the end. `watch` is called between slices, when the optimiser can be saved or stopped.

    With `workers=None`, only a costly objective that is compiled and pure is spread over the cores.
    An exception carries the best so far as its `result`.
    """
    count = None if workers is None else parallel.count_workers(workers)
    objective = batch_objective(problem.fun, problem.vectorized)
    if guards := [constraint for constraint in optimizer.constraints if constraint.keep_feasible]:
        objective = partial(only_where_feasible, guards, objective)
    try:
        with ExitStack() as pools:
            _Feeder(optimizer, watch, pools).run(objective, problem.vectorized, count)
    except BaseException as error:
        if not hasattr(error, "result") or isinstance(error.result, Result):  # the latter is an inner run's
            vars(error)["result"] = replace(optimizer.result, message=why_stopped(error))
        raise
    return optimizer.result


class _Feeder:
    def __init__(self, optimizer: Optimizer, watch: Watch | None, pools: ExitStack) -> None:
        self.optimizer, self.watch, self.pools = optimizer, watch, pools
        self.rows = 1  # how many evaluations fit in a slice
        self.spent = 0
        self.began = clock()

    def run(self, objective: Batch, vectorized: bool, workers: int | None) -> None:
        if isinstance(objective, CompiledObjective):
            self._run_compiled(objective, workers or (None if objective.pure else 1))
            return
        if vectorized:
            self._avoid_square_start(objective, workers or 1)
        if workers in (None, 1) and vectorized:
            self._run_whole(objective)
        elif workers in (None, 1):
            self._run_with(_in_parts(objective))
        else:
            spread = self.pools.enter_context(parallel.processes(objective, workers))
            self._run_with((lambda points, _: spread(points, len(points))) if vectorized else spread)

    def _avoid_square_start(self, objective: Batch, workers: int) -> None:
        """On square batches, a function that takes a point in each column, as SciPy's do, would pass unnoticed."""
        driver = self.optimizer.driver
        if not driver.evals and 1 < driver.box.dim == -(-driver.waiting // workers):
            self.optimizer.take(objective(driver.points()[:1]))

    def _run_whole(self, objective: Batch) -> None:
        optimizer, driver = self.optimizer, self.optimizer.driver
        while not optimizer.done:
            values = objective(driver.points())
            optimizer.take(values)
            self._count(len(values))

    def _run_with(self, spread: parallel.Spread) -> None:
        while not self.optimizer.done:
            self._generation(spread)

    def _generation(self, spread: parallel.Spread) -> None:
        optimizer = self.optimizer
        for values in spread(optimizer.driver.points(), self.rows):
            optimizer.take(values)
            self._count(len(values))
            if optimizer.done:
                break

    def _run_compiled(self, objective: CompiledObjective, workers: int | None) -> None:
        optimizer, driver, serial = self.optimizer, self.optimizer.driver, _in_parts(objective)
        enters_loop = optimizer.callback is None and objective.address != 0
        probe_at = clock() + _SLICE_SECONDS
        while not optimizer.done:
            if workers != 1 and clock() > probe_at:
                probe_at = clock() + 50 * _SLICE_SECONDS
                if self._generation_seconds(objective) > _WORTH_THREADS_SECONDS:
                    workers = workers or parallel.cores()
                    if workers > 1:
                        self._run_with(self.pools.enter_context(parallel.threads(objective, workers)))
            elif enters_loop and driver.takes_compiled:
                before = driver.evals
                optimizer.evaluate(objective, self.rows - self.spent)
                self._count(driver.evals - before)
            else:
                self._generation(serial)

    def _generation_seconds(self, objective: CompiledObjective) -> float:
        """What the objective alone takes for a generation, from timing the next points that the run needs anyway."""
        driver = self.optimizer.driver
        points, generation = driver.points()[: self.rows], int(driver.ledger.now["asked"])
        began = clock()
        values = objective(points)
        seconds = clock() - began
        self.optimizer.take(values)
        self._count(len(values))
        return seconds * generation / len(points) if generation > 1 else 0.0

    def _count(self, evaluations: int) -> None:
        """At the end of a slice, size the next one from the pace of this one, and call the watcher."""
        self.spent += evaluations
        if self.spent >= self.rows:
            fitting = self.spent * _SLICE_SECONDS / max(clock() - self.began, 1e-9)
            self.rows = max(int(min(fitting, 32 * self.spent)), 1)
            if self.watch is not None:
                self.watch(self.optimizer)
            self.spent, self.began = 0, clock()


def _in_parts(objective: Batch) -> parallel.Spread:
    def spread(points: Floats, most_rows: int) -> Iterable[Floats]:
        return (objective(points[start : start + most_rows]) for start in range(0, len(points), most_rows))

    return spread
