"""The kernel through which the compiled loop calls a user's function: from rows of numbers, to cells of records.

Its source is written for the function, since numba needs to know the type of each variable and argument.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metaopt.compiler import fast, rows
from metaopt.compiler.backend import Dispatcher, Vectorised, callee
from metaopt.compiler.caching import Source
from metaopt.compiler.fingerprint import fingerprint
from metaopt.compiler.options import RECOMPILED
from metaopt.compiler.rows import ONE_POINT
from metaopt.compiler.translation.frozen import fields_class
from metaopt.errors import InputError

if TYPE_CHECKING:
    from metaopt.compiler.translation.translator import Translator

_MOST_IN_LANES = 40  # variables; longer rows take too long to turn into columns
_ENTRY = {"nogil": True, "for_python": False}


class Part(NamedTuple):
    """A variable, as it is read from a row."""

    name: str
    start: int
    size: int | None  # None for one value, and not an array
    dtype: type
    options: tuple[object, ...] = ()  # if the row holds an index into these


class Call(NamedTuple):
    """How a function is called. Its point is the value of the only part, or a "dict" or a "list" of the parts."""

    parts: tuple[Part, ...]
    container: str | None
    vectorized: bool
    pair: bool  # it returns `(value, g)`
    names: tuple[str, ...] = ("value",)  # under which a dict or a named tuple holds the values


# `bound` holds the ticker's counter, the first cell that is written, the counts of values and of constraint values,
# and the function's further arguments. A point at which the function raises is left for Python, to raise it there.
_EACH = """
def one(args, row, record, first, count, limits):
    value = in_order(fun({point}, {args}), DECLARED)
    {store}

def each(bound, own, records):
    counter, first, count, limits, args = bound
    seen = load(counter, 0)
    for i in range(len(own)):
        try:
            one(args, own[i], records[i], first, count, limits)
        except Exception:
            return i
        if load(counter, 0) != seen:
            return i + 1
    return len(own)

def evaluate(bound, points, records):
    return each(bound, copy(points, dtype), records)
"""
_WHOLE = """
def evaluate(bound, points, records):
    counter, first, count, limits, args = bound
    try:
        row = copy(points, dtype)
        values = in_order(fun({point}, {args}), DECLARED)
        if {misfit}:
            return 0
        for i in range(len(points)):
            record, value = records[i], {value}
            {store}
    except Exception:
        return 0
    return len(points)
"""
# A short function is evaluated for a block of points at a time, one in each lane. The last block is padded, so that
# a point's value is rounded alike wherever it falls in a batch.
_FOR_BLOCKS = """
def {one_point}(args, row, record):
    first, count, limits = 0, {count}, {limits}
    value = in_order(fun({point}, {args}), DECLARED)
    {store}

def evaluate(bound, points, records):
    counter, first, args = bound[0], bound[1], bound[4]
    if {across_points}:
        block, results = on_stack({dim}), on_stack({width})
        for start in range(0, len(points), LANES):
            to_lanes(points, start, {dim}, block)
            for lane in range(later("lanes")):
                {one_point}(args, strided(block[:, lane], LANES), strided(results[:, lane], LANES))
            from_lanes(results, records, start, first)
        return len(points)
    seen = load(counter, 0)
    for i in range(len(points)):
        try:
            {one_point}(args, strided(points[i], 1), strided(records[i, first:], 1))
        except Exception:
            return i
        if load(counter, 0) != seen:
            return i + 1
    return len(points)
