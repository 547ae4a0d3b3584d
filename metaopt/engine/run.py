"""One run: it hands out points by id, takes their records in any order, and knows when it is over."""

import io
import pickle
from collections.abc import Sequence
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from metaopt.compiler.alignment import packed
from metaopt.compiler.closures import NOTHING, Handle
from metaopt.compiler.decorators import clock
from metaopt.core import ticker
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats
from metaopt.core.constraints import read_constraints
from metaopt.core.problem import Problem
from metaopt.core.result import Result, Status
from metaopt.engine import loop, outcome
from metaopt.engine.closing import noise
from metaopt.engine.driver import Driver
from metaopt.engine.plain_data import pickled
from metaopt.engine.records.layout import TYPICAL_POINTS, RecordLayout
from metaopt.engine.records.scoring import Incumbent
from metaopt.engine.settings import Settings
from metaopt.engine.stages import Stages


class Run:
    """A point's id is its place in the generation. Records enter the loop in that order, whenever they arrive, so the
    result never depends on which worker finished first. The next generation waits for all of them.
    """

    SAVED = (
        "started",
        "waiting",
        "scored",
        "handed",
        "early",
        "scaled",
        "stopped",
        "elapsed",
        "failures",
        "first_failure",
    )

    def __init__(self, problem: Problem, algorithm: Algorithm, settings: Settings) -> None:
        self.problem, self.algorithm, self.settings = problem, algorithm, settings
        self.constraints = read_constraints(problem.constraints, problem.dim)
        self.driver = driver = Driver(problem, self.constraints, settings.seed, settings.max_evals)
        if settings.target is not None:
            driver.now["target"] = problem.signs[0] * settings.target
        driver.now["patience"] = settings.patience or 0
        self.stages = Stages(algorithm, driver, settings)
        self.started = False  # the first sample is drawn late, so that points from elsewhere can take its place
        self.waiting = self.scored = self.handed = 0  # the ids from `scored` on wait, and those below `handed` are out
        self.early: list[int] = []  # ids whose records wait for an earlier one
        self.scaled = not self.layout.outputs.has_nonlinear_equality  # until then, no point can be ranked
        self.stopped: Status | None = None
        self.failures: dict[str, int] = {}  # calls that gave no record, by kind
        self.first_failure = ""
        self.stepping = False  # True also if an error broke a step, and the run cannot go on
        self._began = clock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (pickled((self.problem, self.algorithm, self.settings), self.snapshot()),)

    def snapshot(self) -> list[dict[str, Any]]:
        """All that has changed since the run was made, as plain data."""
        return [{name: getattr(part, name) for name in part.SAVED} for part in self._parts]

    @property
    def _parts(self) -> tuple[Any, ...]:
        return self, self.stages, self.stages.closing, self.driver.kept, self.driver

    def restore(self, snapshot: list[dict[str, Any]]) -> None:
        """Bring a new run, made with the same settings, to a snapshot."""
        for part, saved in zip(self._parts, snapshot, strict=True):
            for name in part.SAVED:
                setattr(part, name, saved[name])
        driver = self.driver
        driver.rng, driver.generation = packed(driver.rng), packed(driver.generation)
        driver.rebind()
        if driver.algorithm is not None and self.stages.begun and self.stages.stage is not None:
            self.stages.stage.state = driver.state

    @property
    def layout(self) -> RecordLayout:
        return self.driver.kept.layout

    @property
    def incumbent(self) -> Incumbent:
        return self.driver.kept.best

    @property
    def done(self) -> bool:
        return self.stopped is not None or self.stages.finished

    @property
    def nfev(self) -> int:
        return self.stages.evals + len(self.early)

    @property
    def elapsed(self) -> float:
        """Seconds that count toward `max_time`: not those spent compiling, nor stored."""
        return clock() - self._began

    @elapsed.setter
    def elapsed(self, seconds: float) -> None:
        self._began = clock() - seconds

    @property
    def status(self) -> Status:
        return self.stopped or (self.stages.ending if self.stages.finished else "running")

    @property
    def result(self) -> Result:
        """The best so far; at any step."""
        driver, best, front = self.driver, self.driver.kept.best, self.driver.kept.front
        if ids := sorted(self.early):
            best, front = driver.kept.with_points(
                driver.generation.points[ids], driver.generation.records[ids], self.stages.evals
            )
        result = outcome.describe(self.problem, self.stages, self.status, self.nfev, best)
        result = result if front is None else outcome.with_front(result, self.problem, best, front)
        return outcome.with_failures(result, self.failures, self.first_failure) if self.failures else result

    def start(self) -> None:
        """Draw the first points, unless that has been done."""
        if not self.started:
            self.started = self.stepping = True
            self._go_on(loop.STAGE_OVER)

    def ask(self, most: int | None = None) -> tuple[Sequence[int], Floats]:
        """The ids and rows of the waiting points that are not yet handed out, or of the first `most`."""
        if not self.started:
            self.start()
        first, stop = self.handed, self.scored + self.waiting
        if self.early:
            ids = list(islice(filterfalse(set(self.early).__contains__, range(first, stop)), most))
            self.handed = ids[-1] + 1 if ids else first
            return ids, self.driver.generation.points[ids]
        self.handed = stop = stop if most is None else min(stop, first + most)
        return range(first, stop), self.driver.generation.points[first:stop].copy()

    def points(self, ids: Any) -> Floats:
        """The rows of waiting points."""
        return self.driver.generation.points[ids]

    def find(self, rows: Floats) -> dict[int, int]:
        """For each of these rows that is a point without a record, by its place among them, that point's id."""
        ids, free = {}, np.ones(self.waiting, bool)
        free[np.array(self.early, int) - self.scored] = False
        waiting = self.points(slice(self.scored, self.scored + self.waiting))
        for k, row in enumerate(rows):
            for place in np.flatnonzero(free & (waiting == row).all(axis=1))[:1].tolist():
                free[place], ids[k] = False, self.scored + place
        return ids

    def take_back(self) -> None:
        """Let `ask` hand out again the points that have no record yet."""
        self.handed = self.scored

    def tell(self, ids: Sequence[int], tables: list[Floats]) -> None:
        """Take the records of waiting points, as the `tables` of `Records`."""
        self.stepping = True
        driver, count = self.driver, len(ids)
        if len(tables) > 1 or tables[0].shape[1] != driver.kept.layout.counts[0]:
            self._fit(tables)
        if type(ids) is range and ids.start == self.scored and self.scaled and not self.early:
            driver.kept.write(driver.generation.records, slice(ids.start, ids.stop), tables)
        else:
            driver.kept.write(driver.generation.records, ids, tables)
            self.early += ids
            count = self._in_order()
        self._take(count)

    def count_as_spent(self, evals: int, seed: int) -> None:
        """Before the first `ask`: go on after evaluations whose points are lost, with draws that do not repeat them."""
        self.driver.reseed(seed)
        self.driver.now["evals"] = evals

    def count_failure(self, kind: str, cause: str) -> None:
        self.failures[kind] = self.failures.get(kind, 0) + 1
        self.first_failure = self.first_failure or cause

    def adopt(self, points: Floats, tables: list[Floats]) -> None:
        """Take the records of points that were never asked. They count, and the next stage starts from the best.

        Before the first `ask` they are the run's past: none of them is evaluated again, and a point that comes twice
        shows whether there is noise.
        """
        self.stepping = True
        driver, stages, points = self.driver, self.stages, points + 0.0  # which turns -0 into 0
        self._fit(tables)
        records = np.empty((len(points), driver.kept.layout.width))
        driver.kept.write(records, slice(None), tables)
        if not self.started:
            self._learn_from_past(points, records[:, : driver.kept.layout.cells[-1].stop])
        driver.adopt(points, records)
        stages.offer(points, records)
        self._cut_to_budget()

    def evaluate(self, objective: Handle, allowance: int) -> None:
        """Let the loop call a compiled objective, that many times or until the ticker ticks."""
        self.stepping = True
        self.driver.slice = objective, self.stages.evals + allowance, ticker.count
        try:
            self.waiting = self.stages.go_on(self.driver.advance())
        finally:
            self.driver.slice = NOTHING, 0, 0
        self.handed = self.scored = int(self.driver.now["scored"])
        self.stepping = False
        self.check_time()

    @property
    def can_evaluate(self) -> bool:
        """Whether `evaluate` may be used now."""
        return self.scaled and not self.early and 0 not in self.layout.counts and self.settings.callback is None

    def check_time(self) -> None:
        limit = self.settings.max_time
        if limit is None or self.done:
            return
        if self.elapsed >= limit:
            self.stopped = "time"
            self.stages.closing.weigh()
        elif self.scaled and self.stages.keep_time(self.elapsed / limit, self.handed - self.scored):
            self.stepping = True
            self._cut_to_budget()

    def _fit(self, tables: list[Floats]) -> None:
        if (counts := [table.shape[1] for table in tables]) != self.layout.counts:
            old = self.driver.kept.layout
            self.driver.widen(counts)
            new = self.driver.kept.layout
            self.stages.known = [(trial, new.widened(records, old)) for trial, records in self.stages.known]

    def _in_order(self) -> int:
        """How many of the early records can enter the loop."""
        if not self.scaled:
            if len(self.early) < self.waiting:
                return 0
            first = min(len(self.settings.x0), self.waiting - 1)  # x0 may well lie on the equalities
            self.layout.scale_equalities(self.driver.generation.records[first : self.waiting], linear=False)
            self.scaled = True
        early, count = set(self.early), 0
        while self.scored + count in early:
            count += 1
        self.early = [k for k in self.early if k >= self.scored + count]
        return count

    def _take(self, count: int) -> None:
        ends_generation = count == self.waiting
        if ends_generation:
            self._go_on(self.driver.advance(count))
        elif count:
            self.waiting, self.scored = self.driver.advance(count), self.scored + count
            self.handed = max(self.handed, self.scored)
        self.stepping = False
        if ends_generation and self.settings.callback is not None and self._callback_stops() and not self.done:
            self.stopped = "callback"
        if self.settings.max_time is not None:
            self.check_time()

    def _go_on(self, code: int) -> None:
        self.waiting = code if code > 0 else self.stages.go_on(code)
        self.handed = self.scored = 0
        self.stepping = False

    def _learn_from_past(self, points: Floats, records: Floats) -> None:
        _, first, same = np.unique(points, axis=0, return_index=True, return_inverse=True)
        if self.stages.noisy is None and len(first) < len(points):
            self.stages.set_noisy(noise.differ(records[first[same.ravel()]], records))
        if not self.stages.noisy:
            self.driver.use_memory()
        if not self.scaled and len(points) >= TYPICAL_POINTS:
            self.layout.scale_equalities(records[:TYPICAL_POINTS], linear=False)
            self.scaled = True

    def _cut_to_budget(self) -> None:
        """Drop the waiting points that the budget no longer covers, as after points from elsewhere."""
        driver, stages, early = self.driver, self.stages, set(self.early)
        untold = [k for k in range(self.scored, self.scored + self.waiting) if k not in early]
        if not self.started:
            on_target = driver.kept.best.now["cost"] <= driver.now["target"]
            if on_target or stages.left <= 0 or driver.now["unseen"] == 0:
                self.started = True
                self._go_on(loop.TARGET if on_target else loop.STAGE_OVER)
        elif len(untold) > (left := max(stages.left - len(early), 0)):
            late = sorted(k for k in early if k > untold[left])
            driver.adopt(driver.generation.points[late], driver.generation.records[late])
            self.early = [k for k in self.early if k < untold[left]]
            driver.now["queued"], self.waiting = untold[left], untold[left] - self.scored
            self.handed = min(self.handed, untold[left])
            if not left:
                self._take(self._in_order() if self.waiting else 0)
        self.stepping = False

    def _callback_stops(self) -> bool:
        assert self.settings.callback is not None
        try:
            return bool(self.settings.callback(self.result))
        except StopIteration:
            return True


def _unpickle(stored: bytes) -> Run:
    load = pickle.Unpickler(io.BytesIO(stored)).load
    run = Run(*load())
    run.restore(load())
    return run
