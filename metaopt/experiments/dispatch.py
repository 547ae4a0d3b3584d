"""Handing runs out to a pool in batches, and trying again those whose worker was lost."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing

from metaopt.errors import InputError
from metaopt.evaluation.pools.pool import Crashed, Pool, TimedOut
from metaopt.experiments.batches import Delivery
from metaopt.experiments.plan import Outcome, PlannedRun
from metaopt.experiments.stragglers import Stragglers, may_hang

Finished = list[tuple[PlannedRun, Outcome]]

_MOST_IN_BATCH = 2000
_CRASHED = Outcome(error="the worker process died, twice: a crash in compiled code, an exit, or too little memory")
_HUNG = Outcome(error="it ran far past the time limit and was ended: a call of the objective may hang")


def make_runs(pool: Pool, runs: Sequence[PlannedRun]) -> list[Outcome]:
    """The outcomes of a few runs that are not to be stored."""
    finished: Finished = []
    pool.expect(sum(run.task.likely_seconds() for run in runs))
    BatchDispatcher(pool, runs, len(runs), finished.extend).finish()
    outcomes = dict(finished)
    return [outcomes[run] for run in runs]


class BatchDispatcher:
    """Makes `count` runs, and passes them to `save` as they come back."""

    def __init__(self, pool: Pool, runs: Iterable[PlannedRun], count: int, save: Callable[[Finished], None]) -> None:
        self.pool, self.waiting, self.left, self.save = pool, iter(runs), count, save
        self.returned: deque[PlannedRun] = deque()  # from batches that ran out of time
        self.suspects: deque[PlannedRun] = deque()  # from batches whose worker died or hung; each is run alone
        self.under_way: dict[Future[Delivery], tuple[list[PlannedRun], bool]] = {}  # each batch, and if it is a suspect
        self.batch_size = 1
        self.stragglers = Stragglers()

    def finish(self) -> None:
        with closing(self.stragglers):
            while self.left:
                self._step()

    def _step(self) -> None:
        self._fill_pool()
        done = wait(self.under_way, timeout=0.5, return_when=FIRST_COMPLETED).done
        finished: Finished = []
        try:
            for future in done:
                finished += self._collect(future)
            self.left -= len(finished)
            if not self.pool.here:  # so that workers do not wait for the disk
                self._fill_pool()
        finally:
            self.save(finished)

    def _fill_pool(self) -> None:
        slots = self.pool.slots()
        while len(self.under_way) < slots:
            suspect = bool(self.suspects)
            batch = [self.suspects.popleft()] if suspect else self._next_batch(slots)
            if not batch:
                break
            if self.pool.here:
                self.stragglers.watch([batch])
            self.under_way[self.pool.submit(batch, 2 * self.pool.call_seconds)] = batch, suspect
        # A cluster does not say which batches have begun, but the oldest has.
        begun = (batch for k, (future, (batch, _)) in enumerate(self.under_way.items()) if future.running() or not k)
        self.stragglers.watch(begun)

    def _next_batch(self, slots: int) -> list[PlannedRun]:
        share = self.left // (2 * slots - 1)  # smaller near the end, so that all workers end together
        batch: list[PlannedRun] = []
        while len(batch) < max(min(self.batch_size, share), 1):
            if (run := self.returned.popleft() if self.returned else next(self.waiting, None)) is None:
                break
            # Code that may hang shares no batch with another case, so that it can be named.
            if batch and run.task.case is not batch[-1].task.case and (may_hang(run) or may_hang(batch[-1])):
                self.returned.appendleft(run)
                break
            batch.append(run)
        return batch

    def _collect(self, future: Future[Delivery]) -> Finished:
        batch, suspect = self.under_way.pop(future)
        if future.cancelled():  # by a cluster that was restarted
            self.returned.extend(batch)
            return []
        error = future.exception()
        if isinstance(error, TimedOut) and len(batch) == 1:
            return [(batch[0], _HUNG)]
        if isinstance(error, Crashed | TimedOut):
            if suspect:
                return [(batch[0], _CRASHED)]
            self.suspects.extend(batch)
            return []
        if error is not None:  # not a run's own, which comes back as its outcome
            raise InputError(f"a worker could not take its runs: {type(error).__name__}: {error}") from error
        outcomes, pace = future.result()
        self.returned.extend(batch[len(outcomes) :])
        self.stragglers.learn(batch[: len(outcomes)], pace)
        fitting = int(self.pool.call_seconds / max(pace, 1e-6))
        self.batch_size = max(min(fitting, 8 * self.batch_size, _MOST_IN_BATCH), 1)
        return list(zip(batch, outcomes, strict=False))
