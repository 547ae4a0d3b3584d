"""Naming a run that takes far longer than its like, while it is still under way."""

import math
import threading
import time
from collections.abc import Iterable, Sequence

from metaopt.experiments.plan import PlannedRun
from metaopt.files import messages

_TIMES_ITS_LIKE = 20
_LEAST_SECONDS = 5.0
_FIRST_SECONDS = 30.0  # for a competitor's first run, which may have to compile
_LOOK_SECONDS = 0.5


def may_hang(run: PlannedRun) -> bool:
    """Whether nothing is known of a run's time, as with a user's own code."""
    return math.isinf(run.task.likely_seconds())


class Stragglers:
    """Looks on from a thread, since the runs may be made in the main one. Each case is named once."""

    def __init__(self) -> None:
        self.under_way: dict[int, tuple[list[PlannedRun], float]] = {}  # each batch, and since when
        self.paces: dict[str, dict[str, float]] = {}  # by case and competitor: the seconds that its latest runs took
        self.compiled: set[str] = set()  # the competitors that have finished a run
        self.named: set[str] = set()
        self.closed = threading.Event()
        threading.Thread(target=self._look_on, daemon=True).start()

    def watch(self, batches: Iterable[list[PlannedRun]]) -> None:
        """Hear which batches are under way now."""
        now = time.monotonic()
        self.under_way = {id(each): self.under_way.get(id(each), (each, now)) for each in batches if may_hang(each[0])}

    def learn(self, finished: Sequence[PlannedRun], pace: float) -> None:
        for task in {run.task for run in finished}:
            self.compiled.add(task.competitor.id)
            self.paces.setdefault(task.case.id, {})[task.competitor.id] = pace

    def close(self) -> None:
        self.closed.set()

    def _look_on(self) -> None:
        while not self.closed.wait(_LOOK_SECONDS):
            for batch, began in self.under_way.values():
                self._judge(batch, time.monotonic() - began)

    def _judge(self, batch: list[PlannedRun], seconds: float) -> None:
        case, competitors = batch[0].task.case, {run.task.competitor.id: run.task.competitor.label for run in batch}
        if case.id in self.named or seconds < (
            _LEAST_SECONDS if competitors.keys() <= self.compiled else _FIRST_SECONDS
        ):
            return
        slowest = {name: max(each.copy().values(), default=0.0) for name, each in self.paces.copy().items()}
        like = slowest.get(case.id) or min(slowest.values(), default=0.0)
        if seconds > _TIMES_ITS_LIKE * like:
            self.named.add(case.id)
            first, *others = competitors.values()
            who = f"{first} or a rival" if others else first
            where = f"others took {like:.2g} s" if like else "no run has finished yet"
            messages.inform(f"A run of {who} on {case.label} is still going after {seconds:.0f} s, and {where}.")
