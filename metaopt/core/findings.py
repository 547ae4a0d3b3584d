"""What a problem has to say about a solution, beyond its value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Findings:
    """A problem's own report. `solve` shows and stores all of it; `bench` and `sweep` keep the `held_out` metrics.

    `labels["best_value"]` names the objective, and a variable's label stands for its name on the terminal. `{run_dir}`
    in a note becomes the run's folder.
    """

    metrics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # column ("held_out") -> name -> value
    labels: Mapping[str, str] = field(default_factory=dict)  # plain words for the metrics and their columns
    notes: Sequence[str] = ()  # sentences to print under the metrics
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # NAME.csv: column -> values
    documents: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # NAME.json
    plots: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)  # NAME.png: draws on matplotlib Axes
    conclusion: str = ""  # the main finding, with which `solve` opens
    brief: Sequence[str] = ()  # the metrics to print, if not all; result.json has every one
