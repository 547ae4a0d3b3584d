"""Numba-compiled metaheuristic optimisers behind a plugin registry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metaopt.api.fitting import curve_fit as curve_fit
    from metaopt.api.fitting import least_squares as least_squares
    from metaopt.api.optimizer import Optimizer as Optimizer
    from metaopt.api.scipy_method import scipy_method as scipy_method
    from metaopt.api.solve import maximize as maximize
    from metaopt.api.solve import minimize as minimize
    from metaopt.benchmarking import bench as bench
    from metaopt.benchmarking import sweep as sweep
    from metaopt.core.algorithm import Algorithm as Algorithm
    from metaopt.core.parameters import param as param
    from metaopt.core.problem import Problem as Problem
    from metaopt.core.problem import Recipe as Recipe
    from metaopt.core.result import Result as Result
    from metaopt.core.spaces.variables import Binary as Binary
    from metaopt.core.spaces.variables import Choice as Choice
    from metaopt.core.spaces.variables import Integer as Integer
    from metaopt.core.spaces.variables import Permutation as Permutation
    from metaopt.core.spaces.variables import Real as Real
    from metaopt.core.spaces.variables import Subset as Subset
    from metaopt.core.spaces.variables import Weights as Weights
    from metaopt.errors import InputError as InputError
    from metaopt.errors import InputWarning as InputWarning
    from metaopt.plugins.registry import algorithm as algorithm
    from metaopt.plugins.registry import problem as problem

# Imported on first use, so that `metaopt --help` does not wait for NumPy.
_HOMES = {
    "Algorithm": "core.algorithm",
    "Binary": "core.spaces.variables",
    "Choice": "core.spaces.variables",
    "InputError": "errors",
    "InputWarning": "errors",
    "Integer": "core.spaces.variables",
    "Optimizer": "api.optimizer",
    "Permutation": "core.spaces.variables",
    "Problem": "core.problem",
    "Real": "core.spaces.variables",
    "Recipe": "core.problem",
    "Result": "core.result",
    "Subset": "core.spaces.variables",
    "Weights": "core.spaces.variables",
    "algorithm": "plugins.registry",
    "bench": "benchmarking",
    "curve_fit": "api.fitting",
    "least_squares": "api.fitting",
    "maximize": "api.solve",
    "minimize": "api.solve",
    "param": "core.parameters",
    "problem": "plugins.registry",
    "scipy_method": "api.scipy_method",
    "sweep": "benchmarking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("metaopt.files.storage").our_version()
    if name not in _HOMES:
        raise AttributeError(f"module 'metaopt' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"metaopt.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
