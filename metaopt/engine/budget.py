"""The budget of a run: its evaluations and its time, and the rules that end the search before either is spent.

Only this file writes a limit. A phase is allotted its share, and the compiled loop reads the same counters.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from metaopt.compiler.forms import as_written
from metaopt.compiler.stopwatch import clock
from metaopt.core.algorithm import Scalars, scalars
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_EVALS
from metaopt.core.options import Options
from metaopt.core.outputs import INFEASIBLE
from metaopt.core.result import Status

# Which stopping rule holds.
NO_RULE, TARGET, SHARE_SPENT, PATIENCE = range(4)

REASONS: dict[Status, str] = {
    "budget": "spent the budget of {max_evals:,} evaluations",
    "target": "reached the target of {target:g}",
    "time": "reached the time limit of {max_time:g} s",
    "callback": "the callback asked to stop",
    "patience": "made no gain in {patience:,} evaluations",
    "converged": "converged, as independent descents agree on the minimum",
    "exhausted": "evaluated every point of the space",
    "running": "still running",
}

# The search gets between these shares of a time limit. The rest is for the evaluations that later phases keep back.
_LEAST_SEARCH_TIME = 0.75
_MOST_SEARCH_TIME = 0.95

_COUNTERS = scalars(
    spent=0,  # evaluations whose records have entered the archive
    promised=0,  # those, and the points that wait for their records
    limit=0,  # of `promised`, for the phase that is running
    generations=0,
    target=-math.inf,  # signed so that lower is better
    patience=0,
    turn_began=0,
    pause_at=MAX_EVALS,  # a search pauses for a check before the generation that would pass this count,
    pause_below=-math.inf,  # and once it has a feasible value this low
)


@kernel
def stopping_rule(now: Scalars, best: Scalars) -> int:
    """Which rule ends the search with this generation, from the counters of the budget and of the incumbent."""
    if best.cost < INFEASIBLE and best.value <= now.target:
        return TARGET
    if now.promised >= now.limit:
        return SHARE_SPENT
    if now.patience and now.spent - max(best.at, now.turn_began) >= now.patience:
        return PATIENCE
    return NO_RULE


@kernel
def must_pause(now: Scalars, best: Scalars, rows: int) -> bool:
    """Whether a check is due before a generation of that many rows."""
    return now.promised + rows > now.pause_at or (best.cost < INFEASIBLE and best.value <= now.pause_below)


@dataclass(eq=False)
class Budget:
    """What a run may spend, what it has spent, and why it ends.

    The algorithms of a spec such as `de+sqp` take turns, each with an equal share of the evaluations and of the time.
    """

    options: Options
    now: Scalars
    total: int
    affordable: int  # the evaluations for which later phases size their reserves: the total, unless time is short
    target: float  # signed so that lower is better
    turns: int
    checks: int = 0  # the evaluations that have gone to checking values, of which the algorithm is not told
    hidden: int = 0  # those that are kept back for that
    turn: int = 0
    status: Status = "running"  # why the search has ended; later phases may still evaluate
    halted: bool = False  # whether nothing more may be evaluated
    began: float = 0.0

    @classmethod
    def of(cls, options: Options, sign: float = 1.0, turns: int = 1, confirms_target: bool = False) -> "Budget":
        """A new budget, whose clock starts now.

        Args:
            sign: -1 for an objective that is maximised.
            confirms_target: Reaching the target only pauses the search, and a check then ends it.
        """
        assert options.max_evals is not None
        now = _COUNTERS.copy()
        now["limit"] = options.max_evals
        target = -math.inf
        if options.target is not None:
            target = float(sign * options.target)
            now["pause_below" if confirms_target else "target"] = target
        if options.patience is not None:
            now["patience"] = options.patience
        return cls(options, now, options.max_evals, options.max_evals, target, turns, began=clock())

    @property
    def spent(self) -> int:
        return int(self.now["spent"])

    @property
    def out(self) -> int:
        """How many points wait for their records."""
        return int(self.now["promised"] - self.now["spent"])

    @property
    def searched(self) -> int:
        """The evaluations so far, as the algorithm is told them."""
        return int(self.now["spent"]) - self.checks

    @property
    def horizon(self) -> int:
        """The budget as the algorithm is told it. The checks are left out of both, so they never change its plans."""
        return int(self.now["limit"]) + self.hidden

    @property
    def left(self) -> int:
        """How many more points the running phase may queue. It is negative if points from elsewhere overdrew it."""
        return int(self.now["limit"] - self.now["promised"])

    @property
    def unspent(self) -> int:
        """How many evaluations are left for all phases together."""
        return self.total - int(self.now["promised"])

    @property
    def is_searching(self) -> bool:
        return self.status == "running"

    @property
    def elapsed(self) -> float:
        """The seconds that count toward `max_time`: not those spent compiling, nor stored."""
        return clock() - self.began

    def set_clock(self, elapsed: float) -> None:
        self.began = clock() - elapsed

    def extend_time(self) -> None:
        """Start the clock again, and let a run that it had halted go on."""
        self.set_clock(0.0)
        if self.status == "time":
            self.status = "running"
            self.halted = False
            self.affordable = self.total

    def allot(self, kept_back: int, hidden: int = 0) -> None:
        """Give the next phase its turn's share of all that later phases do not keep back, `hidden` of it for checks."""
        self.now["limit"] = -(-(self.total - kept_back) * (self.turn + 1) // self.turns)
        self.hidden = hidden

    def pass_spent_turns(self, kept_back: int) -> None:
        """End each turn but the last whose share of the evaluations is spent."""
        while self.turn + 1 < self.turns:
            self.allot(kept_back)
            if self.left > 0:
                return
            self.end_turn("budget")

    def stretch(self, count: int) -> None:
        """Let the running phase queue that many points, as far as the whole budget goes."""
        if count > self.left:
            self.now["limit"] = min(self.now["promised"] + count, self.total)

    def pause_at(self, count: int, at_target: bool = True) -> None:
        """Make the search pause before it passes this count of evaluations, and perhaps when it reaches the target."""
        self.now["pause_at"] = count
        self.now["pause_below"] = self.target if at_target else -math.inf

    def must_pause(self, best: Scalars, rows: int) -> bool:
        return as_written(must_pause)(self.now, best, rows)

    def is_on_target(self, best: Scalars) -> bool:
        """Whether the incumbent with these counters is feasible and as good as the target."""
        return self.target > -math.inf and bool(best["cost"] < INFEASIBLE and best["value"] <= self.target)

    def count_checks(self, count: int) -> None:
        self.checks += count

    def promise(self, count: int) -> None:
        """Count points that were queued outside the compiled loop, or with a negative count withdraw some."""
        self.now["promised"] += count

    def spend(self, count: int) -> None:
        """Count promised points whose records have come."""
        self.now["spent"] += count

    def count_generation(self) -> None:
        self.now["generations"] += 1

    def apply_rules(self, best: Scalars) -> None:
        """End the search, or the turn, if a stopping rule holds for the incumbent's counters."""
        if self.options.target is None and self.options.patience is None:
            return
        rule = as_written(stopping_rule)(self.now, best)
        if rule == TARGET:
            self.end_search("target")
        elif rule == PATIENCE:
            self.end_turn("patience")

    def end_turn(self, status: Status) -> None:
        """Go on to the next algorithm. After the last, the search ends with this status."""
        if self.turn + 1 == self.turns:
            self.end_search(status)
        else:
            self.turn += 1
            self.now["turn_began"] = self.now["spent"]

    def end_search(self, status: Status) -> None:
        """End the search, unless it has ended already."""
        if self.is_searching:
            self.status = status
            self.turn = self.turns - 1

    def reopen(self) -> None:
        """Let a search go on that ended because it trusted values that do not repeat."""
        if self.status in ("exhausted", "patience"):
            self.status = "running"
            self.now["turn_began"] = self.now["spent"]

    def halt(self, status: Status) -> None:
        """End the run at once."""
        self.status = status
        self.halted = True

    def check_time(self, reserve: Callable[[int], int]) -> bool:
        """Halt at the time limit. Before that, end a turn or the search whose share of the time is spent.

        Args:
            reserve: How many evaluations the later phases keep back from a budget of that size.

        Returns:
            Whether it has ended a turn or the search.
        """
        assert self.options.max_time is not None
        elapsed = self.elapsed
        if elapsed >= self.options.max_time:
            self.halt("time")
            return False
        share = elapsed / self.options.max_time
        if self.turn + 1 < self.turns:
            is_over = share >= (self.turn + 1) / self.turns
        else:
            is_over = self.is_searching and share >= _LEAST_SEARCH_TIME and self._must_close(share, reserve)
        if is_over:
            self.end_turn("time")
        return is_over

    def cover_only(self, waiting: int) -> None:
        """End the share of the running phase after this many of the waiting points."""
        self.now["limit"] = self.spent + waiting

    def _must_close(self, share: float, reserve: Callable[[int], int]) -> bool:
        """Whether the time that is left is needed for the reserves. If so, they are sized for that time."""
        in_time = min(int(self.spent / share), self.total)
        needed = reserve(in_time)
        if needed and (share >= _MOST_SEARCH_TIME or self.spent + needed >= self.spent / share):
            self.affordable = in_time
            return True
        return False
