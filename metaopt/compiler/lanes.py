"""The numba type behind `core.lanes`: float32 values that stay in the processor's vector registers.

numba vectorises a loop, but cannot hold a vector from one pass of a loop to the next. `Lanes` are that vector: they
add, subtract, multiply and divide like numbers, and LLVM maps them onto whatever registers the machine has.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from metaopt.compiler.generic import CallType, Context, Intrinsic, TypingContext, Values


def _has_avx512() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot tell on this system
        return False


REGISTER = 16 if _has_avx512() else 8  # the values that one vector register holds

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: object, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.width))


def _define(operation: object, instruction: str) -> None:
    @type_callable(operation)
    def typing(context: TypingContext) -> object:
        return lambda left, right: left if isinstance(left, Lanes) and left == right else None

    @lower_builtin(operation, Lanes, Lanes)
    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        return getattr(builder, instruction)(*args, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _pointer(
    context: Context, builder: ir.IRBuilder, kind: types.Type, array: ir.Value, at: ir.Value, width: int
) -> ir.Value:
    cells = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(width - 1))):
            cgutils.do_boundscheck(context, builder, index, cells.nitems)
    return builder.gep(cells.data, [at], inbounds=True)


def _holds_singles(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def of_width(width: int) -> tuple[Any, Any]:
    """`load(array, at)`, which reads `width` values, and `repeat(value)`, which puts one value in every lane."""
    vector = ir.VectorType(ir.FloatType(), width)

    @intrinsic
    def load(typing: TypingContext, array: types.Type, at: types.Type) -> Intrinsic:
        def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
            pointer = _pointer(context, builder, array, args[0], args[1], width)
            return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4)

        return (Lanes(width)(array, types.intp), generate) if _holds_singles(array) else None

    @intrinsic
    def repeat(typing: TypingContext, value: types.Type) -> Intrinsic:
        def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
            first = builder.insert_element(vector(None), args[0], _INDEX(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))

        return Lanes(width)(types.float32), generate

    return load, repeat


@intrinsic
def store(typing: TypingContext, array: types.Type, at: types.Type, lanes: types.Type) -> Intrinsic:
    """Write the lanes to `array`, from position `at` on."""

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        pointer = _pointer(context, builder, array, args[0], args[1], lanes.width)
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=4)

    return (types.none(array, types.intp, lanes), generate) if _holds_singles(array) else None
