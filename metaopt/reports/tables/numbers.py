"""The numbers behind the tables as CSV files: unrounded, and for every case and competitor."""

from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.files.csv_file import dump_csv
from metaopt.reports.evidence import Evidence

_SCORES = ["best", "q1", "median", "q3", "worst", "mean"]


def write_numbers(evidence: Evidence, folder: Path) -> None:
    design, cells = evidence.design, evidence.cells.copy()
    names = {"case": design.case.name, "competitor": design.competitor.name}
    cells[_SCORES] = cells[_SCORES].mul(cells["sign"], axis=0)
    flipped = cells["sign"] < 0
    cells.loc[flipped, ["q1", "q3"]] = cells.loc[flipped, ["q3", "q1"]].to_numpy()
    cells = cells.drop(columns=["sign", "floor", "tied", "place", "budget"]).replace([np.inf, -np.inf], np.nan)
    dump_csv(folder / "summary.csv", cells.dropna(axis=1, how="all").rename(columns=names))
    dump_csv(folder / "ranking.csv", pd.DataFrame(evidence.ranking))
    within = evidence.within if evidence.tests_runs else evidence.within.drop(columns=["p", "p_holm"])
    dump_csv(folder / "pairs-within.csv", within.rename(columns=names))
    dump_csv(folder / "pairs.csv", evidence.overall)
