"""The schedule: where an algorithm stands in its sequence of stages."""

from dataclasses import dataclass

from metaopt.core.algorithm import Stage


@dataclass(eq=False)
class Upcoming:
    """A stage that has been chosen, and waits for its sample."""

    stage: Stage
    began: int  # the evaluations of the run when it was chosen
    budget: int
    wanted: int  # how many points it starts from; 0 if it has a state already


@dataclass(eq=False)
class Schedule:
    """The stages of one algorithm's turn."""

    turn: int = 0
    count: int = 0  # of the stages that have ended
    last: Stage | None = None  # the latest of those
    upcoming: Upcoming | None = None
