"""Attainment curves: the trade-offs between two objectives that runs reach."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from metaopt.analysis.fronts import attainment
from metaopt.analysis.ranking import Ranking
from metaopt.reports.figures import drawing
from metaopt.reports.figures.drawing import Figure, style

_MOST_PAIRS = 3  # of one problem's objectives


def attainment_curves(ranked: Ranking, names: Sequence[str]) -> Figure:
    objectives = ranked.results.objectives
    cases = list(ranked.runs.loc[~ranked.runs["failed"], "case"].unique())
    pairs = {case: list(combinations(range(len(objectives[case].senses)), 2)) for case in cases}
    shown = [(case, list(pair)) for case in cases for pair in pairs[case][:_MOST_PAIRS]][: drawing.MAX_PANELS]
    shape = drawing.grid_shape(len(shown))
    titles = [drawing.label(case, 100 // shape[1]) for case, _ in shown]

    def draw(figure: Any) -> None:
        for axes, panel, title in zip(drawing.panels(figure, len(shown), shape), shown, titles, strict=True):
            _draw_pair(axes, ranked, names, *panel)
            axes.set_title(title, fontsize=10, y=1)
        drawing.add_legend(figure, names, names)

    caption = (
        "Half of the runs reach each point of a line or do better, and a band runs from a quarter of them to three "
        "quarters. A cross marks the reference point."
    )
    if any(len(each) > 1 for each in pairs.values()):
        caption += f" Of more than two objectives, up to {_MOST_PAIRS} pairs are shown, whatever the other objectives."
    caption += drawing.selection(ranked, names, list(dict.fromkeys(case for case, _ in shown)))
    height = shape[0] * ((4.6 if len(shown) == 1 else 3.0) + 0.17 * drawing.most_lines(titles))
    return Figure("attainment", "Attainment", caption, draw, (drawing.WIDTH, height + drawing.legend_shape(names)[1]))


def _draw_pair(axes: Any, ranked: Ranking, names: Sequence[str], case: str, pair: list[int]) -> None:
    objectives, runs = ranked.results.objectives[case], ranked.runs[ranked.runs["case"] == case]
    signs = np.array(objectives.signs)[pair]
    reference = signs * np.array(objectives.reference)[pair]
    curves = {}
    for name, own in runs[runs["competitor"].isin(names)].groupby("competitor"):
        fronts = [signs * front[:, pair] for front in ranked.results.rows["front"].iloc[own.index[~own["failed"]]]]
        curves[name] = [attainment(fronts, len(own), share) for share in (0.25, 0.5, 0.75)]
    # The view ends past the reference point and past each median's best values, so that stray points do not squash it.
    bests = np.array([reference, *(median.min(axis=0) for _, median, _ in curves.values() if len(median))])
    low, high = np.vstack([bests, *(quartiles[0] for quartiles in curves.values())]).min(axis=0), bests.max(axis=0)
    low, high = low - 0.04 * (high - low) - 1e-300, high + 0.08 * (high - low) + 1e-12 * np.abs(high)
    grid = np.linspace(low[0], high[0], 400)
    for name, quartiles in curves.items():
        steps = (
            np.append(2 * high[1] - low[1], each[:, 1])[each[:, 0].searchsorted(grid, "right")] for each in quartiles
        )
        best, median, worst = (signs[1] * values for values in steps)
        look = style(names.index(name))
        axes.fill_between(signs[0] * grid, best, worst, color=look["color"], alpha=0.13, linewidth=0)
        axes.plot(signs[0] * grid, median, **look, linewidth=1.4, zorder=3 - names.index(name) / 100)
    axes.plot(*signs * reference, marker="x", color="black")
    x, y = (f"{drawing.label(name)} ({sense})" for name, sense in np.array(list(objectives.senses.items()))[pair])
    limits = np.sort(signs * np.array([low, high]), axis=0)
    axes.set(xlabel=x, ylabel=y, xlim=limits[:, 0], ylim=limits[:, 1])
