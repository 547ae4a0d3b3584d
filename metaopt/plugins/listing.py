"""What is installed. Summaries are read from the plugins' source, since importing them all would take seconds."""

import ast
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint
from importlib.util import resolve_name

from metaopt.core import entry_points

GROUPS = "metaopt.groups"  # a package announces a plugin group of its own here, as `title = entry.point.group`


def groups() -> dict[str, str]:
    """The entry-point groups by title."""
    announced = {name: point.value for name, point in entry_points.registered(GROUPS).items()}
    return {"algorithms": entry_points.ALGORITHMS, "problems": entry_points.PROBLEMS} | announced


def distribution(point: EntryPoint) -> str:
    """The package that registered a plugin."""
    return point.dist.name if point.dist else ""


def summary(point: EntryPoint) -> str:
    """The first paragraph of a plugin's docstring, or failing that of its module's, on one line."""
    try:
        module, node = _definition(point.module, point.attr)
        own = ast.get_docstring(node) if isinstance(node, ast.ClassDef | ast.FunctionDef) else None
        text = own or ast.get_docstring(_source(module)) or ""
    except Exception as error:  # a broken plugin spoils only itself
        return f"(broken: {type(error).__name__}: {error})"
    return " ".join(text.partition("\n\n")[0].split())


def section(point: EntryPoint) -> str:
    """The `SECTION` of a plugin's module, under which `metaopt list` sets it apart from the rest of its kind."""
    try:
        statements = _source(_definition(point.module, point.attr)[0]).body
    except Exception:  # its summary says what is wrong
        return ""
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name(id="SECTION")], value=ast.Constant(value=str(text))):
                return text
    return ""


def _definition(module: str, name: str, hops: int = 5) -> tuple[str, ast.stmt | None]:
    """The module and the statement that define a class or a function, following `from ... import`."""
    for node in reversed(_source(module).body):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if (alias.asname or alias.name) == name and hops:
                    home = resolve_name("." * node.level + (node.module or ""), _find(module).parent)
                    return _definition(home, alias.name, hops - 1)
        elif isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name:
            return module, node
    return module, None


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
