"""A search: one stage of an algorithm, bound to the compiled loop. Several can be open on one workspace."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metaopt.compiler.alignment import aligned, packed
from metaopt.compiler.closures import NOTHING, Binding, Caller, Handle
from metaopt.core import ticker
from metaopt.core.algorithm import STILL_WORKING, Scalars, Stage
from metaopt.core.arrays import Floats, Tables
from metaopt.core.limits import MAX_POP
from metaopt.core.spaces.encoding import from_unit
from metaopt.engine import fence, loop
from metaopt.engine.archive import RATE
from metaopt.engine.pending import Work
from metaopt.engine.records.scoring import rate
from metaopt.engine.workspace import Workspace
from metaopt.errors import InputError
from metaopt.package import is_framework

_NO_ROWS = np.zeros((0, 0))
_LEAST_TO_PACK = 100_000  # numbers in all the points of a stage

Objective = tuple[Handle, int, int, int]  # `evaluate`, `until`, `chunk` and `tick` of `loop.advance`
_NO_OBJECTIVE = NOTHING, 0, 0, 0  # Python evaluates the points
_WITHOUT_POINTS = {0: loop.OVER, STILL_WORKING: loop.PAUSED}  # what `ask` may return in place of a count


@dataclass(eq=False)
class Search(Work, Binding):
    """Steps a stage's state through its generations. It is `over` when the stage ends or a stopping rule holds."""

    workspace: Workspace
    stage: Stage
    now: Scalars
    generation: loop.Generation
    projects_late: bool  # whether a generation has more points than can be projected at once
    beside: bool = False  # whether it runs beside the search of the schedule, a generation at a time
    fenced_by: fence.Fence | None = None  # where a bound is missing
    scored: int = 0  # the row of the first waiting point
    over: bool = False

    @classmethod
    def of(cls, workspace: Workspace, stage: Stage, budget: int, spent: int = 0, beside: bool = False) -> "Search":
        """The search of a stage that has a state, and has `spent` some of its budget on a sample."""
        _check_state(stage, workspace)
        rows = len(stage.state.trial)
        generation = loop.Generation(
            points=aligned((rows, workspace.space.dim)),
            records=np.empty((rows, workspace.archive.layout.width)),
            costs=np.empty(rows),
            rows=np.empty(rows, np.int64),
            entries=np.empty(rows, np.int64),
        )
        now = loop.COUNTERS.copy()
        now["budget"] = budget
        now["spent"] = spent
        search = cls(workspace, stage, now, generation, rows > workspace.cube.at_once, beside)
        if workspace.space.is_open and not stage.algorithm.keeps_within_reach:
            search.fenced_by = fence.make_fence(workspace)
        return search

    def proceed(self) -> "Search":
        """Ask for the next generation. No point waits afterwards if the search is over, or has paused."""
        if vars(self).get("_bound_archive") is not self.workspace.archive:  # a check has replaced it
            vars(self).pop("_advance", None)  # so that it is bound anew
        self._step(_NO_OBJECTIVE)
        return self

    def points(self, start: int, stop: int) -> Floats:
        if self.projects_late:
            self._project_until(self.scored + stop)
        return self.generation.points[self.scored + start : self.scored + stop]

    def take(self, tables: Tables, count: int) -> None:
        stop = self.scored + count
        self.workspace.archive.layout.write(self.generation.records, self.scored, stop, tables)
        self.scored = stop if count < self.waiting else 0
        code = self._advance((0, count, NOTHING, 0, 0, 0))  # no rows to queue, and no objective to call
        if code > 0:  # the usual case
            self.waiting = code
        else:
            self._serve(code, _NO_OBJECTIVE)

    def abandon(self) -> None:
        archive = self.workspace.archive
        if archive.memory is not None:
            entries = self.generation.entries[self.generation.rows[: self.scored + self.waiting]]
            archive.store(entries[: self.scored], self.generation.records[: self.scored])
            archive.withdraw(entries[self.scored :])
        self.waiting = 0
        self.over = True

    def last_generation(self) -> tuple[Floats, Floats]:
        """The points and records of the generation before a pause."""
        generation = self.generation
        count = int(self.now["scored"])
        rows = np.arange(count) if self.workspace.archive.memory is None else generation.rows[:count]
        return from_unit(self.workspace.space, self.stage.state.trial[rows]), generation.records[rows]

    def evaluate(self, objective: Handle, allowance: int, whole_generations: bool) -> None:
        """Let the loop call a compiled objective, that many times or until the ticker ticks.

        Threads want `whole_generations`. Otherwise the objective gets chunks that fit in one core's cache.
        """
        cube = self.workspace.cube
        chunk = min(MAX_POP if whole_generations else cube.chunk, cube.at_once)
        self._step((objective, self.workspace.budget.spent + allowance, chunk, ticker.count))
        self.scored = int(self.now["scored"]) if self.waiting else 0

    def _step(self, objective: Objective) -> None:
        self._serve(self._advance((0, 0, *objective)), objective)

    def _serve(self, code: int, objective: Objective) -> None:
        """Do what the loop has returned for, until points wait or the search pauses or is over."""
        while code in (loop.NEEDS_ROOM, loop.NEEDS_PYTHON):
            rows = 0
            if code == loop.NEEDS_ROOM:
                self.workspace.archive.make_room(len(self.generation.costs), self.workspace.budget.out)
            elif self.now["asked"]:
                self._tell_in_python()
                if self.beside:
                    code = loop.PAUSED
                    break
            else:
                rows = self._ask_in_python()
                if rows in _WITHOUT_POINTS:
                    code = _WITHOUT_POINTS[rows]
                    break
            code = self._advance((rows, 0, *objective))
        self.waiting = max(code, 0)
        self.over = code == loop.OVER

    def _project_until(self, stop: int) -> None:
        """The loop leaves a costly projection to be done as the points are needed."""
        first = int(self.now["decoded"])
        if first < stop:
            self.workspace.cube.to_points(self.stage.state.trial[first:stop], self.generation.points[first:stop])
            self.now["decoded"] = stop

    def _tell_in_python(self) -> None:
        self.workspace.observer.update(self.workspace.archive)
        state = self.stage.state
        costs = self.generation.costs[: self.now["asked"]]
        if self.fenced_by is not None:
            fence.widen(self.fenced_by, state.trial, costs, getattr(state, "outputs", _NO_ROWS))
        _call(type(self.stage.algorithm).tell, state, costs)
        self.now["asked"] = 0

    def _ask_in_python(self) -> int:
        spent = loop.progress(self.now, len(self.generation.costs))
        if spent >= 1.0:
            return 0
        self.workspace.observer.update(self.workspace.archive)
        rows = _call(type(self.stage.algorithm).ask, self.stage.state, self.workspace.rng, spent)
        if not isinstance(rows, int | np.integer):
            return -1
        if self.fenced_by is not None and rows > 0:
            fence.reflect(self.fenced_by, self.stage.state.trial[:rows])
        return int(rows)

    @cached_property
    def _advance(self) -> Caller:
        """`loop.advance`, bound to this search. A search that was stored, or has changed tier, is bound anew."""
        workspace = self.workspace
        tier = workspace.cube.tier
        tier.expect((self.stage.state, self.generation), rows=len(self.generation.costs))
        archive = workspace.archive
        self._bound_archive = archive
        ask, tell = self._bind_algorithm()
        sift, recall = archive.memory_closures()
        outputs = getattr(self.stage.state, "outputs", _NO_ROWS)
        follows_slopes = len(outputs) and "objectives" not in self.stage.algorithm.solves
        decode = workspace.cube.decode if follows_slopes else workspace.cube.project
        projects = decode != workspace.cube.decode
        self._pinned_loop = tier.pin(
            loop.Loop(
                now=self.now,
                budget=workspace.budget.now,
                archive=archive.now,
                keeper=archive.keeper,
                generation=self.generation,
                rng=workspace.rng,
                trial=self.stage.state.trial,
                outputs=outputs,
                ticker=ticker.counter,
                beside=self.beside,
                projects=projects,
                at_once=workspace.cube.at_once if projects else MAX_POP,
                ask=ask,
                tell=tell,
                decode=decode,
                sift=sift,
                recall=recall,
                rate=self._bind_rate(len(outputs) > 0),
            ),
            self,
        )
        return self._pinned_loop.caller(loop.advance, loop.ADVANCE)

    def _bind_rate(self, has_outputs: bool) -> Handle:
        """The closure that rates a generation. A search beside others weighs the objectives in its own way."""
        archive = self.workspace.archive
        if self.beside and self.stage.weights is not None:
            weighed = archive.scoring._replace(weights=self.stage.weights)
            self._pinned_scoring = self.workspace.cube.tier.pin(weighed, self)
            return self._pinned_scoring.bind(rate, RATE)
        return archive.rate_closure() if archive.memory is not None or has_outputs else NOTHING

    def _bind_algorithm(self) -> tuple[Handle, Handle]:
        """The closures of `ask` and `tell`, or NOTHING for an algorithm in plain Python."""
        kind = type(self.stage.algorithm)
        if not (hasattr(kind.ask, "py_func") and hasattr(kind.tell, "py_func")):
            return NOTHING, NOTHING
        if self._is_worth_packing():
            self.stage.state = packed(self.stage.state)
        self._pinned_state = self.workspace.cube.tier.pin(self.stage.state, self)
        ask = self._pinned_state.bind(kind.ask, loop.ASK)
        tell = self._pinned_state.bind(kind.tell, loop.TELL)
        if NOTHING in (ask, tell):
            return NOTHING, NOTHING
        if self.fenced_by is None:
            return ask, tell
        state = self.stage.state
        fenced = fence.Fenced(self.fenced_by, state.trial, getattr(state, "outputs", _NO_ROWS), ask, tell)
        self._pinned_fence = self.workspace.cube.tier.pin(fenced, self)
        return self._pinned_fence.bind(fence.ask, loop.ASK), self._pinned_fence.bind(fence.tell, loop.TELL)

    def _is_worth_packing(self) -> bool:
        """Whether the stage is long enough to repay aligned arrays. A plugin's rounding may depend on them."""
        numbers = self.now["budget"] * self.generation.points.shape[1]
        return numbers >= _LEAST_TO_PACK or not is_framework(type(self.stage.algorithm).ask.__module__)


