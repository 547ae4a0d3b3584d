"""What a worker does: a batch of runs, for as long as its time allows."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from metaopt.experiments.plan import Outcome, Task

_MOST_ERROR_LETTERS = 1000


class Run(NamedTuple):
    task: Task
    number: int
    seed: int


class Delivery(NamedTuple):
    outcomes: list[Outcome]  # of the batch's first runs; the others were not started
    pace: float  # seconds that a run took


def perform(batch: Sequence[Run], seconds: float) -> Delivery:
    """Stopping on time keeps finished runs from waiting behind ones that turn out to be slow."""
    began = perf_counter()
    outcomes = []
    for run in batch:
        outcomes.append(_attempt(run))
        if perf_counter() - began > seconds:
            break
    return Delivery(outcomes, (perf_counter() - began) / len(outcomes))


def _attempt(run: Run) -> Outcome:
    try:
        return run.task.perform(run.number, run.seed)
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
        return Outcome(error=cause[:_MOST_ERROR_LETTERS].encode(errors="replace").decode())
