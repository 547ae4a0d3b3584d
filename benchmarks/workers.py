"""How busy eight workers are when the times of calls vary tenfold, and what workers and a log cost for each call.

python benchmarks/workers.py [busy] [overhead]
"""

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
    for algo, batch in ("auto", 8), ("auto", 32), ("de", 8), ("de", 64), ("cmaes", 8), ("cmaes", 32):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "times")

            def sleeping(x, path=path):
                began = time.monotonic()
                time.sleep(SHORTEST * (1 + 9 * zlib.crc32(x.tobytes()) / 2**32))
                with path.open("a") as file:
                    print(began, time.monotonic(), file=file)
                return bowl(x)

            metaopt.minimize(bowl, BOX, algo, max_evals=384, batch=batch, seed=1)  # compiles
            metaopt.minimize(sleeping, BOX, algo, max_evals=384, workers=WORKERS, batch=batch, seed=1)
            starts, ends = np.loadtxt(path).T
        first = np.sort(starts)[WORKERS - 1]  # by which time the processes have started
        share = (ends.clip(first) - starts.clip(first)).sum() / (WORKERS * (ends.max() - first))
        print(f"{algo:6} batch={batch:<3} busy {share:.0%}", flush=True)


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
    for part in sys.argv[1:] or ("busy", "overhead"):
        {"busy": busy, "overhead": overhead}[part]()
