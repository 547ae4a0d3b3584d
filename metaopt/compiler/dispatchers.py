"""numba's dispatcher, made to compile a function that only compiled code calls no further than to LLVM's IR.

numba gives every function a wrapper for Python, and emits its machine code. A callee of ours is always inlined, so
both would be wasted. It is still optimised alone first: left to its caller, its loops run a tenth slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import llvmlite.binding as llvm
from numba import config, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher

from metaopt.compiler.cache import DiskCache


class Dispatcher(CPUDispatcher):
    """A function with our cache. Python calls its machine code, and compiled code inlines its `callee`."""

    def __init__(self, py_func: Any, locals: Any = None, targetoptions: Any = None) -> None:
        super().__init__(py_func, locals or {}, targetoptions, _Pipeline)
        self._cache = DiskCache(py_func, self.targetoptions, CompileResult)

    @cached_property
    def callee(self) -> Any:
        return _Callee(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.callee)

    def compile(self, signature: Any) -> Any:
        with _jit_enabled():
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


class _Callee(CPUDispatcher):
    def __init__(self, py_func: Any, options: dict[str, Any]) -> None:
        super().__init__(py_func, {}, options | {"no_cpython_wrapper": True}, _CalleePipeline)
        self._cache = DiskCache(py_func, self.targetoptions, _CalleeResult)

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


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """As numba's, which also builds its passes for each mere declaration."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _CalleeLibrary(_Library):
    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Pipeline(Compiler):
    library = _Library

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _CalleePipeline(_Pipeline):
    library = _CalleeLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        compiled.library.finalize()
        return _CalleeResult(*compiled)._replace(entry_point=object())  # numba finds the IR by this key


class _CalleeResult(CompileResult):
    def _reduce(self) -> tuple[Any, ...]:
        self.fndesc.typemap = self.fndesc.calltypes = None
        bitcode = self.library._get_module_for_linking().as_bitcode()
        return bitcode, self.fndesc, self.signature, self._find_referenced_environments()

    @classmethod
    def _rebuild(cls, context: Any, bitcode: bytes, fndesc: Any, signature: Any, environments: Any) -> Any:
        library = _CalleeLibrary(context.codegen(), fndesc.qualname)
        library._shared_module, library._finalized = llvm.parse_bitcode(bitcode), True
        known = {"library": library, "fndesc": fndesc, "signature": signature, "referenced_envs": environments}
        return cls(**dict.fromkeys(cls._fields) | known | {"entry_point": object(), "target_context": context})