def _call(step: Callable[..., object], *arguments: object) -> object:
    """Call a plain `ask` or `tell`. An assignment to a NamedTuple's field gets a message that says what to do."""
    try:
        return step(*arguments)
    except AttributeError as error:
        if str(error).startswith("can't set attribute"):
            from metaopt.compiler.failures import STATE_IS_FIXED

            error.args = (STATE_IS_FIXED,)
        raise


def _check_state(stage: Stage, workspace: Workspace) -> None:
    """Refuse a state that compiled code would read past the end of."""
    name = type(stage.algorithm).__name__
    dim = workspace.space.searched.dim
    trial = getattr(stage.state, "trial", None)
    is_table = isinstance(trial, np.ndarray) and trial.dtype == float and trial.flags.carray
    if trial is None or not is_table or trial.shape[1:] != (dim,):
        raise InputError(f"the state of {name} needs `trial`: a contiguous float64 array of {dim} columns")
    if not (hasattr(stage.algorithm, "ask") and hasattr(stage.algorithm, "tell")):
        raise InputError(f"{name} needs both ask(state, rng, progress) and tell(state, costs)")
    outputs = getattr(stage.state, "outputs", _NO_ROWS)
    if len(outputs) and outputs.shape != (len(trial), workspace.archive.layout.outputs.width):
        raise InputError(f"the outputs of {name} need a row of task.outputs.width cells")
