"""The commands that software effort estimation adds to `metaopt`, and the options that several of them share."""

from collections.abc import Callable
from functools import wraps

import click

from metaopt.core.parameters import parameters
from metaopt.reports.words import capital
from metaopt_problems.effort.tables.settings import REPEATABLE, Reading

SEED = click.IntRange(0, 2**32 - 1)

_METAVARS = {"where": "CONDITION", "state": "WORD=MEANING"}


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that settle how a table is read. The command gets them as `reading`, for `load`."""
    declared = parameters(Reading)

    @wraps(command)
    def with_reading(*arguments: object, **options: object) -> None:
        given = {name: options.pop(name) for name in declared}
        command(*arguments, reading={name: value for name, value in given.items() if value}, **options)

    for name, parameter in reversed(declared.items()):
        metavar = _METAVARS.get(name, "NAME")
        if parameter.choices:
            metavar = f"[{'|'.join(parameter.choices)}]"
        repeats = name in REPEATABLE
        words = capital(parameter.help) + (" (repeatable)." if repeats else ".")
        click.option(f"--{name.replace('_', '-')}", metavar=metavar, multiple=repeats, help=words)(with_reading)
    return with_reading
