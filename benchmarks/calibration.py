"""COCOMO's calibration: the cost of its loss and the coverage of intervals.

python benchmarks/calibration.py [loss | coverage [MODEL]...]
"""

import os
import sys
import timeit

import numpy as np

import metaopt
from metaopt_problems import effort
from metaopt_problems.effort.tables import BUNDLED, DOWNLOADED
from metaopt_problems.effort.validation.splits import repeated_folds


def loss() -> None:
    print("Nanoseconds an evaluation, on the 93 rows of NASA93")
    for spec in "cocomo2:fit=ab,loss=mmre", "cocomo2:fit=ab", "cocomo2":
        problem = metaopt.problem(spec)
        points = np.random.default_rng(0).uniform(problem.lower, problem.upper, (2000, problem.dim))
        seconds = min(timeit.repeat(lambda: problem.fun(points), number=1, repeat=2000))  # noqa: B023
        print(f"  {spec:26}{seconds / len(points) * 1e9:6.1f}")


def coverage(*models: str) -> None:
    """The downloaded tables take part if METAOPT_DATA is set."""
    models = models or ("cocomo2", "cocomo81")
    print("Share of held-out projects inside the 80% interval, 5 folds x 3 repeats (target: 0.75 to 0.90)")
    print(f"  {'':14}" + "".join(f"{model:>10}" for model in models))
    for name in BUNDLED + DOWNLOADED * ("METAOPT_DATA" in os.environ):
        table = effort.load(name)
        print(f"  {name:14}" + "".join(f"{_covered(model, table):10.2f}" for model in models), flush=True)


def _covered(model: str, table: effort.tables.Table) -> float:
    y, inside = table.y.to_numpy(), []
    for _, train, test in repeated_folds(len(y), 5, 3):
        low, high = effort.model(model).fit(table.X.iloc[train], y[train]).predict_interval(table.X.iloc[test])
        inside += list((low <= y[test]) & (y[test] <= high))
    return float(np.mean(inside))


if __name__ == "__main__":
    parts = {"loss": loss, "coverage": coverage}
    for part in sys.argv[1:2] or parts:
        parts[part](*sys.argv[2:])
