"""The algorithms and problems of a plan: read from specs or objects, checked and named."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from os.path import expanduser, isfile
from types import UnionType
from typing import Any, NamedTuple

from metaopt.core import entry_points
from metaopt.core.algorithm import Algorithm
from metaopt.core.parameters import Parameter, configure, parameters
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spaces.grammar import list_items
from metaopt.core.spec import format_spec, format_value, parse_spec
from metaopt.core.turns import InTurn, short_name
from metaopt.errors import InputError, unknown
from metaopt.experiments.axes import split_list
from metaopt.experiments.plan import check_size
from metaopt.package import is_ours
from metaopt.plugins import recipe_files, registry
from metaopt.plugins.user_file import UserFile

# What a user may give. A mapping has the user's own name for each algorithm.
Algos = str | Algorithm | Iterable[str | Algorithm] | Mapping[str, str | Algorithm] | None
Problems = str | Problem | Recipe | Iterable[str | Problem | Recipe] | None
Create = Callable[..., Algorithm | Recipe]  # from a name and settings

SUITES = "metaopt.suites"  # each entry point is a mapping of "algos" and "problems" to the specs to compare by default
_TITLED = re.compile(r"([^:=\n]+?)\s*=\s*(.*[A-Za-z].*)", re.DOTALL)  # NAME=SPEC


@dataclass(frozen=True)
class Configuration:
    """An algorithm, a recipe or a `Problem`, under the name and settings that the user wrote."""

    made: Any  # one of those three, by its role in the plan
    name: str
    written: Mapping[str, str]
    varied: tuple[str, ...] = ()  # the parameters that a sweep has set
    title: str = ""  # the user's own name for it, as in `small=pso:pop=10`
    listed: tuple[str, ...] = ()  # the parameters in which it differs from others of that title

    @property
    def label(self) -> str:
        return format_spec(self.name, self.written)

    @property
    def variant(self) -> str:
        """The title, with the settings that tell it from its namesakes. Empty if it has no title."""
        if not self.title:
            return ""
        shown = {key: text for key, text in self.written.items() if key in self.listed + self.varied}
        return format_spec(self.title, shown)

    @cached_property
    def key(self) -> str:
        return self.name if isinstance(self.made, Problem) else self.made.spec

    @property
    def parts(self) -> tuple[Configuration, ...]:
        """One configuration for each plugin in it: several for `de+sqp`, and otherwise itself."""
        return (self,)

    @property
    def plugin(self) -> type:
        return type(self.made)

    @property
    def plugins(self) -> list[type]:
        return [part.plugin for part in self.parts]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {} if isinstance(self.made, Problem) else self.made.declared

    @property
    def owners(self) -> set[str]:
        """The words that can stand for it before the dot in `pso.pop`."""
        return {self.name.lower()}

    def parameter_of(self, owner: str, name: str) -> str | None:
        """The key in `parameters` that `owner.name` means, if there is one. The owner may be empty."""
        return name if name in self.parameters else None

    @property
    def identity(self) -> str:
        """The key, with files named without their folders."""
        if not isinstance(self.made, Recipe):
            return self.key
        written = self.key
        for name, path in recipe_files.paths(self.made).items():
            value = getattr(self.made, name)
            written = written.replace(value, value[value.rfind(path.name) :], 1)
        return written

    @property
    def code(self) -> str:
        """The name of its plugin, however that was spelled."""
        return self.key[: len(parse_spec(self.key)[0])]

    @property
    def is_users(self) -> bool:
        """Whether its code is not metaopt's own."""
        return isinstance(self.made, Problem | UserFile) or not is_ours(self.plugin.__module__)

    def changing(self, values: Mapping[str, object]) -> Configuration:
        """The same plugin with other values for some parameters."""
        if not values:
            return self
        made = configure(self.plugin, self.name, self.made.changed | dict(values))
        written = {name: format_value(getattr(made, name)).removesuffix(".0") for name in values}
        return replace(self, made=made, written={**self.written, **written}, varied=tuple(values))


