"""Threads, processes and Dask, for evaluations and for whole runs. `open_pool` chooses among them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

from metaopt.evaluation.pools.pool import Pool, cores, count_workers


def open_pool(
    function: Callable[..., object],
    workers: object,
    timeout: float | None = None,
    contained: bool = False,
    shared: Sequence[object] = (),
) -> Pool:
    """Open a pool that calls `function`.

    Args:
        workers: A number of local processes, an executor, or a Dask client, cluster or address. None is one process,
            whose libraries may use every core.
        timeout: Seconds after which a call is ended. A thread cannot be, so its calls go to a process.
        contained: A crash must not break an executor's processes.
        shared: Objects that many calls will have among their arguments. A worker gets them once, with the function.
    """
    if _is_dask(workers):
        from metaopt.evaluation.pools.cluster import Cluster

        return Cluster(function, workers, timeout, shared)
    if isinstance(workers, Executor):
        from metaopt.evaluation.pools.executors import Borrowed, BorrowedThreads

        if isinstance(workers, ThreadPoolExecutor) and timeout is None:
            return BorrowedThreads(function, workers, places(workers))
        return Borrowed(function, workers, places(workers), timeout, contained, shared)
    from metaopt.evaluation.pools.processes import Processes

    return Processes(function, places(workers), timeout, one_thread=workers is not None, shared=shared)


def places(workers: object) -> int:
    """How many calls these workers make at a time."""
    if _is_dask(workers):
        from metaopt.evaluation.pools.cluster import count_threads

        return max(count_threads(workers), 1)
    if isinstance(workers, Executor):  # the standard executors have no public name for it; mpi4py's has
        return getattr(workers, "_max_workers", None) or getattr(workers, "num_workers", None) or cores()
    return 1 if workers is None else count_workers(workers)


def _is_dask(workers: object) -> bool:
    is_address = isinstance(workers, str) and ":" in workers
    return is_address or hasattr(workers, "get_executor") or hasattr(workers, "scheduler_address")
