"""numba's dispatcher, with our cache, and with less work for a function that only compiled code calls.

numba gives every function a wrapper for Python, and emits its machine code. A callee of ours is always inlined, so
both would be wasted. It is still optimised alone first: left to its caller, its loops run a tenth slower.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import llvmlite.binding as llvm
from numba import config, types
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher

from metaopt.compiler.cache import DiskCache
from metaopt.compiler.failures import explained
from metaopt.compiler.libraries import EntryLibrary, LazyLibrary, Library, libraries_of
from metaopt.package import is_ours

_ITSELF: Any = object()


class Dispatcher(CPUDispatcher):
    """A function whose machine code Python calls. Compiled code inlines its `callee` instead.

    Args:
        cached_as: A function, and all else that the code is made from, if the cache is not to go by `py_func` itself.
            None means no cache.
        library: How its code is optimised.
    """

    def __init__(
        self,
        py_func: Any,
        locals: Any = None,
        targetoptions: Any = None,
        cached_as: tuple[Any, Any] | None = _ITSELF,
        library: type[Library] = EntryLibrary,
    ) -> None:
        super().__init__(py_func, locals or {}, targetoptions, type("Pipeline", (_Pipeline,), {"library": library}))
        self._parts = library.parts or LazyLibrary
        if cached_as is not None:
            function, made_from = (py_func, ()) if cached_as is _ITSELF else cached_as
            self._cache = DiskCache(function, (self.targetoptions, made_from), CompileResult)

    @cached_property
    def callee(self) -> Any:
        callee = Callee(self.py_func, self.targetoptions)
        callee._cache = DiskCache(self.py_func, callee.targetoptions, _CalleeResult)
        return callee

    @cached_property
    def unwrapped(self) -> "Dispatcher":
        """For calls by address alone. A wrapper that takes a large state apart is slow to compile."""
        if self.targetoptions.get("no_cpython_wrapper"):
            return self
        return Dispatcher(self.py_func, None, self.targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.callee)

    def compile(self, signature: Any) -> Any:
        with _jit_enabled(), _no_collections(), libraries_of(self._parts):
            if is_ours(self.py_func.__module__):
                return super().compile(signature)
            with explained(self.py_func):
                return super().compile(signature)

    def add_overload(self, compiled: Any) -> None:
        super().add_overload(compiled)
        if compiled.metadata is not None:  # newly compiled: as the cache does on loading, set up what `print` needs
            for environment in compiled._find_referenced_environments():
                compiled.library.codegen.set_env(environment.env_name, environment)


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT would also stop the parts of numba that metaopt's own kernels are made of."""
    with global_compiler_lock:
        before, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = before


@contextmanager
def _no_collections() -> Iterator[None]:
    """Compiling makes millions of objects, and looking for garbage among them takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Callee(CPUDispatcher):
    """A function that is compiled no further than to LLVM's code, for a `Dispatcher` to call."""

    def __init__(self, py_func: Any, options: dict[str, Any]) -> None:
        unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        super().__init__(py_func, {}, options | unwrapped, _CalleePipeline)

    def add_overload(self, compiled: Any) -> None:
        self.overloads[tuple(compiled.signature.args)] = compiled
        self.targetctx.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once for all the constants that callers pass, and not for each, unless the function needs that."""
        try:
            return super().get_call_template([types.unliteral(each) for each in args], kws)
        except NumbaError:
            if not any(isinstance(each, types.Literal) for each in args):
                raise
        return super().get_call_template(args, kws)


class _Pipeline(Compiler):
    library: type[Library]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _CalleePipeline(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        compiled.library.finalize()
        return _CalleeResult(*compiled)._replace(entry_point=object())  # numba finds the code by this key


class _CalleeResult(CompileResult):
    def _reduce(self) -> tuple[Any, ...]:
        self.fndesc.typemap = self.fndesc.calltypes = None
        bitcode = self.library._get_module_for_linking().as_bitcode()
        return bitcode, self.fndesc, self.signature, self._find_referenced_environments()

    @classmethod
    def _rebuild(cls, context: Any, bitcode: bytes, fndesc: Any, signature: Any, environments: Any) -> Any:
        library = LazyLibrary(context.codegen(), fndesc.qualname)
        library._shared_module, library._finalized = llvm.parse_bitcode(bitcode), True
        known = {"library": library, "fndesc": fndesc, "signature": signature, "referenced_envs": environments}
        return cls(**dict.fromkeys(cls._fields) | known | {"entry_point": object(), "target_context": context})
