"""Typed variables on real work, beside Optuna and pymoo.

    python benchmarks/variables.py tuning      # scikit-learn models: auto beside Optuna's TPE with twice the trials
    python benchmarks/variables.py features    # feature selection: auto beside pymoo's GA with twice the evaluations
    python benchmarks/variables.py orders      # a tour and two flow shops: the same
    python benchmarks/variables.py speed       # ga and sa beside pymoo's GA on 100 cities

The first three compare searches, so their figure is the loss that was searched on: the mean, over seeds, of the lowest
found, with its standard error. It is no estimate of how the chosen model does on new data.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from everything import print_table
from sklearn import datasets
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

import metaopt
from metaopt import Binary, Choice, Integer, Permutation, Real

SCALERS = {"none": lambda X: X, "standard": StandardScaler().fit_transform, "minmax": MinMaxScaler().fit_transform}


def cross_validated(model, X, y):
    """The error rate, or the squared error over the variance, in three folds."""
    fold, predicted = np.arange(len(y)) % 3, np.empty(len(y))
    for k in range(3):
        predicted[fold == k] = model.fit(X[fold != k], y[fold != k]).predict(X[fold == k])
    return np.mean(predicted != y) if y.dtype.kind == "i" else np.mean((predicted - y) ** 2) / y.var()


def tuning_tasks():
    digits = [part[:300] for part in datasets.load_digits(return_X_y=True)]
    friedman = datasets.make_friedman1(240, 8, noise=0.5, random_state=0)
    diabetes = datasets.load_diabetes(return_X_y=True, scaled=False)
    wide, scaler = Real(1e-6, 1e2, log=True), Choice(list(SCALERS))
    kernel, C = Choice(["rbf", "poly", "sigmoid"]), Real(1e-3, 1e4, log=True)

    def loss(make, data, p):
        settings = {name: value for name, value in p.items() if name != "scaler"}
        return min(cross_validated(make(**settings), SCALERS[p.get("scaler", "none")](data[0]), data[1]), 2.0)

    return {
        "SVC, digits": (
            partial(loss, partial(SVC, max_iter=2000), digits),
            {"C": C, "gamma": wide, "kernel": kernel, "degree": Integer(2, 5), "scaler": scaler},
        ),
        "SVR, Friedman 1": (
            partial(loss, partial(SVR, max_iter=3000), friedman),
            {"C": C, "gamma": wide, "epsilon": Real(1e-3, 10, log=True), "kernel": kernel, "scaler": scaler},
        ),
        "Kernel ridge, diabetes": (
            partial(loss, KernelRidge, [part[:240] for part in diabetes]),
            {"alpha": wide, "gamma": wide, "kernel": Choice(["rbf", "laplacian"]), "scaler": scaler},
        ),
        "Tree, Friedman 1": (
            partial(loss, partial(DecisionTreeRegressor, random_state=0), datasets.make_friedman1(600, random_state=0)),
            {
                "max_depth": Integer(1, 20),
                "min_samples_leaf": Integer(1, 100, log=True),
                "max_features": Real(0.1, 1),
                "ccp_alpha": Real(1e-5, 10, log=True),
                "splitter": Choice(["best", "random"]),
            },
        ),
    }


def feature_tasks():
    cancer, digits = datasets.load_breast_cancer(return_X_y=True), datasets.load_digits(return_X_y=True)
    made_up = datasets.make_classification(300, 50, n_informative=6, n_redundant=4, random_state=0)

    def loss(X, y, mask):
        mask = np.asarray(mask, bool)
        error = cross_validated(KNeighborsClassifier(algorithm="brute"), X[:, mask], y) if mask.any() else 1.0
        return 0.99 * error + 0.01 * mask.mean()

    tables = {"Breast cancer": cancer, "Digits": digits, "6 of 50 informative": made_up}
    return {
        f"{name}, {X.shape[1]} features": (partial(loss, SCALERS["standard"](X[:300]), y[:300]), Binary(X.shape[1]))
        for name, (X, y) in tables.items()
    }


def order_tasks():
    """Two of Taillard's flow shops, the first of each size, and a tour."""

    def task(spec):
        problem = metaopt.problem(spec)
        return lambda order: problem.fun(np.array([order], float))[0], Permutation(problem.dim)

    return {
        "A tour of 50 cities": task("tsp"),
        "20 jobs on 10 machines": task("flowshop:dim=20,machines=10,time_seed=587595453"),
        "50 jobs on 10 machines": task("flowshop:dim=50,machines=10,time_seed=1958948863"),
    }


