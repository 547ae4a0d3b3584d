"""`metaopt list`: what is installed, and one plugin in full."""

import ast
import inspect
import re
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint
from importlib.util import resolve_name
from typing import Any

import click

from metaopt.cli.output import json_option, print_json, print_table, say
from metaopt.core import entry_points
from metaopt.core.parameters import Parameter, Plugin, parameters
from metaopt.core.spec import format_value, names_a_file, parse_spec
from metaopt.errors import InputError, unknown
from metaopt.plugins import registry
from metaopt.plugins.user_code import load_module, split_source

PARAMETER_COLUMNS = "parameter", "default", "legal values", "tuning range", "meaning"
_SHARED_DEPARTURES = """\
Every algorithm works in the unit cube, so its steps are shares of each range. Unless its notes say otherwise:
- Points are clipped to the bounds, and rounded where a variable is discrete. A permutation is the order of its keys.
- An infeasible point ranks after the feasible ones, by its violation. Points are moved onto linear constraints.
- With workers, a default population is rounded up to fill them.
- A search that has ended, or that proposes only known points, starts again while the budget lasts."""


@click.command("list")
@click.argument("name", required=False)
@json_option
def list_plugins(name: str | None, as_json: bool) -> None:
    """Show the algorithms, problems and other plugins, or one in full.

    NAME is a plugin, as `pso`, or several, as `de+sqp`; a kind of plugin, as `problems`; your own algorithm, as
    `mine.py:Mine`; or `model.py`, for the options of your own function.
    """
    groups = registry.groups()
    names = [parse_spec(turn)[0] for turn in registry.turns_of(name)] if name else []
    name = "+".join(names) or None
    if name is None or name in groups:
        entries = {title: _entries(group) for title, group in groups.items() if name in (None, title)}
        if as_json:
            print_json(entries)
        else:
            _show_listing(entries)
    else:
        plugins = [plugin for each in dict.fromkeys(names) for plugin in _named(each)]
        if as_json:
            print_json({"name": name, "plugins": plugins})
        else:
            _show_plugins(plugins)


def _entries(group: str) -> list[dict[str, str]]:
    return [
        {"name": name, "summary": read_summary(point), "section": read_section(point)}
        for name, point in entry_points.registered(group).items()
    ]


def _show_listing(by_title: dict[str, list[dict[str, str]]]) -> None:
    for title, entries in by_title.items():
        for section in sorted({entry["section"] for entry in entries}):
            rows = [[entry["name"], entry["summary"]] for entry in entries if entry["section"] == section]
            print_table([title.replace("-", " "), section], rows)
            say()
    say("`metaopt list NAME` shows the parameters of one, and its notes.")


def _named(name: str) -> list[dict[str, Any]]:
    """Describe each plugin of this name, which an algorithm, a problem and others may share."""
    if names_a_file(name):
        return _in_file(name)
    groups = registry.groups()
    homes = {title: group for title, group in groups.items() if name in entry_points.registered(group)}
    if not homes:
        raise unknown("name", name, set(groups).union(*map(entry_points.registered, groups.values())))
    found = []
    errors = []
    for title, group in homes.items():
        try:
            found.append(describe(title, name, registry.load(group, name)))
        except InputError as error:
            errors.append(error)
            found.append({"name": name, "group": title, "summary": str(error), "parameters": [], "notes": ""})
    if len(errors) == len(homes):
        raise errors[0]
    return found


def _in_file(name: str) -> list[dict[str, Any]]:
    """The algorithms that a file defines or, failing those, the options with which its function is solved."""
    from metaopt.plugins.algorithm_file import algorithm_class, algorithms_in, names_an_algorithm
    from metaopt.plugins.user_file import UserFile

    if not names_an_algorithm(name):
        return [describe("problems", name, UserFile)]
    path, wanted = split_source(name)
    sources = [name] if wanted else [f"{name.removesuffix(':')}:{each}" for each in algorithms_in(load_module(path))]
    return [describe("algorithms", source, algorithm_class(source)) for source in sources]


def describe(title: str, name: str, plugin: object) -> dict[str, Any]:
    """A plugin's summary, its parameters, and the notes in its own and its module's docstring."""
    summary, _, more = inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")
    # A module's first paragraph is its title, which says no more than the summary.
    module = (inspect.getdoc(sys.modules[plugin.__module__]) or "").partition("\n\n")[2]
    declared = parameters(plugin) if isinstance(plugin, type) and issubclass(plugin, Plugin) else {}
    return {
        "name": name,
        "group": title,
        "summary": " ".join(summary.split()),
        "parameters": [_declaration(each) for each in declared.values() if (each.name, each.default) != ("source", "")],
        "notes": "\n\n".join(filter(None, [more, module])),
    }


def _declaration(parameter: Parameter) -> dict[str, object]:
    return vars(parameter) | {"type": parameter.type.__name__, "legal": parameter.legal}


def parameter_row(declared: dict[str, Any]) -> list[str]:
    """A parameter from `describe`, under `PARAMETER_COLUMNS`."""
    tune = ""
    if declared["tune"]:
        tune = "{:g} to {:g}".format(*declared["tune"])
        if declared["log"]:
            tune += ", log"
    return [declared["name"], format_value(declared["default"]), declared["legal"], tune, declared["help"]]


def _show_plugins(plugins: list[dict[str, Any]]) -> None:
    for k, plugin in enumerate(plugins):
        kind = plugin["group"].replace("-", " ").removesuffix("s")
        if k:
            say("\n")
        say(f"{plugin['name']} ({kind}): {plugin['summary']}")
        if rows := [parameter_row(declared) for declared in plugin["parameters"]]:
            say()
            print_table(["parameter", "default", "meaning"], (_narrow(*row) for row in rows))
        if plugin["notes"]:
            say("\n" + _reflowed(plugin["notes"]))
    if any(plugin["group"] == "algorithms" for plugin in plugins):
        say("\n" + _SHARED_DEPARTURES)


def _narrow(name: str, default: str, legal: str, tune: str, meaning: str) -> list[str]:
    """A parameter's row in three columns, since five do not fit a terminal."""
    values = f"{legal}; tune from {tune}" if tune else legal
    return [name, default, meaning if values == "text" else f"{meaning} ({values})"]


def _reflowed(notes: str) -> str:
    """A docstring with one line for each paragraph and each item of a list, to be wrapped to the terminal."""
    return re.sub(r"(?<=\S)\n(?![-*] |\n| {4}) *", " ", notes) if sys.stdout.isatty() else notes


def read_summary(point: EntryPoint) -> str:
    """The first paragraph of a plugin's docstring, or failing that of its module's, on one line.

    It is read from the source, since importing every plugin would take seconds.
    """
    try:
        module, node = _definition(point.module, point.attr)
        own = ast.get_docstring(node) if isinstance(node, ast.ClassDef | ast.FunctionDef) else None
        text = own or ast.get_docstring(_source(module)) or ""
    except Exception as error:  # a broken plugin spoils only itself
        return f"(broken: {type(error).__name__}: {error})"
    return " ".join(text.partition("\n\n")[0].split())


def read_section(point: EntryPoint) -> str:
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
