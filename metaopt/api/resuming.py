"""Going on from a log, without paying for its points again.

A run with the same seed and options asks for the same points, so the log answers them, and the run goes on as if it
had never stopped. If it asks for others, as with a larger budget or a later release, a new run is given all the rows as
points from elsewhere, and starts from the best.

If the function may have changed, its best point is evaluated again, outside the budget and the log. A value that
differs is evaluated several times, to tell noise from a change.
"""

import math
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from metaopt.api.matching import Matcher
from metaopt.core import interrupts, ticker
from metaopt.core.arrays import Floats, Tables
from metaopt.core.problem import Problem
from metaopt.core.seeds import derive_seed
from metaopt.engine.checkpoint import Progress
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.evaluation.backend import Backend
from metaopt.evaluation.choice import open_backend
from metaopt.evaluation.compiled import calls_of
from metaopt.evaluation.log import Log, still_holds
from metaopt.evaluation.logged import NONE, Logged

_ROUNDING = 1e-8  # of a value, which a spreadsheet may have saved to ten digits
_FLOOR = 1e-9  # of the smaller values in a column, for one that is near 0
_EQUAL_DRAWS = 3  # after which a function is taken to have no noise
_MOST_DRAWS = 8
_STANDARD_ERRORS = 3.0


def no_past(run: Run) -> Logged:
    return Logged(np.zeros((0, run.problem.dim)), [], np.zeros(0, np.int64))


def resumed(blank: Run, log: Log) -> Run:
    """Return a run like `blank` that has had the evaluations in the log, and may now write to it."""
    past = log.past
    ids = past.ids.copy()
    adopted = past.resumed_at
    run = adopting(blank, past, range(adopted))
    if not replay(run, past, adopted):
        past.ids[:] = ids
        adopted = len(past.points)
        run = adopting(blank, past, range(adopted))
    take_over(run, log, adopted)
    return run


def take_over(run: Run, log: Log, adopted: int) -> None:
    """Let a run write to a log whose rows it has had, unless the function no longer gives their values."""
    past = log.past
    if not still_holds(past.fingerprint, log.fingerprint):
        recheck(run, past, f"the log {log.path}")
    run.state.from_log = len(past.points)
    run.transcript.resumed_at = adopted
    log.begin(run.options.seed, adopted)


def best_as_past(run: Run) -> Logged:
    """Return a run's best evaluation as a log would hold it, for a run that kept none."""
    if not run.workspace.archive.has_valid_point:
        return no_past(run)
    best = run.workspace.archive.best
    *tables, _ = np.split(best.record[None], run.layout.ends, axis=1)  # the rest is the linear constraints'
    return Logged(best.point[None], tables, np.array([NONE]))


def restarting(blank: Run, past: Logged, progress: Progress) -> Run:
    """A new run with the rest of the budget, where the log lacks some evaluations. The best is evaluated again."""
    best = progress.best[~np.isnan(progress.best).any(axis=1)]
    left = blank.budget.total - len(past.points) - len(best)
    unlogged = max(min(progress.evals - min(progress.logged, len(past.points)), left), 0)
    run = adopting(blank, past, range(len(past.points)), unlogged)
    run.workspace.start_from(best)
    run.budget.set_clock(progress.elapsed)
    if not len(past.points):
        run.take_history(progress.history[progress.history[:, 0] <= unlogged])
    return run


