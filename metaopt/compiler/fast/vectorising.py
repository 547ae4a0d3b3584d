"""Optimising a user's function further than numba does, on LLVM's code, where all its spellings have become one.

Everything is inlined into the function of one point, where the shapes of arrays are constants. Then its temporary
arrays move to the stack, its calls of libm become those of `vector_math`, and only then are its loops vectorised.
If it has no loop left, the loop over the points is vectorised instead.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from graphlib import CycleError, TopologicalSorter
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target

from metaopt.compiler.fast import reductions, temporaries, vector_math
from metaopt.compiler.fast.dispatchers import Dispatcher, finalize_without_machine_code
from metaopt.compiler.rows import LANES, ONE_POINT

_HAS_MASKS = "+avx2" in get_host_cpu_features()
# LLVM's options, each with our value and its own.
_UNROLLING = "unroll-threshold-aggressive", 3000, 300  # instructions
# A loop over 10 or 30 coordinates would otherwise spend most of its time in its scalar remainder.
_MASKED_REMAINDER = "prefer-predicate-over-epilogue", "predicate-else-scalar-epilogue", "scalar-epilogue"

_ARITHMETIC = re.compile(r"metaopt\.\w+\.1|llvm\.(?!mem)")


class _Library(JITCodeLibrary):
    """A library of code whose functions are not optimised one by one, as numba's are."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout


class _RawLibrary(_Library):
    """A callee's code. It is left for its caller to optimise, and gets machine code only if somebody asks for it."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self._environments: dict[str, object] | None = {}  # that wait to be set; None once there is machine code

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        if self._disable_inspection:  # it comes from a cache, with its machine code
            self._environments = None
            super()._finalize_final_module()
        else:
            finalize_without_machine_code(self)

    def _emit(self) -> None:
        self._ensure_finalized()
        if (waiting := self._environments) is not None:
            self._get_module_for_linking()  # a copy, since emitting changes the code
            self._environments = None
            super()._optimize_final_module()
            super()._finalize_final_module()
            for name, environment in waiting.items():
                self._codegen.set_env(name, environment)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if self._environments is not None and all(function.name != name for function in self.get_defined_functions()):
            return 0
        self._emit()
        return super().get_pointer_to_function(name)

    def serialize_using_object_code(self) -> object:
        self._emit()
        return super().serialize_using_object_code()

    @property
    def codegen(self) -> Any:
        return self._codegen if self._environments is None else _Postponing(self._codegen, self._environments)


class _Postponing:
    """A code generator that only notes the environments that it is given."""

    def __init__(self, codegen: Any, environments: dict[str, object]) -> None:
        self._codegen = codegen
        self.set_env = environments.__setitem__

    def __getattr__(self, name: str) -> object:
        return getattr(self._codegen, name)


class _VectorisedLibrary(_Library):
    """The code of an entry point that calls `ONE_POINT`, in one of the two loops of `adapters`."""

    _final_module: llvm.ModuleRef

    def add_ir_module(self, module: ir.Module) -> None:
        self._entries = [function.name for function in module.functions if function.blocks]
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        code = str(self._optimised(self._inlining(self._final_module)))
        code = temporaries.on_stack(code, _one_point(code))
        code = vector_math.called_in(reductions.marked(code))
        code = str(self._inlining(self._parsed(code, temporaries.DEFINITIONS)))
        module = self._across_points(code) or self._point_by_point(code)
        code = vector_math.without_unused_forms(str(module))
        module = self._optimised(self._parsed(code, vector_math.definitions_for(code)), level=1)
        module.name = self._final_module.name
        self._final_module = module

    def _point_by_point(self, code: str) -> llvm.ModuleRef:
        module = self._optimised(self._parsed(_filled_in(code, "across_points", 0)))
        with _option(*_MASKED_REMAINDER) if _HAS_MASKS else nullcontext():
            return self._optimised(module, vectorise=True, unroll=True)

    def _across_points(self, code: str) -> llvm.ModuleRef | None:
        """Vectorise the loop over points. None unless the function is plain arithmetic, once it is unrolled."""
        if "call i64 @later.lanes" not in code:
            return None
        with _option(*_UNROLLING):
            module = self._optimised(self._parsed(_filled_in(code, "across_points", 1)), unroll=True)
        code = str(self._optimised(module))
        if not _is_short(code):
            return None
        code = _filled_in(code, "lanes", LANES).replace("noinline", "alwaysinline")  # not before, or it is unrolled too
        return self._optimised(self._parsed(code), vectorise=True)

    def _inlining(self, module: llvm.ModuleRef) -> llvm.ModuleRef:
        for function in module.functions:
            if not function.is_declaration and function.name not in self._entries:
                function.linkage = "internal"
                if b"noinline" not in b" ".join(function.attributes):
                    function.add_function_attribute("noinline" if ONE_POINT in function.name else "alwaysinline")
        return module

    def _optimised(
        self, module: llvm.ModuleRef, level: int = 3, vectorise: bool = False, unroll: bool = False
    ) -> llvm.ModuleRef:
        options = llvm.create_pipeline_tuning_options(level)
        options.loop_vectorization = vectorise
        options.loop_unrolling = unroll
        options.slp_vectorization = options.loop_interleaving = vectorise and unroll
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(module, builder)
        return module

    def _parsed(self, code: str, *linked: str) -> llvm.ModuleRef:
        module = llvm.parse_assembly(code)
        for other in map(llvm.parse_assembly, linked):
            other.triple = module.triple
            other.data_layout = module.data_layout
            module.link_in(other)
        return module


class _Pipeline(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _VectorisedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class Vectorised(Dispatcher):
    """The entry point of a function under `compile=True`."""

    pipeline = _Pipeline

    @contextmanager
    def callees(self) -> Iterator[None]:
        codegen = cpu_target.target_context.codegen()
        before = codegen._library_class
        codegen._library_class = _RawLibrary
        try:
            yield
        finally:
            codegen._library_class = before


def _one_point(code: str) -> re.Match[str]:
    """Find the body of `ONE_POINT`, from after the label of its first block."""
    found = re.search(rf"^define .*{ONE_POINT}.*\{{\n(?:[^ ].*:.*\n)?((?s:.*?))^\}}", code, re.MULTILINE)
    assert found is not None
    return found


def _is_short(code: str) -> bool:
    """Whether `ONE_POINT` is mere arithmetic, with no loop, no array in memory, no way to fail and no side effect."""
    body = _one_point(code)[1]
    callees = set(re.findall(r"call [^@\n]*@([\w.]+)", body))
    arguments = re.findall(r"ptr ([^%]*)%arg\.args", _one_point(code)[0].partition("\n")[0])
    if not all("readonly" in each or "readnone" in each for each in arguments):
        return False
    if " alloca " in body or "picklebuf" in body or not all(map(_ARITHMETIC.match, callees)):
        return False
    blocks = re.findall(r'^"?([^ \n"]+)"?:(.*(?:\n .*)*)', body, re.MULTILINE)
    try:
        TopologicalSorter({name: re.findall(r'label %"?([^\s,"]+)', text) for name, text in blocks}).prepare()
    except CycleError:
        return False
    return True


def _filled_in(code: str, name: str, value: int) -> str:
    """Put a value in the place of `rows.later(name)`."""
    return re.sub(rf"(tail )?call i64 @later\.{name}\(\).*", f"add i64 0, {value}", code)


@contextmanager
def _option(name: str, value: object, default: object) -> Iterator[None]:
    llvm.set_option("", f"-{name}={value}")
    try:
        yield
    finally:
        llvm.set_option("", f"-{name}={default}")
