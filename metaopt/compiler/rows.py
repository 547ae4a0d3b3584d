"""What the source of an adapter calls, to read a point from a row and to write what a function returned."""

import math
from ast import literal_eval
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, register_jitable

from metaopt.compiler.generic import CallType, Context, Intrinsic, TypingContext, Values, written
from metaopt.compiler.intrinsics import load

__all__ = [
    "LANES",
    "at",
    "copy",
    "cut",
    "from_lanes",
    "has_rows",
    "in_order",
    "later",
    "load",
    "on_stack",
    "only_row",
    "put",
    "row_of",
    "shaped",
    "strided",
    "to_lanes",
]

ONE_POINT = "metaopt_one_point"  # the name of the function whose temporary arrays die with its call
LANES = 8  # points that a short function evaluates at a time

Cells = np.ndarray

_UNCHECKED = {"boundscheck": False}


@register_jitable(**_UNCHECKED)
def at(row: Cells, index: int) -> float:
    return row[index]


@register_jitable(**_UNCHECKED)
def cut(row: Cells, start: int, size: int, dtype: np.dtype) -> Cells:
    """A copy, which the function may change."""
    cells = np.empty(size, dtype)
    for k in range(size):
        cells[k] = row[start + k]
    return cells


@register_jitable(**_UNCHECKED)
def copy(points: Cells, dtype: np.dtype) -> Cells:
    own = np.empty(points.shape, dtype)
    cells = own.reshape(own.size)
    values = points.reshape(own.size)
    for k in range(len(values)):
        cells[k] = values[k]
    return own


def put(record: Cells, first: int, count: int, value: object) -> None:
    """Write a number, an array, a tuple or a list to `count` cells, or raise if it has another size."""
    raise TypeError("put is called from compiled code")


@overload(put, jit_options=_UNCHECKED)
def _compiled_put(record, first, count, value):  # type: ignore[no-untyped-def]
    def one(record, first, count, value):  # type: ignore[no-untyped-def]
        if count != 1:
            raise ValueError
        record[first] = value

    def several(record, first, count, value):  # type: ignore[no-untyped-def]
        if len(value) != count:
            raise ValueError
        for k in range(count):
            record[first + k] = value[k]

    if isinstance(value, types.Array) and value.ndim != 1:
        return lambda record, first, count, value: put(record, first, count, value.ravel())
    if isinstance(value, types.BaseTuple) and len(set(value)) > 1:  # its numbers have several types
        floats = "".join(f"float(value[{k}]), " for k in range(len(value)))
        return written("record, first, count, value", f"put(record, first, count, ({floats}))", put=put)
    return several if isinstance(value, types.Array | types.List | types.BaseTuple) else one


@register_jitable(**_UNCHECKED)
def to_lanes(points: Cells, start: int, dim: int, block: Cells) -> None:
    """Turn the next rows into columns. The last row fills any lanes that are left."""
    for lane in range(LANES):
        row = points[start + lane if start + lane < len(points) else len(points) - 1]
        for j in range(dim):
            block[j, lane] = row[j]


@register_jitable(**_UNCHECKED)
def from_lanes(results: Cells, records: Cells, start: int, first: int) -> None:
    for lane in range(LANES):
        if start + lane < len(records):
            for k in range(len(results)):
                records[start + lane, first + k] = results[k, lane]


@intrinsic(prefer_literal=True)
def strided(typing: TypingContext, cells: types.Type, step: types.Type) -> Intrinsic:
    """A row or a column, as one type, so that one function takes both. Its cells are `step` apart."""

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        made = context.make_array(cells)(context, builder, args[0])
        return _unowned(context, made, cells, cgutils.unpack_tuple(builder, made.shape), [step.literal_value])

    return cells.copy(layout="A")(cells, step), generate


@intrinsic(prefer_literal=True)
def on_stack(typing: TypingContext, rows: types.Type) -> Intrinsic:
    """A table with a column for each lane, which the optimiser knows to overlap nothing."""
    kind = types.float64[:, ::1]

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        table = context.make_array(kind)(context, builder)
        shape = (rows.literal_value, LANES)
        with builder.goto_entry_block():
            cells = builder.alloca(ir.DoubleType(), math.prod(shape))
        table.data = cells
        cells.align = 64
        return _unowned(context, table, kind, [context.get_constant(types.intp, each) for each in shape], [LANES, 1])

    return kind(rows), generate


@intrinsic(prefer_literal=True)
def shaped(typing: TypingContext, array: types.Type, *shape: types.Type) -> Intrinsic:
    """A contiguous array whose shape the optimiser knows, so that it can drop checks of indices."""
    if not all(isinstance(each, types.IntegerLiteral) for each in shape):
        return None
    lengths = [each.literal_value for each in shape]

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        made = context.make_array(array)(context, builder, args[0])
        constants = [context.get_constant(types.intp, each) for each in lengths]
        return _unowned(context, made, array, constants, [math.prod(lengths[k + 1 :]) for k in range(len(lengths))])

    return array(array, types.StarArgTuple(shape)), generate


