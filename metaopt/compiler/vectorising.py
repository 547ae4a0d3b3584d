"""Optimising a user's function further than numba does, on LLVM's code, where all its spellings have become one.

Everything is inlined into the function of one point, where the shapes of arrays are constants. Then its temporary
arrays move to the stack, its calls of libm become those of `vector_math`, and only then are its loops vectorised.
If it has no loop left, the loop over the points is vectorised instead.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core.codegen import get_host_cpu_features

from metaopt.compiler import vector_math
from metaopt.compiler.libraries import Library, RawLibrary

ONE_POINT = "metaopt_one_point"  # the name of the function whose temporary arrays die with its call
ACROSS_POINTS = "metaopt.across"
LANES = 8  # points that a short function evaluates at a time

_WIDTHS = 2, 4, 8
_MOST_MULTIPLIED = 6  # x ** n is a product up to this n; its error grows with n
_UNKNOWN_BYTES, _MOST_BYTES, _STACK_BYTES = 4096, 32_768, 131_072  # for an array of unknown size, for any, for all
_HAS_MASKS = "+avx2" in get_host_cpu_features()

_LIBM_CALL = re.compile(
    rf"(call [a-z ]*double) @(?:llvm\.)?({'|'.join(vector_math.FUNCTIONS)})(?:\.f64)?(\(.*?\))( #\d+)?"
)
_WHOLE_POWER = re.compile(r"@llvm\.pow\.f64\((double [^,]+), double (-?\d)\.0+e\+00\)")
_ARITHMETIC = re.compile(r"metaopt\.\w+\.1|llvm\.(?!mem)")
_ALLOCATION = re.compile(r"@NRT_MemInfo_alloc_aligned\(i64 ([^,]+), i32 \d+\)")

# numba's MemInfo is a count of references, a destructor, its argument, the data, their size and an allocator. That of a
# place on the stack starts at one reference, so it is never destroyed, and it is free whenever it is back at one.
_MEMINFO = "{ i64, ptr, ptr, ptr, i64, ptr }"
_PLACE = """
  %place.{k} = alloca {meminfo}
  %cells.{k} = alloca [{size} x i8], align 64
  store {meminfo} {{ i64 1, ptr null, ptr null, ptr null, i64 {size}, ptr null }}, ptr %place.{k}
  %data.{k} = getelementptr {meminfo}, ptr %place.{k}, i32 0, i32 3
  store ptr %cells.{k}, ptr %data.{k}"""
# The function's arrays are its own, so counting their references needs no atomic operations.
_MEMORY = """
declare ptr @NRT_MemInfo_alloc_aligned(i64, i32)
declare void @NRT_MemInfo_call_dtor(ptr)

define linkonce_odr ptr @metaopt.allocate(ptr %place, i64 %room, i64 %size) alwaysinline {
  %count = load i64, ptr %place
  %free = icmp eq i64 %count, 1
  %fits = icmp ule i64 %size, %room
  %serves = and i1 %free, %fits
  br i1 %serves, label %stack, label %heap
stack:
  store i64 2, ptr %place
  ret ptr %place
heap:
  %new = call ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 64)
  ret ptr %new
}

