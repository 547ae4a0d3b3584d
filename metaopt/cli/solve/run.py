"""One `solve` from start to end: search, checkpoints, the problem's report and the run's folder."""

import shlex
import time
from collections.abc import Mapping
from contextlib import chdir, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaopt.cli import output
from metaopt.cli.solve import job as jobs
from metaopt.compiler.decorators import clock
from metaopt.core.findings import Findings
from metaopt.core.problem import Problem, Recipe
from metaopt.engine import checkpoint, interrupts
from metaopt.engine.evaluator import finish
from metaopt.engine.run import Run
from metaopt.engine.solve import findings
from metaopt.errors import InputError, was_interrupted, why_stopped
from metaopt.files.folder import nearby, new_folder, remove_unused
from metaopt.files.storage import writing_in
from metaopt.parallel.pool import count_workers
from metaopt.plugins import recipe_files
from metaopt.plugins.user_code import blaming
from metaopt.plugins.user_file import UserFile
from metaopt.reports import solution

CHECKPOINT = "checkpoint.npz"

_SAVE_SECONDS = 2.0  # between checkpoints, at least
_SAVE_SHARE = 0.02  # of the time that checkpoints may take
_SHOW_SECONDS = 0.1


def start(spec: Any, parameters: Mapping[str, str], options: Mapping[str, Any], out: Path | None) -> dict[str, Any]:
    """Run a new job, and return the document of its result."""
    recipe = jobs.read_recipe(spec, parameters)
    job = jobs.Job(recipe.spec, **jobs.read_options(options))
    how = _how(options, {}) | jobs.describe_files(recipe)
    home, source = Path.cwd(), _source(recipe)
    problem = recipe.build()
    optimizer = job.begin(problem)
    settings = jobs.describe(job.settled(optimizer), recipe, how)
    name = source.stem if source else job.problem.partition(":")[0]
    with chdir(home):  # the user's file may have gone elsewhere
        folder = new_folder(out, f"{name}-{job.algo.partition(':')[0]}").absolute()
    try:
        return _Run(source, problem, optimizer, folder, settings).to_end()
    except Exception:
        if not optimizer.nfev:
            (folder / jobs.SETTINGS).unlink(missing_ok=True)
            remove_unused(folder)
        raise


