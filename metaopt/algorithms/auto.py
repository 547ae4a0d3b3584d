"""The default algorithm: a scheduler of the others."""

from metaopt.core import registry
from metaopt.core.algorithm import Algorithm, Stage, Task


class Auto(Algorithm):
    """Picks and combines the other methods by dimension, budget, variable types and progress."""

    def next_stage(self, task: Task, last: Stage | None) -> Stage:
        return Stage(registry.algorithm("haco-ba"))
