"""The driver: runs an algorithm's stages, one after another, through the generation loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba._dispatcher import compute_fingerprint
from numba.extending import is_jitted

from metaopt.compiler.alignment import packed
from metaopt.compiler.intrinsics import address_of
from metaopt.compiler.pinning import Pinned, pinner
from metaopt.core.algorithm import Algorithm, Stage, Task
from metaopt.core.arrays import Floats
from metaopt.core.box import Box
from metaopt.core.limits import check_cells
from metaopt.core.objective import CompiledObjective
from metaopt.core.random import Rng, fill_uniform, make_rng
from metaopt.engine import loop
from metaopt.errors import InputError

DRAWS_PER_COORDINATE = 8  # that a kernel may take from the generator at once
_MOST_IDLE_STAGES = 1000
_NO_DATA = np.zeros(0)
_compiled: dict[tuple[Any, ...], tuple[Any, ...] | None] = {}
_plain_advance = loop.advance.py_func  # type: ignore[attr-defined]


class Sample(NamedTuple):
    """Stands in for an algorithm's state while its first points are evaluated."""

    trial: Floats


class Driver:
    """All that a run is at any moment. `waiting` points need values; at 0 the run has finished."""

    def __init__(self, box: Box, algorithm: Algorithm, seed: int, ledger: loop.Ledger, x0: Floats, constrained: bool):
        self.box, self.algorithm, self.ledger, self.x0, self.constrained = box, algorithm, ledger, x0, constrained
        self.searched = box.without_fixed()  # all that the algorithm and the ledger know of the box
        self.rng = make_rng(seed, DRAWS_PER_COORDINATE * self.searched.dim)
        self.stages = 0
        self.stage: Stage | None = None
        self.previous: Any = None
        self.sample: Sample | None = None
        self.wanted = 0  # how many points of the sample the algorithm asked for
        self.waiting = 0
        self._next_stage()
        self.advance()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_step"}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self.rng, self.ledger = packed(self.rng), packed(self.ledger)
        self._bind()

    @property
    def evals(self) -> int:
        return int(self.ledger.now["evals"])

    @property
    def has_fixed(self) -> bool:
        return self.searched.dim < self.box.dim

    @property
    def takes_compiled(self) -> bool:
        """Whether the loop can now call a compiled objective itself."""
        needs_python = self.constrained or self.has_fixed or self.evals < len(self.x0)
        return self._step.func is not _plain_advance and not needs_python

    @property
    def _state(self) -> Any:
        assert self.stage is not None
        return self.sample or self.stage.state

    def points(self) -> Floats:
        """A copy of the waiting points."""
        points = self._with_fixed(self.ledger.points[: self.waiting].copy())
        if self.sample is not None and self.evals < len(self.x0):  # not as they come back from the unit cube
            exact = self.x0[self.evals :][: self.waiting]
            points[: len(exact)] = exact
        return points

    def to_box(self, trial: Floats) -> Floats:
        """Points of the unit cube in the problem's coordinates."""
        points = np.empty(trial.shape)
        loop.place(self.ledger, trial, points)
        return self._with_fixed(points)

    def _with_fixed(self, points: Floats) -> Floats:
        """With the fixed coordinates put back."""
        if not self.has_fixed:
            return points
        whole = np.tile(self.box.lower, (len(points), 1))
        whole[:, self.box.free] = points
        return whole

    def adjust(self, change: Callable[[Floats], None]) -> None:
        """Let `change` move a new generation in the unit cube, in place. The points of `x0` stay."""
        trial = self._state.trial[: self.waiting]
        proposed = trial[max(len(self.x0) - self.evals, 0) :]
        if len(proposed):
            change(proposed)
            loop.place(self.ledger, trial, self.ledger.points)

    def tell(self, values: Floats, violations: Floats | None = None) -> None:
        """Take the values of the first waiting points."""
        self.ledger.scores[loop.VALUE, : len(values)] = values
        if violations is not None:
            self.ledger.scores[loop.VIOLATION, : len(values)] = violations
        self.advance(len(values))

    def evaluate(self, objective: CompiledObjective, allowance: int) -> None:
        """Go on without leaving compiled code, for at most `allowance` evaluations or to the end of the stage."""
        self.advance(0, objective.address, objective.data, allowance)

    def advance(self, told: int = 0, objective: int = 0, data: Floats = _NO_DATA, allowance: int = 0) -> None:
        for _ in range(_MOST_IDLE_STAGES):
            waiting = self._step(objective, data, told, allowance)
            if waiting != loop.STAGE_OVER:
                self.waiting = max(int(waiting), 0)
                return
            told = allowance = 0
            if self.sample is None:
                self._next_stage()
            else:
                self._start_from_sample(self.sample.trial)
        raise InputError(f"the algorithm {self.algorithm.spec} keeps restarting without proposing a point")

    def best_x(self) -> Floats:
        """The best point so far, exactly as it was evaluated."""
        best_at = int(self.ledger.now["best_at"])
        if self.ledger.now["best_cost"] >= loop.INVALID:
            return np.full(self.box.dim, np.nan)
        if best_at <= len(self.x0):
            return self.x0[best_at - 1].copy()
        return self.to_box(self.ledger.best_point.reshape(1, -1))[0]

    def _task(self, budget: int) -> Task:
        now = self.ledger.now
        return Task(
            box=self.searched,
            rng=self.rng,
            max_evals=int(now["max_evals"]),
            spent=self.evals,
            budget=budget,
            stage=self.stages,
            previous=self.previous,
            best_point=self.ledger.best_point.copy(),
            best_cost=float(now["best_cost"]),
            constrained=self.constrained,
            has_x0=bool(len(self.x0)),
        )

    def _next_stage(self) -> None:
        now, first = self.ledger.now, self.stage is None
        if self.stage is not None:
            self.stages, self.previous = self.stages + 1, self.stage.state
        left = int(now["max_evals"]) - self.evals
        self.stage = stage = self.algorithm.next_stage(self._task(left), self.stage)
        now["stage_start"] = self.evals
        now["stage_evals"] = budget = left if stage.evals is None else max(min(int(stage.evals), left), 1)
        self.wanted = stage.algorithm.sample_size(self._task(budget)) if stage.state is None else 0
        check_cells(self.wanted, self.box.dim)
        trial = np.empty((min(max(self.wanted, len(self.x0) * first), left), self.searched.dim))
        if not len(trial):
            self._start_from_sample(trial)
            return
        fill_uniform(self.rng, trial)
        if first and len(self.x0):
            trial[: len(self.x0)] = self.searched.to_unit(self.x0[:left, self.box.free])
        self.sample, now["asked"] = Sample(trial), len(trial)
        self._bind()

    def _start_from_sample(self, trial: Floats) -> None:
        assert self.stage is not None
        if self.stage.state is None:
            costs = self.ledger.scores[loop.COST, : len(trial)]
            best = costs.argsort(kind="stable")[: self.wanted]
            task = self._task(int(self.ledger.now["stage_evals"]))
            self.stage.state = self.stage.algorithm.start(task, trial[best], costs[best])
        self.sample = self.previous = None
        self._bind()

    def _bind(self) -> None:
        """Choose the compiled or the plain loop for the present state, and make room for its points."""
        assert self.stage is not None
        algorithm = type(self.stage.algorithm)
        state = self._state
        _check_trial(getattr(state, "trial", None), self.searched.dim, algorithm.__name__)
        rows = len(state.trial)
        if rows > len(self.ledger.points):
            self.ledger = packed(self.ledger._replace(points=np.zeros(state.trial.shape), scores=np.zeros((3, rows))))
        kernels = () if self.sample else (algorithm.ask, algorithm.tell)
        compiled = _compile(kernels, state, self.rng, self.ledger)
        if compiled and kernels:
            state = self.stage.state = packed(state)
        advance, ask, tell, pin = compiled or (_plain_advance, *kernels, tuple)
        self._step = partial(advance, ask, tell, pin((state, self.rng, self.ledger)))


