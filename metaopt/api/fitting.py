"""`least_squares`, and `curve_fit`, which makes its residuals from a model and readings."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.api.fit import CurveFit, Fit, fields_of
from metaopt.api.keywords import OF_LEAST_SQUARES, read_keywords, refuse_unknown, takes
from metaopt.api.solve import Objective, solve
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Bools, Floats
from metaopt.core.labels import as_dict, has_names
from metaopt.core.spaces.anchoring import open_bounds
from metaopt.core.spaces.bounds import read_space
from metaopt.core.views.curve_figure import Readings
from metaopt.errors import InputError, InputWarning, unknown

Numbers = NDArray[Any]  # of floats or of complex numbers

# `curve_fit` writes the function itself, and so takes no keyword that says how to call it or what it returns.
_OF_CURVE_FIT = [
    name
    for name in OF_LEAST_SQUARES
    if name not in ("args", "vectorized", "compile", "objectives", "n_constraints", "integrality")
    and name not in ("loss", "absolute_sigma")
]


@takes(OF_LEAST_SQUARES)
def least_squares(residuals: Objective, bounds: Any = None, algo: str | Algorithm = "auto", **keywords: Any) -> Fit:
    """Fit a model to data: find the lowest sum of squared residuals within bounds, with no need of a starting guess.

    Args:
        residuals: A function of the parameters that returns an array, such as `model(t, p) - y`. Divide each residual
            by its measurement's standard deviation if those differ. Masked residuals are left out.
        bounds: As in `minimize`. Give a parameter whose magnitude is unknown as `Real(low, high, log=True)`.
        algo: An algorithm's spec. `auto` and `lm` use the residuals, and most others only the sum of their squares.
        {keywords}

    Returns:
        A result whose `fun` is the sum of squares. It has the parameters' standard errors in `stderr`, shaped like `x`,
        and their `correlation` matrix. Its `message` names the parameters whose errors need care, and printing it gives
        a table.

    The covariance is s² (JᵀJ)⁻¹, as in SciPy's `curve_fit`. J holds the slopes of the residuals at the best point, and
    s² is the sum of squares over its degrees of freedom. Without a `jac`, J comes from up to six rounds of central
    differences, whose agreement shows what can be trusted. They count toward the budget, and take at most 6% of it, or
    one round. The errors hold along an active constraint, and for the best value of a discrete variable.

    `stderr` is None under noise, with `Weights` or over 1,000 parameters, with a budget under four evaluations for each
    parameter, and if a callback, Ctrl-C or `max_time` leaves no room for the differences. It is NaN if there are no
    more residuals than parameters, unless `absolute_sigma` is true.

    Under a loss, `fun` is twice SciPy's `cost`. Outliers still add to s², unless `absolute_sigma` is true.

    A point with a residual that is not finite is a failed point. Residuals that are masked at all of the first points
    are left out, and a point that masks more is a failed point.
    """
    refuse_unknown("least_squares", keywords, OF_LEAST_SQUARES)
    problem, options = read_keywords(residuals, bounds, keywords | {"residuals": True})
    result = solve(problem, None, algo, **vars(options))
    return Fit(**fields_of(result), names=problem.space.names, cells=problem.space.cells(result.row))


@takes(_OF_CURVE_FIT)
def curve_fit(
    model: Callable[..., ArrayLike],
    x: object,
    y: ArrayLike,
    bounds: Any = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    loss: str = "linear",
    *,
    algo: str | Algorithm = "auto",
    **keywords: Any,
) -> CurveFit:
    """Fit `model(x, a, b, ...)` to the readings `y`, with no need of a starting guess.

    Args:
        model: Takes `x` and the parameters, and returns an array like `y`.
        x: Where the readings were taken: an array, a row for each of several predictors, or whatever the model takes.
        y: The readings, which may be complex. One that is NaN or masked is left out, as is one whose `x` or `sigma` is.
        bounds: A `(low, high)` pair or a variable for each parameter: in a dict by name, or in a list in their order.
            A parameter that has a default may be left out. `x0` can likewise be a dict or a list. With an `x0`,
            bounds may be left out.
        sigma: The standard deviation of the readings: one for all, one for each, or their covariance matrix.
        absolute_sigma: `sigma` is the true size of the errors. Otherwise only its ratios count, as in SciPy.
        loss: "soft_l1", "huber", "cauchy" or "arctan" makes outliers count for less, beyond a size of `f_scale`.
        algo: An algorithm's spec.
        {keywords}

    Returns:
        The result of `least_squares`, whose `x` and `stderr` are dicts. Its `predict` gives the curve and its band.

    Here `jac` is called as `jac(x, a, b, ...)`. It returns the model's slopes, with a column for each parameter: in
    their order, or in a dict or a DataFrame by name. Of a complex reading, each of the two parts counts as one.
    """
    refuse_unknown("curve_fit", keywords, _OF_CURVE_FIT)
    if not callable(model):
        raise InputError(f"the model must be a function, such as model(x, a, b), not {model!r:.80}")
    if bounds is None and keywords.get("x0") is not None:
        bounds = open_bounds(keywords["x0"])
    variables, by_position = _read_parameters(model, bounds)
    if keywords.get("x0") is not None:
        keywords["x0"] = _named_start(keywords["x0"], list(variables))
    _warn_if_rows_differ({"x": x, "y": y, "sigma": sigma})
    curve = Curve(model, by_position)
    residuals = Misfit.of(curve, x, y, sigma)
    if keywords.get("jac") is True:
        raise InputError("give jac as a function, jac(x, a, b, ...), that returns a column for each parameter")
    if callable(keywords.get("jac")):
        keywords["jac"] = partial(residuals.slopes, Curve(keywords["jac"], by_position))
    space = read_space(variables)
    fit = least_squares(residuals, space, algo, absolute_sigma=absolute_sigma, loss=loss, **keywords)
    message = fit.message
    if count := residuals.kept.size - np.count_nonzero(residuals.kept):
        message += f"; left out {count:,} of {residuals.kept.size:,} readings, for a value that is missing"
    found = fields_of(replace(fit, message=message))
    return CurveFit(**found, curve=curve, space=space, absolute_sigma=absolute_sigma, readings=residuals.readings)


@dataclass(frozen=True)
class Curve:
    """A model, as a function of `x` and a dict of its parameters."""

    model: Callable[..., ArrayLike]
    by_position: bool  # whether it is given their values in order, or by name

    def __call__(self, x: object, parameters: Mapping[str, object]) -> Numbers:
        return _as_numbers(self.returned(x, parameters), "what the model returns")

    def returned(self, x: object, parameters: Mapping[str, object]) -> object:
        """Call the model, and return its answer as it is."""
        x = _as_predictors(x)
        return self.model(x, *parameters.values()) if self.by_position else self.model(x, **parameters)


@dataclass(frozen=True)
class Misfit:
    """The residuals of a curve: at the readings that are there, in units of their standard deviations."""

    curve: Curve
    x: object
    kept: Bools  # shaped like the readings
    y: Numbers  # those that are kept, in a row
    sigma: Floats | None  # of those; or the Cholesky factor of their covariance
    names: tuple[str, str]  # of x and y

    @classmethod
    def of(cls, curve: Curve, x: object, y: ArrayLike, sigma: ArrayLike | None) -> "Misfit":
        """Check the data, and find the readings to leave out."""
        names = _name_of(x, "x"), _name_of(y, "y")
        x = _as_predictors(x)
        readings = _as_numbers(y, "y")
        if np.isinf(readings).any():
            raise InputError(f"y is infinite at index {np.argmax(np.isinf(readings))}: write NaN for a missing reading")
        kept = ~np.isnan(readings) & _has_predictors(x, readings.shape)
        deviations = None
        if sigma is not None:
            kept, deviations = _read_sigma(sigma, kept)
        if not kept.any():
            raise InputError("there is no reading to fit: y is empty, or each has a value that is NaN or masked")
        return cls(curve, x, kept, readings[kept], deviations, names)

    @property
    def readings(self) -> Readings:
        """The data, for a figure. It has its own copy of an array that the caller may change."""
        sigma = self.sigma
        if sigma is not None and sigma.ndim == 2:
            sigma = np.linalg.norm(sigma, axis=1)
        x = self.x.copy() if isinstance(self.x, np.ndarray) else self.x
        return Readings(x, self.kept, self.y, sigma, self.names)

    def __call__(self, parameters: Mapping[str, object]) -> Floats:
        values = self.curve(self.x, parameters)
        if values.shape != self.kept.shape:
            if values.ndim:
                raise InputError(f"the model returns the shape {values.shape}, but y has the shape {self.kept.shape}")
            values = np.broadcast_to(values, self.kept.shape)
        if np.iscomplexobj(values) and not np.iscomplexobj(self.y):
            raise InputError("the model returns complex numbers, but y is real: return its real part or its size")
        return self._weighted((values.ravel() if values.size == len(self.y) else values[self.kept]) - self.y)

    def slopes(self, jac: Curve, parameters: Mapping[str, ArrayLike]) -> Floats:
        """The Jacobian of the residuals, from that of the model."""
        returned = jac.returned(self.x, parameters)
        if has_names(returned, list(parameters)):
            returned = self._columns_in_order(as_dict(returned), parameters)
        slopes = _as_numbers(returned, "what jac returns")
        if slopes.shape != self.kept.shape and slopes.shape[:-1] not in (self.kept.shape, (self.kept.size,)):
            raise InputError(
                f"jac must give a row for each of {self.kept.size} readings, with a column for each parameter, "
                f"but its shape was {slopes.shape}"
            )
        return self._weighted(slopes.reshape(self.kept.size, -1)[self.kept.ravel()].astype(self.y.dtype))

    def _columns_in_order(self, columns: Mapping[str, object], parameters: Mapping[str, ArrayLike]) -> Numbers:
        """Stack slopes that have the parameters' names. A single number holds for all the readings."""
        stacked = []
        for name, value in parameters.items():
            if name not in columns:
                raise InputError(f"jac gives no slopes for {name}, only for {', '.join(map(str, columns)):.200}")
            slopes = _as_numbers(columns[name], f"what jac returns for {name}")
            shape = self.kept.size, np.size(value)
            if slopes.size not in (1, shape[0] * shape[1]):
                raise InputError(f"jac must give {shape[0] * shape[1]} slopes for {name}, not {slopes.size}")
            stacked.append(np.resize(slopes, shape))
        return np.hstack(stacked)

    def _weighted(self, residuals: Numbers) -> Floats:
        """Real rows, in units of the readings' standard deviations. It may change those that it is given."""
        if self.sigma is not None and self.sigma.ndim == 2:
            from scipy.linalg import solve_triangular

            residuals = solve_triangular(self.sigma, residuals, lower=True, check_finite=False)
        elif self.sigma is not None:
            np.divide(residuals.T, self.sigma, out=residuals.T)
        return np.concatenate([residuals.real, residuals.imag]) if np.iscomplexobj(residuals) else residuals


