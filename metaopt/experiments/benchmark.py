"""A benchmark: the plan of every algorithm on every problem, and its tasks in a form that travels to any worker."""

from __future__ import annotations

import json
import math
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import chdir, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import NamedTuple

import numpy as np

from metaopt.api.driving import finish
from metaopt.api.solve import begin, check_fit, findings
from metaopt.compiler.fingerprint import Walk, fingerprint
from metaopt.compiler.stopwatch import clock
from metaopt.core.algorithm import Algorithm
from metaopt.core.limits import MAX_EVALS, check_cells
from metaopt.core.objective import CompiledObjective
from metaopt.core.options import Options, default_budget
from metaopt.core.parameters import Parameter, Plugin
from metaopt.core.problem import Problem, Recipe
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.core.spec import names_a_file
from metaopt.errors import InputError, InputWarning
from metaopt.evaluation.pools.generators import seed_globally
from metaopt.experiments.configurations import (
    Algos,
    Configuration,
    Problems,
    read_configurations,
    with_control,
    without_folders,
)
from metaopt.experiments.plan import MAX_RUNS, Key, Outcome, Plan, Task, digest
from metaopt.experiments.runs import FRONTS, HELD_OUT, VARIANT, Design, Objectives
from metaopt.package import is_ours
from metaopt.plugins import recipe_files, registry
from metaopt.plugins.user_file import UserFile

# From a configuration, and whether it is a problem, to its parameters by column.
Settings = Callable[[Configuration, bool], dict[str, object]]
Terms = dict[str, object]  # as in `Plan`

RUNS = Parameter("runs", int, False, 30, low=1, high=MAX_RUNS)
_EVALS = Parameter("evals", int, True, None, low=1, high=MAX_EVALS)
_MAX_TIME = Parameter("max_time", float, True, None, low=0.001, high=10**9)
_GRACE_SECONDS = 10  # for a worker's imports, the rest of its batch, and the call that is under way at the limit

# For the paths of a recipe's files: their digest, and their contents.
FilesRead = dict[tuple[tuple[str, Path], ...], tuple[str, dict[str, bytes]]]

_SECONDS_A_RUN = 3e-4
_SECONDS_A_CELL = 1e-8  # of each evaluation: its coordinates, its data and a fixed part
_MOST_GUESSED_SECONDS = 0.1  # a longer run, if the guess is far too low, would keep the other cores waiting


def plan_benchmark(
    algos: Algos = (),
    problems: Problems = (),
    runs: int | str = 30,
    max_evals: int | str | None = None,
    seed: int | None = 0,
    max_time: float | str | None = None,
    control: str | Algorithm | None = None,
) -> Plan:
    """Check everything, and lay out the runs."""
    run_count: int = RUNS.convert(runs)
    competitors, cases = read_configurations(algos, problems, run_count)
    competitors, control = with_control(competitors, control)
    plan = cross(competitors, cases, RunLimits.of(max_evals, max_time), run_count, choose_seed(seed))
    return replace(plan, control=control)


class RunLimits(NamedTuple):
    """The budget and the time limit of each run. Without `evals`, the problem's own holds."""

    evals: int | None
    seconds: float | None

    @classmethod
    def of(cls, max_evals: int | str | None, max_time: float | str | None) -> RunLimits:
        return cls(_EVALS.convert(max_evals), _MAX_TIME.convert(max_time))


def cross(
    algos: Sequence[Configuration],
    problems: Sequence[Configuration],
    limits: RunLimits,
    runs: int,
    seed: int,
    settings: Settings = lambda configuration, of_case: {},
) -> Plan:
    """The plan of each algorithm on each problem."""
    terms: Terms = {"time limit": limits.seconds or "none"}
    if limits.evals:
        terms["budget"] = limits.evals
    states: dict[str, str] = {}
    algo_parts = [part for algo in algos for part in algo.parts]
    _note_plugins([*algo_parts, *problems], terms, states)
    competitors = [competitor(algo, settings) for algo in algos]
    largest_pop = max(getattr(part.made, "pop", 0) or 0 for part in algo_parts)
    tasks: list[Optimization] = []
    files: FilesRead = {}
    most_refits = 0
    kinds = set()
    for each in problems:
        with chdir("."):  # and back, if the user's file goes elsewhere
            portable = _portable(each, terms, files)
            problem = portable.problem()
        check_cells(largest_pop, problem.dim)
        for hint in problem.space.hints:
            warnings.warn(hint, InputWarning, stacklevel=4)
        most_refits = max(most_refits, problem.refits)
        kinds.add(_kind_of_outputs(problem))

        codes: tuple[str, ...] = ()
        if each.is_users:
            codes = (each.key,)
            terms[f"definition of {each.key}"], states[each.key] = _fingerprints(problem)
        evals = limits.evals or problem.max_evals or default_budget(problem.dim)
        terms[f"budget for {each.key}"] = evals
        case = Key(each.key, each.label, _facts(problem), settings(each, True), codes)
        identity = each.identity
        seconds = guess_seconds(problem, evals)
        for key, algo in zip(competitors, algos, strict=True):
            tasks.append(Optimization(case, key, portable, identity, algo.made, evals, limits.seconds, seconds))
    design = _design(algos, kinds)
    terms["score"] = design.score.noun
    timeout = None
    if limits.seconds:
        timeout = 2 * (1 + most_refits) * limits.seconds + _GRACE_SECONDS
    return Plan(
        name="bench", tasks=tasks, runs=runs, seed=seed, terms=terms, states=states, timeout=timeout, design=design
    )


