"""Passing a tuple of arrays to compiled code again and again, without numba taking it apart each time.

That costs 0.1 µs an array, which is more than a generation of a cheap algorithm.
"""

import ctypes
from typing import Any

from numba import types
from numba.core.datamodel.models import TupleModel
from numba.extending import NativeValue, intrinsic, register_model, unbox

from metaopt.core.jit import kernel


class Pinned(types.Tuple):
    """A tuple, as the type of an argument that Python passes as a `Pin`."""

    def __new__(cls, members: tuple[Any, ...] = ()) -> "Pinned":
        return object.__new__(cls)

    def __init__(self, members: tuple[Any, ...]) -> None:
        super().__init__(members)
        self.name = f"Pinned{members}"


register_model(Pinned)(TupleModel)


class Pin(int):
    """The address of a tuple's native form. It keeps that memory, and the tuple's arrays, alive."""

    held: tuple[Any, ...]


def pinner(members: tuple[Any, ...]) -> Any:
    """A function that pins tuples of these numba types."""
    context = _store.targetctx  # type: ignore[attr-defined]
    store = _store.compile((types.Tuple(members), types.int64))  # type: ignore[attr-defined]
    memory_type = ctypes.c_byte * context.get_abi_sizeof(context.get_value_type(Pinned(members)))

    def pin(values: tuple[Any, ...]) -> Pin:
        memory = memory_type()
        made = Pin(ctypes.addressof(memory))
        made.held = memory, values
        store(values, made)
        return made

    return pin


@kernel
def _store(values: tuple[Any, ...], address: int) -> None:
    _write(values, address)


@intrinsic
def _write(typing: Any, values: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[0], builder.inttoptr(args[1], args[0].type.as_pointer()), align=1)

    return types.none(values, address), generate


@unbox(Pinned)
def _read(kind: Pinned, pin: Any, call: Any) -> Any:
    native = call.builder.bitcast(call.pyapi.long_as_voidptr(pin), call.context.get_value_type(kind).as_pointer())
    return NativeValue(call.builder.load(native, align=1))
