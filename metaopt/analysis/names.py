"""The names of cases and competitors, which are specs as a rule, but may be any text."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from metaopt.core.spec import format_spec, names_a_file, parse_spec
from metaopt.errors import InputError, unknown

_LONG = 24  # letters
_MOST_OFFERED = 40


def split(name: str) -> tuple[str, dict[str, str]]:
    """A name's stem and settings. One that is no spec has no settings."""
    try:
        return parse_spec(name)
    except InputError:
        return name, {}


def without(name: str, keys: Collection[str]) -> str:
    """A spec with some of its settings left out."""
    stem, settings = split(name)
    return format_spec(stem, {key: value for key, value in settings.items() if key not in keys})


def stem(name: str) -> str:
    """A name without its settings, and of `folder/mine.py:Mine` the class alone."""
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
