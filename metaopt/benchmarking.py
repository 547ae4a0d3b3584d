"""`metaopt.bench` and `metaopt.sweep`: the two commands as functions that return a DataFrame."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING

from metaopt.analysis.names import find, short_labels
from metaopt.core.algorithm import Algorithm
from metaopt.evaluation.pools.pool import Pool
from metaopt.experiments.benchmark import plan_benchmark
from metaopt.experiments.configurations import Algos, Problems
from metaopt.experiments.plan import Key, Plan
from metaopt.experiments.runner import check_reuse, choose_pool, perform, run_stage
from metaopt.experiments.runs import VARIANT
from metaopt.experiments.store import writing
from metaopt.experiments.sweeping import Vary, plan_from
from metaopt.files.storage import environment

if TYPE_CHECKING:
    from pandas import DataFrame

    from metaopt.reports.results import Results


def bench(
    algos: Algos = (),
    problems: Problems = (),
    *,
    runs: int = 30,
    max_evals: int | None = None,
    max_time: float | None = None,
    seed: int = 0,
    control: str | Algorithm | None = None,
    workers: int | None = None,
    scheduler: object = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> DataFrame:
    """Run each algorithm on each problem, and return a row for each run.

    With several objectives, a row has the run's `front` and its `hypervolume` in place of `best_value`.

    Args:
        algos: Specs or `Algorithm` objects, one or several, or a mapping to them from names of your own.
            By default those of the installed suite.
        problems: Specs or `Problem` objects, likewise. A spec such as `"bbob:function=1..24"` expands.
        runs: Of each algorithm on each problem.
        max_evals: Each run's budget. By default the problem's own, which is the same for every algorithm.
        max_time: Seconds after which each run ends, compilation aside. A worker whose call hangs is ended too.
        seed: From which every run's seed is derived.
        control: The algorithm against which the report tests all the others. It joins a grid of that algorithm.
        workers: Local processes; by default one for each core. With 1, the runs are made in this process.
        scheduler: A Dask scheduler's address, a cluster or a client, in place of local workers.
        out: A folder that keeps the runs as they finish, and gets the report. The same call resumes.
        progress: Show progress and the time left on standard error.
    """
    plan = plan_benchmark(algos, problems, runs, max_evals, seed, max_time, control)
    return tabulate(plan, workers, scheduler, out, progress).rows


def sweep(
    algos: Algos = (),
    problems: Problems = (),
    vary: Vary = (),
    *,
    plan: str | Path | None = None,
    runs: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    seed: int | None = None,
    samples: int | None = None,
    sampler: str | None = None,
    confirm: int | None = None,
    control: str | Algorithm | None = None,
    workers: int | None = None,
    scheduler: object = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> DataFrame:
    """Run each setting of the varied parameters, and return a row for each run. Other keywords are as in `bench`.

    The spec of the setting to use is in the result's `attrs["use"]`.

    Args:
        vary: From a parameter to a list of values, a range (`"0.5:0.9"`, `"10:200:log"`, `{"low": 1, "high": 3}`),
            a `Real`, `Integer` or `Choice`, or None for its declared tuning range.
            By default every tuning range of the algorithms.
        plan: A TOML file that gives what the other keywords leave out.
        runs: Of each setting on each problem; 10 by default.
        samples: Points that cover the ranges; 32 by default.
        sampler: `"sobol"`, the default, or `"lhs"` for a Latin hypercube.
        confirm: Runs of the best settings on fresh seeds; as many as `runs` by default, and 0 for none. Their rows are
            kept apart, as a list of records in the result's `attrs["confirmation"]`.
    """
    planned = plan_from(
        plan,
        vary,
        algos=algos,
        problems=problems,
        runs=runs,
        max_evals=max_evals,
        max_time=max_time,
        seed=seed,
        samples=samples,
        sampler=sampler,
        confirm=confirm,
        control=control,
    )
    results = tabulate(planned, workers, scheduler, out, progress)
    results.rows.attrs["confirmation"] = [] if results.confirmation is None else results.confirmation.to_dict("records")
    return results.rows


def tabulate(
    plan: Plan,
    workers: int | None = None,
    scheduler: object = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Results:
    """Run or resume a plan of any kind of task for a Python caller. The keywords are as in `bench`."""
    folder = None if out is None else Path(expanduser(out))
    here = workers == 1 and scheduler is None
    pool = Pool(perform) if here else choose_pool(plan, workers, scheduler)
    with experiment(plan, folder, pool, progress) as results:
        if folder:
            from metaopt.reports.report import write_report

            write_report(results, folder)
        if results.is_sweep:
            results.rows.attrs["use"] = _spec_to_use(results)
    if failures := results.describe_failures():
        warnings.warn(failures, RuntimeWarning, stacklevel=3)
    # The histories were read from the store, which is closed.
    return replace(results, histories=None, confirmation_histories=None)


@contextmanager
def experiment(plan: Plan, folder: Path | None, pool: Pool, progress: bool, command: str = "") -> Iterator[Results]:
    """Make the runs that the folder lacks, and yield all its results while it is still locked. Closes the pool."""
    if plan.control and not (folder and folder.exists()):
        _find_control(plan, [])  # before a folder is made
    with closing(pool), writing(folder) as store:
        if plan.control:
            plan = replace(plan, control=_find_control(plan, store.competitors()))
        check_reuse(plan, store, pool)
        store.admit(plan, command, environment() if folder else {})
        run_stage(plan, store, pool, progress)
        from metaopt.reports.results import Results  # pandas, which the first run need not wait for

        sequel = plan.sequel(_by_rank(Results.of(store))) if plan.sequel else None
        if sequel is not None:
            store.select(sequel.stage, sequel.tasks)
            run_stage(sequel, store, pool, progress)
        pool.close()
        yield Results.of(store)


def _find_control(plan: Plan, stored: list[Key]) -> str:
    """The control's label in the folder, which keeps the first spelling that it met."""
    planned = [task.competitor for task in plan.tasks]
    keys = {key.id: key for key in stored + planned}.values()  # as this command spells them
    variants = {key.label: str(key.facts[VARIANT]) for key in keys if VARIANT in key.facts}
    ids = {key.label: key.id for key in keys}
    label = find(plan.control, short_labels(ids, variants), "control")
    return next((key.label for key in stored if key.id == ids[label]), label)


def _spec_to_use(results: Results) -> str:
    from metaopt.analysis.ranking import Ranking, spec_to_use

    ranked = Ranking(results)
    confirmed = Ranking(results.fresh, like=ranked) if results.fresh else None
    return spec_to_use(ranked, confirmed)


def _by_rank(results: Results) -> list[str]:
    """The specs of the competitors that had any successful run, best first."""
    from metaopt.analysis.ranking import Ranking

    ranked = Ranking(results)
    succeeded = ranked.order["failed"] < ranked.order["runs"]
    return [ranked.specs[name] for name in ranked.order.index[succeeded]]
