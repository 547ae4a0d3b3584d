"""One run: it hands out points by id, takes their records in any order, and asks its phases what comes next."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from metaopt.compiler.alignment import packed
from metaopt.compiler.closures import Handle
from metaopt.core import ticker
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats, Tables
from metaopt.core.derivatives import Gradients
from metaopt.core.interrupts import CriticalSection
from metaopt.core.labels import FurtherByRow
from metaopt.core.limits import MAX_POP
from metaopt.core.options import NUMBERS, Options, default_budget
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.seeds import choose_seed
from metaopt.engine import outcome, plain_data
from metaopt.engine.budget import Budget
from metaopt.engine.outcome import Answer
from metaopt.engine.pending import Pending, Work
from metaopt.engine.phases import PHASES, Phase
from metaopt.engine.phases.checking import learn_from_repeats
from metaopt.engine.phases.filling import Filling
from metaopt.engine.records.layout import TYPICAL_POINTS, RecordLayout, stacked
from metaopt.engine.sample import Loose
from metaopt.engine.search import Search
from metaopt.engine.transcript import Transcript, condensed
from metaopt.engine.window import Window
from metaopt.engine.workspace import Workspace
from metaopt.errors import InputError, why_stopped

_ALL = sys.maxsize  # records that may enter at once, without a window

# Work is abandoned once this many later points have been told before its own. Those then count when they come.
_ROUNDS_TO_WAIT = 4
_LEAST_TO_WAIT = 12


class Opened(NamedTuple):
    """The work that a phase has given, and has not yet concluded. Only `Filling` gives more beside it."""

    phase: Phase
    work: Work


@dataclass(eq=False)
class RunState:
    """All that changes in a run, as plain data."""

    workspace: Workspace
    phases: list[Phase]
    pending: Pending
    window: Window | None  # if the run may search side by side
    working: Opened | None = None
    failures: outcome.Failures = field(default_factory=outcome.Failures)
    from_log: int = 0  # how many values were read from a log
    started: bool = False  # the first sample is drawn late, so that points from elsewhere can take its place
    finished: bool = False  # whether no phase has work
    reviewed: int = 0  # how many generations were complete when the callback was last called


class Run:
    """A run, between any two of its steps. Its owner calls `ask`, `tell` and `proceed` in turn until it is `done`."""

    def __init__(self, problem: Problem, algorithm: Algorithm, options: Options) -> None:
        self.problem = problem
        self.algorithm = algorithm
        self.options = _settled(options, problem)
        self.uninterrupted = CriticalSection()
        self.transcript = Transcript()
        workspace = Workspace.of(problem, algorithm, self.options)
        pending = workspace.observer.pending
        batch = options.batch or 1
        window = Window.of(problem, algorithm, batch)
        workspace.round_size = window.size if window is not None and window.slides else batch
        phases = [phase() for phase in PHASES if phase.applies(workspace)]
        self._become(RunState(workspace, phases, pending, window))

    @property
    def done(self) -> bool:
        """Whether no phase has work left, or the callback or the clock has halted the run."""
        return self.state.finished or self.budget.halted

    @property
    def nfev(self) -> int:
        """How many evaluations it has been told, with those that still wait for a lower id."""
        return self.budget.spent + len(self.pending.early)

    @property
    def layout(self) -> RecordLayout:
        return self.workspace.archive.layout

    @property
    def result(self) -> Result:
        """The best so far; at any step."""
        return self._result(is_last=False)

    def result_after(self, error: BaseException) -> Result:
        """The best so far, for a run that an exception has ended."""
        result = self._result(is_last=True)
        _, *remarks = result.message.split("; ", 1)
        return replace(result, message="; ".join([why_stopped(error), *remarks]))

    def _result(self, is_last: bool) -> Result:
        """The incumbent as the phases amend it. `is_last` says that the run goes no further, though it is not done."""
        workspace = self.workspace
        archive = workspace.archive
        if ids := sorted(self.pending.early):
            tables = stacked([self.pending.early[each] for each in ids])
            archive = archive.with_points(self.pending.points(ids), tables, self.budget.spent)
        cost, value, violation = archive.best.now.item()[:3]
        answer = Answer(archive.best.point, archive.best.record, cost, value, violation)
        for phase in self.state.phases:
            phase.amend(workspace, answer)
        if count := self.state.from_log:
            answer.remarks.append(f"{count:,} {'values' if count > 1 else 'value'} came from the log")
        status = self.budget.status if self.done else "running"
        if status != "running" or is_last:
            answer.remarks += answer.last_remarks
        failures = self.state.failures
        return outcome.describe(self.problem, workspace, archive, answer, status, self.nfev, failures, self.transcript)

    # The steps of a run.

    def ask(self, most: int) -> tuple[Sequence[int], Floats]:
        """Hand out up to `most` new points, with their ids. They are fewer if projecting them takes over a tick."""
        at_once = self.workspace.cube.at_once
        return self.pending.hand_out(most if most < at_once else at_once)

    def tell(
        self, ids: Sequence[int], tables: Tables, seconds: float = math.nan, further: FurtherByRow | None = None
    ) -> None:
        """Take the records of waiting points, which took `seconds` each."""
        if len(tables) > 1 or tables[0].shape[1] != self.workspace.archive.layout.counts[0]:
            self.workspace.fit_records_to(tables)
        pending = self.pending
        with self.uninterrupted:
            if self.transcript.room > 0:
                kept = condensed(self.problem, tables) if self.problem.residuals else tables
                self.transcript.add(ids, pending.bytes_of(ids), kept, seconds)
                if further:
                    self.transcript.add_further(ids, further)
            if self.state.window is None:
                pending.enter(ids, tables, _ALL)
            elif pending.enter(ids, tables, self.state.window.step):
                self._open_work()  # at once, so that each decision follows the same records however they arrive
            if pending.early:
                self._pass_on_early()

    def take_gradients(self, ids: Sequence[int], gradients: Gradients) -> None:
        """Under jac=True, take the gradients of waiting points, before their records are told."""
        derivatives = self.workspace.derivatives
        assert derivatives is not None
        derivatives.receive(ids, self.pending.points(ids), gradients)
        derivatives.keep_until(self.pending.first)

    def count_failure(self, id: int, kind: str, cause: str) -> None:
        """Note why the call at a point gave no record."""
        self.state.failures.count(kind, cause)
        self.transcript.add_failure(id, kind, cause)

    def proceed(self) -> None:
        """Decide what comes next: open new work if no point waits, and then heed the callback and the clock."""
        if not self.pending.queue and not self.done:
            with self.uninterrupted:
                self._open_work()
        if not self.tier.is_compiled and not self.done:
            self.tier.review()
        if self.options.callback is not None:
            self._call_back()
        if self.options.max_time is not None and not self.done:
            self._check_time()

    def wait_for_points(self) -> bool:
        """Open new work until points wait, however long that takes. False if the run is done."""
        while not self.pending.queue and not self.done:
            with self.uninterrupted:
                self._open_work()
        return not self.done

    def look_ahead(self) -> None:
        """For an owner that will drive the run to its end: compile now, if the rest of the run will repay that."""
        options = self.options
        may_end_early = options.target is not None or options.patience or options.callback is not None
        if self.tier.is_compiled or may_end_early:
            return
        ahead = min(self.budget.total - self.nfev, self.workspace.space.size)
        if options.max_time is not None:
            ahead = min(ahead, self.nfev * (options.max_time / max(self.budget.elapsed, 1e-9) - 1))
        self.tier.review(self.nfev, ahead)

    def _pass_on_early(self) -> None:
        """Let the records enter that no longer wait for a lower id."""
        step = _ALL if self.state.window is None else self.state.window.step
        while self.pending.early and self.pending.pass_on_early(step):
            if self.state.window is not None:
                self._open_work()

    def _call_back(self) -> None:
        """Show the callback the result, if a generation has been completed since it last saw one."""
        assert self.options.callback is not None
        if self.state.reviewed == self.pending.completed:
            return
        self.state.reviewed = self.pending.completed
        try:
            stops = self.options.callback(self.result)
        except StopIteration:
            stops = True
        if stops and not self.done:
            self.budget.halt("callback")

    def _check_time(self) -> None:
        """If the clock ends the search or a turn, drop its points that have not been handed out."""
        with self.uninterrupted:
            if self.budget.check_time(self._timed_reserve):
                self.budget.cover_only(len(self.pending.out()) + len(self.pending.early))
                self._withdraw(-self.budget.left)

    def _withdraw(self, count: int) -> None:
        """Drop the last waiting points, which the budget no longer covers."""
        if count > 0 and self.pending.queue:
            self.budget.promise(-self.pending.withdraw(count, self._loose))
            self._pass_on_early()

    def _loose(self, point: Floats) -> Loose:
        return Loose(self.workspace, point, waiting=1)

    # The shortcuts of a search that runs alone.

    @property
    def is_search_alone(self) -> bool:
        """Whether one compiled search is all the work, none of its points is out, and nothing watches its steps."""
        pending = self.pending
        is_watched = self.options.callback is not None or pending.entered is not None
        if len(pending.queue) != 1 or pending.early or is_watched:
            return False
        work = pending.queue[0]
        return self.tier.is_compiled and isinstance(work, Search) and pending.handed <= work.first

    def evaluate(self, objective: Handle, allowance: int, whole_generations: bool) -> int:
        """The shortcut for a compiled objective, as in `Search.evaluate`. Return how many evaluations it made."""
        with self.uninterrupted:
            before = self.budget.spent
            search = self.pending.remove_last()
            assert isinstance(search, Search)
            search.evaluate(objective, allowance, whole_generations)
            count = self.budget.spent - before
            self.pending.skip(count)
            self.pending.add(search)
        return count

    @property
    def can_exchange(self) -> bool:
        """Whether a search is alone, and its generations need not be split for the clock, a projection or a window."""
        is_split = self.options.max_time is not None or self.workspace.cube.at_once < MAX_POP
        return not is_split and self.state.window is None and self.is_search_alone

    def exchange(self, ids: Sequence[int], tables: Tables, seconds: float) -> tuple[Sequence[int], Floats]:
        """The shortcut for plain functions: `tell` a whole generation, and `ask` for the next, if there is one."""
        pending = self.pending
        search = pending.queue[0]
        if len(tables) > 1 or tables[0].shape[1] != self.workspace.archive.layout.counts[0]:
            self.workspace.fit_records_to(tables)
        with self.uninterrupted:
            if self.transcript.room > 0:
                kept = condensed(self.problem, tables) if self.problem.residuals else tables
                self.transcript.add(ids, search.points(0, search.waiting).tobytes(), kept, seconds)
            search.take(tables, search.waiting)
            ids = pending.renew_only()
        return ids, search.points(0, search.waiting).copy()

    # Asking the phases for work.

    def _open_work(self) -> None:
        """Conclude the work that has ended, and ask the phases for more. Then fill the window, if there is one.

        It returns when points wait or the run ends. Without a window it also returns when the ticker ticks.
        """
        state = self.state
        state.started = True
        if self.workspace.derivatives is not None:
            self.workspace.derivatives.keep_until(self.pending.first)
        tick = ticker.count
        while not self.done and (state.window is not None or ticker.count == tick):
            if state.working is not None:
                if state.working.work.waiting:
                    break
                state.working.phase.conclude(self.workspace)
                self.budget.apply_rules(self.workspace.archive.best.now)
            if state.window is not None:
                self._close_stale_lanes()
            state.working = self._next_work()
            if state.working is None:
                state.finished = not self.pending.queue
                break
            self.pending.add(state.working.work)
        if state.window is not None and not self.done:
            self._fill(state.window.places(self.pending))

    def _next_work(self) -> Opened | None:
        """The work of the first phase that has some, within what the later ones leave."""
        budget = self.budget
        phases = self.state.phases
        reserves = self._reserves()
        kept_back = sum(reserves)
        hidden = sum([reserve for phase, reserve in zip(phases, reserves, strict=True) if phase.is_hidden])
        slack = self._slack(kept_back) if kept_back > hidden else 0
        budget.pass_spent_turns(kept_back + slack)
        for phase, reserve in zip(phases, reserves, strict=True):
            if reserve and phase.waits_for_all and self.pending.queue:
                return None
            kept_back -= reserve
            budget.allot(kept_back + slack if budget.is_searching else kept_back, hidden)
            work = phase.next_work(self.workspace)
            if work is not None:
                return Opened(phase, work)
        return None

    def _reserves(self) -> list[int]:
        """What each phase keeps back. If every point has failed there is nothing to judge, and none keeps the last."""
        reserves = [phase.reserve(self.workspace, self.budget.affordable) for phase in self.state.phases]
        if any(reserves) and sum(reserves) >= self.budget.unspent and not self.workspace.archive.has_valid_point:
            return [0] * len(reserves)
        return reserves

    def _timed_reserve(self, budget: int) -> int:
        """How many of a budget's evaluations the phases after the search need time for."""
        return sum(phase.reserve(self.workspace, budget) for phase in self.state.phases if not phase.is_hidden)

    def _slack(self, kept_back: int) -> int:
        """The search's last, partial round, which it leaves to `Filling` so that the closing begins with a round.

        It keeps that round if it is its only one, or if nothing would fill it.
        """
        batch = self.options.batch or 1
        for_search = self.budget.total - kept_back
        if self.state.window is None or for_search < batch or not self.algorithm.turns[-1].searches_side_by_side:
            return 0
        return for_search % batch

    # Searching side by side, in a run that has a window.

    def offer(self, count: int) -> None:
        """Let that many points be ready to be handed out, as far as searches side by side and the budget can."""
        if self.state.window is None or count <= self.pending.unhanded():
            return
        with self.uninterrupted:
            limit = max(_ROUNDS_TO_WAIT * (self.options.batch or 1), _LEAST_TO_WAIT)
            oldest = next((work for work in self.pending.queue if not isinstance(work, Loose)), None)
            if oldest is not None and self.pending.overtaken(oldest) > limit:  # it waits for a point that may be lost
                self.pending.release(oldest.source, self._loose)
                self._pass_on_early()
                self._open_work()
            self._fill(count - self.pending.unhanded())

    def _fill(self, places: int) -> None:
        """Give that many places to searches side by side, out of the budget that no phase keeps back."""
        budget = self.budget
        if places <= 0 or budget.status not in ("running", "budget") or not self.workspace.can_fill:
            return
        is_last_turn = budget.turn + 1 == budget.turns
        places = min(places, budget.unspent - sum(self._reserves()) if is_last_turn else budget.left)
        self._close_stale_lanes()
        while places > 0 and (work := self._filling.more(self.workspace, places)) is not None:
            self.pending.add(work)
            places -= work.waiting

    @property
    def _filling(self) -> Filling:
        return next(phase for phase in self.state.phases if isinstance(phase, Filling))

    def _close_stale_lanes(self) -> None:
        for search in self._filling.close_stale_lanes(self.workspace):
            self.pending.release(search, self._loose)

    # Evaluations from elsewhere, such as a log or a laboratory.

    def adopt(self, points: Floats, tables: Tables, ids: Sequence[int] | None = None) -> None:
        """Take the records of points that were never asked. They count, and the next stage starts from the best.

        Before the first `proceed` they are the run's past: none of them is evaluated again, and a point that comes
        twice shows whether there is noise. By default they get the next ids.
        """
        workspace = self.workspace
        workspace.fit_records_to(tables)
        with self.uninterrupted:
            points = points + 0.0  # which turns -0 into 0
            if not self.state.started and not workspace.noise.found:
                workspace.archive.use_memory()
            if ids is None:
                ids = range(self.pending.issued, self.pending.issued + len(points))
            self.transcript.add(ids, points.tobytes(), condensed(self.problem, tables), math.nan)
            self.budget.promise(len(points))
            self.pending.skip(len(points))
            self.pending.note(points, tables)
            records = workspace.keep_unasked(points, tables)
            if not self.state.started:
                self._learn_from_past(points, records)
            workspace.starts.offer(workspace.space.to_trial(points), records, workspace.archive)
            self._withdraw(self._overdrawn())
            if not self.state.started:
                self.budget.apply_rules(workspace.archive.best.now)
                if not workspace.can_search or self.budget.is_on_target(workspace.archive.best.now):
                    self.wait_for_points()

    def _learn_from_past(self, points: Floats, records: Floats) -> None:
        """Take from earlier evaluations what a first sample and a check would show: the scales, and the noise."""
        workspace = self.workspace
        if self.layout.unscaled and 0 not in self.layout.counts and len(points) >= TYPICAL_POINTS:
            workspace.change_layout(self.layout.scaled_to(records[:TYPICAL_POINTS], linear=False))
        if not len(workspace.noise.first_records):
            workspace.noise.first_records = records[:TYPICAL_POINTS].copy()
        if self.layout.is_known:
            learn_from_repeats(workspace, points, records)

    def _overdrawn(self) -> int:
        """How many waiting points the budget no longer covers. Those that are out count only past its total."""
        past_share = -self.budget.left
        past_total = -self.budget.unspent
        unhanded = self.pending.unhanded() if past_share > 0 else 0
        return max(min(past_share, unhanded), past_total)

    def wait_for(self, ids: Sequence[int], points: Floats) -> None:
        """Begin, and also wait for points that an earlier run has handed out. Their ids are below its own."""
        with self.uninterrupted:
            self.budget.promise(len(ids))
            earlier: list[Work] = [self._loose(point.copy()) for point in points]
            for id, work in zip(ids, earlier, strict=True):
                work.first = id
            self.pending.queue[:0] = earlier
            self.pending.handed = ids[-1] + 1
            self.state.finished = False
            self._open_work()

    def count_as_spent(self, evals: int, seed: int) -> None:
        """Before the first `proceed`: go on after evaluations whose points are lost, with other draws than theirs."""
        self.workspace.reseed(seed)
        self.budget.promise(evals)
        self.budget.spend(evals)
        self.pending.skip(evals)

    def take_history(self, history: Floats) -> None:
        """Before the first `proceed`: begin the history with that of those evaluations, in the user's sign."""
        best = self.workspace.archive.best
        history = history[-len(best.history) :]
        best.history[: len(history)] = history * (1.0, self.problem.signs[0])
        best.now["entries"] = len(history)

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Inside, records that were made before are told. Neither the callback nor the clock sees them."""
        elapsed = self.budget.elapsed
        yield
        self.budget.set_clock(elapsed)
        self.state.reviewed = self.pending.completed

    # Storing a run. Its problem, options and cube hold the user's objects, and all the rest is plain data.

    @property
    def given(self) -> dict[str, object]:
        """What the state refers to and does not hold."""
        workspace = self.workspace
        return {
            "algorithm": self.algorithm,
            "options": self.options,
            "cube": workspace.cube,
            "derivatives": workspace.derivatives,
        }

    def restore(self, state: RunState, elapsed: float) -> None:
        """Go on from a stored state."""
        state.workspace.rng = packed(state.workspace.rng)
        self._become(state)
        self.budget.set_clock(elapsed)

    def _become(self, state: RunState) -> None:
        self.state = state
        self.workspace = state.workspace
        self.budget: Budget = state.workspace.budget
        self.tier = state.workspace.cube.tier
        self.pending = state.pending

    def __getstate__(self) -> tuple[bytes, float]:
        return plain_data.pickled((self.problem, self.given, self.transcript), self.state), self.budget.elapsed

    def __setstate__(self, stored: tuple[bytes, float]) -> None:
        (self.problem, given, self.transcript), state = plain_data.unpickled(stored[0])
        self.algorithm = given["algorithm"]
        self.options = given["options"]
        self.uninterrupted = CriticalSection()
        self.restore(state, stored[1])


def _settled(options: Options, problem: Problem) -> Options:
    """Fill in the options: the problem's own where they are silent, and a seed."""
    if options.target is not None and len(problem.signs) > 1:
        raise InputError("a target is one value, so it does not go with several objectives: use patience or a callback")
    if options.converge and not problem.residuals:
        raise InputError("converge compares the descents of a fit, so it needs residuals: use patience or a target")
    if options.converge is None:
        options.converge = problem.residuals and options.max_evals is None and problem.max_evals is None
    if options.max_evals is None:
        options.max_evals = NUMBERS["max_evals"].read(problem.max_evals, "max_evals") or default_budget(problem.dim)
    if options.seed is None:
        options.seed = choose_seed(None)
    if options.x0 is None:
        options.x0 = problem.x0
    return options
