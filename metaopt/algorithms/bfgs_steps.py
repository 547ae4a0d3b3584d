"""The steps of a quasi-Newton descent: differences, a direction, and a line. `bfgs.py` describes the method."""

import math
from typing import Any, NamedTuple

from metaopt.algorithms.operators.line_search import best_step, next_steps, parabola
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import clip, copy_row, dot
from metaopt.core.random import Rng
from metaopt.engine.loop import INFEASIBLE

CENTRAL, FORWARD, LINE, OVER = range(4)
WIDEST_NUDGE = 1e-4
_SLOPE, _CURVATURE, _OLD_SLOPE, _DIRECTION, _FREE = range(5)
_ROUNDING = 2e-16
_HOPELESS = 3e-3  # of the way to the record, gained by a step
_ROUGH = 10.0  # short steps, after which the model is renewed


class State(NamedTuple):
    trial: Floats
    point: Floats
    axes: Ints  # the coordinates that move; the next three fields have a column for each
    local: Floats  # rows _SLOPE to _FREE
    moves: Floats  # the last steps, s, in a ring
    changes: Floats  # what they did to the slope, y
    pairs: Floats  # scratch: rho and alpha of each
    tried: Floats  # along the present line
    now: Any


@kernel
def _nudge(s: State, k: int, second: bool) -> float:
    """A difference's step, which balances rounding against curvature and stays in the cube."""
    now, x = s.now, s.point[s.axes[k]]
    size = min(max(2.0 * math.sqrt(_ROUNDING * abs(now.cost) / s.local[_CURVATURE, k]), 1e-14), 1e-6)
    if now.phase == CENTRAL:
        size = min(max(0.01 * now.reach, 10.0 * size), WIDEST_NUDGE)
    inward = size if x < 0.5 else -size
    return inward if not second else -inward if size <= x <= 1.0 - size else 2.0 * inward


@kernel
def _move(s: State, step: float, point: Floats) -> None:
    for k in range(len(s.axes)):
        point[s.axes[k]] = clip(point[s.axes[k]] + step * s.local[_DIRECTION, k])


@kernel
def ask(s: State, rng: Rng, progress: float) -> int:
    now = s.now
    if now.phase == OVER or (progress > 0.5 and now.kinked):
        return 0
    each = 2 if now.phase == CENTRAL else 1
    rows = 2 if now.phase == LINE else min(len(s.trial), each * (len(s.axes) - now.probed))
    for i in range(rows):
        copy_row(s.trial[i], s.point)
        if now.phase == LINE:
            _move(s, s.tried[0, now.steps + i], s.trial[i])
        else:
            k = now.probed + i // each
            s.trial[i, s.axes[k]] += _nudge(s, k, i % each == 1)
    return rows


@kernel
def _take_differences(s: State, costs: Floats) -> None:
    now = s.now
    each = 2 if now.phase == CENTRAL else 1
    for i in range(0, len(costs), each):
        k, j, other = now.probed, s.axes[now.probed], i + each - 1
        nudge, rise = s.trial[i, j] - s.point[j], costs[i] - now.cost
        slope = rise / nudge
        if max(costs[i], costs[other]) >= INFEASIBLE:  # a wall
            slope = 0.0
        elif each == 2:
            slope, curvature = parabola(nudge, rise, s.trial[other, j] - s.point[j], costs[other] - now.cost)
            s.local[_CURVATURE, k] = max(abs(curvature), abs(slope), 1e-200)
        s.local[_SLOPE, k], now.probed = slope, k + 1


@kernel
def _add(target: Floats, factor: float, source: Floats, mask: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k] * mask[k]


