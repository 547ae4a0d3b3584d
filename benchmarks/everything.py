"""Times every algorithm, Python entry point, model and command, on small and large inputs, each beside a yardstick.

    python benchmarks/everything.py [algorithms] [python] [models] [commands] [--only NAME ...]

It looks for gaps: a cell that stands out in its row or column is the next thing to profile.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy.optimize
from made_up import rated
from sklearn.ensemble import HistGradientBoostingRegressor
from stopwatch import cpu_seconds
from threadpoolctl import threadpool_limits

import metaopt
from metaopt.core import entry_points
from metaopt_problems import effort
from metaopt_problems.effort.models import MODELS

SHAPES = [(2, 5), (2, 5000), (20, 50), (200, 50), (200, 5000), (10_000, 5), (10_000, 50)]  # dimension, population
ROWS = [15, 1000, 10_000, 100_000]

# A small process of its own, since a child's peak memory starts from its parent's.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
failed = subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True).returncode
megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print("failed" if failed else f"{time.perf_counter() - began:.1f} s, {megabytes:.0f} MB")
"""


def seconds(job, repeats=3):
    """Processor time: the least of a few calls, or of one if it is long."""
    times = []
    while len(times) < repeats and sum(times) < 2:
        times.append(cpu_seconds(job))
    return min(times)


