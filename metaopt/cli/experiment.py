"""What the commands that run an experiment share: their options, and the way from a plan to a printed report."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import count, pairwise
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from metaopt.cli import output

if TYPE_CHECKING:
    from metaopt.experiments.plan import Plan
    from metaopt.reports.report import Summary
    from metaopt.reports.results import Results

_MOST_RANKED = 15

Decorator = Callable[[Callable[..., None]], Callable[..., None]]  # of a command's function


class Finished(NamedTuple):
    """An experiment's folder, its runs, and what its report concluded."""

    folder: Path
    results: Results
    summary: Summary


class ListingCommand(click.Command):
    """Lets a repeatable option take several words: `--algo a b` is `--algo a --algo b`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable = {name for each in self.params if getattr(each, "multiple", False) for name in each.opts}
        spelled: list[str] = []
        listing = None
        for word in args:
            if word.startswith("-"):
                listing = next((name for name in repeatable if word.partition("=")[0] == name), None)
            elif listing and spelled[-1] != listing and not word.lower().endswith(".toml"):
                spelled.append(listing)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def user_path(text: str) -> Path:
    """A path with its tilde expanded, which the shell does not do in `--out=~/x`."""
    return Path(expanduser(text))


def with_options(*options: Decorator) -> Decorator:
    """One decorator for several of click's options, which keep their order in the help."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


control_option = click.option(
    "--control", metavar="ALGO", help="Test all the others against this one, in a table of mean ± sd with +/=/−."
)
no_plots_option = click.option("--no-plots", is_flag=True, help="Leave the figures out of the report.")

runner_options = with_options(
    click.option("--workers", type=int, metavar="N", help="Local worker processes.  [default: one for each core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers instead."),
    click.option(
        "--out",
        type=user_path,
        metavar="DIR",
        help="The folder to fill or resume.  [default: one under runs/, named after the plan]",
    ),
    no_plots_option,
    output.json_option,
)
"""Gives `as_json`, and the keywords of `run_plan`."""


def optimization_options(runs: int) -> Decorator:
    """The options that `bench` and `sweep` share. `runs` is the default of `--runs`."""
    return with_options(
        click.option(
            "--algo",
            "algos",
            multiple=True,
            metavar="SPEC...",
            help="Algorithms, such as pso de:pop=30, or with a name, as small=de:pop=10.",
        ),
        click.option(
            "--problem",
            "problems",
            multiple=True,
            metavar="SPEC...",
            help="Problems, such as rastrigin:dim=30, bbob:function=1..24 or model.py:cost:bounds=-5:5,dim=10.",
        ),
        click.option("--runs", metavar="N", help=f"Runs of each algorithm on each problem.  [default: {runs}]"),
        click.option("--evals", "max_evals", metavar="N", help="Each run's budget.  [default: the problem's own]"),
        click.option("--max-time", metavar="SECONDS", help="End each run after this long, and a worker that hangs."),
        click.option("--seed", type=int, metavar="S", help="From which every run's seed is derived.  [default: 0]"),
    )


def run_plan(plan: Plan, *, workers: int | None, scheduler: str | None, out: Path | None, no_plots: bool) -> Finished:
    """Run or resume a plan with progress on standard error, and write its report."""
    from metaopt.benchmarking import experiment
    from metaopt.core import interrupts
    from metaopt.experiments.runner import UnlikeResults, choose_pool

    command = shlex.join(["metaopt", *sys.argv[1:]])
    for folder in _default_folders(plan) if out is None else [out]:
        try:
            with (
                interrupts.guarded(terminate=True, on_hang=interrupts.end_program),
                experiment(plan, folder, choose_pool(plan, workers, scheduler), True, command) as results,
            ):
                return write_findings(results, folder, no_plots)
        except UnlikeResults as unlike:
            if out is not None:
                raise
            output.inform(f"{folder} holds results {unlike.why}. The runs start again in a new folder.")
        except KeyboardInterrupt:
            if folder.is_dir():
                output.inform(f"The finished runs are saved in {folder}. The same command resumes.")
            raise
    raise AssertionError("a new folder refuses no plan")


def _default_folders(plan: Plan) -> Iterator[Path]:
    """The latest folder of this plan, and then new ones."""
    base = plan.default_folder
    names = (base.with_name(f"{base.name}-{number}") if number > 1 else base for number in count(1))
    return (folder for folder, following in pairwise(names) if not following.exists())


def write_findings(results: Results, folder: Path, no_plots: bool) -> Finished:
    """Write the report. Failed runs are a warning, and if none succeeded an error."""
    from metaopt.errors import InputError
    from metaopt.experiments.runs import OK
    from metaopt.reports.report import write_report

    summary = write_report(results, folder, plots=not no_plots)
    if failures := results.describe_failures():
        if not (results.rows["status"] == OK).any():
            raise InputError(f"{failures}. All are listed in {folder / 'results.csv'}")
        output.warn(failures)
    return Finished(folder, results, summary)


def print_findings(finished: Finished, as_json: bool, **more: object) -> None:
    """Print the ranking and what may be concluded. `more` holds further keys for the JSON document."""
    from metaopt.experiments.runs import OK

    folder, results, summary = finished
    if as_json:
        counts = {"runs": len(results.rows), "failed": int((results.rows["status"] != OK).sum())}
        verdict = {"ranking": summary.ranking, "conclusion": summary.conclusion, "notes": summary.notes}
        if results.is_sweep:
            verdict["use"] = summary.use
        output.print_json({"run_dir": folder, "report": summary.page, **counts, **verdict, **more})
        return
    role = results.design.competitor
    shown = summary.ranking[:_MOST_RANKED]
    keys = ["rank", "label", "mean_rank", "wins", "ties", "runs", "failed"]
    if any(entry["label"] != entry[role.name] for entry in shown):
        keys.append(role.name)
    headings = [{"label": role.noun, role.name: "spec"}.get(key, key.replace("_", " ")) for key in keys]
    output.print_table(headings, ([entry[key] for key in keys] for entry in shown))
    if len(summary.ranking) > _MOST_RANKED:
        output.say(f"... and {len(summary.ranking) - _MOST_RANKED:,} more")
    output.say("\n" + "\n".join([summary.conclusion, *summary.notes]))
    output.say(f"\nReport: {summary.page}", wrap=False)
    if summary.use:
        output.say(f"The setting to use: --algo {_as_one_word(summary.use)}", wrap=False)


def _as_one_word(spec: str) -> str:
    """A spec as this system's shell needs it."""
    return subprocess.list2cmdline([spec]) if os.name == "nt" else shlex.quote(spec)
