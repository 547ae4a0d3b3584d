"""Writes reference.md from the declarations: `python docs/reference.py`."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from metaopt.cli.list import PARAMETER_COLUMNS, describe, parameter_row
from metaopt.core import entry_points
from metaopt.package import DISTRIBUTION
from metaopt.plugins import registry
from metaopt.plugins.user_file import UserFile

PAGE = Path(__file__).with_suffix(".md")
OPENING = """# Reference

<!-- Generated from the declarations by `python docs/reference.py`. Edit those, not this page. -->

A **spec** names a plugin and its parameters, as `pso`, `pso:pop=30` or `bbob:function=8,dim=10`. A default of `auto`
leaves the choice to the plugin. `metaopt list NAME` adds each one's sources and its departures from them."""


def built_in(group: str) -> list[str]:
    points = entry_points.registered(group)
    return [name for name, point in points.items() if registry.distribution(point) == DISTRIBUTION]


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """With the first column as code, and without columns that are empty."""
    body = [[f"`{name}`", *(re.sub(r"([|<*])", r"\\\1", cell) for cell in rest)] for name, *rest in rows]
    columns = [column for column in zip(headers, ["---"] * len(headers), *body, strict=True) if any(column[2:])]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def plugin_section(title: str, name: str, plugin: type) -> Iterator[str]:
    described = describe(title, name, plugin)
    yield f"### `{name}`"
    yield described["summary"]
    yield table(PARAMETER_COLUMNS, map(parameter_row, described["parameters"]))


def command_section(name: str) -> Iterator[str]:
    command = registry.load(entry_points.COMMANDS, name)
    context = click.Context(command, info_name=name)
    yield f"### `metaopt {name}`"
    yield f"    metaopt {name} {' '.join(command.collect_usage_pieces(context))}"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        examples = paragraph.splitlines()[1:] if paragraph.startswith("\b") else ()
        yield "\n".join(f"    {line.strip()}" for line in examples) or paragraph
    records = filter(None, (each.get_help_record(context) for each in command.params if isinstance(each, click.Option)))
    yield table(
        ["option", "meaning"], ([option.replace("|", r"\|"), " ".join(text.split())] for option, text in records)
    )


def sections() -> Iterator[str]:
    groups = {title.replace("-", " ").capitalize(): group for title, group in registry.groups().items()}
    yield OPENING
    yield " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in [*groups, "Commands"])
    for title, group in groups.items():
        yield f"## {title}"
        for name in built_in(group):
            yield from plugin_section(title, name, registry.load(group, name))
        if group == entry_points.PROBLEMS:
            yield from plugin_section(title, "FILE.py:NAME", UserFile)
    yield "## Commands"
    for name in built_in(entry_points.COMMANDS):
        yield from command_section(name)


def page() -> str:
    return "\n\n".join(filter(None, sections())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
