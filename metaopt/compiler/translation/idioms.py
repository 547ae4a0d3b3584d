"""Respelling the syntax that numba lacks, as syntax that it has."""

import ast
import inspect
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba import types

from metaopt.compiler.generic import Implementation, generic, with_literals, written
from metaopt.compiler.translation import arrays, frozen
from metaopt.compiler.translation.source import UNKNOWN, Scope

_METHODS = arrays.METHODS | {
    "items": frozen.items,
    "keys": frozen.keys,
    "to_numpy": frozen.to_numpy,
    "values": frozen.values,
}
_DTYPES = {int: np.int64, float: np.float64, bool: np.bool_, complex: np.complex128}
# Their first argument is a shape, or holds what is joined. numba wants a tuple there.
_TAKING_TUPLES = "array asarray column_stack concatenate empty full hstack ones stack vstack zeros"


@with_literals
def _spread(values: types.Type, count: types.Type) -> Implementation | None:
    """An array or a list as the tuple that `*values` needs in compiled code."""
    if isinstance(values, types.BaseTuple):
        return lambda values, count: values
    if not isinstance(count, types.IntegerLiteral):
        return None
    members = "".join(f"of_length(values, count)[{k}], " for k in range(count.literal_value))
    return written("values, count", f"({members})", of_length=_of_length)


@generic
def _of_length(values: types.Type, count: types.Type) -> Implementation:
    def check(values: Any, count: int) -> Any:
        if len(values) != count:
            raise ValueError
        return values

    return check


@cache
def _method(name: str, count: int, keywords: tuple[str, ...]) -> Any:
    """A function that calls a method's stand-in for an array or a dict, and the method itself for anything else."""
    parameters = ", ".join([*(f"argument{k}" for k in range(count)), *keywords])
    arguments = ", ".join([*(f"argument{k}" for k in range(count)), *(f"{each}={each}" for each in keywords)])

    def choose(owner: types.Type) -> Implementation:
        stands_in = isinstance(owner, types.Array | types.Number) or frozen.is_dict(owner)
        call = f"stand_in(owner, {arguments})" if stands_in else f"owner.{name}({arguments})"
        return written(f"owner, {parameters}", call, stand_in=_METHODS[name])

    chooser = written(f"owner, {parameters}", "choose(owner)", choose=choose)
    chooser.__name__ = name
    return with_literals(chooser)


