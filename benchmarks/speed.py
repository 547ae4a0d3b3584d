"""Evaluations per CPU second at population 50 on one core, beside the fastest peer.

Every library gets the same function, in the form that it is fastest with. metaopt gets it plain, with `compile=True`.

    python benchmarks/speed.py --mealpy OTHER_VENV/bin/python

This environment needs pygmo, evosax, fcmaes, minionpy and niapy. mealpy pins an old NumPy, so it needs its own,
with numba.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

WORKLOADS = ["cocomo", "rastrigin", "sphere"]
ALGORITHMS = ["aco", "bat", "haco-ba", "ga", "pso", "gwo", "cuckoo", "de", "lshade", "cmaes", "firefly"]
ALGORITHMS += ["abc", "woa", "hho", "jade", "jso"]
SAME_OBJECTIVE = "metaopt, compile=True"

# Library: its algorithms, and the workloads that it is timed on. SciPy, pymoo and pycma are slower than these.
FIELD = {
    "metaopt": (ALGORITHMS, WORKLOADS),
    SAME_OBJECTIVE: (ALGORITHMS, WORKLOADS),
    "evosax": (["pso", "ga", "de", "cmaes"], WORKLOADS),
    "evosax, 30 runs at once": (["pso", "ga", "de", "cmaes"], ["cocomo"]),
    "pygmo": (["abc", "aco", "ga", "pso", "gwo", "de", "cmaes"], WORKLOADS),
    "pygmo, C++ objective": (["abc", "aco", "ga", "pso", "gwo", "de", "cmaes"], ["rastrigin", "sphere"]),
    "fcmaes": (["de", "cmaes"], WORKLOADS),
    "minionpy": (["abc", "de", "jade", "jso", "lshade"], WORKLOADS),
    "niapy": (["abc", "bat", "cuckoo", "firefly", "hho"], WORKLOADS),
    "mealpy": ([algo for algo in ALGORITHMS if algo not in ("haco-ba", "cmaes", "firefly")], WORKLOADS),
}
TOO_SLOW = {("cmaes", "sphere"), ("mealpy", "aco", "sphere")}  # a matrix of a million cells; minutes a run
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")} | {
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
}


def measure(workload, wanted, mealpy_python):
    """Each algorithm's pace in each library."""
    paces = {algo: {} for algo in ALGORITHMS}
    for library, (algos, workloads) in FIELD.items():
        chosen = [a for a in algos if a in wanted and not {(a, workload), (library, a, workload)} & TOO_SLOW]
        python = mealpy_python if library == "mealpy" else sys.executable
        if python and chosen and workload in workloads:
            command = [python, Path(__file__).with_name("contenders.py"), library, workload, *chosen]
            printed = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
            for algo, pace in json.loads(printed.splitlines()[-1]).items():
                paces[algo][library] = pace
    for library in FIELD:  # the hybrid meets the faster of its parents' peers
        parents = [paces[parent][library] for parent in ("aco", "bat") if library in paces[parent]]
        if parents and paces["haco-ba"]:
            paces["haco-ba"].setdefault(library, max(parents))
    return {algo: found for algo, found in paces.items() if found}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mealpy", metavar="PYTHON")
    parser.add_argument("--workload", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--algo", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    print("| Workload | Algorithm | Million/s | Fastest peer | Lead | With the built-in problem | Both over mealpy |")
    print("|---" * 7 + "|")
    ratios = []
    for workload in args.workload:
        wanted = {*args.algo, *(("aco", "bat") if "haco-ba" in args.algo else ())}
        for algo, paces in measure(workload, wanted, args.mealpy).items():
            ours, same = paces.pop("metaopt"), paces.pop(SAME_OBJECTIVE)
            if not paces:  # its only peer is mealpy
                continue
            peer = max(paces, key=paces.get)
            ratios.append((same / paces[peer], ours / paces[peer]))
            over_mealpy = ", ".join(f"{pace / paces['mealpy']:.0f}x" for pace in (same, ours) if "mealpy" in paces)
            cells = f"{same / 1e6:.2f}", f"{paces[peer] / 1e6:.3f} {peer}", *(f"{r:.1f}x" for r in ratios[-1])
            print("|", " | ".join([workload, f"`{algo}`", *cells, over_mealpy]), "|", flush=True)
    same, own = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric mean: {same:.1f}x on the same function; with the built-in problems, {own:.1f}x.")


if __name__ == "__main__":
    main()
