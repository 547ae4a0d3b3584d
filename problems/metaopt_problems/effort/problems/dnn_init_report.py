"""What `solve dnn-init` says: the network from the searched start, beside the same network from He's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.findings import Findings
from metaopt.core.problem import Refit
from metaopt.core.result import Result
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models.network.search import WeightSearch, make_search
from metaopt_problems.effort.models.network.settings import StartSettings
from metaopt_problems.effort.models.network.training import (
    LARGE,
    MARK,
    PAPER_EPOCHS,
    Network,
    Trial,
    epochs_to_mark,
    estimates_of,
    run_trial,
)
from metaopt_problems.effort.validation.splits import Split, Splits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from metaopt_problems.effort.tables import Table

FORMAT = 1

_STARTS = {"searched": "the searched start", "standard": "He's start"}
_COLUMNS = {"published": "He, held out", "held_out": "searched, held out", "fit": "searched, fit"}
_NO_TRAINING = "Early stopping mostly left the searched start untrained, as training only fitted noise: see loss.png."
_TIMES = ("start_seconds", "stopping_seconds", "training_seconds")


def report(
    settings: StartSettings, table: Table, plan: Splits, search: WeightSearch, result: Result, refit: Refit
) -> Findings:
    """Train from both starts, on all rows and on each split, and report their errors, losses and times."""
    actual = table.y.to_numpy(float)
    rows = np.arange(len(actual))
    usual_epochs = MARK if len(rows) > LARGE else PAPER_EPOCHS
    watched = max(settings.epochs or usual_epochs, MARK)
    starts = _starts(settings, search.weights_of(result.x), len(rows), refit)
    trials: dict[str, list[Trial]] = {name: [] for name in starts}
    on_all_rows = Split(0, rows, rows)
    for sample, split in enumerate([on_all_rows, *plan.splits], settings.sample):
        for name, start in starts.items():
            trial = run_trial(settings, partial(start, sample), table.X, actual, split, watched, result.seed)
            trials[name].append(trial)
    whole = {name: each[0] for name, each in trials.items()}
    folds = {name: each[1:] for name, each in trials.items()}
    held_out = {name: estimates_of(each, plan.splits, len(rows)) for name, each in folds.items()}
    scores = {
        "published": metrics.score_repeats(actual, held_out["standard"]),
        "held_out": metrics.score_repeats(actual, held_out["searched"]),
        "fit": metrics.score(actual, whole["searched"].estimates),
    }
    curves: dict[str, Floats | Ints] = {"epoch": np.arange(watched + 1)}
    for name in starts:
        curves[f"{name}_training"] = whole[name].training_loss
        curves[f"{name}_held_out"] = np.mean([each.test_loss for each in folds[name]], axis=0)
    reached = epochs_to_mark(whole["searched"].training_loss, whole["standard"].training_loss)
    summary = {name: _summarise(each) for name, each in folds.items()}
    notes = [
        f"Adam trained a {settings.layers} network on {table.name} from the searched weights, and from He's random "
        f"ones. Trust the held-out columns: neither the search nor the training saw those projects ({plan.words}).",
        _on_progress(reached, watched),
        " ".join(_on_time(_STARTS[name], each) for name, each in summary.items()),
    ]
    if summary["searched"]["epochs"] == 0 and settings.epochs is None:
        notes.append(_NO_TRAINING)
    notes += table.notes
    documents = {"training": {"format": FORMAT, "epochs_to_standard_loss_at_20": reached, **summary}}
    plots = {"loss": partial(_draw, table.name, curves)}
    return Findings(scores, metrics.SHORT_LABELS | _COLUMNS, notes, {"loss": curves}, documents, plots)


def _starts(settings: StartSettings, found: Floats, rows: int, refit: Refit) -> dict[str, Callable[..., Network]]:
    """The two ways to start a network, by name.

    The weights that were `found` start the fit on all rows. A fold's fit has a search of its own.
    """
    refits = count()

    def standard(sample: int, x: Floats, y: Floats) -> Network:
        shape = settings.shape(x.shape[1])
        return Network(shape, shape.draw("he", sample))

    def searched(sample: int, x: Floats, y: Floats) -> Network:
        shape = settings.shape(x.shape[1])
        if len(y) == rows:
            return Network(shape, found)
        part = make_search(settings.search, shape, x, y, sample)
        return Network(shape, part.weights_of(refit(part.problem, next(refits)).x))

    return {"searched": searched, "standard": standard}


def _summarise(trials: Sequence[Trial]) -> dict[str, float]:
    """The median of the epochs and of each time."""
    return {name: float(np.median([getattr(each, name) for each in trials])) for name in ("epochs", *_TIMES)}


def _on_progress(reached: int | None, watched: int) -> str:
    goal = f"the training loss that He's has at epoch {MARK}"
    if reached is None:
        return f"In {watched:,} epochs, the searched start does not reach {goal}."
    return f"At epoch {reached}, the searched start reaches {goal}."


def _on_time(label: str, fit: dict[str, float]) -> str:
    start = 1000 * fit["start_seconds"]
    stopping = 1000 * fit["stopping_seconds"]
    training = 1000 * fit["training_seconds"]
    early = f", {stopping:,.0f} to choose the epochs" if stopping >= 0.5 else ""
    return (
        f"A typical fit from {label} takes {start + stopping + training:,.0f} ms: "
        f"{start:,.0f} for the start{early} and {training:,.0f} to train for {fit['epochs']:,.0f} epochs."
    )


def _draw(name: str, curves: dict[str, Floats | Ints], axes: Axes) -> None:
    for colour, (start, label) in enumerate(_STARTS.items()):
        axes.plot(curves["epoch"], curves[f"{start}_training"], "-", color=f"C{colour}", label=f"{label}, training")
        axes.plot(curves["epoch"], curves[f"{start}_held_out"], "--", color=f"C{colour}", label=f"{label}, held out")
    axes.set(yscale="log", xlabel="epoch", ylabel="mean squared error, scaled", title=f"Loss on {name[-40:]}")
    axes.legend(loc="lower left")
