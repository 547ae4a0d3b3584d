"""An experiment from start to end: its folder, its runs, any further stage, and its report."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from metaopt.experiments.plan import MAIN, Plan
from metaopt.experiments.pools import Pool
from metaopt.experiments.runner import Runner
from metaopt.experiments.store import Store, writing
from metaopt.reports.folder import environment
from metaopt.reports.results import OK, Results


class Audience(Protocol):
    """Who follows an experiment: the module `metaopt.cli.output`, or `Nobody`."""

    def tell(self, text: str) -> None: ...

    def progress(self, label: str, total: float | None) -> AbstractContextManager[Callable[..., None]]: ...


class Nobody:
    def tell(self, text: str) -> None:
        pass

    def progress(self, label: str, total: float | None) -> AbstractContextManager[Callable[..., None]]:
        return nullcontext(lambda done, note: None)


@contextmanager
def conduct(plan: Plan, folder: Path, pool: Pool, audience: Audience, command: str = "") -> Iterator[Results]:
    """Make the runs that the folder lacks, and yield all its results while it is still locked. Closes the pool."""
    with closing(pool), writing(folder, audience.tell) as store:
        store.admit(plan, command, environment())
        _run_stage(plan, store, pool, audience)
        if plan.sequel is not None and (sequel := plan.sequel(_load(store))) is not None:
            store.select(sequel.stage, sequel.tasks)
            _run_stage(sequel, store, pool, audience)
        pool.close()
        yield _load(store)


def describe_failures(results: Results) -> str:
    """How many runs failed, and why the first did. Empty if none has."""
    rows, design = results.rows, results.design
    failed = rows[rows["status"] != OK]
    if not len(failed):
        return ""
    first = failed.iloc[0]
    example = f"{first[design.competitor.name]} on {first[design.case.name]}: {first['error']}"
    return f"{len(failed):,} of {len(rows):,} runs failed. The first was {example}"


def _load(store: Store) -> Results:
    from metaopt.experiments.loading import load_results  # pandas, which neither workers nor the first run wait for

    return load_results(store)


def _run_stage(plan: Plan, store: Store, pool: Pool, audience: Audience) -> None:
    runner, folder = Runner(plan, store, pool), store.path.parent
    wanted = runner.left
    if wanted < runner.total and plan.stage == MAIN:
        audience.tell(f"{runner.total - wanted:,} of {runner.total:,} runs are already in {folder}.")
    if not wanted:
        return
    if not pool.slots():
        audience.tell("The cluster has no workers yet. Waiting for one to join.")
    with audience.progress("Running" if plan.stage == MAIN else "Confirming", wanted) as show:
        for _ in runner.steps():
            if runner.left < wanted:  # the pace counts from the first run, since start-up is not repeated
                show(wanted - runner.left, f"{runner.total - runner.left:,} of {runner.total:,} runs")
