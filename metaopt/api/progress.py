"""A run's progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import numpy as np

from metaopt.compiler.stopwatch import clock
from metaopt.engine.run import Run
from metaopt.files import messages

_SHOW_SECONDS = 0.1


@contextmanager
def showing_progress(summary: bool = True) -> Iterator[Callable[[Run], None]]:
    """Yield a watcher for `finish`. The bar vanishes at the end, and with `summary` leaves a line."""
    show_at = 0.0
    watched: Run | None = None

    def watch(run: Run) -> None:
        nonlocal show_at, watched
        if (now := monotonic()) >= show_at:
            show_at = now + _SHOW_SECONDS
            watched = run
            timed = run.budget.elapsed / run.options.max_time if run.options.max_time else 0.0
            show(max(run.nfev / run.budget.total, timed), _state(run))

    with messages.progress("Searching", 1.0, clock) as show:
        yield watch
    if summary and watched is not None:
        messages.inform(f"Searched: {_state(watched)}")


def _state(run: Run) -> str:
    result = run.result
    if not result.success:
        found = "nothing valid yet"
    else:
        found = f"{len(result.row):,} on the front" if np.ndim(result.fun) else f"best {result.fun:.6g}"
    failed = f", {run.state.failures.total:,} failed" if result.failures else ""
    return f"{run.nfev:,} of {run.budget.total:,} evaluations{failed}, {found}"
