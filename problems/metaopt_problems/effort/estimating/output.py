"""What `metaopt estimate` prints, and what it leaves in its folder: the document, tables, plots and the calibration."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from metaopt.cli.output import print_table, say
from metaopt.core.views.charts import save_plot
from metaopt.files.csv_file import write_csv
from metaopt.files.folder import updating
from metaopt.files.storage import to_json, write_text
from metaopt_problems.effort.estimating.basis import NAME, Saved
from metaopt_problems.effort.estimating.reasons import Reason, SimilarProject
from metaopt_problems.effort.estimating.wording import Document, Wording, input_name, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAGE = "report.html"

_NO_EFFECT = 1e-4  # a factor this close to 1 adds nothing
_LEAST_CHIEF_EFFECT = 0.005  # a factor this close to 1 is not named as the largest driver
_MOST_ROWS = 50
_MOST_PLOTS = 5
_MOST_BARS = 14
_LONGEST = 44  # characters in a label of a plot
_LONGEST_VALUE = 14


def show(document: Document) -> list[str]:
    """Print the estimates, and return the warnings that were not printed with them."""
    words = Wording(document)
    estimates = document["estimates"]
    own = document["own_estimate"]
    if own:
        say(f"{own['verdict']}\n")
    say(f"Estimated by {document['model']}.\n")
    if len(estimates) == 1:
        _show_figures(words, estimates[0])
        _show_total(words, "For a plan")
        _show_drivers(words, estimates[0]["drivers"])
        _show_similar(words, estimates[0]["similar"])
    else:
        _show_many(words, estimates)
        _show_total(words, f"The total of all {len(estimates):,}")
    closing = f"\n{words.accuracy}"
    if "months" in estimates[0]:
        closing += " The schedule is the published one for that effort, and has no check of its own."
    if words.scale != 1:
        closing += f" The files and --json are in {document['effort_unit']}, as the table is."
    say(closing)
    printed = [own["verdict"]] if own else []
    return [warning for warning in document["warnings"] if warning not in printed]


def _show_figures(words: Wording, estimate: Document) -> None:
    """Print one project's size, effort, schedule and cost, with their intervals."""

    def row(name: str, figure: str, prefix: str, unit: str, scale: float = 1.0) -> list[str]:
        low = rounded(estimate[f"{prefix}low"] * scale)
        high = rounded(estimate[f"{prefix}high"] * scale)
        return [name, rounded(estimate[figure] * scale), f"{low} to {high}", unit]

    rows = [
        ["size", words.size(estimate["size"]), "", words.size_unit],
        row("effort", "effort", "", words.unit, words.scale),
    ]
    if "months" in estimate:
        rows += [
            row("schedule", "months", "months_", "months"),
            ["staff", rounded(estimate["staff"]), "", "people, on average"],
        ]
    if "cost" in estimate:
        rows.append(row("cost", "cost", "cost_", words.cost_unit))
    print_table(["", "estimate", f"{words.level} interval", "unit"], rows)


def _show_total(words: Wording, title: str) -> None:
    """Print the total's mean, percentiles and range, and the chance of meeting the budget."""
    total = words.document["total"]
    rate = words.document["rate"]

    def row(name: str, scale: float, less: float = 0.0) -> list[str]:
        shown = {key: rounded((total[key] - less) * scale) for key in ("effort", "p50", "p80", "p90", "low", "high")}
        return [name, shown["effort"], shown["p50"], shown["p80"], shown["p90"], f"{shown['low']} to {shown['high']}"]

    rows = [row(words.unit, words.scale)]
    if total["spent"]:
        title += f" ({words.unit})"
        spent = ["spent", words.effort(total["spent"]), "", "", "", ""]
        rows = [spent, row("remaining", words.scale, total["spent"]), row("total", words.scale)]
    if rate:
        rows.append(row("cost", rate))
    say()
    print_table(["", "expected", "P50", "P80", "P90", f"{words.level} range"], rows, title)
    sentences = ["P80 is enough four times in five.", words.budget, words.unsized]
    if "own_estimate" in total:
        sentences.append(f"The team's own estimate is {words.effort(total['own_estimate'])}.")
    say(" ".join(filter(None, sentences)))
    if words.finished:
        say(f"\n{words.finished}")


def _show_drivers(words: Wording, drivers: Sequence[Reason]) -> None:
    unusual = [each for each in drivers if each["usual"] and each["value"] != each["usual"]]
    rows = []
    for driver in sorted(unusual, key=lambda each: -abs(each["adds"])):
        adds = words.effort(driver["adds"], sign="+") if abs(driver["factor"] - 1) > _NO_EFFECT else "0"
        rows.append([input_name(driver), driver["value"], driver["usual"], f"{driver['factor']:.2f}", adds])
    if rows:
        say()
        print_table(["input", "value", "against", "factor", "adds"], rows, f"What each input adds ({words.unit})")


def _show_similar(words: Wording, similar: Sequence[SimilarProject]) -> None:
    say()
    rows = [[each["project"], words.size(each["size"]), words.exact(each["effort"])] for each in similar]
    headings = [words.noun, words.document["size_column"], "actual effort"]
    print_table(headings, rows, f"The most similar past {words.noun}s")


