"""Evaluating without leaving compiled code."""

from metaopt.compiler.closures import NOTHING
from metaopt.engine.calls import Calls
from metaopt.engine.run import Run


class CompiledCalls:
    """A run's `Calls`, where all of them are compiled.

    With `workers=None`, only a costly objective that is pure is spread over the cores.
    """

    def __init__(self, run: Run, calls: Calls, workers: int | None) -> None:
        self.run, self.calls = run, calls
        self._handle, self._pinned = calls.fun.bound()

    @staticmethod
    def can_make(calls: Calls) -> bool:
        return calls.compiled and calls.direct

    def advance(self, allowance: int) -> bool:
        """Make up to `allowance` evaluations. False means that the next points have to go through `Calls` instead."""
        if self._handle is NOTHING or not self.run.can_evaluate:
            return False
        self.run.evaluate(self._handle, allowance)
        return True

    def close(self) -> None:
        """End the threads."""
