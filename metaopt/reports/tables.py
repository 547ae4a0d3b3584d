"""The report's tables. A page shows the leading part of a large experiment; the CSV files hold all of it."""

import numpy as np
import pandas as pd

from metaopt.reports.markup import Best, Table
from metaopt.reports.results import HELD_OUT, Results
from metaopt.reports.scores import held_out_columns
from metaopt.reports.standings import BETTER, MIXED, TIE, UNCLEAR, WORSE, Standings, seen_by
from metaopt.reports.words import capital, counted, digits_to_tell, number, p_value
from metaopt.stats.pairs import magnitude

MAX_CASES = 48
_MAX_ERRORS = 20
_VERDICTS = {BETTER: "better", WORSE: "worse", TIE: "tie", MIXED: "mixed", UNCLEAR: "not shown"}


def ranking_table(standings: Standings) -> Table:
    design, order = standings.design, standings.order.loc[standings.tested]
    columns = {
        capital(design.competitor.noun): [Best(name) if rank == 1 else name for name, rank in order["rank"].items()],
        "Rank": order["rank"].map(str),
        "Mean rank": order["mean_rank"].map("{:.2f}".format),
        "Best on": order["wins"].map(f"{{}} of {len(standings.medians):,}".format),
        f"{capital(design.run.noun)}s": order["runs"].map("{:,}".format),
    }
    if order["failed"].any():
        columns["Failed"] = order["failed"].map("{:,}".format)
    if order["cpu_seconds"].notna().any():
        columns[f"CPU seconds a {design.run.noun}"] = order["cpu_seconds"].map(lambda seconds: number(seconds, 3))
    caption = f"On each {design.case.noun}, rank 1 goes to the best median {design.score.noun}; ties share their ranks."
    if test := standings.friedman:
        freedom = len(standings.order) - 1
        caption += (
            f" Friedman's test: χ² = {test.statistic:.2f} on {freedom:,} degrees of freedom, p: {p_value(test.p)}."
        )
    if len(order) < len(standings.order):
        caption += f" These are the best {len(order)} of {len(standings.order):,}; tables/ranking.csv has them all."
    return _table("Ranking", caption, columns)


def medians_table(standings: Standings) -> Table:
    design, cases = standings.design, shown_cases(standings)
    texts = {}
    for case, cells in cases.items():
        digits, level = _digits(cells), _level_with_best(standings, case, cells)
        column = {}
        for name, cell in cells.iterrows():
            spread = "" if cell["runs"] == 1 or np.isinf(cell["q3"]) else f" ({number(cell['q3'] - cell['q1'], 2)})"
            text = number(_shown(cell, "median"), digits) + spread
            column[name] = Best(text) if _is_best(cell, cells) else text + " †" * (name in level)
        texts[case] = column
    names = list(dict.fromkeys(name for column in texts.values() for name in column))
    if len(cases) > len(names):
        header = [capital(design.case.noun), *names]
        rows = [[case, *(texts[case].get(name, "–") for name in names)] for case in cases]
    else:
        header = [capital(design.competitor.noun), *cases]
        rows = [[name, *(texts[case].get(name, "–") for case in cases)] for name in names]
    caption = "The interquartile range is in brackets. Bold is the best median, or a tie with it."
    if any("†" in cell for row in rows for cell in row[1:]):
        caption += " † is not significantly worse than the best."
    if any(cells["optimum"].notna().any() for cells in cases.values()):
        caption += " Where the optimum is known, the figure is the gap to it."
    if len(cases) < len(standings.cases):
        caption += f" These are the first {len(cases)} of {len(standings.cases):,}; tables/summary.csv has them all."
    return Table(f"Median {design.score.noun}", caption, header, rows)


def shown_cases(standings: Standings) -> dict[str, pd.DataFrame]:
    """The cells of the first cases, each indexed by its competitors in the order of the ranking."""
    cells = standings.cells[standings.cells["case"].isin(standings.cases[:MAX_CASES])]
    unranked = [name for name in cells["competitor"].unique() if name not in standings.order.index]
    names = pd.Index([*standings.tested, *unranked][: max(len(standings.tested), 10)])
    found = {str(case): group.set_index("competitor") for case, group in cells.groupby("case", sort=False)}
    found = {case: group.assign(least=group["tied"].min()) for case, group in found.items()}
    return {case: group.loc[kept] for case, group in found.items() if len(kept := names[names.isin(group.index)])}