def adopting(blank: Run, past: Logged, rows: Sequence[int], spent: int = 0, waiting: Sequence[int] = ()) -> Run:
    """Return a new run that starts from some rows. Its ids follow theirs, and a row without one gets one in `past`.

    Args:
        spent: How many more evaluations it has had, which are not among the rows.
        waiting: Rows that have been handed out and have no value yet, by rising id.
    """
    run = Run(blank.problem, blank.algorithm, blank.options)
    taken = slice(rows.start, rows.stop) if isinstance(rows, range) else list(rows)  # a slice copies nothing
    ids = past.ids[taken]
    end = max(past.reserved, ids.max(initial=NONE) + 1, past.ids[list(waiting)].max(initial=NONE) + 1)
    lacking = np.flatnonzero(ids == NONE)
    ids[lacking] = end + np.arange(len(lacking))
    past.ids[taken] = ids
    count = len(rows) + spent
    if count or waiting:  # with the same draws it would propose the first points again
        run.count_as_spent(spent, derive_seed(run.options.seed, "resumed", count + len(waiting)))
    run.pending.skip(max(int(end) + len(lacking) - count, 0))
    if rows:
        run.adopt(past.points[taken], [table[taken] for table in past.tables], ids.tolist())
        recall(run, past, rows)
    if waiting:
        run.wait_for(past.ids[list(waiting)].tolist(), past.points[list(waiting)])
    return run


def replay(run: Run, past: Logged, first: int) -> bool:
    """Answer the run's points from the rows from `first` on. False if it does not ask for them all, and is spoilt."""
    row = first
    with run.replaying():
        while row < len(past.points) and run.wait_for_points():
            ids = _ids_of_next_rows(run, past, row)
            if not len(ids):
                break
            past.ids[row : row + len(ids)] = ids
            run.tell(ids, [table[row : row + len(ids)] for table in past.tables])
            row += len(ids)
        if row > first:
            run.wait_for_points()
    recall(run, past, range(first, len(past.points)))
    return row == len(past.points)


def recall(run: Run, past: Logged, rows: Sequence[int]) -> None:
    """Give the run what these rows hold beside their records: failed calls, seconds and further outputs."""
    chosen = rows if isinstance(rows, range) else set(rows)
    for row, kind, cause in past.failures:
        if row in chosen:
            run.count_failure(int(past.ids[row]), kind, cause)
    if past.seconds is not None and len(rows):
        run.transcript.timings.append((past.ids[rows], past.seconds[rows]))
    if past.further:
        run.transcript.add_further(past.ids, {row: past.further[row] for row in rows})


def _ids_of_next_rows(run: Run, past: Logged, row: int) -> list[int] | range:
    """The waiting points that the rows from `row` on are, as far as each is one. An id tells equal points apart."""
    pending = run.pending
    work = pending.queue[0]
    points = past.points[row : row + work.waiting]
    logged = past.ids[row : row + work.waiting]
    in_order = range(work.first, work.first + len(points))
    is_in_order = not pending.early and ((logged == in_order) | (logged == NONE)).all()  # as from a single worker
    if is_in_order and np.array_equal(points, work.points(0, len(points))):
        return in_order
    waiting = list(pending.untold())
    matcher = Matcher(run.workspace.space, waiting, pending.points(waiting))
    ids = []
    for point, named in zip(points, logged.tolist(), strict=True):
        if named in matcher.free and np.array_equal(pending.point(named), point):
            matcher.free.remove(named)
            ids.append(named)
        elif (named == NONE or not ids) and (id := matcher.equal(point)) is not None:  # a later id may come yet
            ids.append(id)
        else:
            break
    return ids


