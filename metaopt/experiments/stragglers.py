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
    """Names slow runs on standard error, each case once. It has a thread, since runs may be made in the main one."""

    def __init__(self) -> None:
        self.under_way: dict[PlannedRun, tuple[list[PlannedRun], float]] = {}  # by first run: a batch, and since when
        self.paces: dict[tuple[str, str], float] = {}  # by case and competitor: the seconds that its latest runs took
        self.named: set[str] = set()
        self.closed = threading.Event()
        threading.Thread(target=self._look_on, daemon=True).start()

    def watch(self, batches: Iterable[list[PlannedRun]]) -> None:
        """Note which batches are under way now."""
        now = time.monotonic()
        self.under_way = {each[0]: self.under_way.get(each[0], (each, now)) for each in batches if may_hang(each[0])}

    def learn(self, finished: Sequence[PlannedRun], pace: float) -> None:
        """Note that these runs took `pace` seconds each."""
        for run in finished:
            self.paces[run.task.case.id, run.task.competitor.id] = pace

    def close(self) -> None:
        self.closed.set()

    def _look_on(self) -> None:
        while not self.closed.wait(_LOOK_SECONDS):
            for batch, began in self.under_way.values():
                seconds = time.monotonic() - began
                if seconds >= _LEAST_SECONDS and batch[0].task.case.id not in self.named:
                    self._judge(batch, seconds)

    def _judge(self, batch: list[PlannedRun], seconds: float) -> None:
        case = batch[0].task.case
        labels = {run.task.competitor.id: run.task.competitor.label for run in batch}
        slowest: dict[str, float] = {}  # of each case
        compiled = set()  # the competitors that have finished a run
        for (case_id, competitor_id), pace in self.paces.copy().items():
            slowest[case_id] = max(pace, slowest.get(case_id, 0.0))
            compiled.add(competitor_id)
        if seconds < _FIRST_SECONDS and not labels.keys() <= compiled:
            return
        like = slowest.get(case.id) or min(slowest.values(), default=0.0)
        if seconds <= _TIMES_ITS_LIKE * like:
            return
        self.named.add(case.id)
        first, *others = labels.values()
        who = f"{first} or a rival" if others else first
        where = f"others took {like:.2g} s" if like else "no run has finished yet"
        messages.inform(f"A run of {who} on {case.label} is still going after {seconds:.0f} s, and {where}.")
