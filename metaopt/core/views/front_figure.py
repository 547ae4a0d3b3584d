"""The figure of a run with several objectives: its front with the knee, and the hypervolume over the evaluations."""

from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.evaluations import Evaluations
from metaopt.core.views import charts
from metaopt.core.views.charts import COLOURS, HUGE, elided
from metaopt.core.views.hypervolume import hypervolume, reference_point

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from metaopt.core.result import Result

_BETTER = {"min": "lower is better", "max": "higher is better"}
_LETTERS_ACROSS = 90  # that the names of the objectives share
_STEPS = 40  # at which the hypervolume is measured
_MOST_EXACT = 3  # objectives; there are many steps, so more get a rough estimate
_SAMPLES = 2**10


def front_figure(result: "Result", subject: str = "") -> "Figure":
    """Draw a front, and its hypervolume if the run has kept its evaluations. `subject` names the problem."""
    table = result.table
    has_past = table.whole > 0 and result.success
    heights = [4.2, 2.0] if has_past else [4.2]
    with charts.new_figure((charts.RESULT_WIDTH, sum(heights) + 1.0)) as figure:
        grid = figure.add_gridspec(len(heights), 1, height_ratios=heights)
        top = figure.add_subplot(grid[0])
        if len(result.fun) and len(result.objectives) == 2:
            _draw_pair(top, result, table)
        elif len(result.fun):
            _draw_parallel(top, result, table.signs)
        found = f"a front of {len(result.fun):,}" if result.success else "nothing valid"
        top.set_title(f"{charts.heading(result.algo, subject)}: {found} after {result.nfev:,} evaluations")
        if has_past:
            _draw_hypervolumes(figure.add_subplot(grid[1]), result, table)
        charts.add_key(figure, [top], table.shortfall if table.whole else "")
    return figure


def _draw_pair(axes: "Axes", result: "Result", table: Evaluations) -> None:
    """A scatter plot of the front, and of the other evaluations that lie near it."""
    values = result.fun.clip(-HUGE, HUGE)
    extent = np.ptp(values, axis=0)
    margin = np.where(extent > 0, extent / 2, np.inf)
    others = table.values[: table.whole]
    is_feasible = table.feasible[: table.whole]
    is_near = ((others >= values.min(axis=0) - margin) & (others <= values.max(axis=0) + margin)).all(axis=1)
    _draw_dots(axes, others[is_near & ~is_feasible], charts.FAINT, "infeasible")
    _draw_dots(axes, others[is_near & is_feasible], charts.PALE, "other evaluations")
    axes.plot(*values.T, "o", markersize=4, color=COLOURS[0], label="front")
    axes.plot(*values[result.pick()], "D", markersize=9, color=COLOURS[1], markeredgecolor="white", label="knee")
    x, y = (f"{elided(name)} ({_BETTER[sense]})" for name, sense in result.objectives.items())
    axes.set(xlabel=x, ylabel=y)


def _draw_dots(axes: "Axes", values: Floats, colour: str, label: str) -> None:
    if len(values):
        axes.plot(*values[charts.some_rows(len(values))].T, "o", markersize=2, color=colour, label=label)


def _draw_parallel(axes: "Axes", result: "Result", signs: Floats) -> None:
    """Parallel coordinates: a line for each point of the front."""
    from matplotlib.collections import LineCollection

    values = result.fun.clip(-HUGE, HUGE)
    costs = values * signs
    shares = (costs - costs.min(axis=0)) / np.maximum(np.ptp(costs, axis=0), 1e-300)
    places = np.arange(len(signs))
    lines = [np.column_stack([places, line]) for line in shares]
    alpha = min(0.05 + 15 / len(values), 0.7)
    axes.add_collection(LineCollection(lines, color=COLOURS[0], linewidth=0.7, alpha=alpha))
    axes.plot([], [], color=COLOURS[0], linewidth=0.7, label="front")
    axes.plot(shares[result.pick()], "-D", color=COLOURS[1], linewidth=2.5, label="knee")
    for k in range(len(signs)):
        for height, row, side in (-0.03, costs[:, k].argmin(), "top"), (1.03, costs[:, k].argmax(), "bottom"):
            axes.text(k, height, f"{values[row, k]:.3g}", ha="center", va=side, fontsize=8)
    width = _LETTERS_ACROSS // len(signs)
    axes.set_xticks(places, [fill(elided(name, 3 * width), width) for name in result.objectives])
    axes.set_yticks([0, 1], ["best", "worst"])
    axes.set(ylim=(-0.12, 1.12), xlim=(-0.25, len(signs) - 0.75))


def _draw_hypervolumes(axes: "Axes", result: "Result", table: Evaluations) -> None:
    reference = reference_point(result.fun * table.signs) if table.reference is None else table.reference * table.signs
    axes.plot(*hypervolumes(table, reference), color=COLOURS[0])
    charts.count_evaluations(axes, in_logs=False)
    axes.set(ylabel="hypervolume", xlim=(0, None))
    corner = ", ".join(f"{each:.4g}" for each in reference * table.signs)
    axes.set_title(f"The volume that all evaluations so far dominate, up to ({elided(corner, 70)})", fontsize=9)


def hypervolumes(table: Evaluations, reference: Floats) -> tuple[Ints, Floats]:
    """Some numbers of evaluations, and the hypervolume of the feasible points among that many."""
    import moocore

    counts = np.unique(np.ceil(table.whole * np.linspace(0, 1, _STEPS + 1)[1:] ** 2).astype(np.int64))
    costs = table.values * table.signs
    is_inside = table.feasible & (costs < reference).all(axis=1)
    front = costs[:0]
    volumes = []
    for start, stop in zip([0, *counts], counts, strict=False):
        front = np.vstack([front, costs[start:stop][is_inside[start:stop]]])
        if len(front) > 1:
            front = moocore.filter_dominated(front)
        volumes.append(hypervolume(front, reference, _MOST_EXACT, _SAMPLES))
    return counts, np.maximum.accumulate(volumes)  # an estimate may waver
