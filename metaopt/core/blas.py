"""Holding BLAS to one thread, since the number of its threads can change the rounding."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import LibController, ThreadpoolController


class _SharedLimit:
    """Holds BLAS at one thread while any run needs that. The setting is the whole process's, and runs may overlap."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.before: dict[str, tuple[LibController, int]] = {}  # each library's own number, by its path

    def acquire(self, libraries: list[LibController]) -> None:
        with self.lock:
            self.holders += 1
            for library in libraries:
                self.before.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            while self.before and not self.holders:
                library, threads = self.before.popitem()[1]
                library.set_num_threads(threads)


_blas_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread. Every worker has one, too."""
    blas, openmp = _thread_pools(len(sys.modules))
    _blas_limit.acquire(blas.lib_controllers)
    try:
        with openmp.limit(limits=1):  # whose setting is this thread's own
            yield
    finally:
        _blas_limit.release()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> tuple[ThreadpoolController, ThreadpoolController]:
    """Find the libraries of BLAS and of OpenMP. That takes milliseconds, and only an import brings a new one."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")
