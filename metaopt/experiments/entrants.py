"""The algorithms and problems of a plan: checked, named, and with the terms on which their results depend."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable, Mapping
from contextlib import chdir, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from math import prod
from os.path import expanduser, isfile
from pathlib import Path
from typing import Any

from metaopt.core import recipe_files, registry
from metaopt.core.algorithm import Algorithm
from metaopt.core.errors import InputError, unknown
from metaopt.core.parameters import Parameter, configure, parameters
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spec import format_spec, format_value, parse_spec
from metaopt.core.user_file import UserFile
from metaopt.experiments.axes import listed_values, split_list
from metaopt.experiments.plan import check_size, digest

SUITES = "metaopt.suites"  # each entry point is a mapping of "algos" and "problems" to the specs to compare by default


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

    @cached_property
    def key(self) -> str:
        return self.name if isinstance(self.made, Problem) else self.made.spec

    @property
    def plugin(self) -> Any:
        return type(self.made)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {} if isinstance(self.made, Problem) else parameters(self.plugin)

    @property
    def identity(self) -> str:
        """The key, with files named without their folders."""
        written = self.key
        for name, path in recipe_files.paths(self.made).items() if isinstance(self.made, Recipe) else ():
            value = getattr(self.made, name)
            written = written.replace(value, value[value.rfind(path.name) :], 1)
        return written

    def changing(self, values: Mapping[str, Any]) -> Entrant:
        """The same plugin with other values for some parameters."""
        if not values:
            return self
        made = configure(self.plugin, self.name, self.made.changed | dict(values))
        written = {name: format_value(getattr(made, name)).removesuffix(".0") for name in values}
        return replace(self, made=made, written={**self.written, **written}, varied=tuple(values))


def read_entrants(algos: Any, problems: Any, runs: int) -> tuple[list[Entrant], list[Entrant]]:
    """From one or several of each. None at all means the default suites'. Nothing is made of a plan too large."""
    sides = [
        [_expand(each, kind, create) for each in _several(given) or _default_specs(role)]
        for given, role, kind, create in (
            (algos, "algos", Algorithm, registry.algorithm),
            (problems, "problems", Problem | Recipe, registry.recipe),
        )
    ]
    check_size(prod(sum(count for count, _ in side) for side in sides), runs)
    first, second = (distinct(_named(entrant for _, made in side for entrant in made)) for side in sides)
    return first, second


def with_settings(problems: Any, shared: Mapping[str, str]) -> Any:
    """The problems' specs, each with those of the shared settings that it has a parameter for."""
    if not shared:
        return problems
    specs = [parse_spec(spec) for spec in _several(problems) or _default_specs("problems")]
    declared = {name: _open_parameters(name) for name, _ in specs}
    known = {key for keys in declared.values() for key in keys}
    for key in shared.keys() - known:
        raise unknown("option or problem parameter", key, known)
    return [
        format_spec(name, written | {key: text for key, text in shared.items() if key in declared[name]})
        for name, written in specs
    ]


def _open_parameters(name: str) -> dict[str, Parameter]:
    """A `Problem` in a file has none."""
    recipe = registry.recipe(name)
    with chdir("."):  # and back, if the user's file goes elsewhere
        return {} if isinstance(recipe, UserFile) and recipe.is_complete() else parameters(type(recipe))


def _several(given: Any) -> list[Any]:
    """`"pso,de"` is two names, whereas a comma in a spec with settings or a file belongs to that."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    return [
        part
        for each in listed
        if each is not None
        for part in (each.rstrip(",").split(",") if isinstance(each, str) and not {":", "."} & set(each) else [each])
    ]


def _default_specs(role: str) -> list[str]:
    specs = [spec for name in registry.registered(SUITES) for spec in registry.load(SUITES, name).get(role, ())]
    if not specs:
        raise InputError(f"name the {role} to run: no installed plugin supplies a default")
    return specs


def _expand(given: Any, kind: Any, create: Any) -> tuple[int, Iterable[Entrant]]:
    """How many, and which. A spec with lists or ranges, as in `bbob:function=1..24`, is every combination."""
    if isinstance(given, kind):
        if isinstance(given, Problem):
            return 1, [Entrant(given, given.spec or _name(given.fun), {})]
        name, written = parse_spec(given.spec)
        return 1, [Entrant(given, given.spec[: len(name)], written)]  # a class name keeps its capitals
    if not isinstance(given, str):
        wanted = "an Algorithm" if kind is Algorithm else "a Problem, such as metaopt.Problem(fun, bounds)"
        raise InputError(f"expected a spec or {wanted}, not {given!r:.80}")
    name, written = parse_spec(given)
    listable = {key for key, each in _declared(name, create).items() if each.type is not str or each.choices}
    options = [
        listed_values(text, key) if key in listable else _listed_files(create, name, key, text)
        for key, text in written.items()
    ]
    settings = (dict(zip(written, values, strict=True)) for values in product(*options))
    return prod(map(len, options)), (Entrant(create(name, **each), name, each) for each in settings)


def _declared(name: str, create: Any) -> dict[str, Parameter]:
    return Entrant(create(name), name, {}).parameters


def _listed_files(create: Any, name: str, key: str, text: str) -> list[str]:
    """Commas in text are its own, as in `bounds=0:1,-5:5`, except where it should name a file and does not."""
    if "," in text and create is registry.recipe and not isfile(expanduser(text)):
        with suppress(InputError):
            if key in create(name, **{key: text}).files():
                return split_list(text, key)
    return [text]


def _name(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _named(entrants: Iterable[Entrant]) -> Iterable[Entrant]:
    """Problems made in Python often share a name, such as `lambda`, so the later ones are numbered."""
    namesakes: dict[str, dict[Problem, int]] = {}
    for entrant in entrants:
        number = 1
        if isinstance(entrant.made, Problem):
            known = namesakes.setdefault(entrant.name, {})
            number = known.setdefault(entrant.made, len(known) + 1)
        yield entrant if number == 1 else replace(entrant, name=f"{entrant.name} #{number}")


def distinct(entrants: Iterable[Entrant]) -> list[Entrant]:
    """The first of each: `pso` and `pso:pop=40` are one algorithm if 40 is the default."""
    firsts: dict[str, Entrant] = {}
    for entrant in entrants:
        if firsts.setdefault(entrant.key, entrant).plugin is not entrant.plugin:
            raise InputError(f"two different things are both called {entrant.key}: rename one")
    return list(firsts.values())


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
