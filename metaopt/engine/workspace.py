"""The workspace: all that the phases and the searches of one run share."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metaopt.compiler.tiers import Tier
from metaopt.core.algorithm import Algorithm, Observations, Scalars, Stage
from metaopt.core.arrays import Floats, Tables
from metaopt.core.constraints import Constraint, read_constraints
from metaopt.core.derivatives import Derivatives
from metaopt.core.options import Options
from metaopt.core.problem import Problem
from metaopt.core.random import Rng, fill_uniform, make_rng
from metaopt.core.spaces.anchoring import anchored
from metaopt.core.spaces.space import Space
from metaopt.engine.archive import Archive
from metaopt.engine.budget import Budget
from metaopt.engine.cube import Cube
from metaopt.engine.loop import Generation
from metaopt.engine.noise import Confirmed, Noise
from metaopt.engine.observer import Observer
from metaopt.engine.pending import Pending
from metaopt.engine.records.layout import RecordLayout, declared_layout
from metaopt.engine.starts import Starts
from metaopt.package import is_framework

if TYPE_CHECKING:
    from metaopt.engine.search import Search

DRAWS_PER_COORDINATE = 8  # that a kernel may take from the generator at once
_MOST_PLAIN_DIM = 200
_SHORT_RUN = 5_000  # evaluations, which are then likely to be costly enough for a memory of real points to pay
_LEAST_CHECKED = 4  # evaluations, of which one can be spared to confirm the answer
_FEW_CHECKS = 300  # a shorter run has no confirmed point to fall back on if its best is a fluke, so it keeps its elite


@dataclass(eq=False)
class Upcoming:
    """A stage that has been chosen, and waits for its sample."""

    stage: Stage
    began: int  # the evaluations of the search when it was chosen
    budget: int
    wanted: int  # how many points it starts from; 0 if it has a state already


class Ended(NamedTuple):
    """A search that is over. Unlike a `Search` it does not refer to the workspace, which is so freed with its run."""

    stage: Stage
    now: Scalars
    generation: Generation


@dataclass(eq=False)
class Schedule:
    """Where an algorithm stands in its sequence of stages. `stages.py` takes it from one to the next."""

    turn: int = 0
    count: int = 0  # of the stages that have ended
    last: Stage | None = None  # the latest of those
    ended: Ended | None = None  # what is left of its search
    upcoming: Upcoming | None = None
    search: "Search | None" = None  # of the stage under way
    finder: Stage | None = None  # the latest stage beside those that has improved the incumbent
    found_at: int = -1  # the evaluation with which it did

    @property
    def stage(self) -> Stage | None:
        """The latest stage that has a state."""
        return self.last if self.search is None else self.search.stage

    @property
    def rows(self) -> int:
        """How many points the next generation may have."""
        return 0 if self.search is None else len(self.search.generation.costs)


@dataclass(eq=False)
class Workspace:
    """A run's budget, archive and generator, what is known of its noise, and the schedule of its algorithm."""

    algorithm: Algorithm
    options: Options
    cube: Cube
    x0: Floats  # rows of numbers
    rng: Rng
    budget: Budget
    archive: Archive
    noise: Noise
    starts: Starts
    absolute_sigma: bool  # whether a fit's residuals are known to have a standard deviation of 1
    observer: Observer
    derivatives: Derivatives | None = None  # if the problem has a `jac`
    round_size: int = 1  # how many points the algorithm should plan to evaluate at a time
    njev: int = 0
    is_jac_right: bool = False  # whether a check has found no fault with it
    has_jac_failed: bool = False  # whether it gave no slopes in that check, so that later stages take differences
    schedule: Schedule = field(default_factory=Schedule)

    @classmethod
    def of(cls, problem: Problem, algorithm: Algorithm, options: Options) -> "Workspace":
        """The workspace of a new run. The options must have their budget and seed."""
        constraints = read_constraints(problem.constraints, problem.dim)
        x0 = np.zeros((0, problem.dim)) if options.x0 is None else problem.space.encode(options.x0, "x0")
        cube = Cube(
            anchored(problem.space, x0).shuffled(options.seed),
            constraints,
            _first_tier(problem, algorithm, constraints),
        )
        turns = len(algorithm.turns)
        assert options.max_evals is not None
        is_checked = problem.may_be_noisy and options.max_evals >= _LEAST_CHECKED
        noise = Noise(is_checked, found=bool(problem.noisy), matters=bool(problem.noisy))
        budget = Budget.of(options, problem.signs[0], turns, confirms_target=is_checked)
        layout = declared_layout(problem.returns, problem.signs, constraints, problem.robust_loss)
        keeps_elite = turns > 1 or noise.found or (is_checked and budget.total < _FEW_CHECKS)
        archive = Archive.of(cube, layout, budget.total, keeps_elite)
        if not noise.found and (cube.space.has_repeats or (algorithm.detects_noise and budget.total <= _SHORT_RUN)):
            archive.use_memory()
        rng = _make_rng(options.seed, cube.space)
        starts = Starts(has_x0=len(x0) > 0)
        observer = Observer(Pending(in_order=not problem.is_told))
        workspace = cls(
            algorithm, options, cube, x0, rng, budget, archive, noise, starts, problem.absolute_sigma, observer
        )
        if problem.jac is not None:
            workspace.derivatives = Derivatives(problem, constraints, options.batch or 1)
        return workspace

    @property
    def space(self) -> Space:
        return self.cube.space

    @property
    def noisy(self) -> bool:
        """Whether there is noise that misleads the search."""
        return self.noise.matters

    @property
    def jitter(self) -> Floats:
        """The standard deviation of each output between evaluations of one point, or zeros if none was seen."""
        return np.zeros(self.archive.layout.outputs.width) if self.noise.sizes is None else self.noise.sizes

    @property
    def can_search(self) -> bool:
        """Whether no rule has ended the search, and both its budget and the space have points left."""
        return self.budget.is_searching and self.budget.left > 0 and self.archive.unseen != 0

    @property
    def can_fill(self) -> bool:
        """Whether the algorithm whose turn it is can search side by side."""
        return self.algorithm.turns[self.budget.turn].searches_side_by_side

    def observations(self) -> Observations:
        """The evaluations of the run, which are kept from the first call on."""
        return self.observer.begin(self.archive, self.starts)

    def keep_unasked(self, points: Floats, tables: Tables) -> Floats:
        """Keep the evaluations of promised points that no work waits for, and return their records."""
        records = self.archive.add(points, tables, self.budget.spent, out=self.budget.out)
        self.archive.remember(points, records)
        self.budget.spend(len(points))
        return records

    def random_rows(self, count: int) -> Floats:
        """Uniform rows of the unit cube. Where a bound is missing, they lie around the best point, or at first `x0`."""
        searched = self.space.searched
        trial = np.empty((count, searched.dim))
        fill_uniform(self.rng, trial)
        if self.space.start is None:
            return trial
        centre = self.archive.best.trial if self.archive.has_valid_point else self.space.start
        return searched.within_reach(trial, centre)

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

    def revise(
        self, points: Floats, records: Floats, margins: Floats, flukes: Floats | None, earlier: Confirmed | None
    ) -> None:
        """Give points whose values did not repeat their true records, and keep margins from the constraints.

        Args:
            flukes: Records that are known to be false, whichever point has them.
            earlier: A point whose record is true.
        """
        self.observer.revise(self.archive, points, records)
        others = [self.archive.best_points()]
        if earlier is not None:
            others.append((earlier.point[None], earlier.record[None]))
        if self.schedule.search is not None:
            others.append(self.schedule.search.last_generation())
        their_points = np.concatenate([each[0] for each in others])
        their_records = np.concatenate([each[1] for each in others])
        is_false = (their_points[:, None] == points).all(axis=2).any(axis=1)
        if flukes is not None:
            own = slice(self.archive.scoring.values)
            is_false |= (their_records[:, None, own] == flukes[:, own]).all(axis=2).any(axis=1)
        points = np.concatenate([points, their_points[~is_false]])
        records = np.concatenate([records, their_records[~is_false]])
        self.archive = self.archive.revised(points, records, margins)


def _first_tier(problem: Problem, algorithm: Algorithm, constraints: list[Constraint]) -> Tier:
    """Plain Python is for a small problem with a plain objective, under algorithms that are built in."""
    classes = tuple(map(type, algorithm.turns))
    is_built_in = all(is_framework(each.__module__) for each in classes)
    is_small = problem.dim <= _MOST_PLAIN_DIM or problem.jac is not None  # a descent on a gradient takes few steps
    has_constraints = bool(constraints or problem.n_constraints)
    kind = classes if is_built_in else (), len(problem.signs), problem.residuals, has_constraints, problem.space.is_box
    return Tier(kind, needs_machine_code=not (problem.is_plain and is_built_in and is_small))


def _make_rng(seed: int, space: Space) -> Rng:
    return make_rng(seed, DRAWS_PER_COORDINATE * space.searched.dim)
