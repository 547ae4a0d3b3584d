"""One fingerprint of code, for the compile cache, checkpoints and experiments.

It covers an object with all that it calls and reads: bytecode, defaults, closures, globals, classes and instances,
in whichever folder they are. Comments, docstrings, line numbers and folders do not count. An installed library counts
by its version. No fingerprint can see a file that is opened, or a name that is looked up, while the code runs.
"""

import dis
import hashlib
import os
import random
import sys
import sysconfig
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from metaopt.compiler.forms import as_numba
from metaopt.package import PACKAGES, is_ours

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_ATOMS = type(None), type(...), bool, int, float, complex, str, bytes, range, slice
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random  # their state says nothing of the code
_METHODS = FunctionType, staticmethod, classmethod, property, cached_property


def fingerprint(*values: object) -> str:
    """The SHA-256 of functions, classes, plugins or data, with all that they call and read now.

    It is the same in every process that holds the same code and the same values. A global that the code itself
    changes, such as a count of calls, is one of those values, so take the fingerprint before the first call.
    """
    return Walk(values).digest


def source_files(*values: object) -> list[Path]:
    """The files of all the code that `fingerprint` follows, apart from metaopt's own."""
    homes = Walk(values).files
    return sorted({Path(file) for file, module in homes.items() if not is_ours(module) and _is_file(file)})


class Walk:
    """A visit to every object that some values lead to, in an order that depends on nothing but those objects."""

    def __init__(self, values: Iterable[object]) -> None:
        waiting = list(values)[::-1]
        self.reached: dict[int, tuple[int, Any]] = {}  # holds on to each object, or its id could be used again
        self.files: dict[str, str] = {}  # with the name of their module
        self.strings: dict[str, None] = {}  # in the order in which they were met
        asked_for = (value for value in waiting if callable(value) or is_dataclass(value))  # even if it is installed
        self._followed = {*PACKAGES, *(_package(getattr(value, "__module__", "")) for value in asked_for)}
        self._followed -= {"", "numba", "numpy", "scipy", *sys.stdlib_module_names}
        self._overloads = overloads()
        digest = hashlib.sha256()
        while waiting:
            value = waiting.pop()
            if type(value) in _ATOMS:
                digest.update(f"{value!r},".encode())
                if type(value) is str:
                    self.strings[value] = None
            elif type(value) is memoryview:
                digest.update(value)
            elif type(value) in weakref.ProxyTypes:
                continue
            elif id(value) in self.reached:
                digest.update(b"@%d," % self.reached[id(value)][0])
            else:
                if not isinstance(value, tuple | frozenset):  # Python shares equal constants as it pleases
                    self.reached[id(value)] = len(self.reached), value
                parts = [*self._parts(value), *self._overloads.get(id(value), ())]
                digest.update(f"{type(value).__name__} of {len(parts)},".encode())
                waiting += reversed(parts)
        self.digest = digest.hexdigest()

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind in (tuple, list):
            return value
        if isinstance(value, np.ndarray | np.generic) and kind.__module__ == "numpy":
            cells = value.tolist() if value.dtype.hasobject else memoryview(value.tobytes())
            return value.shape, str(value.dtype), value.flags.c_contiguous, value.flags.f_contiguous, cells
        if isinstance(value, set | frozenset):
            return sorted(repr(each) if type(each) in _ATOMS else fingerprint(each) for each in value)
        if (source := made_from(value)) is not None:
            self._followed.add(_package(getattr(source[0], "__module__", "")))  # compiled code is copied into callers
            self._followed.discard("numba")
            return source
        if isinstance(value, CodeType):
            return _instructions(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType | type) and self._is_library(_home(value)):
            return value.__qualname__, *_release(_home(value)), *filter(callable, _captured(value))  # a decorator's
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        return kind, *self._state(value)

    def _is_library(self, module: str) -> bool:
        package = _package(module)
        if package in self._followed:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or getattr(sys.modules.get(module), "__file__", None)
        return package != "__main__" and (is_installed(file) if file else package in sys.stdlib_module_names)

    def _module(self, module: ModuleType) -> Iterable[object]:
        """Return a library's name and version. The members of any other module count where a function names them."""
        if self._is_library(module.__name__):
            return module.__name__, *_release(module.__name__)
        self.files[getattr(module, "__file__", None) or ""] = module.__name__
        return ()

    def _function(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        names = names_in(function.__code__)
        self.files[code.co_filename] = _home(function)
        yield from (*_instructions(code, function.__doc__), function.__defaults__, function.__kwdefaults__)
        found = [*_captured(function), *_members(function.__globals__, names)]
        for each in found:  # grows, to follow `package.module.name`
            if isinstance(each, ModuleType) and not self._is_library(each.__name__):
                members = _members(vars(each), names)
                if is_ours(_home(function)):  # we name no submodule this way, and it is there only once imported
                    members = [member for member in members if not isinstance(member, ModuleType)]
                found += [new for new in members if not any(new is old for old in found)]
            elif isinstance(each, ModuleType):  # someone may have taught numba one of the library's functions
                yield [self._overloads[id(new)] for new in _members(vars(each), names) if id(new) in self._overloads]
        yield from found
        yield [self._overloads[name] for name in names if name in self._overloads]
        for module in _imported_inside(code):
            is_followed = is_ours(module) or not is_installed(_file_of(_package(module)) or "")
            if is_followed and (file := _file_of(module)):  # by its text, since it may not have run yet
                self.files[file] = module
                yield Path(file).read_bytes()

    def _class(self, kind: type) -> Iterator[object]:
        self.files[getattr(sys.modules.get(kind.__module__), "__file__", None) or ""] = kind.__module__
        yield from (kind.__name__, kind.__bases__)
        for name, member in sorted(vars(kind).items()):
            is_generated = getattr(getattr(member, "__code__", None), "co_filename", "") == "<string>"
            if not is_generated and (isinstance(member, _METHODS) or not name.startswith(("__", "_abc_"))):
                yield name, member

    def _state(self, value: Any) -> Iterable[object]:
        kind = type(value)
        is_library = self._is_library(_home(kind))
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if (is_library or is_ours(_home(kind))) and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if isinstance(value, Mapping):
            return value.items()
        if isinstance(value, tuple | list):
            return value
        if is_dataclass(value):
            return [getattr(value, field.name, None) for field in fields(value)]
        if isinstance(value, _GENERATORS):
            return ()
        try:
            return _as_pickled(value) if is_library else [object.__getstate__(value)]
        except Exception:  # a lock, an open file or the like, which its type stands for
            return ()


def made_from(value: object) -> list[Any] | None:
    """The functions and options that one of numba's objects is compiled from; None for any other object."""
    return _wrappers().made_from(as_numba(value))


def overloads() -> dict[int | str, list[object]]:
    """The implementations that were added to numba, by the id of the function or the name of the method."""
    return _wrappers().overloads()


@cache
def _wrappers() -> ModuleType:
    """The module that sees through numba's objects. It imports numba, which most runs do without."""
    from metaopt.compiler import fast

    return import_module("metaopt.compiler.fast.wrappers" if fast.is_usable() else "metaopt.compiler.public")


def _as_pickled(value: Any) -> Iterable[object]:
    reduced = [value.__name__] if isinstance(value, np.ufunc) else value.__reduce_ex__(4)
    return [reduced] if isinstance(reduced, str) else [list(x) if isinstance(x, Iterator) else x for x in reduced]


def _members(namespace: dict[str, Any], names: Iterable[str]) -> list[object]:
    """The named globals of a module. Our own constants are in capitals; our other data is a cache."""
    is_foreign = not is_ours(namespace.get("__name__"))
    found = ((name, namespace[name]) for name in names if name in namespace and not name.startswith("__"))
    return [
        value
        for name, value in found
        if is_foreign or name.isupper() or callable(value) or isinstance(value, ModuleType)
    ]


def _captured(function: object) -> Iterator[object]:
    if not isinstance(function, FunctionType):
        return
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            yield None


def _instructions(code: CodeType, docstring: str | None = None) -> tuple[object, ...]:
    constants = (None, *code.co_consts[1:]) if docstring and code.co_consts[:1] == (docstring,) else code.co_consts
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code.co_code, code.co_exceptiontable, repr((code.co_names, arguments)), constants


def _nested(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if isinstance(each, CodeType) for inner in _nested(each))]


