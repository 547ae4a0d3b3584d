"""The fingerprint of a problem's functions, by which a log knows whether its values may be out of date."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import FunctionType

from metaopt.compiler.fingerprint import Walk, fingerprint
from metaopt.core.problem import Problem
from metaopt.package import is_ours

_DIGITS = 8  # of each part, which stands in every row of a log
_MOST_PARTS = 4  # for files; more than these share one part
_MOST_NAMES = 2000  # of the strings that are tried as the names of files


def fingerprint_of(problem: Problem, log: Path) -> list[str]:
    """Return a hash of the functions with their arguments and options, and then one for each file that they name.

    Take it before the first call, since a function may change its own state.
    """
    options = [choice.options for choice in problem.space.choices.values()]
    roots = [problem.fun, problem.args, problem.constraints, options, problem.vectorized]
    walk = Walk(roots)
    if late := list(_state_imported_inside(walk)):
        walk = Walk([*roots, *late])
    files = sorted(set(_named_files(walk, log)))
    parts = [fingerprint(*files)] if len(files) > _MOST_PARTS else [fingerprint(each) for each in files]
    return [part[:_DIGITS] for part in (walk.digest, *parts)]


def still_holds(stored: list[str], present: list[str]) -> bool:
    """Whether nothing in a stored fingerprint has changed. A file that has appeared since is the function's output."""
    return bool(stored) and set(stored) <= set(present)


def _state_imported_inside(walk: Walk) -> Iterator[object]:
    """Yield the globals of loaded modules that a function imports in its body. A walk sees only their text."""
    from metaopt.evaluation.pools.modules import imports_in_code, is_users

    for _, value in walk.reached.values():
        if not isinstance(value, FunctionType) or is_ours(value.__module__):
            continue
        for statement in imports_in_code(value.__code__, value.__globals__.get("__package__")):
            for name in statement.modules:
                if name in sys.modules and is_users(sys.modules[name]):
                    yield from (each for key, each in vars(sys.modules[name]).items() if not key.startswith("__"))


def _named_files(walk: Walk, log: Path) -> Iterator[tuple[str, int, int]]:
    """Yield the name, size and time of each file that a string or a path names, from here or from beside the code."""
    folders = {"", *(os.path.dirname(file) for file, module in walk.files.items() if not is_ours(module))}
    paths = [str(value) for _, value in walk.reached.values() if isinstance(value, Path)]
    for name in islice([*paths, *walk.strings], _MOST_NAMES):
        for folder in folders:
            path = os.path.join(folder, name)
            with suppress(OSError, ValueError):
                about = os.stat(path)
                if stat.S_ISREG(about.st_mode) and os.path.realpath(path) != os.path.realpath(log):
                    yield os.path.basename(name), about.st_size, about.st_mtime_ns