def case_tables(standings: Standings) -> list[Table]:
    return [_case_table(standings, case, cells) for case, cells in shown_cases(standings).items()]


def _case_table(standings: Standings, case: str, cells: pd.DataFrame) -> Table:
    design, digits = standings.design, _digits(cells)
    cells = cells.sort_values(["tied", "place"], kind="stable")
    columns = {
        capital(design.competitor.noun): [
            Best(name) if _is_best(cell, cells) else name for name, cell in cells.iterrows()
        ],
        f"{capital(design.run.noun)}s": cells["runs"].map("{:,}".format),
    }
    if cells["failed"].any():
        columns["Failed"] = cells["failed"].map("{:,}".format)
    for name in ("median", "best", "worst", "mean"):
        columns[capital(name)] = [number(_shown(cell, name), digits) for _, cell in cells.iterrows()]
    columns["SD"] = [number(value, 2) for value in cells["sd"]]
    if cells["evals"].notna().any():
        columns["Evaluations"] = ["–" if np.isnan(value) else f"{value:,.0f}" for value in cells["evals"]]
    if cells["cpu_seconds"].notna().any():
        columns["CPU seconds"] = [number(value, 3) for value in cells["cpu_seconds"]]
    optimum, sign = cells["optimum"].iloc[0], cells["sign"].iloc[0]
    caption = f"{capital(design.score.noun)}: {'higher' if sign < 0 else 'lower'} is better."
    if not np.isnan(optimum):
        caption = f"Gaps to the optimum, which is {optimum:.10g}."
    tests = _against_best(standings, case, cells).reindex(cells.index)
    if tests["effect"].notna().any():
        columns["Effect"] = ["" if np.isnan(effect) else _effect(effect) for effect in tests["effect"]]
        meaning = "share of the splits that it wins" if design.paired else "chance that its run is the better (A12)"
        caption += f" Each is compared with {cells.index[0]}, and the effect is the {meaning}."
        if standings.tests_runs:
            columns["p (Holm)"] = ["" if np.isnan(p) else p_value(p) for p in tests["p_holm"]]
            caption += f" p is from {within_test_name(standings)}."
    return _table(case, caption, columns)


def within_test_name(standings: Standings) -> str:
    if standings.design.overlap:
        return "Nadeau and Bengio's corrected t-test"
    return f"Wilcoxon's {'signed-rank' if standings.design.paired else 'rank-sum'} test"


def _against_best(standings: Standings, case: str, cells: pd.DataFrame) -> pd.DataFrame:
    best = cells.sort_values(["tied", "place"], kind="stable").index[0]
    return seen_by(best, standings.within[standings.within["case"] == case]).set_index("second")


def _level_with_best(standings: Standings, case: str, cells: pd.DataFrame) -> set[str]:
    if not standings.tests_runs or standings.usual_runs == 1 or not (cells["tied"] == cells["least"]).any():
        return set()
    tests = _against_best(standings, case, cells)
    return set(tests.index[tests["verdict"] != BETTER])


def _is_best(cell: pd.Series, cells: pd.DataFrame) -> bool:
    return len(cells) > 1 and cell["tied"] == cell["least"] < np.inf


def _shown(cell: pd.Series, name: str) -> float:
    """A cost as the reader sees it: the gap to a known optimum, or else the score in its own sign."""
    return cell["sign"] * cell[name] if np.isnan(cell["optimum"]) else cell[name] - cell["sign"] * cell["optimum"]


def _digits(cells: pd.DataFrame) -> int:
    return digits_to_tell(_shown(cell, "tied") for _, cell in cells.iterrows())


def _effect(chance: float) -> str:
    return f"{chance:.2f} {magnitude(chance)}"


