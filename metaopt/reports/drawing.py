"""What the report's figures have in common."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.reports.plots import COLOURS, DASHES

WIDTH = 10.0  # inches
_LONG_DECIMAL = re.compile(r"(?<==)-?\d*\.\d{5,}(e-?\d+)?")


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    caption: str
    draw: Callable[[Any], None]
    size: tuple[float, float]


def label(name: str, width: int = 38) -> str:
    """A name in at most three short lines, with sampled values rounded."""
    name = _LONG_DECIMAL.sub(lambda found: f"{float(found[0]):.4g}", name)
    if len(name) > 3 * width:
        name = f"{name[:width]}…{name[-width:]}"
    return textwrap.fill(name.replace(",", ", ") if len(name) > width else name, width)


def style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def grid_shape(count: int, most_columns: int = 3) -> tuple[int, int]:
    columns = 2 if count == 4 else min(count, most_columns)
    return math.ceil(count / columns), columns


def panels(axes: Any, count: int, shape: tuple[int, int]) -> list[Any]:
    """Replace a figure's axes with a grid of them."""
    figure = axes.figure
    axes.remove()
    grid = figure.add_gridspec(*shape)
    return [figure.add_subplot(grid[index]) for index in range(count)]


def legend_shape(names: Sequence[str]) -> tuple[int, float]:
    """The columns of a legend under a figure, and its height in inches."""
    lines = [label(name).splitlines() or [""] for name in names]
    longest = max(len(line) for text in lines for line in text)
    columns = max(1, min(len(names), 7, 125 // (longest + 8)))
    return columns, 0.15 + math.ceil(len(names) / columns) * (0.06 + 0.15 * max(map(len, lines)))


def add_legend(figure: Any, names: Sequence[str], order: Sequence[str]) -> None:
    """A legend under the figure. Each name has the style of its place in `order`."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style(order.index(name))) for name in names]
    # The space stops matplotlib from hiding a name that starts with an underscore.
    figure.legend(
        handles, [f" {label(name)}" for name in names], loc="outside lower center", ncols=legend_shape(names)[0]
    )


def spans_decades(values: Floats) -> bool:
    """Whether a logarithmic scale shows the values better."""
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() > 30 * values.min())


def use_logs(axes: Any, which: str, ticks: int = 6) -> None:
    """A logarithmic axis with few ticks, since ticks are most of the time that a figure takes."""
    from matplotlib.ticker import LogLocator, NullLocator

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(numticks=ticks))
    axis.set_minor_locator(NullLocator())
