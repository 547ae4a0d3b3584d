"""Writing LLVM code with Python's operators, alike for one number and for a vector. Nothing is reordered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

from llvmlite import ir
from numba.core.cgutils import get_or_insert_function

_DOUBLE, _WORD = ir.DoubleType(), ir.IntType(64)


@dataclass(frozen=True, eq=False)
class Value:
    """Floats, their bits, or truths. Its operators add instructions to the builder."""

    builder: Any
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
        """False for NaN."""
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
            self.builder, self.builder.call(get_or_insert_function(self.builder.module, kind, name), arguments)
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
