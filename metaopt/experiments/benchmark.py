"""A benchmark's plan: every algorithm on every problem, at equal budgets."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from metaopt.core import recipe_files
from metaopt.core.limits import MAX_EVALS, check_cells
from metaopt.core.optimizer import default_budget
from metaopt.core.parameters import Parameter, Plugin
from metaopt.core.problem import Problem
from metaopt.core.seeds import choose_seed
from metaopt.experiments import entrants
from metaopt.experiments.carried import Carried, CarriedObject, CarriedRecipe
from metaopt.experiments.entrants import Entrant
from metaopt.experiments.optimization import Optimization
from metaopt.experiments.plan import MAX_RUNS, Plan, Subject, check_size
from metaopt.experiments.suites import default_specs

# From an entrant, and whether it is a problem, to its parameters by column.
Settings = Callable[[Entrant, bool], dict[str, Any]]

_RUNS = Parameter("runs", int, False, 30, low=1, high=MAX_RUNS)
_EVALS = Parameter("evals", int, True, None, low=1, high=MAX_EVALS)


def plan_benchmark(algos: Any = (), problems: Any = (), runs: Any = 30, max_evals: Any = None, seed: Any = 0) -> Plan:
    """Check everything, and lay out the runs."""
    return cross(*read_entrants(algos, problems), runs, max_evals, seed, name="bench")


def read_entrants(algos: Any, problems: Any) -> tuple[list[Entrant], list[Entrant]]:
    """From one or several of each. None at all means the default suite's."""
    return (
        entrants.algorithms(_several(algos) or default_specs("algos")),
        entrants.problems(_several(problems) or default_specs("problems")),
    )


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def cross(
    algos: Sequence[Entrant],
    problems: Sequence[Entrant],
    runs: Any,
    max_evals: Any,
    seed: Any,
    settings: Settings = lambda entrant, of_case: {},
    **more: Any,
) -> Plan:
    """The plan of each algorithm on each problem. `more` holds further fields of the plan."""
    runs, max_evals, seed = _RUNS.convert(runs), _EVALS.convert(max_evals), choose_seed(seed)
    check_size(len(algos) * len(problems), runs)
    terms: dict[str, Any] = {
        f"source code of {each.name}": entrants.code_digest(type(each.made))
        for each in (*algos, *problems)
        if isinstance(each.made, Plugin)
    }
    if max_evals is not None:
        terms["budget"] = max_evals
    competitors = [Subject(algo.key, algo.label, settings=settings(algo, False)) for algo in algos]
    largest_pop = max(getattr(algo.made, "pop", 0) or 0 for algo in algos)
    tasks: list[Optimization] = []
    files: dict[Any, Any] = {}
    for entrant in problems:
        carried = _carry(entrant, terms, files)
        problem = carried.problem()
        check_cells(largest_pop, problem.dim)
        terms[f"budget for {entrant.key}"] = evals = max_evals or problem.max_evals or default_budget(problem.dim)
        optimum = np.nan if problem.optimum is None else problem.optimum
        facts = {"dim": problem.dim, "maximize": bool(problem.maximize), "optimum": optimum}
        case, identity = Subject(entrant.key, entrant.label, facts, settings(entrant, True)), entrants.identity(entrant)
        tasks += [
            Optimization(case, competitor, carried, identity, algo.made, evals)
            for competitor, algo in zip(competitors, algos, strict=True)
        ]
    return Plan(tasks=tasks, runs=runs, seed=seed, terms=terms, **more)


def _carry(entrant: Entrant, terms: dict[str, Any], files: dict[Any, Any]) -> Carried:
    """The problem ready to travel. Adds the terms that tell it from an edited one of the same name."""
    if isinstance(entrant.made, Problem):
        return CarriedObject(entrant.made)
    carried = CarriedRecipe.of(entrant.made, files)
    if paths := recipe_files.paths(entrant.made):
        terms[f"content of {' and '.join(str(path) for path in paths.values())}"] = carried.digest
    return carried
