"""CMA-ES on an augmented Lagrangian, for constraints where slopes do not help: kinks, steps, ripples or noise.

Atamna, Auger and Hansen (2016), "Augmented Lagrangian constraint handling for CMA-ES", with the rate chi of Dufossé and
Hansen (2021). CMA-ES ranks its points by h = f + sum(gamma g + omega g^2 / 2), which is level where an inequality is
far from active. After each generation the multiplier gamma of each constraint takes a step along its value, and its
penalty omega grows or shrinks so that the constraint is met as fast as the search converges.

Departures, and choices that the papers leave open:
- The weighted mean of a generation's outputs stands for the outputs at the mean, which saves an evaluation. It
  scatters more, so k2 is 2 and d_gamma is 3, where the papers have 5.
- While an inequality is far from active, its penalty is frozen, and its multiplier fades by a third in each
  generation. The papers go on adapting both, which lets the penalty grow without limit.
- The multipliers start at 0, and the penalties from the spread of the first generation, so that units do not matter.
- h changes with each generation, so stagnation is judged on the objective and the violation instead.
- All else is as in `cmaes`, with its restarts and its departures, but the points are not mirrored by default.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.algorithms import cmaes
from metaopt.algorithms.cmaes import Cmaes, CmaesState
from metaopt.core.algorithm import Scalars, SearchTask, scalars
from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.elementary import power
from metaopt.core.jit import kernel
from metaopt.core.outputs import INVALID
from metaopt.core.parameters import param
from metaopt.core.population import copy_row, dot
from metaopt.core.random import Rng

_K1 = 10.0
_K2 = 2.0
_D_GAMMA = 3.0
_SETTLED = 1e-12  # relative
_HOPELESS = 1e-4  # of the way to the incumbent, as the spread of a generation


class LagrangianState(NamedTuple):
    trial: Floats
    outputs: Floats
    search: CmaesState
    equality: Bools
    gamma: Floats
    omega: Floats
    values: Floats  # a row for each point: f, and then each g
    centre: Floats  # their weighted mean
    last_centre: Floats
    h: Floats
    now: Scalars


@kernel
def ask(s: LagrangianState, rng: Rng, progress: float) -> int:
    rows = cmaes.ask(s.search, rng, progress)
    for i in range(rows):
        copy_row(s.trial[i], s.search.trial[i])
    return rows


@kernel
def _is_active(s: LagrangianState, k: int, g: float) -> bool:
    return s.equality[k] or s.gamma[k] + s.omega[k] * g > 0.0


@kernel
def _lagrangian(s: LagrangianState, values: Floats) -> float:
    h = values[0]
    for k in range(len(s.gamma)):
        g = values[1 + k]
        has_penalty = s.omega[k] != 0.0
        if has_penalty and not _is_active(s, k, g):
            g = -s.gamma[k] / s.omega[k]  # where h becomes level
        if g > 0.0 and not has_penalty:
            h += math.inf
        else:
            h += g * (s.gamma[k] + 0.5 * s.omega[k] * g)
    return h


@kernel
def _spread(s: LagrangianState, column: int) -> float:
    """The mean distance between the values of one point and the next, without those that failed."""
    total = 0.0
    count = 0
    for i in range(1, len(s.values)):
        distance = abs(s.values[i, column] - s.values[i - 1, column])
        if distance < math.inf:
            total += distance
            count += 1
    return total / max(count, 1)


@kernel
def _move_centre(s: LagrangianState) -> None:
    copy_row(s.last_centre, s.centre)
    for column in range(len(s.centre)):
        total = weights = 0.0
        for i in range(len(s.h)):
            if s.h[i] < math.inf:
                total += s.search.mean_weights[i] * s.values[i, column]
                weights += s.search.mean_weights[i]
        s.centre[column] = total / weights


@kernel
def _adapt(s: LagrangianState) -> None:
    """Update each constraint's multiplier and penalty."""
    dim = len(s.search.mean)
    change = abs(_lagrangian(s, s.centre) - _lagrangian(s, s.last_centre))
    if not math.isfinite(change):
        return
    for k in range(len(s.gamma)):
        g = s.centre[1 + k]
        last = s.last_centre[1 + k]
        if _is_active(s, k, g):
            s.gamma[k] += s.omega[k] * g / _D_GAMMA
            too_low = s.omega[k] * g * g < _K1 * change / dim or _K2 * abs(g - last) < abs(last)
            s.omega[k] *= math.sqrt(math.sqrt(s.now.chi)) if too_low else 1.0 / s.now.chi
        else:
            s.gamma[k] -= s.gamma[k] / _D_GAMMA


@kernel
def _take_values(s: LagrangianState) -> None:
    """Copy f and g from the outputs. A penalty is first set when its g varies: until then, a violation ranks last."""
    first = s.outputs.shape[1] - len(s.gamma)
    for i in range(len(s.values)):
        row = s.outputs[i]
        s.values[i, 0] = dot(row[:first], row) if s.now.residuals else row[0]
        copy_row(s.values[i, 1:], row[first:])
    for k in range(len(s.omega)):
        if not s.omega[k]:
            omega = (_spread(s, 0) or 1.0) / _spread(s, 1 + k) ** 2
            s.omega[k] = omega if omega < math.inf else 0.0


@kernel
def tell(s: LagrangianState, costs: Floats) -> None:
    now = s.now
    lowest = math.inf
    highest = -math.inf
    _take_values(s)
    now.idle += 1
    for i in range(len(costs)):
        h = _lagrangian(s, s.values[i])
        s.h[i] = h if costs[i] < INVALID and math.isfinite(h) else math.inf
        lowest = min(lowest, s.h[i])
        highest = max(highest, s.h[i])
        if costs[i] < now.best:
            now.best = costs[i]
            now.idle = 0
    sound = cmaes.learn(s.search, s.h if lowest < math.inf else costs)
    _move_centre(s)
    _adapt(s)
    settled = highest - lowest <= max(_SETTLED * abs(lowest), _HOPELESS * (lowest - now.incumbent))
    if lowest == math.inf:
        settled = costs[s.search.order[0]] == costs[s.search.order[-1]]
    now.flat = now.flat + 1 if settled else 0
    s.search.now.stopped = not sound or now.flat > 2 or now.idle > now.patience


class LagrangianCmaes(Cmaes):
    """CMA-ES on an augmented Lagrangian (Atamna and others 2016). For constraints on rough functions."""

    mirrored: bool = param(False, "draw the points in opposite pairs")

    ask = ask
    tell = tell

    def begin(self, task: SearchTask, mean: Floats, step: float, pop: int, axes: Ints | None = None) -> Any:
        """A `LagrangianState`, which wraps the state that `Cmaes.begin` returns."""
        search = super().begin(task, mean, step, pop, axes)
        count = len(task.outputs.equality)
        return LagrangianState(
            trial=search.trial.copy(),
            outputs=np.zeros((pop, task.outputs.width)),
            search=search,
            equality=task.outputs.equality.copy(),
            gamma=np.zeros(count),
            omega=np.zeros(count),
            values=np.zeros((pop, 1 + count)),
            centre=np.full(1 + count, np.nan),
            last_centre=np.zeros(1 + count),
            h=np.zeros(pop),
            now=scalars(
                chi=power(2.0, 1 / math.sqrt(len(search.mean))),
                patience=200 + 200 * len(search.mean) // pop,
                incumbent=task.best_cost if task.stage else math.inf,
                best=math.inf,
                residuals=task.outputs.residuals,
                idle=0,
                flat=0,
            ),
        )