def resume(folder: Path, spec: str | None, parameters: Mapping[str, str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Go on with the job in a folder, to the result that an unbroken run would have had."""
    job, settings = jobs.read_settings(folder)
    jobs.refuse_changes(job, spec, parameters, options)
    if not (folder / CHECKPOINT).exists() and (outcome := solution.read_finished(folder)):
        output.inform(f"The run in {folder} has already finished.")
        return outcome
    recipe = jobs.recipe_to_resume(job, settings)
    source = _source(recipe)
    problem = recipe.build()
    optimizer = job.begin(problem)
    if (folder / CHECKPOINT).exists():
        checkpoint.restore(folder / CHECKPOINT, optimizer, jobs.identity(settings))
        output.inform(f"Going on from evaluation {optimizer.nfev:,} of {optimizer.settings.max_evals:,}.")
    else:
        output.inform(f"{folder} has no checkpoint, so the run starts from its first evaluation.")
    return _Run(source, problem, optimizer, folder, settings | _how(options, settings)).to_end()


def _source(recipe: Recipe) -> Path | None:
    return recipe_files.paths(recipe)["source"].absolute() if isinstance(recipe, UserFile) else None


def _how(options: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    if options["workers"] is not None:
        count_workers(options["workers"])
    plots = before.get("plots", True) and not options["no_plots"]
    return {"workers": options["workers"] or before.get("workers"), "plots": plots}


class _Run:
    def __init__(self, source: Path | None, problem: Problem, optimizer: Run, folder: Path, settings: Any):
        self.source, self.problem, self.optimizer, self.folder = source, problem, optimizer, folder
        self.settings = settings
        self.seconds: float | None = None  # of the search, once it is over
        self.save_at = time.monotonic() + _SAVE_SECONDS
        self.show_at = 0.0
        self.saved: tuple[int, bool] | None = None
        self.warned = False

    def to_end(self) -> dict[str, Any]:
        with writing_in(self.folder):  # better to fail before the search than after it
            jobs.write_settings(self.folder, self.settings)
        with interrupts.guarded(terminate=True):
            try:
                with blaming(self.source) if self.source else nullcontext():
                    self._search()
                    found = self._report()
                outcome = self._write(found, finished=True)
            except (Exception, KeyboardInterrupt) as error:
                outcome = self._keep_best(error)
                if not was_interrupted(error):
                    raise
                return outcome
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return outcome

    def _search(self) -> None:
        def watch(optimizer: Run) -> None:
            if self._tick():
                timed = optimizer.elapsed / optimizer.settings.max_time if optimizer.settings.max_time else 0.0
                best = optimizer.result
                note = f"best {best.fun:.6g}" if best.success else "nothing valid yet"
                show(max(optimizer.nfev / optimizer.settings.max_evals, timed), note)

        with output.progress("Searching", 1.0, clock) as show:
            self.result = finish(self.optimizer, self.settings["workers"], watch)
        self.seconds = self.optimizer.elapsed

    def _report(self) -> Findings:
        refits: list[Run] = []  # the latest only
        begun = 0

        def watch(refit: Run) -> None:
            nonlocal begun
            if refit not in refits:
                refits[:], begun = [refit], begun + 1
            if self._tick():
                show(begun - 1 + refit.nfev / refit.settings.max_evals, f"refit {begun}")

        if self.problem.report is None:
            return Findings()
        with output.progress("Checking", self.problem.refits or None, clock) as show:
            return findings(self.problem, self.result, self.settings["workers"], watch)

    def _tick(self) -> bool:
        """Between two slices: save if it is time, and say whether to show progress."""
        now = time.monotonic()
        if now > self.save_at:
            self._save()
            self.save_at = now + max(_SAVE_SECONDS, (time.monotonic() - now) / _SAVE_SHARE)
        if now < self.show_at:
            return False
        self.show_at = now + _SHOW_SECONDS
        return True

    def _save(self) -> None:
        """A checkpoint that cannot be written is no reason to give up the search."""
        step = self.optimizer.nfev, self.optimizer.done
        try:
            if step != self.saved:
                checkpoint.save(self.folder / CHECKPOINT, self.optimizer, jobs.identity(self.settings))
                self.saved = step
        except (InputError, OSError) as error:
            if not self.warned:
                output.warn(f"no checkpoint was written in {self.folder}: {getattr(error, 'strerror', error)}")
            self.warned = True

    def _keep_best(self, error: BaseException) -> dict[str, Any]:
        """After Ctrl-C or a failure, store the best so far, and the run itself if it can go on."""
        interrupted = was_interrupted(error)
        if not interrupted and not self.optimizer.nfev:
            return {}
        if not self.optimizer.stepping:
            self._save()
        self.result = self.optimizer.result
        if not self.optimizer.done:
            self.result = replace(self.result, message=why_stopped(error))
        try:
            outcome = self._write(Findings(), finished=False)
        except InputError:  # the disk is full: the screen is all that is left
            output.inform(f"The best value was {self.result.fun!r}, at {self.result.row.tolist()}.")
            raise
        again = shlex.join(["metaopt", "solve", "--resume", str(nearby(self.folder))])
        output.inform(f"{'Interrupted' if interrupted else 'Stopped'}. The best so far is kept. To go on: {again}")
        return outcome

    def _write(self, found: Findings, finished: bool) -> dict[str, Any]:
        about = {name: self.settings[name] for name in ("problem", "command")}
        about |= {"finished": finished, "seconds": round(self.seconds or self.optimizer.elapsed, 3)}
        plots = self.settings["plots"] and finished  # Ctrl-C does not wait for pictures
        with writing_in(self.folder):
            return solution.write_solution(self.folder, self.problem, self.result, found, about, plots)
