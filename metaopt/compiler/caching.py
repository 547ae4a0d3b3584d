"""What both caches of machine code share: what an entry is made from, and how trouble is reported."""

import inspect
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
from numba import types

from metaopt.compiler.options import jit_enabled

log = logging.getLogger("metaopt.compile")


class Source(NamedTuple):
    """The function beside whose file machine code is kept, and all else that the code is made from."""

    function: Any
    made_from: object = ()

    @property
    def home(self) -> Callable[..., object]:
        """The plain function behind a partial, a method, an object that can be called, or a numba function."""
        function = inspect.unwrap(getattr(self.function, "func", self.function))
        function = getattr(function, "__func__", function)
        return function if isinstance(function, FunctionType) else type(function).__call__


def describe_types(kind: Any) -> object:
    """Describe numba's types for a cache key. Their names alone do not tell one named tuple from another."""
    if not isinstance(kind, tuple | types.BaseTuple):
        return kind
    members = [describe_types(each) for each in kind]
    return type(kind), getattr(kind, "instance_class", None), getattr(kind, "fields", None), members


def has_entry(function: FunctionType) -> bool:
    """Whether machine code of a function has been stored since its file changed. Only the time of a run rests on it."""
    file = function.__code__.co_filename
    stem = re.compile(rf"{Path(file).stem}\.{function.__name__}(-|_[0-9a-f]{{32}})")  # as either cache names it
    try:
        with jit_enabled():
            folder = Path(numba.njit(function, cache=True).stats.cache_path)
        entries = [folder / name for name in os.listdir(folder) if stem.match(name)]
        return any(entry.stat().st_mtime >= os.path.getmtime(file) for entry in entries)
    except (RuntimeError, OSError):  # no folder is writable
        return False


def warn_of_failure(error: Exception) -> None:
    """Log why the cache could not be read or written, once for each reason."""
    _warn_once(getattr(error, "strerror", None) or str(error) or type(error).__name__)


@cache
def _warn_once(reason: str) -> None:
    log.warning("The cache of machine code failed (%s), so the code is compiled again.", reason)
