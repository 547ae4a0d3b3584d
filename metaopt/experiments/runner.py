"""The runner: checks that stored runs may be reused, makes the missing ones in batches, and finds idle parameters."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from metaopt.compiler.stopwatch import clock
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.errors import InputError
from metaopt.evaluation.dispatch import CallDispatcher, Reply
from metaopt.evaluation.pools import open_pool
from metaopt.evaluation.pools.generators import Generators, global_states_kept
from metaopt.evaluation.pools.packing import NotPortable
from metaopt.evaluation.pools.pool import Pool, TimedOut
from metaopt.experiments.plan import MAIN, Outcome, Plan, PlannedRun, Task
from metaopt.experiments.store import Store
from metaopt.files import messages

_MOST_PROBES = 8  # pairs of runs for one parameter, which may matter only at some values of another

Made = list[tuple[PlannedRun, Outcome]]

_MOST_IN_BATCH = 2000
_SLOW_SECONDS = 10.0  # after which the progress names a run that is still under way
_WAIT_SECONDS = 0.5  # before the progress bar is drawn again
_CRASHED = Outcome(error="the worker process died, twice: a crash in compiled code, an exit, or too little memory")
_HUNG = Outcome(error="it ran far past the time limit and was ended: a call of the objective may hang")


def run_stage(plan: Plan, store: Store, pool: Pool, progress: bool = True) -> None:
    """Make every missing run of one stage of an experiment, and store each as it comes back."""
    unfinished = []
    for task in plan.tasks:
        if missing := plan.runs - store.count_finished(plan.stage, task, plan.runs):
            unfinished.append((task, missing))
    total = len(plan.tasks) * plan.runs
    wanted = sum(missing for _, missing in unfinished)
    if wanted < total and plan.stage == MAIN and progress:
        messages.inform(f"{total - wanted:,} of {total:,} runs are already in {store.folder}.")
    if wanted:
        _make_missing(plan, store, pool, unfinished, progress)
    if plan.probes and (wanted or "inert" not in store.about):
        inert = [column for column in store.about.get("inert", ()) if column not in plan.probes]
        inert += [column for column in plan.probes if _is_inert(plan, column, pool)]
        with store.database:
            store.note(inert=inert)


def _make_missing(plan: Plan, store: Store, pool: Pool, unfinished: Sequence[tuple[Task, int]], progress: bool) -> None:
    total = len(plan.tasks) * plan.runs
    wanted = sum(missing for _, missing in unfinished)
    batches = Batches(pool, _missing_runs(plan, store, unfinished), wanted)

    def save(made: Made) -> None:
        store.add(plan.stage, made)
        done = wanted - batches.left
        slow_run = batches.slow_run
        if done or slow_run:  # the pace counts from the first run, since start-up is not repeated
            show(done, ", ".join(filter(None, [f"{total - batches.left:,} of {total:,} runs", slow_run])))

    with messages.progress("Running" if plan.stage == MAIN else "Confirming", wanted, shown=progress) as show:
        batches.make(save, sum(task.likely_seconds() * missing for task, missing in unfinished))


def _missing_runs(plan: Plan, store: Store, unfinished: Sequence[tuple[Task, int]]) -> Iterator[PlannedRun]:
    """Yield run 1 of every task, then runs 2 to 4, 5 to 16 and so on.

    So workers compile different kernels at first and share them through the disk cache, mistakes show early, and
    the time left and a half-way report rest on all tasks.
    """
    first = 1
    last = 1
    while first <= plan.runs:
        numbers = range(first, min(last, plan.runs) + 1)
        for task, missing in unfinished:
            finished = store.finished(plan.stage, task, numbers) if missing < plan.runs else ()
            yield from (PlannedRun(task, n, task.seed(plan.seed, plan.stage, n)) for n in numbers if n not in finished)
        first = last + 1
        last = min(4 * last, last + 10_000)


def _is_inert(plan: Plan, column: str, pool: Pool) -> bool:
    """Whether runs with one seed are identical, whatever the parameter's value. One pair usually shows otherwise."""
    any_worked = False
    for number, pair in enumerate(islice(plan.probes[column](), _MOST_PROBES)):
        one, other = make_runs(pool, [PlannedRun(task, 1, derive_seed(plan.seed, "probe", number)) for task in pair])
        if not one.repeats(other):
            return False
        if not one.error:
            any_worked = True
    return any_worked


