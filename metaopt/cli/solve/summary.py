"""The result of a `solve`, for people to read."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from metaopt.cli.output import format_cell, print_table, say
from metaopt.files.folder import nearby

_MOST_COORDINATES = 36
_ONE_COLUMN = 8  # coordinates that are listed one to a line
_WIDTH = 80


def show(outcome: Mapping[str, Any]) -> None:
    say(f"{outcome['problem']}, by {outcome['algo']} with seed {outcome['seed']}")
    say(_ending(outcome))
    if _is_number(outcome["best_value"]):
        say()
        say(_headline(outcome))
        say()
        _show_point(outcome["best"], **outcome["bounds"])
    if outcome["metrics"]:
        say()
        _show_metrics(outcome["metrics"], outcome["labels"])
    for note in outcome["notes"]:
        say(f"\n{note}")
    folder = Path(outcome["run_dir"])
    say(f"\nSaved in {nearby(folder)}", wrap=False)
    say(", ".join(sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))))


def _ending(outcome: Mapping[str, Any]) -> str:
    reason, spent = outcome["message"].partition("; ")[0], f"{outcome['evals']:,} evaluations"
    seconds = f"{outcome['seconds']:,.2f} s"
    ending = f"{reason} in {seconds}" if reason.endswith(spent) else f"{reason} after {spent} and {seconds}"
    return f"{ending[0].upper()}{ending[1:]}."


def _is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _headline(outcome: Mapping[str, Any]) -> str:
    if not outcome["feasible"]:
        return f"Value at the least infeasible point: {outcome['best_value']:.10g}"
    known = f" (the known optimum is {outcome['optimum']:.10g})" if _is_number(outcome["optimum"]) else ""
    name = outcome["labels"].get("best_value", "value")
    return f"{'Highest' if outcome['maximize'] else 'Lowest'} {name}: {outcome['best_value']:.10g}{known}"


def _show_point(best: Mapping[str, float], low: Sequence[float], high: Sequence[float]) -> None:
    """In up to three columns, so that a long point leaves the rest on the screen."""
    shown = list(islice(best.items(), _MOST_COORDINATES))
    largest = max(abs(value) for _, value in shown)
    pairs = [(name, _coordinate(x, min(largest, float(high[j]) - float(low[j])))) for j, (name, x) in enumerate(shown)]
    fitting = _WIDTH // (max(len(name) for name, _ in pairs) + 18)
    rows = math.ceil(len(pairs) / max(min(math.ceil(len(pairs) / _ONE_COLUMN), fitting, 3), 1))
    columns = [pairs[start : start + rows] for start in range(0, len(pairs), rows)]
    lines = zip_longest(*columns, fillvalue=("", ""))
    print_table(["name", "value"] * len(columns), ([cell for pair in line for cell in pair] for line in lines))
    if len(best) > len(pairs):
        say(f"... and {len(best) - len(pairs):,} more, in coefficients.csv")


def _coordinate(value: float, scale: float) -> str:
    """Six digits of the value or of its scale, so that like coordinates line up and 1e-9 in [0, 4] reads as 0."""
    size = max(abs(value), scale)
    if isinstance(value, int) or not 1e-3 <= size < 1e9:
        return str(value) if isinstance(value, int) else f"{value:.6g}"
    return f"{value:z.{max(5 - math.floor(math.log10(size)), 0)}f}"


def _show_metrics(metrics: Mapping[str, Mapping[str, float]], labels: Mapping[str, str]) -> None:
    names = dict.fromkeys(name for column in metrics.values() for name in column)
    rows = ([labels.get(name, name), *_alike([column.get(name) for column in metrics.values()])] for name in names)
    print_table(["", *(labels.get(column, column.replace("_", " ")) for column in metrics)], rows)


def _alike(values: Sequence[Any]) -> list[str]:
    """The same number of decimals along a row, so that it is easy to compare."""
    sizes = [abs(value) for value in values if isinstance(value, float) and _is_number(value)]
    if not sizes or not 0.01 <= max(sizes) < 1e9:
        return [format_cell(value) for value in values]
    decimals = 3 if min(sizes) < 10 else 1 if min(sizes) < 100 else 0
    return [f"{v:,.{decimals}f}" if isinstance(v, float) and _is_number(v) else format_cell(v) for v in values]
