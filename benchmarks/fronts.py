"""Several objectives: speed beside pygmo and pymoo on ZDT1, and the hypervolume on problems that nothing was tuned on.

python benchmarks/fronts.py speed
python benchmarks/fronts.py quality
"""

import argparse
from functools import partial

import moocore
import numpy as np
import pygmo
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions
from stopwatch import cpu_seconds

import metaopt

BUDGET = 10_000
UNTUNED = "kursawe", "osy", "tnk", "bnh", "truss2d", "carside", "dtlz5", "dtlz6", "dtlz7", "mw1", "mw7", "c2dtlz2"


def by_pygmo(algo, pop):
    method = pygmo.algorithm(getattr(pygmo, algo)(gen=BUDGET // pop - 1, seed=1))
    method.evolve(pygmo.population(pygmo.zdt(1, 30), pop, seed=1))


def by_pymoo(algo, pop):
    directions = get_reference_directions("das-dennis", 2, n_partitions=pop - 1)
    minimize(get_problem("zdt1"), NSGA3(directions) if algo == "nsga3" else SMSEMOA(pop), ("n_eval", BUDGET), seed=1)


def seconds(work, repeats):
    return min(cpu_seconds(work) for _ in range(repeats))


def speed():
    pairs = ("nsga2", 100, by_pygmo), ("nsga2", 1000, by_pygmo), ("moead", 100, by_pygmo)
    for algo, pop, peer in (*pairs, ("smsemoa", 100, by_pymoo), ("nsga3", 100, by_pymoo)):
        ours = seconds(partial(metaopt.minimize, "zdt", algo=f"{algo}:pop={pop}", max_evals=BUDGET, seed=1), 9)
        theirs = seconds(partial(peer, algo, pop), 3)
        print(f"{algo}:pop={pop}: {BUDGET / ours / 1e6:.2f} million a second, {theirs / ours:.1f}x {peer.__name__[3:]}")


def our_front(problem, budget, seed):
    outputs = ["F", "G"] if problem.n_ieq_constr else ["F"]
    return metaopt.minimize(
        partial(problem.evaluate, return_values_of=outputs),
        zip(problem.xl, problem.xu, strict=True),
        objectives=problem.n_obj,
        n_constraints=problem.n_ieq_constr,
        vectorized=True,
        max_evals=budget,
        seed=seed,
    )


def their_front(problem, budget, seed):
    """Of all that pymoo evaluated, and not only of its last population."""
    seen = []
    minimize(
        problem, NSGA2(100), ("n_eval", budget), seed=seed, callback=lambda run: seen.append(run.off.get("F", "CV"))
    )
    return np.vstack([values[violation[:, 0] <= 0] for values, violation in seen])


def quality(seeds=3):
    """Each problem's objectives are scaled from 0 to 1 over the best front of all its runs."""
    scores = []
    for name in UNTUNED:
        problem, fronts = get_problem(name), []
        for budget in 1000, 10_000:
            ours = [our_front(problem, budget, seed) for seed in range(seeds)]
            fronts += [[run.fun[: len(run.fun) * run.success] for run in ours]]
            fronts += [[their_front(problem, 2 * budget, seed) for seed in range(seeds)]]
        best = moocore.filter_dominated(np.vstack([front for runs in fronts for front in runs]))

        def volume(front, best=best):
            scaled = (front - best.min(axis=0)) / np.ptp(best, axis=0)
            return moocore.hypervolume(scaled, ref=1.1) / 1.1 ** best.shape[1] if len(front) else 0.0

        scores.append([np.mean([volume(front) for front in runs]) for runs in fronts])
        print(name, *np.round(scores[-1], 3), flush=True)
    print("auto at 1,000, NSGA-II at 2,000, auto at 10,000, NSGA-II at 20,000:", *np.mean(scores, axis=0).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "quality"])
    {"speed": speed, "quality": quality}[parser.parse_args().what]()