class UnlikeResults(InputError):
    """A folder holds runs that must not be mixed with the plan's."""

    def __init__(self, store: Store, why: str) -> None:
        super().__init__(
            f"{store.folder} holds results {why}, and unlike results are never mixed: choose another folder"
        )
        self.why = why


def check_reuse(plan: Plan, store: Store, pool: Pool) -> None:
    """Raise `UnlikeResults` unless the plan may add to what the store holds. Nothing is written.

    No fingerprint sees a file that an objective opens, so for each piece of the user's code one run is made again.
    """
    if not store.has_results():
        return
    known = store.about["terms"]
    if term := plan.changed_term(known):
        raise UnlikeResults(store, f"with another {term} ({known[term]}; now {plan.all_terms[term]})")
    stored_states = store.about.get("states", {})
    changed = {code for code, state in plan.states.items() if stored_states.get(code, state) != state}
    samples = _samples(plan, store, stored_states.keys() & plan.states.keys())
    runs = list(dict.fromkeys(run for run, _ in samples.values()))
    remade = dict(zip(runs, make_runs(pool, runs), strict=True))
    for code, (run, stored) in samples.items():
        if remade[run].repeats(stored):
            changed.discard(code)
            continue
        which = f"run {run.number} of {run.task.competitor.label} on {run.task.case.label}"
        if not remade[run].figures:
            raise InputError(f"{which} worked before, and now fails: {remade[run].error}")
        if make_runs(pool, [run])[0].repeats(remade[run]):
            why = (
                f"that cannot be repeated: {which} now ends differently, so the code, its data or the processor differs"
            )
            raise UnlikeResults(store, why)
        if code not in changed:
            messages.warn(f"{which} differs each time, so an edit to a file that it opens would go unnoticed.")
    if changed:
        raise UnlikeResults(store, f"from before a change to {min(changed)} or to the data that it reads")


def _samples(plan: Plan, store: Store, wanted: set[str]) -> dict[str, tuple[PlannedRun, Outcome]]:
    """A stored run of each piece of code, where there is one that can be made again."""
    samples: dict[str, tuple[PlannedRun, Outcome]] = {}
    for task in _candidates(plan, store):
        lacking = wanted - samples.keys()
        if not lacking:
            break
        codes = lacking.intersection(task.case.codes + task.competitor.codes)
        if codes and (found := store.first_run(task)):
            samples |= dict.fromkeys(codes, found)
    return samples


def _candidates(plan: Plan, store: Store) -> Iterator[Task]:
    """The plan's tasks, and then its cases with the competitors of earlier commands."""
    yield from plan.tasks
    for task in {task.case.id: task for task in plan.tasks if task.case.codes}.values():
        yield from filter(None, map(task.against, store.competitors_on(task.case)))


def perform(batch: Sequence[PlannedRun], call_seconds: float = Pool.call_seconds) -> Reply[list[Outcome]]:
    """Make the runs of a batch that should take `call_seconds`. This is the function of an experiment's pool.

    It stops after twice that time, so that finished runs do not wait behind ones that turn out to be slow.
    """
    began = clock()
    outcomes = []
    with global_states_kept():  # runs may seed the global generators
        for run in batch:
            outcomes.append(run.attempt())
            if clock() - began > 2 * call_seconds:
                break
    return Reply(outcomes, len(outcomes), clock() - began)


def choose_pool(plan: Plan, workers: int | None, scheduler: object = None) -> Pool:
    """Open a pool of a Dask scheduler's workers, or of this many local ones: by default one for each core."""
    shared = list({id(each): each for task in plan.tasks for each in task.users_objects()}.values())
    if shared:
        shared.append(_FreshNoise())
    if scheduler is None:
        count = -1 if workers is None else workers
        try:
            return open_pool(perform, count, plan.timeout, contained=True, shared=shared)
        except NotPortable as error:
            raise NotPortable(f"{error}. With workers=1 in Python, nothing is sent") from error
    if workers is not None:
        raise InputError("give workers or a scheduler, not both: a cluster brings its own workers")
    from metaopt.evaluation.pools.cluster import Cluster

    return Cluster(partial(perform, call_seconds=Cluster.call_seconds), scheduler, plan.timeout, shared)


