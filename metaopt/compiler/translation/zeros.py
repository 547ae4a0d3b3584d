"""Names that start as a whole zero and go on as something else, which numba's fixed types do not allow.

    total = 0; total += array            loads = [0] * n; loads[k] = 0.5

Only the types tell whether a function does this. So it is rewritten here only after it has failed for that reason.
"""

import ast
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from metaopt.compiler.generic import (
    CallType,
    Context,
    Implementation,
    Intrinsic,
    TypingContext,
    Values,
    generic,
    is_absent,
)
from metaopt.compiler.translation.source import Scope


@generic
def _added(total: types.Type, term: types.Type) -> Implementation:
    """`total += term`, where None stands for the zero that it starts as."""

    def add(total: Any, term: Any) -> Any:
        return 0 + term if total is None else _present(total) + term

    return (lambda total, term: 0 + term) if is_absent(total) else add


@generic
def _present(total: types.Type) -> Implementation | None:
    """A total to which something has been added. If nothing has, it raises, and so leaves the point to Python."""
    if isinstance(total, types.Optional):
        return lambda total: _unwrapped(total)
    return None if is_absent(total) else lambda total: total


@intrinsic
def _unwrapped(typing: TypingContext, optional: types.Optional) -> Intrinsic:
    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> ir.Value:
        value = context.cast(builder, args[0], optional, optional.type)  # which raises for None
        context.nrt.incref(builder, optional.type, value)
        return value

    return optional.type(optional), generate


class WidenZeros(ast.NodeTransformer):
    """Rewrites a function's tree: totals start as None, and a list that is filled with a whole number holds floats."""

    def __init__(self, scope: Scope, definition: ast.FunctionDef) -> None:
        self._scope = scope
        nodes = list(ast.walk(_OneByOne().visit(definition)))
        starts = {node.targets[0] for node in nodes if isinstance(node, ast.Assign) and _is_zero(node.value)}
        sums = {_total_of(node) for node in nodes}
        stores = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        self._totals = {node.id for node in stores if node in starts} & {node.id for node in stores if node in sums}
        self._totals -= {node.id for node in stores if node not in starts | sums}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = node.id in self._totals and isinstance(node.ctx, ast.Load)
        return self._scope.call(_present, node) if is_read else node

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> ast.AST:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if not isinstance(target, ast.Name) or target.id not in self._totals:
            return self.generic_visit(node)
        if _total_of(node) is None:
            value: ast.expr = ast.Constant(None)
        else:
            step: Any = node if isinstance(node, ast.AugAssign) else node.value
            term = self.visit(step.value if step is node else step.right)
            if isinstance(step.op, ast.Sub):
                term = ast.UnaryOp(ast.USub(), term)
            value = self._scope.call(_added, ast.copy_location(ast.Name(target.id, ast.Load()), node), term)
        return ast.copy_location(ast.Assign([target], value), node)

    visit_AugAssign = visit_Assign

    def visit_List(self, node: ast.List | ast.ListComp) -> ast.AST:
        members = node.elts if isinstance(node, ast.List) else [node.elt]
        if all(map(_is_zero, members)):
            for member in members:
                member.value = 0.0  # type: ignore[attr-defined]
        return self.generic_visit(node)

    visit_ListComp = visit_List


class _OneByOne(ast.NodeTransformer):
    """Splits `a, b = 0, 1` into an assignment for each name, where no value reads one of the names."""

    def visit_Assign(self, node: ast.Assign) -> ast.stmt | list[ast.stmt]:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                read = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
                if all(isinstance(each, ast.Name) and each.id not in read for each in targets):
                    pairs = zip(targets, values, strict=True)
                    return [ast.copy_location(ast.Assign([target], value), node) for target, value in pairs]
        return node


def _is_zero(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value == 0


def _total_of(node: ast.AST) -> ast.expr | None:
    """The target, if a statement adds to it or subtracts from it."""
    match node:
        case ast.AugAssign(target, ast.Add() | ast.Sub()):
            return target
        case ast.Assign([ast.Name(name) as target], ast.BinOp(ast.Name(other), ast.Add() | ast.Sub())) if name == other:
            return target
    return None
