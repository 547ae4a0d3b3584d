"""Each kind of problem under `auto`, at a usual size and at ten and a hundred times that, with a cheap NumPy objective.

    python benchmarks/sizes.py [--only WORD]

A cell has the microseconds that an evaluation takes in all, so one that stands out is the next thing to profile.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import stopwatch  # noqa: F401  so that every run starts compiled

import metaopt
from metaopt import Binary, Choice, Integer, Permutation, Real

RUN = {"max_evals": 5000, "seed": 1, "max_time": 20}


def named(n):
    space = {f"v{k}": (Real(0.1, 10, log=True), Integer(0, 9), Choice([0.0, 1, 2]))[k % 3] for k in range(n)}
    return metaopt.minimize(lambda p: sum(p.values()), space, **RUN)


def bits(n):
    gains = np.random.default_rng(0).normal(size=n)
    return metaopt.minimize(lambda x: abs(gains @ x - 1), Binary(n), **RUN)


def tour(n):
    cities = np.random.default_rng(0).random((n, 2)) @ [1, 1j]
    return metaopt.minimize(lambda order: np.abs(np.diff(cities[order])).sum(), Permutation(n), **RUN)


def front(n):
    return metaopt.minimize(lambda x: (x @ x, (x - 1) @ (x - 1)), [(-5, 5)] * n, objectives=2, **RUN)


def objectives(n):
    return metaopt.minimize(lambda x: ((x - np.eye(n, 12)) ** 2).sum(axis=1), [(-5, 5)] * 12, objectives=n, **RUN)


def constraints(n, dim=10):
    rows = np.random.default_rng(0).normal(size=(n, dim))
    return metaopt.minimize(lambda x: ((x - 3) @ (x - 3), rows @ x - 1), [(-5, 5)] * dim, n_constraints=n, **RUN)


def residuals(n, dim=5):
    rows = np.random.default_rng(0).normal(size=(n, dim))
    return metaopt.least_squares(lambda x: np.tanh(rows @ x) - 0.5, [(-5, 5)] * dim, **RUN)


def resumed(n):
    """The time is that of writing the log, and of going on from it for ten more evaluations."""
    with TemporaryDirectory() as folder:
        options = {"log": Path(folder, "evals.csv"), "resume": True, "seed": 1}
        metaopt.minimize(lambda x: x @ x, [(-5, 5)] * 10, max_evals=n, **options)
        return metaopt.minimize(lambda x: x @ x, [(-5, 5)] * 10, max_evals=n + 10, **options)


KINDS = {
    "Named variables of mixed kinds": (named, 9, 90, 900),
    "Bits": (bits, 50, 500, 5000),
    "Items of a permutation": (tour, 50, 500, 5000),
    "Variables, with two objectives": (front, 10, 100, 1000),
    "Objectives": (objectives, 3, 5, 10),
    "Constraints": (constraints, 10, 100, 1000),
    "Variables, with ten constraints": (lambda n: constraints(10, n), 10, 100, 1000),
    "Residuals": (residuals, 100, 1000, 10_000),
    "Parameters, with 1,000 residuals": (lambda n: residuals(1000, n), 5, 50, 500),
    "Rows of a log, written and resumed": (resumed, 500, 5000, 50_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="the rows whose name has this word")
    only = parser.parse_args().only
    print("| Size in | Usual | Larger | Largest |\n|---|---|---|---|")
    for name, (solve, *sizes) in KINDS.items():
        if only.lower() in name.lower():
            cells = []
            for size in sizes[:1] + sizes:  # the first one compiles
                began = time.perf_counter()
                evals = solve(size).nfev
                cells.append(f"{size:,}: {(time.perf_counter() - began) / evals * 1e6:,.0f} µs")
            print("|", name, "|", " | ".join(cells[1:]), "|", flush=True)
