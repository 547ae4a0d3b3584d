"""The observer: it keeps a run's `Observations`, from the first time that an algorithm asks for them."""

from dataclasses import dataclass

import numpy as np

from metaopt.core.algorithm import Observations
from metaopt.core.arrays import Floats
from metaopt.engine.archive import Archive
from metaopt.engine.pending import Pending
from metaopt.engine.records.layout import stacked
from metaopt.engine.starts import Starts


@dataclass(eq=False)
class Observer:
    """Reads the records that enter the run, whichever work they belong to."""

    pending: Pending
    observations: Observations | None = None

    def begin(self, archive: Archive, starts: Starts) -> Observations:
        """Return the observations. At first they are the points from which the next stage would start."""
        if self.observations is None:
            nowhere = np.zeros((0, archive.cube.space.searched.dim))
            self.observations = Observations(nowhere, np.zeros(0), np.zeros((0, 0)), nowhere)
            self.pending.entered = []
            for trial, records in starts.lots:
                self._add(archive, trial, records)
        self.update(archive)
        return self.observations

    def update(self, archive: Archive) -> None:
        """Add the evaluations that have entered the run since the last time, and list the points that wait."""
        if self.observations is None:
            return
        space = archive.cube.space
        self._fit_width(archive)
        if entered := self.pending.entered:
            self.pending.entered = []
            points = np.vstack([points for points, _ in entered])
            records = archive.records_of(points, stacked([tables for _, tables in entered]))
            self._add(archive, space.to_trial(points), records)
        waiting = [work.points(0, work.waiting) for work in self.pending.queue if work.is_observed]
        self.observations.pending = space.to_trial(np.vstack(waiting)) if waiting else self.observations.pending[:0]

    def revise(self, archive: Archive, points: Floats, records: Floats) -> None:
        """Give points whose values did not repeat their true records."""
        if self.observations is None:
            return
        self.update(archive)
        trial = archive.cube.space.to_trial(points)
        is_false = (self.observations.points[:, None] == trial).all(axis=2).any(axis=1)
        self.observations.keep(np.flatnonzero(~is_false))
        self._add(archive, trial, records)

    def end(self) -> None:
        """Stop observing, as when another algorithm takes its turn."""
        self.observations = None
        self.pending.entered = None

    def _add(self, archive: Archive, trial: Floats, records: Floats) -> None:
        assert self.observations is not None
        self._fit_width(archive)
        self.observations.add(trial, *archive.rated(records))

    def _fit_width(self, archive: Archive) -> None:
        """Give the outputs the width of the layout, which changes only while every point has failed."""
        assert self.observations is not None
        width = archive.layout.outputs.width
        if self.observations.outputs.shape[1] != width:
            self.observations.outputs = np.full((len(self.observations.costs), width), np.nan)
