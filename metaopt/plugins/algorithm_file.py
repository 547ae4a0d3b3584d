"""The user's own algorithm: a subclass of `Algorithm` in a Python file, named as `mine.py:Mine`.

`pickle` stores it with the text of its file and of the modules beside it, so that an `Optimizer` loads anywhere.
"""

import copyreg
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from metaopt.core.algorithm import Algorithm
from metaopt.core.entry_points import from_files
from metaopt.errors import InputError, unknown
from metaopt.plugins.user_code import Sources, load_module, local_sources, split_source, write_files


def algorithms_in(module: ModuleType) -> list[str]:
    """The names of the algorithms that a module defines, and does not merely import."""
    classes = {name: value for name, value in vars(module).items() if isinstance(value, type)}
    return [
        name for name, kind in classes.items() if issubclass(kind, Algorithm) and kind.__module__ == module.__name__
    ]


def names_an_algorithm(source: str) -> bool:
    """Whether `file.py:name` is meant as an algorithm, and not as a problem. This runs the file."""
    path, name = split_source(source)
    if not path.is_file():
        return False
    module = load_module(path)
    defined = algorithms_in(module)
    return bool(defined) and (name in defined or name not in vars(module))


def algorithm_class(source: str) -> type[Algorithm]:
    """The class that `mine.py:Mine` names, or the only algorithm in `mine.py`."""
    path, name = split_source(source)
    absolute = path.absolute()  # before the file runs, since it may change the working directory
    defined = algorithms_in(load_module(path))
    if not defined:
        raise InputError(f"{path} defines no algorithm: write one as `class Mine(metaopt.Algorithm):`")
    if not name:
        if len(defined) > 1:
            raise InputError(f"say which algorithm in {path}: {' or '.join(f'{path}:{each}' for each in defined)}")
        source = f"{source.removesuffix(':')}:{defined[0]}"
    elif name not in defined:
        raise InputError(f"{path}: {unknown('algorithm', name, defined)}")
    return _adopt(source, absolute)


def _adopt(source: str, path: Path) -> type[Algorithm]:
    """Return the class in the file at `path`. It then has the name `source`, and is pickled with its file."""
    kind = getattr(load_module(path), split_source(source)[1])
    from_files[kind] = source
    copyreg.pickle(kind, partial(_reduce, source, str(path), tuple(local_sources(path).items())))
    return kind


def _reduce(
    source: str, path: str, sources: Sources, algorithm: Algorithm
) -> tuple[Callable[..., Algorithm], tuple[object, ...]]:
    return _revive, (source, path, sources, algorithm.changed)


def _revive(source: str, path: str, sources: Sources, settings: dict[str, object]) -> Algorithm:
    return _carried_class(source, path, sources)(**settings)


@cache
def _carried_class(source: str, path: str, sources: Sources) -> type[Algorithm]:
    return _adopt(source, _located(Path(path), sources)[0])


@cache
def _located(path: Path, sources: Sources) -> tuple[Path, TemporaryDirectory[str] | None]:
    """Return the file itself if it is here with these `local_sources`, or else a copy, with its folder."""
    with suppress(OSError):
        if tuple(local_sources(path).items()) == sources:
            return path, None
    folder = TemporaryDirectory(prefix="metaopt-")
    write_files(dict(sources), Path(folder.name))
    return Path(folder.name, sources[0][0]), folder
