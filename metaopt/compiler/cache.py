"""Machine code on disk.

numba's own cache misses an edited callee or constant, fails on a damaged file or a read-only folder, and can mix
up entries that two processes write at once. Here an entry is one checksummed file, valid for exactly the code that
it was compiled from, and any trouble with it means compiling again.
"""

import hashlib
import logging
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from metaopt.files.atomic import replacing

_LIBRARIES = {"numba", "numpy", "llvmlite", "scipy", *sys.stdlib_module_names}


class DiskCache(NullCache):
    """The cache of one function."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):
            stored = self._path(signature, context).read_bytes()
            seal, code = stored[:32], stored[32:]
            if seal == self._seal(code):
                return CompileResult._rebuild(context, *pickle.loads(code))
        logging.getLogger("metaopt.compile").info("compiling %s", self._function.__qualname__)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or compiled.lifted:
            return
        with suppress(Exception):
            path, code = self._path(signature, compiled.target_context), dumps(compiled._reduce())
            with replacing(path, durable=False) as scratch:
                scratch.write_bytes(self._seal(code) + code)

    def _path(self, signature: Any, context: Any) -> Path:
        folder = CompileResultCacheImpl(self._function).locator.get_cache_path()
        machine = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK, sys.version, numba.__version__
        variant = hashlib.sha256(repr((_layout(signature), machine, np.__version__)).encode()).hexdigest()[:16]
        module = self._function.__module__.rpartition(".")[2]
        return Path(folder, f"{module}.{self._function.__name__}-{variant}.nbc")

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._source + code).digest()

    @cached_property
    def _source(self) -> bytes:
        return hashlib.sha256(repr(list(_describe(self._function, set()))).encode()).digest()


def _layout(kind: Any) -> object:
    """A type's name does not tell apart named tuples of different modules, nor their fields."""
    if not isinstance(kind, tuple | numba.types.BaseTuple):
        return kind
    return type(kind), getattr(kind, "instance_class", None), getattr(kind, "fields", None), [*map(_layout, kind)]


def _describe(value: Any, seen: set[int]) -> Iterator[object]:
    """All that compiling `value` depends on: its bytecode and, in turn, every function and constant that it names."""
    inner = getattr(value, "py_func", None) or getattr(value, "_defn", None)  # a dispatcher or an intrinsic
    if isinstance(inner, FunctionType):
        value = inner
    if isinstance(value, FunctionType):
        if id(value) not in seen and value.__module__.partition(".")[0] not in _LIBRARIES:
            seen.add(id(value))
            yield _options(value)
            for each in (value.__code__, value.__defaults__, *_named_by(value)):
                yield from _describe(each, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, int | float | complex | str | bytes | np.generic):
        yield value
    else:
        yield getattr(value, "__name__", type(value).__name__), getattr(value, "_fields", None)


def _options(function: FunctionType) -> object:
    options = getattr(function.__globals__.get(function.__name__), "targetoptions", {})
    return [(name, sorted(value) if isinstance(value, set) else value) for name, value in sorted(options.items())]


def _named_by(function: FunctionType) -> list[Any]:
    names = sorted(_names(function.__code__))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    found += [cell.cell_contents for cell in function.__closure__ or ()]
    for each in found:  # grows, to follow `package.module.name`
        if isinstance(each, ModuleType) and each.__name__.partition(".")[0] not in _LIBRARIES:
            members = (vars(each)[name] for name in names if name in vars(each))
            found += [member for member in members if not any(member is known for known in found)]
    return found


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
