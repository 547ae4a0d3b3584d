"""Choosing and deriving seeds."""

import hashlib
import os
from numbers import Integral

from metaopt.errors import InputError


def choose_seed(seed: object) -> int:
    """The user's seed, checked; one drawn from their NumPy generator; or for None a fresh one."""
    if seed is None:
        return int.from_bytes(os.urandom(4))
    if hasattr(seed, "bytes"):
        return int.from_bytes(seed.bytes(4))
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    return int(seed)


def derive_seed(base: int, *identity: str | int) -> int:
    """The seed of one part of a job, from what that part is. 48 bits, so that spreadsheets and JSON keep it whole."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, (base, *identity))).encode()).digest()[:6])
