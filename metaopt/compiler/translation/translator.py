"""Following all that a function reads, and making of each thing a copy that numba can compile."""

import ast
import builtins
import dis
import enum
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from numbers import Real
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from metaopt.compiler.backend import Dispatcher, callee
from metaopt.compiler.fingerprint import Walk, is_installed, made_from, names_in, overloads
from metaopt.compiler.forms import TwoForms
from metaopt.compiler.generic import Implementation, written
from metaopt.compiler.options import RECOMPILED
from metaopt.compiler.translation import arrays, frozen, scientific
from metaopt.compiler.translation.idioms import Respell
from metaopt.compiler.translation.meaning import KeepMeaning, representable
from metaopt.compiler.translation.source import Scope, compiled, definition_of, enclosed_by
from metaopt.compiler.translation.zeros import WidenZeros
from metaopt.package import is_framework, is_ours

_LIBRARIES = "numpy", "numba", "scipy"
_CODE = FunctionType, MethodType, partial
_ABSENT = object()


class Translator:
    """Turns functions into compiled ones, lists of numbers into arrays, and dicts and objects into named tuples.

    Args:
        function: The user's function.
        constants: The arguments that it gets as constants.
        dim: The number of variables.
        widens_zeros: Whether to rewrite as `zeros` does.
    """

    def __init__(self, function: object, constants: object = (), dim: int = 0, widens_zeros: bool = False) -> None:
        self.without_source: list[str] = []  # the functions that are compiled as they are
        self._roots = function, constants
        self._dim = dim
        self._widens_zeros = widens_zeros
        self._package = (getattr(function, "__module__", None) or "").partition(".")[0]  # even if it is installed
        self._functions: dict[tuple[FunctionType, bool], Any] = {}
        self._classes: dict[Any, Any] = {}
        self._open: list[object] = []  # the objects that are being frozen, each an attribute of the one before
        self._guarded = False  # whether what is being translated is called from inside a `try`

    def __call__(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """Translate a value. Of a module, only the members among `names` are translated."""
        if (stand_in := self._stand_in(value)) is not None:
            return self._object(stand_in) if isinstance(stand_in, scientific.Distribution) else stand_in
        if isinstance(value, Dispatcher | TwoForms) or is_jitted(value):
            return value if is_ours(value.__module__) else self._function(value.py_func, is_plain=False)
        if isinstance(value, FunctionType):
            return self._function(value) if self._is_users(value) else value
        if isinstance(value, MethodType | partial):
            return self.callable(value)
        if hasattr(type(value), "cache_info") and self._is_users(value.__wrapped__):  # from functools.cache
            return self._function(value.__wrapped__)
        if isinstance(value, np.vectorize) and self._is_users(value.pyfunc):
            parameters = ", ".join(inspect.signature(value.pyfunc).parameters)
            return numba.vectorize(written(parameters, f"_target_({parameters})", _target_=self(value.pyfunc)))
        if isinstance(value, ModuleType):
            return self._module(value, names)
        return self._data(value)

    def callable(self, value: Any) -> Any:
        """Anything that can be called, as a function."""
        if isinstance(value, MethodType) and self._is_users(value.__func__):
            return self._forwarding(value, value.__func__, (value.__self__,), {})
        if isinstance(value, partial) and (function := self.callable(value.func)) is not value.func:
            return self._forwarding(value, function, value.args, value.keywords)
        if isinstance(value, MethodType | partial):
            return value
        if not is_jitted(value) and self._is_users(type(value).__call__):
            return self.callable(value.__call__)
        return self(value)

    def _stand_in(self, value: Any) -> Any:
        if not callable(value):
            return None
        found = [stand_in for function, stand_in in arrays.STAND_INS if function is value]
        return found[0] if found else scientific.stand_in_for(value)

    def _is_users(self, value: object) -> bool:
        """Whether a function or a module is the user's own Python code."""
        if not isinstance(value, FunctionType | ModuleType):
            return False
        namespace = vars(value) if isinstance(value, ModuleType) else value.__globals__
        name = namespace.get("__name__", "")
        file = namespace.get("__file__") or ""
        if name == scientific.__name__:
            return "." in getattr(value, "__qualname__", "")  # a method of a distribution
        if id(value) in overloads() or name.partition(".")[0] in _LIBRARIES or is_framework(name):
            return False
        is_python = isinstance(value, FunctionType) or file.endswith(".py") or hasattr(value, "__path__")
        return name.partition(".")[0] == self._package or (is_python and not is_installed(file))

    # What the whole of the user's code reads. An object may be made in one function and used in another.

    @cached_property
    def _reached(self) -> list[object]:
        return [value for _, value in Walk(self._roots).reached.values()]

    @cached_property
    def _mentioned(self) -> set[str]:
        """The names and the texts in the user's code."""
        found: set[str] = set()
        for value in self._reached:
            if self._is_users(value) and isinstance(value, FunctionType):
                found.update(names_in(value.__code__), _texts_in(value.__code__))
        return found

    def _is_users_object(self, value: object) -> bool:
        """Whether a value is a namespace, or an instance of a class of the user's."""
        kind = type(value)
        if isinstance(value, type | enum.Enum) or made_from(value) is not None:
            return False
        if kind.__name__ in ("SimpleNamespace", "Namespace") or self._is_users_class(kind):
            return True
        return any(self._is_users(member) for base in kind.__mro__ for member in vars(base).values())

    # Code.

    def _function(self, function: FunctionType, is_plain: bool = True) -> Any:
        """Translate a function. One that is not plain is numba's already, and keeps the meaning that it has there."""
        if (key := (function, self._guarded)) in self._functions:
            return self._functions[key]
        definition = definition_of(function) if is_plain else None
        has_try = definition is not None and any(isinstance(node, ast.Try) for node in ast.walk(definition))
        with self._guarding(has_try):
            added: dict[str, object] = {}
            if definition is None:
                code = function.__code__
                defaults = function.__defaults__ or ()
                self.without_source.append(function.__qualname__)
            else:
                code, defaults, added = self._rewritten(function, definition)
            cells = tuple(CellType() for _ in code.co_freevars)
            copy = FunctionType(code, dict(function.__globals__), None, tuple(map(self, defaults)), cells)
            copy.__kwdefaults__ = function.__kwdefaults__ if code.co_kwonlyargcount else None
            options = RECOMPILED | {"error_model": "python"} if self._guarded else RECOMPILED
            self._functions[key] = callee(copy, options)  # before what it reads, which may be itself
            self._fill_in(copy, function, added)
        return self._functions[key]

    @contextmanager
    def _guarding(self, has_try: bool) -> Iterator[None]:
        before = self._guarded
        self._guarded |= has_try
        try:
            yield
        finally:
            self._guarded = before

    def _rewritten(
        self, function: FunctionType, definition: ast.FunctionDef
    ) -> tuple[CodeType, tuple[object, ...], dict[str, object]]:
        """The new code, its defaults, and the globals that it needs beside the function's own."""
        defaults = function.__defaults__ or ()
        parameters = definition.args
        keyword_defaults = function.__kwdefaults__ or {}
        if not parameters.vararg and len(keyword_defaults) == len(parameters.kwonlyargs):  # numba has trouble with them
            defaults += tuple(keyword_defaults[each.arg] for each in parameters.kwonlyargs)
            parameters.args += parameters.kwonlyargs
            parameters.kwonlyargs = []
            parameters.kw_defaults = []
        scope = Scope(function, definition)
        has_tables = any(map(frozen.is_table, self._reached))
        Respell(scope, self._is_users, has_tables, self._dim).visit(definition)
        if self._widens_zeros:
            WidenZeros(scope, definition).visit(definition)
        KeepMeaning(scope, definition, self._guarded).visit(definition)
        return compiled(definition, function.__code__), defaults, scope.added

    def _fill_in(self, copy: FunctionType, function: FunctionType, added: dict[str, object]) -> None:
        """Translate the globals and the enclosing variables that a copy reads."""
        names = names_in(copy.__code__)
        outer = vars(builtins) | function.__globals__ | added
        copy.__globals__.update(
            {name: self(outer[name], names) for name in _globals_in(copy.__code__) if name in outer}
        )
        enclosed = enclosed_by(function)
        for name, cell in zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True):
            cell.cell_contents = self(enclosed[name], names)

    def _forwarding(self, value: Any, function: Any, first: tuple[object, ...], keywords: Mapping[str, object]) -> Any:
        """A compiled function that calls another with some arguments fixed, as a partial or a method does."""
        fixed = {f"_first{k}_": each for k, each in enumerate(first)} | {f"_{k}_": each for k, each in keywords.items()}
        before = [f"_first{k}_" for k in range(len(first))]
        after = [f"{name}=_{name}_" for name in keywords]
        translated = {name: self(each) for name, each in fixed.items()}
        target = self(function) if isinstance(function, FunctionType) else function
        return callee(self._forwarder(inspect.signature(value), target, "", before, after, translated), RECOMPILED)

    def _forwarder(
        self,
        signature: inspect.Signature,
        target: object,
        own: str,
        before: list[str],
        after: list[str],
        names: Mapping[str, object],
    ) -> Implementation:
        """`lambda own, parameters: target(before, parameters, after)`, for the parameters of a signature."""
        parameters = [own] if own else []
        arguments = list(before)
        names = dict(names)
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD or f"_{name}_" in names:
                continue
            star = "*" if parameter.kind is parameter.VAR_POSITIONAL else ""
            arguments.append(f"{name}={name}" if parameter.kind is parameter.KEYWORD_ONLY else star + name)
            if parameter.default is parameter.empty:
                parameters.append(star + name)
            else:
                parameters.append(f"{name}=_default_{name}_")
                names[f"_default_{name}_"] = self(parameter.default)
        return written(", ".join(parameters), f"_target_({', '.join(arguments + after)})", _target_=target, **names)

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> ModuleType:
        """A copy with the members that the code mentions. A library's module is copied only if one has a stand-in."""
        is_users = self._is_users(module)
        members = {name: vars(module)[name] for name in names if name in vars(module)}
        if module.__name__ == "scipy":  # it imports its packages when they are first asked for
            members |= {name: getattr(module, name) for name in names if name in module.submodules}
        copy = ModuleType(module.__name__)
        for name, member in members.items():  # a module may name itself, or a package above it
            is_followed = is_users or isinstance(member, ModuleType) or self._stand_in(member) is not None
            vars(copy)[name] = self(member, tuple(each for each in names if each != name)) if is_followed else member
        return copy if is_users or any(vars(copy)[name] is not members[name] for name in members) else module

    # Data.

    def _data(self, value: Any) -> Any:
        if frozen.is_table(value):
            return frozen.as_columns(value, self._mentioned)
        if frozen.is_column(value):
            value = value.to_numpy()
        if type(value) is int:
            return representable(value)
        if type(value) is np.ndarray:
            return value.copy()  # numba keeps only the address of a large one
        if isinstance(value, Mapping) and frozen.has_text_keys(value) and not _numba_knows(value):
            members = [self(each) for each in value.values()]
            are_records = all(isinstance(each, tuple) for each in members)
            return frozen.as_fields(dict(zip(value, frozen.alike(members) if are_records else members, strict=True)))
        if type(value) in (list, range) and _holds_numbers(value):
            return np.array(value)
        if type(value) in (list, tuple):
            members = [self(each) for each in value]
            are_records = bool(members) and all(isinstance(each, tuple) for each in members)
            return tuple(frozen.alike(members) if are_records else members)
        if self._is_users_object(value) or self._is_users_class(value):
            return self._object(value)
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return tuple.__new__(type(value), map(self, value))
        if isinstance(value, type | Mapping | set) or callable(value) or _numba_knows(value):
            return value
        return self._object(value)

    def _is_users_class(self, value: object) -> bool:
        """Whether a value is a class of the user's that numba does not know. Its constants and methods can be read."""
        if not isinstance(value, type) or issubclass(value, tuple | enum.Enum | BaseException) or made_from(value):
            return False
        return value.__module__ == "__main__" or self._is_users(sys.modules.get(value.__module__))

    def _object(self, value: Any) -> Any:
        """A named tuple of the attributes that the code mentions, with the methods that it mentions."""
        is_known = any(value is each for each in self._open)
        if is_known or (self._open and not self._is_users_object(self._open[-1]) and not self._is_users_object(value)):
            return value  # which leaves it out: a cycle has no end, nor may the properties of a library's objects
        self._open.append(value)
        in_order = getattr(value, "_fields", ()) if isinstance(value, tuple) else ()  # it may be unpacked
        fields = {name: self(getattr(value, name)) for name in in_order}
        code: dict[str, tuple[Any, bool]] = {}
        is_stand_in = isinstance(value, scientific.Distribution)
        names = {name for name in dir(value) if name in self._mentioned or is_stand_in} - set(in_order)
        for name in sorted(name for name in names if not name.startswith("__")):
            member = inspect.getattr_static(value, name, None)
            if (isinstance(member, property | cached_property) and self._is_users(_getter(member))) or (
                isinstance(member, FunctionType) and name not in getattr(value, "__dict__", ())
            ):
                code[name] = member, False
            elif isinstance(member, (*_CODE, staticmethod, classmethod)) or is_jitted(member):
                code[name] = getattr(value, name), True
            elif not in_order and (field := self._field(value, name)) is not _ABSENT:
                fields[name] = field
        self._open.pop()
        fields = fields or {"nothing": 0}  # numba takes an empty tuple's type for none
        return self._class(value, tuple(fields), code)(*fields.values())

    def _field(self, value: object, name: str) -> object:
        """An attribute's constant, or _ABSENT if it can have none. The code may mean another object's attribute."""
        try:
            member = getattr(value, name)
        except Exception:
            return _ABSENT
        if isinstance(member, ModuleType | np.random.Generator):
            return _ABSENT
        field = self(member)
        return field if not callable(field) and _numba_knows(field) else _ABSENT

    def _class(self, value: Any, fields: tuple[str, ...], code: dict[str, tuple[Any, bool]]) -> Any:
        """The class of an object's stand-in. `code` has each method or property, and whether it takes no `self`."""
        members = tuple((name, _identity(member)) for name, (member, _) in code.items())
        key = type(value), fields, members, self._guarded
        if key in self._classes:
            return self._classes[key]
        made = self._classes[key] = frozen.object_class(getattr(value, "__name__", type(value).__name__), fields)
        for name, (member, is_static) in code.items():
            if isinstance(member, property | cached_property):
                frozen.add_property(made, name, written("self", "get(self)", get=self(_getter(member))))
            elif (target := self.callable(member)) is not member or is_jitted(member):
                signature = inspect.signature(member if is_static else MethodType(member, value))
                before = [] if is_static else ["_self_"]
                frozen.add_method(made, name, self._forwarder(signature, target, "_self_", before, [], {}))
        return made


def _identity(member: object) -> object:
    """Equal for two readings of one method, even if its object cannot be hashed."""
    return (member.__func__, id(member.__self__)) if isinstance(member, MethodType) else member


def _getter(member: "property | cached_property[Any]") -> Any:
    return member.fget if isinstance(member, property) else member.func


def _numba_knows(value: object) -> bool:
    if type(value) is dict:
        return False
    try:
        numba.typeof(value)
    except Exception:
        return False
    return True


def _holds_numbers(items: Any) -> bool:
    """Whether a list is a row or a table of numbers."""
    if len(items) and all(type(each) is list and len(each) == len(items[0]) for each in items):
        return all(map(_holds_numbers, items))
    return bool(len(items)) and all(isinstance(each, Real) for each in items)


def _texts_in(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType | tuple):
        for each in constant.co_consts if isinstance(constant, CodeType) else constant:
            yield from _texts_in(each)


def _globals_in(code: CodeType) -> set[str]:
    """The globals that code reads, in its inner functions too."""
    found = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return found.union(*(_globals_in(each) for each in code.co_consts if isinstance(each, CodeType)))
