"""A kernel bound to its first argument, which compiled code can call without knowing that argument's type.

So the generation loop is compiled once, for all algorithms, spaces and objectives. Binding also spares numba from
taking a tuple of arrays apart at each call from Python, which costs more than a generation of a cheap algorithm.
"""

import ctypes
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, is_jitted, models, register_model, unbox

from metaopt.compiler.backend import Dispatcher, address_of, call_address, type_key
from metaopt.compiler.decorators import decorator
from metaopt.compiler.intrinsics import call

_kernel = decorator(allocates=False)

# A closure as compiled code holds it: the addresses of a trampoline, of the kernel, and of its bound argument.
Handle = Any
NOTHING: Handle = (0, 0, 0)
HANDLE = types.UniTuple(types.int64, 3)

# A closure as Python holds it. It takes its arguments as one tuple.
Caller = Callable[[tuple[object, ...]], int]

# The usual arguments of a `Signature`.
INT = types.int64
INTS = types.int64[::1]
ROW = types.float64[::1]
TABLE = types.float64[:, ::1]


class Binding:
    """A dataclass that keeps closures beside its fields. Those hold addresses, so a pickle has only the fields."""

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]


class Signature:
    """What a closure takes after its bound argument, and whether it returns a whole number or nothing."""

    def __init__(self, *arguments: Any, counts: bool = False) -> None:
        self.arguments, self.returns = arguments, types.int64 if counts else types.none


class Pinned:
    """An array, or a tuple of arrays and numbers, laid out once as compiled code reads it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        key = type_key(value)
        if key not in _layouts:
            _layouts[key] = _Layout(value)
        self._layout = _layouts[key]
        self.kind = self._layout.kind
        self._memory = self._layout.memory()
        self._address = ctypes.addressof(self._memory)
        self._layout.store(value, self._address)

    def replace(self, value: Any) -> None:
        """Pin another value of the same type in its place. The closures that were bound to it follow."""
        self.value = value
        self._layout.store(value, self._address)

    def bind(self, function: Any, signature: Signature) -> Handle:
        """The closure for `invoke`, valid while this lives. NOTHING for a plain function, or a misfit."""
        trampoline, address = self._layout.compiled(function, signature, for_python=False)
        return (trampoline, address, self._address) if address else NOTHING

    def caller(self, function: Any, signature: Signature) -> Any:
        """The closure for Python, valid while this lives. It takes its arguments as one tuple."""
        entry, address = self._layout.compiled(function, signature, for_python=True)
        return partial(entry, address, self._address)


class _Layout:
    """How values of one type are pinned, and the closures that have been compiled for it."""

    def __init__(self, example: Any) -> None:
        self.kind = numba.typeof(example)
        self.store = _store.compile((self.kind, types.int64))  # type: ignore[attr-defined]
        self.memory = ctypes.c_byte * self.store(example, 0)
        self.known: dict[tuple[Any, Signature, bool], tuple[Any, int]] = {}

    def compiled(self, function: Any, signature: Signature, for_python: bool) -> tuple[Any, int]:
        """The trampoline's entry from Python or its address, and the function's address."""
        found = self.known.get((function, signature, for_python))
        if found is None:
            arguments, trampoline = signature.arguments, cast(Any, _trampoline)
            if not (address := address_of(function, (self.kind, *arguments), signature.returns)):
                return None, 0
            kinds = types.int64, _Pointer(self.kind), types.BaseTuple.from_types(arguments)
            entry = trampoline.compile(kinds) if for_python else address_of(trampoline, kinds, types.int64)
            found = self.known[function, signature, for_python] = entry, address
        return found


_layouts: dict[Any, _Layout] = {}


@intrinsic
def invoke(typing: Any, handle: Any, *args: Any) -> Any:
    """Call a closure from compiled code. Python uses `Pinned.caller`."""
    packed = types.BaseTuple.from_types(args)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        trampoline, *bound = cgutils.unpack_tuple(builder, values[0])
        arguments = context.make_tuple(builder, packed, cgutils.unpack_tuple(builder, values[1], len(args)))
        return call_address(context, builder, trampoline, (types.int64, types.int64, packed), [*bound, arguments])

    return types.int64(HANDLE, types.StarArgTuple.from_types(args)), generate


class _Pointer(types.Dummy):
    """The address of a pinned value. Python passes it as an int."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Pointer({target})")

    @property
    def key(self) -> Any:
        return self.target


@register_model(_Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.IntType(64))


@unbox(_Pointer)
def _from_int(kind: _Pointer, number: Any, boxing: Any) -> Any:
    return NativeValue(boxing.pyapi.long_as_longlong(number))


@intrinsic
def _load(typing: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], context.get_value_type(pointer.target).as_pointer()), align=1)

    return pointer.target(pointer), generate


@intrinsic
def _write(typing: Any, value: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        unowned = _unowned(context, builder, value, args[0])
        builder.store(unowned, builder.inttoptr(args[1], unowned.type.as_pointer()), align=1)

    return types.none(value, address), generate


def _unowned(context: Any, builder: Any, kind: Any, value: Any) -> Any:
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
def _size_of(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.int64, context.get_abi_sizeof(args[0].type))

    return types.int64(value), generate


@_kernel
def _store(value: Any, address: int) -> int:
    """Write a value to an address, unless that is 0, and return the number of bytes that it takes."""
    if address:
        _write(value, address)
    return _size_of(value)


@_kernel
def _trampoline(function: int, pointer: Any, args: tuple[Any, ...]) -> int:
    return call(function, _load(pointer), *args)


def as_dispatcher(function: Any) -> Any:
    """A numba function that can raise, or None for plain Python. A `cfunc` that raises would return 0."""
    if hasattr(type(function), "native_name"):  # a cfunc
        return vars(function).setdefault("_metaopt_dispatcher", numba.njit(function.__wrapped__))
    return function if is_jitted(function) or isinstance(function, Dispatcher) else None