def _warn_if_rows_differ(data: Mapping[str, object]) -> None:
    """Warn of pandas objects whose labels come in different orders. pandas would align them, and a fit does not."""
    indexes = {name: each.index for name, each in data.items() if hasattr(each, "iloc") and hasattr(each, "index")}
    for (name, index), (other_name, other) in pairwise(indexes.items()):
        if not index.equals(other) and len(index) == len(other) and index.isin(other).all():
            text = f"{name} and {other_name} have the same index in different orders, but are paired by position"
            warnings.warn(f"{text}. To pair them by label, give {other_name}.loc[{name}.index]", InputWarning, 3)


def _read_parameters(model: Callable[..., ArrayLike], bounds: object) -> tuple[dict[str, object], bool]:
    """The bounds of the fitted parameters, by name and in the model's order; and whether they go by position."""
    try:
        declared = list(inspect.signature(model).parameters.values())
    except (TypeError, ValueError):  # a built-in function may have no signature
        declared = [inspect.Parameter("arguments", inspect.Parameter.VAR_POSITIONAL)]
    kinds = {each.kind for each in declared}
    named = [each for each in declared[1:] if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    positional = [each.name for each in named if each.kind != each.KEYWORD_ONLY]
    names = [each.name for each in named]
    needed = [each.name for each in named if each.default is each.empty]
    takes_any_number = inspect.Parameter.VAR_POSITIONAL in kinds
    takes_any_name = inspect.Parameter.VAR_KEYWORD in kinds
    if not (names or takes_any_number or takes_any_name):
        raise InputError("the model has no parameters to fit: write it as model(x, a, b, ...)")

    if not isinstance(bounds, Mapping):
        bounds = _in_order(bounds, positional if takes_any_number else names, needed, takes_any_number)
    if missing := [name for name in needed if name not in bounds]:
        raise InputError(f"bounds has no (low, high) for {', '.join(missing)}")
    others = [name for name in bounds if name not in names]
    if others and not (takes_any_number or takes_any_name):
        raise unknown("parameter in bounds,", str(others[0]), names)
    order = [name for name in names if name in bounds] + others
    own = order[: len(order) - len(others)]
    by_position = own == positional[: len(own)] and (not others or (takes_any_number and own == positional))
    return {name: bounds[name] for name in order}, by_position


def _in_order(bounds: Any, names: list[str], needed: list[str], takes_any_number: bool) -> dict[str, object]:
    """Name the items of a list of bounds."""
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        shape = np.broadcast_shapes(np.shape(bounds.lb), np.shape(bounds.ub), (len(needed) or 1,))
        bounds = zip(np.broadcast_to(bounds.lb, shape), np.broadcast_to(bounds.ub, shape), strict=True)
    items = list(bounds) if np.iterable(bounds) and not isinstance(bounds, str) else []
    fits = max(len(needed), 1) <= len(items) and (takes_any_number or len(items) <= len(names))
    if not fits or any(map(np.isscalar, items)):
        raise InputError(
            f"bounds needs a (low, high) pair for each parameter ({', '.join(needed or names or ['p0, p1, ...'])}), "
            "in a list or in a dict by name. For SciPy's (lower, upper), write zip(lower, upper). "
            "A starting guess goes in x0"
        )
    return {names[k] if k < len(names) else f"p{k}": item for k, item in enumerate(items)}


def _named_start(x0: Any, names: list[str]) -> object:
    """A start that is a row of numbers, as a dict. Other forms are left to the space."""
    if isinstance(x0, Mapping) or not np.iterable(x0) or any(isinstance(each, Mapping) for each in x0):
        return x0
    x0 = list(x0)
    if len(x0) != len(names):
        raise InputError(f"x0 needs a value for each of {', '.join(names)}, but has {len(x0)}")
    return dict(zip(names, x0, strict=True))


def _as_numbers(given: Any, what: str) -> Numbers:
    """An array of floats or complex numbers, with NaN where it is masked."""
    if type(given) is np.ndarray and given.dtype in (np.float64, np.complex128):
        return given
    try:
        if given is None:
            raise TypeError
        return np.ma.filled(np.ma.asarray(given, complex if np.iscomplexobj(given) else float), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {given!r:.80}") from None


def _name_of(column: object, default: str) -> str:
    """The name that a Series has from its table, or the default."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) else default


def _as_predictors(x: Any) -> object:
    """Lists, arrays and Series of numbers become arrays of floats, as in SciPy. Anything else is passed as it is."""
    is_series = hasattr(x, "to_numpy") and x.ndim == 1
    if not (is_series or isinstance(x, list | tuple | range | np.ndarray)):
        return x
    try:
        is_numeric = np.asarray(x).dtype.kind in "fiubc"
    except ValueError:  # of unlike shapes
        return x
    return _as_numbers(x, "x") if is_numeric else x


def _has_predictors(x: Any, shape: tuple[int, ...]) -> Bools:
    """Which readings have no NaN among their predictors, as far as the shape of `x` shows whose those are."""
    if hasattr(x, "isna") and x.shape[:1] == shape:
        return ~x.isna().to_numpy().reshape(*shape, -1).any(axis=-1)
    if isinstance(x, np.ndarray) and x.dtype.kind in "fc":
        if x.shape == shape:
            return ~np.isnan(x)
        if x.shape[1:] == shape:
            return np.asarray(~np.isnan(x).any(axis=0))
        if x.shape[:-1] == shape:
            return np.asarray(~np.isnan(x).any(axis=-1))
    return np.ones(shape, bool)


def _read_sigma(sigma: ArrayLike, kept: Bools) -> tuple[Bools, Floats]:
    """The readings that are still kept, and their standard deviations or the Cholesky factor of their covariance."""
    given = _as_numbers(sigma, "sigma")
    if np.iscomplexobj(given):
        raise InputError("sigma must be real: it holds for the real and the imaginary part of a reading alike")
    given = given.real
    if given.shape in ((), (1,), kept.shape):
        deviations = np.broadcast_to(given, kept.shape)
        kept = kept & np.isfinite(deviations)
        if (wrong := np.flatnonzero(kept & (deviations <= 0))).size:
            raise InputError(f"sigma must be above 0, but is {deviations.flat[wrong[0]]:g} at index {wrong[0]}")
        return kept, deviations[kept]
    if given.shape != (kept.size, kept.size):
        raise InputError(
            f"sigma must be a number, have y's shape {kept.shape} or be a covariance matrix, not {given.shape}"
        )
    kept = kept & np.isfinite(given.diagonal()).reshape(kept.shape)
    covariance = given[np.ix_(kept.ravel(), kept.ravel())]
    try:
        if not np.allclose(covariance, covariance.T, atol=1e-12 * np.abs(covariance).max(initial=0.0)):
            raise np.linalg.LinAlgError
        return kept, np.linalg.cholesky(covariance).astype(float)
    except np.linalg.LinAlgError:
        raise InputError("as a covariance matrix, sigma must be symmetric and positive definite") from None
