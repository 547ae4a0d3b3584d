"""The user's `jac`, for a descent that has paused for its slopes. Before their first use they are checked.

The check compares them with a difference along a random direction. It is made at a random point near the descent's,
since a start often lies on a kink or a bound, or where a wrong term is 0. A difference can be off through noise,
rounding or curvature, but all these change with its step. So the slopes are wrong only if no step agrees with them,
and several steps agree with each other.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from metaopt.core import losses
from metaopt.core.algorithm import SlopeRequest
from metaopt.core.arrays import Bools, Floats
from metaopt.core.random import fill_uniform
from metaopt.core.spaces.space import ASINH, LOG, Space
from metaopt.core.values import MASKED
from metaopt.engine.draws import Draws, outputs_of
from metaopt.engine.pending import Work
from metaopt.engine.phases.phase import Phase
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Workspace
from metaopt.errors import InputError, InputWarning

_NEAR = 0.05  # of the range, or of the scale of x0: how far the check may be from the descent
_FIRST_STEPS = 0.0, 1e-6
_STEPS_IN_DOUBT = 0.0, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8
_RIGHT = 1e-3  # the most relative error of slopes that agree
_WRONG = 0.03  # a smaller one may come from a solver's tolerance, and so is only warned of
_STEADY_STEPS = 4  # in a row. Among many noisy residuals, three can agree by chance.
_MOST_CHECKS = 3  # at points where a function fails


class Comparison(NamedTuple):
    """The slope of each cell of a record along the line. The tables have a row for each step."""

    measured: Floats
    foreseen: Floats  # by `jac`
    errors: Floats  # relative
    agrees: Bools  # at some step, or else is not the user's to answer for


@dataclass(eq=False)
class Slopes(Phase):
    """Serves a descent's request for slopes, after it has checked them once."""

    checks_left: int = _MOST_CHECKS
    in_doubt: bool = False  # whether the first try has not agreed
    check: Sample | None = None
    is_evaluated: bool = False  # whether the point of the request has been evaluated again for its gradient

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        return workspace.derivatives is not None

    @property
    def _steps(self) -> tuple[float, ...]:
        return _STEPS_IN_DOUBT if self.in_doubt else _FIRST_STEPS

    def next_work(self, workspace: Workspace) -> Work | None:
        search = workspace.schedule.search
        request = None if search is None else search.stage.algorithm.wanted_slopes(search.stage.state)
        if request is None or not request.now["waits"] or not workspace.can_search:
            return None
        if self.checks_left:
            self.check = _along_a_line(workspace, request, self._steps)
            return self.check
        assert workspace.derivatives is not None
        point = workspace.cube.point_of(request.point)
        if workspace.derivatives.needs_evaluation(point) and not self.is_evaluated:
            self.is_evaluated = True
            return Draws(workspace, point[None]).draw(np.zeros(1, np.int64))
        self.is_evaluated = False
        _serve(workspace, request, point)
        return None

    def conclude(self, workspace: Workspace) -> None:
        check = self.check
        self.check = None
        if check is None:
            return
        records = check.new_records()
        if not check.is_whole or not np.isfinite(outputs_of(workspace, records[:1])).all():
            self.checks_left -= 1
            return
        found = _compare(workspace, check.queue, records, self._steps)
        workspace.is_jac_right = bool(found.agrees.all())
        if not (workspace.is_jac_right or self.in_doubt):
            self.in_doubt = True
            return
        self.checks_left = 0
        if not workspace.is_jac_right:
            _give_up_if_failed(workspace, check.queue[0], found)
            _complain(workspace, check.queue[0], found)


def slopes_of_record(workspace: Workspace, point: Floats, has_value: bool = True) -> Floats:
    """A row for each cell of a point's record, with 0 along the coordinates that are not active reals."""
    assert workspace.derivatives is not None
    space = workspace.space
    sizes = _stretches(space, point) * space.reach
    if has_value:
        workspace.njev += 1
    slopes = workspace.derivatives.at(point, workspace.archive.layout.counts, sizes, has_value)
    slopes[:, ~(space.continuous & space.active(point))] = 0.0
    return slopes


def slopes_of_outputs(workspace: Workspace, point: Floats, has_value: bool = True) -> Floats:
    """The same with a row for each output. Residuals are as they are before any loss."""
    scoring = workspace.archive.layout.scoring
    return scoring.signs[:, None] * slopes_of_record(workspace, point, has_value)[scoring.columns]


def slopes_in_cube(space: Space, slopes: Floats, trial: Floats, point: Floats) -> Floats:
    """The chain rule: the slopes along the searched coordinates, at the row `trial` that stands for `point`."""
    with np.errstate(all="ignore"):
        found = (slopes * _stretches(space, point))[:, space.free]
        for start, stop, _ in space.searched.simplices:  # a weight is its share over the sum of those that are kept
            weights = point[space.free][start:stop]
            own = found[:, start:stop]
            held = weights > 0
            own -= (own[:, held] * weights[held]).sum(axis=1, keepdims=True)
            own /= trial[start:stop][held].sum()
    return found


