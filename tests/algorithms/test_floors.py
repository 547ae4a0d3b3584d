"""A floor of quality for each algorithm, and the proof that it needs each of the algorithm's parts.

A part is disabled by its parameter or, where it has none, by undoing its work in the state before each generation.
Three parts gain too little on these problems for any floor to need them, so only their worked steps guard them:
the flight of `bat`, the tournament of `ga`, and the flocking of `haco-ba`.
"""

import numpy as np
import pytest

import metaopt
from metaopt.algorithms import bfgs, haco_ba
from metaopt.core.jit import kernel
from metaopt.core.random import normal, uniforms
from metaopt.plugins import registry


def undone(spec, undo):
    """The algorithm, with `undo(state)` before each `ask`."""
    whole = registry.algorithm(spec)

    def ask(s, rng, progress):
        return type(whole).ask(s, rng, progress if undo(s) is not STANDS_STILL else 0.0)

    kind = type("Undone", (type(whole),), {"ask": staticmethod(ask)})
    return kind(**whole.changed)


STANDS_STILL = object()


def no_schedule(s):
    return STANDS_STILL


def no_restarts(s):
    s.now.stalled = 0


def holding(**values):
    def undo(s):
        for name, value in values.items():
            s.now[name] = value

    return undo


class OnlyFlights(haco_ba.HacoBa):
    """HACO-BA without its local search."""

    @staticmethod
    @kernel
    def ask(s, rng, progress):
        for i in range(len(s.bats)):
            s.flew[i] = True
            haco_ba.fly(s, i, uniforms(rng, 7), normal(rng), haco_ba.loudness(s))
        return 0 if s.now.stalled else len(s.bats)


def no_negative_weights(s):
    s.weights.clip(0, out=s.weights)
    s.now.weight_sum = 1.0


def one_descent(s):
    s.now.phase = bfgs.BEGIN if s.now.phase == bfgs.STOPPED else s.now.phase


SPHERE, RASTRIGIN, ROSENBROCK = "sphere:dim=10", "rastrigin:dim=10", "rosenbrock:dim=10"

