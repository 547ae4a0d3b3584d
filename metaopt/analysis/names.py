"""The names of cases and competitors, which are specs as a rule, but may be any text."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from metaopt.core.entry_points import ALGORITHMS, registered
from metaopt.core.spec import format_spec, names_a_file, parse_spec
from metaopt.errors import InputError, unknown
from metaopt.plugins.turn_specs import split_turns

_LONG = 24  # letters
_MOST_OFFERED = 40


def split(name: str) -> tuple[str, dict[str, str]]:
    """A name's stem and settings. One that is no spec has no settings."""
    try:
        turns = [parse_spec(turn) for turn in _turns(name)]
    except InputError:
        return name, {}
    if len(turns) == 1:
        return turns[0]
    settings = {f"{k}.{key}": value for k, (_, own) in enumerate(turns) for key, value in own.items()}
    return "+".join(bare for bare, _ in turns), settings


def _turns(name: str) -> list[str]:
    """The parts of `de:pop=20+sqp`. In another kind of plugin, as in `dnn:algo=de+sqp`, a plus belongs to a value."""
    if "+" not in name:
        return [name]
    first = name.partition(":")[0].partition("+")[0].strip()
    is_algorithm = first in registered(ALGORITHMS) or names_a_file(name) or not first.islower()  # the last is a class
    return split_turns(name) if is_algorithm else [name]


def without(name: str, keys: Collection[str]) -> str:
    """A spec with some of its settings left out."""
    return "+".join(
        format_spec(stem, {key: value for key, value in settings.items() if key not in keys})
        for stem, settings in map(split, _turns(name))
    )


def stem(name: str) -> str:
    """A name without its settings, and of `folder/mine.py:Mine` the class alone."""
    return "+".join(map(_stem_of_one, _turns(name)))


def _stem_of_one(name: str) -> str:
    bare = split(name)[0]
    return name.strip()[: len(bare)].replace("\\", "/").rpartition("/")[2].rpartition(".py:")[2] or name


def short_labels(names: Iterable[str]) -> dict[str, str]:
    """A label for each name. Where one setting of an algorithm is long, all are numbered in order: pso#1, pso#2."""
    labels = {name: name for name in names}
    families = defaultdict(list)
    for name in labels:
        if split(name)[1] or names_a_file(name):
            families[stem(name)].append(name)
    for base, family in families.items():
        if max(map(len, family)) > _LONG:
            plain = len(family) == 1 and not split(family[0])[1] and base not in labels
            labels |= {name: base if plain else f"{base}#{number}" for number, name in enumerate(family, 1)}
    return labels if len(set(labels.values())) == len(labels) else {name: name for name in labels}


def find(wanted: str, names: Iterable[str], noun: str) -> str:
    """The name that the user means by a spec in any spelling, a short label, or a stem that only one has."""
    labels = short_labels(names)
    spec, word = split(wanted), wanted.strip().lower()
    for fits in (
        lambda name: name == wanted,
        lambda name: split(name) == spec or labels[name].lower() == word,
        lambda name: word in (stem(name).lower(), split(name)[0].lower()),
    ):
        if len(found := list(filter(fits, labels))) == 1:
            return found[0]
    raise unknown(noun, wanted, list(labels)[:_MOST_OFFERED])
