"""The decorators that plugins are compiled with, and the operations that their kernels may need beside numba's."""

from metaopt.compiler.decorators import FAST_MATH, decorator
from metaopt.compiler.operations import flat, from_bits, multiply_add, to_bits
from metaopt.compiler.stopwatch import clock

__all__ = ["clock", "exact", "flat", "from_bits", "jit", "kernel", "multiply_add", "to_bits", "view"]

jit = decorator(fastmath=FAST_MATH, allocates=True)
"""Compile a function, and keep its machine code on disk."""

kernel = decorator(fastmath=FAST_MATH, allocates=False)
"""`jit` for a function that neither creates nor returns an array. It counts no references, so it is faster."""

exact = decorator(fastmath=False, allocates=False)
"""A small `kernel` whose arithmetic is done in the order written, wherever it is inlined."""

view = decorator(inline="always")
"""For a helper that returns a view of its argument to a `kernel`."""
