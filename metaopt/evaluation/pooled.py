"""The backend that evaluates points on a pool. No numba here, so that workers start quickly."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Self, TypeVar

from metaopt.core import interrupts, ticker
from metaopt.core.arrays import Floats
from metaopt.core.seeds import derive_seed
from metaopt.errors import was_interrupted
from metaopt.evaluation.backend import Backend, Evaluated
from metaopt.evaluation.calls import Calls, Records
from metaopt.evaluation.dispatch import CallDispatcher, Reply, Unattributed
from metaopt.evaluation.pools import open_pool
from metaopt.evaluation.pools.generators import Generators
from metaopt.evaluation.pools.packing import can_travel, portable
from metaopt.evaluation.pools.pool import Pool, count_workers

_CALL_SECONDS = 0.02  # of points that travel together, to hide the hand-over
_WAIT_SECONDS = 0.05  # before the owner can look at Ctrl-C, the time limit and the progress bar again
_MOST_NAMED = 8  # points in a message

Point = TypeVar("Point")


@dataclass(frozen=True)
class _Points:
    ids: list[int]
    rows: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.ids[part], self.rows[part])


class PoolBackend(Backend):
    """Queues all the points that it is given, and splits them among the workers.

    A call that fails comes back as one id with its error: the function's own, `Crashed` or `TimedOut`. An error for
    which no point is to blame is raised.

    Args:
        calls: The user's functions.
        workers: As in `open_pool`.
        seed: With a point's id, it seeds the noise that a worker process draws for that point.
        timeout: Seconds after which a call is ended.
        skip_errors: The owner goes on after a failure, so a failure must cost no other point.
        singly: Send one point to a call, unless the function is vectorised. The owner may change this attribute.
    """

    def __init__(
        self, calls: Calls, workers: object, *, seed: int, timeout: float | None, skip_errors: bool, singly: bool
    ) -> None:
        self.calls = calls
        self.timeout = timeout
        self.skip_errors = skip_errors
        self.singly = singly
        self._pool = _choose_pool(_Evaluate(calls, seed, skip_errors), workers, timeout, skip_errors)
        self._dispatcher: CallDispatcher[_Points, Records] = CallDispatcher(self._pool, _CALL_SECONDS)
        self._generation = 0  # how many points were last submitted together
        self._any_finished = False

    @property
    def free(self) -> int:
        return sys.maxsize

    def submit(self, ids: Sequence[int], points: Floats) -> None:
        if len(ids):
            self._generation = len(ids)
            self._dispatcher.add(_Points([int(each) for each in ids], points.copy()))

    def collect(self) -> list[Evaluated]:
        # Calls begin only here, so the owner has stored what finished before its worker gets another point.
        with interrupts.guarded(lambda: not self._pool.here):
            self._dispatcher.send(self._call_size())
            self._receive()
        return self._take()

    def drain(self, wait: bool) -> list[Evaluated]:
        """Forget the queued points. Without `wait` the run is being broken off, so failures are left out too."""
        dispatcher = self._dispatcher
        if wait:
            begun = list(dispatcher.under_way)[: self._pool.workers]  # a cluster holds a backlog behind these
            with interrupts.guarded(lambda: True):
                while dispatcher.under_way.keys() & begun:
                    self._pool.slots()  # which raises if a cluster is lost
                    self._receive()
        dispatcher.salvage()
        dispatcher.queued.clear()
        return [each for each in self._take() if wait or each.error is None]

    def close(self) -> None:
        self._pool.close()

    def _call_size(self) -> int:
        """How many points go in one call. It is one wherever a failure or a kill must cost no other."""
        if self.timeout is not None:
            return 1
        share = max(math.ceil(self._generation / max(self._pool.workers, 1)), 1)
        if self.calls.vectorized:
            queued = self._dispatcher.queued
            if queued and not self._any_finished:
                return self.calls.unlike_dim(share, queued[0].items.rows.shape[1])
            return share
        if self.singly or self.skip_errors:
            return 1
        return min(self._dispatcher.fitting, share)

    def _receive(self) -> None:
        try:
            self._dispatcher.receive(_WAIT_SECONDS)
        except BrokenExecutor as error:  # which does not say whose call broke it
            calls = list(self._dispatcher.under_way.values())[:_MOST_NAMED]
            points = [str(self.calls.form.decode(call.items.rows[0])) for call in calls]
            error.add_note(f"with calls at {', '.join(points)}")
            raise
        interrupts.check()

    def _take(self) -> list[Evaluated]:
        evaluated = []
        for each in self._dispatcher.take():
            records = self.calls.failed(1) if each.results is None else each.results
            tables, _, further, gradients = records
            evaluated.append(Evaluated(each.items.ids, tables, each.seconds, each.error, further, gradients))
            self._any_finished = True
        return evaluated


class _Evaluate:
    """The function of the pool. A copy in another process seeds its generators for each point."""

    def __init__(self, calls: Calls, seed: int, skip_errors: bool) -> None:
        self.calls = calls
        self.seed = seed
        self.skip_errors = skip_errors
        self.generators: Generators | None = None  # only a copy has them
        self.was_called = False

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.generators = Generators()

    def __call__(self, points: _Points) -> Reply[Records]:
        calls = self.calls
        if self.generators is not None:
            calls = replace(calls, prepare=partial(self._seed_each, self.generators, points.ids))
            self.generators.seed(derive_seed(self.seed, "batch", points.ids[0]))
        began = perf_counter()
        with ticker.ticking():
            try:
                records = calls.evaluate(points.rows.copy())  # the function may change rows that must be sent again
                error = records.error
            except BaseException as raised:  # by a call on all the rows
                if len(points) > 1:
                    if was_interrupted(raised) or (calls.vectorized and not self.skip_errors):
                        raise
                    raise Unattributed from None
                records = calls.failed(0)
                error = raised
        seconds = perf_counter() - began
        if self.generators is not None:
            error = None if error is None else portable(error)
            if not self.was_called:  # the function may make its generator on first use
                self.generators.find_new()
        self.was_called = True
        return Reply(records._replace(error=None), records.size, seconds, error)

    def _seed_each(self, generators: Generators, ids: list[int], points: Iterable[Point]) -> Iterator[Point]:
        for id, point in zip(ids, points, strict=True):
            generators.seed(derive_seed(self.seed, "point", id))
            yield point


def _choose_pool(evaluate: _Evaluate, workers: object, timeout: float | None, skip_errors: bool) -> Pool:
    if isinstance(workers, Integral):
        workers = count_workers(workers)
    if workers in (None, 1) and timeout is None and not can_travel(evaluate):
        return Pool(evaluate)  # in this process, its errors can still be skipped
    return open_pool(evaluate, workers, timeout, contained=skip_errors)
