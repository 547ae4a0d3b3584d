"""The share of runs that solve the constrained problems of CEC 2006, as pygmo has them.

python benchmarks/constrained.py auto sqp slsqp --evals 2000 20000

A run solves a problem if it evaluates a feasible point within 1e-4 x max(1, |f*|) of the best known value. As in the
competition, an equality holds within 1e-4. g20 is left out, since no feasible point of it is known. Each new point
costs one evaluation. `slsqp` is SciPy's, from the centre and then from random points, in a box scaled to [-1, 1].
"""

import argparse
import warnings

import numpy as np
import pygmo
from scipy import optimize

import metaopt

NUMBERS = [number for number in range(1, 25) if number != 20]


class Case:
    def __init__(self, number):
        self.problem = pygmo.problem(pygmo.cec2006(number))
        self.lower, self.upper = self.problem.get_bounds()
        best = self.problem.fitness(pygmo.cec2006(number).best_known())[0]
        self.target = best + 1e-4 * max(1, abs(best))

    def __call__(self, x):
        value, equal, unequal = np.split(self.problem.fitness(x), [1, 1 + self.problem.get_nec()])
        return value[0], np.concatenate([equal - 1e-4, unequal, -equal - 1e-4])


def ours(case, algo, evals, seed):
    options = {"n_constraints": len(case(case.upper)[1]), "max_evals": evals, "target": case.target, "seed": seed}
    return metaopt.minimize(case, np.column_stack([case.lower, case.upper]), algo, **options).status == "target"


def slsqp(case, evals, seed):
    seen, rng = {}, np.random.default_rng(seed)
    centre, half = (case.upper + case.lower) / 2, (case.upper - case.lower) / 2
    start = (case.lower + half - centre) / half  # 0 but for rounding: from exactly 0, SLSQP happens to miss g22

    def record(u):
        if u.tobytes() not in seen:
            seen[u.tobytes()] = case((centre + half * u).clip(case.lower, case.upper))
        return seen[u.tobytes()]

    inside = {"type": "ineq", "fun": lambda u: -1e-8 - record(u)[1]}
    while len(seen) < evals:
        size, known = max(1, abs(record(start)[0])), len(seen) - 1
        options = {"method": "SLSQP", "bounds": [(-1, 1)] * len(start), "constraints": inside, "tol": 1e-9}
        optimize.minimize(lambda u, size=size: record(u)[0] / size, start, **options)
        if any(value <= case.target and g.max() <= 0 for value, g in list(seen.values())[known:evals]):
            return True
        start = rng.uniform(-0.8, 0.8, len(start))
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algo", nargs="*", default=["auto"])
    parser.add_argument("--evals", type=int, nargs="+", default=[2000])
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = [(Case(number), seed) for number in NUMBERS for seed in range(1000, 1000 + args.seeds)]
    print("| Algorithm |", " | ".join(f"{n:,}" for n in args.evals), "|\n" + "|---" * (1 + len(args.evals)) + "|")
    for algo in args.algo:
        solved = [[slsqp(c, n, s) if algo == "slsqp" else ours(c, algo, n, s) for c, s in runs] for n in args.evals]
        print(f"| `{algo}` |", " | ".join(f"{np.mean(each):.2f}" for each in solved), "|", flush=True)


if __name__ == "__main__":
    main()
