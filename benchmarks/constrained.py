"""The share of runs that solve the constrained problems of CEC 2006, as pygmo has them.

python benchmarks/constrained.py auto sqp slsqp --evals 2000 20000

A run solves a problem if it evaluates a feasible point within 1e-4 x max(1, |f*|) of the best known value. As in the
competition, an equality holds within 1e-4. g20 is left out, since no feasible point of it is known. Each new point
costs one evaluation. `slsqp` is SciPy's, from the centre and then from random points, in a box scaled to [-1, 1].
"""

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


def solves(case, algo, evals, seed):
    if algo == "slsqp":
        return slsqp(case, evals, seed)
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


if __name__ == "__main__":
    from solved import arguments, print_shares

    print_shares(arguments(__doc__, [2000]), map(Case, NUMBERS), solves)
