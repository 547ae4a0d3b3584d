"""The options of `metaopt estimate`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import click

from metaopt.cli import output
from metaopt.core.parameters import parameters
from metaopt.errors import InputError
from metaopt_problems.effort.commands import SEED, table_options
from metaopt_problems.effort.estimating.reuse import Reuse
from metaopt_problems.effort.tables.settings import ReadingOptions, as_reading

if TYPE_CHECKING:
    from metaopt_problems.effort.estimating.estimates import EffortBudget
    from metaopt_problems.effort.estimating.job import Prepared
    from metaopt_problems.effort.estimating.request import Request

_SIZES = ("kloc", "fp", "reused", "modified")
_OF_BOTH_TABLES = ("decimal", "ratings", "state", "category", "drop")  # with --data, the others are about the past
_PATH = click.Path(path_type=Path)
_LARGEST_RATE = 1e15
_LARGEST_BUDGET = 1e18
_BUDGET = re.compile(r"(?P<currency>[$€£]?) *(?P<amount>\d*\.?\d+(?:e\+?\d+)?) *(?P<unit>[^\d.,]*)")


def _reuse_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each parameter of the reuse model."""
    for name, each in reversed(parameters(Reuse).items()):
        words = f"Reuse: {each.help}.  [default: {each.default:g}]"
        command = click.option(f"--{name.replace('_', '-')}", metavar="N", help=words)(command)
    return command


@click.command()
@click.argument("new_projects", required=False)
@click.option("--kloc", metavar="K", help="New code, in thousands of lines. Any size may be LEAST:LIKELIEST:MOST.")
@click.option("--fp", metavar="N", help="The size in function points, in place of --kloc.")
@click.option("--language", metavar="NAME", help="Converts function points and lines: java, c... or lines per point.")
@click.option("--reused", metavar="K", help="Existing code used as it is, in the unit of the size.")
@click.option("--modified", metavar="K", help="Existing code that will be changed, likewise.")
@click.option("--set", "settings", multiple=True, metavar="DRIVER=RATING", help="As cplx=high, or any other input.")
@click.option("--data", metavar="TABLE", help="Calibrate on these past projects: a file, or a public table's name.")
@click.option(
    "--from", "saved", type=_PATH, metavar="DIR", help="Use the calibration that a solve or an estimate left."
)
@click.option("--model", metavar="SPEC", help="An effort model.  [default: COCOMO, or auto if TABLE has no ratings]")
@click.option("--level", default="0.8", metavar="SHARE", help="The interval's level, as 0.9 or 90%.  [default: 0.8]")
@click.option("--rate", type=float, metavar="COST", help="The cost of a person-month, or of the unit of effort shown.")
@click.option("--budget", metavar="EFFORT", help="Give the chance of meeting it: in the unit shown, or '40 days'.")
@click.option("--seed", type=SEED, metavar="S", help="The calibration's seed.  [default: 0]")
@click.option("--out", type=_PATH, metavar="DIR", help="The folder for the results.  [default: under runs/]")
@click.option("--no-plots", is_flag=True, help="Draw no tornado plots.")
@output.json_option
@_reuse_options
@click.option("--validate", metavar="HOW", help="How to hold past projects out: folds, loo, group or time.")
@click.option("--by", metavar="COLUMN", help="The column of groups or dates, for --validate.")
@click.option("--folds", metavar="K", help="The number of folds.")
@click.option("--repeats", metavar="R", help="The number of repeats of the folds.")
@click.option("--new-sheet", metavar="NAME", help="The sheet of NEW_PROJECTS, when --sheet is that of TABLE.")
@click.option("--new-where", multiple=True, metavar="RULE", help="Like --where, for the rows of NEW_PROJECTS.")
@table_options
def estimate(
    level: str, rate: float | None, budget: str | None, out: Path | None, no_plots: bool, as_json: bool, **options: Any
) -> None:
    """Estimate the effort of a software project or a backlog, with a range.

    Describe one project with options, or many in the file NEW_PROJECTS. The model is published COCOMO, or is calibrated
    on your own past projects with --data. A driver that you do not rate is nominal.

    \b
      metaopt estimate --kloc 40 --set cplx=high --set acap=low
      metaopt estimate --kloc 40 --data past.xlsx --rate 12000
      metaopt estimate backlog.csv --data history.csv --budget 5000
      metaopt estimate export.csv --data export.csv --new-where Version=3.0
      metaopt estimate new.csv --from runs/FOLDER
    """
    share = _as_share(level)
    if rate is not None and not 0 < rate < _LARGEST_RATE:
        raise InputError(f"--rate must be a positive number, not {rate:g}")
    limit = None if budget is None else _as_budget(budget)
    prepared = _prepare(**options)

    from metaopt.files.folder import new_folder
    from metaopt_problems.effort.estimating import estimates, page
    from metaopt_problems.effort.estimating.output import PAGE, show, write_estimates

    forecast = estimates.estimate_all(prepared, share, rate, limit)
    document = forecast.document
    for note in document["notes"]:
        output.inform(note)
    warnings = document["warnings"] if as_json else show(document)
    for warning in warnings:
        output.warn(warning)
    try:
        folder = new_folder(out, "estimate")
        document["run_dir"] = folder
        write_estimates(folder, document, page.render(forecast), prepared.to_save, not no_plots)
    except (InputError, OSError) as error:
        if out is not None:
            raise
        document["run_dir"] = None  # the user asked for no folder, so the estimate is still given
        output.warn(f"the tables and plots were not saved: {getattr(error, 'strerror', error)}")
    if as_json:
        output.print_json(document)
    elif document["run_dir"]:
        output.say(f"\nSaved in {folder}. For a manager: {folder / PAGE}", wrap=False)


