"""The plot of one run's way to its best value."""

from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.files.messages import printable

_DECADES_FOR_LOG = 2
_SKIPPED = 500  # the plot leaves out one evaluation in so many, at the start


def draw_convergence(problem: Problem, result: Result, spec: str, label: str, axes: Any) -> None:
    """The best value against the evaluations, or its gap to a known optimum. `label` names the value."""
    evals, values = _after_the_first_guesses(result.history).T
    if problem.optimum is not None:
        values, label = np.abs(values - problem.optimum), f"{label}, less the known optimum"
    values = values.clip(-1e150, 1e150)  # matplotlib overflows on the widest ranges
    positive = values[values > 0]
    if values.min() >= 0 and len(positive) and positive.max() > 10**_DECADES_FOR_LOG * positive.min():
        axes.set_yscale("log")
        if positive.min() < 1e-250:
            values = values.clip(1e-250)
    # Most runs make nearly all their gain early, which a linear axis would squeeze against its edge.
    axes.set_xscale("log" if evals[-1] >= 1000 and axes.get_yscale() == "linear" else "linear")
    axes.step(evals, values, where="post", marker="o", markevery=[-1])
    if axes.get_xscale() == "linear":
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.locator_params("x", nbins=6, integer=True)
    if axes.get_yscale() == "log":
        axes.minorticks_off()  # they take longer to draw than all the rest
    title = f"{elided(result.algo)} on {elided(spec)}\nbest {result.fun:.6g} after {result.nfev:,} evaluations"
    axes.set(xlabel="evaluations", ylabel=label, title=title)


def _after_the_first_guesses(history: Floats) -> Floats:
    """The first few random points are often so bad that they would flatten the rest of the curve."""
    start = history[-1, 0] // _SKIPPED
    later = history[history[:, 0] > start]
    if len(later) == len(history) or len(later) < 5:
        return history
    return np.vstack([[start, history[-len(later) - 1, 1]], later])


def elided(spec: str) -> str:
    """A spec that fits in a title, with its middle left out if need be."""
    return printable(spec if len(spec) <= 44 else f"{spec[:20]}...{spec[-21:]}")
