"""Forecasts of releases that are under way, against what happened.

    python benchmarks/releases.py [--folder FOLDER] [--days N] [--model SPEC] [--json]

FOLDER holds, for each project, NAME-tasks.csv (Key, Type, Created, Resolved, Estimate) and NAME-work.csv (Key, Date,
Hours); by default it is $METAOPT_DATA/releases. On each day, the model learns from the tasks that were closed by then.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from metaopt_problems import effort

INPUTS = ["Estimate", "Type"]
RELEASES = {"in progress": 0, "with the next 50": 50}


def forecasts(tasks, work, day, spec):
    """A row for each release, as it stood on that day."""
    tasks = tasks.assign(
        Estimate=tasks.Estimate.where(tasks.Estimate > 0),
        spent=tasks.Key.map(work[work.Date < day].groupby("Key").Hours.sum()).fillna(0),
        actual=tasks.Key.map(work.groupby("Key").Hours.sum()).fillna(0),
    )
    history = tasks[(tasks.Resolved < day) & (tasks.spent > 0)].dropna(subset="Estimate")
    under_way = tasks[(tasks.Created < day) & (tasks.Resolved >= day)]
    if len(under_way) < 10:
        return
    model = effort.model(spec).fit(history[INPUTS], history.spent, dates=history.Created, closed=history.Resolved)
    for name, planned in RELEASES.items():
        release = pd.concat([under_way, tasks[tasks.Created >= day].head(planned)])
        total = model.predict_total(release[INPUTS], spent=release.spent)
        yield {
            "release": name,
            "actual": release.actual.sum(),
            "total": total.effort,
            "ignoring": model.predict_total(release[INPUTS]).effort,
            "held": total.low <= release.actual.sum() <= total.high,
            "high / low": total.high / total.low,
        }


def summary(found):
    sums = found.groupby("project")[["total", "actual"]].sum()
    return {
        "forecasts": len(found),
        "median error": (found.total / found.actual - 1).abs().median(),
        "error if the hours are ignored": (found.ignoring / found.actual - 1).abs().median(),
        "least total / actual": (sums.total / sums.actual).min(),
        "most total / actual": (sums.total / sums.actual).max(),
        "held": found.held.mean(),
        "high / low": found["high / low"].median(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path(os.environ.get("METAOPT_DATA", "."), "releases"))
    parser.add_argument("--days", type=int, default=20, help="days of each project")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    rows = []
    for path in sorted(options.folder.glob("*-tasks.csv")):
        tasks = pd.read_csv(path)
        work = pd.read_csv(path.with_name(path.name.replace("-tasks", "-work")))
        places = (np.arange(options.days) + 1) * len(tasks) // (options.days + 1)
        for day in tasks.Created[places[places >= 200]].unique():
            rows += [row | {"project": path.stem} for row in forecasts(tasks, work, day, options.model)]
    table = pd.DataFrame({name: summary(found) for name, found in pd.DataFrame(rows).groupby("release")})
    print(table.to_json() if options.json else table.round(2).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
