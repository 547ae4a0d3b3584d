"""What `compare` says beside its tables: whether the team's own estimate was beaten, and which project decides."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from metaopt.experiments.runs import OK
from metaopt.reports.words import listed
from metaopt_problems.effort import metrics
from metaopt_problems.effort.comparison import OWN_ESTIMATE
from metaopt_problems.effort.tables import Table


def on_own_estimates(results: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each table with the team's own estimate, whether a model beat it. `results` are `held_out_results`."""
    found = []
    for own in (each for each in results if each["model"] == OWN_ESTIMATE and each["held_out"]):
        rivals = (each for each in results if each["data"] == own["data"] and each is not own and each["held_out"])
        if best := next(rivals, None):
            ours, theirs = best["held_out"], own["held_out"]
            outcome = f"{best['model']} beats" if metrics.beats(ours["mae"], theirs["mae"]) else "no model beats"
            clearly = " clearly" if outcome == "no model beats" and ours["mae"] < theirs["mae"] else ""
            found.append(
                f"On {own['data']}, {outcome} the team's own estimate{clearly}: "
                f"its SA is {theirs['sa']:.3f}, and that of {best['model']} {ours['sa']:.3f}."
            )
    return found


def on_deciding_projects(rows: pd.DataFrame, tables: Mapping[str, Table]) -> list[str]:
    """Where one project is most of a model's squared error in every repeat, a sentence that names it."""
    runs = rows[rows["status"] == OK].reindex(columns=["data", "model", "worst_row", "worst_share"])
    by_model = runs.groupby(["data", "model"], sort=False)
    worst = by_model.agg(row=("worst_row", "first"), rows=("worst_row", "nunique"), share=("worst_share", "mean"))
    worst = worst[(worst["rows"] == 1) & (worst["share"] > metrics.DECIDING_SHARE)].reset_index()
    return [
        f"On {data}, project {tables[data].labels[int(row)]} alone decides RMSE and R2: its share of the squared error "
        f"is {listed(f'{share:.0%} for {model}' for model, share in zip(each['model'], each['share'], strict=True))}."
        for (data, row), each in worst.groupby(["data", "row"], sort=False)
        if data in tables
    ]