def _note_plugins(configurations: Sequence[Configuration], terms: Terms, states: dict[str, str]) -> None:
    """Add the fingerprint of each plugin's code to a plan's terms and states."""
    plugins = {each.name: each for each in configurations if isinstance(each.made, Plugin)}
    for each in plugins.values():
        code, state = _fingerprints(each.plugin)
        terms[f"source code of {each.code}"] = code if each.is_users else state
        if each.is_users and isinstance(each.made, Algorithm):
            states[each.code] = state


def _kind_of_outputs(problem: Problem) -> str:
    if len(problem.signs) > 1:
        return "objectives"
    return "residuals" if problem.residuals else "value"


def _facts(problem: Problem) -> dict[str, object]:
    """The columns that all rows of a problem share. A front is scored by its hypervolume, which is maximised."""
    if len(problem.signs) == 1:
        optimum = np.nan if problem.optimum is None else problem.optimum
        return {"dim": problem.dim, "maximize": bool(problem.maximize), "optimum": optimum}
    reference = None if problem.reference is None else np.asarray(problem.reference, float).tolist()
    return {"dim": problem.dim, "maximize": True, "objectives": asdict(Objectives(problem.senses, reference))}


def _design(algos: Sequence[Configuration], kinds: set[str]) -> Design:
    """How runs are scored on problems with these kinds of outputs, which each algorithm must be able to minimise."""
    if "objectives" in kinds and len(kinds) > 1:
        raise InputError("problems with one objective and with several have no score in common: compare them apart")
    for algo, kind in product(algos, kinds):
        check_fit(algo.made, kind)
    return FRONTS if "objectives" in kinds else Design()


def competitor(algo: Configuration, settings: Settings) -> Key:
    """The key under which an algorithm's runs are stored."""
    codes = tuple(part.code for part in algo.parts if part.is_users)
    facts = {VARIANT: algo.variant} if algo.title else {}
    return Key(algo.key, algo.label, facts, settings(algo, False), codes)


def _portable(problem: Configuration, terms: Terms, files: FilesRead) -> PortableProblem:
    """The problem ready to travel. Adds the terms that tell its files from edited ones of the same name."""
    if isinstance(problem.made, Problem):
        return PortableObject(problem.made)
    portable = PortableRecipe.of(problem.made.for_workers(), files)
    if paths := recipe_files.paths(problem.made):
        terms[f"content of {' and '.join(str(path) for path in paths.values())}"] = portable.digest
    return PortableObject(portable.recipe.build()) if isinstance(problem.made, UserFile) else portable


def _fingerprints(value: object) -> tuple[str, str]:
    """Two fingerprints of a value: of the functions that it reaches, and of those with their data.

    A user's data may change without harm, as a count of calls does, so only a run made again can judge the second.
    """
    walk = Walk([value])
    functions = (each for _, each in walk.reached.values() if isinstance(each, FunctionType))
    return fingerprint(*(each.__code__ for each in functions))[:16], walk.digest[:16]


class PortableProblem:
    """A problem that can be sent to a worker which shares no disk. Equal ones give the same problem."""

    def problem(self) -> Problem:
        raise NotImplementedError

    def users_objects(self) -> list[object]:
        """See `Task.users_objects`."""
        raise NotImplementedError


