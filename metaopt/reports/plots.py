"""Plots with one shared look. Text is drawn as written, never as mathtext."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metaopt.files.storage import write_bytes

# Okabe and Ito's colours, which colour-blind readers can tell apart. Each round of them gets another dash.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
DASHES = ("-", "--", ":", "-.")

_INK = "#333333"
_LOOK: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#999999",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 10,
    "grid.color": "#e8e8e8",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "svg.hashsalt": "metaopt",
    "text.color": _INK,
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": _INK,
    "ytick.color": _INK,
}


def save_plot(path: Path, draw: Callable[[Any], None], size: tuple[float, float] = (7, 4.4)) -> None:
    """Write what `draw(axes)` draws, atomically, in the format of the path's suffix. The size is in inches."""
    write_bytes(path, render_plot(draw, path.suffix.lstrip("."), size))


@contextmanager
def new_figure(size: tuple[float, float]) -> Iterator[Any]:
    """An empty figure, to be drawn and saved within the block, where the shared look holds."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    lines = cycler(linestyle=DASHES) * cycler(color=COLOURS)
    with rc_context(_LOOK | {"axes.prop_cycle": lines}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield Figure(figsize=size, dpi=130, layout="constrained")


def render_plot(draw: Callable[[Any], None], kind: str = "png", size: tuple[float, float] = (7, 4.4)) -> bytes:
    """The picture as bytes. For several panels, `draw` removes its axes and adds others to `axes.figure`."""
    with new_figure(size) as figure:
        draw(figure.add_subplot())
        for axes in figure.axes:
            _label_logs_plainly(axes.xaxis)
            _label_logs_plainly(axes.yaxis)
        picture = io.BytesIO()
        figure.savefig(picture, format=kind)
    return picture.getvalue()


def _label_logs_plainly(axis: Any) -> None:
    """matplotlib labels a log scale in mathtext, which is off. Label the same ticks with plain numbers."""
    from matplotlib.ticker import LogFormatterMathtext

    class Plain(LogFormatterMathtext):
        def __call__(self, x: float, pos: int | None = None) -> str:
            if not super().__call__(x):
                return ""
            return f"{x:,.12g}" if x == 0 or 1e-3 <= abs(x) < 1e7 else f"{x:.9g}".replace("e+", "e")

    if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
        axis.set_major_formatter(Plain())
    if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
        axis.set_minor_formatter(Plain())
