"""The driver: binds the loop to a sample or to an algorithm's state, and steps it."""

from typing import Any

import numpy as np

from metaopt.compiler.alignment import packed
from metaopt.compiler.closures import NOTHING, Handle, Pinned, Signature
from metaopt.compiler.failures import STATE_IS_FIXED
from metaopt.core import ticker
from metaopt.core.algorithm import STILL_WORKING, Algorithm
from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint
from metaopt.core.limits import MAX_POP
from metaopt.core.problem import Problem
from metaopt.core.random import make_rng
from metaopt.core.spaces.encoding import chunk_rows, decoder
from metaopt.engine import loop
from metaopt.engine.constraints.linear import fill_linear, project, read_linear
from metaopt.engine.records import front, memory, scoring
from metaopt.engine.records.keeper import Keeper
from metaopt.errors import InputError

DRAWS_PER_COORDINATE = 8  # that a kernel may take from the generator at once
_NO_ROWS = np.zeros((0, 0))


class Driver:
    """Its methods that step the loop return what `loop.advance` does."""

    SAVED = "now", "rng", "generation", "algorithm", "state", "sample", "sifting"

    def __init__(self, problem: Problem, constraints: list[Constraint], seed: int, max_evals: int) -> None:
        self.space = space = problem.space.shuffled(seed)
        linear = [each for each in constraints if each.fun is None]
        matrix, projection = read_linear(linear, space) if linear else (None, None)
        self.kept = Keeper(problem, space, constraints, matrix, max_evals)
        self.meets_linear = projection is not None and projection.thorough
        self.now = loop.COUNTERS.copy()
        self.now["max_evals"] = max_evals
        self.rng = make_rng(seed, DRAWS_PER_COORDINATE * space.searched.dim)
        self.generation = self._make_generation(0)
        self.algorithm: Algorithm | None = None  # with its state; or else there is a sample
        self.state: Any = None
        self.sample = _NO_ROWS
        self.sifting = False  # whether repeats are skipped
        self.slice: tuple[Handle, int, int] = NOTHING, 0, 0  # the arguments that let the loop evaluate by itself
        self._pins: list[Pinned] = []
        self._widened = False  # after a stage had begun
        self._chunk = chunk_rows(space)
        function, encoding = decoder(space)
        self._decode = self._bind(function, packed((encoding,))[0], loop.TABLES)
        self._fill_linear = self._bind(fill_linear, matrix, loop.TABLES) if matrix else NOTHING
        self._project = self._bind(project, projection, loop.TABLES) if projection else NOTHING
        self._lasting = len(self._pins)

    def reseed(self, seed: int) -> None:
        """Before the first sample: draw from another stream."""
        self.rng = make_rng(seed, DRAWS_PER_COORDINATE * self.space.searched.dim)

    def use_memory(self) -> None:
        """From the next sample or stage on, answer repeated points from memory."""
        if self.kept.memory is None:
            self.kept.memory = memory.make_memory(1024, self.kept.layout.width)
            self.now["unseen"] = int(self.space.size) if self.space.size <= memory.MOST_POINTS else -1

    def evaluate_whole_generations(self) -> None:
        """For threads, in place of chunks that fit in one core's cache."""
        self._chunk = MAX_POP
        self.rebind()

    def open_sample(self, trial: Floats, exact: Floats = _NO_ROWS, fresh: bool = False) -> int:
        """Evaluate rows of the unit cube, the first of which are the points `exact`. If `fresh`, even known ones."""
        self.algorithm, self.state, self.sample = None, None, trial
        self.sifting = self.kept.memory is not None and not fresh
        self.rebind()
        self.now["exact"] = len(exact)
        if len(exact):
            self.generation.points[: len(exact)] = exact
        return self.advance(rows=len(trial))

    def open_stage(self, algorithm: Algorithm, state: Any) -> None:
        """Bind the loop to a state. Compiled code works on a copy, which is then `self.state`."""
        _check_trial(getattr(state, "trial", None), self.space.searched.dim, type(algorithm).__name__)
        self.algorithm, self.state, self.sample, self.sifting = algorithm, state, _NO_ROWS, self.kept.memory is not None
        self.now["asked"] = self.now["queued"] = self.now["scored"] = self.now["repeats"] = 0
        self.rebind()

    def advance(self, told: int = 0, rows: int = 0) -> int:
        """Take in the records of `told` waiting points, or queue `rows` new ones, and go on."""
        while True:
            code = self._advance((rows, told, *self.slice))
            if code > 0:
                return code
            if code == loop.NEEDS_ROOM:
                self._find_room()
                rows = told = 0
                continue
            if code != loop.NEEDS_PYTHON:
                return code
            try:
                rows, told = self._tell_and_ask(), 0
            except AttributeError as error:
                if str(error).startswith("can't set attribute"):
                    error.args = (STATE_IS_FIXED,)
                raise
            if not rows:
                return loop.STAGE_OVER

    def _find_room(self) -> None:
        """The loop counts every point against the room, but most never join a front."""
        self.now["room"] = self.kept.room
        if self.now["room"] < len(self.state.trial):
            self.rebind()

    def _tell_and_ask(self) -> int:
        """For an algorithm in plain Python."""
        if self.algorithm is None or not self._in_python:
            return 0
        kind, state, now = type(self.algorithm), self.state, self.now
        if now["asked"]:
            kind.tell(state, self.generation.costs[: now["asked"]])
            now["asked"] = 0
        if now["room"] < len(state.trial):
            self._find_room()
        spent = loop.progress(now, len(state.trial))
        rows = kind.ask(state, self.rng, spent) if spent < 1.0 else 0
        while isinstance(rows, int) and rows == STILL_WORKING:
            rows = kind.ask(state, self.rng, spent)
        return int(rows) if isinstance(rows, int | np.integer) else -1

    def widen(self, counts: list[int]) -> None:
        """Make the records fit the widths that a call has shown."""
        old = self.kept.layout
        if (new := old.learned(counts)) is not old:
            self._widened |= self.algorithm is not None
            self.generation = self.generation._replace(records=new.widened(self.generation.records, old))
            self.kept.widen(new)
            self.rebind()

    def adopt(self, points: Floats, records: Floats) -> None:
        """Count and keep points that the loop did not ask for."""
        self.kept.best, self.kept.front = self.kept.with_points(points, records, int(self.now["evals"]))
        self.now["evals"] += len(points)
        if self.kept.memory is not None:
            self._make_room(len(points))
            known = self.kept.memory.size[0]
            memory.remember(self.kept.memory, points, records)
            self.now["unseen"] -= self.kept.memory.size[0] - known
        self.rebind()

    def rebind(self) -> None:
        """Bind the loop anew, after its state or one of its arrays was replaced."""
        del self._pins[self._lasting :]
        ask, tell = self._bind_algorithm()
        trial = self.sample if self.algorithm is None else self.state.trial
        outputs = getattr(self.state, "outputs", _NO_ROWS)
        self._in_python = self.algorithm is not None and ask is NOTHING
        if len(outputs) and outputs.shape != (len(trial), self.kept.layout.outputs.width):
            if self.now["asked"] == 0 and not self._widened:
                raise InputError(
                    f"the outputs of {type(self.algorithm).__name__} need a row of task.outputs.width cells"
                )
            ask, outputs, self._in_python = NOTHING, _NO_ROWS, False  # it began before the width was known
        if len(trial) > len(self.generation.points):
            self.generation = self._make_generation(len(trial))
        sift = recall = rate = gather = NOTHING
        if self.sifting:
            self._make_room(len(trial) * (self.now["scored"] == self.now["queued"]))
            sift = self._bind(memory.sift, (self.kept.memory, self.generation), loop.COUNTS)
            recall = self._pins[-1].bind(memory.recall, loop.COUNTED)
        if self.kept.front is not None:
            self.kept.front = front.with_room(self.kept.front, 4 * len(trial))
            gather = self._bind(front.gather, self.kept.front, loop.GATHER)
        self.now["room"] = self.kept.room
        if self.sifting or len(outputs):
            rate = self._bind(scoring.rate, self.kept.layout.scoring, loop.RATE)
        parts = (
            self.now,
            self.generation,
            self.kept.layout.scoring,
            self.kept.best,
            self.rng,
            trial,
            outputs,
            ticker.counter,
        )
        follows_slopes = len(outputs) and self.algorithm and "objectives" not in self.algorithm.solves
        projects = NOTHING if follows_slopes else self._project
        closures = ask, tell, self._decode, projects, self._fill_linear, sift, recall, rate, gather
        self._pins.append(Pinned(loop.Loop(*parts, self._chunk, *closures)))
        self._advance = self._pins[-1].caller(loop.advance, loop.ADVANCE)

    def _bind_algorithm(self) -> tuple[Handle, Handle]:
        kind: Any = type(self.algorithm)
        if self.algorithm is not None and not (hasattr(kind, "ask") and hasattr(kind, "tell")):
            raise InputError(f"{kind.__name__} needs both ask(state, rng, progress) and tell(state, costs)")
        if self.algorithm is None or not (hasattr(kind.ask, "py_func") and hasattr(kind.tell, "py_func")):
            return NOTHING, NOTHING
        self.state = packed(self.state)
        ask = self._bind(kind.ask, self.state, loop.ask_signature())
        tell = self._pins[-1].bind(kind.tell, loop.TELL)
        return (NOTHING, NOTHING) if NOTHING in (ask, tell) else (ask, tell)

    def _bind(self, function: Any, value: Any, signature: Signature) -> Handle:
        self._pins.append(Pinned(value))
        return self._pins[-1].bind(function, signature)

    def _make_generation(self, rows: int) -> loop.Generation:
        (points,) = packed((np.empty((rows, self.space.dim)),)) if rows else (np.empty((0, self.space.dim)),)
        return loop.Generation(
            points, np.empty((rows, self.kept.layout.width)), np.empty(rows), *np.empty((2, rows), np.int64)
        )

    def _make_room(self, rows: int) -> None:
        assert self.kept.memory is not None
        known, self.kept.memory = self.kept.memory.size[0], memory.with_room(self.kept.memory, rows)
        if self.kept.memory.size[0] < known:
            self.now["unseen"] = -1


def _check_trial(trial: Any, dim: int, algorithm: str) -> None:
    if not (
        isinstance(trial, np.ndarray) and trial.shape[1:] == (dim,) and trial.dtype == float and trial.flags.carray
    ):
        raise InputError(f"the state of {algorithm} needs `trial`: a contiguous float64 array of {dim} columns")
