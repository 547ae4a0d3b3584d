"""The generation loop: ask, decode, skip repeats, evaluate, keep the best, tell. It is compiled once, for all runs."""

import math
from functools import cache
from typing import Any, NamedTuple

import numba

from metaopt.compiler.atomics import load
from metaopt.compiler.closures import HANDLE, Handle, Signature, invoke
from metaopt.core.algorithm import STILL_WORKING, scalars
from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.population import copy_row
from metaopt.core.random import Rng, make_rng
from metaopt.engine.records.scoring import Incumbent, Scoring, keep

# Why `advance` returned, unless it is to say how many points wait for their records.
STAGE_OVER, NEEDS_PYTHON, NEEDS_ROOM, BUDGET, TARGET, PATIENCE, EXHAUSTED = range(0, -7, -1)

_LEAST_REPEATS = 200  # known points in a row after which a stage ends, or ten generations if that is more

COUNTERS = scalars(
    evals=0,
    max_evals=0,  # of the search
    target=-math.inf,
    patience=0,
    unseen=-1,  # points of the space that are not in memory; negative if they are not counted
    room=0,  # for more points, in the memory and in the front
    generations=0,
    stage_start=0,
    stage_evals=0,
    repeats=0,
    asked=0,  # rows of the generation
    exact=0,  # the first of those, whose points are given and not decoded
    queued=0,  # those that need an evaluation
    scored=0,  # those that have had it
    decoded=0,  # whether all the queued points are decoded
)


class Generation(NamedTuple):
    """Until the generation is complete, these have a row for each queued point, and then for each row asked."""

    points: Floats
    records: Floats
    costs: Floats
    rows: Ints  # of `trial`
    entries: Ints  # in memory, of each row asked


class Loop(NamedTuple):
    """All that `advance` works on. A closure is NOTHING where a run has no use for it."""

    now: Any
    generation: Generation
    scoring: Scoring
    best: Incumbent
    rng: Rng
    trial: Floats  # the algorithm's own arrays
    outputs: Floats
    ticker: Ints
    chunk: int  # how many points are decoded and evaluated at a time
    ask: Handle
    tell: Handle
    decode: Handle
    project: Handle
    fill_linear: Handle
    sift: Handle
    recall: Handle
    rate: Handle
    gather: Handle


_TABLE, _ROW, _INT = numba.float64[:, ::1], numba.float64[::1], numba.int64
TELL = Signature(_ROW)
TABLES = Signature(_TABLE, _TABLE)
COUNTS = Signature(_INT, _INT, counts=True)
COUNTED = Signature(_INT, _INT)
GATHER = Signature(_TABLE, _TABLE, _ROW, _INT, counts=True)
RATE = Signature(_TABLE, _ROW, _TABLE)
ADVANCE = Signature(_INT, _INT, HANDLE, _INT, _INT, counts=True)


@cache
def ask_signature() -> Signature:
    return Signature(numba.typeof(make_rng(0)), numba.float64, counts=True)


@kernel
def _open(loop: Loop, rows: int) -> None:
    """Queue the first rows of `trial`."""
    now, left = loop.now, loop.now.max_evals - loop.now.evals
    if not 0 < rows <= len(loop.trial):
        raise ValueError("an algorithm's ask must return how many rows of state.trial it filled")
    now.asked, now.scored = rows, 0
    now.decoded = 1 if now.exact or loop.project[0] or loop.sift[0] else 0
    if now.decoded:
        trial, points = loop.trial[now.exact : rows], loop.generation.points[now.exact : rows]
        invoke(loop.decode, trial, points)
        if loop.project[0]:
            invoke(loop.project, trial, points)
            invoke(loop.decode, trial, points)
    now.exact = 0
    now.queued = invoke(loop.sift, rows, left) if loop.sift[0] else min(rows, left)
    now.repeats = 0 if now.queued else now.repeats + rows


