"""A sweep's parameters: the effect of each, and heat maps of pairs."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from metaopt.analysis.effects import BEATEN, MAX_LEVELS, Effects, Factor, Response
from metaopt.analysis.names import stem
from metaopt.core.views import charts
from metaopt.reports.figures import drawing
from metaopt.reports.figures.drawing import Figure, style
from metaopt.reports.words import digits_to_distinguish, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure as Canvas

_MAX_LINES = 7
_MAX_MAPS = 6


def effect_lines(effects: Effects) -> Figure:
    """A panel for each parameter of a sweep, with its effect on the runs' ranks."""
    factors = effects.factors[: drawing.MAX_PANELS]
    lines = [_lines(effects.runs, factor) for factor in factors]
    names = list(dict.fromkeys(name for line in lines for name in line.unique()[:_MAX_LINES]))
    shape = charts.grid_shape(len(factors))

    def draw(figure: Canvas) -> None:
        for axes, factor, line in zip(drawing.panels(figure, len(lines), shape), factors, lines, strict=True):
            _draw_effect(axes, effects.response(factor), factor, line[line.isin(names)], names)
            axes.set_title(f"explains {effects.shares[factor]:.0%}" if factor in effects.shown else "no effect shown")
        if len(names) > 1:
            drawing.add_legend(figure, names, names)

    caption = "The median run at each value, and the middle half of the runs, over all values of the other parameters."
    if any(factor.binned for factor in factors):
        caption += " Sampled values of those do not average out, so a line may zigzag by chance."
    height = shape[0] * 3.2 + (drawing.legend_shape(names)[1] if len(names) > 1 else 0)
    return Figure("effects", "Effects", caption, draw, (min(drawing.WIDTH, 2 + 5 * shape[1]), height))


def _lines(runs: pd.DataFrame, factor: Factor) -> pd.Series:
    """Which line each run belongs to: different algorithms, or different problems, are not pooled."""
    runs = runs.loc[factor.levels.index]
    algorithm = _stems(runs["spec"])
    problem = _stems(runs["case"])
    if factor.varied.of_case and problem.nunique() > 1:
        return algorithm + " on " + problem
    return algorithm


def _stems(specs: pd.Series) -> pd.Series:
    return specs.map({spec: stem(spec) for spec in specs.unique()})


def _draw_effect(axes: Axes, response: Response, factor: Factor, line: pd.Series, names: list[str]) -> None:
    found = pd.DataFrame({share: response.quantile([line, factor.levels], share) for share in (0.25, 0.5, 0.75)})
    found = found.where(np.isfinite(found))
    for name, part in found.groupby(level=0):
        levels = part.index.get_level_values(1)
        look = style(names.index(name))
        axes.fill_between(levels, part[0.25], part[0.75], color=look["color"], alpha=0.15, linewidth=0)
        axes.plot(levels, part[0.5], **look, marker="o", markersize=4)
    if response.name == BEATEN:
        axes.set_ylim(0, 100)
    elif charts.spans_decades(found.to_numpy()):
        charts.use_logs(axes, "y")
    axes.set_ylabel(response.name)
    _label_levels(axes.xaxis, factor)


def heat_maps(effects: Effects) -> Figure | None:
    """The joint effects of the pairs of parameters that matter most. None if no two were varied together."""
    met = [(a, b) for a, b in combinations(effects.factors, 2) if a.levels.index.isin(b.levels.index).any()]
    met.sort(key=lambda pair: -sum(effects.shares[factor] for factor in pair))
    pairs = [pair for pair in met if set(pair) <= set(effects.shown)][:_MAX_MAPS] or met[:1]
    if not pairs:
        return None
    shape = charts.grid_shape(len(pairs), most_columns=2)

    def draw(figure: Canvas) -> None:
        for axes, pair in zip(drawing.panels(figure, len(pairs), shape), pairs, strict=True):
            _draw_map(axes, effects.response(*pair), *pair)

    caption = "The median run for each pair of values. Yellow is better, and white was not tried or failed."
    if len(pairs) < len(met):
        caption += f" Shown: {len(pairs)} of the {len(met)} pairs, by the size of their effects."
    return Figure("heat-maps", "Heat maps", caption, draw, (min(drawing.WIDTH, 2 + 5 * shape[1]), shape[0] * 4.0))


def _draw_map(axes: Axes, response: Response, across: Factor, up: Factor) -> None:
    medians = response.quantile([up.levels, across.levels]).unstack()
    values = np.ma.masked_invalid(medians.reindex(index=range(len(up.names)), columns=range(len(across.names))))
    logs = response.name != BEATEN and charts.spans_decades(values.compressed())
    colours = "viridis" if response.higher_is_better else "viridis_r"
    x_edges = np.arange(len(across.names) + 1) - 0.5
    y_edges = np.arange(len(up.names) + 1) - 0.5
    mesh = axes.pcolormesh(x_edges, y_edges, values, cmap=colours, norm="log" if logs else None)
    bar = axes.figure.colorbar(mesh, ax=axes, label=response.name)
    if logs:
        charts.mark_decades(bar.ax.yaxis)
    if max(values.shape) <= 6 and values.count():
        digits = min(7, digits_to_distinguish([values.min(), np.ma.median(values), values.max()], least=3))
        for (row, column), value in np.ma.ndenumerate(values):
            is_high = np.greater(mesh.norm(value), 0.5)
            ink = "black" if is_high == response.higher_is_better else "white"
            axes.text(column, row, number(value, digits), ha="center", va="center", color=ink, fontsize=8)
    axes.grid(False)
    _label_levels(axes.xaxis, across)
    _label_levels(axes.yaxis, up)


def _label_levels(axis: Axis, factor: Factor) -> None:
    step = 1 + (len(factor.names) - 1) // MAX_LEVELS
    names = [drawing.label(name, 20) for name in factor.names[::step]]
    places = range(0, len(factor.names), step)
    if axis is axis.axes.xaxis and sum(len(name) + 2 for name in names) > 34:
        axis.set_ticks(places, names, fontsize=9, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axis.set_ticks(places, names, fontsize=9)
    axis.set_label_text(factor.varied.column)
