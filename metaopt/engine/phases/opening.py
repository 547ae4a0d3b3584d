"""The opening: `x0` and the algorithm's first sample, which show the shape of a record.

No search is made before that shape is known. If every call fails, further samples follow until one does not.

The shape of a fit includes the gaps in its data: residuals that are masked, or not finite, wherever the function is
called. A model can also fail in some residuals, and NumPy masks some failures, so only what the first points all have
in common is a gap. Until that is known the layout is provisional, and the archive's journal holds those points.
"""

from dataclasses import dataclass

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.elementary import power
from metaopt.core.values import MASKED
from metaopt.engine import stages
from metaopt.engine.outcome import Answer
from metaopt.engine.phases.phase import Phase
from metaopt.engine.records.layout import TYPICAL_POINTS
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Workspace
from metaopt.errors import InputError

_NEAREST = 1e-3  # of the box: how near to the least infeasible point a further sample looks
_MOST_POINTS = 200  # that fail in the same residuals before the data are blamed
_LEAST_POINTS = 10
_MOST_CELLS = 20_000_000  # of their records
_MOST_NAMED = 5


@dataclass(eq=False)
class Opening(Phase):
    """Evaluates samples until the shape of a record is known."""

    begun: bool = False
    sample: Sample | None = None
    given: int = 0  # how many of the sample's points are `x0`

    def next_work(self, workspace: Workspace) -> Sample | None:
        if self.begun and workspace.archive.layout.is_known:
            _check_gaps(workspace)
            return None
        if not workspace.can_search:
            return None
        self.sample = self._further_sample(workspace) if self.begun else self._first_sample(workspace)
        self.begun = True
        return self.sample

    def conclude(self, workspace: Workspace) -> None:
        assert self.sample is not None
        _settle_gaps(workspace)
        layout = workspace.archive.layout
        if layout.unscaled and 0 not in layout.counts and self.sample.scored:
            first = min(self.given, self.sample.scored - 1)  # x0 may well lie on the equalities
            workspace.change_layout(layout.scaled_to(self.sample.new_records()[first:], linear=False))
        workspace.noise.first_records = stages.take_sample(workspace, self.sample)[:TYPICAL_POINTS]
        self.sample = None

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if count := len(workspace.archive.layout.gaps):
            answer.remarks.append(f"left out {count:,} masked {'residuals' if count > 1 else 'residual'}")
        if missing := _always_missing(workspace):
            answer.remarks.append(missing)

    def _first_sample(self, workspace: Workspace) -> Sample | None:
        _settle_gaps(workspace)  # points from elsewhere may have shown them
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


def _settle_gaps(workspace: Workspace) -> None:
    """Leave out the masked residuals, or refuse those that never have a value, once the first points show them."""
    layout = workspace.archive.layout
    if not layout.may_have_gaps or 0 in layout.counts:
        return
    residuals = _first_residuals(workspace)
    masked = (residuals == MASKED).all(axis=0)
    if masked.all():  # no point has shown anything yet
        return
    if missing := _always_missing(workspace):
        if len(residuals) >= max(min(_MOST_POINTS, _MOST_CELLS // layout.width), _LEAST_POINTS):
            raise InputError(missing)
        return
    workspace.change_layout(layout.without(np.flatnonzero(masked)))


def _always_missing(workspace: Workspace) -> str:
    """Name the residuals that have not been finite at any point, if most points have failed in only those."""
    if not workspace.archive.layout.may_have_gaps:
        return ""
    failed: Bools = ~np.isfinite(_first_residuals(workspace))
    always = failed.all(axis=0)
    if always.all() or not always.any() or (failed == always).all(axis=1).mean() < 0.5:
        return ""
    return (
        f"{_in_words(np.flatnonzero(always))} not finite at any of {len(failed)} points: "
        "if a reading is missing, leave it out or mask it, as numpy.ma.masked_invalid(y) does"
    )


def _check_gaps(workspace: Workspace) -> None:
    """Refuse a fit whose best point has a value for a residual that was left out."""
    gaps = workspace.archive.layout.gaps
    if len(gaps) and workspace.archive.has_valid_point:
        unmasked = gaps[workspace.archive.best.record[gaps] != MASKED]
        if len(unmasked):
            raise InputError(
                f"{_in_words(unmasked)} masked at the first points and not at a later one: "
                "mask only the data, and return NaN where the model has no value"
            )


def _first_residuals(workspace: Workspace) -> Floats:
    """A row for each point in the journal that has given residuals."""
    layout = workspace.archive.layout
    tables = [entry.tables[0] for entry in workspace.archive.journal if entry.tables[0].shape[1] == layout.counts[0]]
    if not tables:  # a revised archive has no journal
        return np.zeros((0, layout.scoring.values))
    residuals = np.concatenate(tables)[:, : layout.scoring.values]
    return residuals[~np.isnan(residuals).all(axis=1)]


def _in_words(indices: Ints) -> str:
    listed = ", ".join(map(str, indices[:_MOST_NAMED]))
    if len(indices) == 1:
        return f"the residual at index {listed} was"
    more = f" and {len(indices) - _MOST_NAMED:,} more" if len(indices) > _MOST_NAMED else ""
    return f"the residuals at the indices {listed}{more} were"
