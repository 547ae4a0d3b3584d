"""`metaopt compare`: effort models x tables, on the same splits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from metaopt.cli import experiment, output
from metaopt_problems.effort.commands import SEED, table_options
from metaopt_problems.effort.tables.settings import ReadingOptions

if TYPE_CHECKING:
    from metaopt_problems.effort.comparison import ModelResult

_SHOWN = ("sa", "mmre", "mdmre", "pred25", "mae", "bias")


@click.command(cls=experiment.ListingCommand)
@click.option("--data", multiple=True, required=True, metavar="D...", help="Tables of past projects: names or files.")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="SPEC...",
    help="Effort models, or all.  [default: auto, ridge, forest, and COCOMO where there are ratings]",
)
@click.option("--validate", metavar="HOW", help="How to hold projects out: folds, loo, group or time.")
@click.option("--by", metavar="COLUMN", help="The column of groups or dates, for --validate.")
@click.option("--folds", metavar="K", help="The number of folds.  [default: 3]")
@click.option("--repeats", metavar="R", help="Repeats of the folds.  [default: 5, or 1 for a large table]")
@click.option("--seed", type=SEED, default=0, metavar="S", help="Of the splits and the models.")
@experiment.runner_options
@table_options
def compare(
    data: tuple[str, ...], models: tuple[str, ...], seed: int, reading: ReadingOptions, as_json: bool, **options: Any
) -> None:
    """Compare effort models on held-out projects, with ranks, tests and a report.

    Every model meets the same splits, and the naive baselines and the team's own estimate always take part. The same
    command resumes, and more models, tables or repeats add to the folder.
    `metaopt list effort-models` names the models.

    \b
    metaopt compare --data nasa93 past.xlsx --model auto stack-rf gp
    """
    from metaopt_problems.effort import comparison
    from metaopt_problems.effort.validation.splits import HOLDOUT_OPTIONS, Holdout

    scheme = {name: options.pop(name) for name in HOLDOUT_OPTIONS}
    holdout = Holdout(shuffle=seed, **{name: value for name, value in scheme.items() if value})
    tables = comparison.load_tables(data, reading)
    for name, table in tables.items():
        for note in table.notes:
            output.inform(f"{name}: {note}")
    plan = comparison.plan_comparison(tables, models, holdout, seed)
    finished = experiment.run_plan(plan, **options)
    results = comparison.held_out_results(finished.results.rows)
    verdicts = comparison.on_own_estimates(results)
    deciding = comparison.on_deciding_projects(finished.results.rows, tables)
    if not as_json:
        for verdict in verdicts:
            output.say(f"{verdict}\n")
        _print(results)
        for sentence in deciding:
            output.say(f"{sentence}\n")
    experiment.print_findings(finished, as_json, results=results, own_estimate=verdicts, deciding_projects=deciding)


def _print(results: list[ModelResult]) -> None:
    from metaopt_problems.effort.metrics import SHORT_LABELS

    for data in dict.fromkeys(each["data"] for each in results):
        rows = []
        for result in results:
            if result["data"] == data:
                rows.append([result["model"], *(_cell(name, result["held_out"]) for name in _SHOWN)])
        output.print_table(["model", *(SHORT_LABELS[name] for name in _SHOWN)], rows, f"{data}, held out")
        output.say()


def _cell(name: str, held_out: dict[str, float] | None) -> float | str | None:
    if held_out is None:
        return None
    return held_out[name] if name == "mae" else f"{held_out[name]:.3f}"
