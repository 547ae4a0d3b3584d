"""What compiled threads need to share work: operations on a cell of an int64 array that no other thread can split."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _changing(operation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cells = context.make_array(signature.args[0])(context, builder, args[0])
        return builder.atomic_rmw(operation, builder.gep(cells.data, [args[1]]), args[2], "seq_cst")

    return generate


@intrinsic
def fetch_and_add(typing: Any, cells: Any, index: Any, amount: Any) -> Any:
    """Add to a cell, and return what it held."""
    return types.int64(cells, types.intp, types.int64), _changing("add")


@intrinsic
def exchange(typing: Any, cells: Any, index: Any, value: Any) -> Any:
    """Set a cell, and return what it held."""
    return types.int64(cells, types.intp, types.int64), _changing("xchg")


@intrinsic
def load(typing: Any, cells: Any, index: Any) -> Any:
    """Read a cell anew, even inside a loop, and so see all that was written before it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(cells)(context, builder, args[0]).data
        return builder.load_atomic(builder.gep(data, [args[1]]), "acquire", 8)

    return types.int64(cells, types.intp), generate


@intrinsic
def give_way(typing: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])

    return types.none(), generate


@intrinsic
def table_at(typing: Any, address: Any, rows: Any, columns: Any) -> Any:
    """The contiguous floats at an address, as an array."""
    kind = types.float64[:, ::1]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table, size = context.make_array(kind)(context, builder), args[2].type(8)
        data, strides = builder.inttoptr(args[0], table.data.type), [builder.mul(args[2], size), size]
        context.populate_array(table, data=data, shape=list(args[1:]), strides=strides, itemsize=size, meminfo=None)
        return table._getvalue()

    return kind(types.int64, types.int64, types.int64), generate