def _unowned(context: Context, array: Any, kind: types.Array, shape: list[ir.Value], steps: list[int]) -> ir.Value:
    """Give an array constant strides, and no count of references, which threads would otherwise share."""
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [context.get_constant(types.intp, size * each) for each in steps]
    context.populate_array(array, data=array.data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


@intrinsic(prefer_literal=True)
def later(typing: TypingContext, name: types.Type) -> Intrinsic:
    """A whole number that `vectorising` fills in, once it has seen the function."""

    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        kind = ir.FunctionType(ir.IntType(64), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"later.{name.literal_value}"), [])

    return types.int64(name), generate


# Reading a function's outputs, by the rules that hold for a plain function. Those that carry their names are read by
# name, and in a batch a tuple is columns. Each reader is written for the type of what was returned, so outputs that
# come in order cost nothing. A type that is refused here is left to Python.


def in_order(returned: object, declared: str) -> Any:
    """The values, or the pair `(values, g)`, by position.

    `declared` is the text of a tuple, which numba keeps as a constant: the values' names, whether there is a pair, and
    whether it is that of a batch.
    """
    raise TypeError("in_order is called from compiled code")


def has_rows(batch: object, count: int) -> bool:
    """Whether a batch's outputs are those of `count` points."""
    raise TypeError("has_rows is called from compiled code")


def row_of(batch: object, index: int) -> Any:
    """The outputs of one point in a batch."""
    raise TypeError("row_of is called from compiled code")


def only_row(batch: object) -> Any:
    """The outputs of a batch of one point: a number from each column, and anything else as it is."""
    raise TypeError("only_row is called from compiled code")


@overload(in_order, prefer_literal=True, inline="always")
def _in_order(returned, declared):  # type: ignore[no-untyped-def]
    if not isinstance(declared, types.StringLiteral):
        return None
    names, is_pair, is_batch = literal_eval(declared.literal_value)
    if is_pair and is_batch and isinstance(returned, types.List | types.ListType):
        raise TypingError("a batch's list holds a pair for each point")
    expression = _pair(returned, names) if is_pair else _values("returned", returned, names)
    return written("returned, declared", expression)


@overload(has_rows)
def _has_rows(batch, count):  # type: ignore[no-untyped-def]
    return written("batch, count", " and ".join(f"len({each}) == count" for each in _columns(batch) or ["batch"]))


@overload(row_of)
def _row_of(batch, index):  # type: ignore[no-untyped-def]
    return written("batch, index", _cells(batch, "index") or "batch[index]")


@overload(only_row, inline="always")
def _only_row(batch):  # type: ignore[no-untyped-def]
    return written("batch", _cells(batch, "0") or "batch")


def _pair(kind: types.Type, names: tuple[str, ...]) -> str:
    first = names[0] if len(names) == 1 else ""
    if named := _by_name("returned", kind, (*names, "g"), (first, "g")):
        return f"({', '.join(named[:-1])}), {named[-1]}"
    if isinstance(kind, types.BaseTuple) and len(kind) == 2:
        return f"{_values('returned[0]', kind[0], names)}, returned[1]"
    return "returned"


def _values(outputs: str, kind: types.Type, names: tuple[str, ...]) -> str:
    named = _by_name(outputs, kind, names, names)
    return f"({', '.join(named)})" if named else outputs


def _by_name(outputs: str, kind: types.Type, names: tuple[str, ...], places: tuple[str, ...]) -> list[str]:
    """The expression for the output of each name, or none if the outputs are read by position, as `places` names."""
    if isinstance(kind, types.DictType | types.LiteralStrKeyDict):
        return [f"{outputs}[{name!r}]" for name in names]
    if not isinstance(kind, types.BaseNamedTuple):
        return []
    if set(names) <= set(kind.fields):
        return [f"{outputs}[{kind.fields.index(name)}]" for name in names]
    for place, label in enumerate(map(str.lower, kind.fields)):
        if label in map(str.lower, names) and label not in map(str.lower, places[place : place + 1]):
            raise TypingError(f"the output {label} stands in another's place")
    return []


def _columns(batch: types.Type) -> list[str]:
    """The expression for each column of a tuple of arrays or lists. A tuple of numbers is itself one column."""
    if isinstance(batch, types.BaseTuple) and not any(isinstance(each, types.Number) for each in batch):
        return [f"batch[{k}]" for k in range(len(batch))]
    return []


def _cells(batch: types.Type, index: str) -> str:
    """The expression for one row of a tuple of columns, or nothing if the batch is not that."""
    return "".join(f"{column}[{index}], " for column in _columns(batch))
