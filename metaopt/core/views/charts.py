"""The one route of all charts, with their shared look. Text is drawn as written, never as mathtext."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.views.summary import one_line
from metaopt.files.storage import write_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. Each round of them gets another dash.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
DASHES: Final = ("-", "--", ":", "-.")
FAINT = "#bbbbbb"
PALE = "#9ecceb"
RESULT_WIDTH = 9.0  # inches
HUGE = 1e150  # matplotlib overflows on the widest ranges

_MOST_DOTS = 3000
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_INK = "#333333"
_LOOK: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#999999",
    "axes.facecolor": "white",
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.facecolor": "white",
    "font.size": 10,
    "grid.color": "#e8e8e8",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "pdf.fonttype": 42,  # publishers refuse the Type 3 fonts that a PDF gets by default
    "svg.fonttype": "none",  # text stays text, in any script
    "svg.hashsalt": "metaopt",
    "text.color": _INK,
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": _INK,
    "ytick.color": _INK,
}


def save_plot(path: Path, draw: Callable[["Axes"], None], size: tuple[float, float] = (7, 4.4)) -> None:
    """Write what `draw(axes)` draws. For several panels, it removes its axes and adds others to `axes.figure`."""
    with new_figure(size) as figure:
        draw(figure.add_subplot())
    save_figure(path, figure)


@contextmanager
def new_figure(size: tuple[float, float]) -> Iterator["Figure"]:
    """An empty figure of this size in inches, to be drawn within the block, where the shared look holds."""
    from matplotlib.ticker import LogFormatterMathtext

    from metaopt.core.views.figure import Chart, PlainLogs

    with _shared_look():
        figure = Chart(figsize=size, dpi=130, layout="constrained")
        yield figure
        for axis in (each for axes in figure.axes for each in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter(PlainLogs())
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(PlainLogs())
            axis.get_major_ticks(1)  # ticks that are made later copy their look from the first


def pictures(figure: "Figure", kinds: Sequence[str]) -> dict[str, bytes]:
    """The figure in each of these formats. It is laid out once, and carries no date."""
    found = {}
    with _shared_look():
        if (layout := figure.get_layout_engine()) is not None:
            layout.execute(figure)
            figure.set_layout_engine("none")
        for kind in kinds:
            picture = io.BytesIO()
            figure.savefig(picture, format=kind, metadata=_NO_DATE.get(kind))
            found[kind] = picture.getvalue()
    return found


def save_figure(path: Path, figure: "Figure") -> None:
    """Write a figure atomically, in the format of the path's suffix."""
    kind = path.suffix.lstrip(".")
    write_bytes(path, pictures(figure, [kind])[kind])


@contextmanager
def _shared_look() -> Iterator[None]:
    from matplotlib import rc_context
    from matplotlib.rcsetup import cycler

    lines = cycler(linestyle=DASHES) * cycler(color=COLOURS)
    with rc_context(_LOOK | {"axes.prop_cycle": lines}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def grid_shape(count: int, most_columns: int = 3) -> tuple[int, int]:
    """The rows and columns for this many panels."""
    columns = 2 if count == 4 else max(min(count, most_columns), 1)
    return math.ceil(count / columns), columns


def spans_decades(values: Floats) -> bool:
    """Whether a logarithmic scale shows the values better."""
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() / 100 > values.min())


def use_logs(axes: "Axes", which: str, ticks: int = 6) -> None:
    """Make the "x" or the "y" axis logarithmic, with its decades marked."""
    axes.set(**{f"{which}scale": "log"})
    mark_decades(getattr(axes, f"{which}axis"), ticks)


def mark_decades(axis: "Axis", ticks: int = 6) -> None:
    """Give a log scale few ticks, since they are most of the time that a figure takes."""
    from matplotlib.ticker import LogLocator, NullLocator

    axis.set_major_locator(LogLocator(numticks=ticks))
    axis.set_minor_locator(NullLocator())


def count_evaluations(axes: "Axes", in_logs: bool) -> None:
    """Make the x axis one of evaluations."""
    axes.set_xlabel("evaluations")
    if in_logs:
        use_logs(axes, "x", ticks=10)
    else:
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.locator_params("x", nbins=6, integer=True)


def some_rows(count: int) -> Ints:
    """As many of `count` rows as are worth drawing, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, _MOST_DOTS)).round().astype(np.int64)


def shades(shares: Floats) -> Floats:
    """Colours from a light blue, for 0, to a dark one, for 1."""
    return np.array([0.62, 0.80, 0.92]) + np.outer(shares.clip(0, 1), [-0.60, -0.52, -0.42])


def add_key(figure: "Figure", panels: Sequence["Axes"], note: str = "") -> None:
    """Put a legend of what is drawn in these panels under the figure, with a note."""
    if any(axes.get_legend_handles_labels()[0] for axes in panels):
        handles = [handle for axes in panels for handle in axes.get_legend_handles_labels()[0]]
        title = textwrap.fill(note[:1].upper() + note[1:], 120)
        figure.legend(handles=handles, loc="outside lower center", ncols=5, title=title, title_fontsize=9)


def heading(algo: str, subject: str) -> str:
    """The algorithm, and the problem if it has a name."""
    return f"{elided(algo, 26)} on {elided(subject, 26)}" if subject else elided(algo)


def elided(text: str, most: int = 44) -> str:
    """Users' text in one line of up to `most` letters, with its middle left out if need be."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
