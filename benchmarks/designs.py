"""How often a run comes within 0.01% of the known optimum of three constrained designs.

python benchmarks/designs.py auto sqp al-cmaes lshade cmaes --seeds 50
"""

import argparse
import math
import statistics

import metaopt

DESIGNS = "pressure-vessel", "spring", "welded-beam"


def successes(name, algo, seeds, evals=None):
    """The evaluations of each run that gets there."""
    problem = metaopt.problem(name)
    target = 1.0001 * problem.optimum
    runs = (metaopt.minimize(problem, algo=algo, max_evals=evals, seed=seed, target=target) for seed in range(seeds))
    return [run.nfev for run in runs if run.status == "target"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algo", nargs="*", default=["auto"])
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--evals", type=int)
    args = parser.parse_args()
    print("| Algorithm |", " | ".join(DESIGNS), "|\n" + "|---" * (1 + len(DESIGNS)) + "|")
    for algo in args.algo:
        found = [successes(name, algo, args.seeds, args.evals) for name in DESIGNS]
        cells = (f"{len(evals)} ({statistics.median(evals or [math.nan]):,.0f})" for evals in found)
        print(f"| `{algo}` |", " | ".join(cells), "|", flush=True)
    print(f"\nSuccesses of {args.seeds}, with their median evaluations.")


if __name__ == "__main__":
    main()
