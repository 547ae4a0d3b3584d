"""Tables of projects, read as people save them.

`reading` turns a file into typed columns, `ratings` finds COCOMO's drivers among them, and `roles` says what each of
the others is. `table` makes a table of past projects from those, and `new_projects` reads projects to estimate.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from metaopt_problems.effort.tables.public import BUNDLED, DOWNLOADED
from metaopt_problems.effort.tables.units import Units

if TYPE_CHECKING:
    from metaopt_problems.effort.tables.new_projects import Layout, NewProjects, load_new
    from metaopt_problems.effort.tables.ratings import Drivers, find_drivers
    from metaopt_problems.effort.tables.reading.sizes import three_points
    from metaopt_problems.effort.tables.roles.inputs import given_in
    from metaopt_problems.effort.tables.table import Table, load, read_frame, units_of

__all__ = [
    "BUNDLED",
    "DOWNLOADED",
    "Drivers",
    "Layout",
    "NewProjects",
    "Table",
    "Units",
    "find_drivers",
    "given_in",
    "load",
    "load_new",
    "read_frame",
    "three_points",
    "units_of",
]

_HOMES = {
    "ratings": ("Drivers", "find_drivers"),
    "new_projects": ("Layout", "NewProjects", "load_new"),
    "roles.inputs": ("given_in",),
    "reading.sizes": ("three_points",),
    "table": ("Table", "load", "read_frame", "units_of"),
}


def __getattr__(name: str) -> object:
    """Import on first use, so that commands and recipes can declare their options without pandas."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
