"""A log that nobody asked for: it is kept only while evaluations are slow enough to be worth a row each."""

from pathlib import Path

from metaopt.core.arrays import Floats
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.evaluation.log import Log
from metaopt.files.messages import warn

SLOW_SECONDS = 0.005
_QUICK_IN_A_ROW = 100  # evaluations, after which it sleeps again


class SlowLog(Log):
    def __init__(self, path: Path, run: Run, resume: bool) -> None:
        super().__init__(path, run.problem, run.layout.counts, resume)
        self.awake = self.broken = False
        self.slow = self.quick = 0

    def write(
        self, points: Floats, tables: list[Floats], seconds: float | None, kind: str = "", cause: str = ""
    ) -> None:
        is_slow = (seconds or 0.0) >= SLOW_SECONDS
        self.slow, self.quick = self.slow + is_slow, 0 if is_slow else self.quick + len(points)
        was_awake, self.awake = self.awake, (self.awake or is_slow) and self.quick < _QUICK_IN_A_ROW and not self.broken
        try:
            if self.awake:
                super().write(points, tables, seconds, kind, cause)
            elif was_awake and self.slow == 1 and not self.existed:  # one slow call, such as a first that imports
                self.rows = self.slow = 0
                self.close()
        except InputError as error:  # a full disk is no reason to give up the search
            self.awake, self.broken = False, True
            warn(f"the log of evaluations ends here: {error}")
