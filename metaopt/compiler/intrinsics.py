"""The few machine-level operations that numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload


def _bitcast(source: Any, target: Any) -> Any:
    return target(source), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(target))


@intrinsic
def to_bits(typing: Any, value: Any) -> Any:
    """The bits of a float64, as a uint64."""
    return _bitcast(types.float64, types.uint64)


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    """The float64 that has these bits."""
    return _bitcast(types.uint64, types.float64)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(double, [double] * 3), "llvm.fmuladd.f64"
        )
        return builder.call(fused, args)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """A contiguous array seen as one row. Unlike `ravel` it costs nothing, and works inside a `kernel`."""
    if not isinstance(array, types.Array) or array.layout != "C":
        return None
    row_type = array.copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, row = (
            context.make_array(array)(context, builder, args[0]),
            context.make_array(row_type)(context, builder),
        )
        size = whole.itemsize
        context.populate_array(row, data=whole.data, shape=[whole.nitems], strides=[size], itemsize=size, meminfo=None)
        return row._getvalue()

    return row_type(array), generate


def call(function: Any, *args: Any) -> Any:
    """Call a function. In compiled code `function` is the `address_of` one that was compiled for these arguments.

    So a loop is compiled once for all the functions that it may call. numba's `FunctionType` does the same, at
    0.1 ms for each entry from Python.
    """
    return function(*args)


@overload(call, jit_options={"_nrt": False, "forceinline": True})
def _compiled_call(function, *args):  # type: ignore[no-untyped-def]
    return lambda function, *args: _call_address(function, args)


@intrinsic
def _call_address(typing: Any, address: Any, args: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(args)
        callee = builder.inttoptr(values[0], convention.get_function_type(types.int64, kinds).as_pointer())
        status, result = convention.call_function(
            builder, callee, types.int64, kinds, cgutils.unpack_tuple(builder, values[1])
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(address, args), generate


def address_of(function: Any, argument_types: tuple[Any, ...], returns: Any) -> int:
    """Compile a function for `call`. The address is 0 if it is plain Python, or does not return that type."""
    if not hasattr(function, "overloads"):
        return 0
    if argument_types not in function.overloads and function._can_compile:
        function.compile(argument_types)
    compiled = function.overloads.get(argument_types)
    if compiled is None or compiled.objectmode or types.unliteral(compiled.signature.return_type) != returns:
        return 0
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
