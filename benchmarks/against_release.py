"""The time of whole runs, short and long, beside that of another checkout or release of metaopt.

python benchmarks/against_release.py PYTHON [WORD ...]

PYTHON is an interpreter that has the other release. The two take turns, and the least time of each counts. WORDs, which
are regular expressions, choose among the runs. The word `leads` brings those of the table in docs/speed.md.
"""

import os
import re
import subprocess
import sys
import time
from functools import partial

import contenders
import numba
import numpy as np
import speed
import workloads
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt

ROUNDS = 15
ROUND_SECONDS = 0.03
COMPILED = {"METAOPT_TIER": "compiled"}
BOX = [(-5, 5)] * 10
TIMES = np.linspace(0, 4, 40)
READINGS = 2.5 * np.exp(-1.3 * TIMES) + 0.02 * np.sin(40 * TIMES)


def plain(x):
    return x[0] * x[0] + abs(x[1] - 1)


def residuals(p):
    return p[0] * np.exp(-p[1] * TIMES) + p[2] - READINGS


@numba.njit
def compiled(x):
    total = 0.0
    for j in range(len(x)):
        total += (x[j] - 1) ** 2
    return total


def ask_and_tell(algo, max_evals, seed):
    optimizer = metaopt.Optimizer(BOX, algo, max_evals=max_evals, seed=seed)
    while not optimizer.done:
        optimizer.tell(optimizer.ask()[:, 0])


def runs():
    """Each run as a function of its seed, by name."""
    minimize = metaopt.minimize
    sphere, rastrigin, spring, tour = map(metaopt.problem, ["sphere", "rastrigin", "spring", "tsp:dim=30"])
    flat = metaopt.problem("rastrigin:dim=2")
    ball = NonlinearConstraint(lambda x: x[0] * x[1], 1, np.inf)
    plane = LinearConstraint(np.ones(10), ub=1)
    return {
        "built in, pso, 1,000": lambda s: minimize(sphere, algo="pso", max_evals=1_000, seed=s),
        "built in, pso, 200,000": lambda s: minimize(sphere, algo="pso", max_evals=200_000, seed=s),
        "built in, auto, 1,000": lambda s: minimize(rastrigin, max_evals=1_000, seed=s),
        "built in, auto, 100,000": lambda s: minimize(rastrigin, max_evals=100_000, seed=s),
        "built in, 2-D, auto, 10,000": lambda s: minimize(flat, max_evals=10_000, seed=s),
        "built in, tour, sa, 50,000": lambda s: minimize(tour, algo="sa", max_evals=50_000, seed=s),
        "built in, constrained, de, 5,000": lambda s: minimize(spring, algo="de", max_evals=5_000, seed=s),
        "numba, de, 1,000": lambda s: minimize(compiled, BOX, "de", max_evals=1_000, seed=s),
        "numba, de, 200,000": lambda s: minimize(compiled, BOX, "de", max_evals=200_000, seed=s),
        "numba, linear, de, 5,000": lambda s: minimize(compiled, BOX, "de", constraints=plane, max_evals=5_000, seed=s),
        "plain, pso, 100": lambda s: minimize(plain, BOX, "pso", max_evals=100, seed=s),
        "plain, pso, 10,000": lambda s: minimize(plain, BOX, "pso", max_evals=10_000, seed=s),
        "plain, sa, 2,000": lambda s: minimize(plain, BOX, "sa", max_evals=2_000, seed=s),
        "plain, auto, 2,000": lambda s: minimize(plain, BOX, max_evals=2_000, seed=s),
        "plain, nonlinear, de, 2,000": lambda s: minimize(plain, BOX, "de", constraints=ball, max_evals=2_000, seed=s),
        "plain, fit, 500": lambda s: metaopt.least_squares(residuals, [(0, 9)] * 3, max_evals=500, seed=s),
        "vectorised, de, 20,000": lambda s: minimize(
            lambda points: points[:, 0], BOX, "de", vectorized=True, max_evals=20_000, seed=s
        ),
        "ask and tell, pso, 10,000": lambda s: ask_and_tell("pso", 10_000, s),
    }


def leads():
    """The runs of `speed.py` on the same function as the peers, and `aco` with its rotation."""
    found = {}
    for name, make in workloads.WORKLOADS.items():
        load = make()
        for algo in [*speed.ALGORITHMS, "aco:rotate=true"]:
            if (algo, name) not in speed.TOO_SLOW and (algo, name) != ("aco:rotate=true", "sphere"):
                found[f"leads, {name}, {algo}"] = partial(contenders.metaopt(load, algo, False), load.budget)
    return found


def serve():
    """For each name on standard input, print the least CPU time of that run over one round."""
    known = runs() | leads()
    for line in sys.stdin:
        run = known[line.strip()]
        times = []
        while sum(times) < ROUND_SECONDS:
            began = time.thread_time()
            run(1)
            times.append(time.thread_time() - began)
        print(min(times), flush=True)


def main(other, *words):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": os.environ | COMPILED}
    servers = [subprocess.Popen([python, __file__], **pipes) for python in (other, sys.executable)]

    def seconds(server, name):
        print(name, file=server.stdin, flush=True)
        return float(server.stdout.readline())

    ratios = []
    print("| Run, with its evaluations | Other, µs | This, µs | Ratio |\n|---|---|---|---|")
    for name in leads() if "leads" in words else runs():
        if all(re.search(word, name) for word in words):
            theirs, ours = np.min([[seconds(server, name) for server in servers] for _ in range(ROUNDS)], axis=0)
            print(f"| {name} | {theirs * 1e6:,.0f} | {ours * 1e6:,.0f} | {ours / theirs:.2f} |", flush=True)
            ratios.append(ours / theirs)
    print(f"\nGeometric mean: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
