"""Keeping a pool's workers busy with a run's points. Records are taken as they come, in any order."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from metaopt.core import interrupts
from metaopt.engine.costly.intake import Intake
from metaopt.engine.outcome import point_in_words
from metaopt.evaluation.calls import Records
from metaopt.evaluation.pools.pool import Crashed, Pool, TimedOut

_CALL_SECONDS = 0.02  # of points that travel together, to hide the hand-over
_LOOK_SECONDS = 0.05  # between looks at Ctrl-C, the time limit and the progress bar


class Dispatch:
    """The pool calls an `Attempt`."""

    def __init__(self, intake: Intake, pool: Pool) -> None:
        self.intake, self.run, self.pool = intake, intake.run, pool
        self.under_way: dict[Future[Any], tuple[Sequence[int], float]] = {}  # with the time of submission
        self.finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self.returned: deque[Sequence[int]] = deque()  # ids that were out, and have to go again
        self.pace = _CALL_SECONDS  # seconds that a point takes

    def to_end(self, watch: Callable[[], None]) -> None:
        run = self.run
        with interrupts.guarded(lambda: not self.pool.here):
            try:
                while not run.done:
                    self._fill()
                    self._wait(watch)
                started = list(self.under_way)[: self.pool.workers]  # at the time limit; they are paid for
                while self.under_way.keys() & started:
                    self._wait(watch)
            except BaseException:
                if not run.stepping:
                    self._salvage()
                raise

    def _fill(self) -> None:
        run, slots = self.run, self.pool.slots()
        while len(self.under_way) < slots:
            ids = self.returned.popleft() if self.returned else run.ask(self._size())[0]
            if not len(ids):
                return
            before = run.stages.evals - run.scored
            future = self.pool.submit(run.points(list(ids)), [before + each for each in ids])
            self.under_way[future] = ids, perf_counter()
            future.add_done_callback(self.finished.put)

    def _size(self) -> int:
        """How many points go in one call. It is one wherever a failure or a kill must cost no other."""
        run, calls = self.run, self.intake.calls
        share = -(-(run.scored + run.waiting) // max(self.pool.workers, 1))
        if run.problem.timeout is not None or self.intake.singly:
            return 1
        if calls.vectorized:
            return calls.unlike_dim(share, run.problem.dim) if not run.nfev else share
        return 1 if run.problem.on_error == "skip" else max(min(int(_CALL_SECONDS / self.pace), share), 1)

    def _wait(self, watch: Callable[[], None]) -> None:
        with suppress(Empty):
            self._collect(self.finished.get(timeout=_LOOK_SECONDS))
        interrupts.check()
        self.run.check_time()
        watch()

    def _collect(self, future: Future[Any]) -> None:
        ids, began = self.under_way.pop(future)
        if future.cancelled():  # by a cluster that was restarted
            self.returned.append(ids)
            return
        calls, error = self.intake.calls, future.exception()
        if error is None:
            records, seconds = future.result()
        elif isinstance(error, Crashed | TimedOut):
            interrupts.check()  # a batch system's signal ends the workers too, and no point is to blame
            records, seconds = Records(calls.failed(0).tables, error), perf_counter() - began
        else:
            if isinstance(error, BrokenExecutor):  # which does not say whose call broke it
                points = self.run.points([ids[0], *(each[0] for each, _ in self.under_way.values())])
                error.add_note(f"with calls at {', '.join(point_in_words(self.run.problem, x) for x in points[:8])}")
            raise error
        if len(ids) > 1 and (error or (calls.vectorized and records.error and not records.size)):
            if error is None and self.run.problem.on_error == "raise":
                raise records.error
            self.returned.extend([each] for each in ids)  # to find the point that is to blame
            return
        self.pace = max(seconds / max(records.size, 1), 1e-9)
        if (settled := self.intake.take(ids, records, seconds)) < len(ids):
            self.returned.append(ids[settled:])

    def _salvage(self) -> None:
        """Keep what has been evaluated by the time that the run is broken off."""
        for future in [each for each in self.under_way if each.done() and not each.cancelled()]:
            if future.exception() is None:
                records, seconds = future.result()
                with suppress(Exception):
                    self.intake.take(self.under_way[future][0], Records(records.tables), seconds)
