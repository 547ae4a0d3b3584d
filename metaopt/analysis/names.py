"""The names of cases and competitors, which are specs as a rule, but may be any text."""

from collections.abc import Collection

import pandas as pd

from metaopt.core.spec import format_spec, parse_spec
from metaopt.errors import InputError


def split(name: str) -> tuple[str, dict[str, str]]:
    """A name's stem and settings. One that is no spec has no settings."""
    try:
        return parse_spec(name)
    except InputError:
        return name, {}


def without(name: str, keys: Collection[str]) -> str:
    stem, settings = split(name)
    return format_spec(stem, {key: value for key, value in settings.items() if key not in keys})


def stems(names: pd.Series) -> pd.Series:
    """Each name up to its settings."""
    return names.str.replace(r":.*", "", regex=True)
