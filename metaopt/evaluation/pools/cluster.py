"""A Dask cluster as a pool. Calls carry all that they need, so no disk is shared."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from time import monotonic

from metaopt.errors import InputError
from metaopt.evaluation.pools.executors import Borrowed, dismiss, open_jobs
from metaopt.files.messages import inform

try:
    import distributed
except ImportError:
    raise InputError("a scheduler needs Dask: pip install 'metaopt-numba[cluster]'") from None

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1.0
_BACKLOG = 8  # calls for each thread: an adaptive cluster grows while each has over five seconds of work


class Cluster(Borrowed):
    """Workers may join and leave at any time.

    Each of Dask's threads passes its calls on to a process of its own, so that they share no module and no generator.
    """

    call_seconds = 1.0
    crashes = (distributed.KilledWorker,)

    def __init__(
        self,
        function: Callable[..., object],
        scheduler: object,
        timeout: float | None = None,
        shared: Sequence[object] = (),
    ) -> None:
        """From an address, a cluster object, or a client, which is left open."""
        with ExitStack() as stack:
            self.client = _client(scheduler, stack)
            self.address = self.client.scheduler.address
            executor = self.client.get_executor(pure=False)
            super().__init__(function, executor, _threads(self.client), timeout, contained=True, shared=shared)
            self.cleanup = stack.pop_all()
        self.recount_at = 0.0
        self.said_empty = False

    def slots(self) -> int:
        if self.client.status == "running" and monotonic() > self.recount_at:
            with suppress(OSError):
                self.workers = _threads(self.client)
                if not self.workers and not self.said_empty:
                    inform("The cluster has no workers. Waiting for one to join.")
            self.recount_at = monotonic() + _RECOUNT_SECONDS
            self.said_empty = not self.workers
        if self.client.status != "running":
            raise InputError(f"lost the scheduler at {self.address}. What was saved can be resumed")
        return _BACKLOG * max(self.workers, 1)

    def close(self) -> None:
        with self.cleanup:
            open_jobs.discard(self.job)
            if self.client.status == "running" and self.calls:
                self.calls = 0
                super().close()
                with suppress(OSError):
                    self.client.run(dismiss, self.job, on_error="ignore")


def count_threads(scheduler: object) -> int:
    """How many calls a cluster can make at a time, as it is now."""
    with ExitStack() as stack:
        return _threads(_client(scheduler, stack))


def _threads(client: distributed.Client) -> int:
    return sum(client.nthreads().values())


def _client(scheduler: object, stack: ExitStack) -> distributed.Client:
    if isinstance(scheduler, distributed.Client):
        return scheduler
    log = logging.getLogger("distributed")  # it logs a lost scheduler with tracebacks, where we have one message
    for each in log, log.getChild("client"):
        stack.callback(each.setLevel, each.level)
        each.setLevel(logging.CRITICAL + 1)
    try:
        if isinstance(scheduler, str):  # a client would hang on a bad address, or start a cluster for an empty one
            distributed.comm.resolve_address(scheduler)
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {scheduler!r}, which is written like tcp://host:8786: {error}"
        ) from None
    stack.callback(client.close)
    return client
