"""What a run does next: an algorithm's sample and stages, and the engine's own samples between them."""

import math
from typing import Any

import numpy as np

from metaopt.core.algorithm import Algorithm, SearchTask, Stage
from metaopt.core.arrays import Floats
from metaopt.core.limits import check_cells
from metaopt.core.outputs import INVALID
from metaopt.core.random import fill_uniform
from metaopt.core.result import Status
from metaopt.engine import loop
from metaopt.engine.closing import noise
from metaopt.engine.closing.closing import Closing
from metaopt.engine.constraints import equalities
from metaopt.engine.driver import Driver
from metaopt.engine.records import memory
from metaopt.engine.records.known import MOST_KNOWN, Known, best_known
from metaopt.engine.records.layout import TYPICAL_POINTS
from metaopt.engine.records.scoring import rated
from metaopt.engine.settings import Settings
from metaopt.errors import InputError
from metaopt.plugins import registry

_MOST_IDLE_STAGES = 1000
_IDLE_BEFORE_UNSEEN = 3  # stages in a row with no new point, after which the engine supplies some
_UNSEEN_AT_ONCE = 32
_SHORT_RUN = 5_000  # evaluations, which are then likely to be costly enough for a memory of real points to pay
_LEAST_SEARCH_SHARE, _SEARCH_SHARE = 0.75, 0.95  # of a time limit; the rest is for the evaluations that are kept back
_STATUS: dict[int, Status] = {
    loop.BUDGET: "budget",
    loop.TARGET: "target",
    loop.PATIENCE: "patience",
    loop.EXHAUSTED: "exhausted",
}


