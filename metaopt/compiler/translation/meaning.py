"""Keeping Python's meaning where numba's differs.

One rule serves most cases: where compiled code cannot give Python's result, it raises, and the plain function then
evaluates that point. So it is with a whole number beyond 64 bits, a whole number to a negative power, and whatever an
`except` would catch. Arrays get NumPy's care for operands that overlap.
"""

import ast
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from metaopt.compiler.failures import GLOBALS_ARE_FIXED, STARTS_AS_ZERO
from metaopt.compiler.generic import (
    CallType,
    Context,
    Implementation,
    Intrinsic,
    TypingContext,
    Values,
    generic,
    refuse,
    with_literals,
    written,
)
from metaopt.compiler.translation.source import UNKNOWN, Scope

_SMALL_STEP = 2**20  # no loop runs long enough to overflow by adding this
_ROUNDING = int, round, math.floor, math.ceil, math.trunc  # from a float to a whole number
_COUNTING = *_ROUNDING, math.factorial, math.comb, math.gcd, math.isqrt, math.prod  # they may return whole numbers


def representable(value: Any) -> Any:
    """A whole number beyond 64 bits, which as a rule is a penalty, as a float. Anything else as it is."""
    if type(value) is not int or abs(value) < 2**64:
        return value
    return float(value) if abs(value) < 2**1023 else math.inf * (1 if value > 0 else -1)


# Arithmetic on whole numbers that raises where it would overflow.


def _overflows(instruction: str) -> Implementation:
    @intrinsic
    def overflows(typing: TypingContext, left: types.Type, right: types.Type) -> Intrinsic:
        def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
            return builder.extract_value(getattr(builder, f"{instruction}_with_overflow")(*args), 1)

        return types.boolean(types.int64, types.int64), generate

    return overflows


_sum_overflows = _overflows("sadd")
_difference_overflows = _overflows("ssub")
_product_overflows = _overflows("smul")


@register_jitable
def _power_overflows(base: int, exponent: int) -> bool:
    """Whether a power needs over 64 bits, or is no whole number."""
    if exponent < 0:
        return True
    if -1 <= base <= 1:
        return False
    power = 1
    for _ in range(exponent):
        if _product_overflows(power, base):
            return True
        power *= base
    return False


@register_jitable
def _shift_overflows(number: int, places: int) -> bool:
    return not 0 <= places < 64 or (number << places) >> places != number


@register_jitable
def _divides_by_zero(left: int, right: int) -> bool:
    return right == 0


def _are_whole(*kinds: types.Type) -> bool:
    return all(types.unliteral(kind) == types.int64 for kind in kinds)


def _operand_check(overflows: Implementation) -> Implementation:
    @generic
    def checked(left: types.Type, right: types.Type) -> Implementation:
        """The right operand, once it is known that the operation does not overflow."""

        def of_whole_numbers(left: int, right: int) -> int:
            if overflows(left, right):
                raise OverflowError
            return right

        return of_whole_numbers if _are_whole(left, right) else lambda left, right: right

    return checked


def _operation(symbol: str, check: Implementation) -> Implementation:
    @generic
    def operation(left: types.Type, right: types.Type) -> Implementation:
        operand = "check(left, right)" if _are_whole(left, right) else "right"
        return written("left, right", f"left {symbol} {operand}", check=check)

    return operation


_CHECKS = {
    ast.Add: _operand_check(_sum_overflows),
    ast.Sub: _operand_check(_difference_overflows),
    ast.Mult: _operand_check(_product_overflows),
    ast.Pow: _operand_check(_power_overflows),
    ast.LShift: _operand_check(_shift_overflows),
    ast.FloorDiv: _operand_check(_divides_by_zero),
    ast.Mod: _operand_check(_divides_by_zero),
}
_SYMBOLS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}
_OPERATIONS = {kind: _operation(_SYMBOLS[kind], check) for kind, check in _CHECKS.items()}


@generic
def _checked_base(base: types.Type, exponent: types.Type) -> Implementation:
    """The base of a power whose exponent is written out. numba makes that power a product, which must stay so."""
    expression = "(check(base, exponent), base)[1]" if _are_whole(base) else "base"
    return written("base, exponent", expression, check=_CHECKS[ast.Pow])


@generic
def _as_float(number: types.Type) -> Implementation:
    """A whole number as a float, and anything else as it is."""
    return (lambda number: float(number)) if isinstance(number, types.Integer) else lambda number: number


