"""Finite differences, with steps that follow the function's precision and its curvature.

`bfgs`, `sqp`, `lm` and the standard errors of a fit all take their slopes from here. After `begin`, `propose` writes
the points that are needed and `learn` takes their outputs, until it returns True.

A step that is too short measures rounding, and one that is too long measures curvature. Central differences show both:
their *bend* is the second difference over the first, and their *noise share* is the noise over the first. Their error
is about `noise share + bend^2`, and that of forward differences `noise share + bend`. So each central difference gives
the best step of either kind (Gill, Murray and Wright 1981, "Practical optimization", section 8.6), and is taken again
if its own step was far from that.

The noise is at least the rounding of the outputs and of the point. The caller may give its size, or else have
it measured, from third differences along a very short line (Moré and Wild 2011, "Estimating computational noise").
That finds values in single precision or with few printed digits. Noise that this misses shows when a shorter step bends
more than a longer one.

The outputs are judged in groups: first the objective, or all residuals together, and then each constraint alone.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.compiler.operations import flat
from metaopt.core.algorithm import Scalars, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import power
from metaopt.core.jit import kernel
from metaopt.core.outputs import Outputs
from metaopt.core.population import copy_row, dot
from metaopt.core.spaces.space import Space

EPSILON = 2e-16
NOISE_POINTS = 4  # the least number of rows that `propose` needs
JUMP = 0.3  # the least bend of a difference over a jump, or over a stretch that is nowhere near straight

_LONGEST = 0.1  # step, as a share of the range: it must fit between the bounds
_SHORTEST = 30.0  # step, in units of the rounding of the point
_ENOUGH_DIGITS = 1e-11  # a noise share that no longer step needs to lower
_GOOD_ENOUGH = 1e-3  # an error for which a difference is not taken again
_LEAST_SIZE = 1e6  # in units of the noise: a value near 0 says nothing of the size of the function
_NOISY_BEND = 10.0  # the most that noise alone bends a difference, in units of the noise share
_FAINT_BEND = 100.0  # the same, if the noise has been underestimated
_MOST_GROWTH = 1e3  # of a step, at one time
_BLIND_GROWTH = 100.0  # of a step that changed nothing, and of the line along which the noise is measured
_MOST_REPEATS = 6  # of one difference
_LONGEST_LINE = 1e12  # in units of the rounding of the point, like the next
_FIRST_LINE_IN_ROUNDS = 1e6  # it shows values of ten digits at once, where each longer line would cost a round

# The spacing is irregular, so that rounding cannot fall in step with it.
_LINE = (0.0, 1.0, 2.6, 4.1, 6.7)

AXIS = np.dtype(
    [
        ("index", np.int64),  # among the coordinates of the point
        ("low", float),
        ("high", float),
        ("grain", float),  # the coordinate's rounding is EPSILON * (its size + grain + grain_slope * its value)
        ("grain_slope", float),
        ("forward", float),  # the next step of each kind
        ("central", float),
        ("down", float),  # the room on each side, which is 0 where a point has failed
        ("up", float),
        ("curvature", float),  # of the first output; NaN if the last difference could not show it
        ("step", float),  # of the last central difference at this point; 0 if there was none
        ("bend", float),  # of that difference; infinite if it changed nothing
        ("blur", float),  # a step at which the noise was found to be as large as the change
        ("repeats", np.int64),
        ("pending", np.int64),
    ]
)


class FiniteDifferences(NamedTuple):
    """The slopes of some outputs at a point, and all that is known about how to measure them."""

    point: Floats
    values: Floats  # the outputs there
    slopes: Floats  # a row of outputs for each axis
    axes: np.ndarray  # an array of AXIS
    noise: Floats  # of each group of outputs, as it was given or last measured
    now: Scalars


def make_differences(point: Floats, indices: Ints, layout: Outputs, jitter: Floats | None = None) -> FiniteDifferences:
    """Differences along some coordinates of a point. The caller then writes `values`, and the axes' ranges and steps.

    `jitter` is the standard deviation of each output between repeats of one point.
    """
    axes = np.zeros(len(indices), AXIS)
    axes["index"] = indices
    first = layout.constraints.start
    noise = np.zeros(1 + len(layout.equality))
    if jitter is not None:
        noise[0] = math.sqrt(np.square(jitter[:first]).sum())
        noise[1:] = jitter[first:]
    now = scalars(
        first=first,  # of the constraints among the outputs
        residuals=layout.residuals,
        blind=0,  # whether the objective has no value here, so that only the constraints count
        central=0,
        spare=0,  # forward differences that get a second point, to fill a batch
        checked=0,
        next=0,  # axis
        first_spacing=_BLIND_GROWTH,
        spacing=0.0,  # of the line along which the noise is being measured; 0 if it is not
    )
    slopes = np.zeros((len(indices), layout.width))
    return FiniteDifferences(point.copy(), np.zeros(layout.width), slopes, axes, noise, now)


def expect_batches(d: FiniteDifferences) -> None:
    """Prepare for points that are evaluated in batches."""
    d.now["first_spacing"] = _FIRST_LINE_IN_ROUNDS


def place_in_cube(d: FiniteDifferences, space: Space, forward: float, central: float) -> None:
    """Set the axes for a point of a space's unit cube, with a first guess of each step."""
    indices = d.axes["index"]
    low, high = space.edges[:, indices] / 2  # the whole width may overflow
    width = np.where(high > low, high - low, 1.0)  # halving can join the ends of a tiny range
    curved = np.where(space.scale[indices], 0.5, 0.0)  # an exponential has a rounding of its own
    d.axes["high"] = 1.0
    d.axes["grain"] = (np.abs(low) + curved) / width
    d.axes["grain_slope"] = (np.abs(high) - np.abs(low)) / width
    d.axes["forward"] = forward * space.reach[indices]
    d.axes["central"] = central * space.reach[indices]


