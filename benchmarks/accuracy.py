"""Held-out accuracy of the effort models on nine public tables, and `auto` against its other targets.

    python benchmarks/accuracy.py [means] [more] [intervals] [time] [--model SPEC...] [--repeats R] [--seed S]

`auto` was developed on the nine, with the splits of seeds above 100. `more` takes the CSV files in $METAOPT_DATA/more,
whose first column is the size and whose last is `Effort`; no setting was chosen on those of `totals.UNSEEN`.
"""

import argparse
import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from totals import UNSEEN, run_parts

from metaopt_problems import effort
from metaopt_problems.effort.comparison import compare
from metaopt_problems.effort.validation.splits import repeated_folds

NINE = ("nasa93", "nasa93-dem", "cocomo81", "kemerer", "albrecht", "desharnais", "maxwell", "kitchenham", "china")
OTHERS = ("miyazaki94", "cocomo81-dem")
SHOWN = ["sa", "mmre", "pred25", "bias"]


def means(options):
    """3 folds x `repeats`."""
    found = compare(
        [*NINE, *OTHERS], options.model, repeats=options.repeats, seed=options.seed, workers=options.workers
    )
    found = found.drop("own-estimate", level="model")  # only one table has it
    nine = found.loc[list(NINE), SHOWN].groupby("model").mean().sort_values("sa", ascending=False)
    print("Means over the nine tables that auto was developed on")
    print(nine.round(3).to_string())
    by_table = found["sa"].unstack().loc[[*NINE, *OTHERS], nine.index]
    print("\nSA on each table")
    print(by_table.T.round(2).to_string())


def more(options):
    """Every column of these tables is known at the start, so all are kept."""
    tables = {}
    for path in sorted(Path(os.environ["METAOPT_DATA"], "more").glob("*.csv")):
        size, *others = pd.read_csv(path, nrows=0).columns.drop(["Effort", "Date"], errors="ignore")
        tables[path.stem] = effort.load(path, size=size, effort="Effort", keep=others)
    models = ["auto", "ridge", "forest"]
    found = compare(list(tables.values()), models, repeats=options.repeats, seed=options.seed, workers=options.workers)
    sa = found["sa"].unstack().loc[[f"table {k + 1}" for k in range(len(tables))], [*models, "power-law"]]
    sa = sa.set_axis(tables).assign(lead=lambda each: each["auto"] - each["power-law"])
    means = {"mean": sa.mean(), "mean of the unseen": sa[sa.index.isin(UNSEEN)].mean()}
    print("SA. Targets: auto's lead over the power law is never under -0.05, and its mean is the highest")
    print(pd.concat([sa, pd.DataFrame(means).T]).round(3).to_string())


def intervals(options):
    """One repeat of 3 folds, since each interval cross-validates its own training rows."""
    rows = {}
    for name in NINE:
        table = effort.load(name)
        ends, actual = np.empty((2, len(table.y))), table.y.to_numpy()
        for split in repeated_folds(len(actual), 3, 1, options.seed):
            model = effort.model("auto", options.seed).fit(table.X.iloc[split.train], actual[split.train])
            ends[:, split.test] = model.predict_interval(table.X.iloc[split.test], 0.8)
        low, high = ends
        rows[name] = {"covered": np.mean((low <= actual) & (actual <= high)), "high / low": np.median(high / low)}
    found = pd.DataFrame(rows).T
    found.loc["mean"] = found.mean()
    print("auto's 80% intervals. Target: 0.75 to 0.90 covered")
    print(found.round(2).to_string())


def timing(options):
    nasa, china, random = effort.load("nasa93"), effort.load("china"), np.random.default_rng(options.seed)
    effort.model("auto").fit(nasa.X, nasa.y)  # imports
    tables = {"nasa93": (nasa.X, nasa.y)}
    for rows in 10_000, 100_000:
        drawn = random.integers(len(china.y), size=rows)
        X = china.X.iloc[drawn]
        jittered = X.select_dtypes(float).mul(random.lognormal(0, 0.1, rows), axis=0)
        tables[f"{rows:,} rows"] = X.assign(**jittered), china.y.iloc[drawn] * random.lognormal(0, 0.3, rows)
    print("auto's fit on one core. Targets: nasa93 under 1 s; 100,000 rows under 60 s and 1 GB")
    for name, (X, y) in tables.items():
        began = time.process_time()
        effort.model("auto").fit(X, y)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{name:14}{time.process_time() - began:7.2f} CPU s{peak:7.2f} GB at most")


PARTS = {"means": means, "more": more, "intervals": intervals, "time": timing}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", nargs="+", default=["auto", "stack-rf", "stack-rf:scaling=minmax"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=20)
    parser.add_argument("--workers", type=int)
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