class _FreshNoise:
    """When a worker loads it, the copies of the user's own generators there get states that no other worker has."""

    def __reduce__(self) -> tuple[object, ...]:
        return _seed_afresh, ()


def _seed_afresh() -> "_FreshNoise":
    generators = Generators()
    generators.seed_own(generators.own, choose_seed(None))
    return _FreshNoise()


def make_runs(pool: Pool, runs: Sequence[PlannedRun]) -> list[Outcome]:
    """Make a few runs that are not to be stored, and return their outcomes."""
    made: Made = []
    Batches(pool, runs, len(runs)).make(made.extend, sum(run.task.likely_seconds() for run in runs))
    outcomes = dict(made)
    return [outcomes[run] for run in runs]


class Batches:
    """Feeds `count` runs to a dispatcher. They are drawn from `runs` only as needed, since there may be millions."""

    def __init__(self, pool: Pool, runs: Iterable[PlannedRun], count: int) -> None:
        self.pool = pool
        self.left = count  # that have no outcome yet
        self._runs = iter(runs)
        self._next = next(self._runs, None)
        self._oldest: tuple[PlannedRun, float] | None = None  # of the runs under way, and since when it has been that
        self._dispatcher: CallDispatcher[list[PlannedRun], list[Outcome]]
        self._dispatcher = CallDispatcher(pool, pool.call_seconds, retry_crashes=True)

    @property
    def slow_run(self) -> str:
        """Words for the run that has been under way longest, if that is long."""
        if self._oldest is None:
            return ""
        run, since = self._oldest
        seconds = time.monotonic() - since
        if seconds < _SLOW_SECONDS:
            return ""
        return f"{run.task.competitor.label} on {run.task.case.label} has taken {seconds:,.0f} s"

    def make(self, save: Callable[[Made], None], likely_seconds: float) -> None:
        """Make all the runs, and pass them to `save` as they come back.

        A job that is likely to end before the workers could start begins in this process, and moves if it does not.
        """
        move_at = time.monotonic() + self.pool.start_seconds
        if likely_seconds < self.pool.start_seconds:
            self._dispatcher.pool = Pool(perform)
        while self.left:
            if time.monotonic() > move_at:
                self._dispatcher.pool = self.pool
            try:
                self._send()
                self._receive()
                if not self._dispatcher.pool.here:  # so that workers do not wait for the disk
                    self._send()
                self._note_oldest()
            finally:
                save(self._take())

    def _send(self) -> None:
        dispatcher = self._dispatcher
        share = self.left // (2 * dispatcher.pool.slots() - 1)  # smaller near the end, so that all workers end together
        size = max(min(dispatcher.fitting, share, _MOST_IN_BATCH), 1)
        while dispatcher.has_room and (dispatcher.queued or self._next):
            if not dispatcher.queued:
                dispatcher.add(self._next_batch(size))
            dispatcher.send(size)

    def _next_batch(self, size: int) -> list[PlannedRun]:
        batch: list[PlannedRun] = []
        while self._next is not None and len(batch) < size:
            if batch and not _may_share_a_batch(batch[-1], self._next):
                break
            batch.append(self._next)
            self._next = next(self._runs, None)
        return batch

    def _receive(self) -> None:
        try:
            self._dispatcher.receive(_WAIT_SECONDS)
        except Exception as error:  # not a run's own, which comes back as its outcome
            raise InputError(f"a worker could not take its runs: {type(error).__name__}: {error}") from error

    def _note_oldest(self) -> None:
        call = next(iter(self._dispatcher.under_way.values()), None)
        if call is None:
            self._oldest = None
        elif self._oldest is None or self._oldest[0] is not call.items[0]:
            self._oldest = call.items[0], time.monotonic()

    def _take(self) -> Made:
        made: Made = []
        for finished in self._dispatcher.take():
            if finished.results is None:
                made.append((finished.items[0], _HUNG if isinstance(finished.error, TimedOut) else _CRASHED))
            else:
                made += zip(finished.items, finished.results, strict=True)
        self.left -= len(made)
        return made


def _may_share_a_batch(one: PlannedRun, other: PlannedRun) -> bool:
    """Whether two runs are on one case, or both of our own quick code.

    A user's code may hang, and the progress must then name the right case.
    """
    return one.task.case is other.task.case or math.isfinite(one.task.likely_seconds() + other.task.likely_seconds())
