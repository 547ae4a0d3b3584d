"""The runner: hands out the runs that a store lacks, in batches, and stores them as they come back."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice

from metaopt.errors import InputError
from metaopt.experiments.batches import Delivery
from metaopt.experiments.plan import MAIN, Outcome, Plan, Run
from metaopt.experiments.store import Store
from metaopt.files import messages
from metaopt.parallel.pool import Crashed, Pool

_MOST_IN_BATCH = 2000
_CRASHED = Outcome(error="the worker process died, twice: a crash in compiled code, an exit, or too little memory")


class Runner:
    """One stage of an experiment."""

    def __init__(self, plan: Plan, store: Store, pool: Pool) -> None:
        self.plan, self.store, self.pool = plan, store, pool
        missing = [plan.runs - store.count_finished(plan.stage, task, plan.runs) for task in plan.tasks]
        self.unfinished = [(task, count) for task, count in zip(plan.tasks, missing, strict=True) if count]
        self.left = sum(missing)
        self.waiting = self._missing_runs()
        self.returned: deque[Run] = deque()  # from batches that ran out of time
        self.suspects: deque[Run] = deque()  # from batches whose worker died; each is run alone
        self.under_way: dict[Future[Delivery], tuple[list[Run], bool]] = {}  # the batch, and whether it is a suspect
        self.batch_size = 1

    def finish(self, progress: bool = True) -> None:
        """Make every missing run."""
        total, wanted = len(self.plan.tasks) * self.plan.runs, self.left
        is_main = self.plan.stage == MAIN
        if wanted < total and is_main and progress:
            messages.inform(f"{total - wanted:,} of {total:,} runs are already in {self.store.folder}.")
        if not wanted:
            return
        self.pool.expect(sum(task.likely_seconds() * count for task, count in self.unfinished))
        with messages.progress("Running" if is_main else "Confirming", wanted, shown=progress) as show:
            while self.left:
                self._step()
                if self.left < wanted:  # the pace counts from the first run, since start-up is not repeated
                    show(wanted - self.left, f"{total - self.left:,} of {total:,} runs")

    def _step(self) -> None:
        self._fill_pool()
        done = wait(self.under_way, timeout=0.5, return_when=FIRST_COMPLETED).done
        finished: list[tuple[Run, Outcome]] = []
        try:
            for future in done:
                finished += self._collect(future)
            self.left -= len(finished)
            if not self.pool.here:  # so that workers do not wait for the disk
                self._fill_pool()
        finally:
            self.store.add(self.plan.stage, finished)

    def _missing_runs(self) -> Iterator[Run]:
        """Run 1 of every task, then runs 2 to 4, 5 to 16 and so on.

        So workers compile different kernels at first and share them through the disk cache, mistakes show early, and
        the time left and a half-way report rest on all tasks.
        """
        plan = self.plan
        first = last = 1
        while first <= plan.runs:
            numbers = range(first, min(last, plan.runs) + 1)
            for task, missing in self.unfinished:
                finished = self.store.finished(plan.stage, task, numbers) if missing < plan.runs else ()
                yield from (Run(task, n, task.seed(plan.seed, plan.stage, n)) for n in numbers if n not in finished)
            first, last = last + 1, min(4 * last, last + 10_000)

    def _fill_pool(self) -> None:
        slots = self.pool.slots()
        while len(self.under_way) < slots:
            suspect = bool(self.suspects)
            batch = [self.suspects.popleft()] if suspect else self._next_batch(slots)
            if not batch:
                return
            self.under_way[self.pool.submit(batch, 2 * self.pool.call_seconds)] = batch, suspect

    def _next_batch(self, slots: int) -> list[Run]:
        share = self.left // (2 * slots - 1)  # smaller near the end, so that all workers end together
        size = max(min(self.batch_size, share), 1)
        batch = [self.returned.popleft() for _ in range(min(size, len(self.returned)))]
        return batch + list(islice(self.waiting, size - len(batch)))

    def _collect(self, future: Future[Delivery]) -> list[tuple[Run, Outcome]]:
        batch, suspect = self.under_way.pop(future)
        if future.cancelled():  # by a cluster that was restarted
            self.returned.extend(batch)
            return []
        error = future.exception()
        if isinstance(error, Crashed):
            if suspect:
                return [(batch[0], _CRASHED)]
            self.suspects.extend(batch)
            return []
        if error is not None:  # not a run's own, which comes back as its outcome
            raise InputError(f"a worker could not take its runs: {type(error).__name__}: {error}") from error
        outcomes, pace = future.result()
        self.returned.extend(batch[len(outcomes) :])
        fitting = int(self.pool.call_seconds / max(pace, 1e-6))
        self.batch_size = max(min(fitting, 8 * self.batch_size, _MOST_IN_BATCH), 1)
        return list(zip(batch, outcomes, strict=False))
