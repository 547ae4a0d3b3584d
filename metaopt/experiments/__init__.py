"""Benchmarks and sweeps: a plan of keyed tasks, one runner, and a store that lets it resume."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metaopt.experiments.api import bench, sweep

__all__ = ["bench", "sweep"]


def __getattr__(name: str) -> Any:
    """Import on first use: a worker, or a plugin that declares a suite, needs little of this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
