"""The files in which one run's result is kept: the best point, the way there, and the problem's own findings."""

import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.errors import InputError
from metaopt.core.findings import Findings
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.storage import read_json, to_json, write_text
from metaopt.reports.csv_file import write_csv
from metaopt.reports.folder import nearby
from metaopt.reports.plots import save_plot

FORMAT = 1
RESULT = "result.json"

_OWN_FILES = {RESULT, "run.json", "coefficients.csv", "convergence.csv", "convergence.png"}
_SHOWN = ("problem", "algo", "seed", "evals", "seconds", "message", "success", "feasible", "maximize", "optimum")
_DECADES_FOR_LOG = 2
_SKIPPED = 500  # the plot leaves out one evaluation in so many, at the start


def write_solution(
    folder: Path, problem: Problem, result: Result, found: Findings, about: Mapping[str, Any], plots: bool
) -> dict[str, Any]:
    """Write the files, result.json last, and return that document. `about` adds the problem's spec and the like."""
    point = [int(x) if whole and x == x else x for x, whole in zip(result.x.tolist(), problem.box.integer, strict=True)]
    names = problem.box.names
    write_csv(folder / "coefficients.csv", {"name": names, "value": point, "low": problem.lower, "high": problem.upper})
    evals, values = result.history.T
    write_csv(folder / "convergence.csv", {"evals": evals.astype(np.int64), "best_value": values})
    for name, columns in found.tables.items():
        write_csv(_place(folder, name, ".csv"), columns)
    for name, document in found.documents.items():
        write_text(_place(folder, name, ".json"), to_json(document))
    if plots and len(values):
        label = found.labels.get("best_value", "best value so far")
        save_plot(folder / "convergence.png", partial(_draw_convergence, problem, result, about["problem"], label))
    for name, draw in found.plots.items() if plots else ():
        save_plot(_place(folder, name, ".png"), draw)
    outcome = {
        "format": FORMAT,
        **about,
        **{name: getattr(result, name) for name in ("algo", "seed", "success", "feasible", "violation", "message")},
        "evals": result.nfev,
        "maximize": problem.maximize,
        "optimum": problem.optimum,
        "best_value": result.fun,
        "best": dict(zip(names, point, strict=True)),
        "bounds": {"low": problem.lower, "high": problem.upper},
        "metrics": found.metrics,
        "labels": found.labels,
        "notes": [note.replace("{run_dir}", shlex.quote(str(nearby(folder)))) for note in found.notes],
        "run_dir": str(folder),
    }
    write_text(folder / RESULT, to_json(outcome))
    return outcome


def read_finished(folder: Path) -> dict[str, Any] | None:
    """The document of a run that went to its end."""
    if not (folder / RESULT).exists():
        return None
    outcome = read_json(folder / RESULT, FORMAT)
    if missing := sorted(
        {*_SHOWN, "finished", "best_value", "best", "bounds", "metrics", "labels", "notes"} - set(outcome)
    ):
        raise InputError(f"{folder / RESULT} is damaged: it has no {missing[0]}")
    return outcome | {"run_dir": str(folder)} if outcome["finished"] else None


def _place(folder: Path, name: str, suffix: str) -> Path:
    """A problem's file stays in the folder, and replaces none of the run's own."""
    file = re.sub(r"[^\w.-]+", "-", name) + suffix
    return folder / (f"problem-{file}" if file.lower() in _OWN_FILES else file)


def _draw_convergence(problem: Problem, result: Result, spec: str, label: str, axes: Any) -> None:
    evals, values = _after_the_first_guesses(result.history).T
    if problem.optimum is not None:
        values, label = np.abs(values - problem.optimum), f"{label}, less the known optimum"
    values = values.clip(-1e150, 1e150)  # matplotlib overflows on the widest ranges
    positive = values[values > 0]
    if values.min() >= 0 and len(positive) and positive.max() > 10**_DECADES_FOR_LOG * positive.min():
        axes.set_yscale("log")
        values = values.clip(1e-250 * (positive.min() < 1e-250))
    # Most runs make nearly all their gain early, which a linear axis would squeeze against its edge.
    axes.set_xscale("log" if evals[-1] >= 1000 and axes.get_yscale() == "linear" else "linear")
    axes.step(evals, values, where="post", marker="o", markevery=[-1])
    if axes.get_xscale() == "linear":
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.locator_params("x", nbins=6, integer=True)
    title = f"{_short(result.algo)} on {_short(spec)}\nbest {result.fun:.6g} after {result.nfev:,} evaluations"
    if axes.get_yscale() == "log":
        axes.minorticks_off()  # they take longer to draw than all the rest
    axes.set(xlabel="evaluations", ylabel=label, title=title)


def _after_the_first_guesses(history: Floats) -> Floats:
    """The first few random points are often so bad that they would flatten the rest of the curve."""
    start = history[-1, 0] // _SKIPPED
    later = history[history[:, 0] > start]
    if len(later) == len(history) or len(later) < 5:
        return history
    return np.vstack([[start, history[-len(later) - 1, 1]], later])


def _short(spec: str) -> str:
    return spec if len(spec) <= 44 else f"{spec[:20]}...{spec[-21:]}"
