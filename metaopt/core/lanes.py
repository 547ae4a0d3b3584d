"""Runs of float32 values that stay in the processor's vector registers, for a plugin's inner loops."""

import numpy as np
from numpy.typing import NDArray

from metaopt.compiler.lanes import REGISTER, of_width, store
from metaopt.compiler.operations import vrange
from metaopt.core.jit import jit

__all__ = ["REGISTER", "Singles", "aligned_zeros", "of_width", "store"]

Singles = NDArray[np.float32]
_CACHE_LINE = 64


@jit
def aligned_zeros(size: int) -> Singles:
    """Zeros that begin on a cache line, so that no load of lanes straddles two."""
    room = np.empty(size + _CACHE_LINE // 4, np.float32)
    for k in vrange(len(room)):
        room[k] = 0.0
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // 4
    return room[skip : skip + size]
