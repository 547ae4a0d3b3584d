"""The keywords of `minimize` and its relatives: those that describe the problem, and the `Options` of the run."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, fields, replace
from textwrap import fill
from typing import Any, TypeVar

import numpy as np

from metaopt.core.constraints import as_list
from metaopt.core.objective import CompiledObjective
from metaopt.core.options import Options
from metaopt.core.problem import Problem
from metaopt.errors import InputError, unknown
from metaopt.plugins import registry

Objective = Callable[..., object] | Problem | str  # a function, a problem or its spec
Function = TypeVar("Function", bound=Callable[..., Any])

_OF_PROBLEM = {each.name: each for each in fields(Problem) if "help" in each.metadata}
_OF_RUN = {each.name: each for each in fields(Options)}
_DECLARED: dict[str, Field[Any]] = _OF_PROBLEM | _OF_RUN

# `maximize` and `least_squares` say the first two by their names. The user of an `Optimizer` makes the calls.
OF_LEAST_SQUARES = [name for name in _DECLARED if name not in ("maximize", "residuals")]
OF_MINIMIZE = [name for name in OF_LEAST_SQUARES if name not in ("loss", "f_scale", "absolute_sigma")]
OF_OPTIMIZER = [
    name
    for name in _DECLARED
    if name not in ("args", "vectorized", "compile", "timeout", "on_error", "workers", "progress")
]


class UnknownKeyword(InputError, TypeError):
    """A keyword that a function does not take. Python's own error for that is a `TypeError`."""


def takes(names: Collection[str]) -> Callable[[Function], Function]:
    """Show these keywords in a function's signature in place of its `**keywords`, and in its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DECLARED[name].default) for name in names
        ]
        function.__signature__ = signature.replace(parameters=[*own, *more])  # type: ignore[attr-defined]
        lines = (fill(f"{name}: {_DECLARED[name].metadata['help']}", 112, subsequent_indent="    ") for name in names)
        listed = "\n".join(lines).replace("\n", "\n    ")
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{keywords}", listed)
        return function

    return decorate


def refuse_unknown(function: str, keywords: Mapping[str, object], names: Collection[str]) -> None:
    """Refuse a keyword that is not among those of the function that the user called."""
    for name in keywords:
        if name not in names:
            raise UnknownKeyword(f"{function}: {unknown('keyword', name, names)}")


def read_keywords(fun: Objective, bounds: object, keywords: Mapping[str, Any]) -> tuple[Problem, Options]:
    """Sort keywords into the problem and the options of its run."""
    of_problem = {name: value for name, value in keywords.items() if name in _OF_PROBLEM}
    of_run = {name: value for name, value in keywords.items() if name not in _OF_PROBLEM}
    if isinstance(fun, str):
        fun = registry.problem(fun)
    if bounds is None and not isinstance(fun, Problem):
        of_problem["x0"] = of_run.get("x0")  # which then gives a point its form
    problem = _amended(fun, bounds, of_problem) if isinstance(fun, Problem) else Problem(fun, bounds, **of_problem)
    target = of_run.get("target")
    if isinstance(target, float) and target == -np.inf * problem.signs[0]:  # it is never reached
        del of_run["target"]
    return problem, Options(**of_run)


def _amended(problem: Problem, bounds: object, given: dict[str, Any]) -> Problem:
    """A problem with the keywords that are not at their defaults. Constraints add to its own."""
    if given.pop("residuals", False) and not problem.residuals:
        raise InputError("this problem gives a value, not residuals: pass it to minimize, or set its residuals=True")
    if problem.maximize and not given.pop("maximize", False):
        raise InputError("this problem is one to maximise: pass it to maximize")
    changes = {name: value for name, value in given.items() if not _is_default(name, value)}
    if bounds is not None:
        changes["bounds"] = bounds
    if "constraints" in changes:
        changes["constraints"] = as_list(problem.constraints) + as_list(changes["constraints"])
    if not changes:
        return problem
    changed = replace(problem, **changes, optimum=None)
    if changed.dim != problem.dim:
        raise InputError(f"the problem has {problem.dim} coordinates, but the bounds given have {changed.dim}")
    if bounds is not None and isinstance(problem.fun, CompiledObjective):  # its kernel may rely on its own bounds
        problem.space.checked(np.array([changed.lower, changed.upper]), "a corner of the new bounds")
    return changed


def _is_default(name: str, value: object) -> bool:
    default = _OF_PROBLEM[name].default
    return type(value) is type(default) and value == default
