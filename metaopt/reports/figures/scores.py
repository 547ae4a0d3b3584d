"""Figures of the final scores: box plots on each case, and the mean ranks over all cases."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from metaopt.analysis.ranking import Ranking
from metaopt.analysis.significance import AHEAD, BEHIND, Significance
from metaopt.analysis.statistics import cliques
from metaopt.core.arrays import Floats
from metaopt.core.views import charts
from metaopt.reports.figures import drawing
from metaopt.reports.figures.drawing import WIDTH, Figure, Measure, label, most_lines, selection, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MAX_DOTS = 100

_BAR = 0.45  # the height of a bar's row, where a line of text has about 1


def boxes(ranked: Ranking, names: Sequence[str]) -> Figure | None:
    """Box plots of the named competitors' runs, with a panel for each case. None if all have failed."""
    runs = ranked.runs[ranked.runs["competitor"].isin(names)]
    cases = list(runs.loc[~runs["failed"], "case"].unique()[: drawing.MAX_PANELS])
    if not cases:
        return None
    by_case = runs.groupby("case")
    labels = [label(name) for name in names]
    shape = charts.grid_shape(len(cases), 3 if max(map(len, labels)) <= 20 else 2)
    titles = [label(case, 90 // shape[1]) for case in cases]

    def draw(figure: Canvas) -> None:
        for index, axes in enumerate(drawing.panels(figure, len(cases), shape)):
            _draw_case(axes, by_case.get_group(cases[index]), names, Measure.of(ranked, cases[index]))
            if index % shape[1] == 0:
                axes.set_yticks(range(len(names)), labels)
            else:
                axes.set_yticks([])
            axes.set_title(titles[index], fontsize=10, y=1)

    caption = "A box spans the middle half around the median, its whiskers the rest within 1.5 boxes; dots lie beyond."
    if runs["failed"].any():
        caption += f" A failed {ranked.design.run.noun} is drawn at the worst value of its panel."
    height = 0.75 + 0.17 * most_lines(titles) + len(names) * (0.1 + 0.16 * most_lines(labels))
    caption += selection(ranked, names, cases)
    return Figure("boxes", "Box plots", caption, draw, (WIDTH, shape[0] * height))


def _draw_case(axes: Axes, runs: pd.DataFrame, names: Sequence[str], measure: Measure) -> None:
    rows = runs["competitor"].map(names.index)
    values = measure(runs["tied"].clip(upper=runs["tied"][~runs["failed"]].max()).to_numpy())
    logs = charts.spans_decades(values)
    _draw_boxes(axes, {row: values[rows == row] for row in rows.unique()}, logs)
    if logs:
        charts.use_logs(axes, "x", ticks=5)
    else:
        axes.locator_params(axis="x", nbins=4)
    failures = runs["failed"].groupby(rows).sum()
    for row, count in failures[failures > 0].items():
        axes.text(1.01, row, f"{count:,} failed", va="center", fontsize=8, transform=axes.get_yaxis_transform())
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=measure.name)
    axes.grid(False, axis="y")


def _draw_boxes(axes: Axes, samples: dict[int, Floats], logs: bool) -> None:
    """Horizontal box plots as four collections: `Axes.boxplot` makes seven artists a box, and is slow for many."""
    from matplotlib.collections import PolyCollection

    spans, far = zip(*(_box(values, logs) for values in samples.values()), strict=True)
    low, q1, median, q3, high = np.transpose(spans)
    rows = np.array(list(samples))
    colours = [style(row)["color"] for row in rows]
    axes.hlines(rows, low, high, colors=colours, linewidth=1)
    corners = np.transpose([[q1, q3, q3, q1], [rows - 0.3, rows - 0.3, rows + 0.3, rows + 0.3]])
    axes.add_collection(PolyCollection(list(corners), facecolors=colours, edgecolors=colours, alpha=0.4))
    axes.vlines(median, rows - 0.36, rows + 0.36, colors=colours, linewidth=2.2)
    counts = [len(values) for values in far]
    axes.scatter(np.concatenate(far), rows.repeat(counts), s=7, color=np.repeat(colours, counts), linewidths=0)


def _box(values: Floats, logs: bool) -> tuple[list[float], Floats]:
    """A box's five numbers, from whisker to whisker, and the values beyond. `logs` sets the whiskers' scale."""
    q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75])
    seen, bottom, top = map(np.log if logs else np.asarray, (values, q1, q3))
    near = np.abs(seen - (bottom + top) / 2) <= 2 * (top - bottom)
    far = np.unique(values[~near])
    if len(far) > _MAX_DOTS:
        far = np.quantile(far, np.linspace(0, 1, _MAX_DOTS), method="nearest")
    return [values.min(where=near, initial=q1), q1, median, q3, values.max(where=near, initial=q3)], far


