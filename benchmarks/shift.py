"""Each algorithm's median error with the optimum at the origin, and shifted. An honest method shows no gap.

    python benchmarks/shift.py [SPEC ...]

30 coordinates, 15,000 evaluations, default settings; each of the 11 seeds has a shift of its own.
"""

import sys

import numpy as np

import metaopt
from metaopt.core import entry_points

COLUMNS = [(function, shift) for function in ("sphere", "rastrigin") for shift in (False, True)]


def median_error(algo, function, shift):
    problems = (metaopt.problem(function, dim=30, shift=shift, instance=seed) for seed in range(1, 12))
    return np.median([metaopt.minimize(p, algo=algo, max_evals=15_000, seed=s).fun for s, p in enumerate(problems)])


if __name__ == "__main__":
    print("| Algorithm |", " | ".join(f"{name}, {'shifted' if shift else 'origin'}" for name, shift in COLUMNS), "|")
    print("|---" * (1 + len(COLUMNS)) + "|")
    names = entry_points.registered(entry_points.ALGORITHMS)
    for algo in sys.argv[1:] or [name for name in names if "value" in metaopt.algorithm(name).solves]:
        print(f"| `{algo}` |", " | ".join(f"{median_error(algo, *column):.2g}" for column in COLUMNS), "|", flush=True)