def recheck(run: Run, past: Logged, origin: str) -> None:
    """Raise `InputError` unless the function still gives what `past` holds at its best point.

    `run` has had those evaluations, and `origin` names their file.
    """
    if not len(past.points):
        return
    problem = run.problem
    outputs = _outputs(problem, past.tables)
    usable = np.asarray(np.isfinite(outputs).all(axis=1))
    usable[past.added] = False  # no function gave these
    if not usable.any():
        return
    points = past.points[usable]
    outputs = outputs[usable]
    point = _best_of(run, points, outputs)
    stored = outputs[(points == point).all(axis=1)]
    rounding = _ROUNDING * np.abs(stored).max(axis=0) + _FLOOR * np.quantile(np.abs(outputs), 0.25, axis=0)
    fresh = np.empty((0, outputs.shape[1]))
    where = f"{origin} has {_in_words(stored)} at {problem.space.in_words(point)}"
    calls = calls_of(problem, run.workspace.cube.constraints)
    backend = open_backend(problem, calls, run.options.workers, run.options)
    with ticker.ticking(), closing(backend):
        while len(fresh) < _MOST_DRAWS:
            draw = _evaluate(backend, problem, point, run.budget.total + len(fresh), where)
            if draw.shape[1] != stored.shape[1] or not np.isfinite(draw).all():
                raise _refusal(f"{where}, but the function now gives {_in_words(draw)}")
            fresh = np.vstack([fresh, draw])
            allowed = rounding + _allowed_by_noise(stored, fresh, run.nfev)
            if (np.abs(fresh.mean(axis=0) - stored.mean(axis=0)) <= allowed).all():
                return
            if not _may_be_noise(problem, points, outputs, fresh):
                break
    raise _refusal(f"{where}, but the function now gives {_in_words(fresh)}")


def _outputs(problem: Problem, tables: Tables) -> Floats:
    """Put the objectives and the constraint values in a row for each point, with residuals as their sum of squares."""
    first, *others = tables
    values = first.shape[1] - problem.n_constraints
    if problem.residuals and values > 0:
        first = np.column_stack([problem.sum_of_squares(first[:, :values]), first[:, values:]])
    if not first.shape[1]:  # every call failed
        first = np.full((len(first), 1), np.nan)
    return np.hstack([first, *others])


def _best_of(run: Run, points: Floats, outputs: Floats) -> Floats:
    """Choose the run's answer if it is among these points, and otherwise the best by the first objective."""
    answer = np.atleast_2d(run.result.row)[:1]
    if len(answer) and (points == answer).all(axis=1).any():
        return answer[0]
    return points[np.argmin(run.problem.signs[0] * outputs[:, 0])]


def _evaluate(backend: Backend, problem: Problem, point: Floats, id: int, where: str) -> Floats:
    """Return a row of the outputs at one point. The id seeds a worker's noise."""
    backend.submit([id], point[None].copy())
    while not (finished := backend.collect()):
        interrupts.check()
    (evaluated,) = finished
    if evaluated.error is not None:
        evaluated.error.add_note(f"in checking that {where}")
        raise evaluated.error
    return _outputs(problem, evaluated.tables)


def _allowed_by_noise(stored: Floats, fresh: Floats, evaluations: int) -> Floats | float:
    """How far noise may part the means of two lots of draws at one point, by the spread within each."""
    freedom = len(stored) + len(fresh) - 2
    if not freedom:
        return 0.0
    deviation = np.sqrt((len(stored) * stored.var(axis=0) + len(fresh) * fresh.var(axis=0)) / freedom)
    luck = math.sqrt(2 * math.log(max(evaluations, 1)) / len(stored))  # the best of many draws is too good by this
    return deviation * (luck + _STANDARD_ERRORS * math.sqrt(1 / len(stored) + 1 / len(fresh)))


def _may_be_noise(problem: Problem, points: Floats, outputs: Floats, fresh: Floats) -> bool:
    """Whether another draw could explain a difference. Counts are often equal twice, so the log is asked too."""
    if problem.noisy is not None:
        return problem.noisy
    if len(fresh) < _EQUAL_DRAWS or (fresh != fresh[0]).any():
        return True
    return len(np.unique(points, axis=0)) < len(np.unique(np.hstack([points, outputs]), axis=0))


def _in_words(draws: Floats) -> str:
    means = [f"{mean:.10g}" for mean in draws.mean(axis=0)]
    return f"({', '.join(means):.200})" if len(means) > 1 else means[0]


def _refusal(difference: str) -> InputError:
    return InputError(
        f"{difference}: the function, its arguments, a constraint, an option or their data has changed. Nothing was "
        "overwritten. Start a new run with another log, and give it the best old points as starts with x0"
    )
