"""Tables about the experiment as a whole."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from metaopt.analysis.effects import Effects
from metaopt.analysis.ranking import Ranking
from metaopt.analysis.significance import BETTER, FASTER, SLOWER, UNCLEAR, Significance
from metaopt.core.views.hypervolume import MOST_EXACT
from metaopt.experiments.runs import OK, Design, Objectives
from metaopt.reports.markup import Best, TextTable
from metaopt.reports.words import capital, counted, effect_size, listed, number, p_is, p_value

_VERDICTS = {BETTER: Best(BETTER), FASTER: Best(FASTER), UNCLEAR: "not told apart"}
_MAX_ERRORS = 20
_ALL_PAIRS = 14  # of more competitors, only the first one's pairs are listed


def ranking_table(stats: Significance) -> TextTable:
    """The leading competitors, best first."""
    design = stats.design
    order = stats.order.loc[stats.leaders]
    columns = {
        capital(design.competitor.noun): [Best(name) if rank == 1 else name for name, rank in order["rank"].items()],
        "Rank": order["rank"].map(str),
    }
    if len(stats.medians) > 1:
        columns["Mean rank"] = order["mean_rank"].map("{:.2f}".format)
        columns["Wins"] = order["wins"].map(str)
        columns["Ties for first"] = order["ties"].map(str)
    columns |= run_counts(design, order)
    if order["cpu_seconds"].notna().any():
        columns[f"CPU seconds a {design.run.noun}"] = order["cpu_seconds"].map(lambda seconds: number(seconds, 3))
    caption = f"On each {design.case.noun}, the best {stats.average} gets rank 1, and ties share their ranks."
    if len(stats.solved) and stats.cells["needed"].notna().any():
        caption += " Those that solve it are ranked by the evaluations needed."
    if test := stats.friedman:
        freedom = len(stats.order) - 1
        caption += f" Friedman's test: χ² = {test.statistic:.2f} on {freedom:,} degrees of freedom, {p_is(test.p)}."
    if len(order) < len(stats.order):
        caption += f" These are the best {len(order)} of {len(stats.order):,}; tables/ranking.csv has them all."
    return TextTable.of("Ranking", caption, columns)


def run_counts(design: Design, rows: pd.DataFrame) -> dict[str, pd.Series]:
    """The column of runs, and that of failures if there are any."""
    columns = {f"{capital(design.run.noun)}s": rows["runs"].map("{:,}".format)}
    if rows["failed"].any():
        columns["Failed"] = rows["failed"].map("{:,}".format)
    return columns


def effect_meaning(stats: Significance) -> str:
    """What this experiment's effect size measures, in words."""
    design = stats.design
    if not design.paired:
        return f"the chance that a {design.run.noun} of the first beats one of the second (Vargha and Delaney's A12)"
    unit = "fold" if design.parts else design.run.noun
    share = f"the share of the {unit}s that the first wins"
    return share if design.overlap else f"{share}, weighted by rank"


def pairs_table(stats: Significance) -> TextTable:
    """The test and the effect size of each pair of competitors, over all cases."""
    several = len(stats.medians) > 1
    caption = f"The effect is {effect_meaning(stats)}"
    if several:
        tests = stats.overall
        caption += f", averaged over the {stats.design.case.noun}s."
        caption += f" Wins, ties and losses are those of the {stats.average}s."
    else:
        tests = stats.within[stats.within["case"] == stats.medians.index[0]]
        caption += "."
    if len(stats.order) > _ALL_PAIRS and not stats.control:
        tests = tests[tests["first"] == stats.leaders[0]]
        caption = f"The pairs of the best with the next {len(tests)}; tables/pairs.csv has more. {caption}"
    columns = {"First": tests["first"], "Second": tests["second"]}
    columns["The first is"] = [_VERDICTS.get(verdict, verdict) for verdict in tests["verdict"]]
    if tests["verdict"].isin([FASTER, SLOWER]).any():
        caption += " Faster means that both reach the same value, and the first needs fewer evaluations."
    columns["Effect"] = tests["effect"].map(effect_size)
    if several:
        columns["Won–tied–lost"] = [f"{row.wins}–{row.ties}–{row.losses}" for row in tests.itertuples()]
    if several or stats.tests_runs:
        p_columns, meaning = _p_values(stats, tests, several)
        columns |= p_columns
        caption += f" {meaning} Holm's correction counts {counted(stats.family, 'pair')}.{stats.too_few}"
    return TextTable.of("Pairwise tests", caption, columns, text_columns=3)


