"""Ask and tell: a run whose points the caller evaluates."""

from collections.abc import Callable, Sized
from contextlib import closing
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metaopt.api.solve import begin_logged
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats
from metaopt.core.parameters import Parameter
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.engine.costly.rounding import stand_in
from metaopt.engine.evaluator import calls_of
from metaopt.engine.outcome import warn_if_unbounded
from metaopt.errors import InputError
from metaopt.evaluation.calls import told_table

_COUNT = Parameter("the number of points to ask for", int, False, 1, low=0)


class Optimizer:
    """A run whose points you evaluate. It can be pickled at any step, and goes on as if it had not been.

        optimizer = Optimizer(bounds, algo="cmaes", max_evals=10_000, seed=1)
        while not optimizer.done:
            optimizer.tell([fun(x) for x in optimizer.ask()])

    The keywords are those of `minimize`. With `maximize`, higher values are better. With `residuals`, you tell each
    point's residuals.
    """

    def __init__(
        self,
        bounds: Any,
        algo: str | Algorithm = "auto",
        *,
        max_evals: int | None = None,
        seed: Any = None,
        x0: Any = None,
        integrality: ArrayLike | None = None,
        constraints: Any = (),
        n_constraints: int = 0,
        objectives: Any = 1,
        noisy: bool | None = None,
        target: float | None = None,
        max_time: float | None = None,
        patience: int | None = None,
        batch: int | None = None,
        callback: Callable[[Result], Any] | None = None,
        log: str | PathLike[str] | None = None,
        resume: bool = False,
        maximize: bool = False,
        residuals: bool = False,
    ) -> None:
        outputs: dict[str, Any] = {
            "maximize": maximize,
            "residuals": residuals,
            "n_constraints": n_constraints,
            "noisy": noisy,
        }
        problem = Problem(
            _told, bounds, integrality=integrality, constraints=constraints, objectives=objectives, **outputs
        )
        stopping = {"max_evals": max_evals, "target": target, "max_time": max_time, "patience": patience}
        self.run, self._log = begin_logged(
            problem, algo, log, resume, seed=seed, x0=x0, batch=batch, callback=callback, **stopping
        )
        self.seed, self.max_evals = self.run.settings.seed, self.run.settings.max_evals
        if self._log is not None:
            self._log.close()
        self._out: list[int] = []  # the ids that were handed out, and are not yet told

    @property
    def done(self) -> bool:
        return self.run.done

    @property
    def nfev(self) -> int:
        return self.run.nfev

    @property
    def result(self) -> Result:
        """The best so far; at any step."""
        return self.run.result

    def ask(self, n: int | None = None) -> Any:
        """Points to evaluate: an array with a row for each, or for named variables a list of dicts.

        Args:
            n: Give at most this many that were not handed out before, and none while the algorithm waits for others.
                Without it you get all the points that wait for a value, and the same ones again until you tell them.
        """
        run = self.run
        if run.done:
            raise InputError(f"there is nothing more to ask: {run.result.message}")
        if n is None:
            run.take_back()
            self._out = []
        ids, rows = run.ask(None if n is None else _COUNT.convert(n))
        self._out += ids
        return run.problem.space.form.several(rows)

    def tell(self, values: Any, points: Any = None) -> None:
        """Give the values of points, with NaN for one that failed.

        Args:
            values: What the objective returned for each point.
            points: Which points they are: any that were asked, in any order, or others. One within 1% of each range
                from a point that is out, as after rounding, takes its place. Others count toward the budget, and the
                best of them join the algorithm's first population, or its next restart. By default, all the points that
                were handed out and not yet told, in that order.
        """
        run = self.run
        values, points = (list(each) if hasattr(each, "__next__") else each for each in (values, points))
        if points is None:
            if not self._out:
                raise InputError("tell needs the values of points from ask: call ask first")
            ids, count = self._out, len(self._out)
            tables = self._tables(values, count, lambda: run.points(ids))
            self._write(run.points(ids) if self._log else None, tables)
            self._out = []
            run.tell(range(ids[0], ids[0] + count) if ids[-1] - ids[0] < count else ids, tables)
        elif not isinstance(points, Sized) or len(points):
            rows = run.problem.space.encode(points, "points")
            is_one = run.problem.space.form.is_one(points) and not self._is_batch(values)
            tables = self._tables([values] if is_one else values, len(rows), lambda: rows)
            self._write(rows, tables)
            self._tell_points(rows, tables)
        if run.done:
            warn_if_unbounded(run.problem, run.incumbent)

    def _write(self, rows: Any, tables: list[Floats]) -> None:
        """The file is closed between steps, since nothing says when the caller has finished."""
        if self._log is not None:
            with closing(self._log):
                self._log.write(rows, tables, None)

    def _is_batch(self, values: Any) -> bool:
        return isinstance(values, list | tuple | np.ndarray) and len(values) == 1

    def _tables(self, values: Any, count: int, rows: Callable[[], Floats]) -> list[Floats]:
        run = self.run
        table = told_table(run.problem.returns, values, count)
        return calls_of(run).beside(table, rows()).tables if run.constraints else [table]

    def _tell_points(self, rows: Floats, tables: list[Floats]) -> None:
        run = self.run
        ids = run.find(rows)
        for k in (k for k in range(len(rows)) if k not in ids):
            if (near := stand_in(run, rows[k], sorted(set(self._out) - set(ids.values())))) is not None:
                ids[k] = near
        others = [k for k in range(len(rows)) if k not in ids]
        self._out = [each for each in self._out if each not in ids.values()]
        if ids:
            run.tell(list(ids.values()), [table[list(ids)] for table in tables])
        if others:
            run.adopt(rows[others], [table[others] for table in tables])
        self._out = [each for each in self._out if each < run.handed and not run.done]


def _told(x: Any) -> None:
    """Stands for the objective, which the caller evaluates."""
