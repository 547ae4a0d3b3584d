"""The share of a run's time that goes to the user's own cheap objective, at population 50 in 20 variables.

python benchmarks/overhead.py [SPEC ...]
"""

import math
import sys

import numba
import numpy as np
from stopwatch import cpu_seconds

import metaopt

DIM, POP = 20, 50
SHIFT = np.random.default_rng(0).uniform(-2, 2, DIM)
POINTS = np.random.default_rng(1).uniform(-5, 5, (POP, DIM))


def plain(x):
    return np.sum((x - SHIFT) ** 2)


def vectorised(points):
    return np.sum((points - SHIFT) ** 2, axis=1)


@numba.njit
def compiled(x):
    """About half a microsecond."""
    total = 0.0
    for j in range(DIM):
        z = x[j] - SHIFT[j]
        total += z * z + math.log1p(math.exp(-abs(z))) * math.sin(z) ** 2 + math.atan(z) ** 2
    return total


@numba.njit
def compiled_alone(points, generations):
    total = 0.0
    for _ in range(generations):
        for x in points:
            total += compiled(x)
    return total


def plain_alone(points, generations):
    rows = list(points)
    for _ in range(generations):
        for x in rows:
            plain(x)


def vectorised_alone(points, generations):
    for _ in range(generations):
        vectorised(points)


def main():
    specs = sys.argv[1:] or ["pso", "haco-ba"]
    print("| Objective | Alone, µs a point | " + " | ".join(f"`{spec}`" for spec in specs) + " |")
    print("|---|---|" + "---|" * len(specs))
    for label, fun, alone, evals in (
        ("plain NumPy", plain, plain_alone, 20_000),
        ("vectorised", vectorised, vectorised_alone, 50_000),
        ("numba", compiled, compiled_alone, 20_000),
    ):
        options = {"bounds": [(-5, 5)] * DIM, "max_evals": evals, "vectorized": fun is vectorised}
        rounds = [
            [cpu_seconds(alone, POINTS, evals // POP)]
            + [
                cpu_seconds(metaopt.minimize, fun, algo=metaopt.algorithm(spec, pop=POP), seed=seed, **options)
                for spec in specs
            ]
            for seed in range(8)
        ]
        bare, *runs = np.min(rounds, axis=0)
        print(f"| {label} | {bare / evals * 1e6:.2f} | " + " | ".join(f"{bare / run:.0%}" for run in runs) + " |")


if __name__ == "__main__":
    main()