@kernel
def parabola(left: float, delta_left: float, right: float, delta_right: float) -> tuple[float, float]:
    """The slope at 0 and the curvature of the parabola through the origin and two more points."""
    curvature = 2.0 * (delta_right / right - delta_left / left) / (right - left)
    return delta_left / left - 0.5 * curvature * left, curvature


@kernel
def _rounding(d: FiniteDifferences, axis: Scalars) -> float:
    """The least change of a coordinate that reaches the function."""
    x = d.point[axis.index]
    return EPSILON * (max(abs(x), axis.central) + axis.grain + axis.grain_slope * x)


@kernel
def _possible(d: FiniteDifferences, axis: Scalars, step: float) -> float:
    """The nearest step that rounding does not swallow, and that fits between the bounds."""
    return min(max(step, _SHORTEST * _rounding(d, axis)), _LONGEST * axis.high - _LONGEST * axis.low)


@kernel
def _outputs_of(d: FiniteDifferences, group: int) -> tuple[int, int]:
    """The first output of a group, and the one after its last."""
    stop = d.now.first + group
    return (stop - 1 if group else 0), stop


@kernel
def _size(d: FiniteDifferences, group: int) -> float:
    start, stop = _outputs_of(d, group)
    values = d.values[start:stop]
    return math.sqrt(dot(values, values))


@kernel
def noise_of(d: FiniteDifferences, group: int) -> float:
    """The length of the error in a group's values, as far as it is known."""
    return max(d.noise[group], EPSILON * _size(d, group))


@kernel
def is_precise(d: FiniteDifferences) -> bool:
    """Whether the objective has shown no more noise than a computation in double precision has."""
    return noise_of(d, 0) <= 1e5 * EPSILON * _size(d, 0)


@kernel
def is_usable(d: FiniteDifferences, outputs: Floats, blind: bool) -> bool:
    """Whether a point has values of all the constraints, and of the objective unless the caller is `blind` to it."""
    objective = outputs[: d.now.first]
    square = objective[0] * objective[0] if len(objective) == 1 else dot(objective, objective)
    usable = blind or square < math.inf
    for value in outputs[d.now.first :]:
        usable &= math.isfinite(value)
    return usable


@kernel
def _forget_walls(d: FiniteDifferences, axis: Scalars) -> None:
    axis.down = d.point[axis.index] - axis.low
    axis.up = axis.high - d.point[axis.index]


