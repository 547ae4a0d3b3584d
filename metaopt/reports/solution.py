"""The files in which one run's result is kept: the best point, the way there, and the problem's own findings."""

import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.core.findings import Findings
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.errors import InputError
from metaopt.files.csv_file import write_csv
from metaopt.files.folder import nearby
from metaopt.files.storage import read_json, to_json, write_text
from metaopt.reports.plots import save_plot
from metaopt.reports.solution_plot import draw_convergence

FORMAT = 1
RESULT = "result.json"

_OWN_FILES = {RESULT, "run.json", "coefficients.csv", "convergence.csv", "convergence.png"}
_REQUIRED = {"problem", "algo", "seed", "evals", "seconds", "message", "success", "feasible", "maximize", "optimum"}
_REQUIRED |= {"finished", "best_value", "best", "bounds", "metrics", "labels", "notes"}


def write_solution(
    folder: Path, problem: Problem, result: Result, found: Findings, about: Mapping[str, Any], plots: bool
) -> dict[str, Any]:
    """Write the files, result.json last, and return that document. `about` adds the problem's spec and the like."""
    point = problem.space.cells(result.row)
    names = problem.space.names
    write_csv(folder / "coefficients.csv", {"name": names, "value": point, "low": problem.lower, "high": problem.upper})
    evals, values = result.history.T
    write_csv(folder / "convergence.csv", {"evals": evals.astype(np.int64), "best_value": values})
    for name, columns in found.tables.items():
        write_csv(_place(folder, name, ".csv"), columns)
    for name, document in found.documents.items():
        write_text(_place(folder, name, ".json"), to_json(document))
    if plots and len(values):
        label = found.labels.get("best_value", "best value so far")
        save_plot(folder / "convergence.png", partial(draw_convergence, problem, result, about["problem"], label))
    if plots:
        for name, draw in found.plots.items():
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
    if missing := _REQUIRED - outcome.keys():
        raise InputError(f"{folder / RESULT} is damaged: it has no {min(missing)}")
    return outcome | {"run_dir": str(folder)} if outcome["finished"] else None


def _place(folder: Path, name: str, suffix: str) -> Path:
    """A problem's file stays in the folder, and replaces none of the run's own."""
    file = re.sub(r"[^\w.-]+", "-", name) + suffix
    return folder / (f"problem-{file}" if file.lower() in _OWN_FILES else file)
