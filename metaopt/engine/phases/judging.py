"""Judging a noisy answer on fresh evaluations, since the lowest of many noisy values is mostly luck.

The contenders race by sequential halving (Karnin, Koren and Somekh 2013): each round shares its draws among those that
are left, and the worse half leaves. The winner is then measured anew, free of the luck that let it win.
"""

import math
from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.engine.draws import Draws, means, outputs_of, pooled_deviations, standard_errors, values_of
from metaopt.engine.outcome import Answer
from metaopt.engine.phases.phase import Phase, closing_reserve
from metaopt.engine.records import front
from metaopt.engine.records.scoring import Scoring, measure, rated
from metaopt.engine.workspace import Workspace

# Shares of the budget. Among reals a search averages over its neighbours, and among options only the race can.
_SHARE_OF_REALS = 0.05
_SHARE_OF_OPTIONS = 0.25
_SHARE_OF_A_FRONT = 0.2
_LEAST_EVALS = 10  # unless that is more than a sixth of the budget
_MOST_CELLS = 2**24  # of the records of all draws

_ENOUGH_TO_MEASURE = 50  # draws, past which the race gets most of the evaluations
_MOST_CONTENDERS = 200
_DRAWS_OF_A_FRONT_POINT = 4  # at least
_HEAD_START = 3.0  # standard errors by which a lucky point must beat the algorithm's own candidates
_CAUTION = 3.0  # standard errors by which a contender must be inside a constraint


