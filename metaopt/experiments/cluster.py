"""A Dask cluster as a pool. Batches carry all that they need, so no disk is shared."""

from collections.abc import Sequence
from concurrent.futures import Future
from time import monotonic
from typing import Any

from metaopt import __version__
from metaopt.errors import InputError
from metaopt.experiments.plan import Run
from metaopt.experiments.pools import Delivery, Pool, perform

try:
    import distributed
except ImportError:
    raise InputError("a scheduler needs Dask: pip install 'metaopt-numba[cluster]'") from None

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1.0


class Cluster(Pool):
    """One batch for each worker thread. Workers may join and leave at any time."""

    batch_seconds = 1.0
    crashes = (distributed.KilledWorker,)
    here = False

    def __init__(self, scheduler: Any) -> None:
        """From an address, a cluster object, or a client, which is left open."""
        self.borrowed = isinstance(scheduler, distributed.Client)
        self.client = scheduler if self.borrowed else _connect(scheduler)
        self.address = self.client.scheduler.address
        self.executor = self.client.get_executor(pure=False)
        self.threads, self.recount_at = 0, 0.0

    def slots(self) -> int:
        if self.client.status == "running" and monotonic() > self.recount_at:
            self.threads = sum(self.client.nthreads().values())
            self.recount_at = monotonic() + _RECOUNT_SECONDS
        if self.client.status != "running":
            raise InputError(f"lost the scheduler at {self.address}. Finished runs are saved: the same command resumes")
        return self.threads

    def submit(self, batch: Sequence[Run]) -> Future[Delivery]:
        return self.executor.submit(_perform_remotely, _Sealed(batch), 2 * self.batch_seconds, __version__)

    def close(self) -> None:
        if self.client.status == "running":
            self.executor.shutdown(wait=False)
        if not self.borrowed:
            self.client.close()


class _Sealed:
    """Keeps Dask from searching a batch for futures, which costs more than pickling it."""

    def __init__(self, batch: Sequence[Run]) -> None:
        self.batch = batch


def _perform_remotely(sealed: _Sealed, seconds: float, version: str) -> Delivery:
    if version != __version__:
        raise InputError(f"a worker has metaopt {__version__}, and this is {version}: install the same on all")
    return perform(sealed.batch, seconds)


def _connect(scheduler: Any) -> Any:
    try:
        if isinstance(scheduler, str):  # a client would hang on a bad address, or start a cluster for an empty one
            distributed.comm.resolve_address(scheduler)
        return distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {scheduler!r}, which is written like tcp://host:8786: {error}"
        ) from None
