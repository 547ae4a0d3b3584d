"""Which backend suits a problem and its workers."""

from numbers import Integral

from metaopt.compiler.decorators import allows_threads
from metaopt.core.options import Options
from metaopt.core.problem import Problem
from metaopt.evaluation.backend import Backend, LocalBackend
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.compiled import CompiledBackend, compiled_functions
from metaopt.evaluation.pools.pool import count_workers


def open_backend(problem: Problem, calls: Calls, workers: object, options: Options) -> Backend:
    """Compiled functions get threads, and plain ones a pool. A call that may be ended or crash needs a process."""
    if isinstance(workers, Integral):
        workers = count_workers(workers)
    skip_errors = problem.on_error == "skip"
    timed = options.max_time is not None
    is_alone = workers in (None, 1)
    if problem.timeout is None and not skip_errors and (workers is None or isinstance(workers, int)):
        if compiled_functions(calls) and (is_alone or allows_threads()):
            return CompiledBackend(calls, workers, timed)
        if is_alone:
            return LocalBackend(calls, timed)
    from metaopt.evaluation.pooled import PoolBackend

    return PoolBackend(
        calls, workers, seed=options.seed, timeout=problem.timeout, skip_errors=skip_errors, singly=False
    )
