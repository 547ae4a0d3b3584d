"""Stand-ins for the functions of NumPy, `math` and Python that numba lacks, or has only for some arguments.

Each leaves to numba what numba can do. The parameters of the outer functions are numba's types.
"""

import builtins
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from metaopt.compiler.generic import Implementation, generic, is_absent, refuse, with_literals, written

Kind = Any  # the numba type of an argument, or its default if it was left out

_SEQUENCES = types.List | types.BaseTuple


# Making arrays.


@generic
def as_array(a: Kind) -> Implementation:
    """`np.asarray`, of a sequence of arrays too."""
    if isinstance(a, types.Array):
        return lambda a: a
    if isinstance(a, _SEQUENCES) and isinstance(a[0] if isinstance(a, types.BaseTuple) else a.dtype, types.Array):
        return (lambda a: np.stack(a)) if isinstance(a, types.BaseTuple) else _stacked
    return lambda a: np.array(a)


@generic
def list_as_array(a: Kind) -> Implementation:
    """An array for a list or a tuple, and anything else as it is."""
    return (lambda a: as_array(a)) if isinstance(a, _SEQUENCES) else lambda a: a


def _stacked(a: Any) -> Any:
    stack = np.empty((len(a),) + a[0].shape, a[0].dtype)  # noqa: RUF005
    for k in range(len(a)):
        if a[k].shape != a[0].shape:
            raise ValueError
        stack[k] = a[k]
    return stack


@generic
def _array(a: Kind, dtype: Kind = None) -> Implementation:
    if not is_absent(dtype):
        return lambda a, dtype=None: as_array(a).astype(dtype)
    return (lambda a, dtype=None: a.copy()) if isinstance(a, types.Array) else lambda a, dtype=None: as_array(a)


@generic
def _asarray(a: Kind, dtype: Kind = None) -> Implementation:
    if is_absent(dtype):
        return lambda a, dtype=None: as_array(a)
    return lambda a, dtype=None: np.asarray(as_array(a), dtype)


@generic
def at_least_1d(a: Kind) -> Implementation:
    """`np.atleast_1d`, of a number or a list too."""
    if isinstance(a, types.Number | types.Boolean):
        return lambda a: np.full(1, a)
    return lambda a: as_array(a)


def _joining(join: Callable[..., Any], member: str, of_list: str) -> Any:
    """A function that joins arrays, for a tuple of anything that makes an array, and for a list."""

    @generic
    def joined(parts: Kind) -> Implementation:
        if isinstance(parts, types.BaseTuple):
            members = "".join(member.format(f"at_least_1d(parts[{k}])") + ", " for k in range(len(parts)))
            return written("parts", f"join(({members}))", join=join, at_least_1d=at_least_1d, np=np)
        return written("parts", of_list, as_array=as_array, at_least_1d=at_least_1d, end_to_end=_end_to_end, np=np)

    return joined


@register_jitable
def _end_to_end(parts: list[Any]) -> Any:
    whole = at_least_1d(parts[0]).copy()
    for k in range(1, len(parts)):
        whole = np.concatenate((whole, at_least_1d(parts[k])))
    return whole


hstack = _joining(np.hstack, "{}", "end_to_end([at_least_1d(each).T.copy() for each in parts]).T")
_vstack = _joining(np.vstack, "np.atleast_2d({})", "end_to_end([np.atleast_2d(each) for each in parts])")
_column_stack = _joining(np.column_stack, "{}", "as_array(parts).T")
_concatenated = _joining(np.concatenate, "{}", "end_to_end(parts)")


@generic
def _concatenate(parts: Kind, axis: Kind = None) -> Implementation:
    if is_absent(axis):
        return lambda parts, axis=None: _concatenated(parts)
    return lambda parts, axis=None: np.concatenate(parts, axis)


