"""Tables of projects, read as people save them.

A file becomes rows of cells (`files`, `arff`), the header is found (`header`), the rows below it become typed
columns (`body`, `columns`), and each column gets a role (`targets`, `drivers`, `roles`, `leaks`).
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metaopt_problems.effort.tables.catalog import BUNDLED, DOWNLOADED
from metaopt_problems.effort.tables.units import Units

if TYPE_CHECKING:
    from metaopt_problems.effort.tables.drivers import Drivers, find_drivers
    from metaopt_problems.effort.tables.loading import load, read_frame
    from metaopt_problems.effort.tables.new_projects import Layout, NewProjects, load_new
    from metaopt_problems.effort.tables.table import Table, units_of

__all__ = [
    "BUNDLED",
    "DOWNLOADED",
    "Drivers",
    "Layout",
    "NewProjects",
    "Table",
    "Units",
    "find_drivers",
    "load",
    "load_new",
    "read_frame",
    "units_of",
]

_HOMES = {
    "drivers": ("Drivers", "find_drivers"),
    "loading": ("load", "read_frame"),
    "new_projects": ("Layout", "NewProjects", "load_new"),
    "table": ("Table", "units_of"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that commands and recipes can declare their options without pandas."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
