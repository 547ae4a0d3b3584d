"""`compile=True` beside `numba.njit` and the plain function, and what else costs time in the compiled loop.

    python benchmarks/compiling.py [functions] [features] [threads]

Every run is PSO at population 50, on one core unless it says otherwise. Each time is the least of several runs.
"""

import math
import statistics
import sys
import time

import numba
import numpy as np
import stopwatch  # noqa: F401  so that every run starts compiled
import user_functions
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt


def microseconds(runs, clock=time.process_time):
    """For each evaluation, of runs that are given by their keywords and take turns."""

    def one(options, seed):
        began = clock()
        spent = metaopt.minimize(**{"algo": "pso:pop=50", "max_evals": 20_000, "workers": 1} | options, seed=seed).nfev
        return (clock() - began) / spent * 1e6

    return np.min([[one(options, seed) for options in runs] for seed in range(5)], axis=0)


def functions():
    print("| Function | Plain, µs | `compile=True`, µs | Over plain | Over `numba.njit` |\n" + "|---" * 5 + "|")
    over_plain, over_numba = [], []
    for fun, bounds in user_functions.CASES.values():
        forms = [{"fun": fun, "max_evals": 300}, {"fun": fun, "compile": True}, *jitted(fun, bounds)]
        plain, compiled, *others = microseconds([form | {"bounds": bounds} for form in forms])
        over_plain.append(plain / compiled)
        over_numba += [each / compiled for each in others]
        gain = f"{over_numba[-1]:.1f}x" if others else ""
        print(f"| {fun.__doc__} | {plain:.0f} | {compiled:.2f} | {over_plain[-1]:.0f}x | {gain} |", flush=True)
    print(
        f"\nGeometric mean: {statistics.geometric_mean(over_plain):.0f}x over the plain function, and "
        f"{statistics.geometric_mean(over_numba):.1f}x over numba.njit on the {len(over_numba)} that it compiles.\n"
    )


def jitted(fun, bounds):
    """The keywords of a run of the function under `numba.njit`, or none if numba does not take it as it is."""
    try:
        compiled = numba.njit(fun)
        compiled(np.mean(bounds, axis=1) * np.linspace(0.9, 1.1, len(bounds)) + 1e-3 * np.arange(len(bounds)))
    except (TypeError, numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError):
        return []
    return [{"fun": compiled}]


def features():
    def bowl(x):
        total = 0.0
        for j in range(len(x)):
            total += (x[j] - 1.5) ** 2
        return total

    def ball(x):
        total = 0.0
        for j in range(len(x)):
            total += x[j] ** 2
        return total

    box, fun, limit = [(0.1, 5)] * 10, numba.njit(bowl), numba.njit(ball)
    cases = {
        "a box of 10 reals": {},
        "a fixed coordinate": {"bounds": [(1, 1), *box[1:]]},
        "one log scale": {"bounds": [metaopt.Real(0.1, 5, log=True), *box[1:]]},
        "ten log scales": {"bounds": [metaopt.Real(0.1, 5, log=True)] * 10},
        "five integers": {"integrality": [True, False] * 5},
        "a compiled constraint": {"constraints": NonlinearConstraint(limit, 0, 20)},
        "`n_constraints=1`": {"fun": numba.njit(lambda x: (fun(x), limit(x) - 20)), "n_constraints": 1},
        "a linear constraint": {"constraints": LinearConstraint(np.ones(10), ub=12)},
        "`args`": {"fun": numba.njit(lambda x, scale: scale[0] * fun(x)), "args": (np.ones(1),)},
    }
    found = microseconds([{"fun": fun, "bounds": box, "max_evals": 200_000} | case for case in cases.values()])
    print("| A cheap numba objective with | µs | Times the box |\n|---|---|---|")
    for name, taken in zip(cases, found, strict=True):
        print(f"| {name} | {taken:.3f} | {taken / found[0]:.2f} |")
    print()


def threads():
    @numba.njit
    def costly(x, steps):
        work = 0.0
        for _ in range(steps):
            work = math.sin(work + x[0])
        return work + (x**2).sum()

    print("| One worker, µs | Two workers | Gain |\n|---|---|---|")
    step = microseconds([{"fun": costly, "bounds": [(-5, 5)] * 10, "args": (1000,), "max_evals": 2000}])[0] / 1000
    for cost in 2, 5, 20, 200:
        run = {"fun": costly, "bounds": [(-5, 5)] * 10, "args": (int(cost / step),), "max_evals": 300_000 // cost}
        one, two = microseconds([run, run | {"workers": 2}], time.perf_counter)
        print(f"| {one:.1f} | {two:.1f} | {one / two:.2f}x |", flush=True)


PARTS = {
    "functions": functions,
    "features": features,
    "threads": threads,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
