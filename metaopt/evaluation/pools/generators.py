"""The random generators that a user's code may draw from: the global ones of Python, NumPy and numba, and its own."""

import gc
import hashlib
import pickle
import random
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np


def seed_globally(seed: int) -> None:
    """Seed Python's and NumPy's global generators and, if numba is loaded, its generators in this thread."""
    _seed(seed % 2**32)
    if "numba" in sys.modules:
        _compiled_seed()(seed % 2**32)


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@cache
def _compiled_seed() -> Callable[[int], None]:
    from metaopt.core.jit import jit

    return jit(_seed)


class Generators:
    """All the generators of a worker process. They are copies, and would repeat the draws of the other workers."""

    def __init__(self) -> None:
        shared = random.seed.__self__, np.random.get_bit_generator()  # type: ignore[attr-defined]
        found = (each for each in gc.get_objects() if issubclass(type(each), np.random.BitGenerator | random.Random))
        own = (each for each in found if each not in shared and not isinstance(each, random.SystemRandom))
        self.own = [(each, _identity(each)) for each in own]

    def seed(self, seed: int) -> None:
        """Give each a state that depends on the seed and on the state that it came with."""
        seed_globally(seed)
        for generator, identity in self.own:
            if isinstance(generator, random.Random):
                generator.seed(seed ^ identity)
            else:
                generator.state = type(generator)(seed ^ identity).state


def _identity(generator: Any) -> int:
    state = generator.getstate() if isinstance(generator, random.Random) else generator.state
    return int.from_bytes(hashlib.sha256(pickle.dumps(state)).digest()[:8])
