"""`metaopt report`: write an experiment's report again."""

from dataclasses import replace
from pathlib import Path

import click

from metaopt.cli import experiment, output


@click.command()
@click.argument("folder", type=experiment.user_path, metavar="DIR")
@click.argument("others", nargs=-1, type=experiment.user_path, metavar="[OTHER.csv]...")
@click.option("--ioh", is_flag=True, help="Also export the runs in IOHprofiler's format.")
@click.option(
    "--out",
    type=experiment.user_path,
    metavar="DIR",
    help="A new folder to write in.  [default: DIR, or DIR/combined with a CSV]",
)
@experiment.control_option
@experiment.no_plots_option
@output.json_option
def report(
    folder: Path,
    others: tuple[Path, ...],
    ioh: bool,
    out: Path | None,
    control: str | None,
    no_plots: bool,
    as_json: bool,
) -> None:
    """Write the report of an experiment's folder, finished or not.

    A CSV of another library's runs is ranked beside ours.
    """
    from metaopt.analysis.names import find, short_labels
    from metaopt.experiments.store import reading
    from metaopt.files.folder import RECORD, new_folder
    from metaopt.reports.imported import add_csv
    from metaopt.reports.ioh import export_ioh
    from metaopt.reports.results import Results

    with reading(folder) as store:
        results = Results.of(store)
        for path in others:
            results = add_csv(results, path)
        if control:  # checked before a folder is made
            names = results.rows[results.design.competitor.name].unique()
            by_id = {key.id: key.label for key in store.competitors()}  # `pso` is `pso:pop=40`, if that is the default
            labels = short_labels(names, results.variants)
            results = replace(results, control=find(by_id.get(control, control), labels, "control"))
        target = folder / "combined" if others else folder
        if out or (others and not (target / RECORD).exists()):
            target = new_folder(out or target, "report")
        finished = experiment.write_findings(results, target, no_plots)
        exported = {"ioh": export_ioh(results, target)} if ioh else {}
    experiment.print_findings(finished, as_json, **exported)
    if exported and not as_json:
        output.say(f"IOHprofiler files: {exported['ioh']}", wrap=False)
