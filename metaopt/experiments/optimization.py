"""One kind of task: an algorithm on a problem."""

import random
import time
from dataclasses import dataclass

import numpy as np

from metaopt.core import solve
from metaopt.core.algorithm import Algorithm
from metaopt.core.evaluation import finish
from metaopt.core.jit import clock
from metaopt.core.objective import CompiledObjective
from metaopt.core.seeds import derive_seed
from metaopt.experiments.carried import Carried
from metaopt.experiments.plan import Outcome, Task
from metaopt.reports.results import HELD_OUT


@dataclass(frozen=True, eq=False)
class Optimization(Task):
    carried: Carried
    identity: str  # the problem's spec without the folders of its files, so that moving them changes no seed
    algorithm: Algorithm
    evals: int

    def seed(self, base: int, stage: str, run: int) -> int:
        return derive_seed(base, stage, self.identity, self.competitor.key, run)

    def perform(self, run: int, seed: int) -> Outcome:
        problem = self.carried.problem()
        if not isinstance(problem.fun, CompiledObjective):  # a noisy objective must not depend on the runs before it
            random.seed(seed)
            np.random.seed(seed % 2**32)
        cpu, wall = time.thread_time(), clock()
        result = finish(solve.begin(problem, self.algorithm, max_evals=self.evals, seed=seed), problem, workers=1)
        seconds = min(time.thread_time() - cpu, clock() - wall)  # the first leaves out waiting, the second compiling
        figures = {"evals": result.nfev, "cpu_seconds": round(seconds, 6)}
        if not result.success:
            return Outcome(figures, error=result.message.rpartition("; ")[2])
        found = solve.findings(problem, result, workers=1)
        held_out = {HELD_OUT + name: value for name, value in found.metrics.get("held_out", {}).items()}
        return Outcome({"best_value": result.fun, **figures, **held_out}, result.history, labels=found.labels)
