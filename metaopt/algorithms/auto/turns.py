"""The turns that `auto` hands out: each sets up one of the registered algorithms. `auto.py` decides their order."""

import math
from dataclasses import dataclass, field

import numpy as np

from metaopt.algorithms.bfgs import Bfgs
from metaopt.algorithms.cmaes import Cmaes, default_pop
from metaopt.algorithms.coordinate import CoordinateSearch
from metaopt.algorithms.lshade import LShade
from metaopt.core.algorithm import Stage, Task
from metaopt.core.arrays import Floats, Ints

_BFGS, _CMAES, _EAGER, _WIDE = Bfgs(), Cmaes(mirrored=False), Cmaes(learning=2), Cmaes()
_SWEEP, _PROBE = CoordinateSearch(), CoordinateSearch(coupling=1e-3)


@dataclass
class Diary:
    """What `auto` remembers between turns."""

    turn: str = ""  # the last one
    began: int = 0
    best_point: Floats = field(default_factory=lambda: np.zeros(0))  # when it began
    best_cost: float = math.inf
    gained: bool = False  # whether it set a record
    holder: str = ""  # the turn that set the record
    spent: dict[str, int] = field(default_factory=dict)  # by turn
    smooth: bool = False  # whether the first descent went as it does on a smooth function
    pop: int = 0  # of the last wide search
    move: int = 0  # counts through the integers, down and up
    untried: int = 0  # moves that are left to try from the best point


def descend(task: Task, diary: Diary) -> Stage:
    """BFGS from the best of a new sample."""
    return Stage(_BFGS, evals=_descent_evals(task))


def polish(task: Task, diary: Diary) -> Stage:
    """BFGS from the best point."""
    return Stage(_BFGS, _BFGS.begin(task, task.best_point, task.best_cost), _descent_evals(task))


def probe(task: Task, diary: Diary) -> Stage:
    """A sweep along the axes that ends after one round unless the function is a sum over its coordinates."""
    return Stage(_PROBE, _PROBE.begin(task, task.best_point, task.best_cost), task.budget * 4 // 5)


def sweep(task: Task, diary: Diary) -> Stage:
    """A whole sweep, which also helps where the coordinates are loosely coupled."""
    return Stage(_SWEEP, _SWEEP.begin(task, task.best_point, task.best_cost))


def widen(task: Task, diary: Diary) -> Stage:
    """CMA-ES over the whole box, with 2.5 times the last population if the budget lets that converge."""
    least, generations, first = default_pop(task.dim), int(63 * math.sqrt(task.dim)), not diary.pop
    diary.pop = max(task.affordable(5 * (diary.pop or least) // 2, generations), least)
    if not task.spent:
        return Stage(Cmaes(pop=diary.pop, mirrored=not task.constrained))
    mean = task.best_point if task.budget < 100 * task.dim else _around_centre(task, 0.15)
    cmaes, step = (_CMAES, 0.18) if task.constrained else (_EAGER, 0.12) if first else (_WIDE, 0.18)
    return Stage(cmaes, cmaes.begin(task, mean, step, diary.pop))


def scout(task: Task, diary: Diary) -> Stage:
    """A local search from somewhere else."""
    if diary.smooth:
        return descend(task, diary)
    step = 0.1 ** (1 + task.uniform(1)[0])
    return Stage(_CMAES, _CMAES.begin(task, _around_centre(task, 0.4), step, default_pop(task.dim)))


def refine(task: Task, diary: Diary) -> Stage:
    """CMA-ES close to the best point. Along a constraint's edge, a small population or a moving integer stalls it."""
    pop = default_pop(task.dim) * (2 if task.constrained else 1)
    held = np.flatnonzero(task.space.steps == 0) if task.constrained and has_reals(task) else None
    return Stage(_CMAES, _CMAES.begin(task, task.best_point, 0.005, pop, held))


def evolve(task: Task, diary: Diary) -> Stage:
    """L-SHADE, for longer each time."""
    wanted = max(task.dim * (2000 if task.constrained else 1500), 2 * diary.spent.get("evolve", 0))
    evals = min(wanted, task.budget if task.spent else task.budget // 2)
    pop = min(evals // (35 if task.constrained else 60), 40 * task.dim, 200 + 10 * task.dim, 2_000_000 // task.dim)
    return Stage(LShade(pop=max(pop, 20)), evals=evals)


def step_integer(task: Task, diary: Diary) -> Stage:
    """Move one integer to the value next to its best, and let CMA-ES fit the real coordinates to that."""
    integers, mean = movable_integers(task), task.best_point.copy()
    j = integers[diary.move // 2 % len(integers)]
    step = task.space.steps[j] * (1 if diary.move % 2 else -1)
    mean[j] += step if 0 <= mean[j] + step <= 1 else -step
    return Stage(
        _CMAES,
        _CMAES.begin(task, mean, 0.03, default_pop(task.dim), np.flatnonzero(task.space.steps == 0)),
        250 * task.dim,
    )


def movable_integers(task: Task) -> Ints:
    return np.flatnonzero(task.space.integer & (task.space.lower < task.space.upper))


def has_reals(task: Task) -> bool:
    return not task.space.steps.all()


def _descent_evals(task: Task) -> int:
    return (100 + 10 * task.dim) * (task.dim + 3)


def _around_centre(task: Task, reach: float) -> Floats:
    return 0.5 + reach * (2 * task.uniform(task.dim) - 1)