@kernel
def _take(loop: Loop, points: Floats) -> None:
    """Take in the records of the next waiting points."""
    now, generation = loop.now, loop.generation
    first, stop = now.scored, now.scored + len(points)
    records = generation.records[first:stop]
    if loop.fill_linear[0]:
        invoke(loop.fill_linear, points, records)
    found = keep(loop.scoring, loop.best, points, records, generation.costs[first:stop], now.evals)
    if found >= 0:
        copy_row(loop.best.trial, loop.trial[generation.rows[first + found] if loop.sift[0] else first + found])
    if loop.gather[0]:  # with several objectives, a gain is a new point on the front
        gained_at = invoke(loop.gather, points, records, generation.costs[first:stop], now.evals)
        loop.best.now.at = max(loop.best.now.at, gained_at)
    now.evals, now.scored = now.evals + len(points), stop


@kernel
def _close(loop: Loop) -> int:
    """Complete a generation's costs and outputs, or return why the search ends with it."""
    now, best, generation = loop.now, loop.best.now, loop.generation
    now.generations += 1
    if best.cost < INFEASIBLE and best.value <= now.target:
        return TARGET
    now.room -= now.queued
    if loop.sift[0]:
        now.unseen -= now.queued
    if now.evals >= now.max_evals:
        return EXHAUSTED if now.unseen == 0 else BUDGET
    if now.patience and now.evals - best.at >= now.patience:
        return PATIENCE
    if loop.sift[0]:
        invoke(loop.recall, now.asked, now.queued)
    if loop.rate[0]:
        invoke(loop.rate, generation.records[: now.asked], generation.costs, loop.outputs)
    return EXHAUSTED if loop.sift[0] and now.unseen == 0 else 0


@kernel
def progress(now: Any, rows: int) -> float:
    """The share of the stage's budget that is spent; 1 also if it only proposes points that are known."""
    stalled = now.repeats > max(_LEAST_REPEATS, 10 * rows)
    return 1.0 if stalled else (now.evals - now.stage_start) / now.stage_evals


@kernel
def advance(loop: Loop, rows: int, told: int, evaluate: Handle, until: int, tick: int) -> int:
    """Queue `rows` new points or take in `told` records, and go on until points wait or Python is needed.

    A compiled objective is called from here, until the run has had `until` evaluations or the ticker has left `tick`.
    """
    now, generation = loop.now, loop.generation
    while True:
        if rows:
            _open(loop, rows)
        while now.scored < now.queued:
            first, waiting = now.scored, now.queued - now.scored
            points = generation.points[first : first + told]
            if not told:
                count = min(waiting, loop.chunk, until - now.evals)
                if count <= 0 or load(loop.ticker, 0) != tick:
                    if not now.decoded:
                        invoke(loop.decode, loop.trial[first : now.queued], generation.points[first : now.queued])
                    now.decoded = 1
                    return waiting
                start = first if now.decoded else 0  # one chunk of memory serves again and again
                points = generation.points[start : start + count]
                if not now.decoded:
                    invoke(loop.decode, loop.trial[first : first + count], points)
                points = points[: invoke(evaluate, points, generation.records[first : first + count])]
                until = until if len(points) else 0  # the function leaves this point to Python
            _take(loop, points)
            told = 0
        if now.asked:
            ending = _close(loop)
            if ending or not loop.ask[0]:
                return ending or NEEDS_PYTHON
            invoke(loop.tell, generation.costs[: now.asked])
            now.asked = 0
        if not loop.ask[0]:
            return NEEDS_PYTHON
        if now.room < len(loop.trial):
            return NEEDS_ROOM
        spent = progress(now, len(loop.trial))
        rows = invoke(loop.ask, loop.rng, spent) if spent < 1.0 else 0
        while rows == STILL_WORKING:
            rows = invoke(loop.ask, loop.rng, spent)
        if not rows:
            return STAGE_OVER
