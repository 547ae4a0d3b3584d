"""Estimates for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from metaopt.cli.output import print_table, say
from metaopt_problems.effort.tables import Units

Document = Mapping[str, Any]

_MOST_ROWS = 50
_ONE = {"person-months": "person-month", "thousand-hours": "thousand hours", "unknown": "unit of effort"}


def rounded(value: float, sign: str = "") -> str:
    """Three significant digits, and four from a thousand: an estimate deserves no more."""
    if not 100 <= abs(value) < 1e15:
        return f"{value:{sign}#.3g}".rstrip(".")
    if abs(value) > 1000:
        value = float(f"{value:.4g}")
    return f"{value:{sign},.0f}"


def effort_unit(document: Document) -> str:
    unit: str = document["effort_unit"]
    return {"unknown": "in the table's unit", "thousand-hours": "thousand hours"}.get(unit, unit)


def show(document: Document) -> None:
    estimates, accuracy = document["estimates"], document["accuracy"]
    say(f"Estimated by {document['model']}.\n")
    if len(estimates) == 1:
        _show_figures(document, estimates[0])
        _show_drivers(document, estimates[0]["drivers"])
        _show_similar(document, estimates[0]["similar"])
    else:
        _show_many(document, estimates)
    closing = (
        f"\n{document['interval']} The median error on those projects was {accuracy['mdmre']:.0%}, "
        f"and {accuracy['pred25']:.0%} of the estimates came within 25%."
    )
    if "months" in estimates[0]:
        closing += " The schedule is the published one for that effort, and has no check of its own."
    say(closing)


def _size_unit(document: Document) -> str:
    unit = document["size_unit"]
    return document["size_column"] if unit == "other" else Units(unit).size_in_words


def _cost_unit(document: Document) -> str:
    unit = document["effort_unit"]
    return f"at {document['rate']:,.10g} per {_ONE.get(unit, unit.removesuffix('s'))}"


def _show_figures(document: Document, estimate: Document) -> None:
    def row(name: str, key: str, ends: str, unit: str) -> list[str]:
        low, high = (rounded(estimate[ends + end]) for end in ("low", "high"))
        return [name, rounded(estimate[key]), f"{low} to {high}", unit]

    rows = [
        ["size", f"{estimate['size']:,.6g}", "", _size_unit(document)],
        row("effort", "effort", "", effort_unit(document)),
    ]
    if "months" in estimate:
        rows += [
            row("schedule", "months", "months_", "months"),
            ["staff", rounded(estimate["staff"]), "", "people, on average"],
        ]
    if "cost" in estimate:
        rows.append(row("cost", "cost", "cost_", _cost_unit(document)))
    print_table(["", "estimate", f"{document['level'] * 100:g}% interval", "unit"], rows)


def _show_drivers(document: Document, drivers: Sequence[Document]) -> None:
    unusual = [each for each in drivers if each["usual"] and each["value"] != each["usual"]]
    rows = [
        [
            input_name(each),
            each["value"],
            each["usual"],
            f"{each['factor']:.2f}",
            rounded(each["adds"], sign="+") if abs(each["factor"] - 1) > 1e-4 else "0",
        ]
        for each in sorted(unusual, key=lambda each: -abs(each["adds"]))
    ]
    if rows:
        say()
        print_table(
            ["input", "value", "against", "factor", "adds"], rows, f"What each input adds ({effort_unit(document)})"
        )


def input_name(reason: Document) -> str:
    return f"{reason['input']} ({reason['meaning']})" if reason["meaning"] else reason["input"]


def _show_similar(document: Document, similar: Sequence[Document]) -> None:
    say()
    rows = [[each["project"], f"{each['size']:,.6g}", f"{each['effort']:,.6g}"] for each in similar]
    print_table(["project", document["size_column"], "actual effort"], rows, "The most similar past projects")


def _show_many(document: Document, estimates: Sequence[Document]) -> None:
    keys = [key for key in ("effort", "low", "high", "months", "staff", "cost") if key in estimates[0]]
    rows = [
        [each["project"], f"{each['size']:,.6g}", *(rounded(each[key]) for key in keys), _chief(each)]
        for each in estimates[:_MOST_ROWS]
    ]
    print_table(["project", "size", *keys, "largest driver"], rows)
    if len(estimates) > len(rows):
        say(f"... and {len(estimates) - len(rows):,} more, in estimates.csv")
    cost = f" Cost is {_cost_unit(document)}." if "cost" in keys else ""
    say(
        f"\nSize is in {_size_unit(document)} and effort in {effort_unit(document).removeprefix('in ')}; "
        f"low to high is the {document['level'] * 100:g}% interval.{cost}"
    )


def _chief(estimate: Document) -> str:
    chief = max(estimate["drivers"], key=lambda each: max(each["factor"], 1 / each["factor"]))
    return f"{chief['input']} {chief['value']}: x{chief['factor']:.2f}" if abs(chief["factor"] - 1) > 0.005 else ""
