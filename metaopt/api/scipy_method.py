"""metaopt as a `method` of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.api.solve import minimize
from metaopt.core.parameters import Parameter
from metaopt.core.result import Result
from metaopt.errors import InputError, unknown

_OPTIONS = {*inspect.signature(minimize).parameters, "maxfev", "maxiter"} - {"fun", "bounds", "x0", "objectives"}
_UNUSED = "jac", "hess", "hessp", "tol", "disp"  # SciPy passes these to every method
_MAXITER = Parameter("maxiter", int, True, None, low=0)
_STOPPED_BY_CALLBACK = 99  # SciPy's status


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

    The options are keywords of `metaopt.minimize`. SciPy's `maxfev` stands for `max_evals`, and its `maxiter` limits
    the generations after the first sample. An `x0` outside the bounds is moved onto them, as SciPy's methods do.
    """
    from scipy.optimize import OptimizeResult

    if bounds is None:
        raise InputError("metaopt searches within bounds: give scipy.optimize.minimize finite bounds")
    options = {name: value for name, value in options.items() if name not in _UNUSED}
    for name in options.keys() - _OPTIONS:
        raise unknown("option", name, _OPTIONS)
    options.setdefault("max_evals", options.pop("maxfev", None))
    maxiter = _MAXITER.convert(options.pop("maxiter", None))
    stopped: list[bool] = []
    pairs = _pairs(bounds, len(x0))

    def convert(result: Result) -> Any:
        about: dict[str, Any] = {
            "status": int(not result.success),
            "maxcv": result.worst_violation,
            "nit": result.generations - 1,
        }
        if stopped:
            about |= {"status": _STOPPED_BY_CALLBACK, "success": False}
        elif result.status == "callback":
            about |= {"message": "; ".join(filter(None, [f"reached maxiter, {maxiter:,}", result.failure]))}
        return OptimizeResult(vars(result) | about)

    def watch(result: Result) -> bool:
        try:
            if callback is not None and takes_result:
                callback(intermediate_result=convert(result))
            elif callback is not None:
                callback(result.x)
        except StopIteration:
            stopped.append(True)
        return bool(stopped) or (maxiter is not None and result.generations > maxiter)

    # SciPy tells the two forms of callback apart by the parameter's name.
    takes_result = callback is not None and set(inspect.signature(callback).parameters) == {"intermediate_result"}
    options["callback"] = None if callback is None and maxiter is None else watch
    start = np.clip(x0, pairs[:, 0], pairs[:, 1])
    return convert(minimize(fun, pairs, x0=start, args=args, constraints=constraints, **options))


def _pairs(bounds: Any, dim: int) -> np.ndarray:
    """One pair serves for all the coordinates."""
    try:
        pairs = np.column_stack([bounds.lb, bounds.ub]) if hasattr(bounds, "lb") else np.array(list(bounds), float)
        return np.broadcast_to(pairs, (dim, 2))
    except (TypeError, ValueError):
        raise InputError(f"the bounds must be one (low, high) pair, or one for each of x0's {dim} values") from None
