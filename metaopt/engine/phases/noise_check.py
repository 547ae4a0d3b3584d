"""The check for noise: the first point that has a value is evaluated again."""

from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.engine.phases.phase import Phase
from metaopt.engine.sample import Sample
from metaopt.engine.schedule import Schedule
from metaopt.engine.workspace import Workspace

_LEAST_BUDGET = 10  # for which the check is worth its evaluation
_ROUNDING = 1e-10  # a sum that threads add up in another order is not noisy


def differ(first: Floats, second: Floats) -> bool:
    """Whether records of the same points disagree. A failure is no evidence."""
    with np.errstate(invalid="ignore"):
        return bool((np.abs(first - second) > _ROUNDING * np.abs(first)).any())


@dataclass(eq=False)
class NoiseCheck(Phase):
    sample: Sample | None = None
    record: Floats | None = None  # that the point had the first time

    def next_work(self, workspace: Workspace) -> Sample | None:
        archive = workspace.archive
        budget = workspace.budget
        matters = archive.memory is not None or workspace.algorithm.detects_noise
        if workspace.noisy is not None or not matters or not budget.is_searching:
            return None
        has_spare = budget.left > 0 and budget.left != archive.unseen and budget.total >= _LEAST_BUDGET
        if not has_spare or not archive.has_valid_point:
            return None
        self.record = archive.best.record.copy()
        self.sample = Sample.of(workspace, archive.best.trial[None].copy(), archive.best.point[None], fresh=True)
        return self.sample

    def conclude(self, workspace: Workspace) -> None:
        assert self.sample is not None and self.record is not None
        workspace.noisy = differ(self.record, self.sample.new_records())
        if workspace.noisy:  # the algorithm chooses its first stage again
            workspace.archive.forget()
            workspace.schedule = Schedule(workspace.schedule.turn)
