"""The search: the algorithm's stages, one after another, each from a new sample or from a state that it brings."""

from dataclasses import dataclass, field

from metaopt.engine import stages
from metaopt.engine.pending import Work
from metaopt.engine.phases.phase import Phase
from metaopt.engine.records import memory
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Ended, Workspace
from metaopt.errors import InputError

_MOST_IDLE_STAGES = 1000
_IDLE_BEFORE_UNSEEN = 3  # stages in a row with no new point, after which the engine supplies some
_UNSEEN_AT_ONCE = 32

_AGREEING = 4  # descents, if no other has come to rest
_AGREEING_AMONG_OTHERS = 5  # where there are several minima, a better one may be hard to reach


@dataclass(eq=False)
class Searching(Phase):
    """Runs the stages of the algorithm whose turn it is, until the budget or a rule ends the search."""

    sample: Sample | None = None  # of the upcoming stage
    idle: int = 0  # stages in a row that evaluated nothing
    idle_since: int = 0  # the evaluations of the run when the last stage ended
    stalled: bool = False  # whether the algorithm needs help to find a new point
    counted: int = 0  # how far a small space has been counted through

    def next_work(self, workspace: Workspace) -> Work | None:
        if not workspace.can_search:
            workspace.budget.end_search("exhausted" if workspace.archive.unseen == 0 else "budget")
            return None
        stages.follow_turn(workspace)
        if workspace.schedule.search is not None:
            return workspace.schedule.search.proceed()
        if self.stalled:
            return self._unseen_points(workspace)
        if workspace.schedule.upcoming is None and (count := stages.choose_stage(workspace)):
            self.sample = Sample.uniform(workspace, count)
            return self.sample
        return stages.start_stage(workspace).proceed()

    def conclude(self, workspace: Workspace) -> None:
        schedule = workspace.schedule
        search = schedule.search
        if self.sample is not None:
            stages.take_sample(workspace, self.sample)
            self.sample = None
        elif search is not None and search.over:
            schedule.last = search.stage
            schedule.ended = Ended(search.stage, search.now, search.generation)
            schedule.count += 1
            schedule.search = None
            self._count_idle(workspace)

    def _count_idle(self, workspace: Workspace) -> None:
        spent = workspace.budget.searched
        self.idle = self.idle + 1 if spent == self.idle_since else 0
        self.idle_since = spent
        if workspace.archive.memory is not None:
            self.stalled = self.idle >= _IDLE_BEFORE_UNSEEN
        elif self.idle > _MOST_IDLE_STAGES:
            raise InputError(f"the algorithm {workspace.algorithm.spec} keeps restarting without proposing a point")

    def _unseen_points(self, workspace: Workspace) -> Sample | None:
        """New points for an algorithm that finds none: counted off in a small space, and random in a large one."""
        self.stalled = False
        archive = workspace.archive
        space = workspace.space
        if archive.memory is None or archive.unseen is None:
            trial = workspace.random_rows(_UNSEEN_AT_ONCE)
            return Sample.of(workspace, trial)
        points, self.counted = memory.next_unseen(archive.memory, space, self.counted, _UNSEEN_AT_ONCE)
        if not len(points):
            workspace.budget.end_search("exhausted")
            return None
        self.idle_since += len(points)
        return Sample.of(workspace, space.to_trial(points), points)


@dataclass(eq=False)
class Agreement(Phase):
    """Ends a fit that was given no budget, once independent descents have agreed on its minimum.

    It has no work of its own, and only reads the report of each stage that ends.
    """

    minima: list[tuple[float, float]] = field(default_factory=list)  # the ranges of cost in which descents have ended
    searched: int = 0  # the evaluations of the search when the last report was read

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        return bool(workspace.options.converge)

    def next_work(self, workspace: Workspace) -> None:
        schedule = workspace.schedule
        budget = workspace.budget
        between_stages = schedule.search is None and schedule.upcoming is None
        if not (budget.is_searching and between_stages):
            return
        if schedule.last is None or budget.searched == self.searched:
            return
        self.searched = budget.searched
        minimum = schedule.last.report.minimum
        if minimum is None:
            return
        self.minima.append(minimum)
        cost = workspace.archive.best.now["cost"]
        agreeing = sum(low <= cost <= high for low, high in self.minima)
        needed = _AGREEING if agreeing == len(self.minima) else _AGREEING_AMONG_OTHERS
        is_perfect = minimum[0] <= 0 and cost <= minimum[1]  # no sum of squares is lower
        if agreeing >= needed or is_perfect:
            self.minima = []
            budget.end_turn("converged")
