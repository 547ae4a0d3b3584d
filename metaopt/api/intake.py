"""The way of evaluations into a run: through the log, and with a failed call as a failed point or as the run's end."""

from typing import TYPE_CHECKING

from metaopt.engine.run import Run
from metaopt.errors import InputError, was_interrupted
from metaopt.evaluation.backend import Backend, Evaluated
from metaopt.evaluation.pools.pool import Crashed, TimedOut

if TYPE_CHECKING:
    from metaopt.api.outage import OutageCheck
    from metaopt.evaluation.log import Log

HOPELESS = 100  # failed calls without one success, after which a run ends
_MOST_LETTERS = 300


class Intake:
    """Takes what a backend has evaluated for a run."""

    def __init__(self, run: Run, backend: Backend, log: "Log | None") -> None:
        self.run = run
        self.backend = backend
        self.log = log
        self.first_error: BaseException | None = None
        self.outage: OutageCheck | None = None  # from the first failure on
        backend.singly = log is not None and log.awake

    @property
    def is_in_doubt(self) -> bool:
        """Whether the run has counted failures that may yet be taken back."""
        return self.outage is not None and self.outage.is_suspected

    @property
    def only_passes_on(self) -> bool:
        """Whether it does nothing with a call that has returned but tell the run."""
        return self.log is None and self.outage is None

    def settle(self) -> None:
        """At the run's end, wait until it is known whether its last failures were an outage."""
        while self.outage is not None and self.outage.tries_left and not self.run.budget.halted:
            for evaluated in self.backend.collect():
                self.take(evaluated)

    def must_see(self, seconds: float) -> bool:
        """Whether evaluations that take this long have to come this way, for the log."""
        return self.log is not None and self.log.wants(seconds)

    def take(self, evaluated: Evaluated) -> None:
        """Keep evaluations. A failed call is raised, unless the problem makes it a failed point."""
        if self.outage is not None and self.outage.takes(evaluated):
            return
        if evaluated.gradients:
            self.run.take_gradients(evaluated.ids, evaluated.gradients)
        if evaluated.error is not None:
            self._fail(evaluated, evaluated.error)
        elif self.log is None:
            self.run.tell(evaluated.ids, evaluated.tables, evaluated.seconds, evaluated.further)
        else:
            self._keep(evaluated)

    def refuse_hopeless(self) -> None:
        """Raise the first error if every call has failed, and enough have."""
        run = self.run
        if self.first_error and run.state.failures.total == run.nfev and (run.done or run.nfev >= HOPELESS):
            self.first_error.add_note(f"the first error of a run in which all {run.nfev:,} evaluations failed")
            raise self.first_error

    def _fail(self, evaluated: Evaluated, error: BaseException) -> None:
        if was_interrupted(error):
            raise error
        problem = self.run.problem
        place = f"at the point {problem.space.in_words(self.run.pending.point(evaluated.ids[0]))}"
        kind = _kind_of(error)
        ends_run = kind != "timeout" and problem.on_error == "raise"
        if kind == "crash" or not ends_run:  # a crash is always kept, or a resumed run would die on the same point
            cause = _in_one_line(error, named=kind == "error")
            self.first_error = self.first_error or error
            self.run.count_failure(evaluated.ids[0], kind, cause)
            self._keep(evaluated, kind, cause)
        if kind == "crash" and ends_run:  # it has no traceback under which a note would show
            error.args = (f"{error} {place}",)
        else:
            error.add_note(place)
        if ends_run:
            raise error
        self.refuse_hopeless()
        if self.outage is None:
            from metaopt.api.outage import OutageCheck

            self.outage = OutageCheck(self.run, self.backend, self.log)
        self.outage.note_failure(evaluated.ids[0], kind)

    def _keep(self, evaluated: Evaluated, kind: str = "", cause: str = "") -> None:
        with self.run.uninterrupted:
            try:
                if self.log is not None:
                    self.log.write(evaluated, self.run.pending.points(evaluated.ids), kind, cause)
                    self.backend.singly = self.log.awake
            finally:
                self.run.tell(evaluated.ids, evaluated.tables, evaluated.seconds, evaluated.further)


def _kind_of(error: BaseException) -> str:
    if isinstance(error, TimedOut):
        return "timeout"
    return "crash" if isinstance(error, Crashed) else "error"


def _in_one_line(error: BaseException, named: bool) -> str:
    name = f"{type(error).__name__}: " if named and not isinstance(error, InputError) else ""
    return " ".join(f"{name}{error}".split()).removesuffix(":")[:_MOST_LETTERS]
