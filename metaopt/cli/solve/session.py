"""One `solve` from its first step to its end: the search, checkpoints, the problem's report and the run's files."""

import shlex
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metaopt.api.driving import finish
from metaopt.api.progress import showing_progress
from metaopt.api.solve import findings
from metaopt.cli import output
from metaopt.cli.solve import settings as stored
from metaopt.compiler.stopwatch import clock
from metaopt.core import interrupts
from metaopt.core.findings import Findings
from metaopt.core.result import Result
from metaopt.engine import checkpoint
from metaopt.engine.outcome import best_in_words
from metaopt.engine.run import Run
from metaopt.errors import InputError, was_interrupted, with_notes
from metaopt.evaluation.log import Log
from metaopt.evaluation.pools.generators import seed_globally
from metaopt.evaluation.pools.pool import Crashed, TimedOut
from metaopt.files.folder import nearby
from metaopt.files.storage import writing_in
from metaopt.plugins.user_code import blaming
from metaopt.reports import solution

_SAVE_SECONDS = 2.0  # between checkpoints, at least
_SAVE_SHARE = 0.02  # of the time that checkpoints may take


@dataclass
class Session:
    source: Path | None  # the user's file
    run: Run
    log: Log | None
    folder: Path
    settings: dict[str, Any]
    seconds: float | None = None  # of the search, once it is over
    save_at: float = 0.0
    saved: tuple[int, bool] | None = None
    warned: bool = False

    def to_end(self) -> dict[str, Any]:
        """The document of the result, which is not `finished` after Ctrl-C."""
        with interrupts.guarded(terminate=True, on_hang=self._leave):
            self._prepare()
            try:
                with blaming(self.source) if self.source else nullcontext():
                    result = self._search()
                    found = self._report(result)
                outcome = self._write(result, found, finished=True)
            except (Exception, KeyboardInterrupt) as error:
                outcome = self._keep_best(error, whole=not self.run.uninterrupted.broken)
                if not was_interrupted(error):
                    raise
                return outcome
        checkpoint.path_to_write(self.folder).unlink(missing_ok=True)
        return outcome

    def _leave(self) -> None:
        """Keep the best point and end the program, whose compiled call does not return."""
        try:
            self._keep_best(KeyboardInterrupt(), whole=False)
        finally:
            interrupts.end_program()

    def _prepare(self) -> None:
        self.save_at = time.monotonic() + _SAVE_SECONDS
        with interrupts.guarded(lambda: True):
            if self.run.nfev:  # first, so that a kill cannot leave new settings beside an old result
                self.run.wait_for_points()
                self._save()
            with writing_in(self.folder):  # better to fail before the search than after it
                stored.write(self.folder, self.settings)
            if not getattr(self.run.problem.fun, "pure", False):  # as bench does, so that a noisy row can be repeated
                seed_globally(self.run.options.seed + self.run.nfev)

    def _search(self) -> Result:
        def watch(run: Run) -> None:
            self._save_if_due()
            if show is not None:
                show(run)

        with showing_progress(summary=False) if self.settings["progress"] else nullcontext() as show:
            try:
                result = finish(self.run, self.settings["workers"], watch, self.log)
            except (Crashed, TimedOut) as error:
                skips = isinstance(error, TimedOut) or self.run.problem.on_error == "skip"
                advice = "" if skips else "; --on-error skip goes on after a crash"
                raise InputError(with_notes(error) + advice) from error
        self.seconds = self.run.budget.elapsed
        return result

    def _report(self, result: Result) -> Findings:
        problem = self.run.problem
        refits: list[Run] = []  # the latest only
        begun = 0

        def watch(refit: Run) -> None:
            nonlocal begun
            if refit not in refits:
                refits[:], begun = [refit], begun + 1
            self._save_if_due()
            if show is not None:
                show(begun - 1 + refit.nfev / refit.budget.total, f"refit {begun}")

        if problem.report is None:
            return Findings()
        bar = output.progress("Checking", problem.refits or None, clock)
        with bar if self.settings["progress"] else nullcontext() as show:
            return findings(problem, result, self.settings["workers"], watch)

    def _save_if_due(self) -> None:
        if (now := time.monotonic()) > self.save_at:
            self._save()
            self.save_at = now + max(_SAVE_SECONDS, (time.monotonic() - now) / _SAVE_SHARE)

    def _save(self) -> None:
        """A checkpoint that cannot be written is no reason to give up the search."""
        step, logged = (self.run.nfev, self.run.done), self.log.rows if self.log else 0
        try:
            if step != self.saved:
                checkpoint.save(checkpoint.path_to_write(self.folder), self.run, stored.identity(self.settings), logged)
                self.saved = step
        except (InputError, OSError) as error:
            if not self.warned:
                output.warn(f"no checkpoint was written in {self.folder}: {getattr(error, 'strerror', error)}")
            self.warned = True

    def _keep_best(self, error: BaseException, whole: bool) -> dict[str, Any]:
        """After Ctrl-C or a failure, store the best so far, and the run itself if it is `whole`."""
        interrupted, result = was_interrupted(error), self.run.result
        if not interrupted and not result.nfev:
            return {}
        if whole:
            self._save()
        try:
            outcome = self._write(result if self.run.done else self.run.result_after(error), Findings())
        except InputError:  # the disk is full: the screen is all that is left
            output.inform(best_in_words(self.run.problem, result))
            raise
        again = shlex.join(["metaopt", "solve", "--resume", str(nearby(self.folder))])
        output.inform(f"{'Interrupted' if interrupted else 'Stopped'}. The best so far is kept. To go on: {again}")
        return outcome

    def _write(self, result: Result, found: Findings, finished: bool = False) -> dict[str, Any]:
        about = {name: self.settings[name] for name in ("problem", "command")}
        about |= {"finished": finished, "seconds": round(self.seconds or self.run.budget.elapsed, 3)}
        plots = self.settings["plots"] and finished  # Ctrl-C does not wait for pictures
        with writing_in(self.folder):
            return solution.write_solution(self.folder, self.run.problem, result, found, about, plots)
