"""What a replication is given: the user's choices, its tables, and a way to spread its work."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from pandas import DataFrame

from metaopt.core.arrays import Floats
from metaopt.errors import InputError, unknown
from metaopt.evaluation.pools.processes import Processes
from metaopt_problems.effort.models import create
from metaopt_problems.effort.models.threads import one_thread
from metaopt_problems.effort.tables import Table, load
from metaopt_problems.effort.validation.splits import Split

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Study:
    """How to run a replication."""

    data: Sequence[str] = ()  # some of the paper's tables, or the user's file; empty for all of the paper's
    seed: int = 0
    repeats: int | None = None  # of each cross-validation or run; None leaves it to the paper's module
    workers: int = 1
    show: Callable[..., None] = lambda done, note="", total=None: None  # as `output.progress` yields it
    reading: Mapping[str, Any] = field(default_factory=dict)  # how to read the user's file: its sheet or decimal mark
    notes: list[str] = field(default_factory=list)  # caveats, shown with the results

    def tables(self, names: Sequence[str], **reading: Any) -> dict[str, Table]:
        """Those of a paper's tables that were asked for. Unasked, one that cannot be had is left out, noted."""
        asked = [name.strip().lower() for name in self.data]
        if strays := set(asked) - set(names):
            raise unknown("table of this paper", min(strays), names)
        tables, missed = {}, []
        for name in (name for name in names if name in asked or not asked):
            try:
                tables[name] = load(name, **reading)
            except InputError as error:
                if asked:
                    raise
                missed.append(str(error))
        if not tables:
            raise InputError(missed[0])
        self.notes.extend(f"A table is left out: {cause}." for cause in missed)
        return tables

    def held_out(self, jobs: Sequence[tuple[str, DataFrame, Floats, Sequence[Split]]]) -> list[Floats]:
        """For each spec, inputs, efforts and splits, the estimates of `Model.held_out`."""
        return self.map(_held_out, [(*job, self.seed) for job in jobs])

    def map(self, function: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]]) -> list[Answer]:
        """`function(*job)` for each job, in order, with progress. Put long jobs first; all must be picklable."""
        answers = {}
        self.show(0, total=len(jobs))
        for number, answer in self._finish(function, jobs):
            answers[number] = answer
            self.show(len(answers), total=len(jobs))
        return [answers[number] for number in range(len(jobs))]

    def _finish(self, function: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Answer]]:
        if self.workers == 1 or len(jobs) == 1:
            with one_thread():  # as in a worker: the number of threads can change BLAS's rounding
                yield from ((number, function(*job)) for number, job in enumerate(jobs))
            return
        waiting = enumerate(jobs)
        under_way: dict[Future[Answer], int] = {}
        with closing(Processes(function, self.workers)) as pool:
            while True:
                for number, job in islice(waiting, self.workers - len(under_way)):
                    under_way[pool.submit(*job)] = number
                if not under_way:
                    return
                for future in wait(under_way, return_when=FIRST_COMPLETED).done:
                    yield under_way.pop(future), future.result()


def _held_out(spec: str, X: DataFrame, y: Floats, splits: Sequence[Split], seed: int) -> Floats:
    return create(spec).held_out(X, y, splits, seed)
