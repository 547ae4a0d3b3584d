"""`metaopt.bench` and `metaopt.sweep`: the two commands as functions that return a DataFrame."""

from __future__ import annotations

import warnings
from dataclasses import replace
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metaopt.experiments.batches import choose_pool, perform
from metaopt.experiments.benchmark import plan_benchmark
from metaopt.experiments.carried import CarriedObject
from metaopt.experiments.loading import describe_failures
from metaopt.experiments.plan import Plan
from metaopt.experiments.runner import Nobody, conduct
from metaopt.experiments.sweeping import plan_from
from metaopt.files import messages
from metaopt.parallel.pool import Pool
from metaopt.reports.results import Results

if TYPE_CHECKING:
    from pandas import DataFrame


def bench(
    algos: Any = (),
    problems: Any = (),
    *,
    runs: int = 30,
    max_evals: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> DataFrame:
    """Run each algorithm on each problem, and return a row for each run.

    Args:
        algos: Specs or `Algorithm` objects, one or several. By default those of the installed suite.
        problems: Specs or `Problem` objects, likewise. A spec such as `"bbob:function=1..24"` expands.
        runs: Of each algorithm on each problem.
        max_evals: Each run's budget. By default the problem's own, which is the same for every algorithm.
        seed: From which every run's seed is derived.
        workers: Local processes; by default one for each core. With 1, the runs are made in this process.
        scheduler: A Dask scheduler's address, a cluster or a client, in place of local workers.
        out: A folder that keeps the runs as they finish, and gets the report. The same call resumes.
        progress: Show progress and the time left on standard error.
    """
    plan = plan_benchmark(algos, problems, runs, max_evals, seed)
    return run_plan(plan, workers, scheduler, out, progress).rows


def sweep(
    algos: Any = (),
    problems: Any = (),
    vary: Any = (),
    *,
    plan: str | Path | None = None,
    runs: int | None = None,
    max_evals: int | None = None,
    seed: int | None = None,
    samples: int | None = None,
    sampler: str | None = None,
    confirm: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> DataFrame:
    """Run each setting of the varied parameters, and return a row for each run. Other keywords are as in `bench`.

    Args:
        vary: From a parameter to a list of values, a range (`"0.5:0.9"`, `"10:200:log"`, `{"low": 1, "high": 3}`),
            or None for its declared tuning range. By default every tuning range of the algorithms.
        plan: A TOML file that gives what the other keywords leave out.
        runs: Of each setting on each problem; 10 by default.
        samples: Points that cover the ranges; 32 by default.
        sampler: `"sobol"`, the default, or `"lhs"` for a Latin hypercube.
        confirm: Runs of the best settings on fresh seeds; as many as `runs` by default, and 0 for none. Their rows are
            kept apart, as a list of records in the result's `attrs["confirmation"]`.
    """
    given = {"algos": algos, "problems": problems, "vary": vary, "runs": runs, "max_evals": max_evals, "seed": seed}
    planned = plan_from(plan, **given, samples=samples, sampler=sampler, confirm=confirm)
    results = run_plan(planned, workers, scheduler, out, progress)
    results.rows.attrs["confirmation"] = [] if results.confirmation is None else results.confirmation.to_dict("records")
    return results.rows


def run_plan(
    plan: Plan, workers: int | None = None, scheduler: Any = None, out: str | Path | None = None, progress: bool = True
) -> Results:
    """Run or resume a plan of any kind of task. The keywords are as in `bench`."""
    folder = None if out is None else Path(expanduser(out))
    here = workers == 1 and scheduler is None
    terms = dict(plan.terms)
    for name, carried in _problem_objects(plan).items():
        if not here:
            _ = carried.pickled  # refused now, if it cannot be
        if folder:
            terms[f"definition of {name}"] = carried.fingerprint
    pool = Pool(perform) if here else choose_pool(workers, scheduler)
    with conduct(replace(plan, terms=terms), folder, pool, messages if progress else Nobody()) as results:
        if folder:
            from metaopt.reports.report import write_report

            write_report(results, folder)
    if failures := describe_failures(results):
        warnings.warn(failures, RuntimeWarning, stacklevel=3)
    return replace(results, histories=None)  # they were read from the store, which is closed


def _problem_objects(plan: Plan) -> dict[str, CarriedObject]:
    """By key, the problems that were made in Python and so have no spec or file."""
    carried = {task.case.key: getattr(task, "carried", None) for task in plan.tasks}
    return {key: each for key, each in carried.items() if isinstance(each, CarriedObject)}