@dataclass(frozen=True)
class PortableRecipe(PortableProblem):
    """A recipe with the contents of its files, from which a worker builds the problem."""

    recipe: Recipe
    digest: str  # of the contents, if there are any
    contents: dict[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, recipe: Recipe, read: FilesRead) -> PortableRecipe:
        """The recipe with its files. `read` remembers them, so that all the settings of a sweep share one copy."""
        paths = tuple(recipe_files.paths(recipe).items())
        if paths not in read:
            contents = recipe_files.read_files(recipe)
            read[paths] = digest(json.dumps(recipe_files.hashes(contents)).encode()), contents
        return cls(recipe_files.moved(recipe, {name: path.absolute() for name, path in paths}), *read[paths])

    def problem(self) -> Problem:
        """Build the problem once for each thread, since an objective may keep scratch space."""
        return _build(self, threading.get_ident())[0]

    def users_objects(self) -> list[object]:
        return [] if is_ours(type(self.recipe).__module__) else [type(self.recipe)]


@lru_cache(maxsize=64)
def _build(portable: PortableRecipe, thread: int) -> tuple[Problem, TemporaryDirectory[str] | None]:
    """Build from the files themselves if they are here and unchanged, and otherwise from a folder of copies."""
    here = None
    with suppress(InputError, OSError):
        here = recipe_files.read_files(portable.recipe)
    if here == portable.contents:
        return portable.recipe.build(), None
    folder = TemporaryDirectory(prefix="metaopt-")
    return recipe_files.unpack(portable.recipe, portable.contents, Path(folder.name)).build(), folder


@dataclass(frozen=True)
class PortableObject(PortableProblem):
    """A `Problem` of the user's own code, which travels as it is."""

    original: Problem

    def problem(self) -> Problem:
        return self.original

    def users_objects(self) -> list[object]:
        return [self.original]


@dataclass(frozen=True, eq=False)
class Optimization(Task):
    """An algorithm on a problem."""

    portable: PortableProblem
    identity: str  # the problem's spec without the folders of its files, so that moving them changes no seed
    algorithm: Algorithm
    evals: int
    max_time: float | None
    seconds: float  # a guess at one run

    def seed(self, base: int, stage: str, run: int) -> int:
        return derive_seed(base, stage, self.identity, without_folders(self.competitor.id), run)

    @property
    def _is_built_in(self) -> bool:
        return all(is_ours(type(turn).__module__) for turn in self.algorithm.turns)

    def likely_seconds(self) -> float:
        return self.seconds if self._is_built_in and self.seconds < _MOST_GUESSED_SECONDS else math.inf

    def users_objects(self) -> list[object]:
        found = self.portable.users_objects()
        return found if self._is_built_in else [*found, self.algorithm]

    def against(self, competitor: Key) -> Task | None:
        with suppress(InputError):
            if not names_a_file(competitor.id):  # no file is run that the command does not name
                return replace(self, competitor=competitor, algorithm=registry.algorithm(competitor.id))
        return None

    def perform(self, run: int, seed: int) -> Outcome:
        problem = self.portable.problem()
        if not (_is_pure(problem) and self._is_built_in):  # the user's draws must not depend on the runs before it
            seed_globally(seed)
        options = Options(max_evals=self.evals, max_time=self.max_time, seed=seed)
        cpu = time.thread_time()
        wall = clock()
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # the plan has given the hints, once
            begun = begin(problem, self.algorithm, options)
        begun.tier.compile()  # or the first runs would seem slower than the rest, and do less within `max_time`
        begun.transcript.close("an experiment keeps none")
        result = finish(begun, workers=1)
        # CPU time leaves out waiting, and `clock` leaves out compiling.
        seconds = min(time.thread_time() - cpu, clock() - wall)
        figures = {"evals": result.nfev, "cpu_seconds": round(seconds, 6)}
        if self.max_time is not None:
            figures["timed_out"] = result.status == "time"
        if not result.success:
            return Outcome(figures, error=result.failure or result.message)
        found = findings(problem, result, workers=1, algo=self.algorithm)
        held_out = {HELD_OUT + name: value for name, value in found.metrics.get("held_out", {}).items()}
        if result.objectives:
            return Outcome({**figures, "front": result.fun.tolist(), **held_out}, labels=found.labels)
        return Outcome({"best_value": result.fun, **figures, **held_out}, result.history, labels=found.labels)


def _is_pure(problem: Problem) -> bool:
    return isinstance(problem.fun, CompiledObjective) and problem.fun.pure


def guess_seconds(problem: Problem, evals: int) -> float:
    """The time of one run, to a factor of ten. It is infinite for a user's code, which may take any time, or crash."""
    if not _is_pure(problem):
        return math.inf
    cells = 20 + problem.dim + problem.fun.data.size / 50  # type: ignore[attr-defined]
    return (1 + problem.refits) * (_SECONDS_A_RUN + _SECONDS_A_CELL * evals * cells)
