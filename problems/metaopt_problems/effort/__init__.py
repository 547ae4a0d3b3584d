"""Software effort estimation: `load` reads a table of past projects, and `model` makes an estimator."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metaopt_problems.effort.models.regressor import model
    from metaopt_problems.effort.tables import load

__all__ = ["load", "model"]

_HOMES = {"load": "tables", "model": "models.regressor"}


def __getattr__(name: str) -> object:
    """Import on first use, since `metaopt --help` has no time for pandas or scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
