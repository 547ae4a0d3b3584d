"""The files in which one run's result is kept: the best point, the way there, and the problem's own findings."""

import csv
import re
import shlex
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.findings import Findings
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.spaces.space import ASINH, LOG, Space
from metaopt.core.views.charts import save_figure, save_plot
from metaopt.core.views.front_figure import front_figure
from metaopt.core.views.search_figure import search_figure
from metaopt.errors import InputError
from metaopt.files.csv_file import write_csv
from metaopt.files.folder import nearby, updating
from metaopt.files.storage import read_json, to_json, write_text

FORMAT = 1
RESULT = "result.json"

_OWN_FILES = {RESULT, "run.json", "coefficients.csv", "convergence.csv", "convergence.png", "evals.csv"}
_OWN_FILES |= {"front.csv", "front.png"}
_OF_RESULT = "algo", "seed", "success", "feasible", "violation", "status", "message", "failure", "failures"
_NO_JSON = "nan", "inf", "-inf"
_REQUIRED = {"problem", "algo", "seed", "evals", "seconds", "message", "success", "feasible", "maximize", "optimum"}
_REQUIRED |= {"finished", "best_value", "best", "bounds", "metrics", "labels", "notes"}


def write_solution(
    folder: Path, problem: Problem, result: Result, found: Findings, about: Mapping[str, object], plots: bool
) -> dict[str, Any]:
    """Write the files, result.json last, and return that document. `about` adds the problem's spec and the like."""
    spec = str(about["problem"])
    with updating(folder) as scratch:
        if result.objectives:
            best = _write_front(scratch, problem, result, spec, plots)
        else:
            best = _write_best(scratch, problem, result, spec, found, plots)
        for name, columns in found.tables.items():
            write_csv(_place(scratch, name, ".csv"), columns)
        for name, document in found.documents.items():
            write_text(_place(scratch, name, ".json"), to_json(document))
        if plots:
            for name, draw in found.plots.items():
                save_plot(_place(scratch, name, ".png"), draw)
    outcome = {
        "format": FORMAT,
        **about,
        **{name: getattr(result, name) for name in _OF_RESULT},
        "evals": result.nfev,
        "maximize": problem.maximize,
        "optimum": problem.optimum,
        **best,
        "bounds": {"low": problem.lower, "high": problem.upper, "log": np.isin(problem.space.scale, (LOG, ASINH))},
        "metrics": found.metrics,
        "labels": found.labels,
        "conclusion": found.conclusion,
        "brief": list(found.brief),
        "notes": [note.replace("{run_dir}", shlex.quote(str(nearby(folder)))) for note in found.notes],
        "run_dir": str(folder),
    }
    write_text(folder / RESULT, to_json(outcome))
    return outcome


def _write_best(
    folder: Path, problem: Problem, result: Result, spec: str, found: Findings, plots: bool
) -> dict[str, object]:
    """Write the best point and the way there, and return their part of the document."""
    space = problem.space
    is_choice = np.isin(np.arange(space.dim), list(space.choices))
    low, high = np.where(is_choice, np.nan, [problem.lower, problem.upper])
    columns = {"name": space.names, "value": space.cells(result.row), "low": low, "high": high}
    best = {"best_value": result.fun, "best": _by_name(space, result.row), "best_value_stderr": result.fun_stderr}
    if len(space.conditions):
        best["inactive"] = [space.name(j) for j in np.flatnonzero(~space.active(result.row)).tolist()]
    if result.stderr is not None:
        stderr = _flat(result.stderr)
        columns["stderr"] = stderr
        best |= {"stderr": dict(zip(space.names, stderr, strict=True)), "correlation": result.correlation}
        best |= {"on_bound": result.on_bound, "undetermined": result.undetermined}
    write_csv(folder / "coefficients.csv", columns)
    evals, values = result.history.T
    write_csv(folder / "convergence.csv", {"evals": evals.astype(np.int64), "best_value": values})
    if plots and len(values):
        label = found.labels.get("best_value", "value")
        save_figure(folder / "convergence.png", search_figure(result, None, spec, label))
    return best


def _write_front(folder: Path, problem: Problem, result: Result, spec: str, plots: bool) -> dict[str, object]:
    """Write the Pareto front, and return its part of the document, in which `best` is the knee."""
    write_csv(folder / "front.csv", _front_columns(problem, result))
    if plots and len(result.fun):
        save_figure(folder / "front.png", front_figure(result, spec))
    front = [
        {"values": dict(zip(result.objectives, values.tolist(), strict=True)), "x": _by_name(problem.space, row)}
        for row, values in zip(result.row, result.fun, strict=True)
    ]
    knee = result.pick() if front else None
    best = {} if knee is None else front[knee]["x"]
    return {"best_value": None, "best": best, "objectives": result.objectives, "knee": knee, "front": front}


def _by_name(space: Space, row: Floats) -> dict[str, object]:
    """A point by its variables' names, for JSON.

    A variable that has a size gets a list. A choice is its option where JSON can hold that, or else its label.
    """
    cells = space.cells(row)
    if np.isfinite(row).all():
        for j, choice in space.choices.items():
            option = choice.options[int(row[j])]
            if type(option) in (int, float, bool, type(None)) and str(option) == cells[j] and cells[j] not in _NO_JSON:
                cells[j] = option
    if not (space.given_names and space.form.variables):
        return dict(zip(space.names, cells, strict=True))
    each = iter(cells)
    return {name: list(islice(each, v.size)) if v.size else next(each) for name, v in space.form.variables.items()}


def _flat(shaped: object) -> Floats:
    """Numbers in the shape of a point, as one row."""
    if isinstance(shaped, Mapping):
        return np.hstack(list(shaped.values()))
    return np.hstack(list(shaped)) if np.iterable(shaped) else np.array([shaped])


def read_outcome(folder: Path) -> dict[str, Any] | None:
    """The document of a run that went to its end, or was broken off in good order."""
    if not (folder / RESULT).exists():
        return None
    outcome = read_json(folder / RESULT, FORMAT)
    if missing := _REQUIRED - outcome.keys():
        raise InputError(f"{folder / RESULT} is damaged: it has no {min(missing)}")
    return outcome | {"run_dir": str(folder)}


def read_history(folder: Path) -> Floats:
    """The rows of convergence.csv. There are none if the file is gone or no longer as it was written."""
    try:
        with (folder / "convergence.csv").open(newline="", encoding="utf-8") as file:
            return np.array(list(csv.reader(file))[1:], float).reshape(-1, 2)
    except (OSError, ValueError):
        return np.zeros((0, 2))


def _place(folder: Path, name: str, suffix: str) -> Path:
    """The path for one of a problem's files. It lies in the folder, and is none of the run's own."""
    file = re.sub(r"[^\w.-]+", "-", name) + suffix
    return folder / (f"problem-{file}" if file.lower() in _OWN_FILES else file)


def _front_columns(problem: Problem, result: Result) -> dict[str, Floats | list[object]]:
    """A row for each point: its objectives, and then its variables."""
    columns: dict[str, Floats | list[object]] = dict(zip(result.objectives, result.fun.T, strict=True))
    cells = [problem.space.cells(row) for row in result.row]
    for j, name in enumerate(problem.space.names):
        columns[f"{name} (variable)" if name in columns else name] = [point[j] for point in cells]
    return columns
