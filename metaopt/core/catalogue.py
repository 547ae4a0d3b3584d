"""What is installed, read from the plugins' source: importing them would take numba and seconds."""

import ast
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint
from importlib.util import resolve_name

from metaopt.core import registry

GROUPS = "metaopt.groups"  # a package announces a plugin group of its own here, as `title = entry.point.group`


def groups() -> dict[str, str]:
    """The entry-point groups by title."""
    announced = {name: point.value for name, point in registry.registered(GROUPS).items()}
    return {"algorithms": registry.ALGORITHMS, "problems": registry.PROBLEMS} | announced


def summary(point: EntryPoint) -> str:
    """The first paragraph of a plugin's docstring, on one line."""
    try:
        text = _docstring(point.module, point.attr)
    except Exception as error:  # a broken plugin spoils only itself
        return f"(broken: {type(error).__name__}: {error})"
    return " ".join(text.partition("\n\n")[0].split())


def _docstring(module: str, name: str | None, hops: int = 3) -> str:
    """That of the definition, following `from ... import`; failing that, the module's."""
    tree = _source(module)
    for node in tree.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name and ast.get_docstring(node):
            return ast.get_docstring(node) or ""
        for alias in node.names if isinstance(node, ast.ImportFrom) and hops else ():
            if (alias.asname or alias.name) == name:
                home = resolve_name("." * node.level + (node.module or ""), _find(module).parent)  # type: ignore[attr-defined]
                return _docstring(home, alias.name, hops - 1)
    return ast.get_docstring(tree) or ""


@cache
def _source(module: str) -> ast.Module:
    get_source = getattr(_find(module).loader, "get_source", lambda _: None)
    return ast.parse(get_source(module) or "")


@cache
def _find(module: str) -> ModuleSpec:
    """As `importlib.util.find_spec`, which would import the packages above the module."""
    package = module.rpartition(".")[0]
    folders = list(_find(package).submodule_search_locations or ()) if package else None
    for finder in sys.meta_path:
        if spec := finder.find_spec(module, folders):
            return spec
    raise ModuleNotFoundError(f"No module named {module!r}")
