"""The differences around the best point of a fit, which give its standard errors.

They come in rounds of two points for each parameter, in the parameters' own units. Each round has other steps than the
one before, so that it checks that one. With a `jac` that has passed its check, the point itself is all that they need.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metaopt.core import differences
from metaopt.core.arrays import Floats, Ints
from metaopt.core.differences import FiniteDifferences, make_differences
from metaopt.core.losses import Loss
from metaopt.core.spaces.space import LINEAR, LOG
from metaopt.engine.outcome import Answer
from metaopt.engine.phases.phase import Phase, closing_reserve
from metaopt.engine.phases.slopes import slopes_of_outputs
from metaopt.engine.records.scoring import rated
from metaopt.engine.sample import Sample
from metaopt.engine.uncertainty import Jacobian, Uncertainty, estimate
from metaopt.engine.workspace import Workspace

MOST_PARAMETERS = 1000
_MOST_ROUNDS = 6
_SHARE = 0.06  # of the budget, which may go to rounds after the first
_FIRST_STEP = 3e-5  # of a parameter's value, and at most of its range
_LEAST_FIRST_STEP = 1e-9  # of the range, since a value near 0 says nothing of a parameter's size
# A difference that changes the residuals by so little of their scatter, and yet bends so much, shows the model's noise.
_FAINT = 0.03
_NOISY_BEND = 2e-3
_MOST_GROWTH = 1e4  # of such a step
_SAME_FIT = 0.9  # a point with less than this share of the value is another fit
_SAMPLE_CELLS = 2_000_000  # of the records that are asked for at a time


@dataclass(eq=False)
class Differences(Phase):
    """Measures the Jacobian at the best point, and adds the standard errors to the answer."""

    waits_for_all: ClassVar[bool] = True  # a point that is still out may become the best

    local: FiniteDifferences | None = None  # from the first round on
    jacobian: Jacobian | None = None
    sample: Sample | None = None
    left: int | None = None  # evaluations that it may still queue, once it has begun
    rounds: int = 0  # that are complete
    found: Uncertainty | None = None  # from those, once it has been needed
    value: float = 0.0  # at the point that it describes

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        is_fit = not workspace.archive.layout.declared.returns.values
        return is_fit and not len(workspace.space.simplices)  # a weight cannot be moved alone

    def reserve(self, workspace: Workspace, budget: int) -> int:
        if self.left is not None:
            return min(self.left, workspace.budget.unspent)
        if workspace.noisy or not workspace.archive.layout.outputs.residuals:
            return 0
        count = int(np.count_nonzero(workspace.space.continuous))
        if not 0 < count <= min(MOST_PARAMETERS, budget // 4):
            return 0
        if workspace.is_jac_right:  # under jac=True, only an evaluation gives the slopes
            return closing_reserve(workspace, 1, least=1)
        return closing_reserve(workspace, 2 * count * _rounds(workspace, 2 * count, budget), least=2 * count)

    def next_work(self, workspace: Workspace) -> Sample | None:
        evals = min(self.reserve(workspace, workspace.budget.affordable), workspace.budget.left)
        if evals <= 0 or not workspace.archive.has_valid_point or not len(_parameters(workspace)):
            return None
        if self.local is None:
            self.local = _at_best_point(workspace)
            self.jacobian = Jacobian.like(self.local)
            self.value = float(workspace.archive.best.now["value"])
        points = _next_points(workspace, self.local)
        trial = np.ascontiguousarray(workspace.space.to_trial(points))
        self.sample = Sample.of(workspace, trial, points, fresh=True)
        self.left = max(evals - self.sample.waiting, 0)
        return self.sample

    def conclude(self, workspace: Workspace) -> None:
        assert self.sample is not None and self.local is not None and self.left is not None
        if not self.sample.is_whole:
            self.left = 0
        elif workspace.is_jac_right:
            self._take_derivatives(workspace, self.local)
        else:
            outputs = _plain_outputs(workspace, self.sample.new_records())
            if differences.learn(self.local, self.sample.queue, outputs):
                self._end_round(workspace, self.local)
        self.sample = None

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        if not self.rounds:
            return
        if answer.value < _SAME_FIT * self.value:  # from a search beside the last round, or told from elsewhere
            answer.remarks.append("no standard errors, since a much better point came after they were measured")
        else:
            found = self._uncertainty(workspace)
            answer.remarks += found.remarks(workspace.space)
            answer.fields |= found.fields(workspace.space)

    def _uncertainty(self, workspace: Workspace) -> Uncertainty:
        """Estimate the standard errors from the rounds so far, once for each round."""
        assert self.local is not None and self.jacobian is not None
        if self.found is None:
            layout = workspace.archive.layout
            loss = layout.scoring.loss
            self.found = estimate(
                workspace.space, layout.outputs, self.local, self.jacobian, loss, workspace.absolute_sigma
            )
        return self.found

    def _take_derivatives(self, workspace: Workspace, local: FiniteDifferences) -> None:
        assert self.jacobian is not None
        self.jacobian.set_exact(slopes_of_outputs(workspace, local.point)[:, local.axes["index"]].T)
        self.rounds = 1
        self.left = 0

    def _end_round(self, workspace: Workspace, local: FiniteDifferences) -> None:
        assert self.jacobian is not None
        self.jacobian.update(local)
        self.rounds += 1
        self.found = None
        if workspace.budget.status != "budget" and self._uncertainty(workspace).is_settled:  # a budget is spent whole
            self.left = 0
        _vary_steps(local, self.jacobian)
        differences.repeat(local)


def _next_points(workspace: Workspace, local: FiniteDifferences) -> Floats:
    if workspace.is_jac_right:
        return local.point[None]
    pairs = min(max(_SAMPLE_CELLS // workspace.archive.layout.width, 1), len(local.axes))
    points = np.empty((2 * pairs, workspace.space.dim))
    return points[: differences.propose(local, points)]


def _rounds(workspace: Workspace, points: int, budget: int) -> int:
    """How many rounds of that many points it may take. Only one may leave places empty in a run of full batches."""
    if workspace.can_fill and not workspace.options.converge and points % (workspace.options.batch or 1):
        return 1
    return min(max(int(_SHARE * budget) // points, 1), _MOST_ROUNDS)


def _vary_steps(local: FiniteDifferences, jacobian: Jacobian) -> None:
    """Amend the next steps, so that each checks the last one, and none is lost in the model's noise."""
    axes = local.axes
    residuals = local.values[: local.now["residuals"]]
    scatter = np.sqrt(residuals @ residuals / len(residuals))
    for k, axis in enumerate(axes):
        change = axis["step"] * np.linalg.norm(local.slopes[k, : len(residuals)])
        if not jacobian.checked[k] and axis["bend"] > _NOISY_BEND and 0 < change < _FAINT * scatter:
            axis["central"] = axis["step"] * min(10 * _FAINT * scatter / change, _MOST_GROWTH)
        if 0.55 * axis["step"] < axis["central"] < 1.8 * axis["step"]:
            axis["central"] = 0.5 * axis["step"]