@dataclass(frozen=True)
class Turns(Configuration):
    """Algorithms that run in turn, each as the user wrote it."""

    made: InTurn
    turns: tuple[Configuration, ...] = ()

    @classmethod
    def of(cls, turns: Sequence[Configuration], varied: tuple[str, ...] = ()) -> Turns:
        made = InTurn(parts=tuple(turn.made for turn in turns))
        written = {}
        for key, (turn, name) in made.places().items():
            if name in turns[turn].written:
                written[key] = turns[turn].written[name]
        return cls(made, "+".join(turn.name for turn in turns), written, varied, turns=tuple(turns))

    @property
    def label(self) -> str:
        return "+".join(turn.label for turn in self.turns)

    @property
    def parts(self) -> tuple[Configuration, ...]:
        return self.turns

    @property
    def owners(self) -> set[str]:
        return {self.name.lower(), *self.made.owners(), *(turn.name.lower() for turn in self.turns)}

    def parameter_of(self, owner: str, name: str) -> str | None:
        if owner in ("", self.name.lower()):
            return self.made.key_of(name)
        for turn in self.turns:
            if owner == turn.name.lower():
                return self.made.key_of(f"{short_name(turn.made)}.{name}")
        return self.made.key_of(f"{owner}.{name}")

    def changing(self, values: Mapping[str, object]) -> Configuration:
        changes = zip(self.turns, self.made.by_turn(values), strict=True)
        changed = Turns.of([turn.changing(own) for turn, own in changes], tuple(values))
        return replace(changed, title=self.title, listed=self.listed)


def from_label(label: str) -> Configuration:
    """The algorithm that a `Configuration.label` names."""
    turns = [Configuration(registry.algorithm(turn), *parse_spec(turn)) for turn in registry.turns_of(label)]
    return _in_turn(turns)


def _in_turn(turns: Sequence[Configuration]) -> Configuration:
    return turns[0] if len(turns) == 1 else Turns.of(turns)


def without_folders(spec: str) -> str:
    """An algorithm's spec with each `folder/mine.py:Mine:pop=9` cut to what follows the folder."""
    return "+".join(map(_without_folder, registry.turns_of(spec)))


def _without_folder(spec: str) -> str:
    folder = re.match(r".*[/\\](?=[^/\\]*\.py(:|$))", spec, re.IGNORECASE)
    return spec[folder.end() :] if folder else spec


class _Expansion(NamedTuple):
    """What one spec stands for. Its `size` is known before any configuration is made."""

    size: int
    configurations: Iterable[Configuration]


def read_configurations(algos: Algos, problems: Problems, runs: int) -> tuple[list[Configuration], list[Configuration]]:
    """Make the algorithms and the problems, unless there are too many. If none are given, the suites supply them."""
    titled = _with_titles(algos)
    of_algos = [_expand_algorithm(title, given) for title, given in titled]
    of_problems = [_expand(each, Problem | Recipe, registry.recipe) for each in _or_default(problems, "problems")]
    check_size(sum(each.size for each in of_algos) * sum(each.size for each in of_problems), runs)
    chosen = _make(of_algos)
    _check_titles([title for title, _ in titled if title], chosen)
    return chosen, _make(of_problems)


def _with_titles(algos: object) -> list[tuple[str, object]]:
    """Each algorithm with the user's name for it, from a mapping or from specs such as `small=pso:pop=10`."""
    if not isinstance(algos, Mapping) or not algos:
        return [_split_title(each) for each in _or_default(algos, "algos")]
    for title in algos:
        if not isinstance(title, str) or not title.strip() or not title.isprintable() or set(title) & set(":="):
            raise InputError(f"the name of a variant must be one line of text with no ':' or '=', not {title!r}")
    return [(title.strip(), given) for title, given in algos.items()]


