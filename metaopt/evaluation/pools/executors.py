"""A caller's `concurrent.futures` executor as a pool. Its workers may be anywhere, and it is left open."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from metaopt.evaluation.pools.packing import NotPortable, Shipment, Unpacked, answer, read_answer
from metaopt.evaluation.pools.pool import Crashed, Pool
from metaopt.evaluation.pools.processes import Worker
from metaopt.files.storage import our_version

_ABANDONED_SECONDS = 60.0  # without a call, after which another program's job is taken to be over
_THIS_PROGRAM = os.urandom(16)


class JobId(NamedTuple):
    """The identity of one pool's work, on an executor that other pools and programs may share."""

    program: bytes
    key: bytes


open_jobs: set[JobId] = set()  # of this program


class Terms(NamedTuple):
    """What goes with each call: which job it belongs to, and how it is to be made."""

    job: JobId
    open_jobs: frozenset[JobId]  # an executor cannot tell all its workers that a job is over, so later calls do
    version: str
    timeout: float | None
    contained: bool  # whether each of the executor's threads passes its calls on to a process of its own


class BorrowedThreads(Pool):
    """A caller's threads, which share the function itself."""

    here = False

    def __init__(self, function: Callable[..., object], executor: ThreadPoolExecutor, workers: int) -> None:
        super().__init__(function)
        self.executor = executor
        self.workers = workers

    def submit(self, *arguments: object) -> Future[Any]:
        return self.executor.submit(self.function, *arguments)


class Borrowed(Pool):
    """Any executor. The function goes with the first calls, and again only to a worker that says it lacks it."""

    here = False
    crashes: tuple[type[BaseException], ...] = ()  # how the executor blames a call for the death of its worker

    def __init__(
        self,
        function: Callable[..., object],
        executor: Executor,
        workers: int,
        timeout: float | None,
        contained: bool,
        shared: Sequence[object] = (),
    ) -> None:
        super().__init__(function)
        self.executor = executor
        self.workers = workers
        self.timeout = timeout
        self.contained = contained or timeout is not None
        self.shipment = Shipment(function, shared)
        self.sent: set[Future[bytes | None]] = set()
        self.calls = 0
        self.job = JobId(_THIS_PROGRAM, os.urandom(16))
        open_jobs.add(self.job)

    def submit(self, *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        self.calls += 1
        function = self.shipment.function if self.calls <= self.workers else None
        self._send(future, function, self.shipment.arguments(arguments))
        return future

    def close(self) -> None:
        open_jobs.discard(self.job)
        for sent in list(self.sent):
            sent.cancel()
        dismiss(self.job)

    def _send(self, future: Future[Any], function: bytes | None, arguments: bytes) -> None:
        terms = Terms(self.job, frozenset(open_jobs), our_version(), self.timeout, self.contained)
        sent = self.executor.submit(call_function, terms, function, arguments)
        self.sent.add(sent)
        sent.add_done_callback(partial(self._receive, future, arguments))

    def _receive(self, future: Future[Any], arguments: bytes, sent: Future[bytes | None]) -> None:
        self.sent.discard(sent)
        try:
            packed = sent.result()
            if packed is None:
                self._send(future, self.shipment.function, arguments)
            else:
                future.set_result(read_answer(packed))
        except CancelledError:  # as a cluster does when it is restarted
            future.cancel()
            future.set_running_or_notify_cancel()
        except self.crashes as error:
            future.set_exception(Crashed(f"the worker process died: {error}"))
        except BaseException as error:
            future.set_exception(error)


# The rest runs on the executor's workers.


@dataclass
class _Held:
    """A job's function, loaded here or in a process of its own."""

    function: Worker | Unpacked
    used_at: float = 0.0


_held: dict[tuple[int, JobId], _Held] = {}  # by thread and job


def call_function(terms: Terms, function: bytes | None, arguments: bytes) -> bytes | None:
    """Return the answer to a call, or None if the function is needed first."""
    if terms.version != our_version():
        raise NotPortable(f"a worker has metaopt {our_version()}, and this is {terms.version}: install the same on all")
    thread = threading.get_ident()
    held = _held.get((thread, terms.job))
    if held is None:
        if function is None:
            return None
        _release_ended_jobs(thread, terms)
        held = _Held(_load(function, terms))
        _held[thread, terms.job] = held
    loaded = held.function
    try:
        if isinstance(loaded, Worker):
            return loaded.call(arguments)
        with loaded.importer.active():
            return answer(lambda: loaded.prepare(arguments)())
    finally:
        held.used_at = time.monotonic()


def _load(function: bytes, terms: Terms) -> Worker | Unpacked:
    # Threads share `sys.modules`, so only a process that makes one call at a time can lend it to a job.
    if terms.contained or threading.current_thread() is not threading.main_thread():
        return Worker(function, terms.timeout)
    unpacked = Unpacked(function)
    with unpacked.importer.active():
        unpacked.load()
    return unpacked


def dismiss(job: JobId) -> None:
    """End the processes that this one started for a job."""
    for thread, its_job in list(_held):
        if its_job == job:
            _release(thread, job)


def _release_ended_jobs(thread: int, terms: Terms) -> None:
    for (its_thread, job), held in _held.copy().items():
        if job.program == terms.job.program:
            ended = job not in terms.open_jobs
        else:
            ended = time.monotonic() - held.used_at > _ABANDONED_SECONDS
        if ended and its_thread == thread:
            _release(thread, job)


def _release(thread: int, job: JobId) -> None:
    held = _held.pop((thread, job), None)
    if held is not None and isinstance(held.function, Worker):
        held.function.close()
