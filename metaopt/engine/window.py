"""The window: how many points a run keeps out, for an algorithm that can search side by side."""

import sys
from dataclasses import dataclass

from metaopt.core.algorithm import Algorithm
from metaopt.core.problem import Problem
from metaopt.engine.pending import Pending


def rounds_out(problem: Problem, algorithm: Algorithm) -> int:
    """How many rounds share a batch: two where the window slides, so that each worker finds its next point waiting."""
    is_called_singly = not (problem.is_told or problem.vectorized)
    return 2 if is_called_singly and _needs_filling(problem, algorithm) else 1


def _needs_filling(problem: Problem, algorithm: Algorithm) -> bool:
    """Whether further searches fill the empty places. Not for a compiled objective, which must stay in the loop."""
    if not any(each.searches_side_by_side for each in algorithm.turns):
        return False
    return problem.is_told or not (problem.compile or problem.compiled())


@dataclass(eq=False)
class Window:
    """Says how many further points to give out. That follows from the order of the ids alone, and never from timing.

    In a window that slides, a round of points from other searches follows each generation. The workers take those
    while the generation's slowest calls end, and the next generation does not wait for them. A window that does not
    slide is filled up to a whole round.
    """

    size: int  # of a round; 0 where the user says how many points are wanted
    slides: bool = False
    end: int = 0  # the id after the last of the latest round

    @classmethod
    def of(cls, problem: Problem, algorithm: Algorithm, batch: int) -> "Window | None":
        """The window of a run, or None if it keeps its algorithm's generations."""
        if (batch == 1 and not problem.is_told) or not _needs_filling(problem, algorithm):
            return None
        if problem.is_told:
            return cls(0)
        rounds = rounds_out(problem, algorithm)
        return cls(-(-batch // rounds), slides=rounds > 1)

    @property
    def step(self) -> int:
        """How many records may enter the run before the window is looked at again."""
        return 1 if self.slides else sys.maxsize

    def places(self, pending: Pending) -> int:
        """Open the next round if it is due, and return how many more points that wants."""
        if self.slides:
            generation = pending.issued - self.end
            if generation <= 0:
                return 0
            places = max(self.size, 3 * self.size // 2 - generation)  # a few points alone would leave workers idle
        elif not self.size:
            return 0
        elif not pending.queue:
            places = self.size
        elif pending.queue[0].first < self.end:  # the latest round is still out
            return 0
        else:
            places = -pending.waiting % self.size
        self.end = pending.issued + places
        return places
