"""The task of a benchmark or a sweep: one algorithm on one problem."""

import math
import time
from dataclasses import dataclass

from metaopt.compiler.decorators import clock
from metaopt.core.algorithm import Algorithm
from metaopt.core.objective import CompiledObjective
from metaopt.core.problem import Problem
from metaopt.core.seeds import derive_seed
from metaopt.engine import solve
from metaopt.engine.evaluator import finish
from metaopt.experiments.plan import Outcome, Task
from metaopt.experiments.portable import PortableProblem
from metaopt.experiments.runs import HELD_OUT
from metaopt.parallel.generators import seed_globally

_SECONDS_A_RUN = 3e-4
_SECONDS_A_CELL = 1e-8  # of each evaluation: its coordinates, its data and a fixed part
_MOST_GUESSED_SECONDS = 0.1  # a longer run, if the guess is far too low, would keep the other cores waiting


@dataclass(frozen=True, eq=False)
class Optimization(Task):
    """An algorithm on a problem."""

    portable: PortableProblem
    identity: str  # the problem's spec without the folders of its files, so that moving them changes no seed
    algorithm: Algorithm
    evals: int
    seconds: float  # a guess at one run

    def seed(self, base: int, stage: str, run: int) -> int:
        return derive_seed(base, stage, self.identity, self.competitor.id, run)

    def likely_seconds(self) -> float:
        is_built_in = type(self.algorithm).__module__.startswith("metaopt.")
        return self.seconds if is_built_in and self.seconds < _MOST_GUESSED_SECONDS else math.inf

    def perform(self, run: int, seed: int) -> Outcome:
        problem = self.portable.problem()
        if not _is_pure(problem):  # a noisy objective must not depend on the runs before it
            seed_globally(seed)
        cpu, wall = time.thread_time(), clock()
        result = finish(solve.begin(problem, self.algorithm, max_evals=self.evals, seed=seed), workers=1)
        seconds = min(time.thread_time() - cpu, clock() - wall)  # the first leaves out waiting, the second compiling
        figures = {"evals": result.nfev, "cpu_seconds": round(seconds, 6)}
        if not result.success:
            return Outcome(figures, error=result.failure)
        found = solve.findings(problem, result, workers=1, algo=self.algorithm)
        held_out = {HELD_OUT + name: value for name, value in found.metrics.get("held_out", {}).items()}
        return Outcome({"best_value": result.fun, **figures, **held_out}, result.history, labels=found.labels)


def _is_pure(problem: Problem) -> bool:
    return isinstance(problem.fun, CompiledObjective) and problem.fun.pure


def guess_seconds(problem: Problem, evals: int) -> float:
    """Right within a factor of ten for plugins' kernels. A user's own code may take any time, or crash."""
    if not _is_pure(problem):
        return math.inf
    cells = 20 + problem.dim + problem.fun.data.size / 50  # type: ignore[attr-defined]
    return (1 + problem.refits) * (_SECONDS_A_RUN + _SECONDS_A_CELL * evals * cells)