@cache
def names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that code mentions, in its inner functions too."""
    return tuple(sorted({name for each in _nested(code) for name in each.co_names}))


@cache
def _imported_inside(code: CodeType) -> list[str]:
    importing = (each for each in _nested(code) if dis.opmap["IMPORT_NAME"] in each.co_code[::2])
    found = {step.argval for each in importing for step in dis.get_instructions(each) if step.opname == "IMPORT_NAME"}
    return sorted(found - {""})


def _file_of(module: str) -> str | None:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return None
    return spec.origin if spec and _is_file(spec.origin or "") else None


def is_installed(file: str) -> bool:
    """Whether a file belongs to an installed library, and not to the user's own code."""
    if "site-packages" in file or "dist-packages" in file or file.startswith(_STANDARD_LIBRARY):
        return True
    return os.path.isabs(file) and _is_in_distribution(os.path.dirname(file))


@cache
def _is_in_distribution(folder: str) -> bool:
    """Whether a folder is part of a package that pip has installed somewhere else, as with `--target`."""
    parent, name = os.path.split(folder)
    if not name:
        return False
    is_package = os.path.exists(os.path.join(folder, "__init__.py"))
    return is_package and (any(Path(parent).glob(f"{name}-*.dist-info")) or _is_in_distribution(parent))


def _is_file(file: str) -> bool:
    return file.endswith(".py") and Path(file).is_file()


def _home(value: FunctionType | type) -> str:
    """The module that it was written in, which `functools.wraps` hides."""
    name = value.__globals__.get("__name__", "") if isinstance(value, FunctionType) else value.__module__
    return name if isinstance(name, str) else "builtins"


def _package(module: object) -> str:
    return module.partition(".")[0] if isinstance(module, str) else ""


def _release(module: str) -> tuple[str, str]:
    package = sys.modules.get(_package(module))
    return _package(module), str(vars(package).get("__version__", "") if package else "")