def _prepare(
    new_projects: str | None, data: str | None, saved: Path | None, reading: ReadingOptions, **options: Any
) -> Prepared:
    """Check the options, read the new projects, and fit or load the model."""
    from metaopt_problems.effort.validation.splits import HOLDOUT_OPTIONS, Holdout

    given = {name: value for name, value in options.items() if value is not None}
    sizes = {name: _as_size(name, given[name]) for name in _SIZES if name in given}
    _check_sizes(new_projects, sizes, given["settings"])
    if data is not None and saved is not None:
        raise InputError("--data and --from each give the past projects: use one of them")
    needing_data = given.keys() & HOLDOUT_OPTIONS
    if new_projects is None:
        needing_data |= reading.keys() - {"ratings"}
    if data is None and needing_data:
        raise InputError(f"--{min(needing_data).replace('_', '-')} is about a table of past projects, and needs --data")

    from metaopt_problems.effort import models
    from metaopt_problems.effort.estimating.job import EstimateJob

    model = models.create(given["model"]) if "model" in given else None
    holdout = Holdout(**{name: given[name] for name in HOLDOUT_OPTIONS if name in given})
    of_new = {name: value for name, value in reading.items() if data is None or name in _OF_BOTH_TABLES}
    job = EstimateJob(_request(new_projects, sizes, given, of_new), model, given.get("seed"))
    if data is not None:
        with output.progress("Calibrating", None):
            return job.with_data(data, reading, holdout)
    if saved is not None:
        return job.with_saved(saved)
    return job.with_published()


def _request(path: str | None, sizes: dict[str, list[float]], given: dict[str, Any], of_new: ReadingOptions) -> Request:
    """The projects to estimate. `of_new` are the options on reading a table that apply to their file."""
    from metaopt_problems.effort.estimating.request import NEW, Request, Sizing, lines_per_point

    if "language" in given:
        lines_per_point(given["language"])  # refuses an unknown one
    own = {name: given[f"new_{name}"] for name in ("sheet", "where") if given.get(f"new_{name}")}
    reading = as_reading({**of_new, **own})
    unit = reading.size_unit or next((name for name in ("kloc", "fp") if name in sizes), None)
    reuse = Reuse(**{name: given[name] for name in parameters(Reuse) if name in given})
    values: dict[str, str | float] = {}
    for name, points in sizes.items():
        column = NEW if name == unit else name
        values[column] = _as_cell(points)
    values |= _assignments(given["settings"])
    return Request.of(path, values, reading, Sizing(given.get("language"), reuse, reading.size, unit))


def _as_cell(points: list[float]) -> str | float:
    """A size as a table would hold it: a number, or three points such as 30:40:70."""
    if len(points) == 1:
        return points[0]
    return ":".join(f"{point:.9f}" for point in points)


def _check_sizes(new_projects: str | None, sizes: dict[str, list[float]], settings: Sequence[str]) -> None:
    """Refuse sizes that are missing, that contradict each other, or that are out of range."""
    if new_projects is None and not sizes and not settings:
        raise click.UsageError("describe the project with --kloc or --fp, or give a file of NEW_PROJECTS")
    if new_projects is not None and sizes:
        raise InputError(f"--{next(iter(sizes))} describes one project: in {new_projects}, make it a column")
    if {"kloc", "fp"} <= sizes.keys():
        raise InputError("--kloc and --fp each give the size: use one of them")
    has_code = any(median(points) != 0 for points in sizes.values())  # then the other parts may be zero
    for name, points in sizes.items():
        for value in points:
            if not (1e-6 <= value <= 1e9 or (value == 0 and has_code)):
                raise InputError(f"--{name} must be a positive number, in the range 1e-6 to 1e9, not {value:g}")


def _as_size(name: str, text: str) -> list[float]:
    """One number, or the least, the likeliest and the most."""
    with suppress(ValueError):
        points = [float(each) for each in text.split(":")]
        if len(points) in (1, 3) and points == sorted(points):
            return points
    raise InputError(f"--{name} takes a number, or the least, likeliest and most as in 30:40:70, not {text!r}")


def _as_budget(text: str) -> EffortBudget:
    """An amount, with its unit if the text has one."""
    from metaopt_problems.effort.estimating.estimates import EffortBudget
    from metaopt_problems.effort.tables import names

    found = _BUDGET.fullmatch(text.strip().lower())
    if found:
        amount = float(found["amount"])
        written = found["currency"] + found["unit"]
        unit = names.effort_unit(written)
        if 0 < amount < _LARGEST_BUDGET and (unit or not written):
            return EffortBudget(amount, unit)
    raise InputError(f"--budget must be a positive effort, such as 5000 or '40 days', not {text!r}")


def _assignments(settings: Sequence[str]) -> dict[str, str]:
    """The values of --set, by name."""
    values: dict[str, str] = {}
    for setting in settings:
        name, _, value = map(str.strip, setting.rpartition("="))
        if not name or not value or "=" in name:
            raise InputError(f"--set takes one DRIVER=RATING, such as --set cplx=high, not {setting!r}")
        if name.lower() in map(str.lower, values):
            raise InputError(f"{name} is set twice")
        values[name] = value
    return values


def _as_share(level: str) -> float:
    """Read --level as a share: 0.9, 90% and 90 all give 0.9."""
    try:
        number = float(level.removesuffix("%"))
    except ValueError:
        number = math.nan
    share = number / 100 if level.endswith("%") or number >= 10 else number
    if not 0 < share < 1:
        raise InputError(f"--level must be a share such as 0.9 or 90%, below 100%, not {level!r}")
    return share
