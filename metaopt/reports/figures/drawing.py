"""What the report's figures have in common."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.analysis.ranking import Ranking
from metaopt.analysis.significance import Significance
from metaopt.core.arrays import Floats
from metaopt.reports.plots import COLOURS, DASHES, new_figure
from metaopt.reports.words import counted, one_line, shortened

WIDTH = 10.0  # inches
MAX_PANELS = 24
FORMATS = ("svg", "pdf")

_MAX_LINES = 2 * len(COLOURS)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Publishers refuse the Type 3 fonts that a PDF gets by default. In an SVG, text stays text, in any script.
_FONTS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none"}


@dataclass(frozen=True)
class Figure:
    """A figure of the report, not yet drawn."""

    name: str  # of its files
    title: str
    caption: str
    draw: Callable[[Any], None]  # on a matplotlib figure
    size: tuple[float, float]

    def render(self) -> dict[str, bytes]:
        """The picture in each format. It is drawn and laid out once, and carries no date."""
        from matplotlib import rc_context

        pictures = {kind: io.BytesIO() for kind in FORMATS}
        with new_figure(self.size) as figure, rc_context(_FONTS):
            self.draw(figure)
            figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)
            figure.get_layout_engine().execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(pictures["svg"], format="svg", metadata={"Date": None})
            figure.savefig(pictures["pdf"], format="pdf", metadata={"CreationDate": None})
        return {kind: picture.getvalue() for kind, picture in pictures.items()}


def drawn_names(stats: Significance) -> list[str]:
    """The competitors that get a line: all of a bench, or the control and the leaders of a crowd."""
    chosen = stats.tested[: _MAX_LINES if len(stats.order) <= _MAX_LINES else len(COLOURS)]
    return [name for name in stats.leaders if name in chosen]


def selection(ranked: Ranking, names: Sequence[str], cases: Sequence[str]) -> str:
    """The end of a caption, if a figure does not show everything."""
    design, parts = ranked.design, []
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


def style(index: int) -> dict[str, Any]:
    """A competitor's colour and dashes, by its place."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def grid_shape(count: int, most_columns: int = 3) -> tuple[int, int]:
    """The rows and columns for this many panels."""
    columns = 2 if count == 4 else min(count, most_columns)
    return math.ceil(count / columns), columns


def panels(figure: Any, count: int, shape: tuple[int, int]) -> list[Any]:
    """The axes of the first `count` cells of a grid."""
    grid = figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[index]) for index in range(count)]


def legend_shape(names: Sequence[str]) -> tuple[int, float]:
    """The columns of a legend under a figure, and its height in inches."""
    labels = [label(name) for name in names]
    longest = max(len(line) for text in labels for line in text.split("\n"))
    columns = max(1, min(len(names), 7, 125 // (longest + 8)))
    return columns, 0.15 + math.ceil(len(names) / columns) * (0.06 + 0.15 * most_lines(labels))


def add_legend(figure: Any, names: Sequence[str], order: Sequence[str]) -> None:
    """A legend under the figure. Each name has the style of its place in `order`."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style(order.index(name))) for name in names]
    labels = [f" {label(name)}" for name in names]  # without the space, matplotlib may hide a name such as _mine
    figure.legend(handles, labels, loc="outside lower center", ncols=legend_shape(names)[0])


def spans_decades(values: Floats) -> bool:
    """Whether a logarithmic scale shows the values better."""
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() > 100 * values.min())


def use_logs(axes: Any, which: str, ticks: int = 6) -> None:
    """Make the "x" or the "y" axis logarithmic, with its decades marked."""
    axes.set(**{f"{which}scale": "log"})
    mark_decades(getattr(axes, f"{which}axis"), ticks)


def mark_decades(axis: Any, ticks: int = 6) -> None:
    """Few ticks, since they are most of the time that a figure takes, and labels that need no mathtext."""
    from matplotlib.ticker import LogLocator, NullLocator

    def power(value: float, _: int) -> str:
        low, high = axis.get_view_interval()
        exponent = math.log10(value)
        if (low > 1e-4 and high < 1e5) or abs(exponent - round(exponent)) > 1e-9:
            return f"{value:,g}"
        return "10" + str(round(exponent)).translate(_SUPERSCRIPTS)

    axis.set_major_locator(LogLocator(numticks=ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(power)
