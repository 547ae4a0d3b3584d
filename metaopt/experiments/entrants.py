"""The algorithms and problems of a plan: checked, named, and with the terms on which their results depend."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from metaopt.core import recipe_files, registry
from metaopt.core.algorithm import Algorithm
from metaopt.core.errors import InputError
from metaopt.core.parameters import Plugin, configure, parameters
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spec import format_spec, format_value, parse_spec
from metaopt.experiments.plan import check_size, digest
from metaopt.experiments.values import listed_values


@dataclass(frozen=True)
class Entrant:
    """An algorithm, a recipe or a `Problem`, under the name and settings that the user wrote."""

    made: Any
    name: str
    written: Mapping[str, str]
    varied: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return format_spec(self.name, self.written)

    @property
    def key(self) -> str:
        return self.made.spec if isinstance(self.made, Plugin) else self.name

    def changing(self, values: Mapping[str, Any]) -> Entrant:
        """The same plugin with other values for some parameters."""
        if not values:
            return self
        made = configure(type(self.made), self.name, self.made.changed | dict(values))
        written = {name: format_value(getattr(made, name)).removesuffix(".0") for name in values}
        return replace(self, made=made, written={**self.written, **written}, varied=tuple(values))


def algorithms(given: Iterable[str | Algorithm]) -> list[Entrant]:
    return distinct(entrant for each in given for entrant in _entrants(each, Algorithm, registry.algorithm))


def problems(given: Iterable[str | Recipe | Problem]) -> list[Entrant]:
    found: list[Entrant] = []
    for each in given:
        if not isinstance(each, Problem):
            found += _entrants(each, Recipe, registry.recipe)
        elif not any(each is entrant.made for entrant in found):
            name = each.spec or getattr(each.fun, "__name__", type(each.fun).__name__).strip("<>")
            namesakes = sum(entrant.name.partition(" #")[0] == name for entrant in found)
            found.append(Entrant(each, f"{name} #{namesakes + 1}" if namesakes else name, {}))
    return distinct(found)


def distinct(entrants: Iterable[Entrant]) -> list[Entrant]:
    """The first of each: `pso` and `pso:pop=40` are one algorithm if 40 is the default."""
    firsts: dict[tuple[type, str], Entrant] = {}
    for entrant in entrants:
        firsts.setdefault((type(entrant.made), entrant.key), entrant)
    keys = [key for _, key in firsts]
    if len(set(keys)) < len(keys):
        twice = next(key for key in keys if keys.count(key) > 1)
        raise InputError(f"two different things are both called {twice}: rename one")
    return list(firsts.values())


def _entrants(given: Any, kind: type[Plugin], create: Any) -> Iterator[Entrant]:
    """A spec whose numbers or choices are lists or ranges, as in `bbob:function=1..24`, is every combination."""
    if isinstance(given, kind):
        yield Entrant(given, *parse_spec(given.spec))  # type: ignore[attr-defined]
        return
    if not isinstance(given, str):
        wanted = "an Algorithm" if kind is Algorithm else "a Problem, such as metaopt.Problem(fun, bounds)"
        raise InputError(f"expected a spec or {wanted}, not {given!r:.80}")
    name, written = parse_spec(given)
    declared = parameters(type(create(name)))
    options = [
        listed_values(text, key)
        if key in declared and (declared[key].type is not str or declared[key].choices)
        else [text]
        for key, text in written.items()
    ]
    check_size(prod(map(len, options)))
    for values in product(*options):
        settings = dict(zip(written, values, strict=True))
        yield Entrant(create(name, **settings), name, settings)


def identity(entrant: Entrant) -> str:
    """A problem's key, with its files named without their folders."""
    paths = recipe_files.paths(entrant.made) if isinstance(entrant.made, Recipe) else {}
    written = entrant.key
    for name, path in paths.items():
        value = getattr(entrant.made, name)
        written = written.replace(value, value[value.rfind(path.name) :], 1)
    return written


@cache
def code_digest(plugin: type) -> str:
    """Changes when a plugin's file is edited, so that a reworked algorithm never inherits its old results."""
    sources = [json.dumps({name: each.default for name, each in parameters(plugin).items()}).encode()]
    if plugin.__module__ == "__main__":  # a script holds the plan too, and a notebook is no file
        for part in plugin, *(getattr(plugin, name, None) for name in ("ask", "tell", "start", "build")):
            with suppress(OSError, TypeError):
                sources.append(inspect.getsource(part).encode())  # type: ignore[arg-type]
    else:
        with suppress(OSError, TypeError):
            sources.append(Path(inspect.getfile(plugin)).read_bytes())
    return digest(b"\0".join(sources))
