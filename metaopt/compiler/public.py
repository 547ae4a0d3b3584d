"""What `fast/` offers, by numba's public ways alone. It serves when the probe of `fast/` fails.

It compiles, caches and calls by address with `numba.njit`, its cache and its first-class functions.

numba's cache misses an edited callee or constant, and can mix up two signatures that are written at once. So each
signature is compiled from a copy of the function, whose name holds the signature and the fingerprint of the code.
"""

import hashlib
import inspect
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic, is_jitted, typeof_impl

from metaopt.compiler.caching import Source, describe_types, log, warn_of_failure
from metaopt.compiler.failures import explained
from metaopt.compiler.fingerprint import Walk, fingerprint
from metaopt.compiler.generic import CallType, Context, Intrinsic, TypingContext, Values
from metaopt.compiler.options import Options, jit_enabled
from metaopt.package import is_ours

_CELLS = types.int64[::1]
_FUNCTION_CELLS = 16  # a first-class function is three pointers


class Dispatcher:
    """A function whose machine code Python calls. Compiled code inlines its `callee` instead."""

    def __init__(self, py_func: Any, options: Options, source: Source | None) -> None:
        update_wrapper(self, py_func)
        self.py_func = py_func
        self.targetoptions = options
        self._source = source
        self._callee_digest: str | None = None  # of a user's function, when it first became a callee
        self._versions: dict[tuple[types.Type, ...], Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it by value, as numba does its own, since the function's name now stands for this object."""
        return _unpickled, (cloudpickle.dumps((self.py_func, self.targetoptions, self._source)),)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        given = inspect.signature(self.py_func).bind(*args, **keywords)
        given.apply_defaults()
        return self.version(tuple(map(numba.typeof, given.args)))(*given.args)

    @cached_property
    def callee(self) -> Any:
        if not is_ours(self.py_func.__module__):
            self._callee_digest = fingerprint(self)
        return callee(self.py_func, self.targetoptions)

    def is_out_of_date(self) -> bool:
        """Whether one of its globals has changed since it became a callee: its callers then hold the old value."""
        return self._callee_digest is not None and self._callee_digest != fingerprint(self)

    @property
    def overloads(self) -> dict[Any, Any]:
        return self.callee.overloads

    def compile(self, kinds: tuple[types.Type, ...]) -> Any:
        """The machine code for arguments of these types, as a function that does not check their types."""
        return self.version(kinds).compile(kinds)

    def version(self, kinds: tuple[types.Type, ...]) -> Any:
        """The numba function for arguments of these types."""
        if kinds not in self._versions:
            with jit_enabled(), explained(self.py_func):
                self._versions[kinds] = self._cached(kinds) or self._compiled(self.py_func, kinds, cache=False)
        return self._versions[kinds]

    def _cached(self, kinds: tuple[types.Type, ...]) -> Any:
        """Compile through numba's cache. None if the function has no file, or the cache fails."""
        if self._source is None or not os.path.exists(file := self._source.home.__code__.co_filename):
            return None
        walk = Walk([*self._source, self.targetoptions])
        if any(each.is_out_of_date() for each in _dispatchers_in(walk)):
            return None
        variant = walk.digest, describe_types(kinds), numba.config.BOUNDSCHECK, np.__version__, _our_release()
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:32]
        copy = _renamed(self.py_func, digest)
        copy.__code__ = copy.__code__.replace(co_filename=file)
        try:
            version = self._compiled(copy, kinds, cache=True)
        except NumbaError:
            raise
        except Exception as error:
            version = self._compiled(self.py_func, kinds, cache=False)  # raises, if the cache was not to blame
            warn_of_failure(error)
            with suppress(Exception):
                numba.jit(copy, cache=True).recompile()  # which drops a damaged entry
        if version.stats.cache_misses:
            log.info("compiling %s", self._source.home.__qualname__)
        return version

    def _compiled(self, function: Any, kinds: tuple[types.Type, ...], cache: bool) -> Any:
        version = numba.jit(function, cache=cache, **_public(self.targetoptions))
        version.compile(kinds)
        return version


def _dispatchers_in(walk: Walk) -> list[Dispatcher]:
    return [value for _, value in walk.reached.values() if isinstance(value, Dispatcher)]


def _unpickled(pickled: bytes) -> Dispatcher:
    return Dispatcher(*cloudpickle.loads(pickled))


@typeof_impl.register(Dispatcher)
def _type_of_dispatcher(dispatcher: Dispatcher, context: object) -> types.Type:
    return numba.typeof(dispatcher.callee)


