"""A kernel bound to its first argument, which compiled code can call without knowing that argument's type.

So the generation loop is compiled once, for all algorithms, spaces and objectives. Binding also spares numba from
taking a tuple of arrays apart at each call from Python, which costs more than a generation of a cheap algorithm.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.core.datamodel.models import PrimitiveModel
from numba.extending import NativeValue, intrinsic, is_jitted, register_model, unbox

from metaopt.compiler.decorators import decorator
from metaopt.compiler.intrinsics import address_of, call, call_address

_kernel = decorator(_nrt=False)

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
        return {name: vars(self)[name] for name in vars(type(self))["__dataclass_fields__"]}


class Signature:
    """What a closure takes after its bound argument, and whether it returns a whole number or nothing."""

    def __init__(self, *arguments: Any, counts: bool = False) -> None:
        self.arguments, self.returns = arguments, types.int64 if counts else types.none


class Pinned:
    """An array, or a tuple of arrays and numbers, laid out once as compiled code reads it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        key = type(value), compute_fingerprint(value)  # fifty times quicker than typeof
        if key not in _layouts:
            _layouts[key] = _Layout(numba.typeof(value))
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
    def __init__(self, kind: Any) -> None:
        context = _store.targetctx  # type: ignore[attr-defined]
        self.kind = kind
        self.store = _store.compile((kind, types.int64))  # type: ignore[attr-defined]
        self.memory = ctypes.c_byte * context.get_abi_sizeof(context.get_value_type(kind))
        self.known: dict[tuple[Any, Signature, bool], tuple[Any, int]] = {}

    def compiled(self, function: Any, signature: Signature, for_python: bool) -> tuple[Any, int]:
        """The trampoline's entry from Python or its address, and the function's address."""
        found = self.known.get((function, signature, for_python))
        if found is None:
            arguments, trampoline = signature.arguments, cast(Any, _trampoline)
            unwrapped = getattr(function, "unwrapped", function)
            if not (address := address_of(unwrapped, (self.kind, *arguments), signature.returns)):
                return None, 0
            kinds = types.int64, _Pointer(self.kind), types.BaseTuple.from_types(arguments)
            entry = trampoline.compile(kinds) if for_python else address_of(trampoline.unwrapped, kinds, types.int64)
            found = self.known[function, signature, for_python] = entry, address
        return found


_layouts: dict[Any, _Layout] = {}


@intrinsic
def invoke(typing: Any, handle: Any, *args: Any) -> Any:
    """Call a closure from compiled code. Python uses `Pinned.caller`."""
    packed = types.BaseTuple.from_types(args)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        trampoline, *bound = cgutils.unpack_tuple(builder, values[0])
        return call_address(context, builder, trampoline, (types.int64, types.int64, packed), [*bound, values[1]])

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
class _PointerModel(PrimitiveModel):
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
        builder.store(args[0], builder.inttoptr(args[1], args[0].type.as_pointer()), align=1)

    return types.none(value, address), generate


@_kernel
def _store(value: Any, address: int) -> None:
    _write(value, address)


@_kernel
def _trampoline(function: int, pointer: Any, args: tuple[Any, ...]) -> int:
    return call(function, _load(pointer), *args)


def as_dispatcher(function: Any) -> Any:
    """A numba function that can raise, or None for plain Python. A `cfunc` that raises would return 0."""
    if isinstance(function, CFunc):
        return vars(function).setdefault("_metaopt_dispatcher", numba.njit(function._pyfunc))
    return function if is_jitted(function) else None
