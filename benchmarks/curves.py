"""How often `curve_fit`'s 95% band holds the true curve, and what a million readings cost beside SciPy.

python benchmarks/curves.py band
python benchmarks/curves.py metaopt      # then the same with `scipy`, each in a process of its own

The memory is the rise of the process's peak, which only Linux reports in these units.
"""

import resource
import sys
import time

import numpy as np
from scipy import optimize

import metaopt

TRUTH = 2.5, 1.3, 0.5
BOUNDS = [(0, 10), (0.01, 10), (-5, 5)]
CALLS = 120


def decay(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


def coverage(sets=500):
    t = np.linspace(0, 4, 20)
    curve = decay(t, *TRUTH)
    held = []
    for seed in range(sets):
        y = curve + np.random.default_rng(seed).normal(0, 0.05, len(t))
        _, low, high = metaopt.curve_fit(decay, t, y, BOUNDS, seed=seed).predict(t)
        held.append((low <= curve) & (curve <= high))
    shares = np.mean(held, axis=0)
    return f"the band holds the curve {shares.mean():.1%} of the time; by place, {shares.min():.1%}-{shares.max():.1%}"


def cost(library, readings):
    t = np.linspace(0, 4, readings)
    y = decay(t, *TRUTH) + np.random.default_rng(0).normal(0, 0.02, readings)
    calls = 0

    def residuals(p):
        nonlocal calls
        calls += 1
        return decay(t, *p) - y

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    began = time.process_time()
    while calls < CALLS:
        if library == "scipy":
            optimize.least_squares(residuals, [1, 1, 1], bounds=np.transpose(BOUNDS))
        else:
            metaopt.least_squares(residuals, BOUNDS, max_evals=CALLS, seed=1)
    seconds = time.process_time() - began
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
    return f"{library}: {calls} calls in {seconds:.1f} CPU s, with {megabytes:.0f} MB"


if __name__ == "__main__":
    if sys.argv[1] == "band":
        print(coverage())
    else:
        cost(sys.argv[1], 100)  # compiles
        print(cost(sys.argv[1], 1_000_000))
