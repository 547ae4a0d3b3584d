"""libm's elementary functions as LLVM code for vectors of any width, so that a loop that calls them is vectorised.

Each is a polynomial for ordinary arguments, within a few units in the last place. A vector that holds any other
argument (huge, subnormal, infinite or NaN) takes that lane from libm. Coefficients are Chebyshev fits, lowest first.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

from llvmlite import ir
from numba.core import cgutils

_DOUBLE = ir.DoubleType()
_WORD = ir.IntType(64)

# (e^r - 1 - r) / r^2 in r, for |r| <= ln(2) / 2
_EXP = (
    *(0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062, 0.0013888888917213717),
    *(1.9841269863053618e-4, 2.4801521295954376e-05, 2.7557268459997064e-06, 2.7620088445409746e-07),
    2.510038549551032e-08,
)
# (sin r - r) / r^3 in r^2, for |r| <= pi / 2
_SINE = (
    *(-0.16666666666666666, 0.008333333333333316, -0.00019841269841254974, 2.7557319219162993e-06),
    *(-2.5052107616965613e-08, 1.6058977310482129e-10, -7.643970233520291e-13, 2.7314439779805667e-15),
)
# (log((1 + s) / (1 - s)) - 2 s) / s^3 in s^2, for |s| <= 0.172
_LOG = (
    *(0.6666666666666666, 0.4000000000000088, 0.2857142857080323, 0.2222222239180047, 0.18181795630884753),
    *(0.15386240205813478, 0.13268759668560612, 0.13086767009948175),
)
_PI = 3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33  # its sum is pi to 160 bits
_LN_2 = 0.6931471803691238, 1.9082149292705877e-10  # the first ends in zeros, so that its multiples are exact
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then stands in the low bits
_LEAST_NORMAL = 2.0**-1022
_LARGEST_EXPONENT = 708.0
_UNDERFLOW = -746.0
_LARGEST_ANGLE = 2.0**30
_ONE_BITS = 0x3FF0000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_52_BITS = 0x4330000000000000


# Writing LLVM code with Python's operators, alike for one number and for a vector. Nothing is reordered.


@dataclass(frozen=True, eq=False)
class Value:
    """Floats, their bits, or truths. Its operators add instructions to the builder."""

    builder: ir.IRBuilder
    ir: Any

    @property
    def width(self) -> int:
        return getattr(self.ir.type, "count", 1)

    def _like(self, element: Any) -> Any:
        return element if self.width == 1 else ir.VectorType(element, self.width)

    def constant(self, number: "Value | float") -> "Value":
        """A number in every lane."""
        if isinstance(number, Value):
            return number
        return Value(self.builder, self.ir.type(number if self.width == 1 else [number] * self.width))

    def _binary(self, of_floats: str, of_bits: str, other: "Value | float") -> "Value":
        operation = getattr(self.builder, of_floats if self.ir.type == self._like(_DOUBLE) else of_bits)
        return Value(self.builder, operation(self.ir, self.constant(other).ir))

    def _compare(self, relation: str, other: "Value | float") -> "Value":
        """Compare floats. The result is false for NaN."""
        return Value(self.builder, self.builder.fcmp_ordered(relation, self.ir, self.constant(other).ir))

    __add__ = partialmethod(_binary, "fadd", "add")
    __sub__ = partialmethod(_binary, "fsub", "sub")
    __mul__ = partialmethod(_binary, "fmul", "mul")
    __truediv__ = partialmethod(_binary, "fdiv", "")
    __and__ = partialmethod(_binary, "", "and_")
    __or__ = partialmethod(_binary, "", "or_")
    __xor__ = partialmethod(_binary, "", "xor")
    __lshift__ = partialmethod(_binary, "", "shl")
    __rshift__ = partialmethod(_binary, "", "lshr")
    __lt__ = partialmethod(_compare, "<")
    __gt__ = partialmethod(_compare, ">")
    equals = partialmethod(_compare, "==")

    def __neg__(self) -> "Value":
        return Value(self.builder, self.builder.fneg(self.ir))

    def __invert__(self) -> "Value":
        return self ^ 1

    def __abs__(self) -> "Value":
        return self.call("fabs")

    def call(self, intrinsic: str, *others: "Value | float") -> "Value":
        """One of LLVM's own functions of floats."""
        name = f"llvm.{intrinsic}.{'f64' if self.width == 1 else f'v{self.width}f64'}"
        arguments = [self.ir, *(self.constant(each).ir for each in others)]
        kind = ir.FunctionType(self.ir.type, [self.ir.type] * len(arguments))
        return Value(
            self.builder, self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)
        )

    def madd(self, factor: "Value | float", term: "Value | float") -> "Value":
        """`self * factor + term`, in one instruction where the processor has it."""
        return self.call("fmuladd", factor, term)

    def bits(self) -> "Value":
        return Value(self.builder, self.builder.bitcast(self.ir, self._like(_WORD)))

    def number(self) -> "Value":
        return Value(self.builder, self.builder.bitcast(self.ir, self._like(_DOUBLE)))

    def frozen(self) -> "Value":
        """Some fixed value in the lanes past a loop's end, on which it is otherwise undefined to branch."""
        instruction = ir.instructions.Instruction(self.builder.block, self.ir.type, "freeze", [self.ir])
        self.builder._insert(instruction)
        return Value(self.builder, instruction)

    def any(self) -> Any:
        whole = ir.IntType(self.width)
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(self.ir, whole), whole(0))


def choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    return Value(condition.builder, condition.builder.select(condition.ir, if_true.ir, if_false.ir))


def fused(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`, rounded once on every processor."""
    return a.call("fma", b, c)


def polynomial(coefficients: Sequence[float], x: Value, singly: int = 0) -> Value:
    """Horner's rule over pairs of terms, which halves its chain of steps. The first `singly` terms round less alone."""
    rest = coefficients[singly:]
    total, *pairs = (x.madd(odd, even) for even, odd in reversed([*zip(rest[::2], rest[1::2], strict=True)]))
    for pair in pairs:
        total = total.madd(x * x, pair)
    for each in reversed(coefficients[:singly]):
        total = total.madd(x, each)
    return total


# The functions.

Lanes = tuple[Value, Value]  # the values, and in which lanes they hold


def _exp_parts(x: Value, tail: Value | None = None) -> tuple[Value, Value]:
    """p and 2^k, such that e^(x + tail) = (1 + p) 2^k."""
    shifted = x.madd(1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    r = k.madd(-_LN_2[1], k.madd(-_LN_2[0], x))
    r = r if tail is None else r + tail
    return polynomial(_EXP, r).madd(r * r, r), ((shifted.bits() << 52) + _ONE_BITS).number()


def _exp(x: Value, tail: Value | None = None) -> Lanes:
    p, scale = _exp_parts(x, tail)
    return p.madd(scale, scale), abs(x) < _LARGEST_EXPONENT


def _expm1(x: Value) -> Lanes:
    p, scale = _exp_parts(x)
    return p.madd(scale, scale - 1.0), abs(x) < _LARGEST_EXPONENT


def _tanh(x: Value) -> Lanes:
    grown, _ = _expm1(choose(abs(x) < 20.0, abs(x), x.constant(20.0)) * 2.0)
    return (grown / (grown + 2.0)).call("copysign", x), x.equals(x)


def _log_parts(x: Value) -> tuple[Value, Value, Value]:
    """e, m and whether x is ordinary, such that x = 2^e m, with m from sqrt(1/2) to sqrt(2)."""
    biased = (x.bits() + (_ONE_BITS - _ROOT_HALF_BITS)) >> 52
    mantissa = (x.bits() - (biased << 52) + _ONE_BITS).number()
    return (biased | _TWO_52_BITS).number() - (2.0**52 + 1023), mantissa, (x > _LEAST_NORMAL) & (x < math.inf)


def _log_near_one(m: Value) -> Value:
    s = (m - 1.0) / (m + 1.0)
    return polynomial(_LOG, s * s).madd(s * s * s, s + s)


def _log(x: Value) -> Lanes:
    e, m, ordinary = _log_parts(x)
    return e.madd(math.log(2), _log_near_one(m)), ordinary


def _log2(x: Value) -> Lanes:
    e, m, ordinary = _log_parts(x)
    return _log_near_one(m).madd(1 / math.log(2), e), ordinary


def _log1p(x: Value) -> Lanes:
    rounded = x + 1.0
    value, ordinary = _log(rounded)
    return value + (x - (rounded - 1.0)) / rounded, ordinary


def _pow(x: Value, y: Value) -> Lanes:
    """e^(y log |x|). The exponential magnifies the logarithm's error, so that is kept as a sum of two numbers."""
    e, m, ordinary = _log_parts(abs(x))
    f = m - 1.0
    inverse = x.constant(1.0) / (m + 1.0)
    s = f * inverse
    s_tail = fused(-s, f, f - (s + s)) * inverse
    small = polynomial(_LOG, s * s).madd(s * s * s, e.madd(_LN_2[1], (s * s).madd(2.0, 2.0) * s_tail))
    large = e * _LN_2[0] + (s + s)
    small = small + ((e * _LN_2[0] - large) + (s + s))
    log = large + small
    value, in_range = _exp(y * log, y.madd((large - log) + small, fused(y, log, -(y * log))))
    shifted = y + _ROUNDER
    sign = (shifted.bits() << 63) & x.bits()  # of a negative number to an odd power
    is_real = (x > 0.0) | (shifted - _ROUNDER).equals(y)
    vanishes = x.equals(0.0) & (y > 0.0)  # common at a bound
    value = choose(vanishes, x.constant(0.0), (value.bits() ^ sign).number())
    return value, vanishes | (ordinary & in_range & is_real & (abs(y) < 64.0))


def _sine_past(x: Value, half_turns: Value, odd: Value) -> Lanes:
    """sin(x - half_turns pi), negated if the lowest bit of `odd` is set."""
    r = x
    for part in _PI:
        r = fused(half_turns, x.constant(-part), r)
    sine = polynomial(_SINE, r * r, singly=2).madd(r * r * r, r)
    sine = choose(sine < 1.0, sine, x.constant(1.0))
    sine = choose(sine > -1.0, sine, x.constant(-1.0))
    return (sine.bits() ^ (odd.bits() << 63)).number(), abs(x) < _LARGEST_ANGLE


def _sin(x: Value) -> Lanes:
    shifted = x.madd(1 / math.pi, _ROUNDER)
    return _sine_past(x, shifted - _ROUNDER, shifted)


def _cos(x: Value) -> Lanes:
    shifted = x.madd(1 / math.pi, 0.5) + _ROUNDER
    return _sine_past(x, (shifted - _ROUNDER) - 0.5, shifted)


FUNCTIONS: dict[str, Callable[..., Lanes]] = {
    "exp": _exp,
    "exp2": lambda x: _pow(x.constant(2.0), x),
    "exp10": lambda x: _pow(x.constant(10.0), x),
    "expm1": _expm1,
    "log": _log,
    "log2": _log2,
    "log1p": _log1p,
    "pow": _pow,
    "sin": _sin,
    "cos": _cos,
    "tanh": _tanh,
}
# For one number at a time, libm's tables beat these polynomials.
_VECTORS_ONLY = {"exp2", "exp10", "pow"}


def _arity(name: str) -> int:
    return 2 if name == "pow" else 1


def _define(module: ir.Module, symbol: str, name: str, width: int, masked: bool) -> None:
    """Add one of `FUNCTIONS` for `width` numbers to a module. A `masked` one also takes the lanes that matter."""
    number, truth = (kind if width == 1 else ir.VectorType(kind, width) for kind in (ir.DoubleType(), ir.IntType(1)))
    function = ir.Function(module, ir.FunctionType(number, [number] * _arity(name) + [truth] * masked), symbol)
    function.attributes.add("alwaysinline")
    function.linkage = "linkonce_odr"
    builder = ir.IRBuilder(function.append_basic_block())
    arguments = [Value(builder, each).frozen() for each in function.args[: _arity(name)]]
    if width == 1 and name in _VECTORS_ONLY:
        builder.ret(_from_libm(name, arguments).ir)
        return
    value, ordinary = FUNCTIONS[name](*arguments)
    unusual = ~ordinary & Value(builder, function.args[-1]) if masked else ~ordinary
    with builder.if_then(unusual.any(), likely=False):
        if name == "exp":  # the tail of a Gaussian is too common to be left to libm
            vanishes = arguments[0] < _UNDERFLOW
            with builder.if_then(builder.not_((unusual & ~vanishes).any())):
                builder.ret(choose(vanishes, value.constant(0.0), value).ir)
        builder.ret(choose(unusual, _from_libm(name, arguments), value).ir)
    builder.ret(value.ir)


def _from_libm(name: str, arguments: Sequence[Value]) -> Value:
    """Call libm's function for each lane. That code is long and seldom needed, so it is kept out of line."""
    if name in ("exp2", "exp10"):  # which not every libm has
        arguments = [arguments[0].constant(float(name[3:])), *arguments]
        name = "pow"
    first = arguments[0]
    module = first.builder.module
    kind = first.ir.type
    double = ir.DoubleType()
    scalar = _declared(module, name, double, len(arguments))
    if first.width == 1:
        return Value(first.builder, first.builder.call(scalar, [each.ir for each in arguments]))
    function = _declared(module, f"metaopt.libm.{name}.{first.width}", kind, len(arguments))
    if not function.blocks:
        function.linkage = "internal"
        function.attributes |= {"noinline", "cold"}
        builder = ir.IRBuilder(function.append_basic_block())
        result = kind(None)
        for lane in map(ir.IntType(32), range(first.width)):
            found = builder.call(scalar, [builder.extract_element(each, lane) for each in function.args])
            result = builder.insert_element(result, found, lane)
        builder.ret(result)
    return Value(first.builder, first.builder.call(function, [each.ir for each in arguments]))


def _declared(module: ir.Module, symbol: str, kind: ir.Type, count: int) -> ir.Function:
    function = module.globals.get(symbol) or ir.Function(module, ir.FunctionType(kind, [kind] * count), symbol)
    function.attributes |= {"readnone", "nounwind"}
    return function


# Putting them in the place of libm's, in the text of a user's LLVM code.

_WIDTHS = 2, 4, 8
_MOST_MULTIPLIED = 6  # x ** n is a product up to this n; its error grows with n
_LIBM_CALL = re.compile(rf"(call [a-z ]*double) @(?:llvm\.)?({'|'.join(FUNCTIONS)})(?:\.f64)?(\(.*?\))( #\d+)?")
_WHOLE_POWER = re.compile(r"@llvm\.pow\.f64\((double [^,]+), double (-?\d)\.0+e\+00\)")


def called_in(code: str) -> str:
    """Call our functions in place of libm's, and tell the vectoriser which vector forms they have."""
    code = _WHOLE_POWER.sub(
        lambda m: f"@llvm.powi.f64.i32({m[1]}, i32 {m[2]})" if abs(int(m[2])) <= _MOST_MULTIPLIED else m[0], code
    )
    code = re.sub(r"(call [a-z ]*double) @sqrt\(", r"\1 @llvm.sqrt.f64(", code)  # LLVM declares its own functions
    used = sorted({call[2] for call in _LIBM_CALL.finditer(code)})
    lines = [_LIBM_CALL.sub(r"\1 @metaopt.\2.1\3", code)]
    kept = []
    for name in used:
        count = _arity(name)
        variants = []
        for width in _WIDTHS:
            for mask in "NM":
                kind = f"<{width} x double>"
                symbol = f"metaopt.{name}.{width}{mask}"
                arguments = ", ".join([kind] * count + [f"<{width} x i1>"] * (mask == "M"))
                lines.append(f"declare {kind} @{symbol}({arguments}) nounwind willreturn memory(none)")
                variants.append(f"_ZGV_LLVM_{mask}{width}{'v' * count}_metaopt.{name}.1({symbol})")
                kept.append(f"ptr @{symbol}")
        attributes = f'nounwind willreturn memory(none) "vector-function-abi-variant"="{",".join(variants)}"'
        lines.append(f"declare double @metaopt.{name}.1({', '.join(['double'] * count)}) {attributes}")
    lines.append(f"@metaopt.keepsake = constant [{len(kept)} x ptr] [{', '.join(kept)}]")  # or they would be dropped
    return "\n".join(lines)


def definitions_for(code: str) -> str:
    """The definitions of the functions that some code calls."""
    module = ir.Module()
    for symbol, name, width, mask in sorted(set(re.findall(r"call .*@(metaopt\.(\w+)\.(\d)([NM]?))\(", code))):
        _define(module, symbol, name, int(width), masked=mask == "M")
    return str(module)


def without_unused_forms(code: str) -> str:
    """Let LLVM drop the vector forms that the vectoriser has not chosen."""
    return re.sub(r"^@metaopt.keepsake .*", "", code, flags=re.MULTILINE)
