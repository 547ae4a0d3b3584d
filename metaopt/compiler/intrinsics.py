"""The few machine-level operations that numba does not offer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from metaopt.compiler.backend import address_of, call_address

__all__ = ["address_of", "call", "flat", "from_bits", "move_cells", "multiply_add", "owned", "to_bits"]


def _operation(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """An intrinsic that Python can call too, as `plain`."""

    def decorate(definition: Any) -> Any:
        made = intrinsic(definition)
        made.__class__ = type("Operation", (type(made),), {"__call__": staticmethod(plain)})
        return made

    return decorate


def _bitcast(source: Any, target: Any) -> Any:
    return target(source), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(target))


@_operation(lambda value: np.float64(value).view(np.uint64))
def to_bits(typing: Any, value: Any) -> Any:
    """The bits of a float64, as a uint64."""
    return _bitcast(types.float64, types.uint64)


@_operation(lambda bits: np.uint64(bits).view(np.float64))
def from_bits(typing: Any, bits: Any) -> Any:
    """The float64 that has these bits."""
    return _bitcast(types.uint64, types.float64)


@_operation(lambda a, b, c: a * b + c)
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(double, [double] * 3), "llvm.fmuladd.f64"
        )
        return builder.call(fused, args)

    return types.float64(types.float64, types.float64, types.float64), generate


@_operation(lambda array: array.reshape(-1))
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


@_operation(np.copy)
def owned(typing: Any, array: Any) -> Any:
    """A copy of an array, except in a `kernel`, which cannot make one and gets the array itself."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not context.enable_nrt:
            return args[0]
        return context.compile_internal(builder, lambda array: array.copy(), signature, args)

    return array(array), generate


@intrinsic
def move_cells(typing: Any, row: Any, target: Any, source: Any, count: Any) -> Any:
    """`row[target : target + count] = row[source : source + count]` for a contiguous row, where the two may overlap."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(row)(context, builder, args[0])
        to, start = (builder.gep(array.data, [index]) for index in args[1:3])
        cgutils.raw_memmove(builder, to, start, args[3], array.itemsize)

    return types.none(row, types.intp, types.intp, types.intp), generate


@intrinsic
def call(typing: Any, address: Any, *args: Any) -> Any:
    """Call the `address_of` a function that was compiled for these arguments.

    So a loop is compiled once for all the functions that it may call. numba's `FunctionType` does the same, at
    0.1 ms for each entry from Python.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_address(context, builder, values[0], args, cgutils.unpack_tuple(builder, values[1], len(args)))

    return types.int64(address, types.StarArgTuple.from_types(args)), generate
