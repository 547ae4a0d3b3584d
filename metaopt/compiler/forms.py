"""The two forms of a kernel, machine code and plain Python, and how the plain one is made to give the same bits.

Python and numba read a kernel alike, but for these things:

- Python raises where it divides by zero, or leaves the domain of a function of `math`. Machine code gives inf or NaN.
- Python takes a whole power through libm. Machine code multiplies.
- Machine code reads the fields of a record as attributes.

A loop over `vrange` also runs as one pass over arrays, with NumPy, where a loop over `range` takes an index at a time.
"""

import ast
import linecache
import math
from collections.abc import Callable
from functools import cache, reduce, update_wrapper
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np

_SHORT_LOOP = 8  # passes, below which NumPy's overhead outweighs its speed

SUM_LANES = 8  # in which both forms add up a row


class TwoForms:
    """A function that Python can call as `plain`, and that numba takes for its `compiled` form."""

    plain: Callable[..., Any]
    on_arrays: Callable[..., Any]  # the plain form for a loop over `vrange`, where arrays stand in for numbers
    compiled: Any
    py_func: Any  # of a kernel, the source of both
    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)

    def __call__(self, *args: Any) -> Any:
        return self.plain(*args)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.__module__}.{self.__qualname__}>"


def as_numba(function: Any) -> Any:
    """The compiled form of one of our kernels, and any other function as it is."""
    return function.compiled if isinstance(function, TwoForms) else function


def as_written(kernel: Any) -> Callable[..., Any]:
    """Return a kernel's own Python function. It is the quickest form of one that only compares a few numbers."""
    return kernel.py_func


def has_source(function: Callable[..., Any]) -> bool:
    """False in a program that was frozen without its sources."""
    return bool(linecache.getlines(function.__code__.co_filename, function.__globals__))


def translated(function: FunctionType, on_arrays: bool) -> Callable[..., Any]:
    """The plain form of a kernel's function. With `on_arrays`, its numbers may be arrays."""
    code = function.__code__
    source = _source(function)
    if on_arrays or "/" in source or "**" in source or "vrange(" in source:
        code = _rewritten(source, code, on_arrays)
    namespace = dict(_HELPERS, __name__=function.__module__)
    _copy_plain_forms(function.__globals__, function.__code__.co_names, namespace)
    return FunctionType(code, namespace, function.__name__, function.__defaults__)


def _source(function: FunctionType) -> str:
    """The text of a function at the top level of its module, on its own lines, so that a debugger finds them."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    stop = max(line for _, _, line in code.co_lines() if line)
    while stop < len(lines) and lines[stop][0] in " )\n":
        stop += 1
    return "\n" * (code.co_firstlineno - 1) + "".join(lines[code.co_firstlineno - 1 : stop])


# The names that a kernel reads.


def _copy_plain_forms(source: dict[str, Any], names: tuple[str, ...], target: dict[str, Any]) -> None:
    for name in names:
        if name not in source:
            continue
        value = source[name]
        if isinstance(value, TwoForms):
            value = _on_first_call(value, target, name)
        elif value is math:
            value = _MATH
        elif isinstance(value, ModuleType) and value is not np:
            members = vars(value)
            value = SimpleNamespace()
            inner = tuple(key for key in names if not isinstance(members.get(key), ModuleType))
            _copy_plain_forms(members, inner, vars(value))
        target[name] = value


def _on_first_call(callee: TwoForms, namespace: dict[str, Any], name: str) -> Callable[..., Any]:
    """A stand-in that puts the callee's plain form in its own place, so that only code that runs is translated."""

    def call(*args: Any, **keywords: Any) -> Any:
        namespace[name] = callee.plain
        _owners[callee.plain] = callee
        return callee.plain(*args, **keywords)

    _owners[call] = callee
    return call


_owners: dict[Callable[..., Any], TwoForms] = {}


def _never_raising(name: str) -> Callable[..., float]:
    exact = getattr(math, name)

    def function(*args: float) -> float:
        try:
            return exact(*args)
        except (ValueError, OverflowError):
            return getattr(np, name)(*args)

    return function


_RAISING = "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh"
_MATH = SimpleNamespace(**vars(math) | {name: _never_raising(name) for name in _RAISING})


# The operators.


def _divide(a: Any, b: Any) -> Any:
    try:
        return a / b
    except ZeroDivisionError:
        return np.float64(a) / b


def _power(base: Any, exponent: Any) -> Any:
    """A whole power by repeated squaring, in numba's order."""
    if exponent == 2:
        return base * base
    if isinstance(exponent, float) or exponent < 0:
        return np.float64(base) ** exponent
    result = 1
    for bit in range(int(exponent).bit_length()):
        if exponent >> bit & 1:
            result = result * base
        base = base * base
    return result


def _count(terms: Any) -> Any:
    if terms.dtype == bool:
        return np.count_nonzero(terms)
    if terms.dtype.kind == "f":
        raise TypeError("a loop over vrange cannot add up floats, since the order would change the sum")
    return np.add.reduce(terms)


def _lowest(*values: Any) -> Any:
    """`min` for each element. Unlike `np.minimum`, it treats NaN and the two zeros as `min` does."""
    return reduce(lambda low, value: np.where(value < low, value, low), values)


def _highest(*values: Any) -> Any:
    return reduce(lambda high, value: np.where(value > high, value, high), values)


