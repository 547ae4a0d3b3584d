"""Demšar's critical-difference diagram."""

from typing import Any

import numpy as np

from metaopt.analysis.ranks import cliques, critical_difference
from metaopt.analysis.significance import BETTER, WORSE, Significance
from metaopt.reports.figures.drawing import WIDTH, Figure, label, most_lines, selection, style

_MAX_NAMES = 20
_BAR = 0.45  # the height of a bar's row, where a line of text has about 1


def rank_diagram(stats: Significance) -> Figure:
    """Each competitor has a row of its own, so that long names fit."""
    names = stats.leaders[:_MAX_NAMES]
    ranks = stats.order["mean_rank"].to_numpy()[: len(names)]
    tests = stats.overall.pivot(index="first", columns="second", values="verdict")
    bars = cliques(tests.reindex(index=names, columns=names).isin([BETTER, WORSE]).to_numpy())
    cases = len(stats.blocks)
    complete = len(names) == len(stats.order)
    difference = critical_difference(len(names), cases) if cases > 1 and complete else 0.0
    low, high = (1, len(names)) if complete else (np.floor(ranks.min()), np.floor(ranks.max()) + 1)
    half = (len(names) + 1) // 2
    labels = [label(name, 30) for name in names]
    pitch = 0.4 + 0.62 * most_lines(labels)
    depth = _BAR * len(bars) + pitch * (half + 0.5)

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        reach = 0.04 * (high - low)
        for index, (rank, text) in enumerate(zip(ranks, labels, strict=True)):
            left = index < half
            y = _BAR * len(bars) + pitch * (index + 1 if left else len(names) - index)
            edge = low - reach if left else high + reach
            axes.plot([rank, rank, edge], [0, y, y], color="#777777", linestyle="-", linewidth=1, clip_on=False)
            look: dict[str, Any] = {"textcoords": "offset points", "va": "center", "annotation_clip": False}
            side, align = (-1, "right") if left else (1, "left")
            axes.annotate(f"{rank:.2f}", (edge, y), (4 * side, 0), ha=align, color="#777777", **look)
            axes.annotate(text, (edge, y), ((12 + 6 * len(f"{high:.2f}")) * side, 0), ha=align, **look)
        for row, (first, last) in enumerate(bars, 1):
            ends = [ranks[first] - reach / 4, ranks[last] + reach / 4]
            axes.plot(ends, [_BAR * row] * 2, **style(0), linewidth=4, solid_capstyle="round", clip_on=False)
        if 0 < difference <= high - low:
            _draw_difference(axes, low, difference)
        axes.set(xlim=(low, high), ylim=(depth, 0), yticks=[])
        axes.locator_params(axis="x", integer=True, nbins=14)
        axes.xaxis.tick_top()
        axes.grid(False)
        for place, spine in axes.spines.items():
            spine.set_visible(place == "top")

    caption = _caption(stats, bool(bars), difference) + selection(stats, names, stats.cases)
    rows = depth + 2 if difference else depth
    return Figure("ranks", "Mean ranks", caption, draw, (WIDTH, 0.45 + 0.27 * rows))


def _draw_difference(axes: Any, start: float, difference: float) -> None:
    from matplotlib.transforms import offset_copy

    above = offset_copy(axes.transData, axes.figure, y=28, units="points")
    axes.plot([start, start + difference], [0, 0], **style(1), marker="|", markersize=8, clip_on=False, transform=above)
    axes.annotate(f"critical difference {difference:.2f}", (start, 0), (0, 36), textcoords="offset points")


def _caption(stats: Significance, has_bars: bool, difference: float) -> str:
    competitor, case = stats.design.competitor.noun, stats.design.case.noun
    caption = "The best is on the left."
    if has_bars:
        caption += f" A bar joins {competitor}s of which the pairwise tests show none to be better than another"
        caption += "." if stats.generalises else " on what was run."
        caption += " Only neighbours can be joined: see the table of tests for the other pairs." + stats.too_few
    if difference:
        caption += f" By Nemenyi's test, ranks must differ by {difference:.2f} to hold on other {case}s."
    return caption