@kernel
def _aim(s: State) -> None:
    """The two-loop recursion, over the coordinates that are free to move."""
    now, memory = s.now, len(s.moves)
    slope, curvature, direction, free = s.local[_SLOPE], s.local[_CURVATURE], s.local[_DIRECTION], s.local[_FREE]
    for k in range(len(s.axes)):
        x = s.point[s.axes[k]]
        free[k] = (x > 0.0 and slope[k] > 0.0) or (x < 1.0 and slope[k] < 0.0)
        direction[k] = -slope[k] * free[k]
        s.changes[(now.stored - 1) % memory, k] = slope[k] - s.local[_OLD_SLOPE, k]
        s.local[_OLD_SLOPE, k] = slope[k]
    oldest, scale, longest = max(now.stored - memory, 0), 0.0, 0.0
    trust, fading = 1.0, 0.0 if now.renewed_at else 0.8  # where the curvature changes, older steps mislead
    for age in range(now.stored - 1, oldest - 1, -1):
        move, change, pair = s.moves[age % memory], s.changes[age % memory], s.pairs[age % memory]
        bent = expected = 0.0
        for k in range(len(free)):
            bent, expected = bent + free[k] * move[k] * change[k], expected + free[k] * move[k] ** 2 * curvature[k]
        pair[0] = 1.0 / bent if bent > 0.0 else 0.0
        pair[1] = pair[0] * dot(move, direction)
        _add(direction, -pair[1], change, free)
        scale = max(scale, trust * expected * pair[0])  # a line corrects too long a step, but not too short a one
        trust *= fading
    for k in range(len(direction)):
        direction[k] *= (scale or 1.0) / curvature[k]
    for age in range(oldest, now.stored):
        pair = s.pairs[age % memory]
        _add(direction, pair[1] - pair[0] * dot(s.changes[age % memory], direction), s.moves[age % memory], free)
    for length in direction:
        longest = max(longest, abs(length))
    now.slope, now.steps, now.phase = dot(slope, direction), 1, LINE if 0.0 < longest < math.inf else OVER
    first = min(1.0, 0.5 / longest)
    s.tried[1, 0], s.tried[0, 1], s.tried[0, 2] = now.cost, first, 2.5 * first


@kernel
def _end_line(s: State) -> None:
    now, best, move = s.now, best_step(s.tried, s.now.steps), s.moves[s.now.stored % len(s.moves)]
    for k in range(len(s.axes)):
        move[k] = -s.point[s.axes[k]]
    _move(s, s.tried[0, best], s.point)
    for k in range(len(s.axes)):
        move[k] += s.point[s.axes[k]]
    gain, length = now.cost - s.tried[1, best], math.sqrt(dot(move, move))
    now.cost, now.stored, now.probed, now.lines = s.tried[1, best], now.stored + 1, 0, now.lines + 1
    now.pace, now.reach = max(gain, 0.7 * now.pace), max(length, 0.3 * now.reach)
    now.rough = max(now.rough + (1.0 if s.tried[0, best] < 0.1 else -0.5), 0.0)  # steps far shorter than foreseen
    if gain <= 10.0 * _ROUNDING * abs(now.cost):
        now.failures, now.stored = now.failures + 1, 0
        if now.lines == 1:  # failing at once may mean that the box, and so the nudge, is far too wide
            now.reach = 0.0
    renew = now.rough > _ROUGH
    if renew:
        now.kinked = now.lines - now.renewed_at < 2 * _ROUGH  # the last renewal did not help
        now.rough, now.stored, now.renewed_at = 0.0, 0, now.lines
    noisy = now.lines == 1 and length < now.least_move
    over = noisy or now.failures > 1 or now.pace < _HOPELESS * (now.cost - now.record)
    now.phase = OVER if over else CENTRAL if now.failures or renew else FORWARD


@kernel
def tell(s: State, costs: Floats) -> None:
    now = s.now
    if now.phase != LINE:
        _take_differences(s, costs)
        if now.probed == len(s.axes):
            _aim(s)
        return
    s.tried[1, now.steps], s.tried[1, now.steps + 1] = costs[0], costs[1]
    now.steps += 2
    first, second = next_steps(s.tried, now.steps, now.slope)
    if first > 0.0:
        s.tried[0, now.steps], s.tried[0, now.steps + 1] = first, second
    else:
        _end_line(s)
