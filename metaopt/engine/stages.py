"""What a run does next: an algorithm's sample and stages, and the engine's own samples between them."""

import math
from typing import Any

import numpy as np

from metaopt.core.algorithm import Algorithm, Stage, Task
from metaopt.core.arrays import Floats, Ints
from metaopt.core.limits import check_cells
from metaopt.core.outputs import INVALID
from metaopt.core.random import fill_uniform
from metaopt.core.result import Status
from metaopt.core.spaces.encoding import from_unit
from metaopt.engine import front, loop, memory, noise, uncertainty
from metaopt.engine.constraints import equalities
from metaopt.engine.driver import Driver
from metaopt.engine.layout import TYPICAL_POINTS
from metaopt.engine.scoring import rated
from metaopt.engine.settings import Settings
from metaopt.errors import InputError
from metaopt.plugins import registry

_MOST_IDLE_STAGES = 1000
_IDLE_BEFORE_UNSEEN = 3  # stages in a row with no new point, after which the engine supplies some
_UNSEEN_AT_ONCE = 32
_STRIDE = 2_147_483_647  # a prime, so that counting through a space visits all its points, and far apart
_MOST_KNOWN = 2000  # points from elsewhere that wait for the next stage; the best are kept
_SEARCH_SHARE = 0.95  # of a time limit; the rest is for the evaluations that are kept back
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
        *("has_x0", "noisy", "repeated", "contenders", "judgement", "ending", "finished", "finisher", "uncertainty"),
    )

    def __init__(self, algorithm: Algorithm, driver: Driver, settings: Settings) -> None:
        self.algorithm, self.driver, self.settings = algorithm, driver, settings
        self.stage: Stage | None = None
        self.begun = True  # False from a stage's choice until its state is running
        self.count = 0
        self.previous: Any = None
        self.wanted = 0  # how many points the stage starts from
        self.known: list[tuple[Floats, Floats]] = []  # rows of the unit cube with their records, for it to start from
        self.purpose = ""  # of the sample under way
        self.idle = self.idle_since = self.counted = 0
        self.has_x0 = bool(len(settings.x0))
        self.noisy: bool | None = None
        self.repeated = self.contenders = np.zeros(0)  # what the sample under way is compared with, or made of
        self.judgement: noise.Judgement | None = None
        self.ending: Status = "running"
        self.finished = False
        self.finisher = "waits" if equalities.needs_finisher(algorithm, driver) else ""  # and later "runs"
        self.uncertainty: uncertainty.Uncertainty | None = None
        if driver.space.discrete:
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
        """Evaluations that follow the search: to judge a noisy answer, or for the standard errors of a fit."""
        if self.noisy:  # a whole front is not judged
            return noise.reserve(self.settings.max_evals) if self.driver.front is None else 0
        is_fit = self.driver.layout.outputs.residuals
        return uncertainty.reserve(self.driver.space, self.settings.max_evals) if is_fit else 0

    def keep_time(self, share: float, waiting: int) -> None:
        """With this share of the time limit spent, end the present search if something has to follow it."""
        if self.finisher == "waits":
            ends = share >= equalities.FIRST_SHARE
        elif ends := share >= _SEARCH_SHARE and self.ending == "running" and self.kept_back > 0:
            self.ending = "time"
        if ends:
            self.driver.now["max_evals"] = self.evals + waiting

    def set_noisy(self, noisy: bool | None) -> None:
        self.noisy = noisy
        if noisy:
            self.driver.memory, self.driver.now["unseen"] = None, -1
        share = equalities.FIRST_SHARE if self.finisher == "waits" else 1
        self.driver.now["max_evals"] = math.ceil(share * (self.settings.max_evals - self.kept_back))

    def offer(self, points: Floats, records: Floats) -> None:
        """Let the next stage start from points that were evaluated elsewhere, if they are among the best."""
        space = self.driver.space
        self.known.append((space.to_unit(points)[:, space.free], records))
        self.has_x0 = True
        trial, records, costs, outputs = self._known()
        best = self._best_of(costs, outputs, _MOST_KNOWN)
        self.known = [(trial[best], records[best])]

    def go_on(self, code: int) -> int:
        """From what the driver returned to how many points wait; 0 when the run is over."""
        while code <= 0 and not self.finished:
            code = self._after(code)
        return max(code, 0)

    def _after(self, code: int) -> int:
        driver, purpose, self.purpose = self.driver, self.purpose, ""
        if purpose in ("choose", "judge"):
            return self._after_judging(purpose)
        if purpose == "differences":
            return self._after_differences()
        if code not in (loop.STAGE_OVER, loop.EXHAUSTED):
            return self._conclude(_STATUS[code])
        if purpose == "start":
            self.known.append((driver.sample, driver.generation.records[: len(driver.sample)].copy()))
        elif purpose == "check":
            self.set_noisy(noise.differ(self.repeated, driver.generation.records[0]))
            if self.noisy:  # the algorithm chooses its first stage again
                self.stage, self.begun, self.count = None, True, 0
        if self._should_check():
            self.purpose, self.repeated = "check", driver.best.record.copy()
            return driver.open_sample(driver.best.trial[None].copy(), driver.best.point[None], fresh=True)
        if driver.now["unseen"] == 0 or self.left <= 0:
            return self._conclude("exhausted" if driver.now["unseen"] == 0 else "budget")
        if not self.begun:
            return self._begin()
        if not purpose and self.stage is not None and self._has_stalled():
            return self._open_unseen()
        return self._next_stage()

    def _should_check(self) -> bool:
        driver = self.driver
        if self.noisy is not None or (driver.memory is None and not self.algorithm.detects_noise):
            return False
        spare = self.left > 0 and self.left != driver.now["unseen"]
        return spare and self.settings.max_evals >= noise.LEAST_BUDGET and driver.best.now["cost"] < INVALID

    def _task(self, budget: int, **more: Any) -> Task:
        driver, best = self.driver, self.driver.best
        return Task(
            space=driver.space.searched,
            outputs=driver.layout.outputs,
            rng=driver.rng,
            max_evals=int(driver.now["max_evals"]),
            spent=self.evals,
            budget=budget,
            stage=self.count,
            previous=self.previous,
            best_point=best.trial.copy(),
            best_cost=float(best.now["cost"]),
            best_outputs=rated(driver.layout.scoring, best.record[None])[1][0],
            has_x0=self.has_x0,
            noisy=bool(self.noisy),
            batch=self.settings.batch,
            front=self._front,
            **more,
        )

    def _front(self, most: int | None) -> tuple[Floats, Floats]:
        archive, space = self.driver.front, self.driver.space
        assert archive is not None
        points, records = front.members(archive, most)
        unweighted = self.driver.layout.scoring._replace(weights=np.zeros(len(archive.signs)))
        return np.ascontiguousarray(space.to_unit(points)[:, space.free]), rated(unweighted, records)[1]

    def _next_stage(self) -> int:
        driver, first, left = self.driver, self.stage is None, self.left
        if self.stage is not None:
            self.count, self.previous = self.count + 1, self.stage.state
        task = self._task(left)
        scheduler = registry.algorithm(equalities.FINISHER) if self.finisher == "runs" else self.algorithm
        self.stage = stage = scheduler.next_stage(task, self.stage)
        self.begun, driver.now["stage_start"] = False, self.evals
        if stage.weights is not None:
            driver.weigh(stage.weights)
        driver.now["stage_evals"] = budget = left if stage.evals is None else max(min(int(stage.evals), left), 1)
        if stage.state is None:
            self.wanted = stage.algorithm.sample_size(task if budget == left else self._task(budget))
        rows = self.wanted * (stage.state is None)
        check_cells(rows, driver.space.dim)
        x0 = self.settings.x0[: left if not len(driver.generation.points) else 0]
        if first:  # a call must show how many values the functions give, and several the scale of an equality
            layout = driver.layout
            unscaled = (layout.outputs.equality & ~layout.outputs.linear).any() and self.evals < TYPICAL_POINTS
            least = len(x0) + TYPICAL_POINTS if unscaled else max(len(x0), 0 in layout.counts)
            rows = max(rows - sum(len(trial) for trial, _ in self.known), least)
        if not rows:
            return self._begin()
        trial = np.empty((rows if driver.memory else min(rows, left), task.dim))
        fill_uniform(driver.rng, trial)
        if len(x0):
            trial[: len(x0)] = driver.space.to_unit(x0)[:, driver.space.free]
        self.purpose = "start"
        return driver.open_sample(trial, x0)

    def _known(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Rows of the unit cube, records, costs and outputs."""
        layout = self.driver.layout
        known = self.known or [(np.zeros((0, self.driver.space.searched.dim)), np.zeros((0, layout.width)))]
        trial, records = known[0] if len(known) == 1 else map(np.concatenate, zip(*known, strict=True))
        return trial, records, *rated(layout.scoring, records)

    def _best_of(self, costs: Floats, outputs: Floats, count: int) -> Ints:
        if self.driver.front is None or len(costs) <= count:
            return costs.argsort(kind="stable")[:count]
        return np.lexsort([front.ranks(outputs[:, : len(self.driver.front.signs)]), costs])[:count]

    def _begin(self) -> int:
        stage, driver = self.stage, self.driver
        assert stage is not None
        if stage.state is None:
            trial, _, costs, outputs = self._known()
            best = self._best_of(costs, outputs, self.wanted)
            task = self._task(int(driver.now["stage_evals"]), sample_outputs=outputs[best])
            stage.state, self.known = stage.algorithm.start(task, trial[best], costs[best]), []
        self.begun, self.previous = True, None
        driver.open_stage(stage.algorithm, stage.state)
        stage.state = driver.state
        return driver.advance()

    def _has_stalled(self) -> bool:
        """Count the stages in a row that evaluated nothing."""
        self.idle = self.idle + 1 if self.evals == self.idle_since else 0
        self.idle_since = self.evals
        if self.driver.memory is None and self.idle > _MOST_IDLE_STAGES:
            raise InputError(f"the algorithm {self.algorithm.spec} keeps restarting without proposing a point")
        return self.driver.memory is not None and self.idle >= _IDLE_BEFORE_UNSEEN

    def _open_unseen(self) -> int:
        """New points for an algorithm that finds none: counted off in a small space, and random in a large one."""
        driver, space = self.driver, self.driver.space
        self.purpose = "unseen"
        if driver.now["unseen"] < 0:
            trial = np.empty((_UNSEEN_AT_ONCE, space.searched.dim))
            fill_uniform(driver.rng, trial)
            return driver.open_sample(trial)
        chosen = np.zeros(0, int)
        while not len(chosen) and self.counted < space.size:
            numbers = np.arange(self.counted, min(self.counted + 32 * _UNSEEN_AT_ONCE, int(space.size)))
            points, unknown = space.numbered(numbers * _STRIDE % int(space.size)), np.empty(len(numbers), bool)
            memory.mark_unknown(driver.memory, points, unknown)  # type: ignore[arg-type]
            chosen = np.flatnonzero(unknown)[:_UNSEEN_AT_ONCE]
            self.counted += int(chosen[-1]) + 1 if len(chosen) else len(numbers)
        if not len(chosen):
            return self._conclude("exhausted")
        self.idle_since += len(chosen)
        return driver.open_sample(space.to_unit(points[chosen])[:, space.free], points[chosen])

    def _conclude(self, status: Status) -> int:
        """End the search. Under noise its answer is then chosen and judged, and a fit gets its standard errors."""
        driver, best = self.driver, self.driver.best
        if self.finisher == "waits" and status != "target":
            return self._hand_over()
        self.ending = status if self.ending == "running" else self.ending
        spare = min(self.settings.max_evals - self.evals, self.kept_back)
        if spare < max(2, 0 if self.noisy else self.kept_back) or best.now["cost"] >= INVALID:
            return self._spend_reserve() if self.ending == "budget" and spare > 0 else self._finish()
        driver.now["max_evals"], driver.now["target"], driver.now["patience"] = self.evals + spare, -math.inf, 0
        if not self.noisy:
            self.purpose, self.repeated = "differences", np.concatenate([best.point, best.record])
            return driver.open_sample(uncertainty.probes(driver.space, best.trial, best.point), fresh=True)
        others = self.algorithm.candidates(self.stage) if self.begun and self.stage else []
        self.contenders = np.array([best.trial, *others][: max(spare // 4, 1)])
        if len(self.contenders) == 1:
            return self._open_judging(best.trial, best.point)
        self.purpose, each = "choose", spare // 2 // len(self.contenders)
        return driver.open_sample(self.contenders.repeat(each, axis=0), np.tile(best.point, (each, 1)), fresh=True)

    def _hand_over(self) -> int:
        """Give the rest of the search to the finisher, with a patience of its own."""
        now = self.driver.now
        self.finisher, self.stage, self.begun, self.count = "runs", None, True, 0
        now["max_evals"] = self.settings.max_evals - self.kept_back
        if now["patience"]:
            now["patience"] += self.evals - self.driver.best.now["at"]
        return self._next_stage() if self.left > 0 else self._conclude("budget")

    def _after_differences(self) -> int:
        driver, rows = self.driver, len(self.driver.sample)
        point, record = np.split(self.repeated, [driver.space.dim])
        if driver.now["queued"] == rows:
            outputs = rated(driver.layout.scoring, np.vstack([record, driver.generation.records[:rows]]))[1]
            points = np.vstack([point, from_unit(driver.space, driver.sample)])
            self.uncertainty = uncertainty.estimate(driver.space, driver.layout.outputs, points, outputs)
        return self._finish()

    def _spend_reserve(self) -> int:
        """There is nothing to judge, so the search has the whole budget after all."""
        self.driver.now["max_evals"], self.ending = self.settings.max_evals, "running"
        return self._next_stage()

    def _open_judging(self, trial: Floats, point: Floats) -> int:
        self.purpose = "judge"
        return self.driver.open_sample(np.tile(trial, (self.left, 1)), np.tile(point, (self.left, 1)), fresh=True)

    def _after_judging(self, purpose: str) -> int:
        driver = self.driver
        rows, groups = int(driver.now["queued"]), len(self.contenders) if purpose == "choose" else 1
        points, records = driver.generation.points, driver.generation.records
        judged = {
            part[0]: noise.judge(driver.layout.scoring, points[part[0]].copy(), records[part])
            for part in np.array_split(np.arange(rows), min(groups, rows))
        }
        row = min(judged, key=lambda row: judged[row].cost)
        self.judgement = judged[row] if judged[row].cost < math.inf else self.judgement
        return self._open_judging(driver.sample[row], judged[row].point) if self.left > 0 else self._finish()

    def _finish(self) -> int:
        self.finished = True
        return 0
