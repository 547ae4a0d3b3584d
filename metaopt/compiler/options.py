"""What both ways of compiling share of numba's options and switches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba

# The keywords of `numba.jit`, and two of our own, which are hints that only `fast/` takes:
#   allocates=False    the function makes no array, so it need count no references
#   for_python=False   it is only called by address, so it needs no wrapper for Python
Options = dict[str, Any]

# For a user's function under `compile=True`. Its arithmetic is done as it is written, so that `n / 49` is exact.
RECOMPILED = {"nopython": True, "error_model": "numpy", "fastmath": False, "boundscheck": True, "allocates": True}


def jit_is_disabled() -> bool:
    """Whether NUMBA_DISABLE_JIT asks for the user's code to run as plain Python."""
    return bool(numba.config.DISABLE_JIT)


@contextmanager
def jit_enabled() -> Iterator[None]:
    """Lift NUMBA_DISABLE_JIT, which would also stop the parts of numba that metaopt's own kernels are made of."""
    if not jit_is_disabled():
        yield
        return
    numba.config.DISABLE_JIT = False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = True
