"""Sending items to a pool, several to a call. An item is a point of a run, or a run of an experiment."""

from collections import deque
from collections.abc import Sized
from concurrent.futures import Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Generic, Protocol, Self, TypeVar

from metaopt.core import interrupts
from metaopt.errors import was_interrupted
from metaopt.evaluation.pools.pool import Crashed, Pool, TimedOut

_MOST_GROWTH = 8  # of a call over the one before it, since a few quick items say little about the others


class Sliceable(Sized, Protocol):
    """Some items, such as a list."""

    def __getitem__(self, part: slice, /) -> Self: ...


Items = TypeVar("Items", bound=Sliceable)
Results = TypeVar("Results")


class Unattributed(Exception):
    """Raised by a pool's function if one of several items failed, and it cannot tell which."""


@dataclass(frozen=True)
class Reply(Generic[Results]):
    """What a pool's function returns for some items. It may stop early, once it has dealt with one."""

    results: Results
    count: int  # the results are those of this many items, from the first
    seconds: float  # that the call took
    error: BaseException | None = None  # what the next item raised


@dataclass(frozen=True)
class Settled(Generic[Items, Results]):
    """Items with their results, or a single item with its error."""

    items: Items
    results: Results | None
    seconds: float  # that each item took
    error: BaseException | None = None


@dataclass
class Parcel(Generic[Items]):
    """Items that are queued together, or are under way together."""

    items: Items
    suspect: bool = False  # its one item was in a call that failed
    sent_at: float = 0.0


class CallDispatcher(Generic[Items, Results]):
    """Keeps a pool busy with the items that were added. The pool's function takes some, and returns a `Reply`.

    Items that a call did not begin, or whose call was cancelled, are sent again. When a call of several items crashes
    or times out, each is sent again alone, so that only the one to blame fails. With `retry_crashes`, an item that
    was alone from the start also gets a second call.

    Its owner calls `send`, `receive` and `take` in turn. What has finished is kept until it is taken, so it survives
    an exception from the other two.
    """

    def __init__(self, pool: Pool, call_seconds: float, retry_crashes: bool = False) -> None:
        self.pool = pool
        self.call_seconds = call_seconds
        self.retry_crashes = retry_crashes
        self.fitting = 1  # how many items take about `call_seconds`, at the pace of the latest call
        self.queued: deque[Parcel[Items]] = deque()
        self.under_way: dict[Future[Reply[Results]], Parcel[Items]] = {}  # the oldest first
        self._ended: SimpleQueue[Future[Reply[Results]]] = SimpleQueue()
        self._finished: list[Settled[Items, Results]] = []

    @property
    def has_room(self) -> bool:
        """Whether the pool can take another call."""
        return len(self.under_way) < self.pool.slots()

    def add(self, items: Items) -> None:
        """Queue items. They may be split among calls, and share no call with items that are added apart."""
        if len(items):
            self.queued.append(Parcel(items))

    def send(self, size: int) -> None:
        """Begin calls of at most `size` queued items, while the pool has room."""
        while self.has_room and self.queued:
            call = self.queued.popleft()
            if len(call.items) > size:
                self.queued.appendleft(Parcel(call.items[size:]))
                call.items = call.items[:size]
            call.sent_at = perf_counter()
            future = self.pool.submit(call.items)
            self.under_way[future] = call
            future.add_done_callback(self._ended.put)

    def receive(self, seconds: float) -> None:
        """Wait up to `seconds` for a call to end, and settle all that have. Raise an error that is no item's fault."""
        while self.under_way:
            try:
                future = self._ended.get(timeout=seconds)
            except Empty:
                return
            if future in self.under_way:
                self._settle(future)
            seconds = 0.0

    def salvage(self) -> None:
        """Settle the calls that have returned, when the work is broken off. This never waits or raises."""
        for future in list(self.under_way):
            if future.done() and not future.cancelled() and future.exception() is None:
                self._keep_results(self.under_way.pop(future), future.result())

    def take(self) -> list[Settled[Items, Results]]:
        """Hand over what has finished. Failures come last, since the owner may stop at the first."""
        finished = sorted(self._finished, key=lambda each: each.error is not None)
        self._finished = []
        return finished

    def _settle(self, future: Future[Reply[Results]]) -> None:
        if future.cancelled():  # by a cluster that was restarted
            self.queued.appendleft(self.under_way.pop(future))
            return
        error = future.exception()
        if error is None:
            self._read(self.under_way.pop(future), future.result())
        elif isinstance(error, Crashed | TimedOut | Unattributed):
            interrupts.check()  # a batch system's signal ends the workers too, and then no item is to blame
            self._blame(self.under_way.pop(future), error)
        else:
            raise error

    def _read(self, call: Parcel[Items], reply: Reply[Results]) -> None:
        self._keep_results(call, reply)
        begun = reply.count
        if reply.error is not None:
            if was_interrupted(reply.error):
                raise reply.error
            begun += 1
            self._finished.append(Settled(call.items[reply.count : begun], None, reply.seconds / begun, reply.error))
        if begun < len(call.items):
            self.queued.appendleft(Parcel(call.items[begun:]))
        fitting = int(self.call_seconds * begun / max(reply.seconds, 1e-9))
        self.fitting = max(min(fitting, _MOST_GROWTH * self.fitting), 1)

    def _keep_results(self, call: Parcel[Items], reply: Reply[Results]) -> None:
        if reply.count:
            self._finished.append(Settled(call.items[: reply.count], reply.results, reply.seconds / reply.count))

    def _blame(self, call: Parcel[Items], error: BaseException) -> None:
        retry = self.retry_crashes and isinstance(error, Crashed) and not call.suspect
        if len(call.items) == 1 and not retry:
            self._finished.append(Settled(call.items, None, perf_counter() - call.sent_at, error))
            return
        for k in reversed(range(len(call.items))):
            self.queued.appendleft(Parcel(call.items[k : k + 1], suspect=True))
