"""A kernel bound to its first argument, which compiled code can call without knowing that argument's type.

So the generation loop is compiled once, for all algorithms, spaces and objectives. Binding also spares numba from
taking a tuple of arrays apart at each call from Python, which costs more than a generation of a cheap algorithm.
"""

import ctypes
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from metaopt.compiler.forms import as_numba

# A closure as a kernel holds it. Its first cell is true, unless it is NOTHING. In machine code the cells are the
# addresses of a trampoline, of the kernel, and of its bound argument.
Handle = Any
NOTHING: Handle = (0, 0, 0)

# A closure as Python holds it. It takes its arguments as one tuple.
Caller = Callable[[tuple[object, ...]], int]

# Examples of the usual arguments of a `Signature`.
HANDLE = NOTHING
INT = 0
FLOAT = 0.0
INTS = np.zeros(0, np.int64)
ROW = np.zeros(0)
TABLE = np.zeros((0, 0))


class Binding:
    """A dataclass that keeps closures beside its fields. Those hold addresses, so a pickle has only the fields."""

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]

    def unbind(self) -> None:
        """Drop the closures, so that they are bound anew on their next use."""
        for name in vars(self).keys() - self.__getstate__():
            del vars(self)[name]


class Signature:
    """What a closure takes after its bound argument, by example, and whether it returns a whole number or nothing."""

    def __init__(self, *arguments: object, counts: bool = False) -> None:
        self.arguments = arguments
        self.counts = counts


class Pinned:
    """An array, or a tuple of arrays and numbers, laid out once as compiled code reads it."""

    def __init__(self, value: object) -> None:
        self.value = value
        self._layout = _layouts().layout_of(value)
        self.kind = self._layout.kind
        self._memory = self._layout.memory()
        self._address = ctypes.addressof(self._memory)
        self._layout.store(value, self._address)

    def replace(self, value: object) -> None:
        """Pin another value of the same type in its place. The closures that were bound to it follow."""
        self.value = value
        self._layout.store(value, self._address)

    def bind(self, function: object, signature: Signature) -> Handle:
        """The closure for `invoke`, valid while this lives. NOTHING for a plain function, or a misfit."""
        trampoline, address = self._layout.compiled(function, signature, for_python=False)
        return (trampoline, address, self._address) if address else NOTHING

    def caller(self, function: object, signature: Signature) -> Caller:
        """The closure for Python, valid while this lives. It takes its arguments as one tuple."""
        entry, address = self._layout.compiled(function, signature, for_python=True)
        return partial(entry, address, self._address)


@cache
def _layouts() -> ModuleType:
    """Import `layouts`, and with it numba, which a run in plain Python does without."""
    return import_module("metaopt.compiler.layouts")


def as_dispatcher(function: Any) -> Any:
    """Return a numba function as a dispatcher, or None for plain Python.

    A `cfunc` that raises would return 0, so it is compiled anew.
    """
    if not (hasattr(type(function), "native_name") or hasattr(function, "py_func")):
        return None
    import numba.extending

    from metaopt.compiler.backend import Dispatcher

    function = as_numba(function)
    if hasattr(type(function), "native_name"):  # a cfunc
        return vars(function).setdefault("_metaopt_dispatcher", numba.njit(function.__wrapped__))
    return function if numba.extending.is_jitted(function) or isinstance(function, Dispatcher) else None
