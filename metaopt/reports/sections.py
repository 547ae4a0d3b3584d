"""Which tables and figures a report has, and in what order."""

from dataclasses import dataclass, field

from metaopt.analysis.curves import Curves
from metaopt.analysis.effects import Effects
from metaopt.analysis.significance import Significance
from metaopt.reports.figures.attainment import attainment_curves
from metaopt.reports.figures.boxes import boxes
from metaopt.reports.figures.drawing import Figure, drawn_names
from metaopt.reports.figures.progress import convergence, targets
from metaopt.reports.figures.ranks import rank_diagram
from metaopt.reports.figures.sweep import effect_lines, heat_maps
from metaopt.reports.tables.cases import confirmation_table, medians_table, needed_table, shown_cases
from metaopt.reports.tables.control import control_table
from metaopt.reports.tables.markup import TextTable
from metaopt.reports.tables.overall import (
    effects_table,
    failures_table,
    key_table,
    pairs_table,
    ranking_table,
    reference_table,
)

_FEW_CASES = 6  # up to which every leader gets a box
_OPEN_TABLES, _OPEN_ROWS = 4, 32  # a section with more starts folded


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
    rivals, cases = len(stats.order) > 1, shown_cases(stats)
    sweep = Section("effects", "Parameters", [effects_table(effects)] if effects.factors else [])
    ranking = Section("ranking", "Ranking", [ranking_table(stats)] if rivals else [])
    medians = Section("medians", f"{stats.average.capitalize()}s and spread", [medians_table(stats, cases)])
    progress = Section("convergence", "Convergence")
    fronts = Section("fronts", "Fronts", [reference_table(stats)] if stats.results.objectives else [])
    if plots and not stats.runs["failed"].all():
        names = drawn_names(stats)
        if effects.factors:
            sweep.figures += filter(None, [effect_lines(effects), heat_maps(effects)])
        if rivals and (len(stats.medians) > 1 or len(names) == len(stats.order)):
            ranking.figures.append(rank_diagram(stats))
        medians.figures += filter(None, [boxes(stats, stats.leaders if len(stats.cases) <= _FEW_CASES else names)])
        if fronts.tables:
            fronts.figures.append(attainment_curves(stats, names))
        if stats.results.histories is not None and (curves := Curves(stats, names)).members:
            progress.figures += filter(None, [convergence(stats, curves, names), targets(stats, curves, names)])
    key = key_table(confirmed or stats, {*stats.leaders, *(confirmed.leaders if confirmed else ())})
    needed = needed_table(stats, cases)
    return [
        Section("control", "Against the control", [control_table(stats)] if stats.control and rivals else []),
        Section("confirmation", "Fresh seeds", [confirmation_table(stats, confirmed)] if confirmed else []),
        sweep,
        ranking,
        Section("key", "Key", [key] if key else []),
        medians,
        Section("needed", "Evaluations needed", [needed] if needed else []),
        progress,
        fronts,
        Section("held-out", "Held-out metrics", [table for case in cases if (table := case.held_out())]),
        Section("pairs", "Tests", [pairs_table(stats)] if rivals else []),
        Section("details", f"Each {stats.design.case.noun}", [case.details() for case in cases]),
        Section("failures", "Failures", [failures_table(stats)] if stats.runs["failed"].any() else []),
    ]
