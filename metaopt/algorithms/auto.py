"""The default algorithm: a scheduler of the others."""

import math
from typing import Any

import numpy as np

from metaopt.algorithms.bfgs import Bfgs
from metaopt.algorithms.cmaes import Cmaes, default_pop
from metaopt.algorithms.coordinate import CoordinateSearch
from metaopt.algorithms.lshade import LShade
from metaopt.core.algorithm import Algorithm, Stage, Task
from metaopt.core.random import fill_uniform

FIRST = 2.0
GROW = 3.0
EACH = 250
STEP = 0.2
LOCAL = 0.15
HOLD = 1.0
DE = 0.0
DEAFTER = 1500
DELEN = 1500
ITS = (100, 10)
SPREAD = 0.3
SMALL = (0.1, 0.1)
POLISH = 0.0
PSTEP = 0.01
COUPLING = 1e-3
CSHARE = 0.5
CDE = 0.5
SAMPLE = 2
FROMBEST = 0


class Auto(Algorithm):
    """Picks and combines the other methods by dimension, budget, variable types and progress."""

    def next_stage(self, task: Task, last: Stage | None) -> Stage:
        dim = task.dim
        n: dict[str, Any] = dict(last.notes) if last else {"kind": "", "wide": 0, "local": 0, "de": 0, "pop": 0, "holder": "", "smooth": False, "began": 0, "best": math.inf, "polished": False}
        kind, used = n["kind"], task.spent - n["began"]
        gained = task.best_cost < n["best"] - 1e-9 * abs(task.best_cost)
        if kind in n:
            n[kind] += used
        if gained:
            n["holder"] = kind
        n["began"], n["best"] = task.spent, task.best_cost
        draws = np.empty(dim + 2)
        fill_uniform(task.rng, draws)
        its = (ITS[0] + ITS[1] * dim) * (dim + 3)

        def stage(kind: str, algorithm: Algorithm, state: Any = None, evals: Any = None) -> Stage:
            return Stage(algorithm, state, evals, n | {"kind": kind})

        if not task.constrained:
            if not kind:
                return stage("first", Bfgs(), evals=its)
            if kind == "first":
                n["smooth"] = bool(last.state.now["rough"] < 2 and last.state.now["iterations"] > 1)
                sweep = CoordinateSearch(coupling=COUPLING)
                return stage("sweep", sweep, sweep.begin(task, task.best_point, task.best_cost), task.budget * 0.8)
            if kind == "sweep" and gained:
                return stage("again", Bfgs(), Bfgs().begin(task, task.best_point, task.best_cost), its)
        reserve = int(POLISH * task.max_evals)
        first = default_pop(dim)
        left = task.budget - reserve
        if left <= 0 and not n["polished"]:
            n["polished"] = True
            return stage("polish", Cmaes(), Cmaes().begin(task, task.best_point, PSTEP, first))
        left = left if left > 0 else task.budget
        share = HOLD if n["holder"] in ("local", "first") else LOCAL
        if n["local"] < share * n["wide"]:
            if n["smooth"]:
                return stage("local", Bfgs(), evals=min(its, left))
            return stage("local", Cmaes(), Cmaes().begin(task, 0.1 + 0.8 * draws[:dim], SMALL[0] * SMALL[1] ** draws[-1], first), left)
        if n["wide"] and n["de"] < (CDE if task.constrained else DE) * n["wide"] and left > 300 * dim and task.spent > DEAFTER * dim * (not task.constrained):
            return stage("de", LShade(), evals=min(left, max(DELEN * dim, 2 * n["de"])))
        each = EACH * math.sqrt(dim / 10)
        pop = n["pop"] * GROW or FIRST * first
        n["pop"] = pop = max(int(task.affordable(int(min(pop, left / each)), 1)), first)
        mean = task.best_point if FROMBEST and not n["wide"] and kind else 0.5 + SPREAD * (2 * draws[:dim] - 1)
        return stage("wide", Cmaes(), Cmaes().begin(task, mean, STEP, pop), left)
