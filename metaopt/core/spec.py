"""Specs: a plugin's name and parameters as one word, such as `pso:pop=30`."""

import re
from collections.abc import Mapping

from metaopt.errors import InputError

# A comma ends a value only if another setting follows, so that paths and lists may hold commas.
_NEXT_SETTING = re.compile(r",(?=\s*[A-Za-z_][\w-]*\s*=)")
QUOTED = r'"(?:[^"]|"")*"'  # as in CSV, for a value that looks as if another setting followed
_PART = re.compile(rf"(?:^|,)([^=,]*=\s*{QUOTED}\s*|.*?)(?={_NEXT_SETTING.pattern}|\Z)", re.DOTALL)
_SETTING = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=(.*)", re.DOTALL)
_FILE = re.compile(r"(.+?\.py:[^:]*|.+?\.py)(?::(.*))?", re.DOTALL | re.IGNORECASE)


def names_a_file(name: str) -> bool:
    """Whether a spec's name is the user's own code, as in `model.py:cost`."""
    return ".py:" in f"{name.lower()}:"


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Split `name:key=value,...` or `file.py:object:key=value,...` into the name and its settings."""
    if not isinstance(spec, str):
        raise InputError(f"a spec is text such as 'pso:pop=30', not {spec!r}")
    name, _, tail = spec.strip().partition(":")
    in_file = _FILE.fullmatch(spec.strip())
    if in_file and "=" not in in_file[1].partition(":")[2]:
        name = in_file[1]
        tail = in_file[2] or ""
    else:
        name = name.strip().lower()
    if not name:
        raise InputError(f"the spec {spec!r} has no name; write it like 'pso:pop=30'")
    settings: dict[str, str] = {}
    if not tail.strip(", "):
        return name, settings
    for part in _PART.findall(tail.rstrip(", ")):
        setting = _SETTING.fullmatch(part)
        if not setting or not setting[2].strip():
            raise InputError(f"cannot read {part!r} in the spec {spec!r}; write each setting as key=value")
        key = setting[1].lower().replace("-", "_")
        if key in settings:
            raise InputError(f"{key} is set twice in the spec {spec!r}")
        text = setting[2].strip()
        settings[key] = text[1:-1].replace('""', '"') if re.fullmatch(QUOTED, text) else text
    return name, settings


def format_spec(name: str, settings: Mapping[str, object]) -> str:
    """The inverse of `parse_spec`."""
    tail = ",".join(f"{key}={_quoted(format_value(value))}" for key, value in settings.items())
    return f"{name}:{tail}" if tail else name


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEXT_SETTING.search(text) or text.startswith('"') else text


def format_value(value: object) -> str:
    """A parameter's value as a spec writes it."""
    if value is None:
        return "auto"
    return str(value).lower() if isinstance(value, bool) else str(value)
