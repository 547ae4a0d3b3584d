"""A run's state as a `Result`, with its reasons in words."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt.core.outputs import INFEASIBLE, INVALID
from metaopt.core.problem import Problem
from metaopt.core.result import Result, Status
from metaopt.engine.closing.noise import Judgement
from metaopt.engine.records.front import MOST_RETURNED, Front, members
from metaopt.engine.records.scoring import Incumbent, worst_violation
from metaopt.engine.stages import Stages
from metaopt.errors import InputWarning

_REASONS = {
    "budget": "spent the budget of {max_evals:,} evaluations",
    "target": "reached the target of {target:g}",
    "time": "reached the time limit of {max_time:g} s",
    "callback": "the callback asked to stop",
    "patience": "made no gain in {patience:,} evaluations",
    "exhausted": "evaluated every point of the space",
    "running": "still running",
}
_PLURALS = {"error": "errors", "crash": "crashes", "timeout": "timeouts"}


def describe(problem: Problem, stages: Stages, status: Status, nfev: int, best: Incumbent) -> Result:
    settings, noisy, driver = stages.settings, stages.noisy, stages.driver
    judgement, uncertainty = stages.closing.judgement, stages.closing.uncertainty
    sign, now = float(problem.signs[0]), best.now
    cost, value, violation = now.item()[:3]
    answer = judgement or Judgement(best.point, best.record, cost, value, violation, math.nan)
    history = best.history[: now["entries"]]
    if len(history) and history[-1, 0] < nfev:
        history = np.concatenate([history, [[nfev, history[-1, 1]]]])
    valid, failure = answer.cost < INVALID, _failure(answer) if nfev else ""
    row = answer.point.copy() if valid else np.full(problem.dim, np.nan)
    luck = "the objective is noisy, and the value is its luckiest draw" if noisy and valid and not judgement else ""
    if status == "target" and judgement and judgement.value > sign * (settings.target or 0):
        luck = "the objective is noisy, and only a lucky draw was that good"
    remarks = uncertainty.remarks(problem.space) if uncertainty else []
    return Result(
        x=problem.space.form.decode(row.copy()) if valid else problem.space.form.missing(row),
        fun=sign * answer.value if math.isfinite(answer.value) else math.nan,
        nfev=nfev,
        success=answer.cost < INFEASIBLE,
        status=status,
        message="; ".join(filter(None, [_REASONS[status].format_map(vars(settings)), failure or luck, *remarks])),
        seed=settings.seed,
        algo=stages.algorithm.spec,
        feasible=answer.cost < INFEASIBLE,
        violation=answer.violation,
        history=history * (1.0, sign),
        row=row,
        failure=failure,
        generations=int(driver.now["generations"]),
        worst_violation=answer.violation and worst_violation(driver.kept.layout.scoring, answer.record),
        fun_stderr=answer.stderr if noisy else None,
        **(uncertainty.fields(problem.space) if uncertainty else {}),
    )


def with_front(result: Result, problem: Problem, best: Incumbent, front: Front) -> Result:
    """The result for several objectives. Without a feasible point, the least infeasible one stands for the front."""
    points, records = members(front, MOST_RETURNED)
    if not len(points) and not np.isnan(result.row).any():
        points, records = result.row[None], best.record[None]
    values = records[:, : len(front.signs)].copy()
    x, history = problem.space.form.several(points.copy()), np.zeros((0, 2))
    return replace(result, x=x, fun=values, row=points, history=history, objectives=problem.senses, fun_stderr=None)


def with_failures(result: Result, failures: dict[str, int], first: str) -> Result:
    """With the count of each kind of failed call, and the cause of the first."""
    kinds = (f"{n:,} {_PLURALS[kind] if n > 1 else kind}" for kind, n in sorted(failures.items()))
    text = f"failed evaluations: {', '.join(kinds)}, of which the first was: {first}"
    return replace(result, message=f"{result.message}; {text}", failures=dict(failures))


def _failure(answer: Judgement) -> str:
    if answer.cost < INFEASIBLE:
        return ""
    if answer.cost >= INVALID:
        culprit = "a constraint" if answer.violation == math.inf and math.isfinite(answer.value) else "the objective"
        return f"nothing valid was found: {culprit} gave no finite value"
    advice = ": if two inequalities stand for an equality, give them as one" if answer.violation < 1e-9 else ""
    return f"no feasible point with a value was found, and the nearest is infeasible by {answer.violation:.3g}{advice}"


def point_in_words(problem: Problem, row: Any, most: int = 50) -> str:
    """For a message."""
    cells = problem.space.cells(row)
    named = problem.space.given_names and [
        f"{name}={cell}" for name, cell in zip(problem.space.names, cells, strict=True)
    ]
    shown = named or list(map(str, cells))
    return f"({', '.join(shown[:most])}{', ...' if len(shown) > most else ''})"


def best_in_words(problem: Problem, result: Result) -> str:
    """For a run whose result cannot be returned or stored."""
    if np.ndim(result.fun) or math.isnan(result.fun):
        return f"{result.nfev:,} evaluations were made."
    return f"The best value was {result.fun!r}, at {point_in_words(problem, result.row, problem.dim)}."


def warn_if_unbounded(problem: Problem, best: Incumbent) -> None:
    """An infinity in the good direction may mark a failure, as the manual says, or be the perfect score of 1 / 0."""
    if best.now["unbounded"]:
        where, value = point_in_words(problem, best.unbounded), "inf" if problem.signs[0] < 0 else "-inf"
        text = f"the objective gave {value} at {where}, which counts as a failed point"
        warnings.warn(f"{text}: if it is a perfect score, return a finite one", InputWarning, stacklevel=5)
