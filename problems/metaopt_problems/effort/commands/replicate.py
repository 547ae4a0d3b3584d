"""`metaopt replicate`: a paper's tables and figures, as printed, as described and leak-free."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metaopt.cli import output
from metaopt.cli.experiment import ListingCommand, no_plots_option
from metaopt_problems.effort import papers
from metaopt_problems.effort.commands import SEED

if TYPE_CHECKING:
    from metaopt_problems.effort.papers.study import Replication


@click.command(cls=ListingCommand)
@click.argument("paper")
@click.option(
    "--data",
    multiple=True,
    metavar="D...",
    help="Only these of the paper's tables. For isbsg-stacking, the path of your ISBSG export.",
)
@click.option("--sheet", metavar="NAME", help="The sheet of your export, by name or number.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark of your export.")
@click.option("--repeats", type=click.IntRange(1, 100), metavar="R", help="Repeats of each validation or run.")
@click.option("--seed", type=SEED, default=0, metavar="S", help="Of the splits and the runs.")
@click.option("--workers", type=int, default=-1, metavar="N", help="Worker processes.  [default: one for each core]")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Where to write.  [default: under runs/]")
@no_plots_option
@output.json_option
def replicate(
    paper: str,
    data: tuple[str, ...],
    repeats: int | None,
    seed: int,
    workers: int,
    out: Path | None,
    no_plots: bool,
    as_json: bool,
    **reading: str | None,
) -> None:
    """Replicate a paper: its figures as printed, as described and leak-free.

    PAPER is one of gp, haco-ba, isbsg-stacking and rf-stacking.
    """
    from metaopt.evaluation.pools.pool import count_workers
    from metaopt.files.folder import new_folder, remove_unused
    from metaopt.files.storage import environment
    from metaopt_problems.effort.papers.study import Study

    folder = new_folder(out, f"replicate-{paper}")  # first, so that a bad one costs no work
    try:
        with output.progress(f"Replicating {paper}", None) as show:
            study = Study(data, seed, repeats, count_workers(workers), show, reading)
            found = papers.replicate(paper, study)
    except BaseException:
        remove_unused(folder)
        raise
    record = {"paper": paper, "data": data, "seed": seed, "repeats": repeats}
    if not as_json:
        _print(found)
    found.write(folder, record | {"versions": environment()}, plots=not no_plots)
    if as_json:
        output.print_json({**record, "run_dir": folder, **found.document()})
    else:
        output.say(f"\nAll tables and figures: {folder}", wrap=False)


def _print(found: Replication) -> None:
    from metaopt_problems.effort.papers.study import COLUMNS

    output.say(found.citation)
    for heading, held in ("What held", True), ("What did not hold", False):
        lines = [f"- {each.claim} {each.evidence}" for each in found.claims if each.held == held]
        if lines:
            output.say("\n".join([f"\n{heading}, on held-out projects and without leakage:", *lines]))
    for each in found.exhibits:
        if each.brief:
            output.say()
            headings = [COLUMNS.get(heading, heading.replace("_", " ")) for heading in each.headings]
            output.print_table(headings, each.cells, each.title)
    output.say(f"\n{found.why}")
    if found.notes:
        output.say("\n" + "\n".join(f"- {note}" for note in found.notes))