def callee(py_func: Any, options: Options) -> Any:
    """A function for compiled code to call. Its symbol is unique, so cached code cannot take its place."""
    with jit_enabled():
        return numba.jit(_renamed(py_func, secrets.token_hex(6)), **_public(options))


def _public(options: Options) -> Options:
    """Drop our own options: numba has no public way to leave out reference counts, or the wrapper for Python."""
    return {name: value for name, value in options.items() if name not in ("allocates", "for_python")}


def _renamed(function: FunctionType, suffix: str) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__qualname__ = f"{function.__name__.strip('<>')}_{suffix}"
    return copy


@cache
def _our_release() -> str:
    """A digest of this folder, since without `fast/` no fingerprint sees the overloads in it."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def made_from(value: Any) -> list[Any] | None:
    """The functions and options that one of numba's objects is compiled from; None for any other object."""
    if isinstance(value, types.Type | ir.Type):  # by name, since they cache what they are asked
        return [str(value).partition("#")[0]]
    if not str(type(value).__module__).startswith(("numba.", "metaopt.compiler.")):
        return None
    if hasattr(value, "py_func"):
        return [value.py_func, value.targetoptions]
    if hasattr(value, "__wrapped__"):  # a ufunc, a cfunc or an intrinsic
        return [value.__wrapped__]
    return None


def overloads() -> dict[int | str, list[object]]:
    """Nothing, since numba has no public list of the implementations that were added to it."""
    return {}


def type_key(value: object) -> object:
    """A key that is equal for values of one numba type."""
    return numba.typeof(value)


@cache
def type_of_intrinsic(function: Any) -> types.Type:
    """numba's type of an intrinsic, which it may have to learn of in the middle of compiling a caller."""
    seen = []

    @intrinsic
    def note(typing: TypingContext, kind: types.Type) -> Intrinsic:
        seen.append(kind)
        return types.none(kind), lambda *_: None

    with jit_enabled():
        numba.njit("none()")(lambda: note(function))
    return seen[0]


def address_of(function: Any, kinds: tuple[types.Type, ...], returns: types.Type) -> int:
    """Compile a function for `call_address`. The address is 0 if it is plain Python, or does not return that type."""
    if isinstance(function, Dispatcher):
        function = function.version(kinds)
    if not is_jitted(function):
        return 0
    held = vars(function).setdefault("_metaopt_first_class", {})  # lives as long as the machine code
    if (kinds, returns) not in held:
        if not _compiles_to(function, kinds, returns):
            return 0
        cells = np.zeros(_FUNCTION_CELLS, np.int64)
        _hold.compile((types.FunctionType(returns(*kinds)), _CELLS))(function, cells)
        held[kinds, returns] = cells
    return held[kinds, returns].ctypes.data


def _compiles_to(function: Any, kinds: tuple[types.Type, ...], returns: types.Type) -> bool:
    if kinds not in function.signatures:
        try:
            function.compile(kinds)
        except RuntimeError:  # it was declared with other signatures
            return False
    found = [each.return_type for each in function.nopython_signatures if each.args == kinds]
    return bool(found) and types.unliteral(found[0]) == returns


def call_address(
    context: Context, builder: ir.IRBuilder, address: ir.Value, kinds: tuple[types.Type, ...], values: list[ir.Value]
) -> ir.Value:
    """Write the LLVM code that calls the `address_of` a function, which here is that of a first-class function."""
    kind = types.FunctionType(types.int64(*kinds))
    function = builder.load(builder.inttoptr(address, context.get_value_type(kind).as_pointer()))
    packed = types.Tuple(kinds)
    arguments = [function, context.make_tuple(builder, packed, values)]
    return context.compile_internal(builder, _apply, types.int64(kind, packed), arguments)


def _apply(function: Callable[..., int], arguments: tuple[object, ...]) -> int:
    return function(*arguments)


@intrinsic
def _write(typing: TypingContext, function: types.Type, cells: types.Type) -> Intrinsic:
    def generate(context: Context, builder: ir.IRBuilder, signature: CallType, args: Values) -> None:
        data = cgutils.create_struct_proxy(cells)(context, builder, value=args[1]).data
        builder.store(args[0], builder.bitcast(data, args[0].type.as_pointer()))

    return types.none(function, cells), generate


def _write_function(function: object, cells: np.ndarray) -> None:
    _write(function, cells)


_hold = Dispatcher(_write_function, {"nopython": True}, Source(_write_function))
