"""Ask and tell: a run whose points the caller evaluates."""

import threading
from collections.abc import Sequence, Sized
from contextlib import closing
from typing import Any

import numpy as np

from metaopt.api.keywords import OF_OPTIMIZER, read_keywords, refuse_unknown, takes
from metaopt.api.matching import Matcher
from metaopt.api.solve import begin_logged
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats, Tables
from metaopt.core.parameters import Parameter
from metaopt.core.problem import told
from metaopt.core.result import Result
from metaopt.engine.outcome import warn_if_unbounded
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.evaluation.calls import told_table
from metaopt.evaluation.compiled import calls_of

_COUNT = Parameter("the number of points to ask for", int, False, 1, low=0)


class Optimizer:
    """A run whose points you evaluate. It can be pickled at any step, and goes on as if it had not been.

        optimizer = Optimizer(bounds, algo="cmaes", max_evals=10_000, seed=1)
        while not optimizer.done:
            optimizer.tell([fun(x) for x in optimizer.ask()])

    Several threads may share one.
    """

    @takes(OF_OPTIMIZER)
    def __init__(self, bounds: Any, algo: str | Algorithm = "auto", **keywords: Any) -> None:
        """Begin a run, or go on from its log.

        Args:
            bounds: As in `minimize`.
            algo: As in `minimize`.
            {keywords}
        """
        refuse_unknown("Optimizer", keywords, OF_OPTIMIZER)
        problem, options = read_keywords(told, bounds, keywords)
        self.run, self._log = begin_logged(problem, algo, options)
        self.seed: int = self.run.options.seed
        self.max_evals = self.run.budget.total
        if self._log is not None:
            self._log.close()
        self._lock = threading.RLock()
        self._matcher: Matcher | None = None

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            return vars(self) | {"run": self.run.__getstate__(), "_lock": None, "_matcher": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, run=Run.__new__(Run), _lock=threading.RLock())
        self.run.__setstate__(state["run"])

    @property
    def done(self) -> bool:
        return self.run.done

    @property
    def nfev(self) -> int:
        with self._lock:
            return self.run.nfev

    @property
    def result(self) -> Result:
        """The best so far; at any step."""
        with self._lock:
            return self.run.result

    def ask(self, n: int | None = None) -> Any:
        """Points to evaluate: an array with a row for each, or for named variables a list of dicts.

        Args:
            n: Give this many that were not handed out before, while the budget lasts. An algorithm other than `auto`
                gives only the rest of its generation. Without `n` you get all the points that wait for a value, in
                whole batches, and the same ones again until you tell them.
        """
        run = self.run
        with self._lock:
            if not run.wait_for_points():
                raise InputError(f"there is nothing more to ask: {run.result.message}")
            if n is None:
                run.pending.take_back()
                count = run.pending.unhanded()
                count += -count % (run.options.batch or 1)
            else:
                count = _COUNT.convert(n)
            run.offer(count)
            _, rows = run.pending.hand_out(count)
        return run.problem.space.form.several(rows if len(rows) else rows.reshape(0, run.problem.dim))

    def tell(self, values: Any, points: Any = None) -> None:
        """Give the values of points, with NaN for one that failed.

        Args:
            values: What the objective returned for each point.
            points: Which points they are: any that were asked, in any order, or others. One within 1% of each range
                from a point that is out, as after rounding, takes its place. Others count toward the budget, and the
                best of them join the algorithm's first population, or its next restart. By default, all the points that
                were handed out and not yet told, in that order.
        """
        if hasattr(values, "__next__"):
            values = list(values)
        if hasattr(points, "__next__"):
            points = list(points)
        run = self.run
        with self._lock:
            if points is None:
                self._tell_all_out(values)
            elif not isinstance(points, Sized) or len(points):
                self._tell_points(values, points)
            if run.state.started:
                run.proceed()
            if run.done:
                warn_if_unbounded(run.problem, run.workspace.archive.best)

    def _tell_all_out(self, values: Any) -> None:
        ids = self.run.pending.out()
        if not ids:
            raise InputError("tell needs the values of points from ask: call ask first")
        tables = [told_table(self.run.problem.returns, values, len(ids))]
        if self._log is not None or self.run.workspace.cube.constraints:
            tables = self._complete(tables[0], self.run.pending.points(ids))
        self.run.tell(ids, tables)

    def _tell_points(self, values: Any, points: Any) -> None:
        run = self.run
        rows = run.problem.space.encode(points, "points")
        is_batch = isinstance(values, list | tuple | np.ndarray) and len(values) == 1
        if run.problem.space.form.is_one(points) and not is_batch:
            values = [values]
        tables = self._complete(told_table(run.problem.returns, values, len(rows)), rows)
        ids = self._match(rows)
        asked = [k for k, id in enumerate(ids) if id is not None]
        others = [k for k, id in enumerate(ids) if id is None]
        if asked:
            run.tell([id for id in ids if id is not None], [table[asked] for table in tables])
        if others:
            run.adopt(rows[others], [table[others] for table in tables])

    def _complete(self, table: Floats, rows: Floats) -> Tables:
        """Add the values of the constraints to what was told, and log it all once it is known to fit."""
        constraints = self.run.workspace.cube.constraints
        tables = calls_of(self.run.problem, constraints).beside(table, rows).tables if constraints else [table]
        self.run.workspace.fit_records_to(tables)
        if self._log is not None:
            with closing(self._log):  # nothing says when the caller has finished
                self._log.write(rows, tables, None)
        return tables

    def _match(self, rows: Floats) -> Sequence[int | None]:
        """The id of the waiting point that each row is, or None."""
        pending = self.run.pending
        if self._matcher is None or self._matcher.pending is not pending or self._matcher.issued != pending.issued:
            self._matcher = Matcher(self.run)
        matcher = self._matcher
        ids = [matcher.equal(row) for row in rows]
        return [matcher.near(row, pending.handed) if id is None else id for id, row in zip(ids, rows, strict=True)]
