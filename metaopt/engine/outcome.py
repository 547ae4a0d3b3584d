"""A run's answer as a `Result`, in the user's terms and with its reasons in words."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.evaluations import NO_ID, Deferred, Evaluations
from metaopt.core.outputs import INFEASIBLE, INVALID
from metaopt.core.problem import Problem
from metaopt.core.result import Result, Status
from metaopt.core.spaces.space import Space
from metaopt.engine.archive import Archive
from metaopt.engine.budget import REASONS
from metaopt.engine.last_population import last_population
from metaopt.engine.records.front import MOST_RETURNED, Front, members
from metaopt.engine.records.scoring import Incumbent, worst_violation
from metaopt.engine.transcript import Moment, Transcript
from metaopt.engine.workspace import Workspace
from metaopt.errors import InputWarning

_PLURALS = {"error": "errors", "crash": "crashes", "timeout": "timeouts"}
_MOST_NAMED = 6
_HAIR = 1e-9  # a violation so small that the limits probably leave no room between them


@dataclass(eq=False)
class Answer:
    """What a run is about to report. It begins as the incumbent, and the phases amend it."""

    point: Floats
    record: Floats
    cost: float
    value: float  # signed so that lower is better
    violation: float
    front: tuple[Floats, Floats] | None = None  # points and records, in place of the archive's
    remarks: list[str] = field(default_factory=list)  # for the result's message
    last_remarks: list[str] = field(default_factory=list)  # those that hold only if the run goes no further
    fields: dict[str, object] = field(default_factory=dict)  # further fields of the `Result`


@dataclass(eq=False)
class Failures:
    """The calls that gave no record: how many of each kind, and the cause of the first."""

    counts: dict[str, int] = field(default_factory=dict)
    first: str = ""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def count(self, kind: str, cause: str) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        self.first = self.first or cause

    def take_back(self, kinds: Iterable[str]) -> None:
        """Forget one failure for each of these kinds."""
        self.counts = dict(Counter(self.counts) - Counter(kinds))

    def in_words(self) -> str:
        if not self.counts:
            return ""
        kinds = (f"{n:,} {_PLURALS[kind] if n > 1 else kind}" for kind, n in sorted(self.counts.items()))
        return f"failed evaluations: {', '.join(kinds)}, of which the first was: {self.first}"


def describe(
    problem: Problem,
    workspace: Workspace,
    archive: Archive,
    answer: Answer,
    status: Status,
    nfev: int,
    failures: Failures,
    transcript: Transcript,
) -> Result:
    """The result of a run that has had `nfev` evaluations, all of which the archive has seen."""
    sign = float(problem.signs[0])
    form = problem.space.form
    if answer.cost < INVALID:
        row = answer.point.copy()
        x = form.decode(row.copy())
    else:
        row = np.full(problem.dim, np.nan)
        x = form.missing(row)
    failure = _failure(answer, workspace) if nfev else ""
    is_settled = status != "running" and answer.cost < INFEASIBLE and archive.front is None
    if is_settled and "on_bound" not in answer.fields:
        _note_bounds(answer, workspace.space)
    worst = worst_violation(archive.layout.scoring, answer.record) if answer.violation else 0.0
    reason = REASONS[status].format_map(vars(workspace.options))
    if archive.front is not None:
        answer.front = _front_of(answer, archive.front)
    moment = _moment(transcript, problem, archive, answer, workspace.options.seed, nfev)
    fields: dict[str, Any] = answer.fields
    result = Result(
        x=x,
        fun=sign * answer.value if math.isfinite(answer.value) else math.nan,
        nfev=nfev,
        success=answer.cost < INFEASIBLE,
        status=status,
        message="; ".join(filter(None, [reason, failure, *answer.remarks, failures.in_words()])),
        seed=workspace.options.seed,
        algo=workspace.algorithm.spec,
        feasible=answer.cost < INFEASIBLE,
        violation=answer.violation,
        history=_history(archive.best, nfev, sign, answer),
        row=row,
        failure=failure,
        population=None if status == "running" else last_population(problem, workspace),
        failures=dict(failures.counts),
        generations=int(workspace.budget.now["generations"]),
        njev=workspace.njev,
        worst_violation=worst,
        kept=Deferred(partial(_tabulated, transcript, moment)),
        **fields,
    )
    return result if answer.front is None else _with_front(result, problem, *answer.front)


def _moment(transcript: Transcript, problem: Problem, archive: Archive, answer: Answer, seed: int, nfev: int) -> Moment:
    """How the run stands now. Whatever it will change is copied."""
    best = _best_rows(archive, answer, is_kept=transcript.room > 0)
    record = answer.record.copy()
    lots = len(transcript.lots)
    return Moment(
        problem, archive.layout, archive.cube.constraints, lots, best, record, seed, nfev, transcript.why_partial
    )


def _best_rows(archive: Archive, answer: Answer, is_kept: bool) -> Floats:
    """The front, or else the improvements unless the transcript has kept them, as in `Moment.best`."""
    if answer.front is not None:
        points, records = answer.front
        return np.column_stack([np.full(len(points), NO_ID + 1), points, records])
    best = archive.best
    if is_kept or not archive.has_valid_point:
        return np.empty((0, best.trail.shape[1]))
    last = np.concatenate([[best.now["at"]], answer.point, answer.record])
    return np.concatenate([best.trail[: best.now["entries"]], last[None]])


def _tabulated(transcript: Transcript, moment: Moment) -> Evaluations:
    from metaopt.engine.tabulating import tabulate  # which a run that nobody looks at need not import

    return tabulate(transcript, moment)


def _note_bounds(answer: Answer, space: Space) -> None:
    """Name the numbers that lie on a bound, past which a better point may be."""
    places = space.on_bound(answer.point)
    if places:
        names = tuple(space.name(j) for j in places)
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        answer.fields["on_bound"] = names
        answer.remarks.append(f"on a bound: {', '.join(names[:_MOST_NAMED])}{more}")


def _history(best: Incumbent, nfev: int, sign: float, answer: Answer) -> Floats:
    """The improvements in the user's sign, and a last row for the latest evaluation."""
    count = int(best.now["entries"])
    is_extended = count > 0 and best.history[count - 1, 0] < nfev
    history = np.empty((count + 1 if is_extended else count, 2))
    history[:count] = best.history[:count]
    if is_extended:
        history[count] = nfev, history[count - 1, 1]
    if count and answer.cost < INFEASIBLE and history[-1, 1] != answer.value:  # the lowest values were luck
        history[:, 1] = np.maximum(history[:, 1], answer.value)
        history[-1, 1] = answer.value
    if sign < 0:
        history[:, 1] *= sign
    return history