@generic
def _tile(a: Kind, count: Kind) -> Implementation:
    if isinstance(count, types.BaseTuple) and len(count) == 2 and getattr(a, "ndim", 1) <= 2:
        return lambda a, count: np.kron(np.ones(count, as_array(a).dtype), np.atleast_2d(as_array(a)).copy())
    if not isinstance(count, types.Integer) or getattr(a, "ndim", 1) > 1:
        refuse("np.tile compiles for a row, or with two counts")
    return lambda a, count: at_least_1d(a)[np.arange(len(at_least_1d(a)) * count) % len(at_least_1d(a))]


@generic
def _linspace(start: Kind, stop: Kind, num: Kind = 50, endpoint: Kind = None) -> Implementation:
    if is_absent(endpoint):
        return lambda start, stop, num=50, endpoint=None: np.linspace(start, stop, num)
    return lambda start, stop, num=50, endpoint=None: np.linspace(start, stop, num + (not endpoint))[:num]


@generic
def _meshgrid(x: Kind, y: Kind) -> Implementation:
    return lambda x, y: (_tile(x, (len(y), 1)), _tile(y, (len(x), 1)).T.copy())


@generic
def to_list(a: Kind) -> Implementation:
    """`a.tolist()` of a row."""
    return lambda a: list(a)


# Along an axis.


@register_jitable
def _in_three(a: Any, axis: int) -> Any:
    """An array as one of three dimensions: all that come before an axis, that axis, and all after it."""
    if not -a.ndim <= axis < a.ndim:
        raise IndexError
    before = after = 1
    for k in range(a.ndim):
        if k < axis % a.ndim:
            before *= a.shape[k]
        elif k > axis % a.ndim:
            after *= a.shape[k]
    return np.ascontiguousarray(a).reshape(before, a.shape[axis], after)


@generic
def _shape_without(shape: Kind, axis: Kind) -> Implementation:
    lengths = "".join(f"shape[{k} + ({k} >= axis % {len(shape)})], " for k in range(len(shape) - 1))
    return written("shape, axis", f"({lengths})")


@generic
def _shape_with(shape: Kind, axis: Kind, length: Kind) -> Implementation:
    lengths = "".join(f"length if axis % {len(shape)} == {k} else shape[{k}], " for k in range(len(shape)))
    return written("shape, axis, length", f"({lengths})")


def reduction(of_all: Callable[[Any, Any], Any]) -> Any:
    """`reduce(a, option, axis, keepdims)`, from a function of a whole array and one option."""
    reduce_all = register_jitable(error_model="numpy", forceinline=True)(of_all)

    @register_jitable(forceinline=True)
    def along(a: Any, option: Any, axis: int) -> Any:
        cube = _in_three(a, axis)
        before, _, after = cube.shape
        reduced = np.full(before * after, reduce_all(cube[0, :, 0], option))
        for i in range(before):
            for k in range(after):
                reduced[i * after + k] = reduce_all(cube[i, :, k], option)
        return reduced

    @with_literals
    def reduce(a: Kind, option: Kind, axis: Kind, keepdims: Kind) -> Implementation | None:
        if not isinstance(keepdims, types.BooleanLiteral):
            return None
        if keepdims.literal_value and is_absent(axis):
            expression = f"np.full({(1,) * a.ndim}, reduce_all(a, option))"
        elif keepdims.literal_value:
            expression = "along(a, option, axis).reshape(shape_with(a.shape, axis, 1))"
        elif is_absent(axis) or a.ndim == 1:
            expression = "reduce_all(a, option)"
        else:
            expression = "along(a, option, axis).reshape(shape_without(a.shape, axis))"
        names = {"along": along, "reduce_all": reduce_all, "shape_with": _shape_with, "shape_without": _shape_without}
        return written("a, option, axis, keepdims", expression, np=np, **names)

    return reduce


