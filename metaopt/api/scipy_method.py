"""metaopt as a `method` of `scipy.optimize.minimize` and `minimize_scalar`."""

from __future__ import annotations

import inspect
from collections import UserDict
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from metaopt.api.solve import minimize
from metaopt.core.arrays import Floats
from metaopt.core.parameters import Parameter
from metaopt.core.result import Result
from metaopt.core.spaces.bounds import read_space
from metaopt.core.spaces.variables import Real
from metaopt.errors import InputError, unknown

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_OPTIONS = {*inspect.signature(minimize).parameters, "maxfev", "maxiter"} - {"fun", "bounds", "x0", "objectives"}
_TOLERANCES = "tol", "ftol", "xtol", "gtol", "fatol", "xatol"  # a run spends its budget, whatever these say
_UNUSED = "hess", "hessp", "bracket", "disp", *_TOLERANCES
_NOT_WITH_A_PAIR = {"workers", "timeout", "on_error", "compile"}  # which jac=True refuses
_MAXITER = Parameter("maxiter", int, True, None, low=0)
_STOPPED_BY_CALLBACK = 99  # SciPy's status


def scipy_method(
    fun: Callable[..., Any],
    x0: ArrayLike | None = None,
    args: tuple[object, ...] = (),
    bounds: Any = None,
    constraints: object = (),
    callback: Callable[..., object] | None = None,
    **options: Any,
) -> OptimizeResult:
    """Use as `scipy.optimize.minimize(fun, x0, method=metaopt.scipy_method, bounds=..., options={"algo": "cmaes"})`.

    The options are keywords of `metaopt.minimize`. SciPy's `maxfev` stands for `max_evals`, and its `maxiter` limits
    the generations after the first sample. An `x0` outside the bounds is moved onto them, as SciPy's methods do.
    `hess` and tolerances such as `tol` and `ftol` are not used.
    It also serves `scipy.optimize.minimize_scalar`, which gives no `x0` and one pair of bounds.
    """
    if bounds is None and x0 is None:
        raise InputError("metaopt needs bounds or a start: give scipy.optimize.minimize_scalar finite bounds")
    options = {name: value for name, value in options.items() if name not in _UNUSED}
    if others := options.keys() - _OPTIONS:
        raise unknown("option", min(others), _OPTIONS)
    if getattr(options.get("jac"), "__self__", None) is fun and not options.keys() & _NOT_WITH_A_PAIR:
        fun, options["jac"] = _unwrapped(fun, options["jac"])
    options.setdefault("max_evals", options.pop("maxfev", None))
    iterations = _Iterations(callback, _MAXITER.convert(options.pop("maxiter", None)))
    if callback is not None or iterations.most is not None:
        options["callback"] = iterations.should_stop
    if x0 is None:
        bounds = _interval(bounds)
    else:
        bounds = _pairs([(None, None)] if bounds is None else bounds, np.size(x0))
        options["x0"] = np.clip(x0, bounds[:, 0], bounds[:, 1])
    return iterations.as_scipys(minimize(fun, bounds, args=args, constraints=constraints, **options))


@dataclass
class _Iterations:
    """SciPy's `callback` and `maxiter`, as one callback of ours."""

    callback: Callable[..., object] | None
    most: int | None
    stopped: bool = False  # by the callback

    def __post_init__(self) -> None:
        # SciPy tells the two forms of callback apart by the parameter's name.
        names = set(inspect.signature(self.callback).parameters) if self.callback else set()
        self.takes_result = names == {"intermediate_result"}

    def should_stop(self, result: Result) -> bool:
        try:
            if self.callback and self.takes_result:
                self.callback(intermediate_result=self.as_scipys(result))
            elif self.callback:
                self.callback(result.x)
        except StopIteration:
            self.stopped = True
        return self.stopped or (self.most is not None and result.generations > self.most)

    def as_scipys(self, result: Result) -> OptimizeResult:
        """Our result's fields, with SciPy's `status`, `maxcv` and `nit`."""
        from scipy.optimize import OptimizeResult

        found = OptimizeResult()
        for each in fields(result):
            value = getattr(result, each.name)
            found[each.name] = UserDict(value) if isinstance(value, dict) else value  # SciPy cannot print an empty dict
        del found["kept"]
        found.status = int(not result.success)
        found.maxcv = result.worst_violation
        found.nit = max(result.generations - 1, 0)
        if self.stopped:
            found.status = _STOPPED_BY_CALLBACK
            found.success = False
        elif result.status == "callback":
            found.message = "; ".join(filter(None, [f"reached maxiter, {self.most:,}", result.failure]))
        return found


def _unwrapped(fun: Any, jac: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any] | bool]:
    """Undo SciPy's wrapper for jac=True, in which `jac` may call the function without our counting it."""
    return (fun.fun, True) if type(fun).__name__ == "MemoizeJac" else (fun, jac)


def _interval(bounds: object) -> Real:
    """The variable of `minimize_scalar`."""
    low, high = _pairs(bounds, 1)[0].tolist()
    return Real(low, high)


def _pairs(bounds: Any, dim: int) -> Floats:
    """A checked row of (low, high) for each coordinate. One pair serves for all."""
    pairs = np.column_stack([bounds.lb, bounds.ub]) if hasattr(bounds, "lb") else bounds
    try:
        written = np.broadcast_to(np.array(list(pairs), object), (dim, 2))
    except (TypeError, ValueError):
        each = f", or one for each of x0's {dim} values" if dim > 1 else ""
        raise InputError(f"the bounds must be one (low, high) pair{each}, not {bounds!r:.80}") from None
    space = read_space(written.tolist())
    return np.column_stack([space.lower, space.upper])
