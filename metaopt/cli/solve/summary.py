"""The result of a `solve`, for people to read."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from metaopt.cli.output import format_cell, print_table, say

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
        _show_point(outcome["best"])
    if outcome["metrics"]:
        say()
        _show_metrics(outcome["metrics"], outcome["labels"])
    for note in outcome["notes"]:
        say(f"\n{note}")
    folder = Path(outcome["run_dir"])
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    say(f"\nSaved in {shown}", wrap=False)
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
    return f"{'Highest' if outcome['maximize'] else 'Lowest'} value: {outcome['best_value']:.10g}{known}"


def _show_point(best: Mapping[str, float]) -> None:
    """In up to three columns, so that a long point leaves the rest on the screen."""
    pairs = [
        (name, f"{value:.6g}" if isinstance(value, float) else str(value))
        for name, value in islice(best.items(), _MOST_COORDINATES)
    ]
    fitting = _WIDTH // (max(len(name) for name, _ in pairs) + 18)
    rows = math.ceil(len(pairs) / max(min(math.ceil(len(pairs) / _ONE_COLUMN), fitting, 3), 1))
    columns = [pairs[start : start + rows] for start in range(0, len(pairs), rows)]
    lines = zip_longest(*columns, fillvalue=("", ""))
    print_table(["name", "value"] * len(columns), ([cell for pair in line for cell in pair] for line in lines))
    if len(best) > len(pairs):
        say(f"... and {len(best) - len(pairs):,} more, in coefficients.csv")


def _show_metrics(metrics: Mapping[str, Mapping[str, float]], labels: Mapping[str, str]) -> None:
    names = dict.fromkeys(name for column in metrics.values() for name in column)
    rows = ([labels.get(name, name), *_alike([column.get(name) for column in metrics.values()])] for name in names)
    print_table(["", *(labels.get(column, column.replace("_", " ")) for column in metrics)], rows)


def _alike(values: Sequence[Any]) -> list[str]:
    """Fractions get three decimals each, so that a row is easy to compare."""
    sizes = [abs(value) for value in values if isinstance(value, float) and math.isfinite(value)]
    fractions = bool(sizes) and 0.01 <= max(sizes) < 100
    return [f"{v:.3f}" if fractions and isinstance(v, float) and _is_number(v) else format_cell(v) for v in values]
