"""The generation loop: budget, bounds, sign, NaN, integers, constraints, best so far and history, for everyone."""

import math
from typing import Any, NamedTuple

import numpy as np

from metaopt.compiler.intrinsics import call, flat
from metaopt.core.algorithm import scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.box import Box
from metaopt.core.jit import exact, kernel
from metaopt.core.population import clip, copy_row
from metaopt.core.random import Rng

# Costs are finite and their squares are too: feasible ones stay under INFEASIBLE, and only no value costs INVALID.
INFEASIBLE = 1e105
INVALID = 1e153

FINISHED = -1
STAGE_OVER = 0

_CHUNK_CELLS = 1024  # of the points mapped and evaluated at a time, so that they stay in the first-level cache
_HISTORY_STEP = 1.005  # of improvements within half a percent of the evaluations, the last is kept


class Ledger(NamedTuple):
    """The driver's record of a run."""

    now: Any
    edges: Floats  # the box's low and high edges, each repeated for a chunk of rows
    integers: Ints  # the coordinates that are whole numbers
    points: Floats  # waiting for their values, in the problem's coordinates
    scores: Floats  # rows VALUE and VIOLATION of those points, and COST of the whole generation
    best_point: Floats  # in the unit cube
    history: Floats


VALUE, VIOLATION, COST = range(3)

_START = scalars(
    **dict.fromkeys(("evals", "max_evals", "stage_start", "stage_evals", "asked", "scored", "best_at", "entries"), 0),
    sign=1.0,
    target=-math.inf,
    best_cost=math.inf,
    best_value=math.nan,
    best_violation=0.0,
    next_entry_at=0.0,
)


def make_ledger(box: Box, max_evals: int, sign: float, target: float | None) -> Ledger:
    now = _START.copy()
    now["max_evals"], now["sign"], now["target"] = max_evals, sign, -math.inf if target is None else sign * target
    edges = np.empty((2, max(_CHUNK_CELLS // box.dim, 1), box.dim))
    edges[0], edges[1] = box.edges
    entries = min(max_evals, 2 + int(math.log(max_evals, _HISTORY_STEP)))
    integers = np.flatnonzero(box.integer).astype(np.int64)
    return Ledger(
        now, edges, integers, np.zeros((0, box.dim)), np.zeros((3, 0)), np.zeros(box.dim), np.zeros((entries, 2))
    )


@exact
def _between(low: float, high: float, share: float) -> float:
    """Exact at both ends, never outside them, and safe where the width overflows."""
    value = (1.0 - share) * low + share * high
    value = value if value > low else low
    return value if value < high else high


@kernel
def place(ledger: Ledger, trial: Floats, points: Floats) -> None:
    """Clip `trial` to the unit cube, in place, and map it to `points` in the box."""
    chunk = ledger.edges.shape[1]
    low, high = flat(ledger.edges[0]), flat(ledger.edges[1])
    for start in range(0, len(trial), chunk):
        shares, out = flat(trial[start : start + chunk]), flat(points[start : start + chunk])
        clipped = False
        for k in range(len(shares)):
            share = clip(shares[k])
            clipped |= share != shares[k]
            out[k] = _between(low[k], high[k], share)
        for k in range(len(shares) if clipped else 0):  # seldom needed, and writing costs more than reading
            shares[k] = clip(shares[k])
    for j in ledger.integers:
        for i in range(len(trial)):
            points[i, j] = _whole(points[i, j], low[j] + 0.5, high[j] - 0.5)


@exact
def _whole(value: float, lowest: float, highest: float) -> float:
    return min(max(np.rint(value), lowest), highest) + 0.0  # adding zero turns -0 into 0


@kernel
def _squash(size: float, limit: float) -> float:
    """Unchanged up to the limit, and growing as a logarithm beyond it, so that the order holds."""
    return size if size <= limit else limit * (1.0 + min(math.log(size / limit), 1000.0))


@kernel
def _cost(value: float, violation: float) -> float:
    if violation > 0.0:
        return 1e135 * _squash(max(violation, 1e-29), 1e14)
    if abs(value) <= 1e100:
        return value
    return math.copysign(_squash(abs(value), 1e100), value) if math.isfinite(value) else INVALID


@kernel
def _record(ledger: Ledger, trial: Floats, count: int) -> None:
    """Take in the values of the first `count` waiting points."""
    now, best = ledger.now, -1
    for i in range(count):
        value, violation = ledger.scores[VALUE, i], ledger.scores[VIOLATION, i]
        cost = _cost(now.sign * value, violation)
        ledger.scores[COST, now.scored + i] = cost
        # Squashing can give near values one cost, so the values settle a tie.
        if cost <= now.best_cost and (cost < now.best_cost or now.sign * value < now.sign * now.best_value):
            best, now.best_at = now.scored + i, now.evals + i + 1
            now.best_cost, now.best_value, now.best_violation = cost, value, violation
            if cost < INFEASIBLE:
                if now.best_at >= now.next_entry_at:
                    now.entries, now.next_entry_at = now.entries + 1, now.best_at * _HISTORY_STEP
                ledger.history[now.entries - 1, 0], ledger.history[now.entries - 1, 1] = now.best_at, value
    if best >= 0:
        copy_row(ledger.best_point, trial[best])
    now.evals, now.scored = now.evals + count, now.scored + count


@kernel
def advance(
    ask: Any, tell: Any, run: tuple[Any, Rng, Ledger], objective: int, data: Floats, told: int, allowance: int
) -> int:
    """Take in `told` values, go on for `allowance` evaluations of a compiled objective, and stop at the next points.

    Returns how many points wait in the ledger, or FINISHED, or STAGE_OVER. A sample has no `ask` and no `tell`.
    For an algorithm in plain Python this same function runs uncompiled.
    """
    state, rng, ledger = run
    now = ledger.now
    while True:
        _record(ledger, state.trial, told)
        if now.scored == now.asked:
            on_target = now.best_cost < INFEASIBLE and now.sign * now.best_value <= now.target
            if on_target or now.evals == now.max_evals:
                return FINISHED
            if tell and now.asked:
                call(tell, state, ledger.scores[COST][: now.asked])
            now.asked = now.scored = 0
            if not ask or now.evals - now.stage_start >= now.stage_evals:
                return STAGE_OVER
            rows = call(ask, state, rng, (now.evals - now.stage_start) / now.stage_evals)
            if rows is None or not 0 <= rows <= len(state.trial):
                raise ValueError("an algorithm's ask must return how many rows of state.trial it filled")
            now.asked = min(rows, now.max_evals - now.evals)
        waiting = now.asked - now.scored
        told = min(waiting, ledger.edges.shape[1], allowance)
        place(ledger, state.trial[now.scored : now.scored + (told or waiting)], ledger.points)
        if not told:
            return waiting
        call(objective, ledger.points[:told], data, ledger.scores[VALUE][:told])
        allowance -= told