@kernel
def take_given(d: FiniteDifferences) -> bool:
    """Take slopes that somebody else has written, in place of differences. False if some are not finite."""
    for k in range(len(d.axes)):
        _forget_walls(d, d.axes[k])
    slopes = flat(d.slopes)
    return dot(slopes, slopes) < math.inf


@kernel
def repeat(d: FiniteDifferences) -> None:
    """Take all differences again at the same point, with the steps that the last ones have shown to be better."""
    d.now.next = 0
    for k in range(len(d.axes)):
        axis = d.axes[k]
        if d.now.central:
            axis.central = _possible(d, axis, axis.central)
        else:
            axis.forward = _possible(d, axis, axis.forward)
        axis.curvature = math.nan
        axis.repeats = 0
        axis.pending = True


@kernel
def begin(d: FiniteDifferences, central: bool, checked: bool) -> None:
    """Begin to take forward or central differences, after `point` and `values` have been written.

    If `checked`, one is taken again where a point fails or its step proves poor.
    """
    d.now.checked = checked
    d.now.central = central
    for k in range(len(d.axes)):
        _forget_walls(d, d.axes[k])
        d.axes[k].step = 0.0
    repeat(d)


@kernel
def measure_noise(d: FiniteDifferences) -> None:
    """Measure the noise before the next differences, and forget what was known of it."""
    d.now.spacing = d.now.first_spacing
    for group in range(len(d.noise)):
        d.noise[group] = 0.0
    for k in range(len(d.axes)):
        d.axes[k].blur = 0.0


@kernel
def _sides(d: FiniteDifferences, k: int) -> int:
    return 2 if d.now.central or k < d.now.spare else 1


@kernel
def _propose_line(d: FiniteDifferences, trial: Floats) -> None:
    for i in range(NOISE_POINTS):
        copy_row(trial[i], d.point)
        for k in range(len(d.axes)):
            axis = d.axes[k]
            spacing = min(d.now.spacing * _rounding(d, axis), 1e-3 * (axis.high - axis.low))
            if d.point[axis.index] > 0.5 * axis.low + 0.5 * axis.high:
                spacing = -spacing
            trial[i, axis.index] += _LINE[i + 1] * spacing


@kernel
def propose(d: FiniteDifferences, trial: Floats) -> int:
    """Write the next points to the first rows of `trial`, and return how many."""
    if d.now.spacing:
        _propose_line(d, trial)
        return NOISE_POINTS
    rows = 0
    for k in range(d.now.next, len(d.axes)):
        axis = d.axes[k]
        if not axis.pending:
            continue
        if rows + _sides(d, k) > len(trial):
            break
        step = axis.central if d.now.central else axis.forward
        offset = step if axis.up >= axis.down else -step
        for _ in range(_sides(d, k)):
            copy_row(trial[rows], d.point)
            trial[rows, axis.index] += offset
            offset *= -1.0 if min(axis.up, axis.down) >= step else 2.0
            rows += 1
    return rows


@kernel
def propose_forward(d: FiniteDifferences, point: Floats, trial: Floats) -> None:
    """Write a forward difference for each axis around another point, such as one that a descent may move to."""
    for k in range(len(d.axes)):
        axis = d.axes[k]
        copy_row(trial[k], point)
        trial[k, axis.index] += math.copysign(axis.forward, 0.5 * axis.low + 0.5 * axis.high - point[axis.index])


@kernel
def forward_slopes(
    d: FiniteDifferences, point: Floats, values: Floats, trial: Floats, outputs: Floats, slopes: Floats
) -> None:
    """Write the slopes that the points of `propose_forward` show. They are not finite where one has failed."""
    for k in range(len(d.axes)):
        offset = trial[k, d.axes[k].index] - point[d.axes[k].index]
        for output in range(len(values)):
            slopes[k, output] = (outputs[k, output] - values[output]) / offset


@kernel
def _third_difference(d: FiniteDifferences, outputs: Floats, output: int, start: int) -> float:
    """Over four points of the line from `start` on, scaled so that its standard deviation is that of the noise."""
    total = 0.0
    variance = 0.0
    for i in range(start, start + 4):
        weight = 1.0
        for j in range(start, start + 4):
            if j != i:
                weight /= _LINE[i] - _LINE[j]
        variance += weight * weight
        if i > 0:
            total += weight * (outputs[i - 1, output] - d.values[output])
    return total / math.sqrt(variance)


