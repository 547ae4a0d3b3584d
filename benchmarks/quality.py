"""Search quality: the share of 51 targets, from 1e2 to 1e-8 above the optimum, reached on the 24 BBOB functions.

    python benchmarks/quality.py auto cmaes lshade --dim 5 10 20 --budget 100 1000 5000

Each cell is a set of runs with that budget, in evaluations for each coordinate. With --cut, the smaller budgets are
read from the runs with the largest. With 5 instances, differences under 0.02 are noise. The peers `pycma` (BIPOP),
`minionpy-jade`, `minionpy-jso` and `minionpy-lshade` run where they are installed, with their defaults.
"""

import argparse
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np

import metaopt
from metaopt.core.seeds import derive_seed

TARGETS = np.logspace(2, -8, 51)


def pycma(fun, dim, budget, rng):
    import cma

    options = {"seed": int(rng.integers(1, 2**31)), "verbose": -9, "maxfevals": budget}
    start = partial(rng.uniform, -4, 4, dim)
    cma.fmin2(None, start, 2.0, options, restarts=9, bipop=True, parallel_objective=fun)


def minionpy(algo, fun, dim, budget, rng):
    import minionpy

    with suppress(RuntimeError):  # how it passes on Finished
        minionpy.Minimizer(fun, [(-5, 5)] * dim, algo=algo, maxevals=budget, seed=int(rng.integers(2**31))).optimize()


PEERS = {"pycma": pycma} | {f"minionpy-{algo}": partial(minionpy, algo) for algo in ("jade", "jso", "lshade")}


class Finished(Exception):
    pass


def peer_history(peer, problem, budget, seed, target):
    """Evaluations and values. A peer that stops early is restarted."""
    values, rng = [], np.random.default_rng(seed)

    def fun(points):
        nonlocal reached
        if reached or len(values) >= budget:
            raise Finished
        found = problem.fun(np.array(points, ndmin=2)).tolist()
        values.extend(found)
        reached = min(found) <= target
        return found

    reached = False
    with suppress(Finished):
        while not reached and len(values) < budget:
            peer(fun, problem.dim, budget - len(values), rng)
    return np.arange(1, len(values) + 1), np.array(values)


def shares(algo: str, function: int, dim: int, instance: int, budgets: list[int], seed: int) -> list[float]:
    """The share of targets that one run has reached at each budget."""
    problem = metaopt.problem("bbob", function=function, dim=dim, instance=instance)
    most, seed, target = max(budgets) * dim, derive_seed(seed, problem.spec), problem.optimum + 0.999 * TARGETS[-1]
    if algo in PEERS:
        evals, best = peer_history(PEERS[algo], problem, most, seed, target)
    else:
        result = metaopt.minimize(problem, algo=algo, max_evals=most, seed=seed, target=target, workers=1)
        evals, best = result.history.T
    errors = [best[evals <= budget * dim].min(initial=np.inf) - problem.optimum for budget in budgets]
    return [np.mean(error <= TARGETS) for error in errors]


def measure(algo: str, dim: int, args: argparse.Namespace) -> np.ndarray:
    """The mean share for each function and budget."""
    instances = range(args.first_instance, args.first_instance + args.instances)
    groups = [args.budget] if args.cut else [[budget] for budget in args.budget]
    runs = [
        np.concatenate([shares(algo, function, dim, instance, budgets, args.seed) for budgets in groups])
        for function, instance in product(args.function, instances)
    ]
    return np.reshape(runs, (len(args.function), len(instances), -1)).mean(axis=1)


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algo", nargs="+", help="algorithm specs, or peers")
    parser.add_argument("--dim", type=int, nargs="+", default=[10])
    parser.add_argument("--budget", type=int, nargs="+", default=[100, 1000, 5000])
    parser.add_argument("--function", type=int, nargs="+", default=range(1, 25))
    parser.add_argument("--instances", type=int, default=5)
    parser.add_argument("--first-instance", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cut", action="store_true", help="read every budget from the longest runs")
    parser.add_argument("--by-function", action="store_true", help="add a row for each function")
    args = parser.parse_args()

    print_row("Algorithm", "D", *(f"{budget:,} x D" for budget in args.budget))
    print_row(*["---"] * (2 + len(args.budget)))
    for algo, dim in product(args.algo, args.dim):
        table = measure(algo, dim, args)
        print_row(algo, dim, *table.mean(axis=0))
        for function, row in zip(args.function, table, strict=True) if args.by_function else ():
            print_row(f"- f{function}", dim, *row)


if __name__ == "__main__":
    main()
