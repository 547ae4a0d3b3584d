"""Each kind of problem under `auto`, at a usual size and at ten and a hundred times that, with a cheap NumPy objective.

    python benchmarks/sizes.py [--only WORD ...]

A cell has the CPU time that an evaluation takes in all, so one that stands out is the next thing to profile. For a look
at a result it has the time of that look. A row of `solve` leaves out the start of Python.
"""

import argparse
import io
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from stopwatch import cpu_seconds

import metaopt
from metaopt import Binary, Choice, Integer, Permutation, Real
from metaopt.cli.main import main
from metaopt.core.spaces.grammar import read_named

RUN = {"max_evals": 5000, "seed": 1, "max_time": 20}


def named(n):
    space = {f"v{k}": (Real(0.1, 10, log=True), Integer(0, 9), Choice([0.0, 1, 2]))[k % 3] for k in range(n)}
    return metaopt.minimize(lambda p: sum(p.values()), space, **RUN)


def bits(n):
    gains = np.random.default_rng(0).normal(size=n)
    return metaopt.minimize(lambda x: abs(gains @ x - 1), Binary(n), **RUN)


def tour(n):
    cities = np.random.default_rng(0).random((n, 2)) @ [1, 1j]
    return metaopt.minimize(lambda order: np.abs(np.diff(cities[order])).sum(), Permutation(n), **RUN)


def front(n):
    return metaopt.minimize(lambda x: (x @ x, (x - 1) @ (x - 1)), [(-5, 5)] * n, objectives=2, **RUN)


def objectives(n):
    return metaopt.minimize(lambda x: ((x - np.eye(n, 12)) ** 2).sum(axis=1), [(-5, 5)] * 12, objectives=n, **RUN)


def constraints(n, dim=10):
    rows = np.random.default_rng(0).normal(size=(n, dim))
    return metaopt.minimize(lambda x: ((x - 3) @ (x - 3), rows @ x - 1), [(-5, 5)] * dim, n_constraints=n, **RUN)


def residuals(n, dim=5):
    rows = np.random.default_rng(0).normal(size=(n, dim))
    return metaopt.least_squares(lambda x: np.tanh(rows @ x) - 0.5, [(-5, 5)] * dim, **RUN)


def resumed(n):
    """The time is that of writing the log, and of going on from it for ten more evaluations."""
    with TemporaryDirectory() as folder:
        options = {"log": Path(folder, "evals.csv"), "resume": True, "seed": 1}
        metaopt.minimize(lambda x: x @ x, [(-5, 5)] * 10, max_evals=n, **options)
        return metaopt.minimize(lambda x: x @ x, [(-5, 5)] * 10, max_evals=n + 10, **options)


def nested(n):
    options = {f"model{k}": {"shift": k % 5, "rate": Real(0.1, 10, log=True), "depth": Integer(0, 9)} for k in range(n)}
    return metaopt.minimize(lambda p: p["shift"] + p["rate"] + p["depth"], {"model": Choice(options)}, **RUN)


def bowl(p):
    """Of one array, whatever its kind."""
    gaps = np.asarray(p["x"]) - np.linspace(0, 0.3, len(p["x"]))
    return gaps @ gaps


