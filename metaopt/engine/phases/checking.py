"""Confirming the answer: the best point is evaluated again, during the run and before it is reported.

While every value repeats, these checks take at most 1% of the budget, or two evaluations, and the algorithm never
learns of them. A value that does not repeat is set aside, and the run then treats its objective as noisy.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.limits import MAX_EVALS
from metaopt.engine import noise as noises
from metaopt.engine.draws import Draws, means, outputs_of, pooled_deviations, standard_errors, values_of
from metaopt.engine.noise import Confirmed
from metaopt.engine.outcome import Answer
from metaopt.engine.phases.judging import judging_share
from metaopt.engine.phases.phase import Phase, closing_reserve
from metaopt.engine.records import front
from metaopt.engine.workspace import Schedule, Workspace

# The evaluations of a run grow by these factors between two checks.
_SPACING = 8.0
_NOISY_SPACING = 1.5
_FIRST_OF_A_NAMED_ALGORITHM = 2_000  # it does not heed noise, so an earlier check would change nothing

_DRAWS_AGAINST_CHANCE = 8
_POINTS_OF_A_FRONT = 5
_DRAWS_FOR_A_MARGIN = 6
_MARGIN = 3.0  # standard deviations that the search keeps from a noisy constraint
_MOST_FOR_A_TARGET = 0.1  # the share of a noisy run that may go to checking lucky draws


def allowance(workspace: Workspace) -> int:
    """How many more evaluations the checks may take while no noise has been found."""
    return max(workspace.budget.total // 100, 2) - workspace.budget.checks


@dataclass(eq=False)
class Check(Phase):
    """A phase that evaluates the incumbent again, or some points of the front, and learns from what they give."""

    is_hidden: ClassVar[bool] = True

    draws: Draws | None = None  # of the check under way
    first: Floats | None = None  # the records that its points had

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        return workspace.noise.is_checked

    def begin(self, workspace: Workspace, evals: int) -> Draws:
        archive = workspace.archive
        if archive.front is not None and archive.front.counts[0]:
            points, self.first = front.members(archive.front, evals)
        else:
            points = archive.best.point[None].copy()
            self.first = archive.best.record[None].copy()
        self.draws = Draws(workspace, points)
        return self._draw(workspace, evals)

    def go_on(self, workspace: Workspace) -> Draws:
        """Take more draws of a value that has not repeated, to learn the size of its noise."""
        missing = max(self._missing(workspace), 0)
        workspace.budget.stretch(missing)
        return self._draw(workspace, missing)

    def conclude(self, workspace: Workspace) -> None:
        assert self.draws is not None and self.first is not None
        owners, records = self.draws.all_records()
        repeats = records.tobytes() == self.first.take(owners, axis=0).tobytes()
        if len(records) and repeats:  # the usual case, which needs no statistics
            self._confirm(workspace, self.first[0], workspace.archive.best.now["value"])
            return
        with np.errstate(over="ignore"):  # near the largest float, a difference may be infinite
            if not _differ_beyond_rounding(workspace, self.draws, self.first):
                self._note_rounding(workspace)
                return
            workspace.noise.found = True
            if self._missing(workspace) <= 0:
                self._settle(workspace)

    def _missing(self, workspace: Workspace) -> int:
        """How many more draws the size of the noise needs, as far as the search can still pay and use them."""
        assert self.draws is not None
        wanted = _draws_for_a_size(workspace) * len(self.draws.candidates) - self.draws.scored
        return min(wanted, workspace.budget.unspent) if workspace.budget.is_searching else 0

    def _draw(self, workspace: Workspace, evals: int) -> Draws:
        assert self.draws is not None
        workspace.budget.count_checks(evals)
        return self.draws.draw(np.arange(evals) % len(self.draws.candidates))

    def _confirm(self, workspace: Workspace, record: Floats, value: float, doubt: float = 0.0) -> None:
        """End the check with the incumbent's true record. A value within the target by `doubt` ends the search."""
        assert self.draws is not None
        best = workspace.archive.best
        workspace.noise.confirmed = Confirmed(int(best.now["at"]), self.draws.candidates[0], record, float(value))
        if workspace.budget.is_on_target(best.now) and value + doubt <= workspace.budget.target:
            workspace.budget.end_search("target")
        self.draws = None

    def _note_rounding(self, workspace: Workspace) -> None:
        assert self.draws is not None and self.first is not None
        owners, _, outputs = self.draws.valid()
        if len(owners):
            workspace.noise.sizes = _sizes_of_pairs(outputs, outputs_of(workspace, self.first)[owners])
            self._confirm(workspace, self.first[0], workspace.archive.best.now["value"])
        elif workspace.budget.is_on_target(workspace.archive.best.now):  # every draw failed, which shows nothing
            workspace.budget.end_search("target")
        self.draws = None

    def _settle(self, workspace: Workspace) -> None:
        """Set aside the values that did not repeat, and decide what the noise means for the search."""
        assert self.draws is not None and self.first is not None
        noise = workspace.noise
        layout = workspace.archive.layout.outputs
        owners, records, outputs = self.draws.valid()
        first = outputs_of(workspace, self.first)
        values = values_of(workspace, outputs)
        value = float(means(owners, values[:, None], len(first))[owners[0], 0])

        sizes, freedom = pooled_deviations(owners, outputs)
        noise.sizes = sizes = sizes if freedom else _sizes_of_pairs(outputs, first[owners])
        noise.gap = float(np.abs(values - values_of(workspace, first)[owners]).max())
        value_size = float(pooled_deviations(owners, values[:, None])[0][0]) if freedom else noise.gap
        scales = _scales(workspace, first)
        if not noise.matters:
            gain = _recent_gain(workspace, value)
            share = value_size / gain if gain > 0 else math.inf
            noise.matters = noises.matters(sizes, outputs[0], scales, layout, share)
            if noise.matters:
                _let_the_algorithm_choose_again(workspace)

        drawn = np.unique(owners)
        true = means(owners, records, len(first))[drawn]
        is_noisy = sizes > noises.rounding(outputs[0], scales, layout)
        margins = np.where(is_noisy, _MARGIN * standard_errors(sizes, freedom, 1), 0.0)[layout.constraints]
        points = self.draws.candidates[drawn]
        is_fluke = not freedom or not is_noisy.any()
        is_feasible = not (means(owners, outputs, len(first))[drawn[0], layout.constraints] > layout.tolerance).any()
        earlier = noise.confirmed
        self._confirm(workspace, true[0], value, 2 * value_size / math.sqrt(len(values)) if is_feasible else math.inf)
        workspace.revise(points, true, margins, self.first[drawn] if is_fluke else None, earlier)
        workspace.budget.reopen()


