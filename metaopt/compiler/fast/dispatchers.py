"""numba's dispatcher with our cache, and calls by the address of machine code.

numba gives every function a wrapper for Python. A callee of ours is always inlined, so the wrapper would be wasted.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property, partial
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher, cpu_target

from metaopt.compiler.caching import Source
from metaopt.compiler.failures import explained
from metaopt.compiler.fast.cache import DiskCache
from metaopt.compiler.generic import Context
from metaopt.compiler.options import Options, jit_enabled


class Dispatcher(CPUDispatcher):
    """A function whose machine code Python calls. Compiled code inlines its `callee` instead.

    Without a `source`, the code is not kept on disk.
    """

    pipeline: type[Compiler] = Compiler

    def __init__(self, py_func: Callable[..., Any], options: Options, source: Source | None) -> None:
        super().__init__(py_func, {}, _private(options), self.pipeline)
        self._options = options
        self._source = source
        if source is not None:
            self._cache = DiskCache(source, options, CompileResult)

    def _reduce_states(self) -> dict[str, object]:
        return {"uuid": str(self._uuid), "py_func": self.py_func, "options": self._options, "source": self._source}

    @classmethod
    def _rebuild(cls, uuid: str, py_func: Callable[..., Any], options: Options, source: Source | None) -> "Dispatcher":
        """Unpickle it, as one object however often it arrives in a process."""
        if (dispatcher := cls._memo.get(uuid)) is None:
            dispatcher = cls(py_func, options, source)
            dispatcher._set_uuid(uuid)
        return dispatcher

    @cached_property
    def callee(self) -> "Callee":
        made = Callee(self.py_func, self._options)
        made._cache = DiskCache(Source(self.py_func), self._options, _CalleeResult)
        return made

    @cached_property
    def unwrapped(self) -> "Dispatcher":
        """A copy for calls by address alone. A wrapper that takes a large state apart is slow to compile."""
        if not self._options.get("for_python", True):
            return self
        return Dispatcher(self.py_func, self._options | {"for_python": False}, self._source)

    @property
    def _numba_type_(self) -> types.Dispatcher:
        return types.Dispatcher(self.callee)

    def compile(self, signature: object) -> Any:
        with global_compiler_lock, jit_enabled(), _no_collections(), self.callees(), explained(self.py_func):
            return super().compile(signature)

    def callees(self) -> AbstractContextManager[None]:
        """The context in which numba compiles all that the function calls."""
        return nullcontext()

    def add_overload(self, compiled: CompileResult) -> None:
        super().add_overload(compiled)
        if compiled.metadata is not None:  # newly compiled: as the cache does on loading, set up what `print` needs
            for environment in compiled._find_referenced_environments():
                compiled.library.codegen.set_env(environment.env_name, environment)


def _private(options: Options) -> Options:
    """Translate our own options into numba's private ones."""
    translated = options | {"no_cfunc_wrapper": True}
    if "allocates" in translated:
        translated["_nrt"] = translated.pop("allocates")
    translated["no_cpython_wrapper"] = not translated.pop("for_python", True)
    return translated


@contextmanager
def _no_collections() -> Iterator[None]:
    """Pause the garbage collector, whose search among the compiler's objects takes a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Callee(CPUDispatcher):
    """A function for compiled code to call, which Python cannot call."""

    def __init__(self, py_func: Callable[..., Any], options: Options) -> None:
        super().__init__(py_func, {}, _private(options | {"for_python": False}), _CalleePipeline)

    def add_overload(self, compiled: CompileResult) -> None:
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


def callee(py_func: Callable[..., Any], options: Options) -> Callee:
    """A function for compiled code to call."""
    return Callee(py_func, options)


class _CalleePipeline(Compiler):
    def compile_extra(self, function: object) -> CompileResult:
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        library = compiled.library
        library._finalize_final_module = partial(finalize_without_machine_code, library)
        library.finalize()
        return _CalleeResult(*compiled)._replace(entry_point=object())  # numba finds the code by this key


def finalize_without_machine_code(library: Any) -> None:
    """The last step of finalising a callee's library. Each caller gets a copy of LLVM's code, and emits its own."""
    library._finalize_dynamic_globals()
    library._finalized = True


class _CalleeResult(CompileResult):
    """A compiled callee. It is cached as LLVM's code, which is all that a caller needs."""

    def _reduce(self) -> tuple[object, ...]:
        self.fndesc.typemap = self.fndesc.calltypes = None
        bitcode = self.library._get_module_for_linking().as_bitcode()
        return bitcode, self.fndesc, self.signature, self._find_referenced_environments()

    @classmethod
    def _rebuild(
        cls, context: Context, bitcode: bytes, fndesc: Any, signature: object, environments: object
    ) -> CompileResult:
        library = context.codegen().create_library(fndesc.qualname)
        library._shared_module = llvm.parse_bitcode(bitcode)
        library._finalized = True
        known = {"library": library, "fndesc": fndesc, "signature": signature, "referenced_envs": environments}
        return cls(**dict.fromkeys(cls._fields) | known | {"entry_point": object(), "target_context": context})


def type_key(value: object) -> object:
    """A key that is equal for values of one numba type. It is fifty times quicker than `numba.typeof`."""
    return type(value), compute_fingerprint(value)


@cache
def type_of_intrinsic(function: object) -> types.Type:
    """numba's type of an intrinsic, which it may have to learn of in the middle of compiling a caller."""
    typing = cpu_target.typing_context
    typing.refresh()
    return typing.resolve_value_type(function)


def address_of(function: Any, kinds: tuple[types.Type, ...], returns: types.Type) -> int:
    """Compile a function for `call_address`. The address is 0 if it is plain Python, or does not return that type."""
    if isinstance(function, Dispatcher):
        function = function.unwrapped
    if not hasattr(function, "overloads"):
        return 0
    if kinds not in function.overloads and function._can_compile:
        function.compile(kinds)
    compiled = function.overloads.get(kinds)
    if compiled is None or compiled.objectmode or types.unliteral(compiled.signature.return_type) != returns:
        return 0
    known = vars(compiled.library)  # asking LLVM takes longer than a short run
    if "_metaopt_address" not in known:
        known["_metaopt_address"] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return known["_metaopt_address"]


def call_address(
    context: Context, builder: ir.IRBuilder, address: ir.Value, kinds: tuple[types.Type, ...], values: list[ir.Value]
) -> ir.Value:
    """Write the LLVM code that calls the `address_of` a function, and passes on what it raises."""
    convention = context.call_conv
    function = builder.inttoptr(address, convention.get_function_type(types.int64, kinds).as_pointer())
    status, result = convention.call_function(builder, function, types.int64, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