def rank_diagram(stats: Significance) -> Figure:
    """Demšar's diagram of mean ranks, with the bars of the pairwise tests, as Benavoli et al. (2016, JMLR 17) advise.

    Each competitor has a row of its own, so that long names fit.
    """
    names = stats.leaders
    ranks = stats.order.loc[names, "mean_rank"].to_numpy()
    tests = stats.overall.pivot(index="first", columns="second", values="verdict")
    apart = tests.reindex(index=names, columns=names).isin(AHEAD + BEHIND)
    bars = [] if stats.control else cliques(apart.to_numpy())
    complete = len(names) == len(stats.order)
    low = 1 if complete else np.floor(ranks.min())
    high = len(names) if complete else np.floor(ranks.max()) + 1
    half = (len(names) + 1) // 2
    marks = {}
    if stats.control:
        marks = {stats.control: " (control)", **dict.fromkeys(apart.columns[apart.any()], " *")}
    labels = [label(name, 30) + marks.get(name, "") for name in names]
    pitch = 0.4 + 0.62 * most_lines(labels)
    depth = _BAR * len(bars) + pitch * (half + 0.5)

    def draw(figure: Canvas) -> None:
        axes = figure.add_subplot()
        reach = 0.04 * (high - low)
        annotate = partial(axes.annotate, textcoords="offset points", va="center", annotation_clip=False)
        for index, (rank, text) in enumerate(zip(ranks, labels, strict=True)):
            left = index < half
            y = _BAR * len(bars) + pitch * (index + 1 if left else len(names) - index)
            edge = low - reach if left else high + reach
            is_control = names[index] == stats.control
            colour = style(1)["color"] if is_control else "#777777"
            axes.plot([rank, rank, edge], [0, y, y], "-", color=colour, linewidth=2 if is_control else 1, clip_on=False)
            side = -1 if left else 1
            align = "right" if left else "left"
            annotate(f"{rank:.2f}", (edge, y), (4 * side, 0), ha=align, color="#777777")
            annotate(text, (edge, y), ((12 + 6 * len(f"{high:.2f}")) * side, 0), ha=align)
        for row, (first, last) in enumerate(bars, 1):
            ends = [ranks[first] - reach / 4, ranks[last] + reach / 4]
            axes.plot(ends, [_BAR * row] * 2, **style(0), linewidth=4, solid_capstyle="round", clip_on=False)
        axes.set(xlim=(low, high), ylim=(depth, 0), yticks=[])
        axes.locator_params(axis="x", integer=True, nbins=14)
        axes.xaxis.tick_top()
        axes.grid(False)
        for place, spine in axes.spines.items():
            spine.set_visible(place == "top")

    caption = _rank_caption(stats, bool(bars)) + selection(stats, names, stats.cases)
    return Figure("ranks", "Mean ranks", caption, draw, (WIDTH, 0.45 + 0.27 * depth))


def _rank_caption(stats: Significance, has_bars: bool) -> str:
    competitor = stats.design.competitor.noun
    case = stats.design.case.noun
    test = f"Wilcoxon's signed-rank test across {case}s" if stats.generalises else f"{stats.test_name} on each {case}"
    caption = "The best is on the left."
    if stats.control:
        caption += f" A star marks the {competitor}s whose final values differ from the control's by {test}."
    elif has_bars:
        caption += f" A bar joins neighbours of which none is shown to be ahead of another by {test}."
    else:
        return caption
    return f"{caption} Holm's correction is applied.{stats.too_few}"
