"""The share of runs that reach the certified sum of squares, to six digits, of NIST's 27 nonlinear regressions.

python benchmarks/fitting.py FOLDER auto lm trf --evals 200 1000
python benchmarks/fitting.py FOLDER auto --evals 0      # with no budget, until the descents agree

FOLDER has the .dat files of NIST's Statistical Reference Datasets. No run gets a start. Each parameter's bounds
reach a factor of ten past NIST's two starts and its certified value, on a log scale where they are positive. Every call
of the model counts. `trf` is SciPy's `least_squares` on the same scales, restarted from random points.
"""

import re
from pathlib import Path

import numpy as np
from scipy import optimize

import metaopt
from metaopt.core.spaces.encoding import from_unit


class Regression:
    """One of NIST's files."""

    def __init__(self, path):
        heading, _, data = path.read_text().rpartition("Data:")
        names, *rows = data.strip().splitlines()
        self.name, self.known = path.stem, vars(np) | dict(zip(names.split(), np.loadtxt(rows).T, strict=True))
        model = " ".join(re.search(r"(?ms)^ *((?:y|log\[y\]) +=.*?)\+ +e\s", heading)[1].split())
        self.formula = compile(model.replace("[", "(").replace("]", ")").replace("=", "- (") + ")", self.name, "eval")
        *starts, self.certified, self.stderr = np.loadtxt(re.findall(r"(?m)^ *b\d += (.*)", heading)).T
        self.target = float(re.search(r"Sum of Squares: +(\S+)", heading)[1]) * (1 + 1e-6) + 1e-20
        reached = np.array([each * factor for each in (*starts, self.certified) for factor in (0.1, 10)])
        self.space = [metaopt.Real(each.min(), each.max(), log=bool(each.min() > 0)) for each in reached.T]

    def __call__(self, b):
        return eval(self.formula, self.known, {f"b{k}": value for k, value in enumerate(b, 1)})


def read_all(folder):
    return [Regression(path) for path in sorted(Path(folder).glob("*.dat"))]


def solves(case, algo, evals, seed):
    if algo == "trf":
        return trf(case, evals, seed)
    return (
        metaopt.least_squares(case, case.space, algo, max_evals=evals, target=case.target, seed=seed).fun <= case.target
    )


def print_default_stop(cases, algo, seeds):
    fits = [(case, metaopt.least_squares(case, case.space, algo, seed=seed)) for case in cases for seed in seeds]
    solved = np.mean([fit.fun <= case.target for case, fit in fits])
    wrong = sum(fit.status == "converged" and fit.fun > case.target for case, fit in fits)
    median = np.median([fit.nfev for _, fit in fits])
    print(f"{algo}: solves {solved:.2f} with a median of {median:,.0f} calls; {wrong} runs converge elsewhere")


def trf(case, evals, seed):
    sums, rng, space = [], np.random.default_rng(seed), metaopt.Problem(case, case.space).space

    def residuals(shares):
        found = np.nan_to_num(case(from_unit(space, shares[None])[0]), nan=1e50).clip(-1e50, 1e50)
        sums.append(found @ found)
        return found

    while len(sums) < evals and min(sums, default=np.inf) > case.target:
        optimize.least_squares(
            residuals, rng.random(space.dim), bounds=(0, 1), max_nfev=100, ftol=1e-10, xtol=1e-12, gtol=1e-15
        )
    return min(sums[:evals]) <= case.target


if __name__ == "__main__":
    from solved import arguments, print_shares

    args = arguments(__doc__, [200, 1000], "folder")
    if args.evals == [0]:
        with np.errstate(all="ignore"):
            for algo in args.algo:
                print_default_stop(read_all(args.folder), algo, range(1000, 1000 + args.seeds))
    else:
        print_shares(args, read_all(args.folder), solves)
