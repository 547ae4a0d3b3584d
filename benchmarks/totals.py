"""Forecasts of totals against what happened, and the time of a large estimate.

    python benchmarks/totals.py [quarters] [backlogs] [time] [--tables FOLDER] [--splits N]

FOLDER holds CSV files whose first column is the size and whose last is `Effort`; by default it is $METAOPT_DATA/more.
`quarters` takes those with a `Date`, and `backlogs` the others. The method was developed without those of UNSEEN.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from metaopt_problems import effort

UNSEEN = ("jorgensen97", "kitchenham85", "sel", "simula", "subbiah", "telecom1", "tud")


def tables(options, dated):
    for path in sorted(options.tables.glob("*.csv")):
        frame = pd.read_csv(path)
        if ("Date" in frame) == dated:
            yield path.stem, frame


def forecast(past, backlog):
    X, new = (each.drop(columns=["Effort", "Date"], errors="ignore") for each in (past, backlog))
    X.attrs = {"size": X.columns[0], "size_unit": "other"}
    model = effort.model("auto").fit(X, past.Effort)
    total, actual = model.predict_total(new), backlog.Effort.sum()
    return {
        "medians": model.predict(new).sum(),
        "total": total.effort,
        "actual": actual,
        "held": total.low <= actual <= total.high,
        "high / low": total.high / total.low,
    }


def summary(forecasts):
    found = pd.DataFrame(forecasts)
    return {
        "forecasts": len(found),
        "medians / actual": found.medians.sum() / found.actual.sum(),
        "total / actual": found.total.sum() / found.actual.sum(),
        "median error": (found.total / found.actual - 1).abs().median(),
        "held": found.held.mean(),
        "high / low": found["high / low"].median(),
    }


def quarters(options):
    print("Each quarter from all before it. Targets: total / actual 0.9 to 1.1, held 0.7 to 0.9, high / low under 2")
    rows = {}
    for name, frame in tables(options, dated=True):
        quarter = pd.to_datetime(frame.Date).dt.to_period("Q").factorize(sort=True)[0]
        rows[name] = summary(forecast(frame[quarter < k], frame[quarter == k]) for k in range(1, quarter.max() + 1))
    print(pd.DataFrame(rows).T.round(2).to_string())


def backlogs(options):
    print("A random third of each table, from the rest. Targets: total / actual 0.9 to 1.1, held 0.7 to 0.9")
    rows = {}
    for name, frame in tables(options, dated=False):
        shuffled = (frame.sample(frac=1, random_state=seed) for seed in range(options.splits))
        rows[name] = summary(forecast(each[len(frame) // 3 :], each[: len(frame) // 3]) for each in shuffled)
    found = pd.DataFrame(rows).T
    means = {"mean": found.mean(), "mean of the unseen": found[found.index.isin(UNSEEN)].mean()}
    print(pd.concat([found, pd.DataFrame(means).T]).round(2).to_string())


def timing(options):
    print("`metaopt estimate` on 10,000 past tasks and a backlog of 1,000. Target: under 10 s")
    random = np.random.default_rng(0)
    for levels in [5], [200], [3000], [10] * 20:
        frame = pd.DataFrame({"Story points": random.choice([1, 2, 3, 5, 8, 13], 11_000)})
        for place, count in enumerate(levels):
            frame[f"Kind {place}"] = [f"level {each}" for each in random.integers(count, size=len(frame))]
        hours = (3 * frame["Story points"] * random.lognormal(0, 0.7, len(frame))).round(2)
        with tempfile.TemporaryDirectory() as folder:
            frame.assign(Hours=hours)[1000:].to_csv(Path(folder, "history.csv"), index=False)
            frame[:1000].to_csv(Path(folder, "backlog.csv"), index=False)
            began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [sys.executable, "-m", "metaopt", "estimate", "backlog.csv", "--data", "history.csv"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began
        print(f"{len(levels):2} x {levels[0]:4} levels{spent:7.1f} CPU s")


PARTS = {"quarters": quarters, "backlogs": backlogs, "time": timing}


def run_parts(parser, parts):
    """Run those that the command line names, on one core."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}")
    with threadpool_limits(1):
        for part in options.parts or parts:
            parts[part](options)
            print(flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=Path, default=Path(os.environ.get("METAOPT_DATA", "."), "more"))
    parser.add_argument("--splits", type=int, default=30, help="random backlogs of each table; 2 is a quick run")
    run_parts(parser, PARTS)
