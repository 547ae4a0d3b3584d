"""The names under which plugins are registered. Nothing is imported to find them."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any
from weakref import WeakKeyDictionary

from metaopt.core.parameters import Plugin
from metaopt.core.spec import format_spec
from metaopt.package import is_ours

ALGORITHMS = "metaopt.algorithms"
PROBLEMS = "metaopt.problems"
COMMANDS = "metaopt.commands"


# The classes that came from a user's file, by the name under which they were last asked for, as `mine.py:Mine`.
from_files: WeakKeyDictionary[type, str] = WeakKeyDictionary()


@cache
def _installed() -> EntryPoints:
    found: Any = entry_points()
    return EntryPoints(point for group in found.groups for point in found.select(group=group))


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """A group's entry points by name, none of them imported. Another package cannot replace a built-in."""
    points = sorted(_installed().select(group=group), key=lambda point: is_ours(point.module))
    return dict(sorted({point.name.lower(): point for point in points}.items()))


def spec_of(group: str, plugin: Plugin) -> str:
    """The shortest spec that creates this plugin; one that is not registered goes by its class name."""
    name = from_files.get(type(plugin)) or _name_of(group, plugin.__module__, type(plugin).__name__)
    return format_spec(name, plugin.changed)


@cache
def _name_of(group: str, module: str, kind: str) -> str:
    near = (point for point in registered(group).values() if point.attr == kind)
    return next((point.name for point in near if module.startswith(point.module)), kind)
