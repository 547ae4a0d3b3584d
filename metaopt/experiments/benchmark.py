"""A benchmark's plan: every algorithm on every problem, at equal budgets."""

import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core import recipe_files, solve
from metaopt.core.algorithm import Algorithm
from metaopt.core.evaluation import finish
from metaopt.core.jit import clock, jit
from metaopt.core.limits import MAX_EVALS, check_cells
from metaopt.core.objective import CompiledObjective
from metaopt.core.optimizer import default_budget
from metaopt.core.parameters import Parameter, Plugin
from metaopt.core.problem import Problem
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.experiments.carried import Carried, CarriedObject, CarriedRecipe
from metaopt.experiments.entrants import Entrant, code_digest, read_entrants
from metaopt.experiments.plan import MAX_RUNS, Outcome, Plan, Subject, Task
from metaopt.reports.results import HELD_OUT

# From an entrant, and whether it is a problem, to its parameters by column.
Settings = Callable[[Entrant, bool], dict[str, Any]]

_MOST_GUESSED_SECONDS = 0.1  # a longer run, if the guess is far too low, would keep the other cores waiting

RUNS = Parameter("runs", int, False, 30, low=1, high=MAX_RUNS)
_EVALS = Parameter("evals", int, True, None, low=1, high=MAX_EVALS)


@dataclass(frozen=True, eq=False)
class Optimization(Task):
    """An algorithm on a problem."""

    carried: Carried
    identity: str  # the problem's spec without the folders of its files, so that moving them changes no seed
    algorithm: Algorithm
    evals: int
    seconds: float  # a guess at one run

    def seed(self, base: int, stage: str, run: int) -> int:
        return derive_seed(base, stage, self.identity, self.competitor.key, run)

    def likely_seconds(self) -> float:
        is_built_in = type(self.algorithm).__module__.startswith("metaopt.")
        return self.seconds if is_built_in and self.seconds < _MOST_GUESSED_SECONDS else math.inf

    def perform(self, run: int, seed: int) -> Outcome:
        problem = self.carried.problem()
        if not _is_pure(problem):  # a noisy objective must not depend on the runs before it
            _seed_globally(seed % 2**32)
            _seed_globally.py_func(seed % 2**32)  # type: ignore[attr-defined]
        cpu, wall = time.thread_time(), clock()
        result = finish(solve.begin(problem, self.algorithm, max_evals=self.evals, seed=seed), problem, workers=1)
        seconds = min(time.thread_time() - cpu, clock() - wall)  # the first leaves out waiting, the second compiling
        figures = {"evals": result.nfev, "cpu_seconds": round(seconds, 6)}
        if not result.success:
            return Outcome(figures, error=result.message.rpartition("; ")[2])
        found = solve.findings(problem, result, workers=1, algo=self.algorithm)
        held_out = {HELD_OUT + name: value for name, value in found.metrics.get("held_out", {}).items()}
        return Outcome({"best_value": result.fun, **figures, **held_out}, result.history, labels=found.labels)


@jit
def _seed_globally(seed: int) -> None:
    """Compiled, this seeds numba's generators; uncompiled, those of Python and NumPy."""
    random.seed(seed)
    np.random.seed(seed)


def _is_pure(problem: Problem) -> bool:
    return isinstance(problem.fun, CompiledObjective) and problem.fun.pure


def plan_benchmark(algos: Any = (), problems: Any = (), runs: Any = 30, max_evals: Any = None, seed: Any = 0) -> Plan:
    """Check everything, and lay out the runs."""
    runs = RUNS.convert(runs)
    return cross(*read_entrants(algos, problems, runs), max_evals, runs=runs, seed=choose_seed(seed), name="bench")


def cross(
    algos: Sequence[Entrant],
    problems: Sequence[Entrant],
    max_evals: Any,
    settings: Settings = lambda entrant, of_case: {},
    **fields: Any,
) -> Plan:
    """The plan, with these further `fields`, of each algorithm on each problem."""
    max_evals = _EVALS.convert(max_evals)
    plugins = (each for each in (*algos, *problems) if isinstance(each.made, Plugin))
    terms: dict[str, Any] = {f"source code of {each.name}": code_digest(each.plugin) for each in plugins}
    if max_evals is not None:
        terms["budget"] = max_evals
    competitors = [Subject(algo.key, algo.label, settings=settings(algo, False)) for algo in algos]
    largest_pop = max(getattr(algo.made, "pop", 0) or 0 for algo in algos)
    tasks: list[Optimization] = []
    files: dict[Any, Any] = {}
    for entrant in problems:
        carried = _carry(entrant, terms, files)
        with chdir("."):  # and back, if the user's file goes elsewhere
            problem = carried.problem()
        check_cells(largest_pop, problem.dim)
        terms[f"budget for {entrant.key}"] = evals = max_evals or problem.max_evals or default_budget(problem.dim)
        optimum = np.nan if problem.optimum is None else problem.optimum
        facts = {"dim": problem.dim, "maximize": bool(problem.maximize), "optimum": optimum}
        case = Subject(entrant.key, entrant.label, facts, settings(entrant, True))
        identity, seconds = entrant.identity, _likely_seconds(problem, evals)
        tasks += [
            Optimization(case, competitor, carried, identity, algo.made, evals, seconds)
            for competitor, algo in zip(competitors, algos, strict=True)
        ]
    return Plan(tasks=tasks, terms=terms, **fields)


def _carry(entrant: Entrant, terms: dict[str, Any], files: dict[Any, Any]) -> Carried:
    """The problem ready to travel. Adds the terms that tell it from an edited one of the same name."""
    if isinstance(entrant.made, Problem):
        return CarriedObject(entrant.made)
    carried = CarriedRecipe.of(entrant.made, files)
    if paths := recipe_files.paths(entrant.made):
        terms[f"content of {' and '.join(str(path) for path in paths.values())}"] = carried.digest
    return carried


def _likely_seconds(problem: Problem, evals: int) -> float:
    """Right within a factor of ten for plugins' kernels. A user's own code may take any time, or crash."""
    if not _is_pure(problem):
        return math.inf
    return (1 + problem.refits) * (3e-4 + 1e-8 * evals * (20 + problem.dim + problem.fun.data.size / 50))  # type: ignore[attr-defined]
