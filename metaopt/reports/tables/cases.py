"""Tables of what happened on each case, among them the one that papers print against a control."""

from functools import cached_property

import numpy as np
import pandas as pd

from metaopt.analysis.scores import held_out_columns
from metaopt.analysis.significance import AHEAD, BETTER, WORSE, Significance, seen_by
from metaopt.experiments.runs import HELD_OUT, Design
from metaopt.reports.markup import Best, TextTable
from metaopt.reports.tables.overall import effect_meaning, run_counts
from metaopt.reports.words import capital, counted, digits_to_distinguish, effect_size, number, p_value

MAX_CASES = 48
_ARROWS = {"lower": " ↓", "higher": " ↑"}

_SIGNS = {WORSE: "+", BETTER: "−"}  # a verdict is the control's, and a sign the rival's
_MAX_ROWS = 240


class Case:
    """The leaders' cells on one case, in the order of the ranking."""

    def __init__(self, stats: Significance, name: str, cells: pd.DataFrame, names: pd.Index) -> None:
        self.stats = stats
        self.design = stats.design
        self.name = name
        self.sign, self.optimum = cells[["sign", "optimum"]].iloc[0]
        self.cells = cells.set_index("competitor").loc[names[names.isin(cells["competitor"])]]
        self.is_best = (self.cells["tied"] == cells["tied"].min()) & np.isfinite(self.cells["tied"]) & (len(cells) > 1)
        self.best_first = self.cells.sort_values(["merit", "beaten"], ascending=[True, False], kind="stable").index
        self.digits = digits_to_distinguish(self.shown("tied"))

    def shown(self, column: str) -> pd.Series:
        """Costs as the reader sees them: the gap to a known optimum, or else the score in its own sign."""
        costs = self.cells[column]
        return self.sign * costs if np.isnan(self.optimum) else costs - self.sign * self.optimum

    def written(self, column: str) -> pd.Series:
        return self.shown(column).map(lambda value: number(value, self.digits))

    def marked(self, texts: pd.Series) -> list[str]:
        """The texts, with those of the best competitors in bold."""
        return [Best(text) if self.is_best[name] else text for name, text in texts.items()]

    @property
    def spread(self) -> pd.Series:
        """The interquartile ranges, as text."""
        ranges = (self.cells["q3"] - self.cells["q1"]).where(self.cells["runs"] > 1)
        return ranges.map(lambda value: number(value, 2))

    @cached_property
    def against_reference(self) -> pd.DataFrame:
        """The tests of the control, or else of the best, against each other competitor."""
        within = self.stats.within
        return seen_by(self.stats.control or self.best_first[0], within[within["case"] == self.name])

    def medians(self) -> dict[str, str]:
        texts = self.written(self.stats.average) + self.spread.map(lambda text: "" if text == "–" else f" ({text})")
        if self.stats.runs_suffice and not self.stats.control and self.is_best.any():
            level = self.against_reference.index[~self.against_reference["verdict"].isin(AHEAD)]
            texts = texts.mask(texts.index.isin(level) & ~self.is_best, texts + " †")
        return dict(zip(texts.index, self.marked(texts), strict=True))

    def needed(self) -> dict[str, str]:
        """The median evaluations to solve the case, and the share of the runs that did."""
        cells = self.cells
        texts = cells["needed"].map(_evaluations) + cells["success_rate"].map(" ({:.0%})".format)
        fewest = cells["solved"] & (cells["needed"] == cells["needed"].min())
        return {name: Best(text) if fewest[name] else text for name, text in texts.items()}

    def details(self) -> TextTable:
        design = self.design
        names = self.best_first
        cells = self.cells.loc[self.best_first]
        columns = {capital(design.competitor.noun): self.marked(names.to_series()), **run_counts(design, cells)}
        columns |= {capital(column): self.written(column)[names] for column in ("median", "best", "worst", "mean")}
        columns["SD"] = [number(value, 2) for value in cells["sd"]]
        if cells["evals"].notna().any():
            columns["Evaluations"] = ["–" if np.isnan(value) else f"{value:,.0f}" for value in cells["evals"]]
        if cells["cpu_seconds"].notna().any():
            columns["CPU seconds"] = [number(value, 3) for value in cells["cpu_seconds"]]
        caption = f"{capital(design.score.noun)}: {'higher' if self.sign < 0 else 'lower'} is better."
        if not np.isnan(self.optimum):
            caption = f"Gaps to the optimum, which is {self.optimum:.10g}."
        tests = self.against_reference
        if len(tests):
            columns["Effect"] = tests["effect"].map(effect_size).reindex(names, fill_value="")
            reference = "control" if self.stats.control else "first"
            caption += f" The {reference} is compared with each: the effect is {effect_meaning(self.stats)}"
            if self.stats.tests_runs:
                columns["p (Holm)"] = tests["p_holm"].map(p_value).reindex(names, fill_value="")
                caption += f", and p is from {self.stats.test_name}"
            caption += "."
        return TextTable.of(self.name, caption, columns)

    def held_out(self) -> TextTable | None:
        design = self.design
        cells = self.cells
        labels = self.stats.results.labels
        metrics = held_out_columns(cells)
        if not metrics:
            return None
        columns = {capital(design.competitor.noun): list(cells.index)}
        caption = (
            f"{capital(self.stats.average)}s over the {design.run.noun}s, measured on rows that the fit did not see."
        )
        if not design.paired:
            caption += " The ranking does not use them."
        if cells["failed"].any():
            columns |= run_counts(design, cells)
            caption += f" Failed {design.run.noun}s have no figures."
        for column in metrics:
            metric = column.removeprefix(HELD_OUT)
            texts = cells[column].map(number)
            way = design.directions.get(metric, "")
            whole = cells.loc[cells["failed"] == 0, column].dropna()
            if way and len(cells) > 1 and len(whole):
                best = number(whole.min() if way == "lower" else whole.max())
                texts = [Best(text) if text == best and name in whole else text for name, text in texts.items()]
            short, _, meaning = labels.get(metric, metric).partition(" (")
            columns[short + _ARROWS.get(way, "")] = texts
            if meaning:
                caption += f" {short}: {meaning.removesuffix(')')}."
        if design.directions:
            caption += " The arrow points the better way. Bold is the best figure, which need not be significantly so."
        return TextTable.of(f"Held-out metrics on {self.name}", caption, columns)


