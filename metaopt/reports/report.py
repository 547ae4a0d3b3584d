"""Writes an experiment's report: one self-contained page, and its figures and tables as files."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.analysis.curves import Curves
from metaopt.analysis.effects import Effects
from metaopt.analysis.ranking import Ranking, spec_to_use
from metaopt.analysis.significance import Significance
from metaopt.files.csv_file import write_csv
from metaopt.files.folder import updating
from metaopt.files.storage import write_bytes, write_text, writing_in
from metaopt.reports.conclusion import caveats, conclude
from metaopt.reports.figures.curves import attainment_curves, convergence, targets
from metaopt.reports.figures.drawing import Figure, drawn_names
from metaopt.reports.figures.scores import boxes, rank_diagram
from metaopt.reports.figures.sweep import effect_lines, heat_maps
from metaopt.reports.markup import Best, TextTable, column_blocks, render_page, to_latex, to_markdown
from metaopt.reports.results import Results
from metaopt.reports.tables.cases import (
    confirmation_table,
    control_numbers,
    control_table,
    medians_table,
    needed_table,
    shown_cases,
)
from metaopt.reports.tables.overall import (
    effects_table,
    failures_table,
    key_table,
    pairs_table,
    ranking_table,
    reference_table,
)
from metaopt.reports.words import counted

_FEW_CASES = 6  # up to which every leader gets a box
_OPEN_TABLES = 4  # a section with more starts folded
_OPEN_ROWS = 32  # and so does one with a longer table

_SCORES = ["best", "q1", "median", "q3", "worst", "mean"]


@dataclass(frozen=True)
class Summary:
    """What a report found, for a command or a program to show."""

    ranking: list[dict[str, str | float]]  # best first
    conclusion: str
    notes: list[str]
    page: Path
    use: str = ""  # the spec of a sweep's best setting


def write_report(results: Results, folder: Path | str, *, plots: bool = True) -> Summary:
    """Write `report.html`, `results.csv`, `tables/` and, with `plots`, `figures/`.

    Files of an earlier report that this one lacks are removed, as they are out of date. A file that metaopt did not
    write, or that has been edited since, is never touched: if one is in the way, an `InputError` names it.
    """
    folder = Path(folder)
    with writing_in(folder), updating(folder, replaces=("confirmation.csv", "tables/", "figures/")) as scratch:
        return replace(_write(results, scratch, plots), page=folder / "report.html")


def _write(results: Results, folder: Path, plots: bool) -> Summary:
    stats = Significance(results, control=results.control)
    confirmed = None
    write_csv(folder / "results.csv", results.rows.drop(columns="front", errors="ignore"))
    if "front" in results.rows:
        write_csv(folder / "fronts.csv", _points(results))
    if fresh := results.fresh:
        write_csv(folder / "confirmation.csv", fresh.rows.drop(columns="front", errors="ignore"))
        confirmed = Significance(fresh, like=stats)
    _write_numbers(stats, folder / "tables")

    effects = Effects(stats)
    sections = lay_out(stats, confirmed, effects, plots)
    _write_tables(sections, folder / "tables")
    pictures = _write_pictures(sections, folder / "figures")
    use = spec_to_use(stats, confirmed)
    summary = Summary(stats.ranking, conclude(stats, confirmed, effects), caveats(stats), folder / "report.html", use)
    write_text(summary.page, _page(stats, summary, sections, pictures))
    return summary


def _points(results: Results) -> pd.DataFrame:
    """A row for each point of each run's front, with a column for each objective."""
    rows = results.rows.dropna(subset="front").reset_index(drop=True)
    keys = rows[["problem", "algo", "run"]].loc[rows.index.repeat(rows["front"].map(len))].reset_index(drop=True)
    values = [
        pd.DataFrame(np.vstack(list(fronts)), columns=list(results.objectives[case].senses))
        for case, fronts in rows.groupby("problem", sort=False)["front"]
    ]
    return pd.concat([keys, pd.concat(values, ignore_index=True)], axis=1)


def _page(stats: Significance, summary: Summary, sections: Sequence[Section], pictures: dict[str, str]) -> str:
    return render_page(
        "metaopt.reports",
        "report.html",
        results=stats.results,
        summary=summary,
        size=_size(stats),
        sections=[section for section in sections if section.tables or section.figures],
        pictures=pictures,
        column_blocks=column_blocks,
        is_best=lambda cell: isinstance(cell, Best),
    )


def _size(ranked: Ranking) -> str:
    design = ranked.design
    cells = ranked.cells
    parts = [
        counted(cells["competitor"].nunique(), design.competitor.noun),
        counted(len(ranked.cases), design.case.noun),
        counted(len(ranked.runs), "run"),
    ]
    budgets = cells["budget"].dropna()
    if len(budgets):
        span = dict.fromkeys(f"{budget:,.0f}" for budget in (budgets.min(), budgets.max()))
        parts.append(f"{' to '.join(span)} evaluations a {design.run.noun}")
    return " · ".join(parts)


