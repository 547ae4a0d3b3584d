"""The evaluations that are kept back from the search, and what is done with them at its end."""

import math

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.encoding import from_unit
from metaopt.engine.closing import noise, uncertainty
from metaopt.engine.driver import Driver
from metaopt.engine.records.scoring import rated


class Closing:
    """`begin` and `go_on` open a sample, and return what the driver does."""

    SAVED = "step", "contenders", "fitted", "judgement", "uncertainty"

    def __init__(self, driver: Driver, max_evals: int) -> None:
        self.driver, self.max_evals = driver, max_evals
        self.step = ""  # "choose", "judge" or "differences", once it has begun
        self.contenders = 1  # among which the sample under way chooses
        self.fitted = np.zeros(0), np.zeros(0)  # the point and the record around which differences are taken
        self.judgement: noise.Judgement | None = None
        self.uncertainty: uncertainty.Uncertainty | None = None

    def reserve(self, noisy: bool, max_evals: int) -> int:
        """How many of a budget's evaluations it needs. A whole front is not judged."""
        driver = self.driver
        if noisy:
            return noise.reserve(max_evals) if driver.kept.front is None else 0
        return uncertainty.reserve(driver.space, max_evals) if driver.kept.layout.outputs.residuals else 0

    def begin(self, evals: int, noisy: bool, candidates: list[Floats]) -> int:
        """Spend `evals` on the incumbent. Under noise, the algorithm's `candidates` may take its place."""
        driver, best, now = self.driver, self.driver.kept.best, self.driver.now
        now["max_evals"], now["target"], now["patience"] = now["evals"] + evals, -math.inf, 0
        if not noisy:
            self.step, self.fitted = "differences", (best.point.copy(), best.record.copy())
            probes = uncertainty.probes(driver.space, best.trial, best.point)
            return driver.open_sample(probes, from_unit(driver.space, probes), fresh=True)  # exact, so not projected
        contenders = np.array([best.trial, *candidates][: max(evals // 4, 1)])
        if len(contenders) == 1:
            return self._judge(best.trial, best.point, evals)
        self.step, self.contenders, each = "choose", len(contenders), evals // 2 // len(contenders)
        return driver.open_sample(contenders.repeat(each, axis=0), np.tile(best.point, (each, 1)), fresh=True)

    def go_on(self) -> int | None:
        """After a sample. None if it was the last."""
        driver, now = self.driver, self.driver.now
        points, records = driver.generation.points[: now["queued"]], driver.generation.records[: now["queued"]]
        if self.step == "differences":
            if len(records) == len(driver.sample):
                outputs = rated(driver.kept.layout.scoring, np.vstack([self.fitted[1], records]))[1]
                points = np.vstack([self.fitted[0], from_unit(driver.space, driver.sample)])
                self.uncertainty = uncertainty.estimate(driver.space, driver.kept.layout.outputs, points, outputs)
            return None
        row, left = self.weigh(), int(now["max_evals"] - now["evals"])
        return self._judge(driver.sample[row], points[row].copy(), left) if row is not None and left > 0 else None

    def weigh(self) -> int | None:
        """Keep the judgement of the best contender, from as much of the sample as is in, and return its first row."""
        if self.step not in ("choose", "judge"):
            return None
        driver, each = self.driver, len(self.driver.sample) // self.contenders
        points, records = driver.generation.points, driver.generation.records[: driver.now["scored"]]
        judged = {
            row: noise.judge(driver.kept.layout.scoring, points[row].copy(), records[row : row + each])
            for row in range(0, len(records) - 1, each)
        }
        row = min(judged, key=lambda row: judged[row].cost + (row == 0) * noise.doubt(judged[row]), default=None)
        if row is None or judged[row].cost == math.inf:
            return None
        self.judgement = judged[row]
        return row

    def _judge(self, trial: Floats, point: Floats, evals: int) -> int:
        self.step, self.contenders = "judge", 1
        return self.driver.open_sample(np.tile(trial, (evals, 1)), np.tile(point, (evals, 1)), fresh=True)
