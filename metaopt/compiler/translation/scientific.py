"""Stand-ins for SciPy: its special functions, distances between points, and the usual distributions."""

import math
import re
import sys
from functools import cache
from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address, register_jitable

from metaopt.compiler.generic import Implementation, generic, is_absent, refuse, with_literals, written
from metaopt.compiler.translation.arrays import Kind, as_array, norm, reducing

_C_FUNCTIONS = "scipy.special.cython_special"
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


def stand_in_for(value: Any) -> Any:
    """What compiled code calls in the place of one of SciPy's objects, or None. This imports nothing of SciPy."""
    for module, names in _STAND_INS.items():
        for name, stand_in in names.items():
            if module in sys.modules and getattr(sys.modules[module], name, None) is value:
                return stand_in
    if not isinstance(value, np.ufunc):
        return None
    is_special = getattr(sys.modules.get("scipy.special"), value.__name__, None) is value
    return _special(value.__name__, value.nin) if is_special else None


@cache
def _special(name: str, count: int) -> Any:
    """A function of `scipy.special` for real numbers and arrays of them, which calls SciPy's own C code. Or None."""
    declaration = f'"double ({"double, " * count}int __pyx_skip_dispatch)"'
    for symbol, capsule in vars(import_module(_C_FUNCTIONS))["__pyx_capi__"].items():
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", symbol) and declaration in repr(capsule):
            break
    else:
        return None
    address = get_cython_function_address(_C_FUNCTIONS, symbol)
    binding.add_symbol(f"metaopt_scipy_{name}", address)  # code that calls it by name can be cached
    function = types.ExternalFunction(f"metaopt_scipy_{name}", types.float64(*[types.float64] * count, types.intc))
    parameters = ", ".join(f"x{k}" for k in range(count))
    return _by_value(written(parameters, f"function({parameters}, 0)", function=function))


def _by_value(function: Implementation) -> Any:
    """A function of numbers, for arrays too."""
    return numba.vectorize(function)


@_by_value
def _expit(x: float) -> float:
    """Written out, so that a loop over it can be vectorised."""
    return 1.0 / (1.0 + math.exp(-x))


@_by_value
def _factorial(n: float) -> float:
    return math.gamma(n + 1.0) if n >= 0 else 0.0


@generic
def _comb(n: Kind, k: Kind) -> Implementation:
    binomial = _special("binom", 2)
    return lambda n, k: binomial(n * 1.0, k * 1.0) * ((k <= n) & (k >= 0))


@generic
def _rosen(x: Kind) -> Implementation:
    return lambda x: np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@generic
def _trapezoid(y: Kind, x: Kind = None, dx: Kind = 1.0) -> Implementation:
    if getattr(y, "ndim", 1) != 1:
        refuse("trapezoid compiles for a row")
    steps = "dx" if is_absent(x) else "np.diff(as_array(x))"
    area = f"np.sum({steps} * (as_array(y)[1:] + as_array(y)[:-1]) / 2)"
    return written("y, x=None, dx=1.0", area, np=np, as_array=as_array)


@register_jitable
def _log_of_sum(a: Any, option: int) -> float:
    largest = a.max()
    return largest + math.log(np.exp(a - largest).sum()) if math.isfinite(largest) else largest


_logsumexp = reducing("logsumexp", lambda a, option: _log_of_sum(a, option))


@generic
def _log_softmax(x: Kind, axis: Kind = None) -> Implementation:
    return lambda x, axis=None: as_array(x) - _logsumexp(x, axis, True)


@generic
def _softmax(x: Kind, axis: Kind = None) -> Implementation:
    return lambda x, axis=None: np.exp(_log_softmax(x, axis))


# Distances.


@register_jitable(forceinline=True)
def _distance(u: Any, v: Any, metric: int) -> float:
    if len(u) != len(v):
        raise ValueError
    squares = lengths = 0.0
    for k in range(len(u)):
        squares += (u[k] - v[k]) ** 2
        lengths += abs(u[k] - v[k])
    return math.sqrt(squares) if metric == 0 else squares if metric == 1 else lengths


_METRICS = "euclidean", "sqeuclidean", "cityblock"


