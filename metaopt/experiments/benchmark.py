"""A benchmark's plan: every algorithm on every problem, at equal budgets."""

import inspect
import json
from collections.abc import Callable, Sequence
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.core.limits import MAX_EVALS, check_cells
from metaopt.core.parameters import Parameter, Plugin, parameters
from metaopt.core.problem import Problem
from metaopt.core.seeds import choose_seed
from metaopt.engine.settings import default_budget
from metaopt.experiments.configurations import Configuration, read_configurations
from metaopt.experiments.optimization import Optimization, guess_seconds
from metaopt.experiments.plan import MAX_RUNS, Key, Plan, digest
from metaopt.experiments.portable import PortableObject, PortableProblem, PortableRecipe
from metaopt.plugins import recipe_files

# From a configuration, and whether it is a problem, to its parameters by column.
Settings = Callable[[Configuration, bool], dict[str, Any]]

RUNS = Parameter("runs", int, False, 30, low=1, high=MAX_RUNS)
_EVALS = Parameter("evals", int, True, None, low=1, high=MAX_EVALS)


def plan_benchmark(algos: Any = (), problems: Any = (), runs: Any = 30, max_evals: Any = None, seed: Any = 0) -> Plan:
    """Check everything, and lay out the runs."""
    runs = RUNS.convert(runs)
    return cross(
        *read_configurations(algos, problems, runs), max_evals, runs=runs, seed=choose_seed(seed), name="bench"
    )


def cross(
    algos: Sequence[Configuration],
    problems: Sequence[Configuration],
    max_evals: Any,
    settings: Settings = lambda configuration, of_case: {},
    **fields: Any,
) -> Plan:
    """The plan, with these further `fields`, of each algorithm on each problem."""
    max_evals = _EVALS.convert(max_evals)
    plugins = (each for each in (*algos, *problems) if isinstance(each.made, Plugin))
    terms: dict[str, Any] = {f"source code of {each.name}": _code_digest(each.plugin) for each in plugins}
    if max_evals is not None:
        terms["budget"] = max_evals
    competitors = [Key(algo.key, algo.label, settings=settings(algo, False)) for algo in algos]
    largest_pop = max(getattr(algo.made, "pop", 0) or 0 for algo in algos)
    tasks: list[Optimization] = []
    files: dict[Any, Any] = {}
    for configuration in problems:
        portable = _portable(configuration, terms, files)
        with chdir("."):  # and back, if the user's file goes elsewhere
            problem = portable.problem()
        check_cells(largest_pop, problem.dim)
        terms[f"budget for {configuration.key}"] = evals = max_evals or problem.max_evals or default_budget(problem.dim)
        optimum = np.nan if problem.optimum is None else problem.optimum
        facts = {"dim": problem.dim, "maximize": bool(problem.maximize), "optimum": optimum}
        case = Key(configuration.key, configuration.label, facts, settings(configuration, True))
        identity = configuration.identity
        seconds = guess_seconds(problem, evals)
        tasks += [
            Optimization(case, competitor, portable, identity, algo.made, evals, seconds)
            for competitor, algo in zip(competitors, algos, strict=True)
        ]
    return Plan(tasks=tasks, terms=terms, **fields)


def _portable(configuration: Configuration, terms: dict[str, Any], files: dict[Any, Any]) -> PortableProblem:
    """The problem ready to travel. Adds the terms that tell it from an edited one of the same name."""
    if isinstance(configuration.made, Problem):
        return PortableObject(configuration.made)
    portable = PortableRecipe.of(configuration.made.for_workers(), files)
    if paths := recipe_files.paths(configuration.made):
        terms[f"content of {' and '.join(str(path) for path in paths.values())}"] = portable.digest
    return portable


@cache
def _code_digest(plugin: type) -> str:
    """Changes when a plugin's file is edited, so that a reworked algorithm never inherits its old results."""
    sources = [json.dumps({name: each.default for name, each in parameters(plugin).items()}).encode()]
    if plugin.__module__ == "__main__":  # a script holds the plan too, and a notebook is no file
        for part in plugin, *(getattr(plugin, name, None) for name in ("ask", "tell", "start", "build")):
            with suppress(OSError, TypeError):
                sources.append(inspect.getsource(part).encode())  # type: ignore[arg-type]
    else:
        with suppress(OSError, TypeError):
            sources.append(Path(inspect.getfile(plugin)).read_bytes())
    return digest(b"\0".join(sources))
