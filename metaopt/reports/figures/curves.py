"""Curves of what the runs reached: convergence, the share of targets, and the attainment of two objectives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from metaopt.analysis.curves import TARGETS, Curves, attainment
from metaopt.analysis.ranking import Ranking
from metaopt.core.arrays import Floats
from metaopt.core.views import charts
from metaopt.reports.figures import drawing
from metaopt.reports.figures.drawing import Figure, Measure, style
from metaopt.reports.words import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_SPAN = 300  # curves start at the budget over this: the first guesses would squash the part that matters


def convergence(ranked: Ranking, curves: Curves, names: Sequence[str]) -> Figure:
    """The named algorithms' convergence curves, with a panel for each problem."""
    cases = list(dict.fromkeys(case for case, _ in curves.members))[: drawing.MAX_PANELS]
    drawn = [name for name in names if any((case, name) in curves.members for case in cases)]
    shape = charts.grid_shape(len(cases))
    titles = [drawing.label(case, 100 // shape[1]) for case in cases]

    def draw(figure: Canvas) -> None:
        for axes, case, title in zip(drawing.panels(figure, len(cases), shape), cases, titles, strict=True):
            _draw_convergence(axes, curves, case, names, Measure.of(ranked, case))
            axes.set_title(title, fontsize=10, y=1)
        drawing.add_legend(figure, drawn, names)

    caption = "The best value so far: lines are medians over the runs, and bands span their middle half."
    if curves.runs["failed"].any():
        caption += " A line is missing while half the runs have no feasible value."
    height = (4.0 if len(cases) == 1 else 2.6) + 0.17 * drawing.most_lines(titles)
    size = (drawing.WIDTH, shape[0] * height + drawing.legend_shape(drawn)[1])
    return Figure("convergence", "Convergence", caption + drawing.selection(ranked, names, cases), draw, size)


def _draw_convergence(axes: Axes, curves: Curves, case: str, names: Sequence[str], measure: Measure) -> None:
    shown = (curves.evals <= curves.budgets[case]) & (curves.evals >= curves.budgets[case] // _SPAN)
    evals = curves.evals[shown]
    lines = [index for index, name in enumerate(names) if (case, name) in curves.members]
    costs = np.array([curves.quartiles(case, names[index])[:, shown] for index in lines])
    # Where a quarter of the runs have nothing, the band reaches to the worst that is drawn.
    costs[:, 2] = np.minimum(costs[:, 2], costs.max(where=np.isfinite(costs), initial=-np.inf))
    values = measure(np.where(np.isfinite(costs[:, 1:2]), costs, np.nan))
    if np.isfinite(values).any():
        charts.use_logs(axes, "x")
    else:
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "most runs failed", ha="center", transform=axes.transAxes)
    if charts.spans_decades(values):
        charts.use_logs(axes, "y")
    for index, (low, median, high) in zip(lines, values, strict=True):
        axes.fill_between(evals, low, high, color=style(index)["color"], alpha=0.13, linewidth=0)
        axes.plot(evals, median, **style(index), linewidth=1.5, zorder=3 - index / 100)
    axes.margins(x=0)
    axes.set(xlabel="evaluations", ylabel=measure.name)


def targets(ranked: Ranking, curves: Curves, names: Sequence[str]) -> Figure | None:
    """The ECDF of the targets reached, over the problems whose optimum is known. None if there are none."""
    known = set(ranked.cells.loc[ranked.cells["optimum"].notna(), "case"])
    cases = [case for case in ranked.medians.index if case in known]
    shares = {
        name: curves.share_of_targets(name, cases)
        for name in names
        if cases and all((case, name) in curves.members for case in cases)
    }
    if not shares:
        return None

    def draw(figure: Canvas) -> None:
        axes = figure.add_subplot()
        budget = curves.budgets[cases].max()
        shown = (curves.evals <= budget) & (curves.evals >= min(10, budget // _SPAN))
        charts.use_logs(axes, "x", ticks=10)
        for name, share in shares.items():
            axes.plot(curves.evals[shown], share[shown], **style(names.index(name)))
        axes.margins(x=0)
        axes.set(xlabel="evaluations", ylabel="share of targets reached", ylim=(0, None))
        drawing.add_legend(figure, list(shares), names)

    caption = (
        f"The share of {len(TARGETS)} targets, gaps to the optimum from 100 down to 1e-8, that runs have reached, "
        f"over {counted(len(cases), ranked.design.case.noun)} with a known optimum. Higher is better."
    )
    size = (drawing.WIDTH, 3.8 + drawing.legend_shape(list(shares))[1])
    return Figure("targets", "Targets", caption + drawing.selection(ranked, names, ranked.cases), draw, size)


def attainment_curves(ranked: Ranking, names: Sequence[str]) -> Figure:
    """A panel for each problem with several objectives, with the named algorithms' attainment curves."""
    cases = list(ranked.runs.loc[~ranked.runs["failed"], "case"].unique())[: drawing.MAX_PANELS]
    shape = charts.grid_shape(len(cases))

    def draw(figure: Canvas) -> None:
        for axes, case in zip(drawing.panels(figure, len(cases), shape), cases, strict=True):
            section = _draw_fronts(axes, ranked, names, case)
            title = "\n".join(drawing.label(text, 100 // shape[1]) for text in (case, section) if text)
            axes.set_title(title, fontsize=10, y=1)
        drawing.add_legend(figure, names, names)

    caption = (
        "Half of the runs reach each point of a line or do better, and a band runs from a quarter of them to three "
        "quarters. A cross marks the reference point."
    )
    if any(len(ranked.results.objectives[case].senses) > 2 for case in cases):
        caption += " Of more than two objectives, the first two are drawn with the others held to the limits given."
    size = drawing.WIDTH, shape[0] * (5.0 if len(cases) == 1 else 3.4) + drawing.legend_shape(names)[1]
    return Figure("attainment", "Attainment", caption + drawing.selection(ranked, names, cases), draw, size)


def _draw_fronts(axes: Axes, ranked: Ranking, names: Sequence[str], case: str) -> str:
    """Draw the attainment curves of one problem's first two objectives, and return words for the limits on the others.

    About half of all the points lie within those limits.
    """
    objectives = ranked.results.objectives[case]
    runs = ranked.runs[ranked.runs["case"] == case]
    rows = runs.index[~runs["failed"]]
    costs = {row: ranked.results.rows["front"].iloc[row] * objectives.signs for row in rows}
    others = np.vstack(list(costs.values()))[:, 2:]
    limits = np.quantile(others, 0.5 ** (1 / others.shape[1]), axis=0) if others.size else np.empty(0)
    within = {row: front[(front[:, 2:] <= limits).all(axis=1), :2] for row, front in costs.items()}
    curves = {}
    for name, own in runs[runs["competitor"].isin(names)].groupby("competitor"):
        fronts = [within[row] for row in own.index if len(within.get(row, ()))]
        curves[str(name)] = [attainment(fronts, len(own), share) for share in (0.25, 0.5, 0.75)]
    signs = np.array(objectives.signs)
    _draw_curves(axes, curves, names, signs[:2], (signs * objectives.reference)[:2])
    axes.set(xlabel=drawing.label(objectives.labels[0]), ylabel=drawing.label(objectives.labels[1]))
    held = zip(list(objectives.senses)[2:], signs[2:], limits, strict=True)
    return ", ".join(f"{name} {'≤' if sign > 0 else '≥'} {sign * limit:.3g}" for name, sign, limit in held)


def _draw_curves(
    axes: Axes, curves: dict[str, list[Floats]], names: Sequence[str], signs: Floats, reference: Floats
) -> None:
    # The view ends past the reference point and past each median's best values, so that stray points do not squash it.
    bests = np.array([reference, *(median.min(axis=0) for _, median, _ in curves.values() if len(median))])
    low = np.vstack([bests, *(quartiles[0] for quartiles in curves.values())]).min(axis=0)
    high = bests.max(axis=0)
    extent = high - low
    low = low - 0.04 * extent - 1e-300
    high = high + 0.08 * extent + 1e-12 * np.abs(high)
    grid = np.linspace(low[0], high[0], 400)
    beyond = 2 * high[1] - low[1]  # out of sight, for where a curve has not begun

    def along_grid(corners: Floats) -> Floats:
        return signs[1] * np.append(beyond, corners[:, 1])[corners[:, 0].searchsorted(grid, "right")]

    for name, quartiles in curves.items():
        best, median, worst = map(along_grid, quartiles)
        look = style(names.index(name))
        axes.fill_between(signs[0] * grid, best, worst, color=look["color"], alpha=0.13, linewidth=0)
        axes.plot(signs[0] * grid, median, **look, linewidth=1.4, zorder=3 - names.index(name) / 100)
    axes.plot(*signs * reference, marker="x", color="black")
    limits = np.sort(signs * np.array([low, high]), axis=0)
    axes.set(xlim=limits[:, 0], ylim=limits[:, 1])