"""


def adapter(fun: Dispatcher, call: Call, args: Sequence[object]) -> Dispatcher:
    """Write the kernel that calls a numba function. It serves every size of a point that is one array."""
    is_row = _is_row(call)
    point = "row" if is_row else _point(call, _columns if call.vectorized else _cells)
    values = ["values[0]", "values[1]"] if call.pair else ["values"]
    source = (_WHOLE if call.vectorized else _EACH).format(
        point=point,
        args=", ".join(f"args[{k}]" for k in range(len(args))),
        store=_store(call),
        misfit=" or ".join(f"not has_rows({each}, len(points))" for each in values),
        value=f"({', '.join(f'row_of({each}, i)' for each in values)})",
    )
    namespace = _namespace(
        source, call, _translator(fun), fun=fun, dtype=np.dtype(call.parts[0].dtype if is_row else float)
    )
    if not call.vectorized:  # the loop counts no references, which takes as long as a cheap function
        for name, counts in ("one", True), ("each", False):
            namespace[name] = callee(namespace[name], {"nopython": True, "forceinline": True, "allocates": counts})
    return Dispatcher(namespace["evaluate"], _ENTRY | {"nopython": True}, source=None)


def adapter_key(call: Call) -> Hashable:
    """Return a key that is equal for the calls that one `adapter` serves."""
    return (call.parts[0].dtype, *call[1:]) if _is_row(call) else fingerprint(call)


def _is_row(call: Call) -> bool:
    return call.container is None and call.parts[0].size is not None and not call.parts[0].options


def recompiled(
    fun: object, call: Call, args: Sequence[object], counts: tuple[int, int], widens_zeros: bool
) -> Dispatcher:
    """Write the kernel for a function under `compile=True`.

    It serves one shape of point and of each array in `args`. Other `args` become constants.
    """
    arguments = [_argument(each, k, sum(map(is_passed, args[:k]))) for k, each in enumerate(args)]
    dim = call.parts[-1].start + (call.parts[-1].size or 1)
    source = _FOR_BLOCKS.format(
        across_points='later("across_points")' if fast.is_usable() and dim <= _MOST_IN_LANES else "False",
        one_point=ONE_POINT,
        point=_point(call, _batch_of_one if call.vectorized else _cells),
        args=", ".join(arguments),
        store=_store(call, "only_row" if call.vectorized else ""),
        dim=dim,
        width=sum(counts),
        count=counts[0],
        limits=counts[1],
    )
    constants = constants_among(args)
    translate = _translator(fun, constants, dim, widens_zeros)
    if (translated := translate.callable(fun)) is fun:
        name = getattr(fun, "__name__", f"a {type(fun).__name__}")
        raise InputError(f"compile needs a function that you wrote in Python, not {name}: call that from one")
    fixed = {f"constant{k}": translate(each) for k, each in constants.items()}
    namespace = _namespace(source, call, translate, fun=translated, **fixed)
    namespace[ONE_POINT] = callee(namespace[ONE_POINT], RECOMPILED)
    helpers = [getattr(rows, name) for name in rows.__all__]
    made_from = source, call, constants, widens_zeros, translate.without_source, helpers, type(translate), Vectorised
    options = RECOMPILED | _ENTRY | {"boundscheck": False}
    return Vectorised(namespace["evaluate"], options, Source(fun, made_from))


def _translator(*args: Any) -> "Translator":
    """Make a `Translator`. Its stand-ins take time to declare, so a run of plain Python does not import them."""
    from metaopt.compiler.translation.translator import Translator

    return Translator(*args)


def is_passed(argument: object) -> bool:
    """Whether compiled code takes an argument as it is."""
    return isinstance(argument, int | float | np.number | np.bool_) or (
        type(argument) is np.ndarray and argument.dtype.kind in "fiubc"
    )


def constants_among(args: Sequence[object]) -> dict[int, object]:
    """Return the arguments that are not passed, by their places."""
    return {k: each for k, each in enumerate(args) if not is_passed(each)}


def _argument(value: Any, place: int, among_passed: int) -> str:
    if not is_passed(value):
        return f"constant{place}"
    if np.ndim(value) and value.flags.c_contiguous:
        return f"shaped(args[{among_passed}], {', '.join(map(str, value.shape))})"
    return f"args[{among_passed}]"


def _store(call: Call, read: str = "") -> str:
    """The statements that write `value` to a record. `read` names a function that each half goes through first."""
    values = f"put(record, first, count, {read}(value))"
    if call.pair:
        return f"value, g = value; {values}; put(record, first + count, limits, {read}(g))"
    return values


def _cells(part: Part, dtype: str) -> str:
    return f"{dtype}(at(row, {part.start}))" if part.size is None else f"cut(row, {part.start}, {part.size}, {dtype})"


def _columns(part: Part, dtype: str) -> str:
    columns = f"{part.start}" if part.size is None else f"{part.start}:{part.start + part.size}"
    return f"row[:, {columns}].astype({dtype})"


def _batch_of_one(part: Part, dtype: str) -> str:
    cells = f"cut(row, {part.start}, {part.size or 1}, {dtype})"
    return cells if part.size is None else f"{cells}.reshape(1, {part.size})"


def _point(call: Call, read: Callable[[Part, str], str]) -> str:
    names = {float: "np.float64", int: "np.int64", bool: "np.bool_"}
    values = [
        f"options{k}[{read(part, 'np.int64')}]" if part.options else read(part, names[part.dtype])
        for k, part in enumerate(call.parts)
    ]
    return {None: "{}", "dict": "Fields({})", "list": "({},)"}[call.container].format(", ".join(values))


def _namespace(source: str, call: Call, translate: "Translator", **names: object) -> dict[str, Any]:
    options = {f"options{k}": translate(list(part.options)) for k, part in enumerate(call.parts) if part.options}
    namespace = vars(rows) | options | names | {"Fields": fields_class(tuple(part.name for part in call.parts))}
    namespace["DECLARED"] = repr((call.names, call.pair, call.vectorized))
    exec(compile(source, "<adapter>", "exec"), namespace)
    return namespace
