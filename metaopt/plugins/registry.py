"""From a spec to its plugin. Only the one that is asked for is imported."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from os.path import expanduser, isfile
from typing import TYPE_CHECKING, Any

from metaopt.core.entry_points import ALGORITHMS, PROBLEMS, registered
from metaopt.core.parameters import Plugin, configure
from metaopt.core.spec import QUOTED, names_a_file, parse_spec
from metaopt.errors import InputError, unknown

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from metaopt.core.algorithm import Algorithm
    from metaopt.core.problem import Problem, Recipe

GROUPS = "metaopt.groups"  # a package announces a plugin group of its own here, as `title = entry.point.group`

_PLUS_OR_QUOTED_VALUE = re.compile(rf"\+|=\s*{QUOTED}")
_PATH = re.compile(r".+?\.py(?=\s*(?:[:+]|\Z))", re.DOTALL | re.IGNORECASE)
_HAS_SETTINGS = re.compile(r":.*=", re.DOTALL)


def groups() -> dict[str, str]:
    """The entry-point groups by title."""
    announced = {name: point.value for name, point in registered(GROUPS).items()}
    return {"algorithms": ALGORITHMS, "problems": PROBLEMS} | announced


def distribution(point: EntryPoint) -> str:
    """The package that registered a plugin."""
    return point.dist.name if point.dist else ""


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


def create(group: str, spec: str, **settings: object) -> Any:
    """The plugin that a spec names, with the spec's settings and any further ones."""
    name, written = parse_spec(spec)
    return configure(load(group, name), name, written | settings)


@lru_cache(maxsize=256)
def _plain_algorithm(spec: str) -> Algorithm:
    """A registered algorithm, which is made once, since it cannot change."""
    return create(ALGORITHMS, spec)


def algorithm(spec: str | Algorithm, *later: str | Algorithm, **settings: Any) -> Algorithm:
    """The algorithm that a spec such as `pso:pop=30` or `mine.py:Mine:pop=30` names.

    Several run in turn, whether they are written as `"de+sqp"` or given one by one, as in `algorithm(Mine(), "sqp")`.
    """
    if later:
        from metaopt.core.turns import InTurn  # numba, which `list` does not wait for

        parts = tuple(turn for each in (spec, *later) for turn in algorithm(each).turns)
        return algorithm(InTurn(parts=parts), **settings)
    if isinstance(spec, Plugin):
        return spec.changing(settings) if settings else spec
    turns = turns_of(spec)
    if len(turns) > 1:
        return algorithm(*turns, **settings)
    return _one_algorithm(spec, settings)


def turns_of(spec: str) -> list[str]:
    """The spec of each algorithm that a spec names."""
    if not isinstance(spec, str) or "+" not in spec:
        return [spec]
    turns = split_turns(spec)
    if "" in turns:
        raise InputError(f"a plus in {spec!r} needs an algorithm on each side, as in 'de+sqp'")
    return turns


def _one_algorithm(spec: str, settings: dict[str, object]) -> Algorithm:
    name, written = parse_spec(spec)
    if names_a_file(name):
        from metaopt.plugins.algorithm_file import algorithm_class

        return configure(algorithm_class(name), name, written | settings)
    return create(ALGORITHMS, spec, **settings) if settings else _plain_algorithm(spec)


def recipe(spec: str, **settings: object) -> Recipe:
    """A problem's checked parameters, without the work of building it."""
    name, written = parse_spec(spec)
    if names_a_file(name):
        from metaopt.plugins.user_file import UserFile

        return configure(UserFile, name, written | settings | {"source": name})
    return create(PROBLEMS, spec, **settings)


def problem(spec: str, **settings: object) -> Problem:
    """The problem that a spec such as `rastrigin:dim=30` or `model.py:cost:bounds=-5:5,dim=10` names."""
    made = recipe(spec, **settings)
    built = made.build()
    built.spec = made.spec
    return built


def split_turns(spec: str) -> list[str]:
    """Split a spec such as `de:pop=1e+3+c++/mine.py:Mine` at the pluses that stand between algorithms."""
    turns = []
    start = 0
    for found in _PLUS_OR_QUOTED_VALUE.finditer(spec):
        before = spec[start : found.start()].lstrip()
        if found[0] == "+" and _separates(before, spec[found.end() :]):
            turns.append(before.strip())
            start = found.end()
    return [*turns, spec[start:].strip()]


def _separates(before: str, after: str) -> bool:
    """Whether a plus ends the algorithm whose spec so far is `before`."""
    if _HAS_SETTINGS.search(before):  # as in `pop=1e+3` or `selection=mu+lambda`
        return _starts_with_name(after) or _starts_with_file(after)
    path = _path_at_start(f"{before}+{after}")
    if not path or names_a_file(before.strip()):
        return True
    if _exists(path):
        return False
    return _starts_with_name(before) or _exists(_path_at_start(after))


def _starts_with_name(text: str) -> bool:
    return re.split("[:+]", text)[0].strip().lower() in registered(ALGORITHMS)


def _starts_with_file(text: str) -> bool:
    path = _path_at_start(text)
    return bool(path) and ("+" not in path or _exists(path))


def _path_at_start(text: str) -> str:
    found = _PATH.match(text.lstrip())
    return found[0] if found else ""


def _exists(path: str) -> bool:
    return isfile(expanduser(path))
