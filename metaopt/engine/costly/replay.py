"""Going on from a log, without evaluating any of its points again.

A run with the same seed and settings asks for the same points, so the log answers them, and the run goes on as if it
had never stopped. If it asks for others, as with a larger budget or a later release, a new run is given all the rows as
points from elsewhere, and starts from the best.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.seeds import derive_seed
from metaopt.engine.costly.rounding import stand_in
from metaopt.engine.run import Run
from metaopt.evaluation.log import Log, Logged


@dataclass(frozen=True)
class Progress:
    """How far a run has come, in terms that no release changes."""

    best: Floats  # its best point or its front, as rows; NaN if nothing valid was found
    history: Floats
    evals: int
    logged: int  # how many rows its log had
    elapsed: float


def no_past(run: Run) -> Logged:
    return Logged(np.zeros((0, run.problem.dim)), [], [], None, 0)


def resumed(blank: Run, log: Log) -> Run:
    """A run like `blank` that has had the evaluations in the log, and may now write to it."""
    past = log.past
    run, adopted = adopting(blank, past, past.resumed_at), past.resumed_at
    if not replay(run, past, adopted):
        run, adopted = adopting(blank, past, len(past.points)), len(past.points)
    log.begin(run.settings.seed, adopted)
    return run


def restarting(blank: Run, past: Logged, progress: Progress) -> Run:
    """A new run with the rest of the budget, where the log lacks some evaluations. The best is evaluated again."""
    best = progress.best[~np.isnan(progress.best).any(axis=1)]
    left = blank.settings.max_evals - len(past.points) - len(best)
    unlogged = max(min(progress.evals - min(progress.logged, len(past.points)), left), 0)
    blank.settings = replace(blank.settings, x0=best)
    run = adopting(blank, past, len(past.points), unlogged)
    run.elapsed, kept = progress.elapsed, run.incumbent
    if not len(past.points):
        history = progress.history[progress.history[:, 0] <= unlogged][-len(kept.history) :]
        kept.history[: len(history)], kept.now["entries"] = history * (1.0, run.problem.signs[0]), len(history)
    return run


def adopting(blank: Run, past: Logged, count: int, spent: int = 0) -> Run:
    """A new run that starts from the first `count` rows, and has `spent` more evaluations that are not among them."""
    run = Run(blank.problem, blank.algorithm, blank.settings)
    if count or spent:  # with the same draws it would propose the first points again
        run.count_as_spent(spent, derive_seed(run.settings.seed, "resumed", count + spent))
    if count:
        _count_failures(run, past, range(count))
        run.adopt(past.points[:count], [table[:count] for table in past.tables])
        if run.stages.noisy is None and not (run.algorithm.detects_noise or run.problem.space.discrete):
            run.stages.set_noisy(False)  # such a run does not look for noise, which would repeat a point
    return run


def replay(run: Run, past: Logged, first: int) -> bool:
    """Answer the run's points from the rows from `first` on. False if it does not ask for them all, and is spoilt."""
    places: dict[bytes, deque[int]] = defaultdict(deque)
    for k in range(first, len(past.points)):
        places[(past.points[k] + 0.0).tobytes()].append(k)
    settings, elapsed, left = run.settings, run.elapsed, len(past.points) - first
    run.settings = replace(settings, callback=None, max_time=None)
    while left and not run.done:
        run.take_back()
        ids, rows = run.ask()
        if past.told:  # in the order of the log, since a rounded point may equal one that was asked much later
            row = len(past.points) - left
            known = {each: row for each in [stand_in(run, past.points[row], ids)] if each is not None}
        else:
            waiting = zip(ids, (places[row.tobytes()] for row in rows + 0.0), strict=True)
            known = {each: logged.popleft() for each, logged in waiting if logged}
        if not known:
            break
        run.tell(list(known), [table[list(known.values())] for table in past.tables])
        left -= len(known)
    run.take_back()
    run.settings, run.elapsed = settings, elapsed
    _count_failures(run, past, range(first, len(past.points)))
    return not left


def _count_failures(run: Run, past: Logged, rows: range) -> None:
    for row, kind, cause in past.failures:
        if row in rows:
            run.count_failure(kind, cause)