@generic
def _finite(value: types.Type) -> Implementation:
    """The value, unless it is an infinity or NaN, for which Python may have raised."""

    def of_float(value: float) -> float:
        if not math.isfinite(value):
            raise ValueError
        return value

    return of_float if isinstance(value, types.Float) else lambda value: value


@generic
def _within_64_bits(value: types.Type) -> Implementation:
    """A number that is about to be made a whole one."""

    def of_float(value: float) -> float:
        if not abs(value) < 2.0**63:
            raise OverflowError
        return value

    return of_float if isinstance(value, types.Float) else lambda value: value


# Writing to arrays.


@with_literals
def _written_to(target: types.Type, value: types.Type, may_overlap: types.Type) -> Implementation | None:
    """The value that is written to a target. NumPy copies an operand that overlaps the target, and numba does not."""
    if not isinstance(may_overlap, types.BooleanLiteral):
        return None
    if isinstance(target, types.Array) and not target.mutable:
        refuse(GLOBALS_ARE_FIXED)
    if isinstance(value, types.Float) and _holds_whole_numbers(target):  # numba would cut off the fraction
        refuse(STARTS_AS_ZERO)
    are_arrays = isinstance(target, types.Array) and isinstance(value, types.Array)
    if are_arrays and value.mutable and may_overlap.literal_value:
        return lambda target, value, may_overlap: value.copy()
    return lambda target, value, may_overlap: value


def _holds_whole_numbers(kind: types.Type) -> bool:
    return isinstance(kind, types.List) and (isinstance(kind.dtype, types.Integer) or _holds_whole_numbers(kind.dtype))


