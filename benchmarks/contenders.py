"""One library's evaluations per CPU second, in a process of its own: `python contenders.py LIBRARY WORKLOAD ALGO...`.

Each library is driven in its fastest way, with its tolerances off. A driver returns `run(budget, seed)`, which
returns the evaluations that it made.
"""

import json
import sys
import time
from functools import partial

import numpy as np
from workloads import POP, WORKLOADS

SECONDS = 0.7  # of repeats, at least two, of which the fastest counts
SLOW_BUDGET = 5_000  # for the libraries in plain Python, whose pace does not depend on it


def metaopt(load, algo, own_problem=True):
    import metaopt

    problem = metaopt.problem(load.spec) if own_problem else metaopt.Problem(load.plain, load.bounds, compile=True)
    algorithm = metaopt.algorithm("aco:rotate=false" if algo == "aco" else algo, pop=POP)
    return lambda budget, seed: metaopt.minimize(problem, algo=algorithm, max_evals=budget, seed=seed, workers=1).nfev


def pygmo(load, algo, native=False):
    import pygmo

    class Wrapped:
        def get_bounds(self):
            return load.lower, load.upper

        def fitness(self, x):
            return [load.scalar(x)]

        def batch_fitness(self, cells):
            return load.batch(cells.reshape(-1, len(load.lower)))

    # Its C++ functions: Rastrigin unshifted, and Rosenbrock as the nearest to a sphere.
    problem = {30: pygmo.rastrigin, 1000: pygmo.rosenbrock}[len(load.lower)](len(load.lower)) if native else Wrapped()
    name, options = {
        "abc": ("bee_colony", {"limit": POP * len(load.lower)}),
        "aco": ("gaco", {"ker": POP}),
        "cmaes": ("cmaes", {"ftol": 0, "xtol": 0, "force_bounds": True}),
        "de": ("de", {"ftol": 0, "xtol": 0}),
        "ga": ("sga", {}),
        "gwo": ("gwo", {}),
        "pso": ("pso" if native else "pso_gen", {}),
    }[algo]

    def run(budget, seed):
        method = getattr(pygmo, name)(gen=budget // POP - 1, seed=seed, **options)
        if hasattr(method, "set_bfe") and not native:
            method.set_bfe(pygmo.bfe(pygmo.member_bfe()))
        return pygmo.algorithm(method).evolve(pygmo.population(problem, POP, seed=seed)).problem.get_fevals()

    return run


def evosax(load, algo, together=1):
    """A whole run is one compiled scan, in double precision; `together` runs are mapped at once."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from evosax import algorithms
    from jax import numpy as jnp

    name = {"cmaes": "CMA_ES", "de": "DifferentialEvolution", "ga": "SimpleGA", "pso": "PSO"}[algo]
    method = getattr(algorithms, name)(population_size=POP, solution=jnp.zeros(len(load.lower)))
    settings = method.default_params

    def generation(state, key):
        asking, telling = jax.random.split(key)
        points, state = method.ask(asking, state, settings)
        points = points.clip(load.lower, load.upper)
        return method.tell(telling, points, load.arrays(jnp, points), state, settings)[0], None

    def whole_run(key):
        keys = jax.random.split(key, load.budget // POP + 1)
        points = jax.random.uniform(keys[0], (POP, len(load.lower)), minval=load.lower, maxval=load.upper)
        first = [points[0]] if algo == "cmaes" else [points, load.arrays(jnp, points)]
        return jax.lax.scan(generation, method.init(keys[1], *first, settings), keys[2:])[0].best_fitness

    def several(key):
        return jax.vmap(whole_run)(jax.random.split(key, together))

    compiled = jax.jit(whole_run if together == 1 else several)
    return lambda budget, seed: compiled(jax.random.key(seed)).block_until_ready().size * load.budget


def fcmaes(load, algo):
    from fcmaes import cmaescpp, decpp
    from scipy.optimize import Bounds

    def run(budget, seed):
        kind = cmaescpp.ACMA_C if algo == "cmaes" else decpp.DE_C
        method = kind(len(load.lower), Bounds(load.lower, load.upper), popsize=POP, rg=np.random.default_rng(seed))
        for spent in range(POP, budget + 1, POP):
            if method.tell(load.batch(method.ask())):
                return spent
        return budget

    return run


def minionpy(load, algo):
    import minionpy

    def values(points):
        return load.batch(np.array(points)).tolist()

    def run(budget, seed):
        options = {"population_size": POP, "x_tol": -1.0, "f_tol": -1.0}
        method = minionpy.Minimizer(values, load.bounds, algo=algo, maxevals=budget, seed=seed, options=options)
        return method.optimize().nfev

    return run


def niapy(load, algo):
    from niapy.algorithms import basic
    from niapy.problems import Problem
    from niapy.task import Task

    class Wrapped(Problem):
        _evaluate = staticmethod(load.scalar)

    kind = {
        "abc": basic.ArtificialBeeColonyAlgorithm,
        "bat": basic.BatAlgorithm,
        "cuckoo": basic.CuckooSearch,
        "firefly": basic.FireflyAlgorithm,
        "hho": basic.HarrisHawksOptimization,
    }[algo]

    def run(budget, seed):
        task = Task(Wrapped(len(load.lower), load.lower, load.upper), max_evals=min(budget, SLOW_BUDGET))
        kind(population_size=POP, seed=seed).run(task)
        return task.evals

    return run


def mealpy(load, algo):
    import mealpy

    kind = {
        "abc": mealpy.ABC.OriginalABC,
        "aco": partial(mealpy.ACOR.OriginalACOR, sample_count=POP),
        "bat": mealpy.BA.OriginalBA,
        "cuckoo": mealpy.CSA.OriginalCSA,
        "de": mealpy.DE.OriginalDE,
        "ga": mealpy.GA.BaseGA,
        "gwo": mealpy.GWO.OriginalGWO,
        "hho": mealpy.HHO.OriginalHHO,
        "jade": mealpy.DE.JADE,
        "jso": mealpy.SHADE.L_SHADE,  # its nearest
        "lshade": mealpy.SHADE.L_SHADE,
        "pso": mealpy.PSO.OriginalPSO,
        "woa": mealpy.WOA.OriginalWOA,
    }[algo]
    problem = {"obj_func": load.scalar, "bounds": mealpy.FloatVar(load.lower, load.upper), "log_to": None}

    def run(budget, seed):
        method = kind(epoch=min(budget, SLOW_BUDGET) // POP, pop_size=POP)
        method.solve(problem | {"minmax": "min"}, seed=seed)
        return method.nfe_counter

    return run


LIBRARIES = {driver.__name__: driver for driver in (metaopt, pygmo, evosax, fcmaes, minionpy, niapy, mealpy)} | {
    "metaopt, compile=True": partial(metaopt, own_problem=False),
    "pygmo, C++ objective": partial(pygmo, native=True),
    "evosax, 30 runs at once": partial(evosax, together=30),
}


def pace(run, budget):
    run(4 * POP, 0)  # imports and compiles
    paces, until = [], time.process_time() + SECONDS
    while len(paces) < 2 or time.process_time() < until:
        began = time.process_time()
        paces.append(run(budget, len(paces) + 1) / (time.process_time() - began))
    return max(paces)


if __name__ == "__main__":
    library, workload, *algos = sys.argv[1:]
    load = WORKLOADS[workload]()
    print(json.dumps({algo: pace(LIBRARIES[library](load, algo), load.budget) for algo in algos}))
