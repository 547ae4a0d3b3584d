"""Pairs of tasks that differ in one parameter alone, by which a sweep finds out whether it has any effect."""

import random
import warnings
from collections.abc import Iterator
from itertools import cycle

from metaopt.errors import InputError
from metaopt.experiments.benchmark import Budget, cross
from metaopt.experiments.configurations import Configuration
from metaopt.experiments.plan import Task

_MOST_TRIED = 50


def probe_pairs(
    name: str, of_case: bool, algos: list[Configuration], problems: list[Configuration], budget: Budget
) -> Iterator[tuple[Task, Task]]:
    """Settings of the sweep, drawn at random, each beside itself with another of the parameter's values."""
    owners = [each for each in (problems if of_case else algos) if name in each.varied]
    values = list(dict.fromkeys(each.made.settings[name] for each in owners))
    draw, partners = random.Random(0), algos if of_case else problems
    draw.shuffle(values)
    for _, value in zip(range(_MOST_TRIED), cycle(values)):
        owner, partner = draw.choice(owners), [draw.choice(partners)]
        if owner.made.settings[name] == value:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):  # the plan has given them
                pair = [owner, owner.changing({name: value})]
                sides = (partner, pair) if of_case else (pair, partner)
                one, other = cross(*sides, budget, name="", runs=1, seed=0).tasks
        except InputError:  # the values do not go together
            continue
        yield one, other