def _split_title(given: object) -> tuple[str, object]:
    if not isinstance(given, str):
        return "", given
    found = _TITLED.fullmatch(given.strip())
    if not found or isfile(expanduser(given.partition(".py")[0] + ".py")):  # a folder's name may have an `=`
        return "", given
    return found[1], found[2]


def _check_titles(titles: Sequence[str], chosen: Sequence[Configuration]) -> None:
    kept = {algo.title for algo in chosen}
    for title in titles:
        if titles.count(title) > 1:
            raise InputError(f"two algorithms are both named {title}: rename one")
        if title not in kept:
            raise InputError(f"{title} is the same as an algorithm that is listed before it: leave one out")
    untitled = {algo.label for algo in chosen if not algo.title}
    for algo in chosen:
        if algo.variant in untitled:
            raise InputError(f"two algorithms are both named {algo.variant}: rename one")


def with_control(algos: list[Configuration], control: str | Algorithm | None) -> tuple[list[Configuration], str]:
    """The algorithms and the control's label. A control that a grid of the same algorithm lacks joins that grid.

    A word that is not settled here is returned as it is, since it may be a short label, or name an earlier run.
    """
    if not isinstance(control, str | Algorithm | None):
        raise InputError(f"the control must be a spec, a name or an Algorithm, not {control!r:.80}")
    word = control.spec if isinstance(control, Algorithm) else control or ""
    if not control or any(word.strip().lower() == algo.variant.lower() for algo in algos):
        return algos, word
    wanted = _read_control(control, algos)
    if wanted is None:
        return algos, word
    for algo in algos:
        if algo.key == wanted.key:
            return algos, algo.label
    if sum(algo.plugins == wanted.plugins for algo in algos) > 1:
        return [*algos, wanted], wanted.label
    return algos, word


def _read_control(control: str | Algorithm, algos: Sequence[Configuration]) -> Configuration | None:
    """The algorithm that a spec names. The name of a class among `algos` stands for its default settings."""
    if isinstance(control, Algorithm):
        return _in_turn([_from_object(turn) for turn in control.turns])
    with suppress(InputError):
        return from_label(control)
    for algo in algos:
        if len(algo.parts) == 1 and algo.plugin.__name__.lower() == control.strip().lower():
            return Configuration(configure(algo.plugin, algo.name, {}), algo.name, {})
    return None


def _make(expansions: Iterable[_Expansion]) -> list[Configuration]:
    return distinct(_numbered(configuration for each in expansions for configuration in each.configurations))


def with_settings(problems: Problems, shared: Mapping[str, str]) -> Problems:
    """The problems' specs, each with those of the shared settings that it has a parameter for."""
    if not shared:
        return problems
    specs = [parse_spec(spec) for spec in _or_default(problems, "problems")]
    declared = {name: _open_parameters(name) for name, _ in specs}
    known = {key for keys in declared.values() for key in keys}
    if strays := shared.keys() - known:
        raise unknown("option or problem parameter", min(strays), known)
    return [
        format_spec(name, written | {key: text for key, text in shared.items() if key in declared[name]})
        for name, written in specs
    ]


def _open_parameters(name: str) -> dict[str, Parameter]:
    """The parameters that a command line may set in a problem. A `Problem` in a file has none."""
    recipe = registry.recipe(name)
    with chdir("."):  # and back, if the user's file goes elsewhere
        return {} if isinstance(recipe, UserFile) and recipe.is_complete() else parameters(type(recipe))


def _several(given: object) -> list[object]:
    """What was given, as a list. `"pso,de"` is two names, but a spec with settings or a file keeps its commas."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        given = [given]
    found: list[object] = []
    for each in given:
        if isinstance(each, str) and ":" not in each and "." not in each:
            found += each.rstrip(",").split(",")
        elif each is not None:
            found.append(each)
    return found


def _or_default(given: object, role: str) -> list[Any]:
    """What was given, as a list, or else the installed suites' specs."""
    if several := _several(given):
        return several
    specs = [spec for name in entry_points.registered(SUITES) for spec in registry.load(SUITES, name).get(role, ())]
    if not specs:
        raise InputError(f"name the {role} to run: no installed plugin supplies a default")
    return specs


