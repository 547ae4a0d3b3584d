"""One run's Pareto front, as a table and as a picture."""

from textwrap import fill
from typing import Any

import numpy as np

from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.files.messages import printable
from metaopt.reports.plots import COLOURS
from metaopt.reports.solution_plot import elided
from metaopt.reports.words import counted

_BETTER = {"min": "lower is better", "max": "higher is better"}
_LETTERS_ACROSS = 75  # that the names of the objectives share


def front_columns(problem: Problem, result: Result) -> dict[str, Any]:
    """A row for each point: its objectives, and then its variables."""
    columns: dict[str, Any] = dict(zip(result.objectives, result.fun.T, strict=True))
    cells = [problem.space.cells(row) for row in result.row]
    for j, name in enumerate(problem.space.names):
        columns[f"{name} (variable)" if name in columns else name] = [point[j] for point in cells]
    return columns


def draw_front(result: Result, spec: str, axes: Any) -> None:
    """A scatter plot for two objectives, and parallel coordinates for more. The knee stands out."""
    values, knee = result.fun.clip(-1e150, 1e150), result.pick()
    names = [printable(name) for name in result.objectives]
    senses = list(result.objectives.values())
    if len(names) == 2:
        axes.plot(*values.T, "o", markersize=3.5, label="front")
        axes.plot(*values[knee], "D", markersize=8, markeredgecolor="white", label="knee")
        axes.set(xlabel=f"{names[0]} ({_BETTER[senses[0]]})", ylabel=f"{names[1]} ({_BETTER[senses[1]]})")
        axes.legend()
    else:
        signed = values * [-1 if sense == "max" else 1 for sense in senses]
        shares = (signed - signed.min(axis=0)) / np.maximum(np.ptp(signed, axis=0), 1e-300)
        axes.plot(shares.T, "-", color=COLOURS[0], linewidth=0.7, alpha=min(0.05 + 15 / len(values), 0.7))
        axes.plot(shares[knee], "-D", color=COLOURS[1], linewidth=2.5, label="knee")
        places = np.arange(len(names))
        for k in places:
            for height, row, side in (-0.03, signed[:, k].argmin(), "top"), (1.03, signed[:, k].argmax(), "bottom"):
                axes.text(k, height, f"{values[row, k]:.3g}", ha="center", va=side, fontsize=8)
        axes.set_xticks(places, [fill(name, _LETTERS_ACROSS // len(names), max_lines=4) for name in names])
        axes.set_yticks([0, 1], ["best", "worst"])
        axes.set(ylim=(-0.12, 1.12), xlim=(-0.25, len(names) - 0.75))
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1))
    size = f"{counted(len(values), 'point')} on the front"
    axes.set_title(f"{elided(result.algo)} on {elided(spec)}\n{size} after {result.nfev:,} evaluations")
