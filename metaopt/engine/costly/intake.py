"""The way of records into a run: through the log, and with a failed call as a failed point or as the run's end."""

from collections.abc import Sequence

from metaopt.core.arrays import Floats
from metaopt.engine.outcome import point_in_words
from metaopt.engine.run import Run
from metaopt.errors import InputError, was_interrupted
from metaopt.evaluation.calls import Calls, Records
from metaopt.evaluation.log import Log
from metaopt.evaluation.pools.pool import Crashed, TimedOut

HOPELESS = 20  # failed calls without one success, after which a run ends
_MOST_LETTERS = 300


class Intake:
    def __init__(self, run: Run, calls: Calls, log: Log | None) -> None:
        self.run, self.calls, self.log = run, calls, log
        self.first_error: BaseException | None = None

    @property
    def singly(self) -> bool:
        """Whether each evaluation has to be on the disk before the next begins."""
        return self.log is not None and self.log.awake and not self.calls.vectorized

    def take(self, ids: Sequence[int], records: Records, seconds: float) -> int:
        """Take the records of the first ids, and the error at the next. Return how many ids that settles."""
        tables, error = records
        count = len(tables[0])
        if count:
            self._keep(ids[:count], tables, seconds / count)
        if error is not None:
            self._fail(ids[count], error, seconds / (count + 1))
        return count + (error is not None)

    def refuse_hopeless(self) -> None:
        """Raise the first error if every call has failed, and enough have."""
        run = self.run
        if self.first_error and sum(run.failures.values()) == run.nfev and (run.done or run.nfev >= HOPELESS):
            self.first_error.add_note(f"the first error of a run in which all {run.nfev:,} evaluations failed")
            raise self.first_error

    def _fail(self, id: int, error: BaseException, seconds: float) -> None:
        """A crash is kept even if it ends the run, so that a resumed run does not die on the same point."""
        run = self.run
        if was_interrupted(error):
            raise error
        error.add_note(f"at the point {point_in_words(run.problem, run.points(id))}")
        kind = "timeout" if isinstance(error, TimedOut) else "crash" if isinstance(error, Crashed) else "error"
        ends_run = kind != "timeout" and run.problem.on_error == "raise"
        if kind != "error" or not ends_run:
            cause = _in_one_line(error, named=kind == "error")
            self.first_error = self.first_error or error
            run.count_failure(kind, cause)
            self._keep([id], self.calls.failed(1).tables, seconds, kind, cause)
        if ends_run:
            if kind == "crash":  # which has no traceback to show the place
                error.args = (f"{error} {error.__notes__.pop()}",)
            raise error
        self.refuse_hopeless()

    def _keep(self, ids: Sequence[int], tables: list[Floats], seconds: float, kind: str = "", cause: str = "") -> None:
        run = self.run
        try:
            if self.log is not None:
                run.stepping = True  # so that Ctrl-C does not come between the log and the run
                self.log.write(run.points(ids), tables, seconds, kind, cause)
        finally:
            run.tell(ids, tables)


def _in_one_line(error: BaseException, named: bool) -> str:
    name = f"{type(error).__name__}: " if named and not isinstance(error, InputError) else ""
    return " ".join(f"{name}{error}".split()).removesuffix(":")[:_MOST_LETTERS]