def of_variable(word, n):
    return metaopt.minimize(bowl, dict([read_named(word.format(n=n, few=n // 10))]), **RUN)


def solve_variable(word, n):
    return solve("bowl", "--var", word.format(n=n, few=n // 10))


def unbounded(n):
    return metaopt.minimize(bowl, x0={"x": np.ones(n)}, **RUN)


def solve_unbounded(n):
    return solve("bowl", "--var", f"x[{n}]=-inf:inf", "--x0", ",".join(["1"] * n))


def with_outputs(p):
    return {"value": bowl(p)} | {f"output{k}": 0.5 for k in range(p["count"])}


def outputs(n):
    return metaopt.minimize(with_outputs, {"x": Real(-5, 5, size=10), "count": Integer(n, n)}, **RUN)


def solve_outputs(n):
    return solve("with_outputs", "--var", "x[10]=-5:5", "--var", f"count={n}..{n}")


def solve(function, *flags):
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        common = "--evals", str(RUN["max_evals"]), "--seed", "1", "--no-plots", "--out", folder
        try:
            main(["solve", f"{__file__}:{function}", *flags, *common])
        except SystemExit as ending:
            assert not ending.code, flags
    return RUN["max_evals"]


def search_cv(n):
    from scipy.stats import loguniform
    from sklearn.dummy import DummyRegressor

    from metaopt.integrations import SearchCV

    def score(model, X, y):
        return -(np.log(model.constant) ** 2) - model.quantile

    space = {"constant": loguniform(0.01, 10), "quantile": Real(0, 1), "strategy": ["constant", "mean"]}
    search = SearchCV(DummyRegressor(), space, n_iter=n, cv=2, scoring=score, random_state=1)
    return search.fit(np.eye(4), np.ones(4)).result_


def optuna_sampler(n):
    import optuna

    from metaopt.integrations import OptunaSampler

    def objective(trial):
        shift = trial.suggest_categorical("shift", [0, 1, 2])
        return shift + sum(trial.suggest_float(f"x{k}", -5, 5) ** 2 for k in range(4))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    optuna.create_study(sampler=OptunaSampler(n, seed=1)).optimize(objective, n_trials=n)
    return n


def to_look_at(evals, variables):
    """The result of a run with mixed variables and further outputs."""
    space = {f"v{k}": (Real(0.1, 10, log=True), Integer(0, 9), Choice([0.0, 1, 2]))[k % 3] for k in range(variables)}
    return metaopt.minimize(lambda p: {"value": sum(p.values()), "half": 0.5}, space, "de", max_evals=evals, seed=1)


VARIABLES = {
    "Ordered choices": ("x[{n}]=0,0.1,0.2,0.4,0.8:ordered", 6, 60, 600),
    "Reals with a step": ("x[{n}]=0:1:step=0.05", 5, 50, 500),
    "Weights": ("x=weights:{n}", 10, 100, 1000),
    "Weights, a tenth of them above 0": ("x=weights:{n}:{few}", 30, 300, 3000),
    "Items, a tenth of them in a subset": ("x=subset:{n}:{few}", 80, 800, 8000),
}
KINDS = {
    "Named variables of mixed kinds": (named, 9, 90, 900),
    "Bits": (bits, 50, 500, 5000),
    "Items of a permutation": (tour, 50, 500, 5000),
    "Variables, with two objectives": (front, 10, 100, 1000),
    "Objectives": (objectives, 3, 5, 10),
    "Constraints": (constraints, 10, 100, 1000),
    "Variables, with ten constraints": (lambda n: constraints(10, n), 10, 100, 1000),
    "Residuals": (residuals, 100, 1000, 10_000),
    "Parameters, with 1,000 residuals": (lambda n: residuals(1000, n), 5, 50, 500),
    "Rows of a log, written and resumed": (resumed, 500, 5000, 50_000),
    "Options of a nested choice": (nested, 4, 40, 400),
    "Variables without bounds": (unbounded, 5, 50, 500),
    "Variables without bounds, by `solve`": (solve_unbounded, 5, 50, 500),
    "Outputs by name": (outputs, 5, 50, 500),
    "Outputs by name, by `solve`": (solve_outputs, 5, 50, 500),
    "Candidates of `SearchCV`": (search_cv, 20, 200, 2000),
    "Trials of `OptunaSampler`": (optuna_sampler, 30, 300, 3000),
}
for name, (word, *sizes) in VARIABLES.items():
    KINDS[name] = partial(of_variable, word), *sizes
    KINDS[f"{name}, by `solve`"] = partial(solve_variable, word), *sizes

LOOKS = {
    "`evaluations`": lambda result: result.evaluations,
    "`importance`": lambda result: result.importance(),
    "`plot`": lambda result: result.plot().savefig(io.BytesIO()),
}
LOOKED_AT = {
    "evaluations of 6 variables": (cache(lambda n: to_look_at(n, 6)), 500, 5000, 50_000),
    "variables, 500 evaluations": (cache(lambda n: to_look_at(500, n)), 6, 60, 600),
}


def time_of_an_evaluation(run, size):
    """`run` returns a result, or its number of evaluations."""
    began = time.process_time()
    result = run(size)
    return f"{(time.process_time() - began) / getattr(result, 'nfev', result) * 1e6:,.0f} µs"


def time_of_a_look(look, run, size):
    return f"{cpu_seconds(look, run(size)) * 1e3:,.0f} ms"


def rows():
    for name, (run, *sizes) in KINDS.items():
        yield name, partial(time_of_an_evaluation, run), sizes
    for name, look in LOOKS.items():
        for unit, (run, *sizes) in LOOKED_AT.items():
            yield f"{name}: {unit}", partial(time_of_a_look, look, run), sizes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose name has one of these words")
    only = parser.parse_args().only
    warnings.simplefilter("ignore", metaopt.InputWarning)
    print("| Size in | Usual | Larger | Largest |\n|---|---|---|---|")
    for name, measure, sizes in rows():
        if any(word.lower() in name.lower() for word in only):
            measure(sizes[0])  # to compile, and to import
            print("|", name, "|", " | ".join(f"{size:,}: {measure(size)}" for size in sizes), "|", flush=True)