def _p_values(stats: Significance, tests: pd.DataFrame, several: bool) -> tuple[dict[str, Iterable[str]], str]:
    """The columns of p-values, and what they mean."""
    case = stats.design.case.noun
    across = f"Wilcoxon's signed-rank test on the {stats.average}s"
    corrected = tests["p_holm"].map(p_value)
    if several and stats.tests_runs and not stats.generalises:
        counts = [f"{row.significant_wins:.0f}–{row.significant_losses:.0f}" for row in tests.itertuples()]
        meaning = (
            f"Significant counts the {case}s won and lost by {stats.test_name}, and p here is the least of its"
            f" p-values, times the number of {case}s. The verdicts rest on these two, and hold for these {case}s only:"
            f" p across, from {across}, needs {stats.cases_needed} {case}s to show anything."
            " Both p-values are corrected."
        )
        return {"Significant": counts, "p here": tests["p_these"].map(p_value), "p across": corrected}, meaning
    test = f"{across}, each {case} once" if several else stats.test_name
    return {"p": tests["p"].map(p_value), "p (Holm)": corrected}, f"p is from {test}."


def effects_table(effects: Effects) -> TextTable:
    """How much each of a sweep's parameters matters."""
    rows = []
    for factor in effects.factors:
        ends = ["no effect shown", "–"]
        if factor in effects.shown:
            ranks = effects.level_ranks[factor]
            ends = [
                listed([factor.names[int(k)] for k in ranks.index[np.isclose(ranks, end)]])
                for end in (ranks.min(), ranks.max())
            ]
        rows.append([factor.varied.column, effects.response(factor).name, *ends, f"{effects.shares[factor]:.0%}"])
    caption = (
        "Explains is the share of the variance in the runs' ranks that is due to the parameter. An effect is shown if "
        "an F-test finds it at the 5% level after Holm's correction. The best and worst values allow for the effects "
        "of the other parameters."
    )
    header = ["Parameter", "Measure", "Best at", "Worst at", "Explains"]
    return TextTable("Effects of the parameters", caption, header, rows, text_columns=4)


def key_table(ranked: Ranking, shown: set[str]) -> TextTable | None:
    """What the short labels stand for."""
    rows = [[name, spec] for name, spec in ranked.specs.items() if name in shown and spec != name]
    caption = "The short labels on this page; tables/ranking.csv has every one."
    return TextTable("Key", caption, ["Label", "Spec"], rows, text_columns=2) if rows else None


def reference_table(ranked: Ranking) -> TextTable:
    """The reference point of each problem's hypervolume."""
    rows = []
    for case in ranked.cases:
        objectives = ranked.results.objectives[case]
        if objectives.reference:
            rows.append([case, ", ".join(objectives.labels), _point(objectives)])
    caption = "The hypervolume is the volume between a run's front and this point. Higher is better."
    if any(len(each.senses) > MOST_EXACT for each in ranked.results.objectives.values()):
        caption += f" Of more than {MOST_EXACT} objectives it is a quasi-Monte Carlo estimate."
    return TextTable("Reference points", caption, ["Problem", "Objectives", "Reference point"], rows, text_columns=3)


def _point(objectives: Objectives) -> str:
    point = ", ".join(f"{value:.6g}" for value in objectives.reference or ())
    return f"{point} (from the runs)" if objectives.derived else point


def failures_table(ranked: Ranking) -> TextTable:
    """The failed runs, counted by case, competitor and cause."""
    design = ranked.design
    runs = ranked.runs
    given = ranked.results.rows.reset_index(drop=True).reindex(columns=["error", "status"]).astype(object)
    told = given.where(~given.isin(["", OK]), np.nan)
    causes = told["error"].where(told["error"].notna(), told["status"])
    causes = causes.map(lambda text: text[:300] if isinstance(text, str) else "")
    failed = runs.assign(cause=causes.replace("", "no feasible, finite result"))[runs["failed"]]
    counts = failed.groupby(["case", "competitor", "cause"], sort=False).size()
    rows = [[*key, f"{count:,}"] for key, count in counts.nlargest(_MAX_ERRORS).items()]
    header = [capital(design.case.noun), capital(design.competitor.noun), "Cause", f"{capital(design.run.noun)}s"]
    return TextTable("Failures", "The commonest causes; results.csv has every one.", header, rows, text_columns=3)