def judging_share(workspace: Workspace, budget: int) -> int:
    """How many of a budget's evaluations go to judging, if there is noise."""
    share = _SHARE_OF_OPTIONS if workspace.space.discrete else _SHARE_OF_REALS
    if workspace.archive.front is not None:
        share = _SHARE_OF_A_FRONT
    wanted = min(int(share * budget), _MOST_CELLS // workspace.archive.layout.width)
    return max(wanted, min(_LEAST_EVALS, budget // 6))


def _evals_to_judge(workspace: Workspace) -> int:
    """What the search has left. One that a rule ended early gets a share of what it spent, and not of its budget."""
    budget = workspace.budget
    if budget.status == "budget":
        return budget.left
    size = budget.affordable if budget.status == "time" else min(max(budget.spent, 6 * _LEAST_EVALS), budget.total)
    return min(judging_share(workspace, size), budget.left)


@dataclass(eq=False)
class Judging(Phase):
    """The race for one objective, and the measurement of its winner."""

    race: Draws | None = None
    preferred: int = 0  # how many of the first contenders are the algorithm's candidates
    alive: Ints | None = None  # the contenders of the latest round
    evals: int = 0  # that are left for the race and the measurement
    for_measuring: int = 0
    measurement: Draws | None = None
    luckiest: float = 0.0  # the best value of the search

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        return workspace.noise.is_possible and workspace.archive.front is None

    def reserve(self, workspace: Workspace, budget: int) -> int:
        if not workspace.noise.found:
            return 0
        if self.race is not None:
            return self.evals
        has_few_points = workspace.space.size <= _most_contenders(budget // 4)
        if workspace.noise.matters and workspace.algorithm.races_options and has_few_points:
            return closing_reserve(workspace, budget, least=1)
        return closing_reserve(workspace, judging_share(workspace, budget), least=1)

    def next_work(self, workspace: Workspace) -> Draws | None:
        if self.measurement is not None:
            return None
        if self.race is None and not self._open(workspace):
            return None
        assert self.race is not None and self.alive is not None
        batch = workspace.options.batch or 1
        self.evals = min(self.evals, workspace.budget.left)
        for_race = self.evals - self.for_measuring
        if self.race.scored:
            self.alive = _survivors(self._ranked(workspace), rounds_left=for_race // batch)
        rounds = min(math.ceil(math.log2(len(self.alive))), for_race // batch)
        draws = for_race // max(rounds, 1) // batch * batch
        if rounds > 0 and draws >= len(self.alive):
            self.evals -= draws
            return self.race.draw(np.resize(self.alive, draws))
        self.measurement = Draws(workspace, self.race.candidates[self.alive[:1]])
        draws = max(self.evals, 0)
        self.evals = 0
        return self.measurement.draw(np.zeros(draws, np.int64))

    def conclude(self, workspace: Workspace) -> None:
        if self.measurement is None:
            return
        owners, records, _ = self.measurement.valid()
        if len(records):  # the phases after it start from the winner
            workspace.archive = workspace.archive.revised(self.measurement.candidates, means(owners, records, 1))

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if not workspace.noise.found:
            return
        if not self._put_winner(workspace, answer):
            answer.fields["fun_stderr"] = workspace.noise.gap
            if workspace.archive.has_valid_point:
                answer.remarks.append("the objective is noisy, and the value was not measured anew, so it may be luck")
        elif workspace.budget.status == "target" and answer.value > workspace.budget.target:
            answer.remarks.append("the objective is noisy, and only lucky draws were that good")

    def _open(self, workspace: Workspace) -> bool:
        if not workspace.noise.found or not workspace.archive.has_valid_point:
            return False
        self.evals = _evals_to_judge(workspace)
        if self.evals <= 0:
            return False
        self.for_measuring = min((self.evals + 1) // 2, max(_ENOUGH_TO_MEASURE, self.evals // 10))
        batch = workspace.options.batch or 1
        for_race = (self.evals - self.for_measuring + batch // 2) // batch * batch  # in whole rounds
        self.for_measuring = self.evals - (for_race if for_race < self.evals - 1 else max(for_race - batch, 0))
        points, self.preferred = _contenders(workspace, _most_contenders(self.evals - self.for_measuring))
        self.luckiest = float(workspace.archive.best.now["value"])
        self.race = Draws(workspace, points)
        self.alive = np.arange(len(points))
        return True

    @np.errstate(over="ignore", invalid="ignore")  # near the largest float, a margin may be infinite
    def _ranked(self, workspace: Workspace) -> Ints:
        """The contenders of the latest round, best first by all their draws. Surely feasible ones come first."""
        assert self.race is not None and self.alive is not None
        layout = workspace.archive.layout.outputs
        owners, _, outputs = self.race.valid()
        scores = np.column_stack([values_of(workspace, outputs), outputs[:, layout.constraints]])
        count = len(self.race.candidates)
        mean = means(owners, scores, count)[self.alive]
        is_alive = np.isin(owners, self.alive)
        deviations = np.nan_to_num(pooled_deviations(owners[is_alive], scores[is_alive])[0])
        errors = deviations / np.sqrt(np.maximum(np.bincount(owners, minlength=count)[self.alive], 1))[:, None]
        values = mean[:, 0] - np.where(self.alive < self.preferred, _HEAD_START * errors[:, 0], 0.0)
        tolerances = workspace.archive.scoring.tolerance[layout.constraints]
        excess = np.where(layout.equality, np.abs(mean[:, 1:]) - tolerances, mean[:, 1:] + _CAUTION * errors[:, 1:])
        violations = np.maximum(excess, 0.0).sum(axis=1)
        return self.alive[np.lexsort([values, np.where(np.isnan(values), np.inf, violations)])]

    def _put_winner(self, workspace: Workspace, answer: Answer) -> bool:
        """Make the winner the answer, or the leader of a race that was broken off. False if none has a fresh draw."""
        if self.race is None or self.alive is None:
            return False
        winner = self.alive[0] if self.measurement is not None else self._ranked(workspace)[0]
        owners, records, outputs = self.race.valid()
        own = records[owners == winner]
        values = values_of(workspace, outputs)
        if self.measurement is not None and len(measured := self.measurement.valid()[1]):
            own = measured
            owners = np.concatenate([owners, np.full(len(own), winner)])
            values = np.concatenate([values, values_of(workspace, outputs_of(workspace, own))])
        if not len(own):
            return False
        counts = np.bincount(owners)
        is_finalist = counts[owners] >= np.sort(counts)[-2:][0]  # whose noise is like the winner's
        deviation, freedom = pooled_deviations(owners[is_finalist], values[is_finalist, None])
        if not freedom:  # no point has two draws, so the differences between points have to stand for the noise
            known = [*values.tolist(), self.luckiest]
            deviation = np.array([max(known) - min(known)])
        stderr = float(standard_errors(deviation, freedom, len(own))[0])
        alike = np.zeros(len(own), np.int64)
        scoring = _true_scoring(workspace)
        answer.point = self.race.candidates[winner]
        answer.record = means(alike, own, 1)[0]
        answer.cost = float(rated(scoring, answer.record[None])[0][0])
        answer.value = float(means(alike, values_of(workspace, outputs_of(workspace, own))[:, None], 1)[0, 0])
        answer.violation = float(measure(scoring, answer.record)[1])
        answer.fields["fun_stderr"] = stderr
        answer.remarks.append(f"the objective is noisy, so the value is the mean of {len(own):,} fresh evaluations")
        return True


@dataclass(eq=False)
class JudgingFront(Phase):
    """Fresh draws of points along the front. Those whose means are feasible and not dominated are the answer."""

    draws: Draws | None = None

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        return workspace.noise.is_possible and workspace.archive.front is not None

    def reserve(self, workspace: Workspace, budget: int) -> int:
        if not workspace.noise.found or self.draws is not None:
            return 0
        return closing_reserve(workspace, judging_share(workspace, budget), least=1)

    def next_work(self, workspace: Workspace) -> Draws | None:
        archive = workspace.archive
        if not workspace.noise.found or archive.front is None or self.draws is not None or not archive.has_valid_point:
            return None
        evals = _evals_to_judge(workspace)
        if evals <= 0:
            return None
        points = front.members(archive.front, min(max(evals // _DRAWS_OF_A_FRONT_POINT, 1), front.MOST_RETURNED))[0]
        self.draws = Draws(workspace, points if len(points) else archive.best.point[None].copy())
        return self.draws.draw(np.arange(evals) % len(self.draws.candidates))

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if not workspace.noise.found or workspace.archive.front is None:
            return
        if self.draws is None or not len(self.draws.valid()[0]):
            answer.remarks.append("the objectives are noisy, and the front was not measured anew, so it may be luck")
            return
        signs = workspace.archive.front.signs
        owners, records, outputs = self.draws.valid()
        drawn, counts = np.unique(owners, return_counts=True)
        mean = means(owners, records, len(self.draws.candidates))[drawn]
        scoring = _true_scoring(workspace)
        costs = rated(scoring, mean)[0]
        best = costs.argmin()
        answer.point = self.draws.candidates[drawn[best]]
        answer.record = mean[best]
        answer.cost = float(costs[best])
        answer.violation = float(measure(scoring, mean[best])[1])
        kept = front.nondominated(mean[:, : len(signs)], signs, costs)
        kept = kept if len(kept) else np.array([best])
        answer.front = self.draws.candidates[drawn[kept]], mean[kept]
        deviations, freedom = pooled_deviations(owners, outputs[:, : len(signs)])
        answer.fields["fun_stderr"] = standard_errors(deviations, freedom, counts[kept, None])
        answer.remarks.append("the objectives are noisy, so the values are means of fresh evaluations")


def _survivors(ranked: Ints, rounds_left: int) -> Ints:
    """The better half, or fewer if halving would take more rounds than are left."""
    in_time = int(len(ranked) ** (rounds_left / (rounds_left + 1)) + 0.5) if rounds_left > 0 else 1
    return ranked[: min((len(ranked) + 1) // 2, in_time)]


def _true_scoring(workspace: Workspace) -> Scoring:
    """The problem's own limits, without the search's margins. A noisy equality holds within its noise."""
    return workspace.archive.layout.scoring._replace(tolerance=workspace.archive.scoring.tolerance)


def _most_contenders(evals: int) -> int:
    """How many a race of that many draws can take, with two draws each in its first round."""
    count = 1
    while count < _MOST_CONTENDERS and 2 * (count + 1) * math.ceil(math.log2(count + 1)) <= evals:
        count += 1
    return count


def _contenders(workspace: Workspace, most: int) -> tuple[Floats, int]:
    """Up to `most` different points, and how many of the first are the algorithm's candidates.

    They are every point of a small space, or else those candidates, the last confirmed point and the luckiest ones.
    """
    space = workspace.space
    if space.size <= most:
        return space.numbered(np.arange(int(space.size))), 0
    stage = workspace.schedule.stage
    trial = workspace.algorithm.turns[workspace.schedule.turn].candidates(stage) if stage is not None else []
    candidates = np.empty((len(trial), space.dim))
    if len(trial):
        workspace.cube.to_points(np.array(trial, float), candidates)
    lucky, records = workspace.archive.best_points()
    lucky = lucky[workspace.archive.rated(records)[0].argsort(kind="stable")]
    confirmed = workspace.noise.confirmed
    trusted = [] if confirmed is None or workspace.noise.matters else [confirmed.point]
    points = np.vstack([candidates, workspace.archive.best.point, *trusted, lucky])
    first = np.sort(np.unique(points, axis=0, return_index=True)[1])[:most]
    return points[first], int((first < len(candidates)).sum()) if workspace.noise.matters else 0
