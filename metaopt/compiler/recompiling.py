"""A plain function, and all that it reads, in a form that numba compiles. The user's own objects stay as they are."""

import operator
from collections import namedtuple
from collections.abc import Mapping
from functools import cache, partial
from numbers import Real
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted, overload

from metaopt.compiler.backend import Dispatcher, callee
from metaopt.compiler.fingerprint import is_installed, names_in, overloads
from metaopt.package import is_ours

OPTIONS = {"nopython": True, "error_model": "numpy", "fastmath": False, "boundscheck": True, "allocates": True}


@cache
def fields_class(names: tuple[str, ...]) -> Any:
    """A named tuple that stands for a dict with these keys: compiled code reads it as `p["rate"]`."""
    made = namedtuple("Fields", names, rename=True)  # type: ignore[misc]
    made.metaopt_keys = names  # type: ignore[attr-defined]
    return made


def as_fields(values: Mapping[str, Any]) -> Any:
    return fields_class(tuple(values))(*values.values())


@overload(operator.getitem, prefer_literal=True)
def _by_key(fields, key):  # type: ignore[no-untyped-def]
    keys = getattr(getattr(fields, "instance_class", None), "metaopt_keys", ())
    if isinstance(key, types.StringLiteral) and key.literal_value in keys:
        index = keys.index(key.literal_value)
        return lambda fields, key: fields[index]
    return None


class Translator:
    """Turns helper functions into compiled ones, lists of numbers into arrays, and dicts into named tuples."""

    def __init__(self, function: Any) -> None:
        self._made: dict[int, Any] = {}
        self._package = (getattr(function, "__module__", None) or "").partition(".")[0]  # even if it is installed

    def __call__(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """`names` are those that the code which reads the value mentions, for the members of a module."""
        is_compiled = is_jitted(value) or isinstance(value, Dispatcher)
        function = value.py_func if is_compiled and not is_ours(value.__module__) else value
        if isinstance(function, FunctionType) and (function is not value or self._is_users(function)):
            return self._made.get(id(function)) or self._function(function)
        if isinstance(value, ModuleType) and self._is_users(value):
            return self._module(value, names)
        if isinstance(value, partial) and not is_installed(
            getattr(getattr(value.func, "__code__", None), "co_filename", "")
        ):
            return self._partial(value)
        if type(value) is dict and value and all(isinstance(key, str) for key in value):
            return as_fields({key: self(each) for key, each in value.items()})
        if type(value) in (list, range) and _holds_numbers(value):
            return np.array(value)
        if type(value) in (list, tuple):
            return tuple(map(self, value))
        if getattr(value, "ndim", 0) == 1 and hasattr(value, "to_numpy"):  # a column of a table
            value = value.to_numpy()
        return value.copy() if type(value) is np.ndarray else value  # numba keeps only the address of a large one

    def _is_users(self, value: FunctionType | ModuleType) -> bool:
        namespace = vars(value) if isinstance(value, ModuleType) else value.__globals__
        name, file = namespace.get("__name__", ""), namespace.get("__file__")
        if id(value) in overloads() or name.partition(".")[0] in ("numpy", "numba", "scipy"):
            return False
        is_python = isinstance(value, FunctionType) or (file or "").endswith(".py") or hasattr(value, "__path__")
        return name.partition(".")[0] == self._package or (is_python and not is_installed(file or ""))

    def _function(self, function: FunctionType) -> Any:
        names, namespace = names_in(function.__code__), dict(function.__globals__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        defaults = function.__defaults__ and tuple(map(self, function.__defaults__))
        copy = FunctionType(function.__code__, namespace, function.__name__, defaults, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._made[id(function)] = made = callee(copy, OPTIONS)  # before what it reads, which may be itself
        namespace.update({name: self(namespace[name], names) for name in names if name in namespace})
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self(original.cell_contents, names)
        return made

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> ModuleType:
        copy, others = ModuleType(module.__name__), vars(module).keys() & set(names)
        for name in others:  # a module may name itself, or a package above it
            vars(copy)[name] = self(vars(module)[name], tuple(each for each in names if each != name))
        return copy

    def _partial(self, function: partial[Any]) -> Any:
        first = {f"_first{k}": each for k, each in enumerate(function.args)}
        arguments = [*first, "x", *(f"{name}={name}" for name in function.keywords)]
        namespace = {"__name__": __name__, "_function": function.func, **first, **function.keywords}
        return self._function(eval(f"lambda x: _function({', '.join(arguments)})", namespace))


def _holds_numbers(items: Any) -> bool:
    """Whether a list is a row or a table of numbers."""
    if len(items) and all(type(each) is list and len(each) == len(items[0]) for each in items):
        return all(map(_holds_numbers, items))
    return bool(len(items)) and all(isinstance(each, Real) for each in items)
