"""The figures of a comparison: ranks, convergence, targets reached and box plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metaopt.reports.curves import TARGETS, Curves
from metaopt.reports.drawing import (
    WIDTH,
    Figure,
    add_legend,
    grid_shape,
    label,
    legend_shape,
    panels,
    spans_decades,
    style,
    use_logs,
)
from metaopt.reports.standings import BETTER, WORSE, Standings
from metaopt.reports.words import counted
from metaopt.stats.ranks import cliques, critical_difference

_MAX_PANELS = 24
_MAX_LINES = 14  # seven colours in two dashes
_SWEEP_LINES = 7


def drawn_names(standings: Standings) -> list[str]:
    """The competitors that get a line: all of a bench, or the leaders of a crowd."""
    return standings.tested[: _MAX_LINES if len(standings.order) <= _MAX_LINES else _SWEEP_LINES]


def _selection(standings: Standings, names: Sequence[str], cases: Sequence[str]) -> str:
    design, parts = standings.design, []
    if len(names) < len(standings.order):
        parts.append(f"{len(names)} leading {design.competitor.noun}s of {len(standings.order):,}")
    if len(cases) < len(standings.cases):
        parts.append(f"{len(cases)} of the {counted(len(standings.cases), design.case.noun)}")
    return f" Shown: {' and '.join(parts)}." if parts else ""


def rank_diagram(standings: Standings) -> Figure:
    """Demšar's critical-difference diagram, with a row for each competitor so that long names fit."""
    design, names = standings.design, standings.tested
    ranks = standings.order["mean_rank"].to_numpy()[: len(names)]
    tests = standings.overall.pivot(index="first", columns="second", values="verdict")
    bars = cliques(tests.reindex(index=names, columns=names).isin([BETTER, WORSE]).to_numpy())
    cases, complete = len(standings.blocks), len(names) == len(standings.order)
    difference = critical_difference(len(names), cases) if cases > 1 and complete else 0.0
    half = (len(names) + 1) // 2
    labels = [label(name, 30) for name in names]
    pitch = 0.5 + 0.55 * max(text.count("\n") + 1 for text in labels)
    depth = 0.45 * len(bars) + pitch * half + 0.6

    def draw(axes: Any) -> None:
        from matplotlib.ticker import MaxNLocator

        low, high = 1, len(names) if complete else max(np.ceil(ranks.max()), 2)
        reach = 0.04 * (high - low)
        for index, (rank, text) in enumerate(zip(ranks, labels, strict=True)):
            left = index < half
            y = 0.45 * len(bars) + pitch * (index + 1 if left else len(names) - index)
            edge = low - reach if left else high + reach
            axes.plot([rank, rank, edge], [0, y, y], color="#777777", linestyle="-", linewidth=1, clip_on=False)
            text = f"{text}  {rank:.2f} " if left else f" {rank:.2f}  {text}"
            axes.text(edge, y, text, ha="right" if left else "left", va="center")
        for row, (first, last) in enumerate(bars, 1):
            ends = [ranks[first] - reach / 4, ranks[last] + reach / 4]
            axes.plot(ends, [0.45 * row] * 2, **style(0), linewidth=4, solid_capstyle="round", clip_on=False)
        if 0 < difference <= high - low:
            axes.plot([low, low + difference], [-1.7] * 2, **style(1), marker="|", markersize=8, clip_on=False)
            axes.text(low, -2.0, f"critical difference {difference:.2f}", va="bottom", fontsize=9)
        axes.set(xlim=(low, high), ylim=(depth, 0), yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=14))
        axes.xaxis.tick_top()
        axes.grid(False)
        for side, spine in axes.spines.items():
            spine.set_visible(side == "top")

    caption = f"Mean ranks, the best on the left. A bar joins {design.competitor.noun}s of which none is shown to be "
    caption += "better than another by the pairwise tests" + ("." if standings.generalises else " on what was run.")
    if difference:
        caption += (
            f" To hold beyond these {design.case.noun}s by Nemenyi's test, mean ranks must differ by {difference:.2f}."
        )
    return Figure("ranks", caption + _selection(standings, names, standings.cases), draw, (WIDTH, 1.0 + 0.27 * depth))


def _axis_name(standings: Standings, case_runs: pd.DataFrame) -> str:
    return standings.design.score.noun if np.isnan(case_runs["optimum"].iloc[0]) else "gap to the optimum"


def _as_shown(costs: Any, case_runs: pd.DataFrame) -> Any:
    """Gaps stop at the level that counts as solved. Other costs get their own sign back."""
    run = case_runs.iloc[0]
    return run["sign"] * costs if np.isnan(run["optimum"]) else np.maximum(costs, run["floor"])