def _check_trial(trial: Any, dim: int, algorithm: str) -> None:
    if not (
        isinstance(trial, np.ndarray) and trial.shape[1:] == (dim,) and trial.dtype == float and trial.flags.carray
    ):
        raise InputError(f"the state of {algorithm} needs `trial`: a contiguous float64 array of {dim} columns")


def _compile(kernels: tuple[Any, ...], state: Any, rng: Rng, ledger: loop.Ledger) -> tuple[Any, ...] | None:
    """For this kind of state: the loop's entry point, the addresses of `ask` and `tell`, and a pinner; or None."""
    if not all(map(is_jitted, kernels)):
        return None
    key = kernels, type(state), compute_fingerprint(state)  # the fingerprint is fifty times quicker than typeof
    if key not in _compiled:
        state_type, rng_type, row, whole = numba.typeof(state), numba.typeof(rng), numba.float64[::1], numba.int64
        ask = tell = 0
        if kernels:
            ask = address_of(kernels[0], (state_type, rng_type, numba.float64), whole)
            tell = address_of(kernels[1], (state_type, row), numba.none)
        run = state_type, rng_type, numba.typeof(ledger)
        arguments = whole, whole, Pinned(run), whole, row, whole, whole
        fits = not kernels or (ask and tell)
        _compiled[key] = (loop.advance.compile(arguments), ask, tell, pinner(run)) if fits else None  # type: ignore[attr-defined]
    return _compiled[key]
