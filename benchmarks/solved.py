"""The table of `constrained.py` and `fitting.py`: the share of runs that solve their problem."""

import argparse
import warnings

import numpy as np


def arguments(description, evals, *first):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in first:
        parser.add_argument(name)
    parser.add_argument("algo", nargs="*", default=["auto"])
    parser.add_argument("--evals", type=int, nargs="+", default=evals)
    parser.add_argument("--seeds", type=int, default=10)
    return parser.parse_args()


def print_shares(args, cases, solves):
    """`solves(case, algo, evals, seed)` makes one run."""
    warnings.simplefilter("ignore")
    runs = [(case, seed) for case in cases for seed in range(1000, 1000 + args.seeds)]
    print("| Algorithm |", " | ".join(f"{n:,}" for n in args.evals), "|\n" + "|---" * (1 + len(args.evals)) + "|")
    for algo in args.algo:
        shares = [np.mean([solves(case, algo, evals, seed) for case, seed in runs]) for evals in args.evals]
        print(f"| `{algo}` |", " | ".join(f"{share:.2f}" for share in shares), "|", flush=True)
