"""The figure of a fitted curve: the readings, the curve with its confidence band, and the residuals."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metaopt.core.arrays import Bools, Floats
from metaopt.core.views import charts
from metaopt.core.views.charts import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Predict = Callable[[object], tuple[np.ndarray, np.ndarray, np.ndarray]]  # the curve, and the edges of its band

_GRID = 400  # points of the curve
_MOST_BARS = 200


class Readings(NamedTuple):
    """The data of a fit."""

    x: object  # as the model takes it
    kept: Bools  # shaped like the readings
    y: np.ndarray  # those that are kept, in a row; they may be complex
    sigma: Floats | None  # the standard deviation of each of those
    names: tuple[str, str]  # of x and y


def curve_figure(readings: Readings, predict: Predict, title: str) -> "Figure":
    """Draw a fit along its predictor or, if it has several, along the model's values."""
    fitted = [np.broadcast_to(each, readings.kept.shape)[readings.kept] for each in predict(readings.x)]
    x = readings.x
    has_axis = isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.shape == readings.kept.shape == (x.size,)
    along = np.asarray(x)[readings.kept] if has_axis else None
    in_logs = along is not None and _is_spaced_in_logs(along)
    x_name, y_name = readings.names
    parts: dict[str, Callable[[np.ndarray], Floats]] = {"": np.real}
    if np.iscomplexobj(readings.y):
        parts = {"real part": np.real, "imaginary part": np.imag}

    with charts.new_figure((charts.RESULT_WIDTH, 6.4)) as figure:
        grid = figure.subplots(2, len(parts), sharex="col", height_ratios=[3, 1], squeeze=False)
        for (name, part), (top, bottom) in zip(parts.items(), grid.T, strict=True):
            across = part(fitted[0]) if along is None else along
            places, band = (across, fitted) if along is None else _smooth(along, fitted, predict, in_logs)
            _draw_curve(top, places, *map(part, band))
            _draw_readings(top, across, part(readings.y), readings.sigma)
            bottom.axhline(0, color=COLOURS[1], linewidth=1)
            _draw_readings(bottom, across, part(readings.y - fitted[0]), readings.sigma)
            top.set_ylabel(f"{y_name}, {name}" if name else y_name)
            bottom.set(xlabel="the model's value" if along is None else x_name, ylabel="residual")
            if in_logs:
                charts.use_logs(bottom, "x")
        grid[0, 0].set_title(title)
        charts.add_key(figure, [grid[0, 0]])
    return figure


def _is_spaced_in_logs(x: Floats) -> bool:
    """Whether the middle reading is nearer to the middle of a log scale, as in a series of dilutions."""
    return charts.spans_decades(x) and bool(np.median(x) < x.max() / 10)


def _smooth(x: Floats, fitted: list[np.ndarray], predict: Predict, in_logs: bool) -> tuple[Floats, list[np.ndarray]]:
    """The curve and its band on a fine grid, or at the readings if the model takes no other x."""
    grid = np.geomspace(x.min(), x.max(), _GRID) if in_logs else np.linspace(x.min(), x.max(), _GRID)
    if len(np.unique(x)) < _GRID:
        with suppress(Exception):  # the user's code may hold arrays as long as the readings
            return grid, [np.broadcast_to(each, grid.shape) for each in predict(grid)]
    return x, fitted


def _draw_curve(axes: "Axes", x: Floats, value: Floats, low: Floats, high: Floats) -> None:
    order = x.argsort()[charts.some_rows(len(x))]
    axes.plot(x[order], value[order], color=COLOURS[1], label="fit", zorder=3)
    if np.isfinite(low).any():
        label = "95% confidence band"
        axes.fill_between(x[order], low[order], high[order], color=COLOURS[1], alpha=0.25, linewidth=0, label=label)


def _draw_readings(axes: "Axes", x: Floats, y: Floats, sigma: Floats | None) -> None:
    shown = charts.some_rows(len(x))
    is_few = len(x) <= _MOST_BARS
    if sigma is not None and is_few:
        axes.vlines(x, y - sigma, y + sigma, color=COLOURS[0], linewidth=0.8)
    axes.plot(x[shown], y[shown], "o", color=COLOURS[0], markersize=4 if is_few else 1.5, label="readings")
