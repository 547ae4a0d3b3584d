"""A batch of runs, which is what an experiment gives a worker at a time."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.compiler.decorators import clock
from metaopt.errors import InputError
from metaopt.evaluation.pools.choice import open_pool
from metaopt.evaluation.pools.pool import Pool
from metaopt.experiments.plan import Outcome, Plan, PlannedRun


class Delivery(NamedTuple):
    """What a worker sends back for a batch."""

    outcomes: list[Outcome]  # of the batch's first runs; the others were not started
    pace: float  # seconds that a run took, compilation aside


def perform(batch: Sequence[PlannedRun], seconds: float) -> Delivery:
    """Stopping on time keeps finished runs from waiting behind ones that turn out to be slow."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # runs may seed the global generators
    began = clock()
    outcomes = []
    try:
        for run in batch:
            outcomes.append(run.attempt())
            if clock() - began > seconds:
                break
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
    return Delivery(outcomes, (clock() - began) / len(outcomes))


def choose_pool(plan: Plan, workers: int | None, scheduler: Any = None) -> Pool:
    """A Dask scheduler's workers, or this many local ones: by default one for each core."""
    if scheduler is None:
        return open_pool(perform, -1 if workers is None else workers, plan.timeout, contained=True)
    if workers is not None:
        raise InputError("give workers or a scheduler, not both: a cluster brings its own workers")
    from metaopt.evaluation.pools.cluster import Cluster

    return Cluster(perform, scheduler, plan.timeout)
