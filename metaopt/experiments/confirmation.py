"""The second stage of a sweep: its best settings again, on fresh seeds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from metaopt.core.spec import parse_spec
from metaopt.errors import InputError
from metaopt.experiments.benchmark import Settings
from metaopt.experiments.entrants import Entrant, distinct
from metaopt.experiments.plan import Plan, Subject
from metaopt.plugins import registry
from metaopt.reports.results import OK, Results

MOST_CONFIRMED = 3  # settings


def plan_confirmation(
    pattern: Plan, bases: Sequence[Entrant], swept: Sequence[Entrant], settings: Settings, results: Results
) -> Plan | None:
    """The winner, the runner-up, and the winner's algorithm as it was given. `pattern` has a task per problem."""
    if not (results.rows["status"] == OK).any():
        return None
    leaders = list(islice(_best_first(results, swept), 2))
    unswept = [replace(base, varied=leaders[0].varied) for base in bases if base.name == leaders[0].name]
    tasks = [
        replace(task, competitor=Subject(algo.key, algo.label, settings=settings(algo, False)), algorithm=algo.made)  # type: ignore[call-arg]
        for task in pattern.tasks
        for algo in distinct(leaders + unswept[:1])
    ]
    return replace(pattern, tasks=tasks)


def _best_first(results: Results, swept: Sequence[Entrant]) -> Iterator[Entrant]:
    from metaopt.reports.standings import ranking

    by_label = {entrant.label: entrant for entrant in swept}
    for label in (entry["algo"] for entry in ranking(results)):
        with suppress(InputError):  # an earlier command's setting can be made again, if its algorithm is registered
            yield by_label.get(label) or Entrant(registry.algorithm(label), *parse_spec(label))