def _expand_algorithm(title: str, given: Any) -> _Expansion:
    """Every combination of what the parts of an algorithm stand for, as in `de:pop=20,40+sqp`."""
    turns = given.turns if isinstance(given, Algorithm) else registry.turns_of(given)
    expansions = [_expand(turn, Algorithm, registry.algorithm) for turn in turns]

    def combinations() -> Iterator[Configuration]:
        grid = [_in_turn(turns) for turns in product(*(each.configurations for each in expansions))]
        listed = tuple(key for key in grid[0].written if len({each.written[key] for each in grid}) > 1)
        for each in grid:
            yield replace(each, title=title, listed=listed)

    return _Expansion(prod(each.size for each in expansions), combinations())


def _expand(given: object, kind: type | UnionType, create: Create) -> _Expansion:
    """Every combination of a spec's lists and ranges, as in `bbob:function=1..24`, or of the suite that it names."""
    if isinstance(given, kind):
        return _Expansion(1, [_from_object(given)])
    if not isinstance(given, str):
        wanted = "an Algorithm" if kind is Algorithm else "a Problem, such as metaopt.Problem(fun, bounds)"
        raise InputError(f"expected a spec or {wanted}, not {given!r:.80}")
    name, written = parse_spec(given)
    plain = create(name)
    declared = Configuration(plain, name, {}).parameters
    written = {**getattr(plain, "suite", {}), **written}
    listable = {key for key, each in declared.items() if each.type is not str or each.choices}
    options = []
    for key, text in written.items():
        if key in listable:
            options.append(_listed_values(key, text))
        else:
            options.append(_listed_files(create, name, key, text))
    settings = (dict(zip(written, values, strict=True)) for values in product(*options))
    return _Expansion(prod(map(len, options)), (Configuration(create(name, **each), name, each) for each in settings))


def _from_object(made: Any) -> Configuration:
    if isinstance(made, Problem):
        function_name = getattr(made.fun, "__name__", type(made.fun).__name__).strip("<>")
        return Configuration(made, made.spec or function_name, {})
    name, written = parse_spec(made.spec)
    return Configuration(made, made.spec[: len(name)], written)  # a class name keeps its capitals


def _listed_values(key: str, text: str) -> list[str]:
    try:
        return list_items(text) or [text]
    except InputError as error:
        raise InputError(f"cannot read {key}={text}: {error}") from None


def _listed_files(create: Create, name: str, key: str, text: str) -> list[str]:
    """The files that a text lists. Any other text is one value, commas and all, as in `bounds=0:1,-5:5`."""
    if "," in text and create is registry.recipe and not isfile(expanduser(text)):
        with suppress(InputError):
            if key in registry.recipe(name, **{key: text}).files():
                return split_list(text, key)
    return [text]


def _numbered(configurations: Iterable[Configuration]) -> Iterable[Configuration]:
    """Number the problems that share a name with an earlier one, as those made from a `lambda` do."""
    namesakes: dict[str, dict[Problem, int]] = {}
    for configuration in configurations:
        number = 1
        if isinstance(configuration.made, Problem):
            known = namesakes.setdefault(configuration.name, {})
            number = known.setdefault(configuration.made, len(known) + 1)
        yield configuration if number == 1 else replace(configuration, name=f"{configuration.name} #{number}")


def distinct(configurations: Iterable[Configuration]) -> list[Configuration]:
    """The configurations without repeats. `pso` and `pso:pop=40` are one algorithm if 40 is the default."""
    firsts: dict[str, Configuration] = {}
    for configuration in configurations:
        first = firsts.setdefault(configuration.key, configuration)
        if first.plugins != configuration.plugins:
            raise InputError(f"two different things are both called {configuration.key}: rename one")
    return list(firsts.values())
