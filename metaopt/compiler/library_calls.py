"""Replacing a function's calls of libm and of BLAS by code that can be inlined, by rewriting its LLVM code."""

import re

from llvmlite import ir

from metaopt.compiler import vector_math

_WIDTHS = 2, 4, 8
_MOST_MULTIPLIED = 6  # x ** n is a product up to this n; its error grows with n

_LIBM_CALL = re.compile(
    rf"(call [a-z ]*double) @(?:llvm\.)?({'|'.join(vector_math.FUNCTIONS)})(?:\.f64)?(\(.*?\))( #\d+)?"
)
_WHOLE_POWER = re.compile(r"@llvm\.pow\.f64\((double [^,]+), double (-?\d)\.0+e\+00\)")
_DOT = re.compile(r"@numba_xxdot\(i8 100, i8 \d, (i64 \d{1,3}, ptr [^,]+, ptr [^,]+), (ptr [^)]+)\)")
_NORM = re.compile(r"@numba_xxnrm2\(i8 100, (i64 \d{1,3}, (ptr [^,]+)), i64 1, (ptr [^)]+)\)")

# For vectors of under 1,000 doubles, a call of BLAS costs more than the sum.
PRODUCTS = """
define linkonce_odr i32 @metaopt.dot(i64 %n, ptr %x, ptr %y, ptr %result, i1 %root) alwaysinline {
entry:
  br label %test
test:
  %k = phi i64 [ 0, %entry ], [ %next, %add ]
  %sum = phi double [ 0.0, %entry ], [ %more, %add ]
  %ended = icmp eq i64 %k, %n
  br i1 %ended, label %done, label %add
add:
  %x.at = getelementptr double, ptr %x, i64 %k
  %y.at = getelementptr double, ptr %y, i64 %k
  %x.k = load double, ptr %x.at
  %y.k = load double, ptr %y.at
  %term = fmul reassoc contract double %x.k, %y.k
  %more = fadd reassoc contract nsz double %sum, %term
  %next = add nuw i64 %k, 1
  br label %test
done:
  %norm = call double @llvm.sqrt.f64(double %sum)
  %value = select i1 %root, double %norm, double %sum
  store double %value, ptr %result
  ret i32 0
}
"""


def with_products(code: str) -> str:
    """Call `PRODUCTS` for short dot products and norms."""
    code = _NORM.sub(r"@metaopt.dot(\1, \2, \3, i1 true)", _DOT.sub(r"@metaopt.dot(\1, \2, i1 false)", code))
    return f"{code}\ndeclare i32 @metaopt.dot(i64, ptr, ptr, ptr, i1)\n"


def with_vector_math(code: str) -> str:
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


def vector_math_for(code: str) -> str:
    """The definitions of the functions of `vector_math` that some code calls."""
    module = ir.Module()
    for symbol, name, width, mask in sorted(set(re.findall(r"call .*@(metaopt\.(\w+)\.(\d)([NM]?))\(", code))):
        vector_math.define(module, symbol, name, int(width), masked=mask == "M")
    return str(module)


def without_unused_forms(code: str) -> str:
    """Once the vectoriser has chosen among them."""
    return re.sub(r"^@metaopt.keepsake .*", "", code, flags=re.MULTILINE)