@kernel
def _noise_along_line(d: FiniteDifferences, outputs: Floats, group: int) -> float:
    """A group's noise; 0 if the line is so short that most outputs have not changed, and the rest by one digit."""
    start, stop = _outputs_of(d, group)
    squares = 0.0
    change = 0.0
    changed = 0
    for output in range(start, stop):
        for first in range(2):
            squares += 0.5 * _third_difference(d, outputs, output, first) ** 2
        change += (outputs[NOISE_POINTS - 1, output] - d.values[output]) ** 2
        changed += outputs[NOISE_POINTS - 1, output] != d.values[output]
    is_too_short = stop - start > 1 and 2 * changed < stop - start and change < 1e3 * squares
    return 0.0 if is_too_short else math.sqrt(squares)


@kernel
def _learn_noise(d: FiniteDifferences, outputs: Floats) -> None:
    """Each group's noise comes from the shortest line that shows it. The line grows until the first group's does."""
    now = d.now
    for i in range(NOISE_POINTS):
        if not is_usable(d, outputs[i], now.blind):
            now.spacing = 0.0
            return
    for group in range(1 if now.blind else 0, len(d.noise)):
        if d.noise[group] == 0.0:
            d.noise[group] = _noise_along_line(d, outputs, group)
    found = now.blind or d.noise[0] > 0.0 or now.spacing >= _LONGEST_LINE
    now.spacing = 0.0 if found else _BLIND_GROWTH * now.spacing


@kernel
def _rate(d: FiniteDifferences, k: int, a: Floats, b: Floats, weight_a: float, weight_b: float) -> tuple[float, float]:
    """The noise share and the bend of a central difference, each the worst of any group.

    The weights turn the changes at the points `a` and `b` into a second difference. With no change the bend is inf.
    """
    axis = d.axes[k]
    noise_share = 0.0
    bend = 0.0
    changed = False
    for group in range(1 if d.now.blind else 0, len(d.noise)):
        start, stop = _outputs_of(d, group)
        squares = 0.0
        for output in range(start, stop):
            squares += (weight_a * (a[output] - d.values[output]) + weight_b * (b[output] - d.values[output])) ** 2
        slopes = d.slopes[k, start:stop]
        slope = math.sqrt(dot(slopes, slopes))
        noise = max(noise_of(d, group), slope * _rounding(d, axis))
        first = slope * axis.central
        second = max(math.sqrt(squares), noise)
        if max(first, second) > 3.0 * noise:
            changed = True
        elif group:  # most constraints depend on only a few coordinates
            continue
        if group or not d.now.residuals:  # the slope of one output can vanish, as it does at a minimum
            first = max(first, math.sqrt(second) * math.sqrt(max(_size(d, group), _LEAST_SIZE * noise)))
        first = max(first, second)
        if 0.0 < first < math.inf:
            noise_share = max(noise_share, noise / first)
            bend = max(bend, second / first)
    return noise_share, bend if changed and bend > 0.0 else math.inf


@kernel
def _compare_bends(axis: Scalars, step: float, bend: float, is_faint: bool) -> None:
    """Curvature bends a longer difference more. If the shorter of the last two bent more, that shows the noise.

    Two differences that are far too long can bend in any way, so one of them must be fairly straight or faint.
    """
    if step < axis.step:
        short = step
        short_bend = bend
        long = axis.step
        long_bend = axis.bend
    else:
        short = axis.step
        short_bend = axis.bend
        long = step
        long_bend = bend
    if long_bend < short_bend == math.inf:  # it changed nothing
        axis.blur = min(long_bend * long, _BLIND_GROWTH * short) if long_bend < JUMP else long_bend * long
    elif 1.2 * long_bend < short_bend and (long_bend < JUMP or is_faint):
        axis.blur = short_bend * short


