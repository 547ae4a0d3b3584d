"""metaopt as a `method` of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.core.result import Result
from metaopt.engine.solve import minimize
from metaopt.errors import InputError, unknown

_OPTIONS = ("algo", "max_evals", "seed", "vectorized", "integrality", "target", "max_time", "workers")
_UNUSED = ("jac", "hess", "hessp", "tol", "disp")  # SciPy passes these to every method


def scipy_method(
    fun: Callable[..., Any],
    x0: Any,
    args: tuple[Any, ...] = (),
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    **options: Any,
) -> Any:
    """Use as `scipy.optimize.minimize(fun, x0, method=metaopt.scipy_method, bounds=..., options={"algo": "cmaes"})`.

    The options are keywords of `metaopt.minimize`; SciPy's `maxfev` stands for `max_evals`.
    """
    from scipy.optimize import Bounds, OptimizeResult

    if bounds is None:
        raise InputError("metaopt searches a box: give scipy.optimize.minimize finite bounds")
    if isinstance(bounds, Bounds) and np.size(bounds.lb) == 1:
        bounds = [(np.ravel(bounds.lb)[0], np.ravel(bounds.ub)[0])] * len(x0)
    options = {"max_evals" if name == "maxfev" else name: options[name] for name in options if name not in _UNUSED}
    for name in options.keys() - set(_OPTIONS):
        raise unknown("option", name, _OPTIONS)

    def convert(result: Result) -> Any:
        return OptimizeResult(vars(result), status=int(not result.success), maxcv=result.violation)

    watch = None
    if callback is not None:  # SciPy tells its two forms apart by the parameter's name
        takes_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}

        def watch(result: Result) -> None:
            callback(intermediate_result=convert(result)) if takes_result else callback(result.x)

    objective = (lambda x: fun(x, *args)) if args else fun
    return convert(minimize(objective, bounds, x0=x0, constraints=constraints, callback=watch, **options))
