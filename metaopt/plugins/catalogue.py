"""What is installed, read from the plugins' source: importing them would take numba and seconds."""

import __future__

import ast
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint
from importlib.util import resolve_name
from typing import Any

from metaopt.core import entry_points
from metaopt.plugins import registry

GROUPS = "metaopt.groups"  # a package announces a plugin group of its own here, as `title = entry.point.group`
DISTRIBUTION = "metaopt-numba"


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
        text = own or module_docstring(module)
    except Exception as error:  # a broken plugin spoils only itself
        return f"(broken: {type(error).__name__}: {error})"
    return " ".join(text.partition("\n\n")[0].split())


def module_docstring(module: str) -> str:
    return ast.get_docstring(_source(module)) or ""


def declared(group: str, name: str) -> Any:
    """A class with the plugin's docstring and parameters. Another package's is imported, which shows any fault."""
    point = entry_points.registered(group)[name]
    return _outline(point.module, point.attr) if distribution(point) == DISTRIBUTION else registry.load(group, name)


def _outline(module: str, name: str) -> Any:
    """A class without its methods, whose bases are outlines too."""
    module, node = _definition(module, name)
    if module in sys.modules or not isinstance(node, ast.ClassDef):
        return getattr(import_module(module), name)
    return _outline_of(module, node)


@cache
def _outline_of(module: str, node: ast.ClassDef) -> type:
    names = _Globals(module)
    fields = {
        ast.unparse(line.target): line
        for line in node.body
        if isinstance(line, ast.AnnAssign) and "ClassVar" not in ast.unparse(line.annotation)
    }
    members = {field: names.evaluate(line.value) for field, line in fields.items() if line.value}
    members["__annotations__"] = {field: names.evaluate(line.annotation) for field, line in fields.items()}
    bases = tuple(_outline(module, ast.unparse(base)) for base in node.bases)
    return type(node.name, bases, members | {"__doc__": ast.get_docstring(node), "__module__": module})


class _Globals(dict[str, Any]):
    """A module's constants and plain functions, each run alone when a declaration names it."""

    def __init__(self, module: str) -> None:
        self.module = module

    def evaluate(self, expression: ast.expr) -> Any:
        return eval(compile(ast.Expression(expression), self.module, "eval"), self)

    def __missing__(self, name: str) -> Any:
        module, node = _definition(self.module, name)
        if node is None and module == self.module:
            raise KeyError(name)  # one of Python's own, such as `tuple`
        is_plain = isinstance(node, ast.Assign | ast.AnnAssign | ast.FunctionDef)
        if module in sys.modules or node is None or not is_plain or getattr(node, "decorator_list", None):
            return getattr(import_module(module), name)
        home = _Globals(module)
        exec(compile(ast.Module([node], []), module, "exec", __future__.annotations.compiler_flag), home)
        return home[name]


def _definition(module: str, name: str, hops: int = 5) -> tuple[str, ast.stmt | None]:
    """The module and the statement that give a name its value, following `from ... import`."""
    for node in reversed(_source(module).body):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if (alias.asname or alias.name) == name and hops:
                    home = resolve_name("." * node.level + (node.module or ""), _find(module).parent)
                    return _definition(home, alias.name, hops - 1)
        elif name in _names_bound(node):
            return module, node
    return module, None


def _names_bound(node: Any) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
    return [getattr(node, "name", "")]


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
