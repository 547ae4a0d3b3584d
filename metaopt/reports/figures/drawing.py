"""What the report's figures have in common: the quantity that they plot, their labels, styles and legends."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import pandas as pd

from metaopt.analysis.ranking import Ranking
from metaopt.analysis.significance import Significance
from metaopt.analysis.statistics import RELATIVE_TIE
from metaopt.core.arrays import Floats
from metaopt.core.views.charts import COLOURS, DASHES, new_figure, pictures
from metaopt.reports.words import counted, one_line, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas
    from matplotlib.typing import LineStyleType

WIDTH = 10.0  # inches
MAX_PANELS = 24
FORMATS = ("svg", "pdf")

_MAX_LINES = 2 * len(COLOURS)

_CROWDED = 1e-3  # medians within this share of the best value cannot be told apart on a plain axis


@dataclass(frozen=True)
class Figure:
    """A figure of the report, not yet drawn."""

    name: str  # of its files
    title: str
    caption: str
    draw: Callable[[Canvas], None]
    size: tuple[float, float]

    def render(self) -> dict[str, bytes]:
        """The picture in each format."""
        with new_figure(self.size) as figure:
            self.draw(figure)
            figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
        return pictures(figure, FORMATS)


def drawn_names(stats: Significance) -> list[str]:
    """The competitors that get a line: all of a bench, or the control and the leaders of a crowd."""
    chosen = stats.tested[: _MAX_LINES if len(stats.order) <= _MAX_LINES else len(COLOURS)]
    return [name for name in stats.leaders if name in chosen]


def selection(ranked: Ranking, names: Sequence[str], cases: Sequence[str]) -> str:
    """The end of a caption, if a figure does not show everything."""
    design = ranked.design
    parts = []
    if len(names) < len(ranked.order):
        parts.append(f"{len(names)} of the {counted(len(ranked.order), design.competitor.noun)}")
    if len(cases) < len(ranked.cases):
        parts.append(f"{len(cases)} of the {counted(len(ranked.cases), design.case.noun)}")
    return f" Shown: {' and '.join(parts)}." if parts else ""


def label(name: str, width: int = 38) -> str:
    """A name in a few short lines, with sampled values rounded."""
    name = one_line(shortened(name))
    if len(name) > 3 * width:
        name = f"{name[:width]}…{name[-width:]}"
    return textwrap.fill(name.replace(",", ", ") if len(name) > width else name, width)


def most_lines(labels: Sequence[str]) -> int:
    """The height of the tallest label, in lines."""
    return max(text.count("\n") + 1 for text in labels)


class LineStyle(TypedDict):
    color: str
    linestyle: LineStyleType


def style(index: int) -> LineStyle:
    """A competitor's colour and dashes, by its place."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def panels(figure: Canvas, count: int, shape: tuple[int, int]) -> list[Axes]:
    """The axes of the first `count` cells of a grid."""
    grid = figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[index]) for index in range(count)]


def legend_shape(names: Sequence[str]) -> tuple[int, float]:
    """The columns of a legend under a figure, and its height in inches."""
    labels = [label(name) for name in names]
    longest = max(len(line) for text in labels for line in text.split("\n"))
    columns = max(1, min(len(names), 7, 125 // (longest + 8)))
    return columns, 0.15 + math.ceil(len(names) / columns) * (0.06 + 0.15 * most_lines(labels))


def add_legend(figure: Canvas, names: Sequence[str], order: Sequence[str]) -> None:
    """A legend under the figure. Each name has the style of its place in `order`."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style(order.index(name))) for name in names]
    labels = [f" {label(name)}" for name in names]  # without the space, matplotlib may hide a name such as _mine
    figure.legend(handles, labels, loc="outside lower center", ncols=legend_shape(names)[0])


@dataclass(frozen=True)
class Measure:
    """Turns costs into the quantity that a figure plots.

    That is the score in its own sign or, with an `origin`, the gap to that cost, which is never less than `floor`.
    """

    name: str
    sign: float = 1.0
    origin: float | None = None
    floor: float = 0.0

    @classmethod
    def of(cls, ranked: Ranking, case: str) -> Measure:
        cells: pd.DataFrame = ranked.cells[ranked.cells["case"] == case]
        sign, optimum, floor = cells[["sign", "optimum", "floor"]].iloc[0]
        if not np.isnan(optimum):
            return cls("gap to the optimum", origin=sign * optimum, floor=floor)
        best = cells["best"].min()
        crowded = (cells["median"] < best + _CROWDED * abs(best)).sum() >= max(2, len(cells) / 3)
        if crowded and ranked.results.histories is not None:
            return cls("gap to the best found", origin=best, floor=floor + RELATIVE_TIE * abs(best))
        return cls(ranked.design.score.noun, sign)

    def __call__(self, costs: Floats) -> Floats:
        return self.sign * costs if self.origin is None else np.maximum(costs - self.origin, self.floor)