define linkonce_odr void @metaopt.count(ptr %info, i64 %change) alwaysinline {
  %unowned = icmp eq ptr %info, null
  br i1 %unowned, label %done, label %owned
owned:
  %before = load i64, ptr %info
  %after = add i64 %before, %change
  store i64 %after, ptr %info
  %unused = icmp eq i64 %after, 0
  br i1 %unused, label %destroy, label %done
destroy:
  call void @NRT_MemInfo_call_dtor(ptr %info)
  br label %done
done:
  ret void
}
"""


class VectorisedLibrary(Library):
    """The code of an entry point that calls `ONE_POINT`, in one of two loops between which `ACROSS_POINTS` chooses."""

    parts = RawLibrary
    _final_module: Any

    def add_ir_module(self, module: Any) -> None:
        self._entries = [function.name for function in module.functions if function.blocks]
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        module = self._optimised(self._inlining(self._final_module))
        module = self._parsed(_with_vector_math(_on_stack(str(module))), _MEMORY)
        unrolled = str(self._optimised(self._inlining(module).clone(), unroll=True))
        if _is_short(unrolled):
            module = self._parsed(_choosing(unrolled, True).replace("noinline", "alwaysinline"))
            module = self._optimised(module, vectorise=True)
        else:
            module = self._parsed(_choosing(str(module), False))
            with _last_lanes_masked():
                module = self._optimised(self._optimised(module), vectorise=True, unroll=True)
        code = re.sub(r"^@metaopt.keepsake .*", "", str(module), flags=re.MULTILINE)
        module = self._optimised(self._parsed(code, _definitions(code)), level=1)
        module.name = self._final_module.name
        self._final_module = module

    def _inlining(self, module: Any) -> Any:
        for function in module.functions:
            if not function.is_declaration and function.name not in self._entries:
                function.linkage = "internal"
                if b"noinline" not in b" ".join(function.attributes):
                    function.add_function_attribute("noinline" if ONE_POINT in function.name else "alwaysinline")
        return module

    def _optimised(self, module: Any, level: int = 3, vectorise: bool = False, unroll: bool = False) -> Any:
        options = llvm.create_pipeline_tuning_options(level)
        options.loop_vectorization, options.loop_unrolling = vectorise, unroll
        options.slp_vectorization = options.loop_interleaving = vectorise and unroll
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(module, builder)
        return module

    def _parsed(self, code: str, *linked: str) -> Any:
        module = llvm.parse_assembly(code)
        for other in map(llvm.parse_assembly, linked):
            other.triple, other.data_layout = module.triple, module.data_layout
            module.link_in(other)
        return module


def _one_point(code: str) -> re.Match[str]:
    """Its body, from after the label of its first block."""
    found = re.search(rf"^define .*{ONE_POINT}.*\{{\n(?:[^ ].*:.*\n)?((?s:.*?))^\}}", code, re.MULTILINE)
    assert found is not None
    return found


def _is_short(code: str) -> bool:
    """Whether `ONE_POINT` is mere arithmetic, with no loop, no array in memory, no way to fail and no side effect."""
    body = _one_point(code)[1]
    callees = set(re.findall(r"call [^@\n]*@([\w.]+)", body))
    if " alloca " in body or "picklebuf" in body or not all(map(_ARITHMETIC.match, callees)):
        return False
    blocks = re.findall(r'^"?([^ \n"]+)"?:(.*(?:\n .*)*)', body, re.MULTILINE)
    try:
        TopologicalSorter({name: re.findall(r'label %"?([^\s,"]+)', text) for name, text in blocks}).prepare()
    except CycleError:
        return False
    return True


def _choosing(code: str, across_points: bool) -> str:
    return re.sub(rf"(tail )?call i1 @{ACROSS_POINTS}\(\).*", f"or i1 false, {str(across_points).lower()}", code)


@contextmanager
def _last_lanes_masked() -> Iterator[None]:
    """A loop over 10 or 30 coordinates would otherwise spend most of its time in its scalar remainder."""
    option = "-prefer-predicate-over-epilogue="
    llvm.set_option("", option + ("predicate-else-scalar-epilogue" if _HAS_MASKS else "scalar-epilogue"))
    try:
        yield
    finally:
        llvm.set_option("", option + "scalar-epilogue")


def _on_stack(code: str) -> str:
    """Give each allocation in `ONE_POINT` a place on the stack, which it uses if that is free and large enough."""
    found = _one_point(code)
    if "@NRT_adapt_ndarray_to_python" in found[1]:  # Python could keep an array after the call
        return code
    sizes: list[int] = []

    def place(allocation: re.Match[str]) -> str:
        size = int(allocation[1]) if allocation[1].isdecimal() else _UNKNOWN_BYTES
        if size > _MOST_BYTES or sum(sizes) + size > _STACK_BYTES:
            return allocation[0]
        sizes.append(size)
        return f"@metaopt.allocate(ptr %place.{len(sizes)}, i64 {size}, i64 {allocation[1]})"

    body = _ALLOCATION.sub(place, found[1]).replace("tail call", "call")  # a tail call may not touch the stack
    body = re.sub(
        r"@NRT_(in|de)cref\((.*?)\)", lambda m: f"@metaopt.count({m[2]}, i64 {1 if m[1] == 'in' else -1})", body
    )
    places = "".join(_PLACE.format(k=k, size=size, meminfo=_MEMINFO) for k, size in enumerate(sizes, 1))
    declarations = "declare ptr @metaopt.allocate(ptr, i64, i64)\ndeclare void @metaopt.count(ptr, i64)\n"
    return f"{code[: found.start(1)]}{places}\n{body}{code[found.end(1) :]}\n{declarations}"


def _with_vector_math(code: str) -> str:
    """Call our functions in place of libm's, and tell the vectoriser which vector forms they have."""
    code = _WHOLE_POWER.sub(
        lambda m: f"@llvm.powi.f64.i32({m[1]}, i32 {m[2]})" if abs(int(m[2])) <= _MOST_MULTIPLIED else m[0], code
    )
    code = re.sub(r"(call [a-z ]*double) @sqrt\(", r"\1 @llvm.sqrt.f64(", code)  # LLVM declares its own functions
    used = sorted({call[2] for call in _LIBM_CALL.finditer(code)})
    lines, kept = [_LIBM_CALL.sub(r"\1 @metaopt.\2.1\3", code)], []
    for name in used:
        count, variants = vector_math.arity(name), []
        for width in _WIDTHS:
            for mask in "NM":
                kind, symbol = f"<{width} x double>", f"metaopt.{name}.{width}{mask}"
                arguments = ", ".join([kind] * count + [f"<{width} x i1>"] * (mask == "M"))
                lines.append(f"declare {kind} @{symbol}({arguments}) nounwind willreturn memory(none)")
                variants.append(f"_ZGV_LLVM_{mask}{width}{'v' * count}_metaopt.{name}.1({symbol})")
                kept.append(f"ptr @{symbol}")
        attributes = f'nounwind willreturn memory(none) "vector-function-abi-variant"="{",".join(variants)}"'
        lines.append(f"declare double @metaopt.{name}.1({', '.join(['double'] * count)}) {attributes}")
    lines.append(f"@metaopt.keepsake = constant [{len(kept)} x ptr] [{', '.join(kept)}]")  # or they would be dropped
    return "\n".join(lines)


def _definitions(code: str) -> str:
    """Of the functions of `vector_math` that some code calls."""
    module = ir.Module()
    for symbol, name, width, mask in sorted(set(re.findall(r"call .*@(metaopt\.(\w+)\.(\d)([NM]?))\(", code))):
        vector_math.define(module, symbol, name, int(width), masked=mask == "M")
    return str(module)
