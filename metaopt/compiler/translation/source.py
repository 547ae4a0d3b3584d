"""The syntax tree of a function, what the names in it stand for, and the code of a changed tree."""

import __future__

import ast
import builtins
import dis
import linecache
import re
from copy import deepcopy
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

UNKNOWN: Any = object()  # what an expression stands for if that is known only when the function runs

# Python chooses these by what else is in the file, or in the cell of a notebook.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}
_SAME = {"LOAD_METHOD": "LOAD_ATTR"}


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    """A copy of a function's tree. None if there is no source, or it has been edited since the function was made."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    for node in _functions_in(text).get(code.co_firstlineno, ()):
        definition = _as_definition(node)
        try:
            if _instructions(compiled(definition, code)) == _instructions(code):
                return definition
        except SyntaxError:  # another function on that line, which needs other names around it
            continue
    return None


@lru_cache(maxsize=8)
def _functions_in(text: str) -> dict[int, list[ast.FunctionDef | ast.Lambda]]:
    """By their first line, which is that of the first decorator."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return {}
    found: dict[int, list[ast.FunctionDef | ast.Lambda]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found.setdefault(first.lineno, []).append(node)
    return found


def _as_definition(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """A `def` without decorators, annotations or defaults, which have all been evaluated already."""
    node = deepcopy(node)
    definition = ast.parse("def _function_(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    ast.copy_location(definition, node)
    definition.args = node.args
    definition.args.defaults = []
    definition.args.kw_defaults = [None] * len(node.args.kwonlyargs)
    for parameter in ast.walk(definition.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    if isinstance(node, ast.Lambda):
        definition.body = [ast.copy_location(ast.Return(node.body), node.body)]
    else:
        definition.body = node.body
    return definition


def compiled(definition: ast.FunctionDef, original: CodeType) -> CodeType:
    """The code of a tree, under the name and with the enclosing variables of the original."""
    classes = re.findall(r"(\w+)\.(?!<locals>)", original.co_qualname)  # the last one is part of a `__private` name
    module = ast.parse(f"class {classes[-1] if classes else '_'}:\n def _({', '.join(original.co_freevars)}): pass")
    module.body[0].body[0].body = [definition]  # type: ignore[attr-defined]
    flags = original.co_flags & __future__.annotations.compiler_flag
    code = compile(ast.fix_missing_locations(module), original.co_filename, "exec", flags, dont_inherit=True)
    for _ in ("class", "enclosing function", "function"):
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)


def _instructions(code: CodeType) -> list[object]:
    """What code does, in a form that is equal for all compilations of one text."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _INCIDENTAL]
    found: list[object] = [code.co_varnames]
    for step in steps:
        if step.opcode in dis.hasjrel:
            operand: object = sum(other.offset < step.argval for other in steps)
        elif isinstance(step.argval, CodeType):
            operand = _instructions(step.argval)
        else:
            operand = type(step.argval), step.argval
        found.append((_SAME.get(step.opname, step.opname), operand))
    return found


class Scope:
    """What the names in a function's tree stand for, and the new names that a rewriting adds."""

    def __init__(self, function: FunctionType, definition: ast.FunctionDef) -> None:
        self.added: dict[str, Any] = {}
        self.outer = vars(builtins) | function.__globals__ | enclosed_by(function)
        self.locals: set[str] = set()
        for node in ast.walk(definition):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                self.locals.add(node.id)
            elif isinstance(node, ast.arg):
                self.locals.add(node.arg)
            elif isinstance(node, ast.FunctionDef):
                self.locals.add(node.name)

    def value_of(self, node: ast.expr) -> Any:
        """What a name from outside the function, or a member of a module, stands for. Otherwise UNKNOWN."""
        if isinstance(node, ast.Name) and node.id not in self.locals:
            return self.added.get(node.id, self.outer.get(node.id, UNKNOWN))
        if isinstance(node, ast.Attribute) and isinstance(module := self.value_of(node.value), ModuleType):
            return getattr(module, node.attr, UNKNOWN)
        return UNKNOWN

    def name_for(self, value: object, place: ast.AST) -> ast.expr:
        """A new global name for a value."""
        name = f"_added{len(self.added)}_"
        self.added[name] = value
        return ast.copy_location(ast.Name(name, ast.Load()), place)

    def call(self, function: object, first: ast.expr, *others: ast.expr) -> ast.Call:
        """A call of one of our functions, in the place of its first argument."""
        return ast.copy_location(ast.Call(self.name_for(function, first), [first, *others], []), first)


def enclosed_by(function: FunctionType) -> dict[str, Any]:
    """The variables of the enclosing functions that a function reads."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}
