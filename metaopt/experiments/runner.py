"""The runner: hands out the runs that a store lacks, in batches, and stores them as they come back."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice

from metaopt.core.errors import InputError
from metaopt.experiments.batch import Delivery, Run
from metaopt.experiments.plan import Outcome, Plan
from metaopt.experiments.pools import Pool
from metaopt.experiments.store import Store

_MOST_IN_BATCH = 2000
_CRASHED = Outcome(error="the worker process died, twice: a crash in compiled code, an exit, or too little memory")


class Runner:
    def __init__(self, plan: Plan, store: Store, pool: Pool) -> None:
        self.plan, self.store, self.pool = plan, store, pool
        self.total = len(plan.tasks) * plan.runs
        self.left = self.total - sum(store.count_finished(plan.stage, task, plan.runs) for task in plan.tasks)
        self.waiting = self._missing_runs()
        self.returned: deque[Run] = deque()  # from batches that ran out of time
        self.suspects: deque[Run] = deque()  # from batches whose worker died; each is run alone
        self.flying: dict[Future[Delivery], tuple[list[Run], bool]] = {}  # the batch, and whether it is a suspect
        self.batch_size = 1

    def steps(self) -> Iterator[None]:
        """Make every missing run, pausing at least twice a second so that progress can be shown."""
        while self.left:
            self._fill_pool()
            done = wait(self.flying, timeout=0.5, return_when=FIRST_COMPLETED).done
            finished = [pair for future in done for pair in self._collect(future)]
            self.left -= len(finished)
            try:
                if self.pool.slots() > 1:  # so that workers do not wait for the disk
                    self._fill_pool()
            finally:
                self.store.add(self.plan.stage, finished)
            yield

    def _missing_runs(self) -> Iterator[Run]:
        """Run 1 of every task, then runs 2 to 4, 5 to 16 and so on.

        So workers compile different kernels at first and share them through the disk cache, mistakes show early, and
        the time left and a half-way report rest on all tasks.
        """
        plan, first, last = self.plan, 1, 1
        while first <= plan.runs:
            numbers = range(first, min(last, plan.runs) + 1)
            for task in plan.tasks:
                finished = self.store.finished(plan.stage, task, numbers)
                yield from (Run(task, n, task.seed(plan.seed, plan.stage, n)) for n in numbers if n not in finished)
            first, last = last + 1, min(4 * last, last + 10_000)

    def _fill_pool(self) -> None:
        slots = max(self.pool.slots(), 1)  # one batch waits for a cluster's first worker
        while len(self.flying) < slots:
            suspect = bool(self.suspects)
            batch = [self.suspects.popleft()] if suspect else self._next_batch(slots)
            if not batch:
                return
            self.flying[self.pool.submit(batch)] = batch, suspect

    def _next_batch(self, slots: int) -> list[Run]:
        size = max(min(self.batch_size, self.left // (2 * slots)), 1)  # smaller near the end, so that all end together
        batch = [self.returned.popleft() for _ in range(min(size, len(self.returned)))]
        return batch + list(islice(self.waiting, size - len(batch)))

    def _collect(self, future: Future[Delivery]) -> list[tuple[Run, Outcome]]:
        batch, suspect = self.flying.pop(future)
        if future.cancelled():  # by a cluster that was restarted
            self.returned.extend(batch)
            return []
        error = future.exception()
        if isinstance(error, self.pool.crashes):
            if suspect:
                return [(batch[0], _CRASHED)]
            self.suspects.extend(batch)
            return []
        if error is not None:  # not a run's own, which comes back as its outcome
            raise InputError(f"a worker could not take its runs: {type(error).__name__}: {error}") from error
        outcomes, pace = future.result()
        self.returned.extend(batch[len(outcomes) :])
        fitting = int(self.pool.batch_seconds / max(pace, 1e-6))
        self.batch_size = max(min(fitting, 8 * self.batch_size, _MOST_IN_BATCH), 1)
        return list(zip(batch, outcomes, strict=False))
