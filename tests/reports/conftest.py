import numpy as np
import pandas as pd
import pytest

from metaopt.reports.results import Results


@pytest.fixture(scope="session")
def experiment():
    """Makes results from {problem: {algorithm: values}}. NaN is a failed run, and `columns` go into every row."""

    def make(values, columns=None, **more):
        rows = pd.DataFrame(
            {"problem": problem, "algo": algo, "run": run, "seed": 2**62 + run, "evals": 1000, "best_value": value}
            for problem, by_algo in values.items()
            for algo, runs in by_algo.items()
            for run, value in enumerate(runs, 1)
        )
        rows["status"] = np.where(rows["best_value"].isna(), "failed", "ok")
        rows = rows.assign(**(columns or {}))
        sign = -1 if (columns or {}).get("maximize") else 1

        def histories():
            for value in rows["best_value"]:
                steps = [[1, value + sign * 100], [40, value + sign], [700, value]]
                yield np.empty((0, 2)) if np.isnan(value) else np.array(steps)

        return Results(rows, **{"histories": histories} | more)

    return make


@pytest.fixture
def noisy():
    """Makes runs around a level."""
    random = np.random.default_rng(0)
    return lambda level, runs=20: level + 0.1 * random.random(runs)