def shown_cases(stats: Significance) -> list[Case]:
    """The cases that the page has room for, each with the leading competitors."""
    cells = stats.cells[stats.cells["case"].isin(stats.cases[:MAX_CASES])]
    unranked = [name for name in cells["competitor"].unique() if name not in stats.order.index]
    names = pd.Index([*stats.leaders, *unranked[:10]])
    groups = cells.groupby("case", sort=False)
    return [Case(stats, name, group, names) for name, group in groups if group["competitor"].isin(names).any()]


def _evaluations(count: float) -> str:
    return f"{count:,.0f}" if count < np.inf else "–"


def _grid(design: Design, texts: dict[str, dict[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of cases x competitors, with the longer list going down."""
    names = list(dict.fromkeys(name for column in texts.values() for name in column))
    if len(texts) > len(names):
        rows = [[case, *(texts[case].get(name, "–") for name in names)] for case in texts]
        return [capital(design.case.noun), *names], rows
    rows = [[name, *(texts[case].get(name, "–") for case in texts)] for name in names]
    return [capital(design.competitor.noun), *texts], rows


def needed_table(stats: Significance, cases: list[Case]) -> TextTable | None:
    """The evaluations that each algorithm needed to solve each problem."""
    raced = [case for case in cases if case.name in stats.solved.index and case.cells["needed"].notna().all()]
    if not raced:
        return None
    caption = (
        "The median evaluations until a run had solved the problem, and in brackets the share of the runs that did. "
        "A dash means that half or more never did. Problems that at most one solves are left out."
    )
    header, rows = _grid(stats.design, {case.name: case.needed() for case in raced})
    return TextTable("Evaluations needed", caption, header, rows)


def medians_table(stats: Significance, cases: list[Case]) -> TextTable:
    """Each competitor's average and spread on each case."""
    design = stats.design
    header, rows = _grid(design, {case.name: case.medians() for case in cases})
    caption = f"The interquartile range is in brackets. Bold is the best {stats.average}, or a tie with it."
    if design.overlap:
        caption += f" The spread is that between splits of one {design.case.noun}, and understates the uncertainty."
    if any("†" in cell for row in rows for cell in row[1:]):
        caption += " † is not significantly worse than the best."
    if any(not np.isnan(case.optimum) for case in cases):
        caption += " Where the optimum is known, the figure is the gap to it."
    if any(case.sign < 0 and np.isnan(case.optimum) for case in cases):
        caption += " Higher is better" + ("." if all(case.sign < 0 for case in cases) else " where it is maximised.")
    if len(cases) < len(stats.cases):
        caption += f" These are the first {len(cases)} of {len(stats.cases):,}; tables/summary.csv has them all."
    return TextTable(f"{capital(stats.average)} {design.score.noun}", caption, header, rows)


def confirmation_table(stats: Significance, confirmed: Significance) -> TextTable:
    """A sweep's finalists on the fresh seeds, beside what they scored in the sweep."""
    rows = []
    raced = len(confirmed.solved) > 0
    for case in shown_cases(confirmed):
        swept = stats.cells[stats.cells["case"] == case.name].set_index("competitor")
        case.cells["swept"] = swept["median"]
        columns = [case.written("swept"), case.marked(case.written("median")), case.spread, case.cells["runs"].map(str)]
        if raced:
            columns.append(case.needed().values())
        rows += [[case.name, *row] for row in zip(case.cells.index, *columns, strict=True)]
    header = [capital(stats.design.case.noun), "Setting", "Median in the sweep", "On fresh seeds", "IQR", "Runs"]
    caption = "A winner owes part of its lead to luck, so quote the fresh figure. Gaps, where the optimum is known."
    if raced:
        header.append("Evaluations needed (solved)")
    return TextTable("Confirmation", caption, header, rows, text_columns=2)


def control_numbers(stats: Significance) -> pd.DataFrame:
    """A row for each case and tested competitor. As in the CEC competitions, a gap that counts as none is zero."""
    runs = stats.runs[stats.runs["competitor"].isin(stats.tested)]
    shown = runs["gap"].mask(runs["gap"].abs() <= runs["floor"], 0.0).fillna(runs["sign"] * runs["cost"])
    groups = shown.mask(runs["failed"]).groupby([runs["case"], runs["competitor"]], sort=False)
    numbers = groups.agg(runs="size", mean="mean", sd="std")
    numbers.loc[groups.count() < numbers["runs"], ["mean", "sd"]] = np.nan
    tests = stats.within.rename(columns={"second": "competitor"}).set_index(["case", "competitor"])
    tests["sign"] = [_SIGNS.get(verdict, "=") for verdict in tests["verdict"]]
    return numbers.join(tests[["sign", "p", "p_holm"]]).reset_index()


def control_table(stats: Significance) -> TextTable:
    """The table that papers print: mean and standard deviation, with a sign for the test against the control."""
    design = stats.design
    names = stats.tested
    numbers = control_numbers(stats)
    facts = stats.cells.groupby("case")[["sign", "optimum"]].first()
    maximised = (facts["sign"] < 0) & facts["optimum"].isna()
    rows = []
    for case, cells in list(numbers.groupby("case", sort=False))[:_MAX_ROWS]:
        texts = _cells(cells.set_index("competitor"), maximised[case])
        rows.append([str(case), *(texts.get(name, "–") for name in names)])
    counts = numbers.groupby(["competitor", "sign"]).size()
    totals = ["/".join(str(counts.get((name, sign), 0)) for sign in "+=−") for name in names[1:]]
    footer = [["+/=/−", "", *totals], ["Mean rank", *stats.order.loc[names, "mean_rank"].map("{:.2f}".format)]]
    what = design.score.noun
    if facts["optimum"].notna().all():
        what = "gap to the optimum"
    elif facts["optimum"].notna().any():
        what = f"gap to a known optimum, or else the {what}"
    caption = (
        f"Mean ± standard deviation of the {what}. Bold is the best mean. + means that the column's "
        f"{design.competitor.noun} is significantly better than the control {stats.control}, − that it is worse, and = "
        f"that no difference is shown, by {stats.test_name} at the 5% level with Holm's correction over the "
        f"{counted(stats.family, 'comparison')} with the control on each {design.case.noun}."
    )
    if not stats.runs_suffice:
        caption += f" These {design.run.noun}s are too few to show any difference."
    if len(rows) < len(stats.cases):
        caption += f" The totals are of all {len(stats.cases):,}; tables/control.csv has every row."
    header = [capital(design.case.noun), f"{names[0]} (control)", *names[1:]]
    return TextTable("Against the control", caption, header, rows, footer=footer)


def _cells(cells: pd.DataFrame, maximised: bool) -> dict[str, str]:
    """The cells of one case. They have three digits, as in papers, or up to six to show a significant difference."""
    differing = cells.loc[cells["sign"].isin(_SIGNS.values()), "mean"]
    control = cells.loc[cells["sign"].isna(), "mean"].max()
    digits = 2  # after the point
    while digits < 5 and any(f"{mean:.{digits}e}" == f"{control:.{digits}e}" for mean in differing):
        digits += 1
    best = f"{cells['mean'].max() if maximised else cells['mean'].min():.{digits}e}"
    texts = {}
    for name, cell in cells.iterrows():
        mean = "failed" if np.isnan(cell["mean"]) else f"{cell['mean']:.{digits}e}"
        text = mean
        if pd.notna(cell["sd"]):
            text += f" ± {cell['sd']:.2e}"
        if pd.notna(cell["sign"]):
            text += f" {cell['sign']}"
        texts[str(name)] = Best(text) if mean == best else text
    return texts
