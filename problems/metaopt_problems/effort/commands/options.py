"""The options of every command that reads a table of projects."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from metaopt.core.parameters import parameters
from metaopt_problems.effort.tables.reading import COLUMN_LISTS, Reading


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that settle how a table is read. The command gets them as `reading`, for `load`."""
    declared = parameters(Reading)

    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in declared}
        return command(*arguments, reading={name: value for name, value in given.items() if value}, **options)

    for name, parameter in reversed(declared.items()):
        repeats = name in COLUMN_LISTS
        click.option(
            f"--{name.replace('_', '-')}",
            metavar="NAME" if not parameter.choices else "[" + "|".join(parameter.choices) + "]",
            multiple=repeats,
            help=f"{parameter.help[0].upper()}{parameter.help[1:]}{' (repeatable)' if repeats else ''}.",
        )(with_reading)
    return with_reading
