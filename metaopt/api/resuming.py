"""Going on from a log, without paying for its points again.

A run with the same seed and options asks for the same points, so the log answers them, and the run goes on as if it
had never stopped. If it asks for others, as with a larger budget or a later release, a new run is given all the rows as
points from elsewhere, and starts from the best.
"""

import sys

import numpy as np

from metaopt.api.matching import Matcher
from metaopt.api.rechecking import recheck
from metaopt.core.seeds import derive_seed
from metaopt.engine.checkpoint import Progress
from metaopt.engine.run import Run
from metaopt.evaluation.identity import still_holds
from metaopt.evaluation.log import Log, Logged


def no_past(run: Run) -> Logged:
    return Logged(np.zeros((0, run.problem.dim)), [], [], None, 0)


def resumed(blank: Run, log: Log, has_function: bool = True) -> Run:
    """Return a run like `blank` that has had the evaluations in the log, and may now write to it."""
    past = log.past
    adopted = past.resumed_at
    run = adopting(blank, past, adopted)
    if not replay(run, past, adopted):
        adopted = len(past.points)
        run = adopting(blank, past, adopted)
    take_over(run, log, adopted, has_function)
    return run


def take_over(run: Run, log: Log, adopted: int, has_function: bool = True) -> None:
    """Let a run write to a log whose rows it has had, unless the function no longer gives their values."""
    past = log.past
    if has_function and not still_holds(past.fingerprint, log.fingerprint):
        recheck(run, past, f"the log {log.path}")
    run.state.from_log = len(past.points)
    log.begin(run.options.seed, adopted)


def best_as_past(run: Run) -> Logged:
    """Return a run's best evaluation as a log would hold it, for a run that kept none."""
    if not run.workspace.archive.has_valid_point:
        return no_past(run)
    best = run.workspace.archive.best
    *tables, _ = np.split(best.record[None], run.layout.ends, axis=1)  # the rest is the linear constraints'
    return Logged(best.point[None], tables, [], None, 0)


def restarting(blank: Run, past: Logged, progress: Progress) -> Run:
    """A new run with the rest of the budget, where the log lacks some evaluations. The best is evaluated again."""
    best = progress.best[~np.isnan(progress.best).any(axis=1)]
    left = blank.budget.total - len(past.points) - len(best)
    unlogged = max(min(progress.evals - min(progress.logged, len(past.points)), left), 0)
    run = adopting(blank, past, len(past.points), unlogged)
    run.workspace.start_from(best)
    run.budget.set_clock(progress.elapsed)
    if not len(past.points):
        run.take_history(progress.history[progress.history[:, 0] <= unlogged])
    return run


def adopting(blank: Run, past: Logged, count: int, spent: int = 0) -> Run:
    """A new run that starts from the first `count` rows, and has `spent` more evaluations that are not among them."""
    run = Run(blank.problem, blank.algorithm, blank.options)
    if count or spent:  # with the same draws it would propose the first points again
        run.count_as_spent(spent, derive_seed(run.options.seed, "resumed", count + spent))
    if count:
        _count_failures(run, past, range(count))
        run.adopt(past.points[:count], [table[:count] for table in past.tables])
    return run


def replay(run: Run, past: Logged, first: int) -> bool:
    """Answer the run's points from the rows from `first` on. False if it does not ask for them all, and is spoilt."""
    row = first
    with run.replaying():
        while row < len(past.points) and run.wait_for_points():
            batch = run.options.batch or 1
            if run.problem.is_told and (row - first) % batch == 0:  # as its user asked for a round
                run.offer(batch)
            ids = _ids_of_next_rows(run, past, row)[: batch - (row - first) % batch if run.problem.is_told else None]
            if not len(ids):
                break
            run.tell(ids, [table[row : row + len(ids)] for table in past.tables])
            row += len(ids)
        if row > first:
            run.wait_for_points()
    _count_failures(run, past, range(first, len(past.points)))
    return row == len(past.points)


def _ids_of_next_rows(run: Run, past: Logged, row: int) -> list[int] | range:
    """The waiting points that the rows from `row` on are, as far as each is one."""
    work = run.pending.queue[0]
    rows = past.points[row : row + work.waiting]
    if not run.pending.early and np.array_equal(rows, work.points(0, len(rows))):  # as from a single worker
        return range(work.first, work.first + len(rows))
    matcher = Matcher(run)
    ids = []
    for point in rows:
        id = matcher.equal(point)
        if id is None and past.told:
            id = matcher.near(point, below=sys.maxsize)
        if id is None:
            break
        ids.append(id)
    return ids


def _count_failures(run: Run, past: Logged, rows: range) -> None:
    for row, kind, cause in past.failures:
        if row in rows:
            run.state.failures.count(kind, cause)
