"""What every phase is."""

from dataclasses import dataclass
from typing import ClassVar

from metaopt.engine.outcome import Answer
from metaopt.engine.pending import Work
from metaopt.engine.workspace import Workspace


@dataclass(eq=False)
class Phase:
    """One part of a run. A subclass is a dataclass of plain data, so that a checkpoint can hold it."""

    # Whether its few evaluations are kept from the algorithm, which plans as if they were its own, and from the clock.
    is_hidden: ClassVar[bool] = False
    # Whether it needs the final incumbent, and so is asked only when no point is out.
    waits_for_all: ClassVar[bool] = False

    @staticmethod
    def applies(workspace: Workspace) -> bool:
        """Whether a run that is about to begin may have a use for it. If not, it is left out."""
        return True

    def reserve(self, workspace: Workspace, budget: int) -> int:
        """How many of a budget's evaluations the earlier phases must leave to this one."""
        return 0

    def next_work(self, workspace: Workspace) -> Work | None:
        """A sample or a search within `workspace.budget.left`, or None if it has nothing to do now."""
        raise NotImplementedError

    def conclude(self, workspace: Workspace) -> None:
        """Learn from its latest work, of which no point waits any more. A search may only have paused."""

    def amend(self, workspace: Workspace, answer: Answer) -> None:
        """Add what it has found to the run's answer. This may be asked at any step."""


def closing_reserve(workspace: Workspace, wanted: int, least: int) -> int:
    """What a phase after the search keeps back: as much of `wanted` as is left, if that is at least `least`."""
    kept = min(wanted, workspace.budget.unspent)
    return kept if kept >= least else 0
