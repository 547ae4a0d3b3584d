"""The workspace: all that the phases and the searches of one run share."""

from dataclasses import dataclass, field

import numpy as np

from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats, Tables
from metaopt.core.constraints import read_constraints
from metaopt.core.options import Options
from metaopt.core.problem import Problem
from metaopt.core.random import Rng, make_rng
from metaopt.core.spaces.space import Space
from metaopt.engine.archive import Archive
from metaopt.engine.budget import Budget
from metaopt.engine.cube import Cube
from metaopt.engine.records.layout import RecordLayout, declared_layout
from metaopt.engine.schedule import Schedule
from metaopt.engine.starts import Starts

DRAWS_PER_COORDINATE = 8  # that a kernel may take from the generator at once
_SHORT_RUN = 5_000  # evaluations, which are then likely to be costly enough for a memory of real points to pay


@dataclass(eq=False)
class Workspace:
    """A run's budget, archive and generator, and the schedule of its algorithm's stages."""

    algorithm: Algorithm
    options: Options
    cube: Cube
    x0: Floats  # rows of numbers
    rng: Rng
    budget: Budget
    archive: Archive
    noisy: bool | None  # None until it is known
    starts: Starts
    schedule: Schedule = field(default_factory=Schedule)

    @classmethod
    def of(cls, problem: Problem, algorithm: Algorithm, options: Options) -> "Workspace":
        """The workspace of a new run. The options must have their budget and seed."""
        constraints = read_constraints(problem.constraints, problem.dim)
        cube = Cube(problem.space.shuffled(options.seed), constraints)
        turns = len(algorithm.turns)
        budget = Budget.of(options, problem.signs[0], turns)
        layout = declared_layout(problem.returns, problem.signs, constraints)
        archive = Archive.of(cube, layout, budget.total, keeps_elite=turns > 1)
        if not problem.noisy and (cube.space.discrete or (algorithm.detects_noise and budget.total <= _SHORT_RUN)):
            archive.use_memory()
        x0 = np.zeros((0, problem.dim)) if options.x0 is None else problem.space.encode(options.x0, "x0")
        rng = _make_rng(options.seed, cube.space)
        return cls(algorithm, options, cube, x0, rng, budget, archive, problem.noisy, Starts(has_x0=len(x0) > 0))

    @property
    def space(self) -> Space:
        return self.cube.space

    @property
    def can_search(self) -> bool:
        """Whether no rule has ended the search, and both its budget and the space have points left."""
        return self.budget.is_searching and self.budget.left > 0 and self.archive.unseen != 0

    def reseed(self, seed: int) -> None:
        """Before the first sample: draw from another stream."""
        self.rng = _make_rng(seed, self.space)

    def start_from(self, x0: Floats) -> None:
        """Before the first sample: evaluate these points first, in place of the user's."""
        self.x0 = x0
        self.starts.has_x0 |= len(x0) > 0

    def fit_records_to(self, tables: Tables) -> None:
        """Learn the widths that a call shows for the first time, and refuse others than were shown before."""
        layout = self.archive.layout.fitted_to(tables)
        if layout is not self.archive.layout:
            self.change_layout(layout)

    def change_layout(self, layout: RecordLayout) -> None:
        """Replace a provisional archive."""
        if layout.width != self.archive.layout.width:
            self.starts.lots = []  # those points all failed
        self.archive = self.archive.with_layout(layout, self.budget.total)

    def withdraw(self, count: int) -> None:
        """Give up queued points."""
        self.budget.promise(-count)
        self.archive.stop_counting()


def _make_rng(seed: int, space: Space) -> Rng:
    return make_rng(seed, DRAWS_PER_COORDINATE * space.searched.dim)
