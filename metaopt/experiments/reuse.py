"""Whether a folder's runs are still those that the plan's code would give.

No fingerprint sees a file that an objective opens, so for each piece of the user's code one stored run is made again.
"""

from collections.abc import Iterator

from metaopt.errors import InputError
from metaopt.evaluation.pools.pool import Pool
from metaopt.experiments.batches import make_runs
from metaopt.experiments.plan import Outcome, Plan, PlannedRun, Task
from metaopt.experiments.store import Store
from metaopt.files import messages


class UnlikeResults(InputError):
    """A folder holds runs that must not be mixed with the plan's."""

    def __init__(self, store: Store, why: str) -> None:
        super().__init__(
            f"{store.folder} holds results {why}, and unlike results are never mixed: choose another folder"
        )
        self.why = why


def check_reuse(plan: Plan, store: Store, pool: Pool) -> None:
    """Raise `UnlikeResults` unless the plan may add to what the store holds. Nothing is written."""
    if not store.has_results():
        return
    terms, known = plan.all_terms, store.about["terms"]
    for term, value in terms.items():
        if known.get(term, value) != value:
            raise UnlikeResults(store, f"with another {term} ({known[term]}; now {value})")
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
    for task in _candidates(plan, store) if wanted else ():
        codes = {*task.case.codes, *task.competitor.codes} & wanted - samples.keys()
        if codes and (found := store.first_run(task)):
            samples |= dict.fromkeys(codes, found)
        if len(samples) == len(wanted):
            break
    return samples


def _candidates(plan: Plan, store: Store) -> Iterator[Task]:
    """The plan's tasks, and then its cases with the competitors of earlier commands."""
    yield from plan.tasks
    for task in {task.case.id: task for task in plan.tasks if task.case.codes}.values():
        yield from filter(None, map(task.against, store.competitors_on(task.case)))
