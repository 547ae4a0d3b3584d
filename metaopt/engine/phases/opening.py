"""The opening: `x0` and the algorithm's first sample, which show the shape of a record.

No search is made before that shape is known. If every call fails, further samples follow until one does not.
"""

from dataclasses import dataclass

import numpy as np

from metaopt.core.elementary import power
from metaopt.engine import gaps, stages
from metaopt.engine.answer import Answer
from metaopt.engine.phases.phase import Phase
from metaopt.engine.records.layout import TYPICAL_POINTS
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Workspace

_NEAREST = 1e-3  # of the box: how near to the least infeasible point a further sample looks


@dataclass(eq=False)
class Opening(Phase):
    begun: bool = False
    sample: Sample | None = None
    given: int = 0  # how many of the sample's points are `x0`

    def next_work(self, workspace: Workspace) -> Sample | None:
        if self.begun and workspace.archive.layout.is_known:
            gaps.check(workspace)
            return None
        if not workspace.can_search:
            return None
        self.sample = self._further_sample(workspace) if self.begun else self._first_sample(workspace)
        self.begun = True
        return self.sample

    def conclude(self, workspace: Workspace) -> None:
        assert self.sample is not None
        gaps.settle(workspace)
        layout = workspace.archive.layout
        if layout.unscaled and 0 not in layout.counts and self.sample.scored:
            first = min(self.given, self.sample.scored - 1)  # x0 may well lie on the equalities
            workspace.change_layout(layout.scaled_to(self.sample.new_records()[first:], linear=False))
        workspace.noise.first_records = stages.take_sample(workspace, self.sample)[:TYPICAL_POINTS]
        self.sample = None

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if count := len(workspace.archive.layout.gaps):
            answer.remarks.append(f"left out {count:,} masked {'residuals' if count > 1 else 'residual'}")
        if missing := gaps.always_missing(workspace):
            answer.remarks.append(missing)

    def _first_sample(self, workspace: Workspace) -> Sample | None:
        gaps.settle(workspace)  # points from elsewhere may have shown them
        stages.follow_turn(workspace)
        count = stages.choose_stage(workspace)
        layout = workspace.archive.layout
        workspace.budget.stretch(len(workspace.x0))
        x0 = workspace.x0[: workspace.budget.left]
        self.given = len(x0)
        if layout.unscaled:
            count = max(count, len(x0) + TYPICAL_POINTS)
        if 0 in layout.counts or layout.may_have_gaps:
            count = max(count, 1)
            _drop_stage_with_outputs(workspace)
        count = max(count, len(x0))
        return Sample.uniform(workspace, count, x0) if count else None

    def _further_sample(self, workspace: Workspace) -> Sample:
        """Random points. Half lie near the least infeasible one, as a function may have values only where it may."""
        self.given = 0
        workspace.schedule.upcoming = None
        trial = workspace.random_rows(max(workspace.options.batch or 1, TYPICAL_POINTS))
        if workspace.archive.has_valid_point:
            near = trial[::2]
            best = workspace.archive.best.trial
            centre = np.where(workspace.space.searched.reach < 1, best, 0.5)  # of the rows that were drawn
            reach = np.array([[power(_NEAREST, share)] for share in np.linspace(0, 1, len(near))])
            near[:] = best + reach * (near - centre)
        return Sample.of(workspace, trial, fresh=not workspace.space.discrete)


def _drop_stage_with_outputs(workspace: Workspace) -> None:
    """A state that was made for a provisional number of outputs cannot be used, so its stage is chosen again."""
    upcoming = workspace.schedule.upcoming
    if upcoming is not None and hasattr(upcoming.stage.state, "outputs"):
        workspace.schedule.upcoming = None
