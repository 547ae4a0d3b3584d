"""Telling a `Problem` made in Python from another of the same name. It has no file to hash, so it is probed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.constraints import read_constraints, violation
from metaopt.core.problem import Problem
from metaopt.experiments.carried import CarriedObject
from metaopt.experiments.optimization import Optimization
from metaopt.experiments.plan import Plan, digest


def definitions(plan: Plan) -> dict[str, str]:
    """Terms for the problems that are Python objects, and so have no file to hash."""
    objects = {
        task.case.key: task.carried.original
        for task in plan.tasks
        if isinstance(task, Optimization) and isinstance(task.carried, CarriedObject)
    }
    return {f"definition of {key}": _fingerprint(problem) for key, problem in objects.items()}


def _fingerprint(problem: Problem) -> str:
    """From the box, the start, and the values and violations at three fixed points."""
    box = problem.box
    shares = np.outer([1, 2, 3], np.sqrt(np.arange(box.dim) + 2.1)) % 1
    points = np.clip((1 - shares) * box.lower + shares * box.upper, box.lower, box.upper)
    points[:, box.integer] = np.rint(points[:, box.integer])
    start = None if problem.x0 is None else np.asarray(problem.x0, float).tolist()
    parts = [box.lower.tolist(), box.upper.tolist(), box.integer.tolist(), problem.maximize, start]
    if constraints := read_constraints(problem.constraints, problem.dim):
        parts.append(_probe(partial(violation, constraints), points))
    return digest(repr([*parts, _probe(problem, points)]).encode())


def _probe(function: Callable[[Floats], Floats], points: Floats) -> str:
    try:
        values = [f"{value:.10g}" for value in function(np.concatenate([points, points[:1]]))]
    except Exception as error:  # the runs will record it
        return type(error).__name__
    return " ".join(values) if values[0] == values[-1] else "noisy"