@dataclass(eq=False)
class Checking(Check):
    """The checks during the search: at counts that lie ever farther apart, near its end, and on reaching the target."""

    planned: bool = False

    def next_work(self, workspace: Workspace) -> Draws | None:
        budget = workspace.budget
        if self.draws is not None:
            return self.go_on(workspace)
        if not budget.is_searching:
            return None
        if not self.planned:
            self.planned = True
            budget.pause_at(0 if _checks_early(workspace) else min(_FIRST_OF_A_NAMED_ALGORITHM, _last_mark(workspace)))
        best = workspace.archive.best.now
        if not budget.must_pause(best, workspace.schedule.rows):
            return None
        if not workspace.archive.has_valid_point:
            budget.pause_at(2 * _reach(workspace))
            return None
        if budget.is_on_target(best):
            budget.stretch(1)
            if budget.left <= 0:
                budget.end_search("target")
                return None
        evals = min(self._evals(workspace), budget.left)
        if evals > 0:
            return self.begin(workspace, evals)
        self._plan(workspace)
        return None

    def conclude(self, workspace: Workspace) -> None:
        super().conclude(workspace)
        self._plan(workspace)

    def _evals(self, workspace: Workspace) -> int:
        """How many evaluations the check that is due may take. Without noise it leaves enough for later ones."""
        archive = workspace.archive
        if workspace.noise.found:
            return _draws_for_a_size(workspace) if _has_a_use_under_noise(workspace) else 0
        if workspace.budget.is_on_target(archive.best.now):
            return 1
        is_last = _reach(workspace) > _last_mark(workspace)
        is_first = not workspace.budget.checks and _checks_early(workspace)
        spare = allowance(workspace) - (1 if is_last or is_first else 2)
        if is_last and archive.front is not None:
            return min(_POINTS_OF_A_FRONT, spare)
        if _may_repeat_by_chance(workspace):
            return min(_DRAWS_AGAINST_CHANCE if is_last else 1, spare)
        return 0 if is_confirmed(workspace) else min(1, spare)

    def _plan(self, workspace: Workspace) -> None:
        """Say when the search is to pause for the next check."""
        budget = workspace.budget
        reach = _reach(workspace)
        if workspace.noise.found:
            mark = int(_NOISY_SPACING * reach) + 10 if _has_a_use_under_noise(workspace) else MAX_EVALS
            budget.pause_at(mark, at_target=budget.checks <= _MOST_FOR_A_TARGET * budget.spent)
        else:
            last = _last_mark(workspace)
            budget.pause_at(MAX_EVALS if reach > last else min(int(_SPACING * reach), last))


