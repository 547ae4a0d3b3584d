"""The runner: makes the runs that a store lacks, and finds out which of a sweep's parameters change nothing."""

from collections.abc import Iterator, Sequence
from itertools import islice

from metaopt.core.seeds import derive_seed
from metaopt.evaluation.pools.pool import Pool
from metaopt.experiments.batches import Batches, Made, make_runs
from metaopt.experiments.plan import MAIN, Plan, PlannedRun, Task
from metaopt.experiments.store import Store
from metaopt.files import messages

_MOST_PROBES = 8  # pairs of runs for one parameter, which may matter only at some values of another


def run_stage(plan: Plan, store: Store, pool: Pool, progress: bool = True) -> None:
    """Make every missing run of one stage of an experiment, and store each as it comes back."""
    missing = ((task, plan.runs - store.count_finished(plan.stage, task, plan.runs)) for task in plan.tasks)
    unfinished = [(task, count) for task, count in missing if count]
    total = len(plan.tasks) * plan.runs
    wanted = sum(count for _, count in unfinished)
    if wanted < total and plan.stage == MAIN and progress:
        messages.inform(f"{total - wanted:,} of {total:,} runs are already in {store.folder}.")

    def save(made: Made) -> None:
        store.add(plan.stage, made)
        if done := wanted - batches.left:  # the pace counts from the first run, since start-up is not repeated
            show(done, f"{total - batches.left:,} of {total:,} runs")

    if wanted:
        batches = Batches(pool, _missing_runs(plan, store, unfinished), wanted)
        with messages.progress("Running" if plan.stage == MAIN else "Confirming", wanted, shown=progress) as show:
            batches.make(save, sum(task.likely_seconds() * count for task, count in unfinished))
    if plan.probes and (wanted or "inert" not in store.about):
        inert = [column for column in store.about.get("inert", ()) if column not in plan.probes]
        inert += [column for column in plan.probes if _is_inert(plan, column, pool)]
        with store.database:
            store.note(inert=inert)


def _missing_runs(plan: Plan, store: Store, unfinished: Sequence[tuple[Task, int]]) -> Iterator[PlannedRun]:
    """Run 1 of every task, then runs 2 to 4, 5 to 16 and so on.

    So workers compile different kernels at first and share them through the disk cache, mistakes show early, and
    the time left and a half-way report rest on all tasks.
    """
    first = last = 1
    while first <= plan.runs:
        numbers = range(first, min(last, plan.runs) + 1)
        for task, missing in unfinished:
            finished = store.finished(plan.stage, task, numbers) if missing < plan.runs else ()
            yield from (PlannedRun(task, n, task.seed(plan.seed, plan.stage, n)) for n in numbers if n not in finished)
        first = last + 1
        last = min(4 * last, last + 10_000)


def _is_inert(plan: Plan, column: str, pool: Pool) -> bool:
    """Whether runs with one seed are identical, whatever the parameter's value. One pair usually shows otherwise."""
    identical = 0
    for number, pair in enumerate(islice(plan.probes[column](), _MOST_PROBES)):
        one, other = make_runs(pool, [PlannedRun(task, 1, derive_seed(plan.seed, "probe", number)) for task in pair])
        if not one.repeats(other):
            return False
        identical += not one.error
    return identical > 0