def _number_of(metric: Kind) -> int:
    name = "euclidean" if is_absent(metric) else getattr(metric, "literal_value", None)
    if name not in _METRICS:
        refuse(f"a distance compiles with a metric that is written out, and is one of {', '.join(_METRICS)}")
    return _METRICS.index(name)


@with_literals
def _pdist(points: Kind, metric: Kind = None) -> Implementation:
    number = _number_of(metric)

    def pdist(points: Any, metric: Any = None) -> Any:
        distances = np.empty(len(points) * (len(points) - 1) // 2)
        k = 0
        for i in range(len(points)):
            for j in range(i + 1, len(points)):
                distances[k] = _distance(points[i], points[j], number)
                k += 1
        return distances

    return pdist


@with_literals
def _cdist(first: Kind, second: Kind, metric: Kind = None) -> Implementation:
    number = _number_of(metric)

    def cdist(first: Any, second: Any, metric: Any = None) -> Any:
        distances = np.empty((len(first), len(second)))
        for i in range(len(first)):
            for j in range(len(second)):
                distances[i, j] = _distance(first[i], second[j], number)
        return distances

    return cdist


@generic
def _euclidean(u: Kind, v: Kind) -> Implementation:
    return lambda u, v: _distance(as_array(u), as_array(v), 0)


# Distributions. Each is an object, whose methods are translated as a user's are.


@_by_value
def _if_positive(parameter: float) -> float:
    """NaN for a parameter that is out of range, as SciPy's result is then."""
    return parameter if parameter > 0 else math.nan


@_by_value
def _log_poisson(k: float, mu: float) -> float:
    if not mu >= 0 or math.isnan(k):
        return math.nan
    if k < 0 or k != math.floor(k):
        return -math.inf
    return (k * math.log(mu) if k else 0.0) - mu - math.lgamma(k + 1.0)


@_by_value
def _log_gamma_density(z: float, a: float) -> float:
    if z < 0 and a > 0:
        return -math.inf
    return ((a - 1) * math.log(z) if a != 1 else 0.0) - z - math.lgamma(a)


class Distribution:
    """The base of the stand-ins for `scipy.stats`."""


class _Normal(Distribution):
    def logpdf(self, x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return -0.5 * ((x - loc) / scale) ** 2 - _LOG_ROOT_TAU - np.log(_if_positive(scale))

    def pdf(self, x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return np.exp(-0.5 * ((x - loc) / scale) ** 2 - _LOG_ROOT_TAU) / _if_positive(scale)

    def cdf(self, x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        from scipy.special import ndtr

        return ndtr((x - loc) / _if_positive(scale))

    def logcdf(self, x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        from scipy.special import log_ndtr

        return log_ndtr((x - loc) / _if_positive(scale))

    def ppf(self, q: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        from scipy.special import ndtri

        return loc + ndtri(q) * _if_positive(scale)

    def sf(self, x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return self.cdf(loc, x, scale)


class _Poisson(Distribution):
    def logpmf(self, k: Any, mu: Any) -> Any:
        return _log_poisson(k, mu)

    def pmf(self, k: Any, mu: Any) -> Any:
        return np.exp(_log_poisson(k, mu))


class _Gamma(Distribution):
    def logpdf(self, x: Any, a: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _log_gamma_density((x - loc) / scale, _if_positive(a)) - np.log(_if_positive(scale))

    def pdf(self, x: Any, a: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return np.exp(_log_gamma_density((x - loc) / scale, _if_positive(a))) / _if_positive(scale)


_STAND_INS: dict[str, dict[str, Any]] = {
    "scipy.integrate": {"trapezoid": _trapezoid},
    "scipy.linalg": {"det": np.linalg.det, "inv": np.linalg.inv, "norm": norm, "solve": np.linalg.solve},
    "scipy.optimize": {"rosen": _rosen},
    "scipy.special": {
        "comb": _comb,
        "factorial": _factorial,
        "expit": _expit,
        "log_softmax": _log_softmax,
        "logsumexp": _logsumexp,
        "softmax": _softmax,
    },
    "scipy.spatial.distance": {"cdist": _cdist, "euclidean": _euclidean, "pdist": _pdist},
    "scipy.stats": {"gamma": _Gamma(), "norm": _Normal(), "poisson": _Poisson()},
}