def _stretches(space: Space, point: Floats) -> Floats:
    """How fast each real coordinate of a point moves with its share of the unit interval."""
    low, high = space.edges
    if space.is_box:
        return high - low
    origin = 0.0 if space.origin is None else space.origin
    unit = 1.0 if space.unit is None else space.unit
    with np.errstate(over="ignore"):
        hyperbolic = unit * np.sqrt(1 + np.square((point - origin) / unit))
        return (high - low) * np.where(space.scale == ASINH, hyperbolic, np.where(space.scale == LOG, point, 1.0))


def _serve(workspace: Workspace, request: SlopeRequest, point: Floats) -> None:
    found = slopes_of_outputs(workspace, point, has_value=not np.isnan(request.outputs[0]))
    scoring = workspace.archive.layout.scoring
    if scoring.loss.kind != losses.PLAIN:
        found[: scoring.values] *= losses.shrinking(scoring.loss, request.outputs[: scoring.values])[:, None]
    request.slopes[:] = slopes_in_cube(workspace.space, found, request.point, point)[:, request.axes].T
    request.now["waits"] = False


def _along_a_line(workspace: Workspace, request: SlopeRequest, steps: tuple[float, ...]) -> Sample:
    """Points at these steps from a random one near the request's. The line stays within the bounds."""
    space = workspace.space.searched
    draws = np.empty((2, space.dim))
    fill_uniform(workspace.rng, draws)
    spans = np.where(space.continuous, 1.0 if space.start_spans is None else space.start_spans, 0.0)
    shift, direction = spans * (2 * draws - 1)
    margins = 2e-3 * spans
    first = (request.point + _NEAR * shift).clip(margins, 1 - margins)
    trial = first + np.array(steps)[:, None] * direction
    return Sample.of(workspace, trial, np.array([workspace.cube.point_of(row) for row in trial]), fresh=True)


def _compare(workspace: Workspace, points: Floats, records: Floats, steps: tuple[float, ...]) -> Comparison:
    given = slopes_of_record(workspace, points[0])
    lengths = np.array(steps[1:])[:, None]
    with np.errstate(all="ignore"):
        measured = (records[1:] - records[0]) / lengths
        moves = (points[1:] - points[0]) / lengths
        foreseen = moves @ given.T
        sizes = np.sqrt(np.square(moves) @ np.square(given).T)
        errors = np.abs(measured - foreseen) / np.maximum(sizes, np.abs(measured))
    agrees = ((errors <= _RIGHT) | (measured == foreseen)).any(axis=0)
    agrees |= (records[0] == MASKED) | (np.array(_names(workspace)) == "")
    return Comparison(measured, foreseen, errors, agrees)


def _names(workspace: Workspace) -> list[str]:
    """The name of each cell of a record, or "" if no `jac` of the user's gives its slopes."""
    layout = workspace.archive.layout
    nonlinear = [each for each in workspace.cube.constraints if each.fun is not None]
    owners = ["the objective", *(each.name if each.jac else "" for each in nonlinear)]
    names = []
    for owner, count in zip(owners, layout.counts, strict=True):
        names += [f"{owner} (row {row})" if owner and count > 1 else owner for row in range(count)]
    return names + [""] * (layout.width - len(names))


def _give_up_if_failed(workspace: Workspace, point: Floats, found: Comparison) -> None:
    """Turn to differences, with a warning, if a `jac` gives no slopes where its function has values."""
    assert workspace.derivatives is not None
    has_failed = np.isfinite(found.measured).all(axis=0) & ~np.isfinite(found.foreseen).any(axis=0) & ~found.agrees
    if not has_failed.any():
        return
    workspace.has_jac_failed = True
    cause = workspace.derivatives.skipped or "its slopes are not finite"
    text = (
        f"the jac of {_names(workspace)[has_failed.argmax()]} fails at the point {workspace.space.in_words(point, 10)} "
        f"({cause:.200}), where the values are finite. Differences take its place: correct it, or leave out jac"
    )
    warnings.warn(text, InputWarning, stacklevel=2)


def _complain(workspace: Workspace, point: Floats, found: Comparison) -> None:
    """Refuse slopes that are surely wrong, and warn of those that are surely a little off."""
    measured, foreseen, errors, agrees = found
    windows = sliding_window_view(measured, _STEADY_STEPS, axis=0)
    last = slice(_STEADY_STEPS - 1, None)  # the last step of each window
    with np.errstate(invalid="ignore"):
        spreads = np.ptp(windows, axis=2)
        is_steady = spreads < 0.1 * np.abs(measured - foreseen)[last]
    is_rounded = ~windows.all(axis=2) | (spreads < 1e-10 * np.abs(measured[last]))  # as 1000, 100, 10 and 1 last digits
    sure_errors = np.where(is_steady & ~is_rounded & ~agrees, errors[last], 0.0)
    if not sure_errors.any():
        return
    step, cell = np.unravel_index(sure_errors.argmax(), sure_errors.shape)
    text = (
        f"the jac of {_names(workspace)[cell]} does not match its values: along a random direction it gives a slope "
        f"of {foreseen[last][step, cell]:.6g}, but differences give {measured[last][step, cell]:.6g}, at the point "
        f"{workspace.space.in_words(point, 10)}. Correct it, or leave out jac"
    )
    if sure_errors[step, cell] > _WRONG:
        raise InputError(text)
    warnings.warn(text, InputWarning, stacklevel=2)
