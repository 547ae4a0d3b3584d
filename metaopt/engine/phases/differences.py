"""The differences around the best point of a fit, which give its standard errors."""

from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.encoding import from_unit
from metaopt.engine import uncertainty
from metaopt.engine.answer import Answer
from metaopt.engine.phases.phase import Phase, closing_reserve
from metaopt.engine.records.scoring import rated
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Workspace


@dataclass(eq=False)
class Differences(Phase):
    centre: tuple[Floats, Floats] | None = None  # the point and the record around which they are taken
    sample: Sample | None = None
    found: uncertainty.Uncertainty | None = None

    def reserve(self, workspace: Workspace, budget: int) -> int:
        if workspace.noisy or not workspace.archive.layout.outputs.residuals or self.centre is not None:
            return 0
        needed = uncertainty.reserve(workspace.space, budget)
        return closing_reserve(workspace, needed, least=needed)

    def next_work(self, workspace: Workspace) -> Sample | None:
        if not self.reserve(workspace, workspace.budget.affordable) or not workspace.archive.has_valid_point:
            return None
        best = workspace.archive.best
        self.centre = best.point.copy(), best.record.copy()
        probes = uncertainty.probes(workspace.space, best.trial, best.point)
        self.sample = Sample.of(workspace, probes, from_unit(workspace.space, probes), fresh=True)
        return self.sample

    def conclude(self, workspace: Workspace) -> None:
        assert self.sample is not None and self.centre is not None
        if self.sample.is_whole:
            layout = workspace.archive.layout
            point, record = self.centre
            points = np.vstack([point, self.sample.queue])
            outputs = rated(layout.scoring, np.vstack([record, self.sample.new_records()]))[1]
            self.found = uncertainty.estimate(workspace.space, layout.outputs, points, outputs)
        self.sample = None

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if self.found is not None:
            answer.remarks += self.found.remarks(workspace.space)
            answer.fields |= self.found.fields(workspace.space)