def convergence(standings: Standings, curves: Curves, names: Sequence[str]) -> Figure:
    cases = list(dict.fromkeys(case for case, _ in curves.members))[:_MAX_PANELS]
    by_case, shape = curves.runs.groupby("case"), grid_shape(len(cases))

    def draw(axes: Any) -> None:
        figure = axes.figure
        for panel, case in zip(panels(axes, len(cases), shape), cases, strict=True):
            runs, medians = by_case.get_group(case), []
            for index, name in enumerate(names):
                if (case, name) in curves.members:
                    evals, costs = curves.quartiles(case, name)
                    late = evals >= evals[-1] / 150  # the first guesses would squash the part that matters
                    low, median, high = _as_shown(costs[:, late], runs)
                    panel.fill_between(evals[late], low, high, color=style(index)["color"], alpha=0.13, linewidth=0)
                    panel.plot(evals[late], median, **style(index), linewidth=1.5, zorder=3 - index / 100)
                    medians.append(median)
            use_logs(panel, "x")
            if spans_decades(np.concatenate(medians)):
                use_logs(panel, "y")
            panel.margins(x=0)
            panel.set(xlabel="evaluations", ylabel=_axis_name(standings, runs))
            panel.set_title(label(case), fontsize=10, y=1)
        add_legend(figure, [name for name in names if any((case, name) in curves.members for case in cases)], names)

    caption = "The best value so far: lines are medians over the runs, and bands span their middle half."
    height = shape[0] * (4.2 if len(cases) == 1 else 2.9) + legend_shape(names)[1]
    return Figure("convergence", caption + _selection(standings, names, cases), draw, (WIDTH, height))


def targets(standings: Standings, curves: Curves, names: Sequence[str]) -> Figure | None:
    known = set(standings.cells.loc[standings.cells["optimum"].notna(), "case"])
    cases = [case for case in standings.medians.index if case in known]
    shares = {
        name: curves.share_of_targets(name, cases)
        for name in names
        if cases and all((case, name) in curves.members for case in cases)
    }
    if not shares:
        return None

    def draw(axes: Any) -> None:
        within = curves.evals <= curves.budgets[cases].max()
        for name, share in shares.items():
            axes.plot(curves.evals[within], share[within], **style(names.index(name)))
        use_logs(axes, "x", ticks=10)
        axes.margins(x=0)
        axes.set(xlabel="evaluations", ylabel="share of targets reached", ylim=(0, 1.02))
        add_legend(axes.figure, list(shares), names)

    caption = (
        f"The share of {len(TARGETS)} targets, gaps to the optimum from 100 down to 1e-8, that runs have reached, "
        f"over {counted(len(cases), standings.design.case.noun)} with a known optimum. Higher is better."
    )
    caption += _selection(standings, names, standings.cases)
    return Figure("targets", caption, draw, (WIDTH, 4.0 + legend_shape(names)[1]))


def boxes(standings: Standings, names: Sequence[str]) -> Figure | None:
    runs = standings.runs[standings.runs["competitor"].isin(names) & ~standings.runs["failed"]]
    cases = list(runs["case"].unique()[:_MAX_PANELS])
    if not cases:
        return None
    by_case, labels = runs.groupby("case"), [label(name) for name in names]
    shape = grid_shape(len(cases))

    def draw(axes: Any) -> None:
        for number, (panel, case) in enumerate(zip(panels(axes, len(cases), shape), cases, strict=True)):
            case_runs = by_case.get_group(case)
            values = _as_shown(case_runs["gap"].fillna(case_runs["tied"]), case_runs)
            samples = {names.index(name): group.to_numpy() for name, group in values.groupby(case_runs["competitor"])}
            _draw_boxes(panel, samples)
            if spans_decades(values.to_numpy()):
                use_logs(panel, "x", ticks=5)
            else:
                panel.locator_params(axis="x", nbins=3 if shape[1] > 1 else 8)
            panel.set_yticks(*((range(len(names)), labels) if number % shape[1] == 0 else ([],)))
            panel.set(ylim=(len(names) - 0.4, -0.6), xlabel=_axis_name(standings, case_runs))
            panel.set_title(label(case, 38 if shape[1] < 3 else 30), fontsize=10, y=1)
            panel.grid(False, axis="y")

    caption = "Boxes span the middle half around the median, whiskers the rest within 1.5 boxes, and dots lie beyond."
    if standings.runs["failed"].any():
        caption += f" Failed {standings.design.run.noun}s are not drawn."
    pitch = 0.08 + 0.16 * max(text.count("\n") + 1 for text in labels)
    size = (WIDTH, shape[0] * (1.1 + pitch * len(names)))
    return Figure("boxes", caption + _selection(standings, names, cases), draw, size)


def _draw_boxes(axes: Any, samples: dict[int, np.ndarray]) -> None:
    """Horizontal box plots as four collections: `Axes.boxplot` makes seven artists a box, and is slow for many."""
    from matplotlib.cbook import boxplot_stats
    from matplotlib.collections import PolyCollection

    rows, found = np.array(list(samples)), pd.DataFrame(boxplot_stats(list(samples.values())))
    colours = np.array([style(row)["color"] for row in rows])
    axes.hlines(rows, found["whislo"], found["whishi"], colors=colours, linewidth=1)
    corners = [
        [(q1, row - 0.3), (q3, row - 0.3), (q3, row + 0.3), (q1, row + 0.3)]
        for row, q1, q3 in zip(rows, found["q1"], found["q3"], strict=True)
    ]
    axes.add_collection(PolyCollection(corners, facecolors=colours, edgecolors=colours, alpha=0.4))
    axes.vlines(found["med"], rows - 0.36, rows + 0.36, colors=colours, linewidth=2.2)
    far = [np.sort(values)[:: 1 + len(values) // 100] for values in found["fliers"]]
    counts = [len(values) for values in far]
    axes.scatter(np.concatenate(far), rows.repeat(counts), s=7, color=colours.repeat(counts), linewidths=0)
