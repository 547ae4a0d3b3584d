"""A caller's `concurrent.futures` executor as a pool. Its workers may be anywhere, and it is left open."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from typing import Any, NamedTuple

from metaopt.evaluation.pools.packing import NotPortable, answer, load, pack, read_answer
from metaopt.evaluation.pools.pool import Crashed, Pool
from metaopt.evaluation.pools.serving import call_packed
from metaopt.evaluation.pools.worker import Worker
from metaopt.files.storage import our_version

_held: dict[int, tuple[bytes, Any]] = {}  # where the calls run: each thread's last job, and its function or `Worker`


class Terms(NamedTuple):
    """What goes with each call: which job it belongs to, and how it is to be made."""

    key: bytes
    version: str
    timeout: float | None
    contained: bool  # whether each of the executor's threads passes its calls on to a process of its own


class Borrowed(Pool):
    """The function goes with the first calls, and again only to a worker that says it lacks it."""

    here = False
    crashes: tuple[type[BaseException], ...] = ()  # how the executor blames a call for the death of its worker

    def __init__(
        self, function: Callable[..., Any], executor: Executor, workers: int, timeout: float | None, contained: bool
    ) -> None:
        super().__init__(function)
        self.executor, self.workers, self.packed = executor, workers, pack(function)
        self.terms = Terms(os.urandom(16), our_version(), timeout, contained or timeout is not None)
        self.sent: set[Future[bytes | None]] = set()
        self.calls = 0

    def submit(self, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self.calls += 1
        self._send(future, self.packed if self.calls <= self.workers else None, pack(arguments))
        return future

    def close(self) -> None:
        for sent in list(self.sent):
            sent.cancel()
        dismiss(self.terms.key)

    def _send(self, future: Future[Any], function: bytes | None, arguments: bytes) -> None:
        sent = self.executor.submit(call_function, self.terms, function, arguments)
        self.sent.add(sent)
        sent.add_done_callback(partial(self._receive, future, arguments))

    def _receive(self, future: Future[Any], arguments: bytes, sent: Future[bytes | None]) -> None:
        self.sent.discard(sent)
        try:
            if (packed := sent.result()) is None:
                self._send(future, self.packed, arguments)
            else:
                future.set_result(read_answer(packed))
        except CancelledError:  # as a cluster does when it is restarted
            future.cancel()
            future.set_running_or_notify_cancel()
        except self.crashes as error:
            future.set_exception(Crashed(f"the worker process died: {error}"))
        except BaseException as error:
            future.set_exception(error)


def call_function(terms: Terms, function: bytes | None, arguments: bytes) -> bytes | None:
    """On the executor's worker: the answer to a call, or None if the function is needed first."""
    if terms.version != our_version():
        raise NotPortable(f"a worker has metaopt {our_version()}, and this is {terms.version}: install the same on all")
    thread = threading.get_ident()
    key, held = _held.get(thread, (b"", None))
    if key != terms.key:
        if function is None:
            return None
        _release(thread)
        held = Worker(function, terms.timeout) if terms.contained else load(function)
        _held[thread] = terms.key, held
    return held.call(arguments) if terms.contained else answer(partial(call_packed, held, arguments))


def dismiss(key: bytes) -> None:
    """End the processes that this one started for a job."""
    for thread in [thread for thread, (its_key, _) in list(_held.items()) if its_key == key]:
        _release(thread)


def _release(thread: int) -> None:
    _, held = _held.pop(thread, (b"", None))
    if isinstance(held, Worker):
        held.close()
