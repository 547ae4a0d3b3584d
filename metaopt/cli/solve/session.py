"""One `solve`: begun as a new job or from what an earlier one left in its folder, and run to its end."""

import shlex
import time
from collections.abc import Mapping
from contextlib import ExitStack, chdir, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.api import resuming
from metaopt.api.driving import finish, showing_progress
from metaopt.api.solve import default_batch, findings
from metaopt.cli import output
from metaopt.cli.solve import job as jobs
from metaopt.cli.solve import settings as stored
from metaopt.cli.solve.job import as_row
from metaopt.compiler.stopwatch import clock
from metaopt.core import interrupts
from metaopt.core.findings import Findings
from metaopt.core.problem import Problem, Recipe
from metaopt.core.result import Result
from metaopt.engine import checkpoint
from metaopt.engine.outcome import best_in_words
from metaopt.engine.run import Run
from metaopt.errors import InputError, was_interrupted, with_notes
from metaopt.evaluation.log import Log, SlowLog, still_holds
from metaopt.evaluation.pools.generators import seed_globally
from metaopt.evaluation.pools.pool import Crashed, TimedOut
from metaopt.files.folder import nearby, new_folder, remove_unused
from metaopt.files.lock import locked
from metaopt.files.storage import writing_in
from metaopt.plugins import recipe_files, registry
from metaopt.plugins.user_code import blaming
from metaopt.plugins.user_file import UserFile
from metaopt.reports import solution

LOG = "evals.csv"

_SAVE_SECONDS = 2.0  # between checkpoints, at least
_SAVE_SHARE = 0.02  # of the time that checkpoints may take


def start(spec: str, parameters: Mapping[str, str], options: Mapping[str, Any], out: Path | None) -> dict[str, Any]:
    """Run a new job, and return the document of its result. With `options["go_on"]` it starts from its log."""
    recipe = jobs.read_recipe(spec, parameters)
    job = jobs.Job.of({"problem": recipe.spec} | jobs.read_options(options))
    how = stored.read_how(options, {}) | stored.describe_files(recipe, job)
    home = Path.cwd()
    source = _source(recipe)
    problem = recipe.build()
    with ExitStack() as stack:
        with chdir(home):  # the user's file may have gone elsewhere
            if job.options["batch"] is None:
                job = job.changing(batch=default_batch(problem, registry.algorithm(job.algo), how["workers"]))
            run, log = job.begin(problem, how["workers"], how["log"], options["go_on"])
            if log is not None:
                stack.enter_context(closing(log))
            settings = stored.describe(job.settled(run), recipe, problem, how)
            name = source.stem if source else job.problem.partition(":")[0]
            algos = "-".join(turn.partition(":")[0] for turn in how["turns"])
            folder = new_folder(out, f"{name}-{algos}").absolute()
        if run.nfev:
            output.inform(_going_on(run, " in the log"))
        try:
            with locked(folder, wait=False):
                if log is None and (log := _slow_log(folder, run, stack)):
                    log.begin(run.options.seed, 0)
                settings["fingerprint"] = log.fingerprint if log else []
                return Session(source, run, log, folder, settings).to_end()
        except Exception:
            if not run.nfev:
                (folder / stored.SETTINGS).unlink(missing_ok=True)
                remove_unused(folder)
            raise


