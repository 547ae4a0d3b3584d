"""How busy eight workers are when the times of calls vary tenfold, and what workers and a log cost for each call.

python benchmarks/workers.py [busy] [gain] [overhead]
"""

import heapq
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

import metaopt

BOX = [(-5, 5)] * 10
WORKERS = 8
SHORTEST = 0.015


def bowl(x):
    return float(((x - 1) ** 2 - np.cos(3 * x)).sum())


def busy():
    """The share of the time from the first call's start to the last one's end that the workers spend in calls."""
    for algo, batch in ("auto", 8), ("auto", 48), ("de", 8), ("cmaes", 8):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "times")

            def sleeping(x, path=path):
                began = time.monotonic()
                time.sleep(SHORTEST * (1 + 9 * zlib.crc32(x.tobytes()) / 2**32))
                with path.open("a") as file:
                    print(began, time.monotonic(), file=file)
                return bowl(x)

            metaopt.minimize(bowl, BOX, algo, max_evals=640, batch=batch, seed=1)  # compiles
            metaopt.minimize(sleeping, BOX, algo, max_evals=640, workers=WORKERS, batch=batch, seed=1)
            starts, ends = np.loadtxt(path).T
        first = np.sort(starts)[WORKERS - 1]  # by which time the processes have started
        share = (ends.clip(first) - starts.clip(first)).sum() / (WORKERS * (ends.max() - first))
        print(f"{algo:6} batch={batch:<3} busy {share:.0%}", flush=True)


def gain():
    """On a simulated clock: the share of 10-D BBOB's targets that `auto` reaches in the time of so many calls."""
    for horizon in 100, 400:
        for batch in 8, 48:
            found = [simulate(function, seed, batch, horizon) for function in range(1, 25) for seed in range(2)]
            share, reached = np.mean(found, axis=0)
            print(f"time of {horizon} calls, batch={batch:<3} busy {share:.0%}, targets {reached:.3f}", flush=True)


def simulate(function, seed, batch, horizon):
    problem, rng = metaopt.problem("bbob", function=function, dim=10), np.random.default_rng([function, seed])
    optimizer = metaopt.Optimizer(problem.bounds, max_evals=horizon * WORKERS, batch=batch, seed=100 * seed + function)
    now, work, best = 0.0, 0.0, np.inf
    while not optimizer.done and now < horizon:
        values, free_at = problem(optimizer.ask()), [now] * WORKERS
        for value, seconds in zip(values, rng.uniform(1, 10, len(values)) / 5.5, strict=True):
            heapq.heapreplace(free_at, end := free_at[0] + seconds)
            work, best = work + seconds, min(best, value) if end <= horizon else best
        now = max(free_at)
        optimizer.tell(values)
    return work / (WORKERS * now), np.mean(best - problem.optimum < np.logspace(2, -8, 51))


def overhead(evals=5000):
    with tempfile.TemporaryDirectory() as folder:
        ways = {"plain": {}, "log": {"log": Path(folder, "log.csv")}, "workers=2": {"workers": 2}}
        ways |= {'on_error="skip"': {"on_error": "skip"}, "timeout": {"timeout": 60}}
        metaopt.minimize(bowl, BOX, "pso", max_evals=100)
        for name, options in ways.items():
            times = []
            metaopt.minimize(
                bowl, BOX, "pso", max_evals=evals, callback=lambda _, t=times: t.append(time.perf_counter()), **options
            )
            print(f"{name:16} {1e6 * (times[-1] - times[0]) / evals:6.0f} µs for each call", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("busy", "gain", "overhead"):
        {"busy": busy, "gain": gain, "overhead": overhead}[part]()
