"""The Python behind numba's objects, as far as their public attributes show it."""

from typing import Any

from llvmlite import ir
from numba import types


def made_from(value: Any) -> list[Any] | None:
    """The functions and options that one of numba's objects is compiled from; None for any other object."""
    if isinstance(value, types.Type | ir.Type):  # by name, since they cache what they are asked
        return [str(value).partition("#")[0]]
    if not str(type(value).__module__).startswith(("numba.", "metaopt.compiler.")):
        return None
    if hasattr(value, "py_func"):
        return [value.py_func, value.targetoptions]
    if hasattr(value, "__wrapped__"):  # a ufunc, a cfunc or an intrinsic
        return [value.__wrapped__]
    return None


def overloads() -> dict[int | str, list[Any]]:
    """Nothing, since numba has no public list of the implementations that were added to it."""
    return {}