def tpe(fun, space, trials, seed):
    import optuna

    def suggest(trial, name, variable):
        if isinstance(variable, Choice):
            return trial.suggest_categorical(name, variable.options)
        draw = trial.suggest_int if isinstance(variable, Integer) else trial.suggest_float
        return draw(name, variable.low, variable.high, log=bool(variable.log))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda trial: fun({name: suggest(trial, name, each) for name, each in space.items()}), trials)
    return [trial.value for trial in study.trials]


def pymoo(method, evaluate, size, evals, seed):
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    values = []

    class Batch(Problem):
        def _evaluate(self, points, out):
            out["F"] = evaluate(points)
            values.extend(out["F"])

    minimize(Batch(n_var=size, xl=0, xu=size - 1), method, ("n_eval", evals), seed=seed)
    return values


def binary_ga(fun, space, evals, seed):
    from pymoo.algorithms.soo.nonconvex.ga import BGA

    return pymoo(BGA(pop_size=20), lambda masks: np.array([fun(mask) for mask in masks]), space.size, evals, seed)


def order_method(distinct=True):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.operators.crossover.ox import OrderCrossover
    from pymoo.operators.mutation.inversion import InversionMutation
    from pymoo.operators.sampling.rnd import PermutationRandomSampling

    operators = {"crossover": OrderCrossover(), "mutation": InversionMutation()}
    return GA(pop_size=50, eliminate_duplicates=distinct, sampling=PermutationRandomSampling(), **operators)


def order_ga(fun, space, evals, seed):
    return pymoo(order_method(), lambda orders: np.array([fun(order) for order in orders]), space.size, evals, seed)


def compare(title, tasks, peer, name, evals, seeds):
    def cell(found):
        return f"{np.mean(found):.4f} ± {np.std(found, ddof=1) / len(found) ** 0.5:.4f}"

    def row(task, fun, space):
        ours = [metaopt.minimize(fun, space, max_evals=evals, seed=seed).fun for seed in seeds]
        theirs = [peer(fun, space, 2 * evals, seed) for seed in seeds]
        return [task, cell(ours), *(cell([min(run[:cut]) for run in theirs]) for cut in (evals, 2 * evals))]

    heads = ["Task", f"`auto`, {evals}", f"{name}, {evals}", f"{name}, {2 * evals}"]
    print_table(title, heads, (row(task, *posed) for task, posed in tasks.items()))


def speed(evals):
    def rate(run):
        run(200)
        began = time.process_time()
        run(evals)
        return evals / (time.process_time() - began)

    problem = metaopt.problem("tsp:dim=100")

    def theirs(distinct, evals):
        pymoo(order_method(distinct), lambda x: problem.fun(x.astype(float)), 100, evals, 1)  # our compiled objective

    def row(algo):
        own = rate(lambda evals: metaopt.minimize(problem, algo=algo, max_evals=evals, seed=1))
        return [f"`{algo}`", f"{own:,.0f}", *(f"{own / peer:.0f}x" for peer in peers)]

    peers = [rate(partial(theirs, distinct)) for distinct in (True, False)]
    heads = ["Algorithm", "Distinct points a second", "Over pymoo's GA", "Over it with duplicates allowed"]
    last = ["pymoo's GA", "", *(f"{peer:,.0f} a second" for peer in peers)]
    print_table(f"tsp with 100 cities, {evals:,} evaluations", heads, [*map(row, ("ga", "sa", "aco", "auto")), last])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["tuning", "features", "orders", "speed"])
    parser.add_argument("--evals", type=int, help="our budget; by default 40, 200, 5,000 and 50,000")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    warnings.simplefilter("ignore")  # of models that have not converged
    if args.job == "tuning":
        compare("Tuning", tuning_tasks(), tpe, "TPE", args.evals or 40, seeds)
    elif args.job == "features":
        compare("Feature selection", feature_tasks(), binary_ga, "pymoo's GA", args.evals or 200, seeds)
    elif args.job == "orders":
        compare("Orders", order_tasks(), order_ga, "pymoo's GA", args.evals or 5000, seeds)
    else:
        speed(args.evals or 50_000)
