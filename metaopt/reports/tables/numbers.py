"""The numbers behind the tables as CSV files: unrounded, and for every case and competitor."""

from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.analysis.significance import Significance
from metaopt.files.csv_file import dump_csv

_SCORES = ["best", "q1", "median", "q3", "worst", "mean"]


def write_numbers(stats: Significance, folder: Path) -> None:
    design, cells = stats.design, stats.cells.copy()
    names = {"case": design.case.name, "competitor": design.competitor.name}
    cells[_SCORES] = cells[_SCORES].mul(cells["sign"], axis=0)
    flipped = cells["sign"] < 0
    cells.loc[flipped, ["q1", "q3"]] = cells.loc[flipped, ["q3", "q1"]].to_numpy()
    cells = cells.drop(columns=["sign", "floor", "tied", "place", "budget"]).replace([np.inf, -np.inf], np.nan)
    dump_csv(folder / "summary.csv", cells.dropna(axis=1, how="all").rename(columns=names))
    dump_csv(folder / "ranking.csv", pd.DataFrame(stats.ranking))
    within = stats.within if stats.tests_runs else stats.within.drop(columns=["p", "p_holm"])
    dump_csv(folder / "pairs-within.csv", within.rename(columns=names))
    dump_csv(folder / "pairs.csv", stats.overall)
