"""The result of a fit: its table when printed, and for a curve its confidence band."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.result import Result
from metaopt.core.spaces.space import Space
from metaopt.core.views.curve_figure import Readings, curve_figure
from metaopt.core.views.summary import MOST_ROWS, html_table, one_line
from metaopt.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADER = "parameter", "value", "standard error"
_STRONG = 0.8  # a correlation that is printed
_MOST_CORRELATIONS = 10
_BAND_STEP = 0.05  # standard errors, over which the curve's change is measured


def fields_of(result: Result) -> dict[str, Any]:
    """Return a result's fields by name, from which a subclass can be made."""
    return {each.name: getattr(result, each.name) for each in fields(result)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result):
    """What `least_squares` returns. Printing it gives a table of the values and their standard errors."""

    names: tuple[str, ...] = field(repr=False)  # of the coordinates
    cells: Sequence[object] = field(repr=False)  # their values, with a choice's label

    @property
    def reduced_chi_square(self) -> float:
        """The sum of squares over its degrees of freedom. It is near 1 if the model and `sigma` are true."""
        freedom = self.degrees_of_freedom
        return self.fun / freedom if freedom is not None and freedom > 0 else math.nan

    def __repr__(self) -> str:
        rows = [_HEADER, *self._rows()]
        name_width = max(len(row[0]) for row in rows)
        value_width = max(len(row[1]) for row in rows)
        lines = [f"{name:<{name_width}}  {value:>{value_width}}  {error}".rstrip() for name, value, error in rows]
        return "\n".join([*lines, "", *map(one_line, self._notes())])

    def _repr_html_(self) -> str:
        return html_table(self._rows(), _HEADER, self._notes())

    def _rows(self) -> list[tuple[str, str, str]]:
        """The first parameters, with their values and standard errors."""
        rows = []
        for name, value, error in zip(self.names[:MOST_ROWS], self.cells, self._errors, strict=False):
            rounded = _with_the_digits_of(value, error)
            rows.append((one_line(name), one_line(rounded), self._error_in_words(name, error)))
        if len(self.names) > MOST_ROWS:
            rows.append((f"and {len(self.names) - MOST_ROWS:,} more", "", ""))
        return rows

    def _notes(self) -> list[str]:
        notes = [f"sum of squares {self.fun:.6g} after {self.nfev:,} evaluations"]
        if not math.isnan(self.reduced_chi_square):
            notes.append(
                f"reduced chi-square {self.reduced_chi_square:.4g}, with {self.degrees_of_freedom:,} degrees of freedom"
            )
        if strong := self._strong_correlations():
            notes.append(f"strong correlations: {', '.join(strong)}")
        return [*notes, self.message]

    @property
    def _errors(self) -> Floats:
        """The standard errors in a row, with NaN where there are none."""
        if self.stderr is None:
            return np.full(len(self.names), np.nan)
        parts = self.stderr.values() if isinstance(self.stderr, Mapping) else self.stderr
        return np.hstack([*parts] if np.iterable(parts) else [parts])

    def _error_in_words(self, name: str, error: float) -> str:
        if name in self.undetermined:
            return f"{error:#.2g}, not determined"
        if name in self.on_bound:
            return "on a bound"
        if error == 0:
            return "0"
        return "none" if math.isnan(error) else f"{error:#.2g}".rstrip(".")

    def _strong_correlations(self) -> list[str]:
        if self.correlation is None:
            return []
        sizes = np.triu(np.nan_to_num(np.abs(self.correlation)), 1)
        pairs = sorted(np.argwhere(sizes >= _STRONG).tolist(), key=lambda pair: -sizes[pair[0], pair[1]])
        words = [f"{self.names[j]} and {self.names[k]} {self.correlation[j, k]:+.3f}" for j, k in pairs]
        if len(words) > _MOST_CORRELATIONS:
            words[_MOST_CORRELATIONS:] = [f"and {len(words) - _MOST_CORRELATIONS:,} more"]
        return words


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CurveFit(Fit):
    """What `curve_fit` returns: a `Fit` that can also predict and draw its curve."""

    curve: Callable[[object, Mapping[str, object]], np.ndarray] = field(repr=False)
    space: Space = field(repr=False)
    absolute_sigma: bool = field(repr=False)
    readings: Readings = field(repr=False)

    def plot(self, variables: Iterable[str] | None = None) -> "Figure":
        """Draw the readings, the curve with its band, and the residuals. With `variables`, draw the search instead."""
        if variables is not None or np.isnan(self.row).any():
            return super().plot(variables)
        return curve_figure(self.readings, self.predict, self._notes()[0])

    def predict(self, x: object, level: float = 0.95) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fitted curve at `x`, and the lower and upper edge of its confidence band.

        At each `x`, the band holds the true curve with the chance `level`. New readings scatter around it by their own
        errors as well. A complex curve has a band for its real part and one for its imaginary part.

        The edges are infinite if the data leave a parameter free, and NaN if a standard error could not be found.
        """
        from scipy import stats

        if isinstance(level, bool) or not isinstance(level, int | float | np.floating) or not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
        if np.isnan(self.row).any():
            raise InputError(f"there is no curve to predict: {self.failure}")
        value = self.curve(x, self.x).copy()
        parts = np.ascontiguousarray(value).reshape(-1).view(float)  # a complex number is two floats
        freedom = math.inf if self.absolute_sigma else self.degrees_of_freedom or math.nan
        reach = stats.t.ppf((1 + level) / 2, freedom) * self._deviations(x, parts)
        low = (parts - reach).view(value.dtype).reshape(value.shape)
        high = (parts + reach).view(value.dtype).reshape(value.shape)
        return value[()], low[()], high[()]

    def _deviations(self, x: object, parts: Floats) -> Floats:
        """The standard error of the curve, from its change along each column of the covariance's factor.

        That needs no matrix product, which would lose all digits where parameters are almost wholly correlated.
        """
        if self.covariance_factor is None or self.imprecise or np.isnan(self.covariance_factor).any():
            return np.full(len(parts), np.nan)
        if np.isinf(self._errors).any():
            return np.full(len(parts), np.inf)
        variance = np.zeros(len(parts))
        for direction in self.covariance_factor.T:
            ahead, forward = self._moved(x, direction, parts)
            behind, backward = self._moved(x, -direction, parts)
            with np.errstate(invalid="ignore"):
                variance += ((ahead - behind) / (forward + backward)) ** 2
        return np.sqrt(variance)

    def _moved(self, x: object, direction: Floats, parts: Floats) -> tuple[Floats, Floats]:
        """The curve after a short step within the bounds, and that step. Where the curve has no value, none is made."""
        room = np.where(direction > 0, self.space.upper - self.row, self.row - self.space.lower)
        moves = direction != 0
        step = np.min(room[moves] / np.abs(direction[moves]), initial=_BAND_STEP)
        row = np.clip(self.row + step * direction, self.space.lower, self.space.upper)
        moved = np.ascontiguousarray(self.curve(x, self.space.form.decode(row))).reshape(-1).view(float)
        has_value = np.isfinite(moved)
        return np.where(has_value, moved, parts), np.where(has_value, step, 0.0)


def _with_the_digits_of(value: object, error: float) -> str:
    """A number down to the second digit of its error, or else to six digits."""
    if not isinstance(value, float):
        return str(value)
    if not (0 < error < math.inf and 0 < abs(value) < math.inf):
        return f"{value:.6g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 2), 16)}g}".rstrip(".")