def resume(folder: Path, spec: str | None, parameters: Mapping[str, str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Go on with the job in a folder, as far as it can be to the result that an unbroken run would have had."""
    stored.read(folder)  # so that no lock is left in a folder that is not ours
    with locked(folder, wait=False), ExitStack() as stack:
        before, settings = stored.read(folder)
        job = jobs.resumed(before, spec, parameters, options)
        outcome = solution.read_outcome(folder)
        if outcome and outcome["finished"] and not checkpoint.path_to_read(folder) and not job.goes_past(before):
            output.inform(f"The run in {folder} has already finished. To extend it, add a larger --evals.")
            return outcome
        settings |= stored.read_how(options, settings)
        recipe = stored.recipe_to_resume(job, settings)
        algo = stored.algo_to_resume(job, settings)
        source = _source(recipe)
        problem = recipe.build()
        stored.refuse_edits(problem, settings)
        run, _ = job.changing(algo=algo).begin(problem, settings["workers"])
        if settings["log"]:
            log: Log | None = stack.enter_context(closing(Log(settings["log"], problem, run.layout.counts, True)))
        else:
            log = _slow_log(folder, run, stack)
        run = _go_on(folder, run, log, settings, outcome)
        settings["fingerprint"] = log.fingerprint if log else []
        if job.goes_past(before):
            run.budget.extend_time()
        return Session(source, run, log, folder, stored.amended(settings, job)).to_end()


def _go_on(
    folder: Path, run: Run, log: Log | None, settings: Mapping[str, Any], outcome: Mapping[str, Any] | None
) -> Run:
    """Resume from the checkpoint if it fits, or else from a complete log, or else from the best point."""
    past = log.past if log else resuming.no_past(run)
    progress = None
    if path := checkpoint.path_to_read(folder):
        fits, progress = checkpoint.restore(path, run, stored.identity(settings))
        if fits and resuming.replay(run, past, min(progress.logged, len(past.points))):
            if log is not None:
                if not log.rows and not still_holds(settings.get("fingerprint", []), log.fingerprint):
                    resuming.recheck(run, resuming.best_as_past(run), f"the checkpoint {path}")
                resuming.take_over(run, log, past.resumed_at)
            output.inform(_going_on(run))
            return run
    elif outcome:
        progress = _progress(folder, outcome, run.problem, len(past.points))
    if progress is not None and progress.evals > min(progress.logged, len(past.points)):
        run = resuming.restarting(run, past, progress)
        if log is not None:
            resuming.take_over(run, log, len(past.points))
        why = (
            "The algorithm's state does not fit this release or budget, or was not kept, so it starts anew from there."
        )
        output.inform(f"{_going_on(run, ', from the best point so far')} {why}")
    elif log is not None and log.rows:
        run = resuming.resumed(run, log)
        output.inform(_going_on(run, f", from {nearby(log.path)}"))
    else:
        if log is not None:
            log.begin(run.options.seed, 0)
        output.inform(f"{folder} has no checkpoint, so the run starts from its first evaluation.")
    return run


def _progress(folder: Path, outcome: Mapping[str, Any], problem: Problem, logged: int) -> checkpoint.Progress:
    """How far a run had come, from its result."""
    points = [each["x"] for each in outcome.get("front", ())]
    if not points and outcome["best_value"] is not None:
        points = [outcome["best"]]
    # A later release may have narrowed a built-in problem's bounds.
    best = [as_row(problem.space, point, str(folder / solution.RESULT), clip=True) for point in points]
    history = solution.read_history(folder)
    return checkpoint.Progress(
        np.reshape(best, (-1, problem.dim)), history, outcome["evals"], logged, outcome["seconds"]
    )


def _slow_log(folder: Path, run: Run, stack: ExitStack) -> Log | None:
    """Open a log that is written once the evaluations prove slow. A plugin's kernel never needs one."""
    if getattr(run.problem.fun, "pure", False):
        return None
    return stack.enter_context(closing(SlowLog(folder / LOG, run.problem, run.layout.counts)))


def _going_on(run: Run, how: str = "") -> str:
    return f"Going on from evaluation {run.nfev:,} of {run.budget.total:,}{how}."


def _source(recipe: Recipe) -> Path | None:
    return recipe_files.paths(recipe)["source"].absolute() if isinstance(recipe, UserFile) else None


@dataclass
class Session:
    """A run from its first step to its end: the search, checkpoints, the problem's report and the run's files."""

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
        """Run, and return the document of the result, which is not `finished` after Ctrl-C."""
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
        if problem.report is None:
            return Findings()
        latest: Run | None = None
        begun = 0

        def watch(refit: Run) -> None:
            nonlocal latest, begun
            if refit is not latest:
                latest = refit
                begun += 1
            self._save_if_due()
            if show is not None:
                show(begun - 1 + refit.nfev / refit.budget.total, f"refit {begun}")

        bar = output.progress("Checking", problem.refits or None, clock)
        with bar if self.settings["progress"] else nullcontext() as show:
            return findings(problem, result, self.settings["workers"], watch)

    def _save_if_due(self) -> None:
        if (now := time.monotonic()) > self.save_at:
            self._save()
            self.save_at = now + max(_SAVE_SECONDS, (time.monotonic() - now) / _SAVE_SHARE)

    def _save(self) -> None:
        """Write a checkpoint. If that fails, warn once and let the search go on."""
        step = (self.run.nfev, self.run.done)
        logged = self.log.rows if self.log else 0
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
        interrupted = was_interrupted(error)
        result = self.run.result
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
