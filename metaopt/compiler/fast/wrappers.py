"""The Python behind numba's objects: what a dispatcher, a ufunc, a cfunc, a jitclass or an overload was made from."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.typing.templates import Signature, builtin_registry
from numba.experimental.jitclass.base import JitClassType
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from metaopt.package import is_ours


def made_from(value: Any) -> list[Any] | None:
    """The functions and options that one of numba's objects is compiled from; None for any other object."""
    if isinstance(value, Dispatcher):
        declared = [] if value._can_compile else [str(each) for each in value.nopython_signatures]
        return [value.py_func, value.targetoptions, str(value.locals), declared]
    if isinstance(value, DUFunc):
        return [value._dispatcher.py_func, value._dispatcher.targetoptions, value.types if value._frozen else []]
    if isinstance(value, GUFunc):
        return [value.gufunc_builder.py_func, value.gufunc_builder.signature]
    if isinstance(value, CFunc):
        return [value._pyfunc, str(value._sig)]
    if isinstance(value, _Intrinsic):
        return [value._defn]
    if isinstance(value, JitClassType):
        return _members(value.class_type)
    if kind := getattr(getattr(type(value), "_numba_type_", None), "class_type", None):  # an instance of a jitclass
        return [*_members(kind), *(getattr(value, field) for field in kind.struct)]
    if isinstance(value, types.Type | Signature | ir.Type):  # by name, since they cache what they are asked
        return [str(value).partition("#")[0]]
    return None


def _members(kind: types.ClassType) -> list[object]:
    fields = [(name, str(field).partition("#")[0]) for name, field in kind.struct.items()]  # after # comes an address
    return [fields, kind.jit_methods, kind.jit_props, kind.jit_static_methods]


def overloads() -> dict[int | str, list[object]]:
    """The implementations that were added to numba, by the id of the function or the name of the method."""
    return _overloads(len(builtin_registry.globals), len(builtin_registry.attributes))


@lru_cache(maxsize=1)
def _overloads(*registered: int) -> dict[int | str, list[object]]:
    templates: list[tuple[int | str, object]] = [
        (getattr(each, "_attr", ""), each) for each in builtin_registry.attributes
    ]
    templates += [
        (id(stub), each) for stub, kind in builtin_registry.globals for each in getattr(kind, "templates", ())
    ]
    found = defaultdict(list)
    for key, template in templates:
        implementation = getattr(template, "_overload_func", None)
        module = getattr(implementation, "__module__", None) or ""
        is_stand_in = isinstance(key, str) and is_ours(module)  # of a user's method, added while it is compiled
        if implementation and not module.startswith("numba.") and not is_stand_in:
            found[key].append(implementation)
    return dict(found)
