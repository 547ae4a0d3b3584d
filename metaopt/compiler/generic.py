"""Functions for compiled code whose implementation is chosen by the types of their arguments."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

from llvmlite import ir
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from metaopt.compiler.failures import OUR_ADVICE

Implementation = Callable[..., Any]

# An intrinsic gets the types of its arguments, and returns its signature with the function that writes its LLVM code.
# numba has no public names for its contexts and signatures.
TypingContext: TypeAlias = Any
Context: TypeAlias = Any
CallType: TypeAlias = Any
Values = Sequence[ir.Value]
Generate = Callable[[Context, ir.IRBuilder, CallType, Values], object]
Intrinsic = tuple[CallType, Generate] | None

_OPTIONS = {"error_model": "numpy", "forceinline": True}


def generic(choose: Callable[..., Implementation | None], literals: bool = False) -> Any:
    """Make a function for compiled code from `choose`, which gets its arguments' types and returns its code.

    With `literals`, an argument that is written out in the call has a type that holds its value.
    """

    def function(*args: object, **keywords: object) -> NoReturn:
        raise TypeError(f"{choose.__name__} is called from compiled code")

    function.__name__ = function.__qualname__ = choose.__name__.strip("_")
    function.__doc__ = choose.__doc__
    overload(function, jit_options=_OPTIONS, strict=False, prefer_literal=literals)(choose)
    return function


def with_literals(choose: Callable[..., Implementation | None]) -> Any:
    """`generic`, for a function whose result has a type that depends on the value of an argument."""
    return generic(choose, literals=True)


def written(parameters: str, expression: str, **names: object) -> Implementation:
    """A function from its text, for where the text depends on a type, such as on the length of a tuple."""
    return eval(compile(f"lambda {parameters}: ({expression})", "<adapter>", "eval"), {"__name__": __name__, **names})


def is_absent(kind: object) -> bool:
    """Whether an argument whose default is None was left out, or is None."""
    return kind is None or isinstance(kind, types.NoneType | types.Omitted)


def refuse(advice: str) -> NoReturn:
    """End the compiling, with advice that the user gets to see beside the line."""
    raise TypingError(f"{OUR_ADVICE}{advice}")
