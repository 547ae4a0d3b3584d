"""Tables of projects are too small for BLAS's threads, which on a busy machine make a fit many times slower."""

from contextlib import AbstractContextManager
from typing import Any

import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController()  # once, since finding them takes longer than a small fit


def one_thread() -> AbstractContextManager[Any]:
    return _POOLS.limit(limits=1)