class Respell(ast.NodeTransformer):
    """Rewrites a function's tree.

    Args:
        scope: The function's names.
        is_users: Whether a function is the user's own.
        has_tables: Whether the user's code reads a DataFrame anywhere.
        dim: The number of variables, which is the length of a `*sequence` where nothing else tells it.
    """

    def __init__(self, scope: Scope, is_users: Callable[[object], bool], has_tables: bool, dim: int) -> None:
        self._scope = scope
        self._is_users = is_users
        self._has_tables = has_tables
        self._dim = dim
        self._lists: set[str] = set()  # the names to which a list has been assigned

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute | ast.Subscript | ast.Call) and self._is_fixed_table(node):
            try:
                value = eval(compile(ast.Expression(node), "<table>", "eval"), self._scope.outer | self._scope.added)
            except Exception:  # in a branch that is never taken, since the plain function has run
                return super().visit(node)
            if not callable(value):
                return self._scope.name_for(frozen.as_constant(value), node)
        return super().visit(node)

    def _is_fixed_table(self, node: ast.expr) -> bool:
        """Whether an expression takes from a global DataFrame, Series or dict what is the same at every point."""
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return False
        match node:
            case ast.Attribute(mapping, "items" | "keys" | "values" | "get") if self._is_global_dict(mapping):
                return True
            case ast.Attribute(table, name):
                return name != "sample" and self._is_fixed_table(table)
            case ast.Subscript(table, index):
                return self._is_fixed_table(table) and self._is_fixed(index)
            case ast.Call(method, args, keywords):
                arguments = [*args, *(each.value for each in keywords)]
                return self._is_fixed_table(method) and all(map(self._is_fixed, arguments))
        value = self._scope.value_of(node)
        return frozen.is_table(value) or frozen.is_column(value)

    def _is_global_dict(self, node: ast.expr) -> bool:
        return isinstance(self._scope.value_of(node), Mapping)

    def _is_fixed(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return self._scope.value_of(node) is not UNKNOWN
        if isinstance(node, ast.Call):
            return self._is_fixed_table(node)
        return all(self._is_fixed(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))

    # Statements.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        if (keywords := node.args.kwarg) is not None:  # as a decorator passes them on; compiled code gives none
            node.args.kwarg = None
            for call in ast.walk(node):
                if isinstance(call, ast.Call):
                    call.keywords = [each for each in call.keywords if ast.unparse(each) != f"**{keywords.arg}"]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return self.visit(ast.copy_location(plain, node))

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.stmt:
        imported: dict[str, object] = {}
        try:
            exec(compile(ast.Module([node], []), "<import>", "exec"), dict(self._scope.outer), imported)
        except ImportError:
            return node
        self._scope.added.update(imported)
        return ast.copy_location(ast.Pass(), node)

    visit_ImportFrom = visit_Import

    def visit_With(self, node: ast.With) -> Any:
        """Compiled code does not warn, so it needs no `np.errstate` to silence it."""
        self.generic_visit(node)
        match node.items:
            case [ast.withitem(ast.Call(function, [], keywords), None)] if (
                self._scope.value_of(function) is np.errstate
            ):
                if all(getattr(each.value, "value", None) in ("ignore", "warn") for each in keywords):
                    return node.body
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        if isinstance(node.targets[0], ast.Name) and isinstance(node.value, ast.List | ast.ListComp):
            self._lists.add(node.targets[0].id)
        return self._unpacked(node)

    def _unpacked(self, node: ast.Assign) -> ast.stmt | list[ast.stmt]:
        """`first, *rest = values`"""
        targets = getattr(node.targets[0], "elts", [])
        starred = [k for k, each in enumerate(targets) if isinstance(each, ast.Starred)]
        if len(node.targets) > 1 or not starred:
            return node
        before = starred[0]
        after = len(targets) - before - 1
        lines = ["_unpacked_ = 0"]
        lines += [f"{ast.unparse(each)} = _unpacked_[{k}]" for k, each in enumerate(targets[:before])]
        lines += [f"{ast.unparse(targets[before].value)} = list(_unpacked_[{before}:{-after or ''}])"]
        lines += [f"{ast.unparse(each)} = _unpacked_[{k - after}]" for k, each in enumerate(targets[before + 1 :])]
        statements = ast.parse("\n".join(lines)).body
        for statement in statements:
            for each in ast.walk(statement):
                ast.copy_location(each, node)
        statements[0].value = node.value  # type: ignore[attr-defined]
        return statements

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        if isinstance(mapping := self._scope.value_of(node.iter), Mapping):
            node.iter = self._scope.name_for(tuple(mapping), node.iter)
        return self.generic_visit(node)

    visit_comprehension = visit_For

    # Expressions.

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return self.visit(ast.copy_location(ast.ListComp(node.elt, node.generators), node))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        container = self._scope.value_of(node.comparators[0])
        if isinstance(node.ops[0], ast.In | ast.NotIn) and isinstance(container, Mapping | Set):
            node.comparators[0] = self._scope.name_for(tuple(container), node)
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return self._scope.call(arrays.dot, node.left, node.right) if isinstance(node.op, ast.MatMult) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr in ("values", "iloc") and isinstance(node.ctx, ast.Load) and self._scope.value_of(node) is UNKNOWN:
            return self._scope.call(frozen.to_numpy, node.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        container = self._scope.value_of(node.value)
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if container is np.r_ and not any(isinstance(each, ast.Slice) for each in indices):
            return self._scope.call(arrays.hstack, ast.copy_location(ast.Tuple(indices, ast.Load()), node))
        if isinstance(container, Mapping) and container and not frozen.has_text_keys(container):
            if not isinstance(node.ctx, ast.Load):
                return node
            keys, values = (self._scope.name_for(each, node) for each in (list(container), list(container.values())))
            return self._scope.call(frozen.looked_up, keys, values, node.slice)
        if isinstance(node.slice, ast.Tuple):
            node.slice.elts = [self._as_index(each) for each in indices]
        else:
            node.slice = self._as_index(node.slice)
        return node

    def _as_index(self, index: ast.expr) -> ast.expr:
        if isinstance(index, ast.Call) and self._scope.value_of(index.func) is range:
            return self._scope.call(np.arange, *index.args)
        return self._as_array(index)

    def _as_array(self, node: ast.expr) -> ast.expr:
        is_list = isinstance(node, ast.List | ast.ListComp) or getattr(node, "id", None) in self._lists
        return self._scope.call(arrays.list_as_array, _as_tuple(node)) if is_list else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        called = self._scope.value_of(node.func)
        self._spread_last_argument(node, called)
        if called is len and self._has_tables:
            node.func = self._scope.name_for(frozen.length, node)
        elif self._is_users(type(called).__call__):
            node.func = self._scope.name_for(called.__call__, node)
        elif isinstance(node.func, ast.Attribute) and called is UNKNOWN:
            self._respell_method(node, node.func)
        self.generic_visit(node)
        if isinstance(called, np.ufunc):
            node.args = [self._as_array(each) for each in node.args]
        elif called is zip:  # the plain function has checked the lengths
            node.keywords = []
        elif getattr(called, "__module__", None) == "numpy":
            self._respell_dtypes(node)
            if node.args and called.__name__ in _TAKING_TUPLES.split():
                node.args[0] = _as_tuple(node.args[0])
        return node

    def _respell_method(self, node: ast.Call, method: ast.Attribute) -> None:
        name = method.attr
        owner = self._scope.value_of(method.value)
        is_native = name in arrays.NEED_NO_STAND_IN and not node.args and not node.keywords
        if isinstance(owner, np.ufunc):
            if name in arrays.OF_UFUNCS:
                node.func = self._scope.name_for(arrays.OF_UFUNCS[name](owner), node)
        elif name == "astype":
            self._respell_dtypes(node)
        elif name == "reshape":
            node.args = [_as_tuple(each) for each in node.args]
        elif name in _METHODS and not is_native and not any(isinstance(each, ast.Starred) for each in node.args):
            keywords = tuple(str(each.arg) for each in node.keywords)
            node.func = self._scope.name_for(_method(name, len(node.args), keywords), node)
            node.args = [method.value, *node.args]

    def _respell_dtypes(self, node: ast.Call) -> None:
        def respelled(argument: ast.expr) -> ast.expr:
            kind = self._scope.value_of(argument)
            return self._scope.name_for(_DTYPES[kind], node) if type(kind) is type and kind in _DTYPES else argument

        node.args = [respelled(each) for each in node.args]
        for keyword in node.keywords:
            keyword.value = respelled(keyword.value)

    def _spread_last_argument(self, node: ast.Call, called: object) -> None:
        """`model(t, *p)`. If the length turns out to be another, the plain function takes over."""
        if not node.args or not isinstance(starred := node.args[-1], ast.Starred):
            return
        count = self._dim
        if isinstance(starred.value, ast.Subscript) and isinstance(cut := starred.value.slice, ast.Slice):
            with suppress(ValueError):  # its ends are not written out
                ends: list[Any] = [each and ast.literal_eval(each) for each in (cut.lower, cut.upper, cut.step)]
                count = len(range(count)[slice(*ends)])
        if isinstance(called, FunctionType) and not called.__code__.co_flags & inspect.CO_VARARGS:
            most = called.__code__.co_argcount - (len(node.args) - 1)
            fewest = most - len(called.__defaults__ or ())
            count = count if fewest <= count <= most else fewest
        starred.value = self._scope.call(_spread, starred.value, ast.Constant(count))


def _as_tuple(node: ast.expr) -> ast.expr:
    """A list that is written out, and those in it, as a tuple, which needs no memory."""
    if not isinstance(node, ast.List) or not node.elts or any(isinstance(each, ast.Starred) for each in node.elts):
        return node
    return ast.copy_location(ast.Tuple([_as_tuple(each) for each in node.elts], ast.Load()), node)