@dataclass(eq=False)
class Confirming(Check):
    """The last check, of the point that is about to be reported."""

    waits_for_all: ClassVar[bool] = True

    done: bool = False

    def reserve(self, workspace: Workspace, budget: int) -> int:
        if self.done or workspace.noise.found:
            return 0
        return closing_reserve(workspace, 1, least=1)

    def next_work(self, workspace: Workspace) -> Draws | None:
        if not self.reserve(workspace, workspace.budget.total) or not workspace.archive.has_valid_point:
            return None
        self.done = True
        if workspace.budget.status == "budget":
            return self.begin(workspace, 1)
        wanted = 0 if is_confirmed(workspace) else 1
        if _may_repeat_by_chance(workspace):
            wanted = min(_DRAWS_AGAINST_CHANCE, max(workspace.budget.spent // 25, 3))
        evals = min(wanted, allowance(workspace), workspace.budget.left)
        return self.begin(workspace, evals) if evals > 0 else None

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if not workspace.noise.found and workspace.archive.has_valid_point and not is_confirmed(workspace):
            what = "the best value was" if workspace.archive.front is None else "the front was"
            answer.last_remarks.append(f"{what} not confirmed by evaluating it again")


def is_confirmed(workspace: Workspace) -> bool:
    """Whether the latest check was of the present incumbent, or of the present front."""
    confirmed = workspace.noise.confirmed
    return confirmed is not None and confirmed.at == workspace.archive.best.now["at"]


def learn_from_repeats(workspace: Workspace, points: Floats, records: Floats) -> None:
    """Learn what the points that come twice among some earlier evaluations show, as a check would."""
    noise = workspace.noise
    _, first, same = np.unique(points, axis=0, return_index=True, return_inverse=True)
    again = np.flatnonzero(first[same.ravel()] != np.arange(len(points)))
    if not noise.is_checked or not len(again):
        return
    before = outputs_of(workspace, records[first[same.ravel()[again]]])
    after = outputs_of(workspace, records[again])
    limits = noises.rounding(before, _scales(workspace, before), workspace.archive.layout.outputs)
    with np.errstate(over="ignore", invalid="ignore"):
        noise.found |= bool((np.abs(after - before) > limits).any())
    best = workspace.archive.best
    if noise.found:
        workspace.archive = workspace.archive.revised(*workspace.archive.best_points())
    elif (points[again] == best.point).all(axis=1).any():
        noise.confirmed = Confirmed(int(best.now["at"]), best.point.copy(), best.record.copy(), best.now["value"])


def _may_repeat_by_chance(workspace: Workspace) -> bool:
    """Whether two draws that agree prove little: the value is whole, ties with others or jitters."""
    best = workspace.archive.best.now
    return bool(best["ties"]) or float(best["value"]).is_integer() or workspace.noise.sizes is not None


def _checks_early(workspace: Workspace) -> bool:
    """Whether noise must be known from the start: for the algorithm, the memory of repeats, or the clock."""
    heeds_noise = workspace.algorithm.detects_noise or workspace.space.has_repeats
    return heeds_noise or workspace.noise.found or workspace.options.max_time is not None


def _has_a_use_under_noise(workspace: Workspace) -> bool:
    """Whether a further check could change the search, its margins or its end."""
    has_limits = len(workspace.archive.layout.outputs.equality) > 0
    return not workspace.noise.matters or has_limits or workspace.options.target is not None


def _reach(workspace: Workspace) -> int:
    """The count of evaluations after the search's next generation."""
    return workspace.budget.spent + workspace.budget.out + max(workspace.schedule.rows, 1)


def _last_mark(workspace: Workspace) -> int:
    """The count before which noise must be found, for the answer to be judged."""
    total = workspace.budget.total
    return total - judging_share(workspace, total) - 2


def _draws_for_a_size(workspace: Workspace) -> int:
    has_limits = not workspace.archive.layout.outputs.linear.all()
    return max(min(_DRAWS_FOR_A_MARGIN, workspace.budget.total // 25), 2) if has_limits else 2


def _scales(workspace: Workspace, outputs: Floats) -> noises.Scales:
    """From the run's first records, or if they all failed from these outputs."""
    records = workspace.noise.first_records
    if records.shape[1] == workspace.archive.layout.width and np.isfinite(records).all(axis=1).any():
        outputs = outputs_of(workspace, records)
    return noises.scales_of(outputs, workspace.archive.layout.outputs)


def _differ_beyond_rounding(workspace: Workspace, draws: Draws, first: Floats) -> bool:
    owners, _, outputs = draws.valid()
    before = outputs_of(workspace, first)
    limits = noises.rounding(before, _scales(workspace, before), workspace.archive.layout.outputs)
    with np.errstate(invalid="ignore"):
        return bool((np.abs(outputs - before[owners]) > limits[owners]).any())


def _sizes_of_pairs(outputs: Floats, others: Floats) -> Floats:
    """The standard deviation of each output, from pairs of draws."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.sqrt(np.square(outputs - others).mean(axis=0) / 2))


def _recent_gain(workspace: Workspace, value: float) -> float:
    """How much lower the value is than at the check before, or than the first points' median. 0 for a front."""
    if workspace.archive.front is not None:
        return 0.0
    if workspace.noise.confirmed is not None:
        return workspace.noise.confirmed.value - value
    records = workspace.noise.first_records
    if records.shape[1] != workspace.archive.layout.width:
        return 0.0
    values = values_of(workspace, outputs_of(workspace, records))
    values = values[np.isfinite(values)]
    return float(np.median(values)) - value if len(values) else 0.0


def _let_the_algorithm_choose_again(workspace: Workspace) -> None:
    """An algorithm that heeds noise begins its stages anew, from the best point. Its own search is never cut short."""
    schedule = workspace.schedule
    algorithm = workspace.algorithm.turns[schedule.turn]
    search = schedule.search
    if not algorithm.detects_noise or (search is not None and type(search.stage.algorithm) is type(algorithm)):
        return
    workspace.schedule = Schedule(schedule.turn)
