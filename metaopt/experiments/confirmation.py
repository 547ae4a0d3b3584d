"""The second stage of a sweep: its best settings again, on fresh seeds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from metaopt.errors import InputError
from metaopt.experiments.benchmark import Settings, competitor
from metaopt.experiments.configurations import Configuration, distinct, from_label
from metaopt.experiments.plan import Plan

MOST_CONFIRMED = 3  # settings


def plan_confirmation(
    pattern: Plan,
    bases: Sequence[Configuration],
    swept: Sequence[Configuration],
    settings: Settings,
    by_rank: Sequence[str],
) -> Plan | None:
    """The winner, the runner-up, and the winner's algorithm as it was given. `pattern` has a task per problem."""
    leaders = list(islice(_remade(by_rank, swept), 2))
    if not leaders:
        return None
    unswept = [replace(base, varied=leaders[0].varied) for base in bases if base.name == leaders[0].name]
    tasks = [
        replace(task, competitor=competitor(algo, settings), algorithm=algo.made)  # type: ignore[call-arg]
        for task in pattern.tasks
        for algo in distinct(leaders + unswept[:1])
    ]
    return replace(pattern, tasks=tasks)


def _remade(labels: Sequence[str], swept: Sequence[Configuration]) -> Iterator[Configuration]:
    by_label = {configuration.label: configuration for configuration in swept}
    for label in labels:
        with suppress(InputError):  # an earlier command's setting can be made again, if its algorithm is registered
            yield by_label.get(label) or from_label(label)