def pairs_table(standings: Standings) -> Table:
    design, tests = standings.design, standings.overall
    case, several = design.case.noun, len(standings.medians) > 1
    if not several:
        tests = standings.within[standings.within["case"] == standings.medians.index[0]]
    columns = {"First": tests["first"], "Second": tests["second"]}
    columns["The first is"] = [Best(BETTER) if word == BETTER else _VERDICTS[word] for word in tests["verdict"]]
    if several:
        columns["Wins–ties–losses"] = [f"{row.wins}–{row.ties}–{row.losses}" for row in tests.itertuples()]
    columns["Effect"] = tests["effect"].map(_effect)
    if several or standings.tests_runs:
        columns["p"], columns["p (Holm)"] = tests["p"].map(p_value), tests["p_holm"].map(p_value)
    meaning = (
        "share of the splits that the first wins" if design.paired else "chance that the first's run is better (A12)"
    )
    caption = f"The effect is the {meaning}" + (f", averaged over the {case}s." if several else ".")
    if several:
        caption += f" Wins count medians, and p is from Wilcoxon's signed-rank test on them, each {case} once."
    elif standings.tests_runs:
        caption += f" p is from {within_test_name(standings)}."
    if several and not standings.generalises and standings.tests_runs:
        caption += (
            f" That test needs {standings.cases_needed} {case}s, so the verdicts hold for these {case}s only: better "
            f"means significantly better on at least one ({within_test_name(standings)}, corrected for all the "
            f"{case}s tried) and worse on none."
        )
    caption += f" Holm's correction counts {counted(standings.family, 'pair')}."
    return _table("Pairwise tests", caption, columns, text_columns=3)


def held_out_tables(standings: Standings) -> list[Table]:
    design, found = standings.design, []
    for case, cells in shown_cases(standings).items():
        if metrics := held_out_columns(cells):
            columns = {capital(design.competitor.noun): list(cells.index)}
            columns |= {metric_label(standings.results, name): cells[name].map(number) for name in metrics}
            caption = f"Medians over the {design.run.noun}s, measured on rows that the fit did not see."
            found.append(_table(f"Held-out metrics on {case}", caption, columns))
    return found


def metric_label(results: Results, column: str) -> str:
    metric = column.removeprefix(HELD_OUT)
    return results.labels.get(metric, metric)


def confirmation_table(standings: Standings, confirmed: Standings) -> Table:
    design, earlier = standings.design, standings.cells.set_index(["case", "competitor"])
    rows = []
    for case, cells in shown_cases(confirmed).items():
        digits = _digits(cells)
        for name, cell in cells.iterrows():
            before = _shown(earlier.loc[case, name], "median") if (case, name) in earlier.index else np.nan
            after = number(_shown(cell, "median"), digits)
            shown = [number(before, digits), Best(after) if _is_best(cell, cells) else after]
            rows.append([case, name, *shown, number(cell["q3"] - cell["q1"], 2), f"{cell['runs']:,.0f}"])
    header = [capital(design.case.noun), "Setting", "Median in the sweep", "On fresh seeds", "IQR", "Fresh runs"]
    caption = "A winner owes part of its lead to luck, so quote the fresh figure. Gaps, where the optimum is known."
    return Table("Confirmation", caption, header, rows, text_columns=2)


def failures_table(standings: Standings) -> Table:
    design, runs = standings.design, standings.runs
    given = standings.results.rows.reset_index(drop=True).reindex(columns=["error", "status"]).astype(object)
    given = given.mask(given.isin(["", "ok"]))
    causes = given["error"].fillna(given["status"]).fillna("no feasible, finite result").astype(str).str.slice(0, 300)
    counts = runs.assign(cause=causes)[runs["failed"]].groupby(["case", "competitor", "cause"], sort=False).size()
    rows = [[*key, f"{count:,}"] for key, count in counts.nlargest(_MAX_ERRORS).items()]
    header = [capital(design.case.noun), capital(design.competitor.noun), "Cause", f"{capital(design.run.noun)}s"]
    return Table("Failures", "The commonest causes; results.csv has every one.", header, rows, text_columns=3)


def _table(title: str, caption: str, columns: dict, text_columns: int = 1) -> Table:
    return Table(title, caption, list(columns), list(zip(*columns.values(), strict=True)), text_columns)
