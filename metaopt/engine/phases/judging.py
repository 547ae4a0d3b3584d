"""Judging a noisy answer on fresh evaluations.

The lowest of many noisy values is mostly luck. So a part of the budget is kept back. Half of it chooses among the best
point and the algorithm's own candidates, and the rest measures the chosen one, free of that choice.
"""

import math
from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.engine.answer import Answer
from metaopt.engine.phases.phase import Phase, closing_reserve
from metaopt.engine.records.scoring import Scoring, measure, rated
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Workspace


@dataclass(frozen=True)
class Judgement:
    """A point, with its cost, value and violation at the mean of its fresh records."""

    trial: Floats
    point: Floats
    record: Floats
    cost: float
    value: float
    violation: float
    stderr: float


@dataclass(eq=False)
class Judging(Phase):
    choosing: Sample | None = None
    contenders: int = 1
    measuring: Sample | None = None
    evals: int = 0

    def reserve(self, workspace: Workspace, budget: int) -> int:
        if not workspace.noisy or workspace.archive.front is not None:
            return 0
        return closing_reserve(workspace, min(max(budget // 20, 10), 100, budget // 4), least=2)

    def next_work(self, workspace: Workspace) -> Sample | None:
        if self.measuring is not None or not workspace.archive.has_valid_point:
            return None
        if self.choosing is not None:
            chosen = _best(workspace, self.choosing, self.contenders)
            if chosen is None:
                return None
            return self._measure(workspace, chosen.trial, chosen.point, self.evals - self.choosing.scored)
        self.evals = evals = self.reserve(workspace, workspace.budget.affordable)
        if not evals:
            return None
        best, last = workspace.archive.best, workspace.schedule.last
        algorithm = workspace.algorithm.turns[workspace.schedule.turn]
        candidates = algorithm.candidates(last) if last and workspace.schedule.upcoming is None else []
        contenders = np.array([best.trial, *candidates][: max(evals // 4, 1)])
        if len(contenders) == 1:
            return self._measure(workspace, best.trial, best.point, evals)
        self.contenders = len(contenders)
        each = evals // 2 // len(contenders)
        self.choosing = Sample.of(workspace, contenders.repeat(each, axis=0), np.tile(best.point, (each, 1)), True)
        return self.choosing

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if not workspace.noisy:
            return
        judged = _best(workspace, self.measuring, 1) or _best(workspace, self.choosing, self.contenders)
        answer.fields["fun_stderr"] = judged.stderr if judged else math.nan
        if judged is None:
            if workspace.archive.has_valid_point:
                answer.remarks.append("the objective is noisy, and the value is its luckiest draw")
            return
        answer.point, answer.record, answer.cost = judged.point, judged.record, judged.cost
        answer.value, answer.violation = judged.value, judged.violation
        if workspace.budget.status == "target" and judged.value > workspace.budget.now["target"]:
            answer.remarks.append("the objective is noisy, and only a lucky draw was that good")

    def _measure(self, workspace: Workspace, trial: Floats, point: Floats, evals: int) -> Sample:
        self.measuring = Sample.of(workspace, np.tile(trial, (evals, 1)), np.tile(point, (evals, 1)), fresh=True)
        return self.measuring


def _best(workspace: Workspace, sample: Sample | None, contenders: int) -> Judgement | None:
    if sample is None:
        return None
    each = len(sample.trial) // contenders
    records = sample.new_records()
    scoring = workspace.archive.layout.scoring
    judged = [
        _judge(scoring, sample.trial[row], sample.queue[row].copy(), records[row : row + each])
        for row in range(0, len(records) - 1, each)
    ]
    doubt = 3 * judged[0].stderr if judged and judged[0].stderr > 0 else 0.0
    best = min(judged, key=lambda one: one.cost + (doubt if one is judged[0] else 0.0), default=None)
    return None if best is None or best.cost == math.inf else best


def _judge(scoring: Scoring, trial: Floats, point: Floats, records: Floats) -> Judgement:
    values = np.array([measure(scoring, record)[0] for record in records])
    valid = np.isfinite(values) & ~np.isnan(records).any(axis=1)
    if not valid.any():
        return Judgement(trial, point, records[0], math.inf, math.nan, 0.0, math.nan)
    mean, values = records[valid].mean(axis=0), values[valid]
    stderr = float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    cost = float(rated(scoring, mean[None])[0][0])
    return Judgement(trial, point, mean, cost, float(values.mean()), measure(scoring, mean)[1], stderr)
