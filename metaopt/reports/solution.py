"""The files in which one run's result is kept: the best point, the way there, and the problem's own findings."""

import csv
import re
import shlex
from collections.abc import Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.findings import Findings
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.spaces.space import ASINH, LOG, Space
from metaopt.errors import InputError
from metaopt.files.csv_file import write_csv
from metaopt.files.folder import nearby
from metaopt.files.messages import printable
from metaopt.files.record import updating
from metaopt.files.storage import read_json, to_json, write_text
from metaopt.reports.plots import COLOURS, save_plot
from metaopt.reports.words import counted

FORMAT = 1
RESULT = "result.json"

_OWN_FILES = {RESULT, "run.json", "coefficients.csv", "convergence.csv", "convergence.png", "evals.csv"}
_OWN_FILES |= {"front.csv", "front.png"}
_OF_RESULT = "algo", "seed", "success", "feasible", "violation", "status", "message", "failure", "failures"
_NO_JSON = "nan", "inf", "-inf"
_REQUIRED = {"problem", "algo", "seed", "evals", "seconds", "message", "success", "feasible", "maximize", "optimum"}
_REQUIRED |= {"finished", "best_value", "best", "bounds", "metrics", "labels", "notes"}

_DECADES_FOR_LOG = 2
_SKIPPED = 500  # the plot leaves out one evaluation in so many, at the start

_BETTER = {"min": "lower is better", "max": "higher is better"}
_LETTERS_ACROSS = 75  # that the names of the objectives share


def write_solution(
    folder: Path, problem: Problem, result: Result, found: Findings, about: Mapping[str, Any], plots: bool
) -> dict[str, Any]:
    """Write the files, result.json last, and return that document. `about` adds the problem's spec and the like."""
    with updating(folder) as scratch:
        if result.objectives:
            best = _write_front(scratch, problem, result, about["problem"], plots)
        else:
            best = _write_best(scratch, problem, result, about["problem"], found, plots)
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
) -> dict[str, Any]:
    space = problem.space
    low, high = np.where(np.isin(np.arange(space.dim), list(space.choices)), np.nan, [problem.lower, problem.upper])
    columns = {"name": space.names, "value": space.cells(result.row), "low": low, "high": high}
    best = {"best_value": result.fun, "best": _by_name(space, result.row), "best_value_stderr": result.fun_stderr}
    if result.stderr is not None:
        columns["stderr"] = stderr = _flat(result.stderr)
        best |= {"stderr": dict(zip(space.names, stderr, strict=True)), "correlation": result.correlation}
        best |= {"on_bound": result.on_bound, "undetermined": result.undetermined}
    write_csv(folder / "coefficients.csv", columns)
    evals, values = result.history.T
    write_csv(folder / "convergence.csv", {"evals": evals.astype(np.int64), "best_value": values})
    if plots and len(values):
        label = found.labels.get("best_value", "best value so far")
        save_plot(folder / "convergence.png", partial(_draw_convergence, problem, result, spec, label))
    return best


def _write_front(folder: Path, problem: Problem, result: Result, spec: str, plots: bool) -> dict[str, Any]:
    """`best` is the knee."""
    write_csv(folder / "front.csv", _front_columns(problem, result))
    if plots and len(result.fun):
        save_plot(folder / "front.png", partial(_draw_front, result, spec))
    front = [
        {"values": dict(zip(result.objectives, values.tolist(), strict=True)), "x": _by_name(problem.space, row)}
        for row, values in zip(result.row, result.fun, strict=True)
    ]
    knee = result.pick() if front else None
    best = {} if knee is None else front[knee]["x"]
    return {"best_value": None, "best": best, "objectives": result.objectives, "knee": knee, "front": front}


def _by_name(space: Space, row: Floats) -> dict[str, Any]:
    """A list for a variable that has a size. A choice is its option where JSON can hold that, or else its label."""
    cells = space.cells(row)
    for j, choice in space.choices.items() if np.isfinite(row).all() else ():
        option = choice.options[int(row[j])]
        if type(option) in (int, float, bool, type(None)) and str(option) == cells[j] and cells[j] not in _NO_JSON:
            cells[j] = option
    if not (space.given_names and space.form.variables):
        return dict(zip(space.names, cells, strict=True))
    each = iter(cells)
    return {name: list(islice(each, v.size)) if v.size else next(each) for name, v in space.form.variables.items()}


def _flat(shaped: Any) -> Floats:
    return np.hstack(
        [*shaped.values()] if isinstance(shaped, Mapping) else [*shaped] if np.iterable(shaped) else [shaped]
    )


def read_outcome(folder: Path) -> dict[str, Any] | None:
    """The document of a run that went to its end, or was broken off in good order."""
    if not (folder / RESULT).exists():
        return None
    outcome = read_json(folder / RESULT, FORMAT)
    if missing := _REQUIRED - outcome.keys():
        raise InputError(f"{folder / RESULT} is damaged: it has no {min(missing)}")
    return outcome | {"run_dir": str(folder)}


def read_history(folder: Path) -> Floats:
    """Empty if the file is gone or no longer as it was written."""
    try:
        with (folder / "convergence.csv").open(newline="", encoding="utf-8") as file:
            return np.array(list(csv.reader(file))[1:], float).reshape(-1, 2)
    except (OSError, ValueError):
        return np.zeros((0, 2))


def _place(folder: Path, name: str, suffix: str) -> Path:
    """A problem's file stays in the folder, and replaces none of the run's own."""
    file = re.sub(r"[^\w.-]+", "-", name) + suffix
    return folder / (f"problem-{file}" if file.lower() in _OWN_FILES else file)


def _draw_convergence(problem: Problem, result: Result, spec: str, label: str, axes: Any) -> None:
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
    title = f"{_elided(result.algo)} on {_elided(spec)}\nbest {result.fun:.6g} after {result.nfev:,} evaluations"
    axes.set(xlabel="evaluations", ylabel=label, title=title)


def _after_the_first_guesses(history: Floats) -> Floats:
    """The first few random points are often so bad that they would flatten the rest of the curve."""
    start = history[-1, 0] // _SKIPPED
    later = history[history[:, 0] > start]
    if len(later) == len(history) or len(later) < 5:
        return history
    return np.vstack([[start, history[-len(later) - 1, 1]], later])


def _elided(spec: str) -> str:
    """A spec that fits in a title, with its middle left out if need be."""
    return printable(spec if len(spec) <= 44 else f"{spec[:20]}...{spec[-21:]}")


def _front_columns(problem: Problem, result: Result) -> dict[str, Any]:
    """A row for each point: its objectives, and then its variables."""
    columns: dict[str, Any] = dict(zip(result.objectives, result.fun.T, strict=True))
    cells = [problem.space.cells(row) for row in result.row]
    for j, name in enumerate(problem.space.names):
        columns[f"{name} (variable)" if name in columns else name] = [point[j] for point in cells]
    return columns


def _draw_front(result: Result, spec: str, axes: Any) -> None:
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
    axes.set_title(f"{_elided(result.algo)} on {_elided(spec)}\n{size} after {result.nfev:,} evaluations")
