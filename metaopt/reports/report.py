"""Writes an experiment's report: one self-contained page, and its figures and tables as files."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2

from metaopt.files.csv_file import write_csv
from metaopt.files.storage import replacing, write_text, writing_in
from metaopt.reports.caveats import caveats
from metaopt.reports.conclusion import conclude
from metaopt.reports.evidence import Evidence
from metaopt.reports.figures.drawing import FORMATS
from metaopt.reports.results import Results
from metaopt.reports.sections import FIGURE_NAMES, Section, lay_out
from metaopt.reports.standings import Standings
from metaopt.reports.tables.markup import Best, to_latex, to_markdown
from metaopt.reports.tables.numbers import write_numbers
from metaopt.reports.words import counted


@dataclass(frozen=True)
class Summary:
    ranking: list[dict[str, Any]]  # best first
    conclusion: str
    notes: list[str]
    page: Path


def write_report(results: Results, folder: Path | str, *, plots: bool = True) -> Summary:
    """Write `report.html`, `results.csv`, `tables/` and, with `plots`, `figures/`.

    Files of an earlier report that this one lacks are removed, as they are out of date.
    """
    with writing_in(Path(folder)):
        return _write(results, Path(folder), plots)


def _write(results: Results, folder: Path, plots: bool) -> Summary:
    evidence, confirmed = Evidence(results), None
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    write_csv(folder / "results.csv", results.rows)
    if results.confirmation is not None and len(results.confirmation):
        write_csv(folder / "confirmation.csv", results.confirmation)
        confirmed = Evidence(replace(results, rows=results.confirmation, histories=None), like=evidence)
    else:
        (folder / "confirmation.csv").unlink(missing_ok=True)
    write_numbers(evidence, folder / "tables")

    sections = lay_out(evidence, confirmed, plots)
    _write_tables(sections, folder / "tables")
    pictures = _write_pictures(sections, folder / "figures")
    summary = Summary(evidence.ranking, conclude(evidence, confirmed), caveats(evidence), folder / "report.html")
    write_text(summary.page, _page(evidence, summary, sections, pictures))
    return summary


def _page(evidence: Evidence, summary: Summary, sections: Sequence[Section], pictures: dict[str, str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("metaopt.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    filled = [section for section in sections if section.tables or section.figures]
    return environment.get_template("report.html").render(
        results=evidence.results, summary=summary, size=_size(evidence), sections=filled, pictures=pictures
    )


def _size(standings: Standings) -> str:
    design, cells = standings.design, standings.cells
    parts = [
        counted(cells["competitor"].nunique(), design.competitor.noun),
        counted(len(standings.cases), design.case.noun),
        counted(len(standings.runs), "run"),
    ]
    if len(budgets := cells["budget"].dropna()):
        span = dict.fromkeys(f"{budget:,.0f}" for budget in (budgets.min(), budgets.max()))
        parts.append(f"{' to '.join(span)} evaluations a {design.run.noun}")
    return " · ".join(parts)


def _write_tables(sections: Sequence[Section], folder: Path) -> None:
    for section in sections:
        for suffix, render in ((".md", to_markdown), (".tex", to_latex)):
            path = folder / f"{section.name}{suffix}"
            if section.tables:
                write_text(path, "\n".join(map(render, section.tables)))
            else:
                path.unlink(missing_ok=True)


def _write_pictures(sections: Sequence[Section], folder: Path) -> dict[str, str]:
    """Write each figure in each format, and return the SVGs in base 64 for the page."""
    pictures = {figure.name: figure.render() for section in sections for figure in section.figures}
    for name in FIGURE_NAMES:
        for kind in FORMATS:
            if name in pictures:
                folder.mkdir(exist_ok=True)
                with replacing(folder / f"{name}.{kind}") as scratch:
                    scratch.write_bytes(pictures[name][kind])
            else:
                (folder / f"{name}.{kind}").unlink(missing_ok=True)
    return {name: base64.b64encode(picture["svg"]).decode() for name, picture in pictures.items()}