def reducing(name: str, of_all: Callable[[Any, Any], Any], parameters: str = "axis=None", option: str = "0") -> Any:
    """A function `(a, parameters, keepdims)` that reduces an array or a list. `option` is passed on to `of_all`."""
    reduce = reduction(of_all)
    signature = f"a, {parameters}, keepdims=None"

    def choose(**kinds: Kind) -> Implementation | None:
        keepdims = kinds["keepdims"]
        if not is_absent(keepdims) and not isinstance(keepdims, types.BooleanLiteral):
            return None
        keeps = not is_absent(keepdims) and keepdims.literal_value
        array = "as_array(a)" if is_absent(kinds.get("dtype")) else "as_array(a).astype(dtype)"
        return written(signature, f"reduce({array}, {option}, axis, {keeps})", reduce=reduce, as_array=as_array)

    chooser = written(signature, "choose(**locals())", choose=choose)
    chooser.__name__ = name
    return with_literals(chooser)


def _variance(a: Any, ddof: int) -> Any:
    return np.var(a) * (a.size / (a.size - ddof))


def _deviation(a: Any, ddof: int) -> Any:
    return np.sqrt(np.var(a) * (a.size / (a.size - ddof)))


@generic
def _norm_of_all(a: Kind, order: Kind) -> Implementation:
    def by_squares(a: Any, order: Any) -> float:
        total = 0.0
        for value in a.flat:
            total += abs(value) ** 2
        return math.sqrt(total)

    return by_squares if is_absent(order) else lambda a, order: np.linalg.norm(a * 1.0, order)