def print_table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def algorithms(only):
    def over_objective(name, dim, pop):
        problem, evals = metaopt.problem("rastrigin", dim=dim), max(min(5_000_000 // dim, 100_000), 5 * pop)
        algo = metaopt.algorithm(name, **({"pop": pop} if hasattr(metaopt.algorithm(name), "pop") else {}))
        points = np.random.default_rng(0).uniform(-5, 5, (max(20_000 // dim, 1), dim))
        run = partial(metaopt.minimize, problem, algo=algo, seed=7, max_time=5, workers=1)
        run(max_evals=2 * pop)
        spent = []
        taken = seconds(lambda: spent.append(run(max_evals=evals).nfev)) / spent[0]
        return f"{taken / (seconds(partial(problem.fun, points), 50) / len(points)):.1f}"

    print_table(
        "A run's time over the bare cost of its objective, the compiled Rastrigin, at dimension x population",
        ["Algorithm", *(f"{dim:,} x {pop:,}" for dim, pop in SHAPES)],
        (
            [f"`{name}`", *(over_objective(name, *shape) for shape in SHAPES)]
            for name in only or entry_points.registered(entry_points.ALGORITHMS)
        ),
    )


def cost(x):
    return np.abs(x - 0.7).sum()


def batch_cost(points):
    return np.abs(points - 0.7).sum(axis=1)


def ask_and_tell(bounds, **options):
    optimizer = metaopt.Optimizer(bounds, **options)
    while not optimizer.done:
        optimizer.tell([cost(x) for x in optimizer.ask()])


def python(only):
    evals, compiled, dims = 10_000, numba.njit(cost), (2, 30, 1000)
    options = {"algo": "de:pop=50", "max_evals": evals, "seed": 7}
    plain = partial(metaopt.minimize, cost, **options)

    def limited(bounds, low):
        return plain(bounds, constraints=scipy.optimize.LinearConstraint(np.ones(len(bounds)), low, 1))

    def experiment(kind, bounds, *vary):
        problem = metaopt.Problem(cost, bounds)
        return kind("de:pop=50", problem, *vary, runs=1, max_evals=evals, workers=1, progress=False)

    doors = {
        "SciPy's `differential_evolution`": lambda b: scipy.optimize.differential_evolution(
            cost,
            b,
            init=np.random.default_rng(0).uniform(-5, 5, (50, len(b))),
            maxiter=199,
            atol=-1,
            tol=0,
            polish=False,
        ),
        "`minimize`": plain,
        "`minimize`, with `auto`": partial(plain, algo="auto"),
        "`maximize`": partial(metaopt.maximize, cost, **options),
        "vectorised": partial(metaopt.minimize, batch_cost, vectorized=True, **options),
        "numba": partial(metaopt.minimize, compiled, **options),
        "`integrality`": partial(plain, integrality=True),
        "`callback`": partial(plain, callback=lambda result: None),
        "a linear inequality": partial(limited, low=-np.inf),
        "a linear equality": partial(limited, low=1),
        "`Optimizer`": partial(ask_and_tell, **options),
        "`scipy_method`": lambda b: scipy.optimize.minimize(
            cost, np.zeros(len(b)), method=metaopt.scipy_method, bounds=b, options=options
        ),
        "`bench`": partial(experiment, metaopt.bench),
    }
    bare = {dim: seconds(lambda dim=dim: [cost(x) for x in np.ones((1000, dim))], 9) * evals / 1000 for dim in dims}
    print_table(
        "10,000 evaluations of `de`: time over the bare cost of a plain NumPy objective",
        ["Through", *(f"{dim:,}-D" for dim in dims)],
        (
            [name, *(f"{seconds(partial(door, [(-5, 5)] * dim)) / bare[dim]:.2f}" for dim in dims)]
            for name, door in doors.items()
        ),
    )


def models(only):
    tables = [effort.load(rated(rows)) for rows in ROWS]

    def taken(model, table):
        try:
            return f"{seconds(lambda: model.fit(table.X, table.y).predict(table.X), 2):.3g}"
        except metaopt.InputError:
            return "refused"

    def row(name, model):
        taken(model, tables[0])
        return [name, *(taken(model, table) for table in tables)]

    def rows():
        yield row("scikit-learn's histogram boosting", HistGradientBoostingRegressor())
        yield from (row(f"`{name}`", effort.model(name)) for name in only or entry_points.registered(MODELS))

    print_table("Seconds to fit and predict, by rows", ["Model", *(f"{rows:,}" for rows in ROWS)], rows())


def commands(only):
    lines = [
        ("solve rastrigin --dim {} --evals 20000", 2, 1000, 10_000),
        ("solve model.py:cost --bounds=-5:5 --dim {} --evals 20000", 2, 1000, 10_000),
        ("solve cocomo2 --algo haco-ba --data {}.csv", 15, 10_000, 100_000),
        ("solve dnn-init --data {}.csv", 15, 10_000, 100_000),
        ("bench --algo pso de --problem sphere --evals 1000 --runs {0} --out bench{0}", 5, 1000, 10_000),
        ("report bench{}", 5, 1000, 10_000),
        ("sweep --algo pso --problem sphere --evals 1000 --vary pop=10,20,40 --runs {}", 5, 1000, 10_000),
        ("data {}.csv", 15, 10_000, 100_000),
        ("estimate --kloc 50 --data {}.csv", 15, 10_000, 100_000),
        ("estimate {}.csv", 15, 10_000, 100_000),
        ("compare --model cocomo2 --repeats 1 --data {}.csv", 15, 10_000, 100_000),
    ]

    def taken(*arguments):
        return subprocess.check_output([sys.executable, "-c", STOPWATCH, *arguments], cwd=folder, text=True).strip()

    def row(line, *sizes):
        taken("-m", "metaopt", *line.format(sizes[0]).split())  # compiles
        cells = (f"{size:,}: {taken('-m', 'metaopt', *line.format(size).split())}" for size in sizes)
        return [f"`{line.format('N')}`", *cells]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.py").write_text("def cost(x):\n    return abs(x - 0.7).sum()\n")
        for rows in ROWS:
            rated(rows).to_csv(Path(folder, f"{rows}.csv"), index=False)
        print_table(
            "Whole commands. Importing numba, pandas and pyplot: " + taken("-c", "import numba, pandas, pylab"),
            ["`metaopt`", "Small N", "Large N", "Larger N"],
            (row(*line) for line in lines if not only or line[0].split()[0] in only),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (algorithms, python, models, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--only", nargs="+", default=[], help="these algorithms, models or commands")
    args = parser.parse_args()
    for name in args.parts:
        with threadpool_limits(1):
            parts[name](args.only)
