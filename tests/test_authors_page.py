"""docs/authors.md, with the docstrings in docs/api.md, truly lists all that an algorithm may use."""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/authors.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^### `(.+?)`$(.*?)(?=^##|\Z)", PAGE, re.M | re.S))
MODULES = dict(re.findall(r"^\| `(metaopt[\w.]+)` \|(.*)", PAGE, re.M))
FROM_DOCSTRINGS = re.findall(r"docstring of function (\S+)\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
NAME = re.compile(r"`(\w+)(\(.*?\))?`")

FOR_THE_ENGINE = {"metaopt.core.random": {"Rng", "next_word"}}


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


@pytest.mark.parametrize("home", SECTIONS)
def test_each_name_that_opens_a_row_or_an_item_exists_with_these_arguments(home):
    found = resolve_name(home)
    openings = re.findall(r"^(?:\| [^|]*|- `.*?`)", SECTIONS[home], re.M)
    for name, written in NAME.findall(" ".join(openings)):
        assert name in public(home) or hasattr(found, name)
        assert not written or written == arguments(getattr(found, name)), name


def test_each_function_that_is_left_to_its_docstring_has_one():
    left = [f"{home}.{name}" for home, name in FROM_DOCSTRINGS if home in MODULES]
    assert [name for name in left if not resolve_name(name).__doc__] == []


@pytest.mark.parametrize("home", SECTIONS | MODULES)
def test_nothing_is_left_out(home):
    wanted = public(home) - FOR_THE_ENGINE.get(home, set())
    if home.endswith(".Space"):  # most of it is the engine's, so it is what the built-in algorithms use
        sources = (path.read_text("utf-8") for path in ROOT.glob("metaopt/algorithms/**/*.py"))
        wanted &= {name for source in sources for name in re.findall(r"\bspace\.(\w+)", source)}
    described = {name for name, _ in NAME.findall((SECTIONS | MODULES)[home])}
    described |= {name for module, name in FROM_DOCSTRINGS if module == home}
    assert {name for name in wanted - described if f"{home}.{name}" not in SECTIONS} == set()