def _show_many(words: Wording, estimates: Sequence[Document]) -> None:
    """Print a row for each of the first projects."""
    efforts = ["effort", "low", "high", "expected"]
    if words.document["total"]["spent"]:
        efforts += ["spent", "remaining"]
    others = [key for key in ("months", "staff", "cost") if key in estimates[0]]
    rows = [
        [
            each["project"],
            words.size(each["size"]),
            *(words.effort(each[key]) for key in efforts),
            *(rounded(each[key]) for key in others),
            _largest_driver(each),
        ]
        for each in estimates[:_MOST_ROWS]
    ]
    print_table([words.noun, "size", *efforts, *others, "largest driver"], rows)
    if len(estimates) > len(rows):
        say(f"... and {len(estimates) - len(rows):,} more, in estimates.csv")
    cost = f" Cost is {words.cost_unit}." if "cost" in others else ""
    units = f"Size is in {words.size_unit} and effort" if words.document["size_scale"] == "numbers" else "Effort is"
    say(
        f"\n{units} in {words.unit}; low to high is the {words.level} interval.{cost} "
        "Each effort is a median, and medians do not add up: the total is the sum of the expected values."
    )


def _largest_driver(estimate: Document) -> str:
    """The input that moves an estimate by the largest factor, up or down."""
    if not estimate["drivers"]:
        return ""
    chief = max(estimate["drivers"], key=lambda each: max(each["factor"], 1 / each["factor"]))
    if abs(chief["factor"] - 1) <= _LEAST_CHIEF_EFFECT:
        return ""
    return f"{chief['input']} {chief['value']}: x{chief['factor']:.2f}"


def write_estimates(folder: Path, document: Document, page: str, saved: Saved | None, plots: bool) -> None:
    """Write all files of an estimate, in place of those of an earlier one."""
    with updating(folder) as scratch:
        _write_tables(scratch, document)
        if saved:
            write_text(scratch / f"{NAME}.json", to_json(saved.document()))
        if plots:
            _write_tornadoes(scratch, document)
        write_text(scratch / PAGE, page)
        write_text(scratch / "estimate.json", to_json(document))


def _write_tables(folder: Path, document: Document) -> None:
    estimates = document["estimates"]
    figures = [key for key, value in estimates[0].items() if not isinstance(value, list)]
    columns = {key: [each[key] for each in estimates] for key in figures}
    columns |= {key: [document[key]] * len(estimates) for key in ("level", "effort_unit", "size_unit")}
    if document["size_scale"] == "letters":
        columns["size"] = [Wording(document).size(size) for size in columns["size"]]
    columns["outside"] = ["; ".join(each["outside"]) for each in estimates]
    write_csv(folder / "estimates.csv", columns)
    for name in "drivers", "similar":
        rows = [{"estimate": each["project"], **row} for each in estimates for row in each.get(name, ())]
        if rows:
            write_csv(folder / f"{name}.csv", {key: [row[key] for row in rows] for key in rows[0]})


def _write_tornadoes(folder: Path, document: Document) -> None:
    estimates = document["estimates"]
    explained = [each for each in estimates if each.get("drivers")]
    for number, estimate in enumerate(explained[:_MOST_PLOTS], 1):
        bars = [reason for reason in estimate["drivers"] if reason["high"] > reason["low"] or not reason["usual"]]
        bars = bars[:_MOST_BARS]
        name = "tornado.png" if len(estimates) == 1 else f"tornado-{number}.png"
        inches = (8.5, 1.5 + 0.3 * len(bars))
        save_plot(folder / name, partial(_draw_tornado, document, estimate, bars), inches)


def _draw_tornado(document: Document, estimate: Document, bars: list[Document], axes: Axes) -> None:
    """Draw a bar for each input, from the least to the most effort that its other values would give."""
    words = Wording(document)
    places = range(len(bars))
    effort = estimate["effort"] * words.scale
    for end, colour, side, align in ("low", "C0", -1, "right"), ("high", "C1", 1, "left"):
        lengths = [max(side * (each[end] * words.scale - effort), 0) for each in bars]
        axes.barh(places, [side * length for length in lengths], 0.65, left=effort, color=colour)
        for place, each, length in zip(places, bars, lengths, strict=True):
            if length > 1e-6 * effort:
                label = each[f"{end}_at"][:_LONGEST_VALUE]
                tip = (effort + side * length, place)
                axes.annotate(label, tip, (3 * side, 0), textcoords="offset points", ha=align, va="center", fontsize=8)
    axes.axvline(effort, color="#333333", linewidth=1)
    axes.use_sticky_edges = False
    axes.margins(x=0.2, y=0.03)
    labels = [f"{input_name(each)[:_LONGEST]}: {each['value'][:_LONGEST_VALUE]}" for each in bars]
    axes.set_yticks(places, labels, fontsize=9)
    axes.invert_yaxis()
    axes.grid(visible=False, axis="y")
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.locator_params("x", nbins=6)
    axes.set_xlabel(f"effort ({words.unit}) if one input alone were different")
    axes.figure.suptitle(
        f"What could move the estimate of {rounded(effort)}: {estimate['project'][:_LONGEST]}", fontsize=11
    )