_FOR_ARRAYS: dict[Callable[..., Any], Callable[..., Any]] = {
    min: _lowest,
    max: _highest,
    int: lambda value: np.asarray(value).astype(np.int64),
    **{getattr(_MATH, name): getattr(np, name) for name in ("sqrt", "copysign", "isfinite", "isnan")},
}


def _for_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    owner = _owners.get(function)
    return _FOR_ARRAYS.get(function, function) if owner is None else owner.on_arrays


_HELPERS = {
    "__builtins__": __builtins__,
    "_divide_": _divide,
    "_power_": _power,
    "_where_": np.where,
    "_count_": _count,
    "_any_": np.ndarray.any,
    "_all_": np.ndarray.all,
    "_cells_": np.ndarray.tolist,
    "_arange_": np.arange,
    "_for_arrays_": _for_arrays,
}


# The syntax.


def _rewritten(source: str, code: CodeType, on_arrays: bool) -> CodeType:
    module = ast.parse(source)
    definition = module.body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = [_rewrite(statement, on_arrays) for statement in definition.body]
    compiled = compile(module, code.co_filename, "exec")
    return next(each for each in compiled.co_consts if isinstance(each, CodeType) and each.co_name == code.co_name)


def _rewrite(node: Any, on_arrays: bool) -> Any:
    """A rewritten copy of a node. `ast.NodeTransformer` would take several times as long."""
    if isinstance(node, list):
        return [_rewrite(each, on_arrays) for each in node]
    if isinstance(node, _LEAVES) or not isinstance(node, _BRANCHES):
        return node
    new = type(node)(*[_rewrite(getattr(node, field), on_arrays) for field in node._fields])
    ast.copy_location(new, node)
    match new:
        case ast.BinOp(left, ast.Div() | ast.Pow() as operator, right):
            return _call(_OPERATORS[type(operator)], node, left, right)
        case ast.AugAssign(ast.Name(name) as target, ast.Div() | ast.Pow() as operator, right):
            value = _call(_OPERATORS[type(operator)], node, _name(name, node), right)
            return ast.copy_location(ast.Assign([target], value), node)
        case ast.For(iter=ast.Call(ast.Name("vrange"))):
            return _at_once_if_long(cast(ast.For, node), new)
        case ast.IfExp(test, chosen, other) if on_arrays:
            return _call("_where_", node, test, chosen, other)
        case ast.Call(function) if on_arrays:
            new.func = _call("_for_arrays_", node, function)
    return new


_LEAVES = ast.Name, ast.Constant
_BRANCHES = ast.stmt, ast.expr
_OPERATORS = {ast.Div: "_divide_", ast.Pow: "_power_"}
_GATHERING = {ast.Add: "_count_", ast.BitOr: "_any_", ast.BitAnd: "_all_"}


def _at_once_if_long(loop: ast.For, one_by_one: Any) -> ast.If:
    """`if len(vrange(n)) < _SHORT_LOOP:` the loop, `else:` its body once, with all the indices."""
    limit = ast.copy_location(ast.Constant(_SHORT_LOOP), loop)
    is_short = ast.copy_location(ast.Compare(_call("len", loop, one_by_one.iter), [ast.Lt()], [limit]), loop)
    indices = ast.copy_location(ast.Assign([loop.target], _call("_arange_", loop, *one_by_one.iter.args)), loop)
    body = [_for_all_passes(statement) for statement in loop.body]
    return ast.copy_location(ast.If(is_short, [one_by_one], [indices, *body]), loop)


def _for_all_passes(statement: ast.stmt) -> ast.stmt:
    """A statement of a loop over `vrange`. One that gathers the passes in a variable takes them all."""
    new = _rewrite(statement, on_arrays=True)
    match statement:
        case ast.AugAssign(ast.Name(), operator):
            new.value = _call(_GATHERING[type(operator)], statement, new.value)
        case ast.Assign([ast.Name(name)], ast.Call(ast.Name("min" | "max" as extreme), [ast.Name(first), _])):
            if first == name:
                passes = ast.Starred(_call("_cells_", statement, new.value.args[1]), ast.Load())
                new.value = _call(extreme, statement, _name(name, statement), ast.copy_location(passes, statement))
    return new


def _name(name: str, place: ast.AST) -> ast.Name:
    return ast.copy_location(ast.Name(name, ast.Load()), place)


def _call(name: str, place: ast.AST, *args: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(_name(name, place), list(args), []), place)


# The arguments.


def with_attributes(value: Any) -> Any:
    """An argument as a plain form takes it: on the same memory, but with its records' fields as attributes."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(with_attributes, value))
    if isinstance(value, np.void):
        return _record_class(value.dtype)(value)
    if isinstance(value, np.ndarray) and value.dtype.names:
        return list(map(with_attributes, value))
    return value


class _Record:
    __slots__ = ("_cells",)

    def __init__(self, cells: np.void) -> None:
        self._cells = cells


@cache
def _record_class(dtype: np.dtype[Any]) -> type[_Record]:
    def field(name: str) -> property:
        def write(record: _Record, value: Any) -> None:
            record._cells[name] = value

        return property(lambda record: record._cells[name], write)

    return type("Record", (_Record,), {"__slots__": ()} | {name: field(name) for name in dtype.names or ()})
