"""Beginning a `solve`: as a new job, or from what an earlier one left in its folder."""

from collections.abc import Mapping
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.api import resuming
from metaopt.api.rechecking import recheck
from metaopt.api.solve import default_batch
from metaopt.cli import output
from metaopt.cli.solve import job as jobs
from metaopt.cli.solve import settings as stored
from metaopt.cli.solve.points import as_row
from metaopt.cli.solve.session import Session
from metaopt.core.problem import Problem, Recipe
from metaopt.engine import checkpoint
from metaopt.engine.run import Run
from metaopt.evaluation.identity import still_holds
from metaopt.evaluation.log import Log
from metaopt.evaluation.slow_log import SlowLog
from metaopt.files.folder import nearby, new_folder, remove_unused
from metaopt.files.lock import locked
from metaopt.plugins import recipe_files, registry
from metaopt.plugins.user_file import UserFile
from metaopt.reports import solution

LOG = "evals.csv"


def start(spec: Any, parameters: Mapping[str, str], options: Mapping[str, Any], out: Path | None) -> dict[str, Any]:
    """Run a new job, and return the document of its result. With `options["go_on"]` it starts from its log."""
    recipe = jobs.read_recipe(spec, parameters)
    job = jobs.Job.of({"problem": recipe.spec} | jobs.read_options(options))
    how = stored.read_how(options, {}) | stored.describe_files(recipe, job)
    home, source = Path.cwd(), _source(recipe)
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
        recipe, algo = stored.recipe_to_resume(job, settings), stored.algo_to_resume(job, settings)
        source, problem = _source(recipe), recipe.build()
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


def _go_on(folder: Path, run: Run, log: Log | None, settings: Mapping[str, Any], outcome: Any) -> Run:
    """From the checkpoint if it fits, or else from a log that has every evaluation, or else from the best point."""
    past, progress = log.past if log else resuming.no_past(run), None
    if path := checkpoint.path_to_read(folder):
        fits, progress = checkpoint.restore(path, run, stored.identity(settings))
        if fits and resuming.replay(run, past, min(progress.logged, len(past.points))):
            if log is not None:
                if not log.rows and not still_holds(settings.get("fingerprint", []), log.fingerprint):
                    recheck(run, resuming.best_as_past(run), f"the checkpoint {path}")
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
    points = [each["x"] for each in outcome.get("front", ())] or [outcome["best"]] * (outcome["best_value"] is not None)
    # A later release may have narrowed a built-in problem's bounds.
    best = [as_row(problem.space, point, str(folder / solution.RESULT), clip=True) for point in points]
    history = solution.read_history(folder)
    return checkpoint.Progress(
        np.reshape(best, (-1, problem.dim)), history, outcome["evals"], logged, outcome["seconds"]
    )


def _slow_log(folder: Path, run: Run, stack: ExitStack) -> Log | None:
    """A plugin's kernel is never worth one."""
    is_kernel = getattr(run.problem.fun, "pure", False)
    return None if is_kernel else stack.enter_context(closing(SlowLog(folder / LOG, run.problem, run.layout.counts)))


def _going_on(run: Run, how: str = "") -> str:
    return f"Going on from evaluation {run.nfev:,} of {run.budget.total:,}{how}."


def _source(recipe: Recipe) -> Path | None:
    return recipe_files.paths(recipe)["source"].absolute() if isinstance(recipe, UserFile) else None
