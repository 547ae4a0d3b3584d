"""The random generators that a user's code may draw from: the global ones of Python, NumPy and numba, and its own."""

import gc
import hashlib
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import ClassVar

import numpy as np

Generator = np.random.BitGenerator | random.Random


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

    in_use: ClassVar["Generators | None"] = None  # those that were seeded last

    def __init__(self) -> None:
        self.own: dict[Generator, int] = {}  # each with a hash of the state that it came with
        self.latest_seed = 0
        self.modules = 0  # how many were loaded at the last search
        self.find_new()

    def find_new(self) -> list[Generator]:
        """Search the process for generators that are not known yet. This takes milliseconds."""
        shared = random.seed.__self__, np.random.get_bit_generator()  # type: ignore[attr-defined]
        objects = gc.get_objects()
        kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, Generator)}
        kinds = {kind for kind in kinds if not issubclass(kind, random.SystemRandom)}  # which has no state
        found = [each for each in objects if type(each) in kinds]
        new = [each for each in found if each not in shared and each not in self.own]
        self.own |= {each: _identity(each) for each in new}
        self.modules = len(sys.modules)
        return new

    def seed(self, seed: int) -> None:
        """Seed the global generators and the function's own, also those that an import has brought since."""
        if len(sys.modules) != self.modules:
            self.find_new()
        seed_globally(seed)
        self.seed_own(self.own, seed)
        self.latest_seed = seed
        Generators.in_use = self

    def seed_own(self, generators: Iterable[Generator], seed: int) -> None:
        """Give each a state that depends on the seed and on the state that it came with."""
        for generator in generators:
            if isinstance(generator, random.Random):
                generator.seed(seed ^ self.own[generator])
            else:
                generator.state = type(generator)(seed ^ self.own[generator]).state


@contextmanager
def seeded_import() -> Iterator[None]:
    """Import a user's module in the middle of a call, so that it does not matter which call is a worker's first."""
    generators = Generators.in_use
    if generators is None:
        yield
        return
    Generators.in_use = None  # for the imports of that module, whose generators it may still draw its data from
    try:
        with global_states_kept():
            _seed(0)
            yield
        generators.seed_own(generators.find_new(), generators.latest_seed)
    finally:
        Generators.in_use = generators


@contextmanager
def global_states_kept() -> Iterator[None]:
    """Put Python's and NumPy's global generators back as they were."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _identity(generator: Generator) -> int:
    state = generator.getstate() if isinstance(generator, random.Random) else generator.state
    return int.from_bytes(hashlib.sha256(pickle.dumps(state)).digest()[:8])
