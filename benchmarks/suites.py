"""Search quality beyond plain BBOB: the share of the 51 targets that the answer reaches, in 10 dimensions.

    python benchmarks/suites.py auto lshade --suite cec2022 mixint --evals 10000

cec2017, cec2022  The competitions' functions, through minionpy.
cec2011           Twelve quick real-world problems of 6 to 40 variables. Targets are percentages of a reference value.
mixint            BBOB with eight coordinates on grids of 2, 4, 8 and 16 values, after Tušar, Brockhoff and Hansen.
noisy             BBOB plus standard normal noise. The answer is scored by its true value.
noisy-scaled      BBOB whose error is multiplied by log-normal noise with a deviation of 0.3.

The peers are `minionpy-NAME`, such as `minionpy-arrde`. Under noise, `pycma-POPULATION` answers with its mean.
"""

import argparse
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from quality import TARGETS, print_row

import metaopt
from metaopt_problems.functions.bbob import Bbob

DIM = 10
REFERENCES = {1: 0, 2: -28.4225319, 5: -36.9286, 6: -29.1661, 7: 0.5, 8: 220, 13: 15444, 14: 18000, 15: 32692}
REFERENCES |= {16: 121000, 21: 8, 22: 8.383}
LEVELS = np.repeat([2, 4, 8, 16], 2)
NOISES = {"noisy": np.add, "noisy-scaled": lambda error, draw: error * np.exp(0.3 * draw)}


class Case(NamedTuple):
    fun: Callable[[np.ndarray], np.ndarray]
    bounds: np.ndarray
    optimum: float
    unit: float = 1.0
    integers: int = 0


def registered(spec: str) -> Case:
    problem = metaopt.problem(spec)
    return Case(problem.fun, np.column_stack([problem.space.lower, problem.space.upper]), problem.optimum)


def real_world(number: int) -> Case:
    import minionpy

    fun, best = minionpy.CEC2011Functions(number, DIM), REFERENCES[number]
    return Case(lambda points: np.array(fun(points.tolist())), np.array(fun.bounds), best, max(abs(best), 1) / 100)


def mixed_integer(number: int, instance: int) -> Case:
    """Each grid is evenly spaced within (-4, 4), and then moved to pass through the optimum."""
    recipe, count = Bbob(function=number, dim=DIM, instance=instance), len(LEVELS)
    problem, spacing, best = recipe.build(), 8 / (LEVELS + 1), recipe.solution()[:count]
    first = best - spacing * np.clip(np.rint((best + 4) / spacing) - 1, 0, LEVELS - 1)

    def fun(points: np.ndarray) -> np.ndarray:
        return problem.fun(np.hstack([first + spacing * points[:, :count].round(), points[:, count:]]))

    bounds = [(0, levels - 1) for levels in LEVELS] + [(-5, 5)] * (DIM - count)
    return Case(fun, np.array(bounds, float), problem.optimum, integers=count)


def cases(suite: str, seed: int) -> list[Case]:
    if suite == "cec2011":
        return [real_world(number) for number in REFERENCES]
    if suite == "mixint":
        return [mixed_integer(number, seed) for number in range(1, 25)]
    if suite in NOISES:
        return [registered(f"bbob:function={number},dim={DIM},instance={seed}") for number in range(1, 25)]
    numbers = [1, *range(3, 31)] if suite == "cec2017" else range(1, 13)
    return [registered(f"{suite}:function={number},dim={DIM}") for number in numbers]


def answer(algo: str, fun: Callable[[np.ndarray], np.ndarray], case: Case, evals: int, seed: int) -> np.ndarray:
    library, _, name = algo.partition("-")
    if library == "minionpy":
        import minionpy

        bounds = [tuple(pair) for pair in case.bounds]
        solver = minionpy.Minimizer(lambda x: fun(np.array(x)).tolist(), bounds, algo=name, maxevals=evals, seed=seed)
        return np.array(solver.optimize().x)
    if library == "pycma":
        import cma

        search = cma.CMAEvolutionStrategy(np.zeros(DIM), 2, {"popsize": int(name), "seed": seed, "verbose": -9})
        for _ in range(evals // int(name)):
            points = search.ask()
            search.tell(points, fun(np.array(points)).tolist())
        return search.mean
    options = {"integrality": np.arange(len(case.bounds)) < case.integers, "max_evals": evals, "seed": seed}
    return metaopt.minimize(fun, case.bounds, algo, vectorized=True, **options).x


def share(algo: str, suite: str, case: Case, evals: int, seed: int) -> float:
    rng = np.random.default_rng(seed)

    def noisy(points: np.ndarray) -> np.ndarray:
        return case.optimum + NOISES[suite](case.fun(points) - case.optimum, rng.normal(size=len(points)))

    best = answer(algo, noisy if suite in NOISES else case.fun, case, evals, seed)
    return np.mean((case.fun(best[None])[0] - case.optimum) / case.unit <= TARGETS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algo", nargs="+", help="algorithm specs, or peers")
    parser.add_argument("--suite", nargs="+", default=["cec2017", "cec2022", "cec2011", "mixint", *NOISES])
    parser.add_argument("--evals", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=401, help="a seed is also the BBOB instance")
    args = parser.parse_args()

    print_row("Algorithm", "Suite", "Evaluations", "Targets")
    print_row(*["---"] * 4)
    for suite, algo in product(args.suite, args.algo):
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        shares = [share(algo, suite, case, args.evals, seed) for seed in seeds for case in cases(suite, seed)]
        print_row(algo, suite, f"{args.evals:,}", np.mean(shares))


if __name__ == "__main__":
    main()
