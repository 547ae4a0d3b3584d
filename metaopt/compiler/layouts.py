"""Closures in machine code: how a pinned value is laid out, and the trampoline that passes it to a kernel."""

import ctypes
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from metaopt.compiler.backend import address_of, call_address, type_key
from metaopt.compiler.closures import Signature
from metaopt.compiler.decorators import decorator
from metaopt.compiler.forms import as_numba
from metaopt.compiler.generic import CallType, Context, Intrinsic, TypingContext, Values

_kernel = decorator(allocates=False)
_HANDLE = types.UniTuple(types.int64, 3)


class PinLayout:
    """How values of one type are pinned, and the closures that have been compiled for it."""

    def __init__(self, example: object) -> None:
        self.kind = numba.typeof(example)
        self.store = as_numba(_store).compile((self.kind, types.int64))
        self.memory = ctypes.c_byte * self.store(example, 0)
        self.known: dict[tuple[object, Signature, bool], tuple[Any, int]] = {}

    def compiled(self, function: object, signature: Signature, for_python: bool) -> tuple[Any, int]:
        """The trampoline's entry from Python or its address, and the function's address."""
        found = self.known.get((function, signature, for_python))
        if found is None:
            trampoline = as_numba(_trampoline)
            if not (address := address_for(function, signature, self.kind)):
                return None, 0
            kinds = types.int64, _Pointer(self.kind), types.BaseTuple.from_types(_types_of(signature))
            entry = trampoline.compile(kinds) if for_python else address_of(trampoline, kinds, types.int64)
            found = self.known[function, signature, for_python] = entry, address
        return found


_layouts: dict[object, PinLayout] = {}


def address_for(function: object, signature: Signature, *bound: types.Type) -> int:
    """The `address_of` a function that takes arguments of the `bound` types, and then those of the signature."""
    returns = types.int64 if signature.counts else types.none
    return address_of(as_numba(function), (*bound, *_types_of(signature)), returns)


@cache
def _types_of(signature: Signature) -> tuple[types.Type, ...]:
    return tuple(map(numba.typeof, signature.arguments))


def layout_of(value: object) -> PinLayout:
    key = type_key(value)
    if key not in _layouts:
        _layouts[key] = PinLayout(value)
    return _layouts[key]


@intrinsic
def call(typing: TypingContext, address: types.Type, *args: types.Type) -> Intrinsic:
    """Call the `address_of` a function that was compiled for these arguments.

    So a loop is compiled once for all the functions that it may call. numba's `FunctionType` does the same, at
    0.1 ms for each entry from Python.
    """

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, values: Values) -> ir.Value:
        return call_address(context, builder, values[0], args, cgutils.unpack_tuple(builder, values[1], len(args)))

    return types.int64(address, types.StarArgTuple.from_types(args)), generate


@intrinsic
def invoke(typing: TypingContext, handle: types.Type, *args: types.Type) -> Intrinsic:
    packed = types.BaseTuple.from_types(args)

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, values: Values) -> ir.Value:
        trampoline, *bound = cgutils.unpack_tuple(builder, values[0])
        arguments = context.make_tuple(builder, packed, cgutils.unpack_tuple(builder, values[1], len(args)))
        return call_address(context, builder, trampoline, (types.int64, types.int64, packed), [*bound, arguments])

    return types.int64(_HANDLE, types.StarArgTuple.from_types(args)), generate


class _Pointer(types.Dummy):
    """The address of a pinned value. Python passes it as an int."""

    def __init__(self, target: types.Type) -> None:
        self.target = target
        super().__init__(f"Pointer({target})")

    @property
    def key(self) -> types.Type:
        return self.target


@register_model(_Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: object, kind: _Pointer) -> None:
        super().__init__(manager, kind, ir.IntType(64))


@unbox(_Pointer)
def _from_int(kind: _Pointer, number: ir.Value, boxing: Any) -> NativeValue:
    return NativeValue(boxing.pyapi.long_as_longlong(number))


@intrinsic
def _load(typing: TypingContext, pointer: types.Type) -> Intrinsic:
    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        return builder.load(builder.inttoptr(args[0], context.get_value_type(pointer.target).as_pointer()), align=1)

    return pointer.target(pointer), generate


@intrinsic
def _write(typing: TypingContext, value: types.Type, address: types.Type) -> Intrinsic:
    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> None:
        unowned = _unowned(context, builder, value, args[0])
        builder.store(unowned, builder.inttoptr(args[1], unowned.type.as_pointer()), align=1)

    return types.none(value, address), generate


def _unowned(context: Context, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> ir.Value:
    """A value without the counts of references of its arrays, which die with the call that pins it."""
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [_unowned(context, builder, *member) for member in members])
    if isinstance(kind, types.Array | types.UnicodeType):
        parts = cgutils.create_struct_proxy(kind)(context, builder, value=value)
        parts.meminfo = parts.meminfo.type(None)
        return parts._getvalue()
    return value


@intrinsic
def _size_of(typing: TypingContext, value: types.Type) -> Intrinsic:
    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        return context.get_constant(types.int64, context.get_abi_sizeof(args[0].type))

    return types.int64(value), generate


@_kernel
def _store(value: object, address: int) -> int:
    """Write a value to an address, unless that is 0, and return the number of bytes that it takes."""
    if address:
        _write(value, address)
    return _size_of(value)


@_kernel
def _trampoline(function: int, pointer: object, args: tuple[object, ...]) -> int:
    return call(function, _load(pointer), *args)
