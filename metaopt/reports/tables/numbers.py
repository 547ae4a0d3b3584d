"""The numbers behind the tables as CSV files: unrounded, and for every case and competitor."""

from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.analysis.significance import Significance
from metaopt.files.csv_file import write_csv
from metaopt.reports.tables.control import control_numbers

_SCORES = ["best", "q1", "median", "q3", "worst", "mean"]


def write_numbers(stats: Significance, folder: Path) -> None:
    """Write the summary, the ranking and the tests into `folder`."""
    design, cells = stats.design, stats.cells.copy()
    names = {"case": design.case.name, "competitor": design.competitor.name}
    cells[_SCORES] = cells[_SCORES].mul(cells["sign"], axis=0)
    flipped = cells["sign"] < 0
    cells.loc[flipped, ["q1", "q3"]] = cells.loc[flipped, ["q3", "q1"]].to_numpy()
    inner = ["sign", "unit", "floor", "goal", "tied", "merit", "beaten", "solved", "budget"]
    inner += [] if stats.results.histories else ["success_rate", "needed"]
    cells = cells.drop(columns=inner).replace([np.inf, -np.inf], np.nan).dropna(axis=1, how="all")
    tables = {
        "summary": cells.rename(columns={"needed": "evals_needed"}),
        "ranking": pd.DataFrame(stats.ranking),
        "pairs-within": stats.within if stats.tests_runs else stats.within.drop(columns=["p", "p_holm"]),
        "pairs": stats.overall,
    }
    if stats.control:
        tables["control"] = control_numbers(stats)
    for name, table in tables.items():
        in_full = {
            column: table[column].map(stats.specs) for column in ("competitor", "first", "second") if column in table
        }
        write_csv(folder / f"{name}.csv", table.assign(**in_full).rename(columns=names))
