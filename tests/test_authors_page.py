"""docs/authors.md has a table for each module or class that an algorithm may use. Each is true and complete."""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
SECTIONS = re.findall(r"^### `(.+?)`$(.*?)(?=^### |\Z)", (ROOT / "docs/authors.md").read_text("utf-8"), re.M | re.S)
TABLES = {home: dict(re.findall(r"^\| `(\w+)(\(.*?\))?` \|", text, re.M)) for home, text in SECTIONS}

# Public, but for the engine.
NOT_FOR_AUTHORS = {
    "metaopt.core.parameters": {"Parameter", "Plugin", "configure", "parameters"},
    "metaopt.core.random": {"Rng", "next_word"},
}


def public(home):
    found = resolve_name(home)
    if inspect.isclass(found):
        names = {*dir(found), *inspect.get_annotations(found), *(each.name for each in fields(found))}
    else:
        own = (name for name, value in vars(found).items() if getattr(value, "__module__", None) == home)
        names = getattr(found, "__all__", own)
    return {name for name in names if not name.startswith("_")}


def arguments(function):
    declared = inspect.signature(getattr(function, "py_func", function)).parameters.values()
    bare = (each.replace(default=each.empty, annotation=each.empty) for each in declared if each.name != "self")
    return f"({', '.join(map(str, bare))})"


@pytest.mark.parametrize("home", TABLES)
def test_each_name_exists_with_these_arguments(home):
    found = resolve_name(home)
    assert TABLES[home]
    for name, written in TABLES[home].items():
        assert name in public(home) or hasattr(found, name)
        assert not written or written == arguments(getattr(found, name)), name


@pytest.mark.parametrize("home", TABLES)
def test_nothing_is_left_out(home):
    wanted = public(home) - NOT_FOR_AUTHORS.get(home, set())
    if home.endswith(".Space"):  # most of it is the engine's, so it is what the built-in algorithms use
        sources = (path.read_text("utf-8") for path in ROOT.glob("metaopt/algorithms/**/*.py"))
        wanted &= {name for source in sources for name in re.findall(r"\bspace\.(\w+)", source)}
    assert {name for name in wanted - TABLES[home].keys() if f"{home}.{name}" not in TABLES} == set()