class KeepMeaning(ast.NodeTransformer):
    """Rewrites a function's tree. It is `guarded` if it has a `try`, or is called from a function that has one."""

    def __init__(self, scope: Scope, definition: ast.FunctionDef, guarded: bool) -> None:
        self._scope = scope
        self._guarded = guarded
        self._not_whole: set[str] = set()
        assignments = (node for node in ast.walk(definition) if isinstance(node, ast.Assign))
        self._new_dicts = {ast.unparse(node.targets[0]) for node in assignments if _is_new_dict(node.value)}
        self._find_names_that_are_not_whole(definition)

    def _find_names_that_are_not_whole(self, definition: ast.FunctionDef) -> None:
        """Find the names that never hold an `int`. A check of these would keep numba from fusing array expressions."""
        values: dict[str, list[ast.expr]] = {}
        assigned: set[ast.AST] = set()
        for node in ast.walk(definition):
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
                values.setdefault(target.id, []).append(node.value)
                assigned.add(target)
            elif isinstance(node, ast.AugAssign):  # it makes no whole number of what was none
                assigned.add(node.target)
        self._not_whole = set(values)
        for node in ast.walk(definition):
            if isinstance(node, ast.arg):
                self._not_whole.discard(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in assigned:
                self._not_whole.discard(node.id)
        while whole := {name for name in self._not_whole if any(map(self._may_be_whole, values[name]))}:
            self._not_whole -= whole

    def _may_be_whole(self, node: ast.expr) -> bool:
        """False if an expression is surely no `int`. NumPy's own integers overflow alike in both."""
        if (value := self._scope.value_of(node)) is not UNKNOWN:
            return isinstance(value, int)
        match node:
            case ast.Constant(value):
                return isinstance(value, int)
            case ast.Name(name):
                return name not in self._not_whole
            case ast.UnaryOp(_, operand):
                return self._may_be_whole(operand)
            case ast.BinOp(left, operator, right):
                return not isinstance(operator, ast.Div) and self._may_be_whole(left) and self._may_be_whole(right)
            case ast.Subscript(container, index):
                return not (_has_slice(index) or isinstance(self._scope.value_of(container), np.ndarray))
            case ast.Call(function):
                called = self._scope.value_of(function)
                is_numeric = isinstance(called, np.ufunc) or _package_of(called) in ("numpy", "math")
                return _is_among(called, _COUNTING) or not (is_numeric or called is float)
        return not isinstance(node, ast.List | ast.ListComp | ast.Tuple | ast.Compare)

    def _needs_check(self, left: ast.expr, operator: ast.operator, right: ast.expr) -> bool:
        if type(operator) not in _CHECKS or not (self._may_be_whole(left) and self._may_be_whole(right)):
            return False
        if isinstance(operator, ast.Add | ast.Sub):
            return not (_is_small(left) or _is_small(right))
        return not (isinstance(operator, ast.FloorDiv | ast.Mod) and _is_small(right))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        node.value = representable(node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        needs_check = self._needs_check(node.left, node.op, node.right)
        self.generic_visit(node)
        is_power = isinstance(node.op, ast.Pow)
        changed: ast.expr = node
        if needs_check:
            changed = self._power(node) if is_power else self._checked(node)
        return self._scope.call(_finite, changed) if is_power and self._guarded else changed

    def _checked(self, node: ast.BinOp) -> ast.expr:
        return self._scope.call(_OPERATIONS[type(node.op)], node.left, node.right)

    def _power(self, node: ast.BinOp) -> ast.expr:
        match node.left, node.right:
            case ast.Constant(int(base)), ast.Constant(int(exponent)):
                return ast.copy_location(ast.Constant(representable(base**exponent)), node)
            case _, ast.Constant():
                node.left = self._scope.call(_checked_base, node.left, node.right)
            case _, ast.UnaryOp(ast.USub()):
                node.left = self._scope.call(_as_float, node.left)
            case _:
                return self._checked(node)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        may_overlap = _may_be_view(node.value)
        self.generic_visit(node)
        target = node.targets[0]
        if (
            isinstance(target, ast.Subscript)
            and not _is_new_container(node.value)
            and (array := self._array_of(target))
        ):
            node.value = self._scope.call(_written_to, array, node.value, ast.Constant(may_overlap))
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        may_overlap = _may_be_view(node.value)
        target = self._array_of(node.target)
        is_name = isinstance(node.target, ast.Name)
        needs_check = is_name and self._needs_check(node.target, node.op, node.value)
        self.generic_visit(node)
        if target is None or _is_new_container(node.value):
            return node
        node.value = self._scope.call(_written_to, target, node.value, ast.Constant(may_overlap))
        if needs_check:
            node.value = self._scope.call(_CHECKS[type(node.op)], target, node.value)
        return node

    def _array_of(self, target: ast.expr) -> ast.expr | None:
        """An expression that reads what a target writes to, without its indices. None if that could have an effect."""
        while isinstance(target, ast.Subscript):
            target = target.value
        if any(isinstance(each, ast.Call) for each in ast.walk(target)):
            return None
        if ast.unparse(target) in self._new_dicts:  # it gets its type from what is written to it
            return None
        reading = ast.parse(ast.unparse(target), mode="eval").body
        for each in ast.walk(reading):
            ast.copy_location(each, target)
        return reading

    def visit_Call(self, node: ast.Call) -> ast.expr:
        called = self._scope.value_of(node.func)
        if called is pow and len(node.args) == 2:
            return self.visit(ast.copy_location(ast.BinOp(node.args[0], ast.Pow(), node.args[1]), node))
        self.generic_visit(node)
        if len(node.args) == 1 and _is_among(called, _ROUNDING):
            node.args[0] = self._scope.call(_within_64_bits, node.args[0])
        return self._scope.call(_finite, node) if self._guarded and _package_of(called) == "math" else node

    def visit_Try(self, node: ast.Try) -> list[ast.stmt]:
        node.handlers = []
        self.generic_visit(node)
        return [*node.body, *node.orelse, *node.finalbody]

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        """The plain function raises the real error, so the message need not compile."""
        return ast.copy_location(ast.Raise(self._scope.name_for(ValueError, node), None), node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.msg = None
        return self.generic_visit(node)


def _is_small(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and 0 < node.value <= _SMALL_STEP


def _is_among(value: object, functions: tuple[object, ...]) -> bool:
    return any(value is each for each in functions)


def _package_of(function: object) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _has_slice(index: ast.expr) -> bool:
    return any(isinstance(each, ast.Slice) for each in getattr(index, "elts", [index]))


def _is_new_container(node: ast.expr) -> bool:
    """Whether it makes a list or a dict. numba takes its type from later use, so no function can be given it yet."""
    return isinstance(node, ast.List | ast.ListComp | ast.Dict)


def _may_be_view(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.IfExp)


def _is_new_dict(node: ast.expr) -> bool:
    return isinstance(node, ast.Dict | ast.DictComp) or ast.unparse(node) == "dict()"