def _plain_outputs(workspace: Workspace, records: Floats) -> Floats:
    """The outputs of records, with the residuals as they are before any loss."""
    return rated(workspace.archive.layout.scoring._replace(loss=Loss()), records)[1]


def _parameters(workspace: Workspace) -> Ints:
    """The reals that are active at the best point."""
    space = workspace.space
    return np.flatnonzero(space.continuous & space.active(workspace.archive.best.point))


def _at_best_point(workspace: Workspace) -> FiniteDifferences:
    """Central differences along each real parameter, with a first guess of their steps."""
    space = workspace.space
    best = workspace.archive.best
    layout = workspace.archive.layout.outputs
    columns = _parameters(workspace)
    local = make_differences(best.point, columns, layout, workspace.jitter)
    local.values[:] = _plain_outputs(workspace, best.record[None])[0]
    half_widths = space.upper / 2 - space.lower / 2
    least = np.select([space.scale == LINEAR, space.scale == LOG], [2 * half_widths * _LEAST_FIRST_STEP, 0.0], 1e-9)
    if space.unit is not None:
        least *= space.unit
    steps = np.maximum(2 * _FIRST_STEP * np.minimum(np.abs(best.point) / 2, half_widths), least)
    local.axes["low"] = space.lower[columns]
    local.axes["high"] = space.upper[columns]
    local.axes["central"] = steps[columns]
    differences.begin(local, True, False)
    return local
