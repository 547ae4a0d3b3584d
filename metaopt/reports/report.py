"""Writes an experiment's report: one self-contained page, and its figures and tables as files."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from metaopt.core.storage import replacing, write_text
from metaopt.reports import figures, tables
from metaopt.reports.conclusion import caveats, conclude
from metaopt.reports.csv_file import write_csv
from metaopt.reports.curves import Curves
from metaopt.reports.drawing import Figure
from metaopt.reports.effects import Effects
from metaopt.reports.markup import Best, Table, to_latex, to_markdown
from metaopt.reports.plots import render_plot, save_plot
from metaopt.reports.results import Results
from metaopt.reports.standings import Standings
from metaopt.reports.words import capital, counted

# A report need not have all of these. Those of an earlier report that it lacks are removed, as they are out of date.
_FIGURES = ("ranks", "effects", "heat-maps", "convergence", "targets", "boxes")
_TABLES = ("ranking", "confirmation", "effects", "medians", "held-out", "pairs", "details", "failures")
_OPEN_TABLES, _OPEN_ROWS = 4, 30  # a section with more starts folded


@dataclass(frozen=True)
class Summary:
    ranking: list[dict[str, Any]]  # best first
    conclusion: str
    notes: list[str]
    page: Path


@dataclass(frozen=True)
class Section:
    name: str  # of its anchor and its table files
    title: str
    tables: Sequence[Table] = ()
    figures: list[Figure] = field(default_factory=list)

    @property
    def folded(self) -> bool:
        return len(self.tables) > _OPEN_TABLES or any(len(table.rows) > _OPEN_ROWS for table in self.tables)


def write_report(results: Results, folder: Path | str, *, plots: bool = True) -> Summary:
    """Write `report.html`, `results.csv`, `tables/` and, with `plots`, `figures/`."""
    folder, standings, confirmed = Path(folder), Standings(results), None
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    write_csv(folder / "results.csv", results.rows)
    if results.confirmation is not None and len(results.confirmation):
        write_csv(folder / "confirmation.csv", results.confirmation)
        confirmed = Standings(replace(results, rows=results.confirmation, histories=None), like=standings)
    else:
        (folder / "confirmation.csv").unlink(missing_ok=True)
    _write_numbers(standings, folder / "tables")

    sections = _sections(standings, confirmed, plots)
    _write_tables(sections, folder / "tables")
    pictures = _write_pictures(sections, folder / "figures")
    summary = Summary(standings.ranking, conclude(standings, confirmed), caveats(standings), folder / "report.html")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("metaopt.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    page = environment.get_template("report.html").render(
        results=results, summary=summary, size=_size(standings), sections=sections, pictures=pictures
    )
    write_text(summary.page, page)
    return summary


def _sections(standings: Standings, confirmed: Standings | None, plots: bool) -> list[Section]:
    results, design = standings.results, standings.design
    rivals, names = len(standings.order) > 1, figures.drawn_names(standings)
    ranking = Section("ranking", "Ranking", [tables.ranking_table(standings)] if rivals else [])
    medians = Section("medians", "Medians and spread", [tables.medians_table(standings)])
    effects = Effects(standings)
    sweep = Section("effects", "Parameters", [effects.table()] if effects.factors else [])
    progress = Section("convergence", "Convergence")
    if plots and not standings.runs["failed"].all():
        if rivals:
            ranking.figures.append(figures.rank_diagram(standings))
        if effects.factors:
            sweep.figures.extend(filter(None, [effects.figure(), effects.heat_maps()]))
        medians.figures.extend(filter(None, [figures.boxes(standings, names)]))
        if results.histories is not None and (curves := Curves(standings, names)).members:
            drawn = [figures.convergence(standings, curves, names), figures.targets(standings, curves, names)]
            progress.figures.extend(filter(None, drawn))
    sections = [
        Section("confirmation", "Fresh seeds", [tables.confirmation_table(standings, confirmed)] if confirmed else []),
        sweep,
        ranking,
        medians,
        progress,
        Section("held-out", "Held-out metrics", tables.held_out_tables(standings)),
        Section("pairs", "Tests", [tables.pairs_table(standings)] if rivals else []),
        Section("details", f"Each {design.case.noun}", tables.case_tables(standings)),
        Section("failures", "Failures", [tables.failures_table(standings)] if standings.runs["failed"].any() else []),
    ]
    return [section for section in sections if section.tables or section.figures]


def _size(standings: Standings) -> str:
    design, cells = standings.design, standings.cells
    parts = [
        counted(cells["competitor"].nunique(), design.competitor.noun),
        counted(len(standings.cases), design.case.noun),
        counted(len(standings.runs), design.run.noun),
    ]
    budgets = standings.runs.groupby("case")["evals"].max().dropna()
    if len(budgets):
        span = dict.fromkeys(f"{budget:,.0f}" for budget in (budgets.min(), budgets.max()))
        parts.append(f"{' to '.join(span)} evaluations a {design.run.noun}")
    return capital(" · ".join(parts))


def _write_numbers(standings: Standings, folder: Path) -> None:
    """The numbers behind the tables, unrounded and for every competitor."""
    design, cells = standings.design, standings.cells.copy()
    names = {"case": design.case.name, "competitor": design.competitor.name}
    scores = ["best", "q1", "median", "q3", "worst", "mean"]
    cells[scores] = cells[scores].mul(cells["sign"], axis=0)
    flipped = cells["sign"] < 0
    cells.loc[flipped, ["q1", "q3"]] = cells.loc[flipped, ["q3", "q1"]].to_numpy()
    cells = cells.drop(columns=["sign", "floor", "tied", "place"]).replace([np.inf, -np.inf], np.nan)
    write_csv(folder / "summary.csv", cells.dropna(axis=1, how="all").rename(columns=names))
    write_csv(folder / "ranking.csv", pd.DataFrame(standings.ranking))
    within = standings.within if standings.tests_runs else standings.within.drop(columns=["p", "p_holm"])
    write_csv(folder / "pairs-within.csv", within.rename(columns=names))
    write_csv(folder / "pairs.csv", standings.overall)


def _write_tables(sections: Sequence[Section], folder: Path) -> None:
    found = {section.name: section.tables for section in sections}
    for name in _TABLES:
        for suffix, render in ((".md", to_markdown), (".tex", to_latex)):
            if found.get(name):
                write_text(folder / f"{name}{suffix}", "\n".join(map(render, found[name])))
            else:
                (folder / f"{name}{suffix}").unlink(missing_ok=True)


def _write_pictures(sections: Sequence[Section], folder: Path) -> dict[str, str]:
    """Write each figure as PNG and PDF, and return the PNGs in base 64 for the page."""
    found, pictures = {figure.name: figure for section in sections for figure in section.figures}, {}
    for name in _FIGURES:
        if figure := found.get(name):
            folder.mkdir(exist_ok=True)
            picture = render_plot(figure.draw, "png", figure.size)
            with replacing(folder / f"{name}.png") as scratch:
                scratch.write_bytes(picture)
            save_plot(folder / f"{name}.pdf", figure.draw, figure.size)
            pictures[name] = base64.b64encode(picture).decode()
        else:
            for suffix in (".png", ".pdf"):
                (folder / f"{name}{suffix}").unlink(missing_ok=True)
    return pictures