@kernel
def _choose_steps(d: FiniteDifferences, axis: Scalars, noise_share: float, bend: float) -> bool:
    """Set the best steps, from how a central difference turned out. True if it is worth taking again."""
    step = axis.central
    is_faint = bend < _FAINT_BEND * noise_share
    if axis.step:
        _compare_bends(axis, step, bend, is_faint)
    noise_share = max(noise_share, axis.blur / step)
    if bend == math.inf:
        best = 3.0 * max(step, axis.blur) if axis.blur else _BLIND_GROWTH * step
        axis.forward = best
    else:
        growth = power(noise_share / bend**2, 1.0 / 3.0)
        if bend < _NOISY_BEND * noise_share or (is_faint and bend > JUMP):  # the curvature does not show yet
            growth = max(growth, min(3.0 * noise_share / _GOOD_ENOUGH, 30.0))
        best = step * min(growth, noise_share / _ENOUGH_DIGITS, _MOST_GROWTH)
        axis.forward = 2.0 * step * math.sqrt(noise_share / bend)
    best = _possible(d, axis, best)
    axis.step = step
    axis.bend = bend
    axis.central = best
    if best < 0.25 * step:
        _forget_walls(d, axis)
    return noise_share + bend**2 > _GOOD_ENOUGH and not 0.25 * step < best < 2.5 * step


@kernel
def _meet_wall(d: FiniteDifferences, axis: Scalars, offset: float) -> None:
    """Leave no room on the side of a point that has failed."""
    if offset > 0.0:
        axis.up = 0.0
    else:
        axis.down = 0.0


@kernel
def _learn_axis(d: FiniteDifferences, k: int, trial: Floats, outputs: Floats) -> bool:
    """Take the one or two points along an axis. True if the difference is worth taking again."""
    now = d.now
    axis = d.axes[k]
    slopes = d.slopes[k]
    usable = True
    for i in range(len(outputs)):
        offset = trial[i, axis.index] - d.point[axis.index]
        if offset == 0.0 or not is_usable(d, outputs[i], now.blind):
            _meet_wall(d, axis, offset)
            usable = False
    if not usable:
        for output in range(len(slopes)):
            slopes[output] = 0.0
        if max(axis.up, axis.down) < 2.0 * (axis.central if now.central else axis.forward):  # no side is left
            if not now.central or axis.repeats >= _MOST_REPEATS:
                return False
            axis.central /= _MOST_GROWTH
            axis.central = _possible(d, axis, axis.central)
            _forget_walls(d, axis)
        return True
    a = outputs[0]
    b = outputs[-1]
    offset_a = trial[0, axis.index] - d.point[axis.index]
    offset_b = trial[-1, axis.index] - d.point[axis.index]
    if offset_a == offset_b:
        for output in range(len(slopes)):
            slopes[output] = (a[output] - d.values[output]) / offset_a
        return False
    slope_a, curvature_a = parabola(offset_a, 1.0, offset_b, 0.0)
    slope_b, curvature_b = parabola(offset_a, 0.0, offset_b, 1.0)
    for output in range(len(slopes)):
        slopes[output] = slope_a * (a[output] - d.values[output]) + slope_b * (b[output] - d.values[output])
    if not now.central:
        return False
    axis.curvature = curvature_a * (a[0] - d.values[0]) + curvature_b * (b[0] - d.values[0])
    noise_share, bend = _rate(d, k, a, b, curvature_a * axis.central**2, curvature_b * axis.central**2)
    return _choose_steps(d, axis, noise_share, bend)


@kernel
def learn(d: FiniteDifferences, trial: Floats, outputs: Floats) -> bool:
    """Take the outputs of the points that were proposed, NaN where one failed. True once all slopes are known."""
    now = d.now
    if now.spacing:
        _learn_noise(d, outputs)
        return False
    row = 0
    while row < len(outputs):
        axis = d.axes[now.next]
        if axis.pending:
            stop = row + _sides(d, now.next)
            again = _learn_axis(d, now.next, trial[row:stop], outputs[row:stop])
            axis.pending = again and now.checked and axis.repeats < _MOST_REPEATS
            axis.repeats += 1
            row = stop
        now.next += 1
    for _ in range(len(d.axes)):
        now.next %= len(d.axes)
        if d.axes[now.next].pending:
            return False
        now.next += 1
    return True