class Stages:
    """Each method that opens a sample or a stage returns what the driver does."""

    SAVED = (
        *("stage", "begun", "count", "previous", "wanted", "known", "purpose", "idle", "idle_since", "counted"),
        *("has_x0", "noisy", "repeated", "ending", "finished", "finisher"),
    )

    def __init__(self, algorithm: Algorithm, driver: Driver, settings: Settings) -> None:
        self.algorithm, self.driver, self.settings = algorithm, driver, settings
        self.stage: Stage | None = None
        self.begun = True  # False from a stage's choice until its state is running
        self.count = 0
        self.previous: Any = None
        self.wanted = 0  # how many points the stage starts from
        self.known: Known = []
        self.purpose = ""  # of the sample under way
        self.idle = self.idle_since = self.counted = 0
        self.has_x0 = bool(len(settings.x0))
        self.noisy: bool | None = None
        self.repeated = np.zeros(0)  # the first record of the point that checks for noise
        self.closing = Closing(driver, settings.max_evals)
        self.ending: Status = "running"
        self.finished = False
        self.finisher = "waits" if equalities.needs_finisher(algorithm, driver) else ""  # and later "runs"
        if driver.space.discrete or (algorithm.detects_noise and settings.max_evals <= _SHORT_RUN):
            driver.use_memory()
        self.set_noisy(settings.noisy)

    @property
    def evals(self) -> int:
        return int(self.driver.now["evals"])

    @property
    def left(self) -> int:
        return int(self.driver.now["max_evals"]) - self.evals

    @property
    def kept_back(self) -> int:
        return self.closing.reserve(bool(self.noisy), self.closing.max_evals)

    def keep_time(self, share: float, out: int) -> bool:
        """With this share of the time limit spent, end the search after the points that are `out`, if more follows."""
        if self.finisher == "waits":
            ends = share >= equalities.FIRST_SHARE
        elif ends := share >= _LEAST_SEARCH_SHARE and self.kept_back > 0 and not self.closing.step:
            fitting = min(int(self.evals / share), self.settings.max_evals)  # the budget that the time limit allows
            needed = self.closing.reserve(bool(self.noisy), fitting)
            if ends := needed > 0 and (share >= _SEARCH_SHARE or self.evals + needed >= self.evals / share):
                self.ending, self.closing.max_evals = "time", fitting
        if ends:
            self.driver.now["max_evals"] = self.evals + out
        return ends

    def set_noisy(self, noisy: bool | None) -> None:
        self.noisy = noisy
        if noisy:
            self.driver.kept.memory, self.driver.now["unseen"] = None, -1
        share = equalities.FIRST_SHARE if self.finisher == "waits" else 1
        self.driver.now["max_evals"] = math.ceil(share * (self.settings.max_evals - self.kept_back))

    def offer(self, points: Floats, records: Floats) -> None:
        """Let the next stage start from points that were evaluated elsewhere, if they are among the best."""
        self.known.append((self.driver.space.to_trial(points), records))
        self.has_x0 = True
        self.known = [best_known(self.known, self.driver.kept.layout.scoring, MOST_KNOWN)[:2]]

    def go_on(self, code: int) -> int:
        """From what the driver returned to how many points wait; 0 when the run is over."""
        while code <= 0 and not self.finished:
            code = self._after(code)
        return max(code, 0)

    def _after(self, code: int) -> int:
        driver, purpose, self.purpose = self.driver, self.purpose, ""
        if self.closing.step:
            following = self.closing.go_on()
            return self._finish() if following is None else following
        if code not in (loop.STAGE_OVER, loop.EXHAUSTED):
            return self._conclude(_STATUS[code])
        if purpose == "start":
            self.known.append((driver.sample, driver.generation.records[: len(driver.sample)].copy()))
        elif purpose == "check":
            self.set_noisy(noise.differ(self.repeated, driver.generation.records[0]))
            if self.noisy:  # the algorithm chooses its first stage again
                self.stage, self.begun, self.count = None, True, 0
        if self._should_check():
            self.purpose, self.repeated = "check", driver.kept.best.record.copy()
            return driver.open_sample(driver.kept.best.trial[None].copy(), driver.kept.best.point[None], fresh=True)
        if driver.now["unseen"] == 0 or self.left <= 0:
            return self._conclude("exhausted" if driver.now["unseen"] == 0 else "budget")
        if not self.begun:
            return self._begin()
        if not purpose and self.stage is not None and self._has_stalled():
            return self._open_unseen()
        return self._next_stage()

    def _should_check(self) -> bool:
        driver = self.driver
        if self.noisy is not None or (driver.kept.memory is None and not self.algorithm.detects_noise):
            return False
        spare = self.left > 0 and self.left != driver.now["unseen"]
        return spare and self.settings.max_evals >= noise.LEAST_BUDGET and driver.kept.best.now["cost"] < INVALID

    def _task(self, budget: int, **more: Any) -> SearchTask:
        driver, best = self.driver, self.driver.kept.best
        return SearchTask(
            space=driver.space.searched,
            outputs=driver.kept.layout.outputs,
            rng=driver.rng,
            max_evals=int(driver.now["max_evals"]),
            spent=self.evals,
            budget=budget,
            stage=self.count,
            previous=self.previous,
            best_point=best.trial.copy(),
            best_cost=float(best.now["cost"]),
            best_outputs=rated(driver.kept.layout.scoring, best.record[None])[1][0],
            has_x0=self.has_x0,
            noisy=bool(self.noisy),
            batch=self.settings.batch,
            front=driver.kept.front_for_algorithms,
            **more,
        )

    def _next_stage(self) -> int:
        driver, first, left = self.driver, self.stage is None, self.left
        if self.stage is not None:
            self.count, self.previous = self.count + 1, self.stage.state
        task = self._task(left)
        scheduler = registry.algorithm(equalities.FINISHER) if self.finisher == "runs" else self.algorithm
        self.stage = stage = scheduler.next_stage(task, self.stage)
        self.begun, driver.now["stage_start"] = False, self.evals
        if stage.weights is not None:
            driver.kept.weigh(stage.weights)
        driver.now["stage_evals"] = budget = left if stage.evals is None else max(min(int(stage.evals), left), 1)
        if stage.state is None:
            self.wanted = stage.algorithm.sample_size(task if budget == left else self._task(budget))
        rows = self.wanted * (stage.state is None)
        check_cells(rows, driver.space.dim)
        x0 = self.settings.x0[: left if not len(driver.generation.points) else 0]
        if first:  # a call must show how many values the functions give, and several the scale of an equality
            layout = driver.kept.layout
            unscaled = layout.outputs.has_nonlinear_equality and self.evals < TYPICAL_POINTS
            least = len(x0) + TYPICAL_POINTS if unscaled else max(len(x0), int(0 in layout.counts and not self.evals))
            rows = max(rows - sum(len(trial) for trial, _ in self.known), least)
            if rows and 0 in layout.counts and hasattr(stage.state, "outputs"):  # it was made for too few of them
                self.stage, self.begun = None, True
        if not rows:
            return self._begin()
        trial = np.empty((rows if driver.kept.memory else min(rows, left), task.dim))
        fill_uniform(driver.rng, trial)
        if len(x0):
            trial[: len(x0)] = driver.space.to_trial(x0)
        self.purpose = "start"
        return driver.open_sample(trial, x0)

    def _begin(self) -> int:
        stage, driver = self.stage, self.driver
        assert stage is not None
        if stage.state is None:
            nothing = np.zeros((0, driver.space.searched.dim)), np.zeros((0, driver.kept.layout.width))
            trial, _, costs, outputs = best_known(self.known or [nothing], driver.kept.layout.scoring, self.wanted)
            task = self._task(int(driver.now["stage_evals"]), sample_outputs=outputs)
            stage.state, self.known = stage.algorithm.start(task, trial, costs), []
        self.begun, self.previous = True, None
        driver.open_stage(stage.algorithm, stage.state)
        stage.state = driver.state
        return driver.advance()

    def _has_stalled(self) -> bool:
        """Count the stages in a row that evaluated nothing."""
        self.idle = self.idle + 1 if self.evals == self.idle_since else 0
        self.idle_since = self.evals
        if self.driver.kept.memory is None and self.idle > _MOST_IDLE_STAGES:
            raise InputError(f"the algorithm {self.algorithm.spec} keeps restarting without proposing a point")
        return self.driver.kept.memory is not None and self.idle >= _IDLE_BEFORE_UNSEEN

    def _open_unseen(self) -> int:
        """New points for an algorithm that finds none: counted off in a small space, and random in a large one."""
        driver, space = self.driver, self.driver.space
        self.purpose = "unseen"
        if driver.now["unseen"] < 0:
            trial = np.empty((_UNSEEN_AT_ONCE, space.searched.dim))
            fill_uniform(driver.rng, trial)
            return driver.open_sample(trial)
        assert driver.kept.memory is not None
        points, self.counted = memory.next_unseen(driver.kept.memory, space, self.counted, _UNSEEN_AT_ONCE)
        if not len(points):
            return self._conclude("exhausted")
        self.idle_since += len(points)
        return driver.open_sample(space.to_trial(points), points)

    def _conclude(self, status: Status) -> int:
        """End the search. Under noise its answer is then chosen and judged, and a fit gets its standard errors."""
        best = self.driver.kept.best
        if self.finisher == "waits" and status != "target":
            return self._hand_over()
        self.ending = status if self.ending == "running" else self.ending
        spare = min(self.settings.max_evals - self.evals, self.kept_back)
        if spare < max(2, 0 if self.noisy else self.kept_back) or best.now["cost"] >= INVALID:
            return self._spend_reserve() if self.ending == "budget" and spare > 0 else self._finish()
        stage = self.stage if self.noisy and self.begun else None
        return self.closing.begin(spare, bool(self.noisy), self.algorithm.candidates(stage) if stage else [])

    def _hand_over(self) -> int:
        """Give the rest of the search to the finisher, with a patience of its own."""
        now = self.driver.now
        self.finisher, self.stage, self.begun, self.count = "runs", None, True, 0
        now["max_evals"] = self.settings.max_evals - self.kept_back
        if now["patience"]:
            now["patience"] += self.evals - self.driver.kept.best.now["at"]
        return self._next_stage() if self.left > 0 else self._conclude("budget")

    def _spend_reserve(self) -> int:
        """There is nothing to judge, so the search has the whole budget after all."""
        self.driver.now["max_evals"], self.ending = self.settings.max_evals, "running"
        return self._next_stage()

    def _finish(self) -> int:
        self.finished = True
        return 0