def _front_of(answer: Answer, front: Front) -> tuple[Floats, Floats]:
    """The points and records of the front. Without a feasible point, the least infeasible one stands for the front."""
    points, records = answer.front or members(front, MOST_RETURNED)
    if not len(points) and answer.cost < INVALID:
        return answer.point[None].copy(), answer.record[None]
    return points, records


def _with_front(result: Result, problem: Problem, points: Floats, records: Floats) -> Result:
    """The result for several objectives."""
    return replace(
        result,
        x=problem.space.form.several(points.copy()),
        fun=records[:, : len(problem.signs)].copy(),
        row=points,
        history=np.zeros((0, 2)),
        objectives=problem.senses,
    )


def _failure(answer: Answer, workspace: Workspace) -> str:
    """Why an answer is no success, and what to try; empty if it is one."""
    if answer.cost < INFEASIBLE:
        return ""
    if answer.cost >= INVALID:
        culprit = "a constraint" if answer.violation == math.inf and math.isfinite(answer.value) else "the objective"
        return f"nothing valid was found: {culprit} gave no finite value"
    found = f"no feasible point with a value was found, and the nearest is infeasible by {answer.violation:.3g}"
    return f"{found}: {_advice(answer, workspace)}"


def _advice(answer: Answer, workspace: Workspace) -> str:
    """What to try after a run that ends infeasible."""
    if workspace.budget.status == "exhausted":
        return "the constraints cannot all hold in this space"
    spec = workspace.algorithm.spec
    if not workspace.algorithm.meets_equalities and not workspace.space.discrete:
        if workspace.archive.front is not None:
            return "try the algorithm auto, which follows the slopes of the constraints"
        return f"try the algorithm auto or {spec}+sqp, which follow the slopes of the constraints"
    if answer.violation < _HAIR:
        return "if two inequalities stand for an equality, give them as one"
    return "try a larger budget or a feasible x0, and check that the constraints can all hold within the bounds"


def best_in_words(problem: Problem, result: Result) -> str:
    """The best point and its value, for a run whose result cannot be returned or stored."""
    if np.ndim(result.fun) or math.isnan(result.fun):
        return f"{result.nfev:,} evaluations were made."
    return f"The best value was {result.fun!r}, at {problem.space.in_words(result.row, problem.dim)}."


def warn_if_unbounded(problem: Problem, best: Incumbent) -> None:
    """Warn of an infinity in the good direction. It may mark a failure, or be the perfect score of 1 / 0."""
    if best.now["unbounded"]:
        value = "inf" if problem.signs[0] < 0 else "-inf"
        text = f"the objective gave {value} at {problem.space.in_words(best.unbounded)}, which counts as a failed point"
        warnings.warn(f"{text}: if it is a perfect score, return a finite one", InputWarning, stacklevel=5)