def _write_tables(sections: Sequence[Section], folder: Path) -> None:
    for section in sections:
        for suffix, render in ((".md", to_markdown), (".tex", to_latex)):
            if section.tables:
                write_text(folder / f"{section.name}{suffix}", "\n".join(map(render, section.tables)))


def _write_pictures(sections: Sequence[Section], folder: Path) -> dict[str, str]:
    """Write each figure in each format, and return the SVGs in base 64 for the page."""
    pictures = {figure.name: figure.render() for section in sections for figure in section.figures}
    for name, formats in pictures.items():
        for kind, picture in formats.items():
            write_bytes(folder / f"{name}.{kind}", picture)
    return {name: base64.b64encode(picture["svg"]).decode() for name, picture in pictures.items()}


@dataclass
class Section:
    """A titled part of the report's page."""

    name: str  # of its anchor and its table files
    title: str
    tables: list[TextTable] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    @property
    def folded(self) -> bool:
        long = any(len(table.rows) > _OPEN_ROWS and not table.footer for table in self.tables)
        return long or len(self.tables) > _OPEN_TABLES


def lay_out(stats: Significance, confirmed: Significance | None, effects: Effects, plots: bool) -> list[Section]:
    """Every section that a report can have. Those that this one lacks are empty."""
    rivals = len(stats.order) > 1
    cases = shown_cases(stats)
    control = Section("control", "Against the control")
    confirmation = Section("confirmation", "Fresh seeds")
    sweep = Section("effects", "Parameters")
    ranking = Section("ranking", "Ranking")
    key = Section("key", "Key")
    medians = Section("medians", f"{stats.average.capitalize()}s and spread", [medians_table(stats, cases)])
    needed = Section("needed", "Evaluations needed")
    progress = Section("convergence", "Convergence")
    fronts = Section("fronts", "Fronts")
    held_out = Section("held-out", "Held-out metrics", [table for case in cases if (table := case.held_out())])
    tests = Section("pairs", "Tests")
    details = Section("details", f"Each {stats.design.case.noun}", [case.details() for case in cases])
    failures = Section("failures", "Failures")

    shown = set(stats.leaders)
    if confirmed:
        confirmation.tables.append(confirmation_table(stats, confirmed))
        shown.update(confirmed.leaders)
    if rivals:
        ranking.tables.append(ranking_table(stats))
        tests.tables.append(pairs_table(stats))
    if rivals and stats.control:
        control.tables.append(control_table(stats))
    if effects.factors:
        sweep.tables.append(effects_table(effects))
    if stats.results.objectives:
        fronts.tables.append(reference_table(stats))
    if stats.runs["failed"].any():
        failures.tables.append(failures_table(stats))
    key.tables += filter(None, [key_table(confirmed or stats, shown)])
    needed.tables += filter(None, [needed_table(stats, cases)])

    if plots and not stats.runs["failed"].all():
        names = drawn_names(stats)
        if effects.factors:
            sweep.figures += filter(None, [effect_lines(effects), heat_maps(effects)])
        if rivals and (len(stats.medians) > 1 or len(names) == len(stats.order)):
            ranking.figures.append(rank_diagram(stats))
        medians.figures += filter(None, [boxes(stats, stats.leaders if len(stats.cases) <= _FEW_CASES else names)])
        if fronts.tables:
            fronts.figures.append(attainment_curves(stats, names))
        if stats.results.histories is not None:
            curves = Curves(stats, names)
            if curves.members:
                progress.figures += filter(None, [convergence(stats, curves, names), targets(stats, curves, names)])
    summaries = [control, confirmation, sweep, ranking, key, medians, needed, progress, fronts]
    return [*summaries, held_out, tests, details, failures]


def _write_numbers(stats: Significance, folder: Path) -> None:
    """Write the summary, the ranking and the tests as CSV: unrounded, and for every case and competitor."""
    design = stats.design
    cells = stats.cells.copy()
    names = {"case": design.case.name, "competitor": design.competitor.name}
    cells[_SCORES] = cells[_SCORES].mul(cells["sign"], axis=0)
    flipped = cells["sign"] < 0
    cells.loc[flipped, ["q1", "q3"]] = cells.loc[flipped, ["q3", "q1"]].to_numpy()
    inner = ["sign", "unit", "floor", "goal", "tied", "merit", "beaten", "solved", "budget"]
    if not stats.results.histories:
        inner += ["success_rate", "needed"]
    cells = cells.drop(columns=inner).replace([np.inf, -np.inf], np.nan).dropna(axis=1, how="all")
    tables = {
        "summary": cells.rename(columns={"needed": "evals_needed"}),
        "ranking": pd.DataFrame(stats.ranking),
        "pairs-within": stats.within if stats.tests_runs else stats.within.drop(columns=["p", "p_holm"]),
        "pairs": stats.overall,
    }
    if stats.control:
        tables["control"] = control_numbers(stats)
    for name, table in tables.items():
        labelled = table.columns.intersection(["competitor", "first", "second"])
        in_full = {column: table[column].map(stats.specs) for column in labelled}
        write_csv(folder / f"{name}.csv", table.assign(**in_full).rename(columns=names))
