"""Finds plugins through entry points, and imports only the one that is asked for."""

from __future__ import annotations

from functools import cache, lru_cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import TYPE_CHECKING, Any

from metaopt.core.errors import InputError, unknown
from metaopt.core.parameters import Plugin, configure
from metaopt.core.spec import format_spec, names_a_file, parse_spec

if TYPE_CHECKING:
    from metaopt.core.algorithm import Algorithm
    from metaopt.core.problem import Problem, Recipe

ALGORITHMS = "metaopt.algorithms"
PROBLEMS = "metaopt.problems"
COMMANDS = "metaopt.commands"


@cache
def _installed() -> EntryPoints:
    found: Any = entry_points()
    return EntryPoints(point for group in found.groups for point in found.select(group=group))


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """A group's entry points by name, none of them imported. Another package cannot replace a built-in."""
    points = sorted(_installed().select(group=group), key=lambda point: _is_built_in(point.module))
    return dict(sorted({point.name.lower(): point for point in points}.items()))


def _is_built_in(module: str) -> bool:
    return module.partition(".")[0] in ("metaopt", "metaopt_problems")


@cache
def load(group: str, name: str) -> Any:
    """The object that is registered under a name."""
    kind = group.rpartition(".")[2].removesuffix("s")
    if name not in registered(group):
        raise unknown(kind, name, registered(group))
    point = registered(group)[name]
    try:
        return point.load()
    except Exception as error:
        raise InputError(f"the {kind} {name!r} ({point.value}) is broken: {type(error).__name__}: {error}") from error


def create(group: str, spec: str, **settings: Any) -> Any:
    """The plugin that a spec names, with the spec's settings and any further ones."""
    name, written = parse_spec(spec)
    return configure(load(group, name), name, written | settings)


def spec_of(group: str, plugin: Plugin) -> str:
    """The shortest spec that creates this plugin; one that is not registered goes by its class name."""
    return format_spec(_name_of(group, plugin.__module__, type(plugin).__name__), plugin.changed)


@cache
def _name_of(group: str, module: str, kind: str) -> str:
    near = (point for point in registered(group).values() if point.attr == kind)
    return next((point.name for point in near if module.startswith(point.module)), kind)


@lru_cache(maxsize=256)
def _plain_algorithm(spec: str) -> Algorithm:
    return create(ALGORITHMS, spec)


def algorithm(spec: str | Algorithm, **settings: Any) -> Algorithm:
    """The algorithm that a spec such as `pso:pop=30` names."""
    if isinstance(spec, Plugin):
        return configure(type(spec), spec.spec, spec.changed | settings) if settings else spec
    return _plain_algorithm(spec) if isinstance(spec, str) and not settings else create(ALGORITHMS, spec, **settings)


def recipe(spec: str, **settings: Any) -> Recipe:
    """A problem's checked parameters, without the work of building it."""
    name, written = parse_spec(spec)
    if names_a_file(name):
        from metaopt.core.user_file import UserFile

        return configure(UserFile, name, written | settings | {"source": name})
    return create(PROBLEMS, spec, **settings)


def problem(spec: str, **settings: Any) -> Problem:
    """The problem that a spec such as `rastrigin:dim=30` or `model.py:cost:bounds=-5:5,dim=10` names."""
    made = recipe(spec, **settings)
    built = made.build()
    built.spec = made.spec
    return built