# The algorithm, the problem, the evaluations and the median error to stay under; then the parts that this needs.
FLOORS = {
    ("haco-ba", "rastrigin:dim=20", 30_000, 0.1): {"local search": OnlyFlights()},
    ("haco-ba", "bbob:function=10,dim=20", 30_000, 0.4): {
        "velocity": "haco-ba:inertia=0",
        "loudness": undone("haco-ba", holding(entry_success=0.55)),
        "pulse rate": undone("haco-ba", holding(flight_success=0.2, search_success=0.4)),
    },
    ("haco-ba", ROSENBROCK, 10_000, 0.01): {
        "rank weights": "haco-ba:locality=1",
        "ant's sample": undone("haco-ba", holding(entry_success=-100.0)),
    },
    ("haco-ba", "bbob:function=15,dim=3", 15_000, 0.1): {"restarts": undone("haco-ba", no_restarts)},
    ("aco", "bbob:function=10,dim=10", 10_000, 8): {"rotation": "aco:rotate=false", "rank weights": "aco:locality=100"},
    ("aco", "rastrigin:dim=2", 5000, 0.1): {"restarts": undone("aco", no_restarts)},
    ("cmaes:mirrored=false", "bbob:function=10,dim=10", 4500, 1e-5): {
        "rank-one update": undone("cmaes:mirrored=false", holding(c_1=0.0)),
        "rank-mu update": undone("cmaes:mirrored=false", holding(c_mu=0.0)),
        "negative weights": undone("cmaes:mirrored=false", no_negative_weights),
        "step-size control": undone("cmaes:mirrored=false", holding(d_sigma=1e9)),
    },
    ("cmaes:pop=6", "bbob:function=21,dim=3", 3000, 1e-5): {"restarts": undone("cmaes:pop=6", holding(stopped=0))},
    ("bfgs", ROSENBROCK, 1500, 1e-8): {"memory": undone("bfgs", holding(stored=0))},
    ("bfgs", "bbob:function=2,dim=10", 400, 1e-5): {"scaling": undone("bfgs", lambda s: s.local[1].fill(1))},
    ("bfgs", "bbob:function=21,dim=3", 3000, 1e-5): {"restarts": undone("bfgs", one_descent)},
    ("coordinate", RASTRIGIN, 1000, 1e-3): {"global line search": "coordinate:rounds=4"},
    ("coordinate", "bbob:function=14,dim=5", 3000, 0.02): {
        "further sweeps": undone("coordinate", lambda s: s.best.fill(0.5))
    },
    ("coordinate", SPHERE, 80, 1e-8): {
        "joint point": undone("coordinate", lambda s: s.joined[0].fill(0.5)),
    },
    ("trust-region", "bbob:function=10,dim=5", 300, 1500): {
        "last Hessian": undone("trust-region", lambda s: s.hessian.fill(0)),
    },
    ("trust-region", "bbob:function=2,dim=5", 300, 40): {
        "scaling": undone("trust-region", lambda s: s.scale.fill(1)),
        "radius": undone("trust-region", holding(radius=0.2)),
    },
    ("bat", SPHERE, 5000, 10): {"quieting": "bat:quieting=1", "walk": "bat:walk=0"},
    ("ga", "rastrigin:dim=20", 10_000, 5): {"crossover": "ga:crossover=0", "mutation": "ga:mutation=0"},
    ("pso", RASTRIGIN, 20_000, 8.5): {
        "personal best": "pso:cognitive=0",
        "local best": "pso:social=0",
        "constriction": "pso:constriction=1",
        "velocity": undone("pso", lambda s: s.velocity.fill(0)),
    },
    ("gwo", "sphere:dim=5", 5000, 1): {"encircling": "gwo:exploration=0", "falling a": undone("gwo", no_schedule)},
    ("cuckoo:step=1", SPHERE, 10_000, 0.1): {"discovery": "cuckoo:step=1,discovery=1", "flights": "cuckoo:step=0"},
    ("de", "bbob:function=10,dim=5", 10_000, 1e-4): {"difference": "de:weight=0", "crossover": "de:crossover=0"},
    ("de:crossover=0.1", RASTRIGIN, 20_000, 2): {"parent's coordinates": "de:crossover=1"},
    ("lshade", RASTRIGIN, 30_000, 1e-3): {"shrinking": undone("lshade", no_schedule)},
    ("lshade", ROSENBROCK, 20_000, 0.01): {
        "memory": undone("lshade", lambda s: s.memory.fill(0.5)),
        "archive": "lshade:archive=0",
        "pbest": "lshade:greed=1",
    },
    ("jade", ROSENBROCK, 20_000, 1e-13): {
        "adaptation": "jade:adaptation=0",
        "archive": "jade:archive=0",
        "pbest": "jade:greed=1",
    },
    ("jso", ROSENBROCK, 30_000, 1e-10): {
        "schedules": undone("jso", no_schedule),
        "memory": undone("jso", lambda s: np.copyto(s.memory[:-1], (0.3, 0.8))),
        "archive": "jso:archive=0",
        "pbest": "jso:greed=1",
    },
    ("abc", SPHERE, 2000, 15): {"onlookers": undone("abc", holding(phase=0, bees=20))},
    ("abc:pop=3", "rastrigin:dim=3", 5000, 0.5): {"scouts": "abc:pop=3,limit=1e9"},
    ("woa", "sphere:dim=5", 5000, 20): {"encircling": "woa:exploration=0", "spiral": "woa:spiral=10"},
    ("woa", "sphere:dim=5,shift=false", 2000, 1e-7): {"falling a": undone("woa", no_schedule)},
    ("hho", SPHERE, 10_000, 50): {"flights": undone("hho", holding(misses=0)), "falling E": undone("hho", no_schedule)},
    ("firefly", SPHERE, 5000, 1): {
        "noise": "firefly:noise=0",
        "fading": "firefly:fade=1",
        "attraction": "firefly:min_attraction=0,absorption=1e9",
    },
    ("strawberry", "rastrigin:dim=2", 5000, 0.1): {"roots": "strawberry:root=1", "runners": "strawberry:runner=0.02"},
}


def median_error(algo, spec, evals):
    problem = metaopt.problem(spec)
    runs = (metaopt.minimize(problem, algo=algo, max_evals=evals, seed=seed) for seed in range(7))
    return np.median([run.fun for run in runs]) - problem.optimum


@pytest.mark.parametrize("floor", FLOORS, ids=lambda floor: f"{floor[0]} on {floor[1]}")
def test_the_whole_algorithm_keeps_its_floor_and_none_that_lacks_a_part_does(floor):
    algo, problem, evals, most = floor
    assert median_error(algo, problem, evals) < most
    assert [part for part, without in FLOORS[floor].items() if median_error(without, problem, evals) < most] == []