def _of_all(function: Callable[[Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, option: function(a)


_WITH_TYPE = "axis=None, dtype=None"
_WITH_DDOF = "axis=None, dtype=None, ddof=0"
_PLAIN = "min max amin amax argmin argmax any all median ptp nansum nanmean nanmin nanmax"
_REDUCTIONS = {
    **{name: reducing(name, _of_all(getattr(np, name))) for name in _PLAIN.split()},
    **{name: reducing(name, _of_all(getattr(np, name)), _WITH_TYPE) for name in ("sum", "prod", "mean")},
    "var": reducing("var", _variance, _WITH_DDOF, "ddof"),
    "std": reducing("std", _deviation, _WITH_DDOF, "ddof"),
}
norm = reducing("norm", lambda a, order: _norm_of_all(a, order), "ord=None, axis=None", "ord")


def _mapping(of_row: Callable[[Any, Any], Any]) -> Any:
    """`(a, option, axis)`, which applies a function from a row to a row along an axis."""
    of_row = register_jitable(of_row)

    @register_jitable
    def along(a: Any, option: Any, axis: int) -> Any:
        cube = _in_three(a, axis)
        first = of_row(cube[0, :, 0].copy(), option)
        mapped = np.empty((cube.shape[0], len(first), cube.shape[2]), first.dtype)
        for i in range(cube.shape[0]):
            for k in range(cube.shape[2]):
                row = of_row(cube[i, :, k].copy(), option)
                for j in range(len(row)):
                    mapped[i, j, k] = row[j]
        return mapped.reshape(_shape_with(a.shape, axis, len(first)))

    @generic
    def mapped(a: Kind, option: Kind, axis: Kind) -> Implementation:
        if is_absent(axis) or getattr(a, "ndim", 1) == 1:
            return lambda a, option, axis: of_row(as_array(a), option)
        return lambda a, option, axis: along(a, option, axis)

    return mapped


_differences = _mapping(lambda row, n: np.diff(np.ascontiguousarray(row), n))
_sums = _mapping(lambda row, option: np.cumsum(row))
_products = _mapping(lambda row, option: np.cumprod(row))
_rolled = _mapping(lambda row, shift: np.roll(row, shift))
_sorted = _mapping(lambda row, option: np.sort(row))


@generic
def _diff(a: Kind, n: Kind = 1, axis: Kind = -1, prepend: Kind = None) -> Implementation:
    if is_absent(prepend):
        return lambda a, n=1, axis=-1, prepend=None: _differences(a, n, axis)
    return lambda a, n=1, axis=-1, prepend=None: _differences(hstack((prepend, a)), n, axis)


@generic
def _cumsum(a: Kind, axis: Kind = None) -> Implementation:
    return lambda a, axis=None: _sums(a, 0, axis)


@generic
def _cumprod(a: Kind, axis: Kind = None) -> Implementation:
    return lambda a, axis=None: _products(a, 0, axis)


@generic
def _roll(a: Kind, shift: Kind, axis: Kind = None) -> Implementation:
    return lambda a, shift, axis=None: _rolled(a, shift, axis)


@generic
def _sort(a: Kind, axis: Kind = -1) -> Implementation:
    return lambda a, axis=-1: _sorted(a, 0, axis)


@cache
def _accumulating(function: np.ufunc) -> Any:
    """`function.accumulate`"""

    def of_row(row: Any, option: int) -> Any:
        running = row.copy()
        for k in range(1, len(row)):
            running[k] = function(running[k - 1], row[k])
        return running

    along = _mapping(of_row)
    return generic(lambda a, axis=0: lambda a, axis=0: along(a, 0, axis))


@cache
def _folding(function: np.ufunc) -> Any:
    """`function.reduce`"""
    accumulate = _accumulating(function)
    return reducing("reduce", lambda a, option: accumulate(a)[-1], "axis=0")


@cache
def _pairing(function: np.ufunc) -> Any:
    """`function.outer` of two rows."""

    def outer(a: Kind, b: Kind) -> Implementation:
        if getattr(a, "ndim", 1) != 1 or getattr(b, "ndim", 1) != 1:
            refuse(f"np.{function.__name__}.outer compiles for two rows")
        return lambda a, b: function(as_array(a)[:, None], as_array(b))

    return generic(outer)


def _ranking(function: Callable[..., Any]) -> Any:
    """`np.percentile` or `np.quantile`"""
    reduce = reduction(lambda a, q: function(a, q))

    def rank(a: Kind, q: Kind, axis: Kind = None) -> Implementation:
        return lambda a, q, axis=None: reduce(as_array(a), q, axis, False)

    return generic(rank)


# Products.


@generic
def dot(a: Kind, b: Kind) -> Implementation:
    """`np.dot` and `@`, for lists and for arrays of any type and layout. numba's take contiguous floats."""
    if isinstance(a, _SEQUENCES) or isinstance(b, _SEQUENCES):
        return lambda a, b: dot(as_array(a), as_array(b))
    if not (isinstance(a, types.Array) and isinstance(b, types.Array)):
        return lambda a, b: a * b
    result = np.result_type(str(a.dtype), str(b.dtype)).type
    if a.ndim == b.ndim == 1:

        def of_rows(a: Any, b: Any) -> Any:  # a loop, since for a short row the call of BLAS costs more than the sum
            if len(a) != len(b):
                raise ValueError
            total = result(0)
            for k in range(len(a)):
                total += a[k] * b[k]
            return result(total)

        return of_rows
    inexact = result if issubclass(result, np.inexact) else np.float64
    left, right = (
        name if str(kind.dtype) == inexact.__name__ and kind.layout != "A" else f"{name}.astype(inexact)"
        for name, kind in (("a", a), ("b", b))
    )
    product = f"np.dot({left}, {right})"
    return written(
        "a, b", product if inexact is result else f"{product}.astype(result)", np=np, inexact=inexact, result=result
    )


@with_literals
def _einsum(subscripts: Kind, a: Kind, b: Kind = None, c: Kind = None) -> Implementation | None:
    if not isinstance(subscripts, types.StringLiteral):
        return None
    inputs, arrow, output = subscripts.literal_value.replace(" ", "").partition("->")
    letters = inputs.replace(",", "")
    if not letters.isalpha():
        refuse("np.einsum compiles with a letter for each axis")
    output = output if arrow else "".join(sorted(each for each in letters if letters.count(each) == 1))
    operands = dict(zip("abc", inputs.split(","), strict=False))
    lengths: dict[str, list[str]] = {letter: [] for letter in output + letters}
    for name, indices in operands.items():
        for axis, letter in enumerate(indices):
            lengths[letter].append(f"{name}.shape[{axis}]")
    kinds = [each.dtype for each in (a, b, c) if not is_absent(each)]
    shape = "".join(lengths[letter][0] + ", " for letter in output) or "1"
    lines = ["def einsum(subscripts, a, b=None, c=None):", f" total = np.zeros(({shape}), dtype)"]
    lines += [f" if {found[0]} != {other}: raise ValueError" for found in lengths.values() for other in found[1:]]
    lines += [f"{' ' * depth}for _{each} in range({lengths[each][0]}):" for depth, each in enumerate(lengths, 1)]
    cells = [f"{name}[{', '.join('_' + each for each in indices)}]" for name, indices in operands.items()]
    cell = ", ".join("_" + each for each in output) or "0"
    lines += [f"{' ' * len(lengths)} total[{cell}] += {' * '.join(cells)}", f" return total{'' if output else '[0]'}"]
    namespace = {"__name__": __name__, "np": np, "dtype": np.result_type(*map(str, kinds)).type}
    exec(compile("\n".join(lines), "<adapter>", "exec"), namespace)
    return namespace["einsum"]  # type: ignore[return-value]


@generic
def _polyval(coefficients: Kind, x: Kind) -> Implementation:
    def by_horner(coefficients: Any, x: Any) -> Any:
        terms = as_array(coefficients)
        total = 0.0 * x + terms[0]
        for k in range(1, len(terms)):
            total = total * x + terms[k]
        return total

    return by_horner


@generic
def _gradient(a: Kind, step: Kind = 1.0) -> Implementation:
    def of_row(a: Any, step: float = 1.0) -> Any:
        if len(a) < 2:
            raise ValueError
        slope = np.empty(len(a))
        for k in range(len(a)):
            low = max(k - 1, 0)
            high = min(k + 1, len(a) - 1)
            slope[k] = (a[high] - a[low]) / ((high - low) * step)
        return slope

    if getattr(a, "ndim", 1) != 1 or isinstance(step, types.Array):
        refuse("np.gradient compiles for a row with equal steps")
    return of_row


# Value by value.


@generic
def _clip(a: Kind, a_min: Kind = None, a_max: Kind = None) -> Implementation:
    expression = "as_array(a)" if isinstance(a, _SEQUENCES) else "a"
    for function, name, kind in ("maximum", "a_min", a_min), ("minimum", "a_max", a_max):
        if not is_absent(kind):
            expression = f"np.{function}({expression}, {f'as_array({name})' if isinstance(kind, _SEQUENCES) else name})"
    return written("a, a_min=None, a_max=None", expression, np=np, as_array=as_array)


@generic
def _clip_method(a: Kind, min: Kind = None, max: Kind = None, lower: Kind = None, upper: Kind = None) -> Implementation:
    """Under the names of NumPy's parameters, or of pandas's."""
    limits = f"{'min' if is_absent(lower) else 'lower'}, {'max' if is_absent(upper) else 'upper'}"
    return written("a, min=None, max=None, lower=None, upper=None", f"clip(a, {limits})", clip=_clip)


@generic
def _where(condition: Kind, a: Kind = None, b: Kind = None) -> Implementation:
    if is_absent(a):
        return lambda condition, a=None, b=None: np.where(condition)
    if all(isinstance(each, types.Number | types.Boolean) for each in (condition, a, b)):
        return lambda condition, a=None, b=None: a if condition else b
    return lambda condition, a=None, b=None: np.where(condition, a, b)


@generic
def _abs(a: Kind) -> Implementation:
    return (lambda a: np.abs(a)) if isinstance(a, types.Array) else lambda a: abs(a)


@generic
def _round(a: Kind, decimals: Kind = 0) -> Implementation:
    return lambda a, decimals=0: np.round(a, decimals)


# Python's own, and those of `math`.


@generic
def _sum(values: Kind, start: Kind = 0) -> Implementation:
    def of_arrays(values: Any, start: int = 0) -> Any:
        if not len(values):
            raise ValueError
        total = start + values[0]
        for k in range(1, len(values)):
            total = total + values[k]
        return total

    are_arrays = getattr(values, "ndim", 1) > 1 or isinstance(getattr(values, "dtype", None), types.Array)
    return of_arrays if are_arrays else lambda values, start=0: sum(values, start)


@generic
def _any(values: Kind) -> Implementation:
    return lambda values: as_array(values).any()


@generic
def _all(values: Kind) -> Implementation:
    return lambda values: as_array(values).all()


@generic
def _fsum(values: Kind) -> Implementation:
    def compensated(values: Any) -> float:
        total = lost = 0.0
        for value in as_array(values):
            more = total + value
            lost += (total - more) + value if abs(total) >= abs(value) else (value - more) + total
            total = more
        return total + lost if math.isfinite(total) else total

    return compensated


@generic
def _product(values: Kind) -> Implementation:
    def checked(values: Any) -> Any:
        factors = as_array(values)
        product = factors.prod()
        if abs(product - (factors * 1.0).prod()) > 2.0**62:  # whole numbers have overflowed
            raise OverflowError
        return product

    return checked


@generic
def _factorial(n: Kind) -> Implementation:
    def factorial(n: int) -> int:
        if not 0 <= n <= 20:  # beyond 64 bits
            raise OverflowError
        return np.arange(1, n + 1).prod()

    return factorial


@generic
def _comb(n: Kind, k: Kind) -> Implementation:
    def comb(n: int, k: int) -> int:
        if n < 0 or k < 0:
            raise ValueError
        count = 1 if k <= n else 0
        for j in range(min(k, n - k)):
            if count > (2**63 - 1) // (n - j):
                raise OverflowError
            count = count * (n - j) // (j + 1)
        return count

    return comb


@generic
def _dist(p: Kind, q: Kind) -> Implementation:
    return lambda p, q: _norm_of_all(as_array(p) - as_array(q), None)


@generic
def _log(x: Kind, base: Kind = None) -> Implementation:
    if is_absent(base):
        return lambda x, base=None: math.log(x)
    return lambda x, base=None: math.log(x) / math.log(base)


# What stands in for a method of arrays, by its name.
METHODS = _REDUCTIONS | {"clip": _clip_method, "cumprod": _cumprod, "cumsum": _cumsum, "dot": dot, "round": _round}
METHODS |= {"abs": _abs, "tolist": to_list}
OF_UFUNCS = {"accumulate": _accumulating, "outer": _pairing, "reduce": _folding}
NEED_NO_STAND_IN = {"sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any", "all"}  # if bare

STAND_INS: list[tuple[Any, Any]] = [
    (np.array, _array),
    (np.asarray, _asarray),
    (np.clip, _clip),
    (np.column_stack, _column_stack),
    (np.concatenate, _concatenate),
    (np.cumprod, _cumprod),
    (np.cumsum, _cumsum),
    (np.diff, _diff),
    (np.dot, dot),
    (np.einsum, _einsum),
    (np.gradient, _gradient),
    (np.hstack, hstack),
    (np.linalg.norm, norm),
    (np.linspace, _linspace),
    (np.matmul, dot),
    (np.meshgrid, _meshgrid),
    (np.polyval, _polyval),
    (np.percentile, _ranking(np.percentile)),
    (np.quantile, _ranking(np.quantile)),
    (np.roll, _roll),
    (np.sort, _sort),
    (np.tile, _tile),
    (np.vstack, _vstack),
    (np.where, _where),
    (builtins.abs, _abs),
    (builtins.all, _all),
    (builtins.any, _any),
    (builtins.sum, _sum),
    (math.comb, _comb),
    (math.dist, _dist),
    (math.factorial, _factorial),
    (math.fsum, _fsum),
    (math.log, _log),
    (math.prod, _product),
]
# Added apart, since mypy takes a minute over the list if it has a starred item.
STAND_INS += [(getattr(np, name), function) for name, function in _REDUCTIONS.items()]
